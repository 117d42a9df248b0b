/* How both attention templates store the quantized forms of their output. */
#include "codegen/templates/cuda/fused/quantize.cuh"

/* Stores neighbouring values of a row, which are rounded already, and with a block's first ones its scale. */
template <int COUNT>
DSC_INLINE void store_codes(dsc_blocks b, void *buffer, i64 row, int column, const float (&values)[COUNT],
                            dsc_scale scale) {
    float scaled[COUNT];
    DSC_EACH(i, COUNT) scaled[i] = dsc_divide(b, values[i], scale);
    if (b.low_bits)
        dsc_store_e5m6(dsc_code_at(b, buffer, 0, row, column), dsc_low_bits_at(b, buffer, 0, row, column), scaled);
    else
        dsc_store_e4m3(dsc_code_at(b, buffer, 0, row, column), scaled);
    if (column % DSC_BLOCK == 0) *dsc_scale_at(b, buffer, 0, row, column) = scale.value;
}
