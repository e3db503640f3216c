#include "samples.h"

static KnTensor *two(double first, double second) {
    return floats(KN_SHAPE(2), first, second);
}

// The weights [1, 1], with the gradient [0.5, -2].
static KnTensor *starting_weights(void) {
    return with_grad(parameter(two(1, 1)), two(0.5, -2));
}

// A step whose learning rate is off by a part in a thousand must not pass.
#define TIGHT ((Tolerance){5e-6, 5e-6})

// Steps with each row of the case's "grads", and compares with the same row of "out".
static void expect_torch_steps(KnOptimizer *optimizer, KnTensor *weights) {
    KnTensor *grads = torch_tensor("grads"), *out = torch_tensor("out");
    for (int step = 0; step < grads->shape.size[0]; step++) {
        KnTensor *grad = copy_of(kn_raw_select(grads, 0, step));
        with_grad(weights, shown(kn_scope_format("grad on step %d", step + 1), grad));
        kn_step(optimizer);
        expect_tensor_within(weights, kn_raw_select(out, 0, step), TIGHT);
    }
}

static KnTensor *torch_weights(void) {
    return parameter(shown("weights at the start", torch_tensor("weights")));
}

static void expect_lean_steps(KnOptimizer *optimizer, const KnTensor *weights) {
    kn_step(optimizer);
    int64_t allocations = kn_memory_stats().allocations, version = weights->storage->version;
    kn_step(optimizer);
    int64_t allocations_in_second_step = kn_memory_stats().allocations - allocations;
    int64_t launches_that_wrote_the_weights = weights->storage->version - version;
    hint("not-fused");
    expect_int(allocations_in_second_step, 0);
    hint("kernel-called-directly");
    expect_int(launches_that_wrote_the_weights, 1);
    hint(NULL);
}

static void restore(KnOptimizer *to, KnOptimizer *from) {
    const KnDict *fresh = kn_optimizer_state(to), *saved = kn_optimizer_state(from);
    expect_text(names_in(fresh), names_in(saved));
    for (int i = 0; i < fresh->count; i++)
        kn_copy(fresh->entries[i].value, saved->entries[i].value);
}

// Gives two runs the same drawn gradients, or the same lack of one.
static void draw_gradients(KnTensor **run, KnTensor **twin) {
    for (int i = 0; i < 2; i++) {
        with_grad(run[i], draw_int(0, 3) ? draw_flat(run[i]->shape) : NULL);
        with_grad(twin[i], run[i]->grad);
    }
}

// Two groups of one parameter each, with different settings.
typedef KnOptimizer *Maker(KnTensor *first, KnTensor *second);

static void expect_exact_resume(Maker *make) {
    KnTensor *weights[2], *resumed_weights[2];
    draw_parameters(weights, 2);
    for (int i = 0; i < 2; i++)
        resumed_weights[i] = parameter(copy_of(weights[i]));
    KnOptimizer *original = make(weights[0], weights[1]);
    KnOptimizer *resumed = make(resumed_weights[0], resumed_weights[1]);
    int before = draw_int(0, 3);
    given("before step %d, weights and state are copied to a new optimizer; both take 2 steps",
          before + 1);
    for (int step = 0; step < before; step++) {
        draw_gradients(weights, resumed_weights);
        kn_step(original);
    }
    restore(resumed, original);
    for (int i = 0; i < 2; i++)
        assign(resumed_weights[i], weights[i]);
    for (int step = 0; step < 2; step++) {
        draw_gradients(weights, resumed_weights);
        kn_step(original);
        kn_step(resumed);
    }
    hint("state-outside-the-dict");
    for (int i = 0; i < 2; i++)
        expect_tensor_within(resumed_weights[i], weights[i], EXACT);
}

// sgd

EXAMPLE(sgd, "a step goes against the gradient, by the learning rate") {
    KnTensor *weights = starting_weights();
    given("lr = 0.1, grad = [0.5, -2.0], weights start at [1.0, 1.0]");
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(weights), 0.1, (KnSgdOptions){0});
    kn_step(optimizer);
    suspect("uphill", two(1.05, 0.8));
    expect_tensor(weights, two(0.95, 1.2));
    expect_text(names_in(kn_optimizer_state(optimizer)), "0.step");
}

