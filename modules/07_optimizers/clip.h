/// Gradient clipping: a limit on how far one bad batch can throw the parameters. Call it between
/// kn_backward and kn_step.
#pragma once

#include "groups.h"

// Exercise: clip

/// Kernel: adds the squares of x's elements to `total`, a float64 scalar. x is float32 and
/// contiguous, at any offset. It squares and adds in double, so no finite x overflows.
void kn_add_squares_cpu(KnTensor *total, const KnTensor *x);
KN_KERNEL(add_squares);

/// Shortens the gradients to a norm of at most `max_norm`, and returns the norm that they had.
/// Like torch.nn.utils.clip_grad_norm_.
///
/// The norm is that of all the gradients as one long vector. They are on one device. Parameters
/// with no `grad` are skipped, and with none left the norm is 0. If max_norm / (norm + 1e-6) is
/// below 1, every gradient is multiplied by it in place; no gradient is ever copied. So a
/// `max_norm` of INFINITY only measures.
///
/// If the norm is NaN or infinite, the gradients are left as they are (PyTorch spoils them all),
/// and the caller should not step.
///
/// Fails as kn_check_parameters does, or unless max_norm > 0.
double kn_clip_grad_norm(KnTensors parameters, double max_norm);
