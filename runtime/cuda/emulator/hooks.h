/// Sends each memory access of a .cu file to the emulator. The build asks AddressSanitizer for a
/// call at every access, in place of its inline check, and in this file those calls find the
/// static functions below before they find the sanitizer's own.
#pragma once

#define KN_HOOK __attribute__((used, no_sanitize("address", "undefined"))) static

#define KN_HOOKS(bytes)                                                                            \
    KN_HOOK void __asan_load##bytes(void *address) {                                               \
        kn_emulator_access(address, bytes, false);                                                 \
    }                                                                                              \
    KN_HOOK void __asan_store##bytes(void *address) {                                              \
        kn_emulator_access(address, bytes, true);                                                  \
    }

KN_HOOKS(1)
KN_HOOKS(2)
KN_HOOKS(4)
KN_HOOKS(8)
KN_HOOKS(16)

KN_HOOK void __asan_loadN(void *address, long bytes) {
    kn_emulator_access(address, (size_t)bytes, false);
}

KN_HOOK void __asan_storeN(void *address, long bytes) {
    kn_emulator_access(address, (size_t)bytes, true);
}

// Clang copies and clears structs with these.

KN_HOOK void *__asan_memcpy(void *to, const void *from, size_t bytes) {
    return kn_emulator_assign(to, from, bytes);
}

KN_HOOK void *__asan_memset(void *to, int byte, size_t bytes) {
    return kn_emulator_set(to, byte, bytes);
}

#undef memcpy
#undef memset
#define memcpy kn_emulator_copy
#define memset kn_emulator_set
