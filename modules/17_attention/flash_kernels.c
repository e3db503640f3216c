// Yours to write. flash_kernels.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "flash_kernels.h"

// Exercise: hide

void kn_hide_scores(float *scores, KnRange keys, KnRange visible, const bool *mask, int64_t step) {
    kn_todo("kn_hide_scores");
}

// Exercise: online

float kn_online_softmax(KnRunningSoftmax *running, float *scores, int64_t n) {
    kn_todo("kn_online_softmax");
}

// Exercise: flash_forward

void kn_flash_attention_cpu(KnTensor *out, KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                            const KnTensor *v, const KnTensor *mask, KnAttentionOptions options,
                            KnRandom random) {
    kn_todo("kn_flash_attention_cpu");
}

// Exercise: flash_backward

void kn_flash_attention_backward_cpu(KnTensor *grad_q, KnTensor *grad_k, KnTensor *grad_v,
                                     const KnTensor *grad, const KnTensor *out,
                                     const KnTensor *log_sums, const KnTensor *q, const KnTensor *k,
                                     const KnTensor *v, const KnTensor *mask,
                                     KnAttentionOptions options, KnRandom random) {
    kn_todo("kn_flash_attention_backward_cpu");
}
