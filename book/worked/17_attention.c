#include "attention.h"
#include "worked.h"

// One head of one sequence, (1, 1, tokens, size), that wants a gradient.
static KnTensor *head(const float *values, int64_t tokens, int64_t size) {
    return kn_set_requires_grad(kn_tensor(values, KN_SHAPE(1, 1, tokens, size), KN_FLOAT32), true);
}

static const char *listed(const KnTensor *t) {
    return elements(t, "%.3g", ", ");
}

static void lookup(void) {
    KnShape one = KN_SHAPE(1, 1, 1, 1), two = KN_SHAPE(1, 1, 2, 1);
    KnTensor *q = kn_tensor((float[]){1}, one, KN_FLOAT32);
    KnTensor *k = kn_tensor((float[]){0, logf(3)}, two, KN_FLOAT32);
    KnTensor *v = kn_tensor((float[]){4, 8}, two, KN_FLOAT32);
    KnAttentionOptions defaults = {0};
    KnTensor *out = kn_scaled_dot_product_attention(q, k, v, NULL, defaults);

    KnTensor *weights = kn_attention_weights(q, k, NULL, defaults);
    says("the weights (%s)", elements(kn_mul_scalar(weights, 4), "%.3g/4", ", "));
    says("1/4 × 4 + 3/4 × 8 = %s.", listed(out));
    says("that is %.0f MB", 1e-6 * 8192 * 8192 * sizeof(float));
}

static double largest_weight(float scale) {
    kn_manual_seed(17);
    KnTensor *q = kn_randn(KN_SHAPE(1, 32, 64, 64)), *k = kn_randn(q->shape);
    KnTensor *weights = kn_attention_weights(q, k, NULL, (KnAttentionOptions){.scale = scale});
    return kn_item(kn_mean(kn_amax(weights, KN_DIMS(-1), false), KN_ALL_DIMS, false));
}

static void scale_and_masks(void) {
    says("the largest weight averages %.2f", largest_weight(1));
    says("that average is %.2f", largest_weight(0));
    KnRange keys = kn_visible_keys(3, 4, 4, (KnAttentionOptions){.causal = true, .window = 2});
    says("query 3 has `begin` %d and `end` %d", (int)keys.begin, (int)keys.end);
    keys = kn_visible_keys(0, 2, 4, (KnAttentionOptions){.causal = true});
    says("the first sees %d of them", (int)kn_length(keys));
}

static void online(void) {
    KnRunningSoftmax running = {-INFINITY, 0};
    float first[] = {0, 0, 0}, second[] = {logf(2), logf(4)};
    kn_online_softmax(&running, first, 3);
    says("| largest so far | %g |", running.max);
    float sum = running.sum, factor = kn_online_softmax(&running, second, 2);
    says("| log %.3g | | factor | | %.3g |", expf(running.max), factor);
    says("| exps | %.3g, %.3g, %.3g | %.3g, %.3g |", first[0], first[1], first[2], second[0],
         second[1]);
    says("| sum | %.3g | %.3g × %.3g + %.3g = %.3g |", sum, sum, factor, second[0] + second[1],
         running.sum);
}

static void backward(void) {
    KnTensor *q = head((float[]){2}, 1, 1), *k = head((float[]){1, 1}, 2, 1);
    KnTensor *v = head((float[]){4, 8}, 2, 1);
    KnAttentionOptions options = {.scale = 0.5F};
    KnTensor *out = kn_flash_attention(q, k, v, NULL, options);
    KnTensor *p = kn_attention_weights(q, k, NULL, options);
    says("P = (%s), O = %s and dot = %s", listed(p), listed(out), listed(out));
    says("dS = (%s)", listed(kn_mul(p, kn_sub(kn_transpose(v, 2, 3), out))));
    kn_backward_with(out, kn_ones(out->shape));
    says("dV = (%s), dK = (%s) and dQ = %.0f", listed(v->grad), listed(k->grad),
         fabs(kn_item(q->grad)));
}

static void the_layer(void) {
    KnSelfAttentionOptions options = {.causal = true, .kv_heads = 2, .rope_theta = 10000};
    KnModule *layer = kn_self_attention_new(32, 4, options);
    KnSelfAttention *attention = (KnSelfAttention *)layer;
    attention->keep_weights = true;
    KnTensor *y = kn_forward(layer, kn_randn(KN_SHAPE(1, 5, 32)));

    says("y has the shape %s", kn_shape_text(y->shape).text);
    says("`attention->weights` is %s", kn_shape_text(attention->weights->shape).text);
}

