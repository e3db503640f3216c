/// Matrices of 8-bit integers. Each row is cut into *blocks* of `block` elements, of which the last
/// may be short. A block has one float, its *scale*, and an element stands for code × scale.
#pragma once

#include "half.h"
#include "simd.h"

enum {
    KN_DEFAULT_BLOCK = 32, ///< 9 bits for each element
    KN_PER_ROW = 65536,    ///< the longest block, whose sum of products still fits in an int32_t
    KN_PANEL = 32,         ///< the rows of a weight that are packed together
};

/// Given: whether a block may have this length.
static inline bool kn_is_block(int64_t block) {
    return block >= 4 && block <= KN_PER_ROW && block % 4 == 0;
}

/// Given: the number of blocks in a row of n.
static inline int64_t kn_count_blocks(int64_t n, int64_t block) {
    return (n + block - 1) / block;
}

typedef struct {
    KnTensor *codes;  ///< int8 (rows, n), from -127 to 127
    KnTensor *scales; ///< float32 (rows, blocks)
} KnQuantized;

// Exercise: quantize

/// Kernel: fills the two tensors of a KnQuantized from x, float32 (rows, n).
///
/// A block's scale is its largest magnitude / 127, or `range` / 127 if that is not 0. A code is
/// x / scale, clamped to ±127 and rounded to the nearest integer, a tie to the even one. You may
/// multiply by 1 / scale instead. Two kinds of block have codes that are all 0:
///   - one that holds a NaN or an infinity, whose scale is NaN whatever `range` is;
///   - one whose scale would be less than FLT_MIN, and is 0 instead.
void kn_quantize_cpu(KnTensor *codes, KnTensor *scales, const KnTensor *x, int64_t block,
                     float range);
KN_KERNEL(quantize);

/// Fails unless x is a float32 matrix, kn_is_block(block), and `range` is finite and not negative.
KnQuantized kn_quantize(const KnTensor *x, int64_t block, float range);

// Exercise: pack

/// A matrix of any dtype with zeros added below and to the right, up to (rows, columns), which is
/// no smaller. If that adds nothing, it is kn_raw_contiguous(matrix).
KnTensor *kn_pad_matrix(const KnTensor *matrix, int64_t rows, int64_t columns);

/// A weight, quantised with a `range` of 0 and laid out in the order in which the product reads it.
///
/// The weight is (out, in) of any dtype that kn_convert takes. Think of it as padded with zeros to
/// `panels` × KN_PANEL rows and `steps` × 4 columns, and quantised to q. Then the result is
///
///     codes    (panels, steps, KN_PANEL, 4)   [p][s][j][i] is q.codes[p × KN_PANEL + j][4 s + i]
///     scales   (panels, blocks, KN_PANEL)     [p][b][j] is q.scales[p × KN_PANEL + j][b]
///
/// It works on a panel at a time, so it never holds a float32 copy of a large weight. Fails unless
/// the weight is a matrix, and as kn_convert and kn_quantize do.
KnQuantized kn_pack_weight(const KnTensor *weight, int64_t block);
