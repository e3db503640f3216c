/// When two floats count as equal: in a test, and in the grader's comparison of emitted outputs.
#pragma once

#include <math.h>
#include <stdbool.h>

/// A float may be off by absolute + relative * |expected|. NaN matches only an expected NaN.
typedef struct {
    double absolute, relative;
} Tolerance;

/// Room for any order of float32 summation over values near 1.
#define CLOSE ((Tolerance){5e-5, 5e-5})
#define EXACT ((Tolerance){0, 0})

static inline bool is_close(double got, double want, Tolerance tolerance) {
    if (!isfinite(want))
        return isnan(want) ? isnan(got) : got == want;
    return fabs(got - want) <= tolerance.absolute + tolerance.relative * fabs(want);
}
