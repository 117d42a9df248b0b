#include "runtime/comm/deadline.h"

#include "runtime/comm/launch.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char message[256];
static struct sigaction former;

static void give_up(int number) {
    (void)number;
    const ssize_t written = write(STDERR_FILENO, message, strlen(message));
    (void)written;
    dsc_launcher_end_mpirun();
    _exit(DSC_FAILED);
}

void dsc_deadline_set(double seconds, const char *operation) {
    const unsigned whole = (unsigned)fmin(fmax(ceil(seconds), DSC_SHORTEST_DEADLINE_SECONDS), INT_MAX);
    snprintf(message, sizeof message, "rank %" PRId64 " gave up on %s after %u s: another rank is stalled or cut off\n",
             dsc_launcher_rank(), operation, whole);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, &former);
    alarm(whole);
}

void dsc_deadline_clear(void) {
    alarm(0);
    sigaction(SIGALRM, &former, NULL);
}
