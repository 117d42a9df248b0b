#include "runtime/data/prompts.h"

#include "runtime/data/blocks.h"
#include "runtime/data/dialogue.h"
#include "runtime/data/input.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_GLANCED = 100 }; /* records, where bad ones are skipped */

typedef struct {
    const char *text_key;
    bool is_settled, is_dialogue;
} glance;

static dsc_status glance_at(void *context, json_t *record, dsc_loc loc, dsc_error *err) {
    (void)loc, (void)err;
    glance *g = context;
    if (g->is_settled) return DSC_OK;
    const bool has_answer = json_object_get(record, "prompt") && json_object_get(record, "answer");
    const bool has_text = json_object_get(record, g->text_key);
    g->is_dialogue = (has_answer || json_object_get(record, "messages")) && !has_text;
    g->is_settled = g->is_dialogue || has_text;
    return DSC_OK;
}

bool dsc_holds_dialogues(const char *path, const char *text_key, bool is_jsonl, dsc_reading reading) {
    dsc_arena scratch = {0};
    dsc_error ignored; /* whoever reads the file reports it */
    dsc_data_files files;
    glance g = {.text_key = text_key};
    reading.notes = NULL;
    if (dsc_list_data_files(&scratch, &path, 1, NULL, &reading, &files, &ignored) == DSC_OK) {
        const dsc_data_file *file = &files.items[0];
        const bool is_unknown = is_jsonl || file->format_source == DSC_BY_DEFAULT;
        if ((file->format == DSC_DATA_JSONL || (is_unknown && !reading.is_legacy)) && !dsc_is_stream(file->path))
            dsc_read_good_records(file->path, reading.skips_bad_records ? MAX_GLANCED : 1, &reading, &(dsc_skipped){0},
                                  glance_at, &g, &ignored);
    }
    dsc_arena_release(&scratch);
    return g.is_dialogue;
}

dsc_status dsc_settle_tokenizer(dsc_data_options *options, dsc_error *err) {
    if (!options->tokenizer && options->why_not_bytes)
        return dsc_reject(err, DSC_IN_FILE(options->paths[0]), "cannot be read as byte tokens: %s",
                          options->why_not_bytes);
    if (!options->tokenizer) options->tokenizer = &dsc_byte_tokenizer;
    return DSC_OK;
}

typedef struct reader reader;
struct reader {
    dsc_scribe scribe;
    dsc_status (*take)(reader *r, json_t *record);
    dsc_problems *problems;
    dsc_questions *questions;
    bool kept_any;
};

static dsc_status take_record(void *context, json_t *record, dsc_loc loc, dsc_error *err) {
    (void)err;
    reader *r = context;
    r->scribe.loc = loc;
    dsc_examples *examples = r->scribe.examples;
    const size_t tokens = examples->ids.count, ends = examples->ends.count;
    const dsc_status status = r->take(r, record);
    r->kept_any |= status == DSC_OK;
    if (status == DSC_OK || r->problems) return status;
    /* The record may be skipped, so nothing of it may stay. */
    examples->ids.count = examples->is_target.count = tokens;
    examples->ends.count = ends;
    if (r->questions) r->questions->bytes.count = ends;
    return status;
}

static dsc_status read_files(reader *r) {
    dsc_scribe *s = &r->scribe;
    const dsc_data_options *options = s->options;
    dsc_data_files files;
    DSC_TRY(
        dsc_list_data_files(s->arena, options->paths, options->path_count, "jsonl", &options->reading, &files, s->err));
    DSC_TRY(dsc_choose_eos(options->tokenizer, options->eos, options->vocab, &s->eos, s->err));
    DSC_TRY(dsc_encoder_create(options->tokenizer, &s->encoder, s->err));
    dsc_status status = DSC_OK;
    dsc_skipped in_file = {0}, skipped = {0};
    for (size_t i = 0; i < files.count && status == DSC_OK; i++) {
        const char *path = files.items[i].path;
        status = dsc_read_good_records(path, 0, &options->reading, &in_file, take_record, r, s->err);
        dsc_report_skipped(&options->reading, path, &in_file, &skipped);
    }
    dsc_encoder_destroy(s->encoder);
    DSC_TRY(status);
    return dsc_finish_skipping(&options->reading, &skipped, files.count, r->kept_any, s->err);
}

static dsc_status take_dialogue(reader *r, json_t *record) {
    DSC_TRY(dsc_write_dialogue(&r->scribe, record));
    return dsc_finish_example(&r->scribe, 0, "this example");
}

