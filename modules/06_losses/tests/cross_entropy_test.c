#include "samples.h"

// Logits whose probabilities are 1/8, 2/8 and 5/8.
#define EIGHTHS 0, log(2), log(5)

#define ROW(...) floats(KN_SHAPE(1, KN_COUNT(double, __VA_ARGS__)), __VA_ARGS__)
#define LABELS(...) ints(KN_SHAPE(KN_COUNT(double, __VA_ARGS__)), __VA_ARGS__)

typedef struct {
    KnTensor *logits, *targets;
    int64_t ignore_index;
    float smoothing;
} Batch;

typedef struct {
    KnTensor *losses, *logsumexps, *counted;
} Rows;

static Batch batch_of(KnTensor *logits, KnTensor *targets, float smoothing) {
    return (Batch){logits, targets, KN_IGNORE_INDEX, smoothing};
}

static void show_batch(Batch batch) {
    forget_given();
    shown("logits", batch.logits);
    shown("targets", batch.targets);
    given("ignore_index = %lld, smoothing = %g", (long long)batch.ignore_index, batch.smoothing);
}

// Few rows, since every logit is nudged in turn.
static KnShape draw_rows(void) {
    KnShape rows = draw_shape_or_empty(0, 2);
    for (int d = 0; d < rows.ndim; d++)
        rows.size[d] = rows.size[d] > 3 ? 2 : rows.size[d];
    return rows;
}

static Batch draw_batch(KnShape rows, Layout layout) {
    KnShape shape = rows;
    int64_t classes = shape.size[shape.ndim++] = draw_size();
    Batch batch = {.logits = draw_tensor(.shape = shape, .layout = layout)};
    batch.targets = draw_tensor(.shape = rows, .dtype = KN_INT64, .layout = layout);
    batch.ignore_index = draw_bool() ? KN_IGNORE_INDEX : draw_int(-1, (int)classes);
    batch.smoothing = draw_bool() ? 0 : (float)draw_int(1, 8) / 8;
    for (int64_t r = 0; r < elements(rows); r++) {
        int64_t target = draw_int(0, 3) ? draw_int(0, (int)classes - 1) : batch.ignore_index;
        set(batch.targets, r, (double)target);
    }
    return batch;
}

static int64_t classes_in(Batch batch) {
    return batch.logits->shape.size[batch.logits->shape.ndim - 1];
}

static bool is_ignored(Batch batch, int64_t r) {
    return get(batch.targets, r) == (double)batch.ignore_index;
}

static double defined_logsumexp(Batch batch, int64_t r) {
    double logsumexp = -INFINITY;
    for (int64_t c = 0; c < classes_in(batch); c++) {
        double logit = get(batch.logits, r * classes_in(batch) + c);
        logsumexp = fmax(logsumexp, logit) + log1p(exp(-fabs(logsumexp - logit)));
    }
    return logsumexp;
}

static double q_of(Batch batch, int64_t r, int64_t c) {
    bool is_target = get(batch.targets, r) == (double)c;
    return batch.smoothing / (double)classes_in(batch) + (is_target ? 1.0 - batch.smoothing : 0);
}

static double defined_loss(Batch batch, int64_t r) {
    double loss = 0, logsumexp = defined_logsumexp(batch, r);
    for (int64_t c = 0, classes = classes_in(batch); c < classes; c++)
        loss -= q_of(batch, r, c) * (get(batch.logits, r * classes + c) - logsumexp);
    return is_ignored(batch, r) ? 0 : loss;
}

static KnTensor *defined_losses(Batch batch) {
    KnTensor *losses = filled(batch.targets->shape, KN_FLOAT32, 0);
    for (int64_t r = 0; r < elements(losses->shape); r++)
        set(losses, r, defined_loss(batch, r));
    return losses;
}

// forward

static KnTensor *blank(KnShape shape, KnDType dtype) {
    KnTensor *t = draw_tensor(.shape = shape, .dtype = dtype, .layout = ROW_MAJOR);
    return writable(assign(t, filled(shape, dtype, NAN)));
}

