/* Reads a command's words into operands, flags and overrides of the spec. */
#include "frontend/cli/common/cli.h"
#include "frontend/spec/layout.h"
#include "frontend/spec/print.h"
#include "frontend/spec/unsupported.h"

#include <string.h>

const dsc_flag_syntax dsc_flags[DSC_FLAG_COUNT] = {
    [DSC_FLAG_DATA] = {"--data", "FILE..."},
    [DSC_FLAG_VAL_DATA] = {"--val-data", "FILE..."},
    [DSC_FLAG_CHOICES] = {"--choices", "[FILE]"},
    [DSC_FLAG_EXACT_MATCH] = {"--exact-match", "[FILE]"},
    [DSC_FLAG_OUT] = {"--out", "PATH"},
    [DSC_FLAG_REWARD_COMMAND] = {"--reward-command", "COMMAND"},
    [DSC_FLAG_REJECTION_SAMPLE] = {"--rejection-sample", NULL},
    [DSC_FLAG_LEAST_REWARD] = {"--min-reward", "X"},
    [DSC_FLAG_INIT_FROM] = {"--init-from", "DIR"},
    [DSC_FLAG_RANDOM_WEIGHTS] = {"--random-weights", NULL},
    [DSC_FLAG_AVERAGE] = {"--average", NULL},
    [DSC_FLAG_RESUME] = {"--resume", NULL},
    [DSC_FLAG_SKIP_BATCHES] = {"--skip-batches", "N"},
    [DSC_FLAG_NO_CHECKPOINT] = {"--no-checkpoint", NULL},
    [DSC_FLAG_STORAGE] = {"--precision", "bf16|fp8|fp32"},
    [DSC_FLAG_SHARD_SIZE] = {"--shard-size", "SIZE"},
    [DSC_FLAG_TOKENIZER] = {"--tokenizer", "FILE"},
    [DSC_FLAG_PROMPT] = {"--prompt", "TEXT"},
    [DSC_FLAG_PROMPT_IDS] = {"--prompt-ids", "\"1 2 3\""},
    [DSC_FLAG_PROMPTS] = {"--prompts", "FILE"},
    [DSC_FLAG_SPECULATE] = {"--speculate", NULL},
    [DSC_FLAG_NO_STOP] = {"--no-stop", NULL},
    [DSC_FLAG_PLACEMENT] = {"--placement", "FILE"},
    [DSC_FLAG_NO_GENERATE] = {"--no-generate", NULL},
    [DSC_FLAG_JOB] = {"--job", "train|eval|logits|generate|speculate"},
    [DSC_FLAG_AFTER] = {"--after", "PASS"},
    [DSC_FLAG_RANK] = {"--rank", "R"},
    [DSC_FLAG_PASSES] = {"--passes", "A,B"},
    [DSC_FLAG_RUN] = {"--run", NULL},
    [DSC_FLAG_REPEAT] = {"--repeat", "N"},
    [DSC_FLAG_FORMAT] = {"--format", "text|dot|source|ptx|kernels"},
    [DSC_FLAG_PLAN_FORMAT] = {"--format", "text|order"},
    [DSC_FLAG_JSON] = {"--json", NULL},
    [DSC_FLAG_REPORT] = {"--report", "FILE.html"},
    [DSC_FLAG_EXPLAIN] = {"--explain", NULL},
    [DSC_FLAG_COSTS] = {"--costs", "F,B,W,FB"},
    [DSC_FLAG_IMBALANCE] = {"--imbalance", "X"},
    [DSC_FLAG_FROM_PROFILE] = {"--from-profile", "FILE"},
    [DSC_FLAG_LOADS] = {"--loads", "FILE"},
    [DSC_FLAG_LAYER] = {"--layer", "L"},
    [DSC_FLAG_REPLICAS] = {"--replicas", "R"},
    [DSC_FLAG_GPUS] = {"--gpus", "N"},
    [DSC_FLAG_NODES] = {"--nodes", "N"},
    [DSC_FLAG_GROUPS] = {"--groups", "K"},
    [DSC_FLAG_EXHAUSTIVE] = {"--exhaustive", NULL},
    [DSC_FLAG_KEYS] = {"--keys", NULL},
    [DSC_FLAG_HF_CONFIG] = {"--hf-config", NULL},
    [DSC_FLAG_TOLERANCE] = {"--tolerance", "X"},
    [DSC_FLAG_DUMP_TENSORS] = {"--dump-tensors", "FILE"},
    [DSC_FLAG_REPLAY_ROUTING] = {"--replay-routing", "FILE"},
    [DSC_FLAG_TRACE] = {"--trace", "FILE"},
    [DSC_FLAG_PROFILE] = {"--profile", NULL},
    [DSC_FLAG_DUMP_IR] = {"--dump-ir", "DIR"},
    [DSC_FLAG_SET] = {"--set", "KEY=VALUE"},
    [DSC_FLAG_HELP] = {"--help", NULL},
};

