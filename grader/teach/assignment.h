/// What an instructor has set: MODULE=, which is one module or a range such as 05-08, and the
/// optional course file, COURSE=. docs/grading.md gives the file's format.
///
///     Assignment assignment = read_assignment();
///     for (const Module *module = NULL; (module = next_module(assignment.modules, module));)
///         if (is_set(&assignment, module, exercise)) ... points_of(&assignment, module, exercise)
#pragma once

#include "../course.h"

/// What one submission may use. Time is CPU time, so a busy machine changes no mark.
typedef struct {
    int case_seconds;     ///< one case of a test, unless the test allows more
    int exercise_seconds; ///< all the processes of one run of an exercise's tests
    int module_seconds;   ///< everything that is done for one module
    int idle_seconds;     ///< for which all the processes of a run may be asleep
    int compile_seconds;  ///< the compiler, on one file
    int memory_mb;        ///< all the processes of a run together
    int processes;        ///< and threads, at one time
    int disk_mb;          ///< all that a run writes, its output included
} Limits;

typedef struct {
    ModuleSet modules; ///< those that are marked; each stacks on the student's earlier ones of them
    bool own_stack;    ///< the modules below those are the student's too, not the reference's
    bool leaderboard;  ///< time the exercises that pass, which changes no mark
    Limits limits;
    const char *course_file; ///< its path, or NULL
    const char *seed_phrase; ///< the file's secret, or NULL: use secret_seed

    /// By the module's number, then the exercise's place in it. Use the functions below.
    bool counts[MAX_MODULES][MAX_EXERCISES];
    double points[MAX_MODULES][MAX_EXERCISES];
    Strings extra_tests[MAX_MODULES]; ///< paths of the instructor's own, which are hidden
} Assignment;

/// Dies, naming the line and the key, at a mistake in the course file.
Assignment read_assignment(void);

/// "07", or "05-08": what MODULE= takes.
const char *assignment_name(const Assignment *assignment);

/// Whether an exercise is marked: a core one, or a stretch one that the course file lists.
bool is_set(const Assignment *assignment, const Module *module, int exercise);

/// What it is worth; 0 if it is not set.
double points_of(const Assignment *assignment, const Module *module, int exercise);

double total_points(const Assignment *assignment);

/// Points as JSON: a whole number where they are one.
json_t *points_json(double points);

/// The modules that are marked, and all that they need.
ModuleSet needed_modules(const Assignment *assignment);

/// The modules whose code is the student's: those marked and, with own_stack, all that they need.
ModuleSet student_modules(const Assignment *assignment);

/// The paths that a submission consists of, such as "07_optimizers/clip.c": the sources of
/// student_modules, but for files that hold only stretch exercises which are not set.
Strings student_files(const Assignment *assignment);

enum { LARGEST_SOURCE = 1 << 20 }; ///< bytes, in one of them

/// An extra test, and the headers beside it that it includes, directly or through each other.
Strings extra_test_files(const char *test);

/// The seed of the hidden tests. If the course file gives none, one is drawn on first use and kept
/// in the file SEED_FILE, which git ignores. Call it only to mark, and never show it to a student.
uint64_t secret_seed(const Assignment *assignment);

#define SEED_FILE ".secret-seed"

/// The text of a course file that sets the same assignment elsewhere. For students, it has neither
/// seed nor extra tests. Otherwise it has the seed, even a drawn one, and expects each extra test
/// at extra_test_copy(), relative to itself.
const char *course_file_text(const Assignment *assignment, bool for_students);

/// "extra/07_optimizers/1/" and the name of the module's extra test with this number.
const char *extra_test_copy(const Assignment *assignment, const Module *module, int number);
