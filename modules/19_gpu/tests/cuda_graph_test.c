#include "attention.h"
#include "cuda_cases.h"
#include "option.h"

static const char memory[64];

#define READS(from, count) ((KnTouch){memory + (from), count, false})
#define WRITES(from, count) ((KnTouch){memory + (from), count, true})
#define TOUCHES(...) ((KnTouches){KN_COUNT(KnTouch, __VA_ARGS__), (KnTouch[]){__VA_ARGS__}})

EXAMPLE(hazards, "a write conflicts with a read or a write of the same bytes, and reads do not") {
    expect_bool(kn_conflict(TOUCHES(WRITES(0, 8)), TOUCHES(READS(4, 8))), true);
    expect_bool(kn_conflict(TOUCHES(WRITES(0, 8)), TOUCHES(WRITES(7, 1))), true);
    expect_bool(kn_conflict(TOUCHES(READS(0, 8)), TOUCHES(READS(0, 8))), false);
    expect_bool(kn_conflict(TOUCHES(WRITES(0, 8)), TOUCHES(WRITES(8, 8))), false);
    expect_bool(kn_conflict(TOUCHES(READS(0, 8)), (KnTouches){0}), true);
    expect_bool(kn_conflict((KnTouches){0}, TOUCHES(READS(0, 8))), true);
    hint("write-after-read");
    expect_bool(kn_conflict(TOUCHES(READS(4, 8)), TOUCHES(WRITES(0, 8))), true);
}

EXAMPLE(hazards, "in a chain of three, the last waits for the second alone") {
    int waits[3][2];
    KnTouches same = TOUCHES(WRITES(0, 8));
    KnTask tasks[] = {{same, 9, waits[0]}, {same, 9, waits[1]}, {same, 9, waits[2]}};
    for (int i = 0; i < 3; i++)
        kn_find_waits(tasks, i);
    expect_int(tasks[0].n_waits, 0);
    suspect_number("waits-for-all", 2);
    expect_number(tasks[2].n_waits, 1);
    expect_int(tasks[2].waits[0], 1);
}

// The bytes of `memory` that are touched, or only those that are written, as bits.
static uint64_t bits_of(KnTouches touches, bool written) {
    uint64_t bits = 0;
    for (const KnTouch *t = touches.at; t < touches.at + touches.count; t++)
        if (t->written || !written)
            bits |= ((1ULL << t->bytes) - 1) << (t->start - memory);
    return bits;
}

static KnTouches draw_touches(int task) {
    int count = draw_int(0, 15) ? draw_int(1, 3) : 0;
    KnTouch *at = kn_scope_alloc(count * sizeof *at);
    for (int i = 0; i < count; i++) {
        at[i].start = memory + draw_int(0, 30);
        at[i].bytes = (size_t)draw_int(0, 6);
        at[i].written = draw_bool();
        given("task %d %s %zu bytes from %d", task, at[i].written ? "writes" : "reads", at[i].bytes,
              (int)(at[i].start - memory));
    }
    return (KnTouches){count, at};
}

SEEDED(hazards, "a task reaches all that it conflicts with, and has no wait to spare") {
    KnTask tasks[12];
    unsigned reaches[12] = {0};
    for (int last = 0; last < 2 + case_number() / 4; last++) {
        KnTouches own = draw_touches(last);
        tasks[last] = (KnTask){own, .waits = kn_scope_alloc(last * sizeof(int))};
        kn_find_waits(tasks, last);
        unsigned direct = 0, through = 0, conflicts = 0;
        for (int k = 0; k < tasks[last].n_waits; k++) {
            int wait = tasks[last].waits[k];
            expect(wait >= 0 && wait < last && !(direct >> wait & 1), "task %d has a wait for %d",
                   last, wait);
            direct |= 1U << wait;
            through |= reaches[wait];
        }
        for (int i = 0; i < last; i++) {
            KnTouches other = tasks[i].touches;
            bool clash = !own.count || !other.count || bits_of(own, true) & bits_of(other, false) ||
                         bits_of(own, false) & bits_of(other, true);
            expect_bool(kn_conflict(other, own), clash);
            conflicts |= (unsigned)clash << i;
        }
        reaches[last] = direct | through;
        expect(!(conflicts & ~reaches[last]), "task %d misses one that it conflicts with", last);
        expect(!(direct & (through | ~conflicts)), "task %d has a wait that it does not need",
               last);
        emit_number("waits", direct);
    }
}

typedef struct {
    KnTensor *x, *y;
    float dropout;
} Pass;

