// A capstone entry: gpt-tiny, trained with AdamW until the budget is spent.
//
//     make milestone NAME=capstone
//
// The first run copies the baseline to capstone/entry.c, and that copy is yours to change. The
// rules and some ideas are in book/capstone.md, and what you are given is in
// milestones/capstone/entry.h.
#include "entry.h"

enum { CONTEXT = 64, BATCH = 12 };

static KnModule *make_model(int64_t vocabulary) {
    return kn_transformer_new((KnTransformerConfig){
        .vocabulary = vocabulary, .context = CONTEXT, .width = 128, .layers = 4, .heads = 4});
}

static void fit(KnModule *model, KnLoader *loader) {
    int64_t steps = steps_left(model, kn_batch_at(loader, (KnPosition){0}));
    KnAdamOptions adam = {.beta1 = 0.9, .beta2 = 0.99, .eps = 1e-8, .weight_decay = 0.1};
    KnSchedule schedule = {.warmup_steps = steps / 10, .total_steps = steps, .min_factor = 0.02};
    KnTrainer *trainer = kn_trainer((KnTrainerOptions){
        .model = model,
        .optimizer = kn_transformer_adamw(model, 2e-3, adam),
        .loader = loader,
        .recipe = {.loss = kn_cross_entropy, .max_grad_norm = 1, .schedule = schedule},
        .steps = steps,
    });
    KnError error;
    kn_require(kn_fit(trainer, &error), "entry", "%s", error.message);
}

KnLanguageModel train_baseline(Contest contest) {
    KnModule *model = make_model(contest.vocabulary);
    KnLoaderOptions batches = {.batch_size = BATCH, .shuffle = true, .seed = contest.seed};
    fit(model, kn_loader(kn_text_windows(contest.ids, CONTEXT, 1), batches));
    // This is the place to compress it: kn_quantize_model(model, KN_DEFAULT_BLOCK), say.
    return kn_language_model(kn_eval(model));
}
