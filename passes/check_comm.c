/* check-comm: proves that the ranks' transfers match, and that they cannot deadlock. It changes nothing.
 *
 * It runs a step under the strictest rule: a rank stops at each transfer until all that take part have reached theirs.
 * Each rank then has one next transfer, so there is only one outcome to try. Streams and later waits can only let a
 * rank go further. The ranks of a pipeline rank run one program, so they are checked as one. */
#include "ir/support/numbers.h"
#include "passes/passes.h"

#include <inttypes.h>

typedef struct {
    const dsc_instruction *instruction;
    const char *function;
    const dsc_invocation *invocation; /* or NULL */
} event;

typedef struct {
    const dsc_program *program;
    dsc_step_orders orders;
    DSC_LIST(event) transfers, in_flight;
    size_t next;
} rank_state;

static void describe(const event *e, int64_t rank, dsc_error *err) {
    const dsc_instruction *transfer = e->instruction;
    dsc_error_append(err, "\n  pipeline rank %" PRId64 ", in %s", rank, e->function);
    for (int chunk = 0; e->invocation && chunk < DSC_MAX_CHUNKS; chunk++)
        if (e->invocation->micro_batch[chunk] >= 0)
            dsc_error_append(err, " %c%" PRId64, 'a' + chunk, e->invocation->micro_batch[chunk]);
    dsc_error_append(err, ": %s", dsc_instruction_name(transfer->kind));
    if (transfer->count) dsc_error_append(err, " of %" PRId64, transfer->count);
    if (transfer->kind == DSC_SEND || transfer->kind == DSC_RECEIVE)
        dsc_error_append(err, " %s %" PRId64, transfer->kind == DSC_SEND ? "to" : "from", transfer->peer);
    else if (transfer->group)
        dsc_error_append(err, " over %s", dsc_group_str(transfer->group).text);
    if (transfer->scope) dsc_error_append(err, " for %.80s", transfer->scope);
}

static dsc_status refuse(const char *cause, const event *e, int64_t rank, dsc_error *err) {
    dsc_error_set(err, DSC_NOWHERE, "%s:", cause);
    describe(e, rank, err);
    return DSC_BAD_INPUT;
}

static bool is_same_memory(const dsc_program *program, const event *a, size_t i, const event *b, size_t k) {
    const uint32_t buffer = a->instruction->operands.items[i].buffer, slot = program->buffers.items[buffer].slot;
    if (buffer != b->instruction->operands.items[k].buffer) return false;
    const int chunk = slot ? program->slots.items[slot - 1].chunk : 0;
    return !slot || !a->invocation || !b->invocation ||
           a->invocation->micro_batch[chunk] == b->invocation->micro_batch[chunk];
}

static bool races(const dsc_program *program, const event *transfer, const event *e) {
    for (size_t i = 0; i < transfer->instruction->operands.count; i++)
        for (size_t k = 0; k < e->instruction->operands.count; k++)
            if ((transfer->instruction->operands.items[i].written || e->instruction->operands.items[k].written) &&
                is_same_memory(program, transfer, i, e, k))
                return true;
    return false;
}

static dsc_status follow(rank_state *r, event e, dsc_arena *scratch, dsc_error *err) {
    const bool waits = e.instruction->kind == DSC_WAIT;
    for (size_t i = 0; i < r->in_flight.count; i++) {
        event *transfer = &r->in_flight.items[i];
        if (waits && is_same_memory(r->program, transfer, 0, &e, 0)) {
            *transfer = r->in_flight.items[--r->in_flight.count];
            return DSC_OK;
        }
        if (!waits && races(r->program, transfer, &e))
            return refuse("a buffer is used before the wait for its transfer", transfer, r->program->rank, err);
    }
    if (waits) return refuse("a wait has no transfer", &e, r->program->rank, err);
    if (!dsc_is_transfer(e.instruction->kind)) return DSC_OK;
    return DSC_PUSH(scratch, r->transfers, e) && DSC_PUSH(scratch, r->in_flight, e) ? DSC_OK : dsc_no_memory(err);
}

static dsc_status follow_function(rank_state *r, size_t index, const dsc_invocation *invocation, dsc_arena *scratch,
                                  dsc_error *err) {
    const dsc_function *function = dsc_program_function(r->program, index);
    for (size_t i = 0; i < function->count; i++)
        DSC_TRY(follow(r, (event){&function->items[i], dsc_program_function_name(r->program, index), invocation},
                       scratch, err));
    return DSC_OK;
}

static dsc_status list_transfers(rank_state *r, dsc_arena *scratch, dsc_error *err) {
    for (dsc_phase phase = 0; phase < DSC_PHASE_COUNT; phase++) {
        DSC_TRY(follow_function(r, phase, NULL, scratch, err));
        const dsc_order *order = phase == DSC_PHASE_COUNTING_PASS ? &r->orders.counting_order : &r->orders.order;
        for (size_t i = 0; (phase == DSC_PHASE_COUNTING_PASS || phase == DSC_PHASE_FORWARD) && i < order->count; i++)
            DSC_TRY(follow_function(r, DSC_PHASE_COUNT + order->items[i].routine, &order->items[i], scratch, err));
        if (r->in_flight.count) return refuse("a transfer has no wait", r->in_flight.items, r->program->rank, err);
    }
    return DSC_OK;
}

