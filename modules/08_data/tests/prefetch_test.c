// No verdict here depends on the time of day. A thread that has waited long for another starts to
// spin, so a wait that never ends is measured in CPU time, which a busy machine does not change.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#include "probe.h"
#include "threads.h"

static double own_cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void await_count(atomic_int *count, int least, double seconds, const char *otherwise) {
    for (int naps = 0; naps < 1000 && *count < least; naps++)
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    for (double start = own_cpu_seconds(); *count < least;)
        expect(own_cpu_seconds() - start < seconds, "%s", otherwise);
}

// Gives a thread that ought to be waiting the chance to show that it is not.
static void let_others_run(void) {
    for (int i = 0; i < 3; i++)
        sched_yield();
}

typedef struct {
    void (*body)(void *argument);
    void *argument;
    pthread_t thread;
    atomic_int finished;
} Task;

static void *run_task(void *argument) {
    Task *task = argument;
    KnScope scope = kn_scope_open();
    task->body(task->argument);
    expect(kn_scope_unwind(scope) == 0, "a scope was opened and never closed");
    task->finished = 1;
    return NULL;
}

static Task *start(void (*body)(void *), void *argument) {
    Task *task = kn_scope_alloc(sizeof *task);
    task->body = body;
    task->argument = argument;
    expect(pthread_create(&task->thread, NULL, run_task, task) == 0, "no thread to be had");
    return task;
}

static void finish(Task *task, double seconds) {
    await_count(&task->finished, 1, seconds, "a call never returns: it waits for ever");
    pthread_join(task->thread, NULL);
}

// Runs a test's body on another thread, so that this one can tell if it hangs.
static void watched(void (*body)(void *)) {
    allow_seconds(3);
    finish(start(body, NULL), 0.75);
}

static KnBatch numbered_batch(int number) {
    return (KnBatch){kn_full(KN_SCALAR, number, KN_FLOAT32, KN_CPU),
                     kn_full(KN_SCALAR, -number, KN_INT64, KN_CPU)};
}

// The number of the next batch, or -1 if there is none.
static int take_number(KnQueue *queue) {
    KnScope scope = kn_scope_open();
    KnBatch batch = {0};
    bool found = kn_queue_take(queue, &batch);
    expect(found ? batch.x && batch.y : !batch.x && !batch.y, "it returned %s, but *batch says not",
           found ? "true" : "false");
    int number = found ? (int)kn_item(batch.x) : -1;
    expect(!found || kn_item(batch.y) == -number, "x and y are from different batches");
    kn_scope_close(scope);
    return number;
}

static bool put_number(KnQueue *queue, int number) {
    KnScope scope = kn_scope_open();
    bool accepted = kn_queue_put(queue, numbered_batch(number));
    kn_scope_close(scope);
    return accepted;
}

// queue

static void in_order(void *unused) {
    (void)unused;
    given("a queue has room for 2; each batch is made in a scope that closes after the put");
    KnQueue *queue = kn_queue_new(2);
    hint("batch-not-retained");
    expect_bool(put_number(queue, 1), true);
    expect_bool(put_number(queue, 2), true);
    expect_int(take_number(queue), 1);
    hint(NULL);
    int64_t before = live_bytes();
    expect_bool(put_number(queue, 3), true);
    expect_int(take_number(queue), 2);
    expect(live_bytes() == before, "a batch that was taken outlived the scope that took it");
    put_number(queue, 4);
}

EXAMPLE(queue, "batches come out in the order in which they went in") {
    watched(in_order);
}

static void closing(void *unused) {
    (void)unused;
    given("batch 7 is put in a queue, which is then closed twice");
    KnQueue *queue = kn_queue_new(2);
    put_number(queue, 7);
    kn_queue_close(queue);
    kn_queue_close(queue);
    expect_bool(put_number(queue, 8), false);
    suspect_number("closing-drops-batches", -1);
    expect_int(take_number(queue), 7);
    expect_int(take_number(queue), -1);
}

EXAMPLE(queue, "a closed queue accepts nothing, but gives up what it holds") {
    watched(closing);
}

EXAMPLE(queue, "a queue has room for 1 or more") {
    expect_failure(kn_queue_new(0), "0");
    expect_failure(kn_queue_new(-3), "-3");
}

enum { MOST_BATCHES = 64 };

typedef struct {
    KnQueue *queue;
    int batches; // that each producer puts
    atomic_int started, next, put, times_taken[MOST_BATCHES];
} Line;

static void produce(void *argument) {
    Line *line = argument;
    line->started++;
    for (int i = 0; i < line->batches && put_number(line->queue, line->next++); i++)
        line->put++;
}

static void consume(void *argument) {
    Line *line = argument;
    line->started++;
    for (int number; (number = take_number(line->queue)) >= 0;)
        line->times_taken[number]++;
}