static void double_and_drop(void *context) {
    Pass *pass = context;
    pass->y = kn_dropout(kn_add(pass->x, pass->x), pass->dropout, true);
}

EXAMPLE(capture, "each replay doubles what x holds then") {
    use_device(KN_CUDA);
    Pass pass = {.x = writable(shown("x", floats(KN_SHAPE(2), 1, 2)))};
    int64_t era = kn_cuda_era();
    KnCudaGraph *graph = kn_capture(double_and_drop, &pass);
    expect(kn_cuda_era() >= era + 2, "the capture did not start two eras");
    era = kn_cuda_era();
    kn_replay(graph);
    expect(kn_cuda_era() > era, "the replay did not start an era");
    expect_tensor(pass.y, floats(KN_SHAPE(2), 2, 4));
    kn_launch_fill(pass.x, 5);
    kn_replay(graph);
    expect_tensor(pass.y, floats(KN_SHAPE(2), 10, 10));
}

EXAMPLE(capture, "each replay drops the elements that a plain call would") {
    use_device(KN_CUDA);
    Pass replayed = {.x = filled(KN_SHAPE(20), KN_FLOAT32, 1), .dropout = 0.5F}, plain = replayed;
    KnRandom start = kn_get_rng_state();
    KnCudaGraph *graph = kn_capture(double_and_drop, &replayed);
    expect_int((int64_t)(kn_get_rng_state().offset - start.offset), 0);
    hint("same-mask-again");
    for (int i = 0; i < 3; i++) {
        KnRandom before = kn_get_rng_state();
        double_and_drop(&plain);
        kn_set_rng_state(before);
        kn_replay(graph);
        expect_tensor(replayed.y, plain.y);
        expect_int((int64_t)(kn_get_rng_state().offset - before.offset), 20);
    }
}

EXAMPLE(capture, "a graph that draws refuses another seed") {
    use_device(KN_CUDA);
    Pass pass = {.x = filled(KN_SHAPE(20), KN_FLOAT32, 1), .dropout = 0.5F};
    KnCudaGraph *graph = kn_capture(double_and_drop, &pass);
    kn_manual_seed(12345);
    expect_failure(kn_replay(graph), "");
}

typedef struct {
    KnModule *model;
    KnTensor *ids, *loss;
} Step;

static void forward_and_backward(void *context) {
    Step *step = context;
    KnScope scope = kn_scope_open();
    step->loss = kn_cross_entropy(kn_forward(step->model, step->ids), step->ids);
    kn_backward(step->loss);
    kn_scope_return(scope, step->loss);
}

static KnTensor *losses_of(KnTensor *ids, bool graphed) {
    kn_manual_seed(5);
    KnModule *tokens = kn_embedding_new(7, 16), *positions = kn_learned_positions_new(7, 16);
    KnModule *attention = kn_self_attention_new(16, 2, (KnSelfAttentionOptions){.causal = true});
    KnModule *model = kn_sequential_new(
        KN_MODULES(tokens, positions, attention, kn_dropout_new(0.1F), kn_tied_head_new(tokens)));
    Step step = {kn_to(model, KN_CUDA), ids, NULL};
    KnOptimizer *optimizer = kn_adamw(kn_parameters(model), 0.01, KN_ADAMW_DEFAULTS);
    KnCudaGraph *graph = graphed ? kn_capture(forward_and_backward, &step) : NULL;
    KnTensor *losses = blank(KN_SHAPE(4));
    for (int i = 0; i < 4; i++) {
        if (graph) {
            kn_replay(graph);
        } else {
            kn_zero_grad(optimizer);
            forward_and_backward(&step);
        }
        set(losses, i, kn_item(step.loss));
        kn_step(optimizer);
        kn_full(KN_SHAPE(kn_numel(ids->shape), 16), NAN, KN_FLOAT32, KN_CUDA);
    }
    kn_cuda_synchronize();
    return losses;
}

SEEDED(capture, "training on replays has the losses of plain training") {
    // Under racecheck a case takes nearly 3 s, and all of them would pass for a hang.
    if (kn_option("CUDA_TOOL", NULL) && case_number() >= 10)
        return;
    use_device(KN_CUDA);
    int64_t batch = draw_size(), length = draw_size();
    KnTensor *ids = draw_tensor(.shape = KN_SHAPE(batch, length), .dtype = KN_INT64, .high = 6);
    KnTensor *plain = losses_of(shown("ids", ids), false), *replayed = losses_of(ids, true);
    emit_tolerance((Tolerance){1e-3, 1e-4});
    expect_tensor_within(emit("losses", replayed), plain, ((Tolerance){1e-3, 1e-4}));
}
