#include "inference.h"
#include "test.h"

// Tokens of one number each, as (1, 1, T, 1).
#define TOKENS(...) floats(KN_SHAPE(1, 1, KN_COUNT(double, __VA_ARGS__), 1), __VA_ARGS__)

static const KnModule first_layer = {.type = "Layer"}, second_layer = {.type = "Layer"};

// (B, Hkv, count, D) for the B, Hkv and D of `like`. Each element says which token it is part of,
// in its hundreds, and where it stands in it.
static KnTensor *numbered(KnShape like, int64_t first, int64_t count, double sign) {
    like.size[2] = count;
    KnTensor *t = filled(like, KN_FLOAT32, 0);
    for (int64_t i = 0, n = elements(like); i < n; i++) {
        int64_t size = like.size[3], token = first + i / size % count, head = i / size / count;
        set(t, i, sign * (double)(100 * token + 10 * head + i % size));
    }
    return t;
}

static KnShape draw_heads(void) {
    int batch = draw_int(1, 2), heads = draw_int(1, 2), size = draw_int(1, 2);
    return KN_SHAPE(batch, heads, 0, size);
}

static void count_launch(void *launches, const KnLaunch *launch) {
    (void)launch;
    ++*(int *)launches;
}

EXAMPLE(ring, "tokens that run past the end go on at slot 0") {
    KnTensor *ring = writable(shown("ring", TOKENS(0, 1, 2, 3)));
    given("first = 7");
    kn_ring_write(ring, 7, shown("fresh", TOKENS(7, 8, 9)));
    expect_tensor(ring, TOKENS(8, 9, 2, 7));
}

EXAMPLE(ring, "of more tokens than there are slots, the last stay") {
    KnTensor *ring = writable(shown("ring", TOKENS(0, 0, 0)));
    KnTensor *fresh = shown("fresh", TOKENS(1, 2, 3, 4, 5, 6, 7));
    given("first = 1");
    int launches = 0;
    KnObserver observer = {.before = count_launch, .context = &launches};
    kn_add_observer(&observer);
    kn_ring_write(ring, 1, fresh);
    kn_remove_observer(&observer);
    expect_tensor(ring, TOKENS(6, 7, 5));
    expect(launches <= 2, "it launched %d copies, and two are enough", launches);
}

EXAMPLE(ring, "reading gives the oldest first, and a view where it can") {
    KnTensor *ring = shown("ring", TOKENS(8, 9, 6, 7));
    expect_tensor(kn_ring_read(ring, 7, 3), TOKENS(7, 8, 9));
    expect_tensor(kn_ring_read(ring, 6, 2), TOKENS(6, 7));
    expect(kn_ring_read(ring, 6, 2)->storage == ring->storage, "tokens 6 and 7 came as a copy");
}

SEEDED(ring, "the latest tokens can be read back, whatever pieces they came in") {
    KnShape heads = draw_heads();
    int capacity = draw_int(1, 5), length = capacity;
    KnTensor *ring = writable(numbered(heads, 0, capacity, 1));
    given("a ring of %s starts with tokens 0 to %d", kn_shape_text(ring->shape).text, length - 1);
    for (int turn = 0; turn < 2; turn++) {
        int count = draw_int(0, capacity + 2);
        given("write %d from token %d on", count, length);
        KnTensor *fresh = draw_layout(numbered(heads, length, count, 1));
        int64_t before = live_bytes();
        kn_ring_write(ring, length, fresh);
        expect(live_bytes() == before, "kn_ring_write left its views in the caller's scope");
        length += count;
    }
    int count = draw_int(0, capacity);
    given("read %d from token %d on", count, length - count);
    KnTensor *read = emit("read", kn_ring_read(ring, length - count, count));
    expect_tensor(read, numbered(heads, length - count, count, 1));
    KnTensor *whole = kn_ring_read(ring, length - capacity, capacity);
    expect_tensor(whole, numbered(heads, length - capacity, capacity, 1));
}