static void waiting_for_room(void *unused) {
    (void)unused;
    given("another thread puts batches 0 to 9 in a queue with room for 2");
    Line line = {.queue = kn_queue_new(2), .batches = 10};
    Task *producer = start(produce, &line);
    await_count(&line.next, 3, 0.25, "a put waits although there is room");
    let_others_run();
    expect(line.put == 2, "%d puts returned before anything was taken", line.put);
    hint("nobody-is-woken");
    expect_int(take_number(line.queue), 0);
    await_count(&line.next, 4, 0.25, "a batch was taken, but the put still waits");
    let_others_run();
    given("then the queue is closed");
    hint("closing-ends-no-wait");
    kn_queue_close(line.queue);
    finish(producer, 0.25);
    hint(NULL);
    expect_int(line.put, 3);
}

EXAMPLE(queue, "a put waits until there is room, or the queue is closed") {
    watched(waiting_for_room);
}

static void waiting_for_batches(void *unused) {
    (void)unused;
    given("two other threads take from an empty queue; one batch is put, and then it is closed");
    Line line = {.queue = kn_queue_new(1)};
    Task *first = start(consume, &line), *second = start(consume, &line);
    await_count(&line.started, 2, 0.25, "no thread started");
    let_others_run();
    expect(!first->finished && !second->finished, "a take returned false from an open queue");
    put_number(line.queue, 0);
    await_count(&line.times_taken[0], 1, 0.25, "a batch was put, but the takes still wait");
    let_others_run();
    kn_queue_close(line.queue);
    finish(first, 0.25);
    finish(second, 0.25);
}

EXAMPLE(queue, "a take waits until there is a batch, or the queue is closed") {
    watched(waiting_for_batches);
}

enum { RUSH = 10000 };

typedef struct {
    KnQueue *queue;
    KnBatch batch;
    atomic_int started, taken;
} Rush;

// The two set off together, and never have to wait, so that they meet inside the queue.
static void put_and_take(void *argument) {
    Rush *rush = argument;
    rush->started++;
    await_count(&rush->started, 2, 0.25, "no thread started");
    KnBatch batch;
    for (int i = 0; i < RUSH; i++)
        rush->taken += kn_queue_put(rush->queue, rush->batch) && kn_queue_take(rush->queue, &batch);
}

static void rushing(void *unused) {
    (void)unused;
    given("two threads each put a batch and take one, %d times", RUSH);
    Rush rush = {.queue = kn_queue_new(3), .batch = numbered_batch(1)};
    Task *first = start(put_and_take, &rush), *second = start(put_and_take, &rush);
    pthread_join(first->thread, NULL);
    pthread_join(second->thread, NULL);
    expect_int(rush.taken, RUSH + RUSH);
    kn_queue_close(rush.queue);
    expect_int(take_number(rush.queue), -1);
}

EXAMPLE(queue, "two threads at full speed lose no batch") {
    watched(rushing);
}

static void crowded(void *unused) {
    (void)unused;
    int capacity = draw_int(1, 3), pairs = draw_int(1, 3), total = 0;
    Line line = {.queue = kn_queue_new(capacity), .batches = MOST_BATCHES / pairs};
    given("%d threads put and as many take, through a queue with room for %d", pairs, capacity);
    Task *producers[3], *consumers[3];
    for (int i = 0; i < pairs; i++) {
        producers[i] = start(produce, &line);
        consumers[i] = start(consume, &line);
    }
    for (int i = 0; i < pairs; i++)
        pthread_join(producers[i]->thread, NULL);
    kn_queue_close(line.queue);
    for (int i = 0; i < pairs; i++)
        pthread_join(consumers[i]->thread, NULL);
    for (int n = 0; n < pairs * line.batches; total += line.times_taken[n++])
        expect(line.times_taken[n] == 1, "batch %d was taken %d times", n, line.times_taken[n]);
    emit_number("taken", total);
}

SEEDED(queue, "each batch is taken once, however many threads share the queue") {
    if (case_number() % 10 == 0)
        watched(crowded);
}

// prefetch

// Like a probe, but safe on any thread.
typedef struct {
    KnDataset base;
    pthread_t caller;
    atomic_int fetches, fetches_by_caller, kernel_threads;
    atomic_bool other_thread_copied; // to or from a device
} Counter;

static KnBatch fetch_counted(const KnDataset *dataset, const KnTensor *indices, KnRandom random) {
    Counter *counter = (Counter *)dataset;
    bool by_caller = pthread_equal(pthread_self(), counter->caller);
    counter->fetches_by_caller += by_caller;
    if (!by_caller && kn_device_copies() > 0)
        counter->other_thread_copied = true;
    counter->kernel_threads = kn_get_num_threads();
    KnTensor *draws = kn_empty(indices->shape, KN_FLOAT32, KN_CPU);
    kn_launch_uniform(draws, 0, 1, random);
    counter->fetches++;
    return (KnBatch){kn_raw_clone(indices), draws};
}

static Counter *counter_new(int64_t length) {
    Counter *counter = kn_object_new(sizeof *counter, NULL);
    counter->base.length = length;
    counter->base.fetch = fetch_counted;
    counter->caller = pthread_self();
    return counter;
}

// The example in the next batch of 1, or -1 at the end of an epoch.
static int next_example(KnLoader *loader) {
    KnScope scope = kn_scope_open();
    KnBatch batch;
    int example = kn_next_batch(loader, &batch) ? (int)get(batch.x, 0) : -1;
    kn_scope_close(scope);
    return example;
}

