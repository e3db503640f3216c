// A freed block first *waits* for a request of its own size. A training step repeats its sizes, so
// each thread then finds its share of the block still in its own cache. When the waiting blocks
// would cost too much memory they become *holes*, which join their neighbours and fit any size.
//
// A block in use may still part two holes that are each too small. So where the system can, a
// block that lacks memory gets the pages of idle holes, moved to its own addresses.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): the C library's own switch, for mremap
#include "large_blocks.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    PAGE = 4096,
    HUGE_PAGE = 2 << 20,
    REGION = 512 << 20,   // pages that are never touched cost nothing
    LARGEST = REGION / 2, // a larger block comes from the system, and goes back to it
    SLACK = 4 << 20,      // by which the heap may outgrow the most ever used, to let blocks wait
    IDLE = 6 << 20,       // by which the pages with memory may outgrow it, before they are moved
    BUCKETS = 251,
};

typedef struct Free {
    size_t bytes;
    struct Free *next;
} Free;

// It lies in the spare page after its region.
typedef struct Region {
    struct Region *next;
    bool backed[REGION / HUGE_PAGE]; // which huge pages have been given memory
} Region;

static Region *regions;
static Free *waiting[BUCKETS]; // by a hash of the size, the newest first
static Free *holes;            // in order of address
static char *fresh;            // the rest of the newest region, which nothing has touched
static size_t fresh_bytes, heap_bytes, used_bytes, most_used, waiting_bytes, backed_bytes;

static size_t whole_pages(size_t bytes) {
    return (bytes + PAGE - 1) / PAGE * PAGE;
}

// The spare page keeps two regions from touching, so that no hole spans both.
static void *new_region(size_t bytes) {
    void *region = NULL;
    if (posix_memalign(&region, HUGE_PAGE, bytes + PAGE) != 0)
        return NULL;
#ifdef MADV_HUGEPAGE
    madvise(region, bytes, MADV_HUGEPAGE);
#endif
    return region;
}

static Region **region_of(const void *address) {
    Region **link = &regions;
    while ((uintptr_t)*link - 1 - (uintptr_t)address >= REGION)
        link = &(*link)->next;
    return link;
}

static bool *backed_at(const char *page) {
    Region *region = *region_of(page);
    return &region->backed[(page - ((char *)region - REGION)) / HUGE_PAGE];
}

static void free_region(void *start) {
    Region **link = region_of(start);
    for (int i = 0; i < REGION / HUGE_PAGE; i++)
        backed_bytes -= (*link)->backed[i] ? HUGE_PAGE : 0;
    *link = (*link)->next;
    heap_bytes -= REGION;
    free(start);
}

static Free *unlink_at(Free **link) {
    Free *block = *link;
    *link = block->next;
    return block;
}

static void link_at(Free **link, void *block, size_t bytes) {
    *(Free *)block = (Free){bytes, *link};
    *link = block;
}

static void join_next(Free *hole) {
    if ((char *)hole + hole->bytes == (char *)hole->next)
        hole->bytes += unlink_at(&hole->next)->bytes;
}

static void add_hole(void *block, size_t bytes) {
    Free **link = &holes, *before = NULL;
    for (; *link && (uintptr_t)*link < (uintptr_t)block; link = &before->next)
        before = *link;
    link_at(link, block, bytes);
    join_next(block);
    if (before)
        join_next(before);
}

// One empty region is kept for the next step.
static void release_empty_regions(void) {
    bool kept_one = false;
    for (Free **link = &holes; *link;)
        if ((*link)->bytes == REGION && kept_one) {
            free_region(unlink_at(link));
        } else {
            kept_one |= (*link)->bytes == REGION;
            link = &(*link)->next;
        }
}

static void stop_waiting(void) {
    for (int i = 0; i < BUCKETS; i++)
        while (waiting[i]) {
            Free *block = unlink_at(&waiting[i]);
            add_hole(block, block->bytes);
        }
    waiting_bytes = 0;
    release_empty_regions();
}

static Free **bucket_of(size_t bytes) {
    return &waiting[bytes / PAGE % BUCKETS];
}

