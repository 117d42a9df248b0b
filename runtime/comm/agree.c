#include "runtime/comm/agree.h"

#include "ir/support/hash.h"
#include "ir/support/table.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_DIFFERENCES_SHOWN = 6 };

static const char comparison[] = "the comparison of the ranks' inputs";

typedef struct {
    const char *key, *value, *remark;
} fact;

void dsc_facts_add(dsc_facts *facts, const char *key, const char *value, const char *remark) {
    const char *const parts[] = {key, value, remark ? remark : ""};
    for (size_t i = 0; i < DSC_COUNT(parts); i++) {
        facts->text.failed |= !parts[i];
        if (parts[i]) dsc_text_append(&facts->text, parts[i], strlen(parts[i]) + 1);
    }
}

static const char *after(const char *string) { return string + strlen(string) + 1; }

static fact fact_at(const char *key) { return (fact){key, after(key), after(after(key))}; }

static bool next_fact(const dsc_text *text, size_t *offset, fact *next) {
    if (*offset >= text->length) return false;
    *next = fact_at(text->data + *offset);
    *offset = (size_t)(after(next->remark) - text->data);
    return true;
}

dsc_status dsc_facts_are_equal(dsc_world *world, const dsc_facts *facts, bool *are_equal, dsc_error *err) {
    DSC_TRY(dsc_text_status(&facts->text, err));
    dsc_hash hash = DSC_HASH_START;
    fact f;
    for (size_t at = 0; next_fact(&facts->text, &at, &f);)
        hash = dsc_hash_string(dsc_hash_string(hash, f.key), f.value);
    /* The maximum of the complements gives the minimum. */
    int64_t bounds[] = {(int64_t)hash.high, (int64_t)hash.low, ~(int64_t)hash.high, ~(int64_t)hash.low};
    DSC_TRY(dsc_world_maximum(world, comparison, bounds, DSC_COUNT(bounds), err));
    *are_equal = bounds[0] == ~bounds[2] && bounds[1] == ~bounds[3];
    return DSC_OK;
}

static dsc_status fetch_from_rank_0(dsc_world *world, const dsc_text *own, dsc_text *first, dsc_error *err) {
    *first = *own;
    DSC_TRY(dsc_world_broadcast(world, comparison, 0, &first->length, sizeof first->length, err));
    if (dsc_world_rank(world) && !(first->data = DSC_NEW(own->arena, char, first->length + 1)))
        return dsc_no_memory(err);
    return dsc_world_broadcast(world, comparison, 0, first->data, first->length, err);
}

static bool index_facts(const dsc_text *text, dsc_table *table) {
    fact f;
    for (size_t at = 0; next_fact(text, &at, &f);) {
        void **slot = dsc_table_slot(table, f.key, strlen(f.key));
        if (!slot) return false;
        *slot = (void *)f.key;
    }
    return true;
}

typedef struct {
    dsc_world *world;
    dsc_text lines;
    int64_t count;
} differences;

static void print_side(differences *d, int64_t rank, const char *key) {
    const fact f = key ? fact_at(key) : (fact){"", "absent", ""};
    dsc_text_printf(&d->lines, "\n    rank %" PRId64 " on %s: %.100s%s%.200s%s", rank, dsc_world_host(d->world, rank),
                    f.value, *f.remark ? " (" : "", f.remark, *f.remark ? ")" : "");
}

/* Each fact is given by its key, or is NULL on the rank that lacks it. */
static void add_difference(differences *d, const char *key, const char *first, const char *own) {
    if (d->count++ >= MAX_DIFFERENCES_SHOWN) return;
    dsc_text_printf(&d->lines, "\n  %.200s", key);
    print_side(d, 0, first);
    print_side(d, dsc_world_rank(d->world), own);
}

