#include <unistd.h>

#include "job.h"

// average_gradients

enum { MOST_PARAMETERS = 4 };

// Each rank's arguments, and then its result in place of its loss.
typedef struct {
    int count;
    KnTensor *parameters[MOST_RANKS][MOST_PARAMETERS];
    double loss[MOST_RANKS], share[MOST_RANKS];
} Averaging;

static void average(const KnWorld *world, void *context) {
    Averaging *a = context;
    int r = world->rank;
    KnTensors parameters = {a->count, a->parameters[r]};
    a->loss[r] = kn_average_gradients(world, parameters, a->loss[r], a->share[r]);
}

static KnTensor *parameter_with(KnShape shape, KnTensor *grad) {
    KnTensor *parameter = leaf(filled(shape, KN_FLOAT32, 0));
    parameter->grad = kn_retain(grad ? writable(grad) : NULL);
    return parameter;
}

static KnTensor *scalar_with(KnTensor *grad) {
    return parameter_with(KN_SCALAR, grad);
}

EXAMPLE(average_gradients, "each rank counts by its share") {
    given("rank 0: share 0.75, loss 1, gradient 4\nrank 1: share 0.25, loss 5, gradient 8");
    KnTensor *w_on_rank_0 = scalar_with(scalar(4)), *w_on_rank_1 = scalar_with(scalar(8));
    Averaging a = {1, {{w_on_rank_0}, {w_on_rank_1}}, .loss = {1, 5}, .share = {0.75, 0.25}};
    run_ranks(2, average, &a);
    suspect("ranks-count-alike", scalar(6));
    expect_tensor(gradient_of(w_on_rank_0), scalar(5));
    expect_tensor(gradient_of(w_on_rank_1), scalar(5));
    double loss_on_rank_0 = a.loss[0], loss_on_rank_1 = a.loss[1];
    expect_number(loss_on_rank_0, 2);
    expect_number(loss_on_rank_1, 2);
}

EXAMPLE(average_gradients, "a parameter has a gradient on all the ranks, or on none") {
    given("both shares are 0.5; `used` has a gradient, 0, only on rank 0, and `unused` on neither");
    KnTensor *used_on_rank_1 = scalar_with(NULL), *unused = scalar_with(NULL);
    Averaging a = {2,
                   {{scalar_with(scalar(0)), unused}, {used_on_rank_1, scalar_with(NULL)}},
                   .share = {0.5, 0.5}};
    hint("who-has-a-gradient");
    run_ranks(2, average, &a);
    expect(used_on_rank_1->grad, "`used` has no gradient on rank 1, so only rank 0 would step");
    expect_tensor(used_on_rank_1->grad, scalar(0));
    expect(!unused->grad, "`unused` was given a gradient, so momentum and decay would move it");
}

EXAMPLE(average_gradients, "a rank with no share adds nothing") {
    given("rank 0: share 1, loss 2, gradient 3\nrank 1: share 0, loss NaN, gradient NaN");
    KnTensor *w = scalar_with(scalar(3));
    Averaging a = {1, {{w}, {scalar_with(scalar(NAN))}}, .loss = {2, NAN}, .share = {1, 0}};
    run_ranks(2, average, &a);
    expect_tensor(gradient_of(w), scalar(3));
    double loss = a.loss[0];
    expect_number(loss, 2);
}

EXAMPLE(average_gradients, "frozen parameters are left alone, and are not sent") {
    given("2 ranks, with shares of 0.5, have a frozen parameter of 1000 elements");
    Averaging a = {1, .share = {0.5, 0.5}};
    KnShape shape = KN_SHAPE(1000);
    for (int r = 0; r < 2; r++) {
        a.parameters[r][0] = parameter_with(shape, filled(shape, KN_FLOAT32, r));
        a.parameters[r][0]->requires_grad = false;
    }
    Traffic most_sent = run_ranks(2, average, &a);
    expect(most_sent.bytes < 1000, "a rank sent %d bytes", (int)most_sent.bytes);
    KnTensor *its_old_gradient_on_rank_1 = gradient_of(a.parameters[1][0]);
    expect_tensor(its_old_gradient_on_rank_1, filled(shape, KN_FLOAT32, 1));
}