static KnKeysValues pair(KnShape keys, KnShape values) {
    return (KnKeysValues){counting(keys), counting(values)};
}

EXAMPLE(cache, "a layer's rings are sized from the first keys and values that it brings") {
    KnKvCache *cache = kn_kv_cache_new(10, 4);
    expect_int(cache->capacity, 10);
    expect_int(cache->window, 4);
    expect_int(cache->n_layers, 0);
    expect(cache->base.update == kn_kv_cache_update, "base.update is not kn_kv_cache_update");
    given("the keys are (1, 2, 3, 4) and the values (1, 2, 3, 5)");
    KnKeysValues fresh = pair(KN_SHAPE(1, 2, 3, 4), KN_SHAPE(1, 2, 3, 5));
    KnLayerCache *entry = kn_layer_cache(cache, &first_layer, fresh);
    expect_shape(entry->rings.keys->shape, KN_SHAPE(1, 2, 10, 4));
    expect_shape(entry->rings.values->shape, KN_SHAPE(1, 2, 10, 5));
    expect_int(entry->length, 0);
    expect_int(entry->oldest, 0);
}

EXAMPLE(cache, "the rings outlive the scope in which the layer first came") {
    KnKvCache *cache = kn_kv_cache_new(4, 0);
    hint("rings-not-retained");
    KnScope scope = kn_scope_open();
    kn_layer_cache(cache, &first_layer, (KnKeysValues){TOKENS(1), TOKENS(2)});
    kn_scope_close(scope);
    expect_shape(cache->layers[0].rings.keys->shape, KN_SHAPE(1, 1, 4, 1));
    expect_shape(cache->layers[0].rings.values->shape, KN_SHAPE(1, 1, 4, 1));
}

EXAMPLE(cache, "bad sizes, and keys that do not fit a layer's rings, are refused") {
    expect_failure(kn_kv_cache_new(0, 0), "0");
    expect_failure(kn_kv_cache_new(4, 5), "5");
    expect_failure(kn_kv_cache_new(4, -1), "-1");
    KnKvCache *cache = kn_kv_cache_new(4, 0);
    KnShape good = KN_SHAPE(1, 2, 1, 3), wider = KN_SHAPE(1, 2, 1, 4);
    KnShape longer = KN_SHAPE(1, 2, 2, 3), batched = KN_SHAPE(2, 2, 1, 3), flat = KN_SHAPE(2, 1, 3);
    KnKeysValues int_keys = {filled(good, KN_INT64, 0), counting(good)};
    KnKeysValues int_values = {int_keys.values, int_keys.keys};
    kn_layer_cache(cache, &first_layer, pair(good, good));
    expect_failure(kn_layer_cache(cache, &first_layer, pair(wider, good)), "");
    expect_failure(kn_layer_cache(cache, &first_layer, pair(good, wider)), "");
    expect_failure(kn_layer_cache(cache, &first_layer, pair(good, longer)), "");
    expect_failure(kn_layer_cache(cache, &first_layer, pair(batched, batched)), "");
    expect_failure(kn_layer_cache(cache, &first_layer, int_keys), "int64");
    expect_failure(kn_layer_cache(cache, &first_layer, int_values), "int64");
    expect_failure(kn_layer_cache(cache, &second_layer, pair(flat, flat)), "");
    expect_failure(
        kn_layer_cache(kn_kv_cache_new(4, 0), &first_layer, pair(good, KN_SHAPE(1, 2, 1))), "");
}

