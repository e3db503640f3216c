// Yours to write. cuda_attention.h says what each function must do,
// and `make check MODULE=19` grades them.
#include "cuda_attention.h"

// Exercise: attention_forward

void kn_flash_attention_cuda(KnTensor *out, KnTensor *log_sums, const KnTensor *q,
                             const KnTensor *k, const KnTensor *v, const KnTensor *mask,
                             KnAttentionOptions options, KnRandom random) {
    kn_todo("kn_flash_attention_cuda");
}

// Exercise: attention_backward

void kn_flash_attention_backward_cuda(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                      const KnTensor *grad, const KnTensor *out,
                                      const KnTensor *log_sums, const KnTensor *q,
                                      const KnTensor *k, const KnTensor *v, const KnTensor *mask,
                                      KnAttentionOptions options, KnRandom random) {
    kn_todo("kn_flash_attention_backward_cuda");
}
