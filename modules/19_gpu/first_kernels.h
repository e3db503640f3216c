/// The two halves of every GPU program: moving data there and back, and a kernel.
#pragma once

#include "cuda/kernel.h"

KN_C_BEGIN

// Exercise: transfers

/// A new block on the CUDA device that holds a copy of the host's `count` floats. The caller frees
/// it with kn_device_free. With a count of 0, `values` may be NULL.
float *kn_upload(const float *values, int64_t count);

/// Copies `count` floats from `block`, which is on the CUDA device, to the host's `values`, and
/// then frees the block.
void kn_download_and_free(float *values, float *block, int64_t count);

// Exercise: vector_add

/// Launches one kernel, with `blocks` blocks of `threads` threads, that sets out[i] = a[i] + b[i]
/// for each i below `count`. All three are on the device, and `out` may be `a` or `b`.
///
/// The grid may have more threads than there are elements, or far fewer. `blocks` is at least 1,
/// and `threads` from 1 to 1024.
void kn_vector_add_on(float *out, const float *a, const float *b, int64_t count, int blocks,
                      int threads);

// Exercise: round_trip

/// The same sum for three arrays on the host, computed on the device with a grid of your choice.
/// `count` may be 0. It waits for the device at most once, and leaves nothing allocated.
void kn_vector_add(float *out, const float *a, const float *b, int64_t count);

KN_C_END