static bool find_differences(const dsc_text *first, const dsc_text *own, differences *d) {
    dsc_table first_keys = {.arena = own->arena}, own_keys = {.arena = own->arena};
    if (!index_facts(first, &first_keys) || !index_facts(own, &own_keys)) return false;
    fact f;
    for (size_t at = 0; next_fact(first, &at, &f);) {
        const char *match = dsc_table_get(&own_keys, f.key, strlen(f.key));
        if (!match || strcmp(fact_at(match).value, f.value) != 0) add_difference(d, f.key, f.key, match);
    }
    for (size_t at = 0; next_fact(own, &at, &f);)
        if (!dsc_table_get(&first_keys, f.key, strlen(f.key))) add_difference(d, f.key, NULL, f.key);
    if (d->count > MAX_DIFFERENCES_SHOWN)
        dsc_text_printf(&d->lines, "\n  and %" PRId64 " more", d->count - MAX_DIFFERENCES_SHOWN);
    return !d->lines.failed;
}

typedef struct {
    int64_t count, lowest; /* of the ranks that said yes */
    dsc_text hosts;        /* the first few of theirs */
} poll;

static dsc_status take_poll(dsc_world *world, const char *operation, bool yes, poll *result, dsc_error *err) {
    enum { MAX_HOSTS_SHOWN = 8 };
    dsc_table seen = {.arena = result->hosts.arena};
    int64_t *votes = DSC_NEW(seen.arena, int64_t, (size_t)dsc_world_size(world));
    if (!votes) return dsc_no_memory(err);
    votes[dsc_world_rank(world)] = yes;
    DSC_TRY(dsc_world_maximum(world, operation, votes, (size_t)dsc_world_size(world), err));
    for (int64_t rank = 0, hosts = 0; rank < dsc_world_size(world); rank++) {
        if (!votes[rank]) continue;
        if (!result->count++) result->lowest = rank;
        const char *host = dsc_world_host(world, rank);
        void **slot = dsc_table_slot(&seen, host, strlen(host));
        if (!slot) return dsc_no_memory(err);
        if (*slot) continue;
        *slot = votes;
        if (hosts <= MAX_HOSTS_SHOWN)
            dsc_text_printf(&result->hosts, "%s%s", hosts ? ", " : "", hosts < MAX_HOSTS_SHOWN ? host : "...");
        hosts++;
    }
    return dsc_text_status(&result->hosts, err);
}

dsc_status dsc_agree(dsc_world *world, const char *subject, const dsc_facts *facts, dsc_error *err) {
    bool are_equal;
    DSC_TRY(dsc_facts_are_equal(world, facts, &are_equal, err));
    if (are_equal) return DSC_OK;
    dsc_text first;
    DSC_TRY(fetch_from_rank_0(world, &facts->text, &first, err));
    differences d = {.world = world, .lines.arena = facts->text.arena};
    if (!find_differences(&first, &facts->text, &d)) return dsc_no_memory(err);
    poll differing = {.hosts.arena = facts->text.arena};
    DSC_TRY(take_poll(world, comparison, d.count > 0, &differing, err));
    if (!differing.count) return DSC_OK; /* only the order differs */
    if (differing.lowest != dsc_world_rank(world)) return DSC_STOPPED;
    return dsc_reject(err, DSC_NOWHERE,
                      "the ranks disagree on %s: %" PRId64 " of %" PRId64 ", on %s, differ%s from rank 0%s", subject,
                      differing.count, dsc_world_size(world), dsc_text_string(&differing.hosts),
                      differing.count == 1 ? "s" : "", dsc_text_string(&d.lines));
}

dsc_status dsc_agree_on_success(dsc_world *world, const char *operation, dsc_status status, dsc_error *err) {
    if (!world) return status;
    dsc_arena scratch = {0};
    poll failed = {.hosts.arena = &scratch};
    dsc_error poll_error;
    const dsc_status polled = take_poll(world, operation, status != DSC_OK, &failed, &poll_error);
    if (polled != DSC_OK) {
        if (status == DSC_OK) *err = poll_error, status = polled;
    } else if (failed.count && failed.lowest != dsc_world_rank(world)) {
        status = DSC_STOPPED;
    } else if (failed.count && failed.count < dsc_world_size(world)) {
        dsc_error_append(err, "\nthe ranks disagree: this stopped only %" PRId64 " of %" PRId64 ", on %s", failed.count,
                         dsc_world_size(world), dsc_text_string(&failed.hosts));
    }
    dsc_arena_release(&scratch);
    return status;
}
