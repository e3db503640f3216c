#include "models.h"

static KnBatch everything_in(const KnDataset *dataset) {
    return kn_fetch(dataset, kn_arange(dataset->length), (KnRandom){0});
}

EXAMPLE(windows, "each target is the token after its input") {
    KnTensor *ids = shown("ids", ints(KN_SHAPE(6), 10, 11, 12, 13, 14, 15));
    given("length = 3, step = 2");
    KnDataset *windows = kn_text_windows(ids, 3, 2);
    suspect_number("last-window-lost", 1);
    expect_number((double)windows->length, 2);
    KnBatch batch = everything_in(windows);
    expect_tensor(batch.x, ints(KN_SHAPE(2, 3), 10, 11, 12, 12, 13, 14));
    suspect("targets-not-shifted", batch.x);
    expect_tensor(batch.y, ints(KN_SHAPE(2, 3), 11, 12, 13, 13, 14, 15));
}

EXAMPLE(windows, "a window may be one token, and the last may just fit") {
    KnTensor *ids = shown("ids", ints(KN_SHAPE(4), 10, 11, 12, 13));
    given("length = 1, step = 2");
    KnBatch batch = everything_in(kn_text_windows(ids, 1, 2));
    expect_tensor(batch.x, ints(KN_SHAPE(2, 1), 10, 12));
    expect_tensor(batch.y, ints(KN_SHAPE(2, 1), 11, 13));
}

EXAMPLE(windows, "the text is not copied, and outlives its scope") {
    given("a text of 5,000 tokens, length = 8, step = 1");
    KnScope scope = kn_scope_open();
    KnTensor *ids = kn_arange(5000);
    int64_t before = allocated_bytes();
    KnDataset *windows = kn_scope_return(scope, kn_text_windows(ids, 8, 1));
    KnBatch last = kn_fetch(windows, ints(KN_SHAPE(1), 4991), (KnRandom){0});
    expect_few_bytes(before, 20000);
    expect_number(get(last.y, 7), 4999);
}

EXAMPLE(windows, "a text with no whole window fails, as do bad arguments") {
    expect_failure(kn_text_windows(kn_arange(3), 3, 1), "(3)");
    expect_failure(kn_text_windows(filled(KN_SHAPE(4, 2), KN_INT64, 0), 1, 1), "(4, 2)");
    expect_failure(kn_text_windows(counting(KN_SHAPE(5)), 1, 1), "(5)");
    expect_failure(kn_text_windows(kn_arange(5), 0, 1), "");
    expect_failure(kn_text_windows(kn_arange(5), 1, 0), "");
}

SEEDED(windows, "it has every window that fits, of a text with any stride") {
    int64_t length = draw_int(1, 4), step = draw_int(1, 5), n = length + draw_int(1, 9);
    KnTensor *ids = shown("ids", draw_tensor(.shape = KN_SHAPE(n), .dtype = KN_INT64, .high = 99));
    given("length = %lld, step = %lld", (long long)length, (long long)step);
    KnDataset *windows = kn_text_windows(ids, length, step);
    int64_t fitting = 0;
    while (fitting * step + length < n)
        fitting++;
    expect_int(windows->length, fitting);
    KnBatch batch = everything_in(windows);
    expect_shape(emit("x", batch.x)->shape, KN_SHAPE(fitting, length));
    expect(is_row_major(batch.x) && is_row_major(batch.y), "the batch is not row-major");
    int64_t i = draw_int(0, (int)fitting - 1);
    KnTensor *x = kn_raw_select(batch.x, 0, i), *y = kn_raw_select(emit("y", batch.y), 0, i);
    given("x and y are those of example %lld", (long long)i);
    expect_tensor(x, kn_raw_slice(ids, 0, i * step, i * step + length, 1));
    expect_tensor(y, kn_raw_slice(ids, 0, i * step + 1, i * step + length + 1, 1));
}

