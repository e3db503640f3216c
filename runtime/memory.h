/// The counting allocator. Use it in place of malloc: it never returns NULL, and the tests read
/// its counts to find leaks and needless copies.
///
///     float *row = kn_alloc(n * sizeof *row);
///     kn_free(row);
///
/// A release build keeps freed blocks for the next training step. Under the sanitizers nothing is
/// kept, so that a use after free is caught. All of it is safe to call from any thread.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/// `bytes` of uninitialised memory on a 64-byte boundary. Zero bytes is allowed.
__attribute__((returns_nonnull)) void *kn_alloc(size_t bytes);

/// Like kn_alloc, filled with zeros.
__attribute__((returns_nonnull)) void *kn_alloc_zeroed(size_t bytes);

/// Moves a block, or NULL, to one of `bytes`, keeping the contents that fit.
__attribute__((returns_nonnull)) void *kn_realloc(void *block, size_t bytes);

/// A copy of `bytes` bytes at `source`, which may be NULL when `bytes` is 0.
__attribute__((returns_nonnull)) void *kn_memdup(const void *source, size_t bytes);

/// A copy of a string.
__attribute__((returns_nonnull)) char *kn_strdup(const char *text);

/// A new string, formatted as by printf.
__attribute__((returns_nonnull, format(printf, 1, 2))) char *kn_format(const char *format, ...);

/// Likewise from a va_list, in memory from `allocate`.
char *kn_format_list(void *(*allocate)(size_t), const char *format, va_list args);

/// Gives back a block from any function above. NULL is allowed.
void kn_free(void *block);

/// For a device that has an allocator of its own, so that its blocks are in these counts too.
void kn_count_allocation(size_t bytes);
void kn_count_free(size_t bytes);

typedef struct {
    int64_t live_bytes;  ///< allocated and not yet freed
    int64_t peak_bytes;  ///< the most that was live since kn_reset_peak_memory
    int64_t total_bytes; ///< ever allocated
    int64_t allocations; ///< calls so far
} KnMemoryStats;

KnMemoryStats kn_memory_stats(void);

/// Lowers the peak to what is live now.
void kn_reset_peak_memory(void);

/// Lets a child of fork allocate, even if another thread was doing so at that moment. Call it once.
void kn_allow_forks(void);

/// The most that the whole process has had resident, counted or not. It takes no lock.
int64_t kn_peak_resident_bytes(void);
