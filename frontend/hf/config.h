#ifndef DSC_FRONTEND_HF_CONFIG_H
#define DSC_FRONTEND_HF_CONFIG_H

#include "frontend/hf/conversion.h"

#include <jansson.h>

/* The model's config.json. `original` is the config that it came with, or NULL; only the special tokens and the context
 * length are taken from it. A model that no config describes is bad input. */
dsc_status dsc_make_config(dsc_arena *arena, const dsc_conversion *conversion, const json_t *original, dsc_bytes *text,
                           dsc_error *err);

#endif
