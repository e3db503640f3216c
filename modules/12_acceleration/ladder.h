/// The rungs of the matrix product. Each is one idea, and most of them only cut a product up and
/// hand the pieces to `next`, so they stack:
///
///     kn_gemm_blocks(&product, (KnBlocks){64, 64, 64}, kn_gemm_loops);
///
/// matrix.h says what a KnProduct promises. Nothing here allocates memory or keeps state, so
/// several threads may use a rung at once. The tests pass their own `next`, and look at the pieces.
#pragma once

#include "matrix.h"
#include "parallel.h"

// Exercise: loops

/// The same product, turned so that the rows of c are the way to walk it. If c has several rows,
/// and either one column or down < across, that is cᵀ = bᵀ aᵀ. Otherwise it is `p` as it stands,
/// and so is any product with a bias.
KnProduct kn_oriented(KnProduct p);

/// to[j * to_step] += weight * from[j * from_step], for j from 0 to n - 1. They do not overlap.
void kn_add_row(float *to, int64_t to_step, float weight, const float *from, int64_t from_step,
                int64_t n);
typedef void KnAddRow(float *to, int64_t to_step, float weight, const float *from,
                      int64_t from_step, int64_t n);

/// The product, a row of c at a time from the top. It clears the row unless `accumulate`, and then
/// calls `add_row` once for any bias, and once for each whole row of b, from the top. K may be 0.
void kn_gemm_rows(const KnProduct *p, KnAddRow *add_row);

/// Rung 1: kn_gemm_rows with kn_add_row, on the oriented product. K may be 0.
void kn_gemm_loops(const KnProduct *p);

// Exercise: blocks

/// The most of M, N and K that a piece may have. Each is at least 1.
typedef struct {
    int64_t rows, columns, depth;
} KnBlocks;

/// Rung 2: cuts M, N and K at the multiples of these sizes, and hands each piece to `next` once, as
/// views of p's matrices. The pieces go in order of depth, then of rows, then of columns, which
/// change fastest. Only those at depth 0 have a bias. Any of M and N may be 0.
void kn_gemm_blocks(const KnProduct *p, KnBlocks sizes, KnMultiply *next);

// Exercise: transpose

/// Transposes the square whose rows are these vectors, in place and bit for bit.
void kn_vec_transpose(KnVec rows[KN_LANES]);

// Exercise: pack

/// Copies m, of any strides and at least one element, to `buffer`, and returns the copy. That has
/// m's sizes and an `across` of 1. Its `down` is the columns rounded up to whole vectors, and the
/// rest of each row is zeros. Nothing after its last row is written.
KnMatrix kn_pack(float *buffer, KnMatrix m);

/// A *panel* is a piece of b with at most this many rows, and at most KN_TILE_COLUMNS columns.
enum { KN_PANEL_DEPTH = 256 };

/// Rung 3, where b is a panel: packs it once, into a local array. Then it hands `next` the product
/// with that copy for b, once for each *strip*: the KN_TILE_ROWS rows of c from a multiple of that
/// number on, or as many as are left. The strips may come in any order.
void kn_gemm_packed(const KnProduct *p, KnMultiply *next);

// Exercise: tile

/// Rung 4, the microkernel. c is a *tile*: at most KN_TILE_ROWS by KN_TILE_COLUMNS. c and b have an
/// `across` of 1, and each row of b may be read to the end of its last vector. K has no limit.
///
/// The sums stay in vectors until all K terms are in, and only then is c written. So here c may
/// overlap a or b.
void kn_gemm_tile(const KnProduct *p);

// Exercise: dots

enum { KN_DOT_ROWS = KN_LANES / 4, KN_DOT_COLUMNS = 4 };

/// The microkernel for a matrix times a vector, where packing would cost more than the product.
/// c is at most KN_DOT_ROWS by KN_DOT_COLUMNS, with any strides. a has an `across` of 1 and b a
/// `down` of 1, so each element of c is a dot product of two runs. Nothing past them may be read.
///
/// As in kn_gemm_tile, c is written last and may overlap a or b.
void kn_gemm_dots(const KnProduct *p);

// Exercise: threads

/// Rung 5: each thread calls `next` once, on its own share of c with the whole of K, unless that
/// share is empty. The shares are those of kn_my_share, either of the rows in bundles of
/// KN_TILE_ROWS or of the columns in bundles of KN_LANES. Where one side of c is 4 or more times
/// the other, that is the one to cut. Otherwise the choice is yours. Any size may be 0.
///
/// If kn_threads_for(kn_product_work(p)) is 1, it just calls `next` on p.
void kn_gemm_threads(const KnProduct *p, KnMultiply *next);
