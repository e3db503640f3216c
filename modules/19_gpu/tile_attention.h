/// Stretch: FlashAttention in bfloat16, on tensor cores. The scores never leave the registers.
///
///     kn_tile_attention_cuda(out, log_sums, q, k, v, mask, options, random);   // any arguments
///
/// Read tile_job.h and tiles.h first. They run on the emulator too, so all of this is graded
/// without a GPU. All that cuda_attention.h says holds, except that for a call that suits tiles:
///
///   - The weights, and the gradients of the scores, are rounded to bfloat16 on their way into a
///     product. A row's sum is taken before that.
///   - Scores lie within ±1e4, where rounding q to bfloat16 already moves them by tens. A weight's
///     relative error grows by about 1e-7 for each unit of its score, and past 1e9 it may overflow.
#pragma once

#include "tiles.h"

KN_C_BEGIN

// Exercise: bands

/// The band whose rows are the queries and whose columns are the keys, in which each query sees
/// what kn_visible_keys says. Both counts are from 1 to KN_MOST_TOKENS. `low` is -KN_FAR unless
/// there is a window that is shorter than n_keys, and `high` is KN_FAR unless `causal`.
KnBand kn_band(int64_t n_queries, int64_t n_keys, KnAttentionOptions options);

/// The same, with rows and columns exchanged.
KN_HOST_DEVICE KnBand kn_flipped_band(KnBand band);

/// From the first to the last of the columns that the KN_TILE rows from `row` on see, with `begin`
/// rounded down to a multiple of KN_TILE. `row` exists, and rows past the last do not count. If
/// they see none, end <= begin.
KN_HOST_DEVICE KnRowRange kn_band_columns(KnBand band, int row);

/// Whether all of the tile with this top left corner is visible, so that it needs no mask. Here and
/// below, a column past the last is hidden, but a row past the last is like any other.
KN_HOST_DEVICE bool kn_band_covers(KnBand band, int row, int column);

// Exercise: lane_bits

/// For a thread whose first sum is at (row, column): bit i says whether sum i is visible. It runs
/// for every tile on the diagonal, so try to do without a loop over the bits.
KN_HOST_DEVICE uint32_t kn_visible_bits(KnBand band, int row, int column);

/// Bit i says whether dropout keeps sum i, whose draw is number first + kn_sum_row(i) × down +
/// kn_sum_column(i) × across. `threshold` is a KnTileJob's.
KN_HOST_DEVICE uint32_t kn_kept_bits(KnRandom random, uint32_t threshold, int64_t first, int down,
                                     int across);

// Exercise: tile_forward

/// As kn_flash_attention_cuda, to which it leaves a call that does not suit tiles.
void kn_tile_attention_cuda(KnTensor *out, KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                            const KnTensor *v, const KnTensor *mask, KnAttentionOptions options,
                            KnRandom random);

// Exercise: tile_grad_q

/// Launches one kernel, which writes KN_GRAD_Q, unless its data is NULL, and all of job->notes. The
/// job has its band and KN_GRAD.
///
/// The notes are (B, H, tiles of queries, 2, KN_TILE), contiguous. A query's first is its log sum
/// in base 2. Its second is the dot product of its rows of grad and out, times job->kept. Past the
/// last query, both are 0.
void kn_tile_grad_q(const KnTileJob *job);

// Exercise: tile_backward

/// As kn_flash_attention_backward_cuda, to which it leaves a call that does not suit tiles. Its
/// scratch may be as large as the notes.
void kn_tile_attention_backward_cuda(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                     const KnTensor *grad, const KnTensor *out,
                                     const KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                                     const KnTensor *v, const KnTensor *mask,
                                     KnAttentionOptions options, KnRandom random);

KN_C_END
