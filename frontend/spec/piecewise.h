/* A setting that changes during a run: a list of points, each placed by steps or by tokens. */
#ifndef DSC_FRONTEND_SPEC_PIECEWISE_H
#define DSC_FRONTEND_SPEC_PIECEWISE_H

#include "ir/support/arena.h"

enum { DSC_MAX_POINTS = 256, DSC_MAX_BATCH_SIZES = 64 };

/* How the value gets to a point from the one before. Without a ramp it jumps there. */
typedef enum { DSC_RAMP_NONE, DSC_RAMP_LINEAR, DSC_RAMP_COSINE } dsc_ramp;
extern const char *const dsc_ramp_names[]; /* NULL ends them */

typedef struct {
    int64_t at;
    bool by_tokens;
    double value;
    dsc_ramp ramp;
    int64_t increment; /* of a batch size on its ramp; 0 for a setting that is not a whole number */
} dsc_point;

/* Empty for a setting that is one number. The first point is at 0, and a ramp's ends are in one unit. */
typedef DSC_LIST(dsc_point) dsc_piecewise;

/* In a step, counted from 1, before which the run has read `tokens`. The list is not empty. */
double dsc_piecewise_at(const dsc_piecewise *points, int64_t step, int64_t tokens);

typedef struct {
    int64_t items[DSC_MAX_BATCH_SIZES];
    size_t count;
} dsc_batch_sizes;

/* Each value that a list of whole numbers can take, once. False if there are too many. */
bool dsc_piecewise_sizes(const dsc_piecewise *points, dsc_batch_sizes *sizes);

#endif
