/// The emulator's entry points, which the macros of language.h call.
///
/// When a kernel breaks a rule, the emulator prints one line and the stack, and ends the program.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// That line is this, then the kind of mistake (after "any-", a heading in grader/hints.md), ": "
/// and the rest.
#define KN_EMULATOR_PREFIX "kindling: emulator: "

typedef struct {
    unsigned x, y, z;
} dim3;

typedef struct {
    dim3 thread, block, block_size, grid_size;
} KnEmulatedThread;

/// The thread whose turn it is.
extern KnEmulatedThread kn_emulated;

/// Waits for the whole block, and returns how many of its threads voted true.
int kn_emulator_barrier(int line, bool vote);

/// These wait for the lanes in `mask`. For the first, 0 stands for all.
void kn_emulator_sync_warp(unsigned mask);
unsigned kn_emulator_ballot(unsigned mask, bool vote);

typedef enum { KN_FROM_LANE, KN_FROM_BELOW, KN_FROM_ABOVE, KN_FROM_XOR } KnShuffle;
uint64_t kn_emulator_shuffle(KnShuffle kind, unsigned mask, uint64_t bits, int lane, int width);

/// Checks a read or a write by the code of a .cu file, in a kernel or not.
void kn_emulator_access(const volatile void *address, size_t bytes, bool write);

/// Clang's assignment of a struct. One of 8 or 16 bytes is taken for a vector, and must be aligned.
void *kn_emulator_assign(void *to, const void *from, size_t bytes);

/// memcpy and memset, checked likewise.
void *kn_emulator_copy(void *to, const void *from, size_t bytes);
void *kn_emulator_set(void *to, int byte, size_t bytes);

void kn_emulator_begin_atomic(const volatile void *address, size_t bytes);
void kn_emulator_end_atomic(void);

// C has no way to keep a call's arguments for later. So for each __global__ function the build
// appends KN_EMULATED_KERNEL to the file. That defines a *starter* with the same parameters, which
// packs them in a struct and has each thread call the kernel with them.

typedef void KnAnyFunction(void);

typedef struct KnEmulatedKernel {
    const char *name;
    int most_threads; ///< from __launch_bounds__
    KnAnyFunction *function, *starter;
    void (*call)(const void *arguments);
    struct KnEmulatedKernel *next;
} KnEmulatedKernel;

void kn_emulator_register(KnEmulatedKernel *kernel);

/// Notes the sizes of a launch and returns the kernel's starter, which calls kn_emulator_run.
KnAnyFunction *kn_emulator_prepare(KnAnyFunction *function, const char *text, dim3 grid,
                                   dim3 block);
void kn_emulator_run(const void *arguments);

#define KN_BARE(...) __VA_ARGS__

/// For `f(float *x, int n)`: f, (1024), (float *x, int n), (float *x; int n;), (x, n),
/// (kn_packed->x, kn_packed->n).
#define KN_EMULATED_KERNEL(f, bounds, parameters, fields, names, unpacked)                         \
    struct kn_arguments_##f {                                                                      \
        KN_BARE fields                                                                             \
    };                                                                                             \
    __attribute__((no_sanitize("address", "undefined"))) static void kn_call_##f(                  \
        const void *kn_arguments) {                                                                \
        const struct kn_arguments_##f *kn_packed = kn_arguments;                                   \
        f unpacked;                                                                                \
    }                                                                                              \
    static void kn_start_##f parameters {                                                          \
        kn_emulator_run(&(struct kn_arguments_##f){KN_BARE names});                                \
    }                                                                                              \
    __attribute__((constructor)) static void kn_register_##f(void) {                               \
        static KnEmulatedKernel kn_kernel = {#f, .function = (KnAnyFunction *)(f),                 \
                                             .starter = (KnAnyFunction *)kn_start_##f,             \
                                             .call = kn_call_##f};                                 \
        kn_kernel.most_threads = (int[]){KN_BARE bounds}[0];                                       \
        kn_emulator_register(&kn_kernel);                                                          \
    }
