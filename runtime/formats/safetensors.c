// The reader. safetensors_layout.h shows what a file looks like.
#include "formats/safetensors.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "formats/safetensors_layout.h"
#include "formats/source.h"
#include "memory.h"

struct KnSafetensors {
    KnObject object;
    KnSource *source;
    json_t *header;       // owns every name and metadata string
    KnFileEntry *entries; // sorted by name
    int count;
    int64_t data_offset;
};

const char *kn_safetensors_dtype_name(KnDType dtype) {
    static const char *const names[KN_DTYPE_COUNT] = {
        [KN_FLOAT32] = "F32", [KN_FLOAT64] = "F64", [KN_FLOAT16] = "F16", [KN_BFLOAT16] = "BF16",
        [KN_INT64] = "I64",   [KN_INT32] = "I32",   [KN_INT16] = "I16",   [KN_INT8] = "I8",
        [KN_UINT8] = "U8",    [KN_BOOL] = "BOOL"};
    return names[dtype];
}

static void destroy_file(void *object) {
    KnSafetensors *file = object;
    kn_release(file->source);
    json_decref(file->header);
    kn_free(file->entries);
}

// There is no magic number, but the header must start with '{'.
static bool check_start(const KnSource *source, KnError *error) {
    enum { BRACE_AT = KN_SAFETENSORS_LENGTH_BYTES };
    bool small_length = kn_little_endian(source->start, BRACE_AT) <= UINT32_MAX;
    bool brace = source->size <= BRACE_AT || source->start[BRACE_AT] == '{';
    if (!brace || (!small_length && kn_recognise(source->start, source->start_size)))
        return kn_source_is_not(source, "a safetensors file", error);
    return kn_source_holds_header(source, BRACE_AT, error);
}

static bool read_header(KnSafetensors *file, KnError *error) {
    uint64_t length = kn_little_endian(file->source->start, KN_SAFETENSORS_LENGTH_BYTES);
    const char *text = kn_source_header(file->source, KN_SAFETENSORS_LENGTH_BYTES, length,
                                        KN_SAFETENSORS_HEADER_LIMIT, error);
    if (!text)
        return false;
    file->data_offset = KN_SAFETENSORS_LENGTH_BYTES + (int64_t)length;
    json_error_t problem;
    file->header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem);
    return file->header ||
           kn_file_error(error, file->source->path, "its JSON header is malformed at byte %d: %s",
                         problem.position, problem.text);
}

static bool check_metadata(const KnSafetensors *file, KnError *error) {
    json_t *metadata = json_object_get(file->header, KN_SAFETENSORS_METADATA), *value;
    if (!metadata || json_is_null(metadata))
        return true;
    if (!json_is_object(metadata))
        return kn_file_error(error, file->source->path, "its metadata is not a JSON object");
    const char *key;
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value))
            return kn_file_error(error, file->source->path, "its metadata '%.100s' is not a string",
                                 key);
    }
    return true;
}

// How an error about one tensor starts.
#define ENTRY "tensor '%.100s' "

static bool parse_dtype(KnFileEntry *entry, const json_t *json, const char *path, KnError *error) {
    const char *name = json_string_value(json);
    if (!name)
        return kn_file_error(error, path, ENTRY "has no dtype", entry->name);
    for (int dtype = 0; dtype < KN_DTYPE_COUNT; dtype++)
        if (strcmp(name, kn_safetensors_dtype_name(dtype)) == 0) {
            entry->dtype = dtype;
            return true;
        }
    return kn_file_error(error, path, ENTRY "has the unsupported dtype %.20s", entry->name, name);
}

// -1 for anything but an integer that is 0 or more.
static int64_t whole_number(const json_t *json) {
    return json_is_integer(json) && json_integer_value(json) >= 0 ? json_integer_value(json) : -1;
}

static bool parse_shape(KnFileEntry *entry, const json_t *json, const char *path, KnError *error) {
    if (!json_is_array(json))
        return kn_file_error(error, path, ENTRY "has no shape", entry->name);
    if (json_array_size(json) > KN_MAX_DIMS)
        return kn_file_error(error, path, ENTRY "has %zu dimensions, and the limit is %d",
                             entry->name, json_array_size(json), KN_MAX_DIMS);
    entry->shape.ndim = (int)json_array_size(json);
    for (int d = 0; d < entry->shape.ndim; d++) {
        entry->shape.size[d] = whole_number(json_array_get(json, d));
        if (entry->shape.size[d] < 0)
            return kn_file_error(error, path,
                                 ENTRY "has a size that is not a whole number, in dimension %d",
                                 entry->name, d);
    }
    return kn_array_bytes(entry->dtype, entry->shape) >= 0 ||
           kn_file_error(error, path, ENTRY "has the shape %s, whose size overflows", entry->name,
                         kn_shape_text(entry->shape).text);
}

