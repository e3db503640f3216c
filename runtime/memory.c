#include "memory.h"

#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "large_blocks.h"
#include "sanitizer.h"

enum { ALIGNMENT = 64 };
#define LARGEST_REQUEST ((size_t)1 << (sizeof(size_t) == 4 ? 31 : 46))

static atomic_flag busy = ATOMIC_FLAG_INIT; // guards the counts, the cache and the heap
static KnMemoryStats stats;

// Threads seldom meet here, and then a flag costs one atomic instruction to a mutex's two.
static void lock(void) {
    while (atomic_flag_test_and_set_explicit(&busy, memory_order_acquire))
        sched_yield();
}

static void unlock(void) {
    atomic_flag_clear_explicit(&busy, memory_order_release);
}

static void *system_alloc(size_t bytes) {
    void *block = NULL;
    return posix_memalign(&block, ALIGNMENT, bytes) == 0 ? block : NULL;
}

#ifdef KN_SANITIZE

// Blocks are the sanitizer's own, with nothing around them, so that it sees every stray access.

static void *take_block(size_t bytes) {
    return system_alloc(bytes);
}

static size_t block_bytes(const void *block) {
    return __sanitizer_get_ownership(block) ? __sanitizer_get_allocated_size(block) : 0;
}

static void give_block(void *block) {
    free(block);
}

#else

// Large blocks are the heap's. Small ones, once freed, wait in one list per size class. There are
// four classes to each doubling, so a block wastes at most a fifth of itself.

typedef struct Header {
    _Alignas(ALIGNMENT) size_t bytes;
    struct Header *next;
} Header;

enum { LARGE = 64 << 10, SIZE_CLASSES = 4 * 16, CACHE_LIMIT = 256 << 20 };
static Header *cache[SIZE_CLASSES];
static size_t cached_bytes;

static int size_class(size_t bytes) {
    size_t last = (bytes < ALIGNMENT ? ALIGNMENT : bytes) - 1;
    int shift = 61 - __builtin_clzll(last); // keeps the top three bits
    return 4 * shift + (int)(last >> shift & 3);
}

static size_t class_bytes(int class) {
    return (size_t)(5 + class % 4) << (class / 4);
}

static Header *take_small(int class) {
    Header *header = cache[class];
    if (!header)
        return system_alloc(sizeof *header + class_bytes(class));
    cache[class] = header->next;
    cached_bytes -= class_bytes(class);
    return header;
}

static void give_small(Header *header, int class) {
    if (cached_bytes + class_bytes(class) > CACHE_LIMIT) {
        free(header);
        return;
    }
    header->next = cache[class];
    cache[class] = header;
    cached_bytes += class_bytes(class);
}

static void *take_block(size_t bytes) {
    Header *header =
        bytes >= LARGE ? kn_large_take(sizeof *header + bytes) : take_small(size_class(bytes));
    if (!header)
        return NULL;
    header->bytes = bytes;
    return header + 1;
}

static size_t block_bytes(const void *block) {
    return ((const Header *)block - 1)->bytes;
}

static void give_block(void *block) {
    Header *header = (Header *)block - 1;
    if (header->bytes >= LARGE)
        kn_large_give(header, sizeof *header + header->bytes);
    else
        give_small(header, size_class(header->bytes));
}

#endif

static void count_allocation(int64_t bytes) {
    stats.allocations++;
    stats.total_bytes += bytes;
    stats.live_bytes += bytes;
    if (stats.live_bytes > stats.peak_bytes)
        stats.peak_bytes = stats.live_bytes;
}

void kn_count_allocation(size_t bytes) {
    lock();
    count_allocation((int64_t)bytes);
    unlock();
}

void kn_count_free(size_t bytes) {
    lock();
    stats.live_bytes -= (int64_t)bytes;
    unlock();
}

void *kn_alloc(size_t bytes) {
    lock();
    void *block = bytes <= LARGEST_REQUEST ? take_block(bytes) : NULL;
    if (block)
        count_allocation((int64_t)block_bytes(block));
    unlock();
    kn_require(block, "alloc", "out of memory: asked for %zu bytes", bytes);
    return block;
}

void kn_free(void *block) {
    if (!block)
        return;
    lock();
    stats.live_bytes -= (int64_t)block_bytes(block);
    give_block(block);
    unlock();
}

void *kn_alloc_zeroed(size_t bytes) {
    return memset(kn_alloc(bytes), 0, bytes);
}

void *kn_realloc(void *block, size_t bytes) {
    void *moved = kn_alloc(bytes);
    if (block)
        memcpy(moved, block, block_bytes(block) < bytes ? block_bytes(block) : bytes);
    kn_free(block);
    return moved;
}

void *kn_memdup(const void *source, size_t bytes) {
    void *copy = kn_alloc(bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *kn_strdup(const char *text) {
    return kn_memdup(text, strlen(text) + 1);
}

char *kn_format_list(void *(*allocate)(size_t), const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *text = allocate(size);
    vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *kn_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = kn_format_list(kn_alloc, format, args);
    va_end(args);
    return text;
}

KnMemoryStats kn_memory_stats(void) {
    lock();
    KnMemoryStats now = stats;
    unlock();
    return now;
}

void kn_reset_peak_memory(void) {
    lock();
    stats.peak_bytes = stats.live_bytes;
    unlock();
}

#ifndef __wasm__ // which has neither threads nor processes
#include <pthread.h>
#include <sys/resource.h>

void kn_allow_forks(void) {
    pthread_atfork(lock, unlock, unlock);
}

int64_t kn_peak_resident_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    return usage.ru_maxrss; // bytes there, kilobytes on Linux
#else
    return (int64_t)usage.ru_maxrss << 10;
#endif
}
#endif
