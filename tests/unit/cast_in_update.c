/* Casts that the update writes are those that prepare would have made, whoever changes the weights. */
#include "tests/support/run.h"

/* The stacks end in partial blocks both ways. */
static const char text[] = "phase setup\n"
                           "%gate = param : f32[2,256,136]\n"
                           "%up = param : f32[2,41,136]\n"
                           "%query = param : f32[3,24]\n"
                           "%key = param : f32[5,24]\n"
                           "phase prepare\n"
                           "%stacks = concat %gate, %up {axis = 1}\n"
                           "%blocks = quantize %stacks : e4m3<128x128>[2,297,136]\n"
                           "%transposed = quantize %stacks : e4m3<128x128t>[2,297,136]\n"
                           "%stacked_halves = cast %stacks : bf16[2,297,136]\n"
                           "%alone = quantize %up {pow2} : e4m3<1x128>[2,41,136]\n"
                           "%matrices = concat %query, %key\n"
                           "%halves = cast %matrices : bf16[8,24]\n"
                           "phase forward\n"
                           "%a = output %blocks\n"
                           "%b = output %transposed\n"
                           "%c = output %alone\n"
                           "%d = output %halves\n"
                           "%e = output %stacked_halves\n"
                           "phase update\n"
                           "%new_gate = sigmoid %gate\n"
                           "%gate1 = assign %gate, %new_gate\n"
                           "%new_up = add %up, %up\n"
                           "%up1 = assign %up, %new_up\n"
                           "%new_query = tanh %query\n"
                           "%query1 = assign %query, %new_query\n"
                           "%new_key = mul %key, %key\n"
                           "%key1 = assign %key, %new_key\n";

static const dsc_device_ops *own_ops;
static int launches;

static dsc_status count_launch(dsc_device *device, const dsc_bound_kernel *bound, dsc_error *err) {
    launches++;
    return own_ops->launch(device, bound, err);
}

static void write_weight(dsc_test *t, dsc_executor *executor, const char *name, uint64_t seed) {
    const dsc_tensor *weight = dsc_program_tensor(dsc_executor_program(executor), name);
    const int64_t count = dsc_type_elements(&weight->type);
    float *values = DSC_NEW(&t->arena, float, (size_t)count);
    for (int64_t i = 0; i < count; i++) values[i] = dsc_test_random(&seed) * (1 + (float)i / 4096);
    require_ok(t, dsc_executor_write(executor, weight, 0, count, values, &t->err));
}

/* A letter of the script is a step (s), a step with no update (f), or the host's write of one weight (w). */
static dsc_test_tensors play(dsc_test *t, dsc_device *device, const dsc_image *image, const char *script,
                             int *casting_steps) {
    static const char *const names[] = {"gate", "up", "query", "key"};
    dsc_executor *executor = NULL;
    require_ok(t, dsc_executor_create(device, image, &executor, &t->err));
    for (size_t i = 0; i < DSC_COUNT(names); i++) write_weight(t, executor, names[i], i + 1);
    *casting_steps = 0;
    for (; *script; script++) {
        if (*script == 'w') {
            write_weight(t, executor, "up", 9);
            continue;
        }
        launches = 0;
        require_ok(t, dsc_executor_run(executor, DSC_PHASE_PREPARE, &t->err));
        *casting_steps += launches > 0;
        require_ok(t, dsc_executor_run(executor, DSC_PHASE_FORWARD, &t->err));
        if (*script == 's') require_ok(t, dsc_executor_run(executor, DSC_PHASE_UPDATE, &t->err));
    }
    return dsc_test_finish(t, executor);
}

static void casts_follow_updates_and_writes(void **state) {
    static const struct {
        const char *script;
        int casting_steps;
    } cases[] = {{"sf", 1}, {"sfsf", 1}, {"swf", 2}, {"fwwsf", 2}};
    dsc_test *t = *state;
    dsc_device *device = dsc_test_device(t);
    dsc_device_ops counting = *(own_ops = device->ops);
    counting.launch = count_launch;
    counting.capture = NULL;
    dsc_image images[2];
    for (int no_fuse = 0; no_fuse < 2; no_fuse++) {
        dsc_module module = dsc_test_parse(t, "%s", text);
        const dsc_pass_options options = {.no_fuse = no_fuse, .after_pass = dsc_test_round_trip};
        images[no_fuse] = dsc_test_compile(t, &module, &options, &device->target);
    }
    assert_int_equal(images[0].program.functions[DSC_PHASE_PREPARE].count, 0);
    assert_int_equal(images[1].program.functions[DSC_PHASE_CAST].count, 0);
    device->ops = &counting;
    for (size_t i = 0; i < DSC_COUNT(cases); i++) {
        int casting_steps = 0;
        const dsc_test_tensors wanted = play(t, device, &images[1], cases[i].script, &casting_steps);
        const dsc_test_tensors got = play(t, device, &images[0], cases[i].script, &casting_steps);
        assert_int_equal(casting_steps, cases[i].casting_steps);
        assert_int_equal(wanted.count, 9);
        for (const dsc_test_tensor *own = wanted.items; own < wanted.items + wanted.count; own++)
            assert_memory_equal(dsc_test_find(&got, own->name)->values, own->values,
                                (size_t)own->count * sizeof(float));
    }
    device->ops = own_ops;
}

int main(void) {
    const struct CMUnitTest tests[] = {DSC_TEST(casts_follow_updates_and_writes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