static bool parse_offsets(KnFileEntry *entry, const json_t *json, const char *path,
                          KnError *error) {
    int64_t begin = whole_number(json_array_get(json, 0)),
            end = whole_number(json_array_get(json, 1));
    if (json_array_size(json) != 2 || begin < 0 || end < begin)
        return kn_file_error(error, path,
                             ENTRY "needs data_offsets [begin, end] with 0 <= begin <= end",
                             entry->name);
    entry->offset = begin;
    entry->bytes = kn_array_bytes(entry->dtype, entry->shape);
    return entry->bytes == (size_t)(end - begin) ||
           kn_file_error(error, path,
                         ENTRY "is %s %s, which takes %zu bytes, but its offsets span %lld",
                         entry->name, kn_dtype_name(entry->dtype), kn_shape_text(entry->shape).text,
                         entry->bytes, (long long)(end - begin));
}

static bool parse_entries(KnSafetensors *file, KnError *error) {
    file->entries = kn_alloc(json_object_size(file->header) * sizeof *file->entries);
    const char *path = file->source->path, *name;
    json_t *json;
    json_object_foreach(file->header, name, json) {
        if (strcmp(name, KN_SAFETENSORS_METADATA) == 0)
            continue;
        KnFileEntry entry = {.name = name};
        if (!parse_dtype(&entry, json_object_get(json, "dtype"), path, error) ||
            !parse_shape(&entry, json_object_get(json, "shape"), path, error) ||
            !parse_offsets(&entry, json_object_get(json, "data_offsets"), path, error))
            return false;
        file->entries[file->count++] = entry;
    }
    return true;
}

// An empty tensor comes before the one that starts at the same place.
static int by_offset(const void *left, const void *right) {
    const KnFileEntry *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const KnFileEntry *)left)->name, ((const KnFileEntry *)right)->name);
}

// The tensors must cover the data exactly. Then no byte is hidden, and none is loaded twice.
static bool check_tiling(KnSafetensors *file, KnError *error) {
    qsort(file->entries, file->count, sizeof *file->entries, by_offset);
    int64_t end = 0;
    for (int i = 0; i < file->count; i++) {
        const KnFileEntry *entry = &file->entries[i];
        if (entry->offset != end)
            return kn_file_error(error, file->source->path,
                                 ENTRY "%s: it starts at byte %lld of the data, not at %lld",
                                 entry->name,
                                 entry->offset < end ? "overlaps another" : "follows a gap",
                                 (long long)entry->offset, (long long)end);
        end += (int64_t)entry->bytes;
    }
    return kn_check_data_size(file->source->path, end, file->source->size - file->data_offset,
                              error);
}

static KnSafetensors *open_source(KnSource *source, KnError *error) {
    KnSafetensors *file = kn_object_new(sizeof *file, destroy_file);
    file->source = kn_retain(source);
    if (!check_start(source, error) || !read_header(file, error) || !check_metadata(file, error) ||
        !parse_entries(file, error) || !check_tiling(file, error))
        return NULL;
    qsort(file->entries, file->count, sizeof *file->entries, by_name);
    return file;
}

KnSafetensors *kn_safetensors_open(const char *path, KnError *error) {
    KnScope scope = kn_scope_open();
    KnSource *source = kn_source_open(path, error);
    return kn_scope_return(scope, source ? open_source(source, error) : NULL);
}

int kn_safetensors_count(const KnSafetensors *file) {
    return file->count;
}

const KnFileEntry *kn_safetensors_entry(const KnSafetensors *file, int index) {
    kn_require(index >= 0 && index < file->count, "safetensors_entry",
               "index %d is out of range for %d tensors", index, file->count);
    return &file->entries[index];
}

const KnFileEntry *kn_safetensors_find(const KnSafetensors *file, const char *name) {
    return bsearch(&(KnFileEntry){.name = name}, file->entries, file->count, sizeof *file->entries,
                   by_name);
}

bool kn_safetensors_read(const KnSafetensors *file, const KnFileEntry *entry, void *buffer,
                         KnError *error) {
    if (!kn_source_read(file->source, file->data_offset + entry->offset, buffer, entry->bytes,
                        error))
        return false;
    if (entry->dtype == KN_BOOL)
        kn_normalize_bools(buffer, entry->bytes);
    return true;
}

const char *kn_safetensors_metadata(const KnSafetensors *file, const char *key) {
    return json_string_value(
        json_object_get(json_object_get(file->header, KN_SAFETENSORS_METADATA), key));
}
