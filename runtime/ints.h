/// A list of int64 that grows, which can also serve as a priority queue.
///
///     KnInts list = {0};
///     kn_ints_push(&list, 7);   // list.at[0] is 7, and list.count is 1
///     kn_free(list.at);
#pragma once

#include <stdint.h>

/// Not a counted object: kn_free(at) when done. Lower `count` to drop entries from the end.
typedef struct {
    int64_t *at; ///< NULL at first, and may move at each push
    int64_t count, capacity;
} KnInts;

void kn_ints_push(KnInts *list, int64_t value);

/// A list that only these two change is a binary heap. Each takes log(count) steps.
void kn_heap_push(KnInts *heap, int64_t value);

/// Removes the smallest value and returns it. There must be one.
int64_t kn_heap_pop(KnInts *heap);
