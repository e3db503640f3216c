#include "attention.h"
#include "cuda_cases.h"

static void count_cast(void *count, const KnLaunch *launch) {
    *(int *)count += strcmp(launch->kernel, "cast") == 0;
}

// How many casts kn_narrowed launches. It must give t's values, which bfloat16 holds exactly.
static int casts_for(KnTensor *t, bool keep) {
    int casts = 0;
    KnObserver observer = {.before = count_cast, .context = &casts};
    kn_add_observer(&observer);
    KnTensor *narrowed = kn_narrowed(t, keep);
    kn_remove_observer(&observer);
    expect_text(kn_dtype_name(narrowed->dtype), "bfloat16");
    expect_tensor_within(widened(narrowed), t, EXACT);
    return casts;
}

EXAMPLE(autocast, "it sets the dtype of a GPU's activations, and returns what was set before") {
    expect_bool(kn_autocast(true), false);
    expect_text(kn_dtype_name(kn_activation_dtype(KN_CUDA)), "bfloat16");
    expect_bool(kn_autocast(true), true);
    expect_bool(kn_autocast(false), true);
    expect_text(kn_dtype_name(kn_activation_dtype(KN_CUDA)), "float32");
}

EXAMPLE(autocast, "a weight is cast once, and its transpose and its second row use that copy") {
    use_device(KN_CUDA);
    KnTensor *weight = shown("weight", counting(KN_SHAPE(2, 3)));
    expect_int(casts_for(weight, false), 1);
    expect_int(casts_for(weight, true), 1);
    expect_int(casts_for(weight, true), 0);
    hint("view-of-the-copy");
    expect_int(casts_for(kn_raw_transpose(weight, 0, 1), false), 0);
    expect_int(casts_for(kn_raw_select(weight, 0, 1), false), 0);
    hint(NULL);
    KnTensor *narrow = bf16_on_gpu(weight);
    expect(kn_narrowed(narrow, true)->storage == narrow->storage, "bfloat16 is copied");
    kn_autocast(false);
}

EXAMPLE(autocast, "a weight that has been written since is cast again") {
    use_device(KN_CUDA);
    KnTensor *weight = writable(shown("weight", counting(KN_SHAPE(4))));
    casts_for(weight, true);
    given("the weight is then filled with 7");
    kn_launch_fill(weight, 7);
    hint("stale-copy");
    expect_int(casts_for(weight, false), 1);
    expect_int(casts_for(weight, true), 0);
    given("then a graph is replayed, which raises no version");
    kn_cuda_new_era();
    expect_int(casts_for(weight, true), 1);
    expect_int(casts_for(weight, true), 0);
    kn_autocast(false);
}

EXAMPLE(autocast, "of a list of parameters, the matrices are cast ahead, if autocast is on") {
    use_device(KN_CUDA);
    KnTensor *weight = counting(KN_SHAPE(2, 2)), *bias = counting(KN_SHAPE(2));
    KnTensor *head = counting(KN_SHAPE(1, 2));
    for (int on = 0; on <= 1; on++) {
        given("autocast is %s", on ? "on" : "off");
        kn_autocast(on);
        kn_narrow_weights(KN_TENSORS(weight, bias, head));
        expect_int(casts_for(weight, false), !on);
        expect_int(casts_for(bias, false), 1);
        expect_int(casts_for(head, false), !on);
    }
    kn_autocast(false);
}

typedef struct {
    const KnTensor *wanted;
    bool is_read;
} Search;

static struct CUstream_st *find_read(void *context, KnTouches touches) {
    Search *search = context;
    for (int i = 0; i < touches.count; i++)
        search->is_read |=
            touches.at[i].start == search->wanted->storage->data && !touches.at[i].written;
    return NULL;
}

EXAMPLE(autocast, "a graph is told that the launch reads the kept copy") {
    use_device(KN_CUDA);
    KnTensor *weight = counting(KN_SHAPE(4));
    Search search = {.wanted = kn_narrowed(weight, true)};
    kn_cuda_set_scheduler(find_read, &search);
    KnApart launch = kn_cuda_apart_open();
    kn_narrowed(weight, false);
    kn_cuda_scheduled_stream();
    kn_cuda_apart_close(launch);
    kn_cuda_set_scheduler(NULL, NULL);
    hint("copy-not-touched");
    expect(search.is_read, "the copy is not among what the launch only reads");
    kn_autocast(false);
}

