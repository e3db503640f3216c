// GPT-2's published weights, on your framework: checked against Hugging Face, then continuing a
// prompt.
#include <stdio.h>

#include "display/terminal.h"
#include "drafter.h"

#define NAME "gpt2"
#define DEFAULT_PROMPT "The most surprising thing about building a neural network from scratch is"

// For tests/peers/transformers_peer.py: the whole text, and every logit of its prompt.
static void save_logits(const Speaker *speaker, const KnSession *session, const KnTensor *prompt) {
    KnDict *tensors = kn_dict_new();
    KnTensor *ids = kn_raw_unsqueeze(kn_raw_slice(prompt, 0, 0, speaker->context, 1), 0);
    kn_dict_set(tensors, "tokens", kn_tensor(session->tokens, KN_SHAPE(session->length), KN_INT64));
    kn_dict_set(tensors, "logits",
                kn_raw_select(kn_forward(speaker->model, kn_raw_to(ids, device_option())), 0, 0));
    const char *path = output_path(NAME, "logits.safetensors");
    KnError error;
    if (!kn_save_file(tensors, path, NULL, 0, &error))
        exit_with(&error);
    printf("Saved %s\n", path);
}

static KnSession *session_with(const Speaker *speaker, const KnTensor *prompt, int64_t tokens) {
    int64_t length = kn_numel(prompt->shape);
    kn_require(length > 0, "PROMPT", "nothing in it is a token of this model");
    if (length + tokens > speaker->context + 1)
        printf("(The model sees at most %lld tokens, so it will lose sight of the earliest.)\n",
               (long long)speaker->context);
    KnSession *session = new_session(speaker);
    kn_feed(session, kn_cpu_elements(prompt), length);
    return session;
}

int main(void) {
    KnGenerateOptions options = {.sampling = {.temperature = temperature_option(0.8F), .top_k = 40},
                                 .max_tokens = kn_option_number("TOKENS", 100, 1, 1000000)};
    Weights weights = weights_option();
    bool logits = kn_option_number("LOGITS", 0, 0, 1);
    Speaker speaker = open_speaker(model_path("openai-community/gpt2"));
    int status = load_and_check(&speaker, weights);
    speaker.drafter = open_drafter(&speaker, kn_option("DRAFT", NULL));
    options.stop_tokens = &speaker.folder.end_token;
    options.n_stop_tokens = speaker.folder.end_token >= 0;

    KnByteSpan text = kn_span(kn_option("PROMPT", DEFAULT_PROMPT));
    KnTensor *prompt = encode_plain(&speaker, text);
    KnSession *session = session_with(&speaker, prompt, options.max_tokens);
    printf("\n%s", kn_style(KN_BOLD));
    print_untrusted(kn_stream_push(&speaker.stream, text));
    fputs(kn_style(KN_PLAIN), stdout);
    speak(&speaker, session, options);
    if (logits)
        save_logits(&speaker, session, prompt);
    return status;
}
