#include "order.h"

static bool overlap(KnTouch a, KnTouch b) {
    uintptr_t a_start = (uintptr_t)a.start, b_start = (uintptr_t)b.start;
    return a.bytes > 0 && b.bytes > 0 && a_start < b_start + b.bytes && b_start < a_start + a.bytes;
}

bool kn_conflict(KnTouches a, KnTouches b) {
    for (int i = 0; i < a.count; i++)
        for (int j = 0; j < b.count; j++)
            if ((a.at[i].written || b.at[j].written) && overlap(a.at[i], b.at[j]))
                return true;
    return a.count == 0 || b.count == 0;
}

// Waits point backwards. So on the way back, a task's turn comes after all that could reach it.
void kn_find_waits(KnTask *tasks, int last) {
    KnTask *task = &tasks[last];
    bool *reached = kn_alloc_zeroed(last * sizeof *reached);
    task->n_waits = 0;
    for (int i = last - 1; i >= 0; i--) {
        if (!reached[i] && kn_conflict(tasks[i].touches, task->touches)) {
            task->waits[task->n_waits++] = i;
            reached[i] = true;
        }
        for (int k = 0; reached[i] && k < tasks[i].n_waits; k++)
            reached[tasks[i].waits[k]] = true;
    }
    kn_free(reached);
}
