#include <stdio.h>

#include "training.h"
#include "worked.h"

static void averages(void) {
    KnAverage by_batch = {0}, by_example = {0};
    kn_average_add(&by_batch, 1, 1);
    kn_average_add(&by_batch, 16, 1);
    kn_average_add(&by_example, 1, 2);
    kn_average_add(&by_example, 16, 1);
    says("(1 + 16) / 2 = %g", kn_average_value(by_batch));
    says("(1 × 2 + 16 × 1) / 3 = %g", kn_average_value(by_example));
}

static void guesses(void) {
    KnTensor *targets = kn_tensor((int64_t[]){0, 0, 0, 1, 1, 2}, KN_SHAPE(6), KN_INT64);
    KnTensor *guessed = kn_tensor((int64_t[]){0, 0, 2, 1, 1, 0}, KN_SHAPE(6, 1), KN_INT64);
    KnTensor *logits = kn_cast(kn_compare(KN_EQ, guessed, kn_arange(3)), KN_FLOAT32);
    KnTensor *matrix = kn_full(KN_SHAPE(3, 3), 0, KN_INT64, KN_CPU);
    kn_confusion_add(matrix, logits, targets);
    for (int row = 0; row < 3; row++)
        says("| target %d | %s |", row,
             elements(kn_raw_slice(matrix, 0, row, row + 1, 1), "%g", " | "));
    double accuracy = kn_accuracy(logits, targets);
    says("%g / 6, or %.0f%%", 6 * accuracy, 100 * accuracy);
}

// Returns the gradient of w x at w = 1, after quoting its row of the table.
static double accumulated(const char *label, KnBatches batches) {
    KnModule *model = kn_linear_new(1, 1, false);
    KnTensor *w = kn_get_parameter(model, "weight");
    kn_launch_fill(w, 1);
    double loss = kn_accumulate_gradients(model, batches, (KnRecipe){.loss = kn_mse_loss});
    says("| %s | %.4g | %.4g |", label, loss, kn_item(w->grad));
    return kn_item(w->grad);
}

static void micro_batches(void) {
    KnBatch a = {kn_ones(KN_SHAPE(2, 1)), kn_zeros(KN_SHAPE(2, 1))};
    KnBatch b = {kn_mul_scalar(kn_ones(KN_SHAPE(1, 1)), 4), kn_zeros(KN_SHAPE(1, 1))};
    double sum = accumulated("x = 1, 1", KN_BATCHES(a)) + accumulated("x = 4", KN_BATCHES(b));
    accumulated("together", KN_BATCHES(a, b));
    says("would give %g, and halving that, %g", sum, sum / 2);
}

static KnModule *new_model(void) {
    KnModule *hidden = kn_linear_new(2, 4, true), *head = kn_linear_new(4, 2, true);
    return kn_sequential_new(KN_MODULES(hidden, kn_dropout_new(0.5F), head));
}

static KnTrainer *trainer_for(KnModule *model, KnDataset *data, int epochs, const char *path) {
    KnTrainer *trainer = kn_trainer((KnTrainerOptions){
        .model = model,
        .optimizer = kn_adamw(kn_parameters(model), 0.01, KN_ADAMW_DEFAULTS),
        .loader = kn_loader(data, (KnLoaderOptions){.batch_size = 4, .shuffle = true}),
        .recipe = {.loss = kn_cross_entropy, .max_grad_norm = 1},
        .micro_batches = 2,
        .epochs = epochs,
        .checkpoint_path = path,
    });
    return trainer;
}

static KnTrainer *fitted(KnDataset *data, uint64_t seed, int epochs, const char *path) {
    kn_manual_seed(seed);
    KnTrainer *trainer = trainer_for(new_model(), data, epochs, path);

    KnError error;
    if (!kn_fit(trainer, &error))
        fprintf(stderr, "%s\n", error.message);

    HOLDS(trainer->step == trainer->total_steps);
    return trainer;
}

// The resumed run starts from other weights and another generator, so only the file can help it.
static void resuming(void) {
    const char *path = "build/worked.safetensors";
    KnTensor *x = kn_randn(KN_SHAPE(20, 2));
    KnDataset *data = kn_tensor_dataset(x, kn_argmax(x, 1, false));
    remove(path);
    KnTrainer *stopped = fitted(data, 1, 1, path);
    says("With %d batches and two to a step, it has %d steps",
         (int)kn_loader_length(stopped->options.loader), (int)stopped->total_steps);
    KnPosition position = stopped->options.loader->position;
    says("stands at batch %d of epoch %d", (int)position.batch, (int)position.epoch);
    const KnDict *resumed = kn_checkpoint_dict(fitted(data, 2, 2, path));
    const KnDict *alone = kn_checkpoint_dict(fitted(data, 1, 2, NULL));
    remove(path);
    for (int i = 0; i < alone->count; i++)
        HOLDS(kn_same_bits(alone->entries[i].value, resumed->entries[i].value));
    const KnDict *state = kn_state_dict(stopped->options.model);
    says("`%s`, `%s`, `%s`", state->entries[0].name, state->entries[1].name,
         state->entries[2].name);
}

static void all_64_bits(void) {
    int64_t odd = (INT64_C(1) << 53) + 1;
    HOLDS(kn_item(kn_tensor(&odd, KN_SCALAR, KN_INT64)) == 0x1p53);
    says("alike, as %f", 1e-8);
}

enum { RANKS = 3, ROUNDS = 2 * (RANKS - 1) };

// A world with no threads: a rank reads whatever its neighbour last sent in the same round.
static float sent[ROUNDS][RANKS];
static int rounds_done;

static void exchange_by_post(const KnWorld *world, KnExchange exchange) {
    sent[rounds_done][world->rank] = *(const float *)exchange.out;
    *(float *)exchange.in = sent[rounds_done++][exchange.from];
}

// Each time that all the ranks run, the messages of one more round are right.
static void ring(void) {
    KnTensor *values = NULL;
    for (int run = 0; run < RANKS * (ROUNDS + 1); run++) {
        KnWorld world = {.rank = run % RANKS, .size = RANKS, .exchange = exchange_by_post};
        float first = (float)pow(10, world.rank);
        values = kn_tensor((float[]){first, 2 * first, 3 * first}, KN_SHAPE(3), KN_FLOAT32);
        rounds_done = 0;
        kn_all_reduce(&world, kn_data(values), 3);
    }
    says("rank 1 sends %g, rank 2 adds its own and sends %g, and rank 0 ends with %g", sent[0][1],
         sent[1][2], sent[2][0]);
    says("every rank has (%s)", elements(values, "%g", ", "));
    says("7 in 3 parts is %d, %d, %d", (int)kn_part(7, 0, 3).count, (int)kn_part(7, 1, 3).count,
         (int)kn_part(7, 2, 3).count);
    says("shares are %d/7 and %d/7", (int)kn_part(7, 0, 2).count, (int)kn_part(7, 1, 2).count);
}

void work(void) {
    averages();
    guesses();
    micro_batches();
    resuming();
    all_64_bits();
    ring();
}
