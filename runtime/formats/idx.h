/// IDX files, the format of MNIST and Fashion-MNIST, plain or compressed with gzip.
///
///     KnError error;
///     KnArray *images = kn_read_idx("train-images-idx3-ubyte.gz", &error);   // (60000, 28, 28)
#pragma once

#include "error.h"
#include "formats/array.h"

/// The most bytes of data, after decompression.
#define KN_IDX_LIMIT ((int64_t)1 << 30)

/// The file's array: uint8, int8, int16, int32, float32 or float64. NULL for a bad file.
KnArray *kn_read_idx(const char *path, KnError *error);
