/// The small convolutional network that the course trains and times.
#pragma once

#include "convolution.h"

/// From images (N, 1, 28, 28) to scores (N, 10). Twice, a 3×3 convolution with padding 1, a ReLU
/// and a 2×2 max pool, with 16 and then 32 channels; then a linear layer. It is a Sequential, so
/// the first filters are the parameter "0.weight".
KnModule *cnn_new(void);
