/* Notices when a router has collapsed: half of its experts or more have long been getting almost no tokens. */
#ifndef DSC_RUNTIME_JOBS_COLLAPSE_H
#define DSC_RUNTIME_JOBS_COLLAPSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DSC_COLLAPSE_STEPS = 20 }; /* a healthy router starves experts early on too, but not the same ones for so long */

typedef struct {
    int64_t since;      /* the step from which it has had under a tenth of the mean load; 0 if it has more */
    double mean_tokens; /* that an expert got in the steps seen since; a small batch misses experts by chance */
} dsc_starvation;

typedef struct {
    dsc_starvation *experts; /* zeroed at first */
    size_t expert_count;
    bool is_collapsed;
} dsc_router_health;

/* Takes one step's loads, and gives how many experts have long been starved. Steps may be left out. A collapse ends
 * when they are fewer than a quarter. */
size_t dsc_observe_router(dsc_router_health *router, const int64_t *loads, int64_t step);

#endif
