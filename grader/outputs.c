#include "outputs.h"

#include <stdlib.h>

#include "formats/file.h"
#include "support/tolerance.h"

enum { TEST, CASE, NAME, DTYPE, SHAPE, ABSOLUTE, RELATIVE, VALUES, N_FIELDS };
enum { VALUES_SHOWN = 8, LONGEST_QUOTE = 60 };

typedef struct {
    const char *field[N_FIELDS];
} Output;

// Cuts the next line of a file into fields, in place. False if it is not a whole line of them.
static bool take_output(char **text, Output *output) {
    for (int i = 0; i < N_FIELDS; i++) {
        output->field[i] = *text;
        *text += strcspn(*text, "\t\n");
        if (**text != (i == VALUES ? '\n' : '\t'))
            return false;
        *(*text)++ = '\0';
    }
    return true;
}

static bool take_value(const char **text, double *value) {
    char *end;
    *value = strtod(*text, &end);
    bool taken = end != *text && (*end == ' ' || !*end);
    *text = end;
    return taken;
}

static const char *quoted(const char *untrusted) {
    const char *text = shortened(untrusted, LONGEST_QUOTE);
    return printable(text, strlen(text));
}

// A few values around number `near`, in row-major order.
static const char *values_text(const Output *output, int64_t near) {
    int64_t first = near < VALUES_SHOWN ? 0 : near - VALUES_SHOWN / 2;
    const char *text = output->field[VALUES];
    Strings shown = split_words(first ? "..." : "");
    double value;
    for (int64_t i = 0; i < first + VALUES_SHOWN && take_value(&text, &value); i++)
        if (i >= first)
            push(&shown, kn_format(value == floor(value) ? "%.17g" : "%.6g", value));
    if (*text)
        push(&shown, "...");
    return kn_format(strcmp(output->field[SHAPE], "()") == 0 ? "%s" : "[%s]", join(shown, ", "));
}

// Each of the two may be off by the tolerance. A number has no dtype, but two whole ones that are
// small enough to be exact in a float are counts.
static bool values_agree(double got, double want, const Output *reference) {
    if (strcmp(reference->field[DTYPE], "number") == 0 && got == floor(got) &&
        want == floor(want) && fabs(want) < 1 << 23)
        return got == want;
    return is_close(got, want,
                    (Tolerance){2 * strtod(reference->field[ABSOLUTE], NULL),
                                2 * strtod(reference->field[RELATIVE], NULL)});
}

static const char *compare_values(const Output *got, const Output *want) {
    const char *got_text = got->field[VALUES], *want_text = want->field[VALUES];
    double got_value, want_value;
    for (int64_t i = 0; take_value(&want_text, &want_value); i++) {
        if (!take_value(&got_text, &got_value))
            return "has too few values, or one that is no number";
        if (values_agree(got_value, want_value, want))
            continue;
        const char *both =
            kn_format("reference  %s\nyours      %s", values_text(want, i), values_text(got, i));
        return i == 0 && !*want_text
                   ? both
                   : kn_format("%s\nfirst difference at element %lld of %s: %.8g, and yours %.8g",
                               both, (long long)i, want->field[SHAPE], want_value, got_value);
    }
    return *got_text ? "has too many values" : NULL;
}

static bool same_fields(const Output *a, const Output *b, int first, int last) {
    for (int i = first; i <= last; i++)
        if (strcmp(a->field[i], b->field[i]) != 0)
            return false;
    return true;
}

// Takes one output from `text`, and returns how it differs from `want`, or NULL.
static const char *compare_next(char **text, const Output *want) {
    Output got;
    if (!**text)
        return "is missing";
    if (!take_output(text, &got))
        return "is malformed";
    if (!same_fields(&got, want, TEST, NAME))
        return kn_format("is missing: in its place is %s, of case %s", quoted(got.field[NAME]),
                         quoted(got.field[CASE]));
    if (!same_fields(&got, want, DTYPE, SHAPE))
        return kn_format("reference  %s, shape %s\nyours      %s, shape %s", want->field[DTYPE],
                         want->field[SHAPE], quoted(got.field[DTYPE]), quoted(got.field[SHAPE]));
    return compare_values(&got, want);
}

static void move_to(Difference *place, const Output *want) {
    int test = (int)strtol(want->field[TEST], NULL, 10);
    int case_number = (int)strtol(want->field[CASE], NULL, 10);
    place->n_cases += !place->n_cases || test != place->test || case_number != place->case_number;
    *place = (Difference){NULL, want->field[NAME], test, case_number, place->n_cases};
}

Difference first_difference(const char *path, const char *reference_path) {
    KnError error;
    const KnArray *file = kn_read_file(path, MOST_OUTPUT_BYTES, &error);
    char nothing[1] = "", *text = file ? file->data : nothing;
    const char *end = file ? text + file->bytes : text;
    char *reference = (char *)read_text(reference_path);
    Difference place = {.name = "the output"};
    for (Output want; *reference && !place.detail;) {
        if (!take_output(&reference, &want))
            die("%s: the reference's outputs are malformed", reference_path);
        move_to(&place, &want);
        place.detail = compare_next(&text, &want);
    }
    if (!file)
        place.detail = "is in a file that is missing, unreadable or too large";
    else if (!place.detail && text != end)
        place.detail = "is followed by more, which the reference does not have";
    return place;
}
