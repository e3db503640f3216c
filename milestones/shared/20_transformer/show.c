#include "show.h"

#include <stdio.h>

#include "display/plot.h"
#include "speaker.h"

void print_sample(KnModule *model, const KnTokenizer *tokenizer, const KnTensor *prompt,
                  int64_t count) {
    KnScope scope = kn_scope_open();
    KnRandom generator = kn_get_rng_state();
    kn_manual_seed(kn_option_seed());
    KnSession *session = kn_session_new(kn_language_model(model), (KnSessionOptions){0});
    kn_feed(session, kn_cpu_elements(prompt), kn_numel(prompt->shape));
    kn_generate(session,
                (KnGenerateOptions){.sampling = {.temperature = 0.8F}, .max_tokens = count});
    print_untrusted(
        kn_decode(tokenizer, kn_tensor(session->tokens, KN_SHAPE(session->length), KN_INT64)));
    puts("\n");
    kn_set_rng_state(generator);
    kn_scope_close(scope);
}

static const char **labels_of(const KnTokenizer *tokenizer, const KnTensor *ids) {
    const int64_t *tokens = kn_cpu_elements(ids);
    const char **labels = kn_scope_alloc(kn_numel(ids->shape) * sizeof(char *));
    for (int64_t i = 0; i < kn_numel(ids->shape); i++) {
        KnByteSpan bytes = kn_token_bytes(tokenizer, tokens[i]);
        const char *blank = *bytes.at == '\n' ? "¶" : *bytes.at == ' ' ? "_" : "";
        KnByteSpan rest = kn_span_after(bytes, *blank ? 1 : 0);
        labels[i] = kn_scope_format("%s%.*s", blank, (int)rest.size, rest.at);
    }
    return labels;
}

// Rows add up to 1, so the sum of the squares is largest where they rest on the fewest keys.
static int sharpest_head(const float *weights, int64_t heads, int64_t cells) {
    int sharpest = 0;
    float most = 0;
    for (int head = 0; head < heads; head++) {
        float sum = 0;
        for (int64_t i = head * cells; i < (head + 1) * cells; i++)
            sum += weights[i] * weights[i];
        if (sum > most) {
            most = sum;
            sharpest = head;
        }
    }
    return sharpest;
}

static void draw_layer(const char *milestone, const KnSelfAttention *layer, int number,
                       const char **labels, int length) {
    kn_require(layer->weights, milestone, "layer %d kept no attention weights", number);
    kn_require_shape(milestone, "the attention weights", layer->weights->shape,
                     KN_SHAPE(1, layer->heads, length, length));
    const float *weights = kn_cpu_elements(layer->weights);
    int64_t cells = (int64_t)length * length;
    int head = sharpest_head(weights, layer->heads, cells);
    kn_plot_heat_map((KnHeatMap){
        .title = kn_scope_format("Attention in layer %d, head %d", number, head),
        .path = output_path(milestone, kn_scope_format("attention-%d.png", number)),
        .x_label = "key",
        .y_label = "query",
        .values = weights + head * cells,
        .rows = length,
        .columns = length,
        .row_labels = labels,
        .column_labels = labels,
    });
}

static KnSelfAttention *attention_of(const KnModule *model, int layer) {
    return (KnSelfAttention *)kn_get_submodule(model,
                                               kn_scope_format("blocks.%d.attention", layer));
}

void draw_attention(const char *milestone, KnModule *model, const KnTokenizer *tokenizer,
                    KnTensor *ids) {
    KnScope scope = kn_scope_open();
    int64_t layers = ((KnTransformer *)model)->config.layers;
    for (int i = 0; i < layers; i++)
        attention_of(model, i)->keep_weights = true;
    kn_forward(model, kn_raw_to(kn_raw_unsqueeze(ids, 0), kn_language_model(model).device));
    for (int i = 0; i < layers; i++) {
        attention_of(model, i)->keep_weights = false;
        draw_layer(milestone, attention_of(model, i), i, labels_of(tokenizer, ids),
                   (int)kn_numel(ids->shape));
    }
    kn_scope_close(scope);
}
