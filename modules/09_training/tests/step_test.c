#include "runs.h"

static const KnRecipe MSE = {.loss = kn_mse_loss};

// A batch whose answers are all 0, so that a probe's MSE is w² times the mean of x².
static KnBatch aiming_at_zero(const char *name, KnTensor *x) {
    return (KnBatch){shown(name, x), filled(x->shape, KN_FLOAT32, 0)};
}

static KnBatch rows_of(KnBatch all, int64_t first, int64_t end) {
    return (KnBatch){kn_raw_slice(all.x, 0, first, end, 1), kn_raw_slice(all.y, 0, first, end, 1)};
}

// accumulate

EXAMPLE(accumulate, "one batch gives its loss, and adds its gradient to what is there") {
    Probe *probe = probe_new(1);
    KnBatch batch = aiming_at_zero("x", floats(KN_SHAPE(2), 1, 3));
    given("y is zeros, and the loss is the MSE");
    expect_number(kn_accumulate_gradients(&probe->module, KN_BATCHES(batch), MSE), 5);
    expect_tensor(gradient_of(probe->w), scalar(10));
    given("then it is called again");
    kn_accumulate_gradients(&probe->module, KN_BATCHES(batch), MSE);
    expect_tensor(gradient_of(probe->w), scalar(20));
}

EXAMPLE(accumulate, "micro-batches of 2 and 1 give the gradient of the batch of 3") {
    Probe *probe = probe_new(1);
    KnBatch a = aiming_at_zero("first x", floats(KN_SHAPE(2), 1, 1));
    KnBatch b = aiming_at_zero("second x", floats(KN_SHAPE(1), 4));
    given("y is zeros, and the loss is the MSE");
    double loss = kn_accumulate_gradients(&probe->module, KN_BATCHES(a, b), MSE);
    suspect("gradients-summed", scalar(34));
    suspect("equal-shares", scalar(17));
    expect_tensor(gradient_of(probe->w), scalar(12));
    expect_number(loss, 6);
}

EXAMPLE(accumulate, "a micro-batch that is all padding is not run") {
    Probe *probe = probe_new(0);
    KnBatch padding = {floats(KN_SHAPE(1, 2), 1, 2), shown("padding.y", ints(KN_SHAPE(1), PAD))};
    KnBatch real = {floats(KN_SHAPE(1, 2), 1, 2), shown("real.y", ints(KN_SHAPE(1), 0))};
    KnRecipe recipe = {.loss = kn_cross_entropy};
    KnModule *model = &probe->module;
    hint("empty-micro-batch");
    expect_number(kn_accumulate_gradients(model, KN_BATCHES(padding, real), recipe), log(2));
    expect_number(kn_accumulate_gradients(model, KN_BATCHES(padding), recipe), 0);
    expect_number(kn_accumulate_gradients(model, (KnBatches){0}, recipe), 0);
    expect(probe->n_calls == 1, "the model ran %d times, expected once", probe->n_calls);
}

static KnTensor *scaled_loss(KnModule *model, KnBatch batch, void *context) {
    KnTensor *loss = kn_mse_loss(kn_forward(model, batch.x), batch.y);
    return kn_reshape(kn_mul_scalar(loss, *(float *)context), KN_SHAPE(1));
}

EXAMPLE(accumulate, "a batch_loss runs the model itself, and gets the context") {
    Probe *probe = probe_new(1);
    KnBatch batch = aiming_at_zero("x", floats(KN_SHAPE(2), 1, 3));
    given("y is zeros, and batch_loss is the MSE times *context, 3, with the shape (1)");
    KnRecipe recipe = {.batch_loss = scaled_loss, .context = &(float){3}};
    expect_number(kn_accumulate_gradients(&probe->module, KN_BATCHES(batch), recipe), 15);
    expect_tensor(gradient_of(probe->w), scalar(30));
    expect(probe->n_calls == 1, "the model ran %d times, expected once", probe->n_calls);
}

