/// The chapter's kernels, which need a .cu file. Each array is on the device.
#pragma once

#include "cuda_grid.h"

KN_C_BEGIN

void launch_halve(float *x, int64_t n);

/// One round of a sum by shuffles, on the KN_WARP floats of `v`.
void launch_round(float *v, int d);

/// Writes into each element the number of the thread that KN_FOR_GRID gives it to.
void launch_deal(float *takers, int64_t n, int blocks, int threads);

KN_C_END
