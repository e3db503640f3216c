#include "grade.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "cache.h"
#include "diagnostics.h"
#include "judge.h"
#include "parallel.h"
#include "process.h"
#include "stubs.h"
#include "support/protocol.h"

// Limits from outside, for code that has disabled the watchdog inside the test's process.
enum { OUTER_CPU_SECONDS = 15, OUTER_WALL_SECONDS = 6 * LIMIT_WALL_SECONDS, OUTER_FILE_MB = 128 };

// Fresh memory is all 0xff, which is NaN. The quarantine is small to stay within LIMIT_MEMORY_MB.
#define ASAN_OPTIONS                                                                               \
    "ASAN_OPTIONS=leak_check_at_exit=0:malloc_fill_byte=255:max_malloc_fill_size=1048576:"         \
    "quarantine_size_mb=16:max_allocation_size_mb=512:malloc_context_size=12:handle_abort=1:"      \
    "handle_sigill=1:print_legend=0:color=never:detect_stack_use_after_return=0"
#define UBSAN_OPTIONS "UBSAN_OPTIONS=print_stacktrace=1:color=never"

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {
        [NOT_RUN] = "not run",     [PASSED] = "passed", [TO_DO] = "to do",
        [BLOCKED] = "blocked",     [WRONG] = "wrong",   [CRASHED] = "crashed",
        [TIMED_OUT] = "timed out", [LEAKED] = "leaked", [DOES_NOT_COMPILE] = "does not compile",
        [NEEDS_GPU] = "not run",
    };
    return names[verdict];
}

bool is_graded(const Request *request, const Exercise *exercise) {
    return request->only ? exercise == request->only : request->stretch || !exercise->stretch;
}

// A handout has each module from one side only, so STACK has nothing to choose.
static bool is_own(const Request *request, const Module *module) {
    if (homework.own)
        return in_set(homework.own, module->number);
    return module == request->module ||
           (request->own_stack && !in_set(request->borrowed, module->number));
}

Recipe test_recipe(const Request *request) {
    const Module *module = request->module;
    // Its tests call its faster kernels by name, so one that is wrong fails only its own exercise.
    Recipe recipe = {.modules = module->stack,
                     .with_tests = true,
                     .cuda = request->cuda,
                     .jail = request->jail,
                     .plain = 1U << module->number,
                     .overlay = request->overlay,
                     .stretch = request->stretch || (request->only && request->only->stretch)};
    recipe.stretch |= in_set(homework.stretch, module->number);
    push_all(&recipe.files, find_files(module_file(module, "tests/*.c")));
    push_all(&recipe.files, find_files("grader/support/*.c"));
    push(&recipe.includes, "grader/support");
    for (const Module *below = NULL; (below = next_module(module->stack, below));) {
        if (is_own(request, below))
            recipe.folders[below->number] = request->folder;
        push_all(&recipe.files, find_files(module_file(below, "tests/shared/*.c")));
        push(&recipe.includes, module_file(below, "tests/shared"));
    }
    return recipe;
}

static void push_inherited(Strings *command) {
    Strings names = split_words("PATH LD_LIBRARY_PATH TMPDIR CUDA_VISIBLE_DEVICES KN_CC");
    for (int i = 0; i < names.count; i++)
        if (getenv(names.at[i]))
            push(command, kn_format("%s=%s", names.at[i], getenv(names.at[i])));
}

static bool is_on_gpu(const Grade *grade) {
    return grade->program.cuda && !grade->program.cuda->emulated;
}

// CUDA maps memory into the range that AddressSanitizer would otherwise keep empty. So does macOS's
// nano allocator, which would print a warning at every start.
Strings test_environment(const Grade *grade, bool symbolize) {
    Strings settings = split_words("OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive MallocNanoZone=0");
    push(&settings, kn_format(ASAN_OPTIONS ":symbolize=%d%s", symbolize,
                              is_on_gpu(grade) ? ":protect_shadow_gap=0" : ""));
    if (is_on_gpu(grade))
        push(&settings, "KN_GPU=1");
    push(&settings, kn_format(UBSAN_OPTIONS ":symbolize=%d", symbolize));
    if (homework.case_seconds)
        push(&settings, kn_format("KN_CASE_SECONDS=%d", homework.case_seconds));
    push_all(&settings, grade->request.settings);
    return settings;
}

