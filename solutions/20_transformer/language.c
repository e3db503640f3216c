#include "language.h"

// A matrix whose rows overlap: going down a row moves `step` tokens along the text. The stride for
// that comes from a slice, because step × stride could overflow.
static KnTensor *windows_of(const KnTensor *ids, int64_t length, int64_t step) {
    int64_t count = (ids->shape.size[0] - length) / step + 1;
    KnTensor *starts = kn_raw_slice(ids, 0, 0, KN_END, step), *windows = kn_alias(ids);
    windows->shape = KN_SHAPE(count, length);
    windows->strides[0] = starts->strides[0];
    windows->strides[1] = ids->strides[0];
    return windows;
}

KnDataset *kn_text_windows(KnTensor *ids, int64_t length, int64_t step) {
    kn_require(length >= 1 && step >= 1, "text_windows",
               "the length is %lld and the step is %lld, expected 1 or more of each",
               (long long)length, (long long)step);
    kn_require(ids->dtype == KN_INT64 && ids->shape.ndim == 1 && ids->shape.size[0] > length,
               "text_windows", "ids is %s %s, expected an int64 vector of more than %lld tokens",
               kn_dtype_name(ids->dtype), kn_shape_text(ids->shape).text, (long long)length);
    KnScope scope = kn_scope_open();
    KnTensor *x = windows_of(kn_raw_slice(ids, 0, 0, -1, 1), length, step);
    KnTensor *y = windows_of(kn_raw_slice(ids, 0, 1, KN_END, 1), length, step);
    return kn_scope_return(scope, kn_tensor_dataset(x, y));
}

// Those that decay, or those that do not.
static KnTensors select_by_decay(KnTensors all, bool decay) {
    KnTensor **chosen = kn_scope_alloc(all.count * sizeof(KnTensor *));
    int count = 0;
    for (int i = 0; i < all.count; i++)
        if ((all.at[i]->shape.ndim >= 2) == decay)
            chosen[count++] = all.at[i];
    return (KnTensors){count, chosen};
}

KnOptimizer *kn_transformer_adamw(KnModule *model, double lr, KnAdamOptions options) {
    KnScope scope = kn_scope_open();
    KnTensors all = kn_parameters(model);
    KnOptimizer *optimizer = kn_adamw(select_by_decay(all, true), lr, options);
    options.weight_decay = 0;
    kn_add_adamw_group(optimizer, select_by_decay(all, false), lr, options);
    return kn_scope_return(scope, optimizer);
}

KnTensor *kn_transformer_predict(KnModule *model, KnTensor *tokens, KnExtras extras, int64_t last) {
    KnTensor *features = kn_transformer_features(model, tokens, extras);
    if (last == 0)
        return NULL;
    return kn_forward_child(model, "head", kn_slice(features, 1, -last, KN_END, 1), extras);
}

KnLanguageModel kn_language_model(KnModule *model) {
    return (KnLanguageModel){.module = model,
                             .predict = kn_transformer_predict,
                             .context = ((KnTransformer *)model)->config.context,
                             .device = kn_get_parameter(model, "tokens.weight")->device};
}
