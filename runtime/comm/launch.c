#include "runtime/comm/launch.h"

#include "ir/support/file.h"
#include "ir/support/numbers.h"
#include "ir/support/process.h"
#include "ir/support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 127, SIGNALLED = 128 };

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
    /* The same for Open MPI 5, whose launcher is PRRTE. */
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
    {"PRTE_MCA_hwloc_default_binding_policy", "none"},
    {"PRTE_MCA_plm", "^slurm,tm,lsf,pals"},
    {"PRTE_MCA_ras", "^slurm,pbs,lsf,gridengine"},
};

/* mpirun would take a word such as ":" for its own, so the command travels in the environment, through a shell. */
static dsc_status prepare(dsc_arena *arena, int64_t ranks, char *const *argv, const char **script, dsc_error *err) {
    char executable[PATH_MAX], threads[24];
    if (!realpath("/proc/self/exe", executable)) return dsc_fail(err, "cannot find this program: %s", strerror(errno));
    dsc_text text = {.arena = arena};
    dsc_text_add(&text, "export " DSC_CHILD_VARIABLE "=1; exec");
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

static bool is_open_mpi(dsc_arena *arena, const char *program) {
    dsc_process_result result;
    dsc_error ignored;
    return program && !access(program, X_OK) &&
           dsc_run_process(arena, (const char *const[]){program, "--version", NULL}, "", &result, &ignored) == DSC_OK &&
           (strstr(result.output, "Open MPI") || strstr(result.output, "OpenRTE"));
}

/* Another MPI's mpirun may come first on PATH, or hold the name, as under Debian's alternatives. If none is Open MPI's,
 * the first is tried, and the ranks say what is wrong with it. */
static const char *find_mpirun(dsc_arena *arena) {
#ifdef OPEN_MPI
    static const char *const names[] = {"mpirun", "mpirun.openmpi"};
    for (const char *folder = getenv("PATH"); folder && *folder; folder += *folder == ':') {
        const int length = (int)strcspn(folder, ":");
        for (size_t i = 0; length && i < DSC_COUNT(names); i++) {
            const char *program = dsc_arena_printf(arena, "%.*s/%s", length, folder, names[i]);
            if (is_open_mpi(arena, program)) return program;
        }
        folder += length;
    }
#endif
    return "mpirun";
}

/* On SIGINT, SIGTERM or SIGHUP, mpirun kills the ranks before they can save. In a session of its own, it does not get
 * the terminal's SIGINT. Slurm and systemd send the other two to every process of a job, so they are blocked; mpirun
 * unblocks them in the ranks. */
static _Noreturn void become_mpirun(pid_t parent, const char *program, const char *count, const char *script,
                                    sigset_t mask) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGINT);
    if (getppid() != parent) _exit(DSC_FAILED);
    sigaddset(&mask, SIGTERM);
    sigaddset(&mask, SIGHUP);
    signal(SIGINT, SIG_DFL); /* a script's background jobs ignore it */
    sigprocmask(SIG_SETMASK, &mask, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    /* An empty PATH would mean the current folder. With none, the system's folders are searched. */
    const char *path = getenv("PATH");
    if (path && !*path) unsetenv("PATH");
    execlp(program, program, "-n", count, "/bin/sh", "-c", script, (char *)NULL);
    _exit(CANNOT_RUN);
}

static volatile sig_atomic_t mpirun, has_forwarded;

/* mpirun passes SIGUSR1 on, and kills its ranks on most other signals. */
static void forward(int number) {
    (void)number;
    has_forwarded = true;
    kill(mpirun, SIGUSR1);
}

/* mpirun leaves without waiting for the ranks that it has killed, and in a container nothing else may reap them. */
static void reap_orphans(void) {
    enum { MAX_LOOKS = 200, PAUSE_MICROSECONDS = 10000 };
    pid_t reaped = 0;
    for (int looks = 0; looks < MAX_LOOKS && (reaped = waitpid(-1, NULL, WNOHANG)) >= 0; looks += !reaped)
        if (!reaped) usleep(PAUSE_MICROSECONDS);
}

/* Gives mpirun's exit status as a shell would, or -1. */
static int run_mpirun(const char *program, int64_t ranks, const char *script) {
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
    if (!child) become_mpirun(parent, program, count, script, mask);
    mpirun = child, has_forwarded = false;
    for (size_t i = 0; i < DSC_COUNT(signals) && child > 0; i++) {
        sigaction(signals[i], NULL, &former[i]);
        const bool is_under_nohup = signals[i] == SIGHUP && former[i].sa_handler == SIG_IGN;
        if (!is_under_nohup) sigaction(signals[i], &(struct sigaction){.sa_handler = forward}, NULL);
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
    if (ranks < 1 || ranks > DSC_MAX_LOCAL_RANKS)
        return dsc_reject(err, DSC_NOWHERE,
                          "dsc starts at most %d ranks itself; start these %" PRId64 " with mpirun or srun",
                          DSC_MAX_LOCAL_RANKS, ranks);
    /* A rank that took itself for a first process would start ranks in turn, without end. */
    DSC_TRY(dsc_launcher_check(err));
    if (getenv(DSC_CHILD_VARIABLE)) return dsc_fail(err, "a rank that dsc started cannot start ranks of its own");
    dsc_arena arena = {0};
    const char *script = NULL;
    dsc_status status = prepare(&arena, ranks, argv, &script, err);
    fflush(NULL);
    if (status == DSC_OK) status = interpret(run_mpirun(find_mpirun(&arena), ranks, script), err);
    dsc_arena_release(&arena);
    return status;
}
