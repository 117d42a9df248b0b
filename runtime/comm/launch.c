#include "runtime/comm/launch.h"

#include "ir/support/file.h"
#include "ir/support/numbers.h"
#include "ir/support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 127, SIGNALLED = 128 };

/* Open MPI's mpirun, and srun. The size in a batch script's own environment has another name. */
static const struct {
    const char *size, *rank, *local_rank;
} launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"},
};

static int64_t number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? dsc_max(strtoll(text, NULL, 10), 0) : 0;
}

static size_t own_launcher(void) {
    size_t i = 0;
    while (i + 1 < DSC_COUNT(launchers) && !getenv(launchers[i].size)) i++;
    return i;
}

int64_t dsc_launcher_size(void) { return number_in(launchers[own_launcher()].size); }
int64_t dsc_launcher_rank(void) { return number_in(launchers[own_launcher()].rank); }
int64_t dsc_launcher_local_rank(void) { return number_in(launchers[own_launcher()].local_rank); }

/* Variables that the user has set keep their values. */
static const char *const defaults[][2] = {
    {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
    {"OMPI_MCA_hwloc_base_binding_policy", "none"},
    {"OMPI_MCA_orte_execute_quiet", "1"},
    /* One machine needs no ssh, batch system or network, and looking for them is slow. */
    {"OMPI_MCA_plm", "isolated"},
    {"OMPI_MCA_ras", "^slurm,tm,lsf,gridengine"},
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,vader"},
    {"OMPI_MCA_osc", "sm"},
};

/* mpirun would take a word such as ":" for its own, so the command travels in the environment, through a shell. */
static dsc_status prepare(dsc_arena *arena, int64_t ranks, char *const *argv, const char **script, dsc_error *err) {
    char executable[PATH_MAX], threads[24];
    if (!realpath("/proc/self/exe", executable)) return dsc_fail(err, "cannot find this program: %s", strerror(errno));
    dsc_text text = {.arena = arena};
    dsc_text_add(&text, "exec");
    bool is_set = true;
    for (size_t i = 0; argv[i]; i++) {
        char name[48];
        snprintf(name, sizeof name, "DSC_WORD_%zu", i);
        dsc_text_printf(&text, " \"$%s\"", name);
        is_set &= !setenv(name, i ? argv[i] : executable, true);
    }
    for (size_t i = 0; i < DSC_COUNT(defaults); i++) is_set &= !setenv(defaults[i][0], defaults[i][1], false);
    snprintf(threads, sizeof threads, "%" PRId64, dsc_max(omp_get_num_procs() / ranks, 1));
    is_set &= !setenv("OMP_NUM_THREADS", threads, false);
    if (ranks > omp_get_num_procs()) is_set &= !setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
    /* If a pipe's reader leaves, mpirun kills the ranks. Writing to it themselves, they stop and save. */
    char pipe_path[48];
    struct stat console;
    snprintf(pipe_path, sizeof pipe_path, "/proc/%d/fd/%d", (int)getpid(), STDERR_FILENO);
    const bool is_pipe = fstat(STDERR_FILENO, &console) == 0 && S_ISFIFO(console.st_mode);
    const char *terminal = is_pipe ? pipe_path : ttyname(STDERR_FILENO);
    if (terminal) is_set &= !setenv(DSC_TERMINAL_VARIABLE, terminal, true);
    *script = dsc_text_string(&text);
    return is_set ? dsc_text_status(&text, err) : dsc_no_memory(err);
}

/* In a session of its own, mpirun does not get the terminal's SIGINT, on which it would kill the ranks. */
static _Noreturn void become_mpirun(pid_t parent, const char *count, const char *script, const sigset_t *mask) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(DSC_FAILED);
    sigprocmask(SIG_SETMASK, mask, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    /* An empty PATH would mean the current folder. With none, the system's folders are searched. */
    const char *path = getenv("PATH");
    if (path && !*path) unsetenv("PATH");
    execlp("mpirun", "mpirun", "-n", count, "/bin/sh", "-c", script, (char *)NULL);
    _exit(CANNOT_RUN);
}

static volatile sig_atomic_t mpirun, has_forwarded;

/* SIGUSR1 is a signal to stop that mpirun passes on. */
static void forward(int number) {
    (void)number;
    has_forwarded = true;
    kill(mpirun, SIGUSR1);
}

/* mpirun leaves without waiting for the ranks that it has killed, and in a container nothing else may reap them. */
static void reap_orphans(void) {
    enum { MOST_LOOKS = 200, PAUSE_MICROSECONDS = 10000 };
    pid_t reaped = 0;
    for (int looks = 0; looks < MOST_LOOKS && (reaped = waitpid(-1, NULL, WNOHANG)) >= 0; looks += !reaped)
        if (!reaped) usleep(PAUSE_MICROSECONDS);
}

/* Gives mpirun's exit status as a shell would, or -1. */
static int run_mpirun(int64_t ranks, const char *script) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};
    struct sigaction former[DSC_COUNT(signals)];
    sigset_t stops, mask;
    char count[24];
    snprintf(count, sizeof count, "%" PRId64, ranks);
    sigemptyset(&stops);
    for (size_t i = 0; i < DSC_COUNT(signals); i++) sigaddset(&stops, signals[i]);
    sigprocmask(SIG_BLOCK, &stops, &mask);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t parent = getpid(), child = fork();
    if (!child) become_mpirun(parent, count, script, &mask);
    mpirun = child, has_forwarded = false;
    for (size_t i = 0; i < DSC_COUNT(signals) && child > 0; i++) {
        sigaction(signals[i], &(struct sigaction){.sa_handler = forward}, &former[i]);
        if (signals[i] == SIGHUP && former[i].sa_handler == SIG_IGN) signal(SIGHUP, SIG_IGN); /* under nohup */
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (child < 0) return -1;

    int ending = 0;
    const pid_t ended = TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
    for (size_t i = 0; i < DSC_COUNT(signals); i++) sigaction(signals[i], &former[i], NULL);
    if (ended < 0) return -1;
    if (ending) reap_orphans();
    return WIFEXITED(ending) ? WEXITSTATUS(ending) : SIGNALLED + WTERMSIG(ending);
}

