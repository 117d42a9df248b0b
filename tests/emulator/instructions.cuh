/* The host's version of codegen/templates/cuda/instructions.cuh, written from the PTX manual's definitions. It shares
 * no code with the roundings of the CPU target, which it is compared with. */
#define DSC_CUDA_INSTRUCTIONS_CUH

namespace emulator {

/* A float's code in a narrower format with subnormals, to nearest and ties to even. `largest` is where it saturates. */
template <int EXPONENT, int MANTISSA> static unsigned narrow(float x, unsigned largest, unsigned nan) {
    if (x != x) return nan;
    constexpr int LOWEST = 2 - (1 << (EXPONENT - 1));
    const unsigned bits = __float_as_uint(x);
    const int own = (int)(bits >> 23 & 255) - 127, exponent = own < LOWEST ? LOWEST : own;
    const double steps = __builtin_fabs(x) * __builtin_bit_cast(double, (1023ull + MANTISSA - exponent) << 52);
    const unsigned code = own == 128 ? largest : ((exponent - LOWEST) << MANTISSA) + (unsigned)__builtin_rint(steps);
    return (code < largest ? code : largest) | bits >> 31 << (EXPONENT + MANTISSA);
}

/* Of a code that is finite. */
template <int EXPONENT, int MANTISSA> static float widen(unsigned code) {
    const int field = code >> MANTISSA & ((1 << EXPONENT) - 1), bias = (1 << (EXPONENT - 1)) - 1;
    const float steps = (code & ((1 << MANTISSA) - 1)) + (field ? 1 << MANTISSA : 0);
    const float magnitude = steps * __uint_as_float((127 + (field ? field : 1) - bias - MANTISSA) << 23);
    return code >> (EXPONENT + MANTISSA) & 1 ? -magnitude : magnitude;
}

static inline unsigned to_bf16(float x) { return narrow<8, 7>(x, 0x7f80, 0x7fff); }
static inline unsigned to_f16(float x) { return narrow<5, 10>(x, 0x7c00, 0x7fff); }
static inline unsigned to_e4m3(float x) { return narrow<4, 3>(x, 0x7e, 0x7f); }
static inline unsigned e4m3_as_f16(unsigned code) { return (code & 0x7f) == 0x7f ? 0x7fff : to_f16(widen<4, 3>(code)); }
static inline float flushed(float x) { return fabsf(x) < 0x1p-126f ? 0 * x : x; }

} // namespace emulator

static unsigned pack_bf16(float low, float high) { return emulator::to_bf16(low) | emulator::to_bf16(high) << 16; }
static unsigned pack_f16(float low, float high) { return emulator::to_f16(low) | emulator::to_f16(high) << 16; }

static float unpack_f16(unsigned pair, bool high) {
    const unsigned code = high ? pair >> 16 : pair & 0xffff;
    if ((code & 0x7c00) == 0x7c00) return __uint_as_float(code >> 15 << 31 | 0x7f800000 | (code & 0x3ff) << 13);
    return emulator::widen<5, 10>(code);
}

#if __CUDA_ARCH__ >= 890
static unsigned pack_e4m3(float a, float b, float c, float d) {
    using emulator::to_e4m3;
    return to_e4m3(a) | to_e4m3(b) << 8 | to_e4m3(c) << 16 | to_e4m3(d) << 24;
}
static unsigned e4m3_to_f16(unsigned short codes) {
    return emulator::e4m3_as_f16(codes & 255) | emulator::e4m3_as_f16(codes >> 8) << 16;
}
#endif

static float max_or_nan(float a, float b) { return a != a || b != b ? __uint_as_float(0x7fffffff) : a < b ? b : a; }
static inline float fast_exp2(float x) { return emulator::flushed(exp2f(x)); }
static inline float fast_reciprocal(float x) { return emulator::flushed(1 / emulator::flushed(x)); }
