#include "passes/schedule/routines.h"

#include <stdio.h>

char dsc_phase_letter(dsc_phase phase) {
    static const char letters[DSC_PHASE_COUNT] = {[DSC_PHASE_COUNTING_PASS] = 'C',
                                                  [DSC_PHASE_FORWARD] = 'F',
                                                  [DSC_PHASE_BACKWARD] = 'I',
                                                  [DSC_PHASE_WEIGHTS] = 'W'};
    return letters[phase];
}

dsc_routine_name dsc_name_routine(dsc_routine_kind kind, char letter, int chunk) {
    static const char *const verbs[] = {"", "send ", "receive ", "pass ", "sent ", "received "};
    dsc_routine_name name;
    snprintf(name.text, sizeof name.text, "%s%c%c", verbs[kind], kind != DSC_COMPUTES && letter == 'I' ? 'B' : letter,
             'a' + chunk);
    return name;
}

dsc_instruction dsc_wait_for(const dsc_instruction *transfer) {
    return (dsc_instruction){DSC_WAIT, .operands = transfer->operands};
}
