/* Writes rows to their cache slots. Expects dsc_define_store's macros. */

void dsc_kernel(void *const *operands, char *scratch) {
    for (i64 row = 0; row < DSC_COUNT; row++) {
        const i64 cache_slot = ((const i32 *)operands[DSC_CACHE_SLOTS])[row];
        if (cache_slot < 0 || cache_slot >= DSC_ROWS) continue;
#pragma omp simd
        for (i64 c = 0; c < DSC_WIDTH; c++)
            dsc_store(DSC_OUT_DTYPE, operands[DSC_OUT], cache_slot * DSC_WIDTH + c,
                      dsc_load(DSC_IN_DTYPE, operands[DSC_VALUES], row * DSC_WIDTH + c));
    }
}
