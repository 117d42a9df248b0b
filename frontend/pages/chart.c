#include "frontend/pages/chart.h"

#include <math.h>

enum { LEFT = 56, TOP = 10, WIDTH = 480, HEIGHT = 190, RIGHT = 24, BOTTOM = 24 };

typedef struct {
    double max_x;
    double low, high, spacing; /* logarithms on such an axis */
    bool is_log;
} scale;

void dsc_chart_number(dsc_text *out, double value) {
    static const char *const suffixes[] = {"", "k", "M", "B", "T"};
    size_t unit = 0;
    /* From these on, four digits would round up to 1000 or to 1e+04. */
    for (; fabs(value) >= (unit ? 999.95 : 9999.5) && unit + 1 < DSC_COUNT(suffixes); unit++) value /= 1000;
    const double exponent = floor(log10(fabs(value)) + 1e-9);
    if (value != 0 && exponent < -3)
        dsc_text_printf(out, "%.4ge%.0f", value / pow(10, exponent), exponent);
    else
        dsc_text_printf(out, "%.4g%s", value, suffixes[unit]);
}

/* 1, 2 or 5 times a power of ten, of which the range holds three to six. */
static double tick_spacing(double range) {
    const double power = pow(10, floor(log10(range / 6))), wanted = range / 6 / power;
    return power * (wanted <= 1 ? 1 : wanted <= 2 ? 2 : wanted <= 5 ? 5 : 10);
}

static void label(dsc_text *out, double x, double y, const char *anchor, double value) {
    dsc_text_printf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y, anchor);
    dsc_chart_number(out, value);
    dsc_text_add(out, "</text>");
}

void dsc_chart_axis(dsc_text *out, double x, double y, double width, double most) {
    const double spacing = fmax(tick_spacing(most), 1);
    for (int i = 0; i * spacing <= most; i++) {
        const double at = x + width * i * spacing / most;
        dsc_text_printf(out, "<path d=\"M%.1f %.1fv4\" stroke=\"var(--faint)\"/>", at, y);
        label(out, at, y + 17, "middle", i * spacing);
    }
}

static scale fit(const dsc_line *lines, size_t count, bool may_be_log) {
    double max_x = 1, low = INFINITY, high = -INFINITY;
    for (const dsc_line *line = lines; line < lines + count; line++)
        for (size_t i = 0; i < line->samples.count; i++) {
            max_x = fmax(max_x, line->samples.items[i].x);
            low = fmin(low, line->samples.items[i].y);
            high = fmax(high, line->samples.items[i].y);
        }
    if (low > high) low = high = 0;
    if (may_be_log && low > 1e-100 && high > 10 * low)
        return (scale){max_x, log10(low), log10(high), ceil(log10(high / low) / 6), true};
    /* Labels have four digits, so a narrower range would give them all the same text. */
    const double min_range = fmax(fmax(fabs(low), fabs(high)) / 50, 1e-30);
    const double margin = fmax(min_range - (high - low), 0) / 2, spacing = tick_spacing(high - low + 2 * margin);
    return (scale){max_x, floor((low - margin) / spacing) * spacing, ceil((high + margin) / spacing) * spacing, spacing,
                   false};
}

static double y_of(const scale *s, double value) {
    return TOP + HEIGHT * (s->high - (s->is_log ? log10(value) : value)) / (s->high - s->low);
}

static void rule(dsc_text *out, const scale *s, double value) {
    const double y = y_of(s, value);
    if (y < TOP - 0.5 || y > TOP + HEIGHT + 0.5) return;
    dsc_text_printf(out, "<path d=\"M%d %.1fh%d\" stroke=\"var(--rule)\"/>", LEFT, y, WIDTH);
    label(out, LEFT - 6, y + 4, "end", value);
}

static void draw_rules(dsc_text *out, const scale *s) {
    for (int i = 0; i <= 9; i++) {
        const double at = (floor(s->low / s->spacing) + i) * s->spacing;
        rule(out, s, s->is_log ? pow(10, at) : at);
        if (!s->is_log || s->high - s->low > 2.5) continue;
        rule(out, s, 2 * pow(10, at));
        rule(out, s, 5 * pow(10, at));
    }
}

static void add_stroke(dsc_text *out, size_t line_index) {
    dsc_text_printf(out, " fill=\"none\" stroke=\"var(--c%zu)\"%s", line_index % DSC_PAGE_COLORS,
                    line_index < DSC_PAGE_COLORS ? "" : " stroke-dasharray=\"5 4\"");
}

void dsc_chart_key(dsc_text *out, size_t line_index) {
    dsc_text_add(out,
                 "<svg width=\"28\" height=\"10\" style=\"display:inline\"><path d=\"M0 5h22\" stroke-width=\"3\"");
    add_stroke(out, line_index);
    dsc_text_add(out, "/></svg>");
}

static void draw_line(dsc_text *out, const scale *s, const dsc_line *line, size_t index) {
    dsc_text means = {.arena = out->arena}, band = {.arena = out->arena};
    const dsc_sample *samples = line->samples.items;
    for (size_t first = 0, end = 0; first < line->samples.count; first = end) {
        const double x = round(WIDTH * samples[first].x / s->max_x);
        double sum = 0, least = INFINITY, most = -INFINITY;
        for (; end < line->samples.count && round(WIDTH * samples[end].x / s->max_x) == x; end++) {
            sum += samples[end].y;
            least = fmin(least, samples[end].y);
            most = fmax(most, samples[end].y);
        }
        dsc_text_printf(&means, "%c%.0f %.1f", first ? 'L' : 'M', LEFT + x, y_of(s, sum / (double)(end - first)));
        if (least < most) dsc_text_printf(&band, "M%.0f %.1fV%.1f", LEFT + x, y_of(s, least), y_of(s, most));
    }
    out->failed |= means.failed || band.failed;
    if (!means.length) return;
    dsc_text_add(out, "\n<g");
    add_stroke(out, index);
    dsc_text_add(out, ">");
    dsc_page_element(out, "title", line->name);
    if (band.length) dsc_text_printf(out, "<path opacity=\".35\" d=\"%s\"/>", band.data);
    dsc_text_printf(out,
                    "<path stroke-width=\"%s\" stroke-linecap=\"round\" stroke-linejoin=\"round\" d=\"%sh0\"/></g>",
                    line->samples.count == 1 ? "6" : "1.5", means.data);
}

void dsc_chart(dsc_text *out, const char *title, const dsc_line *lines, size_t count, bool may_be_log) {
    const scale s = fit(lines, count, may_be_log);
    dsc_text_add(out, "<section><h3>");
    dsc_page_text(out, title);
    dsc_text_printf(out, "%s</h3><svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"", s.is_log ? " (log scale)" : "",
                    LEFT + WIDTH + RIGHT, TOP + HEIGHT + BOTTOM);
    dsc_page_text(out, title);
    dsc_text_add(out, "\">");
    draw_rules(out, &s);
    dsc_chart_axis(out, LEFT, TOP + HEIGHT, WIDTH, s.max_x);
    for (size_t i = 0; i < count; i++) draw_line(out, &s, &lines[i], i);
    dsc_text_add(out, "</svg></section>\n");
}
