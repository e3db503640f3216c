#include "cache.h"

enum { TOKENS = 2 }; // the dimension along which tokens lie

static int64_t count_tokens(const KnTensor *t) {
    return t->shape.size[TOKENS];
}

static KnTensor *stretch(const KnTensor *t, int64_t start, int64_t count) {
    return kn_raw_slice(t, TOKENS, start, start + count, 1);
}

void kn_ring_write(KnTensor *ring, int64_t first, const KnTensor *fresh) {
    KnScope scope = kn_scope_open();
    int64_t capacity = count_tokens(ring), count = count_tokens(fresh);
    int64_t done = count - kn_min(count, capacity); // these would only be overwritten
    while (done < count) {
        int64_t slot = (first + done) % capacity, run = kn_min(count - done, capacity - slot);
        kn_copy(stretch(ring, slot, run), stretch(fresh, done, run));
        done += run;
    }
    kn_scope_close(scope);
}

KnTensor *kn_ring_read(const KnTensor *ring, int64_t first, int64_t count) {
    int64_t slot = first % count_tokens(ring), to_end = count_tokens(ring) - slot;
    if (count <= to_end)
        return stretch(ring, slot, count);
    KnScope scope = kn_scope_open();
    KnTensor *older = stretch(ring, slot, to_end), *newer = stretch(ring, 0, count - to_end);
    return kn_scope_return(scope, kn_raw_cat(KN_TENSORS(older, newer), TOKENS));
}

static void destroy_cache(void *object) {
    KnKvCache *cache = object;
    for (int i = 0; i < cache->n_layers; i++) {
        kn_release(cache->layers[i].rings.keys);
        kn_release(cache->layers[i].rings.values);
        kn_release(cache->layers[i].state);
    }
    kn_free(cache->layers);
}

KnKvCache *kn_kv_cache_new(int64_t capacity, int64_t window) {
    kn_require(capacity >= 1 && window >= 0 && window <= capacity, "kv_cache_new",
               "the capacity is %lld and the window %lld, expected room for a token and the window",
               (long long)capacity, (long long)window);
    KnKvCache *cache = kn_object_new(sizeof *cache, destroy_cache);
    cache->base.update = kn_kv_cache_update;
    cache->base.state = kn_kv_cache_state;
    cache->base.forgets = window > 0;
    cache->capacity = capacity;
    cache->window = window;
    return cache;
}

static KnShape with_tokens(const KnTensor *t, int64_t count) {
    KnShape shape = t->shape;
    shape.size[TOKENS] = count;
    return shape;
}

static KnTensor *new_floats(KnShape shape, KnDevice device) {
    KnScope scope = kn_scope_open(); // so that the cache is their only owner
    KnTensor *t = kn_retain(kn_empty(shape, KN_FLOAT32, device));
    kn_scope_close(scope);
    return t;
}

static KnTensor *ring_for(const KnTensor *fresh, int64_t capacity) {
    return new_floats(with_tokens(fresh, capacity), fresh->device);
}

static KnLayerCache *find_or_add(KnKvCache *cache, const KnModule *layer) {
    for (int i = 0; i < cache->n_layers; i++)
        if (cache->layers[i].layer == layer)
            return &cache->layers[i];
    cache->layers = kn_realloc(cache->layers, (size_t)++cache->n_layers * sizeof(KnLayerCache));
    KnLayerCache *entry = &cache->layers[cache->n_layers - 1];
    *entry = (KnLayerCache){.layer = layer};
    return entry;
}

KnLayerCache *kn_layer_cache(KnKvCache *cache, const KnModule *layer, KnKeysValues fresh) {
    const char *op = "layer_cache";
    kn_require_dtype(op, "keys", fresh.keys->dtype, KN_FLOAT32);
    kn_require_dtype(op, "values", fresh.values->dtype, KN_FLOAT32);
    kn_require(fresh.keys->shape.ndim == 4 && fresh.values->shape.ndim == 4, op,
               "the keys are %s and the values %s, expected (batch, heads, tokens, size)",
               kn_shape_text(fresh.keys->shape).text, kn_shape_text(fresh.values->shape).text);
    KnLayerCache *entry = find_or_add(cache, layer);
    if (!entry->rings.keys)
        entry->rings = (KnKeysValues){ring_for(fresh.keys, cache->capacity),
                                      ring_for(fresh.values, cache->capacity)};
    int64_t count = count_tokens(fresh.keys);
    kn_require_shape(op, "keys", fresh.keys->shape, with_tokens(entry->rings.keys, count));
    kn_require_shape(op, "values", fresh.values->shape, with_tokens(entry->rings.values, count));
    return entry;
}

static void refuse_gradient(const char *op, const KnTensor *t) {
    kn_require(!kn_needs_grad(t), op,
               "no gradient can flow through a cache: call kn_set_grad_enabled(false) first");
}