static Rows forward(Batch batch) {
    show_batch(batch);
    KnShape shape = batch.targets->shape;
    Rows rows = {.losses = blank(shape, KN_FLOAT32)};
    rows.logsumexps = blank(shape, KN_FLOAT64);
    rows.counted = blank(shape, KN_FLOAT32);
    kn_cross_entropy_cpu(rows.losses, rows.logsumexps, rows.counted, batch.logits, batch.targets,
                         batch.ignore_index, batch.smoothing);
    return rows;
}

EXAMPLE(forward, "giving the right class 1/8 costs log 8, and giving it 5/8 costs log 1.6") {
    Rows rows = forward(batch_of(floats(KN_SHAPE(2, 3), EIGHTHS, EIGHTHS), LABELS(0, 2), 0));
    expect_tensor(rows.losses, VECTOR(log(8), log(1.6)));
    suspect("shift-not-restored", LISTED(KN_FLOAT64, KN_SHAPE(2), log(1.6), log(1.6)));
    expect_tensor(rows.logsumexps, LISTED(KN_FLOAT64, KN_SHAPE(2), log(8), log(8)));
    expect_tensor(rows.counted, VECTOR(1, 1));
}

EXAMPLE(forward, "an ignored row costs nothing and is not counted, whatever it holds") {
    Batch batch = batch_of(floats(KN_SHAPE(2, 3), NAN, 0, 0, EIGHTHS), LABELS(-100, 0), 0);
    hint("ignored-row-unwritten");
    Rows rows = forward(batch);
    expect_tensor(rows.losses, VECTOR(0, log(8)));
    expect_tensor(rows.counted, VECTOR(0, 1));
    batch = (Batch){floats(KN_SHAPE(2, 3), EIGHTHS, EIGHTHS), LABELS(1, 0), .ignore_index = 0};
    hint("ignore-index-assumed");
    rows = forward(batch);
    expect_tensor(rows.losses, VECTOR(log(4), 0));
    expect_tensor(rows.counted, VECTOR(1, 0));
}

EXAMPLE(forward, "a smoothing of 0.3 over three classes aims at 0.1, 0.1 and 0.8") {
    Rows rows = forward(batch_of(ROW(EIGHTHS), LABELS(2), 0.3f));
    suspect("smoothing-skips-target", VECTOR(0.15 * log(32) + 0.7 * log(1.6)));
    expect_tensor(rows.losses, VECTOR(0.1 * log(8) + 0.1 * log(4) + 0.8 * log(1.6)));
}

EXAMPLE(forward, "large logits lose no accuracy") {
    hint("no-shift");
    Rows rows = forward(batch_of(ROW(10000, -10000), LABELS(1), 0));
    expect_tensor(rows.losses, VECTOR(20000));
    hint("logsumexp-in-float");
    for (int sign = -1; sign <= 1; sign += 2) {
        rows = forward(batch_of(ROW(sign * 1e9, sign * 1e9, sign * 1e9), LABELS(0), 0.3f));
        expect_tensor(rows.losses, VECTOR(log(3)));
        double logsumexp_minus_logit = get(rows.logsumexps, 0) - sign * 1e9;
        expect_number(logsumexp_minus_logit, log(3));
    }
}

EXAMPLE(forward, "smoothing over many large logits loses no accuracy") {
    hint("logits-summed-in-float");
    Rows rows = forward(batch_of(filled(KN_SHAPE(1, 100), KN_FLOAT32, 1e9), LABELS(0), 0.3f));
    expect_tensor(rows.losses, VECTOR(log(100)));
}

EXAMPLE(forward, "a logit of -inf costs nothing unless its class is wanted") {
    KnTensor *logits = floats(KN_SHAPE(2, 3), 1, -INFINITY, 1, 1, -INFINITY, 1);
    hint("zero-times-infinity");
    Rows rows = forward(batch_of(logits, LABELS(0, 1), 0));
    expect_tensor(rows.losses, VECTOR(log(2), INFINITY));
    hint(NULL);
    rows = forward(batch_of(logits, LABELS(0, 1), 0.1f));
    expect_tensor(rows.losses, VECTOR(INFINITY, INFINITY));
    logits = floats(KN_SHAPE(3, 2), -INFINITY, -INFINITY, 1, NAN, 1, INFINITY);
    rows = forward(batch_of(logits, LABELS(0, 0, 0), 0));
    expect_tensor(rows.losses, VECTOR(NAN, NAN, NAN));
}

