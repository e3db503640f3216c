// Clipping and schedules: the two controls on the size of a step.
#include "samples.h"

// clip

// A parameter whose gradient is `grad`, which the code under test may write.
static KnTensor *owner_of(KnTensor *grad) {
    return with_grad(leaf(filled(grad->shape, KN_FLOAT32, 1)), writable(grad));
}

EXAMPLE(clip, "the kernel adds to what the total holds") {
    KnTensor *total = writable(shown("total", filled(KN_SCALAR, KN_FLOAT64, 100)));
    kn_add_squares_cpu(total, shown("x", floats(KN_SHAPE(2), 3, -4)));
    suspect("total-overwritten", filled(KN_SCALAR, KN_FLOAT64, 25));
    expect_tensor(total, filled(KN_SCALAR, KN_FLOAT64, 125));
}

EXAMPLE(clip, "all the gradients count as one vector, and keep its direction") {
    KnTensor *a = owner_of(scalar(3)), *b = owner_of(scalar(-4));
    given("max_norm = 1, a->grad = 3, b->grad = -4");
    double norm = kn_clip_grad_norm(KN_TENSORS(a, b), 1);
    suspect_number("norms-added", 7);
    suspect_number("returns-clipped-norm", 1);
    expect_number(norm, 5);
    suspect("clipped-one-by-one", scalar(1));
    expect_tensor(a->grad, scalar(0.6));
    expect_tensor(b->grad, scalar(-0.8));
}

EXAMPLE(clip, "a short gradient is left as it is") {
    KnTensor *w = owner_of(shown("grad", floats(KN_SHAPE(2), 3, -4)));
    given("max_norm = 10");
    expect_number(kn_clip_grad_norm(KN_TENSORS(w), 10), 5);
    suspect("short-gradient-stretched", floats(KN_SHAPE(2), 6, -8));
    expect_tensor_within(w->grad, floats(KN_SHAPE(2), 3, -4), EXACT);
    expect_number(kn_clip_grad_norm(KN_TENSORS(w), INFINITY), 5);
    expect_tensor_within(w->grad, floats(KN_SHAPE(2), 3, -4), EXACT);
}

EXAMPLE(clip, "the factor is max_norm / (norm + 1e-6), even where the two norms are equal") {
    KnTensor *w = owner_of(shown("grad", scalar(1e-6)));
    given("max_norm = 1e-6");
    kn_clip_grad_norm(KN_TENSORS(w), 1e-6);
    hint("margin-forgotten");
    expect_tensor_within(w->grad, scalar(5e-7), ((Tolerance){0, 1e-5}));
}

EXAMPLE(clip, "with no gradients the norm is 0") {
    KnTensor *no_grad = parameter(scalar(1));
    expect_number(kn_clip_grad_norm(KN_TENSORS(no_grad), 1), 0);
    expect_number(kn_clip_grad_norm((KnTensors){0}, 1), 0);
    expect(!no_grad->grad, "a parameter that had no gradient now has one");
}

EXAMPLE(clip, "a gradient whose square is too large for a float is still clipped") {
    KnTensor *w = owner_of(shown("grad", floats(KN_SHAPE(2), 3e25, -4e25)));
    KnTensor *total = writable(filled(KN_SCALAR, KN_FLOAT64, 0));
    kn_add_squares_cpu(total, w->grad);
    double sum_of_squares = get(total, 0);
    suspect_number("squares-in-float", INFINITY);
    expect_number(sum_of_squares, 25e50);
    given("max_norm = 1");
    double norm = kn_clip_grad_norm(KN_TENSORS(w), 1);
    suspect_number("root-in-float", INFINITY);
    expect_number(norm, 5e25);
    expect_tensor(w->grad, floats(KN_SHAPE(2), 0.6, -0.8));
}

EXAMPLE(clip, "a norm that is not finite is returned, and nothing is changed") {
    hint("infinite-norm-clipped");
    const double bad[] = {INFINITY, NAN};
    for (int i = 0; i < 2; i++) {
        forget_given();
        KnTensor *w = owner_of(shown("grad", floats(KN_SHAPE(2), bad[i], 3)));
        expect_number(kn_clip_grad_norm(KN_TENSORS(w), 1), bad[i]);
        expect_tensor(w->grad, floats(KN_SHAPE(2), bad[i], 3));
    }
}

