/// FlashAttention's kernels. They work out the scores one small tile at a time, and forget each
/// tile before the next. Beside the shapes in attention.h, for both kernels:
///
///   - The last stride of q, k, v, out and their gradients is 1, and the others are any. `mask` is
///     NULL or has been expanded to (B, H, Tq, Tk), with any strides. Nothing written overlaps
///     anything else, and it may hold anything beforehand.
///   - `log_sums` is (B, H, Tq), contiguous: for each query, log(sum(exp(score))) over the keys
///     that it sees, before dropout, or 0 if it sees none.
///   - `options` has been through kn_check_attention. Weight number n, in the row-major order of
///     (B, H, Tq, Tk), is dropped if kn_random_uniform(random, n) < options.dropout, as by
///     kn_dropout.
///   - Memory of their own does not grow with Tq × Tk, and they never repeat k or v for each head.
///   - They skip what `causal` and `window` rule out: a key or value that lies 512 or more places
///     from any that a query sees has no effect on that query, even if it is NaN.
///   - They share the work among threads, and the same number of threads gives the same bits.
#pragma once

#include "gemm.h"
#include "masks.h"
#include "vector_math.h"

// Exercise: hide

/// Sets to -inf the scores of the keys that one query may not see, and leaves the rest.
///
/// scores[0] belongs to key keys.begin, and there is one for each of `keys`. Key j is hidden if it
/// is outside `visible`, or if `mask` is not NULL and mask[j * step] is false. The two ranges may
/// be empty, and need not meet.
void kn_hide_scores(float *scores, KnRange keys, KnRange visible, const bool *mask, int64_t step);

// Exercise: online

/// What a softmax remembers of the scores that it has met. It starts as {-INFINITY, 0}.
typedef struct {
    float max; ///< the largest
    float sum; ///< of exp(score - max)
} KnRunningSoftmax;

/// Takes n >= 1 more scores into `running`, and replaces each by exp(score - the new max). A score
/// of -inf becomes 0, even if there has been no other kind.
///
/// Returns what earlier results must be multiplied by to match: exp(old max - new max), or 1 if the
/// max has not changed.
float kn_online_softmax(KnRunningSoftmax *running, float *scores, int64_t n);

// Exercise: flash_forward

/// Kernel: writes `out`, as kn_scaled_dot_product_attention gives it, and `log_sums`.
void kn_flash_attention_cpu(KnTensor *out, KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                            const KnTensor *v, const KnTensor *mask, KnAttentionOptions options,
                            KnRandom random);
KN_KERNEL(flash_attention);

// Exercise: flash_backward

/// Kernel: writes the gradients of q, k and v, from `grad`, the gradient of out, and from what the
/// kernel above was given and wrote. Any of the three may be NULL, and is then skipped.
///
/// It takes `out` and `log_sums` as they are. So if those came from more keys than it is given, it
/// writes these keys' gradients, and their share of q's.
void kn_flash_attention_backward_cpu(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                     const KnTensor *grad, const KnTensor *out,
                                     const KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                                     const KnTensor *v, const KnTensor *mask,
                                     KnAttentionOptions options, KnRandom random);
KN_KERNEL(flash_attention_backward);