static void forward_with_target(double target, int64_t ignore_index) {
    KnTensor *logits = counting(KN_SHAPE(3, 7)), *targets = LABELS(0, target, 0);
    KnTensor *losses = blank(KN_SHAPE(3), KN_FLOAT32), *counted = writable(copy_of(losses));
    kn_cross_entropy_cpu(losses, blank(KN_SHAPE(3), KN_FLOAT64), counted, logits, targets,
                         ignore_index, 0);
}

EXAMPLE(forward, "a target must be a class or the ignore index") {
    given("there are 7 classes; the call's arguments are one row's target, and ignore_index");
    hint("target-unchecked");
    expect_failure(forward_with_target(7, -100), "7");
    expect_failure(forward_with_target(-1, -100), "-1");
    expect_failure(forward_with_target(-100, 0), "-100");
    expect_failure(forward_with_target(4294967297, -100), "4294967297");
}

SEEDED(forward, "the forward kernel takes any number of rows and classes") {
    use_device(KN_CPU);
    Batch batch = draw_batch(draw_shape_or_empty(0, 2), ROW_MAJOR);
    Rows rows = forward(batch);
    expect_tensor(emit("losses", rows.losses), defined_losses(batch));
    KnTensor *counted = copy_of(rows.counted), *logsumexps = copy_of(rows.logsumexps);
    for (int64_t r = 0; r < elements(counted->shape); r++) {
        set(counted, r, !is_ignored(batch, r));
        if (!is_ignored(batch, r))
            set(logsumexps, r, defined_logsumexp(batch, r));
    }
    expect_tensor(emit("counted", rows.counted), counted);
    expect_tensor(rows.logsumexps, logsumexps);
}

// backward

static KnTensor *backward_with(Batch batch, KnTensor *grad, KnTensor *logsumexps) {
    show_batch(batch);
    shown("grad", grad);
    KnTensor *out = blank(batch.logits->shape, KN_FLOAT32);
    kn_cross_entropy_backward_cpu(out, grad, shown("logsumexps", logsumexps), batch.logits,
                                  batch.targets, batch.ignore_index, batch.smoothing);
    return out;
}

// An ignored row's logsumexp may be anything.
static KnTensor *backward(Batch batch, KnTensor *grad) {
    KnTensor *logsumexps = filled(grad->shape, KN_FLOAT64, NAN);
    for (int64_t r = 0; r < elements(grad->shape); r++)
        if (!is_ignored(batch, r))
            set(logsumexps, r, defined_logsumexp(batch, r));
    return backward_with(batch, grad, logsumexps);
}

EXAMPLE(backward, "the gradient is the probabilities, less 1 at the target") {
    KnTensor *grad_of_logits = backward(batch_of(ROW(EIGHTHS), LABELS(1), 0), VECTOR(8));
    suspect("grad-ignored", ROW(0.125, -0.75, 0.625));
    suspect("grad-ignored", ROW(1, 1, 5));
    expect_tensor(grad_of_logits, ROW(1, -6, 5));
}

EXAMPLE(backward, "with smoothing, the gradient is the probabilities less 0.1, 0.1 and 0.8") {
    KnTensor *grad_of_logits = backward(batch_of(ROW(EIGHTHS), LABELS(2), 0.3f), VECTOR(1));
    suspect("smoothing-forward-only", ROW(0.125, 0.25, -0.375));
    suspect("smoothing-skips-target", ROW(-0.025, 0.1, -0.075));
    expect_tensor(grad_of_logits, ROW(0.025, 0.15, -0.175));
}

