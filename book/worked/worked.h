/// Proves a page's worked numbers. book/worked/NAME.c defines `work`, which computes them with the
/// reference framework and quotes the sentences of book/NAME.md in which they stand:
///
///     says("At x = log 3 it is %.2f", kn_sigmoid_value(logf(3)));
///     says("the probabilities are (%s)", elements(kn_softmax(x, 0), "%.3f", ", "));
///
/// The page's listings stand in the same file, where `work` runs them. `make worked` runs these
/// programs under the sanitizers.
#pragma once

#include "tensor.h"

void work(void);

/// Reports a failure unless the page has this text. Any run of white space matches any other.
KN_PRINTF(1) void says(const char *format, ...);

/// Stops the program unless a claim that the page makes in words is true.
#define HOLDS(claim) kn_require(claim, "worked", "%s:%d: not true: %s", __FILE__, __LINE__, #claim)

/// A float32 tensor of these values that requires a gradient.
KnTensor *leaf(const float *values, KnShape shape);

/// t's elements in row-major order, each as a double in `format`, with no sign on a zero.
const char *elements(const KnTensor *t, const char *format, const char *separator);

/// Integers, such as strides or tokens, with ", " between them.
const char *integers(const int64_t *values, int count);
