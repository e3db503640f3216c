/// An open file and its size: what every reader starts from. Knowing the size lets a reader check
/// a header's claims before it allocates anything.
///
///     KnSource *source = kn_source_open(path, error);
///     uint8_t magic[4];
///     if (!source || !kn_source_read(source, 0, magic, sizeof magic, error))
///         return NULL;
#pragma once

#include "error.h"
#include "formats/array.h"

/// A counted object (object.h) that closes the file when it goes.
typedef struct {
    KnObject object;
    char *path;
    int descriptor;
    int64_t size;
} KnSource;

/// NULL if the file is missing, unreadable or not a regular file.
KnSource *kn_source_open(const char *path, KnError *error);

/// Reads exactly `bytes` bytes from `offset` on. Safe to call from several threads.
bool kn_source_read(const KnSource *source, int64_t offset, void *buffer, size_t bytes,
                    KnError *error);

/// False, with an error, if the file ends before `header_end`.
bool kn_source_holds_header(const KnSource *source, int64_t header_end, KnError *error);

/// The bytes that a header's `shape` takes in `dtype`, or -1 with an error if that is over `limit`.
int64_t kn_claimed_bytes(const char *path, KnDType dtype, KnShape shape, int64_t limit,
                         KnError *error);

/// False, with an error, unless the `held` bytes after a header are the `claimed` ones exactly.
bool kn_check_data_size(const char *path, int64_t claimed, int64_t held, KnError *error);

/// The unsigned integer in the `count` bytes (at most 8) at `bytes`, least significant first.
uint64_t kn_little_endian(const uint8_t *bytes, int count);
