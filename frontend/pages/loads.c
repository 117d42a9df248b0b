#include "frontend/pages/loads.h"

#include <math.h>

enum { LEFT = 56, WIDTH = 480, RIGHT = 24, BOTTOM = 24, LABEL_HEIGHT = 14 };

/* A level is a third of a doubling, so that the ends stand for a quarter of the mean and for four times it. */
enum { LEVELS_A_DOUBLING = 3, EVEN = 2 * LEVELS_A_DOUBLING, LEVELS = 2 * EVEN + 1 };

static const char *const colors[LEVELS] = {"#16407f", "#2259a8", "#3f7cc9", "#6b9fdb", "#9bc0e8", "#c8dcf1", "#eeeeec",
                                           "#f7d9c0", "#f3b78d", "#e98f5a", "#d66534", "#b5401f", "#822214"};

static int level_of(double load) { return EVEN + (int)round(LEVELS_A_DOUBLING * log2(fmin(fmax(load, 0.25), 4))); }

void dsc_report_load_key(dsc_text *out) {
    static const char *const labels[] = {"&#8804; 0.25", "0.5", "1", "2", "&#8805; 4"};
    enum { CELL = 24, MARGIN = 12 };
    dsc_text_printf(out, "<svg width=\"%d\" height=\"44\">", LEVELS * CELL + 2 * MARGIN);
    for (int level = 0; level < LEVELS; level++) {
        const int x = MARGIN + level * CELL;
        dsc_text_printf(out, "<rect x=\"%d\" width=\"%d\" height=\"12\" fill=\"%s\"/>", x, CELL, colors[level]);
        if (level % LEVELS_A_DOUBLING == 0)
            dsc_text_printf(out, "<text x=\"%d\" y=\"27\" text-anchor=\"middle\">%s</text>", x + CELL / 2,
                            labels[level / LEVELS_A_DOUBLING]);
    }
    dsc_text_add(out, "</svg>\n");
}

/* A cell's x is where it ends, and its y is its load. */
static size_t cell_count(const dsc_layer_history *layer, bool by_step) {
    return by_step ? layer->busiest.count : layer->last.count;
}

static dsc_sample cell(const dsc_layer_history *layer, bool by_step, size_t i) {
    return by_step ? layer->busiest.items[i] : (dsc_sample){(double)i + 1, layer->last.items[i]};
}

/* One path for each level, with neighbours joined, keeps the page of a large model small. */
static void draw_cells(const dsc_layer_history *layer, bool by_step, double most, int y, int height, dsc_text *out) {
    const size_t count = cell_count(layer, by_step);
    for (int level = 0; level < LEVELS; level++) {
        bool is_open = false;
        for (size_t i = 0; i < count; i++) {
            if (level_of(cell(layer, by_step, i).y) != level) continue;
            const double start = LEFT + (i ? WIDTH * cell(layer, by_step, i - 1).x / most : 0);
            while (i + 1 < count && level_of(cell(layer, by_step, i + 1).y) == level) i++;
            if (!is_open) dsc_text_printf(out, "<path fill=\"%s\" d=\"", colors[level]);
            is_open = true;
            dsc_text_printf(out, "M%.1f %dv%dH%.1fV%d", start, y, height,
                            LEFT + WIDTH * cell(layer, by_step, i).x / most, y);
        }
        if (is_open) dsc_text_add(out, "\"/>");
    }
}

static void describe_row(const dsc_layer_history *layer, dsc_text *out) {
    size_t busiest = 0, idle = 0;
    for (size_t i = 0; i < layer->last.count; i++) {
        if (layer->last.items[i] > layer->last.items[busiest]) busiest = i;
        idle += layer->last.items[i] == 0;
    }
    dsc_text_add(out, "<title>Layer ");
    dsc_page_text(out, layer->name);
    dsc_text_printf(out, " at step %.0f: expert %zu has %.2f times the mean load; %zu of %zu are idle</title>",
                    layer->busiest.items[layer->busiest.count - 1].x, busiest, layer->last.items[busiest], idle,
                    layer->last.count);
}

static void draw_map(const dsc_history *run, bool by_step, dsc_text *out) {
    const int rows = (int)run->layers.count, height = rows <= 8 ? 24 : rows <= 24 ? 12 : 6;
    const int label_every = (LABEL_HEIGHT + height - 1) / height, top = LABEL_HEIGHT / 2;
    double most = 1;
    for (const dsc_layer_history *layer = run->layers.items; layer < run->layers.items + rows; layer++)
        most = fmax(most, cell(layer, by_step, cell_count(layer, by_step) - 1).x);
    if (by_step)
        dsc_text_add(out, "<section><h3>Each layer's busiest expert, by step</h3>");
    else
        dsc_text_printf(out, "<section><h3>Each expert at step %.0f</h3>",
                        run->busiest.items[run->busiest.count - 1].x);
    dsc_text_printf(out, "<svg viewBox=\"0 0 %d %d\" shape-rendering=\"crispEdges\">", LEFT + WIDTH + RIGHT,
                    top + rows * height + BOTTOM);
    for (int row = 0; row < rows; row++) {
        const dsc_layer_history *layer = &run->layers.items[row];
        const int y = top + row * height;
        dsc_text_add(out, "\n<g>");
        describe_row(layer, out);
        draw_cells(layer, by_step, most, y, rows <= 24 ? height - 1 : height, out);
        if (row % label_every == 0) {
            dsc_text_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">layer ", LEFT - 6, y + height / 2 + 4);
            dsc_page_text(out, layer->name);
            dsc_text_add(out, "</text>");
        }
        dsc_text_add(out, "</g>");
    }
    const double bottom = top + rows * height, one = WIDTH / most;
    if (by_step)
        dsc_chart_axis(out, LEFT, bottom, WIDTH, most);
    else if (most > 1) /* an expert's number goes under the middle of its cell */
        dsc_chart_axis(out, LEFT + one / 2, bottom, WIDTH - one, most - 1);
    dsc_text_add(out, "</svg></section>\n");
}

void dsc_report_loads(const dsc_history *run, dsc_text *out) {
    dsc_text_add(out, "<div class=\"charts\">");
    draw_map(run, false, out);
    draw_map(run, true, out);
    dsc_text_add(out, "</div>\n");
}
