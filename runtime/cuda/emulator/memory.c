// The emulator's device memory. Under AddressSanitizer it is poisoned at all times, so no host code
// can touch it. Kernels can, because their accesses are checked by access.c instead. Each block has
// wide margins, so that an index that is well out of range is still known for what it is.
#include <stdlib.h>
#include <string.h>

#include "internal.h"
#include "memory.h"
#include "sanitizer.h"

enum { ALIGNMENT = 256, LEAST_MARGIN = 4 << 10, MOST_MARGIN = 256 << 10 };
#define DEVICE_BYTES ((size_t)4 << 30)

static KnRegion *blocks; // in the order of their addresses
static size_t n_blocks, capacity, bytes_in_use;

static size_t margin_of(size_t bytes) {
    size_t margin = bytes < LEAST_MARGIN ? LEAST_MARGIN : bytes > MOST_MARGIN ? MOST_MARGIN : bytes;
    return margin / ALIGNMENT * ALIGNMENT;
}

// The number of blocks whose first margin starts at or before the address.
static size_t blocks_up_to(uintptr_t address) {
    size_t low = 0, high = n_blocks;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)blocks[middle].start - margin_of(blocks[middle].bytes) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const KnRegion *kn_device_block_near(uintptr_t address) {
    size_t count = blocks_up_to(address);
    const KnRegion *block = count ? &blocks[count - 1] : NULL;
    return block && address < (uintptr_t)block->start + block->bytes + margin_of(block->bytes)
               ? block
               : NULL;
}

static void add_block(KnRegion block) {
    if (n_blocks == capacity) {
        capacity = 2 * capacity + 64;
        KnRegion *moved = realloc(blocks, capacity * sizeof *blocks);
        kn_require(moved, "emulator", "out of memory");
        blocks = moved;
    }
    size_t place = blocks_up_to((uintptr_t)block.start);
    memmove(blocks + place + 1, blocks + place, (n_blocks++ - place) * sizeof *blocks);
    blocks[place] = block;
}

void *kn_backend_alloc(size_t bytes) {
    size_t margin = margin_of(bytes);
    void *whole = NULL;
    if (bytes > DEVICE_BYTES - bytes_in_use ||
        posix_memalign(&whole, ALIGNMENT, bytes + 2 * margin) != 0)
        kn_cuda_out_of_memory(bytes, bytes_in_use, DEVICE_BYTES);
    KnRegion block = {memset((char *)whole + margin, 0xff, bytes), bytes};
    __asan_poison_memory_region(whole, bytes + 2 * margin);
    add_block(block);
    bytes_in_use += bytes;
    kn_count_allocation(bytes);
    return block.start;
}

void kn_backend_free(void *address) {
    kn_cuda_flush(); // on a GPU, work that was put off may still use the block
    const KnRegion *found = kn_device_block_near((uintptr_t)address);
    kn_require(found && found->start == address, "device_free",
               "the address is not that of a live block on the cuda device");
    KnRegion block = *found;
    size_t place = (size_t)(found - blocks);
    memmove(blocks + place, blocks + place + 1, (--n_blocks - place) * sizeof *blocks);
    bytes_in_use -= block.bytes;
    kn_count_free(block.bytes);
    free(block.start - margin_of(block.bytes));
}

void kn_check_inside(const char *kind, KnRegion region, const char *name, uintptr_t address,
                     size_t bytes, const char *verb) {
    size_t offset = address - (uintptr_t)region.start;
    if (offset > region.bytes || bytes > region.bytes - offset)
        kn_emulator_stop(kind, "%s %zu bytes at byte %lld of %s, which has %zu", verb, bytes,
                         (long long)offset, name, region.bytes);
}

// Checks one side of a copy, and lifts the poison from it.
static void open_for_copy(const void *start, size_t bytes, bool on_gpu, const char *verb) {
    const KnRegion *block = kn_device_block_near((uintptr_t)start);
    kn_require(on_gpu == (block != NULL), "device_copy",
               "an address on the %s device was passed as %s", block ? "cuda" : "cpu",
               on_gpu ? "cuda" : "cpu");
    if (!block)
        return;
    kn_check_inside("out-of-bounds", *block, "a device block", (uintptr_t)start, bytes, verb);
    __asan_unpoison_memory_region(start, bytes);
}

// The sanitizer keeps its marks for groups of 8 bytes.
static void close_after_copy(const char *start, size_t bytes, bool on_gpu) {
    if (on_gpu)
        __asan_poison_memory_region(start - 8, bytes + 16);
}

void kn_backend_copy(void *to, bool to_gpu, const void *from, bool from_gpu, size_t bytes) {
    open_for_copy(to, bytes, to_gpu, "a copy wrote");
    open_for_copy(from, bytes, from_gpu, "a copy read");
    memcpy(to, from, bytes);
    close_after_copy(to, bytes, to_gpu);
    close_after_copy(from, bytes, from_gpu);
}

// No block is ever handed out again, so a pool has nothing to keep.

KnCudaPool kn_cuda_pool_begin(void) {
    return 1;
}

void kn_cuda_pool_end(void) {
}

void kn_cuda_pool_release(KnCudaPool pool) {
    (void)pool;
}
