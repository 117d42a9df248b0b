/* The candidates that runtime/autotune.h times: wgmma matmuls at other tile widths. */
#ifndef DSC_CODEGEN_AUTOTUNE_H
#define DSC_CODEGEN_AUTOTUNE_H

#include "ir/module.h"
#include "ir/program/autotune.h"

/* About 30 microseconds on an H100. A smaller matmul cannot gain enough to pay for its candidates' compilation. */
#define DSC_AUTOTUNE_MIN_FLOPS 3e10

/* For each matmul of at least `min_flops` whose best width is in doubt, appends the other widths' kernels to the image
 * that dsc_generate made of this module. They are then built and self-checked with the rest. A deterministic target
 * gets none. */
dsc_status dsc_add_candidates(dsc_arena *arena, const dsc_module *module, double min_flops, dsc_image *image,
                              dsc_candidates_list *list, dsc_error *err);

#endif
