// Device memory. cudaMalloc is slow and cudaFree waits for the device, so a freed block is kept
// for the next request of its size. It can be handed out at once, though kernels that use it may
// not have run yet: whatever its new owner launches comes after them in the one stream.
#include <stdlib.h>

#include "cuda/backend.h"
#include "cuda/touches.h"
#include "driver.h"
#include "memory.h"
#include "option.h"

enum { BUCKETS = 1024, SMALLEST = 512, NO_POOL = 0 };

typedef struct Block {
    void *address;
    size_t bytes, room; // asked for, and allocated
    KnCudaPool pool;
    struct Block *next;
} Block;

// Two hash tables: blocks in use by their address, and the others by their room.
static Block *live[BUCKETS], *cached[BUCKETS];
static size_t live_room;
static KnCudaPool open_pool, last_pool;

static Block **bucket(Block **table, uint64_t key) {
    return &table[kn_random_mix(key) % BUCKETS];
}

static void put(Block **link, Block *block) {
    block->next = *link;
    *link = block;
}

static Block *take(Block **link) {
    Block *block = *link;
    if (block)
        *link = block->next;
    return block;
}

// Sixteen sizes to each doubling. Under compute-sanitizer, spare room would hide an overrun.
static size_t room_for(size_t bytes) {
    static int exact = -1;
    if (exact < 0)
        exact = kn_option("CUDA_TOOL", NULL) != NULL;
    if (exact || bytes > SIZE_MAX / 2)
        return bytes ? bytes : 1;
    size_t unit = SMALLEST;
    while (unit * 32 <= bytes)
        unit *= 2;
    return bytes ? (bytes + unit - 1) / unit * unit : unit;
}

static Block *reuse(size_t room) {
    Block **link = bucket(cached, room);
    while (*link &&
           ((*link)->room != room || ((*link)->pool != NO_POOL && (*link)->pool != open_pool)))
        link = &(*link)->next;
    return take(link);
}

static void empty_cache(void) {
    kn_cuda_flush();
    for (int i = 0; i < BUCKETS; i++)
        for (Block **link = &cached[i]; *link;) {
            if ((*link)->pool != NO_POOL) {
                link = &(*link)->next;
                continue;
            }
            kn_driver_free((*link)->address);
            free(take(link));
        }
}

static Block *new_block(size_t room) {
    void *address = kn_driver_alloc(room);
    if (!address && open_pool == NO_POOL) { // freeing waits, which a capture cannot
        empty_cache();
        address = kn_driver_alloc(room);
    }
    Block *block = address ? malloc(sizeof *block) : NULL;
    if (!block)
        kn_cuda_out_of_memory(room, live_room, kn_driver_total_bytes());
    *block = (Block){.address = address, .room = room};
    return block;
}

void *kn_backend_alloc(size_t bytes) {
    size_t room = room_for(bytes);
    Block *block = reuse(room);
    if (!block)
        block = new_block(room);
    block->bytes = bytes;
    block->pool = open_pool;
    put(bucket(live, (uintptr_t)block->address), block);
    live_room += room;
    kn_count_allocation(bytes);
    kn_cuda_touch_bytes(block->address, bytes, true);
    return block->address;
}

void kn_backend_free(void *address) {
    Block **link = bucket(live, (uintptr_t)address);
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    Block *block = take(link);
    kn_require(block, "device_free", "the address is not that of a live block on the cuda device");
    if (block->pool == NO_POOL)
        block->pool = open_pool;
    // In a graph, a block's next user must wait for its last. So there the oldest is used first.
    link = bucket(cached, block->room);
    while (open_pool != NO_POOL && *link)
        link = &(*link)->next;
    put(link, block);
    live_room -= block->room;
    kn_count_free(block->bytes);
}

KnCudaPool kn_cuda_pool_begin(void) {
    kn_require(open_pool == NO_POOL, "cuda_pool_begin", "another pool has not ended");
    return open_pool = ++last_pool;
}

void kn_cuda_pool_end(void) {
    open_pool = NO_POOL;
}

static void release_from(Block **table, KnCudaPool pool) {
    for (int i = 0; i < BUCKETS; i++)
        for (Block *block = table[i]; block; block = block->next)
            if (block->pool == pool)
                block->pool = NO_POOL;
}

void kn_cuda_pool_release(KnCudaPool pool) {
    release_from(live, pool);
    release_from(cached, pool);
}
