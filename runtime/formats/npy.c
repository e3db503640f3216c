// A .npy file is a magic number, a version, the length of a header, the header and the data. The
// header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "formats/npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/source.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, LENGTH_AT = 8, HEADER_LIMIT = 1 << 20 };

static const struct {
    const char *code;
    KnDType dtype;
} types[] = {{"f4", KN_FLOAT32}, {"f8", KN_FLOAT64}, {"f2", KN_FLOAT16},
             {"i8", KN_INT64},   {"i4", KN_INT32},   {"i2", KN_INT16},
             {"i1", KN_INT8},    {"u1", KN_UINT8},   {"b1", KN_BOOL}};

typedef struct {
    KnDType dtype;
    KnShape shape;
    bool big_endian, fortran_order;
    int64_t data_offset;
} Header;

typedef struct {
    const char *path;
    const char *text, *at, *end; // the header, which a NUL follows
    Header *header;
    KnError *error;
} Parser;

static void skip_space(Parser *parser) {
    while (isspace((unsigned char)*parser->at))
        parser->at++;
}

// Steps over `token` if it comes next.
static bool take(Parser *parser, const char *token) {
    skip_space(parser);
    bool found = strncmp(parser->at, token, strlen(token)) == 0;
    parser->at += found ? strlen(token) : 0;
    return found;
}

static bool expected(const Parser *parser, const char *what) {
    return kn_file_error(parser->error, parser->path,
                         "its header is malformed: expected %s at byte %td of it", what,
                         parser->at - parser->text);
}

typedef struct {
    char text[32];
} Word;

static bool parse_string(Parser *parser, Word *word) {
    if (!take(parser, "'") && !take(parser, "\""))
        return expected(parser, "a string");
    const char *close = strchr(parser->at, parser->at[-1]);
    if (!close || close - parser->at >= (ptrdiff_t)sizeof word->text)
        return expected(parser, "a short string and its closing quote");
    *word = (Word){0};
    memcpy(word->text, parser->at, close - parser->at);
    parser->at = close + 1;
    return true;
}

static bool refuse_type(const Parser *parser, const char *what, const char *descr) {
    return kn_file_error(parser->error, parser->path,
                         "holds %s%s; save plain numbers, as in "
                         "np.save(path, array.astype(np.float32))",
                         what, descr);
}

static bool parse_descr(Parser *parser) {
    if (take(parser, "["))
        return refuse_type(parser, "a structured array", "");
    Word descr = {0};
    if (!parse_string(parser, &descr))
        return false;
    parser->header->big_endian = descr.text[0] == '>';
    const char *code = descr.text + (descr.text[0] && strchr("<>|=", descr.text[0]));
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strcmp(code, types[i].code) == 0) {
            parser->header->dtype = types[i].dtype;
            return true;
        }
    if (code[0] == 'O')
        return refuse_type(parser, "pickled Python objects (dtype object)", "");
    return refuse_type(parser, "the unsupported dtype ", descr.text);
}

static bool parse_fortran_order(Parser *parser) {
    parser->header->fortran_order = take(parser, "True");
    return parser->header->fortran_order || take(parser, "False") ||
           expected(parser, "True or False");
}

static bool parse_size(Parser *parser, int64_t *size) {
    skip_space(parser);
    char *end;
    errno = 0;
    *size = strtoll(parser->at, &end, 10);
    if (!isdigit((unsigned char)*parser->at) || errno == ERANGE)
        return expected(parser, "a size from 0 to 2^63 - 1");
    parser->at = end + (*end == 'L'); // as Python 2 wrote it
    return true;
}

// After an item of a tuple or dict: steps over a comma, or stops before `close`.
static bool parse_separator(Parser *parser, char close) {
    return take(parser, ",") || *parser->at == close ||
           expected(parser, close == ')' ? "',' or ')'" : "',' or '}'");
}

static bool parse_shape(Parser *parser) {
    KnShape *shape = &parser->header->shape;
    if (!take(parser, "("))
        return expected(parser, "'('");
    while (!take(parser, ")")) {
        int64_t size;
        if (!parse_size(parser, &size) || !parse_separator(parser, ')'))
            return false;
        if (shape->ndim == KN_MAX_DIMS)
            return kn_file_error(parser->error, parser->path,
                                 "has more dimensions than the limit of %d", KN_MAX_DIMS);
        shape->size[shape->ndim++] = size;
    }
    return true;
}

enum { FIELDS = 3 };

static const struct {
    const char *key;
    bool (*parse)(Parser *parser);
} fields[FIELDS] = {
    {"descr", parse_descr}, {"fortran_order", parse_fortran_order}, {"shape", parse_shape}};

