/* Interprets one step of a graph on all ranks at once, a node at a time. Collectives are written out plainly here,
 * apart from the runtime's. Each pipeline rank has one stage, and each data replica one micro-batch. */
#ifndef DSC_TESTS_SUPPORT_LOCKSTEP_H
#define DSC_TESTS_SUPPORT_LOCKSTEP_H

#include "ir/graph.h"
#include "tests/support/test.h"

typedef struct {
    dsc_test *t;
    const dsc_graph *graph;
    dsc_layout layout;
    /* For a graph that is not partitioned: each rank is a data replica, and their gradients and accumulators are summed
     * when the batch ends. */
    bool is_reference;
    /* Element `at` of a whole input or parameter, for a data replica. */
    double (*given)(const void *context, const dsc_node *named, int64_t replica, int64_t at);
    const void *context;
    double ***values; /* by rank and id; NULL where a rank does not run the node */
} dsc_lockstep;

void dsc_lockstep_run(dsc_lockstep *s);
/* Where element `at` of a rank's part of a named tensor lies in the whole; -1 for padding. */
int64_t dsc_lockstep_element(const dsc_lockstep *s, const dsc_node *named, int64_t rank, int64_t at);

#endif
