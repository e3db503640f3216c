#include "runs.h"

// average

EXAMPLE(average, "each value counts by its weight") {
    given("add 1 with weight 3, then 5 with weight 1");
    KnAverage average = {0};
    kn_average_add(&average, 1, 3);
    kn_average_add(&average, 5, 1);
    suspect_number("unweighted-mean", 3);
    expect_number(kn_average_value(average), 2);
    expect_number(average.weight, 4);
}

EXAMPLE(average, "a weight of 0 changes nothing") {
    KnAverage average = {0};
    given("nothing is added yet");
    expect_number(kn_average_value(average), NAN);
    given("add 2 with weight 1, then NaN with weight 0");
    kn_average_add(&average, 2, 1);
    kn_average_add(&average, NAN, 0);
    suspect_number("nan-times-zero", NAN);
    expect_number(kn_average_value(average), 2);
}

EXAMPLE(average, "a batch weighs as much as it has targets") {
    KnTensor *tokens = shown("tokens", ints(KN_SHAPE(2, 3), 4, 0, PAD, -1, 1, PAD));
    KnTensor *prices = shown("prices", floats(KN_SHAPE(2, 2), 1, -100, 0, 3));
    suspect_number("padding-counted", 6);
    expect_int(kn_count_targets(tokens), 4);
    expect_int(kn_count_targets(prices), 4);
}

EXAMPLE(average, "elements that lie in order on the CPU are not copied") {
    KnTensor *t = shown("t", kn_raw_slice(counting(KN_SHAPE(5)), 0, 2, KN_END, 1));
    expect(kn_cpu_elements(t) == kn_data(t), "kn_cpu_elements(t) should be t's own memory");
}

SEEDED(average, "targets are read and counted in any layout, on any device") {
    KnTensor *y = shown("y", draw_targets(draw_shape_or_empty(0, 3), 5));
    const int64_t *array = kn_cpu_elements(y);
    int64_t count = 0;
    KnAverage average = {0};
    for (int64_t i = 0; i < elements(y->shape); i++) {
        expect_int(array[i], (int64_t)get(y, i));
        count += get(y, i) != PAD;
        kn_average_add(&average, (double)i, 0.5);
    }
    int64_t before = live_bytes();
    expect_int(kn_count_targets(y), count);
    expect(live_bytes() == before, "kn_count_targets left something in its caller's scope");
    emit_number("count", (double)kn_count_targets(y));
    given("the values 0, 1, 2, ... are added, one for each element, each with weight 0.5");
    int64_t n = elements(y->shape);
    expect_number(kn_average_value(average), n ? (double)(n - 1) / 2 : NAN);
}

// accuracy

EXAMPLE(accuracy, "the guess is the largest logit, and the first of a tie") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(4, 2), 1, 3, 2, 0, -1, -4, 5, 5));
    KnTensor *targets = shown("targets", ints(KN_SHAPE(4), 1, 1, 0, 0));
    expect_number(kn_accuracy(logits, targets), 0.75);
}

EXAMPLE(accuracy, "padding is neither right nor wrong") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(1, 4, 2), 1, 3, 2, 0, 0, 1, 0, 1));
    KnTensor *targets = shown("targets", ints(KN_SHAPE(1, 4), 1, 1, PAD, PAD));
    suspect_number("padding-is-wrong", 0.25);
    expect_number(kn_accuracy(logits, targets), 0.5);
}

EXAMPLE(accuracy, "a confusion matrix has a row for each target and a column for each guess") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(3, 2), 0, 1, 0, 1, 0, 1));
    KnTensor *targets = shown("targets", ints(KN_SHAPE(3), 0, 0, 1));
    KnTensor *matrix = writable(filled(KN_SHAPE(2, 2), KN_INT64, 0));
    kn_confusion_add(matrix, logits, targets);
    suspect("confusion-transposed", ints(KN_SHAPE(2, 2), 0, 0, 2, 1));
    expect_tensor(matrix, ints(KN_SHAPE(2, 2), 0, 2, 0, 1));
}

