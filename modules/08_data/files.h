/// Datasets to classify, from what the readers in runtime/formats/ return. Include data.h.
///
/// Each is a tensor dataset on the CPU whose y is an int64 vector of class numbers. A bad file
/// gives NULL, with `error` filled as by kn_file_error. Either way, nothing else stays in memory.
#pragma once

#include "dataset.h"
#include "formats/cifar.h"
#include "formats/csv.h"
#include "formats/idx.h"
#include "formats/npy.h"

// Exercise: files

/// A CPU tensor with the array's shape and dtype, and a copy of its elements.
KnTensor *kn_from_array(const KnArray *array);

/// The rows of a table from kn_read_csv. x is (N, features), with NaN for each missing value.
KnDataset *kn_table_dataset(const KnTable *table);

/// The images of `count` CIFAR-10 batch files, one file after another, kept as uint8.
///
/// `count` is 1 or more. The error is the reader's, for the first bad file.
KnDataset *kn_read_cifar10_dataset(const char *const *paths, int count, KnError *error);

// Exercise: labelled

/// The examples in one file and their labels in another. A path that ends in ".npy" is read as
/// NumPy's format, and any other as IDX.
///
/// Examples of uint8 are kept so, and any other dtype becomes float32. (N) and (N, H, W) gain a
/// channel, as (N, 1) and (N, 1, H, W). Any other shape is taken to be (N, C, ...) already.
///
/// x is read and checked first, so if both files are bad, the error is x's. Beyond the readers' own
/// errors, there are these:
///   - The error names x_path if that array is a scalar, has no elements or is float16.
///   - Otherwise it names y_path if that array is float16, if its shape is neither (N) nor (N, 1),
///     or if a label is not a whole number from 0 to n_classes - 1. It gives N or that label.
KnDataset *kn_read_dataset(const char *x_path, const char *y_path, int n_classes, KnError *error);
