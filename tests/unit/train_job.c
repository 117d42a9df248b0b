/* The train job and its run folder: steps, resuming, and what a run survives. */
#include "runtime/checkpoint/weights.h"
#include "runtime/jobs/train.h"
#include "tests/support/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <math.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { BATCH = 4, TARGETS = BATCH * DSC_GUESSER_SEQ_LEN, VOCAB = DSC_GUESSER_VOCAB };

/* One `dsc train` command. Zeros are defaults. */
typedef struct {
    const char *folder, *text, *rate, *weights, *dump_path, *from;
    int steps, save_every, micro_batch;
    bool resume;
    FILE *messages;
    int eventful_step, signal; /* at which the signal is raised, or else the rate is `event_rate` */
    double event_rate, average_decay;
} command;

static bool give_rate(const void *context, dsc_purpose purpose, dsc_position done, double *value) {
    const command *c = context;
    const int64_t step = done.step + 1;
    *value = BATCH;
    if (purpose == DSC_PURPOSE_GLOBAL_BATCH) return true;
    *value = step == c->eventful_step && !c->signal ? c->event_rate : 1 / (double)step;
    if (step == c->eventful_step && c->signal) raise(c->signal);
    return purpose == DSC_PURPOSE_LR;
}

static dsc_data *open_data(dsc_test *t, const char *text) {
    if (!text) text = "the quick brown fox jumps over the lazy dog";
    const char *path = dsc_test_file(t, "data.txt", text, strlen(text));
    const dsc_data_options options = {&path, 1, .vocab = VOCAB, .seq_len = DSC_GUESSER_SEQ_LEN, .training = true};
    dsc_data *data;
    require_ok(t, dsc_data_open(&t->arena, &options, &data, &t->err));
    return data;
}

static dsc_status open_run(dsc_test *t, const command *c, dsc_run **run) {
    const dsc_setting *rate =
        dsc_arena_copy(&t->arena, &(dsc_setting){"lr", .value = c->rate ? c->rate : "1"}, 1, sizeof *rate);
    require(rate);
    const dsc_run_options options = {dsc_test_path(t, c->folder ? c->folder : "run"),
                                     {rate->value, strlen(rate->value)},
                                     rate,
                                     1,
                                     c->steps,
                                     open_data(t, c->text),
                                     c->resume,
                                     .keep_checkpoints = 3,
                                     .average_decay = c->average_decay,
                                     .saves_in_background = true,
                                     .from = {c->from, c->from, c->from != NULL, c->from ? BATCH : 0}};
    return dsc_run_open(&t->arena, &options, run, &t->err);
}

static dsc_status train(dsc_test *t, command c) {
    dsc_run *run;
    DSC_TRY(open_run(t, &c, &run));
    dsc_test_machine *machine = dsc_test_start(t, dsc_test_guesser(t, c.micro_batch ? c.micro_batch : 2));
    const dsc_train_options options = {.save_every = c.save_every,
                                       .weights = c.weights,
                                       .seed = 1,
                                       .scalar = give_rate,
                                       .context = &c,
                                       .dump_path = c.dump_path,
                                       .messages = c.messages};
    const dsc_status status = dsc_train(machine->executor, run, &options, &t->err);
    dsc_run_close(run);
    dsc_test_stop(machine);
    return status;
}

#define TRAIN(...) train(t, (command){__VA_ARGS__})

static float *saved_table(dsc_test *t, const char *folder) {
    return dsc_test_stored(t, dsc_test_path(t, folder), "table", "[256,1]");
}

/* The log must hold each of these steps once, and no other. */
static double *logged(dsc_test *t, const char *folder, const char *field, int steps) {
    const char *line = dsc_test_text(t, dsc_arena_printf(&t->arena, "%s/%s/metrics.jsonl", t->folder, folder));
    double *values = DSC_NEW(&t->arena, double, (size_t)steps);
    for (int step = 1; step <= steps; step++) {
        const char *end = strchr(line, '\n');
        require(values && end);
        json_t *record = json_loadb(line, (size_t)(end - line), 0, NULL);
        int logged_step;
        require(json_unpack(record, "{s:i, s:F}", "step", &logged_step, field, &values[step - 1]) == 0);
        assert_int_equal(logged_step, step);
        json_decref(record);
        line = end + 1;
    }
    assert_string_equal(line, "");
    return values;
}

