#include "fusion.h"

#include "cuda/touches.h"

static bool is_packed_bf16(const KnTensor *t) {
    return t->dtype == KN_BFLOAT16 && kn_is_contiguous(t) && (uintptr_t)kn_data(t) % 16 == 0;
}

// For contiguous tensors.
static bool same_elements(const KnTensor *t, const KnTensor *u) {
    return kn_data(t) == kn_data(u) && kn_numel(t->shape) == kn_numel(u->shape);
}

static bool spares_operands(const KnWaiting *w, const KnTensor *out) {
    return out->storage != w->a->storage && out->storage != w->b->storage;
}

bool kn_folds_elementwise(const KnWaiting *w, const KnTensor *out, const KnTensor *result,
                          const KnTensor *other) {
    if (w->kind != KN_NO_EPILOGUE || !is_packed_bf16(w->c))
        return false;
    if (!is_packed_bf16(result) || !same_elements(result, w->c))
        return false;
    if (other && (!is_packed_bf16(other) || other->storage == w->c->storage))
        return false;
    return is_packed_bf16(out) && spares_operands(w, out) &&
           (out->storage != w->c->storage || same_elements(out, w->c));
}

static bool is_transpose(const KnTensor *x, const KnTensor *a) {
    bool same = x->shape.ndim == 2 && x->dtype == a->dtype && kn_data(x) == kn_data(a);
    for (int d = 0; d < 2 && same; d++)
        same = x->shape.size[d] == a->shape.size[1 - d] && x->strides[d] == a->strides[1 - d];
    return same;
}

bool kn_folds_row_sums(const KnWaiting *w, const KnTensor *out, const KnTensor *x) {
    KnShape wanted = {2, {1, w->a->shape.size[0]}};
    return w->kind == KN_NO_EPILOGUE && w->a->strides[0] == 1 && w->b->strides[1] == 1 &&
           is_transpose(x, w->a) && out->dtype == KN_FLOAT32 && kn_is_contiguous(out) &&
           kn_shape_equal(out->shape, wanted) && spares_operands(w, out) &&
           out->storage != w->c->storage;
}

bool kn_is_unread(const KnWaiting *w) {
    return w->out->storage == w->c->storage || kn_references(w->c->storage) == 1;
}

// There is one stream, so at most one product waits. If none does, c is NULL.
static KnWaiting waiting;

// Or else a sum of rows waits, for the product that could do it. If none does, `out` is NULL.
typedef struct {
    KnTensor *out, *x;
} Sum;

static Sum waiting_sum;

// A view of our own. Retaining t itself would hide, from the storage's count, who else has it.
static KnTensor *hold(const KnTensor *t) {
    KnScope scope = kn_scope_open();
    KnTensor *view = (KnTensor *)kn_retain(kn_alias(t));
    kn_scope_close(scope);
    return view;
}

static KnTile product_of(const KnWaiting *w) {
    KnTile t = kn_cuda_product(w->c, w->a, w->b, false).first;
    t.bias.floats = kn_floats(w->bias);
    t.bias.across = w->bias ? w->bias->strides[0] : 0;
    return t;
}

// The epilogues that read `other` have no room in shared memory to write c as well.
static void launch_in_two(const KnWaiting *w) {
    KnTile t = product_of(w);
    KnEpilogue none = {.kind = KN_NO_EPILOGUE};
    kn_gemm_then(&t, none);
    KnScope scope = kn_scope_open();
    KnTensor *result = kn_raw_reshape(w->c, w->out->shape);
    if (w->kind == KN_THEN_ADD)
        kn_zip_cuda(KN_ADD, w->out, result, w->other);
    else
        kn_activation_backward_cuda(KN_GELU_TANH, w->out, result, w->other);
    kn_scope_close(scope);
}

// Two products that each fill the card for 20 µs or more are slower side by side than in turn. So
// all such claim to write one byte, and a graph keeps them in order.
static void keep_large_ones_apart(const KnTile *t) {
    static char card;
    if ((double)t->m * (double)t->n * (double)t->k >= 0x1p33)
        kn_cuda_touch_bytes(&card, sizeof card, true);
}

static void launch(const KnWaiting *w) {
    bool elementwise = w->kind != KN_NO_EPILOGUE && w->kind != KN_THEN_ROW_SUMS;
    bool unread = elementwise && kn_is_unread(w);
    kn_cuda_touch(unread ? NULL : w->c, true);
    kn_cuda_touch(w->out, true);
    const KnTensor *inputs[] = {w->a, w->b, w->bias, w->other};
    for (int i = 0; i < 4; i++)
        kn_cuda_touch(inputs[i], false);
    KnTile t = product_of(w);
    keep_large_ones_apart(&t);
    KnEpilogue epilogue = {w->kind, kn_floats(w->out).data, kn_floats(w->other).data, !unread,
                           false};
    if (w->other && !unread)
        launch_in_two(w);
    else
        kn_gemm_then(&t, epilogue);
}

