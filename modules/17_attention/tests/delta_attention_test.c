#include "layer_checks.h"

/// One channel of one sequence.
#define CHANNEL(...) floats(KN_SHAPE(1, KN_COUNT(double, __VA_ARGS__), 1), __VA_ARGS__)

static KnShape draw_tokens(int most) {
    Sizes s = draw_sizes(most);
    return KN_SHAPE(s.batch, s.n_queries, s.size);
}

// The result and every gradient on three threads are those on one.
static void expect_same_on_threads(KnFunction *f, KnTensors inputs) {
    KnTensor *results[2][4];
    for (int run = 0; run < 2; run++) {
        KnTensor *leaves[3];
        for (int i = 0; i < inputs.count; i++)
            leaves[i] = leaf(kn_alias(inputs.at[i]));
        use_threads(1 + 2 * run);
        results[run][inputs.count] = f((KnTensors){inputs.count, leaves}, NULL);
        kn_backward_with(results[run][inputs.count], inputs.at[0]);
        for (int i = 0; i < inputs.count; i++)
            results[run][i] = gradient_of(leaves[i]);
    }
    for (int i = inputs.count; i >= 0; i--)
        expect_tensor(results[1][i], results[0][i]);
}

// short_conv

EXAMPLE(short_conv, "the weight's last row is for the token itself") {
    KnTensor *x = shown("x", CHANNEL(1, 2, 3)), *out = nans(x->shape);
    kn_short_conv_cpu(out, x, shown("weight", floats(KN_SHAPE(2, 1), 10, 1)));
    expect_tensor(out, CHANNEL(1, 12, 23));
}

EXAMPLE(short_conv, "no token reaches into the sequence before it") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2, 1), 1, 2, 3, 4)), *out = nans(x->shape);
    kn_short_conv_cpu(out, x, shown("weight", floats(KN_SHAPE(2, 1), 10, 1)));
    suspect("sequences-run-together", floats(x->shape, 1, 12, 23, 34));
    expect_tensor(out, floats(x->shape, 1, 12, 3, 34));
}

EXAMPLE(short_conv, "the backward kernel overwrites both gradients") {
    KnTensor *x = shown("x", CHANNEL(1, 2, 3));
    KnTensor *weight = shown("weight", floats(KN_SHAPE(2, 1), 10, 1));
    KnTensor *grad_x = nans(x->shape), *grad_weight = nans(weight->shape);
    kn_short_conv_backward_cpu(grad_x, grad_weight, shown("grad", CHANNEL(1, 0, 2)), x, weight);
    expect_tensor(grad_x, CHANNEL(1, 20, 2));
    expect_tensor(grad_weight, floats(weight->shape, 4, 7));
}

EXAMPLE(short_conv, "dtypes and shapes that do not fit are refused") {
    KnTensor *x = counting(KN_SHAPE(1, 3, 2)), *weight = counting(KN_SHAPE(4, 2));
    expect_failure(kn_short_conv(filled(x->shape, KN_INT64, 0), weight), "int64");
    expect_failure(kn_short_conv(x, filled(weight->shape, KN_INT64, 0)), "int64");
    expect_failure(kn_short_conv(counting(KN_SHAPE(1, 3, 2, 1)), weight), "");
    expect_failure(kn_short_conv(x, counting(KN_SHAPE(4, 2, 1))), "");
    expect_failure(kn_short_conv(x, counting(KN_SHAPE(4, 3))), "");
    expect_failure(kn_short_conv(x, counting(KN_SHAPE(0, 2))), "");
}

static KnTensor *convolved(KnTensors inputs, void *context) {
    (void)context;
    return kn_short_conv(inputs.at[0], inputs.at[1]);
}

EXAMPLE(short_conv, "three threads give the results of one") {
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(2, 5, 35)));
    expect_same_on_threads(convolved, KN_TENSORS(x, draw_tensor(.shape = KN_SHAPE(3, 35))));
}

TORCH(short_conv, "short_conv", "the result and its gradients are PyTorch's") {
    KnTensor *x = torch_leaf("x"), *out = kn_short_conv(x, torch_leaf("weight"));
    expect_torch_gradients(out);
}

