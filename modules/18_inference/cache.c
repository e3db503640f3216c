// Yours to write. cache.h says what each function must do,
// and `make check MODULE=18` grades them.
#include "cache.h"

// Exercise: ring

void kn_ring_write(KnTensor *ring, int64_t first, const KnTensor *fresh) {
    kn_todo("kn_ring_write");
}

KnTensor *kn_ring_read(const KnTensor *ring, int64_t first, int64_t count) {
    kn_todo("kn_ring_read");
}

// Exercise: cache

KnKvCache *kn_kv_cache_new(int64_t capacity, int64_t window) {
    kn_todo("kn_kv_cache_new");
}

KnLayerCache *kn_layer_cache(KnKvCache *cache, const KnModule *layer, KnKeysValues fresh) {
    kn_todo("kn_layer_cache");
}

KnTensor *kn_kv_cache_state(KnCache *base, const KnModule *layer, const KnTensor *x, KnShape shape) {
    kn_todo("kn_kv_cache_state");
}

KnCacheBytes kn_kv_cache_bytes(const KnKvCache *cache) {
    kn_todo("kn_kv_cache_bytes");
}

// Exercise: update

int64_t kn_tokens_needed(const KnKvCache *cache, int64_t length) {
    kn_todo("kn_tokens_needed");
}

KnKeysValues kn_kv_cache_update(KnCache *base, const KnModule *layer, KnKeysValues fresh) {
    kn_todo("kn_kv_cache_update");
}

// Exercise: truncate

bool kn_kv_cache_truncate(KnKvCache *cache, int64_t length) {
    kn_todo("kn_kv_cache_truncate");
}
