#include "frontend/pages/run_tables.h"

#include "ir/support/table.h"

#include <math.h>
#include <string.h>

/* A column is left out if no run has its metric. */
static const struct {
    const char *metric, *title;
    bool is_lowest; /* else the last */
} columns[] = {
    {"loss", "Loss", false},
    {"val_loss", "Validation loss", false},
    {"val_loss", "Lowest validation loss", true},
    {"reward", "Reward", false},
    {"val_reward", "Validation reward", false},
    {"tokens_per_s", "Tokens a second", false},
};

static const char *const kind_names[] = {
    [DSC_RUN_PRETRAINING] = "pretraining", [DSC_RUN_SFT] = "SFT", [DSC_RUN_GRPO] = "GRPO"};

dsc_time_unit dsc_time_unit_for(double seconds) {
    static const dsc_time_unit units[] = {
        {"milliseconds", "ms", 1e-3}, {"seconds", "s", 1}, {"minutes", "min", 60}, {"hours", "h", 3600}};
    size_t i = DSC_COUNT(units) - 1;
    while (i && seconds < 3 * units[i].seconds) i--;
    return units[i];
}

void dsc_report_run_name(const dsc_reported_run *runs, size_t index, dsc_text *out) {
    dsc_chart_key(out, index);
    dsc_page_text(out, runs[index].history.folder);
}

static bool any_has(const dsc_reported_run *runs, size_t count, const char *metric) {
    for (size_t i = 0; i < count; i++)
        if (dsc_history_metric(&runs[i].history, metric).count) return true;
    return false;
}

static double last_step(const dsc_history *history) {
    double step = 0;
    for (size_t i = 0; i < history->metrics.count; i++) {
        const dsc_samples *samples = &history->metrics.items[i].samples;
        step = fmax(step, samples->items[samples->count - 1].x);
    }
    return step;
}

/* A run whose loss has become NaN, or whose logs are damaged, must not pass an earlier figure off as its last. */
static void add_step_if_earlier(dsc_sample sample, double run_end, dsc_text *out) {
    if (sample.x < run_end) dsc_text_printf(out, " at step %.0f", sample.x);
}

static void add_value(dsc_samples samples, bool is_lowest, double run_end, dsc_text *out) {
    dsc_text_add(out, "<td>");
    if (!samples.count) return;
    size_t chosen = samples.count - 1;
    for (size_t i = 0; is_lowest && i < samples.count; i++)
        if (samples.items[i].y < samples.items[chosen].y) chosen = i;
    dsc_chart_number(out, samples.items[chosen].y);
    add_step_if_earlier(samples.items[chosen], is_lowest ? INFINITY : run_end, out);
}

static void add_time(const dsc_reported_run *run, double run_end, dsc_text *out) {
    dsc_text_add(out, "<td>");
    if (!run->seconds.count) return;
    const dsc_sample last = run->seconds.items[run->seconds.count - 1];
    const dsc_time_unit unit = dsc_time_unit_for(last.y);
    dsc_chart_number(out, last.y / unit.seconds);
    dsc_text_printf(out, " %s", unit.symbol);
    add_step_if_earlier(last, run_end, out);
    if (run->is_time_estimated) dsc_text_add(out, ", estimated");
    if (run->starts > 1) dsc_text_printf(out, ", in %zu starts", run->starts);
}