SEEDED(autocast, "any view is rounded to the nearest bfloat16, and all copies go in the end") {
    use_device(KN_CUDA);
    for (int i = 0; i < 2; i++) {
        KnTensor *t = shown("t", draw_tensor(.shape = draw_shape(0, 3)));
        KnTensor *narrowed = widened(kn_narrowed(t, draw_bool()));
        expect_tensor_within(narrowed, widened(bf16_on_gpu(t)), EXACT);
        emit("narrowed", narrowed);
    }
    kn_autocast(draw_bool());
    kn_set_activation_dtype(KN_FLOAT32);
}

EXAMPLE(mixed_products, "257 × 1 is 256 with autocast on, since bfloat16 has eight bits") {
    use_device(KN_CUDA);
    KnTensor *a = shown("a", floats(KN_SHAPE(1, 1), 257)), *b = floats(KN_SHAPE(1, 1), 1);
    KnTensor *out = blank(KN_SHAPE(1, 1));
    for (int on = 0; on <= 1; on++) {
        given("autocast is %s", on ? "on" : "off");
        hint(NULL);
        if (!on)
            hint("always-narrowed");
        kn_autocast(on);
        kn_mixed_matmul_cuda(out, a, b, false);
        expect_number(get(out, 0), on ? 256 : 257);
        kn_mixed_matmul_cuda(out, b, a, true);
        expect_number(get(out, 0), on ? 512 : 514);
        kn_mixed_linear_cuda(out, a, b, floats(KN_SHAPE(1), 257));
        expect_number(get(out, 0), on ? 513 : 514);
        kn_mixed_linear_cuda(out, b, a, NULL);
        expect_number(get(out, 0), on ? 256 : 257);
    }
    kn_autocast(false);
}

EXAMPLE(mixed_products, "the copy of a linear layer's weight is kept, and no other") {
    use_device(KN_CUDA);
    KnTensor *x = counting(KN_SHAPE(2, 2)), *weight = counting(KN_SHAPE(2, 2));
    KnTensor *other = counting(KN_SHAPE(2, 2)), *out = blank(KN_SHAPE(2, 2));
    kn_autocast(true);
    kn_mixed_linear_cuda(out, x, weight, NULL);
    kn_mixed_matmul_cuda(out, x, other, false);
    hint("keeps-the-wrong-factor");
    expect_int(casts_for(weight, false), 0);
    expect_int(casts_for(x, false), 1);
    expect_int(casts_for(other, false), 1);
    kn_autocast(false);
}

static KnTensor *gradient_of(KnTensor *parameter, KnModule *model, KnTensor *ids, bool mixed) {
    kn_autocast(mixed);
    kn_backward(kn_cross_entropy(kn_forward(model, ids), ids));
    kn_autocast(false);
    KnTensor *grad = kn_scope_keep(parameter->grad);
    kn_release(parameter->grad);
    parameter->grad = NULL;
    return grad;
}

EXAMPLE(mixed_products,
        "a small transformer's gradients are float32, and close to the exact ones") {
    allow_seconds(20);
    hint("ops-refuse-bfloat16");
    KnModule *tokens = kn_embedding_new(5, 8), *positions = kn_learned_positions_new(4, 8);
    KnSelfAttentionOptions options = {.causal = true, .rope_theta = 100};
    KnModule *attention = kn_self_attention_new(8, 2, options), *head = kn_linear_new(8, 5, true);
    KnModule *model =
        kn_sequential_new(KN_MODULES(tokens, positions, kn_layer_norm_new(8, (KnNormOptions){0}),
                                     attention, kn_activation_new(kn_gelu_tanh), head));
    kn_to(model, KN_CUDA);
    use_device(KN_CUDA);
    KnTensor *ids = ints(KN_SHAPE(2, 4), 0, 1, 2, 3, 4, 2, 2, 0);
    KnTensor *table = kn_get_parameter(tokens, "weight");
    KnTensor *exact = gradient_of(table, model, ids, false);
    expect_tensor_within(gradient_of(table, model, ids, true), exact, ((Tolerance){0.03, 2e-4}));
}

SEEDED(mixed_products, "a product is that of the rounded factors") {
    use_device(KN_CUDA);
    int64_t rows = draw_size(), in = draw_size(), columns = draw_size();
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(rows, in)));
    KnTensor *weight = shown("weight", draw_tensor(.shape = KN_SHAPE(columns, in)));
    KnTensor *out = blank(KN_SHAPE(rows, columns)), *wanted = blank(out->shape);
    kn_linear_cuda(wanted, bf16_on_gpu(x), bf16_on_gpu(weight), NULL);
    kn_autocast(true);
    if (draw_bool())
        kn_mixed_linear_cuda(out, x, weight, NULL);
    else
        kn_mixed_matmul_cuda(out, x, kn_raw_transpose(weight, 0, 1), false);
    kn_autocast(false);
    expect_tensor(emit("out", out), wanted);
}
