#include "runtime/data/input.h"

#include "runtime/data/decompress.h"
#include "runtime/data/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARQUET_MAGIC "PAR1"
enum { BUFFER_BYTES = 128 << 10, PARQUET_MAGIC_BYTES = 4 };
enum { SUSPECT_BYTES = 4 << 20 }; /* past this, a ratio above the limit is looked into */

struct dsc_data_input {
    const char *path;
    int descriptor;
    struct stat at_open;
    bool has_ended, has_looked_ahead;
    int64_t stored_bytes, expanded_bytes; /* so far */
    dsc_compression compression;
    dsc_decompressor *decompressor;
    dsc_parquet *parquet;
    dsc_bytes stored, ready; /* what is left to decompress, and to hand out */
    char stored_buffer[BUFFER_BYTES], expanded_buffer[BUFFER_BYTES];
};

bool dsc_is_stream(const char *path) {
    struct stat file;
    return !strcmp(path, DSC_STDIN_PATH) ||
           (stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode));
}

static dsc_status cannot_read(const dsc_data_input *in, dsc_error *err) {
    return dsc_reject(err, DSC_IN_FILE(in->path), "%s", strerror(errno));
}

/* A file that is still being downloaded would give each rank, and each start, other data. */
static dsc_status check_unchanged(const dsc_data_input *in, dsc_error *err) {
    const struct stat *then = &in->at_open;
    struct stat now;
    if (!S_ISREG(then->st_mode)) return DSC_OK;
    if (fstat(in->descriptor, &now) != 0) return cannot_read(in, err);
    if (now.st_size == then->st_size && !memcmp(&now.st_mtim, &then->st_mtim, sizeof now.st_mtim)) return DSC_OK;
    return dsc_reject(err, DSC_IN_FILE(in->path), "the file changed while it was being read");
}

/* Fills the buffer unless the file ends, so that a pipe's first bytes are all there to be recognised. */
static dsc_status read_stored(dsc_data_input *in, dsc_error *err) {
    size_t size = 0;
    while (!in->has_ended && size < BUFFER_BYTES) {
        const ssize_t got = read(in->descriptor, in->stored_buffer + size, BUFFER_BYTES - size);
        if (got < 0) return cannot_read(in, err);
        size += (size_t)got;
        in->has_ended = !got;
        if (in->has_ended) DSC_TRY(check_unchanged(in, err));
    }
    in->stored = (dsc_bytes){in->stored_buffer, size};
    in->stored_bytes += (int64_t)size;
    return DSC_OK;
}

int64_t dsc_data_input_stored_bytes_read(const dsc_data_input *in) {
    if (in->parquet) return (int64_t)(dsc_parquet_share_read(in->parquet) * (double)in->at_open.st_size);
    return in->stored_bytes - (int64_t)in->stored.size;
}

static dsc_status expand_more(dsc_data_input *in, dsc_error *err) {
    const char *name = dsc_compression_name(in->compression);
    for (in->ready = (dsc_bytes){in->expanded_buffer, 0}; !in->ready.size;) {
        if (!in->stored.size) DSC_TRY(read_stored(in, err));
        const bool is_drained = !in->stored.size;
        const char *fault =
            dsc_decompress(in->decompressor, &in->stored, in->expanded_buffer, BUFFER_BYTES, &in->ready.size);
        if (fault) return dsc_reject(err, DSC_IN_FILE(in->path), "its %s data is damaged: %s", name, fault);
        if (in->ready.size || !is_drained) continue;
        if (dsc_decompressor_is_between_frames(in->decompressor)) return DSC_OK;
        return dsc_reject(err, DSC_IN_FILE(in->path), "its %s data is truncated; download it again", name);
    }
    in->expanded_bytes += (int64_t)in->ready.size;
    const bool is_within = in->expanded_bytes <= dsc_max_expanded_bytes(dsc_data_input_stored_bytes_read(in));
    return is_within ? DSC_OK : dsc_reject_expansion(err, in->path);
}

static bool passes_ratio(const dsc_data_input *in) {
    return in->expanded_bytes > DSC_MAX_EXPANSION * dsc_data_input_stored_bytes_read(in);
}

/* Decompressing alone reaches the limit many times sooner than tokenizing does, and writes nothing. */
static dsc_status look_ahead(const dsc_data_input *in, dsc_error *err) {
    dsc_data_input *ahead;
    dsc_status status = dsc_data_input_open(in->path, (dsc_data_input_options){0}, &ahead, err);
    while (status == DSC_OK && ahead->decompressor && ahead->ready.size &&
           (ahead->expanded_bytes <= in->expanded_bytes || passes_ratio(ahead)))
        status = expand_more(ahead, err);
    dsc_data_input_close(ahead);
    return status;
}

static dsc_status refill(dsc_data_input *in, dsc_error *err) {
    if (in->parquet) {
        DSC_TRY(dsc_parquet_next_line(in->parquet, &in->ready, err));
        return in->ready.size ? DSC_OK : check_unchanged(in, err);
    }
    if (!in->decompressor) {
        if (!in->stored.size) DSC_TRY(read_stored(in, err));
        in->ready = in->stored;
        in->stored.size = 0;
        return DSC_OK;
    }
    DSC_TRY(expand_more(in, err));
    if (in->has_looked_ahead || in->expanded_bytes < SUSPECT_BYTES || !passes_ratio(in)) return DSC_OK;
    in->has_looked_ahead = true;
    return dsc_is_stream(in->path) ? DSC_OK : look_ahead(in, err);
}

dsc_status dsc_data_input_peek(dsc_data_input *in, dsc_bytes *bytes, dsc_error *err) {
    if (!in->ready.size) DSC_TRY(refill(in, err));
    *bytes = in->ready;
    return DSC_OK;
}

