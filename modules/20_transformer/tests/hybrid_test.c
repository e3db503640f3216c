#include "models.h"

static KnHybridOptions stack_of(const char *layers) {
    given("layers = \"%s\", window = 2", layers);
    return (KnHybridOptions){layers, .window = 2, .sparse = {.block = 1, .local = 1, .global = 1},
                             .latent = {.latent = 3}};
}

static void *attention_in(const KnModule *model, int block) {
    return kn_get_submodule(model, kn_scope_format("blocks.%d.attention", block));
}

static const char *kinds_in(const KnModule *model) {
    const char *kinds = "";
    for (int i = 0; i < ((const KnTransformer *)model)->config.layers; i++)
        kinds = kn_scope_format("%s%s%s", kinds, i ? " " : "",
                                ((KnModule *)attention_in(model, i))->type);
    return kinds;
}

EXAMPLE(hybrid, "each letter gives its layer, with its own options") {
    KnTransformerConfig config = sizes(4, 1, 2);
    config.window = 3;
    config.dropout = 0.25F;
    shown_config(config);
    KnHybridOptions options = stack_of("A");
    const KnSelfAttention *a = (void *)kn_hybrid_attention_new(config, options, 'A');
    expect_int(a->options.window, 3);
    options.window = 1;
    const KnSelfAttention *with_window_1 = (void *)kn_hybrid_attention_new(config, options, 'W');
    expect_int(with_window_1->options.window, 1);
    const KnBlockSparse *s = (void *)kn_hybrid_attention_new(config, options, 'S');
    expect_text(s->attention.module.type, "BlockSparseAttention");
    expect_int(s->pattern.global, 1);
    expect_only_owner(&s->attention.module);
    const KnLatentAttention *l = (void *)kn_hybrid_attention_new(config, options, 'L');
    expect_text(l->module.type, "LatentAttention");
    expect_int(l->heads, 2);
    expect_int(l->options.latent, 3);
    expect_number(l->options.dropout, 0.25);
    const KnDeltaAttention *d = (void *)kn_hybrid_attention_new(config, options, 'D');
    expect_text(d->module.type, "DeltaAttention");
    expect_int(d->heads, 2);
}

EXAMPLE(hybrid, "the letters repeat, and experts are there only if asked for") {
    KnModule *model = kn_hybrid_new(shown_config(sizes(2, 3, 1)), stack_of("DL"));
    expect_text(kinds_in(model), "DeltaAttention LatentAttention DeltaAttention");
    expect_text(kn_get_submodule(model, "blocks.0.mlp")->type, "MLP");
    expect_only_owner(kn_get_submodule(model, "blocks.0"));
    given("and then no letters, but 2 of 3 experts");
    model = kn_hybrid_new(sizes(2, 1, 1), (KnHybridOptions){.experts = 3, .active = 2});
    expect_text(kinds_in(model), "SelfAttention");
    expect_text(kn_get_submodule(model, "blocks.0.mlp")->type, "Mixture");
    expect_shape(shape_at(model, "blocks.0.mlp.router.weight"), KN_SHAPE(3, 2));
}

static double largest_in(const KnModule *model, const char *path) {
    const KnTensor *t = kn_get_parameter(model, path);
    double largest = 0;
    for (int64_t i = 0; i < elements(t->shape); i++)
        largest = fmax(largest, fabs(get(t, i)));
    return largest;
}

EXAMPLE(hybrid, "the new layers start as GPT-2's do, but for the convolutions") {
    KnModule *model = kn_hybrid_new(shown_config(sizes(8, 1, 1)), stack_of("D"));
    double projection = largest_in(model, "blocks.0.attention.q_proj.weight");
    hint("initialised-too-early");
    expect(projection > 0 && projection < 0.15, "q_proj's largest weight is %g", projection);
    double tap = largest_in(model, "blocks.0.attention.v_conv.weight");
    hint("convolutions-too-small");
    expect(tap > 0.2 && tap <= 0.5, "v_conv's largest weight is %g, expected nearly 0.5", tap);
    expect_shape(shape_at(model, "blocks.0.attention.v_conv.weight"), KN_SHAPE(4, 8));
}

EXAMPLE(hybrid, "letters that cannot be followed fail") {
    KnTransformerConfig config = sizes(2, 2, 1);
    expect_failure(kn_hybrid_new(config, (KnHybridOptions){.layers = "AZ"}), "Z");
    expect_failure(kn_hybrid_new(config, (KnHybridOptions){.layers = "W"}), "W");
    expect_failure(kn_hybrid_new(config, (KnHybridOptions){.layers = ""}), "");
    expect_failure(kn_hybrid_new(config, (KnHybridOptions){.layers = "AAA"}), "");
    expect_failure(kn_hybrid_new(config, (KnHybridOptions){.experts = 2}), "");
    expect_failure(kn_hybrid_new(config, (KnHybridOptions){.active = 2}), "");
}

SEEDED(hybrid, "any two layers share one cache, and give the logits of one whole pass") {
    if (case_number() >= 5)
        return;
    char letters[3] = {"AWSLD"[case_number()]};
    letters[1] = "AWSLD"[draw_int(0, 4)];
    KnModule *model = kn_hybrid_new(shown_config(sizes(4, 2, 1)), stack_of(letters));
    with_drawn_weights(kn_eval(model));
    KnTensor *tokens =
        shown("tokens", draw_tensor(.shape = KN_SHAPE(1, 4), .dtype = KN_INT64, .high = 4));
    KnTensor *whole = kn_raw_select(kn_forward(model, tokens), 0, 0);
    KnSession *session = kn_session_new(kn_language_model(model), (KnSessionOptions){.chunk = 2});
    kn_feed(session, kn_cpu_elements(tokens), 4);
    emit_tolerance((Tolerance){1e-3, 1e-3});
    expect_tensor_within(emit("logits", kn_session_logits(session, 2)),
                         kn_raw_slice(whole, 0, 2, 4, 1), ((Tolerance){1e-3, 1e-3}));
}