static void check_equals_unbroken(dsc_test *t, int steps) {
    require_ok(t, TRAIN(.folder = "unbroken", .steps = steps));
    assert_memory_equal(saved_table(t, "run"), saved_table(t, "unbroken"), VOCAB * sizeof(float));
    assert_memory_equal(logged(t, "run", "loss", steps), logged(t, "unbroken", "loss", steps), steps * sizeof(double));
}

static double loss_by_hand(const dsc_data *data, int step, const float *table, double *gradient) {
    double loss = 0;
    for (int row = 0; row < BATCH; row++) {
        int32_t ids[DSC_GUESSER_SEQ_LEN + 1];
        float mask[DSC_GUESSER_SEQ_LEN];
        dsc_sequence sequence = {.ids = ids, .mask = mask};
        require(dsc_data_read(data, (step - 1) * BATCH + row, &sequence, &(dsc_error){""}) == DSC_OK);
        for (int i = 0; i < DSC_GUESSER_SEQ_LEN; i++) {
            const double error = table[ids[i]] - ids[i + 1] / 256.0;
            loss += error * error / TARGETS;
            gradient[ids[i]] += 2 * error / TARGETS;
        }
    }
    return loss;
}

static void steps_match_those_worked_by_hand_at_any_micro_batch(void **state) {
    dsc_test *t = *state;
    const char *dump = dsc_test_path(t, "dump");
    require_ok(t, TRAIN(.folder = "start", .steps = 1));
    for (int micro_batch = 1; micro_batch <= 2; micro_batch++) {
        const char *folder = micro_batch == 1 ? "one" : "two";
        require_ok(t, TRAIN(folder, .steps = 3, .micro_batch = micro_batch, .weights = dsc_test_path(t, "start"),
                            .dump_path = dump));
        require(*dsc_test_stored(t, dump, "load.0", "[1]") == TARGETS);
        float *table = saved_table(t, "start"), *dumped = dsc_test_stored(t, dump, "grad.table", "[256,1]");
        double velocity[VOCAB] = {0};
        for (int step = 1; step <= 3; step++) {
            double gradient[VOCAB] = {0};
            const double loss = loss_by_hand(open_data(t, NULL), step, table, gradient);
            require(fabs(logged(t, folder, "loss", 3)[step - 1] - loss) < 1e-6);
            require(fabs(logged(t, folder, "lr", 3)[step - 1] * step - 1) < 1e-8);
            for (int i = 0; i < VOCAB; i++) {
                require(step > 1 || fabs(dumped[i] - gradient[i]) < 1e-6);
                velocity[i] = velocity[i] / 2 + gradient[i];
                table[i] -= (float)(velocity[i] / step);
            }
        }
        const float *saved = saved_table(t, folder);
        for (int i = 0; i < VOCAB; i++) require(fabsf(saved[i] - table[i]) < 1e-6F);
        require(logged(t, folder, "tokens_per_s", 3)[2] > 0);
    }
}

