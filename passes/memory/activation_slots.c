#include "passes/memory/activation_slots.h"

#include "ir/support/numbers.h"
#include "passes/memory/packing.h"

/* In an activation slot that only one routine uses, buffers can share memory. */
static dsc_status lay_out(dsc_program *program, uint32_t slot, dsc_lifetime *lives, dsc_arena *scratch,
                          dsc_error *err) {
    const dsc_function *function = NULL;
    size_t users = 0;
    for (size_t r = 0; r < program->routines.count; r++) {
        if (!dsc_routine_uses_slot(program, &program->routines.items[r], slot)) continue;
        function = &program->routines.items[r].function;
        users++;
    }
    for (size_t i = 0; i < program->buffers.count; i++)
        lives[i] =
            (dsc_lifetime){.bytes = program->buffers.items[i].slot == slot ? program->buffers.items[i].bytes : 0};
    for (size_t i = 0; users == 1 && i < function->count; i++)
        for (size_t k = 0; k < function->items[i].operands.count; k++) {
            dsc_lifetime *life = &lives[function->items[i].operands.items[k].buffer];
            life->last = (int64_t)i + 1;
            if (!life->first) life->first = life->last;
        }
    DSC_TRY(dsc_pack(lives, program->buffers.count, 0, scratch, &program->slots.items[slot - 1].bytes, err));
    for (size_t i = 0; i < program->buffers.count; i++)
        if (lives[i].bytes) program->buffers.items[i].offset = lives[i].offset;
    return DSC_OK;
}

dsc_status dsc_lay_out_activation_slots(dsc_program *program, dsc_arena *scratch, dsc_error *err) {
    dsc_lifetime *lives = DSC_NEW(scratch, dsc_lifetime, program->buffers.count);
    if (!lives) return dsc_no_memory(err);
    for (uint32_t slot = 1; slot <= program->slots.count; slot++) DSC_TRY(lay_out(program, slot, lives, scratch, err));
    return DSC_OK;
}

static size_t copy_number(const dsc_program *program, const dsc_invocation *invocation, size_t slot) {
    return (size_t)invocation->micro_batch[program->slots.items[slot].chunk] * program->slots.count + slot;
}

dsc_status dsc_place_activation_slots(const dsc_program *program, const dsc_order *order, int64_t micro_batches,
                                      dsc_arena *arena, dsc_arena *scratch, int64_t *region_bytes, dsc_error *err) {
    if (!order->count) return DSC_OK;
    const size_t slots = program->slots.count, copies = slots * (size_t)micro_batches;
    bool *uses = DSC_NEW(scratch, bool, program->routines.count *slots);
    dsc_lifetime *lives = DSC_NEW(scratch, dsc_lifetime, copies);
    if (!uses || !lives) return dsc_no_memory(err);
    for (size_t i = 0; i < program->routines.count * slots; i++)
        uses[i] = dsc_routine_uses_slot(program, &program->routines.items[i / slots], (uint32_t)(i % slots) + 1);
    for (size_t i = 0; i < order->count; i++)
        for (size_t f = 0; f < slots; f++) {
            if (!uses[order->items[i].routine * slots + f]) continue;
            dsc_lifetime *life = &lives[copy_number(program, &order->items[i], f)];
            life->last = (int64_t)i + 1;
            if (!life->first) *life = (dsc_lifetime){life->last, life->last, .bytes = program->slots.items[f].bytes};
        }
    int64_t bytes;
    DSC_TRY(dsc_pack(lives, copies, *region_bytes, scratch, &bytes, err));
    *region_bytes = dsc_max(*region_bytes, bytes);
    for (size_t i = 0; i < order->count; i++) {
        dsc_invocation *invocation = &order->items[i];
        if (!(invocation->slots = DSC_NEW(arena, int64_t, slots))) return dsc_no_memory(err);
        for (size_t f = 0; f < slots; f++)
            invocation->slots[f] = uses[invocation->routine * slots + f]
                                       ? lives[copy_number(program, invocation, f)].offset
                                       : DSC_UNPLACED;
    }
    return DSC_OK;
}
