/// FlashAttention in float32, for any card. It is module 17's algorithm on rung 4's register tiles.
///
/// These are the twins of the kernels in flash_kernels.h, and all that it says holds here, except:
///
///   - Each of q, k, v, out and their gradients may be float32 or bfloat16. `log_sums` is float32.
///   - Two runs give the same bits, so no float is added atomically.
///   - H × Tq and Tk are below 2^30. The head sizes have no limit.
#pragma once

#include "cuda_heads.h"

KN_C_BEGIN

// Exercise: attention_forward

/// The twin of kn_flash_attention_cpu. It allocates nothing.
void kn_flash_attention_cuda(KnTensor *out, KnTensor *log_sums, const KnTensor *q,
                             const KnTensor *k, const KnTensor *v, const KnTensor *mask,
                             KnAttentionOptions options, KnRandom random);

// Exercise: attention_backward

/// The twin of kn_flash_attention_backward_cpu. It may use a float of scratch for each query.
void kn_flash_attention_backward_cuda(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                      const KnTensor *grad, const KnTensor *out,
                                      const KnTensor *log_sums, const KnTensor *q,
                                      const KnTensor *k, const KnTensor *v, const KnTensor *mask,
                                      KnAttentionOptions options, KnRandom random);

KN_C_END
