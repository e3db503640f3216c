#include "object.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

#include "error.h"
#include "memory.h"

// The references of all open scopes, oldest first. A scope owns those from its `first` on. This
// is bookkeeping, so it stays out of the counting allocator's figures.
static _Thread_local struct {
    KnObject **objects;
    size_t count, capacity;
    int depth;
} owned;

// Objects whose last reference is gone. A destructor's own releases only add to this list.
static _Thread_local KnObject *dead;
static _Thread_local bool destroying;

static void give_to_scope(KnObject *object) {
    if (owned.count == owned.capacity) {
        owned.capacity = owned.capacity ? 2 * owned.capacity : 64;
        KnObject **grown = realloc(owned.objects, owned.capacity * sizeof *grown);
        kn_require(grown, "scope", "out of memory with %zu objects in scope", owned.count);
        owned.objects = grown;
    }
    owned.objects[owned.count++] = object;
}

void *kn_object_new(size_t bytes, KnDestructor *destroy) {
    kn_require(bytes >= sizeof(KnObject), "object_new",
               "%zu bytes cannot hold a KnObject: pass the size of the struct", bytes);
    KnObject *object = kn_alloc_zeroed(bytes);
    *object = (KnObject){.references = 1, .destroy = destroy};
    give_to_scope(object);
    return object;
}

void *kn_retain(void *object) {
    if (object)
        __atomic_fetch_add(&((KnObject *)object)->references, 1, __ATOMIC_RELAXED);
    return object;
}

static void destroy_dead(void) {
    destroying = true;
    while (dead) {
        KnObject *object = dead;
        dead = object->next_dead;
        if (object->destroy)
            object->destroy(object);
        kn_free(object);
    }
    destroying = false;
}

// No other thread can reach an object whose only reference is ours, so that needs no atomic step.
static bool drop_reference(KnObject *object) {
    if (kn_references(object) == 1)
        return true;
    return __atomic_sub_fetch(&object->references, 1, __ATOMIC_ACQ_REL) == 0;
}

void kn_release(void *object) {
    KnObject *counted = object;
    if (!counted || !drop_reference(counted))
        return;
    counted->next_dead = dead;
    dead = counted;
    if (!destroying)
        destroy_dead();
}

int kn_references(const void *object) {
    return __atomic_load_n(&((const KnObject *)object)->references, __ATOMIC_ACQUIRE);
}

void *kn_scope_keep(void *object) {
    if (object)
        give_to_scope(kn_retain(object));
    return object;
}

void *kn_scope_alloc(size_t bytes) {
    typedef struct {
        KnObject object;
        max_align_t payload[];
    } Block;
    kn_require(bytes <= PTRDIFF_MAX, "alloc", "out of memory: asked for %zu bytes", bytes);
    return ((Block *)kn_object_new(sizeof(Block) + bytes, NULL))->payload;
}

char *kn_scope_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = kn_format_list(kn_scope_alloc, format, args);
    va_end(args);
    return text;
}

KnScope kn_scope_open(void) {
    return (KnScope){.depth = ++owned.depth, .first = owned.count};
}

int kn_scope_unwind(KnScope scope) {
    kn_require(scope.depth > 0 && scope.depth <= owned.depth, "scope_close",
               "this scope is already closed");
    int left_open = owned.depth - scope.depth;
    while (owned.count > scope.first)
        kn_release(owned.objects[--owned.count]);
    owned.depth = scope.depth - 1;
    if (owned.depth == 0 && owned.count == 0) { // so that a thread can end without a leak
        free(owned.objects);
        owned.objects = NULL;
        owned.capacity = 0;
    }
    return left_open;
}

void kn_scope_close(KnScope scope) {
    kn_require(owned.depth <= scope.depth, "scope_close",
               "%d scope(s) opened inside this one were never closed", owned.depth - scope.depth);
    kn_scope_unwind(scope);
}

void *kn_scope_return(KnScope scope, void *object) {
    kn_retain(object);
    kn_scope_close(scope);
    if (object)
        give_to_scope(object);
    return object;
}
