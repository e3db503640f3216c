#include "gradients.h"
#include "models.h"

EXAMPLE(distill, "at T = 2, a student at 1:1 is taught by a teacher at 3:1") {
    KnTensor *student = shown("student", floats(KN_SHAPE(1, 2), 0, 0));
    KnTensor *teacher = shown("teacher", floats(KN_SHAPE(1, 2), log(9), 0));
    double kl = 0.75 * log(1.5) + 0.25 * log(0.5);
    suspect("no-temperature-squared", scalar(kl));
    expect_tensor(kn_distillation_loss(student, teacher, NULL, 2, 1), scalar(4 * kl));
    expect_tensor(kn_distillation_loss(student, teacher, ints(KN_SHAPE(1), 0), 2, 0.25F),
                  scalar(kl + 0.75 * log(2)));
}

EXAMPLE(distill, "the teacher learns nothing, and large logits stay finite") {
    KnTensor *student = shown("student", leaf(floats(KN_SHAPE(1, 2), -200, 200)));
    KnTensor *teacher = shown("teacher", leaf(floats(KN_SHAPE(1, 2), 200, -200)));
    KnTensor *loss = kn_distillation_loss(student, teacher, NULL, 1, 1);
    suspect("log-of-softmax", scalar(INFINITY));
    expect_tensor(loss, scalar(400));
    kn_backward(loss);
    hint("teacher-learns");
    expect(!teacher->grad, "the teacher received a gradient");
}

EXAMPLE(distill, "with no gradient to find, only the loss is left") {
    KnTensor *logits = kn_zeros(KN_SHAPE(40, 40));
    int64_t before = live_bytes();
    kn_distillation_loss(logits, logits, NULL, 2, 1);
    expect_no_leftovers(before, 4);
}

EXAMPLE(distill, "wrong shapes and settings fail") {
    KnTensor *logits = counting(KN_SHAPE(2, 2)), *targets = ints(KN_SHAPE(2), 0, 1);
    KnTensor *one_row = counting(KN_SHAPE(1, 2)), *cube = counting(KN_SHAPE(2, 2, 2));
    expect_failure(kn_distillation_loss(logits, one_row, targets, 1, 1), "");
    expect_failure(kn_distillation_loss(cube, cube, NULL, 1, 1), "");
    expect_failure(kn_distillation_loss(logits, logits, targets, 0, 1), "");
    expect_failure(kn_distillation_loss(logits, logits, targets, 1, 2), "");
    expect_failure(kn_distillation_loss(logits, logits, targets, 1, -1), "");
    expect_failure(kn_distillation_loss(logits, logits, NULL, 1, 0.5F), "");
}

TORCH(distill, "distill", "the loss and its gradient match PyTorch") {
    KnTensor *student = torch_leaf("student"), *teacher = torch_input("teacher");
    expect_torch_gradients(kn_distillation_loss(student, teacher, torch_input("targets"),
                                                (float)torch_number("temperature"),
                                                (float)torch_number("alpha")));
}

SEEDED(distill, "a student that agrees with its teacher pays only for the targets") {
    int64_t rows = draw_size(), classes = draw_size();
    KnTensor *student = shown("student", draw_tensor(.shape = KN_SHAPE(rows, classes)));
    KnTensor *targets =
        draw_tensor(.shape = KN_SHAPE(rows), .dtype = KN_INT64, .high = (double)classes - 1);
    float temperature = (float)draw_real(0.5, 3), alpha = (float)draw_int(0, 4) / 4;
    given("teacher = student + 1, T = %g, alpha = %g", temperature, alpha);
    KnTensor *loss =
        kn_distillation_loss(student, kn_add_scalar(student, 1), targets, temperature, alpha);
    expect_tensor(emit("loss", loss), kn_mul_scalar(kn_cross_entropy(student, targets), 1 - alpha));
}

static KnModule *quantized_model(void) {
    KnModule *model = two_layers(6, 3, 2);
    kn_quantize_model(model, 4);
    return model;
}

static void expect_loaded(KnModule *fresh, const KnDict *state) {
    KnError error;
    expect(kn_load_compressed(fresh, state, &error), "it was refused: %s", error.message);
}

