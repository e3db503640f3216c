#include "profiling.h"
#include "transformer.h"
#include "worked.h"

static const KnTransformerConfig GPT2 = {
    .vocabulary = 50257, .context = 1024, .width = 768, .layers = 12, .heads = 12};

static const char *with_commas(int64_t n) {
    return n < 1000 ? kn_scope_format("%d", (int)n)
                    : kn_scope_format("%s,%03d", with_commas(n / 1000), (int)(n % 1000));
}

static int64_t weights_in(KnModule *model, const char *path) {
    return kn_count_parameters(*path ? kn_get_submodule(model, path) : model).total;
}

static void first_use(void) {
    KnTransformerConfig config = {
        .vocabulary = 65, .context = 8, .width = 16, .layers = 2, .heads = 2};
    KnModule *model = kn_transformer_new(config);
    KnTensor *ids = kn_unsqueeze(kn_arange(8), 0); // one sequence of 8 tokens
    KnTensor *logits = kn_forward(model, ids);     // (1, 8, 65)

    HOLDS(kn_shape_equal(logits->shape, KN_SHAPE(1, 8, 65)));
    KnTensor *next = kn_unsqueeze(kn_raw_slice(kn_arange(9), 0, 1, KN_END, 1), 0);
    HOLDS(fabs(kn_item(kn_cross_entropy(logits, next)) - log(65)) < 0.2);
    says("log V: %.2f for 65", log(65));
    says("it shrinks to %.8f of itself", pow(0.5, 24));
    says("%.4f for 12 blocks", KN_INIT_STD / sqrt(2.0 * (double)GPT2.layers));
}

static void counts(void) {
    KnModule *model = kn_blank_transformer(GPT2);
    int64_t all = weights_in(model, ""), head = weights_in(model, "head"), c = GPT2.width;
    const char *parts[][2] = {{"tokens", "| 50,257 C"},
                              {"positions", "| 1,024 C"},
                              {"blocks", "13 C)"},
                              {"norm", "| 2 C"},
                              {"", "| in all |"}};
    for (int i = 0; i < 5; i++)
        says("%s | %s |", parts[i][1], with_commas(weights_in(model, parts[i][0])));
    HOLDS(weights_in(model, "blocks.0") == 12 * c * c + 13 * c);
    says("Inside are %s numbers", with_commas(all));
    says("head is %.0f%% of its weights", 100 * (double)head / (double)all);
    says("1,024 tokens is %.0f MB", 4e-6 * (double)(GPT2.context * GPT2.vocabulary));
    says("all %.0f MB of matrices", 4e-6 * (double)(head + GPT2.layers * 12 * c * c));
    says("made %s times", with_commas(GPT2.layers * kn_complete_config(GPT2).hidden));
    says("beside it: %.0f GB", 4 * 4e-9 * (double)all);
    says("a block's input, %.0f MB", 4e-6 * (double)(GPT2.context * c));

    KnTransformerConfig smol = {.vocabulary = 49152,
                                .context = 8192,
                                .width = 576,
                                .layers = 30,
                                .heads = 9,
                                .kv_heads = 3,
                                .hidden = 1536,
                                .rope_theta = 100000,
                                .rms_norm = true,
                                .swiglu = true,
                                .no_bias = true};
    says("You should get %s", with_commas(weights_in(kn_blank_transformer(smol), "")));
}

static void mlps(void) {
    says("gives %.5f where the exact one gives %.5f", kn_gelu_tanh_value(-2.7F),
         kn_gelu_value(-2.7F));
    KnTensor *gate = kn_silu(kn_tensor((float[]){1, -5}, KN_SHAPE(2), KN_FLOAT32));
    says("SiLU makes it (%s)", elements(gate, "%.3f", ", "));
    says("`down` is (%s)", elements(kn_mul_scalar(gate, 3), "%.3f", ", "));
}

static KnTensor *matrix_of(float value) {
    return kn_full(KN_SHAPE(1, 1), value, KN_FLOAT32, KN_CPU);
}

// A layer that computes times × x + plus.
static KnModule *line_new(float times, float plus) {
    KnModule *layer = kn_linear_new(1, 1, true);
    kn_set_data(kn_get_parameter(layer, "weight"), matrix_of(times));
    kn_set_data(kn_get_parameter(layer, "bias"), kn_raw_select(matrix_of(plus), 0, 0));
    return layer;
}

