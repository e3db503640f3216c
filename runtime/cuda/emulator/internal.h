/// What the emulator's files share. They are built with optimisation and without the sanitizers'
/// checks, which lets them reach device memory.
#pragma once

#include "cuda/backend.h"
#include "emulator.h"
#include "order.h"
#include "watch.h"

enum { WARP = 32, MOST_THREADS = 1024 };

// report.c

/// Prints the line that emulator.h describes, with the kernel, block and thread if one is running.
KN_NORETURN KN_PRINTF(2) void kn_emulator_stop(const char *kind, const char *format, ...);

typedef struct {
    char text[48];
} KnPlaceText;

/// "(3, 1, 0)", for the thread with this number in its block.
KnPlaceText kn_thread_text(int thread);

// access.c

/// Tells the watcher, if there is one.
void kn_emulator_tell(KnEmulatorEvent event, uintptr_t address, size_t bytes);

// fiber.c

/// A stack, and the place where its code was stopped.
typedef struct KnFiber KnFiber;

/// An idle fiber. A new one starts in `body`, which is the same for all and never returns.
KnFiber *kn_fiber_take(void (*body)(void));
void kn_fiber_give_back(KnFiber *fiber);

/// Carries on in `fiber`, or with NULL in the host's code. Returns when something switches back.
void kn_fiber_switch(KnFiber *fiber);

/// Whether an address is in the running fiber's stack.
bool kn_on_fiber_stack(uintptr_t address);

// threads.c

/// The kernel that is running, or NULL, and the number in its block of the thread whose turn it is.
extern const KnEmulatedKernel *kn_running_kernel;
extern int kn_running_thread;

/// Runs every thread of the grid in kn_emulated.
void kn_run_grid(const KnEmulatedKernel *kernel, const void *arguments);

/// The indices of number `number`, with x changing fastest.
dim3 kn_indices_of(uint64_t number, dim3 sizes);

// memory.c

typedef struct {
    char *start;
    size_t bytes;
} KnRegion;

/// The device block that `address` is in or just outside, or NULL.
const KnRegion *kn_device_block_near(uintptr_t address);

/// Stops with `kind` unless the access lies within the region, which the message calls `name`.
void kn_check_inside(const char *kind, KnRegion region, const char *name, uintptr_t address,
                     size_t bytes, const char *verb);

// shared.c

typedef enum { KN_READ, KN_WRITE, KN_ATOMIC_UPDATE } KnAccess;

/// Checks an access if it is to a static variable, which `__shared__` ones are, and otherwise
/// returns false.
bool kn_check_static(void *start, size_t bytes, KnAccess access);

/// Checks an access within a device block for a race.
void kn_check_device(const unsigned char *address, size_t bytes, KnAccess access);

/// What orders the accesses of different threads.
void kn_shared_begin_grid(void);
void kn_shared_begin_block(void);
void kn_shared_sync_block(void);
void kn_shared_sync_warp(int warp);
