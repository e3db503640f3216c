/// What the fuzz targets share. Each NAME_fuzz.c hands libFuzzer's input to one reader:
///
///     int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
///         return fuzz_reader(read_npy, data, size);
///     }
#pragma once

#include <stdint.h>

#include "error.h"
#include "formats/array.h"

typedef bool FuzzReader(const char *path, KnError *error);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/// Puts the input in a file and reads it. Aborts on a leak, or an error that does not name the
/// file.
int fuzz_reader(FuzzReader *read, const uint8_t *data, size_t size);

/// Whether there is an array. Aborts if its size and shape disagree, or a bool is not 0 or 1.
bool fuzz_check_array(const KnArray *array);