EXAMPLE(decay, "with gradients of zero, only the matrix shrinks") {
    given("a Linear whose weight and bias are 1, lr = 0.1, weight_decay = 0.5");
    KnModule *layer = kn_linear_new(1, 1, true);
    KnTensor *weight = kn_register_parameter(layer, "weight", kn_ones(KN_SHAPE(1, 1)));
    KnTensor *bias = kn_register_parameter(layer, "bias", kn_ones(KN_SHAPE(1)));
    weight->grad = kn_retain(kn_zeros(weight->shape));
    bias->grad = kn_retain(kn_zeros(bias->shape));
    kn_step(kn_transformer_adamw(layer, 0.1, (KnAdamOptions){0.9, 0.99, 1e-8, 0.5, false}));
    expect_number(kn_item(weight), 0.95);
    suspect_number("gains-decay", 0.95);
    expect_number(kn_item(bias), 1);
}

static void expect_group(const KnOptimizer *optimizer, int number, double weight_decay) {
    const KnAdamOptions *options = optimizer->groups[number].options;
    given("in group %d:", number);
    expect_number(optimizer->groups[number].lr, 0.25);
    expect_number(options->beta2, 0.75);
    expect_number(options->weight_decay, weight_decay);
}

SEEDED(decay, "each parameter is in the group for its dimensions, in order") {
    KnModule *model = kn_module_new(sizeof *model, "Model", NULL, NULL);
    for (int i = 0, n = draw_int(0, 5); i < n; i++) {
        KnTensor *t = draw_tensor(.shape = draw_shape(0, 3), .layout = ROW_MAJOR);
        given("parameter %d is %s", i, kn_shape_text(t->shape).text);
        kn_register_parameter(model, kn_scope_format("%d", i), t);
    }
    KnOptimizer *optimizer =
        kn_transformer_adamw(model, 0.25, (KnAdamOptions){0.5, 0.75, 1e-8, 0.125, true});
    KnTensors all = kn_parameters(model);
    expect_int(optimizer->n_groups, 2);
    expect_int(optimizer->n_slots, all.count);
    for (int group = 0, slot = 0; group < 2; group++)
        for (int i = 0; i < all.count; i++) {
            if ((all.at[i]->shape.ndim < 2) != group)
                continue;
            KnSlot found = optimizer->slots[slot++];
            emit_number("group", found.group);
            expect(found.parameter == all.at[i] && found.group == group,
                   "slot %d should hold parameter %d, in group %d", slot - 1, i, group);
        }
    expect_group(optimizer, 0, 0.125);
    expect_group(optimizer, 1, 0);
}

EXAMPLE(predict, "the head sees only the tokens whose logits are wanted") {
    KnModule *model = kn_transformer_new(shown_config(sizes(2, 1, 1)));
    Probe *head = probe_at(model, "head", 1, 0);
    KnTensor *tokens = shown("tokens", ints(KN_SHAPE(1, 3), 1, 2, 3));
    KnExtras extras = {.positions = ints(KN_SHAPE(3), 0, 1, 2)};
    hint("head-on-every-token");
    kn_transformer_predict(model, tokens, extras, 0);
    expect_int(head->calls, 0);
    KnTensor *last_logits = kn_transformer_predict(model, tokens, extras, 1);
    expect_shape(head->shape, KN_SHAPE(1, 1, 2));
    expect_one_call_with(model, "head", extras);
    expect_tensor(last_logits, kn_raw_slice(kn_forward(model, tokens), 1, 2, 3, 1));
}

SEEDED(predict, "a session with a cache gives the logits of one whole pass") {
    if (case_number() >= 8)
        return;
    KnModule *model = with_drawn_weights(kn_blank_transformer(shown_config(draw_config())));
    KnLanguageModel language = kn_language_model(model);
    expect(language.module == model && model->training, "it should be the model, in its own mode");
    hint("language-model");
    expect_int(language.context, 4);
    expect_int(language.window, 0);
    expect_int(language.device, test_device());
    hint(NULL);
    KnTensor *tokens =
        shown("tokens", draw_tensor(.shape = KN_SHAPE(1, 4), .dtype = KN_INT64, .high = 4));
    KnTensor *whole = kn_raw_select(kn_forward(kn_eval(model), tokens), 0, 0);
    KnSession *session = kn_session_new(language, (KnSessionOptions){.chunk = 2});
    kn_feed(session, kn_cpu_elements(tokens), 4);
    expect_tensor_within(emit("logits", kn_session_logits(session, 2)),
                         kn_raw_slice(whole, 0, 2, 4, 1), ((Tolerance){1e-3, 1e-3}));
}
