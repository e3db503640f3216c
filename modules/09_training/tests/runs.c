#include "runs.h"

bool skip_case(int kept) {
    int pairs_apart = SEEDED_CASES / kept;
    return case_number() / 2 % pairs_apart != pairs_apart - 1;
}

static KnTensor *probe_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    Probe *probe = (Probe *)self;
    if (probe->n_calls < MOST_CALLS)
        probe->calls[probe->n_calls] = (Call){.training = self->training,
                                              .recording = kn_is_grad_enabled(),
                                              .live_bytes = live_bytes(),
                                              .rows = x->shape.size[0],
                                              .first = elements(x->shape) ? get(x, 0) : NAN};
    probe->n_calls++;
    return kn_mul(x, probe->w);
}

Probe *probe_new(double w) {
    given("the model is w * x, with w = %g", w);
    Probe *probe = kn_module_new(sizeof *probe, "Probe", probe_forward, NULL);
    probe->w = kn_register_parameter(&probe->module, "w", writable(scalar(w)));
    return probe;
}

KnOptimizer *descent(KnModule *model, double lr) {
    return kn_sgd(kn_parameters(model), lr, (KnSgdOptions){0});
}

KnLoader *loader_of(KnTensor *x, KnTensor *y, int64_t batch_size) {
    given("%lld examples in batches of %lld", (long long)x->shape.size[0], (long long)batch_size);
    KnLoaderOptions options = {.batch_size = batch_size, .device = test_device()};
    return kn_loader(kn_tensor_dataset(x, y), options);
}

KnTrainerOptions probe_options(Probe *probe, int64_t examples, int64_t batch_size) {
    KnTensor *x = counting(KN_SHAPE(examples));
    return (KnTrainerOptions){.model = &probe->module,
                              .optimizer = descent(&probe->module, 1e-3),
                              .loader = loader_of(x, x, batch_size),
                              .recipe = {.loss = kn_mse_loss}};
}

KnModule *network(void) {
    KnModule *first = kn_linear_new(3, 4, true), *last = kn_linear_new(4, 3, true);
    KnModule *model = kn_sequential_new(KN_MODULES(first, kn_activation_new(kn_tanh), last));
    return kn_to(model, test_device());
}

KnTensor *draw_targets(KnShape shape, int64_t classes) {
    KnTensor *targets = filled(shape, KN_INT64, 0);
    for (int64_t i = 0; i < elements(shape); i++)
        set(targets, i, draw_int(0, 3) == 0 ? PAD : draw_int(0, (int)classes - 1));
    return draw_layout(targets);
}

KnTensor *draw_any(Layout layout) {
    KnShape shape = draw_shape_or_empty(0, 3);
    KnDType dtype = (KnDType)draw_int(0, KN_DTYPE_COUNT - 1);
    bool opaque = dtype == KN_FLOAT16 || dtype == KN_BFLOAT16;
    KnTensor *t = kn_alias(draw_tensor(.shape = shape, .dtype = opaque ? KN_INT16 : dtype,
                                       .high = dtype == KN_BOOL ? 1 : 100, .layout = layout));
    t->dtype = dtype;
    given("a tensor is %s %s, %s, on the %s device", kn_dtype_name(dtype),
          kn_shape_text(shape).text, is_row_major(t) ? "contiguous" : "not contiguous",
          kn_device_name(t->device));
    return t;
}

KnModule *torch_network(void) {
    given("the model is Linear(3, 4), tanh, Linear(4, 3), with PyTorch's weights");
    KnModule *model = network();
    const KnDict *parameters = kn_named_parameters(model);
    for (int i = 0; i < parameters->count; i++)
        assign(parameters->entries[i].value, torch_tensor(parameters->entries[i].name));
    return model;
}