static const event *head_of(const rank_state *r) {
    return r->next < r->transfers.count ? &r->transfers.items[r->next] : NULL;
}

static bool is_to_a_peer(const dsc_instruction *transfer) {
    return transfer->kind == DSC_SEND || transfer->kind == DSC_RECEIVE;
}

static bool involves(const dsc_program *program, const dsc_instruction *transfer, int64_t other) {
    if (other == program->rank) return true;
    if (is_to_a_peer(transfer)) return other == transfer->peer;
    return (transfer->group & DSC_GROUP_PIPELINE) ||
           ((transfer->group & DSC_GROUP_MIRROR) && other == program->layout.pp - 1 - program->rank);
}

/* Whether the other rank's next transfer is the one that the transport would join to this. */
static bool meets(const rank_state *r, const rank_state *other) {
    if (r == other) return true;
    if (!head_of(other)) return false;
    const dsc_instruction *own = head_of(r)->instruction, *theirs = head_of(other)->instruction;
    if (own->group != theirs->group || is_to_a_peer(own) != is_to_a_peer(theirs)) return false;
    return !is_to_a_peer(own) || (own->kind != theirs->kind && theirs->peer == r->program->rank);
}

static bool agree(const dsc_instruction *a, const dsc_instruction *b) {
    return (is_to_a_peer(a) || a->kind == b->kind) && a->count == b->count && a->dtype == b->dtype &&
           a->value == b->value;
}

/* The first rank that this one's next transfer still lacks, or -1. */
static int64_t awaited(const rank_state *ranks, int64_t count, int64_t rank) {
    for (int64_t other = 0; other < count; other++)
        if (involves(ranks[rank].program, head_of(&ranks[rank])->instruction, other) &&
            !meets(&ranks[rank], &ranks[other]))
            return other;
    return -1;
}

static dsc_status complete(rank_state *ranks, int64_t count, int64_t rank, dsc_error *err) {
    const event *own = head_of(&ranks[rank]);
    for (int64_t other = 0; other < count; other++) {
        if (!involves(ranks[rank].program, own->instruction, other)) continue;
        if (!agree(own->instruction, head_of(&ranks[other])->instruction)) {
            refuse("two ranks' transfers do not match", own, rank, err);
            describe(head_of(&ranks[other]), other, err);
            return DSC_BAD_INPUT;
        }
        ranks[other].next++;
    }
    return DSC_OK;
}

static dsc_status report_deadlock(const rank_state *ranks, int64_t count, int64_t rank, dsc_error *err) {
    /* After this many hops, the chain of waits has reached its cycle or a rank that has finished. */
    for (int64_t hop = 0; hop < count && head_of(&ranks[awaited(ranks, count, rank)]); hop++)
        rank = awaited(ranks, count, rank);
    dsc_error_set(err, DSC_NOWHERE, "the ranks would deadlock:");
    for (int64_t at = rank;;) {
        const int64_t other = awaited(ranks, count, at);
        describe(head_of(&ranks[at]), at, err);
        dsc_error_append(err, ", waits for %" PRId64 "%s", other, head_of(&ranks[other]) ? "" : ", which has finished");
        if (other == rank || !head_of(&ranks[other])) return DSC_BAD_INPUT;
        at = other;
    }
}

static dsc_status check_step(const dsc_module *module, size_t size_index, dsc_arena *scratch, dsc_error *err) {
    const int64_t count = (int64_t)module->program_count;
    rank_state *ranks = DSC_NEW(scratch, rank_state, (size_t)count);
    if (!ranks) return dsc_no_memory(err);
    for (int64_t rank = 0; rank < count; rank++) {
        ranks[rank].program = &module->program[rank];
        ranks[rank].orders = dsc_program_orders(ranks[rank].program, size_index);
        if (ranks[rank].orders.micro_batches != ranks[0].orders.micro_batches)
            return dsc_reject(err, DSC_NOWHERE, "the ranks' orders are for different numbers of micro-batches");
        DSC_TRY(list_transfers(&ranks[rank], scratch, err));
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (int64_t rank = 0; rank < count; rank++)
            for (; head_of(&ranks[rank]) && awaited(ranks, count, rank) < 0; moved = true)
                DSC_TRY(complete(ranks, count, rank, err));
    }
    for (int64_t rank = 0; rank < count; rank++)
        if (head_of(&ranks[rank])) return report_deadlock(ranks, count, rank, err);
    return DSC_OK;
}

dsc_status dsc_pass_check_comm(dsc_module *module, const dsc_pass_options *options, dsc_arena *scratch,
                               dsc_error *err) {
    (void)options;
    const int64_t count = dsc_max(module->layout.pp, 1);
    for (int64_t rank = 0; rank < count; rank++)
        if ((int64_t)module->program_count != count || module->program[rank].rank != rank ||
            module->program[rank].ramp.count != module->program->ramp.count)
            return dsc_reject(err, DSC_NOWHERE, "check-comm needs every pipeline rank's program, in order");
    for (size_t i = 0; i <= module->program->ramp.count; i++) DSC_TRY(check_step(module, i, scratch, err));
    return DSC_OK;
}
