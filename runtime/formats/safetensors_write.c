// The writer. safetensors_layout.h shows what a file looks like.
#include "formats/safetensors.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "formats/file.h"
#include "formats/safetensors_layout.h"
#include "memory.h"

enum { WIDEST_ELEMENT = 8, JSON_STYLE = JSON_COMPACT | JSON_SORT_KEYS };

// Widest elements first, so that every tensor is aligned for readers that map the file.
static int by_width_then_name(const void *left, const void *right) {
    const KnFileEntry *a = left, *b = right;
    int narrower = (int)kn_dtype_size(b->dtype) - (int)kn_dtype_size(a->dtype);
    return narrower ? narrower : strcmp(a->name, b->name);
}

// A sorted copy of the entries with their sizes and offsets, for the caller to free.
static KnFileEntry *lay_out(const KnFileEntry *entries, int count) {
    for (int i = 0; i < count; i++) {
        int64_t bytes = kn_array_bytes(entries[i].dtype, entries[i].shape);
        kn_require(entries[i].name && (bytes == 0 || (bytes > 0 && entries[i].data)),
                   "safetensors_write", "entry %d needs a name, a valid shape and data", i);
    }
    KnFileEntry *placed = kn_memdup(entries, count * sizeof *entries);
    qsort(placed, count, sizeof *placed, by_width_then_name);
    for (int i = 0; i < count; i++) {
        placed[i].bytes = kn_array_bytes(placed[i].dtype, placed[i].shape);
        placed[i].offset = i ? placed[i - 1].offset + (int64_t)placed[i - 1].bytes : 0;
    }
    return placed;
}

static json_t *describe(const KnFileEntry *entry) {
    json_t *shape = json_array();
    for (int d = 0; d < entry->shape.ndim; d++)
        json_array_append_new(shape, json_integer(entry->shape.size[d]));
    json_int_t begin = entry->offset, end = begin + (json_int_t)entry->bytes;
    return json_pack("{s:s, s:o, s:[II]}", "dtype", kn_safetensors_dtype_name(entry->dtype),
                     "shape", shape, "data_offsets", begin, end);
}

// Adds `value`, which it takes over, under a new key. Returns what was wrong, or NULL.
static const char *add(json_t *object, const char *key, json_t *value) {
    bool repeated = json_object_get(object, key) != NULL;
    if (json_object_set_new(object, key, value) != 0)
        return "is not valid UTF-8";
    return repeated ? "is given twice" : NULL;
}

static bool add_entries(json_t *header, const KnFileEntry *entries, int count, const char *path,
                        KnError *error) {
    for (int i = 0; i < count; i++) {
        const char *name = entries[i].name;
        bool allowed = *name && strcmp(name, KN_SAFETENSORS_METADATA) != 0;
        const char *problem = allowed ? add(header, name, describe(&entries[i])) : "is not allowed";
        if (problem)
            return kn_file_error(error, path, "cannot write: the tensor name '%.100s' %s", name,
                                 problem);
    }
    return true;
}

static bool add_metadata(json_t *header, const KnMetadata *metadata, int count, const char *path,
                         KnError *error) {
    if (count == 0)
        return true;
    json_t *strings = json_object();
    json_object_set_new(header, KN_SAFETENSORS_METADATA, strings);
    for (int i = 0; i < count; i++) {
        const char *problem = add(strings, metadata[i].key, json_string(metadata[i].value));
        if (problem)
            return kn_file_error(error, path, "cannot write: the metadata '%.100s' %s",
                                 metadata[i].key, problem);
    }
    return true;
}

// The header's length, and the header padded with spaces so that the data is aligned. The caller
// frees it.
static KnBytes serialise(const json_t *header) {
    size_t unpadded = json_dumpb(header, NULL, 0, JSON_STYLE);
    uint64_t length = (unpadded + WIDEST_ELEMENT - 1) / WIDEST_ELEMENT * WIDEST_ELEMENT;
    char *bytes = kn_alloc(sizeof length + length);
    memcpy(bytes, &length, sizeof length);
    memset(bytes + sizeof length, ' ', length);
    json_dumpb(header, bytes + sizeof length, length, JSON_STYLE);
    return (KnBytes){bytes, sizeof length + length};
}

static bool write_parts(const char *path, const json_t *header, const KnFileEntry *placed,
                        int count, KnError *error) {
    KnBytes *parts = kn_alloc((count + 1) * sizeof *parts);
    parts[0] = serialise(header);
    for (int i = 0; i < count; i++)
        parts[i + 1] = (KnBytes){placed[i].data, placed[i].bytes};
    size_t length = parts[0].bytes - KN_SAFETENSORS_LENGTH_BYTES;
    bool written =
        length <= KN_SAFETENSORS_HEADER_LIMIT
            ? kn_write_file_parts(path, parts, count + 1, error)
            : kn_file_error(error, path,
                            "cannot write: a header of %zu bytes is over the limit of %d", length,
                            KN_SAFETENSORS_HEADER_LIMIT);
    kn_free((void *)parts[0].data);
    kn_free(parts);
    return written;
}

bool kn_safetensors_write(const char *path, const KnFileEntry *entries, int entry_count,
                          const KnMetadata *metadata, int metadata_count, KnError *error) {
    KnFileEntry *placed = lay_out(entries, entry_count);
    json_t *header = json_object();
    bool written = add_entries(header, placed, entry_count, path, error) &&
                   add_metadata(header, metadata, metadata_count, path, error) &&
                   write_parts(path, header, placed, entry_count, error);
    json_decref(header);
    kn_free(placed);
    return written;
}
