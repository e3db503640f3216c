/// The ladder of module 12, with each rung stacked on those below it.
#pragma once

#include "acceleration.h"

typedef struct {
    const char *name;
    KnMultiply *multiply;
} Rung;

enum { RUNGS = 7 };

/// From the textbook's three loops to kn_parallel_gemm.
extern const Rung rungs[RUNGS];