// CUDA takes most of a second to start and does not survive a fork, so on a GPU an exercise's tests
// share one process. A crash there loses what the test had said, so it runs again with forks.
static Strings gpu_prefix(const Grade *grade, bool may_fork) {
    const char *tool = grade->program.cuda->tool;
    if (tool)
        return split_words(kn_format("KN_NO_FORK=1 KN_CUDA_TOOL=%s compute-sanitizer --tool %s "
                                     "--report-api-errors no --require-cuda-init no "
                                     "--print-limit 1 --error-exitcode %d",
                                     tool, tool, CUDA_TOOL_STATUS));
    return split_words(may_fork ? "" : "KN_NO_FORK=1");
}

// What a jail must hold for the tests: their program, and the data beside their sources.
static Strings files_to_test(const Grade *grade) {
    Strings files = split_words(grade->program.path), code = split_words(".c .cu .h .md .py .pyc");
    Strings below = files_below(module_file(grade->request.module, "tests"));
    for (int i = 0; i < below.count; i++) {
        const char *ending = strrchr(below.at[i], '.');
        if (!ending || !has_item(code, ending))
            push(&files, below.at[i]);
    }
    return files;
}

// And what it gives back: the result, and each temporary file that the command names.
static Strings files_from_test(const Grade *grade, Strings command) {
    const char *folder = folder_of(grade->program.path);
    Strings files = {0};
    for (int i = 0; i < command.count; i++) {
        const char *path = strstr(command.at[i], folder);
        if (path && strcmp(path, grade->program.path) != 0)
            push(&files, path);
    }
    return files;
}

// One run of the test program. Its environment is ours alone, so that no CK_ or sanitizer
// variable of the user's can change a grade.
static TestRun run_program(const Grade *grade, Strings arguments, bool symbolize, bool may_fork) {
    const char *result = temporary_path(".json"), *output = temporary_path(".out");
    Strings command = split_words("env -i");
    push_inherited(&command);
    push_all(&command, test_environment(grade, symbolize));
    if (is_on_gpu(grade) && arguments.count)
        push_all(&command, gpu_prefix(grade, may_fork));
    push(&command, grade->program.path);
    push(&command, result);
    push_all(&command, arguments);
    Errand errand = {
        .is_test = true, .reads = files_to_test(grade), .writes = files_from_test(grade, command)};
    errand.command =
        (KnCommand){.argv = command.at,
                    .output = output,
                    .cpu_seconds = OUTER_CPU_SECONDS * (grade->program.cuda ? GPU_ALLOWANCE : 1),
                    .wall_seconds = arguments.count ? OUTER_WALL_SECONDS : LIMIT_WALL_SECONDS,
                    .file_bytes = (int64_t)OUTER_FILE_MB << 20};
    int status = run_errand(grade->request.jail, errand);
    return (TestRun){status, status == 0 ? json_load_file(result, 0, NULL) : NULL,
                     read_output(output)};
}

Strings test_arguments(const Grade *grade, int exercise, int first_test) {
    const Module *module = grade->request.module;
    Strings arguments = {0};
    push(&arguments, module->exercises[exercise].name);
    push(&arguments, kn_format("%llu", (unsigned long long)grade->request.seed));
    push(&arguments, module_file(module, "tests/expected.json"));
    push(&arguments, kn_format("%d", first_test));
    if (grade->emitted[exercise])
        push(&arguments, grade->emitted[exercise]);
    return arguments;
}

// A stub was reached. The exercise is to do if it has a stub of its own, and otherwise blocked.
static void blame_stub(const Request *request, const Exercise *exercise, Outcome *outcome) {
    const Module *module = request->module;
    const Function *reached = find_function(module, outcome->stub);
    outcome->verdict = reached && reached->exercise == exercise ? TO_DO : BLOCKED;
    for (int i = 0; i < module->n_functions && outcome->verdict == BLOCKED; i++) {
        const Function *function = &module->functions[i];
        if (function->exercise == exercise && is_unwritten(module, function, request->folder)) {
            outcome->verdict = TO_DO;
            outcome->stub = function->name;
        }
    }
}

// The errors that keep an exercise from being tested at all, or NULL.
static const char *build_errors(const Grade *grade, const Exercise *exercise) {
    for (int i = 0; i < grade->program.n_diagnoses; i++) {
        const Diagnosis *file = &grade->program.diagnoses[i];
        if (!file->compiled &&
            (file->module != grade->request.module || strcmp(file->source, exercise->source) == 0))
            return compiler_summary(file->messages, "error");
    }
    return grade->program.path ? NULL : linker_summary(grade->program.link_messages);
}

