#include "inference.h"
#include "test.h"

static const KnModule recurrent = {.type = "Layer"}, attending = {.type = "Layer"};

// The state of (1, 3) that `recurrent` gets for an x of this many tokens.
static KnTensor *state_for(KnKvCache *cache, int64_t tokens) {
    given("a layer asks for its state, with %lld tokens", (long long)tokens);
    KnScope scope = kn_scope_open();
    KnTensor *x = counting(KN_SHAPE(1, tokens, 2));
    KnTensor *state = cache->base.state(&cache->base, &recurrent, x, KN_SHAPE(1, 3));
    kn_scope_close(scope);
    return state;
}

EXAMPLE(cache, "a state starts as zeros, lasts from call to call, and outgrows the capacity") {
    KnKvCache *cache = kn_kv_cache_new(4, 0);
    KnTensor *state = state_for(cache, 1);
    expect_tensor(state, floats(KN_SHAPE(1, 3), 0, 0, 0));
    set(state, 1, 7);
    expect_tensor(state_for(cache, 5), floats(KN_SHAPE(1, 3), 0, 7, 0));
    expect_int(cache->n_layers, 1);
    expect_int(cache->layers[0].length, 6);
    expect_bool(cache->base.forgets, false);
    expect_bool(kn_kv_cache_new(4, 1)->base.forgets, true);
}

EXAMPLE(cache, "rings cost bytes for each token, and states cost them once") {
    KnKvCache *cache = kn_kv_cache_new(10, 0);
    given("one layer has keys of (1, 2, T, 4) and values of (1, 2, T, 1), and one has 4 and 0");
    KnTensor *keys = counting(KN_SHAPE(1, 2, 3, 4));
    static const KnModule latent = {.type = "Layer"};
    kn_layer_cache(cache, &attending, (KnKeysValues){keys, counting(KN_SHAPE(1, 2, 3, 1))});
    state_for(cache, 3);
    kn_layer_cache(cache, &latent, (KnKeysValues){keys, counting(KN_SHAPE(1, 2, 3, 0))});
    expect_int(kn_kv_cache_bytes(cache).per_token, 72);
    expect_int(kn_kv_cache_bytes(cache).fixed, 12);
}

EXAMPLE(cache, "a state of another shape, or an x that needs a gradient, is refused") {
    KnKvCache *cache = kn_kv_cache_new(4, 0);
    KnTensor *x = counting(KN_SHAPE(1, 1, 2));
    state_for(cache, 1);
    expect_failure(kn_kv_cache_state(&cache->base, &recurrent, x, KN_SHAPE(1, 4)), "");
    kn_set_requires_grad(x, true);
    expect_failure(kn_kv_cache_state(&cache->base, &recurrent, x, KN_SHAPE(1, 3)), "");
}

EXAMPLE(truncate, "a state can stay where it is or start again, and nothing between") {
    KnKvCache *cache = kn_kv_cache_new(4, 0);
    set(state_for(cache, 3), 1, 7);
    expect_bool(kn_kv_cache_truncate(cache, 3), true);
    expect_bool(kn_kv_cache_truncate(cache, 2), false);
    expect_bool(kn_kv_cache_truncate(cache, 1), false);
    expect_int(cache->layers[0].length, 3);
    expect_bool(kn_kv_cache_truncate(cache, 0), true);
    expect_tensor(state_for(cache, 1), floats(KN_SHAPE(1, 3), 0, 0, 0));
}
