/// Grades one module: builds its tests on the student's files and runs each exercise.
#pragma once

#include "build.h"

typedef enum {
    NOT_RUN,
    PASSED,
    TO_DO,
    BLOCKED, ///< by the stub of another exercise
    WRONG,
    CRASHED,
    TIMED_OUT,
    LEAKED,
    DOES_NOT_COMPILE,
    NEEDS_GPU, ///< it was not run, and counts for nothing either way
} Verdict;

/// "timed out".
const char *verdict_name(Verdict verdict);

/// An exercise's verdict and, unless it passed, its first failure. Any text may be NULL.
typedef struct {
    Verdict verdict;
    int test;            ///< the failed test's number in the test program
    const char *title;   ///< its claim
    const char *place;   ///< its file and line
    const char *given;   ///< its inputs
    const char *detail;  ///< what went wrong
    const char *printed; ///< the end of what the student's code printed
    const char *hint;    ///< a heading in hints.md
    const char *stub;    ///< the function that is not written yet
    bool has_trace;      ///< explain_failure can add the student's file and line

    int case_number;      ///< of the failed test
    const json_t *result; ///< all that the test program reported
} Outcome;

typedef struct {
    const Module *module;
    const char *folder; ///< laid out like modules/
    bool own_stack;     ///< earlier modules come from `folder` too, not from the solutions
    ModuleSet borrowed; ///< those that come from the solutions all the same
    bool overlay;       ///< as in Recipe
    bool stretch;
    const Exercise *only; ///< or NULL
    uint64_t seed;
    bool stop_at_failure; ///< leaves the exercises after the first failed one NOT_RUN
    bool emit;            ///< keeps the seeded cases' outputs
    Strings settings;     ///< NAME=value, for the test program (support/protocol.h)
    const Cuda *cuda;     ///< as in Recipe
    Jail *jail;           ///< likewise, and where the tests run
} Request;

typedef struct {
    Request request;
    Program program;
    json_t *tests;       ///< each test's exercise and kind; NULL if the program did not start
    Outcome before_main; ///< why not, if it was built
    Outcome outcomes[MAX_EXERCISES];
    const char *emitted[MAX_EXERCISES]; ///< paths, if the request asks for them
} Grade;

/// Whether a request covers an exercise.
bool is_graded(const Request *request, const Exercise *exercise);

Grade *grade_module(Request request);

/// The three steps of grade_module, for commands that run the tests in ways of their own: what to
/// build, a grade whose program is built but has run no test, and one run from test number `first`.
Recipe test_recipe(const Request *request);
Grade *prepare_grade(Request request, Recipe recipe);
Outcome run_exercise(const Grade *grade, int number, int first);

/// Sets the outcome of every exercise that the request covers, afresh.
void run_exercises(Grade *grade);

/// What run_exercise passes to the test program, after the name of its result file.
Strings test_arguments(const Grade *grade, int exercise, int first_test);

/// The NAME=value settings that the test program runs under.
Strings test_environment(const Grade *grade, bool symbolize);

typedef struct {
    int passed, exercises;
    double points, most_points;
} Score;

Score score_of(const Grade *grade);

/// The one exercise to talk about, by number: a file that does not compile, else the first that
/// fails, else the first to do. -1 if all pass.
int next_exercise(const Grade *grade);

/// Runs a failed test again to name the lines in its stack trace. Symbols are slow to read, so
/// this is done only for the failure that is shown.
void explain_failure(Grade *grade, int exercise);
