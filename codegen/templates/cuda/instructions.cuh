/* The inline PTX that any CUDA kernel may use. A host build of the kernels defines the guard, and these. */
#ifndef DSC_CUDA_INSTRUCTIONS_CUH
#define DSC_CUDA_INSTRUCTIONS_CUH

/* Conversions round to nearest, ties to even. */
DSC_INLINE unsigned pack_bf16(float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
DSC_INLINE unsigned pack_f16(float low, float high) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
DSC_INLINE float unpack_f16(unsigned pair, bool high) {
    float first, second;
    asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
        : "=f"(first), "=f"(second)
        : "r"(pair));
    return high ? second : first;
}

#if __CUDA_ARCH__ >= 890
/* It saturates at 448. The first value takes the lowest byte. */
DSC_INLINE unsigned pack_e4m3(float a, float b, float c, float d) {
    unsigned codes;
    asm("{ .reg .b16 l, h; cvt.rn.satfinite.e4m3x2.f32 l, %2, %1; cvt.rn.satfinite.e4m3x2.f32 h, %4, %3;"
        "mov.b32 %0, {l, h}; }"
        : "=r"(codes)
        : "f"(a), "f"(b), "f"(c), "f"(d));
    return codes;
}
DSC_INLINE unsigned e4m3_to_f16(unsigned short codes) {
    unsigned pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
    return pair;
}
#endif

/* Unlike fmaxf, it keeps a NaN. */
DSC_INLINE float max_or_nan(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

/* Within two units in the last place, and one. Subnormal numbers count as zero. */
DSC_INLINE float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
DSC_INLINE float fast_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

#endif
