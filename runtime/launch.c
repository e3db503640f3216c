#include "launch.h"

#include "error.h"
#include "tensor.h" // for the struct's fields only: the runtime calls no module

_Thread_local KnObserver *kn_observers;
static _Thread_local int depth; // of launches inside launches
static _Thread_local KnDevice outermost_device;

static const KnArgument *find_argument(const KnLaunch *launch, const char *name) {
    for (int i = 0; i < launch->n_arguments; i++)
        if (strcmp(launch->arguments[i].name, name) == 0)
            return &launch->arguments[i];
    kn_fail(launch->kernel, "the kernel has no parameter called %s", name);
}

const KnTensor *kn_tensor_argument(const KnLaunch *launch, const char *name) {
    return find_argument(launch, name)->tensor;
}

const void *kn_value_argument(const KnLaunch *launch, const char *name) {
    return find_argument(launch, name)->value;
}

void kn_add_observer(KnObserver *observer) {
    kn_remove_observer(observer);
    observer->next = kn_observers;
    kn_observers = observer;
}

void kn_remove_observer(KnObserver *observer) {
    KnObserver **link = &kn_observers;
    while (*link && *link != observer)
        link = &(*link)->next;
    if (*link)
        *link = observer->next;
}

static KnDevice common_device(const KnLaunch *launch) {
    const KnArgument *first = NULL;
    for (int i = 0; i < launch->n_arguments; i++) {
        const KnArgument *argument = &launch->arguments[i];
        if (!argument->tensor)
            continue;
        if (!first)
            first = argument;
        kn_require(argument->tensor->device == first->tensor->device, launch->kernel,
                   "%s is on device %s but %s is on %s", first->name,
                   kn_device_name(first->tensor->device), argument->name,
                   kn_device_name(argument->tensor->device));
    }
    kn_require(first, launch->kernel, "every tensor is NULL");
    return first->tensor->device;
}

void kn_launch_begin(KnLaunch *launch) {
    launch->device = common_device(launch);
    if (depth++ > 0)
        return;
    for (const KnObserver *observer = kn_observers; observer; observer = observer->next)
        if (observer->before)
            observer->before(observer->context, launch);
    kn_device_enter(outermost_device = launch->device);
}

static void leave_device(void) {
    kn_device_leave(outermost_device);
    outermost_device = KN_CPU;
}

void kn_launch_end(const KnLaunch *launch) {
    for (int i = 0; i < launch->n_arguments; i++)
        if (launch->arguments[i].written && launch->arguments[i].tensor)
            launch->arguments[i].tensor->storage->version++;
    if (depth == 1) {
        leave_device();
        for (const KnObserver *observer = kn_observers; observer; observer = observer->next)
            if (observer->after)
                observer->after(observer->context, launch);
    }
    depth--;
}

void kn_launch_missing(const KnLaunch *launch) {
    kn_fail(launch->kernel, "there is no kernel for the %s device; move its tensors to the cpu",
            kn_device_name(launch->device));
}

void kn_launch_unwind(void) {
    leave_device();
    depth = 0;
}