SEEDED(short_conv, "in any layout, the gradients match finite differences") {
    KnShape shape = draw_tokens(3), taps = KN_SHAPE(draw_int(1, 4), shape.size[2]);
    KnTensor *x = shown("x", draw_tensor(.shape = shape, .layout = NO_REPEATS));
    KnTensor *weight = shown("weight", draw_tensor(.shape = taps, .layout = NO_REPEATS));
    expect_gradients(convolved, KN_TENSORS(x, weight), NULL);
}

// short_conv_layer

EXAMPLE(short_conv_layer, "the weight is (taps, channels), and uniform within 1/√taps") {
    KnModule *layer = kn_short_conv_new(200, 4);
    expect_text(layer->type, "ShortConv");
    expect_text(names_in(layer), "weight (4, 200)");
    expect_uniform("the weight", kn_get_parameter(layer, "weight"), -0.5, 0.5);
}

EXAMPLE(short_conv_layer, "the state holds the latest inputs, oldest first") {
    KnModule *layer = kn_short_conv_new(1, 3);
    kn_register_parameter(layer, "weight", shown("weight", floats(KN_SHAPE(3, 1), 100, 10, 1)));
    ToyCache *toy = toy_cache(layer);
    KnExtras extras = {.cache = toy};
    kn_set_grad_enabled(false);
    given("the tokens 1 and 2, and then 3, through a cache");
    expect_tensor(kn_forward_with(layer, CHANNEL(1, 2), extras), CHANNEL(1, 12));
    suspect("state-not-written", CHANNEL(3));
    expect_tensor(kn_forward_with(layer, CHANNEL(3), extras), CHANNEL(123));
    expect_tensor(state_of(toy, layer), CHANNEL(2, 3));
    expect_int(toy->calls, 2);
}

EXAMPLE(short_conv_layer, "sizes that make no sense are refused") {
    expect_failure(kn_short_conv_new(0, 4), "");
    expect_failure(kn_short_conv_new(4, 0), "");
    KnModule *layer = kn_short_conv_new(2, 2);
    KnExtras extras = {.cache = toy_cache(layer)};
    expect_failure(kn_forward_with(layer, counting(KN_SHAPE(3, 2)), extras), "(3, 2)");
}

SEEDED(short_conv_layer, "a few tokens at a time through a cache give the result of all at once") {
    KnShape shape = draw_tokens(6);
    int taps = draw_int(1, 4);
    given("%d taps", taps);
    KnModule *layer = with_drawn_weights(kn_short_conv_new(shape.size[2], taps));
    expect_same_in_pieces(layer, shown("x", draw_tensor(.shape = shape)));
}

// decay

static KnTensor *gate_kernel(KnTensor *z, double bias, double rate) {
    given("bias = %g, rate = %g", bias, rate);
    KnTensor *out = nans(shown("z", z)->shape);
    kn_decay_gate_cpu(out, z, floats(KN_SHAPE(1), bias), floats(KN_SHAPE(1), rate));
    return out;
}

EXAMPLE(decay, "with a rate of 1 the decay is 1 / (1 + exp(z + bias))") {
    KnTensor *out = gate_kernel(CHANNEL(-1, log(3) - 1, -1000), 1, 1);
    expect_tensor(out, CHANNEL(0.5, 0.25, 1));
}

EXAMPLE(decay, "a large z does not overflow") {
    KnTensor *out = gate_kernel(CHANNEL(100, 1e30), 0, 0.01);
    suspect("softplus-overflows", CHANNEL(0, 0));
    expect_tensor(out, CHANNEL(exp(-1), 0));
}

EXAMPLE(decay, "the result is within 1e-6, at small and large rates") {
    KnTensor *z = counting(KN_SHAPE(1, 50, 1)), *want = copy_of(z);
    for (int rate = 1; rate <= 100; rate *= 10) {
        for (int i = 0; i < 50; i++) {
            set(z, i, 0.5 * i - 18);
            set(want, i, pow(1 + exp(get(z, i)), -rate));
        }
        forget_given();
        KnTensor *out = gate_kernel(z, 0, rate);
        expect_tensor_within(out, want, ((Tolerance){1e-6, 0}));
    }
}

