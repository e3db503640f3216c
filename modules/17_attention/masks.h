/// Which keys a query may see.
#pragma once

#include "embeddings.h"
#include "parallel.h"

/// (KnAttentionOptions){0} is PyTorch's default: every query sees every key.
typedef struct {
    /// No query sees a later key. The last query stands at the last key, so query i stands at key
    /// i + Tk - Tq. PyTorch's is_causal puts the first at the first: the same only if Tq = Tk.
    bool causal;
    int64_t window; ///< with `causal`: a query sees only this many keys, its own included; 0 is all
    float scale;    ///< multiplies each q · k, and may be negative; 0 stands for 1 / √D
    float dropout;  ///< the probability that a weight is dropped, whatever the mode
} KnAttentionOptions;

// Exercise: visible

/// The keys that `causal` and `window` let query number `query` see, of `n_queries`.
///
/// Always 0 <= begin <= end <= n_keys, and a query that stands before key 0 gets the range from 0
/// to 0. The options are valid, and the window may be as large as INT64_MAX.
KnRange kn_visible_keys(int64_t query, int64_t n_queries, int64_t n_keys,
                        KnAttentionOptions options);

// Exercise: masks

/// The same as a bool matrix (n_queries, n_keys) on `device`: true where the key is visible. The
/// sizes are at least 0.
KnTensor *kn_visible_mask(int64_t n_queries, int64_t n_keys, KnAttentionOptions options,
                          KnDevice device);

/// The mask (B, 1, 1, n_keys) for sequences that were padded at the end: true for the first
/// lengths[b] keys of sequence b. It is on the device of `lengths`, which may hold any numbers.
///
/// Fails unless `lengths` is an int64 vector and n_keys >= 0.
KnTensor *kn_padding_mask(const KnTensor *lengths, int64_t n_keys);