static void flush(void) {
    KnWaiting w = waiting;
    memset(&waiting, 0, sizeof waiting);
    launch(&w);
    KnTensor *held[] = {w.c, w.a, w.b, w.bias, w.out, w.other};
    for (int i = 0; i < 6; i++)
        kn_release(held[i]);
}

static Sum take_sum(void) {
    Sum sum = waiting_sum;
    waiting_sum.out = waiting_sum.x = NULL;
    return sum;
}

static void flush_sum(void) {
    Sum sum = take_sum();
    if (!sum.out)
        return;
    kn_cuda_touch(sum.out, true);
    kn_cuda_touch(sum.x, false);
    kn_reduce_cuda(KN_SUM, sum.out, sum.x);
    kn_release(sum.out);
    kn_release(sum.x);
}

static void attach(KnEpilogueKind kind, KnTensor *out, const KnTensor *other) {
    waiting.kind = kind;
    waiting.out = hold(out);
    waiting.other = other ? hold(other) : NULL;
}

// Held any longer, both gradients would look shared, and be copied.
static void launch_with_row_sums(KnTensor *out) {
    attach(KN_THEN_ROW_SUMS, out, NULL);
    kn_cuda_flush();
}

static void make_wait(KnTensor *c, const KnTensor *a, const KnTensor *b, const KnTensor *bias) {
    KnWaiting next = {.c = hold(c), .a = hold(a), .b = hold(b), .bias = bias ? hold(bias) : NULL};
    Sum sum = {NULL, NULL};
    if (waiting_sum.out && !bias && kn_folds_row_sums(&next, waiting_sum.out, waiting_sum.x))
        sum = take_sum();
    kn_cuda_flush();
    kn_cuda_defer(flush);
    waiting = next;
    if (sum.out)
        launch_with_row_sums(sum.out);
    kn_release(sum.out);
    kn_release(sum.x);
}

void kn_fused_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    KnCudaProduct p = kn_cuda_product(out, a, b, accumulate);
    if (!accumulate && p.batch.ndim == 0 && kn_wgmma_takes(&p, kn_cuda_capability()))
        make_wait(out, a, b, NULL);
    else
        kn_wgmma_matmul_cuda(out, a, b, accumulate);
}

void kn_fused_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias) {
    KnCudaProduct p = kn_cuda_linear_product(out, x, weight, bias);
    KnScope scope = kn_scope_open();
    if (kn_wgmma_takes(&p, kn_cuda_capability()))
        make_wait(out, x, kn_raw_transpose(weight, 0, 1), bias);
    else
        kn_wgmma_linear_cuda(out, x, weight, bias);
    kn_scope_close(scope);
}

static bool fold(KnEpilogueKind kind, KnTensor *out, const KnTensor *result,
                 const KnTensor *other) {
    bool folds = waiting.c && kn_folds_elementwise(&waiting, out, result, other);
    if (folds)
        attach(kind, out, other);
    return folds;
}

void kn_fused_activation_cuda(KnActivation activation, KnTensor *out, const KnTensor *x) {
    if (activation != KN_GELU_TANH || !fold(KN_THEN_GELU, out, x, NULL))
        kn_activation_cuda(activation, out, x);
}

void kn_fused_activation_backward_cuda(KnActivation activation, KnTensor *out, const KnTensor *grad,
                                       const KnTensor *saved) {
    if (activation != KN_GELU_TANH || !fold(KN_THEN_GELU_GRAD, out, grad, saved))
        kn_activation_backward_cuda(activation, out, grad, saved);
}

void kn_fused_zip_cuda(KnZipOp op, KnTensor *out, const KnTensor *a, const KnTensor *b) {
    if (op != KN_ADD || !(fold(KN_THEN_ADD, out, a, b) || fold(KN_THEN_ADD, out, b, a)))
        kn_zip_cuda(op, out, a, b);
}

static bool could_be_epilogue(const KnTensor *out, const KnTensor *x) {
    return x->dtype == KN_BFLOAT16 && x->shape.ndim == 2 && out->shape.size[0] == 1 &&
           kn_cuda_capability() == 90;
}

void kn_fused_reduce_cuda(KnReduceOp op, KnTensor *out, const KnTensor *x) {
    if (op != KN_SUM || !could_be_epilogue(out, x)) {
        kn_reduce_cuda(op, out, x);
    } else if (waiting.c && kn_folds_row_sums(&waiting, out, x)) {
        launch_with_row_sums(out);
    } else {
        kn_cuda_flush();
        kn_cuda_defer(flush_sum);
        waiting_sum = (Sum){hold(out), hold(x)};
    }
}
