#include "runtime/comm/launcher.h"

#include "ir/support/numbers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum { OPEN_MPI_RUN, HYDRA, SLURM, PMI, NO_LAUNCHER } launcher;

/* In this order, because an mpirun inside a Slurm job starts its daemons with srun. Hydra is the mpirun of MPICH and of
 * Intel MPI. The size in a batch script's own environment has another name. */
static const struct {
    const char *mark, *size, *rank, *local_rank;
} variables[NO_LAUNCHER] = {
    [OPEN_MPI_RUN] = {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK",
                      "OMPI_COMM_WORLD_LOCAL_RANK"},
    [HYDRA] = {"MPI_LOCALNRANKS", "PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"},
    [SLURM] = {"SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"},
    [PMI] = {"PMI_SIZE", "PMI_SIZE", "PMI_RANK", "PMI_LOCAL_RANK"},
};

static int64_t number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? dsc_max(strtoll(text, NULL, 10), 0) : 0;
}

/* `srun -n 8 --pty bash` gives one shell, and its commands inherit the variables of a step of 8 tasks. The tasks of a
 * further srun inherit SLURM_PTY_PORT in turn, but have no terminal. */
static bool is_in_slurm_shell(void) {
    if (!getenv("SLURM_PTY_PORT") || number_in("SLURM_TASK_PID") == getpid()) return false;
    const int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (terminal >= 0) close(terminal);
    return terminal >= 0;
}

static launcher own_launcher(void) {
    if (getenv(variables[OPEN_MPI_RUN].mark)) return OPEN_MPI_RUN;
    for (launcher kind = HYDRA; kind < NO_LAUNCHER; kind++)
        if (getenv(variables[kind].mark) && number_in(variables[kind].size) > 1)
            return kind != HYDRA && is_in_slurm_shell() ? NO_LAUNCHER : kind;
    return NO_LAUNCHER;
}

int64_t dsc_launcher_size(void) {
    const launcher kind = own_launcher();
    return kind == NO_LAUNCHER ? 0 : number_in(variables[kind].size);
}

int64_t dsc_launcher_rank(void) {
    const launcher kind = own_launcher();
    return kind == NO_LAUNCHER ? 0 : number_in(variables[kind].rank);
}

int64_t dsc_launcher_local_rank(void) {
    const launcher kind = own_launcher();
    return kind == NO_LAUNCHER ? 0 : number_in(variables[kind].local_rank);
}

static dsc_status check(launcher kind, dsc_error *err) {
    const bool is_child = getenv(DSC_CHILD_VARIABLE);
#ifdef OPEN_MPI
    if (is_child && kind != OPEN_MPI_RUN)
        return dsc_fail(err, "the mpirun on PATH is not Open MPI's, which dsc was built with; install Open MPI "
                             "(Debian: openmpi-bin), or put its folder on PATH");
    if (kind == HYDRA)
        return dsc_reject(err, DSC_NOWHERE,
                          "the mpirun of MPICH or Intel MPI started these %" PRId64 " ranks, but dsc was built with "
                          "Open MPI; use Open MPI's mpirun, or srun --mpi=pmix",
                          dsc_launcher_size());
#endif
    if (is_child && kind == NO_LAUNCHER)
        return dsc_fail(err, "the mpirun on PATH is not that of the MPI that dsc was built with");
    if (kind == SLURM && !getenv("PMIX_RANK") && !getenv("PMI_RANK"))
        return dsc_reject(err, DSC_NOWHERE,
                          "srun started these %" PRId64 " tasks with no way for MPI to connect them; use srun "
                          "--mpi=pmix. If 'srun --mpi=list' has no pmix, use mpirun inside the allocation",
                          dsc_launcher_size());
    return DSC_OK;
}

dsc_status dsc_launcher_check(dsc_error *err) {
    const dsc_status status = check(own_launcher(), err);
    if (status == DSC_OK || !dsc_launcher_rank()) return status;
    err->message[0] = '\0';
    sleep(1); /* the launcher may kill rank 0 once another has failed, so that goes first */
    return status;
}

static bool variable_has(const char *variable, const char *part) {
    const char *text = getenv(variable);
    return text && strstr(text, part);
}

bool dsc_launcher_binds_gpus(void) {
    if (own_launcher() != SLURM) return false;
    if (variable_has("SLURM_GPU_BIND", "none") || variable_has("SLURM_TRES_BIND", "gpu:none")) return false;
    return getenv("SLURM_GPUS_PER_TASK") || getenv("SLURM_GPU_BIND") || variable_has("SLURM_TRES_PER_TASK", "gpu");
}

static pid_t mpirun; /* or 0 */

typedef struct {
    char name[32];
    pid_t parent; /* 0 if unknown */
} process_status;

static process_status read_status(pid_t process) {
    process_status status = {0};
    char path[64], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", process);
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file)) {
        sscanf(line, "Name: %31s", status.name);
        if (!strncmp(line, "PPid:", strlen("PPid:"))) status.parent = (pid_t)strtol(line + strlen("PPid:"), NULL, 10);
    }
    if (file) fclose(file);
    return status;
}

/* The nearest of Open MPI's programs above this process started it. A daemon may serve other jobs, and is left be. */
void dsc_launcher_find_mpirun(void) {
    static const struct {
        const char *name;
        bool is_daemon;
    } programs[] = {{"mpirun", false},  {"mpiexec", false}, {"mpirun.openmpi", false}, {"mpiexec.openmpi", false},
                    {"orterun", false}, {"prterun", false}, {"orted", true},           {"orte-dvm", true},
                    {"prted", true},    {"prte", true}};
    if (own_launcher() != OPEN_MPI_RUN || number_in("OMPI_COMM_WORLD_LOCAL_SIZE") >= dsc_launcher_size()) return;
    for (pid_t process = getppid(); process > 1;) {
        const process_status status = read_status(process);
        for (size_t i = 0; i < DSC_COUNT(programs); i++) {
            if (strcmp(status.name, programs[i].name) != 0) continue;
            mpirun = programs[i].is_daemon ? 0 : process;
            return;
        }
        process = status.parent;
    }
}

static bool ends_within(int seconds) {
    enum { LOOKS_PER_SECOND = 20 };
    for (int looks = 0; looks < seconds * LOOKS_PER_SECOND; looks++) {
        if (kill(mpirun, 0) != 0) return true;
        poll(NULL, 0, 1000 / LOOKS_PER_SECOND);
    }
    return false;
}

void dsc_launcher_end_mpirun(void) {
    enum { GRACE_SECONDS = 10, SECONDS_BETWEEN_SIGNALS = 2 };
    if (!mpirun) return;
#if __GLIBC_PREREQ(2, 34)
    if (_Fork() != 0) return; /* fork takes malloc's locks, which the interrupted code may hold */
#else
    if (fork() != 0) return;
#endif
    /* mpirun kills a rank's process group, and waits for its output to close. The run's lock must not be held either.
     */
    setsid();
    for (int file = 0; file < FD_SETSIZE; file++) close(file);
    /* The first SIGTERM starts an orderly end, which waits for that host again. Open MPI 4 gives up at the second. */
    static const int signals[] = {SIGTERM, SIGTERM, SIGKILL};
    for (size_t i = 0; i < DSC_COUNT(signals) && !ends_within(i ? SECONDS_BETWEEN_SIGNALS : GRACE_SECONDS); i++)
        kill(mpirun, signals[i]);
    _exit(0);
}
