/// Stretch: which products Hopper's tensor cores can take, and how to cut one up for them. It is
/// all host code, and is graded everywhere.
///
///     if (kn_wgmma_takes(&p, kn_cuda_capability()))
///         plan = kn_wgmma_plan(&p.first, KN_NO_EPILOGUE, kn_cuda_multiprocessors());
///
/// A *group* is a warpgroup: 4 warps, which multiply 64 rows at a time, a *band*. A *step* is 64
/// terms. A *unit* is one tile of c over one slice of the steps, and a block does many in a row.
#pragma once

#include "cuda_product.h"

KN_C_BEGIN

enum { KN_BAND = 64, KN_STEP = 64 };

/// What happens to the sums on their way out. wgmma_gemm.h has the details.
typedef enum {
    KN_NO_EPILOGUE,
    KN_THEN_ROW_SUMS,
    KN_THEN_GELU,
    KN_THEN_GELU_GRAD, ///< this and the next read a second matrix
    KN_THEN_ADD,
} KnEpilogueKind;

typedef struct {
    int groups; ///< that multiply; another warp loads for them
    bool turns; ///< two groups take whole units in turn; otherwise all share each tile's rows
    int bands;  ///< for each group
    int columns;
    int stages; ///< steps of a and b that fit in shared memory
    int slots;  ///< for each warp: buffers of 16 rows by 128 bytes, through which results leave
} KnTiling;

enum { KN_TILINGS = 6 };

/// Given: the tilings to choose from. Each fits in 227 KB.
static __host__ __device__ __forceinline__ KnTiling kn_tiling(int number) {
    const KnTiling tilings[KN_TILINGS] = {
        {1, false, 1, 64, 8, 2},  // 64 by 64
        {2, true, 1, 128, 8, 2},  // 64 by 128
        {2, true, 2, 192, 5, 1},  // 128 by 192
        {2, true, 2, 192, 4, 4},  // the same, with room for an epilogue to read ahead
        {2, false, 1, 256, 4, 2}, // 128 by 256
        {3, false, 1, 192, 4, 1}, // 192 by 192
    };
    return tilings[number];
}

/// Given.
static __host__ __device__ __forceinline__ int kn_tile_rows(KnTiling tiling) {
    return KN_BAND * tiling.bands * (tiling.turns ? 1 : tiling.groups);
}

typedef struct {
    int tiling; ///< for kn_tiling
    int depth;  ///< steps in a slice, at least 1; the last slice has those that are left
} KnWgmmaPlan;

// Exercise: takes

/// Whether the copy engine and wgmma can do all of p, on a card of this compute capability:
///   - The capability is 90, and the batch is one product.
///   - m, n and k are from 1 to 2^30, and n is a multiple of 8.
///   - a and b are bfloat16. c is float32, or is bfloat16 and not accumulated into.
///   - kn_rows_aligned holds for c, and for each of a and b or else its transpose, and those rows
///     do not overlap: the stride from one to the next is at least their length.
///   - The bias is absent, or float32 with aligned rows that are all the same one (`down` is 0).
bool kn_wgmma_takes(const KnCudaProduct *p, int capability);

// Exercise: wgmma_plan

/// A model of an H100's time for t, in nanoseconds, with whole-number division throughout. For a
/// tile of R rows and C columns, and S slices, it is the sum of:
///
///   multiplying   waves × depth × max(R C / 64 + (R + C) / 2, 3 (R + C) / 2)
///   writing       R C / 14, times the waves unless the groups take turns
///   adding up     3000 + S m n / 500 if S > 1, and otherwise 0
///
/// A wave is one unit for each of `processors`, and the last counts in full even if it is not.
int64_t kn_wgmma_time(const KnTile *t, KnWgmmaPlan plan, int processors);

/// The plan of least kn_wgmma_time, and at a tie the first. Each tiling in order is tried with all
/// the steps in one slice, and then with the least depth that makes at most processors / tiles
/// slices (or 1). But an epilogue from KN_THEN_GELU on needs whole sums, so one slice, and one from
/// KN_THEN_GELU_GRAD on needs a tiling with at least 2 slots. Only t's sizes are looked at.
KnWgmmaPlan kn_wgmma_plan(const KnTile *t, KnEpilogueKind kind, int processors);

KN_C_END
