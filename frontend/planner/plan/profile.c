#include "frontend/planner/plan/profile.h"

#include "ir/support/numbers.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_LIMIT = 256 << 20 };

typedef struct {
    dsc_work work;
    DSC_LIST(double) times;
    double median;
} measured;

typedef DSC_LIST(measured *) measured_list;

static bool find_kind(const char *kind, const char *precision, dsc_work *work) {
    while (work->kind < DSC_WORK_KIND_COUNT && strcmp(dsc_work_kind_name(work->kind), kind) != 0) work->kind++;
    while (work->precision < DSC_PRECISION_FP8 && strcmp(dsc_precision_name(work->precision), precision) != 0)
        work->precision++;
    return work->kind < DSC_WORK_KIND_COUNT;
}

static dsc_status collect(dsc_arena *arena, const char *path, const json_t *events, dsc_profile *profile,
                          measured_list *all, dsc_error *err) {
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        const char *id, *kind, *precision;
        double microseconds;
        dsc_work work = {0};
        if (!json_object_get(json_object_get(event, "args"), "flops")) continue;
        if (json_unpack(event, "{s:F, s:{s:s, s:s, s:s, s:F, s:F}}", "dur", &microseconds, "args", "id", &id, "kind",
                        &kind, "precision", &precision, "flops", &work.flops, "bytes", &work.bytes) ||
            !find_kind(kind, precision, &work) || fmin(microseconds, fmin(work.flops, work.bytes)) < 0 ||
            fmax(microseconds, fmax(work.flops, work.bytes)) > 1e24)
            return dsc_reject(err, DSC_IN_FILE(path), "event %zu is not a kernel as dsc traces one", i + 1);
        profile->had_many_ranks |= json_integer_value(json_object_get(event, "pid")) > 0;
        const uint64_t signature = strtoull(id, NULL, 16);
        void **slot = dsc_table_slot(&profile->kernels, &signature, sizeof signature);
        if (slot && !*slot && (*slot = DSC_NEW(arena, measured, 1)) && !DSC_PUSH(arena, *all, *slot))
            return dsc_no_memory(err);
        measured *kernel = slot ? *slot : NULL;
        if (!kernel || !DSC_PUSH(arena, kernel->times, microseconds / 1e6)) return dsc_no_memory(err);
        kernel->work = work;
    }
    return all->count
               ? DSC_OK
               : dsc_reject(err, DSC_IN_FILE(path), "it has no measured kernel; dsc train --trace writes a profile");
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void set_rates(const measured_list *all, int64_t multiprocessors, dsc_cluster *cluster) {
    struct {
        double amount, seconds;
    } sums[DSC_PRECISION_COUNT][DSC_WORK_KIND_COUNT] = {0};
    for (size_t i = 0; i < all->count; i++) {
        measured *kernel = all->items[i];
        const dsc_work *work = &kernel->work;
        qsort(kernel->times.items, kernel->times.count, sizeof(double), by_value);
        kernel->median = kernel->times.items[kernel->times.count / 2];
        const double count = (double)kernel->times.count;
        const bool moves = work->kind == DSC_WORK_MEMORY;
        sums[moves ? 0 : work->precision][work->kind].amount += count * (moves ? work->bytes : work->flops);
        sums[moves ? 0 : work->precision][work->kind].seconds +=
            count * fmax(kernel->median - cluster->launch, kernel->median / 2);
    }
    const double to_rated = (double)cluster->rated_multiprocessors / (double)multiprocessors;
    for (int precision = 0; precision < DSC_PRECISION_COUNT; precision++)
        for (dsc_work_kind kind = 0; kind < DSC_WORK_KIND_COUNT; kind++) {
            const double rate = sums[precision][kind].amount / sums[precision][kind].seconds;
            if (!isnormal(rate)) continue;
            if (kind == DSC_WORK_MEMORY)
                cluster->memory_rate = rate;
            else
                cluster->rates[precision][kind] = (dsc_rate_curve){1, {1}, {rate * to_rated}};
        }
}

dsc_status dsc_read_profile(dsc_arena *arena, const char *path, int64_t comm_sms, dsc_cluster *cluster,
                            dsc_profile *profile, dsc_error *err) {
    dsc_bytes text;
    DSC_TRY(dsc_read_file(arena, path, FILE_LIMIT, &text, err));
    text = dsc_without_bom(text);
    json_error_t error;
    json_t *trace = json_loadb(text.data, text.size, 0, &error);
    if (!trace)
        return dsc_reject(err, ((dsc_loc){path, (uint32_t)dsc_max(error.line, 1), (uint32_t)dsc_max(error.column, 1)}),
                          "%s", error.text);
    *profile = (dsc_profile){.kernels.arena = arena};
    measured_list all = {0};
    const dsc_status status = collect(arena, path, json_object_get(trace, "traceEvents"), profile, &all, err);
    json_decref(trace);
    const int64_t set_aside = profile->had_many_ranks && !cluster->is_cpu ? comm_sms : 0;
    if (status == DSC_OK) set_rates(&all, dsc_max(cluster->multiprocessors - set_aside, 1), cluster);
    return status;
}

/* The model says how the time changes with fewer multiprocessors, or more routed rows. */
bool dsc_profile_seconds(const dsc_profile *profile, const dsc_conditions *conditions, const dsc_kernel_work *kernel,
                         double *seconds) {
    const measured *known = dsc_table_get(&profile->kernels, &kernel->signature, sizeof kernel->signature);
    if (!known || known->work.precision != kernel->work.precision) return false; /* it ran another template */
    dsc_work then = kernel->work;
    then.flops = known->work.flops;
    then.bytes = known->work.bytes;
    const dsc_conditions as_traced = {conditions->cluster,
                                      profile->had_many_ranks ? conditions->comm_sms : (dsc_comm_sms){.taken = 0}, 1};
    const double modelled = dsc_work_seconds(&as_traced, &then);
    *seconds = known->median * (modelled > 0 ? dsc_work_seconds(conditions, &kernel->work) / modelled : 1);
    return true;
}