void dsc_report_summary(const dsc_reported_run *runs, size_t count, dsc_text *out) {
    dsc_text_add(out, "<table id=\"runs\"><tr><th>Run<th>Last step<th>Tokens<th>Time");
    for (size_t k = 0; k < DSC_COUNT(columns); k++)
        if (any_has(runs, count, columns[k].metric)) dsc_text_printf(out, "<th>%s", columns[k].title);
    dsc_text_add(out, "<th>Kind\n");
    for (size_t i = 0; i < count; i++) {
        const dsc_reported_run *run = &runs[i];
        dsc_text_add(out, "<tr><td>");
        dsc_report_run_name(runs, i, out);
        const double end = last_step(&run->history);
        dsc_text_printf(out, "<td>%.0f", end);
        add_value(run->tokens, false, end, out);
        add_time(run, end, out);
        for (size_t k = 0; k < DSC_COUNT(columns); k++)
            if (any_has(runs, count, columns[k].metric))
                add_value(dsc_history_metric(&run->history, columns[k].metric), columns[k].is_lowest, end, out);
        dsc_text_printf(out, "<td>%s\n", run->spec_problem && run->kind != DSC_RUN_GRPO ? "" : kind_names[run->kind]);
    }
    dsc_text_add(out, "</table>\n");
}

typedef struct {
    const char *path;
    const char **values; /* by run; NULL where its spec has no such key */
} setting_row;

typedef DSC_LIST(setting_row) setting_rows;

/* In the order in which the runs first have them. False when memory runs out. */
static bool gather_settings(dsc_arena *arena, const dsc_reported_run *runs, size_t count, setting_rows *rows) {
    dsc_table by_path = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < runs[i].settings.count; k++) {
            const dsc_spec_field *field = &runs[i].settings.items[k];
            if (!strcmp(field->path, "version")) continue; /* it follows from the other keys */
            void **slot = dsc_table_slot(&by_path, field->path, strlen(field->path));
            if (!slot) return false;
            if (!*slot) {
                const setting_row row = {field->path, DSC_NEW(arena, const char *, count)};
                if (!row.values || !DSC_PUSH(arena, *rows, row)) return false;
                *slot = (void *)row.values;
            }
            ((const char **)*slot)[i] = field->value;
        }
    return true;
}

static bool differs(const setting_row *row, const dsc_reported_run *runs, size_t count) {
    const char *first = NULL;
    for (size_t i = 0; i < count; i++) {
        if (runs[i].spec_problem) continue;
        if (!row->values[i] || (first && strcmp(first, row->values[i]) != 0)) return true;
        first = row->values[i];
    }
    return false;
}

static void add_differences(const dsc_reported_run *runs, size_t count, dsc_text *out) {
    setting_rows rows = {0};
    out->failed |= !gather_settings(out->arena, runs, count, &rows);
    size_t shown = 0;
    for (size_t k = 0; k < rows.count; k++) {
        const setting_row *row = &rows.items[k];
        if (!differs(row, runs, count)) continue;
        if (!shown++) {
            dsc_text_add(out, "<p>These are from each run's spec.yaml, which holds the settings of its latest start. A "
                              "dash marks a key that a model lacks.</p>\n<table id=\"settings\"><tr><th>Key");
            for (size_t i = 0; i < count; i++) {
                if (runs[i].spec_problem) continue;
                dsc_text_add(out, "<th>");
                dsc_report_run_name(runs, i, out);
            }
        }
        dsc_text_add(out, "\n<tr><td>");
        dsc_page_text(out, row->path);
        for (size_t i = 0; i < count; i++) {
            if (runs[i].spec_problem) continue;
            dsc_text_add(out, row->values[i] ? "<td>" : "<td>&#8211;");
            dsc_page_text(out, row->values[i] ? row->values[i] : "");
        }
    }
    dsc_text_add(out, shown ? "\n</table>\n" : "<p>The specs have the same settings.</p>\n");
}

void dsc_report_settings(const dsc_reported_run *runs, size_t count, dsc_text *out) {
    if (count < 2) return;
    dsc_text_add(out, "<h2>Settings that differ</h2>\n");
    size_t specs = 0;
    for (size_t i = 0; i < count; i++) {
        specs += !runs[i].spec_problem;
        if (!runs[i].spec_problem) continue;
        dsc_text_add(out, "<p>Not compared: ");
        dsc_page_text(out, runs[i].spec_problem);
        dsc_text_add(out, "</p>\n");
    }
    if (specs > 1) add_differences(runs, count, out);
}
