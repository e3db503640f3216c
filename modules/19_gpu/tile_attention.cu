// Yours to write. tile_attention.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "tile_attention.h"

// Exercise: bands

KnBand kn_band(int64_t n_queries, int64_t n_keys, KnAttentionOptions options) {
    kn_todo("kn_band");
}

KN_HOST_DEVICE KnBand kn_flipped_band(KnBand band) {
    kn_todo("kn_flipped_band");
}

KN_HOST_DEVICE KnRowRange kn_band_columns(KnBand band, int row) {
    kn_todo("kn_band_columns");
}

KN_HOST_DEVICE bool kn_band_covers(KnBand band, int row, int column) {
    kn_todo("kn_band_covers");
}

// Exercise: lane_bits

KN_HOST_DEVICE uint32_t kn_visible_bits(KnBand band, int row, int column) {
    kn_todo("kn_visible_bits");
}

KN_HOST_DEVICE uint32_t kn_kept_bits(KnRandom random, uint32_t threshold, int64_t first, int down,
                                     int across) {
    kn_todo("kn_kept_bits");
}

// Exercise: tile_forward

void kn_tile_attention_cuda(KnTensor *out, KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                            const KnTensor *v, const KnTensor *mask, KnAttentionOptions options,
                            KnRandom random) {
    kn_todo("kn_tile_attention_cuda");
}

// Exercise: tile_grad_q

void kn_tile_grad_q(const KnTileJob *job) {
    kn_todo("kn_tile_grad_q");
}

// Exercise: tile_backward

void kn_tile_attention_backward_cuda(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                     const KnTensor *grad, const KnTensor *out,
                                     const KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                                     const KnTensor *v, const KnTensor *mask,
                                     KnAttentionOptions options, KnRandom random) {
    kn_todo("kn_tile_attention_backward_cuda");
}
