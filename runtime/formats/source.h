/// An open file and its size: what every reader starts from. Knowing the size lets a reader check
/// a header's claims before it allocates anything.
///
///     KnSource *source = kn_source_open(path, error);
///     if (!source || !kn_source_holds_header(source, sizeof header, error) ||
///         !kn_source_read(source, 0, &header, sizeof header, error))
///         return NULL;
#pragma once

#include "error.h"
#include "formats/array.h"
#include "formats/recognise.h"

/// A counted object (object.h) that closes the file when it goes.
typedef struct {
    KnObject object;
    char *path;
    int descriptor;
    int64_t size;
    uint8_t start[KN_RECOGNISE_BYTES]; ///< the file's first bytes, then zeros if it is shorter
    size_t start_size;
} KnSource;

/// NULL if the file is missing, unreadable or not a regular file.
KnSource *kn_source_open(const char *path, KnError *error);

/// Reads exactly `bytes` bytes from `offset` on. Safe to call from several threads.
bool kn_source_read(const KnSource *source, int64_t offset, void *buffer, size_t bytes,
                    KnError *error);

/// kn_source_read into a new uint8 array, with a NUL after its end. The bytes must be in the file.
KnArray *kn_source_text(const KnSource *source, int64_t offset, int64_t bytes, KnError *error);

/// The text of a header that claims to have `length` bytes from `offset` on, valid until the scope
/// closes. NULL if the length is over `limit` or the file is too short.
const char *kn_source_header(const KnSource *source, int64_t offset, uint64_t length, int64_t limit,
                             KnError *error);

/// Fills `error` for a file of `size` bytes whose header needs `needed`, and returns false.
bool kn_truncated_header(const char *path, int64_t size, int64_t needed, KnError *error);

/// False, with an error, if the file ends before `header_end`.
bool kn_source_holds_header(const KnSource *source, int64_t header_end, KnError *error);

/// kn_wrong_format (recognise.h) for this file.
bool kn_source_is_not(const KnSource *source, const char *wanted, KnError *error);

/// The bytes that a header's `shape` takes in `dtype`, or -1 with an error if that is over `limit`.
int64_t kn_claimed_bytes(const char *path, KnDType dtype, KnShape shape, int64_t limit,
                         KnError *error);

/// False, with an error, unless the `held` bytes after a header are the `claimed` ones exactly.
bool kn_check_data_size(const char *path, int64_t claimed, int64_t held, KnError *error);

/// The unsigned integer in the `count` bytes (at most 8) at `bytes`, least significant first.
uint64_t kn_little_endian(const uint8_t *bytes, int count);
