#include <check.h>
#include <stdarg.h>

#include "internal.h"
#include "protocol.h"
#include "sanitizer.h"

enum { MAX_SUSPECTS = 8 };

static struct {
    const char *hint;
    const KnTensor *tensor; // NULL for a number
    double number;
} suspects[MAX_SUSPECTS];
static int n_suspects;

static struct {
    jmp_buf jump;
    KnScope scope;
    bool awaited, happened;
    size_t given_length;
    char message[KN_MESSAGE_SIZE];
} failure;

void hint(const char *name) {
    snprintf(note->hint, sizeof note->hint, "%s", name ? name : "");
}

void default_hint(const char *name) {
    if (!*note->hint)
        hint(name);
}

static void add_suspect(const char *name, const KnTensor *tensor, double number) {
    expect(n_suspects < MAX_SUSPECTS, "a check may have %d suspects", MAX_SUSPECTS);
    suspects[n_suspects].hint = name;
    suspects[n_suspects].tensor = tensor;
    suspects[n_suspects++].number = number;
}

void suspect(const char *name, const KnTensor *wrong) {
    add_suspect(name, wrong, 0);
}

void suspect_number(const char *name, double wrong) {
    add_suspect(name, NULL, wrong);
}

// A check of emit("name", value) is about the value.
static void append_subject(const char *what) {
    const char *value = strncmp(what, "emit(", strlen("emit(")) == 0 ? strstr(what, ", ") : NULL;
    if (value && what[strlen(what) - 1] == ')')
        append(note->message, sizeof note->message, "%.*s\n", (int)strlen(value) - 3, value + 2);
    else
        append(note->message, sizeof note->message, "%s\n", what);
}

void fail_at(Site site, const char *format, ...) {
    disarm_watchdog();
    char detail[sizeof note->message];
    va_list args;
    va_start(args, format);
    vsnprintf(detail, sizeof detail, format, args);
    va_end(args);
    if (site.what)
        append_subject(site.what);
    append(note->message, sizeof note->message, "%s", detail);
    if (site.file && strcmp(site.file, note->file) == 0 && site.line > note->line)
        note->line = site.line; // in the test itself, and not in a helper above it
    show_debugger_the_failure();
    ck_abort_msg("a check failed");
    __builtin_unreachable();
}

// The first element that differs, or -1. The shapes are equal.
static int64_t first_difference(const KnTensor *got, const KnTensor *want, Tolerance tolerance) {
    if (want->dtype != KN_FLOAT32 && want->dtype != KN_FLOAT64)
        tolerance = EXACT;
    for (int64_t i = 0, n = elements(want->shape); i < n; i++)
        if (!is_close(get(got, i), get(want, i), tolerance))
            return i;
    return -1;
}

// Suspects are written with few digits, so they match loosely.
static void consult_suspects(const KnTensor *tensor, double number, Tolerance tolerance) {
    tolerance.relative = fmax(tolerance.relative, 1e-3);
    for (int i = n_suspects - 1; i >= 0; i--) {
        const KnTensor *wrong = suspects[i].tensor;
        if (tensor ? wrong && kn_shape_equal(tensor->shape, wrong->shape) &&
                         first_difference(tensor, wrong, tolerance) < 0
                   : !wrong && is_close(number, suspects[i].number, tolerance))
            hint(suspects[i].hint);
    }
}

void check_int(Site site, int64_t got, int64_t want) {
    if (got != want) {
        consult_suspects(NULL, (double)got, EXACT);
        fail_at(site, "expected  %lld\ngot       %lld", (long long)want, (long long)got);
    }
    n_suspects = 0;
}

void check_number(Site site, double got, double want, Tolerance tolerance) {
    if (!is_close(got, want, tolerance)) {
        consult_suspects(NULL, got, tolerance);
        int digits = fabs(got - want) > 1e-5 * fabs(want) || isnan(got) ? 7 : 17;
        fail_at(site, "expected  %.*g\ngot       %.*g", digits, want, digits, got);
    }
    n_suspects = 0;
}

