/// Stretch: the product of bfloat16 matrices on Hopper (sm_90), with the copy engine and wgmma.
///
///     kn_launch_wgmma(&p.first, epilogue, kn_wgmma_plan(&p.first, epilogue.kind, 132));
///
/// The first two exercises are graded everywhere. The others need cuda/hopper.h and may use
/// wgmma_block.h, so put their code inside `#ifdef __CUDACC__`, and the kernel's body also inside
/// `#ifdef __CUDA_ARCH_FEAT_SM90_ALL`. wgmma_plan.h has the vocabulary.
#pragma once

#include "mma_gemm.h"
#include "wgmma_plan.h"

KN_C_BEGIN

// Exercise: boxes

/// A box is what one copy moves: rows of 128 bytes. Those of a and b have 64 rows.
enum { KN_BOX_ROW = 128, KN_BOX = 64 * KN_BOX_ROW };

/// Where the copy engine puts this byte of this row, counted from the start of the box. The rows
/// follow one another, and within its row the number of each chunk of 16 bytes is xored with the
/// row's number modulo 8.
KN_HOST_DEVICE int kn_box_offset(int row, int byte);

/// The descriptor by which wgmma finds terms 16 `quarter` to 16 `quarter` + 15 of an operand whose
/// boxes follow one another from `address`, a multiple of 1024 below 2^18. If it is `across`, a box
/// has a row for each term, and otherwise each row holds all the step's terms.
///
///   bits 0 to 13    the address of the first of those terms, before swizzling, over 16
///   bits 16 to 29   the bytes from one box to the next, over 16
///   bits 32 to 45   the bytes from one row to the eighth after it, over 16
///   bits 62 and 63  1, for the swizzle of 128 bytes; all other bits are 0
KN_HOST_DEVICE uint64_t kn_wgmma_descriptor(uint32_t address, int quarter, bool across);

// Exercise: units

enum { KN_PATCH = 16 };

typedef struct {
    int down, across; ///< tiles in c
    int steps, depth; ///< in all, and in a slice
} KnUnits;

typedef struct {
    int row, column, slice; ///< counted in tiles and slices
    int first_step, steps;
} KnUnit;

/// Unit `number`, in an order that keeps those that run together on the same parts of a and b. The
/// slices come one after another. Within one, c is cut into strips of KN_PATCH rows of tiles, the
/// last of them perhaps lower. Units go down a strip's first column, then down its second, and so
/// on, and then on to the next strip.
KN_HOST_DEVICE KnUnit kn_unit_number(KnUnits units, int number);

// Exercise: wgmma_gemm

/// With P = a b + bias, before it is rounded:
///
///   KN_NO_EPILOGUE      c = P, or c += P if `accumulate`
///   KN_THEN_ROW_SUMS    that, and out[i] = the sum of a's row i, as m float32 values. a's columns
///                       and b's rows are contiguous
///   KN_THEN_GELU        out = gelu_tanh(P), and c = P if `keeps_c`
///   KN_THEN_GELU_GRAD   out = kn_gelu_tanh_grad(P, other)
///   KN_THEN_ADD         out = P + other
///
/// In the last three, c, `out` and `other` are contiguous bfloat16 (m, n) at multiples of 16 bytes,
/// and c is not written unless it says so. `out` may be `other`, or a c that is not written.
typedef struct {
    KnEpilogueKind kind;
    void *out;
    const void *other;
    bool keeps_c;
    bool shares_rows; ///< see kn_launch_wgmma
} KnEpilogue;

/// One launch, of at most one block for each multiprocessor, for a product that kn_wgmma_takes. The
/// plan is one that kn_wgmma_plan could try for this epilogue, at any depth if it may be sliced.
/// Two runs give the same bits. The exercise `epilogues` tests all but KN_NO_EPILOGUE.
///
/// With S slices and S > 1, there is no bias, and c is the first of S float32 matrices, each m
/// times c.down elements after the last. Each gets the product of its own slice.
///
/// Row sums come in parts likewise: `out` is (S, m), or (S, tiles across, m) if `shares_rows`.
/// Every element is written, and a row's parts add up to its sum. How they share it is your choice.
void kn_launch_wgmma(const KnTile *t, KnEpilogue epilogue, KnWgmmaPlan plan);

KN_C_END