EXAMPLE(clip, "no gradient is copied") {
    KnTensor *w = owner_of(kn_ones(KN_SHAPE(2500))), *grad = w->grad;
    given("max_norm = 1, and a gradient of 2500 ones");
    int64_t before = allocated_bytes();
    expect_number(kn_clip_grad_norm(KN_TENSORS(w), 1), 50);
    int64_t bytes = allocated_bytes() - before;
    expect(bytes < 10000 && w->grad == grad, "%lld bytes were allocated", (long long)bytes);
}

EXAMPLE(clip, "max_norm is above 0, and a tied weight is listed once") {
    KnTensor *w = owner_of(scalar(3));
    expect_failure(kn_clip_grad_norm(KN_TENSORS(w), 0), "");
    expect_failure(kn_clip_grad_norm(KN_TENSORS(w), -1), "");
    expect_failure(kn_clip_grad_norm(KN_TENSORS(w), NAN), "");
    expect_failure(kn_clip_grad_norm(KN_TENSORS(w, w), 1), "");
}

TORCH(clip, "clip", "clipping matches PyTorch") {
    KnTensor *a = owner_of(shown("a->grad", torch_tensor("a")));
    KnTensor *b = owner_of(shown("b->grad", torch_tensor("b")));
    Tolerance relative = {0, 1e-5};
    double norm = kn_clip_grad_norm(KN_TENSORS(a, b), torch_number("max_norm"));
    expect_number_within(norm, torch_number("out_norm"), relative);
    expect_tensor_within(a->grad, torch_tensor("out_a"), relative);
    expect_tensor_within(b->grad, torch_tensor("out_b"), relative);
}

static double dot(const KnTensor *a, const KnTensor *b) {
    double sum = 0;
    for (int64_t i = 0; i < elements(a->shape); i++)
        sum += get(a, i) * get(b, i);
    return sum;
}

SEEDED(clip, "the kernel's total grows by x's dot product with itself, in double") {
    use_device(KN_CPU);
    KnTensor *x = shown("x", draw_flat(draw_parameter_shape()));
    KnTensor *total = draw_tensor(.shape = KN_SCALAR, .dtype = KN_FLOAT64, .low = 0, .high = 9);
    double want = get(shown("total", total), 0) + dot(x, x);
    kn_add_squares_cpu(writable(total), x);
    expect_number_within(get(total, 0), want, ((Tolerance){0, 1e-12}));
}

SEEDED(clip, "every gradient is scaled alike, to a norm of at most max_norm") {
    KnTensor *list[4], *before[4];
    int count = draw_int(1, 4);
    double max_norm = draw_real(0.5, 6), squares = 0;
    given("max_norm = %g", max_norm);
    for (int i = 0; i < count; i++) {
        KnTensor *grad = draw_flat(draw_shape_or_empty(0, 2));
        bool has_grad = draw_int(0, 3) > 0;
        list[i] = has_grad ? owner_of(shown("a gradient", grad)) : leaf(grad);
        before[i] = has_grad ? copy_of(grad) : NULL;
        squares += has_grad ? dot(grad, grad) : 0;
    }
    double norm = kn_clip_grad_norm((KnTensors){count, list}, max_norm);
    expect_number(norm, sqrt(squares));
    emit_number("norm", norm);
    for (int i = 0; i < count; i++) {
        KnTensor *grad = list[i]->grad;
        if (before[i])
            expect_tensor(grad, kn_mul_scalar(before[i], (float)fmin(1, max_norm / norm)));
    }
}

// schedule

EXAMPLE(schedule, "a warm-up starts one stair up, and ends at 1") {
    suspect_number("warmup-from-zero", 0);
    expect_number(kn_warmup_factor(0, 4), 0.25);
    expect_number(kn_warmup_factor(2, 4), 0.75);
    expect_number(kn_warmup_factor(3, 4), 1);
    expect_number(kn_warmup_factor(4, 4), 1);
    expect_number(kn_warmup_factor(0, 0), 1);
}

EXAMPLE(schedule, "a cosine falls from 1 to its floor, and stays there") {
    expect_number(kn_cosine_factor(0, 6, 0.2), 1);
    suspect_number("integer-progress", 1);
    expect_number(kn_cosine_factor(2, 6, 0), 0.75);
    expect_number(kn_cosine_factor(3, 6, 0.2), 0.6);
    expect_number(kn_cosine_factor(6, 6, 0.2), 0.2);
    suspect_number("cosine-rises-again", 0.6);
    expect_number(kn_cosine_factor(9, 6, 0.2), 0.2);
}

static KnSchedule shown_schedule(int64_t warmup_steps, int64_t total_steps, double min_factor) {
    given("warmup_steps = %lld, total_steps = %lld, min_factor = %g", (long long)warmup_steps,
          (long long)total_steps, min_factor);
    return (KnSchedule){warmup_steps, total_steps, min_factor};
}

