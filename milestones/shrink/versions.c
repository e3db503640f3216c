#include "versions.h"

#include "display/progress.h"

enum { BATCH_SIZE = 128, MOST_LAYERS = KN_MAX_DIMS, RANK = 32 };

// In a model from mlp_new, every other child is a linear layer.
static KnModule *layer_of(const KnModule *model, int number) {
    return model->children->entries[2 * number + 1].value;
}

static int count_layers(const KnModule *model) {
    return model->children->count / 2;
}

static KnTensor *weight_of(const KnModule *model, int number) {
    return kn_get_parameter(layer_of(model, number), "weight");
}

static KnShape weight_shape(const KnModule *layer) {
    if (kn_is_linear(layer))
        return kn_get_parameter(layer, "weight")->shape;
    if (layer->children->count > 0) // two factors
        return KN_SHAPE(kn_get_parameter(layer, "1.weight")->shape.size[0],
                        kn_get_parameter(layer, "0.weight")->shape.size[1]);
    const KnFrozenLinear *frozen = (const KnFrozenLinear *)layer;
    return KN_SHAPE(frozen->out_features, frozen->in_features);
}

KnShape widths_of(const KnModule *model) {
    KnShape widths = KN_SHAPE(weight_shape(layer_of(model, 0)).size[1]);
    for (int i = 0; i < count_layers(model); i++)
        widths.size[widths.ndim++] = weight_shape(layer_of(model, i)).size[0];
    return widths;
}

static KnModule *copied(Original original) {
    KnModule *model = mlp_new(widths_of(original.model));
    KnError error;
    if (!kn_load_state_dict(model, kn_state_dict(original.model), &error))
        exit_with(&error);
    return model;
}

static KnLoader *shuffled(Original original) {
    return kn_loader(
        original.train,
        (KnLoaderOptions){.batch_size = BATCH_SIZE, .shuffle = true, .seed = kn_option_seed() + 1});
}

typedef struct {
    const char *label;
    int64_t epochs; ///< unless EPOCHS asks for fewer
    KnRecipe recipe;
    KnTensor *masks[MOST_LAYERS]; ///< for each layer, NULL or the weights that may be other than 0
    KnProgress progress;
} Lesson;

static bool after_step(KnTrainer *trainer, KnStepReport report, void *context) {
    Lesson *lesson = context;
    for (int i = 0; lesson->masks[i]; i++) {
        KnTensor *weight = weight_of(trainer->options.model, i);
        kn_launch_zip(KN_MUL, weight, weight, lesson->masks[i]);
    }
    kn_progress_update(&lesson->progress, report.step, "loss %.3f", report.result.loss);
    return true;
}

static KnModule *teach(KnModule *model, Original original, Lesson lesson) {
    KnLoader *loader = shuffled(original);
    int64_t epochs = kn_min(lesson.epochs, kn_option_number("EPOCHS", lesson.epochs, 1, INT32_MAX));
    lesson.recipe.schedule.total_steps = epochs * kn_loader_length(loader);
    KnTrainer *trainer = kn_trainer((KnTrainerOptions){
        model, kn_adamw(kn_parameters(model), 3e-3, KN_ADAMW_DEFAULTS), loader, lesson.recipe,
        .epochs = epochs, .after_step = after_step, .context = &lesson});
    lesson.progress = kn_progress_start(lesson.label, trainer->total_steps);
    KnError error;
    kn_set_grad_enabled(true);
    if (!kn_fit(trainer, &error))
        exit_with(&error);
    kn_set_grad_enabled(false);
    kn_progress_finish(&lesson.progress);
    return model;
}

static KnModule *halved(Original original) {
    KnModule *model = copied(original);
    kn_halve_model(model, KN_BFLOAT16);
    return model;
}

static KnModule *quantized(Original original) {
    KnModule *model = copied(original);
    kn_quantize_model(model, KN_DEFAULT_BLOCK);
    return model;
}

static KnModule *calibrated(Original original) {
    KnModule *model = copied(original);
    kn_quantize_model(model, KN_PER_ROW);
    kn_calibrate(model, KN_TENSORS(kn_batch_at(shuffled(original), (KnPosition){0, 0}).x));
    return model;
}

// The tenth of the weights that is left learns to do without the rest.
static KnModule *sparse(Original original) {
    KnModule *model = copied(original);
    Lesson lesson = {"sparse", .epochs = 2, .recipe.loss = kn_cross_entropy};
    for (int i = 0; i < count_layers(model); i++)
        lesson.masks[i] = kn_magnitude_mask(weight_of(model, i), 0.9);
    kn_prune_model(teach(model, original, lesson), 0);
    return model;
}

static KnModule *narrow(Original original) {
    KnModule *model = copied(original);
    for (int i = 1; i < count_layers(model); i++)
        kn_prune_neurons(layer_of(model, i - 1), layer_of(model, i), 0.75);
    return teach(model, original, (Lesson){"narrow", .epochs = 2, .recipe.loss = kn_cross_entropy});
}

static KnTensor *imitate(KnModule *student, KnBatch batch, void *teacher) {
    kn_set_grad_enabled(false);
    KnTensor *answers = kn_forward(teacher, batch.x);
    kn_set_grad_enabled(true);
    return kn_distillation_loss(kn_forward(student, batch.x), answers, batch.y, 2, 0.5F);
}

// The teacher runs on every batch, so it is the int8 one.
static KnModule *distilled(Original original) {
    KnShape widths = widths_of(original.model);
    KnRecipe recipe = {.batch_loss = imitate, .context = quantized(original)};
    KnModule *student = mlp_new(KN_SHAPE(widths.size[0], 32, widths.size[widths.ndim - 1]));
    return teach(student, original, (Lesson){"distilled", .epochs = 6, .recipe = recipe});
}

static KnModule *four_bits(Original original) {
    KnModule *model = copied(original);
    kn_int4_model(model);
    return model;
}

static int factor(KnModule *model) {
    return kn_factor_model(model, RANK);
}

static KnModule *low_rank(Original original) {
    KnModule *model = copied(original);
    factor(model);
    return teach(model, original,
                 (Lesson){"low-rank", .epochs = 2, .recipe.loss = kn_cross_entropy});
}

const Version versions[MOST_VERSIONS] = {
    [FLOAT32_VERSION] = {"float32", .make = copied},
    [INT8_VERSION] = {"int8", .make = quantized},
    {"calibrated", .make = calibrated},
    {"bfloat16", .make = halved},
    {"sparse", .make = sparse},
    {"narrow", .make = narrow},
    {"distilled", .make = distilled},
    [CORE_VERSIONS] = {"int4", .make = four_bits, .prepare = kn_int4_model},
    {"low-rank", .make = low_rank, .prepare = factor},
};
