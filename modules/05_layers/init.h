/// Starting values for weights. Like torch.nn.init, whose names end in an underscore.
///
///     kn_init_kaiming_normal(kn_get_parameter(model, "0.weight"), 0, KN_FAN_IN);
///
/// Each kn_init_ function overwrites the elements of `t`, on whatever device it is, and returns t.
/// It records nothing, even for a leaf. It reserves its draws from the default generator, as
/// kn_rand does, and fails unless t is float32 and contiguous.
#pragma once

#include "tensor.h"

// Exercise: random

/// Uniform between `low` and `high`. Fails unless low <= high.
KnTensor *kn_init_uniform(KnTensor *t, float low, float high);

/// Normal, with this mean and standard deviation. Fails unless std >= 0.
KnTensor *kn_init_normal(KnTensor *t, float mean, float std);

// Exercise: scaled

typedef enum {
    KN_FAN_IN,  ///< how many weights meet in one output
    KN_FAN_OUT, ///< how many weights leave one input
} KnFanMode;

/// The fan of a weight of shape (out, in), or of a convolution's (out, in, height, width, ...), in
/// which each position of the window counts.
///
/// Fails, with the shape in the message, if it has fewer than two dimensions. So do the four
/// functions below. They draw with mean 0, and accept a weight with no elements.
int64_t kn_fan(KnShape shape, KnFanMode mode);

/// Variance gain² × 2 / (fan in + fan out). `gain` is not negative; PyTorch's default is 1.
KnTensor *kn_init_xavier_uniform(KnTensor *t, float gain);
KnTensor *kn_init_xavier_normal(KnTensor *t, float gain);

/// Variance 2 / ((1 + slope²) × fan), for a layer followed by a ReLU that has this slope below
/// zero. PyTorch's defaults are 0, the plain ReLU, and KN_FAN_IN.
KnTensor *kn_init_kaiming_uniform(KnTensor *t, float slope, KnFanMode mode);
KnTensor *kn_init_kaiming_normal(KnTensor *t, float slope, KnFanMode mode);