EXAMPLE(load, "a calibrated int8 model comes back from its file with the same answers") {
    KnModule *model = quantized_model(), *fresh = two_layers(6, 3, 2);
    kn_calibrate(model, KN_TENSORS(kn_rand(KN_SHAPE(6))));
    const char *path = scratch_path("int8.safetensors");
    KnError error;
    expect(kn_save_file(kn_state_dict(model), path, NULL, 0, &error), "%s", error.message);
    expect_loaded(fresh, kn_load_file(path, &error));
    expect_text(kn_get_submodule(fresh, "2.0")->type, "QuantizedLinear");
    KnTensor *x = counting(KN_SHAPE(6));
    expect_tensor_within(kn_forward(fresh, x), kn_forward(model, x), EXACT);
}

static void expect_refused(KnModule *saved, const char *name, KnTensor *value) {
    forget_given();
    KnDict *state = kn_state_dict(saved);
    kn_dict_set(state, name, shown(name, value));
    KnModule *model = two_layers(6, 3, 2);
    KnTensor *x = counting(KN_SHAPE(6)), *before = kn_forward(model, x);
    KnError error = {""};
    hint("file-trusted");
    expect_bool(kn_load_compressed(model, state, &error), false);
    expect(strstr(error.message, "2.0"), "the error does not name 2.0: %s", error.message);
    hint("half-loaded");
    expect_text(kn_get_submodule(model, "0")->type, "Linear");
    expect_text(kn_get_submodule(model, "2.0")->type, "Linear");
    expect_tensor(kn_forward(model, x), before);
}

EXAMPLE(load, "a damaged state is refused, and the model is as it was") {
    KnModule *int8 = quantized_model(), *sparse = two_layers(6, 3, 2);
    kn_prune_model(sparse, 0.5);
    expect_refused(int8, "2.0.scales", scalar(1));
    expect_refused(int8, "2.0.surplus", scalar(1));
    expect_refused(int8, "2.0.block", ints(KN_SCALAR, 0));
    expect_refused(int8, "2.0.block", ints(KN_SHAPE(2), 4, 4));
    expect_refused(int8, "2.0.block", scalar(4));
    expect_refused(sparse, "2.0.columns", filled(KN_SHAPE(3), KN_INT32, 1000));
}

static KnModule *drawn_layer(KnModule *layer, const char *path, void *context) {
    (void)context;
    if (!kn_is_linear(layer))
        return NULL;
    KnModule *holder = kn_sequential_new(KN_MODULES(layer));
    int kind = draw_int(0, 3);
    if (kind == 1)
        kn_halve_model(holder, draw_bool() ? KN_FLOAT16 : KN_BFLOAT16);
    else if (kind == 2)
        kn_quantize_model(holder, 4L * draw_int(1, 2));
    else if (kind == 3)
        kn_prune_model(holder, draw_int(0, 2) / 2.0);
    given("%s was saved as a %s", path, kn_get_submodule(holder, "0")->type);
    return kn_get_submodule(holder, "0");
}

SEEDED(load, "any mixture of layers loads from a state on the CPU, wherever the model is") {
    int64_t in = draw_size(), hidden = draw_size();
    KnModule *model = two_layers(in, hidden, 2), *fresh = two_layers(in, hidden, 2);
    kn_replace_layers(model, drawn_layer, NULL);
    kn_set_grad_enabled(false);
    KnTensor *x = draw_tensor(.shape = KN_SHAPE(2, in)), *want = kn_forward(model, x);
    expect_loaded(fresh, kn_state_dict(kn_to(model, KN_CPU)));
    KnDict *loaded = kn_state_dict(fresh);
    hint("left-on-the-cpu");
    for (int i = 0; i < loaded->count; i++) {
        const KnTensor *t = loaded->entries[i].value;
        expect(t->device == x->device, "%s is on device %s, and the model was on %s",
               loaded->entries[i].name, kn_device_name(t->device), kn_device_name(x->device));
    }
    hint(NULL);
    expect_tensor_within(kn_forward(fresh, x), want, EXACT);
    emit_number("tensors", loaded->count);
}