EXAMPLE(backward, "an ignored row gets zeros, whatever it holds and whatever arrives") {
    Batch batch = batch_of(floats(KN_SHAPE(2, 2), 1, 2, NAN, 2), LABELS(-100, -100), 0.5f);
    hint("ignored-row-unwritten");
    KnTensor *grad_of_logits = backward(batch, VECTOR(INFINITY, 1));
    expect_tensor_within(grad_of_logits, floats(KN_SHAPE(2, 2), 0, 0, 0, 0), EXACT);
}

EXAMPLE(backward, "large and infinite logits have accurate gradients") {
    hint("logsumexp-in-float");
    KnTensor *grad_of_logits = backward(batch_of(ROW(1e9, 1e9), LABELS(0), 0), VECTOR(1));
    expect_tensor(grad_of_logits, ROW(-0.5, 0.5));
    hint(NULL);
    grad_of_logits = backward(batch_of(ROW(1, -INFINITY, 1), LABELS(1), 0.3f), VECTOR(1));
    expect_tensor(grad_of_logits, ROW(0.4, -0.8, 0.4));
}

// The slope of a row's loss in logit number i, measured on the definition in float64.
static double measured_slope(Batch batch, int64_t i) {
    double logit = get(batch.logits, i), step = 1e-4;
    set(batch.logits, i, logit + step);
    double above = defined_loss(batch, i / classes_in(batch));
    set(batch.logits, i, logit - step);
    double below = defined_loss(batch, i / classes_in(batch));
    set(batch.logits, i, logit);
    return (above - below) / (2 * step);
}

SEEDED(backward, "the backward kernel gives the slopes of the losses") {
    use_device(KN_CPU);
    Batch batch = draw_batch(draw_rows(), ROW_MAJOR);
    KnTensor *grad = draw_tensor(.shape = batch.targets->shape, .layout = ROW_MAJOR);
    KnTensor *grad_of_logits = emit("grad", backward(batch, grad));
    KnTensor *want = copy_of(batch.logits);
    batch.logits = assign(filled(want->shape, KN_FLOAT64, 0), batch.logits);
    for (int64_t i = 0; i < elements(want->shape); i++)
        set(want, i, get(grad, i / classes_in(batch)) * measured_slope(batch, i));
    expect_tensor(grad_of_logits, want);
}

// cross_entropy

static KnCrossEntropyOptions options_of(int reduction, int64_t ignore_index, double smoothing) {
    KnCrossEntropyOptions options = KN_CROSS_ENTROPY_DEFAULTS;
    options.reduction = (KnReduction)reduction;
    options.ignore_index = ignore_index;
    options.label_smoothing = (float)smoothing;
    return options;
}

EXAMPLE(cross_entropy, "the mean is over the rows that are not ignored") {
    KnShape shape = KN_SHAPE(3, 3);
    KnTensor *logits = leaf(shown("logits", floats(shape, EIGHTHS, EIGHTHS, EIGHTHS)));
    KnTensor *loss = kn_cross_entropy(logits, shown("targets", LABELS(0, -100, 1)));
    suspect("mean-over-all-rows", scalar(log(32) / 3));
    suspect("default-is-not-mean", scalar(log(32)));
    expect_tensor(loss, scalar(log(32) / 2));
    hint("rows-share-one-gradient");
    backward_from(loss, scalar(16));
    hint(NULL);
    suspect("mean-forward-only", floats(shape, -14, 4, 10, 0, 0, 0, 2, -12, 10));
    expect_tensor(gradient_of(logits), floats(shape, -7, 2, 5, 0, 0, 0, 1, -6, 5));
}

