// Gives the threads of a block their turns. A thread runs until it ends or must wait, and a warp
// goes as far as it can before the next one starts, so that no two threads keep in step by luck.
// A thread that never waits hands its fiber straight to the next, and costs one function call.
#include <string.h>

#include "internal.h"

typedef enum { READY, AT_BARRIER, IN_WARP_CALL, ENDED } State;
typedef enum { SYNC_WARP, BALLOT, SHUFFLE } WarpCall;

typedef struct {
    KnFiber *fiber; // NULL until it starts
    State state;
    dim3 indices;
    int line; // of its barrier
    WarpCall call;
    unsigned mask;
    int source;      // the lane that its shuffle reads
    uint64_t brings; // to a call of the warp
    uint64_t takes;
    bool stuck; // it is woken only to report, so that the stack trace has its line
} Thread;

// Bit i stands for lane i.
typedef struct {
    unsigned alive, waiting;
} Warp;

KnEmulatedThread kn_emulated;
const KnEmulatedKernel *kn_running_kernel;
int kn_running_thread;

static Thread threads[MOST_THREADS];
static Warp warps[MOST_THREADS / WARP];
static KnThreadOrder order;

static struct {
    const void *arguments;
    uint64_t blocks, blocks_begun;
    int threads, ended;
    int turn; // no thread before this one in the order is ready
    int votes, votes_counted;
} run;

void kn_emulator_set_order(KnThreadOrder chosen) {
    order = chosen;
}

dim3 kn_indices_of(uint64_t number, dim3 sizes) {
    return (dim3){(unsigned)(number % sizes.x), (unsigned)(number / sizes.x % sizes.y),
                  (unsigned)(number / sizes.x / sizes.y)};
}

// The thread that has this turn, and equally the turn that this thread has.
static int in_order(int number) {
    return order == KN_FORWARDS ? number : run.threads - 1 - number;
}

static void wake(int thread) {
    threads[thread].state = READY;
    if (in_order(thread) < run.turn)
        run.turn = in_order(thread);
}

static void begin_block(void) {
    uint64_t number = run.blocks_begun++;
    kn_emulated.block = kn_indices_of(order == KN_FORWARDS ? number : run.blocks - 1 - number,
                                      kn_emulated.grid_size);
    for (int i = 0; i < run.threads; i++)
        threads[i].state = READY;
    for (int first = 0; first < run.threads; first += WARP)
        warps[first / WARP].alive =
            run.threads - first < WARP ? (1U << (run.threads - first)) - 1 : ~0U;
    run.turn = run.ended = 0;
    kn_shared_begin_block();
    kn_emulator_tell(KN_SAW_BLOCK, 0, 0);
}

static int first_in_state(State state) {
    for (int i = 0; i < run.threads; i++)
        if (threads[i].state == state)
            return i;
    return -1;
}

// A thread that is not at the same barrier as `thread`, or -1.
static int absent_from_barrier(int thread) {
    for (int i = 0; i < run.threads; i++)
        if (threads[i].state != AT_BARRIER || threads[i].line != threads[thread].line)
            return i;
    return -1;
}

// No thread is ready, and some have not ended. Either all are at one barrier, or they are stuck.
static void open_barrier(void) {
    int stuck = first_in_state(IN_WARP_CALL), waiting = first_in_state(AT_BARRIER);
    if (stuck < 0 && absent_from_barrier(waiting) >= 0)
        stuck = waiting;
    if (stuck >= 0) {
        threads[stuck].stuck = true;
        run.turn = in_order(stuck);
        return;
    }
    for (int i = 0; i < run.threads; i++)
        wake(i);
    run.votes_counted = run.votes;
    run.votes = 0;
    kn_shared_sync_block();
    kn_emulator_tell(KN_SAW_BARRIER, 0, 0);
}

