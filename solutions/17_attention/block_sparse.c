#include "block_sparse.h"

enum { TOKENS = 2 }; // the dimension along which tokens lie

void kn_check_pattern(const char *op, KnBlockPattern pattern) {
    kn_require(
        pattern.block >= 1 && pattern.local >= 1 && pattern.global >= 0 && pattern.stride >= 0, op,
        "block is %lld, local %lld, global %lld and stride %lld, expected the first two "
        "to be at least 1, and the others at least 0",
        (long long)pattern.block, (long long)pattern.local, (long long)pattern.global,
        (long long)pattern.stride);
}

static bool sees(KnBlockPattern pattern, int64_t own, int64_t other) {
    return own - other < pattern.local || other < pattern.global ||
           (pattern.stride > 0 && (other + 1) % pattern.stride == 0);
}

KnRange kn_next_blocks(KnBlockPattern pattern, int64_t own, int64_t from) {
    while (!sees(pattern, own, from))
        from++;
    KnRange run = {from, from};
    while (run.end <= own && sees(pattern, own, run.end))
        run.end++;
    return run;
}

// Row number n of a (B, H, Tq, Dv), in row-major order.
static float *row_of(const KnTensor *t, int64_t n) {
    int64_t heads = t->shape.size[1], tokens = t->shape.size[TOKENS];
    return (float *)kn_data(t) + n / tokens / heads * t->strides[0] +
           n / tokens % heads * t->strides[1] + n % tokens * t->strides[TOKENS];
}

// Each side is an average, and counts in proportion to its sum of exponentials.
void kn_merge_attention_cpu(KnTensor *out, KnTensor *log_sums, const KnTensor *part,
                            const KnTensor *part_log_sums) {
    float *ours = kn_data(log_sums);
    const float *theirs = kn_data(part_log_sums);
    for (int64_t n = 0, rows = kn_numel(log_sums->shape); n < rows; n++) {
        float ratio = expf(-fabsf(ours[n] - theirs[n])), larger = 1 / (1 + ratio);
        bool ours_larger = ours[n] > theirs[n];
        float keep = ours_larger ? larger : ratio * larger;
        float take = ours_larger ? ratio * larger : larger;
        ours[n] = (ours_larger ? ours[n] : theirs[n]) - logf(larger);
        float *to = row_of(out, n);
        const float *from = row_of(part, n);
        for (int64_t j = 0; j < out->shape.size[3]; j++)
            to[j] = keep * to[j] + take * from[j];
    }
}

// All that it takes to make the same weights again.
typedef struct {
    KnBlockPattern pattern;
    KnAttentionOptions options;
    KnRandom random;
} Settings;

// The places of the saved tensors. The first three are also those of the inputs.
enum { Q, K, V, OUT, LOG_SUMS, N_SAVED };

// One block of queries and one run of keys: a dense attention, with its own options and draws.
typedef struct {
    KnRange queries, keys;
    bool first; // of this block's runs
    KnAttentionOptions options;
    KnRandom random;
} Piece;

typedef void Visit(KnTensor *const *t, Piece piece, void *context);

// The pieces of the block that query number `query` starts. Returns the next block's first query.
static int64_t visit_block(KnTensor *const *t, Settings *settings, int64_t query, Visit *visit,
                           void *context) {
    const int64_t *size = t[Q]->shape.size;
    int64_t block = settings->pattern.block, earlier = t[K]->shape.size[TOKENS] - size[TOKENS];
    int64_t own = (earlier + query) / block, room = block - (earlier + query) % block;
    Piece piece = {{query, query + kn_min(room, size[TOKENS] - query)},
                   .options = settings->options};
    for (KnRange run = {0, 0}; run.end <= own;) {
        piece.first = run.end == 0;
        run = kn_next_blocks(settings->pattern, own, run.end);
        piece.options.causal = run.end > own; // only then do the keys end where the queries do
        piece.keys.begin = run.begin * block;
        piece.keys.end = piece.options.causal ? earlier + piece.queries.end : run.end * block;
        piece.random = settings->random;
        settings->random.offset +=
            size[0] * size[1] * kn_length(piece.queries) * kn_length(piece.keys);
        KnScope scope = kn_scope_open();
        visit(t, piece, context);
        kn_scope_close(scope);
    }
    return piece.queries.end;
}

static void visit_pieces(KnTensor *const *t, Settings settings, Visit *visit, void *context) {
    for (int64_t query = 0; query < t[Q]->shape.size[TOKENS];)
        query = visit_block(t, &settings, query, visit, context);
}

static KnTensor *tokens_of(const KnTensor *t, KnRange range) {
    return kn_raw_slice(t, TOKENS, range.begin, range.end, 1);
}

// The kernels want a block's log sums to be contiguous, so the op keeps them block after block.
static KnTensor *log_sums_of(KnTensor *const *t, KnRange queries) {
    int64_t batch = t[Q]->shape.size[0], heads = t[Q]->shape.size[1];
    KnTensor *rows = kn_raw_slice(t[LOG_SUMS], 0, queries.begin, queries.end, 1);
    return kn_raw_reshape(rows, KN_SHAPE(batch, heads, kn_length(queries)));
}

static void forward_piece(KnTensor *const *t, Piece piece, void *context) {
    (void)context;
    KnTensor *out = tokens_of(t[OUT], piece.queries), *log_sums = log_sums_of(t, piece.queries);
    KnTensor *part = piece.first ? out : kn_empty_like(out);
    KnTensor *part_log_sums = piece.first ? log_sums : kn_empty_like(log_sums);
    kn_launch_flash_attention(part, part_log_sums, tokens_of(t[Q], piece.queries),
                              tokens_of(t[K], piece.keys), tokens_of(t[V], piece.keys), NULL,
                              piece.options, piece.random);
    if (!piece.first)
        kn_launch_merge_attention(out, log_sums, part, part_log_sums);
}

