/* Writes rows to their cache slots, a block for each. Expects dsc_define_store's macros. */
#include "codegen/templates/cuda/portable/block.cuh"

extern "C" __global__ void __launch_bounds__(DSC_THREADS) store(const __grid_constant__ Arguments args) {
    const i32 *cache_slots = (const i32 *)args.operands.at[DSC_CACHE_SLOTS];
    const i64 row = blockIdx.x, cache_slot = cache_slots[row];
    if (cache_slot < 0 || cache_slot >= DSC_ROWS) return;
    for (i64 later = row + 1; later < DSC_COUNT; later++)
        if (cache_slots[later] == cache_slot) return;
    for (i64 c = threadIdx.x; c < DSC_WIDTH; c += DSC_THREADS)
        dsc_store(DSC_OUT_DTYPE, args.operands.at[DSC_OUT], cache_slot * DSC_WIDTH + c,
                  dsc_load(DSC_IN_DTYPE, args.operands.at[DSC_VALUES], row * DSC_WIDTH + c));
}
