#include "models.h"

static int64_t count_parameters(KnModule *model) {
    KnTensors all = kn_parameters(model);
    int64_t count = 0;
    for (int i = 0; i < all.count; i++)
        count += elements(all.at[i]->shape);
    return count;
}

EXAMPLE(model, "GPT-2 has its 124,439,808 parameters, and no memory for them yet") {
    KnTransformerConfig config = {
        .vocabulary = 50257, .context = 1024, .width = 768, .layers = 12, .heads = 12};
    hint("full-size-first");
    int64_t before = allocated_bytes();
    KnModule *model = kn_blank_transformer(shown_config(config));
    expect_few_bytes(before, 2500000);
    hint(NULL);
    expect_text(model->type, "Transformer");
    expect_text(names_in(model->children), "tokens positions blocks norm head");
    expect_text(kn_get_submodule(model, "tokens")->type, "Embedding");
    expect_only_owner(model);
    expect_only_owner(kn_get_submodule(model, "blocks"));
    expect_int(((KnTransformer *)model)->config.hidden, 3072);
    suspect_number("head-not-tied", 163037184);
    expect_number_within((double)count_parameters(model), 124439808, EXACT);
}

EXAMPLE(model, "a rotary model has no table of positions, and a separate head has no bias") {
    KnTransformerConfig config = sizes(2, 3, 1);
    config.rope_theta = 100;
    config.separate_head = true;
    KnModule *model = kn_blank_transformer(shown_config(config));
    expect_text(names_in(model->children), "tokens blocks norm head");
    expect_text(names_in(kn_get_submodule(model, "blocks")->children), "0 1 2");
    expect_text(names_in(kn_get_submodule(model, "head")->parameters), "weight");
    expect_shape(shape_at(model, "head.weight"), KN_SHAPE(5, 2));
    expect_shape(kn_forward(model, ints(KN_SHAPE(1, 4), 0, 1, 2, 3))->shape, KN_SHAPE(1, 4, 5));
    expect_shape(kn_forward(model, filled(KN_SHAPE(0, 2), KN_INT64, 0))->shape, KN_SHAPE(0, 2, 5));
    expect_shape(kn_forward(model, filled(KN_SHAPE(2, 0), KN_INT64, 0))->shape, KN_SHAPE(2, 0, 5));
}

// The embedding is all zeros, so the probes alone decide the result.
static KnModule *model_of_probes(float dropout) {
    KnTransformerConfig config = sizes(20, 1, 1);
    config.dropout = dropout;
    KnModule *model = kn_blank_transformer(config);
    given("the embedding is all zeros, and dropout is %g", dropout);
    probe_at(model, "positions", 1, 1);
    probe_at(model, "blocks", 2, 1);
    probe_at(model, "norm", 3, 1);
    probe_at(model, "head", 5, 1);
    return model;
}

EXAMPLE(model, "the children run in order, and each is handed the extras") {
    KnModule *model = model_of_probes(0);
    KnTensor *ids = ints(KN_SHAPE(1, 1), 0);
    KnExtras extras = marked_extras();
    KnShape shape = KN_SHAPE(1, 1, 20);
    suspect("final-norm-forgotten", filled(shape, KN_FLOAT32, 16));
    expect_tensor(kn_forward_with(model, ids, extras), filled(shape, KN_FLOAT32, 51));
    for (int i = 1; i < model->children->count; i++)
        expect_one_call_with(model, model->children->entries[i].name, extras);
    expect_tensor(kn_transformer_features(model, ids, extras), filled(shape, KN_FLOAT32, 10));
}

EXAMPLE(model, "what enters the first block is dropped, and only in training") {
    KnModule *model = model_of_probes(0.5F);
    hint("dropout-misplaced");
    KnTensor *ids = filled(KN_SHAPE(1, 4), KN_INT64, 0), *out = kn_forward(model, ids);
    int dropped = 0;
    for (int64_t i = 0; i < 80; i++) {
        expect(get(out, i) == 21 || get(out, i) == 81, "got a logit of %g, expected 21 or 81",
               get(out, i));
        dropped += get(out, i) == 21;
    }
    expect(dropped > 0 && dropped < 80, "%d of 80 elements were dropped", dropped);
    hint("drops-in-eval");
    expect_tensor(kn_forward(kn_eval(model), ids), filled(out->shape, KN_FLOAT32, 51));
}

EXAMPLE(model, "ids that are no matrix, or are longer than the context, fail") {
    KnTransformerConfig config = sizes(2, 1, 1);
    config.rope_theta = 100;
    KnModule *model = kn_blank_transformer(shown_config(config));
    expect_failure(kn_forward(model, ints(KN_SHAPE(3), 0, 1, 2)), "(3)");
    expect_failure(kn_forward(model, filled(KN_SHAPE(1, 5), KN_INT64, 0)), "(1, 5)");
}

