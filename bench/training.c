// The training workloads. A step is forward, cross-entropy, backward and AdamW.
#include "cnn.h"
#include "hub.h"
#include "stepping.h"
#include "subject.h"
#include "transformer.h"

// The check sees each batch three times, so its later losses depend on every part of the update.
enum { CHECKED_PASSES = 3, CLASSES = 10 };

static void append(KnModule *chain, KnModule *layer) {
    kn_register_module(chain, kn_scope_format("%d", chain->children->count), layer);
}

static Training mlp(const json_t *widths, int64_t batch) {
    KnModule *model = kn_sequential_new((KnModules){0});
    size_t last = json_array_size(widths) - 1;
    for (size_t i = 0; i < last; i++) {
        if (i > 0)
            append(model, kn_activation_new(kn_relu));
        append(model, kn_linear_new(integer_at(widths, i), integer_at(widths, i + 1), true));
    }
    KnTensor *x = kn_randn(KN_SHAPE(BATCHES, batch, integer_at(widths, 0)));
    KnTensor *y = random_ids(KN_SHAPE(BATCHES, batch), integer_at(widths, last));
    return (Training){.model = model, .x = x, .y = y};
}

static KnModule *resnet_new(void) {
    KnModule *model = kn_sequential_new((KnModules){0});
    append(model, kn_conv2d_new(3, 16, KN_SQUARE(3), (KnConvOptions){.padding = {1, 1}}, false));
    append(model, kn_batch_norm_new(16, (KnNormOptions){0}));
    append(model, kn_activation_new(kn_relu));
    append(model, kn_basic_block_new(16, 16, 1));
    append(model, kn_basic_block_new(16, 32, 2));
    append(model, kn_basic_block_new(32, 64, 2));
    append(model, kn_global_avg_pool2d_new());
    append(model, kn_flatten_new());
    append(model, kn_linear_new(64, CLASSES, true));
    return model;
}

static Training on_images(KnModule *model, int64_t batch, int64_t channels, int64_t side) {
    KnTensor *x = kn_randn(KN_SHAPE(BATCHES, batch, channels, side, side));
    return (Training){.model = model, .x = x, .y = random_ids(KN_SHAPE(BATCHES, batch), CLASSES)};
}

static Training gpt(const json_t *work, int64_t batch) {
    KnTransformerConfig config = {.vocabulary = integer_of(work, "vocabulary"),
                                  .context = integer_of(work, "context"),
                                  .width = integer_of(work, "width"),
                                  .layers = integer_of(work, "layers"),
                                  .heads = integer_of(work, "heads")};
    if (json_object_get(work, "kv_heads")) { // which marks one of Llama's family
        config.kv_heads = integer_of(work, "kv_heads");
        config.hidden = integer_of(work, "hidden");
        config.rope_theta = 10000;
        config.rms_norm = config.swiglu = config.no_bias = true;
    }
    KnModule *model = kn_transformer_new(config);
    KnTensor *x = random_ids(KN_SHAPE(BATCHES, batch, config.context), config.vocabulary);
    return (Training){.model = model, .x = x, .y = random_ids(x->shape, config.vocabulary)};
}

static Training model_and_data(const json_t *work) {
    int64_t batch = integer_of(work, "batch");
    if (text_is(work, "model", "mlp"))
        return mlp(json_object_get(work, "widths"), batch);
    if (text_is(work, "model", "cnn"))
        return on_images(cnn_new(), batch, 1, 28);
    if (text_is(work, "model", "resnet"))
        return on_images(resnet_new(), batch, 3, 32);
    return gpt(work, batch);
}

static void share_start(const json_t *work, const Training *self) {
    KnScope scope = kn_scope_open();
    KnDict *tensors = kn_state_dict(self->model);
    kn_dict_set(tensors, "x", self->x);
    kn_dict_set(tensors, "y", self->y);
    share_with_peers(work, tensors);
    kn_scope_close(scope);
}

// Takes the first steps, and notes their losses and the memory that they needed.
static json_t *first_steps(Training *self) {
    json_t *facts = json_pack("{s:[]}", "check");
    for (int i = 0; i < CHECKED_PASSES * BATCHES; i++) {
        KnScope scope = kn_scope_open();
        take_step(self);
        kn_scope_close(scope);
        add_check(facts, latest_loss(self));
    }
    json_int_t data = (json_int_t)self->x->storage->bytes + (json_int_t)self->y->storage->bytes;
    json_object_set_new(facts, "data_bytes", json_integer(data));
    json_object_set_new(facts, "tensor_bytes", json_integer(kn_memory_stats().peak_bytes - data));
    if (self->x->device == KN_CPU)
        json_object_set_new(facts, "resident_bytes", json_integer(llround(1e6 * peak_megabytes())));
    return facts;
}

Subject load_training(const json_t *work) {
    Training *self = kn_scope_alloc(sizeof *self);
    *self = model_and_data(work);
    share_start(work, self);
    kn_to(self->model, device_option());
    self->x = kn_raw_to(self->x, device_option());
    self->y = kn_raw_to(self->y, device_option());
    for (int i = 0; i < BATCHES; i++)
        self->batches[i] = (KnBatch){.x = kn_select(self->x, 0, i), .y = kn_select(self->y, 0, i)};
    self->optimizer =
        kn_adamw(kn_parameters(self->model), number_of(work, "lr"), KN_ADAMW_DEFAULTS);
    kn_reset_peak_memory();
    prepare_steps(self, work);
    return (Subject){take_step, self, first_steps(self)};
}