EXAMPLE(sgd, "with momentum, a steady gradient makes the steps grow") {
    KnTensor *weights = starting_weights();
    given("lr = 0.1, momentum = 0.9, grad = [0.5, -2.0], weights start at [1.0, 1.0]");
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(weights), 0.1, (KnSgdOptions){.momentum = 0.9});
    kn_step(optimizer);
    suspect("momentum-averages", two(0.995, 1.02));
    expect_tensor(weights, two(0.95, 1.2));
    given("then a second step with the same gradient");
    kn_step(optimizer);
    expect_tensor(weights, two(0.855, 1.58));
    const KnDict *state = kn_optimizer_state(optimizer);
    expect_text(names_in(state), "0.step 0.momentum_buffer");
    suspect("lr-in-buffer", two(0.095, -0.38));
    expect_tensor(entry(state, "0.momentum_buffer"), two(0.95, -3.8));
}

EXAMPLE(sgd, "Nesterov's step looks ahead with the new buffer") {
    KnTensor *weights = starting_weights();
    given("lr = 0.1, momentum = 0.9, nesterov, grad = [0.5, -2.0], weights start at [1.0, 1.0]");
    kn_step(kn_sgd(KN_TENSORS(weights), 0.1, (KnSgdOptions){.momentum = 0.9, .nesterov = true}));
    suspect("nesterov-old-buffer", two(0.95, 1.2));
    expect_tensor(weights, two(0.905, 1.38));
}

EXAMPLE(sgd, "weight decay joins the gradient before momentum does") {
    KnTensor *weights = with_grad(parameter(two(1, -2)), two(0, 0));
    given("lr = 0.1, momentum = 0.9, weight_decay = 0.5, grad = [0, 0], weights start at [1, -2]");
    KnOptimizer *optimizer =
        kn_sgd(KN_TENSORS(weights), 0.1, (KnSgdOptions){.momentum = 0.9, .weight_decay = 0.5});
    kn_step(optimizer);
    expect_tensor(weights, two(0.95, -1.9));
    given("then a second step");
    kn_step(optimizer);
    suspect("decay-after-momentum", two(0.9025, -1.805));
    expect_tensor(weights, two(0.8575, -1.715));
}

EXAMPLE(sgd, "an update is one launch, and allocates nothing") {
    KnTensor *weights = starting_weights();
    KnSgdOptions options = {.momentum = 0.9, .weight_decay = 0.1, .nesterov = true};
    expect_lean_steps(kn_sgd(KN_TENSORS(weights), 0.1, options), weights);
}

EXAMPLE(sgd, "it finds the bottom of a bowl") {
    KnTensor *w = parameter(two(0, 0));
    given("loss = sum((w - [3, -1])^2), lr = 0.25, momentum = 0.1, 20 steps from [0, 0]");
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(w), 0.25, (KnSgdOptions){.momentum = 0.1});
    for (int step = 0; step < 20; step++) {
        KnScope scope = kn_scope_open();
        kn_zero_grad(optimizer);
        kn_backward(kn_sum(kn_pow(kn_sub(w, two(3, -1)), 2), KN_ALL_DIMS, false));
        kn_step(optimizer);
        kn_scope_close(scope);
    }
    expect_tensor(w, two(3, -1));
}

static void sgd_with(double momentum, double weight_decay, bool nesterov) {
    given("momentum = %g, weight_decay = %g, nesterov = %d", momentum, weight_decay, nesterov);
    KnSgdOptions options = {momentum, weight_decay, nesterov};
    KnTensor *w = starting_weights();
    expect_failure(kn_add_sgd_group(kn_optimizer_new(), KN_TENSORS(w), 0.1, options), "");
    expect_failure(kn_sgd(KN_TENSORS(w), 0.1, options), "");
    forget_given();
}

EXAMPLE(sgd, "settings out of range are refused") {
    sgd_with(-0.5, 0, false);
    sgd_with(1, 0, false);
    sgd_with(NAN, 0, false);
    sgd_with(0, -0.5, false);
    sgd_with(0, INFINITY, false);
    sgd_with(0, NAN, false);
    sgd_with(0, 0, true);
}

TORCH(sgd, "sgd", "SGD matches PyTorch step by step") {
    KnTensor *weights = torch_weights();
    KnSgdOptions options = {torch_number("momentum"), torch_number("weight_decay"),
                            torch_int("nesterov")};
    expect_torch_steps(kn_sgd(KN_TENSORS(weights), torch_number("lr"), options), weights);
}

