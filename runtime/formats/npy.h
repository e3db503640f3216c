/// NumPy's .npy files, as np.save writes them.
///
///     KnError error;
///     KnArray *table = kn_read_npy("table.npy", &error);
#pragma once

#include "error.h"
#include "formats/array.h"

/// The most bytes of data in one file.
#define KN_NPY_LIMIT ((int64_t)1 << 31)

/// The file's array, row-major and in this machine's byte order however it was saved. Any KnDType
/// but bfloat16, which NumPy lacks. NULL for a bad file or another dtype.
KnArray *kn_read_npy(const char *path, KnError *error);
