/// Mixed precision. Tensor cores multiply bfloat16 many times faster than float32, and every other
/// kernel has half the bytes to move. But a small update would be lost in bfloat16's eight bits, so
/// the weights and their gradients stay float32, and the products use copies.
///
///     bool before = kn_autocast(true);
///     kn_backward(kn_cross_entropy(kn_forward(model, x), y));
///     kn_autocast(before);
///     kn_step(optimizer);
///
/// Activations are bfloat16 where the ops that make them follow runtime/precision.h, as the
/// reference's do. The chapter lists the lines to change in your own.
#pragma once

#include "cuda/kernel.h"

KN_C_BEGIN

#include "linear.h"

// Exercise: autocast

/// Turns mixed precision on or off, and returns whether it was on. It is on exactly when
/// kn_activation_dtype(KN_CUDA) is bfloat16. Like torch.autocast, but leave it on for the backward
/// pass. Either way, it lets go of all the copies that kn_narrowed has kept.
bool kn_autocast(bool enabled);

/// `t`, which is on KN_CUDA, in bfloat16 and with its shape: an alias if it is that already. The
/// result is for reading only. Its memory is marked as read with kn_cuda_touch.
///
/// With `keep`, it casts t's whole storage and keeps that copy. Until the storage's version or
/// kn_cuda_era() changes, every call for a view of that storage, with `keep` or without, gives the
/// same view of the copy and launches nothing. It keeps at most one copy for each storage.
KnTensor *kn_narrowed(const KnTensor *t, bool keep);

/// With autocast on, keeps a copy of each of `parameters` that has two dimensions or more. A step
/// that starts with this has its casts side by side, where batched.h makes one launch of them.
void kn_narrow_weights(KnTensors parameters);

// Exercise: mixed_products

/// CUDA twins. With autocast on, they pass both factors through kn_narrowed, which keeps the weight
/// of a linear layer and nothing else. The product is left to the next function in the table.
void kn_mixed_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
KN_BELOW(mixed_matmul);

void kn_mixed_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias);
KN_BELOW(mixed_linear);

KN_C_END