static bool parse_field(Parser *parser, bool seen[FIELDS]) {
    Word key = {0};
    if (!parse_string(parser, &key) || !(take(parser, ":") || expected(parser, "':'")))
        return false;
    for (int i = 0; i < FIELDS; i++)
        if (strcmp(key.text, fields[i].key) == 0 && !seen[i]) {
            seen[i] = true;
            return fields[i].parse(parser);
        }
    return kn_file_error(parser->error, parser->path,
                         "its header has the unknown or repeated key '%s'", key.text);
}

static bool parse_dict(Parser *parser) {
    bool seen[FIELDS] = {false};
    if (!take(parser, "{"))
        return expected(parser, "'{'");
    while (!take(parser, "}"))
        if (!parse_field(parser, seen) || !parse_separator(parser, '}'))
            return false;
    for (int i = 0; i < FIELDS; i++)
        if (!seen[i])
            return kn_file_error(parser->error, parser->path, "its header lacks '%s'",
                                 fields[i].key);
    skip_space(parser);
    return parser->at == parser->end || expected(parser, "only spaces after '}'");
}

static bool check_version(const KnSource *source, KnError *error) {
    size_t present = source->start_size < MAGIC_BYTES ? source->start_size : MAGIC_BYTES;
    if (memcmp(source->start, MAGIC, present) != 0)
        return kn_source_is_not(source, "a .npy file", error);
    if (!kn_source_holds_header(source, LENGTH_AT, error))
        return false;
    int major = source->start[MAGIC_BYTES], minor = source->start[MAGIC_BYTES + 1];
    return (major >= 1 && major <= 3 && minor == 0) ||
           kn_file_error(error, source->path, "is .npy version %d.%d; 1.0, 2.0 and 3.0 are read",
                         major, minor);
}

static bool read_header(const KnSource *source, Header *header, KnError *error) {
    int length_bytes = source->start[MAGIC_BYTES] == 1 ? 2 : 4;
    uint64_t length = kn_little_endian(source->start + LENGTH_AT, length_bytes);
    const char *text =
        kn_source_header(source, LENGTH_AT + length_bytes, length, HEADER_LIMIT, error);
    if (!text)
        return false;
    header->data_offset = LENGTH_AT + length_bytes + (int64_t)length;
    return parse_dict(&(Parser){.path = source->path,
                                .text = text,
                                .at = text,
                                .end = text + length,
                                .header = header,
                                .error = error});
}

// Where the element that Fortran order (first index fastest) puts at `position` lies row-major.
static int64_t row_major_position(const KnShape *shape, int64_t position) {
    int64_t result = 0;
    for (int d = 0; d < shape->ndim; d++) {
        result = result * shape->size[d] + position % shape->size[d];
        position /= shape->size[d];
    }
    return result;
}

// Reorders a piece at a time, so that the data is never in memory twice.
static bool read_fortran(const KnSource *source, int64_t offset, KnArray *array, KnError *error) {
    char piece[1 << 14];
    size_t width = kn_dtype_size(array->dtype);
    int64_t position = 0;
    for (size_t done = 0; done < array->bytes; done += sizeof piece) {
        size_t bytes = array->bytes - done < sizeof piece ? array->bytes - done : sizeof piece;
        if (!kn_source_read(source, offset + (int64_t)done, piece, bytes, error))
            return false;
        for (size_t at = 0; at < bytes; at += width)
            memcpy((char *)array->data + row_major_position(&array->shape, position++) * width,
                   piece + at, width);
    }
    return true;
}

static KnArray *read_data(const KnSource *source, const Header *header, KnError *error) {
    int64_t offset = header->data_offset;
    int64_t bytes =
        kn_claimed_bytes(source->path, header->dtype, header->shape, KN_NPY_LIMIT, error);
    if (bytes < 0 || !kn_check_data_size(source->path, bytes, source->size - offset, error))
        return NULL;
    KnArray *array = kn_array_new(header->dtype, header->shape);
    if (!(header->fortran_order ? read_fortran(source, offset, array, error)
                                : kn_source_read(source, offset, array->data, array->bytes, error)))
        return NULL;
    if (header->big_endian)
        kn_array_swap_bytes(array);
    if (array->dtype == KN_BOOL)
        kn_normalize_bools(array->data, array->bytes);
    return array;
}

KnArray *kn_read_npy(const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    KnSource *source = kn_source_open(path, error);
    Header header = {0};
    bool valid = source && check_version(source, error) && read_header(source, &header, error);
    return kn_scope_return(scope, valid ? read_data(source, &header, error) : NULL);
}