// The next thread to run, or -1 at the end of the grid.
static int next_thread(void) {
    while (run.turn < run.threads && threads[in_order(run.turn)].state != READY)
        run.turn++;
    if (run.turn < run.threads)
        return in_order(run.turn);
    if (run.ended < run.threads)
        open_barrier();
    else if (run.blocks_begun < run.blocks)
        begin_block();
    else
        return -1;
    return in_order(run.turn);
}

static void run_threads(void);

static void pass_turn(void) {
    int number = next_thread();
    if (number < 0) {
        kn_fiber_switch(NULL);
        return;
    }
    Thread *thread = &threads[number];
    kn_running_thread = number;
    kn_emulated.thread = thread->indices;
    if (!thread->fiber)
        thread->fiber = kn_fiber_take(run_threads);
    kn_fiber_switch(thread->fiber);
}

static const char *doing(const Thread *thread) {
    static const char *const calls[] = {"waits in __syncwarp", "waits in a vote",
                                        "waits in a shuffle"};
    if (thread->state == IN_WARP_CALL)
        return calls[thread->call];
    return thread->state == ENDED ? "has returned" : "waits at a __syncthreads";
}

int kn_emulator_barrier(int line, bool vote) {
    Thread *self = &threads[kn_running_thread];
    self->state = AT_BARRIER;
    self->line = line;
    run.votes += vote;
    pass_turn();
    if (!self->stuck)
        return run.votes_counted;
    int other = absent_from_barrier(kn_running_thread);
    if (threads[other].state == ENDED)
        kn_emulator_stop("divergent-barrier",
                         "waits at the __syncthreads on line %d, but thread %s has returned", line,
                         kn_thread_text(other).text);
    kn_emulator_stop("divergent-barrier",
                     "waits at the __syncthreads on line %d, but thread %s at the one on line %d",
                     line, kn_thread_text(other).text, threads[other].line);
}

// A lane that `thread` waits for and that is not in the same call, or -1. As on a GPU, nothing
// waits for a lane that has returned.
static int absent_from_call(int thread) {
    const Thread *self = &threads[thread], *lanes = &threads[thread - thread % WARP];
    for (unsigned rest = self->mask & warps[thread / WARP].alive; rest; rest &= rest - 1) {
        const Thread *other = &lanes[__builtin_ctz(rest)];
        if (other->state != IN_WARP_CALL || other->call != self->call || other->mask != self->mask)
            return (int)(other - threads);
    }
    return -1;
}

// If all the lanes that `thread` waits for have come, they swap their values and go on.
static void try_to_finish_call(int thread) {
    Warp *warp = &warps[thread / WARP];
    unsigned present = threads[thread].mask & warp->alive, ballot = 0;
    if ((present & ~warp->waiting) || absent_from_call(thread) >= 0)
        return;
    Thread *lanes = &threads[thread - thread % WARP];
    for (unsigned rest = present; rest; rest &= rest - 1)
        ballot |= lanes[__builtin_ctz(rest)].brings ? rest & -rest : 0;
    for (unsigned rest = present; rest; rest &= rest - 1) {
        Thread *lane = &lanes[__builtin_ctz(rest)];
        bool sourced = present >> lane->source & 1; // if not, a GPU gives anything: here a NaN
        lane->takes = lane->call == BALLOT ? ballot : sourced ? lanes[lane->source].brings : ~0ULL;
        lane->stuck = !sourced && lane->mask >> lane->source & 1 &&
                      lanes - threads + lane->source < run.threads;
        wake((int)(lane - threads));
    }
    warp->waiting &= ~present;
    if (threads[thread].call == SYNC_WARP)
        kn_shared_sync_warp(thread / WARP);
}

KN_NORETURN static void report_stuck_lane(const Thread *self) {
    if (self->state == READY)
        kn_emulator_stop("divergent-shuffle", "its shuffle reads lane %d, which has returned",
                         self->source);
    int other = absent_from_call(kn_running_thread);
    kn_emulator_stop("divergent-shuffle", "%s with the mask 0x%08x, but lane %d %s%s", doing(self),
                     self->mask, other % WARP, doing(&threads[other]),
                     threads[other].state == IN_WARP_CALL ? " that does not match" : "");
}