static Settings checked(const KnTensor *q, const KnTensor *k, const KnTensor *v,
                        KnBlockPattern pattern, KnAttentionOptions options) {
    const char *op = "block_sparse_attention";
    Settings settings = {pattern, .options = kn_check_attention(op, q, k, v, NULL, options)};
    kn_check_pattern(op, pattern);
    kn_require(options.causal && options.window == 0, op, "expected causal options with no window");
    kn_require(q->shape.size[TOKENS] <= k->shape.size[TOKENS], op,
               "q is %s and k is %s, expected no more queries than keys",
               kn_shape_text(q->shape).text, kn_shape_text(k->shape).text);
    if (options.dropout > 0)
        settings.random = kn_random_reserve(kn_numel(kn_weights_shape(q, k)));
    return settings;
}

KnTensor *kn_block_sparse_attention(KnTensor *q, KnTensor *k, KnTensor *v, KnBlockPattern pattern,
                                    KnAttentionOptions options) {
    Settings settings = checked(q, k, v, pattern, options);
    KnScope scope = kn_scope_open();
    int64_t batch = q->shape.size[0], heads = q->shape.size[1], tokens = q->shape.size[TOKENS];
    KnTensor *t[] = {
        [Q] = kn_dense_rows(q),
        [K] = kn_dense_rows(k),
        [V] = kn_dense_rows(v),
        [OUT] = kn_empty_by_token(KN_SHAPE(batch, heads, tokens, v->shape.size[3]), q),
        [LOG_SUMS] = kn_empty(KN_SHAPE(tokens, batch * heads), KN_FLOAT32, q->device),
    };
    visit_pieces(t, settings, forward_piece, NULL);
    kn_record(t[OUT], (KnRecord){"block_sparse_attention", kn_block_sparse_attention_backward,
                                 .inputs = KN_TENSORS(q, k, v), .saved = {N_SAVED, t},
                                 .args = KN_ARGS(settings)});
    return kn_scope_return(scope, t[OUT]);
}

typedef struct {
    KnTensor *grad, **totals;
} Gradients;

// Given the whole row's result and log sum, the kernel finds this piece's share of each gradient.
static void backward_piece(KnTensor *const *t, Piece piece, void *context) {
    const Gradients *gradients = context;
    KnTensor *inputs[V + 1], *shares[V + 1];
    for (int i = Q; i <= V; i++) {
        inputs[i] = tokens_of(t[i], i == Q ? piece.queries : piece.keys);
        shares[i] = gradients->totals[i] ? kn_empty_by_token(inputs[i]->shape, t[i]) : NULL;
    }
    kn_launch_flash_attention_backward(
        shares[Q], shares[K], shares[V], tokens_of(gradients->grad, piece.queries),
        tokens_of(t[OUT], piece.queries), log_sums_of(t, piece.queries), inputs[Q], inputs[K],
        inputs[V], NULL, piece.options, piece.random);
    for (int i = Q; i <= V; i++)
        if (shares[i]) {
            KnTensor *total = tokens_of(gradients->totals[i], i == Q ? piece.queries : piece.keys);
            total = kn_raw_transpose(total, 1, 2); // so that the kernel walks them as they lie
            kn_launch_zip(KN_ADD, total, total, kn_raw_transpose(shares[i], 1, 2));
        }
}

void kn_block_sparse_attention_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor *t[N_SAVED];
    for (int i = 0; i < N_SAVED; i++)
        t[i] = kn_saved(node, i);
    for (int i = Q; i <= V; i++)
        if (kn_input_needs_grad(node, i)) {
            grads[i] = kn_empty_by_token(t[i]->shape, t[i]);
            kn_launch_fill(kn_raw_transpose(grads[i], 1, 2), 0);
        }
    visit_pieces(t, *(Settings *)node->args, backward_piece,
                 &(Gradients){kn_dense_rows(grad), grads});
}

static KnTensor *apply_pattern(const KnSelfAttention *layer, KnTensor *q, KnKeysValues all,
                               KnExtras extras, KnAttentionOptions options) {
    const char *op = "block_sparse";
    const KnCache *cache = extras.cache;
    kn_require(!extras.mask && !layer->keep_weights, op, "it takes no mask, and keeps no weights");
    kn_require(!cache || !cache->forgets, op,
               "the cache has a window, and this layer needs every token");
    return kn_block_sparse_attention(q, all.keys, all.values,
                                     ((const KnBlockSparse *)layer)->pattern, options);
}

KnModule *kn_block_sparse_new(const KnModule *dense, KnBlockPattern pattern) {
    const char *op = "block_sparse_new";
    const KnSelfAttention *old = (const KnSelfAttention *)dense;
    kn_check_pattern(op, pattern);
    kn_require(strcmp(dense->type, "SelfAttention") == 0 && old->options.causal &&
                   old->options.window == 0,
               op, "got a %s, expected a causal SelfAttention with no window", dense->type);
    KnBlockSparse *layer =
        kn_module_new(sizeof *layer, "BlockSparseAttention", dense->forward, NULL);
    layer->attention = (KnSelfAttention){layer->attention.module, old->heads, old->head_size,
                                         old->options, .op = apply_pattern};
    layer->pattern = pattern;
    KnModule *self = &layer->attention.module;
    self->training = dense->training;
    for (int i = 0; i < dense->children->count; i++)
        kn_register_module(self, dense->children->entries[i].name,
                           dense->children->entries[i].value);
    return self;
}
