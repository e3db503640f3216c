#include "touches.h"

#include "tensor.h" // for the struct's fields only: the runtime calls no module

enum { MOST_TOUCHES = 1024 };

static KnScheduler *chosen;
static void *scheduler_context;

// A stack of lists. The one that counts is at the top, from `first` on.
static KnTouch touches[MOST_TOUCHES];
static int first, count, open_lists;
static KnApart launch_list;

// The storages of the parameters that this capture's launches have been given, each retained. A
// view of a parameter does not look like one, so a write through it is known by its storage.
static KnStorage **parameters;
static int n_parameters;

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

static bool is_of_parameter(const KnStorage *storage) {
    for (int i = 0; i < n_parameters; i++)
        if (parameters[i] == storage)
            return true;
    return false;
}

static void note_if_parameter(const KnTensor *t) {
    if (!t || !t->requires_grad || t->node || is_of_parameter(t->storage))
        return;
    parameters = kn_realloc(parameters, (n_parameters + 1) * sizeof(KnStorage *));
    parameters[n_parameters++] = kn_retain(t->storage);
}

// A leaf may be short-lived, and its memory must not wait for the end of the capture.
static void forget_dead_parameters(void) {
    for (int i = n_parameters - 1; i >= 0; i--)
        if (kn_references(parameters[i]) == 1) {
            kn_release(parameters[i]);
            parameters[i] = parameters[--n_parameters];
        }
}

static void forget_parameters(void) {
    while (n_parameters > 0)
        kn_release(parameters[--n_parameters]);
    kn_free(parameters);
    parameters = NULL;
}

static void require_no_update(const KnLaunch *launch) {
    forget_dead_parameters();
    for (int i = 0; i < launch->n_arguments; i++)
        note_if_parameter(launch->arguments[i].tensor);
    for (const KnArgument *a = launch->arguments; a < launch->arguments + launch->n_arguments; a++)
        kn_require(!a->tensor || !a->written || !is_of_parameter(a->tensor->storage), "capture",
                   "%s writes a parameter, and a graph would repeat this step's learning rate for "
                   "ever; call kn_step after the replay",
                   launch->kernel);
}

static void before_launch(void *context, const KnLaunch *launch) {
    (void)context;
    require_no_update(launch);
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
    forget_parameters();
    (scheduler ? kn_add_observer : kn_remove_observer)(&observer);
}

bool kn_cuda_is_capturing(void) {
    return chosen != NULL;
}

struct CUstream_st *kn_cuda_scheduled_stream(void) {
    KnTouches now = {count - first, touches + first};
    return chosen ? chosen(scheduler_context, now) : NULL;
}
