/// The rungs of the matrix product.
#pragma once

#include "matrix.h"
#include "parallel.h"

// Exercise: gemm

enum { KN_PANEL_DEPTH = 256 };

/// c = alpha a b, or c += alpha a b, on the calling thread, for any strides and any sizes, 0 too.
/// It allocates nothing, so a kernel may call it on small blocks, from inside a parallel block.
void kn_gemm(KnMatrix c, KnMatrix a, KnMatrix b, float alpha, bool accumulate);
