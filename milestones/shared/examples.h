/// Labelled examples as the runtime's readers give them. No module's code touches these, so a gate
/// that is worked out from them can be trusted.
#pragma once

#include "formats/array.h"
#include "runtime.h"

typedef struct {
    KnArray *x;       ///< (count, ...): float32, or uint8 pixels; images are (count, 1, H, W)
    KnArray *y;       ///< (count), of any integer type
    int64_t *numbers; ///< (count): each one's place in its file, from 0; NULL if all are there
} Examples;

typedef struct {
    Examples train, test;
    int n_classes;
    const char *const *class_names;
} Task;

int64_t count_of(Examples examples);
int label_of(Examples examples, int64_t i);

/// Holds a drawn fifth of `all` out as the test set, in which each class keeps its share.
Task hold_out_a_fifth(Examples all, int n_classes, const char *const *class_names, uint64_t seed);

/// Fashion-MNIST, downloaded first if it must be. Exits if it cannot be had.
Task fashion_mnist(void);
