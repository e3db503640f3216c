#include "models.h"

EXAMPLE(config, "the zeros stand for GPT-2's choices") {
    KnTransformerConfig config = kn_complete_config(shown_config(sizes(6, 2, 3)));
    expect_int(config.kv_heads, 3);
    expect_int(config.hidden, 24);
    expect_number_within(config.eps, 1e-5F, EXACT);
}

EXAMPLE(config, "a size that is left out fails by name") {
    KnTransformerConfig no_vocabulary = sizes(2, 1, 1), no_context = no_vocabulary;
    KnTransformerConfig negative_hidden = no_vocabulary;
    no_vocabulary.vocabulary = no_context.context = 0;
    negative_hidden.hidden = -1;
    expect_failure(kn_complete_config(no_vocabulary), "vocabulary");
    expect_failure(kn_complete_config(no_context), "context");
    expect_failure(kn_complete_config(sizes(0, 1, 1)), "width");
    expect_failure(kn_complete_config(sizes(2, 0, 1)), "layers");
    expect_failure(kn_complete_config(sizes(2, 1, 0)), "heads");
    expect_failure(kn_complete_config(negative_hidden), "hidden");
}

SEEDED(config, "what is given is kept") {
    KnTransformerConfig a = shown_config(draw_config()), completed = kn_complete_config(a);
    emit_number("hidden", (double)completed.hidden);
    if (a.kv_heads)
        expect_int(completed.kv_heads, a.kv_heads);
    if (a.hidden)
        expect_int(completed.hidden, a.hidden);
    if (a.eps != 0)
        expect_number(completed.eps, a.eps);
    expect_int(completed.window, a.window);
    expect_number(completed.rope_theta, a.rope_theta);
    expect_bool(completed.swiglu, a.swiglu);
}

static void expect_torch_mlp(KnModule *mlp) {
    expect_torch_gradients(kn_forward(with_torch_weights(mlp), torch_leaf("x")));
    expect_torch_weight_gradients(mlp);
}

EXAMPLE(mlp, "a child is called by name, with the extras") {
    KnModule *parent = kn_sequential_new(KN_MODULES(kn_flatten_new()));
    Probe *child = probe_at(parent, "0", 2, 1);
    KnExtras extras = marked_extras();
    expect_tensor(kn_forward_child(parent, "0", scalar(3), extras), scalar(7));
    hint("extras-dropped");
    expect(child->extras.cache == extras.cache, "the child was not given the extras");
}

EXAMPLE(mlp, "a child that is replaced is freed") {
    KnModule *mlp = kn_mlp_new(2, 3, true), *other = kn_flatten_new();
    int64_t before = live_bytes();
    kn_register_module(mlp, "up", other);
    hint("scope-keeps-children");
    expect(live_bytes() < before, "replacing \"up\" freed nothing");
}

EXAMPLE(mlp, "it widens, and narrows again") {
    given("mlp = kn_mlp_new(200, 300, true)");
    int64_t before = allocated_bytes();
    KnModule *mlp = kn_mlp_new(200, 300, true);
    expect_few_bytes(before, 50000);
    expect_text(mlp->type, "MLP");
    expect_only_owner(mlp);
    expect_text(names_in(kn_named_parameters(mlp)), "up.weight up.bias down.weight down.bias");
    expect_shape(shape_at(mlp, "up.weight"), KN_SHAPE(300, 200));
    expect_shape(shape_at(mlp, "down.weight"), KN_SHAPE(200, 300));
    expect_text(names_in(kn_named_parameters(kn_mlp_new(2, 3, false))), "up.weight down.weight");
}

EXAMPLE(mlp, "between the two layers stands the tanh form of GELU") {
    KnModule *mlp = kn_mlp_new(2, 2, true);
    probe_at(mlp, "up", 1, 0);
    probe_at(mlp, "down", 1, 0);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), -2.7, 1));
    suspect("exact-gelu", floats(KN_SHAPE(2), -0.009361, 0.841345));
    expect_tensor(kn_forward(mlp, x), floats(KN_SHAPE(2), -0.008888, 0.841192));
}

TORCH(mlp, "mlp", "the result and every gradient match PyTorch") {
    expect_torch_mlp(kn_mlp_new(2, 3, true));
}

SEEDED(mlp, "it calls the children that it has now, and hands them the extras") {
    KnModule *mlp = kn_mlp_new(2, 3, true);
    probe_at(mlp, "up", 2, 1);
    probe_at(mlp, "down", 3, -1);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape(1, 3)));
    KnExtras extras = marked_extras();
    KnTensor *out = emit("out", kn_forward_with(mlp, x, extras));
    expect_number(get(out, 0), 3 * kn_gelu_tanh_value((float)(2 * get(x, 0) + 1)) - 1);
    expect_one_call_with(mlp, "up", extras);
    expect_one_call_with(mlp, "down", extras);
}

