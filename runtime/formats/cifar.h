/// One batch file of CIFAR-10's binary version: data_batch_1.bin to 5, or test_batch.bin.
///
///     KnArray *images, *labels;
///     KnError error;
///     if (!kn_read_cifar10("test_batch.bin", &images, &labels, &error))
///         fprintf(stderr, "%s\n", error.message);
#pragma once

#include "error.h"
#include "formats/array.h"

/// The most images in one file. The whole data set has 60,000.
enum { KN_CIFAR_LIMIT = 300000 };

/// Sets `images` to (N, 3, 32, 32) uint8, in red, green and blue planes, and `labels` to (N) uint8,
/// each 0 to 9. For a bad file it sets both to NULL and returns false.
bool kn_read_cifar10(const char *path, KnArray **images, KnArray **labels, KnError *error);
