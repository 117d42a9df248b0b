/* Files of text, JSONL and decimal ids become tokens a block at a time, on all cores. */
#ifndef DSC_RUNTIME_DATA_BLOCKS_H
#define DSC_RUNTIME_DATA_BLOCKS_H

#include "runtime/data/files.h"
#include "runtime/data/parsers.h"

/* Passes over files of binary formats. */
dsc_status dsc_tokenize_files(const dsc_data_files *files, const dsc_block_options *options, dsc_error *err);

/* The default value of `ends_texts`: a lone text needs no separator, and as bytes, texts are simply joined. */
bool dsc_texts_need_ends(const dsc_data_files *files, const dsc_tokenizer *tokenizer);

#endif
