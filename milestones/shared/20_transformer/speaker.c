#include "speaker.h"

#include <stdio.h>
#include <stdlib.h>

#include "bf16_option.h"
#include "clock.h"
#include "display/terminal.h"
#include "display/text.h"

void print_untrusted(KnByteSpan text) {
    while (text.size > 0) {
        char character[5] = {0};
        int size = kn_next_character(text).size;
        memcpy(character, text.at, size);
        bool is_layout = *character == '\n' || *character == '\t';
        fputs(is_layout ? character : kn_text(character, 2).text, stdout);
        text = kn_span_after(text, size);
    }
    fflush(stdout);
}

Speaker open_speaker(const char *path) {
    Speaker speaker = {.path = path};
    KnError error;
    const char *file = kn_scope_format("%s/tokenizer.json", path);
    if (kn_open_model_folder(path, &speaker.folder, &error))
        speaker.tokenizer = kn_load_tokenizer(file, &error);
    if (!speaker.tokenizer)
        exit_with(&error);
    KnTransformerConfig config = speaker.folder.config;
    if (kn_vocab_size(speaker.tokenizer) > config.vocabulary) {
        kn_file_error(&error, file, "has %lld tokens, and the model only %lld",
                      (long long)kn_vocab_size(speaker.tokenizer), (long long)config.vocabulary);
        exit_with(&error);
    }
    speaker.context = config.context < LONGEST_CONTEXT ? config.context : LONGEST_CONTEXT;
    return speaker;
}

KnTensor *encode_plain(const Speaker *speaker, KnByteSpan text) {
    int64_t dropped = 0;
    KnTensor *ids = kn_encode(speaker->tokenizer, text, (KnEncodeOptions){.dropped = &dropped});
    if (dropped > 0)
        printf("(This model has no token for %lld of those bytes, so they are left out.)\n",
               (long long)dropped);
    return ids;
}

KnSession *new_session(const Speaker *speaker) {
    KnLanguageModel model = kn_language_model(speaker->model);
    model.context = speaker->context;
    return kn_session_new(model, (KnSessionOptions){0});
}

// The first half goes in at once and the rest a token at a time, so the cache is checked too.
static void compare_prompt(Agreement *agreement, const Speaker *speaker,
                           const SampledPrompt *prompt) {
    KnScope scope = kn_scope_open();
    KnSession *session = new_session(speaker);
    int64_t vocabulary = speaker->folder.config.vocabulary;
    for (int64_t count = (prompt->length + 1) / 2; session->length < prompt->length; count = 1) {
        int64_t first = session->length;
        kn_feed(session, prompt->ids + first, count);
        const KnTensor *logits = kn_session_logits(session, count);
        kn_require_shape("milestone", "the logits", logits->shape, KN_SHAPE(count, vocabulary));
        const float *rows = kn_cpu_elements(logits);
        for (int64_t i = 0; i < count; i++)
            compare_row(agreement, prompt, first + i, rows + i * vocabulary, vocabulary);
    }
    kn_scope_close(scope);
}

// Replaces the speaker's model, and compares the new one with the sample.
static Agreement load_as(Speaker *speaker, Weights weights, Sample sample) {
    kn_release(speaker->model);
    KnScope scope = kn_scope_open();
    double start = kn_now();
    int64_t before = kn_memory_stats().live_bytes;
    speaker->model = kn_retain(kn_to(load_weights(&speaker->folder, weights), device_option()));
    kn_scope_close(scope);
    speaker->model_bytes = kn_memory_stats().live_bytes - before;
    printf("Loaded in %s: %.0f MB, in %.1f s.\n", weights_name(weights),
           1e-6 * (double)speaker->model_bytes, kn_now() - start);
    Agreement agreement = {0};
    for (int i = 0; i < sample.count; i++)
        compare_prompt(&agreement, speaker, &sample.prompts[i]);
    return agreement;
}