EXAMPLE(accumulate, "micro-batches run in order, and each is freed before the next") {
    Probe *probe = probe_new(1);
    KnBatch all = aiming_at_zero("x, one element to a micro-batch", counting(KN_SHAPE(3)));
    KnBatches batches = KN_BATCHES(rows_of(all, 0, 1), rows_of(all, 1, 2), rows_of(all, 2, 3));
    kn_accumulate_gradients(&probe->module, batches, MSE);
    for (int i = 0; i < 3; i++)
        expect(probe->calls[i].first == i, "call %d of the model did not get micro-batch %d", i, i);
    hint("graphs-pile-up");
    int64_t bytes_gained_per_batch = probe->calls[2].live_bytes - probe->calls[1].live_bytes;
    expect_int(bytes_gained_per_batch, 0);
    int64_t before = live_bytes();
    kn_accumulate_gradients(&probe->module, batches, MSE);
    expect(live_bytes() == before, "something was left in the caller's scope");
}

EXAMPLE(accumulate, "a recipe needs exactly one loss") {
    KnModule *model = &probe_new(1)->module;
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", counting(KN_SHAPE(2))));
    KnRecipe neither = {0}, both = {kn_mse_loss, scaled_loss, .context = &(float){1}};
    expect_failure(kn_accumulate_gradients(model, batches, neither), "");
    expect_failure(kn_accumulate_gradients(model, batches, both), "");
}

TORCH(accumulate, "batch", "two unequal micro-batches give PyTorch's gradient for the whole") {
    KnModule *model = torch_network();
    KnTensor *x = torch_tensor("x");
    KnBatch all = {x, torch_input("y")};
    given("the first micro-batch is the first example, and the second is the rest");
    KnBatches batches = KN_BATCHES(rows_of(all, 0, 1), rows_of(all, 1, KN_END));
    double loss = kn_accumulate_gradients(model, batches, (KnRecipe){.loss = kn_cross_entropy});
    hint("shares-by-rows");
    expect_number(loss, torch_number("out_loss"));
    expect_torch_parameters(model, true);
}

SEEDED(accumulate, "any split of a batch gives the batch's loss and gradient") {
    if (skip_case(10))
        return;
    int n = draw_int(1, 6), cut = draw_int(0, n), second_cut = draw_int(cut, n);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(n, 2, 3)));
    KnTensor *y = copy_of(draw_targets(KN_SHAPE(n, 2), 3));
    set(y, 0, 1);
    KnBatch all = {x, shown("y", y)};
    given("it is cut before rows %d and %d", cut, second_cut);
    Probe *probe = probe_new(0.5);
    KnBatches batches = KN_BATCHES(rows_of(all, 0, cut), rows_of(all, cut, second_cut),
                                   rows_of(all, second_cut, n));
    double loss =
        kn_accumulate_gradients(&probe->module, batches, (KnRecipe){.loss = kn_cross_entropy});
    KnTensor *w = leaf(scalar(0.5)), *whole = kn_cross_entropy(kn_mul(x, w), y);
    kn_backward(whole);
    expect_number(loss, get(whole, 0));
    expect_tensor(emit("gradient", gradient_of(probe->w)), gradient_of(w));
}

// step

EXAMPLE(step, "a step moves w against its gradient, and the next starts from a clean one") {
    Probe *probe = probe_new(1);
    KnOptimizer *optimizer = descent(&probe->module, 0.25);
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    given("y = 0, the loss is the MSE, lr = 0.25, and there is no clipping");
    KnStepResult result = kn_train_step(&probe->module, optimizer, batches, MSE, 0);
    expect_number(result.loss, 1);
    expect_number(result.grad_norm, NAN);
    expect_bool(result.diverged, false);
    expect_tensor(probe->w, scalar(0.5));
    expect_tensor(gradient_of(probe->w), scalar(2));
    given("then a second step");
    int64_t before = live_bytes();
    kn_train_step(&probe->module, optimizer, batches, MSE, 1);
    expect(live_bytes() == before, "something was left in the caller's scope");
    suspect("stale-gradients", scalar(-0.25));
    expect_tensor(probe->w, scalar(0.25));
}

