// The main program of a module's tests: protocol.h says how the grader runs it.
#include <check.h>
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"
#include "option.h"
#include "protocol.h"
#include "sanitizer.h"

#if defined(KN_SANITIZE) && defined(__linux__)
#include <sanitizer/lsan_interface.h>
#define heap_bytes __sanitizer_get_current_allocated_bytes
#define finds_lost_blocks __lsan_do_recoverable_leak_check
#else
#define heap_bytes() ((size_t)0)
#define finds_lost_blocks() false
#endif

enum { MAX_TESTS = 1024, SMALL_STACK = 256 << 10 };

Note *note;
FILE *emitted;

static const Test *tests[MAX_TESTS];
static int n_tests;

static struct {
    const char *result, *exercise, *expected;
    uint64_t seed;
    const Test *test;
    int test_number, n_cases, case_number;
    int n_begun;   // cases of this test, with the meter's repeats
    int only_case; // or -1
} run;

void register_test(const Test *test) {
    kn_require(n_tests < MAX_TESTS, "tests", "a module may have %d tests", MAX_TESTS);
    tests[n_tests++] = test;
}

static int compare_tests(const void *left, const void *right) {
    const Test *a = *(const Test *const *)left, *b = *(const Test *const *)right;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    int by_file = strcmp(a->file, b->file);
    return by_file ? by_file : a->line - b->line;
}

int case_number(void) {
    return run.case_number;
}

int test_number(void) {
    return run.test_number;
}

const char *scratch_path(const char *name) {
    const char *folder = kn_scope_format("%s.%d.%d", run.result, run.test->line, run.n_begun);
    mkdir(folder, 0700);
    return kn_scope_format("%s/%s", folder, name);
}

static void *call_in_scope(void *body) {
    KnScope scope = kn_scope_open();
    (*(void (**)(void))body)();
    kn_scope_close(scope);
    return NULL;
}

void run_on_small_stack(void (*body)(void)) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    expect(pthread_create(&thread, &attributes, call_in_scope, &body) == 0, "no thread to be had");
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static uint64_t case_seed(void) {
    uint64_t seed = kn_random_mix(run.seed);
    for (const char *c = run.test->title; *c; c++)
        seed = kn_random_mix(seed + (unsigned char)*c);
    return kn_random_mix(seed + (uint64_t)run.case_number);
}

static void begin_case(void) {
    bool second = run.test->kind != TEST_EXAMPLE && run.case_number % 2 == 1;
    bool keeps_output = is_debugged() || kn_option("CUDA_TOOL", NULL); // which reports there
    expect(keeps_output || ftruncate(STDOUT_FILENO, 0) == 0, "the tests' output is not a file");
    run.n_begun++;
    *note = (Note){.line = run.test->line, .case_number = run.case_number};
    append(note->file, sizeof note->file, "%s", run.test->file);
    use_device(second ? KN_GUARDED : KN_CPU);
    begin_expecting();
    begin_emitting();
    begin_drawing(case_seed());
    kn_manual_seed(case_seed() + (kn_option("OTHER_DRAWS", NULL) ? 2 : 1));
    if (run.test->kind == TEST_TORCH)
        begin_torch_case(run.case_number / 2, second);
    arm_watchdog();
}

#define expect_no_leak(condition, ...)                                                             \
    ((note->leaked = !(condition)) ? (default_hint("any-leak"), fail_at((Site){0}, __VA_ARGS__))   \
                                   : (void)0)

// Returns whether the case could be checked for leaks.
static bool run_case(void) {
    begin_case();
    int64_t before = live_bytes();
    KnScope scope = kn_scope_open();
    run.test->body();
    int left_open = kn_scope_unwind(scope);
    disarm_watchdog();
    if (recovered_from_failure())
        return false;
    expect_no_leak(left_open == 0, "%d scope(s) were opened and never closed", left_open);
    expect_no_leak(live_bytes() <= before,
                   "%lld bytes are still allocated after every scope has closed",
                   (long long)(live_bytes() - before));
    return true;
}

// The counting allocator cannot see plain malloc. LeakSanitizer can, but it is slow, so it is
// asked only if the heap has changed. A GPU's driver has blocks that it cannot account for.
static void run_cases(void) {
    size_t heap = heap_bytes();
    bool checkable = true;
    for (run.case_number = 0; run.case_number < run.n_cases; run.case_number++)
        if (run.only_case < 0 || run.only_case == run.case_number)
            checkable &= metered(run_case);
    if (checkable && !is_debugged() && !kn_option("GPU", NULL) && heap_bytes() != heap)
        expect_no_leak(!finds_lost_blocks(), "memory from malloc was never freed");
}

