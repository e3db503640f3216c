/// Where a tensor's elements live. Only a kernel may touch them in place. Any other code moves
/// them with kn_device_copy, because on a GPU the pointer means nothing to the CPU.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    KN_CPU,
    /// The tests' stand-in for a GPU. It runs the CPU's kernels, but under the sanitizers its
    /// memory is poisoned except while a kernel is launched.
    KN_GUARDED,
    /// An NVIDIA GPU, or the emulator of one, in a program that links module 19 (cuda/stream.h).
    KN_CUDA,
} KnDevice;

enum { KN_DEVICE_COUNT = KN_CUDA + 1 };

const char *kn_device_name(KnDevice device);

/// Whether launches there may run side by side, unless one writes memory that the other uses.
static inline bool kn_launches_overlap(KnDevice device) {
    return device == KN_CUDA;
}

/// `bytes` of uninitialised memory on `device`, counted like kn_alloc's. Never NULL.
__attribute__((returns_nonnull)) void *kn_device_alloc(KnDevice device, size_t bytes);

void kn_device_free(KnDevice device, void *block);

/// memcpy from one device to another, or within one. With 0 bytes the pointers may be NULL.
void kn_device_copy(void *to, KnDevice to_device, const void *from, KnDevice from_device,
                    size_t bytes);

/// How many times kn_device_copy has brought bytes from another device to the CPU. On a GPU, each
/// of those waits for all the work that was launched before it.
int64_t kn_device_reads(void);

/// How many times this thread has copied with kn_device_copy. That is the one way to reach elements
/// without a launch, so it tells a tracer that it has missed something.
int64_t kn_device_copies(void);

/// Bracket the time in which a device's memory may be touched. The kernel table calls these.
void kn_device_enter(KnDevice device);
void kn_device_leave(KnDevice device);