SEEDED(sgd, "the kernel applies the formula to every element") {
    use_device(KN_CPU);
    KnShape shape = draw_parameter_shape();
    double lr = draw_real(0.01, 0.5), momentum = draw_int(0, 2) ? draw_real(0.1, 0.99) : 0;
    double decay = draw_bool() ? draw_real(0.01, 0.5) : 0;
    bool nesterov = momentum > 0 && draw_bool();
    given("lr = %g, momentum = %g, weight_decay = %g, nesterov = %d", lr, momentum, decay,
          nesterov);
    KnTensor *w = shown("w", draw_flat(shape)), *grad = shown("grad", draw_flat(shape));
    KnTensor *buffer = momentum > 0 ? writable(shown("buffer", draw_flat(shape))) : NULL;
    KnTensor *want_w = copy_of(w), *want_buffer = copy_of(w);
    for (int64_t i = 0; i < elements(shape); i++) {
        double g = get(grad, i) + decay * get(w, i);
        double b = g + (buffer ? momentum * get(buffer, i) : 0);
        set(want_buffer, i, b);
        set(want_w, i, get(w, i) - lr * (nesterov ? g + momentum * b : b));
    }
    kn_sgd_cpu(writable(w), buffer, grad, lr, (KnSgdOptions){momentum, decay, nesterov});
    expect_tensor_within(w, want_w, TIGHT);
    if (buffer)
        expect_tensor_within(buffer, want_buffer, TIGHT);
    emit_tolerance(TIGHT);
    emit("w", w);
}

static KnOptimizer *two_sgd_groups(KnTensor *first, KnTensor *second) {
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(first), 0.1, (KnSgdOptions){.momentum = 0.9});
    kn_add_sgd_group(optimizer, KN_TENSORS(second), 0.2, (KnSgdOptions){0.5, 0.1, true});
    return optimizer;
}

SEEDED(sgd, "a restored optimizer continues bit for bit") {
    expect_exact_resume(two_sgd_groups);
}

EXAMPLE(sgd, "with a learning rate of 0, the buffer still takes the gradient in") {
    given("lr = 0, momentum = 0.5, one step with grad = [0.5, -2.0]");
    KnSgdOptions options = {.momentum = 0.5};
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(starting_weights()), 0, options);
    hint("zero-rate-skipped");
    kn_step(optimizer);
    expect_tensor(entry(kn_optimizer_state(optimizer), "0.momentum_buffer"), two(0.5, -2));
}

// adam

EXAMPLE(adam, "the first step moves each weight by the learning rate") {
    KnTensor *weights = starting_weights();
    given("lr = 0.1, grad = [0.5, -2.0], weights start at [1.0, 1.0]");
    kn_step(kn_adam(KN_TENSORS(weights), 0.1, KN_ADAM_DEFAULTS));
    suspect("no-bias-correction", two(0.6838, 1.3162));
    suspect("one-average-corrected", two(-2.1623, 4.1623));
    suspect("one-average-corrected", two(0.99, 1.01));
    suspect("correction-outside-root", two(0.99684, 1.00316));
    expect_tensor(weights, two(0.9, 1.1));
}

EXAMPLE(adam, "the stored averages are the uncorrected ones") {
    given("beta1 = 0.9, beta2 = 0.999, one step with grad = [0.5, -2.0]");
    KnOptimizer *optimizer = kn_adam(KN_TENSORS(starting_weights()), 0.1, KN_ADAM_DEFAULTS);
    kn_step(optimizer);
    const KnDict *state = kn_optimizer_state(optimizer);
    expect_text(names_in(state), "0.step 0.exp_avg 0.exp_avg_sq");
    suspect("correction-stored", two(0.5, -2));
    expect_tensor(entry(state, "0.exp_avg"), two(0.05, -0.2));
    suspect("correction-stored", two(0.25, 4));
    expect_tensor_within(entry(state, "0.exp_avg_sq"), two(0.00025, 0.004), TIGHT);
}

EXAMPLE(adam, "under a steady gradient, every step has that size") {
    KnTensor *weights = starting_weights();
    given("lr = 0.1, grad = [0.5, -2.0] twice, weights start at [1.0, 1.0]");
    KnOptimizer *optimizer = kn_adam(KN_TENSORS(weights), 0.1, KN_ADAM_DEFAULTS);
    kn_step(optimizer);
    kn_step(optimizer);
    suspect("correction-ignores-step", two(0.76562, 1.23438));
    expect_tensor(weights, two(0.8, 1.2));
}