SEEDED(cache, "each layer has one entry, and finds it again without allocating") {
    static const KnModule layers[70];
    int n_layers = case_number() == 9 ? 70 : draw_int(1, 4), capacity = draw_int(1, 5);
    given("%d layers, and a capacity of %d", n_layers, capacity);
    KnKvCache *cache = kn_kv_cache_new(capacity, 0);
    KnShape heads = draw_heads();
    KnKeysValues fresh = {numbered(heads, 0, 1, 1), numbered(heads, 0, 1, -1)};
    for (int i = 0; i < n_layers; i++)
        kn_layer_cache(cache, &layers[i], fresh);
    int64_t before = allocated_bytes();
    for (int i = n_layers - 1; i >= 0; i--) {
        KnLayerCache *entry = kn_layer_cache(cache, &layers[i], fresh);
        expect(entry == &cache->layers[i] && entry->layer == &layers[i],
               "layer %d did not get entry %d", i, i);
        expect(entry->rings.keys->device == test_device() &&
                   entry->rings.values->device == test_device(),
               "the rings are not on the device of the keys");
    }
    int64_t bytes_allocated = allocated_bytes() - before;
    expect_int(bytes_allocated, 0);
    expect_int(cache->n_layers, n_layers);
    emit_number("n_layers", cache->n_layers);
}

static KnKvCache *cache_of(int capacity, int window) {
    given("capacity = %d, window = %d", capacity, window);
    return kn_kv_cache_new(capacity, window);
}

// The keys that come back, when these are both the keys and the values.
static KnTensor *update(KnKvCache *cache, KnTensor *fresh) {
    shown("next, fresh", fresh);
    return kn_kv_cache_update(&cache->base, &first_layer, (KnKeysValues){fresh, fresh}).keys;
}

EXAMPLE(update, "the next token needs all earlier ones, or one fewer than the window") {
    expect_int(kn_tokens_needed(kn_kv_cache_new(8, 0), 5), 5);
    expect_int(kn_tokens_needed(kn_kv_cache_new(8, 3), 1), 1);
    suspect_number("window-off-by-one", 3);
    expect_number((double)kn_tokens_needed(kn_kv_cache_new(8, 3), 5), 2);
}

EXAMPLE(update, "the earlier tokens come back before the fresh ones, and no empty slot does") {
    KnKvCache *cache = cache_of(6, 0);
    expect_tensor(update(cache, TOKENS(1, 2)), TOKENS(1, 2));
    expect_tensor(update(cache, TOKENS(3)), TOKENS(1, 2, 3));
    expect_tensor(update(cache, TOKENS(4, 5, 6)), TOKENS(1, 2, 3, 4, 5, 6));
}

EXAMPLE(update, "a chunk gets the earlier tokens that it is about to overwrite") {
    KnKvCache *cache = cache_of(3, 3);
    update(cache, TOKENS(1, 2, 3));
    suspect("written-before-read", TOKENS(5, 3, 4, 5));
    expect_tensor(update(cache, TOKENS(4, 5)), TOKENS(2, 3, 4, 5));
}

EXAMPLE(update, "one token gets a full ring as it lies") {
    KnKvCache *cache = cache_of(3, 3);
    update(cache, TOKENS(1, 2, 3));
    suspect("ring-unrolled", TOKENS(2, 3, 4));
    expect_tensor(update(cache, TOKENS(4)), TOKENS(4, 2, 3));
}

EXAMPLE(update, "decoding allocates a few views, and nothing that grows") {
    KnKeysValues one = pair(KN_SHAPE(1, 1, 1, 8192), KN_SHAPE(1, 1, 1, 8192));
    hint("cache-copied");
    for (int window = 0; window <= 4; window += 4) {
        forget_given();
        KnKvCache *cache = cache_of(window ? window : 10, window);
        kn_kv_cache_update(&cache->base, &first_layer, one);
        void *memory = cache->layers[0].rings.keys->storage->data;
        for (int token = 1; token < 10; token++) {
            KnMemoryStats before = kn_memory_stats();
            KnScope scope = kn_scope_open();
            KnKeysValues all = kn_kv_cache_update(&cache->base, &first_layer, one);
            expect(all.keys->storage->data == memory, "token %d got keys in new memory", token);
            kn_scope_close(scope);
            KnMemoryStats after = kn_memory_stats();
            long long bytes = after.total_bytes - before.total_bytes;
            long long calls = after.allocations - before.allocations;
            expect(bytes < 32768 && calls < 100, "token %d allocated %lld bytes in %lld calls",
                   token, bytes, calls);
            expect(after.live_bytes == before.live_bytes, "token %d made the cache grow", token);
        }
    }
}