EXAMPLE(decay, "the backward kernel overwrites all three gradients") {
    given("two tokens with z = 0, bias = 0, rate = 1, out = 0.5 and grad = 4");
    KnTensor *grad_z = nans(KN_SHAPE(1, 2, 1)), *grad_bias = nans(KN_SHAPE(1));
    KnTensor *grad_rate = nans(KN_SHAPE(1));
    kn_decay_gate_backward_cpu(grad_z, grad_bias, grad_rate, CHANNEL(4, 4), CHANNEL(0.5, 0.5),
                               CHANNEL(0, 0), floats(KN_SHAPE(1), 0), floats(KN_SHAPE(1), 1));
    expect_tensor(grad_z, CHANNEL(-1, -1));
    expect_tensor(grad_bias, floats(KN_SHAPE(1), -2));
    expect_tensor(grad_rate, floats(KN_SHAPE(1), -4 * log(2)));
}

EXAMPLE(decay, "dtypes and shapes that do not fit are refused") {
    KnTensor *z = counting(KN_SHAPE(1, 3, 2)), *two = counting(KN_SHAPE(2));
    KnTensor *three = counting(KN_SHAPE(3)), *whole_numbers = filled(two->shape, KN_INT64, 0);
    expect_failure(kn_decay_gate(filled(z->shape, KN_INT64, 0), two, two), "int64");
    expect_failure(kn_decay_gate(z, whole_numbers, two), "int64");
    expect_failure(kn_decay_gate(z, two, whole_numbers), "int64");
    expect_failure(kn_decay_gate(counting(KN_SHAPE(1, 3, 2, 1)), two, two), "");
    expect_failure(kn_decay_gate(z, three, two), "");
    expect_failure(kn_decay_gate(z, two, three), "");
}

static KnTensor *gated(KnTensors inputs, void *context) {
    (void)context;
    return kn_decay_gate(inputs.at[0], inputs.at[1], inputs.at[2]);
}

EXAMPLE(decay, "three threads give the results of one") {
    KnTensor *z = shown("z", draw_tensor(.shape = KN_SHAPE(2, 5, 35)));
    KnTensor *positive = shown("bias and rate", draw_tensor(.shape = KN_SHAPE(35), .high = 1));
    expect_same_on_threads(gated, KN_TENSORS(z, positive, positive));
}

TORCH(decay, "decay", "the result and its gradients are PyTorch's") {
    KnTensor *z = torch_leaf("z"), *bias = torch_leaf("bias");
    KnTensor *out = kn_decay_gate(z, bias, torch_leaf("rate"));
    expect_torch_gradients(out);
}

SEEDED(decay, "in any layout, the gradients match finite differences") {
    KnShape shape = draw_tokens(3);
    shape.size[2] *= case_number() != 12;
    Draw channels = {KN_SHAPE(shape.size[2]), .low = 0.1, .high = 2, .layout = NO_REPEATS};
    KnTensor *z = shown("z", draw_tensor(.shape = shape, .layout = NO_REPEATS));
    KnTensor *bias = shown("bias", draw_tensor_as(channels));
    KnTensor *rate = shown("rate", draw_tensor_as(channels));
    expect_gradients(gated, KN_TENSORS(z, bias, rate), NULL);
}

// delta_layer

EXAMPLE(delta_layer, "the parameters have the header's names and shapes") {
    given("width 6 and 2 heads");
    KnModule *layer = kn_delta_attention_new(6, 2);
    expect_text(layer->type, "DeltaAttention");
    expect_text(names_in(layer),
                "A_log (2), dt_bias (6), q_proj.weight (6, 6), q_conv.weight (4, 6), "
                "k_proj.weight (6, 6), k_conv.weight (4, 6), v_proj.weight (6, 6), "
                "v_conv.weight (4, 6), f_a_proj.weight (3, 6), f_b_proj.weight (6, 3), "
                "g_a_proj.weight (3, 6), g_b_proj.weight (6, 3), b_proj.weight (2, 6), "
                "o_norm.weight (3), o_proj.weight (6, 6)");
    expect_int(((KnDeltaAttention *)layer)->heads, 2);
    expect_int(((KnDeltaAttention *)layer)->head_size, 3);
}

