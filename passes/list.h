/* The one list that orders the passes, and running them. */
#ifndef DSC_PASSES_LIST_H
#define DSC_PASSES_LIST_H

#include "passes/passes.h"

typedef struct {
    const char *name, *summary;
    dsc_pass_function *run;
    /* Scripts know the first release's dumps by their numbers. A newer pass takes the number before it and a letter. */
    const char *letter;
} dsc_pass;

extern const dsc_pass dsc_passes[];
extern const size_t dsc_pass_count;

/* An unknown name is bad input, with a suggestion. */
dsc_status dsc_find_pass(const char *name, const dsc_pass **pass, dsc_error *err);
/* Runs one pass and verifies its result. One that works on the program first lowers a graph that has none. */
dsc_status dsc_run_pass(dsc_module *module, const dsc_pass *pass, const dsc_pass_options *options, dsc_error *err);
/* Runs the list in order, through `last`, or to its end if that is NULL. */
dsc_status dsc_run_passes(dsc_module *module, const dsc_pass *last, const dsc_pass_options *options, dsc_error *err);
/* Runs only the passes that the module still needs before code generation. It adds no rounding and fuses nothing. */
dsc_status dsc_finish_module(dsc_module *module, dsc_error *err);

#endif
