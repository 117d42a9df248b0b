/* The times of functions that a rank runs without any other pipeline rank. */
#ifndef DSC_RUNTIME_SIMULATE_FUNCTIONS_H
#define DSC_RUNTIME_SIMULATE_FUNCTIONS_H

#include "runtime/simulate/scenario.h"

bool dsc_joins_pipeline_ranks(const dsc_program *program, const dsc_instruction *transfer);
double dsc_scenario_seconds(const dsc_scenario *scenario, const dsc_program *program,
                            const dsc_instruction *instruction);
/* When a wait ends that starts `now`, for a transfer that has its time. A CPU's transfer moves to the wait. */
double dsc_wait_end(const dsc_scenario *scenario, double now, dsc_interval *transfer);
/* Leaves timing->instructions NULL if the function needs another pipeline rank. False when memory runs out. */
bool dsc_time_function(dsc_arena *arena, const dsc_scenario *scenario, const dsc_program *program, size_t index,
                       dsc_function_timing *timing);
/* With chunk costs. */
double dsc_stated_seconds(const dsc_chunk_costs *costs, const dsc_program *program, size_t index);

#endif