EXAMPLE(update, "too many tokens, a gradient and another window are refused") {
    KnKvCache *cache = kn_kv_cache_new(3, 0);
    update(cache, TOKENS(1, 2));
    expect_failure(update(cache, TOKENS(3, 4)), "3");
    forget_given();
    KnTensor *learning = kn_set_requires_grad(TOKENS(1), true), *fixed = TOKENS(1);
    KnKeysValues keys_need_grad = {learning, fixed}, values_need_grad = {fixed, learning};
    KnKeysValues plain = {fixed, fixed};
    expect_failure(kn_kv_cache_update(&cache->base, &second_layer, keys_need_grad), "");
    expect_failure(kn_kv_cache_update(&cache->base, &second_layer, values_need_grad), "");
    KnSelfAttention window_5 = {.module.type = "SelfAttention", .options.window = 5};
    kn_kv_cache_update(&kn_kv_cache_new(6, 0)->base, &window_5.module, plain);
    kn_kv_cache_update(&kn_kv_cache_new(6, 5)->base, &window_5.module, plain);
    expect_failure(kn_kv_cache_update(&kn_kv_cache_new(6, 1)->base, &window_5.module, plain), "");
    expect_failure(kn_kv_cache_update(&kn_kv_cache_new(6, 4)->base, &window_5.module, plain), "");
    expect_failure(kn_kv_cache_update(&kn_kv_cache_new(6, 6)->base, &window_5.module, plain), "");
}

// A cache with two layers, and what they should hold.
typedef struct {
    KnKvCache *cache;
    KnShape heads;
    int64_t length, oldest;
} Filling;

static Filling draw_filling(void) {
    int window = draw_int(0, 4), spare = draw_bool() ? 0 : draw_int(1, 3);
    Filling filling = {.cache = cache_of(window ? window + spare : 12, window)};
    filling.heads = draw_heads();
    return filling;
}

static void add_tokens(Filling *f, int count) {
    given("add %d from token %lld on", count, (long long)f->length);
    KnKvCache *cache = f->cache;
    int64_t needed = cache->window && f->length >= cache->window ? cache->window - 1 : f->length;
    for (int layer = 0; layer < 2; layer++) {
        KnKeysValues fresh = {numbered(f->heads, f->length, count, 1 + layer),
                              numbered(f->heads, f->length, count, -1 - layer)};
        KnKeysValues all =
            kn_kv_cache_update(&cache->base, layer ? &second_layer : &first_layer, fresh);
        int64_t first = f->length - needed, total = needed + count;
        if (count == 1 && total == cache->capacity) {
            expect(all.values->storage == cache->layers[layer].rings.values->storage,
                   "a full ring came back as a copy");
            all = (KnKeysValues){kn_ring_read(all.keys, first, total),
                                 kn_ring_read(all.values, first, total)};
        } else if (total > 0 && first % cache->capacity + total <= cache->capacity) {
            expect(all.values->storage == cache->layers[layer].rings.values->storage,
                   "tokens that lie side by side came back as a copy");
        }
        expect_tensor(all.keys, numbered(f->heads, first, total, 1 + layer));
        expect_tensor(all.values, numbered(f->heads, first, total, -1 - layer));
    }
    f->length += count;
    if (f->length - cache->capacity > f->oldest)
        f->oldest = f->length - cache->capacity;
    expect_int(cache->layers[1].length, f->length);
    expect_int(cache->layers[1].oldest, f->oldest);
}

SEEDED(update, "each layer gets its own earlier tokens, whatever pieces they came in") {
    Filling filling = draw_filling();
    for (int turn = 0; turn < 3; turn++)
        add_tokens(&filling, draw_bool() ? 1 : draw_int(0, 4));
    emit_number("oldest", (double)filling.cache->layers[0].oldest);
}

