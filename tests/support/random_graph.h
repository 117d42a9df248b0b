/* Grows a seeded random graph, and interprets it as it goes. Values stay small whole numbers, so that every order of a
 * sum is exact. */
#ifndef DSC_TESTS_SUPPORT_RANDOM_GRAPH_H
#define DSC_TESTS_SUPPORT_RANDOM_GRAPH_H

#include "ir/builder.h"
#include "tests/support/run.h"

enum { DSC_RANDOM_NODES = 1024, DSC_RANDOM_LENGTHS = 10 };

typedef struct {
    dsc_test *t;
    dsc_builder b;
    uint64_t random;
    int64_t lengths[DSC_RANDOM_LENGTHS]; /* that new axes draw from */
    bool is_differentiated;              /* maxima are detached, since a tie has no one gradient */
    bool is_stateless;                   /* no move updates a state */
    double *values[DSC_RANDOM_NODES];    /* by id */
    dsc_node_list pool;                  /* what a move may read */
    dsc_test_tensors inputs;
} dsc_random_graph;

int64_t dsc_random_below(dsc_random_graph *g, int64_t count);
int64_t dsc_random_length(dsc_random_graph *g);
dsc_node *dsc_random_node(dsc_random_graph *g); /* of the pool */
const char *dsc_random_name(dsc_random_graph *g);
/* Indices stray past both ends. */
dsc_node *dsc_random_input(dsc_random_graph *g, dsc_type type);
/* A float of this shape: from the pool if one is there. */
dsc_node *dsc_random_like(dsc_random_graph *g, const dsc_type *shape);
/* Applies some op to a node of the pool. Gives the result, which joins the pool, or NULL if it was of no use. */
dsc_node *dsc_random_move(dsc_random_graph *g);
/* Fills `values` for the nodes that lack them, and gives the largest magnitude of `last`. */
double dsc_random_interpret(dsc_random_graph *g, const dsc_node *last);

#endif
