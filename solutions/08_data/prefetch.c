#include "prefetch.h"

#include <pthread.h>

#include "threads.h"

struct KnQueue {
    KnObject object;
    pthread_mutex_t lock;   // guards all that follows
    pthread_cond_t changed; // a batch has come or gone, or the queue has closed
    KnBatch *batches;       // a circle of `capacity` places, of which `count` from `first` are used
    int capacity, first, count;
    bool closed;
};

static void release_batch(KnBatch batch) {
    kn_release(batch.x);
    kn_release(batch.y);
}

static KnBatch remove_first(KnQueue *queue) {
    KnBatch batch = queue->batches[queue->first];
    queue->first = (queue->first + 1) % queue->capacity;
    queue->count--;
    return batch;
}

static void destroy_queue(void *object) {
    KnQueue *queue = object;
    while (queue->count > 0)
        release_batch(remove_first(queue));
    kn_free(queue->batches);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
}

KnQueue *kn_queue_new(int capacity) {
    kn_require(capacity >= 1, "queue", "the capacity is %d, expected 1 or more", capacity);
    KnQueue *queue = kn_object_new(sizeof *queue, destroy_queue);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    queue->batches = kn_alloc(capacity * sizeof *queue->batches);
    queue->capacity = capacity;
    return queue;
}

// Every waiter is woken, and looks for itself whether the change is the one that it wants.
static void announce_and_unlock(KnQueue *queue) {
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

bool kn_queue_put(KnQueue *queue, KnBatch batch) {
    pthread_mutex_lock(&queue->lock);
    while (queue->count == queue->capacity && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    bool accepted = !queue->closed;
    if (accepted)
        queue->batches[(queue->first + queue->count++) % queue->capacity] =
            (KnBatch){kn_retain(batch.x), kn_retain(batch.y)};
    announce_and_unlock(queue);
    return accepted;
}

bool kn_queue_take(KnQueue *queue, KnBatch *batch) {
    pthread_mutex_lock(&queue->lock);
    while (queue->count == 0 && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    bool found = queue->count > 0;
    if (found) {
        KnBatch oldest = remove_first(queue);
        *batch = (KnBatch){kn_scope_keep(oldest.x), kn_scope_keep(oldest.y)};
        release_batch(oldest);
    }
    announce_and_unlock(queue);
    return found;
}

void kn_queue_close(KnQueue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    announce_and_unlock(queue);
}

typedef struct {
    KnPrefetcher base;
    int depth;
    KnDevice device;
    KnLoader *own;       // on the CPU; while the thread runs, only it uses this one's position
    KnQueue *queue;      // NULL while there is no thread
    KnPosition expected; // of the next batch to come out of the queue
    pthread_t thread;
} Prefetcher;

// Scopes are per thread, so a batch crosses over on the queue's references.
static void *fetch_ahead(void *argument) {
    const Prefetcher *prefetcher = argument;
    kn_set_num_threads(1);
    for (bool wanted = true; wanted;) {
        KnScope scope = kn_scope_open();
        KnBatch batch;
        if (kn_next_batch(prefetcher->own, &batch))
            wanted = kn_queue_put(prefetcher->queue, batch);
        kn_scope_close(scope);
    }
    return NULL;
}

static void stop(Prefetcher *prefetcher) {
    if (!prefetcher->queue)
        return;
    kn_queue_close(prefetcher->queue);
    pthread_join(prefetcher->thread, NULL);
    kn_release(prefetcher->queue);
}

static void restart(Prefetcher *prefetcher, KnPosition position) {
    stop(prefetcher);
    kn_loader_seek(prefetcher->own, position);
    prefetcher->queue = kn_retain(kn_queue_new(prefetcher->depth));
    int cause = pthread_create(&prefetcher->thread, NULL, fetch_ahead, prefetcher);
    kn_require(cause == 0, "prefetch", "cannot start a thread: %s", strerror(cause));
}

static KnPosition after(const KnLoader *loader, KnPosition position) {
    return position.batch + 1 < kn_loader_length(loader)
               ? (KnPosition){position.epoch, position.batch + 1}
               : (KnPosition){.epoch = position.epoch + 1};
}

static KnBatch take(KnPrefetcher *base, KnPosition position) {
    Prefetcher *prefetcher = (Prefetcher *)base;
    KnScope scope = kn_scope_open();
    if (!prefetcher->queue || position.epoch != prefetcher->expected.epoch ||
        position.batch != prefetcher->expected.batch)
        restart(prefetcher, position);
    prefetcher->expected = after(prefetcher->own, position);
    KnBatch batch = {0};
    kn_queue_take(prefetcher->queue, &batch);
    batch.x = kn_raw_to(batch.x, prefetcher->device);
    batch.y = kn_raw_to(batch.y, prefetcher->device);
    return kn_scope_return_batch(scope, batch);
}

static void destroy_prefetcher(void *object) {
    Prefetcher *prefetcher = object;
    stop(prefetcher);
    kn_release(prefetcher->own);
}

// The thread has a loader of its own, since a loader's position and order are for one thread.
void kn_prefetch(KnLoader *loader, int depth) {
    kn_require(depth >= 1, "prefetch", "the depth is %d, expected 1 or more", depth);
    KnScope scope = kn_scope_open();
    KnLoaderOptions on_cpu = loader->options;
    on_cpu.device = KN_CPU;
    Prefetcher *prefetcher = kn_object_new(sizeof *prefetcher, destroy_prefetcher);
    prefetcher->base.take = take;
    prefetcher->depth = depth;
    prefetcher->device = loader->options.device;
    prefetcher->own = kn_retain(kn_loader(loader->dataset, on_cpu));
    kn_release(loader->prefetcher);
    loader->prefetcher = kn_retain(prefetcher);
    kn_scope_close(scope);
}
