// An IDX file is two zero bytes, a type, a rank, one 32-bit size per dimension, and the data.
// Everything is big-endian. zlib's gz functions pass a file that is not compressed through as it
// is.
#include "formats/idx.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/source.h"

enum { MAGIC_BYTES = 4, BEST_GZIP_RATIO = 1032 };

static const struct {
    uint8_t code;
    KnDType dtype;
} types[] = {{0x08, KN_UINT8}, {0x09, KN_INT8},    {0x0b, KN_INT16},
             {0x0c, KN_INT32}, {0x0d, KN_FLOAT32}, {0x0e, KN_FLOAT64}};

typedef struct {
    const KnSource *source;
    const char *path;
    gzFile stream;
    KnError *error;
    KnDType dtype;
    KnShape shape;
} Reader;

static bool check_stream(const Reader *reader) {
    int code;
    const char *message = gzerror(reader->stream, &code); // "name: cause"
    if (code == Z_OK)
        return true;
    if (code == Z_BUF_ERROR)
        return kn_file_error(reader->error, reader->path,
                             "is truncated: its gzip stream breaks off after %lld bytes",
                             (long long)reader->source->size);
    const char *cause = strstr(message, ": ");
    return kn_file_error(reader->error, reader->path, "%s: %s",
                         code == Z_DATA_ERROR ? "its gzip data is damaged" : "cannot read",
                         cause ? cause + 2 : message);
}

// How many bytes were read, which is fewer than `bytes` only at the end. -1 after an error.
static int64_t read_up_to(const Reader *reader, void *buffer, size_t bytes) {
    size_t got = gzfread(buffer, 1, bytes, reader->stream);
    return check_stream(reader) ? (int64_t)got : -1;
}

static bool parse_type(Reader *reader, uint8_t code) {
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (types[i].code == code) {
            reader->dtype = types[i].dtype;
            return true;
        }
    return kn_file_error(reader->error, reader->path, "has the unknown IDX type 0x%02x", code);
}

static bool parse_shape(Reader *reader, const uint8_t *header, int64_t size) {
    int rank = header[3], needed = MAGIC_BYTES + 4 * rank;
    if (rank > KN_MAX_DIMS)
        return kn_file_error(reader->error, reader->path, "has %d dimensions, and the limit is %d",
                             rank, KN_MAX_DIMS);
    if (size < needed)
        return kn_truncated_header(reader->path, size, needed, reader->error);
    reader->shape.ndim = rank;
    for (int d = 0; d < rank; d++)
        reader->shape.size[d] = __builtin_bswap32(
            (uint32_t)kn_little_endian(header + MAGIC_BYTES + (ptrdiff_t)4 * d, 4));
    return true;
}

// Leaves the stream at the first byte of the data.
static bool read_header(Reader *reader) {
    uint8_t start[KN_RECOGNISE_BYTES] = {0};
    int64_t size = read_up_to(reader, start, sizeof start);
    if (size < 0)
        return false;
    if (start[0] != 0 || start[1] != 0)
        return kn_wrong_format(
            reader->path, gzdirect(reader->stream) ? "an IDX file" : "an IDX file once unpacked",
            start, size, reader->error);
    if (size < MAGIC_BYTES)
        return kn_truncated_header(reader->path, size, MAGIC_BYTES, reader->error);
    if (!parse_type(reader, start[2]) || !parse_shape(reader, start, size))
        return false;
    return gzseek(reader->stream, MAGIC_BYTES + 4 * reader->shape.ndim, SEEK_SET) >= 0 ||
           kn_file_error(reader->error, reader->path, "cannot read: %s", strerror(errno));
}

// Whether a file of this size can hold `bytes` of data: asked before they are allocated.
static bool check_claim(const Reader *reader, int64_t bytes) {
    int64_t size = reader->source->size;
    if (gzdirect(reader->stream))
        return kn_check_data_size(reader->path, bytes, size - gztell(reader->stream),
                                  reader->error);
    return bytes / BEST_GZIP_RATIO <= size ||
           kn_file_error(reader->error, reader->path,
                         "its header promises %lld bytes of data, more than %lld bytes of gzip "
                         "can hold",
                         (long long)bytes, (long long)size);
}

// zlib skips whatever follows a gzip stream without a word. But a gzip file ends with the unpacked
// size of its last member, so a number there that is larger than the whole is something else.
static bool check_gzip_tail(const Reader *reader) {
    uint8_t tail[4];
    if (!kn_source_read(reader->source, reader->source->size - 4, tail, 4, reader->error))
        return false;
    return kn_little_endian(tail, 4) <= (uint64_t)gztell(reader->stream) ||
           kn_file_error(reader->error, reader->path, "has trailing bytes after its gzip stream");
}

// Asks for one byte more, so that zlib reaches its checksum and a bomb is never unpacked.
static bool check_end(const Reader *reader, int64_t bytes) {
    gzclearerr(reader->stream); // or a file cut inside the checksum could pass as finished
    char extra;
    int64_t got = read_up_to(reader, &extra, 1);
    if (got > 0)
        return kn_file_error(reader->error, reader->path,
                             "has trailing bytes: its header promises %lld bytes of data, and "
                             "more follow",
                             (long long)bytes);
    return got == 0 && (gzdirect(reader->stream) || check_gzip_tail(reader));
}

static KnArray *read_array(Reader *reader) {
    if (!read_header(reader))
        return NULL;
    int64_t bytes =
        kn_claimed_bytes(reader->path, reader->dtype, reader->shape, KN_IDX_LIMIT, reader->error);
    if (bytes < 0 || !check_claim(reader, bytes))
        return NULL;
    KnArray *array = kn_array_new(reader->dtype, reader->shape);
    int64_t got = read_up_to(reader, array->data, array->bytes);
    if (got < 0 || !kn_check_data_size(reader->path, bytes, got, reader->error) ||
        !check_end(reader, bytes))
        return NULL;
    kn_array_swap_bytes(array);
    return array;
}

static KnArray *read_source(const KnSource *source, KnError *error) {
    int copy = dup(source->descriptor); // gzclose closes its descriptor
    gzFile stream = gzdopen(copy, "rb");
    if (!stream) {
        kn_file_error(error, source->path, "cannot open: %s", strerror(errno));
        close(copy);
        return NULL;
    }
    KnArray *array = read_array(
        &(Reader){.source = source, .path = source->path, .stream = stream, .error = error});
    gzclose(stream);
    return array;
}

KnArray *kn_read_idx(const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    KnSource *source = kn_source_open(path, error);
    return kn_scope_return(scope, source ? read_source(source, error) : NULL);
}
