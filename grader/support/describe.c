// Puts a test's inputs and outputs into words.
#include <stdarg.h>

#include "internal.h"

enum { FEW = 24, WINDOW = 8 };

static void append_list(char *text, size_t size, const char *format, va_list args) {
    size_t length = strlen(text);
    vsnprintf(text + length, size - length, format, args);
}

void append(char *text, size_t size, const char *format, ...) {
    va_list args;
    va_start(args, format);
    append_list(text, size, format, args);
    va_end(args);
}

static void append_value(ValuesText *out, const KnTensor *t, int64_t i) {
    double value = get(t, i);
    if (t->dtype == KN_BOOL)
        append(out->text, sizeof out->text, "%s", value == 0 ? "false" : "true");
    else
        append(out->text, sizeof out->text, value == floor(value) ? "%.10g" : "%.5g", value);
}

// How many dimensions, counted from the last, have a row that starts at element i.
static int rows_starting_at(KnShape shape, int64_t i) {
    int rows = 0;
    for (int d = shape.ndim - 1; d >= 0 && i % shape.size[d] == 0; d--, rows++)
        i /= shape.size[d];
    return rows;
}

ValuesText values_text(const KnTensor *t, int64_t near) {
    ValuesText out = {""};
    int64_t n = elements(t->shape);
    if (n == 0)
        return (ValuesText){"[]"};
    bool whole = n <= FEW;
    int64_t first = whole || near < WINDOW ? 0 : near - WINDOW / 2;
    int64_t end = whole || first + WINDOW > n ? n : first + WINDOW;
    append(out.text, sizeof out.text, "%s", whole ? "" : first ? "[..., " : "[");
    for (int64_t i = first; i < end; i++) {
        append(out.text, sizeof out.text, "%s%.*s", i > first ? ", " : "",
               whole ? rows_starting_at(t->shape, i) : 0, "[[[[[[[[");
        append_value(&out, t, i);
        append(out.text, sizeof out.text, "%.*s", whole ? rows_starting_at(t->shape, i + 1) : 0,
               "]]]]]]]]");
    }
    append(out.text, sizeof out.text, "%s", whole ? "" : end < n ? ", ...]" : "]");
    return out;
}

void given(const char *format, ...) {
    va_list args;
    va_start(args, format);
    append_list(note->given, sizeof note->given - 1, format, args);
    va_end(args);
    append(note->given, sizeof note->given, "\n");
}

void forget_given(void) {
    note->given[0] = '\0';
}

KnShapeText dims_text(KnDims dims) {
    KnShape list = {.ndim = dims.count};
    for (int i = 0; i < dims.count; i++)
        list.size[i] = dims.at[i];
    return dims.all ? (KnShapeText){"KN_ALL_DIMS"} : kn_shape_text(list);
}

KnTensor *shown(const char *name, KnTensor *t) {
    const char *flaw = tensor_flaw(t);
    if (flaw) {
        given("%s %s", name, flaw);
        return t;
    }
    char facts[600] = "";
    append(facts, sizeof facts, "shape %s", kn_shape_text(t->shape).text);
    KnShape strides = {.ndim = t->shape.ndim};
    memcpy(strides.size, t->strides, sizeof strides.size);
    if (!is_row_major(t))
        append(facts, sizeof facts, ", strides %s", kn_shape_text(strides).text);
    if (t->offset)
        append(facts, sizeof facts, ", offset %lld", (long long)t->offset);
    if (t->dtype != KN_FLOAT32)
        append(facts, sizeof facts, ", %s", kn_dtype_name(t->dtype));
    if (t->device != KN_CPU)
        append(facts, sizeof facts, ", on the %s device", kn_device_name(t->device));
    given("%s = %s   %s", name, values_text(t, 0).text, facts);
    return t;
}
