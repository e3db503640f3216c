#include "writer.h"

#include <stdio.h>

#include "all_ranks.h"
#include "bf16_option.h"
#include "corpus.h"
#include "display/plot.h"
#include "display/progress.h"
#include "hub.h"
#include "profiling.h"
#include "show.h"
#include "subwords.h"
#include "variant.h"

enum { MOST_STEPS = 10000000, LONGEST_CONTEXT = 16384, CHECKPOINT_EVERY = 250 };

enum { LARGEST_VOCABULARY = 65536 };

enum { CURVE_POINTS = 20, CURVE_CHARACTERS = 3072, PROMPT_LENGTH = 16 };

typedef struct {
    Plan plan;
    const Variant *variant; // or NULL
    Corpus corpus;
    KnTokenizer *tokenizer;
    bool subwords;    // VOCABULARY= was given, so the corpus holds byte pairs
    KnTensor *prompt; // the start of the validation text
    int64_t context, batch, steps;

    // What this process has seen of the run, which is not all of it after a resume.
    KnProgress progress;
    KnAverage loss; // since the last point of the curves
    double at[CURVE_POINTS], train_loss[CURVE_POINTS], validation_loss[CURVE_POINTS];
    int points;
} Run;

static const char *unit_of(const Run *run) {
    return run->subwords ? "token" : "character";
}

static void choose_sizes(Run *run) {
    const Plan *plan = &run->plan;
    run->context = kn_option_number("CONTEXT", plan->model.context, PROMPT_LENGTH, LONGEST_CONTEXT);
    run->batch = kn_option_number("BATCH", plan->batch, 1, 4096);
    int64_t tokens = run->batch * run->context, n_train = run->corpus.n_train;
    int64_t bytes = tokens * (plan->bytes_a_token + 12 * run->corpus.vocabulary);
    kn_require(bytes <= plan->most_step_bytes, run->plan.name,
               "a step would take about %.1f GB, and the limit is %.1f; lower BATCH or CONTEXT",
               1e-9 * (double)bytes, 1e-9 * (double)plan->most_step_bytes);
    kn_require(run->context < n_train, run->plan.name, "CONTEXT is %lld, but only %lld %ss train",
               (long long)run->context, (long long)n_train, unit_of(run));
    int64_t enough = plan->most_passes * n_train / tokens + 1;
    run->steps =
        kn_option_number("STEPS", enough < plan->steps ? enough : plan->steps, 1, MOST_STEPS);
}

static KnTensor *encode_characters(Run *run) {
    const Corpus *corpus = &run->corpus;
    run->tokenizer = kn_char_tokenizer(kn_char_vocabulary(corpus->text));
    KnTensor *ids = kn_encode(run->tokenizer, corpus->text, (KnEncodeOptions){0});
    kn_require(kn_numel(ids->shape) == corpus->length &&
                   memcmp(kn_cpu_elements(ids), corpus->ids, corpus->length * sizeof(int64_t)) == 0,
               run->plan.name, "the tokenizer's ids are not the characters' ranks by code point");
    return ids;
}

// Returns the ids to train on, from the student's tokenizer.
static KnTensor *tokenize(Run *run) {
    const Corpus *corpus = &run->corpus;
    KnTensor *ids = run->subwords ? kn_tensor(corpus->ids, KN_SHAPE(corpus->length), KN_INT64)
                                  : encode_characters(run);
    run->prompt = kn_raw_slice(ids, 0, corpus->n_train, corpus->n_train + PROMPT_LENGTH, 1);
    return kn_raw_slice(ids, 0, 0, corpus->n_train, 1);
}

static KnModule *new_model(const Run *run) {
    KnTransformerConfig config = run->plan.model;
    config.vocabulary = run->corpus.vocabulary;
    config.context = run->context;
    KnModule *model = run->variant ? variant_new(run->variant, config) : kn_transformer_new(config);
    return kn_to(model, run->plan.device);
}

static KnTensor *logits_of(void *model, KnTensor *ids) {
    return kn_forward(model, kn_raw_to(ids, kn_language_model(model).device));
}

