/// Whole files: read one, make its folder, replace it safely.
///
///     KnError error;
///     KnArray *text = kn_read_file("notes.txt", 1 << 20, &error);
///     if (!text || !kn_make_folders("out/copies", &error) ||
///         !kn_write_file("out/copies/notes.txt", text->data, text->bytes, &error))
///         fprintf(stderr, "%s\n", error.message);
#pragma once

#include "error.h"
#include "formats/array.h"

/// The file's bytes as a uint8 array of shape (size). A NUL follows the last one and is not
/// counted, so `data` can be used as text. NULL if the file is missing, unreadable, not a regular
/// file, or larger than `limit` bytes.
KnArray *kn_read_file(const char *path, int64_t limit, KnError *error);

/// Makes a folder and any missing ones above it, like `mkdir -p`.
bool kn_make_folders(const char *path, KnError *error);

/// Creates or replaces a file, all at once: after a failure, a full disk or a kill at any moment,
/// `path` holds either the whole old file or the whole new one. Its folder must exist.
///
/// The bytes go first to `path` + KN_PARTIAL_SUFFIX. A kill leaves that one file behind, and the
/// next write takes it over. A symbolic link is followed, and the old permissions are kept.
bool kn_write_file(const char *path, const void *data, size_t bytes, KnError *error);

#define KN_PARTIAL_SUFFIX ".kindling-partial"

typedef struct {
    const void *data;
    size_t bytes;
} KnBytes;

/// kn_write_file for contents that lie in `count` places, written in order without a copy.
bool kn_write_file_parts(const char *path, const KnBytes *parts, int count, KnError *error);
