/* Turns weights and their spec into a Hugging Face folder, or into a folder of dsc's own. docs/huggingface.md
 * describes both. Memory holds one band of one tensor at a time. */
#ifndef DSC_FRONTEND_HF_CONVERT_H
#define DSC_FRONTEND_HF_CONVERT_H

#include "frontend/hf/conversion.h"

/* Neither overwrites anything, and a failure leaves the folder as it was. */
dsc_status dsc_export(dsc_arena *arena, const dsc_conversion *conversion, dsc_error *err);
dsc_status dsc_import(dsc_arena *arena, const dsc_conversion *conversion, dsc_error *err);

#endif