EXAMPLE(step, "clipping comes before the update, and treats all the groups as one") {
    Probe *first = probe_new(3), *second = probe_new(4);
    given("the two are chained, each in a group of its own with lr = 1");
    KnModule *model = kn_sequential_new(KN_MODULES(&first->module, &second->module));
    KnOptimizer *optimizer = descent(&first->module, 1);
    kn_add_sgd_group(optimizer, KN_TENSORS(second->w), 1, (KnSgdOptions){0});
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    given("y = 0, so the MSE has the gradients 96 and 72; max_grad_norm = 1");
    KnRecipe recipe = {.loss = kn_mse_loss, .max_grad_norm = 1};
    KnStepResult result = kn_train_step(model, optimizer, batches, recipe, 0);
    expect_number(result.grad_norm, 120);
    expect_tensor(first->w, scalar(2.2));
    expect_tensor(second->w, scalar(3.4));
}

static double slope_of_8(KnModule *model, KnBatches batches, KnRecipe recipe) {
    (void)batches, (void)recipe;
    kn_backward(kn_mul_scalar(((Probe *)model)->w, 8));
    return 5;
}

EXAMPLE(step, "a recipe's own way to accumulate takes the place of the usual one") {
    Probe *probe = probe_new(1);
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    given("lr = 0.25, and recipe.accumulate gives w a gradient of 8 and returns 5");
    KnRecipe recipe = {.loss = kn_mse_loss, .accumulate = slope_of_8};
    KnOptimizer *optimizer = descent(&probe->module, 0.25);
    hint("accumulate-ignored");
    KnStepResult result = kn_train_step(&probe->module, optimizer, batches, recipe, 0);
    expect_number(result.loss, 5);
    expect_tensor(probe->w, scalar(-1));
}

EXAMPLE(step, "the schedule sets the rate of this very step") {
    Probe *probe = probe_new(1);
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    given("the gradient is 2, lr = 1, and this is step 1 of a warm-up of 8");
    KnRecipe recipe = {.loss = kn_mse_loss, .schedule = {.warmup_steps = 8}};
    kn_train_step(&probe->module, descent(&probe->module, 1), batches, recipe, 1);
    suspect("schedule-too-late", scalar(-1));
    expect_tensor(probe->w, scalar(0.5));
}

EXAMPLE(step, "a model in eval mode starts training, but a frozen part stays frozen") {
    Probe *part = probe_new(1);
    KnModule *model = kn_sequential_new(KN_MODULES(&part->module));
    KnOptimizer *optimizer = descent(model, 0.1);
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    hint("mode-of-a-step");
    kn_train_step(kn_eval(model), optimizer, batches, MSE, 0);
    expect(part->calls[0].training, "a model that was in eval mode ran in eval mode");
    kn_eval(&part->module);
    kn_train_step(model, optimizer, batches, MSE, 1);
    expect(!part->calls[1].training, "a part in eval mode, in a training model, was switched");
}

static KnTensor *root_loss(KnTensor *output, KnTensor *y) {
    return kn_sqrt(kn_mse_loss(output, y));
}

EXAMPLE(step, "a step that diverges leaves the weights alone") {
    Probe *probe = probe_new(1);
    KnOptimizer *optimizer = descent(&probe->module, 0.1);
    hint("nan-reaches-weights");
    const double inputs[] = {NAN, 1e30, 0};
    for (int i = 0; i < 3; i++) {
        forget_given();
        KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), inputs[i])));
        given(i < 2 ? "the loss is the MSE of w * x, where w = 1"
                    : "there is clipping, and the loss is finite but its gradient is not");
        KnRecipe recipe = i < 2 ? MSE : (KnRecipe){.loss = root_loss, .max_grad_norm = 1};
        KnStepResult result = kn_train_step(&probe->module, optimizer, batches, recipe, 0);
        expect_tensor(probe->w, scalar(1));
        expect_bool(result.diverged, true);
    }
}

static KnTensor *root_of_gap(KnTensor *output, KnTensor *y) {
    return kn_sqrt(kn_sub(output, y));
}

