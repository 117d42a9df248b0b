#include "runtime/jobs/stop.h"

#include <stdatomic.h>
#include <stddef.h>

/* Batch systems warn with SIGUSR1, SIGUSR2 or SIGXCPU. The last two come from a write that fails: to a console that has
 * no reader left, and past the limit on a file's size. */
static const int signals[DSC_STOP_SIGNALS] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE, SIGXFSZ};
static atomic_bool requested;

static void request_stop(int number) {
    (void)number;
    requested = true;
}

void dsc_catch_stop_signals(dsc_former_handlers *former) {
    const struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    requested = false;
    for (int i = 0; i < DSC_STOP_SIGNALS; i++) {
        sigaction(signals[i], NULL, &former->actions[i]);
        const bool is_under_nohup = signals[i] == SIGHUP && former->actions[i].sa_handler == SIG_IGN;
        if (!is_under_nohup) sigaction(signals[i], &action, NULL);
    }
}

/* The message about a stop may go to a console that is gone, and must not change the exit status. */
void dsc_restore_signals(const dsc_former_handlers *former) {
    for (int i = 0; i < DSC_STOP_SIGNALS; i++) {
        const bool is_from_a_write = signals[i] == SIGPIPE || signals[i] == SIGXFSZ;
        if (!requested || !is_from_a_write) sigaction(signals[i], &former->actions[i], NULL);
    }
}

bool dsc_stop_requested(void) { return requested; }
