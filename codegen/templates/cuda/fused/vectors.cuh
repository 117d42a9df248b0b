/* Values in and out of the 32-bit words of a vector. `byte` is a constant, and says where in its word a value starts.
 * Conversions take two values at once; the compiler sees that both ask for the same one. */
#ifndef DSC_CUDA_VECTORS_CUH
#define DSC_CUDA_VECTORS_CUH

#define DSC_PRAGMA(text) _Pragma(#text)
#define DSC_UNROLL(count) DSC_PRAGMA(unroll count)
#define DSC_EACH(i, count) DSC_PRAGMA(unroll) for (int i = 0; i < (count); i++)

DSC_INLINE float dsc_unpack_bf16(u32 word, int byte) { return dsc_from_bits(byte ? word & 0xffff0000 : word << 16); }

/* Of values that are rounded already. */
DSC_INLINE u32 dsc_join_bf16(float low, float high) { return __byte_perm(dsc_bits(low), dsc_bits(high), 0x7632); }

#if __CUDA_ARCH__ >= 890
DSC_INLINE float dsc_unpack_e4m3(u32 word, int byte) {
    return unpack_f16(e4m3_to_f16(word >> byte / 2 * 16), byte % 2);
}
DSC_INLINE u32 dsc_pack_e4m3(const float *v) { return pack_e4m3(v[0], v[1], v[2], v[3]); }
#else
DSC_INLINE float dsc_unpack_e4m3(u32 word, int byte) { return dsc_from_e4m3(word >> 8 * byte); }
DSC_INLINE u32 dsc_pack_e4m3(const float *v) {
    return dsc_to_e4m3(v[0]) | dsc_to_e4m3(v[1]) << 8 | dsc_to_e4m3(v[2]) << 16 | (u32)dsc_to_e4m3(v[3]) << 24;
}
#endif

/* E5M6 is the first twelve bits of a half. The product moves each four low bits under their value's first byte. */
DSC_INLINE float dsc_unpack_e5m6(u32 word, int byte, u32 low_word, int low_byte) {
    const u32 low = __byte_perm(low_word, 0, 0x4440 + low_byte) * 0x10010 & 0x00f000f0;
    return unpack_f16(__byte_perm(word, low, byte < 2 ? 0x1604 : 0x3624), byte % 2);
}

/* Adding 2^17 times a value's own power of two leaves it seven bits. Below 2^-14, E5M6's steps no longer shrink. */
DSC_INLINE float dsc_round_e5m6(float x) {
    const float power = fmaxf(dsc_from_bits(dsc_bits(x) & 0x7f800000), 0x1p-14f);
    const float magnitude = fmaf(power, -0x1p17f, fmaf(power, 0x1p17f, fabsf(x)));
    return dsc_from_bits(dsc_bits(magnitude) | (dsc_bits(x) & 0x80000000));
}

/* Of four values within 448: their first bytes in x, and their last four bits in the low half of y. */
DSC_INLINE uint2 dsc_pack_e5m6(const float *v) {
    const u32 even = pack_f16(dsc_round_e5m6(v[0]), dsc_round_e5m6(v[2]));
    const u32 odd = pack_f16(dsc_round_e5m6(v[1]), dsc_round_e5m6(v[3]));
    const u32 low = (even >> 4 & 0x000f000f) | (odd & 0x00f000f0);
    return {__byte_perm(even, odd, 0x7351), __byte_perm(low, 0, 0x4420)};
}

#endif