typedef struct {
    char **next, **end;
    const char *flag;
    const char *attached; /* what followed the flag's '=', or NULL */
} words;

static dsc_status add_usage(const dsc_cli *cli) {
    dsc_text usage = {.arena = cli->arena};
    dsc_cli_usage(cli, &usage);
    dsc_error_append(cli->err, "\n%s'%s %s --help' lists the flags", dsc_text_string(&usage), cli->name,
                     cli->command->name);
    return DSC_BAD_INPUT;
}

dsc_status dsc_cli_misuse(const dsc_cli *cli, const char *format, ...) {
    va_list args;
    va_start(args, format);
    dsc_error_vset(cli->err, DSC_NOWHERE, format, args);
    va_end(args);
    return add_usage(cli);
}

bool dsc_cli_offers_flag(const dsc_cli *cli, dsc_flag flag) {
    const bool compiles = flag == DSC_FLAG_DUMP_IR || flag == DSC_FLAG_REPLAY_ROUTING;
    return flag == DSC_FLAG_HELP || (cli->command->flags[flag] && !(cli->compiled && compiles));
}

bool dsc_cli_is_fixed(const dsc_cli *cli, const dsc_key *key) {
    if (!cli->compiled || !key) return false;
    const dsc_layout layout = dsc_spec_layout(cli->compiled, true);
    if (!strcmp(key->path, "train.global_batch")) return dsc_layout_stages(&layout) > 1; /* the order depends on it */
    return (key->traits & DSC_KEY_COMPILED) || key->kind == DSC_KEY_SECTION;
}

bool dsc_cli_offers_key(const dsc_cli *cli, const dsc_key *key) {
    return key->flag && (key->commands & cli->command->keys) && !dsc_cli_is_fixed(cli, key);
}

static dsc_status reject_fixed(const dsc_cli *cli, const char *flag, const dsc_key *key) {
    dsc_text value = {.arena = cli->arena};
    if (key->kind != DSC_KEY_SECTION && key->kind != DSC_KEY_LAYERS && !strchr(key->path, '*')) {
        dsc_text_add(&value, " as ");
        dsc_spec_print_value(key, cli->compiled, &value);
    }
    return dsc_reject(cli->err, DSC_IN_FILE(flag), "%s was fixed%s when %s was compiled; compile again to change it",
                      key->path, dsc_text_string(&value), cli->name);
}

static bool is_flag(const char *word) { return !strncmp(word, "--", 2) || !strcmp(word, "-o") || !strcmp(word, "-h"); }

static dsc_status take_value(const dsc_cli *cli, words *w, bool wanted, const char **value) {
    *value = w->attached;
    if (!wanted) return w->attached ? dsc_cli_misuse(cli, "%s takes no value", w->flag) : DSC_OK;
    if (!*value && w->next < w->end && !is_flag(*w->next)) *value = *w->next++;
    return *value && **value ? DSC_OK : dsc_cli_misuse(cli, "%s needs a value", w->flag);
}

static dsc_status take_key(dsc_cli *cli, words *w, const dsc_key *key) {
    dsc_override override = {.flag = key->flag, .path = key->path, .verbatim = true};
    DSC_TRY(take_value(cli, w, key->kind != DSC_KEY_BOOL, &override.value));
    if (key->kind == DSC_KEY_BOOL) override.value = strncmp(key->flag, "--no-", 5) ? "true" : "false";
    return DSC_PUSH(cli->arena, cli->overrides, override) ? DSC_OK : dsc_no_memory(cli->err);
}

static dsc_status take_setting(dsc_cli *cli, const char *setting) {
    const char *equals = strchr(setting, '=');
    if (!equals) return dsc_cli_misuse(cli, "--set needs KEY=VALUE, as in train.lr=1e-3, not '%.64s'", setting);
    const char *path = dsc_arena_string(cli->arena, setting, (size_t)(equals - setting));
    const char *flag = path ? dsc_arena_printf(cli->arena, "--set %.128s", path) : NULL;
    if (!flag || !DSC_PUSH(cli->arena, cli->overrides, (dsc_override){flag, path, equals + 1, false}))
        return dsc_no_memory(cli->err);
    const dsc_key *key = dsc_key_find(path);
    return dsc_cli_is_fixed(cli, key) ? reject_fixed(cli, flag, key) : DSC_OK;
}

static int choice_index(const char *choices, const char *value) {
    for (int index = 0;; index++) {
        const size_t length = strcspn(choices, "|");
        if (strlen(value) == length && !strncmp(choices, value, length)) return index;
        if (!choices[length]) return -1;
        choices += length + 1;
    }
}

int dsc_cli_choice(const dsc_cli *cli, dsc_flag flag) {
    return cli->flags[flag] ? choice_index(dsc_flags[flag].value, cli->flags[flag]) : 0;
}

