/* Line charts, as inline SVG. */
#ifndef DSC_FRONTEND_PAGES_CHART_H
#define DSC_FRONTEND_PAGES_CHART_H

#include "frontend/pages/page.h"

typedef struct {
    double x, y;
} dsc_sample;

typedef DSC_LIST(dsc_sample) dsc_samples; /* x does not fall, and both are within 1e100 of 0 */

typedef struct {
    const char *name;
    dsc_samples samples; /* may be empty */
} dsc_line;

/* The x axis runs from 0. Samples that share a pixel are drawn as their mean, in a band from the least to the greatest.
 * With `may_be_log`, positive values that span more than a decade get a logarithmic axis. */
void dsc_chart(dsc_text *out, const char *title, const dsc_line *lines, size_t count, bool may_be_log);
void dsc_chart_key(dsc_text *out, size_t line_index); /* a piece of that line, for a legend */

/* Labels from 0 to `most` under an axis that starts at (x, y), within an <svg>. */
void dsc_chart_axis(dsc_text *out, double x, double y, double width, double most);
void dsc_chart_number(dsc_text *out, double value); /* short: 0.25, 2.2e-5, 14.8T */

#endif