EXAMPLE(swiglu, "two layers widen, and one narrows") {
    given("mlp = kn_swiglu_new(200, 300, false)");
    int64_t before = allocated_bytes();
    KnModule *mlp = kn_swiglu_new(200, 300, false);
    expect_few_bytes(before, 50000);
    expect_text(mlp->type, "SwiGLU");
    expect_only_owner(mlp);
    expect_text(names_in(kn_named_parameters(mlp)), "gate.weight up.weight down.weight");
    expect_shape(shape_at(mlp, "gate.weight"), KN_SHAPE(300, 200));
    expect_shape(shape_at(mlp, "up.weight"), KN_SHAPE(300, 200));
    expect_shape(shape_at(mlp, "down.weight"), KN_SHAPE(200, 300));
    expect_int(kn_parameters(kn_swiglu_new(2, 3, true)).count, 6);
}

EXAMPLE(swiglu, "only the gate goes through SiLU") {
    KnModule *mlp = kn_swiglu_new(1, 1, false);
    probe_at(mlp, "gate", 1, 0);
    probe_at(mlp, "up", 3, 0);
    probe_at(mlp, "down", 1, 0);
    KnTensor *x = shown("x", floats(KN_SHAPE(1), 1));
    suspect("gate-and-up-swapped", floats(KN_SHAPE(1), 2.857722));
    expect_tensor(kn_forward(mlp, x), floats(KN_SHAPE(1), 2.193176));
}

TORCH(swiglu, "swiglu", "the result and every gradient match PyTorch") {
    expect_torch_mlp(kn_swiglu_new(2, 3, false));
}

SEEDED(swiglu, "it calls the children that it has now, and hands them the extras") {
    KnModule *mlp = kn_swiglu_new(2, 3, true);
    probe_at(mlp, "gate", 2, 1);
    probe_at(mlp, "up", 0, 5);
    probe_at(mlp, "down", 1, -1);
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape(1, 3)));
    KnExtras extras = marked_extras();
    KnTensor *out = emit("out", kn_forward_with(mlp, x, extras));
    expect_number(get(out, 0), 5 * kn_silu_value((float)(2 * get(x, 0) + 1)) - 1);
    expect_one_call_with(mlp, "gate", extras);
    expect_one_call_with(mlp, "up", extras);
    expect_one_call_with(mlp, "down", extras);
}

EXAMPLE(parts, "SmolLM2's attention is causal, has its shapes, and costs next to nothing") {
    KnTransformerConfig config = sizes(576, 1, 9);
    config.kv_heads = 3;
    int64_t before = allocated_bytes();
    KnSelfAttention *attention = (KnSelfAttention *)kn_block_attention_new(shown_config(config));
    expect_text(attention->module.type, "SelfAttention");
    hint("sees-the-future");
    expect_bool(attention->options.causal, true);
    hint("head-size-stale");
    expect_int(attention->head_size, 64);
    hint(NULL);
    expect_shape(shape_at(&attention->module, "q_proj.weight"), KN_SHAPE(576, 576));
    expect_shape(shape_at(&attention->module, "k_proj.weight"), KN_SHAPE(192, 576));
    expect_shape(shape_at(&attention->module, "v_proj.weight"), KN_SHAPE(192, 576));
    expect_shape(shape_at(&attention->module, "o_proj.weight"), KN_SHAPE(576, 576));
    expect_only_owner(&attention->module);
    hint("full-size-first");
    expect_few_bytes(before, 100000);
}

EXAMPLE(parts, "sizes that do not fit together fail") {
    KnTransformerConfig odd_rotary_heads = sizes(6, 1, 2), uneven_groups = sizes(6, 1, 3);
    odd_rotary_heads.rope_theta = 100;
    uneven_groups.kv_heads = 2;
    expect_failure(kn_block_attention_new(sizes(7, 1, 2)), "");
    hint("odd-rotary-heads");
    expect_failure(kn_block_attention_new(odd_rotary_heads), "");
    hint(NULL);
    expect_failure(kn_block_attention_new(uneven_groups), "");
    expect_failure(kn_block_attention_new(sizes(4, 1, 0)), "heads");
    expect_failure(kn_block_norm_new(sizes(0, 1, 1)), "width");
}

