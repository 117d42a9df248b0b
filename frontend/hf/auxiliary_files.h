/* The files that travel with a model's weights: its tokenizer, chat template and settings for generation. */
#ifndef DSC_FRONTEND_HF_AUXILIARY_FILES_H
#define DSC_FRONTEND_HF_AUXILIARY_FILES_H

#include "frontend/hf/conversion.h"
#include "runtime/bundle.h"

#define DSC_CONFIG_FILE "config.json"
#define DSC_ORIGINAL_CONFIG "original-config.json" /* which an import or a checkpoint keeps for a later export */

bool dsc_is_auxiliary_file(const char *name);
/* The path of the config that the model came with, or NULL. */
const char *dsc_find_original_config(dsc_arena *arena, const char *origin);
typedef DSC_LIST(dsc_named_text) dsc_auxiliary_files;
/* What a checkpoint keeps of the origin, which may be NULL, besides tokenizer.json. */
dsc_status dsc_read_auxiliary_files(dsc_arena *arena, const char *origin, dsc_auxiliary_files *files, dsc_error *err);
/* Copies the origin's auxiliary files, and the tokenizer as tokenizer.json. */
dsc_status dsc_copy_auxiliary_files(dsc_arena *arena, const dsc_conversion *conversion, const char *folder,
                                    dsc_error *err);
dsc_status dsc_copy_into(dsc_arena *arena, const char *path, const char *folder, const char *name, dsc_error *err);
/* Adds what transformers needs and the folder lacks: the tokenizer's settings, and for bytes the tokenizer itself. */
dsc_status dsc_complete_tokenizer(dsc_arena *arena, const dsc_conversion *conversion, const char *folder,
                                  dsc_error *err);

#endif