static void signals_save_and_the_same_command_resumes(void **state) {
    dsc_test *t = *state;
    const int signals[] = {SIGINT, SIGINT, SIGTERM, SIGUSR1};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(TRAIN(.steps = 8, .eventful_step = 2 * i + 1, .signal = signals[i]), DSC_STOPPED);
        logged(t, "run", "loss", 2 * i);
    }
    require(strstr(t->err.message, "stopped after step 6"));
    require_ok(t, TRAIN(.steps = 8));
    require_ok(t, TRAIN(.steps = 8));
    require_ok(t, TRAIN(.steps = 11, .weights = "ignored once there is a checkpoint"));
    check_equals_unbroken(t, 11);
    require(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

static void a_killed_run_resumes_from_its_last_whole_checkpoint(void **state) {
    dsc_test *t = *state;
    require_ok(t, TRAIN(.steps = 12, .save_every = 2));
    require(dsc_exists(dsc_test_path(t, "run/checkpoints/step-8")) &&
            !dsc_exists(dsc_test_path(t, "run/checkpoints/step-6")));
    require(rename(dsc_test_path(t, "run/checkpoints/step-12"), dsc_test_path(t, "run/checkpoints/unfinished.tmp")) ==
            0);
    const char *metrics = dsc_test_path(t, "run/metrics.jsonl");
    require(truncate(metrics, (off_t)strlen(dsc_test_text(t, metrics)) - 9) == 0);
    require_ok(t, TRAIN(.steps = 12));
    check_equals_unbroken(t, 12);
    require(!dsc_exists(dsc_test_path(t, "run/checkpoints/unfinished.tmp")));

    FILE *log = fopen(metrics, "a");
    require(log && fputs("{\"step\": 13, \"lo\n", log) >= 0 && fclose(log) == 0);
    require_ok(t, TRAIN(.steps = 12));
    logged(t, "run", "loss", 12);

    require(truncate(dsc_test_path(t, "run/checkpoints/step-12/optimizer.safetensors"), 200) == 0);
    require_rejected(t, TRAIN(.steps = 13), "optimizer.safetensors: tensor 'velocity' is truncated");
    require(strstr(t->err.message, "to resume from") && strstr(t->err.message, "step-10"));
    logged(t, "run", "loss", 12);
}

static void the_average_weighs_each_step_by_its_age(void **state) {
    dsc_test *t = *state;
    double sums[VOCAB] = {0}, total = 0;
    for (int step = 1; step <= 5; step++) {
        require_ok(t, TRAIN(.folder = "plain", .steps = step));
        const float *table = saved_table(t, "plain");
        for (int i = 0; i < VOCAB; i++) sums[i] = 0.75 * sums[i] + table[i];
        total = 0.75 * total + 1;
    }
    const char *file;
    require_rejected(t, dsc_find_average(&t->arena, dsc_test_path(t, "plain"), &file, &t->err), "no moving average");
    require_ok(t, TRAIN(.steps = 3, .average_decay = 0.75));
    require_ok(t, TRAIN(.steps = 5, .save_every = 1, .average_decay = 0.75));
    check_equals_unbroken(t, 5);
    require_ok(t, dsc_find_average(&t->arena, dsc_test_path(t, "run"), &file, &t->err));
    const float *average = dsc_test_stored(t, file, "table", "[256,1]");
    for (int i = 0; i < VOCAB; i++) require(fabs(average[i] - sums[i] / total) < 1e-6);
}

/* Bytes are a prime apart, so that the flips reach every part of a header and every place in a float. */
static void any_flipped_bit_is_found_and_the_checkpoint_before_is_offered(void **state) {
    static const char *const names[] = {"model.safetensors", "optimizer.safetensors", "average.safetensors",
                                        "manifest.json"};
    dsc_test *t = *state;
    require_ok(t, TRAIN(.steps = 4, .save_every = 2, .average_decay = 0.5));
    for (size_t i = 0; i < DSC_COUNT(names); i++) {
        const char *name = dsc_arena_printf(&t->arena, "run/checkpoints/step-4/%s", names[i]);
        dsc_bytes whole;
        require_ok(t, dsc_read_file(&t->arena, dsc_test_path(t, name), 1 << 20, &whole, &t->err));
        char *bytes = dsc_arena_copy(&t->arena, whole.data, whole.size, 1);
        for (size_t at = 0; at < whole.size; at += at < 400 ? 13 : 167) {
            bytes[at] ^= 1;
            dsc_test_file(t, name, bytes, whole.size);
            require_rejected(t, TRAIN(.steps = 5, .average_decay = 0.5), names[i]);
            require(strstr(t->err.message, "step-4 is damaged, remove it to resume from") &&
                    strstr(t->err.message, "step-2"));
            bytes[at] ^= 1;
        }
        dsc_test_file(t, name, bytes, whole.size);
    }
    require_ok(t, TRAIN(.steps = 5, .average_decay = 0.5));
    check_equals_unbroken(t, 5);
}

/* A run changes its folder by renaming. Failing every rename from one on leaves what a kill there would. */
static _Atomic int renames_left = INT_MAX;

int rename(const char *from, const char *to) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    if (!strstr(to, "/killed-") || renames_left-- > 0) return renameat(AT_FDCWD, from, AT_FDCWD, to);
    errno = EIO;
    return -1;
}

