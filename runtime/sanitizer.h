/// The parts of AddressSanitizer's interface that Kindling calls. The build defines KN_SANITIZE
/// when it is linked; without it these do nothing.
#pragma once

#include <stddef.h>

#ifdef KN_SANITIZE
#include <sanitizer/asan_interface.h>

#define KN_SANITIZED 1

// GCC's runtime has these, but GCC ships no header for them.
int __sanitizer_get_ownership(const volatile void *block);
size_t __sanitizer_get_allocated_size(const volatile void *block);
size_t __sanitizer_get_current_allocated_bytes(void);
#else
#define KN_SANITIZED 0
#define __asan_address_is_poisoned(address) ((void)(address), 0)
#define __asan_region_is_poisoned(start, bytes) ((void)(start), (void)(bytes), NULL)
#define __asan_locate_address(address, name, room, start, bytes)                                   \
    ((void)(address), (void)(start), "")
#define __asan_report_error(...) ((void)0)
#define __sanitizer_start_switch_fiber(save, stack, bytes) ((void)(save))
#define __sanitizer_finish_switch_fiber(saved, stack, bytes) ((void)(saved))
#define __asan_poison_memory_region(start, bytes) ((void)(start), (void)(bytes))
#define __asan_unpoison_memory_region(start, bytes) ((void)(start), (void)(bytes))
#define __sanitizer_print_stack_trace() ((void)0)
#endif
