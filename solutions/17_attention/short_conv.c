#include "short_conv.h"

// The kernels see x as B × T rows. This many rows up to `row` are in its sequence and its reach.
KN_INLINE int64_t taps_behind(const KnTensor *x, const KnTensor *weight, int64_t row) {
    return kn_min(weight->shape.size[0], row % x->shape.size[1] + 1);
}

// to = the sum over j < taps of (the weight's row K - 1 - j) × (the row that is j steps from
// `from`).
KN_INLINE void mix(float *to, const float *from, int64_t step, int64_t taps, KnMatrix weight) {
    for (int64_t c = 0, n = weight.columns; c < n; c += KN_LANES) {
        KnVec sum = {0};
        for (int64_t j = 0; j < taps; j++)
            sum += kn_vec_load_part(kn_element(weight, weight.rows - 1 - j, c), n - c) *
                   kn_vec_load_part(from + j * step + c, n - c);
        kn_vec_store_part(to + c, sum, n - c);
    }
}

static KnMatrix as_matrix(const KnTensor *weight) {
    int64_t n = weight->shape.size[1];
    return kn_matrix(kn_data(weight), weight->shape.size[0], n, n, 1);
}

static void forward_rows(KnTensor *out, const KnTensor *x, const KnTensor *weight, KnRange rows) {
    KnMatrix w = as_matrix(weight);
    float *to = kn_data(out), *from = kn_data(x);
    for (int64_t row = rows.begin, n = w.columns; row < rows.end; row++)
        mix(to + row * n, from + row * n, -n, taps_behind(x, weight, row), w);
}

void kn_short_conv_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight) {
    KN_SHARE_OUT(mine, kn_count_rows(x, 2), kn_numel(x->shape), forward_rows(out, x, weight, mine));
}

// x's gradient is the same convolution, looking ahead. The weight's is added to `partial`.
static void backward_rows(KnTensor *grad_x, KnTensor *partial, const KnTensor *grad,
                          const KnTensor *x, const KnTensor *weight, KnRange rows) {
    KnMatrix w = as_matrix(weight);
    float *to = kn_data(grad_x), *sums = kn_data(partial), *g = kn_data(grad), *from = kn_data(x);
    for (int64_t row = rows.begin, n = w.columns, tokens = x->shape.size[1]; row < rows.end;
         row++) {
        mix(to + row * n, g + row * n, n, kn_min(w.rows, tokens - row % tokens), w);
        for (int64_t j = 0, taps = taps_behind(x, weight, row); j < taps; j++)
#pragma omp simd
            for (int64_t c = 0; c < n; c++)
                sums[(w.rows - 1 - j) * n + c] += g[row * n + c] * from[(row - j) * n + c];
    }
}

void kn_short_conv_backward_cpu(KnTensor *grad_x, KnTensor *grad_weight, const KnTensor *grad,
                                const KnTensor *x, const KnTensor *weight) {
    KnScope scope = kn_scope_open();
    KnTensor *partials = kn_partials_new(grad_weight);
    KN_SHARE_OUT(mine, kn_count_rows(x, 2), kn_numel(x->shape),
                 backward_rows(grad_x, KN_MY_PARTIAL(partials), grad, x, weight, mine));
    kn_sum_partials(grad_weight, partials);
    kn_scope_close(scope);
}

static void check_short_conv(const KnTensor *x, const KnTensor *weight) {
    const char *op = "short_conv";
    kn_require_dtype(op, "x", x->dtype, KN_FLOAT32);
    kn_require_dtype(op, "the weight", weight->dtype, KN_FLOAT32);
    kn_require(x->shape.ndim == 3 && weight->shape.ndim == 2 && kn_numel(weight->shape) >= 1 &&
                   x->shape.size[2] == weight->shape.size[1],
               op,
               "x is %s and the weight is %s, expected (batch, tokens, channels) and "
               "(taps, channels), with 1 or more of those two",
               kn_shape_text(x->shape).text, kn_shape_text(weight->shape).text);
}

KnTensor *kn_short_conv(KnTensor *x, KnTensor *weight) {
    check_short_conv(x, weight);
    KnScope scope = kn_scope_open();
    KnTensors saved = KN_TENSORS(kn_raw_contiguous(x), kn_raw_contiguous(weight));
    KnTensor *out = kn_empty_like(x);
    kn_launch_short_conv(out, saved.at[0], saved.at[1]);
    kn_record(out, (KnRecord){"short_conv", kn_short_conv_backward, .inputs = KN_TENSORS(x, weight),
                              .saved = saved});
    return kn_scope_return(scope, out);
}

void kn_short_conv_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor *x = kn_saved(node, 0), *weight = kn_saved(node, 1);
    grads[0] = kn_empty_like(x);
    grads[1] = kn_empty_like(weight);
    kn_launch_short_conv_backward(grads[0], grads[1], kn_raw_contiguous(grad), x, weight);
}

static KnTensor *short_conv_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnTensor *weight = kn_get_parameter(self, "weight");
    KnCache *cache = extras.cache;
    if (!cache)
        return kn_short_conv(x, weight);
    check_short_conv(x, weight);
    const int64_t *size = x->shape.size;
    int64_t kept = weight->shape.size[0] - 1;
    KnTensor *earlier = cache->state(cache, self, x, KN_SHAPE(size[0], kept, size[2]));
    KnTensor *all = kn_raw_cat(KN_TENSORS(earlier, x), 1);
    kn_copy(earlier, kn_raw_slice(all, 1, size[1], KN_END, 1));
    return kn_slice(kn_short_conv(all, weight), 1, kept, KN_END, 1);
}

KnModule *kn_short_conv_new(int64_t channels, int64_t taps) {
    kn_require(channels >= 1 && taps >= 1, "short_conv_new",
               "got %lld channels and %lld taps, expected 1 or more of each", (long long)channels,
               (long long)taps);
    KnScope scope = kn_scope_open();
    KnModule *layer = kn_module_new(sizeof *layer, "ShortConv", short_conv_forward, NULL);
    KnTensor *weight = kn_empty(KN_SHAPE(taps, channels), KN_FLOAT32, KN_CPU);
    float bound = 1 / sqrtf((float)taps);
    kn_register_parameter(layer, "weight", kn_init_uniform(weight, -bound, bound));
    return kn_scope_return(scope, layer);
}
