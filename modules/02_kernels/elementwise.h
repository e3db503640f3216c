/// Ops in which each element of the result depends on one element of each argument.
///
/// In these kernels the inputs broadcast to the shape of `out`, and `out` may be the very same
/// tensor as an input. The arithmetic is IEEE's: log(-1) is NaN and 1/0 is infinite, with no error.
#pragma once

#include "iterator.h"

// Exercise: map

typedef enum {
    KN_EXP,
    KN_LOG,
    KN_SQRT,
    KN_POW,        ///< x to the power `scalar`, as powf gives it
    KN_ADD_SCALAR, ///< x + scalar
    KN_MUL_SCALAR, ///< x * scalar
} KnMapOp;

/// Kernel: out = op(x), in float32. The first three ops ignore `scalar`.
void kn_map_cpu(KnMapOp op, KnTensor *out, const KnTensor *x, float scalar);
KN_KERNEL(map);

/// op(x), of x's shape. Fails unless x is float32.
KnTensor *kn_raw_map(KnMapOp op, const KnTensor *x, float scalar);

// Exercise: zip

typedef enum {
    KN_ADD,
    KN_SUB,
    KN_MUL,
    KN_DIV,
    KN_MAXIMUM, ///< the larger of the two, or NaN if either is NaN
} KnZipOp;

/// Kernel: out = a op b, in float32.
void kn_zip_cpu(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);
KN_KERNEL(zip);

/// a op b, of their broadcast shape. Neither is copied to get there. Fails unless both are float32
/// and they broadcast.
KnTensor *kn_raw_zip(KnZipOp op, const KnTensor *a, const KnTensor *b);

// Exercise: masks

typedef enum { KN_EQ, KN_LT, KN_GT } KnCompareOp;

/// Kernel: out (bool) = a == b, a < b or a > b, on the values that kn_load reads. `a` and `b` have
/// any dtypes that it can read. Every comparison with NaN is false.
void kn_compare_cpu(KnCompareOp op, KnTensor *out, const KnTensor *a, const KnTensor *b);
KN_KERNEL(compare);

/// A bool tensor of the broadcast shape. Like torch.eq, lt and gt. Fails unless they broadcast.
KnTensor *kn_compare(KnCompareOp op, const KnTensor *a, const KnTensor *b);

/// Kernel: out = condition ? a : b. `condition` is bool and the rest are float32. The value that
/// is not chosen has no effect, even if it is NaN or infinite.
void kn_where_cpu(KnTensor *out, const KnTensor *condition, const KnTensor *a, const KnTensor *b);
KN_KERNEL(where);

/// Like torch.where, of the shape that all three broadcast to. Fails on other dtypes or shapes.
KnTensor *kn_raw_where(const KnTensor *condition, const KnTensor *a, const KnTensor *b);

// Exercise: cast

/// Kernel: each element of x, read as by kn_load and written to `out` as by kn_store.
void kn_cast_cpu(KnTensor *out, const KnTensor *x);
KN_KERNEL(cast);

/// x's values in `dtype`, always as a copy. Like Tensor.to(dtype), but no gradient flows through
/// it. Fails as kn_load and kn_store do: so on any element of a 16-bit float type, even if `dtype`
/// is x's own.
KnTensor *kn_cast(const KnTensor *x, KnDType dtype);
