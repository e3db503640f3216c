/// Where a plain kernel's loop is already good, its fast twin is that same function, run by each
/// thread on a *slice*: a view of its own share.
///
///     KN_SHARE_OUT(mine, n, n, kn_map_cpu(op, KN_ROWS(out, 1, mine), KN_ROWS(x, 1, mine), 0));
#pragma once

#include "kernels.h"
#include "ladder.h"
#include "optimizers.h"

/// Short forms that find their own room, like KN_WHOLE in range.h.
#define KN_ROWS(t, leading, range) kn_row_slice(KN_ROOM, t, leading, range)
#define KN_CUT(t, cut, range) kn_cut_slice(KN_ROOM, t, cut, range)

// Exercise: slices

/// The number of *rows* of t, if its first `leading` dimensions are read as one. With 0, it is 1.
int64_t kn_count_rows(const KnTensor *t, int leading);

/// Those rows in `range`, of a contiguous t. The slice is contiguous and has as many dimensions as
/// t: the last of the leading ones has the range's length, and those before it have size 1. If
/// `leading` is 0 it is the whole of t. NULL gives NULL.
KnTensor *kn_row_slice(KnSlice *room, const KnTensor *t, int leading, KnRange range);

/// A dimension along which tensors that broadcast together are shared out.
typedef struct {
    int back;     ///< its place from the end: 1 is the last, and 0 means that there is none
    int64_t size; ///< 1 if there is none
} KnCut;

/// Enough items for the shares of a few threads to be near equal.
enum { KN_PLENTY = 8 };

/// The first dimension of size KN_PLENTY or more, or failing that the first of the largest. There
/// is none unless some size is above 1.
KnCut kn_choose_cut(KnShape shape);

/// The part of t, of any strides, that lies in `range` along the cut. It is the whole of t if t is
/// broadcast there: it lacks that dimension, or has size 1 in it.
KnTensor *kn_cut_slice(KnSlice *room, const KnTensor *t, KnCut cut, KnRange range);

// Exercise: sliced

/// From this many rows on, the reference shares out a sum down the columns by rows. You need not.
enum { KN_TALL = 256 };

/// Fast twins (acceleration.h). The first five cut `out`, so a sum with a single result stays on
/// one thread. The fill needs threads only for contiguous float32.
void kn_fast_map_cpu(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar);
void kn_fast_zip_cpu(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);
void kn_fast_reduce_cpu(KnReduceOp op, KnTensor *out, const KnTensor *x);
void kn_fast_copy_cpu(KnTensor *out, const KnTensor *source);
void kn_fast_fill_cpu(KnTensor *out, double value);
void kn_fast_sgd_cpu(KnTensor *parameter, KnTensor *buffer, const KnTensor *grad, double lr,
                     KnSgdOptions options);
void kn_fast_adam_cpu(KnTensor *parameter, KnTensor *exp_avg, KnTensor *exp_avg_sq,
                      const KnTensor *grad, double lr, int64_t step, KnAdamOptions options);

// Exercise: partials

/// When every share adds to one result, each thread adds to a *partial* of its own. This is float32
/// zeros of shape (kn_get_num_threads(), the elements of `total`), or NULL if `total` is.
KnTensor *kn_partials_new(const KnTensor *total);

/// The calling thread's row of them, as a slice that is a vector. NULL gives NULL.
KnTensor *kn_my_partial(KnSlice *room, const KnTensor *partials);
#define KN_MY_PARTIAL(partials) kn_my_partial(KN_ROOM, partials)

/// Overwrites `total`, which is contiguous, with the sum of the rows. They are added in float32
/// from the first to the last, so no race decides the rounding. If both are NULL it does nothing.
void kn_sum_partials(KnTensor *total, const KnTensor *partials);
