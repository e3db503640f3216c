/// What the tests of module 14 share.
#pragma once

#include "compression.h"
#include "test.h"

/// An empty chain, to register children in.
KnModule *chain(void);

/// Linear(in, hidden) as "0", a ReLU, and a chain "2" that holds Linear(hidden, out), with no bias,
/// as "2.0". The model is the only owner of its layers.
KnModule *two_layers(int64_t in, int64_t hidden, int64_t out);

/// A Linear with copies of these values. `bias` may be NULL.
KnModule *linear_of(const KnTensor *weight, const KnTensor *bias);

/// A drawn vector of `count`, or NULL.
KnTensor *draw_bias(int64_t count);

/// A drawn shape of at most three dimensions, perhaps empty, that ends in `last`.
KnShape draw_rows_of(int64_t last);

/// Overwrites t with 9s, to show that nothing shares its memory. NULL is allowed.
void spoil(KnTensor *t);

/// A layer of that type, with that many buffers and no parameters.
void expect_frozen(const KnModule *layer, const char *type, int buffers);

/// Lets kernels use threads however little work they have.
void use_threads(int count);

/// Fails if the current scope holds more than `kept` bytes, and some for bookkeeping, beyond
/// `before`.
void expect_no_leftovers(int64_t before, int64_t kept);
