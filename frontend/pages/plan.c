/* plan --report: the plan as pictures. */
#include "frontend/pages/plan.h"

#include "frontend/pages/page.h"
#include "frontend/planner/plan/summary.h"
#include "ir/support/numbers.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 1180, MARGIN = 64, RIGHT = 24, ROW = 22, AXIS = 26, WIDEST = 6000, MAX_STEPS = 40000, MAX_CURVES = 8 };

static const char style[] =
    "pre{white-space:pre-wrap;overflow-wrap:anywhere}.wide{overflow-x:auto}.wide svg{max-width:none}\n"
    "rect{stroke:var(--paper);stroke-width:.5}.fine rect{stroke:none}line{stroke:var(--rule)}"
    "polyline{fill:none;stroke-width:1.5}\n"
    "svg .on{fill:#fff;font-size:10px;text-anchor:middle;pointer-events:none}svg .on.b{fill:#000}\n"
    ".key span{margin-right:1rem;white-space:nowrap}"
    ".key i{display:inline-block;width:.8em;height:.8em;margin-right:.35em}\n";

typedef struct {
    dsc_text *out;
    double width, height, span; /* `span` is what the x axis runs to */
} chart;

static double x_of(const chart *c, double value) { return MARGIN + value / c->span * (c->width - MARGIN - RIGHT); }

static double round_step(double span, double count) {
    const double unit = pow(10, floor(log10(span / count))), ratio = span / count / unit;
    return unit * (ratio > 5 ? 10 : ratio > 2 ? 5 : 2);
}

static chart open_chart(dsc_text *out, const char *label, double width, double height, double seconds) {
    const chart c = {out, width, height, seconds > 0 ? seconds : 1};
    dsc_text_printf(out, "<div class=\"wide\"><svg role=\"img\" aria-label=\"%s\" width=\"%.0f\" height=\"%.0f\">\n",
                    label, width, height + AXIS);
    const double step = round_step(c.span, width / 100);
    for (int i = 0; i * step <= c.span; i++)
        dsc_text_printf(
            out,
            "<line x1=\"%.1f\" x2=\"%.1f\" y2=\"%.0f\"/><text x=\"%.1f\" y=\"%.0f\" text-anchor=\"middle\">%s</text>\n",
            x_of(&c, i * step), x_of(&c, i * step), height + 4, x_of(&c, i * step), height + 18,
            dsc_seconds_text(i * step).text);
    return c;
}

static void close_chart(const chart *c) { dsc_text_add(c->out, "</svg></div>\n"); }

