// Writes a seeded case's outputs for the grader, in the lines that protocol.h describes.
#include "internal.h"

static Tolerance allowed;

void begin_emitting(void) {
    allowed = CLOSE;
}

void emit_tolerance(Tolerance tolerance) {
    allowed = tolerance;
}

static void begin_line(const char *name, const char *dtype, KnShape shape, Tolerance tolerance) {
    fprintf(emitted, "%d\t%d\t%s\t%s\t%s\t%g\t%g\t", test_number(), case_number(), name, dtype,
            kn_shape_text(shape).text, tolerance.absolute, tolerance.relative);
}

// A case may crash at any moment, and what it had emitted until then must be in the file.
static void end_line(void) {
    fputc('\n', emitted);
    fflush(emitted);
}

void emit_number(const char *name, double value) {
    if (!emitted)
        return;
    begin_line(name, "number", KN_SCALAR, allowed);
    fprintf(emitted, "%.17g", value);
    end_line();
}

KnTensor *emit(const char *name, KnTensor *t) {
    if (!emitted || tensor_flaw(t))
        return t;
    bool is_float = t->dtype == KN_FLOAT32 || t->dtype == KN_FLOAT64;
    begin_line(name, kn_dtype_name(t->dtype), t->shape, is_float ? allowed : EXACT);
    for (int64_t i = 0, n = elements(t->shape); i < n; i++)
        fprintf(emitted, "%s%.*g", i ? " " : "", t->dtype == KN_FLOAT32 ? 9 : 17, get(t, i));
    end_line();
    return t;
}
