#include "memory.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "sanitizer.h"

enum { ALIGNMENT = 64 };
#define LARGEST_REQUEST ((size_t)1 << 46)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards the counts and the cache
static KnMemoryStats stats;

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

// Freed blocks wait in one list per size class. There are four classes to each doubling, so a
// block wastes at most a fifth of itself.

typedef struct Header {
    _Alignas(ALIGNMENT) size_t bytes;
    struct Header *next;
} Header;

enum { SIZE_CLASSES = 4 * 48, CACHE_LIMIT = 256 << 20 };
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

static void *take_block(size_t bytes) {
    int class = size_class(bytes);
    Header *header = cache[class];
    if (header) {
        cache[class] = header->next;
        cached_bytes -= class_bytes(class);
    } else if (!(header = system_alloc(sizeof *header + class_bytes(class)))) {
        return NULL;
    }
    header->bytes = bytes;
    return header + 1;
}

static size_t block_bytes(const void *block) {
    return ((const Header *)block - 1)->bytes;
}

static void give_block(void *block) {
    Header *header = (Header *)block - 1;
    int class = size_class(header->bytes);
    if (cached_bytes + class_bytes(class) > CACHE_LIMIT) {
        free(header);
        return;
    }
    header->next = cache[class];
    cache[class] = header;
    cached_bytes += class_bytes(class);
}

#endif

static void count_allocation(int64_t bytes) {
    stats.allocations++;
    stats.total_bytes += bytes;
    stats.live_bytes += bytes;
    if (stats.live_bytes > stats.peak_bytes)
        stats.peak_bytes = stats.live_bytes;
}

void *kn_alloc(size_t bytes) {
    pthread_mutex_lock(&lock);
    void *block = bytes <= LARGEST_REQUEST ? take_block(bytes) : NULL;
    if (block)
        count_allocation((int64_t)block_bytes(block));
    pthread_mutex_unlock(&lock);
    kn_require(block, "alloc", "out of memory: asked for %zu bytes", bytes);
    return block;
}

void kn_free(void *block) {
    if (!block)
        return;
    pthread_mutex_lock(&lock);
    stats.live_bytes -= (int64_t)block_bytes(block);
    give_block(block);
    pthread_mutex_unlock(&lock);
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
    pthread_mutex_lock(&lock);
    KnMemoryStats now = stats;
    pthread_mutex_unlock(&lock);
    return now;
}

void kn_reset_peak_memory(void) {
    pthread_mutex_lock(&lock);
    stats.peak_bytes = stats.live_bytes;
    pthread_mutex_unlock(&lock);
}
