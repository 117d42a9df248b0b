/* One line of JSONL, as Python and pandas write it. */
#ifndef DSC_RUNTIME_DATA_JSON_LINE_H
#define DSC_RUNTIME_DATA_JSON_LINE_H

#include "ir/support/file.h"

#include <jansson.h>

/* NaN, the infinities and a number past a double's range become null, and an integer past 64 bits a string, unless
 * `flags`, which are Jansson's, make integers reals. Something that is no digit follows the line in memory. */
dsc_status dsc_parse_json_line(dsc_bytes line, size_t flags, dsc_loc loc, json_t **value, dsc_error *err);

/* Whether the start of a file is more likely JSON records than prose. */
bool dsc_looks_like_json(dsc_bytes start);

#endif
