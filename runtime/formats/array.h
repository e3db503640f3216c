/// A block of elements as a file holds it: what the readers return and the writers take.
#pragma once

#include "dtype.h"
#include "object.h"
#include "shape.h"

/// A counted object (object.h), so it goes when its scope closes.
typedef struct {
    KnObject object;
    KnDType dtype;
    KnShape shape;
    size_t bytes;
    void *data; ///< row-major, in this machine's byte order, on the CPU
} KnArray;

/// The bytes that `shape` takes in `dtype`, or -1 if a size is negative or the product overflows.
int64_t kn_array_bytes(KnDType dtype, KnShape shape);

/// A new array with uninitialised elements.
KnArray *kn_array_new(KnDType dtype, KnShape shape);

/// Reverses the bytes of each element: big-endian to little-endian, or back.
void kn_array_swap_bytes(KnArray *array);

/// Turns every byte that is not 0 into 1. A file may hold anything where it says bool.
void kn_normalize_bools(void *bools, size_t count);