static dsc_status take_files(dsc_cli *cli, words *w, const char *first, dsc_names *files) {
    if (!DSC_PUSH(cli->arena, *files, first)) return dsc_no_memory(cli->err);
    for (; !w->attached && w->next < w->end && !is_flag(*w->next); w->next++)
        if (!DSC_PUSH(cli->arena, *files, *w->next)) return dsc_no_memory(cli->err);
    return DSC_OK;
}

static dsc_status take_own_flag(dsc_cli *cli, words *w, dsc_flag flag) {
    const char *syntax = dsc_flags[flag].value, *value = NULL;
    /* An optional value is more data. It follows SPEC, which could otherwise be taken for it. */
    const bool is_optional = syntax && *syntax == '[';
    const bool is_given =
        w->attached || ((cli->operands.count || cli->compiled) && w->next < w->end && !is_flag(*w->next));
    const bool is_prompt = flag == DSC_FLAG_PROMPT || flag == DSC_FLAG_PROMPT_IDS;
    const dsc_status status = take_value(cli, w, is_optional ? is_given : syntax != NULL, &value);
    if (status != DSC_OK && !(is_prompt && value)) return status; /* an empty prompt has an error of its own */
    if (is_prompt && !DSC_PUSH(cli->arena, cli->prompts, value)) return dsc_no_memory(cli->err);
    cli->flags[flag] = value ? value : "";
    if (!value || !syntax) return DSC_OK;
    if (strchr(syntax, '|') && choice_index(syntax, value) < 0)
        return dsc_cli_misuse(cli, "%s takes %s, not '%.64s'", w->flag, syntax, value);
    if (flag == DSC_FLAG_SET) return take_setting(cli, value);
    if (flag == DSC_FLAG_VAL_DATA) return take_files(cli, w, value, &cli->val_data);
    return flag == DSC_FLAG_DATA || is_optional ? take_files(cli, w, value, &cli->data) : DSC_OK;
}

static dsc_status take_flag(dsc_cli *cli, words *w) {
    dsc_suggestion suggestion = {.typed = w->flag};
    for (dsc_flag flag = 0; flag < DSC_FLAG_COUNT; flag++) {
        if (!dsc_cli_offers_flag(cli, flag)) continue;
        if (!strcmp(dsc_flags[flag].name, w->flag)) return take_own_flag(cli, w, flag);
        dsc_suggestion_offer(&suggestion, dsc_flags[flag].name);
    }
    for (const dsc_key *key = dsc_keys; key < dsc_keys + dsc_key_count; key++) {
        const bool matches = key->flag && !strcmp(key->flag, w->flag);
        if (matches && dsc_cli_is_fixed(cli, key)) return reject_fixed(cli, key->flag, key);
        if (!dsc_cli_offers_key(cli, key)) continue;
        if (matches) return take_key(cli, w, key);
        dsc_suggestion_offer(&suggestion, key->flag);
    }
    dsc_error_set(cli->err, DSC_NOWHERE, "%s takes no flag %.64s", cli->command->name, w->flag);
    const char *feature = dsc_unsupported_feature(w->flag);
    if (feature)
        dsc_error_append(cli->err, ": %s is not supported", feature);
    else
        dsc_cli_suggest(cli, &suggestion);
    return add_usage(cli);
}

static dsc_status check_operands(const dsc_cli *cli) {
    if (cli->operands.count > cli->command->most_operands)
        return dsc_cli_misuse(cli, "unexpected argument '%s'", cli->operands.items[cli->command->most_operands]);
    if (cli->compiled || cli->operands.count >= cli->command->fewest_operands) return DSC_OK;
    return dsc_cli_misuse(cli, "an argument is missing%s", cli->data.count > 1 ? "; SPEC goes before --data" : "");
}

dsc_status dsc_cli_parse(dsc_cli *cli, int count, char **argv) {
    words w = {.next = argv, .end = argv + count};
    for (bool flags_ended = false; w.next < w.end && !cli->flags[DSC_FLAG_HELP];) {
        const char *word = *w.next++;
        if (flags_ended || word[0] != '-' || !word[1]) {
            if (!DSC_PUSH(cli->arena, cli->operands, word)) return dsc_no_memory(cli->err);
            continue;
        }
        flags_ended = !strcmp(word, "--");
        if (flags_ended) continue;
        const size_t length = strcspn(word, "=");
        w.attached = word[length] ? word + length + 1 : NULL;
        w.flag = dsc_arena_string(cli->arena, word, length);
        if (!w.flag) return dsc_no_memory(cli->err);
        if (!strcmp(w.flag, "-o")) w.flag = "--out";
        if (!strcmp(w.flag, "-h")) w.flag = "--help";
        DSC_TRY(take_flag(cli, &w));
    }
    return cli->flags[DSC_FLAG_HELP] ? DSC_OK : check_operands(cli);
}
