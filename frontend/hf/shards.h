#ifndef DSC_FRONTEND_HF_SHARDS_H
#define DSC_FRONTEND_HF_SHARDS_H

#include "frontend/hf/conversion.h"

/* Writes the weights in `folder`: one safetensors file, or shards and their index. */
dsc_status dsc_write_shards(const dsc_conversion *conversion, bool with_copies, const char *folder, dsc_error *err);

#endif