static bool holds_checkpoint(dsc_test *t, const char *folder, const char *place, int step) {
    return dsc_exists(dsc_arena_printf(&t->arena, "%s/%s/%s/step-%d/manifest.json", t->folder, folder, place, step));
}

static void a_kill_at_any_point_of_a_rollback_loses_nothing(void **state) {
    dsc_test *t = *state;
    require_ok(t, TRAIN(.folder = "first", .steps = 6, .save_every = 2));
    require_ok(
        t, TRAIN(.folder = "branch", .steps = 5, .resume = true, .from = dsc_test_path(t, "first/checkpoints/step-2")));
    const float *old = saved_table(t, "first"), *wanted = saved_table(t, "branch");
    int renames = 0;
    for (dsc_status status = DSC_FAILED; status != DSC_OK; renames++) {
        const char *folder = dsc_arena_printf(&t->arena, "killed-%d", renames);
        const char *from = dsc_arena_printf(&t->arena, "%s/%s/checkpoints/step-2", t->folder, folder);
        require_ok(t, TRAIN(folder, .steps = 6, .save_every = 2));
        renames_left = renames;
        status = TRAIN(folder, .steps = 5, .resume = true, .from = from);
        renames_left = INT_MAX;
        for (int step = 2; step <= 6; step += 2)
            require(holds_checkpoint(t, folder, "checkpoints", step) ||
                    holds_checkpoint(t, folder, "rolled-back/1", step));
        /* Once the rollback is recorded, a command that does not name it finishes it too. */
        require_ok(t, TRAIN(folder, .steps = 5, .resume = true, .from = renames % 2 ? NULL : from));
        assert_memory_equal(saved_table(t, folder), wanted, VOCAB * sizeof(float));
        logged(t, folder, "loss", 5);
        const char *aside = dsc_arena_printf(&t->arena, "%s/rolled-back/1", folder);
        logged(t, aside, "loss", 6);
        assert_memory_equal(saved_table(t, dsc_arena_printf(&t->arena, "%s/step-6", aside)), old,
                            VOCAB * sizeof(float));
    }
    require(renames > 8);
}

static void changes_are_refused_unless_asked_for(void **state) {
    dsc_test *t = *state;
    assert_int_equal(TRAIN(.steps = 6, .eventful_step = 4, .signal = SIGINT), DSC_STOPPED);
    require_rejected(t, TRAIN(.steps = 6, .rate = "2"), "lr was 1 and is now 2");
    require_rejected(t, TRAIN(.steps = 6, .text = "other text"), "the data (--data) has changed");
    require_rejected(t, TRAIN(.steps = 5), "steps was 6 and is now 5");
    require_rejected(t, TRAIN(.steps = 2, .resume = true), "already taken 3 steps");
    assert_string_equal(dsc_test_text(t, dsc_test_path(t, "run/spec.yaml")), "1");
    require_ok(t, TRAIN(.steps = 4, .rate = "2", .text = "other text", .resume = true));
    require_ok(t, TRAIN(.steps = 5, .rate = "2", .text = "other text", .micro_batch = 1));
    assert_string_equal(dsc_test_text(t, dsc_test_path(t, "run/spec.yaml")), "2");
    logged(t, "run", "loss", 5);
}

static void nothing_that_is_not_finite_is_applied_or_saved(void **state) {
    dsc_test *t = *state;
    require_failed(t, TRAIN(.steps = 9, .save_every = 3, .eventful_step = 4, .event_rate = 1e30),
                   "step 5: loss is not finite");
    require(strstr(t->err.message, "the checkpoint of step 3 is untouched"));
    logged(t, "run", "loss", 4);
    require_failed(t, TRAIN(.steps = 9, .save_every = 4, .eventful_step = 4, .event_rate = 1e300),
                   "'table' is not finite");
    require_ok(t, TRAIN(.steps = 9));
    check_equals_unbroken(t, 9);
}

