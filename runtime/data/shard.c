#include "runtime/data/shard.h"

#include "ir/support/numbers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* llm.c's header is 256 int32: a magic number, a version and the number of tokens. */
static const struct llmc_kind {
    int32_t magic, version;
    int64_t width;
} llmc_kinds[] = {{20240520, 1, 2}, {20240801, 7, 4}};

/* Megatron's .idx: this header; an int32 length and then an int64 offset for each sequence; and for each document,
 * and the end, the int64 number of its first sequence. */
#define MEGATRON_MAGIC "MMIDIDX\0\0"
enum { VERSION_AT = 9, DTYPE_AT = 17, SEQUENCES_AT = 18, DOCUMENTS_AT = 26, LENGTHS_AT = 34 };
static const int64_t megatron_widths[] = {[1] = 1, [4] = 4, [5] = 8, [8] = 2}; /* uint8, int32, int64 and uint16 */

static uint64_t number_at(const char *bytes, int64_t offset, int64_t width) {
    uint64_t number = 0;
    for (int64_t i = 0; i < width; i++) number |= (uint64_t)(unsigned char)bytes[offset + i] << 8 * i;
    return number;
}

static uint64_t read_number(dsc_stamped_reader *reader, int64_t offset, int64_t width) {
    char bytes[sizeof(uint64_t)];
    dsc_stamped_read(reader, offset, (size_t)width, bytes);
    return number_at(bytes, 0, width);
}

static const struct llmc_kind *read_llmc_header(const char *path, int32_t header[3]) {
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!stream) return NULL;
    const bool is_read = fread(header, sizeof *header, 3, stream) == 3;
    fclose(stream);
    for (size_t i = 0; is_read && i < DSC_COUNT(llmc_kinds); i++)
        if (header[0] == llmc_kinds[i].magic) return &llmc_kinds[i];
    return NULL;
}

bool dsc_has_llmc_magic(const char *path) { return read_llmc_header(path, (int32_t[3]){0}); }

static dsc_status open_llmc(dsc_shard *shard, dsc_error *err) {
    const dsc_loc loc = DSC_IN_FILE(shard->file.path);
    int32_t header[3];
    const struct llmc_kind *kind = read_llmc_header(shard->file.path, header);
    if (!kind) return dsc_reject(err, loc, "not an llm.c shard: it lacks the magic number");
    if (header[1] != kind->version)
        return dsc_reject(err, loc, "an llm.c shard of version %d; dsc reads version %d", header[1], kind->version);
    shard->offset = DSC_LLMC_HEADER_BYTES;
    shard->width = kind->width;
    shard->count = (uint32_t)header[2];
    const int64_t wanted = shard->offset + shard->count * shard->width;
    if (wanted == shard->file.size) return DSC_OK;
    return dsc_reject(err, loc, "its header has %" PRId64 " tokens, which take %" PRId64 " bytes, but it has %" PRId64,
                      shard->count, wanted, shard->file.size);
}

static dsc_status open_flat(dsc_shard *shard, int64_t width, dsc_error *err) {
    const dsc_loc loc = DSC_IN_FILE(shard->file.path);
    if (dsc_has_llmc_magic(shard->file.path))
        return dsc_reject(err, loc, "it has llm.c's header, which is not tokens; give --data-format llmc");
    if (shard->file.size % width)
        return dsc_reject(err, loc, "its %" PRId64 " bytes are no whole number of %" PRId64 "-byte ids",
                          shard->file.size, width);
    shard->width = width;
    shard->count = shard->file.size / width;
    return DSC_OK;
}

static uint64_t sequence_offset(const dsc_shard *shard, dsc_stamped_reader *index, int64_t sequence) {
    return read_number(index, LENGTHS_AT + 4 * shard->sequences + 8 * sequence, 8);
}

static dsc_status check_index(dsc_shard *shard, dsc_stamped_reader *index, dsc_error *err) {
    const dsc_loc loc = DSC_IN_FILE(shard->index.path);
    const uint64_t size = (uint64_t)shard->index.size;
    char magic[VERSION_AT] = "";
    if (size >= LENGTHS_AT) dsc_stamped_read(index, 0, sizeof magic, magic);
    if (memcmp(magic, MEGATRON_MAGIC, VERSION_AT) != 0)
        return dsc_reject(err, loc, "not a Megatron index: it lacks the header MMIDIDX");
    const uint64_t version = read_number(index, VERSION_AT, 8), dtype = read_number(index, DTYPE_AT, 1);
    const uint64_t sequences = read_number(index, SEQUENCES_AT, 8), documents = read_number(index, DOCUMENTS_AT, 8);
    if (version != 1) return dsc_reject(err, loc, "an index of version %" PRIu64 "; dsc reads version 1", version);
    if (dtype >= DSC_COUNT(megatron_widths) || !megatron_widths[dtype])
        return dsc_reject(err, loc, "its dtype is %" PRIu64 ", not that of uint8, uint16, int32 or int64", dtype);
    if (!sequences) return dsc_reject(err, loc, "the index is empty");
    if (sequences > size / 12 || documents > size / 8 || LENGTHS_AT + 12 * sequences + 8 * documents > size)
        return dsc_reject(err, loc, "truncated: too short for %" PRIu64 " sequences", sequences);
    shard->width = megatron_widths[dtype];
    shard->count = shard->file.size / shard->width;
    shard->sequences = (int64_t)sequences;
    shard->documents = (int64_t)documents;
    const uint64_t last_length = read_number(index, LENGTHS_AT + 4 * (shard->sequences - 1), 4);
    const uint64_t end = sequence_offset(shard, index, shard->sequences - 1) + last_length * (uint64_t)shard->width;
    if (end == (uint64_t)shard->file.size && end % (uint64_t)shard->width == 0) return DSC_OK;
    return dsc_reject(err, loc, "its sequences end at byte %" PRIu64 ", but %s has %" PRId64, end, shard->file.path,
                      shard->file.size);
}

