/* Parts of the page of `dsc report`: the colours of a load, and two maps of a run's loads with a row for each layer. */
#ifndef DSC_FRONTEND_PAGES_LOADS_H
#define DSC_FRONTEND_PAGES_LOADS_H

#include "frontend/pages/history.h"

void dsc_report_load_key(dsc_text *out);
void dsc_report_loads(const dsc_history *run, dsc_text *out);

#endif
