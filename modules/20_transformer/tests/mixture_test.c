#include "models.h"

typedef struct {
    KnTensor *counts, *tokens, *places;
} Line;

static Line dispatched(KnTensor *experts, int64_t count) {
    Line line = {writable(filled(KN_SHAPE(count), KN_INT64, 77)),
                 writable(filled(KN_SHAPE(elements(experts->shape)), KN_INT64, 77)),
                 writable(filled(experts->shape, KN_INT64, 77))};
    given("there are %lld experts", (long long)count);
    kn_dispatch_cpu(line.counts, line.tokens, line.places, shown("experts", experts));
    return line;
}

EXAMPLE(dispatch, "the choices line up by expert") {
    Line line = dispatched(ints(KN_SHAPE(3, 2), 3, 0, 0, 2, 3, 2), 4);
    expect_tensor(line.counts, ints(KN_SHAPE(4), 2, 0, 2, 2));
    suspect("choice-for-token", ints(KN_SHAPE(6), 1, 2, 3, 5, 0, 4));
    expect_tensor(line.tokens, ints(KN_SHAPE(6), 0, 1, 1, 2, 0, 2));
    expect_tensor(line.places, ints(KN_SHAPE(3, 2), 4, 0, 1, 2, 5, 3));
}

SEEDED(dispatch, "a choice's place is the number of choices that come before it") {
    use_device(KN_CPU);
    int tokens = draw_int(0, 5), count = draw_int(2, 5), k = draw_int(1, 3);
    KnTensor *experts = draw_tensor(.shape = KN_SHAPE(tokens, k), .dtype = KN_INT64,
                                    .high = count - 1, .layout = ROW_MAJOR);
    Line line = dispatched(experts, count);
    KnTensor *counts = filled(KN_SHAPE(count), KN_INT64, 0);
    for (int i = 0; i < tokens * k; i++) {
        int64_t place = 0, expert = (int64_t)get(experts, i), token = i / k;
        for (int j = 0; j < tokens * k; j++)
            place += get(experts, j) < (double)(expert + (j < i));
        expect_int((int64_t)get(line.places, i), place);
        expect_int((int64_t)get(line.tokens, place), token);
        set(counts, expert, get(counts, expert) + 1);
    }
    expect_tensor(emit("counts", line.counts), counts);
}

// Its logits are x itself, and expert e computes (e + 1) x.
static KnMixture *mixture_of_probes(int count, int active) {
    KnModule *mixture = kn_mixture_new(sizes(count, 1, 1), count, active);
    given("%d of %d experts are active", active, count);
    probe_at(mixture, "router", 1, 0);
    for (int e = 0; e < count; e++)
        probe_at(kn_get_submodule(mixture, "experts"), kn_scope_format("%d", e), (float)e + 1, 0);
    return (KnMixture *)mixture;
}

static const Probe *expert_of(const KnMixture *mixture, int e) {
    return (Probe *)kn_get_submodule(&mixture->module, kn_scope_format("experts.%d", e));
}

EXAMPLE(mixture, "it has a router and its experts, all blank") {
    KnTransformerConfig config = shown_config(sizes(100, 1, 1));
    int64_t before = allocated_bytes();
    KnModule *mixture = kn_mixture_new(config, 3, 2);
    expect_few_bytes(before, 100000);
    expect_text(mixture->type, "Mixture");
    expect_text(names_in(mixture->children), "router experts");
    expect_text(names_in(kn_get_submodule(mixture, "experts")->children), "0 1 2");
    expect_text(names_in(kn_get_submodule(mixture, "router")->parameters), "weight");
    expect_text(kn_get_submodule(mixture, "experts.0")->type, "MLP");
    expect_shape(shape_at(mixture, "router.weight"), KN_SHAPE(3, 100));
    expect_shape(shape_at(mixture, "experts.2.up.bias"), KN_SHAPE(400));
    expect_only_owner(mixture);
    expect_only_owner(kn_get_submodule(mixture, "experts"));
    expect_shape(kn_forward(mixture, kn_zeros(KN_SHAPE(2, 0, 100)))->shape, KN_SHAPE(2, 0, 100));
}