SEEDED(parts, "the norm follows the config") {
    KnTransformerConfig config = shown_config(draw_config());
    KnNorm *norm = (KnNorm *)kn_block_norm_new(config);
    expect_text(norm->module.type, config.rms_norm ? "RMSNorm" : "LayerNorm");
    expect_int(norm->size, config.width);
    expect_text(names_in(norm->module.parameters),
                config.rms_norm || config.no_bias ? "weight" : "weight bias");
    emit_number("eps", norm->eps);
    suspect_number("eps-of-the-norm", FLT_EPSILON);
    expect_number_within(norm->eps, config.eps != 0 ? config.eps : 1e-5F, EXACT);
}

SEEDED(parts, "the attention layer follows the config") {
    KnTransformerConfig config = draw_config();
    config.dropout = draw_bool() ? 0.5F : 0;
    KnSelfAttention *attention = (KnSelfAttention *)kn_block_attention_new(shown_config(config));
    expect_int(attention->heads, config.heads);
    expect_int(attention->head_size, config.width / config.heads);
    expect_int(attention->options.kv_heads, config.kv_heads ? config.kv_heads : config.heads);
    expect_int(attention->options.window, config.window);
    expect_number(attention->options.rope_theta, config.rope_theta);
    expect_number(attention->options.dropout, config.dropout);
    expect_bool(attention->options.no_bias, config.no_bias);
    expect_int(kn_parameters(&attention->module).count, config.no_bias ? 4 : 8);
}

static KnModule *block_of_probes(float dropout) {
    KnTransformerConfig config = sizes(2, 1, 1);
    config.dropout = dropout;
    KnModule *block = kn_block_new(config);
    probe_at(block, "attention_norm", 2, 0);
    probe_at(block, "attention", 1, 1);
    probe_at(block, "mlp_norm", 10, 0);
    probe_at(block, "mlp", 1, 5);
    return block;
}

EXAMPLE(block, "each branch reads a normed copy, and adds to the stream itself") {
    KnModule *block = block_of_probes(0);
    KnTensor *x = shown("x", floats(KN_SHAPE(1, 1, 2), 0, 1));
    KnExtras extras = marked_extras();
    suspect("norm-on-the-stream", floats(KN_SHAPE(1, 1, 2), 25, 105));
    suspect("post-norm", floats(KN_SHAPE(1, 1, 2), 90, 170));
    suspect("mlp-reads-x", floats(KN_SHAPE(1, 1, 2), 6, 19));
    expect_tensor(kn_forward_with(block, x, extras), floats(KN_SHAPE(1, 1, 2), 16, 49));
    for (int i = 0; i < block->children->count; i++)
        expect_one_call_with(block, block->children->entries[i].name, extras);
}

EXAMPLE(block, "each branch is dropped by itself, and only in training") {
    KnModule *block = block_of_probes(0.5F);
    forget_given();
    given("dropout is 0.5, and x is all 100");
    probe_at(block, "attention", 0, 1);
    probe_at(block, "mlp", 0, 10);
    KnTensor *x = filled(KN_SHAPE(1, 100, 2), KN_FLOAT32, 100), *out = kn_forward(block, x);
    int kinds = 0;
    for (int64_t i = 0; i < 200; i++) {
        double y = get(out, i);
        expect(y == 100 || y == 102 || y == 120 || y == 122,
               "got an element of %g, expected 100, 102, 120 or 122", y);
        kinds |= 1 << ((y >= 120) * 2 + (y == 102 || y == 122));
    }
    expect(kinds == 15, "one of 100, 102, 120 and 122 is not among the 200 elements");
    hint("drops-in-eval");
    expect_tensor(kn_forward(kn_eval(block), x), filled(x->shape, KN_FLOAT32, 111));
}

TORCH(block, "block", "it matches a block of transformers") {
    KnModule *block = with_torch_weights(kn_block_new(torch_config()));
    expect_torch_gradients(kn_forward(block, torch_leaf("x")));
}

SEEDED(block, "its children follow the config") {
    KnTransformerConfig config = shown_config(draw_config());
    KnModule *block = kn_block_new(config);
    expect_text(block->type, "Block");
    expect_text(names_in(block->children), "attention_norm attention mlp_norm mlp");
    expect_only_owner(block);
    expect_text(kn_get_submodule(block, "mlp")->type, config.swiglu ? "SwiGLU" : "MLP");
    int64_t hidden = config.hidden ? config.hidden : 4 * config.width;
    expect_shape(shape_at(block, "mlp.up.weight"), KN_SHAPE(hidden, config.width));
    expect_int(kn_get_submodule(block, "mlp.up")->parameters->count, config.no_bias ? 1 : 2);
    emit_number("parameters", kn_parameters(block).count);
}