// Gives every rank its parameter number p, and returns the gradient that they should end with.
static KnTensor *draw_replicas(Averaging *a, int size, int p) {
    KnShape shape = draw_shape_or_empty(0, 2);
    KnTensor *want = filled(shape, KN_FLOAT32, 0);
    for (int r = 0; r < size; r++) {
        KnTensor *grad = r && draw_bool() ? NULL : draw_tensor(.shape = shape, .layout = ROW_MAJOR);
        a->parameters[r][p] = parameter_with(shape, grad);
        for (int64_t i = 0; grad && i < elements(shape); i++)
            set(want, i, get(want, i) + a->share[r] * get(grad, i));
    }
    return want;
}

SEEDED(average_gradients, "all the gradients travel together, from any device") {
    int size = ranks_for_case();
    Averaging a = {.count = draw_int(0, MOST_PARAMETERS)};
    given("%d ranks, and %d parameters, some with no gradient on some ranks", size, a.count);
    double want_loss = 0;
    for (int r = 0; r < size; r++)
        want_loss += (a.share[r] = draw_real(0.1, 1)) * (a.loss[r] = r + 1);
    KnTensor *want[MOST_PARAMETERS] = {0};
    for (int p = 0; p < a.count; p++)
        want[p] = draw_replicas(&a, size, p);
    Traffic most_sent = run_ranks(size, average, &a);
    for (int r = 0; r < size; r++) {
        double loss = a.loss[r];
        expect_number(loss, want_loss);
        for (int p = 0; p < a.count; p++) {
            KnTensor *gradient = emit("gradient", gradient_of(a.parameters[r][p]));
            expect_tensor(gradient, want[p]);
            expect_tensor_within(gradient, gradient_of(a.parameters[0][p]), EXACT);
            kn_check_parameter("afterwards", a.parameters[r][p], p);
        }
    }
    emit_number("loss", a.loss[0]);
    expect(most_sent.messages <= 2 * (size - 1), "a rank sent %d messages, expected %d",
           most_sent.messages, 2 * (size - 1));
}

// parallel_step

typedef struct {
    KnBatches batches;
    KnRecipe recipe;
    KnModule *models[MOST_RANKS];
    KnRandom generators[MOST_RANKS]; // before, and then after
    double loss[MOST_RANKS];
} Stepping;

static void accumulate(const KnWorld *world, void *context) {
    Stepping *s = context;
    int r = world->rank;
    KnRecipe recipe = s->recipe;
    recipe.world = world;
    kn_set_rng_state(s->generators[r]);
    s->loss[r] = kn_accumulate_parallel(s->models[r], s->batches, recipe);
    s->generators[r] = kn_get_rng_state();
}

static void add_probes(Stepping *s, int size) {
    for (int r = 0; r < size; r++)
        s->models[r] = &probe_new(1)->module;
    forget_given();
    given("%d ranks; the model is w * x with w = 1, and the loss is the MSE", size);
}

static KnBatch towards_zero(KnTensor *x) {
    return (KnBatch){shown("x", x), shown("y", filled(x->shape, KN_FLOAT32, 0))};
}

EXAMPLE(parallel_step, "2 ranks take 2 examples and 1, and get the gradient of all 3") {
    Stepping s = {.recipe = {.loss = kn_mse_loss}};
    add_probes(&s, 2);
    s.batches = KN_BATCHES(towards_zero(floats(KN_SHAPE(3), 1, 1, 4)));
    run_ranks(2, accumulate, &s);
    const Probe *rank_0 = (Probe *)s.models[0], *rank_1 = (Probe *)s.models[1];
    expect_int(rank_0->calls[0].rows, 2);
    expect_int(rank_1->calls[0].rows, 1);
    suspect("parts-count-alike", scalar(17));
    expect_tensor(gradient_of(rank_1->w), scalar(12));
    double loss = s.loss[0];
    expect_number(loss, 6);
}