void check_text(Site site, const char *got, const char *want) {
    if (!got || strcmp(got, want) != 0)
        fail_at(site, "expected  %s\ngot       %s", want, got ? got : "NULL");
}

void check_bool(Site site, bool got, bool want) {
    check_text(site, got ? "true" : "false", want ? "true" : "false");
}

void check_shape(Site site, KnShape got, KnShape want) {
    if (!kn_shape_equal(got, want))
        fail_at(site, "expected  shape %s\ngot       shape %s", kn_shape_text(want).text,
                kn_shape_text(got).text);
}

// Fresh memory is all ones. That is a NaN, and arithmetic carries its payload along, while a NaN
// that arithmetic makes has a payload of zeros.
static bool is_unwritten(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) && (bits >> 29 & 0x3fffff) == 0x3fffff;
}

KN_NORETURN static void fail_on_element(Site site, const KnTensor *got, const KnTensor *want,
                                        int64_t i) {
    ValuesText wanted = values_text(want, i), actual = values_text(got, i);
    char where[400] = "";
    KnShape index = {.ndim = want->shape.ndim};
    memcpy(index.size, index_of(want->shape, i).at, sizeof index.size);
    if (elements(want->shape) > 6 || strcmp(wanted.text, actual.text) == 0)
        append(where, sizeof where, "\nfirst difference at %s: expected %.8g, got %.8g",
               kn_shape_text(index).text, get(want, i), get(got, i));
    if (is_unwritten(get(got, i)))
        append(where, sizeof where, "\n(that nan comes from memory that was never written)");
    fail_at(site, "expected  %s\ngot       %s%s", wanted.text, actual.text, where);
}

void check_tensor(Site site, const KnTensor *got, const KnTensor *want, Tolerance tolerance) {
    const char *flaw = tensor_flaw(got);
    if (flaw)
        fail_at(site, "%s", flaw);
    check_text(site, kn_dtype_name(got->dtype), kn_dtype_name(want->dtype));
    bool same_shape = kn_shape_equal(got->shape, want->shape);
    int64_t different = same_shape ? first_difference(got, want, tolerance) : 0;
    if (different >= 0) {
        consult_suspects(got, 0, tolerance);
        check_shape(site, got->shape, want->shape);
        fail_on_element(site, got, want, different);
    }
    if (got->device != want->device)
        fail_at(site, "is on the %s device, expected the %s device", kn_device_name(got->device),
                kn_device_name(want->device));
    n_suspects = 0;
}

static void on_kn_fail(const char *message) {
    if (failure.awaited) {
        snprintf(failure.message, sizeof failure.message, "%s", message);
        longjmp(failure.jump, 1);
    }
    disarm_watchdog();
    fputs("\n" MARK_ERROR "\n", stderr);
    __sanitizer_print_stack_trace();
    if (strstr(message, " is on device "))
        hint("any-device");
    fail_at((Site){0}, "kn_fail stopped a call that is valid:\n%s", message);
}

void begin_expecting(void) {
    n_suspects = 0;
    failure.happened = false;
    kn_set_fail_handler(on_kn_fail);
}

jmp_buf *await_failure(const char *call) {
    failure.given_length = strlen(note->given);
    given("this call is a caller's mistake: %s", call);
    failure.scope = kn_scope_open();
    failure.awaited = true;
    return &failure.jump;
}

void check_failure(Site site, const char *mention) {
    failure.awaited = false;
    failure.happened = true;
    note->given[failure.given_length] = '\0';
    kn_launch_unwind();
    kn_scope_unwind(failure.scope);
    if (strstr(failure.message, mention))
        return;
    hint("any-message");
    fail_at(site, "fails, as it should, but its message lacks \"%s\":\n%s", mention,
            failure.message);
}

void fail_to_fail(Site site) {
    note->given[failure.given_length] = '\0';
    default_hint("any-check");
    fail_at(site, "should stop with kn_fail, but it returned");
}

bool recovered_from_failure(void) {
    return failure.happened;
}