static KnTensor *loss_of(KnModule *model, KnBatch batch, void *context) {
    const Run *run = context;
    KnTensor *targets = kn_raw_to(batch.y, kn_language_model(model).device);
    KnTensor *loss = kn_cross_entropy(logits_of(model, batch.x), targets);
    if (!run->variant || !run->variant->hybrid.experts)
        return loss;
    return kn_add(loss, kn_mul_scalar(kn_take_balance_loss(model), KN_BALANCE_WEIGHT));
}

// All but the training steps run in float32, and without dropout.
static void set_training(const Run *run, KnModule *model, bool training) {
    kn_train(model, training);
    if (run->plan.autocast)
        run->plan.autocast(training);
}

static Predictor predictor_of(const Run *run, KnModule *model) {
    return (Predictor){logits_of, model, run->context, run->batch};
}

static void add_point(Run *run, KnModule *model, int64_t step) {
    int i = run->points++;
    run->at[i] = (double)step;
    run->train_loss[i] = kn_average_value(run->loss);
    run->validation_loss[i] =
        validation_loss(predictor_of(run, model), &run->corpus, CURVE_CHARACTERS);
    run->loss = (KnAverage){0};
}

static void show_sample(Run *run, KnModule *model, int64_t step, int64_t characters) {
    printf("\nAfter step %lld it writes:\n\n", (long long)step);
    print_sample(model, run->tokenizer, run->prompt, characters);
}

static bool after_step(KnTrainer *trainer, KnStepReport report, void *context) {
    Run *run = context;
    int64_t step = report.step;
    if (run->progress.first < 0 && step > 1)
        printf("Carrying on from step %lld of an interrupted run.\n", (long long)step - 1);
    kn_average_add(&run->loss, report.result.loss, 1);
    kn_progress_update(&run->progress, step, "loss %.3f", kn_average_value(run->loss));
    bool marks = step * CURVE_POINTS / run->steps > (step - 1) * CURVE_POINTS / run->steps;
    bool shows = step == run->steps / 20 || step == run->steps / 4;
    if (!marks && !shows)
        return true;
    KnModule *model = trainer->options.model;
    set_training(run, model, false);
    if (marks)
        add_point(run, model, step);
    if (shows) {
        kn_progress_clear(&run->progress);
        show_sample(run, model, step, 150);
    }
    set_training(run, model, true);
    return true;
}

static KnTrainer *make_trainer(Run *run, KnTensor *ids) {
    KnModule *model = new_model(run);
    KnAdamOptions adam = {.beta1 = 0.9, .beta2 = 0.99, .eps = 1e-8, .weight_decay = 0.1};
    KnLoaderOptions batches = {.batch_size = run->batch, .shuffle = true, .seed = kn_option_seed()};
    KnSchedule schedule = {run->steps / 10, run->steps, .min_factor = 0.02};
    const char *sizes =
        kn_scope_format("%lld %lld %lld %s", (long long)run->steps, (long long)run->batch,
                        (long long)run->context, kn_option("PRECISION", "float32"));
    KnBytes text = {run->corpus.text.at, run->corpus.text.size};
    return kn_trainer((KnTrainerOptions){
        .model = model,
        .optimizer = kn_transformer_adamw(model, run->plan.peak_lr, adam),
        .loader = kn_loader(kn_text_windows(ids, run->context, 1), batches),
        .recipe = {.batch_loss = loss_of, .context = run, .max_grad_norm = 1, .schedule = schedule},
        .steps = run->steps,
        .after_step = after_step,
        .context = run,
        .checkpoint_path = unfinished_path(run->plan.name, sizes, &text, 1),
        .checkpoint_every = CHECKPOINT_EVERY,
    });
}

// The weights' shapes tell neither the number of heads nor a rotary model's context.
static bool save_sizes(const Run *run, KnError *error) {
    KnTransformerConfig model = run->plan.model;
    const char *text =
        kn_scope_format("{\"context\": %lld, \"width\": %lld, \"layers\": %lld, \"heads\": %lld}\n",
                        (long long)run->context, (long long)model.width, (long long)model.layers,
                        (long long)model.heads);
    return kn_write_file(output_path(run->plan.name, "sizes.json"), text, strlen(text), error);
}

