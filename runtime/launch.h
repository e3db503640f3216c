/// The kernel table: the one place where an op, which checks and allocates, reaches a kernel,
/// which loops over memory.
///
/// A header declares a kernel, and beside it the kernel's launcher:
///
///     void kn_fill_cpu(KnTensor *out, double value);
///     KN_KERNEL(fill);   // declares kn_launch_fill(KnTensor *out, double value)
///
/// You write kn_fill_cpu. Ops call kn_launch_fill, which the build writes. It fails if the tensors
/// are on different devices, runs that device's kernel, and raises the version of each storage
/// that the kernel may write (those of the tensors that are not const). A tensor may be NULL
/// where the kernel's contract says so.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "device.h"
#include "error.h"

typedef struct KnTensor KnTensor;

#define KN_KERNEL(name) __typeof__(kn_##name##_cpu) kn_launch_##name

/// Declares kn_below_NAME, which the build writes. It calls the twin that would be in the table if
/// kn_NAME_cpu were not: the next in module.json's list that is written.
#define KN_BELOW_CPU(name) __typeof__(kn_##name##_cpu) kn_below_##name

/// One of a kernel's parameters: a tensor, which may be NULL, or any other value.
typedef struct {
    const char *name; ///< as the kernel's prototype has it
    const KnTensor *tensor;
    bool written;      ///< it is a tensor that is not const
    const void *value; ///< NULL for a tensor; otherwise the address of the value
} KnArgument;

/// One call of a kernel. It and its arguments last only as long as the call.
typedef struct {
    const char *kernel; ///< a string literal: "fill"
    const KnArgument *arguments;
    int n_arguments;
    KnDevice device;
} KnLaunch;

/// The tensor parameter with this name, and the address of any other: a float `eps` is
/// *(const float *)kn_value_argument(launch, "eps"). They fail if the kernel has no such name.
const KnTensor *kn_tensor_argument(const KnLaunch *launch, const char *name);
const void *kn_value_argument(const KnLaunch *launch, const char *name);

/// Watches the launches of one thread: this is how profiling and tracing see every op. A launch
/// made from inside a kernel, or by an observer, is not shown.
typedef struct KnObserver {
    void (*before)(void *context, const KnLaunch *launch); ///< either may be NULL
    void (*after)(void *context, const KnLaunch *launch);
    void *context;
    struct KnObserver *next; ///< for the runtime
} KnObserver;

/// Borrows `observer` until it is removed, and until then its `next` is not to be written. Several
/// may watch at once. Adding one twice, or removing one that is absent, changes nothing.
void kn_add_observer(KnObserver *observer);
void kn_remove_observer(KnObserver *observer);

/// The first observer, for the launchers: with none, they list only a launch's tensors.
extern _Thread_local KnObserver *kn_observers;

/// The launchers call these around the kernel. The first checks the launch and sets its device.
void kn_launch_begin(KnLaunch *launch);
void kn_launch_end(const KnLaunch *launch);

/// What a launcher calls when the table has nothing for the device.
KN_NORETURN void kn_launch_missing(const KnLaunch *launch);

/// For the code that regains control after a fail handler's longjmp, which may have left a kernel.
void kn_launch_unwind(void);