static void label_row(const chart *c, double y, const char *label) {
    dsc_text_printf(c->out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n", MARGIN - 6, y, label);
}

static void label_rank(const chart *c, size_t rank) {
    char label[32];
    snprintf(label, sizeof label, "rank %zu", rank);
    label_row(c, (double)rank * ROW + 15, label);
}

static void draw_bar(const chart *c, dsc_interval time, double top, double height, int color, const char *what,
                     const char *scope) {
    dsc_text_printf(c->out, "<rect x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%.0f\" fill=\"var(--c%d)\"><title>",
                    x_of(c, time.start), top, x_of(c, time.end) - x_of(c, time.start), height, color);
    dsc_page_text(c->out, what);
    dsc_text_add(c->out, *scope ? " " : "");
    dsc_page_text(c->out, scope);
    dsc_text_printf(c->out, ": %s</title></rect>\n", dsc_seconds_text(time.end - time.start).text);
}

static void add_key(dsc_text *out, int color, const char *label) {
    dsc_text_printf(out, "<span><i style=\"background:var(--c%d)\"></i>%s</span> ", color, label);
}

enum { INPUT_COLOR = 7, FORWARD_COLOR = 1, BACKWARD_COLOR = 2, WEIGHTS_COLOR = 0, STEP_COLOR = 4 };

static int color_of(char letter) {
    return letter == 'F' ? FORWARD_COLOR : letter == 'B' ? BACKWARD_COLOR : letter == 'I' ? INPUT_COLOR : WEIGHTS_COLOR;
}

/* A pair shares its box, with the forward on top. */
static void draw_step(const chart *c, const dsc_rank_timeline *rank, const dsc_timed_call *call, const dsc_step *step,
                      double top) {
    const dsc_layout *layout = &rank->program->layout;
    const int count = step->tasks[1].letter ? 2 : 1;
    const double height = (double)(ROW - 2) / count, left = x_of(c, call->time.start), right = x_of(c, call->time.end);
    dsc_text name = {.arena = c->out->arena};
    dsc_print_step(layout, step, &name);
    for (int k = 0; k < count; k++) {
        const dsc_task *task = &step->tasks[k];
        const int64_t number =
            task->micro_batch % (layout->schedule == DSC_SCHEDULE_DUALPIPE ? layout->micro_batches / 2 : INT64_MAX);
        draw_bar(c, call->time, top + k * height, height, color_of(task->letter), dsc_text_string(&name), "");
        if (right - left > (number < 10 ? 6 : number < 100 ? 12 : 24))
            dsc_text_printf(c->out, "<text class=\"on%s\" x=\"%.1f\" y=\"%.1f\">%" PRId64 "</text>\n",
                            task->chunk ? " b" : "", (left + right) / 2, top + (k + 0.5) * height + 3.5, number);
    }
}

static void draw_pipeline(const dsc_plan *plan, dsc_text *out) {
    const dsc_simulation *simulation = &plan->simulation;
    const size_t max_each = MAX_STEPS / simulation->rank_count;
    dsc_text_add(out, "<h2>Pipeline</h2>\n<p class=\"key\">");
    add_key(out, FORWARD_COLOR, "forward");
    add_key(out, BACKWARD_COLOR, "backward");
    add_key(out, INPUT_COLOR, "backward for inputs");
    add_key(out, WEIGHTS_COLOR, "backward for weights");
    add_key(out, STEP_COLOR, "weight casts, collectives and the optimizer");
    dsc_text_printf(
        out,
        "<br>Numbers are micro-batches: white for chunk a and black for chunk b. A split box is an overlapped pair. "
        "A rank shows up to %zu steps.</p>\n",
        max_each);
    const double width = fmin(fmax(WIDTH, 26 * (double)plan->micro_batches *
                                              (plan->options.layout.schedule == DSC_SCHEDULE_DUALPIPEV ? 2 : 1)),
                              WIDEST);
    const chart c = open_chart(out, "pipeline", width, (double)simulation->rank_count * ROW, simulation->seconds);
    for (size_t r = 0; r < simulation->rank_count; r++) {
        const dsc_rank_timeline *rank = &simulation->ranks[r];
        label_rank(&c, r);
        size_t drawn = 0;
        for (const dsc_timed_call *call = rank->calls.items; call < rank->calls.items + rank->calls.count; call++) {
            dsc_step step;
            if (dsc_step_of_call(rank, call, &step)) {
                if (drawn++ < max_each) draw_step(&c, rank, call, &step, (double)r * ROW);
            } else if (!call->invocation && call->micro_batch < 0) {
                draw_bar(&c, call->time, (double)r * ROW + 7, ROW - 16, STEP_COLOR,
                         dsc_program_function_name(rank->program, call->function), "");
            }
        }
    }
    close_chart(&c);
}

static int color_of_phase(dsc_phase phase) {
    return phase <= DSC_PHASE_FORWARD ? FORWARD_COLOR : phase == DSC_PHASE_BACKWARD ? BACKWARD_COLOR : WEIGHTS_COLOR;
}

static bool stays_in_node(const dsc_plan *plan, const dsc_program *program, dsc_group group) {
    if (group & DSC_GROUP_EP) return group == DSC_GROUP_NODE;
    return dsc_members_in_node(plan->assumptions.cluster, program, group) == dsc_group_size(&program->layout, group);
}

/* A transfer belongs to the pass, forward or backward, of the kernel that made what it sends. */
static void draw_instructions(const chart *c, const dsc_plan *plan, const dsc_program *program,
                              const dsc_function *function, const dsc_interval *times) {
    int *colors = DSC_NEW(c->out->arena, int, program->buffers.count);
    c->out->failed |= !colors;
    for (size_t i = 0; colors && i < function->count; i++) {
        const dsc_instruction *instruction = &function->items[i];
        const dsc_operand *operands = instruction->operands.items;
        if (instruction->kind == DSC_LAUNCH) {
            const dsc_region *region = &plan->regions.items[instruction->kernel - 1];
            const dsc_node *node = region->nodes[region->node_count - 1];
            for (size_t k = 0; k < instruction->operands.count; k++)
                if (operands[k].written) colors[operands[k].buffer] = color_of_phase(node->site.phase) + 1;
            draw_bar(c, times[i], 0, 30, color_of_phase(node->site.phase), dsc_region_name(region).text,
                     node->site.scope);
        } else if (dsc_is_transfer(instruction->kind) && instruction->operands.count > 1) {
            const int color = colors[operands[1].buffer] ? colors[operands[1].buffer] - 1 : BACKWARD_COLOR;
            draw_bar(c, times[i], stays_in_node(plan, program, instruction->group) ? 68 : 34, 30, color,
                     dsc_instruction_name(instruction->kind), instruction->scope ? instruction->scope : "");
        }
    }
}

static void draw_overlap(const dsc_plan *plan, dsc_text *out) {
    const size_t number = dsc_busiest_rank(&plan->simulation);
    const dsc_rank_timeline *rank = &plan->simulation.ranks[number];
    const size_t step = dsc_main_step(rank);
    const dsc_function_timing *timing = &rank->functions[step];
    dsc_text_add(out, "<h2>Overlap</h2>\n<p>");
    if (plan->assumptions.costs) {
        dsc_text_add(out, "Chunk costs say nothing of the inside of a step.</p>\n");
        return;
    }
    dsc_page_text(out, dsc_program_function_name(rank->program, step));
    dsc_text_printf(
        out, " on rank %zu, the busiest, takes %s. Its %s traffic takes %s, and kernels stand waiting for %s.</p>\n",
        number, dsc_seconds_text(timing->seconds).text,
        dsc_group_size(&rank->program->layout, DSC_GROUP_MODEL) > 1 ? "expert, cp and tp" : "expert",
        dsc_seconds_text(dsc_expert_seconds(timing->moving)).text,
        dsc_seconds_text(dsc_expert_seconds(timing->waiting)).text);
    const chart c = open_chart(out, "overlap", WIDTH, 100, timing->seconds);
    label_row(&c, 19, "kernels");
    label_row(&c, 53, "network");
    label_row(&c, 87, "in node");
    dsc_text_add(out, "<g class=\"fine\">\n");
    draw_instructions(&c, plan, rank->program, dsc_program_function(rank->program, step), timing->instructions);
    dsc_text_add(out, "</g>");
    close_chart(&c);
}

/* Steps to each new level, and keeps the highest where several fall within a pixel. */
static void draw_curve(const chart *c, const dsc_rank_timeline *rank, const int64_t *bytes, double top, int color) {
    dsc_text_printf(c->out, "<polyline stroke=\"var(--c%d)\" points=\"", color);
    double from = MARGIN;
    int64_t most = 0;
    for (size_t i = 0; i < rank->calls.count; i++) {
        const double to = x_of(c, rank->calls.items[i].time.end);
        most = dsc_max(most, bytes[i]);
        if (to - from < 2 && i + 1 < rank->calls.count) continue;
        const double y = c->height * (1 - (double)most / top);
        dsc_text_printf(c->out, "%.1f,%.1f %.1f,%.1f ", from, y, to, y);
        from = to, most = 0;
    }
    dsc_text_add(c->out, "\"/>\n");
}

static void draw_memory(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out) {
    const dsc_simulation *simulation = &plan->simulation;
    const double limit = (double)plan->reserved.limit, peak = (double)plan->peak_bytes;
    const double top = 1.08 * (limit < 2 * peak ? fmax(limit, peak) : peak);
    size_t shown[MAX_CURVES] = {plan->fullest}, count = 1;
    for (size_t r = 0; r < simulation->rank_count && count < MAX_CURVES; r += simulation->rank_count / MAX_CURVES + 1)
        if (r != plan->fullest) shown[count++] = r;
    dsc_text_add(out, "<h2>Memory over time</h2>\n<p class=\"key\">");
    for (size_t i = 0; i < count; i++) {
        char label[48];
        snprintf(label, sizeof label, "rank %zu%s", shown[i], i ? "" : ", the fullest");
        add_key(out, (int)i, label);
    }
    dsc_text_add(out, "<br>What is live. An arena also has gaps.</p>\n");
    const chart c = open_chart(out, "memory over time", WIDTH, 240, simulation->seconds);
    const double step = exp2(ceil(log2(top / 6)));
    for (int i = 0; i * step < 0.97 * top; i++)
        label_row(&c, c.height * (1 - i * step / top) + 4, dsc_bytes_text(i * step).text);
    if (limit < top)
        dsc_text_printf(out,
                        "<path d=\"M%d %.1fH%d\" stroke=\"var(--faint)\" stroke-dasharray=\"4\"/><text x=\"%d\" "
                        "y=\"%.1f\">limit</text>\n",
                        MARGIN, c.height * (1 - limit / top), WIDTH - RIGHT, MARGIN + 4,
                        c.height * (1 - limit / top) - 4);
    for (size_t i = count; i-- > 0;)
        draw_curve(&c, &simulation->ranks[shown[i]], usage[shown[i]].live_bytes, top, (int)i);
    close_chart(&c);
}

static void draw_time(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out) {
    dsc_text_add(out, "<h2>Where the time goes</h2>\n<p class=\"key\">");
    for (dsc_time_kind kind = 0; kind < DSC_TIME_KIND_COUNT; kind++)
        add_key(out, (int)kind, dsc_key_words(dsc_time_kind_name(kind)).text);
    dsc_text_add(out, "</p>\n");
    const chart c = open_chart(out, "where the time goes", WIDTH, (double)plan->simulation.rank_count * ROW,
                               plan->simulation.seconds);
    for (size_t rank = 0; rank < plan->simulation.rank_count; rank++) {
        label_rank(&c, rank);
        dsc_interval time = {0};
        for (dsc_time_kind kind = 0; kind < DSC_TIME_KIND_COUNT; kind++) {
            time = (dsc_interval){time.end, time.end + fmax(usage[rank].seconds[kind], 0)};
            draw_bar(&c, time, (double)rank * ROW, ROW - 2, (int)kind, dsc_key_words(dsc_time_kind_name(kind)).text,
                     "");
        }
    }
    close_chart(&c);
}

static void tabulate_memory(const dsc_plan *plan, const dsc_usage *usage, dsc_text *out) {
    dsc_text_add(out, "<h2>Memory by kind</h2>\n<table>\n<tr><th>rank</th>");
    for (dsc_memory_kind kind = 0; kind < DSC_MEMORY_KIND_COUNT; kind++)
        dsc_page_element(out, "th", dsc_key_words(dsc_memory_kind_name(kind)).text);
    dsc_text_add(out, "<th>peak</th></tr>\n");
    for (size_t rank = 0; rank < plan->simulation.rank_count; rank++) {
        dsc_text_printf(out, "<tr><td>%zu</td>", rank);
        for (dsc_memory_kind kind = 0; kind < DSC_MEMORY_KIND_COUNT; kind++)
            dsc_page_element(out, "td", dsc_bytes_text((double)usage[rank].bytes[kind]).text);
        dsc_page_element(out, "td", dsc_bytes_text((double)plan->arena_bytes[rank]).text);
        dsc_text_add(out, "</tr>\n");
    }
    dsc_text_add(out, "</table>\n");
}

void dsc_print_plan_page(const dsc_plan *plan, const dsc_usage *usage, const char *title, dsc_text *out) {
    dsc_text headline = {.arena = out->arena};
    dsc_print_headline(plan, usage, &headline);
    out->failed |= headline.failed;
    dsc_page_begin(out, title, style);
    dsc_page_element(out, "pre", dsc_text_string(&headline));
    draw_pipeline(plan, out);
    draw_overlap(plan, out);
    draw_memory(plan, usage, out);
    draw_time(plan, usage, out);
    tabulate_memory(plan, usage, out);
    dsc_page_end(out);
}