EXAMPLE(delta_layer, "the channels start with memories of many lengths") {
    enum { LAYERS = 16, WIDTH = 32 };
    given("16 layers, each of width 32 with 32 heads");
    KnTensor *rates = counting(KN_SHAPE(LAYERS, WIDTH)), *log_steps = copy_of(rates);
    for (int64_t i = 0; i < LAYERS; i++) {
        const KnModule *layer = kn_delta_attention_new(WIDTH, WIDTH);
        for (int64_t j = 0; j < WIDTH; j++) {
            double bias = get(kn_get_parameter(layer, "dt_bias"), j);
            set(rates, i * WIDTH + j, exp(get(kn_get_parameter(layer, "A_log"), j)));
            set(log_steps, i * WIDTH + j, log(log1p(exp(bias))));
        }
    }
    expect_uniform("exp(A_log)", rates, 1, 16);
    expect_uniform("log(softplus(dt_bias))", log_steps, log(0.001), log(0.1));
}

EXAMPLE(delta_layer, "the cache holds a matrix for each head, and three convolutions' states") {
    given("width 6 and 2 heads, on x of (1, 5, 6) through a cache");
    KnModule *layer = kn_delta_attention_new(6, 2);
    ToyCache *toy = toy_cache(layer);
    kn_set_grad_enabled(false);
    kn_forward_with(layer, counting(KN_SHAPE(1, 5, 6)), (KnExtras){.cache = toy});
    expect(state_of(toy, layer), "the layer did not ask the cache for its state");
    expect_shape(state_of(toy, layer)->shape, KN_SHAPE(1, 2, 3, 3));
    int states_asked_for = toy->calls;
    suspect_number("convolutions-forget", 1);
    expect_number(states_asked_for, 4);
}

static KnModule *constant_layer(double qk_weight) {
    KnModule *layer = kn_delta_attention_new(2, 1);
    const KnDict *named = kn_named_parameters(layer);
    for (int i = 0; i < named->count; i++) {
        const char *path = named->entries[i].name;
        bool is_qk = strcmp(path, "q_proj.weight") == 0 || strcmp(path, "k_proj.weight") == 0;
        kn_launch_fill(named->entries[i].value, is_qk ? qk_weight : path[0] == 'g' ? 0 : 1);
    }
    return layer;
}

EXAMPLE(delta_layer, "keys and queries far shorter than 0.001 are not brought to full length") {
    given("width 2, one head and one token of ones; q_proj's and k_proj's weights are 0.00001, "
          "the output gate's are 0, and all others are 1");
    KnTensor *out = kn_forward(constant_layer(1e-5), filled(KN_SHAPE(1, 1, 2), KN_FLOAT32, 1));
    double sigmoid = 1 / (1 + exp(-2)), k_squared = 2e-10 / (2e-10 + 1e-6);
    double recalled = sigmoid * 2 * sigmoid * k_squared / sqrt(2);
    double normed = recalled / sqrt(recalled * recalled + 1e-5);
    expect_tensor(out, filled(KN_SHAPE(1, 1, 2), KN_FLOAT32, normed));
}

EXAMPLE(delta_layer, "bad sizes, a mask and an x of another rank are refused") {
    kn_delta_attention_new(KN_MAX_KEY_SIZE, 1);
    expect_failure(kn_delta_attention_new(KN_MAX_KEY_SIZE + 1, 1), "257");
    expect_failure(kn_delta_attention_new(6, 4), "");
    KnModule *layer = kn_delta_attention_new(2, 1);
    KnExtras masked = {.mask = bools(KN_SHAPE(1), 1)};
    expect_failure(kn_forward_with(layer, counting(KN_SHAPE(1, 1, 2)), masked), "");
    expect_failure(kn_forward(layer, counting(KN_SHAPE(3, 2))), "(3, 2)");
}

TORCH(delta_layer, "delta_layer", "the result and every gradient follow Kimi Linear's equations") {
    given("2 heads");
    KnModule *layer = kn_delta_attention_new(6, 2);
    KnTensor *x = torch_leaf("x");
    use_torch_parameters(layer);
    KnTensor *out = kn_forward(layer, x);
    expect_torch_gradients(out);
}

SEEDED(delta_layer, "a few tokens at a time through a cache give the result of all at once") {
    Sizes s = draw_sizes(3);
    given("%lld heads", (long long)s.kv_heads);
    KnModule *layer = with_drawn_weights(kn_delta_attention_new(2 * s.kv_heads, s.kv_heads));
    KnShape shape = KN_SHAPE(s.batch, s.n_queries, 2 * s.kv_heads);
    expect_same_in_pieces(layer, shown("x", draw_tensor(.shape = shape)));
}
