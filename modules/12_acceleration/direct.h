/// Stretch: convolution that never writes its columns out. Each lane is one channel of the result,
/// and the microkernel reads the pixels where they lie, through two tables of offsets.
///
/// The kernels are faster twins (acceleration.h). One may hand a case on if there are several
/// groups, fewer than 8 channels for the lanes, or fewer images than threads. Otherwise it holds no
/// matrix of columns: only copies of the weight and of one image of each tensor, and tables.
#pragma once

#include "images.h"

/// A matrix whose element (i, k) is data[row_at[i] + column_at[k]]. The patches of a padded image
/// are one: a row is where the window's corner lies, and a column how far a tap is from the corner.
typedef struct {
    const float *data;
    int64_t rows, columns;
    const int64_t *row_at, *column_at;
} KnPatches;

/// A tile is this many rows by two vectors. Each row's address takes an integer register, and with
/// many more than 9 of them x86-64 runs out.
enum { KN_PATCH_ROWS = KN_TILE_VECTORS == 4 ? 9 : 6, KN_PATCH_COLUMNS = 2 * KN_LANES };

// Exercise: patch_product

/// c = a b, or c += a b, on the calling thread. M and K may be 0, and N is from 1 to
/// KN_PATCH_COLUMNS. c and b have an `across` of 1, and each of their rows may be read to the end
/// of its last vector, and in c written too. Nothing past the end of a table may be read.
void kn_patch_product(KnMatrix c, KnPatches a, KnMatrix b, bool accumulate);

// Exercise: direct

/// The lanes are the filters.
void kn_faster_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias, KnConvGeometry geometry);

// Exercise: direct_weight

/// The lanes are the filters. It may also hand on a case without `grad_weight`.
void kn_faster_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias,
                                      const KnTensor *grad, const KnTensor *x,
                                      KnConvGeometry geometry);

// Exercise: direct_input

/// The lanes are the channels of x.
void kn_faster_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                                     KnConvGeometry geometry);
