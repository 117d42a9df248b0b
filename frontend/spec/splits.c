#include "frontend/spec/splits.h"

#include <inttypes.h>

typedef struct {
    int64_t parts;
    const char *name, *key;
} degree;

/* `count` things, each of which is `width` rows or columns of the weight that they are in. */
typedef struct {
    const degree *by;
    int64_t count, width;
    const char *things, *weight;
} split;

static bool is_even(const split *s, bool is_fp8, dsc_error *why) {
    const int64_t parts = s->by->parts, length = s->count / parts * s->width;
    if (s->count % parts) {
        if (why)
            dsc_error_append(why, "%s is %" PRId64 ", which does not divide %s of %" PRId64, s->by->name, parts,
                             s->things, s->count);
        return false;
    }
    if (!is_fp8 || !s->weight || parts == 1 || length % DSC_BLOCK == 0) return true;
    if (why)
        dsc_error_append(why, "%s is %" PRId64 ", which leaves each rank %" PRId64 " %s, but fp8 scales blocks of %d",
                         s->by->name, parts, length, s->weight, DSC_BLOCK);
    return false;
}

const char *dsc_check_splits(const dsc_spec *spec, int64_t cp, int64_t tp, bool splits_sequences, dsc_error *why) {
    const bool is_fp8 = !spec->compile.auto_precision && spec->compile.precision == DSC_PRECISION_FP8;
    const degree tensor = {tp, "tp", "parallel.tp"};
    const degree both = cp == 1 ? tensor : (degree){cp * tp, tp == 1 ? "cp" : "cp x tp", "parallel.cp"};
    for (size_t i = 0; both.parts > 1 && i < spec->model.layers.count; i++) {
        const dsc_attention_spec *mla = &spec->model.layers.items[i].attention;
        const dsc_ffn_spec *ffn = &spec->model.layers.items[i].ffn;
        const bool is_dense = ffn->type == DSC_FFN_GLU;
        const split splits[] = {
            {&both, mla->heads, mla->nope_dim + mla->rope_dim, "the head count",
             mla->q_rank ? "rows of q_b_proj" : "rows of q_proj"},
            {&both, mla->heads, mla->nope_dim + mla->v_dim, "the head count", "rows of kv_b_proj"},
            {&tensor, mla->heads, mla->v_dim, "the head count", "columns of o_proj"},
            {&tensor, is_dense ? ffn->width : ffn->shared * ffn->width, 1,
             is_dense ? "a dense FFN's width" : "the shared experts' width", "rows of gate_proj"},
        };
        for (size_t k = 0; k < DSC_COUNT(splits); k++)
            if (!is_even(&splits[k], is_fp8, why)) return splits[k].by->key;
    }
    const split sequence = {&both, spec->train.seq_len, .things = "the seq_len"};
    return !splits_sequences || is_even(&sequence, is_fp8, why) ? NULL : both.key;
}
