#include "frontend/pages/report.h"

#include "frontend/pages/loads.h"

#include <string.h>

static const char style[] =
    ".charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(26rem,100%),1fr));gap:1.25rem}\n"
    ".run{margin:1.25rem 0 .5rem}td:first-child{min-width:8rem;overflow-wrap:anywhere}\n";

/* In the page's order. Any other metric follows under its own name, and one with no title is not drawn. */
static const struct {
    const char *name, *title;
    bool may_be_log;
} known[] = {
    {"loss", "Loss", true},
    {"val_loss", "Validation loss", true},
    {"lr", "Learning rate", false},
    {"grad_norm", "Gradient norm", true},
    {"tokens_per_s", "Tokens a second", false},
    {"mtp_loss", "MTP loss", true},
    {"balance_loss", "Balance loss", true},
    {"total_loss", "Total loss", true},
    {"global_batch", "Sequences a step", false},
    {"tokens", NULL, false},
};

static void add_last(dsc_samples samples, bool wants_step, dsc_text *out) {
    dsc_text_add(out, "<td>");
    if (samples.count && wants_step) dsc_text_printf(out, "%.0f", samples.items[samples.count - 1].x);
    if (samples.count && !wants_step) dsc_chart_number(out, samples.items[samples.count - 1].y);
}

static void add_table(const dsc_history *runs, size_t count, dsc_text *out) {
    dsc_text_add(out, "<table><tr><th>Run<th>Last step<th>Tokens<th>Loss<th>Tokens a second\n");
    for (size_t i = 0; i < count; i++) {
        dsc_text_add(out, "<tr><td>");
        dsc_chart_key(out, i);
        dsc_page_text(out, runs[i].folder);
        add_last(dsc_history_metric(&runs[i], "loss"), true, out);
        add_last(dsc_history_metric(&runs[i], "tokens"), false, out);
        add_last(dsc_history_metric(&runs[i], "loss"), false, out);
        add_last(dsc_history_metric(&runs[i], "tokens_per_s"), false, out);
        dsc_text_add(out, "\n");
    }
    dsc_text_add(out, "</table>\n");
}

/* A loss term that the models lack is zero throughout, and gets no chart. */
static void add_chart(const dsc_history *runs, size_t count, const char *name, const char *title, bool may_be_log,
                      dsc_text *out) {
    dsc_line lines[DSC_MAX_REPORTED_RUNS];
    bool has_values = false;
    for (size_t i = 0; i < count; i++) {
        lines[i] = (dsc_line){runs[i].folder, name ? dsc_history_metric(&runs[i], name) : runs[i].busiest};
        for (size_t k = 0; k < lines[i].samples.count; k++) has_values |= lines[i].samples.items[k].y != 0;
    }
    if (has_values) dsc_chart(out, title, lines, count, may_be_log);
}

static bool is_drawn_earlier(const dsc_history *runs, size_t run, const char *name) {
    for (size_t i = 0; i < DSC_COUNT(known); i++)
        if (!strcmp(known[i].name, name)) return true;
    for (size_t i = 0; i < run; i++)
        if (dsc_history_metric(&runs[i], name).count) return true;
    return false;
}

static void add_charts(const dsc_history *runs, size_t count, dsc_text *out) {
    dsc_text_add(out, "<h2>By step</h2>\n<p>Where steps share a pixel, the line is their mean and the band their "
                      "range.</p>\n<div class=\"charts\">");
    for (size_t i = 0; i < DSC_COUNT(known); i++)
        if (known[i].title) add_chart(runs, count, known[i].name, known[i].title, known[i].may_be_log, out);
    for (size_t run = 0; run < count; run++)
        for (size_t i = 0; i < runs[run].metrics.count; i++) {
            const char *name = runs[run].metrics.items[i].name;
            if (!is_drawn_earlier(runs, run, name)) add_chart(runs, count, name, name, true, out);
        }
    add_chart(runs, count, NULL, "Busiest expert of any layer, over the mean", true, out);
    dsc_text_add(out, "</div>\n");
}

static void add_loads(const dsc_history *runs, size_t count, dsc_text *out) {
    bool has_heading = false;
    for (size_t i = 0; i < count; i++) {
        if (!runs[i].layers.count) continue;
        if (!has_heading) {
            dsc_text_add(out,
                         "<h2>Expert load</h2>\n<p>The tokens routed to an expert in one step, over the mean of its "
                         "layer. Point at a row for its figures.</p>\n");
            dsc_report_load_key(out);
        }
        has_heading = true;
        dsc_text_add(out, "<h3 class=\"run\">");
        dsc_chart_key(out, i);
        dsc_page_text(out, runs[i].folder);
        dsc_text_add(out, "</h3>\n");
        dsc_report_loads(&runs[i], out);
    }
}

void dsc_report(const dsc_history *runs, size_t count, dsc_text *out) {
    dsc_page_begin(out, count == 1 ? runs->folder : "Training runs", style);
    add_table(runs, count, out);
    add_charts(runs, count, out);
    add_loads(runs, count, out);
    dsc_page_end(out);
}
