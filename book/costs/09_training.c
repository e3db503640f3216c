#include <stdio.h>

#include "clock.h"
#include "costs.h"
#include "training.h"

enum { BATCH = 1024 };

static KnModule *mlp(void) {
    return kn_sequential_new(KN_MODULES(kn_linear_new(784, 256, true), kn_activation_new(kn_relu),
                                        kn_linear_new(256, 128, true), kn_activation_new(kn_relu),
                                        kn_linear_new(128, 10, true)));
}

static KnTrainer *trainer_for(KnModule *model, KnDataset *data, int micro_batches) {
    KnLoaderOptions loading = {.batch_size = BATCH / micro_batches};
    return kn_trainer(
        (KnTrainerOptions){.model = model,
                           .optimizer = kn_adamw(kn_parameters(model), 1e-5, KN_ADAMW_DEFAULTS),
                           .loader = kn_loader(data, loading),
                           .recipe = {.loss = kn_cross_entropy},
                           .steps = 1,
                           .micro_batches = micro_batches});
}

// Gradients from one step would otherwise count as memory that the next had from the start.
static void step(KnTrainer *trainer) {
    kn_advance(trainer);
    kn_zero_grad(trainer->options.optimizer);
}

static void measure_files(KnTrainer *trainer) {
    const char *path = "build/costs.safetensors";
    KnModule *model = trainer->options.model;
    KnError error;
    MEASURE("save a checkpoint",
            kn_require(kn_save_checkpoint(trainer, path, &error), "costs", "%s", error.message));
    MEASURE("load it",
            kn_require(kn_load_checkpoint(trainer, path, &error), "costs", "%s", error.message));
    MEASURE("load only its weights",
            kn_require(kn_load_weights(model, path, &error), "costs", "%s", error.message));
    remove(path);
}

// The two may add in different orders. Among themselves, the ring's ranks must agree exactly.
static void check_ring(const KnWorld *world, int64_t count) {
    KnScope scope = kn_scope_open();
    KnTensor *ring = kn_rand(KN_SHAPE(count)), *library = kn_raw_clone(ring);
    float *got = kn_data(ring), *want = kn_data(library);
    kn_all_reduce(world, got, count);
    world->library_all_reduce(want, count);
    for (int64_t i = 0; i < count; i++)
        kn_require(fabsf(got[i] - want[i]) <= 1e-5F * want[i], "all_reduce",
                   "on rank %d, sum %lld of %lld is %g, but MPI_Allreduce gives %g", world->rank,
                   (long long)i, (long long)count, got[i], want[i]);
    KnTensor *on_rank_0 = kn_raw_clone(ring);
    kn_broadcast_tensor(world, on_rank_0);
    kn_require(kn_same_bits(ring, on_rank_0), "all_reduce", "rank %d has other bits than rank 0",
               world->rank);
    kn_scope_close(scope);
}

// The ranks must stop together, so they add up their votes. That also lines them up.
static bool all_have_time(const KnWorld *world, double deadline) {
    float late = kn_now() > deadline ? 1 : 0;
    world->library_all_reduce(&late, 1);
    return late == 0;
}

// Microseconds for one all-reduce, in the fastest batch. Zeros stay zeros however often they add.
static double time_all_reduce(const KnWorld *world, int64_t count, bool ring) {
    enum { RUNS = 4 };
    float *zeros = kn_alloc_zeroed(count * sizeof *zeros);
    double best = INFINITY, deadline = kn_now() + 0.05;
    while (isinf(best) || all_have_time(world, deadline)) {
        double start = kn_now();
        for (int i = 0; i < RUNS; i++)
            ring ? kn_all_reduce(world, zeros, count) : world->library_all_reduce(zeros, count);
        best = fmin(best, 1e6 * (kn_now() - start) / RUNS);
    }
    kn_free(zeros);
    return best;
}

static void measure_ring(const KnWorld *world) {
    const int64_t counts[] = {0, 1, 2, 3, 4, 7, 60, 1009, 100003, 1000003};
    kn_manual_seed(world->rank);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        check_ring(world, counts[i]);
    printf("With %d in the ring, its sums match MPI_Allreduce's.\n\n%10s %13s %15s\n", world->size,
           "floats", "ring", "MPI_Allreduce");
    for (size_t i = 5; i < sizeof counts / sizeof *counts; i++) {
        double ring = time_all_reduce(world, counts[i], true);
        double library = time_all_reduce(world, counts[i], false);
        printf("%10lld %10.1f µs %12.1f µs\n", (long long)counts[i], ring, library);
    }
    kn_leave_world();
}

int main(void) {
    if (kn_world()->library_all_reduce) {
        measure_ring(kn_world());
        return 0;
    }
    KnTensor *labels = kn_argmax(kn_rand(KN_SHAPE(BATCH, 10)), 1, false);
    KnDataset *data = kn_tensor_dataset(kn_rand(KN_SHAPE(BATCH, 784)), labels);
    KnModule *model = mlp();
    KnTrainer *whole = trainer_for(model, data, 1), *pieces = trainer_for(model, data, 8);
    step(whole);
    step(pieces);
    MEASURE("a step on one batch of 1,024", step(whole));
    MEASURE("a step on 8 batches of 128", step(pieces));
    MEASURE("evaluate 8 batches of 128",
            kn_evaluate(model, pieces->options.loader, (KnEvalOptions){.loss = kn_cross_entropy}));
    measure_files(whole);
}
