/// Lets a test see how a kernel works, and not only what it computes:
///
///     kn_emulator_watch(count_reads);
///     kn_gemm_shared(&product);
///     kn_emulator_watch(NULL);
///
/// Reads and writes are seen only under the sanitizers, and on a GPU nothing is.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    KN_SAW_LAUNCH,
    KN_SAW_BLOCK,   ///< a block starts
    KN_SAW_BARRIER, ///< all its threads have reached a __syncthreads
    KN_SAW_SHUFFLE, ///< by one lane
    KN_SAW_DEVICE_READ,
    KN_SAW_SHARED_READ,
    KN_SAW_SHARED_WRITE,
} KnEmulatorEvent;

typedef struct {
    KnEmulatorEvent event;
    int thread; ///< for the last four: its number in its block
    uintptr_t address;
    size_t bytes;
} KnSighting;

typedef void KnWatcher(KnSighting seen);

/// Tells `watcher` of each event from now on. NULL stops that.
void kn_emulator_watch(KnWatcher *watcher);
