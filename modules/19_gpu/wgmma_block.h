/// Given, for nvcc only: what a block of the wgmma kernel is told, and where things lie in its
/// shared memory. Use it or not, as you like. Pass a constant tiling, and all of it folds to
/// constants.
///
///     | stage 0: a's boxes, b's boxes | stage 1 | ... | each warp's slots | ones | barriers |
#pragma once

#include "cuda/hopper.h"
#include "wgmma_gemm.h"

enum {
    KN_GROUP = 4 * KN_WARP,
    KN_SLOT_ROWS = 16,
    KN_SLOT = KN_SLOT_ROWS * KN_BOX_ROW,
    KN_ONES = 8 * KN_BOX_ROW, ///< bytes: an operand of 8 rows
};

/// The kernel's one parameter. The boxes of c, `out` and `other` are the size of a slot.
typedef struct {
    CUtensorMap a, b, c, out, other;
    KnUnits units;
    int count; ///< of units
    int m, n;
    const float *bias;
    float *row_sums; ///< (slices, sharers, m)
    int sharers;     ///< how many of a row's tiles share the steps of its sum
    KnEpilogueKind kind;
    bool a_across, b_across, bf16, accumulate, keeps_c;
    /// Whether to call kn_admit_next_kernel. Not if partial sums are added up next: that kernel's
    /// small blocks would all crowd onto the few multiprocessors that are idle.
    bool admits;
} KnWgmmaJob;

static __host__ __device__ __forceinline__ int kn_stage_bytes(KnTiling s) {
    return (kn_tile_rows(s) + s.columns) * KN_BOX_ROW;
}

static inline int kn_block_bytes(KnTiling s) {
    return s.stages * (kn_stage_bytes(s) + 2 * 8) + 4 * s.groups * s.slots * (KN_SLOT + 8) +
           KN_ONES;
}

/// With this many sums a thread needs 232 registers, and the loader must make do with 40. Only a
/// whole group can give any up.
static __host__ __device__ __forceinline__ bool kn_borrows_registers(KnTiling s) {
    return s.bands * s.columns / 2 >= 128;
}

/// The groups that multiply come first, and then the loader.
static inline int kn_block_threads(KnTiling s) {
    return kn_borrows_registers(s) ? (s.groups + 1) * KN_GROUP : s.groups * KN_GROUP + KN_WARP;
}

#define KN_INLINE static __device__ __forceinline__

KN_INLINE uint32_t kn_stage(KnTiling s, int stage) {
    extern __shared__ __align__(1024) char memory[];
    return kn_shared_address(memory) + stage * kn_stage_bytes(s);
}

KN_INLINE uint32_t kn_slot(KnTiling s, int warp, int slot) {
    return kn_stage(s, s.stages) + (warp * s.slots + slot) * KN_SLOT;
}

KN_INLINE uint32_t kn_ones_address(KnTiling s) {
    return kn_slot(s, 4 * s.groups, 0);
}

/// A stage is full when its boxes have landed, and empty when every warp has multiplied them.
KN_INLINE uint32_t kn_full_barrier(KnTiling s, int stage) {
    return kn_ones_address(s) + KN_ONES + 8 * stage;
}

KN_INLINE uint32_t kn_empty_barrier(KnTiling s, int stage) {
    return kn_full_barrier(s, s.stages + stage);
}

/// For a piece of `other` to land in a slot.
KN_INLINE uint32_t kn_slot_barrier(KnTiling s, int warp, int slot) {
    return kn_empty_barrier(s, s.stages + warp * s.slots + slot);
}

/// A place in the ring of stages, and the parity to wait on there.
typedef struct {
    int stage, parity;
} KnRingPlace;

KN_INLINE KnRingPlace kn_next_place(KnTiling s, KnRingPlace place) {
    bool wraps = place.stage + 1 == s.stages;
    return (KnRingPlace){wraps ? 0 : place.stage + 1, place.parity ^ wraps};
}
