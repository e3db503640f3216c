#include "rotary.h"

static void turn_row(float *restrict out, const float *x, const float *waves, int64_t half,
                     float sign) {
    for (int64_t i = 0; i < half; i++) {
        float sine = sign * waves[i], cosine = waves[half + i];
        out[i] = x[i] * cosine - x[half + i] * sine;
        out[half + i] = x[i] * sine + x[half + i] * cosine;
    }
}

// A view of the first element of each row, so that the iterator walks from row to row.
static KnTensor *row_starts(const KnTensor *t) {
    return kn_raw_select(t, -1, 0);
}

void kn_rotary_cpu(KnTensor *out, const KnTensor *x, const KnTensor *waves, bool inverse) {
    KnScope scope = kn_scope_open();
    int64_t half = x->shape.size[x->shape.ndim - 1] / 2;
    KnOperands rows = KN_OPERANDS(row_starts(out), row_starts(x), row_starts(waves));
    for (KnIterator it = kn_iterate(rows); kn_next_run(&it);) {
        float *to = it.data[0];
        const float *from = it.data[1], *by = it.data[2];
        for (int64_t i = 0; i < it.length; i++)
            turn_row(to + i * it.step[0], from + i * it.step[1], by + i * it.step[2], half,
                     inverse ? -1 : 1);
    }
    kn_scope_close(scope);
}

KnTensor *kn_dense_rows(KnTensor *t) {
    return t->strides[t->shape.ndim - 1] == 1 ? t : kn_raw_clone(t);
}

static int64_t last_size(const KnTensor *t) {
    return t->shape.ndim > 0 ? t->shape.size[t->shape.ndim - 1] : 0;
}

static void check_rotary(const KnTensor *x, const KnTensor *waves) {
    kn_require_float("rotary", "x", x);
    kn_require_dtype("rotary", "waves", waves->dtype, KN_FLOAT32);
    int64_t width = last_size(x);
    kn_require(width >= 2 && width % 2 == 0 && last_size(waves) == width, "rotary",
               "x is %s and waves is %s, expected both to end in one even size from 2",
               kn_shape_text(x->shape).text, kn_shape_text(waves->shape).text);
}

static KnTensor *turned(KnTensor *x, KnTensor *waves, bool inverse) {
    KnScope scope = kn_scope_open();
    KnTensor *out = kn_empty_like(x);
    kn_launch_rotary(out, kn_dense_rows(x), kn_raw_expand(kn_dense_rows(waves), x->shape), inverse);
    return kn_scope_return(scope, out);
}

KnTensor *kn_rotary(KnTensor *x, KnTensor *waves) {
    check_rotary(x, waves);
    return kn_record(turned(x, waves, false),
                     (KnRecord){"rotary", kn_rotary_backward, .inputs = KN_TENSORS(x),
                                .saved = KN_TENSORS(waves)});
}

// The transpose of a rotation is the rotation back.
void kn_rotary_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    grads[0] = turned(grad, kn_saved(node, 0), true);
}
