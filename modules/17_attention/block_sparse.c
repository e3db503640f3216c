// Yours to write. block_sparse.h says what each function must do,
// and `make check MODULE=17` grades them.
#include "block_sparse.h"

// Exercise: pattern

void kn_check_pattern(const char *op, KnBlockPattern pattern) {
    kn_todo("kn_check_pattern");
}

KnRange kn_next_blocks(KnBlockPattern pattern, int64_t own, int64_t from) {
    kn_todo("kn_next_blocks");
}

// Exercise: merge

void kn_merge_attention_cpu(KnTensor *out, KnTensor *log_sums, const KnTensor *part,
                            const KnTensor *part_log_sums) {
    kn_todo("kn_merge_attention_cpu");
}

// Exercise: sparse

KnTensor *kn_block_sparse_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnBlockPattern pattern,
                                    KnAttentionOptions options) {
    kn_todo("kn_block_sparse_attention");
}

void kn_block_sparse_attention_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    kn_todo("kn_block_sparse_attention_backward");
}

// Exercise: sparse_layer

KnModule *kn_block_sparse_new(const KnModule *dense, KnBlockPattern pattern) {
    kn_todo("kn_block_sparse_new");
}
