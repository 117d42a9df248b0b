/* Whether tensor and context parallelism can split a model evenly. */
#ifndef DSC_FRONTEND_SPEC_SPLITS_H
#define DSC_FRONTEND_SPEC_SPLITS_H

#include "frontend/spec/spec.h"

/* Gives NULL if they can. Otherwise it gives the path of the key at fault, and adds the cause to `why` unless that is
 * NULL. A vocabulary is padded, and so are the rows of a job that does not split sequences. */
const char *dsc_check_splits(const dsc_spec *spec, int64_t cp, int64_t tp, bool splits_sequences, dsc_error *why);

#endif
