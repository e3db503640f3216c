// A published model learns a text through low-rank adapters, and then writes in its manner. The
// adapters are marked only after they have been saved and loaded into a fresh model.
#include <stdio.h>

#include "corpus.h"
#include "display/progress.h"
#include "formats/text_file.h"
#include "profiling.h"
#include "speaker.h"

#define NAME "finetune"
#define PEAK_LR 1e-3
#define MERGE_TOLERANCE 1e-3

enum { MOST_BYTES = 32 << 20, LEAST_TOKENS = 200, MOST_HELD_OUT = 4096, PROMPT_TOKENS = 16 };

enum { USUAL_CONTEXT = 1024, USUAL_STEPS = 60, MOST_PASSES = 3, MOST_STEPS = 10000000 };

static const KnLoraOptions ADAPTERS = {.rank = 8, .alpha = 16};

typedef struct {
    Speaker speaker;
    Corpus corpus; // of the model's own tokens
    int64_t context, steps;
} Run;

static Corpus read_tokens(const Speaker *speaker, const char *path) {
    KnError error;
    const KnArray *file = kn_read_text_file(path, MOST_BYTES, &error);
    if (!file)
        exit_with(&error);
    Corpus corpus = {.text = {file->data, (int64_t)file->bytes},
                     .vocabulary = speaker->folder.config.vocabulary};
    const KnTensor *ids = kn_raw_contiguous(encode_plain(speaker, corpus.text));
    corpus.ids = kn_data(ids);
    corpus.length = kn_numel(ids->shape);
    corpus.n_train = corpus.length * 9 / 10;
    if (corpus.length < LEAST_TOKENS) {
        kn_file_error(&error, path, "has %lld tokens, and fine-tuning takes at least %d",
                      (long long)corpus.length, LEAST_TOKENS);
        exit_with(&error);
    }
    return corpus;
}

// A text that is shorter than the context is one window.
static void choose_sizes(Run *run) {
    int64_t most = run->speaker.context, n_train = run->corpus.n_train;
    run->context = kn_option_number("CONTEXT", kn_min(USUAL_CONTEXT, most), 2, most);
    run->context = kn_min(run->context, n_train - 1);
    int64_t enough = MOST_PASSES * n_train / run->context + 1;
    run->steps = kn_option_number("STEPS", kn_min(enough, USUAL_STEPS), 1, MOST_STEPS);
}

static KnModule *load_adapted(const Run *run) {
    KnError error;
    KnModule *model = kn_from_pretrained(&run->speaker.folder, KN_FLOAT32, &error);
    if (!model)
        exit_with(&error);
    kn_add_lora(model, "blocks.", ADAPTERS);
    return model;
}

static KnTensor *logits_of(void *model, KnTensor *ids) {
    return kn_forward(model, ids);
}

static double held_out_loss(const Run *run, KnModule *model) {
    Predictor predictor = {logits_of, kn_eval(model), .context = run->context, .rows = 1};
    return validation_loss(predictor, &run->corpus, MOST_HELD_OUT);
}

static bool show_progress(KnTrainer *trainer, KnStepReport report, void *progress) {
    (void)trainer;
    kn_progress_update(progress, report.step, "loss %.3f", report.result.loss);
    return true;
}

// Frozen parameters get no gradient, and so neither an update nor any state in the optimizer.
static KnTrainer *make_trainer(const Run *run, KnModule *model, KnProgress *progress) {
    KnTensor *ids = kn_tensor(run->corpus.ids, KN_SHAPE(run->corpus.n_train), KN_INT64);
    KnLoaderOptions batches = {.batch_size = 1, .shuffle = true, .seed = kn_option_seed()};
    KnSchedule schedule = {run->steps / 10, run->steps, .min_factor = 0.1};
    return kn_trainer((KnTrainerOptions){
        .model = model,
        .optimizer = kn_adamw(kn_parameters(model), PEAK_LR, KN_ADAMW_DEFAULTS),
        .loader = kn_loader(kn_text_windows(ids, run->context, 1), batches),
        .recipe = {.loss = kn_cross_entropy, .max_grad_norm = 1, .schedule = schedule},
        .steps = run->steps,
        .after_step = show_progress,
        .context = progress,
    });
}

