/* The iteration domains of a loop nest on the CPU. They are cut and split until the body neither branches nor divides,
 * which lets the C compiler vectorise it. */
#ifndef DSC_CODEGEN_CPU_DOMAIN_H
#define DSC_CODEGEN_CPU_DOMAIN_H

#include "codegen/fused/evaluate.h"

enum { DSC_MAX_LOOPS = 12 };

typedef struct {
    int axis;
    int64_t stride, count;
} dsc_loop;

/* Part of a loop nest: some of the rows, and in each of them a box of positions. */
typedef struct {
    int row_axis; /* whose index is `row`, or -1. An axis before it is `group` */
    dsc_range rows;
    int64_t start[DSC_MAX_RANK];
    dsc_loop loops[DSC_MAX_LOOPS]; /* the outermost first */
    int loop_count;
} dsc_domain;

dsc_domain dsc_domain_over(const dsc_type *shape, int row_axis);
/* Opens its blocks and sets the evaluator's position. With several parts, `part` picks a share of the outermost loop.
 */
void dsc_domain_open(const dsc_domain *domain, const dsc_type *shape, int64_t parts, dsc_evaluator *v);
void dsc_domain_close(dsc_evaluator *v);
/* Gives one or two domains that together cover the same positions and avoid an obstacle, or none. */
int dsc_domain_refine(const dsc_domain *domain, const dsc_evaluator *v, dsc_domain refined[2]);

#endif