static void a_full_disk_leaves_the_last_checkpoint(void **state) {
    dsc_test *t = *state;
    require_ok(t, TRAIN(.steps = 1));
    dsc_run *run;
    require_ok(t, open_run(t, &(command){.steps = 2}, &run));
    dsc_test_machine *machine = dsc_test_start(t, dsc_test_guesser(t, 2));
    require_ok(t, dsc_run_begin(run, machine->executor, &t->err));
    struct rlimit former;
    signal(SIGXFSZ, SIG_IGN);
    require(getrlimit(RLIMIT_FSIZE, &former) == 0 &&
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){500, former.rlim_max}) == 0);
    const dsc_status status = dsc_run_save(run, (dsc_position){.step = 2, .sequences = 8}, &t->err);
    dsc_run_end(run);
    require(setrlimit(RLIMIT_FSIZE, &former) == 0);
    require_failed(t, status, "model.safetensors: File too large");
    dsc_run_close(run);
    dsc_test_stop(machine);
    require_ok(t, TRAIN(.steps = 3));
    check_equals_unbroken(t, 3);
}

static void folders_are_locked_versioned_and_never_clobbered(void **state) {
    dsc_test *t = *state;
    const char *mine = dsc_test_file(t, "spec.yaml", "mine", 4);
    require_rejected(t, TRAIN(.folder = ".", .steps = 1), "not a run folder, yet it holds spec.yaml");
    require_rejected(t, TRAIN(.folder = "spec.yaml", .steps = 1), "is not a folder");
    assert_string_equal(dsc_test_text(t, mine), "mine");

    dsc_run *run;
    require_ok(t, open_run(t, &(command){.steps = 1}, &run));
    require_rejected(t, TRAIN(.steps = 1), "another run is using this folder");
    require_rejected(t, dsc_check_weights(dsc_test_path(t, "run"), NULL, &t->err), "saved no checkpoint");
    dsc_run_close(run);
    require(!dsc_exists(dsc_test_path(t, "run")));
    require_ok(t, TRAIN(.steps = 1));

    const char *manifest = "{\"format\": \"dsc-checkpoint\", \"version\": 99}", *marker = "{\"format\": \"other\"}";
    dsc_test_file(t, "run/checkpoints/step-1/manifest.json", manifest, strlen(manifest));
    require_rejected(t, TRAIN(.steps = 2), "manifest.json: version 99 is from a newer dsc");
    require_rejected(t, dsc_check_weights(dsc_test_path(t, "run"), NULL, &t->err), "from a newer dsc");
    dsc_test_file(t, "run/run.json", marker, strlen(marker));
    require_rejected(t, TRAIN(.steps = 2), "run.json: not a file of the format dsc-run");
}

static void progress_is_a_bar_only_on_a_terminal(void **state) {
    dsc_test *t = *state;
    char text[1024] = "";
    FILE *plain = fmemopen(text, sizeof text, "w");
    require_ok(t, TRAIN(.steps = 2, .messages = plain));
    fclose(plain);
    require(!strncmp(text, "step 1/2  loss ", 15) && strstr(text, "\nstep 2/2  loss ") && !strchr(text, '\r'));

    int screen, device;
    require(openpty(&screen, &device, NULL, NULL, NULL) == 0);
    FILE *terminal = fdopen(device, "w"), *shown = fdopen(screen, "r");
    require_ok(t, TRAIN(.steps = 4, .messages = terminal));
    require(fgets(text, sizeof text, shown) && strstr(text, "resuming after step 2"));
    require(fgets(text, sizeof text, shown) && strstr(text, "\r[============    ] step 3/4  loss "));
    fclose(terminal);
    fclose(shown);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(steps_match_those_worked_by_hand_at_any_micro_batch),
        DSC_TEST(signals_save_and_the_same_command_resumes),
        DSC_TEST(a_killed_run_resumes_from_its_last_whole_checkpoint),
        DSC_TEST(the_average_weighs_each_step_by_its_age),
        DSC_TEST(any_flipped_bit_is_found_and_the_checkpoint_before_is_offered),
        DSC_TEST(a_kill_at_any_point_of_a_rollback_loses_nothing),
        DSC_TEST(changes_are_refused_unless_asked_for),
        DSC_TEST(nothing_that_is_not_finite_is_applied_or_saved),
        DSC_TEST(a_full_disk_leaves_the_last_checkpoint),
        DSC_TEST(folders_are_locked_versioned_and_never_clobbered),
        DSC_TEST(progress_is_a_bar_only_on_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
