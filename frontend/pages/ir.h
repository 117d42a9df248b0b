/* The page of `dsc ir --report`. assets/ir.js draws it from one JSON object:
 *
 *   lines            the lines that all texts share. A text is a list of runs of them: first, count, first, count...
 *   files            the name, text and is_shipped of each YAML file that ops come from
 *   passes           each one's name and summary, after an entry for the graph as it was built
 *   last_graph_pass  the passes after this one work on the program
 *   blocks           each scope, with the layers folded into it, its pipeline rank, its kernels in the last graph's
 *                    order, and for each pass a listing (see ir_listings.h), or null if the pass changed nothing
 *   sources          the text of each of those kernels, by id
 *   about            the job, the target and whose kernel rates were used, in words
 *   first_block      the index of the block at which the page opens; first_pass is that of the pass */
#ifndef DSC_FRONTEND_PAGES_IR_H
#define DSC_FRONTEND_PAGES_IR_H

#include "frontend/planner/plan/plan.h"
#include "passes/list.h"

typedef struct {
    const char *title;
    const dsc_spec *spec;
    dsc_job job;
    const dsc_pass_options *options;
    const dsc_target *target;
    const dsc_cluster *cluster; /* whose rates give the kernels' times */
    const char *scope;          /* NULL for the whole model, with equal layers folded */
    const dsc_pass *first_pass; /* at which the page opens */
    int64_t pipeline_rank;      /* whose program is shown; -1 for the one that runs most of each block */
} dsc_ir_page;

/* Runs every pass on the module, which dsc_build_model has just made. */
dsc_status dsc_print_ir_page(const dsc_ir_page *page, dsc_module *module, dsc_text *out, dsc_error *err);

#endif
