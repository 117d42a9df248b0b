#include "runtime/trace_format.h"

#include "runtime/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

void dsc_trace_print_rank(int64_t rank, const char *remark, dsc_text *out) {
    if (rank) dsc_text_add(out, ",\n");
    dsc_json_print(json_pack("{s:s, s:s, s:I, s:{s:o}}", "name", "process_name", "ph", "M", "pid", (json_int_t)rank,
                             "args", "name", json_sprintf("rank %" PRId64 "%s", rank, remark)),
                   out);
    for (dsc_stream stream = 0; stream < DSC_STREAM_COUNT; stream++) {
        dsc_text_add(out, ",\n");
        dsc_json_print(json_pack("{s:s, s:s, s:I, s:i, s:{s:s}}", "name", "thread_name", "ph", "M", "pid",
                                 (json_int_t)rank, "tid", (int)stream, "args", "name", dsc_stream_name(stream)),
                       out);
    }
}

static json_t *work_json(const dsc_kernel_work *kernel) {
    const dsc_work *work = &kernel->work;
    return json_pack("{s:o, s:s, s:s, s:o, s:o}", "id", json_sprintf("%016" PRIx64, kernel->signature), "kind",
                     dsc_work_kind_name(work->kind), "precision", dsc_precision_name(work->precision), "flops",
                     dsc_json_number(rint(work->flops), DBL_DECIMAL_DIG), "bytes",
                     dsc_json_number(rint(work->bytes), DBL_DECIMAL_DIG));
}

static json_t *line_json(dsc_loc line) {
    json_t *file = dsc_json_string(line.file);
    if (!line.line) return file; /* a config.json has no lines */
    json_t *both = file ? json_sprintf("%s:%" PRIu32, json_string_value(file), line.line) : NULL;
    json_decref(file);
    return both;
}

/* `id` is taken: it is the signature, by which a plan finds a kernel's time in the trace of another model. */
static json_t *launch_json(const dsc_trace_event *event) {
    json_t *args = event->work ? work_json(event->work) : json_object();
    const dsc_launch_origin *origin = event->origin;
    if (!origin) return args;
    dsc_json_set(&args, "kernel", json_integer(origin->kernel->id));
    dsc_json_set(&args, "launch", json_integer(origin->number));
    if (origin->kernel->is_on_slow_path) dsc_json_set(&args, "slow_path", json_true());
    if (origin->line.file) dsc_json_set(&args, "line", line_json(origin->line));
    if (origin->caller.file) dsc_json_set(&args, "caller", line_json(origin->caller));
    if (event->tensor_core_template) dsc_json_set(&args, "template", json_string(event->tensor_core_template));
    return args;
}

static json_t *name_json(const dsc_trace_event *event) {
    json_t *name = dsc_json_string(event->name);
    if (!name || !event->scope) return name;
    json_t *scope = dsc_json_string(event->scope);
    json_t *both = scope ? json_sprintf("%s %s", json_string_value(name), json_string_value(scope)) : NULL;
    json_decref(name);
    json_decref(scope);
    return both;
}

/* To the nanosecond. */
static json_t *microseconds(double seconds) { return dsc_json_number(rint(seconds * 1e9) / 1e3, DBL_DIG); }

void dsc_trace_print_event(const dsc_trace_event *event, int64_t rank, double start, double seconds, dsc_text *out) {
    json_t *json = json_pack("{s:o, s:s, s:s, s:I, s:i, s:o, s:o}", "name", name_json(event), "cat", event->category,
                             "ph", "X", "pid", (json_int_t)rank, "tid", (int)event->stream, "ts", microseconds(start),
                             "dur", microseconds(seconds));
    if (event->micro_batches)
        dsc_json_set(&json, "args",
                     json_pack("{s:I, s:I}", "a", (json_int_t)event->micro_batches[0], "b",
                               (json_int_t)event->micro_batches[1]));
    if (event->work || event->origin) dsc_json_set(&json, "args", launch_json(event));
    dsc_text_add(out, ",\n");
    dsc_json_print(json, out);
}
