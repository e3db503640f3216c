/// The product of a quantised x and a packed weight (quantize.h) that have the same blocks:
///
///     out[r][j] = bias[j] + the sum over blocks b of  x's scale[r][b] × w's scale[j][b] × dot
///
/// where `dot` is the block's sum of x's code × w's code, added up exactly, in integers. The rest
/// is float32, in any order.
#pragma once

#include "int8_dot.h"
#include "parallel.h"
#include "quantize.h"

/// All the rows of x, and one panel of the weight. Borrowed memory.
typedef struct {
    float *out;            ///< element (r, j) is out[r * out_stride + j]
    int64_t out_stride;    ///< at least `columns`
    int64_t rows, columns; ///< rows >= 0, and columns is from 1 to KN_PANEL: no others are written
    int64_t n, block;      ///< the length of a row and of a block, both multiples of 4, from 4 up
    const int8_t *x;       ///< (rows, n)
    const float *x_scales; ///< (rows, blocks)
    const int32_t *starts; ///< (rows, blocks): kn_dot_start of each block of x
    const int8_t *w;       ///< (n / 4, KN_PANEL, 4)
    const float *w_scales; ///< (blocks, KN_PANEL)
    const float *bias;     ///< (columns), or NULL
} KnInt8Panel;

// Exercise: int8_plain

/// The product, in plain loops. It does not read `starts`.
void kn_int8_panel_plain(const KnInt8Panel *p);

// Exercise: int8_tile

/// The product, with kn_dot4, and as many as KN_INT8_ROWS rows at a time. Each `dot` begins at its
/// entry of `starts`, on every processor, so adding 1 to that entry adds 1 to the `dot`.
void kn_int8_panel(const KnInt8Panel *p);

// Exercise: int8_matmul

/// Kernel: the whole product. As in module 12, it asks kn_threads_for, with its own estimate of the
/// work, and the threads that it is given share the panels with kn_my_share.
///
///   out           float32 (..., out): as many rows as x, perhaps none
///   x, x_scales   a KnQuantized of (rows, n), where n is a multiple of 4, from 4 up
///   w, w_scales   from kn_pack_weight of (out, n), where out >= 1
///   bias          float32 (out), or NULL
///
/// The number of threads makes no difference to the result's bits.
void kn_int8_matmul_cpu(KnTensor *out, const KnTensor *x, const KnTensor *x_scales,
                        const KnTensor *w, const KnTensor *w_scales, const KnTensor *bias,
                        int64_t block);
KN_KERNEL(int8_matmul);
