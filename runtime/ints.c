#include "ints.h"

#include "memory.h"

void kn_ints_push(KnInts *list, int64_t value) {
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 16;
        list->at = kn_realloc(list->at, list->capacity * sizeof *list->at);
    }
    list->at[list->count++] = value;
}

// In a heap, entry i is no larger than entries 2i + 1 and 2i + 2.

void kn_heap_push(KnInts *heap, int64_t value) {
    int64_t hole = heap->count;
    kn_ints_push(heap, value);
    for (; hole > 0 && heap->at[(hole - 1) / 2] > value; hole = (hole - 1) / 2)
        heap->at[hole] = heap->at[(hole - 1) / 2];
    heap->at[hole] = value;
}

int64_t kn_heap_pop(KnInts *heap) {
    int64_t *at = heap->at, count = --heap->count;
    int64_t smallest = at[0], last = at[count], hole = 0;
    for (int64_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
        child += child + 1 < count && at[child + 1] < at[child];
        if (at[child] >= last)
            break;
        at[hole] = at[child];
    }
    at[hole] = last;
    return smallest;
}
