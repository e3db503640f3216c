/// How the grader and a module's test program talk. The program is run as
///
///     tests RESULT                          writes its list of tests to the file RESULT
///     tests RESULT EXERCISE SEED EXPECTED FIRST [EMITTED]
///
/// The second form runs the exercise's tests, from number FIRST to the first that fails, and
/// writes the outcome as JSON. Without that file nothing has passed. A process that is stopped
/// from within says why on a line of its output that starts with one of the marks below.
///
/// EMITTED gets a line for each output of a seeded case, with tabs between its fields:
///
///     test  case  name  dtype  shape  absolute tolerance  relative tolerance  values
///
/// These variables of the environment change how it runs:
///
///     KN_CASE=n        only test FIRST, and only this case of it
///     KN_FIRST_CASES=n only so many of each seeded test's cases
///     KN_CHOICES=1 0   what that case's whole-number draws give, in place of the seed's
///     KN_OTHER_DRAWS=1 the same inputs, but the default generator has another seed
///     KN_CASE_SECONDS=n  in place of LIMIT_CASE_SECONDS
///     KN_RECEIPTS=1    each test that passes adds a line to EMITTED
///     KN_DEBUG=1       in this process, with no limits, for a debugger
///     KN_METER=file    each case several times, with what it cost on a line of the file
///     KN_GPU=1         on a real GPU, whose driver takes time and memory of its own
///     KN_NO_FORK=1     every test in this process, so that CUDA starts only once
///     KN_CUDA_TOOL=x   under compute-sanitizer, with no limits from within
#pragma once

#define MARK "kindling: stopped: "
#define MARK_TIME MARK "time"
#define MARK_MEMORY MARK "memory"
#define MARK_OUTPUT MARK "output"
#define MARK_EXIT MARK "exit"
#define MARK_ERROR MARK "error"

enum {
    LIMIT_CASE_SECONDS = 1,  ///< of CPU time, unless the test allows more
    LIMIT_WALL_SECONDS = 20, ///< for one test: a backstop for code that waits without computing
    LIMIT_MEMORY_MB = 256,
    LIMIT_OUTPUT_MB = 1,
    GPU_ALLOWANCE = 16, ///< on a real GPU, the limits on time and memory are this many times higher
    CUDA_TOOL_STATUS = 99, ///< compute-sanitizer's exit status if it finds an error
};