EXAMPLE(accuracy, "the targets and the matrix must fit the logits") {
    KnTensor *logits = shown("logits", counting(KN_SHAPE(2, 3)));
    KnTensor *matrix = writable(filled(KN_SHAPE(3, 3), KN_INT64, 0));
    KnTensor *targets = ints(KN_SHAPE(2), 0, 1);
    expect_failure(kn_accuracy(logits, ints(KN_SHAPE(2, 1), 0, 1)), "(2, 1)");
    expect_failure(kn_accuracy(logits, floats(KN_SHAPE(2), 0, 0)), "");
    expect_failure(kn_accuracy(logits, ints(KN_SHAPE(2), 0, 3)), "3");
    expect_failure(kn_accuracy(logits, ints(KN_SHAPE(2), 7, 0)), "7");
    expect_failure(kn_accuracy(scalar(1), ints(KN_SCALAR, 0)), "");
    expect_failure(kn_accuracy(counting(KN_SHAPE(2, 0)), targets), "");
    expect_failure(kn_confusion_add(matrix, logits, ints(KN_SHAPE(2), 0, -1)), "-1");
    expect_failure(kn_confusion_add(filled(KN_SHAPE(4, 4), KN_INT64, 0), logits, targets), "");
    expect_failure(kn_confusion_add(filled(KN_SHAPE(3, 3), KN_FLOAT64, 0), logits, targets), "");
    KnTensor *not_on_cpu = kn_raw_to(matrix, KN_GUARDED);
    expect_failure(kn_confusion_add(not_on_cpu, logits, targets), "");
}

TORCH(accuracy, "batch", "accuracy matches PyTorch") {
    KnTensor *logits = shown("logits", kn_forward(torch_network(), torch_tensor("x")));
    KnTensor *targets = torch_input("y");
    expect_number(kn_accuracy(logits, targets), torch_number("out_accuracy"));
}

SEEDED(accuracy, "each target adds to one cell, and the accuracy is the diagonal's share") {
    KnShape rows = draw_shape_or_empty(0, 2), shape = rows;
    int64_t classes = shape.size[shape.ndim++] = draw_int(1, 4);
    KnTensor *logits = shown("logits", draw_tensor(.shape = shape));
    KnTensor *targets = shown("targets", draw_targets(rows, classes));
    KnTensor *guesses = kn_argmax(logits, -1, false);
    use_device(KN_CPU);
    KnTensor *matrix = shown("matrix", writable(draw_tensor(.shape = KN_SHAPE(classes, classes),
                                                            KN_INT64, 0, 9, NO_REPEATS)));
    KnTensor *want = copy_of(matrix);
    double right = 0, counted = 0;
    for (int64_t i = 0; i < elements(rows); i++) {
        if (get(targets, i) == PAD)
            continue;
        int64_t cell = (int64_t)get(targets, i) * classes + (int64_t)get(guesses, i);
        set(want, cell, get(want, cell) + 1);
        right += cell % (classes + 1) == 0;
        counted++;
    }
    int64_t before = live_bytes();
    expect_number(kn_accuracy(logits, targets), counted > 0 ? right / counted : NAN);
    kn_confusion_add(matrix, logits, targets);
    expect(live_bytes() == before, "something was left in the caller's scope");
    expect_tensor(emit("matrix", matrix), want);
}

// evaluate

EXAMPLE(evaluate, "a short last batch counts for less") {
    Probe *probe = probe_new(1);
    KnTensor *x = shown("x", floats(KN_SHAPE(3), 1, 1, 4));
    KnLoader *loader = loader_of(x, shown("y", floats(KN_SHAPE(3), 0, 0, 0)), 2);
    given("the loss is the MSE, and accuracy is not asked for");
    KnEvaluation result = kn_evaluate(&probe->module, loader, (KnEvalOptions){.loss = kn_mse_loss});
    suspect_number("mean-of-means", 8.5);
    expect_number(result.loss, 6);
    expect_number(result.accuracy, NAN);
    expect_int(result.count, 3);
}

EXAMPLE(evaluate, "the model runs in eval mode with recording off") {
    Probe *probe = probe_new(1);
    KnTrainerOptions run = probe_options(probe, 2, 2);
    KnEvaluation result = kn_evaluate(run.model, run.loader, (KnEvalOptions){0});
    expect_int(probe->n_calls, 1);
    hint("both-switches");
    expect(!probe->calls[0].training, "the model ran in training mode");
    expect(!probe->calls[0].recording, "the model ran with recording on");
    hint(NULL);
    given("no loss is asked for");
    expect_number(result.loss, NAN);
}