static void latent(void) {
    KnTensor *q = head((float[]){1, 1}, 1, 2);
    KnTensor *entries = head((float[]){1, 0, 2, logf(3) - 2}, 2, 2), *one = kn_ones(KN_SHAPE(1, 1));
    KnTensor *k_up = kn_mul_scalar(one, 2), *v_up = kn_mul_scalar(one, 4);
    KnAttentionOptions options = {.scale = 1};
    KnTensor *out = kn_absorbed_attention(q, entries, k_up, v_up, NULL, options);
    says("a latent of %s, and a result of %s.",
         listed(kn_absorbed_attention(q, entries, k_up, one, NULL, options)), listed(out));
    KnTensor *expanded = kn_expanded_attention(q, entries, k_up, v_up, NULL, options);
    HOLDS(fabs(kn_item(expanded) - kn_item(out)) < 1e-5);
}

static void sparse(void) {
    KnBlockPattern pattern = {.block = 1, .local = 2, .global = 1, .stride = 4};
    KnRange first = kn_next_blocks(pattern, 9, 0), second = kn_next_blocks(pattern, 9, first.end);
    KnRange last = kn_next_blocks(pattern, 9, second.end);
    says("block %d, block %d, and blocks %d to %d", (int)first.begin, (int)second.begin,
         (int)last.begin, (int)last.end - 1);

    KnTensor *out = head((float[]){2}, 1, 1), *log_sums = kn_zeros(KN_SHAPE(1, 1, 1));
    kn_merge_attention_cpu(out, log_sums, head((float[]){6}, 1, 1),
                           kn_add_scalar(log_sums, logf(3)));
    says("an average of %s with a log sum of log %s", listed(out), listed(kn_exp(log_sums)));
}

// The same number for each of two tokens, as the delta rule takes them.
static KnTensor *both(float value, KnShape shape) {
    return kn_set_requires_grad(kn_full(shape, value, KN_FLOAT32, KN_CPU), true);
}

static void row(const char *line, const KnTensor *t) {
    says("%s %s", line, elements(t, "%.3g", " "));
}

// With q = k = decay = 1, S is `out`, and the steps in between follow from it and the gradients.
static void delta(void) {
    KnShape shape = KN_SHAPE(1, 2, 1, 1);
    KnTensor *q = both(1, shape), *k = both(1, shape), *decay = both(1, shape);
    KnTensor *v = kn_set_requires_grad(kn_tensor((float[]){4, 8}, shape, KN_FLOAT32), true);
    KnTensor *beta = both(0.5F, KN_SHAPE(1, 2, 1)),
             *out = kn_delta_rule(q, k, v, decay, beta, NULL);
    KnTensor *faded = kn_tensor((float[]){0, *(float *)kn_data(out)}, shape, KN_FLOAT32);
    row("diag(decay) S", faded);
    row("v - Fᵀ k", kn_sub(v, faded));
    row("(beta × error)ᵀ", out);
    row("out = Sᵀ q", out);

    kn_backward_with(out, kn_tensor((float[]){0, 1}, shape, KN_FLOAT32));
    KnTensor *u = kn_mul_scalar(v->grad, 2), *of_faded = kn_sub(u, v->grad);
    row("(S after) g", q->grad);
    row("q gᵀ", u);
    row("Gᵀ k", u);
    row("u · error", beta->grad);
    row("beta × u", v->grad);
    row("- F dv", k->grad);
    row("k dvᵀ", of_faded);
    row("row by row", decay->grad);
    row("diag(decay) G", of_faded);
}

static void caches(void) {
    int heads = 16, size = 64, tokens = 8192, bytes = sizeof(float);
    int dense = 2 * heads * size, entry = 256 + 32;
    says("%d,%03d numbers for each token", dense / 1000, dense % 1000);
    says("| %.0f MB |", 1e-6 * dense * tokens * bytes);
    says("| %.1f MB |", 1e-6 * entry * tokens * bytes);
    says("| %.1f MB |", 1e-6 * heads * size * size * bytes);
    says("are now %d long", entry);
}

void work(void) {
    lookup();
    scale_and_masks();
    online();
    backward();
    the_layer();
    latent();
    sparse();
    delta();
    caches();
}