EXAMPLE(cross_entropy,
        "the classes are last, and the arguments and the gradient may be transposed") {
    KnShape shape = KN_SHAPE(2, 2);
    KnTensor *logits = shown("logits", column_major(floats(shape, 0, log(3), log(4), 0)));
    hint("not-made-contiguous");
    KnTensor *loss = kn_cross_entropy(leaf(logits), shown("targets", LABELS(0, 1)));
    expect_tensor(loss, scalar(log(20) / 2));
    backward_from(loss, scalar(2));
    expect_tensor(gradient_of(logits), floats(shape, -0.75, 0.75, 0.8, -0.8));
    forget_given();
    logits = shown("logits", floats(KN_SHAPE(2, 2, 3), EIGHTHS, EIGHTHS, EIGHTHS, EIGHTHS));
    KnTensor *targets = shown("targets", column_major(ints(shape, 0, 1, 2, 0)));
    KnCrossEntropyOptions options = options_of(shown_reduction(KN_REDUCTION_NONE), -100, 0);
    KnTensor *losses = kn_cross_entropy_with(leaf(logits), targets, options);
    expect_tensor(losses, floats(shape, log(8), log(4), log(1.6), log(8)));
    backward_from(losses, column_major(floats(shape, 8, 16, 24, 32)));
    expect_tensor(gradient_of(logits),
                  floats(logits->shape, -7, 2, 5, 2, -12, 10, 3, 6, -9, -28, 8, 20));
}

EXAMPLE(cross_entropy, "the op is one node, and its gradient the only large tensor") {
    KnTensor *logits = leaf(filled(LARGE, KN_FLOAT32, 1));
    KnTensor *targets = filled(KN_SHAPE(LARGE.size[0]), KN_INT64, 0);
    given("the logits are contiguous, of shape (64, 64)");
    hint("not-fused");
    int64_t start = allocated_bytes();
    KnTensor *loss = kn_cross_entropy(logits, targets);
    expect(loss->node && loss->node->inputs[0].leaf == logits,
           "the loss should have a node that leads straight to the logits");
    int64_t tensors_made_by_forward = large_tensors_in(allocated_bytes() - start);
    expect_int(tensors_made_by_forward, 0);
    start = allocated_bytes();
    kn_backward(loss);
    int64_t tensors_made_by_backward = large_tensors_in(allocated_bytes() - start);
    expect_int(tensors_made_by_backward, 1);
}

EXAMPLE(cross_entropy, "each row leaves only its logsumexp behind") {
    enum { ROWS = 4096 };
    KnTensor *logits = leaf(filled(KN_SHAPE(ROWS, 1), KN_FLOAT32, 1));
    KnTensor *targets = filled(KN_SHAPE(ROWS), KN_INT64, 0);
    given("there are %d rows, and both arguments are contiguous", ROWS);
    hint("rows-kept");
    int64_t start = live_bytes();
    kn_cross_entropy(logits, targets);
    int64_t bytes_per_row = (live_bytes() - start) / ROWS;
    expect(bytes_per_row <= 8, "%lld bytes a row are still alive, and a logsumexp takes 8",
           (long long)bytes_per_row);
}

EXAMPLE(cross_entropy, "the number of rows counted stays on the device") {
    use_device(KN_GUARDED);
    KnTensor *logits = leaf(shown("logits", counting(KN_SHAPE(3, 2))));
    KnTensor *targets = shown("targets", LABELS(0, -100, 1)), *upstream = scalar(1);
    int64_t start = kn_device_reads();
    KnTensor *loss = kn_cross_entropy(logits, targets);
    int64_t copies_to_the_cpu_in_the_op = kn_device_reads() - start;
    hint("count-read-back");
    expect_int(copies_to_the_cpu_in_the_op, 0);
    bool saved = false;
    for (int i = 0; loss->node && i < loss->node->n_saved; i++) {
        const KnTensor *t = kn_saved(loss->node, i);
        saved |= t && elements(t->shape) == 1 && t->device == KN_GUARDED;
    }
    expect(saved, "the node saves no tensor of one element on the logits' device");
    hint("rule-reads-back");
    start = kn_device_reads();
    kn_backward_with(loss, upstream);
    int64_t copies_to_the_cpu_in_the_rule = kn_device_reads() - start;
    expect_int(copies_to_the_cpu_in_the_rule, 0);
}

