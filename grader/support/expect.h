/// What a test says about itself, and what it checks. The first failed check ends the test.
///
/// Write down the inputs (`given`, `shown`) and choose the hint before the call under test, so
/// that both are there if it crashes. A hint is named by its heading in the module's hints.md; a
/// failure with no hint chosen shows the one named after the exercise.
#pragma once

#include <setjmp.h>

#include "tensor.h"
#include "tolerance.h"

/// Adds a line about the inputs to what a failure shows.
KN_PRINTF(1) void given(const char *format, ...);

/// Adds `name`, with t's values, shape and strides, to what a failure shows. Returns t.
KnTensor *shown(const char *name, KnTensor *t);

/// "(0, -1)" or "KN_ALL_DIMS", for `given`.
KnShapeText dims_text(KnDims dims);

/// Drops the lines given so far.
void forget_given(void);

/// The hint for any failure from here on, crashes and leaks included. NULL goes back to the
/// exercise's own.
void hint(const char *name);

/// The hint for the next check of a tensor or a number, if it fails with this very result.
void suspect(const char *name, const KnTensor *wrong);
void suspect_number(const char *name, double wrong);

/// Where a check stands, and what to call the thing that it looks at.
typedef struct {
    const char *what, *file;
    int line;
} Site;

#define SITE(what) ((Site){what, __FILE__, __LINE__})

/// Ends the test as wrong, with a message formatted as by printf.
KN_NORETURN KN_PRINTF(2) void fail_at(Site site, const char *format, ...);

void check_int(Site site, int64_t got, int64_t want);
void check_bool(Site site, bool got, bool want);
void check_number(Site site, double got, double want, Tolerance tolerance);
void check_text(Site site, const char *got, const char *want);
void check_shape(Site site, KnShape got, KnShape want);
void check_tensor(Site site, const KnTensor *got, const KnTensor *want, Tolerance tolerance);

/// Fails with the message unless the condition holds.
#define expect(condition, ...) ((condition) ? (void)0 : fail_at(SITE(NULL), __VA_ARGS__))

#define expect_int(got, want) check_int(SITE(#got), got, want)
#define expect_bool(got, want) check_bool(SITE(#got), got, want)
#define expect_text(got, want) check_text(SITE(#got), got, want)
#define expect_shape(got, want) check_shape(SITE(#got), got, want)
#define expect_number(got, want) check_number(SITE(#got), got, want, CLOSE)
#define expect_number_within(got, want, tolerance) check_number(SITE(#got), got, want, tolerance)

/// The same dtype, shape, device and values; the strides may differ. Integers match exactly.
#define expect_tensor(got, want) check_tensor(SITE(#got), got, want, CLOSE)
#define expect_tensor_within(got, want, tolerance) check_tensor(SITE(#got), got, want, tolerance)

/// `call` must stop through kn_fail, with `mention` in its message ("" for any message). Ask only
/// for a value that the header makes every message hold. What the call had allocated is lost, so
/// the case is not checked for leaks afterwards: keep such tests to themselves.
#define expect_failure(call, mention)                                                              \
    do {                                                                                           \
        if (!setjmp(*await_failure(#call))) {                                                      \
            (void)(call);                                                                          \
            fail_to_fail(SITE(#call));                                                             \
        }                                                                                          \
        check_failure(SITE(#call), mention);                                                       \
    } while (0)

jmp_buf *await_failure(const char *call);
KN_NORETURN void fail_to_fail(Site site);
void check_failure(Site site, const char *mention);

/// Records a seeded case's output, for comparison with another implementation's outside this
/// process. Emit only what the header fixes: no strides of your choosing, and no random draws,
/// but their properties. Returns t.
KnTensor *emit(const char *name, KnTensor *t);
void emit_number(const char *name, double value);

/// How far this case's later outputs may be from the truth, if not CLOSE. Two implementations may
/// then differ by twice that. Whole numbers must match exactly.
void emit_tolerance(Tolerance tolerance);
