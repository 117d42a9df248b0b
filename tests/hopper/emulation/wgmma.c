/* wgmma. Each warp computes its own 16 rows, when it waits for them. */
#include "tests/hopper/emulation/block.h"

#include <math.h>
#include <string.h>

enum { ROWS = 16, K_BYTES = 32, MAX_N = 256 };

typedef float line[K_BYTES]; /* a row of A or a column of B */
typedef float column __attribute__((vector_size(ROWS * sizeof(float))));

static float e4m3_values[256];

__attribute__((constructor)) static void list_e4m3_values(void) {
    for (unsigned code = 0; code < 128; code++) {
        const unsigned exponent = code >> 3, mantissa = code & 7;
        const float value = (float)(exponent ? (8 + mantissa) << (exponent - 1) : mantissa) * 0x1p-9F;
        e4m3_values[code] = code == 127 ? NAN : value;
        e4m3_values[code + 128] = -e4m3_values[code];
    }
}

static float from_bf16(uint32_t bits) {
    float value;
    bits <<= 16;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The canonical layouts are made of atoms of 8 rows, each row as wide as the swizzle.
 *   K-major:    a row is a line, and `stride` steps 8 lines.
 *   Transposed: a row is one k, `stride` steps 8 of K, and `leading` steps a row's width of lines. */
typedef struct {
    unsigned start, leading, stride, width_bits;
} layout;

static layout layout_of(uint64_t descriptor) {
    const unsigned mode = descriptor >> 62;
    REQUIRE(mode && !(descriptor & 0x3fffc000c000c000), "the descriptor %#lx has no swizzle, or stray bits",
            descriptor);
    const layout l = {(descriptor & 0x3fff) * PIECE, (descriptor >> 16 & 0x3fff) * PIECE,
                      (descriptor >> 32 & 0x3fff) * PIECE, 8 - mode};
    REQUIRE((l.start >> l.width_bits) % 8 == 0, "an operand starts inside an atom's rows, with no base offset");
    return l;
}

static const void *piece_at(layout l, unsigned row, unsigned byte) {
    const unsigned width = 1U << l.width_bits;
    const unsigned address =
        l.start + row / 8 * l.stride + row % 8 * width + (byte >> l.width_bits) * l.leading + (byte & (width - 1));
    return shared_bytes(own_block(), swizzle(address, width), PIECE, PIECE);
}

static void read_k_major(line *lines, layout l, unsigned element_bytes, unsigned first, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        for (unsigned byte = 0; byte < K_BYTES; byte += PIECE) {
            const void *piece = piece_at(l, first + i, byte);
            if (element_bytes == 1)
                for (size_t j = 0; j < PIECE; j++) lines[i][byte + j] = e4m3_values[((const uint8_t *)piece)[j]];
            else
                for (size_t j = 0; j < PIECE / 2; j++) lines[i][byte / 2 + j] = from_bf16(((const uint16_t *)piece)[j]);
        }
}

static void read_transposed(line *lines, layout l, unsigned first, unsigned count) {
    for (unsigned i = 0; i < count; i += PIECE / 2)
        for (unsigned k = 0; k < K_BYTES / 2; k++) {
            const uint16_t *piece = piece_at(l, k, 2 * (first + i));
            for (size_t j = 0; j < PIECE / 2; j++) lines[i + j][k] = from_bf16(piece[j]);
        }
}

static void read_operand(line *lines, const hopper_mma *mma, bool is_a) {
    const layout l = layout_of(is_a ? mma->a : mma->b);
    const unsigned first = is_a ? own_warp() % 4 * ROWS : 0, count = is_a ? ROWS : mma->n;
    if (is_a ? mma->transposed_a : mma->transposed_b)
        read_transposed(lines, l, first, count);
    else
        read_k_major(lines, l, mma->element_bytes, first, count);
}

/* Register r of lane l holds row l / 4 + 8 (r % 2), at k = 2 (l % 4) + 8 (r / 2) and the next. */
static void read_registers(line *lines, const hopper_mma *lanes) {
    for (unsigned l = 0; l < WARP; l++)
        for (unsigned r = 0; r < 4; r++)
            for (unsigned half = 0; half < 2; half++)
                lines[l / 4 + r % 2 * 8][l % 4 * 2 + r / 2 * 8 + half] =
                    from_bf16(lanes[l].a_registers[r] >> 16 * half);
}

/* Sum 4j + e of lane l is row l / 4 + 8 (e / 2), column 8j + 2 (l % 4) + e % 2. */
static void add_columns(const hopper_mma *lanes, size_t j, const column matmuls[8]) {
    for (unsigned l = 0; l < WARP; l++) {
        float *sums = lanes[l].sums + 4 * j;
        for (unsigned e = 0; e < 4; e++)
            sums[e] = (lanes->adds ? sums[e] : 0) + matmuls[l % 4 * 2 + e % 2][l / 4 + e / 2 * 8];
    }
}

static void execute(const hopper_mma *lanes) {
    static line a_rows[ROWS], b[MAX_N];
    static column a[K_BYTES];
    const unsigned depth = K_BYTES / lanes->element_bytes;
    for (const hopper_mma *other = lanes; other < lanes + WARP; other++)
        REQUIRE(other->a == lanes->a && other->b == lanes->b && other->adds == lanes->adds,
                "the lanes of a wgmma disagree");
    if (lanes->a_registers)
        read_registers(a_rows, lanes);
    else
        read_operand(a_rows, lanes, true);
    read_operand(b, lanes, false);
    for (unsigned k = 0; k < depth; k++)
        for (unsigned row = 0; row < ROWS; row++) a[k][row] = a_rows[row][k];
    for (size_t j = 0; j < lanes->n / 8; j++) {
        column matmuls[8] = {0};
        for (unsigned k = 0; k < depth; k++)
            for (size_t c = 0; c < 8; c++) matmuls[c] += a[k] * b[8 * j + c][k];
        add_columns(lanes, j, matmuls);
    }
}

static warp_state *own_warp_state(void) { return &state_of(own_block())->warps[own_warp()]; }

void hopper_fence_mmas(void) { own_thread()->registers_fenced = true; }

void hopper_start_mma(hopper_mma mma) {
    thread_state *thread = own_thread();
    warp_state *warp = own_warp_state();
    REQUIRE(thread->registers_fenced, "a group of wgmmas does not start with a fence");
    REQUIRE(!thread->unfenced_writes, "a wgmma follows a write to shared memory with no fence");
    REQUIRE(thread->mmas.issued - warp->mmas_done < MAX_MMAS, "too many wgmmas are in flight");
    warp->mmas[thread->mmas.issued++ % MAX_MMAS][own_lane()] = mma;
}

void hopper_commit_mmas(void) {
    commit_group(&own_thread()->mmas);
    own_thread()->registers_fenced = false;
}

void hopper_finish_mmas(unsigned pending) {
    sync_warp();
    warp_state *warp = own_warp_state();
    while (warp->mmas_done < end_before(&own_thread()->mmas, pending))
        execute(warp->mmas[warp->mmas_done++ % MAX_MMAS]);
}
