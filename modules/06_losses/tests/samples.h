/// What both halves of the module's tests use.
#pragma once

#include "gradients.h"
#include "losses.h"
#include "measures.h"

/// Shows the reduction by name, and returns it.
static inline KnReduction shown_reduction(int reduction) {
    static const char *const names[] = {"MEAN", "SUM", "NONE", "BATCHMEAN"};
    given("reduction = KN_REDUCTION_%s", names[reduction]);
    return (KnReduction)reduction;
}

/// What `reduction` makes of `losses`, if their mean is over `count` of them.
static inline KnTensor *reduced(KnTensor *losses, KnReduction reduction, int64_t count) {
    double total = 0;
    for (int64_t i = 0; i < elements(losses->shape); i++)
        total += get(losses, i);
    if (reduction == KN_REDUCTION_BATCHMEAN)
        count = losses->shape.ndim ? losses->shape.size[0] : 1;
    if (reduction == KN_REDUCTION_NONE)
        return losses;
    return scalar(reduction == KN_REDUCTION_SUM ? total : total / (double)count);
}
