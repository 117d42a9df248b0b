#include "frontend/spec/bind_piecewise.h"

#include "frontend/spec/scalar.h"
#include "ir/support/numbers.h"

#include <inttypes.h>
#include <string.h>

enum { STEP, TOKENS, RAMP, INCREMENT, VALUE, FIELD_COUNT };

static const dsc_key fields[FIELD_COUNT] = {
    [STEP] = {.path = "step", DSC_KEY_INTEGER, .max = 1e9},
    [TOKENS] = {.path = "tokens", DSC_KEY_TOKENS, .max = 1e18},
    [RAMP] = {.path = "ramp", DSC_KEY_CHOICE, .choices = dsc_ramp_names},
    [INCREMENT] = {.path = "increment", DSC_KEY_INTEGER, .min = 1, .max = 1 << 20},
    [VALUE] = {.path = "value"},
};

static dsc_status find_fields(const dsc_value *map, const dsc_value *given[FIELD_COUNT], dsc_error *err) {
    for (size_t i = 0; map->kind == DSC_VALUE_MAP && i < map->entries.count; i++) {
        const dsc_entry *entry = &map->entries.items[i];
        dsc_suggestion suggestion = {.typed = entry->key};
        size_t field = 0;
        for (; field < FIELD_COUNT && strcmp(entry->key, fields[field].path) != 0; field++)
            dsc_suggestion_offer(&suggestion, fields[field].path);
        if (field == FIELD_COUNT)
            return dsc_reject_near(err, entry->origin, &suggestion, "unknown key '%.64s' in a point", entry->key);
        given[field] = entry->value;
    }
    if (given[VALUE] && !given[STEP] != !given[TOKENS]) return DSC_OK;
    return dsc_reject_at(err, map->origin, "a point needs 'value' and one of 'step' and 'tokens': {step: 0, value: 1}");
}

static dsc_status read_point(dsc_arena *arena, const dsc_key *key, const dsc_value *map, dsc_point *point,
                             dsc_error *err) {
    const dsc_value *given[FIELD_COUNT] = {0};
    DSC_TRY(find_fields(map, given, err));
    *point = (dsc_point){.by_tokens = given[TOKENS]};
    void *const places[] = {&point->at, &point->at, &point->ramp, &point->increment};
    for (size_t i = 0; i < DSC_COUNT(places); i++)
        if (given[i]) DSC_TRY(dsc_bind_scalar(arena, &fields[i], given[i], places[i], err));
    if (given[INCREMENT] && (key->kind != DSC_KEY_INTEGER || !point->ramp))
        return dsc_reject_at(err, given[INCREMENT]->origin, "only a ramp of the batch size takes an increment");

    dsc_key number = *key;
    number.piecewise_offset = 0;
    if (key->kind == DSC_KEY_REAL) return dsc_bind_scalar(arena, &number, given[VALUE], &point->value, err);
    int64_t whole = 0;
    DSC_TRY(dsc_bind_scalar(arena, &number, given[VALUE], &whole, err));
    point->value = (double)whole;
    return DSC_OK;
}

static dsc_status check_place(const dsc_piecewise *earlier, const dsc_point *point, dsc_origin origin, dsc_error *err) {
    if (!earlier->count)
        return point->at || point->ramp ? dsc_reject_at(err, origin, "the first point must be at 0, with no ramp")
                                        : DSC_OK;
    for (size_t i = 0; i < earlier->count; i++)
        if ((!i || earlier->items[i].by_tokens == point->by_tokens) && earlier->items[i].at >= point->at)
            return dsc_reject_at(err, origin, "points must be in order, and this one does not come after point %zu",
                                 i + 1);
    const dsc_point *last = &earlier->items[earlier->count - 1];
    if (point->ramp && last->at && last->by_tokens != point->by_tokens)
        return dsc_reject_at(err, origin, "a ramp's two ends must both be in steps, or both in tokens");
    return DSC_OK;
}

/* The default keeps every size a multiple of whatever divides both ends, so it suits each layout that they suit. */
static dsc_status settle_increment(const dsc_point *last, dsc_point *point, dsc_origin origin, dsc_error *err) {
    const int64_t from = (int64_t)last->value, to = (int64_t)point->value;
    if (!point->increment) point->increment = dsc_gcd(from, to);
    if ((to - from) % point->increment == 0) return DSC_OK;
    return dsc_reject_at(err, origin, "an increment of %" PRId64 " does not lead from %" PRId64 " to %" PRId64,
                         point->increment, from, to);
}

dsc_status dsc_bind_piecewise(dsc_arena *arena, const dsc_key *key, const dsc_value *list, dsc_spec *spec,
                              dsc_error *err) {
    dsc_piecewise *points = (dsc_piecewise *)((char *)spec + key->piecewise_offset);
    const bool is_batch = key->kind == DSC_KEY_INTEGER;
    if (list->entries.count > DSC_MAX_POINTS)
        return dsc_reject_at(err, list->origin, "a schedule passes the limit of %d points", DSC_MAX_POINTS);
    dsc_point point = {0};
    for (size_t i = 0; i < list->entries.count; i++) {
        const dsc_value *map = list->entries.items[i].value;
        const dsc_point last = point;
        DSC_TRY(read_point(arena, key, map, &point, err));
        DSC_TRY(check_place(points, &point, map->origin, err));
        if (is_batch && point.ramp) DSC_TRY(settle_increment(&last, &point, map->origin, err));
        if (!DSC_PUSH(arena, *points, point)) return dsc_no_memory(err);
        if (is_batch && !dsc_piecewise_sizes(points, &(dsc_batch_sizes){0}))
            return dsc_reject_at(err, map->origin, "the batch passes the limit of %d sizes; give a larger increment",
                                 DSC_MAX_BATCH_SIZES);
    }
    void *field = (char *)spec + key->offset;
    if (is_batch)
        *(int64_t *)field = (int64_t)point.value;
    else
        *(double *)field = point.value;
    return DSC_OK;
}
