// Every read and write by a .cu file comes here. A kernel may touch its own stack, device blocks
// and static variables, and the host anything but device blocks.
#include "internal.h"
#include "sanitizer.h"

static bool in_atomic;
static KnWatcher *watching;

void kn_emulator_watch(KnWatcher *watcher) {
    watching = watcher;
}

void kn_emulator_tell(KnEmulatorEvent event, uintptr_t address, size_t bytes) {
    if (watching)
        watching((KnSighting){event, kn_running_thread, address, bytes});
}

static const char *verb_of(KnAccess access) {
    return access == KN_READ ? "read" : "wrote";
}

static bool is_within(uintptr_t address, const void *start, size_t bytes) {
    return address - (uintptr_t)start < bytes;
}

static void check_for_host(void *address, size_t bytes, KnAccess access) {
    void *poisoned = __asan_region_is_poisoned(address, bytes);
    if (!poisoned)
        return;
    if (kn_device_block_near((uintptr_t)poisoned))
        kn_emulator_stop("device-memory-on-host", "host code %s device memory", verb_of(access));
    __asan_report_error(__builtin_return_address(0), __builtin_frame_address(0), &poisoned,
                        poisoned, access != KN_READ, bytes);
}

KN_NORETURN static void report_stray(void *address, KnAccess access) {
    if ((uintptr_t)address < 1 << 20)
        kn_emulator_stop("out-of-bounds", "%s through a NULL pointer", verb_of(access));
    if (__asan_address_is_poisoned(address))
        kn_emulator_stop("out-of-bounds", "%s memory that was freed, or is far outside its block",
                         verb_of(access));
    kn_emulator_stop("host-memory-in-kernel",
                     "%s the host's memory (or went far outside a device block)", verb_of(access));
}

static void check_for_kernel(void *start, size_t bytes, KnAccess access) {
    uintptr_t address = (uintptr_t)start;
    if (kn_on_fiber_stack(address)) {
        if (__asan_address_is_poisoned((char *)start + bytes - 1))
            kn_emulator_stop("array-out-of-bounds", "%s outside a local array", verb_of(access));
        return;
    }
    if (is_within(address, &kn_emulated, sizeof kn_emulated))
        return;
    const KnRegion *block = kn_device_block_near(address);
    if (block) {
        kn_check_inside("out-of-bounds", *block, "a device block", address, bytes, verb_of(access));
        kn_check_device(start, bytes, access);
        if (access == KN_READ)
            kn_emulator_tell(KN_SAW_DEVICE_READ, address, bytes);
    } else if (!is_within(address, kn_cuda_fault(), sizeof(KnFault)) &&
               !kn_check_static(start, bytes, access)) {
        report_stray(start, access);
    }
}

static void check(const volatile void *address, size_t bytes, KnAccess access) {
    if (KN_SANITIZED && bytes > 0 && !in_atomic)
        (kn_running_kernel ? check_for_kernel : check_for_host)((void *)address, bytes, access);
}

void kn_emulator_access(const volatile void *address, size_t bytes, bool write) {
    check(address, bytes, write ? KN_WRITE : KN_READ);
}

void kn_emulator_begin_atomic(const volatile void *address, size_t bytes) {
    check(address, bytes, KN_ATOMIC_UPDATE);
    in_atomic = true;
}

void kn_emulator_end_atomic(void) {
    in_atomic = false;
}

// The loops are volatile so that they do not become memcpy and memset, which would see the poison.

void *kn_emulator_copy(void *to, const void *from, size_t bytes) {
    check(from, bytes, KN_READ);
    check(to, bytes, KN_WRITE);
    for (size_t i = 0; i < bytes; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *kn_emulator_set(void *to, int byte, size_t bytes) {
    check(to, bytes, KN_WRITE);
    for (size_t i = 0; i < bytes; i++)
        ((volatile char *)to)[i] = (char)byte;
    return to;
}

static void check_aligned(uintptr_t address, size_t bytes, KnAccess access) {
    if (address % bytes != 0 && !kn_on_fiber_stack(address))
        kn_emulator_stop("misaligned", "%s a vector of %zu bytes at a misaligned address",
                         verb_of(access), bytes);
}

void *kn_emulator_assign(void *to, const void *from, size_t bytes) {
    if (kn_running_kernel && (bytes == 8 || bytes == 16)) {
        check_aligned((uintptr_t)from, bytes, KN_READ);
        check_aligned((uintptr_t)to, bytes, KN_WRITE);
    }
    return kn_emulator_copy(to, from, bytes);
}
