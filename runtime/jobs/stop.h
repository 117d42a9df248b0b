/* Turns the signals that would end a job into a request to stop, which it honours where it can resume. */
#ifndef DSC_RUNTIME_JOBS_STOP_H
#define DSC_RUNTIME_JOBS_STOP_H

#include <signal.h>
#include <stdbool.h>

enum { DSC_STOP_SIGNALS = 8 };

typedef struct {
    struct sigaction actions[DSC_STOP_SIGNALS];
} dsc_former_handlers;

void dsc_catch_stop_signals(dsc_former_handlers *former);
void dsc_restore_signals(const dsc_former_handlers *former);
bool dsc_stop_requested(void);

#endif
