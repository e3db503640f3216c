#include "gather.h"

static KnShape joined_shape(KnTensors tensors, int dim) {
    const KnTensor *first = tensors.at[0];
    KnShape joined = first->shape;
    for (int i = 1; i < tensors.count; i++) {
        const KnTensor *t = tensors.at[i];
        KnShape fitting = first->shape;
        fitting.size[dim] = t->shape.size[dim];
        kn_require(kn_shape_equal(t->shape, fitting), "cat", "cannot join %s and %s along dim %d",
                   kn_shape_text(first->shape).text, kn_shape_text(t->shape).text, dim);
        kn_require_dtype("cat", "a later tensor", t->dtype, first->dtype);
        joined.size[dim] += t->shape.size[dim];
    }
    return joined;
}

KnTensor *kn_raw_cat(KnTensors tensors, int dim) {
    kn_require(tensors.count > 0, "cat", "got %d tensors, expected 1 or more", tensors.count);
    const KnTensor *first = tensors.at[0];
    dim = kn_wrap_dim("cat", dim, first->shape.ndim);
    KnTensor *out = kn_empty(joined_shape(tensors, dim), first->dtype, first->device);
    int64_t start = 0;
    for (int i = 0; i < tensors.count; i++) {
        int64_t end = start + tensors.at[i]->shape.size[dim];
        kn_launch_copy(kn_raw_slice(out, dim, start, end, 1), tensors.at[i]);
        start = end;
    }
    return out;
}

// A view on the stack, of index's shape, in which each line of t along `dim` repeats its first
// element. The element that an index names is that many strides further on.
static KnTensor line_starts(const KnTensor *t, int dim, const KnTensor *index) {
    KnTensor starts = *t;
    starts.shape = index->shape;
    starts.strides[dim] = 0;
    return starts;
}

static inline int64_t jump(const char *op, const KnTensor *t, int dim, int64_t index) {
    kn_require(index >= 0 && index < t->shape.size[dim], op,
               "index %lld is out of range for dim %d of %s", (long long)index, dim,
               kn_shape_text(t->shape).text);
    return index * t->strides[dim];
}

// The common dtype has a loop of its own, which spares it a call for each element.
static void gather_floats(const KnIterator *run, const KnTensor *x, int dim) {
    float *to = run->data[0];
    const float *from = run->data[1];
    const int64_t *indices = run->data[2];
    int64_t so = run->step[0], sx = run->step[1], si = run->step[2];
    KN_FOR_RUN(run) to[i * so] = from[i * sx + jump("gather", x, dim, indices[i * si])];
}

void kn_gather_cpu(KnTensor *out, const KnTensor *x, int dim, const KnTensor *index) {
    KnTensor starts = line_starts(x, dim, index);
    size_t width = kn_dtype_size(x->dtype);
    for (KnIterator it = kn_iterate(KN_OPERANDS(out, &starts, index)); kn_next_run(&it);) {
        char *to = it.data[0];
        const char *from = it.data[1];
        const int64_t *indices = it.data[2];
        bool whole_row = it.step[0] == 1 && it.step[1] == 1 && it.step[2] == 0;
        if (!whole_row && x->dtype == KN_FLOAT32) {
            gather_floats(&it, x, dim);
            continue;
        }
        int64_t chunk = whole_row ? it.length : 1; // one index for the run: index_select's case
        for (int64_t i = 0; i < it.length; i += chunk) {
            int64_t position = i * it.step[1] + jump("gather", x, dim, indices[i * it.step[2]]);
            memcpy(to + i * it.step[0] * width, from + position * width, chunk * width);
        }
    }
}

KnTensor *kn_raw_gather(const KnTensor *x, int dim, const KnTensor *index) {
    dim = kn_wrap_dim("gather", dim, x->shape.ndim);
    kn_require_dtype("gather", "the index", index->dtype, KN_INT64);
    bool fits = index->shape.ndim == x->shape.ndim;
    for (int d = 0; fits && d < x->shape.ndim; d++)
        fits = d == dim || index->shape.size[d] <= x->shape.size[d];
    kn_require(fits, "gather", "an index of shape %s does not fit %s along dim %d",
               kn_shape_text(index->shape).text, kn_shape_text(x->shape).text, dim);
    KnTensor *out = kn_empty(index->shape, x->dtype, x->device);
    kn_launch_gather(out, x, dim, index);
    return out;
}

KnTensor *kn_spread_index(const KnTensor *index, KnShape shape, int dim) {
    kn_require(index->shape.ndim == 1, "index_select", "the index has shape %s, expected a vector",
               kn_shape_text(index->shape).text);
    dim = kn_wrap_dim("index_select", dim, shape.ndim);
    KnTensor *spread = kn_alias(index);
    spread->shape = shape;
    spread->shape.size[dim] = index->shape.size[0];
    for (int d = 0; d < shape.ndim; d++)
        spread->strides[d] = d == dim ? index->strides[0] : 0;
    return spread;
}

KnTensor *kn_raw_index_select(const KnTensor *x, int dim, const KnTensor *index) {
    return kn_raw_gather(x, dim, kn_spread_index(index, x->shape, dim));
}

static void add_row(float *to, const float *from, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        to[i] += from[i];
}

void kn_scatter_add_cpu(KnTensor *out, int dim, const KnTensor *index, const KnTensor *source) {
    KnTensor starts = line_starts(out, dim, index);
    for (KnIterator it = kn_iterate(KN_OPERANDS(&starts, source, index)); kn_next_run(&it);) {
        float *to = it.data[0];
        const float *from = it.data[1];
        const int64_t *indices = it.data[2];
        if (it.step[0] == 1 && it.step[1] == 1 && it.step[2] == 0) { // index_select's case again
            add_row(to + jump("scatter_add", out, dim, *indices), from, it.length);
            continue;
        }
        for (int64_t i = 0; i < it.length; i++)
            to[i * it.step[0] + jump("scatter_add", out, dim, indices[i * it.step[2]])] +=
                from[i * it.step[1]];
    }
}