// Returns the file that it saved the adapters in.
static const char *train(const Run *run) {
    const char *path = output_path(NAME, "adapters.safetensors");
    KnScope scope = kn_scope_open();
    KnModule *model = load_adapted(run);
    kn_register_module(model, "blocks", kn_checkpointed_new(kn_get_submodule(model, "blocks")));
    printf("%lld tokens. %lld of %lld weights learn, in %lld steps of 1 × %lld.\n",
           (long long)run->corpus.length, (long long)kn_count_parameters(model).trainable,
           (long long)kn_count_parameters(model).total, (long long)run->steps,
           (long long)run->context);
    KnError error;
    KnProgress progress = kn_progress_start("training", run->steps);
    bool finished = kn_fit(make_trainer(run, model, &progress), &error);
    kn_progress_finish(&progress);
    if (!finished || !kn_save_file(kn_lora_state(model), path, NULL, 0, &error))
        exit_with(&error);
    printf("Saved %s\n", path);
    kn_scope_close(scope);
    return path;
}

typedef struct {
    double before, after, merged;
} Losses;

// Leaves the speaker with the merged model. New adapters change nothing, so `before` is the
// published model's.
static Losses load_and_merge(Run *run, const char *path) {
    KnError error;
    const KnDict *saved = kn_load_file(path, &error);
    KnModule *model = run->speaker.model = saved ? load_adapted(run) : NULL;
    if (!saved || !kn_check_state(kn_lora_state(model), saved, path, &error))
        exit_with(&error);
    Losses losses = {.before = held_out_loss(run, model)};
    if (!kn_restore_state(kn_lora_state(model), saved, path, &error))
        exit_with(&error);
    losses.after = held_out_loss(run, model);
    printf("Loaded the adapters into a fresh model, and merged all %d.\n", kn_merge_lora(model));
    losses.merged = held_out_loss(run, model);
    return losses;
}

// Continues PROMPT=, or the start of the held-out text.
static void write_sample(Run *run, KnGenerateOptions options) {
    Speaker *speaker = &run->speaker;
    const char *text = kn_option("PROMPT", NULL);
    const KnTensor *prompt =
        text ? encode_plain(speaker, kn_span(text))
             : kn_tensor(run->corpus.ids + run->corpus.n_train, KN_SHAPE(PROMPT_TOKENS), KN_INT64);
    kn_require(kn_numel(prompt->shape) > 0, "PROMPT", "nothing in it is a token of this model");
    KnSession *session = new_session(speaker);
    kn_feed(session, kn_cpu_elements(prompt), kn_numel(prompt->shape));
    putchar('\n');
    print_untrusted(kn_stream_push(&speaker->stream, kn_decode(speaker->tokenizer, prompt)));
    options.stop_tokens = &speaker->folder.end_token;
    options.n_stop_tokens = speaker->folder.end_token >= 0;
    kn_manual_seed(kn_option_seed());
    speak(speaker, session, options);
}

int main(void) {
    kn_require(kn_option_stretch(), NAME,
               "LoRA is a stretch exercise: add STRETCH=1 once you have written it");
    KnGenerateOptions options = {.sampling = {.temperature = temperature_option(0.8F), .top_k = 40},
                                 .max_tokens = kn_option_number("TOKENS", 100, 1, 1000000)};
    Run run = {.speaker = open_speaker(model_path("openai-community/gpt2"))};
    run.corpus = read_tokens(&run.speaker, kn_option("DATA", SHAKESPEARE));
    choose_sizes(&run);
    kn_manual_seed(kn_option_seed());
    const char *adapters = kn_option("ADAPTERS", NULL);
    Losses losses = load_and_merge(&run, adapters ? adapters : train(&run));
    write_sample(&run, options);
    return report_gate(losses.after < losses.before &&
                           fabs(losses.merged - losses.after) < MERGE_TOLERANCE,
                       "the held-out loss must fall, and went from %.4f to %.4f; merging must keep "
                       "it, and gave %.4f",
                       losses.before, losses.after, losses.merged);
}
