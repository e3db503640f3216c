#include "exports.h"

#include <stdlib.h>

#include "large_blocks.h"
#include "models.h"

static Models models;
static KnTokenizer *tokenizer;
static KnSession *session;
static void *input, *output;

// In place of runtime/large_blocks.c, whose regions of 512 MB a phone's browser would refuse.
void *kn_large_take(size_t bytes) {
    void *block = NULL;
    return posix_memalign(&block, 4096, bytes) == 0 ? block : NULL;
}

void kn_large_give(void *block, size_t bytes) {
    (void)bytes;
    free(block);
}

void *page_input(int bytes) {
    kn_free(input);
    return input = kn_alloc((size_t)bytes);
}

// Closes the scope, and keeps a copy of its result.
static void *hand_over(KnScope scope, const void *result, size_t bytes) {
    kn_free(output);
    output = kn_memdup(result, bytes);
    kn_scope_close(scope);
    return output;
}

// Returns where the model's elements end.
static const char *fill_weights(KnModule *model, const char *elements) {
    KnScope scope = kn_scope_open();
    const KnDict *weights = weights_of(model);
    for (int i = 0; i < weights->count; i++) {
        KnTensor *t = weights->entries[i].value;
        kn_copy(t, kn_tensor(elements, t->shape, t->dtype));
        elements += kn_numel(t->shape) * kn_dtype_size(t->dtype);
    }
    kn_scope_close(scope);
    return elements;
}

const char *page_load(void) {
    const Settings *settings = input;
    KnByteSpan characters = {(const char *)(settings + 1), settings->vocabulary_bytes};
    models = models_new(settings);
    kn_set_grad_enabled(false);
    fill_weights(models.writer, fill_weights(models.digits, characters.at + characters.size));
    tokenizer = kn_char_tokenizer(kn_char_vocabulary(characters));
    return kn_scope_format("%.*s", (int)characters.size, characters.at);
}

const float *page_read_digit(void) {
    KnScope scope = kn_scope_open();
    return hand_over(scope, read_digit(&models, input), DIGITS * sizeof(float));
}

void page_restart(int seed) {
    KnScope scope = kn_scope_open();
    kn_manual_seed((uint64_t)seed);
    kn_release(session);
    session = kn_retain(kn_session_new(kn_language_model(models.writer), (KnSessionOptions){0}));
    kn_scope_close(scope);
}

void page_feed(int bytes) {
    KnScope scope = kn_scope_open();
    const KnTensor *ids = kn_encode(tokenizer, (KnByteSpan){input, bytes}, (KnEncodeOptions){0});
    kn_feed(session, kn_cpu_elements(ids), kn_numel(ids->shape));
    kn_scope_close(scope);
}

const float *page_logits(void) {
    KnScope scope = kn_scope_open();
    return hand_over(scope, kn_cpu_elements(kn_session_logits(session, 1)),
                     (size_t)kn_vocab_size(tokenizer) * sizeof(float));
}

int page_write(float temperature) {
    kn_generate(session,
                (KnGenerateOptions){.sampling = {.temperature = temperature}, .max_tokens = 1});
    return (int)session->tokens[session->length - 1];
}
