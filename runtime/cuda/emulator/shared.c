// Watches `__shared__` variables, which here are static ones that a kernel writes. Each byte
// remembers who last read it and who last wrote it, and when. Two threads race if one reads what
// the other writes with no barrier in between, whichever of them came first.
//
// The compiler leaves out checks that it knows will pass, such as that of the write in `s[i] += x`.
// So a byte also remembers its value, and a write that was not seen shows as a change.
#define _GNU_SOURCE // for dladdr

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"
#include "sanitizer.h"

// Bytes of UNWRITTEN make a huge float or integer, which no kernel is likely to store.
enum { MOST_SHARED_BYTES = 48 << 10, UNWRITTEN = 0x7f };
enum { NAME_SIZE = 64, SPACING = 32 }; // the sanitizer starts each variable on such a multiple

typedef struct {
    uint64_t time;
    int thread;
    bool atomic;
} Visit;

typedef struct {
    Visit read, written;
    bool known;          // no write has been seen since the last read
    unsigned char value; // at the last read
} Cell;

typedef struct Variable {
    KnRegion region;
    char name[NAME_SIZE];
    bool shared;         // a kernel has been seen to write it
    bool cleared;        // since then, each block finds it filled with UNWRITTEN
    uint64_t last_block; // when the last block that used it began
    struct Variable *next;
    Cell cells[];
} Variable;

static Variable *variables; // the most recently used comes first
static size_t bytes_in_block;

// The clock ticks at each of these events.
static uint64_t now, grid_began, block_began, block_synced, warp_synced[MOST_THREADS / WARP];

void kn_shared_begin_grid(void) {
    grid_began = ++now;
}

void kn_shared_begin_block(void) {
    for (Variable *v = variables; v; v = v->next)
        if (v->shared && v->last_block == block_began) {
            memset(v->region.start, UNWRITTEN, v->region.bytes);
            v->cleared = true;
        }
    block_began = block_synced = ++now;
    bytes_in_block = 0;
}

void kn_shared_sync_block(void) {
    block_synced = ++now;
}

void kn_shared_sync_warp(int warp) {
    warp_synced[warp] = ++now;
}

// Whether another thread made the visit, with no barrier since that both have passed.
static bool is_unordered(Visit visit) {
    int thread = visit.thread, warp = kn_running_thread / WARP;
    return visit.time >= block_synced && thread != kn_running_thread &&
           (thread / WARP != warp || visit.time >= warp_synced[warp]);
}

KN_NORETURN static void report_race(const Variable *v, const Cell *cell, const char *verb,
                                    Visit other, const char *others_verb) {
    kn_emulator_stop(
        "race", "%s byte %td of the shared %s, which thread %s %s, with no barrier in between",
        verb, cell - v->cells, v->name, kn_thread_text(other.thread).text, others_verb);
}

static void note_read(Variable *v, Cell *cell, unsigned char value, Visit visit) {
    if (is_unordered(cell->written))
        report_race(v, cell, "read", cell->written, "wrote");
    bool changed = cell->known && cell->read.time >= block_began && cell->value != value;
    v->shared |= changed;
    if (changed && is_unordered(cell->read))
        report_race(v, cell, "read", cell->read, "has used and that has changed");
    if (!is_unordered(cell->read))
        cell->read = visit;
    cell->value = value;
    cell->known = true;
}

static void note_write(Variable *v, Cell *cell, Visit visit) {
    if (is_unordered(cell->read))
        report_race(v, cell, "wrote", cell->read, "read");
    if (is_unordered(cell->written) && cell->written.atomic != visit.atomic)
        report_race(v, cell, "wrote", cell->written, "wrote");
    cell->written = visit;
    cell->known = false;
    v->shared = true;
}

static bool is_unwritten(const Variable *v, size_t offset, size_t bytes) {
    for (size_t i = offset; i < offset + bytes; i++)
        if (v->cells[i].written.time >= block_began || v->region.start[i] != (char)UNWRITTEN)
            return false;
    return v->cleared;
}

static void count_towards_limit(Variable *v) {
    if (!v->shared || v->last_block == block_began)
        return;
    v->last_block = block_began;
    bytes_in_block += v->region.bytes;
    if (bytes_in_block > MOST_SHARED_BYTES)
        kn_emulator_stop("bad-launch",
                         "with %s it has %zu bytes of shared memory, over the %d allowed", v->name,
                         bytes_in_block, MOST_SHARED_BYTES);
}

