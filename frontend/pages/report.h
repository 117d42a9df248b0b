/* The page of `dsc report`. */
#ifndef DSC_FRONTEND_PAGES_REPORT_H
#define DSC_FRONTEND_PAGES_REPORT_H

#include "frontend/pages/history.h"

enum { DSC_MOST_REPORTED_RUNS = 2 * DSC_PAGE_COLORS };

void dsc_report(const dsc_history *runs, size_t count, dsc_text *out);

/* Parts of that page: the colours of a load, and two maps of a run's loads with a row for each layer. */
void dsc_report_load_key(dsc_text *out);
void dsc_report_loads(const dsc_history *run, dsc_text *out);

#endif
