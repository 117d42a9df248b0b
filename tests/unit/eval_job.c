/* The jobs that run a program without a run folder: eval, and the seeded run. */
#include "runtime/checkpoint/weights.h"
#include "runtime/jobs/eval.h"
#include "runtime/jobs/seeded.h"
#include "tests/support/programs.h"

#include <math.h>
#include <string.h>

static dsc_status evaluate(dsc_test *t, const dsc_test_machine *machine, const char *text, int64_t seq_len,
                           dsc_eval_result *result) {
    const char *path = dsc_test_file(t, "data.txt", text, strlen(text));
    dsc_data *data;
    require_ok(
        t, dsc_data_open(&t->arena, &(dsc_data_options){&path, 1, .vocab = 256, .seq_len = seq_len}, &data, &t->err));
    const dsc_eval_options options = {.dump_path = dsc_test_path(t, "dump")};
    const dsc_status status = dsc_eval(machine->executor, data, &options, result, &t->err);
    dsc_data_close(data);
    return status;
}

static void eval_is_the_mean_over_every_target(void **state) {
    enum { TARGETS = 34 * DSC_GUESSER_SEQ_LEN + 1 }; /* two steps, a padded sequence and a padded micro-batch */
    dsc_test *t = *state;
    char text[TARGETS + 2] = "";
    for (int i = 0; i <= TARGETS; i++) text[i] = (char)(' ' + i * i % 89);
    text[TARGETS] = '\n';
    dsc_test_machine *machine = dsc_test_start(t, dsc_test_guesser(t, 2));
    require_ok(t, dsc_draw_weights(machine->executor, 1, &t->err));
    dsc_eval_result result;
    require_ok(t, evaluate(t, machine, text, DSC_GUESSER_SEQ_LEN, &result));

    const float *table = dsc_test_values(t, machine, "table");
    const float *guesses = dsc_test_stored(t, dsc_test_path(t, "dump"), "guesses", "[35,4]");
    double loss = 0;
    for (int i = 0; i < TARGETS; i++) {
        require(guesses[i] == table[(unsigned char)text[i]]);
        loss += pow(guesses[i] - text[i + 1] / 256.0, 2) / TARGETS;
    }
    require(result.tokens == TARGETS && result.sequences == 35 && fabs(result.loss - loss) < 1e-6);
    require(fabs(result.perplexity - exp(loss)) < 1e-5 && fabs(result.bits_per_byte - loss / log(2)) < 1e-5);

    require_rejected(t, evaluate(t, machine, text, 5, &result), "input 'ids' of type i32[2,6]");
    const dsc_tensor *weights = dsc_program_tensor(&machine->image.program, "table");
    require_ok(t, dsc_executor_write_floats(machine->executor, weights, ' ', 1, &(float){NAN}, &t->err));
    require_failed(t, evaluate(t, machine, text, DSC_GUESSER_SEQ_LEN, &result), "not finite");
    dsc_test_stop(machine);
}

static void json_has_null_for_what_is_no_number(void **state) {
    dsc_test *t = *state;
    char text[256] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    require_ok(t, dsc_eval_print(&(dsc_eval_result){800.5, INFINITY, NAN, 12, 3}, true, out, &t->err));
    fclose(out);
    assert_string_equal(
        text, "{\"loss\": 800.5, \"perplexity\": null, \"bits_per_byte\": null, \"tokens\": 12, \"sequences\": 3}\n");
}

static const float *seeded_guesses(dsc_test *t, uint64_t seed) {
    char text[2048] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    dsc_test_machine *machine = dsc_test_start(t, dsc_test_guesser(t, 2));
    require_ok(t, dsc_run_seeded(machine->executor, seed, dsc_test_path(t, "dump"), out, &t->err));
    fclose(out);
    require(strstr(text, "output guesses : f32[2,4]  mean ") && !strstr(text, "nan") && !strstr(text, "input"));
    require(*dsc_test_values(t, machine, "loss") != 0);
    dsc_test_stop(machine);
    return dsc_test_stored(t, dsc_test_path(t, "dump"), "guesses", "[2,4]");
}

static void a_seeded_run_depends_on_its_seed_alone(void **state) {
    dsc_test *t = *state;
    const float *first = seeded_guesses(t, 1);
    assert_memory_equal(first, seeded_guesses(t, 1), 8 * sizeof *first);
    assert_memory_not_equal(first, seeded_guesses(t, 2), 8 * sizeof *first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(eval_is_the_mean_over_every_target),
        DSC_TEST(json_has_null_for_what_is_no_number),
        DSC_TEST(a_seeded_run_depends_on_its_seed_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
