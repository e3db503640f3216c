/// The stretch exercises' measurements. 10_convolution_nd.py makes the same ones in PyTorch.
#pragma once

#include <stdint.h>

/// Times both passes of convolutions and poolings with one axis and with three.
void measure_n_dimensions(void);

/// `make costs MODULE=10 STEPS=n`: trains a network of each kind, and returns main's exit status.
int train_in_n_dimensions(int64_t steps);
