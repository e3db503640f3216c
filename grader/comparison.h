/// Runs an exercise's seeded cases on two programs, and judges one by the other from outside.
///
///     Grade *mine = prepare_seeded(request), *reference = prepare_reference(request);
///     Comparison comparison = compare_exercise(mine, reference, exercise, seed);
///     if (!comparison.is_void && comparison.outcome.verdict != PASSED) ...
///
/// The programs are built once, and any thread may then compare them under any seed. To judge
/// against outputs that were stored earlier, use run_seeded and judge_seeded.
///
/// Random results are checked by their properties inside the tests, which emit none of the draws.
/// The reference runs on other draws, so a test that did would disagree with the solutions too.
#pragma once

#include "grade.h"

/// The tests, built on the request's folder; and on the solutions, with the reference stack.
Grade *prepare_seeded(Request request);
Grade *prepare_reference(Request request);

/// Which of an exercise's cases to run: all of the seeded ones, unless `single`.
typedef struct {
    uint64_t seed;
    bool single;
    int test, case_number;
    const char *choices; ///< for a single case, in place of its own (support/protocol.h); or NULL
} Cases;

/// The number of the first test whose "exercise" or "kind" is `value`.
int first_test(const Grade *grade, const char *key, const char *value);

/// The one case in which an outcome failed.
Cases failing_case(const Outcome *outcome, uint64_t seed);

/// A copy of `grade` whose program runs those cases, from their `test` on.
Grade *limited_to(const Grade *grade, Cases cases);

typedef struct {
    Outcome outcome;     ///< by the checks inside the process
    const char *outputs; ///< the path of what it emitted, which lasts until the grader exits
} SeededRun;

SeededRun run_seeded(const Grade *grade, int exercise, Cases cases);

typedef struct {
    /// PASSED if they agree. Otherwise the run's own failure, or WRONG with the first difference.
    Outcome outcome;
    const char *output; ///< the name of the output that differs; NULL for any other failure
    bool is_void;       ///< the reference itself fails these cases, so they show nothing
    int n_cases;        ///< that were compared
} Comparison;

Comparison judge_seeded(SeededRun run, const char *reference_outputs);

Comparison compare_cases(const Grade *grade, const Grade *reference, int exercise, Cases cases);

/// compare_cases on all the seeded cases. For a difference, it also finds the title and inputs,
/// from the reference's run of that case.
Comparison compare_exercise(const Grade *grade, const Grade *reference, int exercise,
                            uint64_t seed);