dsc_status dsc_read_dialogues(dsc_arena *arena, const dsc_data_options *options, dsc_examples *examples,
                              dsc_error *err) {
    return read_files(&(reader){{arena, options, examples, .err = err}, .take = take_dialogue});
}

static dsc_status take_problem(reader *r, json_t *record) {
    dsc_scribe *s = &r->scribe;
    dsc_examples *prompt = s->examples;
    prompt->ids.count = prompt->is_target.count = prompt->ends.count = 0;
    dsc_lift_last_reply(record);
    DSC_TRY(dsc_write_prompt(s, record));
    DSC_TRY(dsc_finish_example(s, 1, "this prompt"));
    dsc_bytes answer;
    DSC_TRY(dsc_find_answer(s, record, &answer));
    if (s->options->needs_answers && !answer.size)
        return dsc_reject(s->err, s->loc, "this record has no \"answer\" to match: a string or an integer");
    char *json = json_dumps(record, 0);
    const size_t count = prompt->ids.count;
    const dsc_problem problem = {
        .loc = s->loc,
        .record = json ? dsc_arena_printf(s->arena, "%s", json) : NULL,
        .prompt = {dsc_arena_copy(s->arena, prompt->ids.items, count, sizeof(int32_t)), count, count},
        .answer = {answer.data ? dsc_arena_string(s->arena, answer.data, answer.size) : NULL, answer.size},
    };
    free(json);
    const bool is_whole = problem.record && problem.prompt.items && (problem.answer.data || !answer.data);
    return is_whole && DSC_PUSH(s->arena, r->problems->list, problem) ? DSC_OK : dsc_no_memory(s->err);
}

dsc_status dsc_read_problems(dsc_arena *arena, const dsc_data_options *options, dsc_problems *problems,
                             dsc_error *err) {
    reader r = {
        {arena, options, &(dsc_examples){.source = DSC_HASH_START}, .err = err}, take_problem, .problems = problems};
    *problems = (dsc_problems){.tokenizer = options->tokenizer};
    DSC_TRY(read_files(&r));
    problems->eos = r.scribe.eos;
    return DSC_OK;
}

/* An index, or the text of a choice. */
static dsc_status find_right_choice(const dsc_scribe *s, const json_t *record, const json_t *choices, size_t *index) {
    const json_t *answer = json_object_get(record, "answer");
    const size_t count = json_array_size(choices);
    for (*index = 0; *index < count; ++*index)
        if (json_is_integer(answer) ? json_integer_value(answer) == (json_int_t)*index
                                    : json_equal(answer, json_array_get(choices, *index)))
            return DSC_OK;
    return dsc_reject(s->err, s->loc, "\"answer\" must be one of the choices, or its index from 0 to %zu", count - 1);
}

static dsc_status take_question(reader *r, json_t *record) {
    dsc_scribe *s = &r->scribe;
    const json_t *choices = json_object_get(record, "choices");
    dsc_question question = {s->examples->ends.count, json_array_size(choices), 0};
    if (question.count < 2) return dsc_reject(s->err, s->loc, "this record needs \"choices\", a list of two or more");
    for (size_t i = 0; i < question.count; i++) {
        const dsc_bytes choice = dsc_json_text(json_array_get(choices, i));
        if (!choice.size) return dsc_reject(s->err, s->loc, "choice %zu is empty, or is not a string", i);
        DSC_TRY(dsc_write_prompt(s, record));
        DSC_TRY(dsc_write_text(s, choice, true));
        if (!s->tokens.count) return dsc_reject(s->err, s->loc, "the tokenizer has no token for choice %zu", i);
        DSC_TRY(dsc_finish_example(s, 0, "this prompt with a choice"));
        if (!DSC_PUSH(s->arena, r->questions->bytes, choice.size)) return dsc_no_memory(s->err);
    }
    DSC_TRY(find_right_choice(s, record, choices, &question.answer));
    return DSC_PUSH(s->arena, r->questions->list, question) ? DSC_OK : dsc_no_memory(s->err);
}

dsc_status dsc_read_questions(dsc_arena *arena, const dsc_data_options *options, dsc_questions *questions,
                              dsc_error *err) {
    *questions = (dsc_questions){0};
    return read_files(
        &(reader){{arena, options, &questions->choices, .err = err}, take_question, .questions = questions});
}