EXAMPLE(cross_entropy, "there must be one int64 target for each row of float32 logits") {
    KnTensor *logits = shown("logits", counting(KN_SHAPE(2, 3)));
    hint("rows-unchecked");
    expect_failure(kn_cross_entropy(logits, ints(KN_SHAPE(2, 1), 0, 1)), "(2, 1)");
    expect_failure(kn_cross_entropy(logits, ints(KN_SHAPE(1), 0)), "(1)");
    expect_failure(kn_cross_entropy(logits, ints(KN_SHAPE(3), 0, 1, 1)), "(3)");
    expect_failure(kn_cross_entropy(logits, floats(KN_SHAPE(2), 0, 1)), "float32");
    expect_failure(kn_cross_entropy(ints(KN_SHAPE(2), 1, 2), ints(KN_SCALAR, 0)), "int64");
    expect_failure(kn_cross_entropy(scalar(1), ints(KN_SCALAR, 0)), "");
    expect_failure(kn_cross_entropy(counting(KN_SHAPE(0)), ints(KN_SCALAR, -100)), "");
    expect_failure(kn_cross_entropy(logits, ints(KN_SHAPE(2), 0, 12)), "12");
}

EXAMPLE(cross_entropy, "options that make no sense are refused") {
    KnTensor *logits = counting(KN_SHAPE(2, 3)), *targets = LABELS(0, 1);
    KnCrossEntropyOptions not_from_defaults = {.label_smoothing = 0.1f};
    KnCrossEntropyOptions batchmean = options_of(KN_REDUCTION_BATCHMEAN, -100, 0);
    KnCrossEntropyOptions unknown_reduction = options_of(7, -100, 0);
    KnCrossEntropyOptions negative_smoothing = options_of(KN_REDUCTION_MEAN, -100, -0.1);
    KnCrossEntropyOptions smoothing_above_1 = options_of(KN_REDUCTION_MEAN, -100, 1.5);
    KnCrossEntropyOptions nan_smoothing = options_of(KN_REDUCTION_MEAN, -100, NAN);
    hint("options-unchecked");
    expect_failure(kn_cross_entropy_with(logits, targets, not_from_defaults), "");
    expect_failure(kn_cross_entropy_with(logits, targets, batchmean), "");
    expect_failure(kn_cross_entropy_with(logits, targets, unknown_reduction), "");
    expect_failure(kn_cross_entropy_with(logits, targets, negative_smoothing), "");
    expect_failure(kn_cross_entropy_with(logits, targets, smoothing_above_1), "");
    expect_failure(kn_cross_entropy_with(logits, targets, nan_smoothing), "");
}

TORCH(cross_entropy, "cross_entropy", "cross-entropy and its gradient match PyTorch") {
    KnTensor *logits = torch_leaf("logits"), *targets = torch_input("targets");
    KnCrossEntropyOptions options =
        options_of(shown_reduction(torch_int("reduction")), torch_int("ignore_index"),
                   torch_number("label_smoothing"));
    expect_torch_gradients(kn_cross_entropy_with(logits, targets, options));
}

typedef struct {
    KnTensor *targets;
    KnCrossEntropyOptions options;
} Call;

static KnTensor *apply(KnTensors inputs, void *context) {
    const Call *call = context;
    return kn_cross_entropy_with(inputs.at[0], call->targets, call->options);
}

SEEDED(cross_entropy, "cross-entropy takes any layout and options") {
    Batch batch = draw_batch(draw_rows(), NO_REPEATS);
    show_batch(batch);
    KnReduction reduction = shown_reduction(draw_int(0, 2));
    Call call = {batch.targets, options_of(reduction, batch.ignore_index, batch.smoothing)};
    int64_t count = 0;
    for (int64_t r = 0; r < elements(batch.targets->shape); r++)
        count += !is_ignored(batch, r);
    KnTensor *loss = apply(KN_TENSORS(batch.logits), &call);
    expect_tensor(loss, reduced(defined_losses(batch), reduction, count));
    if (count > 0 || reduction != KN_REDUCTION_MEAN) // a NaN has no slope to measure
        expect_gradients(apply, KN_TENSORS(batch.logits), &call);
}