EXAMPLE(adam, "a gradient as small as eps gets half a step, and 0 gets none") {
    KnTensor *weights = with_grad(parameter(two(1, 1)), two(1e-8, 0));
    given("lr = 0.1, eps = 1e-8, grad = [1e-8, 0], weights start at [1.0, 1.0]");
    kn_step(kn_adam(KN_TENSORS(weights), 0.1, KN_ADAM_DEFAULTS));
    hint("eps-misplaced");
    expect_tensor(weights, two(0.95, 1));
}

EXAMPLE(adam, "a beta2 very near 1 loses no accuracy") {
    KnTensor *weights = starting_weights();
    given("lr = 0.1, beta2 = 0.999999, grad = [0.5, -2.0], weights start at [1.0, 1.0]");
    KnAdamOptions options = KN_ADAM_DEFAULTS;
    options.beta2 = 0.999999;
    KnOptimizer *optimizer = kn_adam(KN_TENSORS(weights), 0.1, options);
    kn_step(optimizer);
    hint("corrections-in-float");
    expect_tensor(weights, two(0.9, 1.1));
    KnTensor *exp_avg_sq = entry(kn_optimizer_state(optimizer), "0.exp_avg_sq");
    expect_tensor_within(exp_avg_sq, two(2.5e-7, 4e-6), ((Tolerance){0, 1e-4}));
}

EXAMPLE(adam, "with a learning rate of 0, the averages still take the gradient in") {
    given("lr = 0, beta1 = 0.9, one step with grad = [0.5, -2.0]");
    KnOptimizer *optimizer = kn_adam(KN_TENSORS(starting_weights()), 0, KN_ADAM_DEFAULTS);
    hint("zero-rate-skipped");
    kn_step(optimizer);
    expect_tensor(entry(kn_optimizer_state(optimizer), "0.exp_avg"), two(0.05, -0.2));
}

EXAMPLE(adam, "a NaN in the gradient shows in its own weight, and in no other") {
    KnTensor *weights = with_grad(parameter(two(1, 1)), two(NAN, -2));
    given("lr = 0.1, grad = [nan, -2.0], weights start at [1.0, 1.0]");
    kn_step(kn_adam(KN_TENSORS(weights), 0.1, KN_ADAM_DEFAULTS));
    expect_tensor(weights, two(NAN, 1.1));
}

EXAMPLE(adam, "an update is one launch, and allocates nothing") {
    KnTensor *weights = starting_weights();
    expect_lean_steps(kn_adam(KN_TENSORS(weights), 0.1, KN_ADAM_DEFAULTS), weights);
}

EXAMPLE(adam, "Adam and SGD can share an optimizer, and both follow its lr_scale") {
    KnTensor *by_adam = starting_weights(), *by_sgd = starting_weights();
    given("two groups with lr = 0.2, lr_scale = 0.5, grad = [0.5, -2.0], weights start at 1");
    KnOptimizer *optimizer = kn_sgd(KN_TENSORS(by_sgd), 0.2, (KnSgdOptions){0});
    kn_add_adam_group(optimizer, KN_TENSORS(by_adam), 0.2, KN_ADAM_DEFAULTS);
    optimizer->lr_scale = 0.5;
    kn_step(optimizer);
    expect_tensor(by_adam, two(0.9, 1.1));
    expect_tensor(by_sgd, two(0.95, 1.2));
}

static void adam_with(double beta1, double beta2, double eps, double weight_decay) {
    given("beta1 = %g, beta2 = %g, eps = %g, weight_decay = %g", beta1, beta2, eps, weight_decay);
    KnAdamOptions options = {beta1, beta2, eps, weight_decay, false};
    KnTensor *w = starting_weights();
    expect_failure(kn_add_adam_group(kn_optimizer_new(), KN_TENSORS(w), 0.1, options), "");
    expect_failure(kn_adam(KN_TENSORS(w), 0.1, options), "");
    forget_given();
}

EXAMPLE(adam, "settings that are out of range or left out are refused") {
    adam_with(-0.1, 0.999, 1e-8, 0);
    adam_with(1, 0.999, 1e-8, 0);
    adam_with(NAN, 0.999, 1e-8, 0);
    adam_with(0.9, 0, 1e-8, 0);
    adam_with(0.9, 1, 1e-8, 0);
    adam_with(0.9, 0.999, 0, 0);
    adam_with(0.9, 0.999, NAN, 0);
    adam_with(0.9, 0.999, 1e-8, -0.1);
    adam_with(0.9, 0.999, 1e-8, INFINITY);
}