EXAMPLE(parallel_step, "a rank with no examples still takes part") {
    Stepping s = {.recipe = {.loss = kn_mse_loss}};
    add_probes(&s, 3);
    s.batches = KN_BATCHES(towards_zero(floats(KN_SHAPE(1), 3)));
    hint("idle-rank-leaves");
    run_ranks(3, accumulate, &s);
    const Probe *rank_2 = (Probe *)s.models[2];
    expect_int(rank_2->n_calls, 0);
    expect_tensor(gradient_of(rank_2->w), scalar(18));
    hint(NULL);
    given("then there is a step with no batches at all");
    s.batches = (KnBatches){0};
    run_ranks(3, accumulate, &s);
    double loss = s.loss[0];
    expect_number(loss, 0);
    expect_tensor(gradient_of(rank_2->w), scalar(18));
}

enum { DRAWS = 4 };

// Notes the default generator's next draws, in the row that the example's value names.
static KnTensor *drawing_loss(KnModule *model, KnBatch batch, void *context) {
    uint64_t(*draws)[DRAWS] = context;
    KnRandom random = kn_random_reserve(DRAWS);
    for (int i = 0; i < DRAWS; i++)
        draws[(int)get(batch.x, 0)][i] = kn_random_bits(random, i);
    return kn_mse_loss(kn_forward(model, batch.x), batch.y);
}

EXAMPLE(parallel_step, "each rank and each step has draws of its own, all decided by rank 0") {
    uint64_t draws[3][2][DRAWS] = {0}; // by call, then by rank
    Stepping s = {.recipe = {.batch_loss = drawing_loss}};
    add_probes(&s, 2);
    s.batches = KN_BATCHES(towards_zero(counting(KN_SHAPE(2))));
    given("the loss takes %d draws on each rank, in each of two steps", DRAWS);
    hint("ranks-draw-alike");
    for (int call = 0; call < 2; call++) {
        s.recipe.context = draws[call];
        run_ranks(2, accumulate, &s);
    }
    uint64_t all[4 * DRAWS];
    memcpy(all, draws, sizeof all);
    for (int i = 0; i < 4 * DRAWS; i++)
        for (int j = 0; j < i; j++)
            expect(all[i] != all[j], "rank %d in step %d repeats a draw of rank %d in step %d",
                   i / DRAWS % 2, i / DRAWS / 2, j / DRAWS % 2, j / DRAWS / 2);
    hint("generator-not-put-back");
    KnRandom generator_of_rank_1 = s.generators[1];
    expect_int(generator_of_rank_1.seed, 0);
    expect_int(generator_of_rank_1.offset, 2);
    given("then the first step is repeated, with another seed on rank 1 alone");
    s.generators[0] = (KnRandom){0};
    s.generators[1] = (KnRandom){.seed = 99};
    s.recipe.context = draws[2];
    run_ranks(2, accumulate, &s);
    expect(memcmp(draws[2], draws[0], sizeof draws[0]) == 0, "the draws changed");
}

TORCH(parallel_step, "batch", "3 ranks get PyTorch's gradients for the whole batch") {
    Stepping s = {.recipe = {.loss = kn_cross_entropy}};
    for (int r = 0; r < 3; r++) {
        forget_given();
        s.models[r] = torch_network();
    }
    KnBatch batch = {.x = torch_tensor("x"), .y = torch_input("y")};
    s.batches = KN_BATCHES(batch);
    hint("shares-by-rows");
    run_ranks(3, accumulate, &s);
    double loss = s.loss[2];
    expect_number(loss, torch_number("out_loss"));
    expect_torch_parameters(s.models[2], true);
}

static KnModule *same_network(void) {
    KnModule *model = network();
    KnTensors parameters = kn_parameters(model);
    for (int p = 0; p < parameters.count; p++)
        for (int64_t i = 0; i < elements(parameters.at[p]->shape); i++)
            set(parameters.at[p], i, sin((double)(7 * i + p)));
    return model;
}

