#include "frontend/cli/common/completions.h"

#include "runtime/json.h"

#include <errno.h>
#include <string.h>

/* A stop token is no part of the text. */
static void add_new_text(dsc_completion_printer *p, const dsc_completion *completion, dsc_text *out) {
    const size_t count = completion->tokens.count - (completion->ending == DSC_AT_STOP_TOKEN);
    if (!p->printed) p->decoder = (dsc_decoder){.tokenizer = p->prompts->tokenizer};
    for (; p->printed < count; p->printed++) dsc_decode(&p->decoder, completion->tokens.items[p->printed], out);
    if (completion->ending) dsc_decode_end(&p->decoder, out);
}

static void add_new_ids(dsc_completion_printer *p, const dsc_completion *completion, dsc_text *out) {
    for (; p->printed < completion->tokens.count; p->printed++)
        dsc_text_printf(out, "%s%d", p->printed ? " " : "", completion->tokens.items[p->printed]);
}

static void add_record(dsc_completion_printer *p, const dsc_completion *completion, dsc_text *out) {
    static const char *const endings[] = {
        [DSC_AT_STOP_TOKEN] = "stop", [DSC_AT_MAX_TOKENS] = "max_tokens", [DSC_AT_END_OF_CONTEXT] = "context"};
    json_t *ids = json_array();
    for (size_t i = 0; i < completion->tokens.count; i++)
        dsc_json_append(&ids, json_integer(completion->tokens.items[i]));
    json_t *record = json_pack("{s:o, s:s}", "ids", ids, "ending", endings[completion->ending]);
    if (p->prompts->tokenizer) {
        dsc_text text = {.arena = out->arena};
        add_new_text(p, completion, &text);
        dsc_json_set(&record, "text", text.failed ? NULL : json_stringn(dsc_text_string(&text), text.length));
    }
    dsc_json_print(record, out);
}

static void add_news(dsc_completion_printer *p, dsc_text *out) {
    for (; p->prompt < p->prompts->tokens.count; p->prompt++, p->printed = 0) {
        const dsc_completion *completion = &p->generation->completions[p->prompt];
        if (p->as_json) {
            if (completion->ending) add_record(p, completion, out);
        } else if (p->prompts->is_text.items[p->prompt]) {
            add_new_text(p, completion, out);
        } else {
            add_new_ids(p, completion, out);
        }
        if (!completion->ending) return;
        dsc_text_add(out, "\n");
    }
}

dsc_status dsc_print_completions(void *context, size_t prompt, const dsc_completion *so_far, const float *logits,
                                 dsc_error *err) {
    (void)so_far, (void)logits;
    dsc_completion_printer *p = context;
    if (prompt != p->prompt) return DSC_OK;
    dsc_arena scratch = {0};
    dsc_text out = {.arena = &scratch};
    add_news(p, &out);
    dsc_status status = dsc_text_status(&out, err);
    if (status == DSC_OK && (fwrite(dsc_text_string(&out), 1, out.length, stdout) != out.length || fflush(stdout) != 0))
        status = dsc_fail(err, "cannot write the output: %s", strerror(errno));
    dsc_arena_release(&scratch);
    return status;
}