TORCH(model, "model", "the logits and every gradient match transformers") {
    KnModule *model = with_torch_weights(kn_blank_transformer(torch_config()));
    expect_torch_gradients(kn_forward(model, torch_input("ids")));
    expect_torch_weight_gradients(model);
}

SEEDED(model, "no token changes the logits of an earlier one") {
    if (case_number() >= 12)
        return;
    KnModule *model = with_drawn_weights(kn_blank_transformer(shown_config(draw_config())));
    KnTensor *ids = copy_of(draw_tensor(.shape = KN_SHAPE(2, 3), .dtype = KN_INT64, .high = 4));
    set(ids, 3, get(ids, 0));
    set(ids, 4, get(ids, 1));
    KnTensor *logits = emit("logits", kn_forward(model, shown("ids", ids)));
    expect_shape(logits->shape, KN_SHAPE(2, 3, 5));
    KnTensor *start = kn_raw_slice(logits, 1, 0, 2, 1);
    KnTensor *first_sequence = kn_raw_select(start, 0, 0), *second = kn_raw_select(start, 0, 1);
    expect_tensor(first_sequence, second);
}

// The root of the mean square is within six standard errors of `std`, and the mean of 0.
static void expect_normal(const KnModule *model, const char *path, double std) {
    const KnTensor *t = kn_get_parameter(model, path);
    expect(is_row_major(t), "%s is not row-major", path);
    const float *values = kn_cpu_elements(t);
    double n = (double)elements(t->shape), sum = 0, squares = 0, largest = 0;
    for (int64_t i = 0; i < (int64_t)n; i++) {
        sum += values[i];
        squares += values[i] * values[i];
        largest = fmax(largest, fabsf(values[i]));
    }
    check_number(SITE(kn_scope_format("the standard deviation of %s", path)), sqrt(squares / n),
                 std, (Tolerance){0, 6 / sqrt(2 * n)});
    check_number(SITE(kn_scope_format("the mean of %s", path)), sum / n, 0,
                 (Tolerance){6 * std / sqrt(n), 0});
    expect(largest > 1.9 * std, "%s has no tails, so it is not normal", path);
}

EXAMPLE(init, "matrices start at 0.02, and those that write to the stream smaller") {
    KnTransformerConfig config = sizes(32, 3, 1);
    config.vocabulary = config.context = config.hidden = 32;
    KnModule *model = kn_transformer_new(shown_config(config));
    expect_normal(model, "tokens.weight", 0.02);
    expect_normal(model, "positions.weight", 0.02);
    expect_normal(model, "blocks.0.attention.q_proj.weight", 0.02);
    expect_normal(model, "blocks.2.mlp.up.weight", 0.02);
    hint("depth-ignored");
    expect_normal(model, "blocks.0.attention.o_proj.weight", 0.02 / sqrt(6));
    expect_normal(model, "blocks.2.mlp.down.weight", 0.02 / sqrt(6));
    hint("tie-broken");
    expect(kn_get_parameter(model, "head.weight") == kn_get_parameter(model, "tokens.weight"),
           "the head is no longer tied to the embedding");
}

SEEDED(init, "biases become zeros, gains stay, and every parameter can be trained") {
    if (case_number() >= 12)
        return;
    KnModule *model = kn_blank_transformer(shown_config(draw_config()));
    if (case_number() > 0)
        with_drawn_weights(model);
    KnTensor *gain_before = copy_of(kn_get_parameter(model, "norm.weight"));
    uint64_t draws_before = kn_get_rng_state().offset, matrix_elements = 0;
    expect(kn_init_transformer(model) == model, "it should return the model");
    expect_tensor(emit("gain", kn_get_parameter(model, "norm.weight")), gain_before);
    const KnDict *named = kn_named_parameters(model);
    for (int i = 0; i < named->count; i++) {
        const char *path = named->entries[i].name;
        KnTensor *t = named->entries[i].value;
        expect(is_row_major(t) && t->requires_grad, "%s is not a row-major leaf", path);
        expect(t->device == test_device(), "%s has moved to another device", path);
        if (strstr(path, ".bias"))
            check_tensor(SITE(path), t, filled(t->shape, KN_FLOAT32, 0), EXACT);
        matrix_elements += t->shape.ndim == 2 ? elements(t->shape) : 0;
    }
    int64_t draws = (int64_t)(kn_get_rng_state().offset - draws_before);
    hint("one-draw-each");
    expect_int(draws, (int64_t)matrix_elements);
}

EXAMPLE(init, "the model alone holds its new values") {
    KnModule *model = kn_transformer_new(shown_config(sizes(2, 1, 1)));
    hint("scope-keeps-values");
    int owners = kn_references(kn_get_parameter(model, "blocks.0.mlp.up.weight")->storage);
    expect(owners == 1, "the storage of blocks.0.mlp.up.weight has %d owners", owners);
}