SEEDED(parallel_step, "any number of ranks get what one process does, from any micro-batches") {
    if (skip_case(10))
        return;
    int size = ranks_for_case();
    KnBatch pieces[2];
    for (int i = 0; i < 2; i++) {
        int64_t rows = draw_int(1, 6);
        pieces[i].x = draw_tensor(.shape = KN_SHAPE(rows, 2, 3));
        pieces[i].y = shown("y", draw_targets(KN_SHAPE(rows, 2), 3));
    }
    given("%d ranks", size);
    Stepping s = {.batches = {2, pieces}, .recipe = {.loss = kn_cross_entropy}};
    for (int r = 0; r < size; r++)
        s.models[r] = same_network();
    KnModule *alone = same_network();
    double want = kn_accumulate_gradients(alone, s.batches, s.recipe);
    run_ranks(size, accumulate, &s);
    double loss = s.loss[size - 1];
    emit_number("loss", loss);
    expect_number(loss, want);
    KnTensor *first_weight = kn_parameters(s.models[size - 1]).at[0];
    if (want != 0)
        expect_tensor(gradient_of(first_weight), gradient_of(kn_parameters(alone).at[0]));
}

// parallel_fit

typedef struct {
    KnTrainer *trainers[MOST_RANKS];
    KnRandom generators[MOST_RANKS]; // before, and then after
    bool only_syncs, finished[MOST_RANKS];
    KnError errors[MOST_RANKS];
} Fitting;

static void fit(const KnWorld *world, void *context) {
    Fitting *f = context;
    int r = world->rank;
    kn_set_rng_state(f->generators[r]);
    if (f->only_syncs)
        kn_sync_trainer(f->trainers[r], world);
    else
        f->finished[r] = kn_fit_parallel(f->trainers[r], world, &f->errors[r]);
    f->generators[r] = kn_get_rng_state();
}

static void expect_finished(const Fitting *f, int size) {
    for (int r = 0; r < size; r++)
        expect(f->finished[r], "rank %d returned false: %s", r, f->errors[r].message);
}

static KnDict *snapshot_of(const Fitting *f, int rank) {
    kn_set_rng_state(f->generators[rank]);
    return snapshot(f->trainers[rank]);
}

// Replicas of a run with dropout, whose weights and generators all start out different.
static Fitting *replicas(int size, Setup setup, int64_t steps, const char *path) {
    Fitting *f = kn_scope_alloc(sizeof *f);
    for (int r = 0; r < size; r++) {
        kn_manual_seed(r);
        KnTrainerOptions options = options_for(setup, steps);
        options.checkpoint_path = path;
        f->trainers[r] = kn_trainer(options);
        f->generators[r] = kn_get_rng_state();
    }
    return f;
}

EXAMPLE(parallel_fit, "syncing gives a rank all that rank 0's checkpoint would") {
    given("rank 0 has taken 2 steps, and rank 1 has other weights and has taken none");
    Fitting *f = replicas(2, usual_setup(), 9, NULL);
    kn_advance(f->trainers[0]);
    kn_advance(f->trainers[0]);
    KnDict *rank_0_before = snapshot_of(f, 0);
    f->only_syncs = true;
    hint("half-synced");
    run_ranks(2, fit, f);
    KnDict *rank_1 = snapshot_of(f, 1);
    expect_dict(rank_1, rank_0_before);
}

typedef struct {
    int calls;
    int64_t stop_at;
    double losses[MOST_CALLS];
} Listener;

static bool note_step(KnTrainer *trainer, KnStepReport report, void *context) {
    (void)trainer;
    Listener *listener = context;
    expect(listener->calls < MOST_CALLS, "the run does not end");
    listener->losses[listener->calls++] = report.result.loss;
    return report.step != listener->stop_at;
}

static KnTrainer *listened_to(KnTrainerOptions options, Listener *listener) {
    options.after_step = note_step;
    options.context = listener;
    return kn_trainer(options);
}

// Two ranks, each with a path of its own.
static Fitting two_probes(double w, const char *file, Listener *listeners) {
    Fitting f = {0};
    for (int r = 0; r < 2; r++) {
        forget_given();
        KnTrainerOptions options = probe_options(probe_new(w), 4, 2);
        options.steps = r == 0 ? 5 : 1;
        options.checkpoint_path = scratch_path(r == 0 ? file : "rank-1.safetensors");
        f.trainers[r] = listened_to(options, &listeners[r]);
    }
    return f;
}

