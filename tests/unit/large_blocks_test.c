#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): the C library's own switch, for mremap
#include "large_blocks.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "memory.h"
#include "unit.h"

#define MB ((size_t)1 << 20)

START_TEST(a_freed_block_serves_the_next_of_its_size) {
    char *first = kn_large_take(MB), *second = kn_large_take(MB);
    kn_large_give(first, MB);
    kn_large_give(second, MB);
    ck_assert_ptr_eq(kn_large_take(MB), second);
    ck_assert_ptr_eq(kn_large_take(MB), first);
}

START_TEST(neighbours_join_to_serve_another_size) {
    char *blocks[3];
    for (int i = 0; i < 3; i++)
        blocks[i] = kn_large_take(8 * MB);
    for (int i = 0; i < 3; i++)
        kn_large_give(blocks[2 * i % 3], 8 * MB);
    ck_assert_ptr_eq(kn_large_take(30 * MB), blocks[0]);
}

static bool can_move_pages(void) {
#ifdef MREMAP_DONTUNMAP
    void *page = mmap(NULL, MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return mremap(page, MB, MB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) != MAP_FAILED;
#else
    return false;
#endif
}

// The holes of 40 MB are parted by blocks in use, so the last block needs new addresses.
START_TEST(a_block_that_fits_no_hole_takes_their_memory) {
    char *large[3], *small[3];
    for (int i = 0; i < 3; i++) {
        large[i] = memset(kn_large_take(40 * MB), 1, 40 * MB);
        small[i] = memset(kn_large_take(MB), 2, MB);
    }
    for (int i = 0; i < 3; i++)
        kn_large_give(large[i], 40 * MB);
    int64_t before = kn_peak_resident_bytes();
    memset(kn_large_take(100 * MB), 3, 100 * MB);
    if (can_move_pages())
        ck_assert_int_lt(kn_peak_resident_bytes() - before, 50 * MB);
    for (size_t i = 0; i < 3 * MB; i += 4096)
        ck_assert_int_eq(small[i / MB][i % MB], 2);
    memset(kn_large_take(40 * MB), 4, 40 * MB); // a hole without its pages still serves
}

typedef struct {
    char *start;
    size_t bytes;
} Block;

static void assert_apart(Block a, Block b) {
    uintptr_t first = (uintptr_t)a.start, second = (uintptr_t)b.start;
    ck_assert(first + a.bytes <= second || second + b.bytes <= first);
}

// Some sizes are too large for a region, and the others together fill more than one.
START_TEST(blocks_in_use_never_overlap) {
    enum { SLOTS = 16 };
    Block blocks[SLOTS] = {0};
    for (uint32_t i = 0, state = 1; i < 400; i++) {
        state = state * 1664525 + 1013904223;
        Block *block = &blocks[state >> 28];
        if (block->start) {
            ck_assert_int_eq(block->start[0] + block->start[block->bytes - 1], 3);
            kn_large_give(block->start, block->bytes);
        }
        block->bytes = 2 + (state % 300 * MB >> (state >> 20) % 4);
        block->start = kn_large_take(block->bytes);
        ck_assert_uint_eq((uintptr_t)block->start % 4096, 0);
        block->start[0] = 1;
        block->start[block->bytes - 1] = 2;
        for (const Block *other = blocks; other < blocks + SLOTS; other++)
            if (other != block)
                assert_apart(*block, *other);
    }
    for (int i = 0; i < SLOTS; i++)
        kn_large_give(blocks[i].start, blocks[i].bytes);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_freed_block_serves_the_next_of_its_size);
    tcase_add_test(tests, neighbours_join_to_serve_another_size);
    tcase_add_test(tests, a_block_that_fits_no_hole_takes_their_memory);
    tcase_add_test(tests, blocks_in_use_never_overlap);
}
