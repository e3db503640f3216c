#include "mixture.h"

// A counting sort. `next` starts at each expert's first place.
void kn_dispatch_cpu(KnTensor *counts, KnTensor *tokens, KnTensor *places,
                     const KnTensor *experts) {
    int64_t *count = kn_data(counts), *token = kn_data(tokens), *place = kn_data(places);
    const int64_t *expert = kn_data(experts), choices = kn_numel(experts->shape);
    kn_fill_cpu(counts, 0);
    for (int64_t i = 0; i < choices; i++)
        count[expert[i]]++;
    int64_t *next = kn_alloc_zeroed(counts->shape.size[0] * sizeof *next);
    for (int64_t e = 1; e < counts->shape.size[0]; e++)
        next[e] = next[e - 1] + count[e - 1];
    for (int64_t i = 0; i < choices; i++) {
        place[i] = next[expert[i]]++;
        token[place[i]] = i / experts->shape.size[1];
    }
    kn_free(next);
}

static void hold(KnTensor **field, KnTensor *t) {
    kn_release(*field);
    *field = kn_retain(t);
}

// (N × k, C): the result for each place in the line. An embedding is a look-up of rows.
static KnTensor *run_experts(KnMixture *self, KnTensor *rows, KnTensor *tokens, KnExtras extras) {
    const KnDict *experts = kn_get_submodule(&self->module, "experts")->children;
    const int64_t *counts = kn_data(self->counts);
    KnTensor **results = kn_scope_alloc(experts->count * sizeof(KnTensor *));
    int busy = 0;
    for (int64_t e = 0, start = 0; e < experts->count; start += counts[e++]) {
        if (counts[e] == 0)
            continue;
        KnTensor *own = kn_embedding(kn_raw_slice(tokens, 0, start, start + counts[e], 1), rows);
        results[busy++] = kn_forward_with(experts->entries[e].value, own, extras);
    }
    return busy ? kn_cat((KnTensors){busy, results}, 0) : rows; // no tokens, and so no results
}

// (N, k, C): what each token's experts make of it.
static KnTensor *ask_experts(KnMixture *self, KnTensor *rows, KnTensor *chosen, KnExtras extras) {
    int count = kn_get_submodule(&self->module, "experts")->children->count;
    KnTensor *counts = kn_empty(KN_SHAPE(count), KN_INT64, rows->device);
    KnTensor *tokens = kn_empty(KN_SHAPE(kn_numel(chosen->shape)), KN_INT64, rows->device);
    KnTensor *places = kn_empty_like(chosen);
    kn_launch_dispatch(counts, tokens, places, chosen);
    hold(&self->counts, kn_raw_to(counts, KN_CPU));
    return kn_embedding(places, run_experts(self, rows, tokens, extras));
}

static KnTensor *mixture_forward(KnModule *module, KnTensor *x, KnExtras extras) {
    KnMixture *self = (KnMixture *)module;
    kn_require(x->shape.ndim >= 1, "mixture", "x is %s, expected (..., width)",
               kn_shape_text(x->shape).text);
    KnTensor *rows = kn_reshape(x, KN_SHAPE(-1, x->shape.size[x->shape.ndim - 1]));
    KnTensor *logits = kn_forward_child(module, "router", rows, extras);
    KnRouting routing = kn_fused_route(logits, self->active);
    hold(&self->balance, module->training ? kn_balance_loss(logits, routing.experts) : NULL);
    KnTensor *answers = ask_experts(self, rows, routing.experts, extras);
    KnTensor *weighted = kn_mul(answers, kn_unsqueeze(routing.gates, 2));
    return kn_reshape(kn_sum(weighted, KN_DIMS(1), false), x->shape);
}

static void destroy_mixture(void *object) {
    KnMixture *self = object;
    kn_release(self->counts);
    kn_release(self->balance);
}

static KnModule *experts_new(KnTransformerConfig config, int64_t count) {
    KnModule *experts = kn_module_new(sizeof *experts, "Experts", NULL, NULL);
    for (int e = 0; e < count; e++)
        kn_register_module(experts, kn_scope_format("%d", e),
                           (config.swiglu ? kn_swiglu_new : kn_mlp_new)(config.width, config.hidden,
                                                                        !config.no_bias));
    return experts;
}

KnModule *kn_mixture_new(KnTransformerConfig config, int64_t experts, int64_t active) {
    config = kn_complete_config(config);
    kn_require(active >= 2 && active <= experts, "mixture_new",
               "%lld of %lld experts are active, expected from 2 to all", (long long)active,
               (long long)experts);
    KnScope scope = kn_scope_open();
    KnMixture *self = kn_module_new(sizeof *self, "Mixture", mixture_forward, destroy_mixture);
    self->active = active;
    kn_register_module(&self->module, "router", kn_blank_linear(config.width, experts, false));
    kn_register_module(&self->module, "experts", experts_new(config, experts));
    return kn_scope_return(scope, self);
}

KnTensor *kn_take_balance_loss(KnModule *model) {
    KnScope scope = kn_scope_open();
    const KnDict *modules = kn_named_modules(model, true);
    KnTensor *sum = NULL;
    int count = 0;
    for (int i = 0; i < modules->count; i++) {
        KnMixture *layer = modules->entries[i].value;
        if (((KnModule *)modules->entries[i].value)->forward != mixture_forward || !layer->balance)
            continue;
        sum = count++ ? kn_add(sum, layer->balance) : kn_clone(layer->balance);
        hold(&layer->balance, NULL);
    }
    kn_require(count > 0, "take_balance_loss",
               "no Mixture has run in training mode since the loss was last taken");
    return kn_scope_return(scope, kn_mul_scalar(sum, 1 / (float)count));
}
