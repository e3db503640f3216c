/// The host's side of the CUDA device, for a program that links module 19. All work goes into one
/// stream, which runs it in order while the host carries on. Use it from one thread.
///
///     KnTensor *y = kn_relu(kn_raw_to(x, KN_CUDA));   // returns before the GPU has finished
///     kn_cuda_synchronize();                          // waits; so does a copy to the CPU
///
/// Without a GPU the build links the emulator, which has all of this too.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "dtype.h"
#include "random.h"

/// Whether KN_CUDA can be used. Where it cannot, all that needs it fails with the reason. Like
/// torch.cuda.is_available.
bool kn_cuda_available(void);

bool kn_cuda_is_emulated(void);

/// "NVIDIA H100 80GB HBM3", or "the emulator".
const char *kn_cuda_name(void);

/// The compute capability, times ten: 75, 80, 90... The emulator has 75.
int kn_cuda_capability(void);

/// How many multiprocessors there are, each of which runs a few blocks at once.
int kn_cuda_multiprocessors(void);

/// Waits for all the work so far, and fails if any of it did. Like torch.cuda.synchronize.
void kn_cuda_synchronize(void);

/// How often the host has waited for the device, and how often it has copied to it. A graph can
/// hold no wait. The launches are counted too, since each costs the host a few microseconds.
typedef struct {
    int64_t waits, uploads, launches;
} KnCudaStalls;

KnCudaStalls kn_cuda_stalls(void);

/// The stream, which is a cudaStream_t. NULL on the emulator.
struct CUstream_st *kn_cuda_stream(void);

/// Puts work off, so that it can be merged with what comes next. `flush` is called once, before
/// the next launch, copy or synchronisation, and may launch kernels itself. If another function is
/// waiting, that one is called now.
void kn_cuda_defer(void (*flush)(void));

/// KN_LAUNCH calls these around a launch. The first calls the deferred function, if there is one.
void kn_cuda_flush(void);
void kn_cuda_check_launch(const char *kernel);

/// A KnRandom for a kernel, which gets it back with kn_random_here.
typedef struct {
    KnRandom first;
    const uint64_t *shift; ///< NULL, or on the device: added to the offset when the kernel runs
} KnCudaRandom;

KnCudaRandom kn_cuda_random(KnRandom random);

/// Sets `shift` for the calls above from now on. A graph's arguments are fixed when it is captured,
/// so that is how each replay gets new draws.
void kn_cuda_set_random_shift(const uint64_t *shift);

/// A graph's kernels do not run when they are launched, and do not raise a storage's version when
/// they run. So a capture or a replay starts a new era, in which no earlier copy can be trusted.
int64_t kn_cuda_era(void);
void kn_cuda_new_era(void);

/// Where a kernel leaves word of a bad index, with kn_report_index.
typedef struct {
    int raised;
    char op[44];
    int64_t index, size;
    bool misfit; ///< it was no index, but a `value` that `dtype` cannot hold (numbers.h)
    KnDType dtype;
    double value;
} KnFault;

KnFault *kn_cuda_fault(void);

/// Memory that a graph's replays may use. Each block that is allocated or freed between begin and
/// end is the pool's, and is given to nothing outside that time until the pool is released.
typedef int KnCudaPool;

KnCudaPool kn_cuda_pool_begin(void);
void kn_cuda_pool_end(void);
void kn_cuda_pool_release(KnCudaPool pool);
