#include "runtime/jobs/collapse.h"

enum { MIN_MEAN_TOKENS = 20 };

size_t dsc_observe_router(dsc_router_health *router, const int64_t *loads, int64_t step) {
    const size_t count = router->expert_count;
    double mean = 0;
    for (size_t i = 0; i < count; i++) mean += (double)loads[i] / (double)count;
    size_t starved = 0;
    for (size_t i = 0; i < count; i++) {
        dsc_starvation *expert = &router->experts[i];
        if ((double)loads[i] < mean / 10)
            *expert = (dsc_starvation){expert->since ? expert->since : step, expert->mean_tokens + mean};
        else if (mean > 0)
            *expert = (dsc_starvation){0};
        starved += expert->mean_tokens >= MIN_MEAN_TOKENS && step - expert->since >= DSC_COLLAPSE_STEPS;
    }
    router->is_collapsed = starved * (router->is_collapsed ? 4 : 2) >= count;
    return starved;
}