static void block(void) {
    KnModule *block = kn_block_new(GPT2);
    kn_register_module(block, "attention_norm", line_new(2, 0));
    kn_register_module(block, "attention", line_new(1, 1));
    kn_register_module(block, "mlp_norm", line_new(10, 0));
    kn_register_module(block, "mlp", line_new(0, 0));
    double h = kn_item(kn_forward(block, matrix_of(1)));
    says("(2 × 1 + 1) = %g", h);
    kn_register_module(block, "mlp", line_new(1, 5));
    says("out = %g + (10 × %g + 5) = %g", h, h, kn_item(kn_forward(block, matrix_of(1))));
}

static void windows(void) {
    KnDataset *text = kn_text_windows(kn_raw_slice(kn_arange(16), 0, 10, KN_END, 1), 3, 2);
    KnBatch all = kn_fetch(text, kn_arange(text->length), (KnRandom){0});
    for (int i = 0; i < text->length; i++)
        says("example %d x = %s y = %s", i, elements(kn_raw_select(all.x, 0, i), "%g", " "),
             elements(kn_raw_select(all.y, 0, i), "%g", " "));
    says("would take %.0f MB as a matrix", 64.0 * sizeof(int64_t));
}

static void names(void) {
    says("`blocks.7.mlp.up.weight` is `%s`",
         kn_weight_source(KN_GPT2, "blocks.7.mlp.up.weight").name);
    KnWeightSource k = kn_weight_source(KN_GPT2, "blocks.0.attention.k_proj.weight");
    says("`k_proj` is part %d of %d", k.part, k.parts);
}

static double penalty(int64_t first, int64_t second) {
    KnTensor *logits = kn_tensor((float[]){logf(3), 0, logf(3), 0}, KN_SHAPE(2, 2), KN_FLOAT32);
    KnTensor *experts = kn_tensor((int64_t[]){first, second}, KN_SHAPE(2, 1), KN_INT64);
    return kn_item(kn_balance_loss(logits, experts));
}

static void router(void) {
    KnRouting routing = kn_route(kn_tensor((float[]){1, 3, 0, 2}, KN_SHAPE(1, 4), KN_FLOAT32), 2);
    says("experts %s gates softmax(3, 2) = %s", elements(routing.experts, "%g", ", "),
         elements(routing.gates, "%.3f", ", "));
    says("evenly, the penalty is %.3g.", penalty(0, 1));
    says("takes it all, the penalty is %.3g.", penalty(0, 0));
}

static void dispatch(void) {
    KnTensor *experts = kn_tensor((int64_t[]){3, 0, 0, 2, 3, 2}, KN_SHAPE(3, 2), KN_INT64);
    KnTensor *counts = kn_empty(KN_SHAPE(4), KN_INT64, KN_CPU), *places = kn_empty_like(experts);
    KnTensor *tokens = kn_empty(KN_SHAPE(6), KN_INT64, KN_CPU);
    kn_dispatch_cpu(counts, tokens, places, experts);
    says("which here gives %s.", elements(counts, "%g", ", "));
    says("`tokens`, here %s,", elements(tokens, "%g", ", "));
    says("`places`, here %s,", elements(places, "%g", ", "));
}

static void adapters(void) {
    KnModule *layer = kn_lora_new(kn_blank_linear(768, 768, false), (KnLoraOptions){.rank = 8});
    int64_t frozen = weights_in(layer, "base");
    says("%s numbers beside %s", with_commas(weights_in(layer, "") - frozen), with_commas(frozen));

    KnModule *model = kn_sequential_new(KN_MODULES(line_new(1, 0)));
    kn_add_lora(model, "", (KnLoraOptions){.rank = 1, .alpha = 10});
    kn_set_data(kn_get_parameter(model, "0.lora_A"), matrix_of(2));
    kn_set_data(kn_get_parameter(model, "0.lora_B"), matrix_of(3));
    kn_merge_lora(model);
    says("with a weight of %g", kn_item(kn_get_parameter(model, "0.weight")));
}

// The listing in docs/models.md.
static void from_c(const char *path) {
    KnModelFolder folder;
    KnError error;
    KnModule *model = kn_open_model_folder(path, &folder, &error)
                          ? kn_from_pretrained(&folder, KN_INT8, &error)
                          : NULL;

    kn_require(model, "worked", "%s", error.message);
    KnTensor *logits = kn_forward(model, kn_unsqueeze(kn_arange(2), 0));
    HOLDS(kn_shape_equal(logits->shape, KN_SHAPE(1, 2, folder.config.vocabulary)));
}

void work(void) {
    first_use();
    counts();
    mlps();
    block();
    windows();
    names();
    router();
    dispatch();
    adapters();
    from_c("modules/20_transformer/tests/models/gpt2");
}
