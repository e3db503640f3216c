#include "drafter.h"

// What one more row adds to a pass, as a share of it. `make costs MODULE=18 MODEL=...` prints it.
#define CHECKING_COST 0.12

static void require_same_tokens(const Speaker *speaker, const Speaker *helper) {
    int64_t count = kn_vocab_size(speaker->tokenizer);
    bool same = kn_vocab_size(helper->tokenizer) == count &&
                helper->folder.config.vocabulary == speaker->folder.config.vocabulary;
    for (int64_t id = 0; same && id < count; id++)
        same = kn_span_equal(kn_token_bytes(speaker->tokenizer, id),
                             kn_token_bytes(helper->tokenizer, id));
    kn_require(same, "DRAFT", "%s has another vocabulary than %s", helper->path, speaker->path);
}

// The helper is in int8 wherever that runs. Its errors cost refusals, and never change the text's
// chances.
static KnDrafter model_drafter(const Speaker *speaker, const char *name) {
    Speaker helper = open_speaker(find_model(name));
    require_same_tokens(speaker, &helper);
    KnDevice device = device_option();
    helper.model = load_weights(&helper.folder, device == KN_CPU ? INT8_WEIGHTS : FLOAT32_WEIGHTS);
    kn_to(helper.model, device);
    // Decoding waits for memory, so a token's time goes with the bytes that it reads.
    double share = (double)streamed_bytes(helper.model) / (double)streamed_bytes(speaker->model);
    return (KnDrafter){.propose = kn_draft_from_model,
                       .context = new_session(&helper),
                       .cost = CHECKING_COST + share};
}

KnDrafter *open_drafter(const Speaker *speaker, const char *name) {
    if (!name)
        return NULL;
    kn_require(kn_option_stretch(), "DRAFT",
               "it needs module 18's stretch exercises: add STRETCH=1, or SRC=solutions");
    KnDrafter *drafter = kn_scope_alloc(sizeof *drafter);
    if (strcmp(name, "prompt") == 0)
        *drafter = (KnDrafter){.propose = kn_draft_from_prompt, .cost = CHECKING_COST};
    else
        *drafter = model_drafter(speaker, name);
    return drafter;
}
