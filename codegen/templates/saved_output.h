/* The output of attention as its gradient reads it: as it was stored, or widened from the E5M6 copy that FP8 saves. */
#ifndef DSC_SAVED_OUTPUT_H
#define DSC_SAVED_OUTPUT_H

/* `column` runs through all heads. */
DSC_INLINE float dsc_saved_output(const void *output, i64 row, i64 column) {
#ifdef DSC_E5M6_ROW
    const unsigned char *bytes = (const unsigned char *)output + row * DSC_E5M6_ROW;
    const u32 code = bytes[column] << 4 | (bytes[DSC_E5M6_LOW_BITS + column / 2] >> column % 2 * 4 & 15);
    return dsc_round(DSC_DTYPE, dsc_from_e5m6(code) * ((const float *)(bytes + DSC_E5M6_SCALES))[column / 128]);
#else
    return dsc_load(DSC_DTYPE, output, row * DSC_HEADS * DSC_V_DIM + column);
#endif
}

#endif
