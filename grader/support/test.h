/// How a module's tests are written. docs/adding-a-module.md has the whole pattern.
///
///     EXAMPLE(slice, "a step of 2 takes every other element") {
///         KnTensor *t = shown("t", counting(KN_SHAPE(5)));
///         hint("slice-rounds-down");
///         expect_tensor(kn_raw_slice(t, 0, 0, 5, 2), floats(KN_SHAPE(3), 0, 2, 4));
///     }
///
/// Each test is a Check test in a process of its own, and each of its cases runs inside a scope
/// with the default generator freshly seeded. A case passes only by reaching its end with every
/// scope closed, no bytes left live, and the tensors made by make.h and draw.h unchanged.
///
/// Nothing here calls a module, so a failure is always in the code under test.
#pragma once

#include "draw.h"
#include "expect.h"
#include "make.h"
#include "torch.h"

/// The kinds of test, in the order in which an exercise runs them.
typedef enum { TEST_EXAMPLE, TEST_TORCH, TEST_SEEDED } TestKind;

typedef struct Test {
    TestKind kind;
    const char *exercise;
    const char *title; ///< the claim that is tested, as the student reads it
    const char *cases; ///< the key in expected.json
    const char *file;
    int line;
    void (*body)(void);
} Test;

void register_test(const Test *test);

#define TEST_JOIN(a, b) a##b
#define TEST_NAME(prefix, line) TEST_JOIN(prefix, line)
#define DEFINE_TEST(kind, exercise, title, cases)                                                  \
    static void TEST_NAME(test_, __LINE__)(void);                                                  \
    __attribute__((constructor)) static void TEST_NAME(register_, __LINE__)(void) {                \
        static const Test test = {                                                                 \
            kind, #exercise, title, cases, __FILE__, __LINE__, TEST_NAME(test_, __LINE__)};        \
        register_test(&test);                                                                      \
    }                                                                                              \
    static void TEST_NAME(test_, __LINE__)(void)

/// Runs once, on the CPU. Small enough to check on paper.
#define EXAMPLE(exercise, title) DEFINE_TEST(TEST_EXAMPLE, exercise, title, NULL)

/// Runs twice for each case under the key `cases` in expected.json (torch.h): row-major on the
/// CPU, then in drawn layouts on the guarded device.
#define TORCH(exercise, cases, title) DEFINE_TEST(TEST_TORCH, exercise, title, cases)

/// Runs SEEDED_CASES times with growing draws (draw.h), every other time on the guarded device.
#define SEEDED(exercise, title) DEFINE_TEST(TEST_SEEDED, exercise, title, NULL)

enum { SEEDED_CASES = 40 };

/// Which run of the test this is, from 0.
int case_number(void);

/// Raises this case's limit on CPU time from one second. Allow 20 times what it needs.
void allow_seconds(int seconds);

/// `name` inside a folder that is this test's own and is removed afterwards. The text goes with
/// the innermost scope.
const char *scratch_path(const char *name);

/// Runs `body` on a thread with a 256 KB stack, where recursion that is 10,000 deep overflows.
void run_on_small_stack(void (*body)(void));
