/// Stretch: block-sparse attention. The tokens are cut into blocks, and each block of queries sees
/// only some blocks of keys. The others are never read.
///
///     KnBlockPattern pattern = {.block = 64, .local = 2, .global = 1, .stride = 8};
///     KnModule *sparse = kn_block_sparse_new(causal_self_attention, pattern);
#pragma once

#include "self_attention.h"

/// Key j is in block j / block, and a query is in the block of the key at which it stands. A query
/// in block i sees no later key, and of the blocks up to its own it sees any that a field names.
typedef struct {
    int64_t block;  ///< tokens in a block: at least 1
    int64_t local;  ///< its own block and the local - 1 before it: at least 1
    int64_t global; ///< this many first blocks: at least 0
    int64_t stride; ///< the last of every `stride` blocks: stride - 1, 2 stride - 1, ...; 0 is none
} KnBlockPattern;

// Exercise: pattern

/// Fails, naming `op`, unless each field is within its bound.
void kn_check_pattern(const char *op, KnBlockPattern pattern);

/// The first *run* of neighbouring blocks that block `own` sees, among the blocks from `from` on.
/// It is as long as it can be. The pattern is valid, and 0 <= from <= own.
KnRange kn_next_blocks(KnBlockPattern pattern, int64_t own, int64_t from);

// Exercise: merge

/// Kernel: `out` and `log_sums` are what kn_flash_attention_cpu wrote for some keys, and `part` and
/// `part_log_sums` what it wrote for the same queries and other keys. It turns the first two into
/// what it would have written for all those keys together.
///
/// They are laid out as for that kernel. Every query has seen a key on each side.
void kn_merge_attention_cpu(KnTensor *out, KnTensor *log_sums, const KnTensor *part,
                            const KnTensor *part_log_sums);
KN_KERNEL(merge_attention);

// Exercise: sparse

/// kn_flash_attention with the pattern for a mask, as one node, and in memory that grows with
/// Tq + Tk. Which weights a seed drops is your choice, but the rule drops the same ones, and each
/// weight has a draw of its own.
///
/// It launches the flash kernels on views, at most once for each block of queries and each run that
/// it sees. So a NaN in a block that a query does not see has no effect on that query.
///
/// Fails as kn_check_attention and kn_check_pattern do, or unless Tq <= Tk and the options are
/// causal with no window.
KnTensor *kn_block_sparse_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnBlockPattern pattern,
                                    KnAttentionOptions options);
void kn_block_sparse_attention_backward(const KnNode *node, KnTensor *grad, KnTensor **grads);

// Exercise: sparse_layer

typedef struct {
    KnSelfAttention attention; ///< its `op` applies the pattern
    KnBlockPattern pattern;
} KnBlockSparse;

/// A KnBlockSparse of type "BlockSparseAttention". It is `dense` with the pattern laid over it: it
/// has the same sizes, options, mode and forward function, and the very same children. `dense` is
/// left as it was, and is not kept.
///
/// Fails as kn_check_pattern does, or unless `dense` is a causal "SelfAttention" with no window.
/// Its forward function also fails with a mask, with `keep_weights`, or on a cache that `forgets`.
KnModule *kn_block_sparse_new(const KnModule *dense, KnBlockPattern pattern);
