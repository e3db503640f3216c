/// The yardstick for module 19's products. Nothing else in Kindling links cuBLAS.
#pragma once

#include "cuda_product.h"

KN_C_BEGIN

/// cuBLAS's product, with float32 sums and without TF32. p has no batch and no bias, and does not
/// accumulate. Its c is row-major, and its a and b have contiguous rows or contiguous columns.
void cublas_gemm(const KnCudaProduct *p);

KN_C_END