void dsc_data_input_consume(dsc_data_input *in, size_t count) {
    in->ready = (dsc_bytes){in->ready.data + count, in->ready.size - count};
}

dsc_status dsc_data_input_read(dsc_data_input *in, char *buffer, size_t room, size_t *size, dsc_error *err) {
    for (*size = 0; *size < room;) {
        dsc_bytes next;
        DSC_TRY(dsc_data_input_peek(in, &next, err));
        if (!next.size) break;
        const size_t count = next.size < room - *size ? next.size : room - *size;
        memcpy(buffer + *size, next.data, count);
        dsc_data_input_consume(in, count);
        *size += count;
    }
    return DSC_OK;
}

static bool has_at(dsc_bytes bytes, size_t offset, const char *magic) {
    return bytes.size >= offset + strlen(magic) && !memcmp(bytes.data + offset, magic, strlen(magic));
}

/* Text may begin with these letters too, but a page header follows them here, which opens with a control byte. */
static bool is_parquet(dsc_bytes start) {
    const unsigned char next = start.size > PARQUET_MAGIC_BYTES ? (unsigned char)start.data[PARQUET_MAGIC_BYTES] : ' ';
    return has_at(start, 0, PARQUET_MAGIC) && next < ' ' && next != '\t' && next != '\n' && next != '\r';
}

bool dsc_is_parquet_file(const char *path) {
    char start[PARQUET_MAGIC_BYTES + 1];
    FILE *file = dsc_is_stream(path) ? NULL : fopen(path, "rbe");
    const size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file) fclose(file);
    return is_parquet((dsc_bytes){start, size});
}

static dsc_status open_parquet(dsc_data_input *in, dsc_parquet_selection selection, dsc_error *err) {
    const int64_t size = in->at_open.st_size;
    char end[PARQUET_MAGIC_BYTES] = "";
    if (!S_ISREG(in->at_open.st_mode))
        return dsc_reject(err, DSC_IN_FILE(in->path), "Parquet is read from its end, so it cannot come through a pipe");
    if (pread(in->descriptor, end, sizeof end, size - PARQUET_MAGIC_BYTES) < 0) return cannot_read(in, err);
    if (!has_at((dsc_bytes){end, sizeof end}, 0, PARQUET_MAGIC))
        return dsc_reject(err, DSC_IN_FILE(in->path), "this Parquet file is truncated; download it again");
    return dsc_parquet_open(in->path, in->descriptor, size, selection, &in->parquet, err);
}

/* Names what users mistake for data, so that none of it is ever taken for text. */
static dsc_status reject_other_files(const dsc_data_input *in, dsc_bytes start, dsc_error *err) {
    static const struct {
        size_t offset;
        const char *magic, *what, *advice;
    } kinds[] = {
        {0, "\3757zXZ", "compressed with xz", "unpack it, or pipe it from xzcat"},
        {4, "1AY&SY", "compressed with bzip2", "unpack it, or pipe it from bzcat"},
        {0, "\x04\x22\x4d\x18", "compressed with lz4", "unpack it, or pipe it from lz4cat"},
        {0, "PK\3\4", "a zip archive", "unpack it, and name its folder"},
        {0, "7z\xbc\xaf", "a 7z archive", "unpack it, and name its folder"},
        {0, "\xff\xff\xff\xff", "an Arrow stream, or other binary data", "save it as Parquet or JSONL"},
        {0, "version https://git-lfs.github.com/spec/", "a Git LFS pointer", "fetch the data with git lfs pull"},
    };
    enum { TAR_MAGIC_AT = 257 };
    const dsc_loc loc = DSC_IN_FILE(in->path);
    for (size_t i = 0; i < DSC_COUNT(kinds); i++)
        if (has_at(start, kinds[i].offset, kinds[i].magic))
            return dsc_reject(err, loc, "this is %s; %s", kinds[i].what, kinds[i].advice);
    if (has_at(start, TAR_MAGIC_AT, "ustar") && !start.data[TAR_MAGIC_AT - 1]) /* "mustard" has no NUL before it */
        return dsc_reject(err, loc, "this is a tar archive; unpack it, and name its folder");
    if (dsc_compression_of(start) || is_parquet(start))
        return dsc_reject(err, loc, "it is compressed twice; undo the %s first", dsc_compression_name(in->compression));
    return DSC_OK;
}

dsc_status dsc_data_input_open(const char *path, dsc_data_input_options options, dsc_data_input **input,
                               dsc_error *err) {
    dsc_data_input *in = *input = calloc(1, sizeof *in);
    if (!in) return dsc_no_memory(err);
    in->path = path;
    in->descriptor =
        strcmp(path, DSC_STDIN_PATH) ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (in->descriptor < 0 || fstat(in->descriptor, &in->at_open) != 0) return cannot_read(in, err);
    if (options.is_raw) return DSC_OK;
    DSC_TRY(read_stored(in, err));
    if (is_parquet(in->stored)) return open_parquet(in, options.parquet, err);
    in->compression = dsc_compression_of(in->stored);
    if (in->compression && !(in->decompressor = dsc_decompressor_create(in->compression))) return dsc_no_memory(err);
    dsc_bytes start;
    DSC_TRY(dsc_data_input_peek(in, &start, err));
    return reject_other_files(in, start, err);
}

bool dsc_data_input_is_parquet(const dsc_data_input *in) { return in->parquet; }

void dsc_data_input_close(dsc_data_input *in) {
    if (!in) return;
    dsc_parquet_close(in->parquet);
    dsc_decompressor_destroy(in->decompressor);
    if (in->descriptor >= 0) close(in->descriptor);
    free(in);
}
