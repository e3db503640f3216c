/// Module 01: tensors. A tensor is a flat block of elements and a rule for finding each one:
///
///     element (i, j, k) is number  offset + i * strides[0] + j * strides[1] + k * strides[2]
///
/// Write tensor.c (this header), then views.c (views.h). The chapter is book/01_tensor.md.
///
/// These hold in every module:
///   - A tensor that a function returns belongs to the caller's innermost scope, and arguments
///     are only borrowed (runtime/object.h).
///   - "Fails" means kn_fail or kn_require (runtime/error.h), with the offending values in the
///     message. For `op`, pass the function's name without kn_ or kn_raw_.
///   - A tensor may have any strides, no dimensions (a scalar) or no elements, unless its
///     contract says otherwise. Arguments are left unchanged unless it says otherwise.
///   - Only kernels, whose names end in _cpu, touch the elements of a tensor that may be on any
///     device. Other code goes through a launcher (runtime/launch.h) or kn_device_copy
///     (runtime/device.h). A result is on the device of the arguments.
///   - Kernels trust their arguments: the op that launches one has checked them.
#pragma once

#include "runtime.h"

/// A block of bytes on a device, shared by all the tensors that view it.
typedef struct {
    KnObject object;
    void *data; ///< from kn_device_alloc
    size_t bytes;
    KnDevice device;
    int64_t version; ///< starts at 0; the launchers raise it at each write
} KnStorage;

typedef struct KnNode KnNode;

struct KnTensor {
    KnObject object;
    KnStorage *storage; ///< retained
    KnDType dtype;
    KnDevice device; ///< the storage's
    KnShape shape;
    int64_t strides[KN_MAX_DIMS]; ///< in elements, never negative
    int64_t offset;               ///< in elements, from the start of the storage

    // Module 03 sets these. Every tensor that modules 01 and 02 return has them false and NULL.
    bool requires_grad;
    KnTensor *grad; ///< retained, or NULL
    KnNode *node;   ///< retained, or NULL
};

/// A borrowed list of tensors: KN_TENSORS(a, b, c), or (KnTensors){count, array}.
typedef struct {
    int count;
    KnTensor *const *at;
} KnTensors;

#define KN_TENSORS(...)                                                                            \
    ((KnTensors){KN_COUNT(KnTensor *, __VA_ARGS__), (KnTensor *[]){__VA_ARGS__}})

// Exercise: shapes

/// The number of elements: the product of the sizes, which is 1 for a scalar.
///
/// Fails if a size is negative or the product does not fit in int64_t. No test puts a 0 beside
/// sizes as huge as that.
int64_t kn_numel(KnShape shape);

/// `dim` as a number from 0 to ndim - 1: a negative one counts from the end.
///
/// Fails, naming `op`, unless -ndim <= dim < ndim. So a scalar has no valid dim.
int kn_wrap_dim(const char *op, int dim, int ndim);

// Exercise: strides

/// Writes the shape.ndim strides of row-major order: the last is 1, and each other is the
/// product of the sizes after it. As in PyTorch, a size of 0 counts as 1 in that product.
void kn_contiguous_strides(KnShape shape, int64_t *strides);

/// Whether the elements lie in row-major order with no gaps. Like Tensor.is_contiguous.
///
/// The offset does not matter, nor does the stride of a dimension of size 1. A tensor with no
/// elements is contiguous.
bool kn_is_contiguous(const KnTensor *t);

// Exercise: storage

/// A new storage of `bytes` uninitialised bytes, which its destructor gives back to the device.
KnStorage *kn_storage_new(size_t bytes, KnDevice device);

/// A new tensor that views all or the start of `storage`: row-major strides, offset 0.
///
/// It retains the storage. Its destructor releases `storage`, `grad` and `node`. It does not check
/// that the shape fits, so a view may start from it and then replace the strides.
KnTensor *kn_from_storage(KnStorage *storage, KnShape shape, KnDType dtype);

/// A new row-major tensor on a new storage of just the bytes it needs, left uninitialised. Like
/// torch.empty.
///
/// Fails as kn_numel does, or if the number of bytes does not fit in int64_t.
KnTensor *kn_empty(KnShape shape, KnDType dtype, KnDevice device);

/// kn_empty with t's shape, dtype and device. Row-major, whatever t's strides are.
KnTensor *kn_empty_like(const KnTensor *t);

// Exercise: indexing

/// The address of the element whose indices are all 0, on t's device.
void *kn_data(const KnTensor *t);

/// The address of the element at `index`, which has one entry for each dimension (so it may be
/// NULL for a scalar). A negative entry counts from the end of its dimension.
///
/// Fails if an entry is out of range.
void *kn_address(const KnTensor *t, const int64_t *index);

/// The index (i, j, ...), for kn_address and kn_at.
#define KN_INDEX(...) ((const int64_t[]){__VA_ARGS__})

/// The value at `index`, on any device: kn_at(t, KN_INDEX(1, 2)) is t[1, 2].item().
///
/// Fails as kn_address and kn_load (runtime/dtype.h) do.
double kn_at(const KnTensor *t, const int64_t *index);

/// The value of a tensor with exactly one element, of any shape. Like Tensor.item.
///
/// Fails for any other number of elements.
double kn_item(const KnTensor *t);

// Exercise: copy

/// Kernel: copies each element of `source` to the same index in `out`, bit for bit.
///
/// They have the same shape and dtype (any dtype), and each has its own strides. They do not
/// overlap, and no two elements of `out` share an address.
void kn_copy_cpu(KnTensor *out, const KnTensor *source);
KN_KERNEL(copy);

/// Kernel: sets each element of `out`, and nothing else in its storage, to `value`, converted as
/// by kn_store. 0 fills any dtype, the 16-bit floats too: all its bits are 0. The sign of -0.0
/// may be dropped.
void kn_fill_cpu(KnTensor *out, double value);
KN_KERNEL(fill);

// Exercise: creation

/// A new row-major tensor with every element `value`. Like torch.full.
KnTensor *kn_full(KnShape shape, double value, KnDType dtype, KnDevice device);

/// kn_full with t's shape, dtype and device.
KnTensor *kn_full_like(const KnTensor *t, double value);

/// Float32 zeros on the CPU.
KnTensor *kn_zeros(KnShape shape);

/// Float32 ones on the CPU.
KnTensor *kn_ones(KnShape shape);

/// A new row-major CPU tensor holding a copy of `data`: row-major elements of type `dtype`.
/// `data` may be NULL if the shape has no elements.
KnTensor *kn_tensor(const void *data, KnShape shape, KnDType dtype);

/// 0, 1, ..., end - 1 as an int64 vector on the CPU. Like torch.arange. Fails if end < 0.
KnTensor *kn_arange(int64_t end);

// Exercise: random

/// Kernel: element i of `out` (contiguous, float32) becomes uniform between `low` and `high`,
/// from draw number i of `random` (runtime/random.h).
void kn_uniform_cpu(KnTensor *out, float low, float high, KnRandom random);
KN_KERNEL(uniform);

/// Kernel: likewise, normal with this mean and standard deviation.
void kn_normal_cpu(KnTensor *out, float mean, float std, KnRandom random);
KN_KERNEL(normal);

/// Float32 on the CPU, uniform in [0, 1). Like torch.rand.
///
/// It reserves its draws from the default generator: the next call gives other values, and
/// kn_manual_seed makes the same ones come again.
KnTensor *kn_rand(KnShape shape);

/// Likewise, normal with mean 0 and variance 1. Like torch.randn.
KnTensor *kn_randn(KnShape shape);

#include "views.h"
