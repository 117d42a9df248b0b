/* CRC-32, as zlib gives it. */
#ifndef DSC_RUNTIME_CHECKPOINT_CRC_H
#define DSC_RUNTIME_CHECKPOINT_CRC_H

#include "ir/support/file.h"

uint32_t dsc_crc(uint32_t so_far, dsc_bytes bytes); /* start from 0 */
/* What a part with this CRC adds to its file's. That is the XOR of all parts', in any order. */
uint32_t dsc_crc_in_file(uint32_t crc, int64_t bytes_after);

#endif
