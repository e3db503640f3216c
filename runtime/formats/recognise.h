/// Names the files that people bring by mistake, for a reader that has found the wrong format:
///
///     if (memcmp(start, MAGIC, sizeof MAGIC) != 0)
///         return kn_wrong_format(path, "a .npy file", start, size, error);
#pragma once

#include <stddef.h>

#include "error.h"

/// How much of a file's start is worth looking at.
enum { KN_RECOGNISE_BYTES = 64 };

/// What a file that starts with these bytes is, with advice where there is some: "a Git LFS
/// pointer; fetch...". NULL if it is nothing known.
const char *kn_recognise(const void *start, size_t size);

/// Fills `error` with "is not `wanted`" and what the file is instead, or failing that its first
/// bytes. Returns false.
bool kn_wrong_format(const char *path, const char *wanted, const void *start, size_t size,
                     KnError *error);
