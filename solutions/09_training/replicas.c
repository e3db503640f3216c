#include "replicas.h"

#include <unistd.h>

#include "training.h"

// All that the ranks add up lies in one vector, the bucket:
//
//     the loss | for each parameter, 1 if this rank adds to it | each gradient in turn
typedef struct {
    KnTensor *all;
    float *loss, *added;
} Bucket;

static int64_t room_for(const KnTensor *parameter) {
    return parameter->requires_grad ? kn_numel(parameter->shape) : 0;
}

static KnTensor *place_of(Bucket bucket, int64_t start, const KnTensor *parameter) {
    KnTensor *flat = kn_raw_slice(bucket.all, 0, start, start + room_for(parameter), 1);
    return kn_raw_reshape(flat, parameter->shape);
}

static Bucket empty_bucket(KnTensors parameters) {
    int64_t count = 1 + parameters.count;
    for (int i = 0; i < parameters.count; i++)
        count += room_for(parameters.at[i]);
    KnTensor *all = kn_zeros(KN_SHAPE(count));
    float *first = kn_data(all);
    return (Bucket){all, .loss = first, .added = first + 1};
}

static void pack(Bucket bucket, KnTensors parameters, double loss, double share) {
    *bucket.loss = (float)(share * loss);
    int64_t start = 1 + parameters.count;
    for (int i = 0; i < parameters.count; start += room_for(parameters.at[i++])) {
        const KnTensor *parameter = parameters.at[i];
        if (!parameter->requires_grad || !parameter->grad)
            continue;
        bucket.added[i] = 1;
        kn_launch_map(KN_MUL_SCALAR, place_of(bucket, start, parameter),
                      kn_raw_to(parameter->grad, KN_CPU), (float)share);
    }
}

// On the CPU the new gradients are views of the bucket, so nothing is copied back.
static void unpack(Bucket bucket, KnTensors parameters) {
    int64_t start = 1 + parameters.count;
    for (int i = 0; i < parameters.count; start += room_for(parameters.at[i++])) {
        KnTensor *parameter = parameters.at[i];
        if (bucket.added[i] == 0)
            continue;
        kn_release(parameter->grad);
        parameter->grad =
            kn_retain(kn_raw_to(place_of(bucket, start, parameter), parameter->device));
    }
}

double kn_average_gradients(const KnWorld *world, KnTensors parameters, double loss, double share) {
    KnScope scope = kn_scope_open();
    Bucket bucket = empty_bucket(parameters);
    if (share > 0)
        pack(bucket, parameters, loss, share);
    kn_all_reduce(world, kn_data(bucket.all), kn_numel(bucket.all->shape));
    unpack(bucket, parameters);
    double mean = *bucket.loss;
    kn_scope_close(scope);
    return mean;
}

static KnTensor *own_rows(const KnWorld *world, const KnTensor *t) {
    KnPart part = kn_part(t->shape.size[0], world->rank, world->size);
    return kn_raw_slice(t, 0, part.start, part.start + part.count, 1);
}

static KnBatches own_batches(const KnWorld *world, KnBatches batches) {
    KnBatch *own = kn_scope_alloc(batches.count * sizeof *own);
    for (int i = 0; i < batches.count; i++)
        own[i] = (KnBatch){own_rows(world, batches.at[i].x), own_rows(world, batches.at[i].y)};
    return (KnBatches){batches.count, own};
}

static double targets_in(KnBatches batches) {
    int64_t count = 0;
    for (int i = 0; i < batches.count; i++)
        count += kn_count_targets(batches.at[i].y);
    return (double)count;
}

// A checkpoint holds only rank 0's generator, so each step's streams all come from one draw of it.
static KnRandom own_stream(const KnWorld *world) {
    uint64_t seed = kn_random_bits(kn_random_reserve(1), 0);
    kn_broadcast(world, &seed, sizeof seed);
    return kn_random_fork((KnRandom){.seed = seed}, world->rank);
}

double kn_accumulate_parallel(KnModule *model, KnBatches batches, KnRecipe recipe) {
    KnScope scope = kn_scope_open();
    KnBatches own = own_batches(recipe.world, batches);
    KnRandom stream = own_stream(recipe.world), outside = kn_get_rng_state();
    kn_set_rng_state(stream);
    double loss = kn_accumulate_gradients(model, own, recipe);
    kn_set_rng_state(outside);
    double share = targets_in(own) / fmax(targets_in(batches), 1);
    loss = kn_average_gradients(recipe.world, kn_parameters(model), loss, share);
    kn_scope_close(scope);
    return loss;
}

static void broadcast_dict(const KnWorld *world, const KnDict *tensors) {
    for (int i = 0; i < tensors->count; i++)
        kn_broadcast_tensor(world, tensors->entries[i].value);
}

void kn_sync_trainer(KnTrainer *trainer, const KnWorld *world) {
    const KnTrainerOptions *run = &trainer->options;
    KnScope scope = kn_scope_open();
    broadcast_dict(world, kn_state_dict(run->model));
    broadcast_dict(world, kn_optimizer_state(run->optimizer));
    kn_scope_close(scope);
    KnPosition position = run->loader->position;
    KnRandom random = kn_get_rng_state();
    kn_broadcast(world, &trainer->step, sizeof trainer->step);
    kn_broadcast(world, &position, sizeof position);
    kn_broadcast(world, &random, sizeof random);
    kn_loader_seek(run->loader, position);
    kn_set_rng_state(random);
}

// Returns rank 0's answer, on every rank.
static bool rank_0_says(const KnWorld *world, bool answer) {
    kn_broadcast(world, &answer, sizeof answer);
    return answer;
}

// Rank 0 alone knows whether the run goes on, so it calls the others to each step.
static double call_and_accumulate(KnModule *model, KnBatches batches, KnRecipe recipe) {
    rank_0_says(recipe.world, true);
    return kn_accumulate_parallel(model, batches, recipe);
}

static bool lead(KnTrainer *trainer, const KnWorld *world, KnError *error) {
    const char *path = trainer->options.checkpoint_path;
    bool resumes = path && trainer->step == 0 && access(path, F_OK) == 0;
    bool loaded = !resumes || kn_load_checkpoint(trainer, path, error);
    kn_sync_trainer(trainer, world);
    trainer->options.recipe.accumulate = call_and_accumulate;
    bool finished = loaded && kn_fit(trainer, error);
    rank_0_says(world, false);
    return finished;
}

static void follow(KnTrainer *trainer, const KnWorld *world) {
    kn_sync_trainer(trainer, world);
    trainer->options.recipe.accumulate = kn_accumulate_parallel;
    while (rank_0_says(world, false))
        kn_advance(trainer);
}

bool kn_fit_parallel(KnTrainer *trainer, const KnWorld *world, KnError *error) {
    KnRecipe recipe = trainer->options.recipe;
    trainer->options.recipe.world = world;
    bool finished = world->rank == 0 && lead(trainer, world, error);
    if (world->rank != 0)
        follow(trainer, world);
    trainer->options.recipe = recipe;
    if (rank_0_says(world, finished))
        return true;
    kn_broadcast(world, error, sizeof *error);
    return false;
}