static void visit_variable(Variable *v, size_t offset, size_t bytes, KnAccess access) {
    if (access != KN_WRITE && is_unwritten(v, offset, bytes))
        kn_emulator_stop(
            "unwritten-shared",
            "read byte %zu of the shared %s, which no thread of its block has written yet", offset,
            v->name);
    Visit visit = {now, kn_running_thread, access == KN_ATOMIC_UPDATE};
    for (size_t i = offset; i < offset + bytes; i++)
        if (access == KN_READ)
            note_read(v, &v->cells[i], (unsigned char)v->region.start[i], visit);
        else
            note_write(v, &v->cells[i], visit);
    count_towards_limit(v);
}

static bool is_in(KnRegion region, uintptr_t address) {
    return address - (uintptr_t)region.start < region.bytes;
}

// Asks the sanitizer for the variable at or near `address`. It may name the next one instead, so
// this steps back towards the start, and measures a small variable by the poison that follows it.
static bool locate(char *address, char name[NAME_SIZE], KnRegion *region) {
    for (char *probe = address - (uintptr_t)address % SPACING;; probe -= SPACING) {
        void *start = NULL;
        if (strcmp(__asan_locate_address(probe, name, NAME_SIZE, &start, &region->bytes),
                   "global") != 0)
            return false;
        region->start = start;
        if (is_in(*region, (uintptr_t)address) || __asan_address_is_poisoned(address))
            return true;
        char *end = __asan_region_is_poisoned(address, 2 * (size_t)SPACING);
        if (end && __asan_address_is_poisoned(probe - 1)) {
            *region = (KnRegion){probe, (size_t)(end - probe)};
            memcpy(name, "variable", sizeof "variable");
            return true;
        }
    }
}

// An address in the program's own file that the sanitizer does not know is a constant that the
// compiler made. It gets no name.
static Variable *discover(char *address, size_t bytes) {
    char name[NAME_SIZE] = "";
    KnRegion region = {0};
    if (!locate(address, name, &region)) {
        if (!dladdr(address, &(Dl_info){0}))
            return NULL;
        region = (KnRegion){address, bytes};
        name[0] = '\0';
    }
    Variable *v = calloc(1, sizeof *v + region.bytes * sizeof(Cell));
    kn_require(v, "emulator", "out of memory");
    v->region = region;
    memcpy(v->name, name, sizeof name);
    return v;
}

static Variable *take_variable(uintptr_t address) {
    Variable **link = &variables;
    while (*link && !is_in((*link)->region, address))
        link = &(*link)->next;
    Variable *v = *link;
    if (v)
        *link = v->next;
    return v;
}

bool kn_check_static(void *start, size_t bytes, KnAccess access) {
    uintptr_t address = (uintptr_t)start;
    Variable *v = take_variable(address);
    if (!v)
        v = discover(start, bytes);
    if (!v)
        return false;
    v->next = variables;
    variables = v;
    if (!*v->name)
        return true;
    kn_check_inside("array-out-of-bounds", v->region, v->name, address, bytes,
                    access == KN_READ ? "read" : "wrote");
    visit_variable(v, address - (uintptr_t)v->region.start, bytes, access);
    kn_emulator_tell(access == KN_READ ? KN_SAW_SHARED_READ : KN_SAW_SHARED_WRITE, address, bytes);
    return true;
}

// Device memory is too large to watch whole, so only the latest reads are remembered, in a hash
// table. That catches a += that should be atomic, which here would never lose an addition.
typedef struct {
    const unsigned char *address;
    Visit read;
    uint32_t value; // the first four bytes
} Glimpse;

void kn_check_device(const unsigned char *address, size_t bytes, KnAccess access) {
    static Glimpse glimpses[4093];
    Glimpse *last = &glimpses[(uintptr_t)address % (sizeof glimpses / sizeof *glimpses)];
    if (access == KN_ATOMIC_UPDATE)
        last->address = NULL;
    if (access != KN_READ || bytes < sizeof last->value)
        return;
    uint32_t value = 0;
    for (size_t i = 0; i < sizeof value; i++)
        value = value << 8 | address[i];
    if (last->address == address && last->value != value && last->read.time >= grid_began &&
        (last->read.time < block_began || is_unordered(last->read)))
        kn_emulator_stop("lost-update", "read device memory that another thread has read and "
                                        "that has changed since, with no barrier in between");
    *last = (Glimpse){address, {now, kn_running_thread, false}, value};
}
