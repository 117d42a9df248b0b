/* Attention of single rows to a cache. Expects dsc_define_attend's macros and DSC_SCRATCH_BYTES. Heads that share their
 * keys go two at a time, and read each key and value once. */
#include "codegen/templates/cpu/dots.h"

#define TOGETHER (DSC_KEY_HEADS == 1 && DSC_HEADS % 2 == 0 ? 2 : 1)
#define BAND 32 /* columns of the result that stay in registers */

typedef struct {
    float weights[TOGETHER][DSC_CONTEXT + 4], queries[TOGETHER][DSC_QK_DIM], keys[4][DSC_QK_DIM];
} workspace;
_Static_assert(sizeof(workspace) <= DSC_SCRATCH_BYTES, "the emitter reserves too little scratch");

/* Lines of q and the result from `query` on, against `count` lines of k and v from `key` on. */
typedef struct {
    i64 query, key, count;
} task;

DSC_INLINE void score(void *const *operands, task t, workspace *w) {
    const float *queries[TOGETHER], *keys[4];
    for (int h = 0; h < TOGETHER; h++)
        queries[h] = dsc_line(DSC_DTYPE, operands[DSC_Q], (t.query + h) * DSC_QK_DIM, DSC_QK_DIM, w->queries[h]);
    for (i64 at = 0; at < t.count; at += 4) {
        for (int i = 0; i < 4; i++) {
            const i64 line = t.key + DSC_MIN(at + i, t.count - 1) * DSC_KEY_HEADS;
            keys[i] = dsc_line(DSC_DTYPE, operands[DSC_K], line * DSC_QK_DIM, DSC_QK_DIM, w->keys[i]);
        }
        dsc_dots(TOGETHER, queries, keys, DSC_QK_DIM, (float *[]){w->weights[0] + at, w->weights[TOGETHER - 1] + at});
    }
}

DSC_INLINE void softmax(float *weights, i64 count) {
    float largest = -DSC_INFINITY, total = 0;
#pragma omp simd reduction(max : largest)
    for (i64 at = 0; at < count; at++) largest = DSC_MAX(largest, weights[at]);
#pragma omp simd reduction(+ : total)
    for (i64 at = 0; at < count; at++) total += weights[at] = dsc_exp((weights[at] - largest) * DSC_SCALE);
#pragma omp simd
    for (i64 at = 0; at < count; at++) weights[at] /= total;
}

DSC_INLINE void mix(void *const *operands, task t, const workspace *w, i64 column, int columns) {
    float sums[TOGETHER][BAND] = {0};
    for (i64 at = 0; at < t.count; at++) {
        const i64 first = (t.key + at * DSC_KEY_HEADS) * DSC_V_STRIDE + column;
#pragma omp simd
        for (int c = 0; c < columns; c++) {
            const float value = dsc_load(DSC_DTYPE, operands[DSC_V], first + c);
            sums[0][c] += w->weights[0][at] * value;
            if (TOGETHER == 2) sums[TOGETHER - 1][c] += w->weights[TOGETHER - 1][at] * value;
        }
    }
    for (int h = 0; h < TOGETHER; h++)
        for (int c = 0; c < columns; c++)
            dsc_store(DSC_DTYPE, operands[DSC_OUT], (t.query + h) * DSC_V_DIM + column + c, sums[h][c]);
}

DSC_INLINE i64 keys_seen(i64 cache_slot) {
    return cache_slot < 0 || cache_slot >= (i64)DSC_SLOTS * DSC_CONTEXT ? 0 : cache_slot % DSC_CONTEXT + 1;
}

void dsc_kernel(void *const *operands, char *scratch) {
    const i32 *cache_slots = operands[DSC_CACHE_SLOTS];
    i64 work = 0;
    for (i64 row = 0; row < DSC_ROWS; row++) work += keys_seen(cache_slots[row]) * DSC_HEADS * (DSC_QK_DIM + DSC_V_DIM);
#pragma omp parallel for schedule(static, 1) if (work >= 1 << 16)
    for (i64 query = 0; query < (i64)DSC_ROWS * DSC_HEADS; query += TOGETHER) {
        workspace *w = DSC_OWN_SCRATCH(scratch);
        const i64 cache_slot = cache_slots[query / DSC_HEADS], count = keys_seen(cache_slot);
        const task t = {query, (cache_slot + 1 - count) * DSC_KEY_HEADS + query % DSC_KEY_HEADS, count};
        score(operands, t, w);
        for (int h = 0; h < TOGETHER; h++) softmax(w->weights[h], count);
        for (i64 column = 0; column + BAND <= DSC_V_DIM; column += BAND) mix(operands, t, w, column, BAND);
        if (DSC_V_DIM % BAND) mix(operands, t, w, DSC_V_DIM / BAND * BAND, DSC_V_DIM % BAND);
    }
}