static KnAdamOptions torch_options(KnAdamOptions options) {
    if (torch_has("eps")) {
        options.beta1 = torch_number("beta1");
        options.beta2 = torch_number("beta2");
        options.eps = torch_number("eps");
        options.weight_decay = torch_number("weight_decay");
    }
    return options;
}

TORCH(adam, "adam", "Adam matches PyTorch step by step") {
    KnTensor *weights = torch_weights();
    KnAdamOptions options = torch_options(KN_ADAM_DEFAULTS);
    expect_torch_steps(kn_adam(KN_TENSORS(weights), torch_number("lr"), options), weights);
}

static KnAdamOptions draw_adam_options(bool decoupled) {
    KnAdamOptions options = {.decoupled_weight_decay = decoupled};
    options.beta1 = draw_int(0, 4) ? draw_real(0.5, 0.95) : 0;
    options.beta2 = draw_real(0.9, 0.999);
    options.eps = draw_bool() ? 1e-8 : draw_real(0.01, 0.5);
    options.weight_decay = decoupled || draw_bool() ? draw_real(0.01, 0.5) : 0;
    given("beta1 = %g, beta2 = %g, eps = %g, weight_decay = %g", options.beta1, options.beta2,
          options.eps, options.weight_decay);
    return options;
}

// The kernel's arguments, in the middle of a run.
typedef struct {
    KnTensor *w, *m, *v, *grad;
    double lr;
    int64_t step;
} Moment;

static Moment draw_moment(void) {
    use_device(KN_CPU);
    KnShape shape = draw_parameter_shape();
    Moment at = {.lr = draw_real(0.01, 0.5)};
    at.step =
        case_number() % 10 == 9 ? ((int64_t)1 << 32) + 1 : draw_int(1, draw_bool() ? 9 : 2000);
    given("lr = %g, step = %lld", at.lr, (long long)at.step);
    at.w = writable(shown("w", draw_flat(shape)));
    at.grad = shown("grad", draw_flat(shape));
    at.m = writable(shown("exp_avg", draw_flat(shape)));
    at.v = draw_tensor(.shape = shape, .low = 0.1, .high = 2, .layout = ROW_MAJOR);
    writable(shown("exp_avg_sq", at.v));
    return at;
}

static Moment copy_of_moment(Moment at) {
    at.w = writable(copy_of(at.w));
    at.m = writable(copy_of(at.m));
    at.v = writable(copy_of(at.v));
    return at;
}

static void expect_moment(Moment got, Moment want) {
    KnTensor *w = got.w, *exp_avg = got.m, *exp_avg_sq = got.v;
    expect_tensor(exp_avg, want.m);
    expect_tensor(exp_avg_sq, want.v);
    expect_tensor(w, want.w);
    emit("w", w);
}

SEEDED(adam, "the kernel applies the formula to every element") {
    KnAdamOptions o = draw_adam_options(false);
    Moment at = draw_moment(), want = copy_of_moment(at);
    double t = (double)at.step;
    for (int64_t i = 0; i < elements(at.w->shape); i++) {
        double g = get(at.grad, i) + o.weight_decay * get(at.w, i);
        set(want.m, i, g + o.beta1 * (get(at.m, i) - g));
        set(want.v, i, g * g + o.beta2 * (get(at.v, i) - g * g));
        double mean = get(want.m, i) / (1 - pow(o.beta1, t));
        double size = sqrt(get(want.v, i) / (1 - pow(o.beta2, t)));
        set(want.w, i, get(at.w, i) - at.lr * mean / (size + o.eps));
    }
    kn_adam_cpu(at.w, at.m, at.v, at.grad, at.lr, at.step, o);
    expect_moment(at, want);
}

static KnOptimizer *two_adam_groups(KnTensor *first, KnTensor *second) {
    KnOptimizer *optimizer = kn_adam(KN_TENSORS(first), 0.1, KN_ADAM_DEFAULTS);
    kn_add_adam_group(optimizer, KN_TENSORS(second), 0.2,
                      (KnAdamOptions){0.8, 0.9, 1e-3, 0.1, false});
    return optimizer;
}

SEEDED(adam, "a restored optimizer continues bit for bit") {
    expect_exact_resume(two_adam_groups);
}

// adamw

static KnAdamOptions with_decay(KnAdamOptions options, double weight_decay) {
    options.weight_decay = weight_decay;
    return options;
}

