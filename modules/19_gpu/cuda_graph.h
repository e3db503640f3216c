/// CUDA graphs. A launch costs the host a few microseconds, which is longer than a small kernel
/// runs. A graph records the launches of a step once, and then the GPU repeats them unaided.
///
///     kn_zero_grad(optimizer);
///     KnCudaGraph *graph = kn_capture(forward_and_backward, &step);   // reads step.x and step.y
///     for (...) {
///         kn_copy(step.x, batch.x);
///         kn_copy(step.y, batch.y);
///         kn_replay(graph);   // overwrites the loss and the gradients that the capture left
///         kn_step(optimizer);
///     }
#pragma once

#include "order.h"

KN_C_BEGIN

/// A counted object. Its fields are yours to define.
typedef struct KnCudaGraph KnCudaGraph;

// Exercise: capture

/// Calls work(context) once, in the caller's scope, and records its launches without running them.
/// Like torch.cuda.graph. Work that was launched or deferred earlier is not recorded, and work that
/// `work` defers is.
///
/// A replay repeats the kernels with the same addresses and the same values. So the tensors that
/// `work` found must outlive the graph, and those that it made and kept hold nothing until a
/// replay. The memory of those that it let go stays the graph's own (kn_cuda_pool_begin).
///
/// It leaves the default generator as it was, and calls kn_cuda_new_era before and after `work`.
/// The runtime fails if `work` waits for the device, or writes a parameter, as kn_step does.
KnCudaGraph *kn_capture(void (*work)(void *context), void *context);

/// Queues the graph's kernels on the stream, after any deferred work, and calls kn_cuda_new_era.
/// Kernels that do not conflict may run side by side.
///
/// It reserves as many draws as `work` did, and its kernels use those: dropout has the masks that
/// calling `work` now would give. Fails if it draws, and the seed has changed since the capture.
void kn_replay(KnCudaGraph *graph);

KN_C_END
