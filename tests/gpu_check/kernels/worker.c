#include "tests/gpu_check/kernels/worker.h"

#include "codegen/codegen.h"
#include "ir/support/numbers.h"
#include "runtime/device/device.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The two talk over a socket, which is the worker's stdin. The worker replies once to the module, and twice to each
 * launch: when it is about to run, which starts the clock, and when it has. */
typedef struct {
    dsc_status status;
    dsc_error err;
} reply;

static bool put(int socket, const void *data, size_t bytes) {
    ssize_t sent = 1;
    for (const char *rest = data; bytes && sent > 0; rest += dsc_max(sent, 0), bytes -= (size_t)dsc_max(sent, 0))
        sent = TEMP_FAILURE_RETRY(send(socket, rest, bytes, MSG_NOSIGNAL));
    return !bytes;
}

static bool get(int socket, void *data, size_t bytes) {
    ssize_t got = 1;
    for (char *rest = data; bytes && got > 0; rest += dsc_max(got, 0), bytes -= (size_t)dsc_max(got, 0))
        got = TEMP_FAILURE_RETRY(recv(socket, rest, bytes, 0));
    return !bytes;
}

/* Gives its wait status. */
static int end_process(check_worker *worker) {
    int ending = 0;
    kill(worker->process, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(worker->process, &ending, 0));
    close(worker->socket);
    worker->process = 0;
    return ending;
}

void check_worker_stop(check_worker *worker) {
    if (worker->process) end_process(worker);
}

static dsc_status report_death(check_worker *worker, dsc_error *err) {
    const int ending = end_process(worker);
    return dsc_fail(err, "its process ended: %s", WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : "it exited");
}

/* 0 seconds means no limit. */
static dsc_status await_reply(check_worker *worker, int64_t seconds, dsc_error *err) {
    struct pollfd ready = {worker->socket, POLLIN, 0};
    reply answer;
    if (!TEMP_FAILURE_RETRY(poll(&ready, 1, seconds ? (int)seconds * 1000 : -1))) {
        end_process(worker);
        return dsc_fail(err, "it hangs: it did not finish within %" PRId64 " s", seconds);
    }
    if (!get(worker->socket, &answer, sizeof answer)) return report_death(worker, err);
    if (answer.status == DSC_OK) return DSC_OK;
    end_process(worker);
    return dsc_fail(err, "%s", answer.err.message);
}

static dsc_status start(check_worker *worker, dsc_error *err) {
    char *const words[] = {(char *)worker->name, CHECK_WORKER_COMMAND, NULL};
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return dsc_fail(err, "%s", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    int cause = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (!cause) cause = posix_spawn(&worker->process, "/proc/self/exe", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (cause) {
        close(ends[0]);
        worker->process = 0;
        return dsc_fail(err, "%s", strerror(cause));
    }
    worker->socket = ends[0];
    const bool is_sent = put(worker->socket, &worker->target, sizeof worker->target) &&
                         put(worker->socket, &worker->module.size, sizeof worker->module.size) &&
                         put(worker->socket, worker->module.data, worker->module.size);
    return is_sent ? await_reply(worker, 0, err) : report_death(worker, err);
}

dsc_status check_worker_run(check_worker *worker, const check_launch *launch, char *memory, dsc_error *err) {
    dsc_error cause;
    if (!worker->process && start(worker, &cause) != DSC_OK)
        return dsc_reject(err, DSC_NOWHERE, "cannot start a process for the GPU: %s", cause.message);
    if (!put(worker->socket, launch, sizeof *launch) || !put(worker->socket, memory, (size_t)launch->bytes))
        return report_death(worker, err);
    DSC_TRY(await_reply(worker, 0, err));
    DSC_TRY(await_reply(worker, worker->seconds, err));
    return get(worker->socket, memory, (size_t)launch->bytes) ? DSC_OK : report_death(worker, err);
}

static dsc_status send_reply(dsc_status status, const dsc_error *err) {
    const reply answer = {status, *err};
    return put(STDIN_FILENO, &answer, sizeof answer) ? status : DSC_FAILED;
}

/* After a failure the process ends, so nothing is released then. */
static dsc_status run_launch(dsc_arena *arena, dsc_device *gpu, const dsc_image *image, const check_launch *launch,
                             char *memory, dsc_error *err) {
    const dsc_device_ops *ops = gpu->ops;
    dsc_kernel kernel = image->kernels.items[image->kernel_index[launch->kernel - 1]];
    dsc_image alone = {image->target, .kernels = {&kernel, 1, 1}};
    DSC_TRY(dsc_build_kernels(arena, &alone, NULL, err));

    dsc_address base, operands[DSC_MAX_OPERANDS];
    const int64_t scratch = dsc_round_up(launch->bytes, DSC_BUFFER_ALIGNMENT), bytes = scratch + kernel.scratch_bytes;
    DSC_TRY(ops->allocate(gpu, bytes, &base, err));
    DSC_TRY(ops->fill(gpu, base, 0xff, bytes, err));
    DSC_TRY(ops->write(gpu, base, memory, launch->bytes, err));
    for (size_t i = 0; i < launch->operand_count; i++) operands[i] = base + (dsc_address)launch->offsets[i];

    dsc_loaded_kernel *loaded;
    dsc_bound_kernel *bound;
    DSC_TRY(ops->load(gpu, arena, &kernel, &loaded, err));
    DSC_TRY(ops->bind(gpu, arena, loaded, operands, launch->operand_count, base + (dsc_address)scratch, &bound, err));
    DSC_TRY(send_reply(DSC_OK, err));
    DSC_TRY(ops->launch(gpu, bound, err));
    DSC_TRY(ops->wait(gpu, 0, err));
    DSC_TRY(ops->read(gpu, memory, base, launch->bytes, err));
    ops->unload(gpu, loaded);
    ops->release(gpu, base);
    return DSC_OK;
}

static dsc_status read_image(dsc_arena *arena, dsc_image *image, dsc_error *err) {
    dsc_target target;
    dsc_module module;
    size_t size = 0;
    const bool has_header = get(STDIN_FILENO, &target, sizeof target) && get(STDIN_FILENO, &size, sizeof size);
    char *text = has_header ? DSC_NEW(arena, char, size + 1) : NULL;
    if (!text || !get(STDIN_FILENO, text, size)) return dsc_fail(err, "cannot read the program");
    DSC_TRY(dsc_module_parse(arena, "the program", (dsc_bytes){text, size}, &module, err));
    return dsc_generate(arena, &module, &target, image, err);
}

int check_worker_serve(void) {
    static dsc_arena arena;
    static dsc_device *gpu;
    dsc_error err = {""};
    dsc_image image;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a kernel that hangs must not keep the card after the check is ended */
    dsc_status status = read_image(&arena, &image, &err);
    if (status == DSC_OK) status = dsc_cuda_open(&gpu, &err);
    status = send_reply(status, &err);
    for (check_launch launch; status == DSC_OK && get(STDIN_FILENO, &launch, sizeof launch);) {
        dsc_arena own = {0};
        char *memory = DSC_NEW(&own, char, (size_t)launch.bytes);
        status = memory && get(STDIN_FILENO, memory, (size_t)launch.bytes)
                     ? run_launch(&own, gpu, &image, &launch, memory, &err)
                     : dsc_fail(&err, "cannot read the operands");
        status = send_reply(status, &err);
        if (status == DSC_OK && !put(STDIN_FILENO, memory, (size_t)launch.bytes)) status = DSC_FAILED;
        dsc_arena_release(&own);
    }
    return (int)status;
}