EXAMPLE(schedule, "the cosine starts where the warm-up ends") {
    KnSchedule schedule = shown_schedule(4, 10, 0.2);
    expect_number(kn_schedule_factor(schedule, 0), 0.25);
    hint("cosine-counts-warmup");
    expect_number(kn_schedule_factor(schedule, 4), 1);
    expect_number(kn_schedule_factor(schedule, 7), 0.6);
    expect_number(kn_schedule_factor(schedule, 10), 0.2);
}

EXAMPLE(schedule, "either part may be left out") {
    KnSchedule neither = {0}, warmup_of_4 = {.warmup_steps = 4}, decay_of_6 = {.total_steps = 6};
    expect_number(kn_schedule_factor(neither, 0), 1);
    expect_number(kn_schedule_factor(neither, 50), 1);
    expect_number(kn_schedule_factor(warmup_of_4, 1), 0.5);
    expect_number(kn_schedule_factor(warmup_of_4, 50), 1);
    expect_number(kn_schedule_factor(decay_of_6, 0), 1);
    expect_number(kn_schedule_factor(decay_of_6, 3), 0.5);
}

EXAMPLE(schedule, "applying a schedule replaces the scale, and leaves the groups alone") {
    KnOptimizer *optimizer = kn_optimizer_new();
    kn_add_param_group(optimizer, (KnTensors){0}, 0.1, (KnMethod){0}, (KnArgs){0});
    KnSchedule schedule = shown_schedule(4, 0, 0);
    given("one group with lr = 0.1; the schedule is applied for step 0, and then for step 1");
    kn_apply_schedule(optimizer, schedule, 0);
    kn_apply_schedule(optimizer, schedule, 1);
    suspect_number("schedule-compounds", 0.125);
    expect_number(optimizer->lr_scale, 0.5);
    expect_number(optimizer->groups[0].lr, 0.1);
}

static void refuse_schedule(int64_t warmup_steps, int64_t total_steps, double min_factor) {
    KnSchedule schedule = shown_schedule(warmup_steps, total_steps, min_factor);
    expect_failure(kn_schedule_factor(schedule, 0), "");
    forget_given();
}

EXAMPLE(schedule, "an impossible schedule or step is refused") {
    refuse_schedule(-1, 10, 0);
    refuse_schedule(4, 4, 0);
    refuse_schedule(4, 3, 0);
    refuse_schedule(0, -1, 0);
    refuse_schedule(4, 10, -0.1);
    refuse_schedule(4, 10, 1.1);
    refuse_schedule(4, 10, NAN);
    KnSchedule schedule = shown_schedule(4, 10, 1);
    expect_number(kn_schedule_factor(schedule, 7), 1);
    expect_failure(kn_schedule_factor(schedule, -1), "");
}

TORCH(schedule, "schedule", "the factors match PyTorch's LinearLR and CosineAnnealingLR") {
    KnSchedule schedule = {torch_int("warmup_steps"), torch_int("total_steps"),
                           torch_number("min_factor")};
    KnTensor *factors = filled(KN_SHAPE(schedule.total_steps + 1), KN_FLOAT32, 0);
    for (int64_t step = 0; step <= schedule.total_steps; step++)
        set(factors, step, kn_schedule_factor(schedule, step));
    expect_torch(factors, "out");
}

SEEDED(schedule, "in any order of steps, the rise is straight and the fall is symmetric") {
    int64_t unit = case_number() % 4 == 3 ? 1000000000 : 1;
    int64_t warmup = unit * draw_int(1, 20), total = warmup + unit * draw_int(1, 50);
    KnSchedule schedule = shown_schedule(warmup, total, draw_real(0, 1));
    int64_t early = unit * draw_int(0, (int)(warmup / unit) - 1);
    int64_t k = unit * draw_int(0, (int)((total - warmup) / unit));
    given("early = %lld, k = %lld", (long long)early, (long long)k);
    double k_before_the_end = kn_schedule_factor(schedule, total - k);
    double k_after_the_peak = kn_schedule_factor(schedule, warmup + k);
    expect_number(k_after_the_peak + k_before_the_end, 1 + schedule.min_factor);
    expect_number(kn_schedule_factor(schedule, total + k), schedule.min_factor);
    expect_number(kn_schedule_factor(schedule, early), (double)(early + 1) / (double)warmup);
    emit_number("factor", k_after_the_peak);
}