static void running_ahead(void *unused) {
    (void)unused;
    given("the examples are 0, 1 and 2, in batches of 1, and the depth is 4");
    Counter *dataset = counter_new(3);
    KnLoader *loader = kn_loader(&dataset->base, (KnLoaderOptions){.device = KN_GUARDED});
    kn_prefetch(loader, 4);
    expect_int(dataset->fetches, 0);
    expect_int(next_example(loader), 0);
    expect(dataset->fetches_by_caller == 0, "the batch was fetched on the caller's own thread");
    expect_int(dataset->kernel_threads, 1);
    await_count(&dataset->fetches, 5, 0.25, "the thread never gets 4 batches ahead");
    let_others_run();
    expect(dataset->fetches <= 6, "%d batches were fetched, and 1 taken", dataset->fetches);
    expect(!dataset->other_thread_copied, "the thread moved a batch to the loader's device");
    expect_int(loader->position.batch, 1);
    given("then the loader is freed");
    hint("thread-left-running");
}

EXAMPLE(prefetch, "another thread runs ahead, into the next epoch, and the position does not") {
    watched(running_ahead);
}

static void in_turn(void *unused) {
    (void)unused;
    given("the examples are 0 and 1, in batches of 1, the depth is 1, and 8 epochs are read");
    Counter *dataset = counter_new(2);
    KnScope scope = kn_scope_open();
    KnLoader *loader = kn_loader(&dataset->base, (KnLoaderOptions){0});
    kn_prefetch(loader, 1);
    for (int call = 0, taken = 0; call < 8 * 3; call++) {
        expect_int(next_example(loader), call % 3 < 2 ? call % 3 : -1);
        taken += call % 3 < 2;
        await_count(&dataset->fetches, taken + 1, 0.25, "the thread never gets 1 batch ahead");
    }
    kn_scope_close(scope);
    expect(kn_references(dataset) == 1, "the loader is gone, but something retains its dataset");
    hint("restarts-every-epoch");
    expect(dataset->fetches <= 18, "16 batches were taken, and %d fetched", dataset->fetches);
}

EXAMPLE(prefetch, "each batch is fetched once, and the thread ends with its loader") {
    watched(in_turn);
}

static void seeking(void *unused) {
    (void)unused;
    given("the examples are 0 to 8, in batches of 1; the loader seeks to batch 5 after the first");
    KnLoader *loader = kn_loader(&counter_new(9)->base, (KnLoaderOptions){0});
    kn_prefetch(loader, 2);
    next_example(loader);
    kn_loader_seek(loader, (KnPosition){0, 5});
    suspect_number("seek-ignored", 1);
    expect_int(next_example(loader), 5);
    given("then kn_prefetch is called again");
    kn_prefetch(loader, 1);
    expect_int(next_example(loader), 6);
}

EXAMPLE(prefetch, "a seek drops the batches that were made ahead") {
    watched(seeking);
}

EXAMPLE(prefetch, "the depth is 1 or more") {
    KnLoader *loader = kn_loader(numbered(3), (KnLoaderOptions){0});
    expect_failure(kn_prefetch(loader, 0), "0");
    expect_failure(kn_prefetch(loader, -2), "-2");
}

static void expect_same_next(KnLoader *prefetching, KnLoader *plain) {
    KnBatch got, want;
    bool more = kn_next_batch(plain, &want);
    expect_bool(kn_next_batch(prefetching, &got), more);
    if (!more)
        return;
    expect_tensor_within(got.x, want.x, EXACT);
    expect_tensor_within(got.y, want.y, EXACT);
}

static void like_a_plain_loader(void *unused) {
    (void)unused;
    int length = draw_int(3, 7), depth = draw_int(1, 3);
    KnLoaderOptions options = {.batch_size = draw_int(1, 3), .shuffle = true, .seed = 5};
    options.drop_last = draw_bool();
    options.device = test_device();
    given("%d shuffled examples in batches of %d, on the %s device, with a depth of %d", length,
          (int)options.batch_size, kn_device_name(options.device), depth);
    KnDataset *dataset = &counter_new(length)->base;
    KnLoader *plain = kn_loader(dataset, options), *prefetching = kn_loader(dataset, options);
    kn_prefetch(prefetching, depth);
    for (int call = 1; call <= 12; call++) {
        expect_same_next(prefetching, plain);
        if (call % 4 != 0)
            continue;
        KnPosition to = {plain->position.epoch + call / 8, plain->position.batch};
        to.batch = call == 8 ? to.batch : draw_int(0, (int)kn_loader_length(plain));
        given("after call %d it seeks to (%d, %d)", call, (int)to.epoch, (int)to.batch);
        kn_loader_seek(plain, to);
        kn_loader_seek(prefetching, to);
    }
    emit_number("epoch", (double)prefetching->position.epoch);
}

SEEDED(prefetch, "it gives the same bits as a plain loader, through epochs and seeks") {
    if (case_number() % 5 == 0)
        watched(like_a_plain_loader);
}
