#include "tokenizer.h"

int64_t kn_vocab_size(const KnTokenizer *tokenizer) {
    return tokenizer->vocabulary->tokens->count;
}

KnByteSpan kn_token_bytes(const KnTokenizer *tokenizer, int64_t id) {
    kn_require(id >= 0 && id < kn_vocab_size(tokenizer), "token_bytes",
               "id %lld is out of range for %lld tokens", (long long)id,
               (long long)kn_vocab_size(tokenizer));
    return kn_interner_key(tokenizer->vocabulary->tokens, id);
}

static KnByteSpan token_at(const KnTokenizer *tokenizer, const KnTensor *ids, int64_t i) {
    const int64_t *first = kn_data(ids);
    return kn_token_bytes(tokenizer, first[i * ids->strides[0]]);
}

KnByteSpan kn_decode(const KnTokenizer *tokenizer, const KnTensor *ids) {
    kn_require(ids->dtype == KN_INT64 && ids->shape.ndim == 1, "decode",
               "ids must be an int64 vector, not %s %s", kn_dtype_name(ids->dtype),
               kn_shape_text(ids->shape).text);
    kn_require(ids->device == KN_CPU, "decode", "ids must be on the CPU");
    int64_t size = 0;
    for (int64_t i = 0; i < ids->shape.size[0]; i++)
        size += token_at(tokenizer, ids, i).size;
    char *text = kn_scope_alloc(size + 1), *end = text;
    for (int64_t i = 0; i < ids->shape.size[0]; i++) {
        KnByteSpan token = token_at(tokenizer, ids, i);
        memcpy(end, token.at, token.size);
        end += token.size;
    }
    return (KnByteSpan){text, size};
}

int64_t kn_special_id(const KnTokenizer *tokenizer, const char *name) {
    const KnVocabulary *vocabulary = tokenizer->vocabulary;
    int64_t id = kn_interner_find(vocabulary->tokens, kn_span(name));
    for (int64_t i = 0; i < vocabulary->specials.count; i++)
        if (vocabulary->specials.at[i] == id)
            return id;
    return -1;
}

static KnSpecialMatch longest_at(const KnVocabulary *vocabulary, KnByteSpan text, int64_t start) {
    KnSpecialMatch match = {.start = start, .id = -1};
    for (int64_t i = 0; i < vocabulary->specials.count; i++) {
        int64_t id = vocabulary->specials.at[i];
        KnByteSpan name = kn_interner_key(vocabulary->tokens, id);
        if (name.size > match.size && kn_span_starts_with(kn_span_after(text, start), name))
            match = (KnSpecialMatch){start, name.size, id};
    }
    return match;
}

KnSpecialMatch kn_find_special(const KnVocabulary *vocabulary, KnByteSpan text) {
    bool begins_a_name[256] = {false};
    for (int64_t i = 0; i < vocabulary->specials.count; i++) {
        KnByteSpan name = kn_interner_key(vocabulary->tokens, vocabulary->specials.at[i]);
        begins_a_name[(uint8_t)name.at[0]] = true;
    }
    for (int64_t start = 0; start < text.size; start++) {
        if (!begins_a_name[(uint8_t)text.at[start]])
            continue;
        KnSpecialMatch match = longest_at(vocabulary, text, start);
        if (match.id >= 0)
            return match;
    }
    return (KnSpecialMatch){.start = text.size, .id = -1};
}

static int64_t encode_with_specials(const KnTokenizer *tokenizer, KnByteSpan text, KnInts *ids) {
    int64_t dropped = 0;
    while (text.size > 0) {
        KnScope scope = kn_scope_open();
        KnSpecialMatch match = kn_find_special(tokenizer->vocabulary, text);
        dropped += tokenizer->encode(tokenizer, (KnByteSpan){text.at, match.start}, ids);
        if (match.id >= 0)
            kn_ints_push(ids, match.id);
        text = kn_span_after(text, match.start + match.size);
        kn_scope_close(scope);
    }
    return dropped;
}

KnTensor *kn_encode(const KnTokenizer *tokenizer, KnByteSpan text, KnEncodeOptions options) {
    KnScope scope = kn_scope_open();
    KnInts ids = {0};
    int64_t dropped = options.special ? encode_with_specials(tokenizer, text, &ids)
                                      : tokenizer->encode(tokenizer, text, &ids);
    KnTensor *result = kn_tensor(ids.at, KN_SHAPE(ids.count), KN_INT64);
    kn_free(ids.at);
    kn_require(dropped == 0 || options.dropped, "encode",
               "the vocabulary has no token for %lld of the text's bytes", (long long)dropped);
    if (options.dropped)
        *options.dropped = dropped;
    return kn_scope_return(scope, result);
}
