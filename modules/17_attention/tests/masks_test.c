#include "samples.h"

static const char *text_of(KnRange range) {
    return kn_scope_format("%lld to %lld", (long long)range.begin, (long long)range.end);
}

static const char *keys_seen(int64_t query, int64_t n_queries, int64_t n_keys,
                             KnAttentionOptions options) {
    forget_given();
    given("query %lld of %lld, with %lld keys", (long long)query, (long long)n_queries,
          (long long)n_keys);
    show_options(options);
    return text_of(kn_visible_keys(query, n_queries, n_keys, options));
}

// visible

EXAMPLE(visible, "a causal query sees itself and all before it") {
    expect_text(keys_seen(1, 4, 4, PLAIN), "0 to 4");
    hint("blind-to-itself");
    expect_text(keys_seen(1, 4, 4, CAUSAL), "0 to 2");
}

EXAMPLE(visible, "the last query stands at the last key") {
    hint("aligned-at-the-start");
    expect_text(keys_seen(0, 1, 5, CAUSAL), "0 to 5");
    expect_text(keys_seen(0, 2, 5, CAUSAL), "0 to 4");
    hint(NULL);
    expect_text(keys_seen(0, 5, 2, CAUSAL), "0 to 0");
}

EXAMPLE(visible, "a window counts the query's own key") {
    KnAttentionOptions two = {.causal = true, .window = 2};
    KnAttentionOptions endless = {.causal = true, .window = INT64_MAX};
    hint("window-off-by-one");
    expect_text(keys_seen(3, 5, 5, two), "2 to 4");
    hint(NULL);
    expect_text(keys_seen(0, 5, 5, two), "0 to 1");
    expect_text(keys_seen(3, 5, 5, endless), "0 to 4");
    expect_text(keys_seen(0, 5, 1, endless), "0 to 0");
}

SEEDED(visible, "the range holds just the keys that the header allows") {
    int n_queries = draw_int(1, 9), n_keys = draw_int(0, 9), query = draw_int(0, n_queries - 1);
    KnAttentionOptions options = draw_options(n_keys);
    const char *text = keys_seen(query, n_queries, n_keys, options);
    KnRange keys = kn_visible_keys(query, n_queries, n_keys, options);
    expect(0 <= keys.begin && keys.begin <= keys.end && keys.end <= n_keys, "the range is %s",
           text);
    for (int j = 0; j < n_keys; j++)
        expect((keys.begin <= j && j < keys.end) ==
                   is_visible(query, j, n_queries, n_keys, options),
               "the range is %s, which is wrong about key %d", text, j);
    emit_number("begin", (double)keys.begin);
    emit_number("end", (double)keys.end);
}

// masks

EXAMPLE(masks, "a causal mask is a triangle of trues") {
    expect_tensor(kn_visible_mask(2, 3, CAUSAL, KN_CPU), bools(KN_SHAPE(2, 3), 1, 1, 0, 1, 1, 1));
}

EXAMPLE(masks, "a padding mask is true for each sequence's real tokens") {
    KnTensor *lengths = shown("lengths", ints(KN_SHAPE(2), 3, 1));
    suspect("mask-inverted", bools(KN_SHAPE(2, 1, 1, 3), 0, 0, 0, 0, 1, 1));
    expect_tensor(kn_padding_mask(lengths, 3), bools(KN_SHAPE(2, 1, 1, 3), 1, 1, 1, 1, 0, 0));
}

EXAMPLE(masks, "lengths is an int64 vector") {
    expect_failure(kn_padding_mask(floats(KN_SHAPE(1), 2), 3), "");
    expect_failure(kn_padding_mask(ints(KN_SHAPE(2, 1), 1, 2), 3), "");
    expect_failure(kn_padding_mask(ints(KN_SHAPE(1), 1), -1), "");
}

TORCH(masks, "masks", "the mask is PyTorch's triangle, aligned at the lower right") {
    KnAttentionOptions options = {.causal = true, .window = torch_int("window")};
    int n_queries = torch_int("n_queries"), n_keys = torch_int("n_keys");
    expect_torch(kn_visible_mask(n_queries, n_keys, options, test_device()), "out");
}

SEEDED(masks, "kn_visible_mask follows the rule at any size, on either device") {
    int n_queries = draw_int(0, 5), n_keys = draw_int(0, 5);
    KnAttentionOptions options = draw_options(n_keys);
    given("%d queries and %d keys", n_queries, n_keys);
    show_options(options);
    KnTensor *want = filled(KN_SHAPE(n_queries, n_keys), KN_BOOL, 0);
    for (int n = 0; n < n_queries * n_keys; n++)
        set(want, n, is_visible(n / n_keys, n % n_keys, n_queries, n_keys, options));
    KnTensor *mask = emit("mask", kn_visible_mask(n_queries, n_keys, options, test_device()));
    expect_tensor(mask, want);
}

SEEDED(masks, "kn_padding_mask takes any lengths, in any layout") {
    int batch = draw_int(0, 3), n_keys = draw_int(0, 5);
    KnTensor *lengths = draw_tensor(.shape = KN_SHAPE(batch), KN_INT64, .low = -1, .high = 6);
    shown("lengths", lengths);
    KnTensor *want = filled(KN_SHAPE(batch, 1, 1, n_keys), KN_BOOL, 0);
    for (int n = 0; n < batch * n_keys; n++)
        set(want, n, n % n_keys < get(lengths, n / n_keys));
    KnTensor *mask = emit("mask", kn_padding_mask(lengths, n_keys));
    expect_tensor(mask, want);
}
