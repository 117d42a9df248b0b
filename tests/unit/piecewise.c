/* Settings that change during a run, and the report's recipe. */
#include "frontend/model/scalars.h"
#include "frontend/spec/json.h"
#include "frontend/spec/load.h"
#include "frontend/spec/print.h"
#include "runtime/random.h"
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

#define V3 DSC_SOURCE_DIR "/models/deepseek-v3"
#define SET(key, text) ((dsc_override){.flag = "--set", .path = (key), .value = (text)})

static dsc_status load(dsc_test *t, const dsc_override *overrides, size_t count, dsc_spec *spec) {
    const dsc_spec_options options = {.overrides = overrides, .override_count = count};
    return dsc_load_spec(&t->arena, V3 ".yaml", &options, spec, &t->err);
}

#define load_with(t, spec, ...) load(t, (dsc_override[]){__VA_ARGS__}, DSC_COUNT(((dsc_override[]){__VA_ARGS__})), spec)

static double value_at(const dsc_spec *spec, const char *name, int64_t step, double tokens) {
    double value;
    require(dsc_model_scalar(&spec->train, name, step, (int64_t)ceil(tokens / (double)spec->train.seq_len), &value));
    return value;
}

static bool is_near(double value, double wanted) { return fabs(value - wanted) <= 1e-6 * wanted; }

static void the_shipped_recipe_is_the_reports(void **state) {
    static const struct {
        const char *name;
        int64_t step;
        double tokens, value;
    } facts[] = {
        {"lr", 500, 6e9, 5.5e-5},
        {"lr", 2000, 2.5e10, 2.2e-4},
        {"lr", 160000, 9.99e12, 2.2e-4},
        {"lr", 200000, 12.15e12, 1.21e-4},
        {"lr", 235000, 14.3e12, 2.2e-5},
        {"lr", 240000, 14.632e12, 2.2e-5},
        {"lr", 241000, 14.633e12, 7.3e-6},
        {"global_batch", 1, 0, 3072},
        {"global_batch", 9000, 235e9, 9216},
        {"global_batch", 15000, 468e9, 14592},
        {"global_batch", 16000, 469e9, 15360},
        {"bias_speed", 235000, 14.299e12, 0.001},
        {"bias_speed", 236000, 14.3e12, 0},
        {"mtp_weight", 160000, 9.999e12, 0.3},
        {"mtp_weight", 170000, 1e13, 0.1},
        {"balance_alpha", 1, 0, 1e-4},
    };
    dsc_test *t = *state;
    dsc_spec spec;
    require_ok(t, load(t, NULL, 0, &spec));
    for (size_t i = 0; i < DSC_COUNT(facts); i++)
        require(is_near(value_at(&spec, facts[i].name, facts[i].step, facts[i].tokens), facts[i].value));
    require(is_near(value_at(&spec, "lr", 180000, 11.075e12), 2.2e-5 + 1.98e-4 * (1 + sqrt(0.5)) / 2));
    require(spec.train.global_batch == 15360 && spec.train.lr == 2.2e-4);
    double tokens = 0;
    for (int64_t step = 1; step <= spec.train.steps; step++)
        tokens += 4096 * value_at(&spec, "global_batch", step, tokens);
    require(tokens >= 14.8e12 && tokens < 14.8e12 + 15360 * 4096.0);
}

static void print_json(const dsc_spec *spec, dsc_text *out) { dsc_json_print_exactly(dsc_spec_json(spec), 0, out); }

static const char *printed(dsc_test *t, const dsc_spec *spec, void (*print)(const dsc_spec *, dsc_text *)) {
    dsc_text text = {.arena = &t->arena};
    print(spec, &text);
    return dsc_text_string(&text);
}

static void the_yarn_stages_go_on_where_it_ends(void **state) {
    dsc_test *t = *state;
    dsc_spec first, stage;
    require_ok(t, load(t, NULL, 0, &first));
    for (int i = 0; i < 2; i++) {
        require_ok(
            t, dsc_load_spec(&t->arena, i ? V3 "-128k.yaml" : V3 "-32k.yaml", &(dsc_spec_options){0}, &stage, &t->err));
        require(stage.train.seq_len == (i ? 131072 : 32768) && stage.train.global_batch == (i ? 480 : 1920));
        require(stage.train.steps == 1000 && stage.model.rope.yarn.factor == 40);
        for (const char *const *name = (const char *[]){"lr", "bias_speed", "mtp_weight", NULL}; *name; name++)
            require(value_at(&stage, *name, 1, 0) == value_at(&first, *name, first.train.steps, 14.8e12));
        dsc_spec same_model = first;
        same_model.model = stage.model;
        same_model.model.rope.yarn.factor = 1;
        assert_string_equal(printed(t, &same_model, dsc_spec_print), printed(t, &first, dsc_spec_print));
    }
}

static void schedules_print_and_parse_back(void **state) {
    dsc_test *t = *state;
    dsc_spec spec, again;
    require_ok(t, load(t, NULL, 0, &spec));
    for (int json = 0; json < 2; json++) {
        const char *text = printed(t, &spec, json ? print_json : dsc_spec_print);
        require_ok(t, dsc_parse_spec(&t->arena, "m.yaml", (dsc_bytes){text, strlen(text)}, &(dsc_spec_options){0},
                                     &again, &t->err));
        assert_string_equal(printed(t, &again, dsc_spec_print), printed(t, &spec, dsc_spec_print));
        require(value_at(&again, "lr", 200000, 12e12) == value_at(&spec, "lr", 200000, 12e12));
    }
}

