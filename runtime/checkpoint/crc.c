#include "runtime/checkpoint/crc.h"

#include <zlib.h>

uint32_t dsc_crc(uint32_t so_far, dsc_bytes bytes) {
    return (uint32_t)crc32_z(so_far, (const Bytef *)bytes.data, bytes.size);
}

uint32_t dsc_crc_in_file(uint32_t crc, int64_t bytes_after) { return (uint32_t)crc32_combine(crc, 0, bytes_after); }