static dsc_status open_megatron(dsc_shard *shard, const char *index_path, dsc_error *err) {
    DSC_TRY(dsc_stamp_file(index_path, &shard->index, err));
    dsc_stamped_reader index = dsc_stamped_open(&shard->index);
    const dsc_status status = check_index(shard, &index, err);
    DSC_TRY(dsc_stamped_close(&index, err));
    return status;
}

dsc_status dsc_shard_open(const dsc_data_file *file, dsc_shard *shard, dsc_error *err) {
    *shard = (dsc_shard){0};
    DSC_TRY(dsc_stamp_file(file->path, &shard->file, err));
    switch (file->format) {
    case DSC_DATA_LLMC: return open_llmc(shard, err);
    case DSC_DATA_MEGATRON: return open_megatron(shard, file->index, err);
    default: return open_flat(shard, file->format == DSC_DATA_U16 ? 2 : 4, err);
    }
}

dsc_status dsc_shard_read(const dsc_shard *shard, int64_t first, int64_t count, int64_t vocab, int32_t *ids,
                          dsc_error *err) {
    enum { PART = 8192 };
    char bytes[PART * sizeof(uint64_t)];
    const int64_t width = shard->width, offset = shard->offset + first * width;
    dsc_stamped_reader reader = dsc_stamped_open(&shard->file);
    int64_t i = 0;
    uint64_t id = 0;
    for (; i < count; ids[i++] = (int32_t)id) {
        if (i % PART == 0)
            dsc_stamped_read(&reader, offset + i * width, (size_t)(dsc_min(PART, count - i) * width), bytes);
        id = number_at(bytes, i % PART * width, width);
        if (id >= (uint64_t)vocab) break;
    }
    DSC_TRY(dsc_stamped_close(&reader, err));
    if (i == count) return DSC_OK;
    return dsc_reject(err, DSC_IN_FILE(shard->file.path),
                      "token id %" PRIu64 ", at byte %" PRId64 ", is outside the vocabulary of %" PRId64, id,
                      offset + i * width, vocab);
}

/* In tokens. Whatever a damaged index holds, nothing outside it is read. */
static uint64_t document_start(const dsc_shard *shard, dsc_stamped_reader *index, int64_t document) {
    const uint64_t sequence = read_number(index, LENGTHS_AT + 12 * shard->sequences + 8 * document, 8);
    if (sequence >= (uint64_t)shard->sequences) return (uint64_t)shard->count;
    return sequence_offset(shard, index, (int64_t)sequence) / (uint64_t)shard->width;
}

dsc_status dsc_shard_mark_documents(const dsc_shard *shard, int64_t first, int64_t count, bool *starts,
                                    dsc_error *err) {
    dsc_stamped_reader index = dsc_stamped_open(&shard->index);
    int64_t low = 0;
    for (int64_t high = shard->documents; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (document_start(shard, &index, middle) < (uint64_t)first)
            low = middle + 1;
        else
            high = middle;
    }
    for (uint64_t at;
         low < shard->documents && (at = document_start(shard, &index, low) - (uint64_t)first) < (uint64_t)count; low++)
        starts[at] = true;
    return dsc_stamped_close(&index, err);
}

void dsc_shard_prefetch(const dsc_shard *shard, int64_t first, int64_t count) {
    const int descriptor = open(shard->file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return; /* the read will say why */
    posix_fadvise(descriptor, shard->offset + first * shard->width, count * shard->width, POSIX_FADV_WILLNEED);
    close(descriptor);
}

void dsc_write_llmc_header(FILE *stream, int64_t width, int32_t count) {
    const struct llmc_kind *kind = &llmc_kinds[width != llmc_kinds[0].width];
    const int32_t header[DSC_LLMC_HEADER_BYTES / sizeof(int32_t)] = {kind->magic, kind->version, count};
    fwrite(header, sizeof header, 1, stream);
}

void dsc_write_ids(FILE *stream, int64_t width, const int32_t *ids, size_t count) {
    enum { PART = 4096 };
    char bytes[PART * sizeof *ids];
    for (size_t done = 0; done < count; done += PART) {
        const int64_t part = dsc_min(PART, (int64_t)(count - done));
        /* Each id overwrites the high bytes of the one before, which are zero. */
        for (int64_t i = 0; i < part; i++) memcpy(bytes + i * width, ids + done + i, sizeof *ids);
        fwrite(bytes, (size_t)width, (size_t)part, stream);
    }
}