EXAMPLE(adamw, "with a gradient of 0, each weight shrinks by the same fraction") {
    KnTensor *weights = with_grad(parameter(two(1, -4)), two(0, 0));
    given("lr = 0.1, weight_decay = 0.5, grad = [0, 0], weights start at [1, -4]");
    kn_step(kn_adamw(KN_TENSORS(weights), 0.1, with_decay(KN_ADAMW_DEFAULTS, 0.5)));
    suspect("decay-coupled", two(0.9, -3.9));
    suspect("decay-applied-twice", two(0.85, -3.7));
    suspect("decay-without-lr", two(0.5, -2));
    expect_tensor(weights, two(0.95, -3.8));
}

EXAMPLE(adamw, "the weights shrink first, and then take Adam's step") {
    KnTensor *weights = starting_weights();
    given("lr = 0.1, weight_decay = 0.5, grad = [0.5, -2.0], weights start at [1.0, 1.0]");
    kn_step(kn_adamw(KN_TENSORS(weights), 0.1, with_decay(KN_ADAMW_DEFAULTS, 0.5)));
    suspect("decay-after-step", two(0.855, 1.045));
    expect_tensor(weights, two(0.85, 1.05));
}

EXAMPLE(adamw, "each group has its own decay, decoupled whatever the options say") {
    KnTensor *in_group_0 = with_grad(parameter(two(1, -4)), two(0, 0));
    KnTensor *in_group_1 = with_grad(parameter(two(1, -4)), two(0, 0));
    KnTensor *in_group_2 = with_grad(parameter(two(1, -4)), two(0, 0));
    given("lr = 0.1, grad = [0, 0], weights start at [1, -4]");
    given("KN_ADAM_DEFAULTS, with a weight_decay of 0.5, 1 and 0 in three AdamW groups");
    KnOptimizer *optimizer =
        kn_adamw(KN_TENSORS(in_group_0), 0.1, with_decay(KN_ADAM_DEFAULTS, 0.5));
    kn_add_adamw_group(optimizer, KN_TENSORS(in_group_1), 0.1, with_decay(KN_ADAM_DEFAULTS, 1));
    kn_add_adamw_group(optimizer, KN_TENSORS(in_group_2), 0.1, KN_ADAM_DEFAULTS);
    kn_step(optimizer);
    expect_tensor(in_group_0, two(0.95, -3.8));
    expect_tensor(in_group_1, two(0.9, -3.6));
    expect_tensor(in_group_2, two(1, -4));
}

EXAMPLE(adamw, "kn_adam decouples the decay when its options ask for that") {
    KnTensor *weights = with_grad(parameter(two(1, -4)), two(0, 0));
    given("lr = 0.1, weight_decay = 0.5, grad = [0, 0], weights start at [1, -4]");
    kn_step(kn_adam(KN_TENSORS(weights), 0.1, with_decay(KN_ADAMW_DEFAULTS, 0.5)));
    expect_tensor(weights, two(0.95, -3.8));
}

EXAMPLE(adamw, "an update is still one launch, and allocates nothing") {
    KnTensor *weights = starting_weights();
    expect_lean_steps(kn_adamw(KN_TENSORS(weights), 0.1, KN_ADAMW_DEFAULTS), weights);
}

EXAMPLE(adamw, "options that were left out are refused") {
    KnTensor *w = starting_weights();
    KnAdamOptions only_weight_decay = {.weight_decay = 0.1};
    expect_failure(kn_adamw(KN_TENSORS(w), 0.1, only_weight_decay), "");
}

TORCH(adamw, "adamw", "AdamW matches PyTorch step by step") {
    KnTensor *weights = torch_weights();
    KnAdamOptions options = torch_options(KN_ADAMW_DEFAULTS);
    expect_torch_steps(kn_adamw(KN_TENSORS(weights), torch_number("lr"), options), weights);
}

SEEDED(adamw, "the kernel's step equals shrinking the weights, then Adam with no decay") {
    KnAdamOptions options = draw_adam_options(true), plain = with_decay(options, 0);
    plain.decoupled_weight_decay = false;
    Moment at = draw_moment(), want = copy_of_moment(at);
    for (int64_t i = 0; i < elements(at.w->shape); i++)
        set(want.w, i, get(at.w, i) * (1 - at.lr * options.weight_decay));
    kn_adam_cpu(want.w, want.m, want.v, at.grad, at.lr, at.step, plain);
    kn_adam_cpu(at.w, at.m, at.v, at.grad, at.lr, at.step, options);
    expect_moment(at, want);
}
