/* Number formats for kernels of both targets. A prelude defines DSC_INLINE, dsc_bits, dsc_from_bits and
 * dsc_bf16_bits first. The last rounds to nearest, ties to even, into the high half of the word. */
#ifndef DSC_NUMERICS_H
#define DSC_NUMERICS_H

typedef unsigned char e4m3;
typedef unsigned short bf16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;

#define DSC_F32 0
#define DSC_BF16 1
#define DSC_E4M3 2
#define DSC_I32 3
#define DSC_I64 4

#define DSC_INFINITY dsc_from_bits(0x7f800000)
#define DSC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define DSC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define DSC_CLAMP(x, low, high) DSC_MIN(DSC_MAX(x, low), high)
#define DSC_CEIL_DIV(a, b) (((a) + (b)-1) / (b))

DSC_INLINE float dsc_from_bf16(bf16 x) { return dsc_from_bits((u32)x << 16); }

DSC_INLINE bf16 dsc_to_bf16(float x) { return (bf16)(dsc_bf16_bits(x) >> 16); }
DSC_INLINE float dsc_round_bf16(float x) { return dsc_from_bits(dsc_bf16_bits(x)); }

DSC_INLINE float dsc_from_e4m3(e4m3 code) {
    const u32 extended = (u32)(i32)(signed char)code, magnitude = extended << 20 & 0x07f00000;
    /* A subnormal code has no leading one. Taking it away gives the smaller value for just those codes. */
    const float normal = dsc_from_bits(magnitude + (120u << 23)), subnormal = normal + normal - 1.0f / 64;
    const u32 bits = magnitude == 0x07f00000 ? 0x7fc00000 : dsc_bits(DSC_MIN(subnormal, normal));
    return dsc_from_bits(bits | (extended & 0x80000000));
}

/* To nearest, ties to even; saturates at 448. */
DSC_INLINE e4m3 dsc_to_e4m3(float x) {
    const u32 bits = dsc_bits(x), magnitude = bits & 0x7fffffff, clamped = DSC_MIN(magnitude, 0x43e00000u);
    /* At 2^14 a float's last place is 2^-9, the step between subnormal codes, so the addition does the rounding. */
    const u32 subnormal = dsc_bits(dsc_from_bits(clamped) + 16384.0f) - dsc_bits(16384.0f);
    const u32 normal = (clamped + 0x7ffff + (clamped >> 20 & 1) - (120u << 23)) >> 20;
    return (e4m3)(magnitude > 0x7f800000 ? 0x7f : (clamped < 121u << 23 ? subnormal : normal) | (bits >> 31 << 7));
}

/* Twelve bits. The largest exponent is only ever a NaN, since scaled values stay within 448. */
DSC_INLINE float dsc_from_e5m6(u32 code) {
    const u32 magnitude = code & 0x7ff;
    const u32 subnormal = dsc_bits((float)(i32)magnitude * (1.0f / (1 << 20))),
              normal = (magnitude << 17) + (112u << 23);
    return dsc_from_bits((magnitude >= 0x7c0 ? 0x7fc00000 : magnitude < 64 ? subnormal : normal) | code >> 11 << 31);
}

/* As dsc_to_e4m3. At 8 a float's last place is 2^-20, the step between subnormal codes. */
DSC_INLINE u32 dsc_to_e5m6(float x) {
    const u32 bits = dsc_bits(x), magnitude = bits & 0x7fffffff, clamped = DSC_MIN(magnitude, 0x43e00000u);
    const u32 subnormal = dsc_bits(dsc_from_bits(clamped) + 8.0f) - dsc_bits(8.0f);
    const u32 normal = (clamped + 0xffff + (clamped >> 17 & 1) - (112u << 23)) >> 17;
    return magnitude > 0x7f800000 ? 0x7ff : (clamped < 113u << 23 ? subnormal : normal) | (bits >> 31 << 11);
}

/* Magnitudes compare as integers, among which a NaN is the largest, so it reaches the scale and is not lost. */
DSC_INLINE u32 dsc_magnitude(float x) { return dsc_bits(x) & 0x7fffffff; }

DSC_INLINE float dsc_scale_for(u32 largest_magnitude, float floor, int pow2) {
    const float scale = dsc_from_bits(DSC_MAX(largest_magnitude, dsc_bits(floor))) / 448.0f;
    return pow2 && scale == scale ? dsc_from_bits((dsc_bits(scale) + 0x7fffff) & 0x7f800000) : scale;
}

/* `dtype` is a constant, so one branch remains. An e4m3 value comes without its scale. */
DSC_INLINE float dsc_load(int dtype, const void *base, i64 index) {
    return dtype == DSC_F32    ? ((const float *)base)[index]
           : dtype == DSC_BF16 ? dsc_from_bf16(((const bf16 *)base)[index])
                               : dsc_from_e4m3(((const e4m3 *)base)[index]);
}

DSC_INLINE void dsc_store(int dtype, void *base, i64 index, float value) {
    if (dtype == DSC_F32)
        ((float *)base)[index] = value;
    else
        ((bf16 *)base)[index] = dsc_to_bf16(value);
}

DSC_INLINE float dsc_round(int dtype, float x) { return dtype == DSC_BF16 ? dsc_round_bf16(x) : x; }

/* Orders all floats, NaNs too, so that top-k always gives distinct, valid indices. The zeros are equal. */
DSC_INLINE i32 dsc_order_key(float x) { return dsc_bits(x) >> 31 ? -(i32)dsc_magnitude(x) : (i32)dsc_bits(x); }

/* How many of `count` values come before value `index`: the larger ones, and equal ones of lower index. */
DSC_INLINE i32 dsc_rank_among(const float *values, i32 count, i32 index) {
    const i32 own = dsc_order_key(values[index]);
    i32 before = 0;
    for (i32 i = 0; i < count; i++) {
        const i32 other = dsc_order_key(values[i]);
        before += (other > own) | ((other == own) & (i < index));
    }
    return before;
}

#endif