Outcome run_exercise(const Grade *grade, int number, int first) {
    const Exercise *exercise = &grade->request.module->exercises[number];
    const char *errors = build_errors(grade, exercise);
    if (errors)
        return (Outcome){.verdict = DOES_NOT_COMPILE, .detail = errors};
    if (!can_run(grade->program.cuda, exercise))
        return (Outcome){.verdict = NEEDS_GPU};
    if (!grade->tests)
        return grade->before_main;
    TestRun run = run_program(grade, test_arguments(grade, number, first), false, false);
    if (is_on_gpu(grade) && !grade->program.cuda->tool && !run.result &&
        !strstr(run.output, KN_TODO_PREFIX))
        run = run_program(grade, test_arguments(grade, number, first), false, true);
    Outcome outcome = judge_run(run, NULL);
    outcome.result = run.result;
    if (outcome.stub)
        blame_stub(&grade->request, exercise, &outcome);
    else if (!outcome.hint)
        outcome.hint = exercise->name;
    return outcome;
}

typedef struct {
    Grade *grade;
    atomic_bool failed;
} Grading;

static void grade_exercise(void *context, int number) {
    Grading *grading = context;
    Grade *grade = grading->grade;
    if (!is_graded(&grade->request, &grade->request.module->exercises[number]) ||
        (grade->request.stop_at_failure && grading->failed))
        return;
    if (grade->request.emit)
        grade->emitted[number] = temporary_path(".tsv");
    grade->outcomes[number] = run_exercise(grade, number, 0);
    if (grade->outcomes[number].verdict != PASSED && grade->outcomes[number].verdict != NEEDS_GPU)
        grading->failed = true;
}

Grade *prepare_grade(Request request, Recipe recipe) {
    Grade *grade = kn_alloc_zeroed(sizeof *grade);
    grade->request = request;
    grade->program = build(recipe);
    if (grade->program.path) {
        TestRun listing = run_program(grade, (Strings){0}, true, true);
        if (json_is_array(listing.result)) {
            grade->tests = listing.result;
        } else {
            listing.result = NULL;
            grade->before_main = judge_run(listing, request.folder);
            grade->before_main.title = "the program stopped before main could start the tests";
            grade->before_main.has_trace = false;
        }
    }
    return grade;
}

void run_exercises(Grade *grade) {
    parallel_for(grade->request.module->n_exercises, grade_exercise, &(Grading){.grade = grade});
}

Grade *grade_module(Request request) {
    Grade *grade = prepare_grade(request, test_recipe(&request));
    run_exercises(grade);
    return grade;
}

Score score_of(const Grade *grade) {
    Score score = {0};
    const Module *module = grade->request.module;
    for (int i = 0; i < module->n_exercises; i++) {
        if (!is_graded(&grade->request, &module->exercises[i]) ||
            grade->outcomes[i].verdict == NEEDS_GPU)
            continue;
        bool passed = grade->outcomes[i].verdict == PASSED;
        score.exercises++;
        score.passed += passed;
        score.most_points += module->exercises[i].points;
        score.points += passed ? module->exercises[i].points : 0;
    }
    return score;
}

int next_exercise(const Grade *grade) {
    static const int urgency[] = {[BLOCKED] = 1,          [TO_DO] = 2,     [WRONG] = 3,
                                  [CRASHED] = 3,          [TIMED_OUT] = 3, [LEAKED] = 3,
                                  [DOES_NOT_COMPILE] = 4, [NEEDS_GPU] = 0};
    int next = -1, highest = 0;
    for (int i = 0; i < grade->request.module->n_exercises; i++) {
        if (urgency[grade->outcomes[i].verdict] > highest) {
            highest = urgency[grade->outcomes[i].verdict];
            next = i;
        }
    }
    return next;
}

// On macOS a frame of a stack trace has only the file's name, so the student's get their folders.
static const char *with_folders(const Grade *grade, const char *output) {
    for (int i = 0; i < grade->program.n_diagnoses; i++) {
        const Diagnosis *file = &grade->program.diagnoses[i];
        const char *path = source_file(grade->request.folder, file->module, file->source);
        output = replaced(output, kn_format(" %s:", file->source), kn_format(" %s:", path));
    }
    return output;
}

void explain_failure(Grade *grade, int exercise) {
    Outcome *outcome = &grade->outcomes[exercise];
    if (!outcome->has_trace)
        return;
    TestRun run = run_program(grade, test_arguments(grade, exercise, outcome->test), true, true);
    run.output = with_folders(grade, run.output);
    Outcome again = judge_run(run, grade->request.folder);
    if (again.verdict == outcome->verdict && again.test == outcome->test)
        outcome->detail = again.detail;
    outcome->has_trace = false;
}