static void a_flag_replaces_the_whole_schedule(void **state) {
    dsc_test *t = *state;
    dsc_spec spec;
    require_ok(
        t, load_with(t, &spec, SET("train.global_batch", "512"), SET("train.bias_speed", "0.5"), SET("train.lr", "1")));
    require(value_at(&spec, "global_batch", 1, 0) == 512 && value_at(&spec, "bias_speed", 1, 15e12) == 0.5);
    require(value_at(&spec, "lr", 1000, 0) == 0.5 && value_at(&spec, "lr", 2000, 0) == 1);
    require_ok(t, load_with(t, &spec, SET("train.lr_schedule", "constant")));
    require(value_at(&spec, "lr", 1, 0) == 2.2e-4 && value_at(&spec, "lr", 243000, 14.7e12) == 2.2e-4);
    require_ok(t, load_with(t, &spec, SET("train.lr.1.step", "100")));
    require(is_near(value_at(&spec, "lr", 50, 0), 1.1e-4));
    require_ok(t, load_with(t, &spec, SET("train.lr.1.step", "100"), SET("train.warmup_steps", "400")));
    require(is_near(value_at(&spec, "lr", 200, 0), 1.1e-4) && is_near(value_at(&spec, "lr", 400, 0), 2.2e-4));
}

/* A size that the list missed would have no order in the program. */
static void a_batch_takes_only_its_listed_sizes(void **state) {
    dsc_test *t = *state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        int draws[5];
        for (uint64_t i = 0; i < DSC_COUNT(draws); i++) draws[i] = (int)(1 + dsc_random_bits(seed, i) % 20);
        const char *points = dsc_arena_printf(
            &t->arena,
            "[{step: 0, value: %d}, {step: %d, value: %d, ramp: linear}, {step: %d, value: %d, ramp: cosine}]",
            256 * draws[0], draws[1], 256 * draws[2], 20 + 9 * draws[3], 256 * draws[4]);
        dsc_spec spec;
        dsc_batch_sizes sizes;
        require_ok(t, load_with(t, &spec, SET("train.global_batch", points)));
        require(dsc_piecewise_sizes(&spec.train.piecewise.global_batch, &sizes));
        for (int64_t step = 1; step <= 201; step++) {
            bool is_listed = false;
            for (size_t i = 0; i < sizes.count; i++)
                is_listed |= (double)sizes.items[i] == value_at(&spec, "global_batch", step, 0);
            require(is_listed);
        }
    }
}

#define FROM_ZERO "[{step: 0, value: 256}, "

static void bad_schedules_name_the_cause(void **state) {
    static const char *const cases[][3] = {
        {"train.lr", "[]", "or a list of points, not empty"},
        {"train.lr", "[1, 2]", "a point needs 'value' and one of 'step' and 'tokens'"},
        {"train.lr", "[{step: 0, tokens: 0, value: 1}]", "a point needs"},
        {"train.lr", "[{steps: 0, value: 1}]", "did you mean 'step'?"},
        {"train.lr", "[{step: 5, value: 1}]", "the first point must be at 0"},
        {"train.lr", "[{step: 0, value: 1, ramp: linear}]", "with no ramp"},
        {"train.lr", "[{step: 0, value: -1}]", "lr must be a number from 0 to 1e+38, not '-1'"},
        {"train.lr", FROM_ZERO "{tokens: 5 apples, value: 1}]", "tokens must be a count such as"},
        {"train.lr", FROM_ZERO "{tokens: 0, value: 1, ramp: linear}]", "does not come after point 1"},
        {"train.lr", FROM_ZERO "{step: 9, value: 1}, {tokens: 1B, value: 1}, {step: 9, value: 1}]", "after point 2"},
        {"train.lr", FROM_ZERO "{step: 9, value: 1}, {tokens: 1B, value: 2, ramp: linear}]", "both be in steps"},
        {"train.lr", FROM_ZERO "{step: 9, value: 1, ramp: linear, increment: 2}]", "only a ramp of the batch"},
        {"train.global_batch", FROM_ZERO "{step: 9, value: 1.5}]", "global_batch must be an integer"},
        {"train.global_batch", FROM_ZERO "{step: 9, value: 512, ramp: linear, increment: 100}]", "does not lead"},
        {"train.global_batch", FROM_ZERO "{step: 9, value: 1048575, ramp: linear}]", "limit of 64 sizes"},
        {"train.global_batch", FROM_ZERO "{step: 9, value: 512, ramp: linear, increment: 128}]", "schedule gives 384"},
    };
    dsc_test *t = *state;
    for (size_t i = 0; i < DSC_COUNT(cases); i++)
        require_rejected(t, load_with(t, &(dsc_spec){0}, SET(cases[i][0], cases[i][1])), cases[i][2]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(the_shipped_recipe_is_the_reports),   DSC_TEST(the_yarn_stages_go_on_where_it_ends),
        DSC_TEST(schedules_print_and_parse_back),      DSC_TEST(a_flag_replaces_the_whole_schedule),
        DSC_TEST(a_batch_takes_only_its_listed_sizes), DSC_TEST(bad_schedules_name_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
