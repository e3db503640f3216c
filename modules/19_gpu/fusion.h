/// Stretch: folding the next launch into a product, so that its result need not go to memory and
/// come back. No op changes. A product *waits* instead of launching, and the table entries that it
/// could absorb look at it first:
///
///     kn_fused_linear_cuda(y, x, weight, bias);     // waits
///     kn_fused_zip_cuda(KN_ADD, sum, residual, y);  // becomes its epilogue, and it waits on
///     ...                                           // y is released; any launch sets it off
///
/// The first two exercises are graded everywhere. Nothing here is device code.
#pragma once

#include "cuda_elementwise.h"
#include "cuda_reduce.h"
#include "wgmma_matmul.h"

KN_C_BEGIN

/// c = a b + bias, and what is to follow it. a, b and c are matrices that kn_wgmma_takes.
typedef struct {
    KnTensor *c, *a, *b;
    KnTensor *bias; ///< a vector, or NULL
    KnEpilogueKind kind;
    KnTensor *out, *other; ///< as in KnEpilogue, or NULL; they may have any number of dimensions
} KnWaiting;

// Exercise: folds

/// Whether an elementwise launch that reads `result` and `other`, and writes `out`, can be the
/// epilogue of w. `other` may be NULL. The three have one shape. All of these must hold:
///   - w has no epilogue yet.
///   - c, `result`, `out` and `other` are bfloat16, contiguous and start at a multiple of 16 bytes.
///   - `result` is the same elements as c, though its shape may differ.
///   - `other` is not in c's storage, and if `out` is, it too is the same elements as c.
///   - `out` is not in the storage of a or b, which other blocks are still reading.
bool kn_folds_elementwise(const KnWaiting *w, const KnTensor *out, const KnTensor *result,
                          const KnTensor *other);

/// Whether the sum of x into `out`, as kn_reduce_cpu takes them, can be the epilogue of w:
///   - w has no epilogue yet, a's columns and b's rows are contiguous (a stride of 1).
///   - x is a matrix, and is a transposed: the same elements, with sizes and strides exchanged.
///   - `out` is float32, contiguous, of shape (1, m), and not in the storage of a, b or c.
bool kn_folds_row_sums(const KnWaiting *w, const KnTensor *out, const KnTensor *x);

// Exercise: unread

/// Whether nobody can ever read c, so that it need not be written. w's epilogue is elementwise, and
/// each of its tensors has a reference of its own to its storage. Either `out` takes c's place, or
/// nothing but w's c refers to c's storage.
bool kn_is_unread(const KnWaiting *w);

// Exercise: fusion

/// As kn_wgmma_matmul_cuda and kn_wgmma_linear_cuda. But a product of two matrices that
/// kn_wgmma_takes, without `accumulate` and on sm_90, waits until kn_cuda_flush (see
/// kn_cuda_defer). It keeps its tensors' storages alive until then, and no longer, and it names
/// what it reads and writes to kn_cuda_touch.
void kn_fused_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
void kn_fused_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias);

/// As the twins without "fused". If a product waits and they can be its epilogue, they launch
/// nothing: KN_GELU_TANH of its result, that activation's backward with its result as `grad`,
/// KN_ADD with its result on either side, and KN_SUM for kn_folds_row_sums. Every tensor that can
/// still be read ends up as it would have without fusion, but for the rounding of c to bfloat16.
///
/// Linear's backward rule may also sum before it multiplies. So on sm_90, a KN_SUM of the rows of a
/// bfloat16 matrix waits too, and becomes the epilogue of a kn_fused_matmul_cuda that comes next.
void kn_fused_activation_cuda(KnActivation activation, KnTensor *out, const KnTensor *x);
void kn_fused_activation_backward_cuda(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                       const KnTensor *saved);
void kn_fused_zip_cuda(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);
void kn_fused_reduce_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x);

KN_C_END
