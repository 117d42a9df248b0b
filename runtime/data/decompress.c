#include "runtime/data/decompress.h"

#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

/* Added to zlib's window size, this asks for gzip's header and checksum. */
enum { GZIP_WRAPPER = 16 };
/* Some corpora are written with --long=31, which libzstd refuses by default. */
enum { MAX_ZSTD_WINDOW_LOG = 31 };

struct dsc_decompressor {
    z_stream gzip;
    ZSTD_DCtx *zstd; /* NULL for gzip */
    bool is_between_frames;
};

dsc_compression dsc_compression_of(dsc_bytes start) {
    uint32_t magic = 0;
    if (start.size >= 2 && !memcmp(start.data, "\x1f\x8b", 2)) return DSC_GZIP;
    if (start.size >= sizeof magic) memcpy(&magic, start.data, sizeof magic);
    const bool is_skippable = (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START; /* as pzstd begins */
    return magic == ZSTD_MAGICNUMBER || is_skippable ? DSC_ZSTD : DSC_UNCOMPRESSED;
}

const char *dsc_compression_name(dsc_compression compression) { return compression == DSC_GZIP ? "gzip" : "zstd"; }

dsc_decompressor *dsc_decompressor_create(dsc_compression compression) {
    dsc_decompressor *d = calloc(1, sizeof *d);
    if (!d) return NULL;
    if (compression == DSC_ZSTD) d->zstd = ZSTD_createDCtx();
    if (d->zstd) ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
    if (d->zstd || (compression == DSC_GZIP && inflateInit2(&d->gzip, MAX_WBITS + GZIP_WRAPPER) == Z_OK)) return d;
    free(d);
    return NULL;
}

void dsc_decompressor_destroy(dsc_decompressor *d) {
    if (d && d->zstd) ZSTD_freeDCtx(d->zstd);
    if (d && !d->zstd) inflateEnd(&d->gzip);
    free(d);
}

bool dsc_decompressor_is_between_frames(const dsc_decompressor *d) { return d->is_between_frames; }

static void drop_front(dsc_bytes *bytes, size_t count) {
    *bytes = (dsc_bytes){bytes->data + count, bytes->size - count};
}

const char *dsc_decompress(dsc_decompressor *d, dsc_bytes *in, char *out, size_t room, size_t *written) {
    *written = 0;
    /* gzip(1) allows zeros after a member, with which tapes and block devices pad a file. */
    while (!d->zstd && d->is_between_frames && in->size && !*in->data) drop_front(in, 1);
    if (d->is_between_frames && !in->size) return NULL;
    if (d->zstd) {
        ZSTD_inBuffer from = {in->data, in->size, 0};
        ZSTD_outBuffer to = {out, room, 0};
        const size_t result = ZSTD_decompressStream(d->zstd, &to, &from);
        drop_front(in, from.pos);
        *written = to.pos;
        d->is_between_frames = !result;
        return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
    }
    z_stream *z = &d->gzip;
    if (d->is_between_frames) inflateReset(z);
    z->next_in = (const Bytef *)in->data;
    z->avail_in = (uInt)in->size;
    z->next_out = (Bytef *)out;
    z->avail_out = (uInt)room;
    const int result = inflate(z, Z_NO_FLUSH);
    drop_front(in, in->size - z->avail_in);
    *written = room - z->avail_out;
    d->is_between_frames = result == Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR) return NULL;
    return z->msg ? z->msg : zError(result);
}
