/// safetensors files: named arrays and a few strings. Checkpoints and published weights use them.
///
/// Opening reads and checks the header only. Each tensor then goes straight into memory that you
/// give, so loading a model takes no more memory than the model:
///
///     KnSafetensors *file = kn_safetensors_open("model.safetensors", &error);
///     const KnFileEntry *entry = file ? kn_safetensors_find(file, "wte.weight") : NULL;
///     if (entry && entry->bytes == bytes)
///         loaded = kn_safetensors_read(file, entry, weights, &error);
///
/// Writing takes everything at once:
///
///     KnFileEntry entries[] = {{.name = "w", .dtype = KN_FLOAT32, .shape = shape, .data =
///     weights}}; KnMetadata metadata[] = {{"step", "100"}}; saved =
///     kn_safetensors_write("run.safetensors", entries, 1, metadata, 1, &error);
#pragma once

#include "error.h"
#include "formats/array.h"

/// The most bytes of JSON in a header. A tensor takes about a hundred.
enum { KN_SAFETENSORS_HEADER_LIMIT = 8 << 20 };

/// One tensor of a file.
typedef struct {
    const char *name;
    KnDType dtype;
    KnShape shape;
    const void *data; ///< for writing: row-major, on the CPU. NULL in an open file's entries
    size_t bytes;     ///< in an open file: the size of the data. The writer ignores it
    int64_t offset;   ///< in an open file: its place in the data. The writer ignores it
} KnFileEntry;

typedef struct {
    const char *key, *value;
} KnMetadata;

/// A counted object (object.h) that closes the file when it goes. Its entries and strings live as
/// long as it does.
typedef struct KnSafetensors KnSafetensors;

/// NULL for a bad file, or one with a dtype that is no KnDType or more than KN_MAX_DIMS dimensions.
KnSafetensors *kn_safetensors_open(const char *path, KnError *error);

/// How many tensors there are.
int kn_safetensors_count(const KnSafetensors *file);

/// Tensor number `index`, from 0, in strcmp's order of names.
const KnFileEntry *kn_safetensors_entry(const KnSafetensors *file, int index);

/// The tensor called `name`, or NULL.
const KnFileEntry *kn_safetensors_find(const KnSafetensors *file, const char *name);

/// Reads one of the file's tensors into `buffer`, which has room for entry->bytes. Bools arrive as
/// 0 or 1. Fails only if the disk does, or the file was cut short since it was opened.
bool kn_safetensors_read(const KnSafetensors *file, const KnFileEntry *entry, void *buffer,
                         KnError *error);

/// The string stored under `key` in the file's metadata, or NULL.
const char *kn_safetensors_metadata(const KnSafetensors *file, const char *key);

/// Creates or replaces `path` all at once, as kn_write_file does. The same tensors and metadata
/// give the same bytes, in whatever order they are listed. Either list may be NULL with a count
/// of 0. Refuses a name or key that is repeated or not UTF-8, and the names "" and "__metadata__".
bool kn_safetensors_write(const char *path, const KnFileEntry *entries, int entry_count,
                          const KnMetadata *metadata, int metadata_count, KnError *error);