START_TEST(run_in_child) {
    run_cases();
    note->finished = true; // Check alone would pass a test that calls exit(0)
}
END_TEST

static int count_cases(const Test *test) {
    if (test->kind == TEST_TORCH)
        return 2 * load_torch_cases(run.expected, test->cases);
    if (test->kind == TEST_SEEDED)
        return (int)kn_option_number("FIRST_CASES", SEEDED_CASES, 1, SEEDED_CASES);
    return 1;
}

// The student's bytes may be in any text here, and JSON takes only UTF-8.
static json_t *text_json(const char *text) {
    json_t *string = json_string(text);
    return string ? string : json_string("(text that is not UTF-8)");
}

static json_t *choices_json(void) {
    json_t *choices = json_array();
    for (int i = 0; i < note->n_choices && i < MAX_CHOICES; i++)
        json_array_append_new(choices, json_integer(note->choices[i]));
    return choices;
}

static json_t *describe_test(bool passed, const char *checks_view) {
    return json_pack("{s:b, s:i, s:i, s:i, s:o, s:s, s:b, s:o, s:o, s:o, s:o, s:i, s:s}", "passed",
                     passed, "test", run.test_number, "case", note->case_number, "draws",
                     note->n_draws, "choices", choices_json(), "title", run.test->title, "leaked",
                     note->leaked, "hint", text_json(note->hint), "given", text_json(note->given),
                     "message", text_json(note->message), "file", text_json(note->file), "line",
                     note->line, "ending", checks_view);
}

// Returns NULL if the test passes and others are to follow.
static json_t *run_test(int number) {
    run.test = tests[run.test_number = number];
    run.n_cases = count_cases(run.test);
    *note = (Note){0};
    TCase *test_case = tcase_create(run.test->exercise);
    tcase_set_timeout(test_case, is_debugged() ? 0 : LIMIT_WALL_SECONDS);
    tcase_add_test(test_case, run_in_child);
    Suite *suite = suite_create("kindling");
    suite_add_tcase(suite, test_case);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner,
                            is_debugged() || kn_option("NO_FORK", NULL) ? CK_NOFORK : CK_FORK);
    srunner_run_all(runner, CK_SILENT);
    TestResult **results = srunner_results(runner);
    bool passed = tr_rtype(results[0]) == CK_PASS && note->finished;
    json_t *failure =
        passed && run.only_case < 0 ? NULL : describe_test(passed, tr_msg(results[0]));
    free(results);
    srunner_free(runner);
    return failure;
}

static json_t *run_exercise(int first) {
    int n_run = 0;
    for (int i = first; i < n_tests; i++) {
        if (strcmp(tests[i]->exercise, run.exercise) != 0)
            continue;
        json_t *failure = run_test(i);
        if (failure)
            return failure;
        n_run++;
        if (kn_option("RECEIPTS", NULL))
            emit_number("passed", 1);
    }
    return json_pack("{s:b}", "passed", n_run > 0);
}

static json_t *list_tests(void) {
    static const char *const kinds[] = {"example", "torch", "seeded"};
    json_t *list = json_array();
    for (int i = 0; i < n_tests; i++)
        json_array_append_new(list,
                              json_pack("{s:s, s:s, s:s, s:i, s:s}", "exercise", tests[i]->exercise,
                                        "title", tests[i]->title, "file", tests[i]->file, "line",
                                        tests[i]->line, "kind", kinds[tests[i]->kind]));
    return list;
}

int main(int argc, char **argv) {
    disarm_watchdog();
    kn_require(argc == 2 || argc == 6 || argc == 7, "tests", "run these with make check");
    qsort(tests, (size_t)n_tests, sizeof *tests, compare_tests);
    run.result = argv[1];
    if (argc == 2)
        return json_dump_file(list_tests(), run.result, 0) != 0;
    run.exercise = argv[2];
    run.seed = strtoull(argv[3], NULL, 10);
    run.expected = argv[4];
    run.only_case = (int)kn_option_number("CASE", -1, 0, INT32_MAX);
    if (argc == 7) {
        emitted = fopen(argv[6], "w");
        kn_require(emitted, "tests", "cannot write %s", argv[6]);
        static char buffer[BUFSIZ]; // one from malloc would look like the code's own
        setvbuf(emitted, buffer, _IOFBF, sizeof buffer);
    }
    note = mmap(NULL, sizeof *note, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    kn_require(note != MAP_FAILED, "tests", "cannot share memory with the tests");
    return json_dump_file(run_exercise((int)strtol(argv[5], NULL, 10)), run.result, 0) != 0;
}