// Trains, and saves the tokenizer and the model.
static void train(Run *run, KnTensor *ids) {
    KnScope scope = kn_scope_open();
    KnTrainer *trainer = make_trainer(run, ids);
    printf("%lld %ss of %lld kinds. The model has %lld weights, and takes %lld steps of "
           "%lld × %lld.\n",
           (long long)run->corpus.length, unit_of(run), (long long)run->corpus.vocabulary,
           (long long)kn_count_parameters(trainer->options.model).total, (long long)run->steps,
           (long long)run->batch, (long long)run->context);
    KnError error;
    run->progress = kn_progress_start("training", run->steps);
    set_training(run, trainer->options.model, true);
    bool finished = fit_on_all_ranks(trainer, &error);
    set_training(run, trainer->options.model, false);
    kn_progress_finish(&run->progress);
    if (!finished || !save_sizes(run, &error) ||
        !kn_save_tokenizer(run->tokenizer, output_path(run->plan.name, "tokenizer.json"), &error))
        exit_with(&error);
    printf("Saved %s, and tokenizer.json beside it.\n",
           keep_model(run->plan.name, trainer->options.checkpoint_path));
    kn_scope_close(scope);
}

// All that follows the training runs on what was saved, and so shows that the files are enough.
static KnModule *load_again(Run *run) {
    KnError error;
    KnModule *model = new_model(run);
    run->tokenizer = kn_load_tokenizer(output_path(run->plan.name, "tokenizer.json"), &error);
    if (!run->tokenizer ||
        !kn_load_weights(model, output_path(run->plan.name, "model.safetensors"), &error))
        exit_with(&error);
    return kn_eval(model);
}

static void plot_curves(const Run *run) {
    if (run->points < 2)
        return;
    KnSeries losses[] = {
        {"training", run->at, run->train_loss, .count = run->points},
        {"start of validation", run->at, run->validation_loss, .count = run->points}};
    kn_plot_lines((KnLinePlot){"Loss", output_path(run->plan.name, "loss.png"), .x_label = "step",
                               .series = losses, .n_series = 2});
}

// A variant has a folder of its own, and so never meets another's checkpoint or model.
static const Variant *choose_variant(Plan *plan) {
    const Variant *variant = variant_option();
    if (!variant)
        return NULL;
    kn_require(plan->device == KN_CPU, plan->name, "VARIANT= is for shakespeare, on the CPU");
    plan->name = kn_scope_format("%s/%s", plan->name, variant->name);
    plan->bytes_a_token += variant->more_bytes_a_token;
    return variant;
}

// Likewise a vocabulary of byte pairs.
static void choose_tokens(Run *run) {
    int64_t size = kn_option_number("VOCABULARY", 0, 256, LARGEST_VOCABULARY);
    if (size == 0)
        return;
    run->subwords = true;
    run->plan.name = kn_scope_format("%s/bpe-%lld", run->plan.name, (long long)size);
    run->tokenizer = learn_subwords(&run->corpus, size);
}

int learn_to_write(Plan plan) {
    const Variant *variant = choose_variant(&plan);
    if (bf16_option(plan.device))
        plan.autocast = kn_allow_bf16;
    const char *data = kn_option("DATA", NULL);
    Run run = {.plan = plan, .variant = variant, .corpus = read_corpus(data ? data : SHAKESPEARE)};
    choose_tokens(&run);
    choose_sizes(&run);
    kn_manual_seed(kn_option_seed());
    train(&run, tokenize(&run));
    plot_curves(&run);

    KnModule *model = load_again(&run);
    if (!variant || !variant->hybrid.layers)
        draw_attention(run.plan.name, model, run.tokenizer, run.prompt);
    show_sample(&run, model, run.steps, 500);
    if (variant)
        report_variant(variant, model, run.corpus.ids + run.corpus.n_train,
                       run.corpus.length - run.corpus.n_train);
    Marks marks = mark_model(predictor_of(&run, model), &run.corpus);
    if (run.subwords)
        marks = per_character(marks, &run.corpus, run.tokenizer);
    printf("Knowing only how common each %s is gives a loss of %.4f.\n"
           "Peak resident memory: %.0f MB.\n",
           unit_of(&run), marks.unigram, peak_megabytes());
    return gate_on_loss(marks, data ? marks.unigram : plan.gate);
}