EXAMPLE(truncate, "the next tokens take the place of those that were cut") {
    KnKvCache *cache = cache_of(4, 0);
    update(cache, TOKENS(1, 2, 3, 4));
    given("then truncate to 2");
    int64_t before = allocated_bytes(), live = live_bytes();
    expect_bool(kn_kv_cache_truncate(cache, 2), true);
    expect(allocated_bytes() == before && live_bytes() == live, "it allocated or freed memory");
    expect_tensor(update(cache, TOKENS(9)), TOKENS(1, 2, 9));
}

EXAMPLE(truncate, "a ring cannot go back to tokens that it has overwritten") {
    KnKvCache *cache = cache_of(3, 3);
    update(cache, TOKENS(0, 1, 2, 3, 4));
    hint("overwritten-tokens");
    expect_bool(kn_kv_cache_truncate(cache, 3), false);
    expect_int(cache->layers[0].length, 5);
    expect_bool(kn_kv_cache_truncate(cache, 4), true);
    expect_bool(kn_kv_cache_truncate(cache, 3), false);
    expect_bool(kn_kv_cache_truncate(cache, 0), true);
    expect_int(cache->layers[0].oldest, 0);
}

EXAMPLE(truncate, "an overwritten token is still gone after going back and adding another") {
    KnKvCache *cache = cache_of(4, 2);
    update(cache, TOKENS(0, 1, 2, 3, 4, 5));
    given("then truncate to 4");
    expect_bool(kn_kv_cache_truncate(cache, 4), true);
    expect_int(cache->layers[0].oldest, 2);
    update(cache, TOKENS(9));
    hint("oldest-recomputed");
    expect_int(cache->layers[0].oldest, 2);
}

EXAMPLE(truncate, "if one layer cannot go back, none does") {
    KnKvCache *cache = cache_of(3, 3);
    KnTensor *six = TOKENS(0, 1, 2, 3, 4, 5);
    given("one layer has 3 tokens, and the other 6");
    kn_kv_cache_update(&cache->base, &first_layer,
                       pair(KN_SHAPE(1, 1, 3, 1), KN_SHAPE(1, 1, 3, 1)));
    kn_kv_cache_update(&cache->base, &second_layer, (KnKeysValues){six, six});
    expect_bool(kn_kv_cache_truncate(cache, 2), false);
    expect_int(cache->layers[0].length, 3);
}

EXAMPLE(truncate, "each layer keeps an oldest token of its own") {
    KnKvCache *cache = cache_of(3, 2);
    KnTensor *three = TOKENS(0, 1, 2), *four = TOKENS(0, 1, 2, 3);
    given("one layer has 3 tokens, and the other 4; then truncate to 3");
    kn_kv_cache_update(&cache->base, &first_layer, (KnKeysValues){three, three});
    kn_kv_cache_update(&cache->base, &second_layer, (KnKeysValues){four, four});
    expect_bool(kn_kv_cache_truncate(cache, 3), true);
    expect_int(cache->layers[0].oldest, 0);
    expect_int(cache->layers[1].oldest, 1);
}

EXAMPLE(truncate, "a length that is negative or too large is refused") {
    KnKvCache *cache = cache_of(8, 0);
    expect_failure(kn_kv_cache_truncate(cache, -1), "-1");
    update(cache, TOKENS(1, 2));
    expect_failure(kn_kv_cache_truncate(cache, 3), "3");
}

SEEDED(truncate, "it goes back whenever it can, and the cache works as before") {
    Filling filling = draw_filling();
    int64_t window = filling.cache->window;
    add_tokens(&filling, draw_int(1, 8));
    for (int turn = 0; turn < 2; turn++) {
        int length = draw_int(0, (int)filling.length);
        given("truncate to %d", length);
        bool possible = kn_kv_cache_truncate(filling.cache, length);
        int64_t first_needed = window && length >= window ? length - window + 1 : 0;
        expect_bool(possible, first_needed == length || first_needed >= filling.oldest);
        if (possible) {
            filling.length = length;
            filling.oldest = kn_min(filling.oldest, length);
        }
        add_tokens(&filling, 1);
        emit_number("possible", possible);
    }
}