EXAMPLE(mixture, "an expert sees only its own tokens, and one with none does not run") {
    KnMixture *mixture = mixture_of_probes(4, 2);
    KnTensor *x = shown("x", floats(KN_SHAPE(1, 2, 4), 2, 0, 2, 0, 0, 0, 4, 4));
    KnExtras extras = marked_extras();
    KnTensor *out = kn_forward_with(&mixture->module, x, extras);
    suspect("gates-unused", floats(x->shape, 8, 0, 8, 0, 0, 0, 28, 28));
    expect_tensor(out, floats(x->shape, 4, 0, 4, 0, 0, 0, 14, 14));
    expect_tensor(mixture->counts, ints(KN_SHAPE(4), 1, 0, 2, 1));
    expect_one_call_with(&mixture->module, "router", extras);
    expect_one_call_with(&mixture->module, "experts.2", extras);
    hint("idle-expert-runs");
    expect_int(expert_of(mixture, 1)->calls, 0);
    expect_shape(expert_of(mixture, 0)->shape, KN_SHAPE(1, 4));
    expect_shape(expert_of(mixture, 2)->shape, KN_SHAPE(2, 4));
}

EXAMPLE(mixture, "the balance loss is the mean over the layers that trained, and is taken once") {
    KnMixture *a = mixture_of_probes(3, 2), *b = mixture_of_probes(3, 2);
    KnMixture *resting = mixture_of_probes(3, 2);
    KnModule *model = kn_sequential_new(KN_MODULES(&a->module, &resting->module, &b->module));
    forget_given();
    given("three layers whose logits are their inputs; the second is then put in eval mode");
    KnTensor *x = leaf(shown("the first's input", floats(KN_SHAPE(3), log(2), log(2), 0)));
    kn_forward(model, x);
    kn_forward(&a->module, x);
    kn_forward(kn_eval(&resting->module), x);
    kn_forward(&b->module, shown("the third's", floats(KN_SHAPE(3), 0, 0, 0)));
    expect(!resting->balance, "a layer in eval mode holds a balance loss");
    KnTensor *loss = kn_take_balance_loss(model);
    expect_tensor(loss, scalar(1.1));
    hint("balance-kept");
    expect(!a->balance && !b->balance, "a layer still holds its balance loss");
    hint(NULL);
    backward_from(loss, scalar(1));
    expect_tensor(gradient_of(x), floats(KN_SHAPE(3), 0.06, 0.06, -0.12));
    kn_forward(&a->module, x);
    expect_tensor(kn_take_balance_loss(&a->module), scalar(1.2));
}

EXAMPLE(mixture, "bad sizes, a scalar, and a loss that is not there fail") {
    KnTransformerConfig config = sizes(2, 1, 1);
    expect_failure(kn_mixture_new(config, 3, 1), "");
    expect_failure(kn_mixture_new(config, 3, 4), "");
    expect_failure(kn_forward(kn_mixture_new(config, 2, 2), scalar(1)), "()");
    expect_failure(kn_take_balance_loss(kn_mixture_new(config, 2, 2)), "");
}

TORCH(mixture, "mixture", "the result and every gradient match running all the experts") {
    KnTransformerConfig config = sizes(2, 1, 1);
    config.hidden = 3;
    config.swiglu = config.no_bias = true;
    KnModule *mixture = with_torch_weights(kn_mixture_new(config, 4, 2));
    expect_torch_gradients(kn_forward(mixture, torch_leaf("x")));
    expect_torch_weight_gradients(mixture);
}

SEEDED(mixture, "each token gets the gated sum of its own experts") {
    if (case_number() >= 20)
        return;
    int count = draw_int(2, 5), active = draw_int(2, count), tokens = draw_int(1, 5);
    KnMixture *mixture = mixture_of_probes(count, active);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(tokens, count)));
    KnTensor *out = emit("out", kn_forward(&mixture->module, x)), *want = copy_of(x);
    KnRouting routing = kn_route(x, active);
    for (int i = 0; i < tokens * count; i++) {
        double factor = 0;
        for (int j = i / count * active; j < (i / count + 1) * active; j++)
            factor += get(routing.gates, j) * (get(routing.experts, j) + 1);
        set(want, i, factor * get(x, i));
    }
    expect_tensor(out, want);
    expect_int(mixture->counts->device, KN_CPU);
}