static void *take_waiting(size_t bytes) {
    for (Free **link = bucket_of(bytes); *link; link = &(*link)->next)
        if ((*link)->bytes == bytes) {
            waiting_bytes -= bytes;
            return unlink_at(link);
        }
    return NULL;
}

static Free **first_hole_for(size_t bytes) {
    Free **link = &holes;
    while (*link && (*link)->bytes < bytes)
        link = &(*link)->next;
    return link;
}

static void use_fresh(size_t bytes) {
    if (bytes > 0)
        add_hole(fresh, bytes);
    fresh += bytes;
    fresh_bytes -= bytes;
    heap_bytes += bytes;
}

// Makes a hole of `bytes` from as little fresh memory as it can, unless the system has none.
static void grow(size_t bytes) {
    size_t lacking = bytes;
    for (const Free *hole = holes; hole; hole = hole->next)
        if ((const char *)hole + hole->bytes == fresh)
            lacking -= hole->bytes;
    if (lacking <= fresh_bytes) {
        use_fresh(lacking);
        return;
    }
    char *region = new_region(REGION);
    if (!region)
        return;
    *(Region *)(region + REGION) = (Region){.next = regions};
    regions = (Region *)(region + REGION);
    if (fresh)
        use_fresh(fresh_bytes);
    fresh = region;
    fresh_bytes = REGION;
    use_fresh(bytes);
}

static char *huge_page_of(void *address) {
    return (char *)address - (uintptr_t)address % HUGE_PAGE;
}

// A huge page that has memory and lies wholly in a hole, after its Free. NULL if there is none.
static char *idle_page(void) {
    for (Free *hole = holes; hole; hole = hole->next) {
        char *first = huge_page_of(hole), *end = huge_page_of((char *)hole + hole->bytes);
        for (char *page = first + HUGE_PAGE; page < end; page += HUGE_PAGE)
            if (*backed_at(page))
                return page;
    }
    return NULL;
}

// Only the page tables change: nothing is copied or cleared. It takes Linux 5.7.
static bool move_idle_page(char *to) {
#ifdef MREMAP_DONTUNMAP
    if (!idle_page())
        stop_waiting();
    char *from = idle_page();
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
    if (from && mremap(from, HUGE_PAGE, HUGE_PAGE, flags, to) != MAP_FAILED) {
        *backed_at(from) = false;
        return true;
    }
#else
    (void)to, (void)idle_page;
#endif
    return false;
}

// Readies bytes that are in no list. A page that is not moved there comes when it is first touched.
static void back(char *start, size_t bytes) {
    for (char *page = huge_page_of(start); page < start + bytes; page += HUGE_PAGE) {
        if (*backed_at(page))
            continue;
        if (backed_bytes + HUGE_PAGE <= most_used + IDLE || !move_idle_page(page))
            backed_bytes += HUGE_PAGE;
        *backed_at(page) = true;
    }
}

static void *cut(size_t bytes) {
    if (!*first_hole_for(bytes) && heap_bytes + bytes > most_used + SLACK)
        stop_waiting();
    if (!*first_hole_for(bytes))
        grow(bytes);
    Free **link = first_hole_for(bytes);
    if (!*link)
        return NULL;
    size_t rest = (*link)->bytes - bytes;
    char *block = (char *)unlink_at(link);
    if (rest > 0) {
        back(block + bytes, sizeof(Free));
        add_hole(block + bytes, rest);
    }
    back(block, bytes);
    return block;
}

void *kn_large_take(size_t bytes) {
    bytes = whole_pages(bytes);
    if (bytes > LARGEST)
        return new_region(bytes);
    if (most_used < used_bytes + bytes)
        most_used = used_bytes + bytes;
    void *block = take_waiting(bytes);
    block = block ? block : cut(bytes);
    used_bytes += block ? bytes : 0;
    return block;
}

void kn_large_give(void *block, size_t bytes) {
    bytes = whole_pages(bytes);
    if (bytes > LARGEST) {
        free(block);
        return;
    }
    link_at(bucket_of(bytes), block, bytes);
    used_bytes -= bytes;
    waiting_bytes += bytes;
    if (waiting_bytes > REGION)
        stop_waiting();
}
