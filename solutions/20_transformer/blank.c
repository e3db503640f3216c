#include "blank.h"

KnTensor *kn_blank(KnShape shape) {
    KnScope scope = kn_scope_open();
    return kn_scope_return(scope, kn_raw_expand(kn_zeros(KN_SCALAR), shape));
}

KnModule *kn_blank_linear(int64_t in_features, int64_t out_features, bool bias) {
    KnScope scope = kn_scope_open();
    KnModule *layer = kn_linear_new(1, 1, bias);
    kn_register_parameter(layer, "weight", kn_blank(KN_SHAPE(out_features, in_features)));
    if (bias)
        kn_register_parameter(layer, "bias", kn_blank(KN_SHAPE(out_features)));
    return kn_scope_return(scope, layer);
}

void kn_set_data(KnTensor *t, const KnTensor *values) {
    kn_require_shape("set_data", "values", values->shape, t->shape);
    kn_require_dtype("set_data", "values", values->dtype, t->dtype);
    KnStorage *old = t->storage;
    t->storage = kn_retain(values->storage); // before the release, since they may be the same
    kn_release(old);
    memmove(t->strides, values->strides, sizeof t->strides);
    t->offset = values->offset;
    t->device = values->device;
}
