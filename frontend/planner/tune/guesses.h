/* Which point to plan next. A plan of a large model takes a second, so a search can afford only some dozens. */
#ifndef DSC_FRONTEND_PLANNER_TUNE_GUESSES_H
#define DSC_FRONTEND_PLANNER_TUNE_GUESSES_H

#include "frontend/planner/tune/space.h"

typedef struct dsc_guesser dsc_guesser;

/* The time, made worse by any excess of memory, so that a search is drawn towards what fits. */
double dsc_soft_score(double seconds, double bytes, int64_t limit);

/* NULL when memory runs out. Points are indices in the space's list. */
dsc_guesser *dsc_guesser_start(dsc_arena *arena, const dsc_space *space, int64_t memory_limit);
/* False if the point has been taken before. */
bool dsc_guesser_take(dsc_guesser *g, size_t point);
void dsc_guesser_learn(dsc_guesser *g, size_t point, dsc_verdict verdict);
/* Takes up to `most` of the most promising points, and gives their number. */
size_t dsc_guesser_choose(dsc_guesser *g, size_t most, size_t *points);

#endif
