#include "models.h"

#include "digits_recipe.h"
#include "variant.h"

static KnModule *writer_new(const Settings *settings) {
    KnTransformerConfig config = {.vocabulary = settings->vocabulary,
                                  .context = settings->context,
                                  .width = settings->width,
                                  .layers = settings->layers,
                                  .heads = settings->heads};
    return *settings->variant ? variant_new(variant_named(settings->variant), config)
                              : kn_transformer_new(config);
}

Models models_new(const Settings *settings) {
    Models models = {.pixel_stats = {kn_tensor(&settings->pixel_mean, KN_SHAPE(1), KN_FLOAT32),
                                     kn_tensor(&settings->pixel_std, KN_SHAPE(1), KN_FLOAT32)}};
    models.digits = kn_eval(digits_model_new());
    models.writer = kn_eval(writer_new(settings));
    return models;
}

KnDict *weights_of(KnModule *model) {
    return kn_named_tensors(model, (KnListing){.parameters = true, .buffers = true});
}

const float *read_digit(const Models *models, const float *pixels) {
    KnTensor *image = kn_tensor(pixels, KN_SHAPE(1, 1, 8, 8), KN_FLOAT32);
    return kn_cpu_elements(kn_forward(models->digits, kn_normalize(image, models->pixel_stats)));
}