KnTensor *kn_kv_cache_state(KnCache *base, const KnModule *layer, const KnTensor *x,
                            KnShape shape) {
    refuse_gradient("kv_cache_state", x);
    KnLayerCache *entry = find_or_add((KnKvCache *)base, layer);
    if (!entry->state)
        entry->state = new_floats(shape, x->device);
    kn_require_shape("kv_cache_state", "the state", shape, entry->state->shape);
    if (entry->length == 0)
        kn_launch_fill(entry->state, 0);
    entry->length += x->shape.size[1];
    return entry->state;
}

static int64_t bytes_of(const KnTensor *t) {
    return t ? kn_numel(t->shape) * (int64_t)sizeof(float) : 0;
}

KnCacheBytes kn_kv_cache_bytes(const KnKvCache *cache) {
    KnCacheBytes bytes = {0};
    for (int i = 0; i < cache->n_layers; i++) {
        KnKeysValues rings = cache->layers[i].rings;
        bytes.per_token += (bytes_of(rings.keys) + bytes_of(rings.values)) / cache->capacity;
        bytes.fixed += bytes_of(cache->layers[i].state);
    }
    return bytes;
}

int64_t kn_tokens_needed(const KnKvCache *cache, int64_t length) {
    return cache->window > 0 ? kn_min(length, cache->window - 1) : length;
}

// Adds `fresh` to a ring that has had `length` tokens, and returns it after `needed` of those.
static KnTensor *extend(KnTensor *ring, int64_t length, int64_t needed, const KnTensor *fresh) {
    KnScope scope = kn_scope_open();
    int64_t count = count_tokens(fresh), total = needed + count, first = length - needed;
    if (total > count_tokens(ring)) { // the write lands on tokens that are needed, so read first
        KnTensor *earlier = kn_ring_read(ring, first, needed);
        KnTensor *all = kn_raw_cat(KN_TENSORS(earlier, kn_alias(fresh)), TOKENS);
        kn_ring_write(ring, length, fresh);
        return kn_scope_return(scope, all);
    }
    kn_ring_write(ring, length, fresh);
    bool any_order = count == 1 && total == count_tokens(ring);
    return kn_scope_return(scope, kn_ring_read(ring, any_order ? 0 : first, total));
}

static void check_update(const KnKvCache *cache, const KnLayerCache *entry, KnKeysValues fresh) {
    const char *op = "kv_cache_update";
    refuse_gradient(op, fresh.keys);
    refuse_gradient(op, fresh.values);
    int64_t length = entry->length + count_tokens(fresh.keys);
    kn_require(cache->window > 0 || length <= cache->capacity, op,
               "%lld tokens do not fit in a capacity of %lld", (long long)length,
               (long long)cache->capacity);
    if (cache->window > 0 && strcmp(entry->layer->type, "SelfAttention") == 0) {
        int64_t window = ((const KnSelfAttention *)entry->layer)->options.window;
        kn_require(window == cache->window, op, "the layer's window is %lld, and the cache's %lld",
                   (long long)window, (long long)cache->window);
    }
}

KnKeysValues kn_kv_cache_update(KnCache *base, const KnModule *layer, KnKeysValues fresh) {
    KnKvCache *cache = (KnKvCache *)base;
    KnLayerCache *entry = kn_layer_cache(cache, layer, fresh);
    check_update(cache, entry, fresh);
    int64_t needed = kn_tokens_needed(cache, entry->length);
    KnKeysValues all = {extend(entry->rings.keys, entry->length, needed, fresh.keys),
                        extend(entry->rings.values, entry->length, needed, fresh.values)};
    entry->length += count_tokens(fresh.keys);
    if (entry->oldest < entry->length - cache->capacity) // after a truncation it may be ahead
        entry->oldest = entry->length - cache->capacity;
    return all;
}

bool kn_kv_cache_truncate(KnKvCache *cache, int64_t length) {
    kn_require(length >= 0, "kv_cache_truncate", "the length is %lld", (long long)length);
    int64_t needed = kn_tokens_needed(cache, length);
    bool possible = true;
    for (int i = 0; i < cache->n_layers; i++) {
        const KnLayerCache *entry = &cache->layers[i];
        kn_require(length <= entry->length, "kv_cache_truncate",
                   "cannot keep %lld tokens of a layer that has %lld", (long long)length,
                   (long long)entry->length);
        if (needed > 0 && length - needed < entry->oldest)
            possible = false;
        if (entry->state && length > 0 && length < entry->length)
            possible = false;
    }
    for (int i = 0; possible && i < cache->n_layers; i++) {
        cache->layers[i].length = length;
        cache->layers[i].oldest = kn_min(cache->layers[i].oldest, length);
    }
    return possible;
}