static void check_tokens(const Speaker *speaker, const SampledPrompt *prompt) {
    const KnTensor *ids = encode_plain(speaker, kn_span(prompt->text));
    if (kn_numel(ids->shape) != prompt->length ||
        memcmp(kn_cpu_elements(ids), prompt->ids, prompt->length * sizeof *prompt->ids) != 0)
        exit(report_gate(false, "the token ids of \"%s\" are not Hugging Face's",
                         kn_text(prompt->text, 60).text));
}

// Wrong logits end the run, since the text would only hide them.
static void check_float32(Speaker *speaker, Sample sample) {
    for (int i = 0; i < sample.count; i++)
        check_tokens(speaker, &sample.prompts[i]);
    Agreement found = load_as(speaker, FLOAT32_WEIGHTS, sample);
    int status = report_gate(found.too_far == 0,
                             "%lld of %lld logits are within 1e-3 + 2e-5 × |logit| of Hugging "
                             "Face's, and the furthest is %.2g away",
                             (long long)(found.logits - found.too_far), (long long)found.logits,
                             found.largest_error);
    if (status != EXIT_SUCCESS)
        exit(status);
}

static int load_checked(Speaker *speaker, Weights weights) {
    kn_set_grad_enabled(false);
    kn_manual_seed(kn_option_seed());
    Sample sample = find_sample(speaker->path, &speaker->folder);
    if (sample.count == 0) {
        load_as(speaker, weights, sample);
        return report_gate(false, "there are no logits to compare with for these weights "
                                  "(docs/models.md says how to make some), so it runs unchecked");
    }
    check_float32(speaker, sample);
    if (weights != FLOAT32_WEIGHTS) {
        Agreement found = load_as(speaker, weights, sample);
        printf("It picks the same next token as Hugging Face at %lld of %lld positions.\n",
               (long long)found.same_choice, (long long)found.positions);
    }
    return EXIT_SUCCESS;
}

int load_and_check(Speaker *speaker, Weights weights) {
    bool bf16 = bf16_option(device_option());
    int status = load_checked(speaker, weights);
    if (bf16) // only now, since the gate is in float32
        kn_allow_bf16(true);
    return status;
}

// A model may have more rows than its tokenizer has tokens.
static bool print_token(void *context, int64_t token) {
    Speaker *speaker = context;
    if (speaker->first_token_at == 0)
        speaker->first_token_at = kn_now();
    KnScope scope = kn_scope_open();
    bool is_known = token < kn_vocab_size(speaker->tokenizer);
    KnByteSpan bytes =
        is_known ? kn_token_bytes(speaker->tokenizer, token) : kn_span(KN_REPLACEMENT);
    print_untrusted(kn_stream_push(&speaker->stream, bytes));
    kn_scope_close(scope);
    return true;
}

KnGeneration speak(Speaker *speaker, KnSession *session, KnGenerateOptions options) {
    options.on_token = print_token;
    options.context = speaker;
    speaker->first_token_at = 0;
    int64_t unread = session->length - session->dropped - session->cached;
    double start = kn_now();
    KnDrafter *drafter = speaker->drafter;
    KnDraftRecord before = drafter ? drafter->record : (KnDraftRecord){0};
    KnGeneration made =
        drafter ? kn_speculate(session, options, drafter) : kn_generate(session, options);
    double end = kn_now(), first = speaker->first_token_at > 0 ? speaker->first_token_at : end;
    print_untrusted(kn_stream_finish(&speaker->stream));
    printf("\n%s[read %lld tokens in %.2f s, wrote %lld", kn_style(KN_DIM), (long long)unread,
           first - start, (long long)made.count);
    if (made.count > 1)
        printf(" at %.0f a second", (double)(made.count - 1) / (end - first));
    if (drafter)
        printf("; accepted %lld of %lld drafted",
               (long long)(drafter->record.accepted - before.accepted),
               (long long)(drafter->record.drafted - before.drafted));
    printf("; peak memory %.0f MB]%s\n", peak_megabytes(), kn_style(KN_PLAIN));
    return made;
}
