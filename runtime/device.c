#include "device.h"

#include <string.h>

#include "error.h"
#include "memory.h"
#include "sanitizer.h"

// The build defines this for a program that links module 19.
#ifdef KN_WITH_CUDA
#include "cuda/backend.h"
#else
KN_NORETURN static void *no_cuda(void) {
    kn_fail("cuda", "this program was built without module 19, so it has no such device");
}
#define kn_backend_alloc(bytes) no_cuda()
#define kn_backend_free(block) no_cuda()
#define kn_cuda_copy(...) no_cuda()
#endif

// The guarded device's live blocks. It serves the tests, on one thread.
typedef struct Guard {
    void *block;
    size_t bytes;
    struct Guard *next;
} Guard;

static Guard *guards;
static int entered;

static int64_t reads;

const char *kn_device_name(KnDevice device) {
    return device == KN_CPU ? "cpu" : device == KN_CUDA ? "cuda" : "guarded";
}

void *kn_device_alloc(KnDevice device, size_t bytes) {
    if (device == KN_CUDA)
        return kn_backend_alloc(bytes);
    void *block = kn_alloc(bytes);
    if (device == KN_GUARDED) {
        guards = kn_memdup(&(Guard){block, bytes, guards}, sizeof(Guard));
        if (!entered)
            __asan_poison_memory_region(block, bytes);
    }
    return block;
}

static void drop_guard(const void *block) {
    for (Guard **link = &guards; *link; link = &(*link)->next) {
        Guard *guard = *link;
        if (guard->block == block) {
            *link = guard->next;
            kn_free(guard);
            return;
        }
    }
}

void kn_device_free(KnDevice device, void *block) {
    if (device == KN_GUARDED)
        drop_guard(block);
    if (device != KN_CUDA)
        kn_free(block);
    else if (block)
        kn_backend_free(block);
}

void kn_device_enter(KnDevice device) {
    if (device == KN_GUARDED && entered++ == 0)
        for (const Guard *guard = guards; guard; guard = guard->next)
            __asan_unpoison_memory_region(guard->block, guard->bytes);
}

void kn_device_leave(KnDevice device) {
    if (device == KN_GUARDED && --entered == 0)
        for (const Guard *guard = guards; guard; guard = guard->next)
            __asan_poison_memory_region(guard->block, guard->bytes);
}

static void require_on(KnDevice device, const void *address) {
    if (device == KN_CUDA) // which checks its own
        return;
    KnDevice actual = KN_CPU;
    for (const Guard *guard = guards; guard; guard = guard->next)
        if ((uintptr_t)address - (uintptr_t)guard->block < guard->bytes)
            actual = KN_GUARDED;
    kn_require(actual == device, "device_copy", "an address on the %s device was passed as %s",
               kn_device_name(actual), kn_device_name(device));
}

static _Thread_local int64_t copies;

int64_t kn_device_copies(void) {
    return copies;
}

void kn_device_copy(void *to, KnDevice to_device, const void *from, KnDevice from_device,
                    size_t bytes) {
    if (bytes == 0)
        return;
    require_on(to_device, to);
    require_on(from_device, from);
    copies++;
    KnDevice device = from_device == KN_GUARDED ? from_device : to_device;
    kn_device_enter(device);
    if (to_device == KN_CUDA || from_device == KN_CUDA)
        kn_cuda_copy(to, to_device, from, from_device, bytes);
    else
        memcpy(to, from, bytes);
    kn_device_leave(device);
    if (to_device == KN_CPU && from_device != KN_CPU)
        reads++;
}

int64_t kn_device_reads(void) {
    return reads;
}