EXAMPLE(step, "an infinite norm has diverged too") {
    Probe *probe = probe_new(0);
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    given("the loss is sqrt(w * x), which is 0 with an infinite slope; max_grad_norm = 1");
    KnRecipe recipe = {.loss = root_of_gap, .max_grad_norm = 1};
    hint("infinite-norm-missed");
    KnStepResult result =
        kn_train_step(&probe->module, descent(&probe->module, 0.1), batches, recipe, 0);
    expect_bool(result.diverged, true);
    expect_tensor(probe->w, scalar(0));
}

static KnTensor *infinite_loss(KnTensor *output, KnTensor *y) {
    return kn_add_scalar(kn_mse_loss(output, y), INFINITY);
}

EXAMPLE(step, "a step whose loss diverges still clips, but does not apply the schedule") {
    Probe *probe = probe_new(1);
    KnOptimizer *optimizer = descent(&probe->module, 0.1);
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    given("the loss is infinite, and its gradient is 2; max_grad_norm = 1, with a warm-up of 8");
    KnRecipe recipe = {infinite_loss, .max_grad_norm = 1, .schedule = {.warmup_steps = 8}};
    KnStepResult result = kn_train_step(&probe->module, optimizer, batches, recipe, 0);
    hint("nan-reaches-weights");
    expect_bool(result.diverged, true);
    hint("diverged-too-early");
    expect_number(result.grad_norm, 2);
    expect_tensor(gradient_of(probe->w), scalar(1));
    hint("schedule-after-divergence");
    expect_number(optimizer->lr_scale, 1);
}

EXAMPLE(step, "a negative max_grad_norm is a mistake") {
    KnModule *model = &probe_new(1)->module;
    KnBatches batches = KN_BATCHES(aiming_at_zero("x", floats(KN_SHAPE(1), 1)));
    KnRecipe negative = {.loss = kn_mse_loss, .max_grad_norm = -1};
    hint("negative-limit");
    expect_failure(kn_train_step(model, descent(model, 1), batches, negative, 0), "");
}

TORCH(step, "training", "six steps follow PyTorch's loss curve") {
    KnTrainerOptions run = torch_options();
    KnBatch all = {torch_tensor("x"), torch_tensor("y")};
    int64_t size = run.loader->options.batch_size, rows = size * run.micro_batches;
    int64_t per_epoch = (run.loader->dataset->length + rows - 1) / rows;
    KnTensor *losses = filled(KN_SHAPE(6), KN_FLOAT32, 0);
    for (int step = 0; step < 6; step++) {
        int64_t first = step % per_epoch * rows;
        KnBatches batches =
            KN_BATCHES(rows_of(all, first, first + size), rows_of(all, first + size, first + rows));
        set(losses, step, kn_train_step(run.model, run.optimizer, batches, run.recipe, step).loss);
    }
    expect_torch(losses, "out");
    expect_torch_parameters(run.model, false);
}

SEEDED(step, "w moves by the scheduled rate times the clipped gradient") {
    if (skip_case(20))
        return;
    double w = draw_real(0.5, 2), x = draw_real(0.5, 2), limit = draw_real(0.5, 4);
    int step = draw_int(0, 9);
    Probe *probe = probe_new(w);
    KnBatch batch = aiming_at_zero("x, in both micro-batches", floats(KN_SHAPE(1), x));
    given("y = 0, lr = 0.5, max_grad_norm = %g, at step %d of a cosine over 8", limit, step);
    KnRecipe recipe = {kn_mse_loss, .max_grad_norm = limit, .schedule = {0, 8, 0.1}};
    KnOptimizer *optimizer = descent(&probe->module, 0.5);
    KnStepResult result =
        kn_train_step(&probe->module, optimizer, KN_BATCHES(batch, batch), recipe, step);
    double gradient = 2 * w * x * x, rate = 0.5 * kn_schedule_factor(recipe.schedule, step);
    expect_number(result.grad_norm, gradient);
    expect_tensor(emit("w", probe->w), scalar(w - rate * fmin(gradient, limit)));
}