EXAMPLE(evaluate, "recording and each module's mode are put back") {
    Probe *probe = probe_new(1);
    KnModule *frozen = kn_eval(kn_dropout_new(0.5F));
    KnModule *model = kn_sequential_new(KN_MODULES(&probe->module, frozen));
    KnLoader *loader = probe_options(probe, 2, 2).loader;
    given("the model is in training mode, but for one child, `frozen`");
    hint("modes-not-restored");
    kn_evaluate(model, loader, (KnEvalOptions){0});
    expect_bool(kn_is_grad_enabled(), true);
    expect_bool(model->training, true);
    expect_bool(probe->module.training, true);
    expect_bool(frozen->training, false);
    given("then it is evaluated again, in eval mode and with recording off");
    kn_set_grad_enabled(false);
    kn_evaluate(kn_eval(model), loader, (KnEvalOptions){0});
    expect_bool(kn_is_grad_enabled(), false);
    expect_bool(model->training, false);
}

EXAMPLE(evaluate, "it reads epoch 0 from the start, and leaves the loader where it was") {
    Probe *probe = probe_new(1);
    KnLoader *loader = probe_options(probe, 12, 3).loader;
    loader = kn_loader(loader->dataset, (KnLoaderOptions){.batch_size = 3, .shuffle = true});
    given("the loader shuffles, and stands at batch 1 of epoch 5");
    kn_loader_seek(loader, (KnPosition){5, 1});
    hint("evaluation-moves-loader");
    KnEvaluation result = kn_evaluate(&probe->module, loader, (KnEvalOptions){0});
    expect_int(result.count, 12);
    expect_int(loader->position.epoch, 5);
    expect_int(loader->position.batch, 1);
    for (int b = 0; b < 4; b++)
        expect(probe->calls[b].first == get(kn_batch_at(loader, (KnPosition){0, b}).x, 0),
               "call %d of the model did not get batch %d of epoch 0", b, b);
}

EXAMPLE(evaluate, "each batch is freed before the next") {
    Probe *probe = probe_new(1);
    KnLoader *loader = probe_options(probe, 8, 2).loader;
    kn_batch_at(loader, (KnPosition){0, 0});
    hint("batches-pile-up");
    int64_t before = live_bytes();
    kn_evaluate(&probe->module, loader, (KnEvalOptions){.loss = kn_mse_loss});
    int64_t bytes_gained_per_batch = probe->calls[3].live_bytes - probe->calls[2].live_bytes;
    expect_int(bytes_gained_per_batch, 0);
    expect(live_bytes() == before, "kn_evaluate left something in its caller's scope");
}

EXAMPLE(evaluate, "max_batches may not be negative") {
    KnTrainerOptions run = probe_options(probe_new(1), 2, 2);
    expect_failure(kn_evaluate(run.model, run.loader, (KnEvalOptions){.max_batches = -1}), "");
}

TORCH(evaluate, "batch", "batches of 3 give PyTorch's result for all the examples at once") {
    KnTensor *x = torch_tensor("x");
    KnLoader *loader = loader_of(x, torch_input("y"), 3);
    KnEvalOptions options = {.loss = kn_cross_entropy, .accuracy = true};
    KnEvaluation result = kn_evaluate(torch_network(), loader, options);
    expect_number(result.loss, torch_number("out_loss"));
    expect_number(result.accuracy, torch_number("out_accuracy"));
}

SEEDED(evaluate, "the batch size makes no difference") {
    if (skip_case(20))
        return;
    int64_t n = draw_int(0, 6), size = draw_int(1, 4), limit = draw_int(0, 3);
    KnTensor *x = shown("x", draw_tensor(.shape = KN_SHAPE(n, 2, 3)));
    KnTensor *y = shown("y", draw_targets(KN_SHAPE(n, 2), 3));
    KnTensor *confusion = kn_full(KN_SHAPE(3, 3), 1, KN_INT64, KN_CPU);
    KnTensor *want = kn_raw_clone(confusion);
    given("max_batches = %lld, and the confusion matrix starts as ones", (long long)limit);
    KnEvalOptions options = {kn_cross_entropy, true, confusion, limit};
    KnEvaluation result = kn_evaluate(&probe_new(1)->module, loader_of(x, y, size), options);
    x = kn_raw_slice(x, 0, 0, limit ? limit * size : n, 1);
    y = kn_raw_slice(y, 0, 0, limit ? limit * size : n, 1);
    expect_int(result.count, kn_count_targets(y));
    expect_number(result.loss, kn_item(kn_cross_entropy(x, y)));
    expect_number(result.accuracy, kn_accuracy(x, y));
    kn_confusion_add(want, x, y);
    expect_tensor(emit("confusion", confusion), want);
    emit_number("loss", result.loss);
}
