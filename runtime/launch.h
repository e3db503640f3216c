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

#include "device.h"

typedef struct KnTensor KnTensor;

#define KN_KERNEL(name) __typeof__(kn_##name##_cpu) kn_launch_##name

typedef struct {
    const char *name;
    const KnTensor *tensor;
    bool written;
} KnOperand;

/// One call of a kernel. The launchers fill it in.
typedef struct {
    const char *kernel;
    const KnOperand *operands;
    int n_operands;
} KnLaunch;

/// Checks a launch and returns the device to run it on.
KnDevice kn_launch_begin(const KnLaunch *launch);

void kn_launch_end(const KnLaunch *launch, KnDevice device);
