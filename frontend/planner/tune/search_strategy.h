/* The search strategy: which point to plan next. A plan of a large model takes a second, so a search can afford only
 * some dozens. */
#ifndef DSC_FRONTEND_PLANNER_TUNE_SEARCH_STRATEGY_H
#define DSC_FRONTEND_PLANNER_TUNE_SEARCH_STRATEGY_H

#include "frontend/planner/tune/space.h"

typedef struct dsc_search_strategy dsc_search_strategy;

/* The time, made worse by any excess of memory, so that a search is drawn towards what fits. */
double dsc_soft_score(double seconds, double bytes, int64_t limit);

/* NULL when memory runs out. Points are indices in the space's list. */
dsc_search_strategy *dsc_search_start(dsc_arena *arena, const dsc_space *space, int64_t memory_limit);
/* False if the point has been taken before. */
bool dsc_search_take(dsc_search_strategy *strategy, size_t point);
void dsc_search_learn(dsc_search_strategy *strategy, size_t point, dsc_verdict verdict);
/* Takes up to `most` of the most promising points, and gives their number. */
size_t dsc_search_choose(dsc_search_strategy *strategy, size_t most, size_t *points);

#endif