EXAMPLE(parallel_fit, "only rank 0 calls back and saves, and when it stops they all do") {
    Listener listeners[2] = {{.stop_at = 3}};
    Fitting f = two_probes(0, "run.safetensors", listeners);
    given("2 ranks, and rank 0's after_step returns false at step 3");
    hint("only-rank-0-knows");
    run_ranks(2, fit, &f);
    expect_finished(&f, 2);
    const KnTrainer *rank_0 = f.trainers[0], *rank_1 = f.trainers[1];
    expect_int(rank_1->step, 3);
    expect(listeners[1].calls == 0, "rank 1's after_step was called");
    expect(access(rank_1->options.checkpoint_path, F_OK) != 0, "rank 1 saved a checkpoint");
    expect_tensor(entry(contents_of(rank_0->options.checkpoint_path), "step"), int_scalar(3));
    hint(NULL);
    for (int r = 0; r < 2; r++)
        expect(!f.trainers[r]->options.recipe.accumulate && !f.trainers[r]->options.recipe.world,
               "rank %d's recipe was not put back", r);
}

static void expect_all_to_fail(Fitting *f, const char *mention) {
    hint("only-rank-0-knows");
    run_ranks(2, fit, f);
    for (int r = 0; r < 2; r++)
        expect(!f->finished[r] && strstr(f->errors[r].message, mention),
               "rank %d returned %s with the error \"%s\", expected false and a mention of %s", r,
               f->finished[r] ? "true" : "false", f->errors[r].message, mention);
}

EXAMPLE(parallel_fit, "an error ends the run on every rank") {
    Listener listeners[2] = {0};
    Fitting f = two_probes(0, "no-such-folder/run.safetensors", listeners);
    given("rank 0's checkpoint cannot be saved");
    expect_all_to_fail(&f, "run.safetensors");
    f = two_probes(0, "newer.safetensors", listeners);
    given("rank 0's checkpoint is of a newer format");
    file_of("newer.safetensors", kn_checkpoint_dict(f.trainers[0]), "9001");
    expect_all_to_fail(&f, "9001");
    f = two_probes(NAN, "run.safetensors", listeners);
    expect_all_to_fail(&f, "diverged");
}

EXAMPLE(parallel_fit, "a run that has taken steps does not load the file") {
    Listener listeners[2] = {0};
    Fitting f = two_probes(0, "run.safetensors", listeners);
    given("rank 0 is at its last step, 5, and its path holds a checkpoint from step 0");
    file_of("run.safetensors", kn_checkpoint_dict(f.trainers[0]), "1");
    f.trainers[0]->step = 5;
    run_ranks(2, fit, &f);
    expect_finished(&f, 2);
    expect(listeners[0].calls == 0, "it took %d steps", listeners[0].calls);
}

TORCH(parallel_fit, "training", "2 ranks follow PyTorch's loss curve for one process") {
    Listener listener = {0};
    Fitting f = {.trainers = {listened_to(torch_options(), &listener)}};
    forget_given();
    f.trainers[1] = kn_trainer(torch_options());
    run_ranks(2, fit, &f);
    expect_finished(&f, 2);
    KnTensor *losses = listed(KN_FLOAT32, KN_SHAPE(6), listener.losses, 6);
    expect_torch(losses, "out");
    expect_torch_parameters(f.trainers[1]->options.model, false);
}

SEEDED(parallel_fit, "a run with dropout resumes to the same bits on every rank") {
    if (skip_case(2))
        return;
    int size = draw_int(2, 3);
    Setup setup = draw_setup();
    setup.loader.batch_size = 3;
    given("%d ranks take 3 steps; others take 1, and then new ones resume from the file", size);
    const char *path = scratch_path("run.safetensors");
    Fitting *whole = replicas(size, setup, 3, NULL), *resumed = replicas(size, setup, 3, path);
    run_ranks(size, fit, whole);
    run_ranks(size, fit, replicas(size, setup, 1, path));
    hint("synced-before-loading");
    run_ranks(size, fit, resumed);
    expect_finished(resumed, size);
    KnDict *last_rank_resumed = snapshot_of(resumed, size - 1);
    expect_dict(last_rank_resumed, snapshot_of(whole, 0));
    emit_number("step", (double)resumed->trainers[size - 1]->step);
}