static uint64_t call_with_warp(WarpCall call, unsigned mask, uint64_t bits, int source) {
    int lane = kn_running_thread % WARP;
    if (!(mask >> lane & 1))
        kn_emulator_stop("divergent-shuffle", "the mask 0x%08x leaves out its own lane, %d", mask,
                         lane);
    Thread *self = &threads[kn_running_thread];
    *self = (Thread){self->fiber,  IN_WARP_CALL,     self->indices, .call = call,
                     .mask = mask, .source = source, .brings = bits};
    warps[kn_running_thread / WARP].waiting |= 1U << lane;
    try_to_finish_call(kn_running_thread);
    pass_turn();
    if (self->stuck)
        report_stuck_lane(self);
    return self->takes;
}

void kn_emulator_sync_warp(unsigned mask) {
    call_with_warp(SYNC_WARP, mask ? mask : ~0U, 0, kn_running_thread % WARP);
}

unsigned kn_emulator_ballot(unsigned mask, bool vote) {
    return (unsigned)call_with_warp(BALLOT, mask, vote, kn_running_thread % WARP);
}

// A warp splits into groups of `width` lanes. A lane that looks outside its group keeps its own
// value, except that xor may look into an earlier group.
static int source_lane(KnShuffle kind, int own, int operand, int width) {
    int first = own - own % width, last = first + width - 1;
    switch (kind) {
    case KN_FROM_LANE: return first + (operand & (width - 1));
    case KN_FROM_BELOW: return own - operand < first ? own : own - operand;
    case KN_FROM_ABOVE: return own + operand > last ? own : own + operand;
    default: return (own ^ operand) > last ? own : own ^ operand;
    }
}

uint64_t kn_emulator_shuffle(KnShuffle kind, unsigned mask, uint64_t bits, int lane, int width) {
    if (width < 1 || width > WARP || (width & (width - 1)))
        kn_emulator_stop("divergent-shuffle", "a shuffle's width is %d, not a power of 2 up to 32",
                         width);
    int source = source_lane(kind, kn_running_thread % WARP, lane & (WARP - 1), width);
    kn_emulator_tell(KN_SAW_SHUFFLE, 0, 0);
    return call_with_warp(SHUFFLE, mask, bits, source);
}

static void end_thread(int thread) {
    Warp *warp = &warps[thread / WARP];
    kn_fiber_give_back(threads[thread].fiber);
    threads[thread].fiber = NULL;
    threads[thread].state = ENDED;
    run.ended++;
    warp->alive &= ~(1U << thread % WARP);
    for (int lane = 0; warp->waiting && lane < WARP; lane++)
        if (warp->waiting >> lane & 1)
            try_to_finish_call(thread - thread % WARP + lane);
}

// The body of every fiber.
static void run_threads(void) {
    for (;;) {
        kn_running_kernel->call(run.arguments);
        end_thread(kn_running_thread);
        pass_turn();
    }
}

void kn_run_grid(const KnEmulatedKernel *kernel, const void *arguments) {
    dim3 grid = kn_emulated.grid_size, block = kn_emulated.block_size;
    memset(&run, 0, sizeof run);
    run.arguments = arguments;
    run.blocks = (uint64_t)grid.x * grid.y * grid.z;
    run.threads = (int)(block.x * block.y * block.z);
    for (int i = 0; i < run.threads; i++)
        threads[i].indices = kn_indices_of((uint64_t)i, block);
    kn_running_kernel = kernel;
    kn_shared_begin_grid();
    kn_emulator_tell(KN_SAW_LAUNCH, 0, 0);
    begin_block();
    pass_turn();
    kn_running_kernel = NULL;
}
