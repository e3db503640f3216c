#include "touches.h"

#include "tensor.h" // for the struct's fields only: the runtime calls no module

enum { MOST_TOUCHES = 1024 };

static KnScheduler *chosen;
static void *scheduler_context;

// A stack of lists. The one that counts is at the top, from `first` on.
static KnTouch touches[MOST_TOUCHES];
static int first, count, open_lists;
static KnApart launch_list;

void kn_cuda_touch_bytes(const void *start, size_t bytes, bool written) {
    if (!chosen || open_lists == 0)
        return;
    kn_require(count < MOST_TOUCHES, "capture", "one launch touches over %d blocks", MOST_TOUCHES);
    touches[count++] = (KnTouch){start, bytes, written};
}

void kn_cuda_touch(const KnTensor *t, bool written) {
    if (t)
        kn_cuda_touch_bytes(t->storage->data, t->storage->bytes, written);
}

KnApart kn_cuda_apart_open(void) {
    KnApart apart = {first};
    first = count;
    open_lists++;
    return apart;
}

void kn_cuda_apart_close(KnApart apart) {
    count = first;
    first = apart.first;
    open_lists--;
}

static void before_launch(void *context, const KnLaunch *launch) {
    (void)context;
    kn_require(strcmp(launch->kernel, "adam") != 0 && strcmp(launch->kernel, "sgd") != 0, "capture",
               "a graph would repeat this step's learning rate for ever; call kn_step after the "
               "replay");
    launch_list = kn_cuda_apart_open();
    for (int i = 0; i < launch->n_arguments; i++)
        kn_cuda_touch(launch->arguments[i].tensor, launch->arguments[i].written);
}

static void after_launch(void *context, const KnLaunch *launch) {
    (void)context, (void)launch;
    kn_cuda_apart_close(launch_list);
}

void kn_cuda_set_scheduler(KnScheduler *scheduler, void *context) {
    static KnObserver observer = {.before = before_launch, .after = after_launch};
    chosen = scheduler;
    scheduler_context = context;
    first = count = open_lists = 0;
    (scheduler ? kn_add_observer : kn_remove_observer)(&observer);
}

bool kn_cuda_is_capturing(void) {
    return chosen != NULL;
}

struct CUstream_st *kn_cuda_scheduled_stream(void) {
    KnTouches now = {count - first, touches + first};
    return chosen ? chosen(scheduler_context, now) : NULL;
}
