#include "autocast.h"

typedef struct Copy {
    KnStorage *source; // retained, so that no other storage can come to have its address
    int64_t version, era;
    KnTensor *narrow; // retained: a vector of the whole storage
    struct Copy *next;
} Copy;

static Copy *copies;

static bool is_on(void) {
    return kn_activation_dtype(KN_CUDA) == KN_BFLOAT16;
}

bool kn_autocast(bool enabled) {
    while (copies) {
        Copy *copy = copies;
        copies = copy->next;
        kn_release(copy->source);
        kn_release(copy->narrow);
        kn_free(copy);
    }
    bool before = is_on();
    kn_set_activation_dtype(enabled ? KN_BFLOAT16 : KN_FLOAT32);
    return before;
}

static Copy *find_copy(const KnStorage *source) {
    Copy *copy = copies;
    while (copy && copy->source != source)
        copy = copy->next;
    return copy;
}

// The cast waits for nothing but the weights, so a graph can run it long before it is needed.
static void refresh(Copy *copy) {
    KnShape all = KN_SHAPE((int64_t)(copy->source->bytes / sizeof(float)));
    KnScope scope = kn_scope_open();
    KnTensor *wide = kn_from_storage(copy->source, all, KN_FLOAT32);
    kn_release(copy->narrow);
    KnApart apart = kn_cuda_apart_open();
    kn_cuda_touch(wide, false);
    copy->narrow = kn_retain(kn_cast(wide, KN_BFLOAT16));
    kn_cuda_apart_close(apart);
    kn_scope_close(scope);
    copy->version = copy->source->version;
    copy->era = kn_cuda_era();
}

KnTensor *kn_narrowed(const KnTensor *t, bool keep) {
    if (t->dtype == KN_BFLOAT16)
        return kn_alias(t);
    Copy *copy = find_copy(t->storage);
    if (!copy && !keep)
        return kn_cast(t, KN_BFLOAT16);
    if (!copy)
        copy = copies = kn_memdup(&(Copy){kn_retain(t->storage), .next = copies}, sizeof *copy);
    if (!copy->narrow || copy->version != t->storage->version || copy->era != kn_cuda_era())
        refresh(copy);
    KnTensor *view = kn_from_storage(copy->narrow->storage, t->shape, KN_BFLOAT16);
    memcpy(view->strides, t->strides, sizeof view->strides);
    view->offset = t->offset;
    kn_cuda_touch(view, false);
    return view;
}

void kn_narrow_weights(KnTensors parameters) {
    KnScope scope = kn_scope_open();
    for (int i = 0; i < parameters.count && is_on(); i++)
        if (parameters.at[i]->shape.ndim >= 2)
            kn_narrowed(parameters.at[i], true);
    kn_scope_close(scope);
}

static const KnTensor *factor(const KnTensor *t, bool keep) {
    return is_on() ? kn_narrowed(t, keep) : t;
}

void kn_mixed_matmul_cuda(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate) {
    KnScope scope = kn_scope_open();
    kn_below_mixed_matmul(out, factor(a, false), factor(b, false), accumulate);
    kn_scope_close(scope);
}

void kn_mixed_linear_cuda(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias) {
    KnScope scope = kn_scope_open();
    kn_below_mixed_linear(out, factor(x, false), factor(weight, true), bias);
    kn_scope_close(scope);
}
