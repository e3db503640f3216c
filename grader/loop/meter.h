/// What each exercise costs on its seeded cases, in the student's code and in the reference.
///
/// Both are built as a milestone is, optimised and with no sanitizers, on the reference versions of
/// the earlier modules. Only calls into the module count (support/meter.h).
#pragma once

#include "../grade.h"

/// Prints a row for each exercise whose entry in `chosen` is true.
void print_costs(Request request, const bool *chosen);

/// What the module's calls cost, over an exercise's seeded cases.
typedef struct {
    bool measured; ///< or else a case failed
    double seconds, peak_bytes, allocations;
} Cost;

/// The tests on an optimised build with a meter in it; and one exercise of such a program.
Recipe metered_recipe(const Request *request);
Cost measure(const Grade *grade, int exercise);