static dsc_status interpret(int code, dsc_error *err) {
    err->message[0] = '\0';
    if (code == DSC_OK || code == DSC_FAILED || code == DSC_BAD_INPUT || code == DSC_STOPPED) return (dsc_status)code;
    if (code < 0) return dsc_fail(err, "cannot run mpirun: %s", strerror(errno));
    if (code == CANNOT_RUN)
        return dsc_fail(err, "cannot run mpirun, which starts the ranks; install Open MPI (Debian: openmpi-bin), "
                             "or put its folder on PATH");
    if (code == SIGNALLED + SIGUSR1 && has_forwarded) {
        dsc_error_set(err, DSC_NOWHERE, "stopped by a signal");
        return DSC_STOPPED;
    }
    if (code > SIGNALLED && code < SIGNALLED + NSIG)
        return dsc_fail(err, "the run ended because one of its processes did: %s", strsignal(code - SIGNALLED));
    return dsc_fail(err, "mpirun ended with status %d; set OMPI_MCA_orte_execute_quiet=0 to see why", code);
}

dsc_status dsc_launch(int64_t ranks, char *const *argv, dsc_error *err) {
    if (ranks < 1 || ranks > DSC_MOST_LOCAL_RANKS)
        return dsc_reject(err, DSC_NOWHERE,
                          "dsc starts at most %d ranks itself; start these %" PRId64 " with mpirun or srun",
                          DSC_MOST_LOCAL_RANKS, ranks);
    dsc_arena arena = {0};
    const char *script = NULL;
    dsc_status status = prepare(&arena, ranks, argv, &script, err);
    fflush(NULL);
    if (status == DSC_OK) status = interpret(run_mpirun(ranks, script), err);
    dsc_arena_release(&arena);
    return status;
}