KnTrainerOptions torch_options(void) {
    KnModule *model = torch_network();
    bool adamw = strcmp(torch_text("method"), "adamw") == 0;
    double lr = torch_number("lr");
    return (KnTrainerOptions){
        .model = model,
        .optimizer =
            adamw ? kn_adamw(kn_parameters(model), lr, KN_ADAMW_DEFAULTS) : descent(model, lr),
        .loader = loader_of(torch_tensor("x"), torch_tensor("y"), torch_int("batch_size")),
        .recipe = {.loss = kn_cross_entropy,
                   .max_grad_norm = torch_number("max_grad_norm"),
                   .schedule = {torch_int("warmup_steps"), torch_int("total_steps"), 0}},
        .steps = 6,
        .micro_batches = torch_int("micro_batches")};
}

void expect_torch_parameters(KnModule *model, bool gradients) {
    const KnDict *parameters = kn_named_parameters(model);
    for (int i = 0; i < parameters->count; i++) {
        const char *name = parameters->entries[i].name;
        KnTensor *parameter = parameters->entries[i].value;
        const char *what = kn_scope_format("%s%s", gradients ? "the gradient of " : "", name);
        check_tensor((Site){.what = what}, gradients ? gradient_of(parameter) : parameter,
                     torch_tensor(kn_scope_format("out.%s", name)), CLOSE);
    }
}

Setup usual_setup(void) {
    return (Setup){.examples = 7,
                   .hidden = 3,
                   .loader = {.batch_size = 2, .shuffle = true, .seed = 5},
                   .micro_batches = 1,
                   .recipe = {kn_cross_entropy, .max_grad_norm = 1, .schedule = {2, 9, 0.25}},
                   .lr = 0.125,
                   .adam = KN_ADAMW_DEFAULTS,
                   .sgd = {.momentum = 0.5}};
}

Setup draw_setup(void) {
    Setup setup = usual_setup();
    setup.examples = draw_int(4, 8);
    setup.loader.batch_size = draw_int(1, 3);
    setup.loader.drop_last = draw_bool();
    setup.loader.seed = kn_random_mix((uint64_t)draw_int(1, 1000));
    setup.micro_batches = draw_int(1, 2);
    return setup;
}

static KnModule *image_model(int64_t hidden) {
    KnModule *first = kn_linear_new(4, hidden, true), *last = kn_linear_new(hidden, 3, true);
    KnModule *model =
        kn_sequential_new(KN_MODULES(kn_flatten_new(), first, kn_dropout_new(0.25F), last));
    int64_t tag = (int64_t)kn_random_bits(kn_random_reserve(1), 0);
    kn_register_buffer(model, "tag", int_scalar(tag));
    return kn_to(model, test_device());
}

static KnOptimizer *two_groups(KnModule *model, Setup setup) {
    KnTensor *const *p = kn_parameters(model).at;
    KnOptimizer *optimizer = kn_optimizer_new();
    if (setup.all_sgd)
        kn_add_sgd_group(optimizer, KN_TENSORS(p[0], p[2]), setup.lr, setup.sgd);
    else
        kn_add_adam_group(optimizer, KN_TENSORS(p[0], p[2]), setup.lr, setup.adam);
    KnTensors biases = setup.swapped ? KN_TENSORS(p[3], p[1]) : KN_TENSORS(p[1], p[3]);
    kn_add_sgd_group(optimizer, biases, 0.25, setup.sgd);
    return optimizer;
}

KnTrainerOptions options_for(Setup setup, int64_t steps) {
    KnTensor *x = filled(KN_SHAPE(setup.examples, 1, 2, 2), KN_FLOAT32, 0);
    KnTensor *y = filled(KN_SHAPE(setup.examples), KN_INT64, 0);
    for (int64_t i = 0; i < elements(x->shape); i++)
        set(x, i, sin((double)i));
    for (int64_t i = 0; i < setup.examples; i++)
        set(y, i, (double)(i % 3));
    KnTransforms transforms = {.crop_padding = 1, .flip = true};
    setup.loader.device = test_device();
    KnModule *model = image_model(setup.hidden);
    return (KnTrainerOptions){
        .model = model,
        .optimizer = two_groups(model, setup),
        .loader = kn_loader(kn_transformed(kn_tensor_dataset(x, y), transforms), setup.loader),
        .recipe = setup.recipe,
        .steps = steps,
        .micro_batches = setup.micro_batches};
}
