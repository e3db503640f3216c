#include "anomaly.h"

#include <ctype.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>

#include "option.h"
#include "tensor.h" // for the struct's fields only: the runtime calls no module

enum { MAX_ARGUMENTS = 32, MAX_FRAMES = 128, CALLS_SHOWN = 8 };

// A tensor's elements in row-major order. They come from malloc, so that no count of bytes changes.
typedef struct {
    float *at;
    int64_t count;
} Elements;

// Of each argument that held a NaN before the launch. In an output, that may be stale memory.
static _Thread_local Elements before[MAX_ARGUMENTS];

static int64_t count_elements(const KnTensor *t) {
    int64_t count = t && t->dtype == KN_FLOAT32;
    for (int d = 0; count && d < t->shape.ndim; d++)
        count *= t->shape.size[d];
    return count;
}

// How far element number i lies from the first.
static int64_t distance_to(const KnTensor *t, int64_t i) {
    int64_t distance = 0;
    for (int d = t->shape.ndim - 1; d >= 0; i /= t->shape.size[d--])
        distance += i % t->shape.size[d] * t->strides[d];
    return distance;
}

static float *new_floats(int64_t count) {
    float *floats = malloc((size_t)count * sizeof *floats);
    kn_require(floats, KN_ANOMALY, "no memory for a copy of %lld elements", (long long)count);
    return floats;
}

static bool has_nan(const float *values, int64_t count) {
    int found = 0;
    for (int64_t i = 0; i < count; i++)
        found |= isnan(values[i]);
    return found;
}

// Nothing if t is not float32; nor, unless `always`, if the memory that it spans is free of NaN.
static Elements elements_of(const KnTensor *t, bool always) {
    Elements elements = {.count = count_elements(t)};
    if (elements.count == 0)
        return elements;
    int64_t span = distance_to(t, elements.count - 1) + 1;
    const float *data = (const float *)t->storage->data + t->offset;
    float *copy = t->device == KN_CPU ? NULL : new_floats(span);
    if (copy)
        kn_device_copy(copy, KN_CPU, data, t->device, (size_t)span * sizeof *copy);
    data = copy ? copy : data;
    if (always || has_nan(data, span))
        elements.at = new_floats(elements.count);
    for (int64_t i = 0; elements.at && i < elements.count; i++)
        elements.at[i] = data[distance_to(t, i)];
    free(copy);
    return elements.at ? elements : (Elements){0};
}

static void note_arguments(void *context, const KnLaunch *launch) {
    (void)context;
    for (int i = 0; i < launch->n_arguments && i < MAX_ARGUMENTS; i++)
        before[i] = elements_of(launch->arguments[i].tensor, false);
}

// "kn_log", from glibc's "program(kn_log+0x1a) [0x55]" or macOS's "3 program 0x55 kn_log + 26".
// It is empty for a static function.
static const char *function_in(const char *frame) {
    const char *end = strrchr(frame, '+');
    if (!end)
        return "";
    end -= end[-1] == ' ';
    const char *start = end;
    while (start > frame && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    return kn_scope_format("%.*s", (int)(end - start), start);
}

static bool begins(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

typedef struct {
    const char *op;
    bool in_backward;
    const char *calls; // "main > kn_log > kn_raw_map"
} Culprit;

// Going forward, the op is the innermost function that is not a raw one. Going backward it is the
// rule that the engine called, since a rule uses ops of its own.
static Culprit find_culprit(void) {
    void *frames[MAX_FRAMES];
    int n_frames = backtrace(frames, MAX_FRAMES), n_calls = 0;
    char **symbols = backtrace_symbols(frames, n_frames);
    Culprit culprit = {0};
    const char *inner = NULL;
    for (int i = 0; symbols && i < n_frames && !(inner && strcmp(inner, "main") == 0); i++) {
        const char *name = function_in(symbols[i]);
        if (!*name || *name == '_' || begins(name, "kn_launch_") || strstr(name, "backtrace"))
            continue;
        if (!culprit.in_backward && begins(name, "kn_backward"))
            culprit = (Culprit){inner ? inner : name, true, culprit.calls};
        if (!culprit.op && !begins(name, "kn_raw_") && strcmp(name, "main") != 0)
            culprit.op = name;
        if (n_calls++ < CALLS_SHOWN)
            culprit.calls = inner ? kn_scope_format("%s > %s", name, culprit.calls) : name;
        inner = name;
    }
    free(symbols);
    return culprit;
}

static const char *index_text(KnShape shape, int64_t i) {
    const char *text = "";
    for (int d = shape.ndim - 1; d >= 0; i /= shape.size[d--])
        text = kn_scope_format("%s%lld%s", d ? ", " : "[", (long long)(i % shape.size[d]),
                               *text ? text : "]");
    return text;
}

// The element that lines up with the NaN, or else the range of them all.
static const char *input_text(const KnArgument *input, Elements values, KnShape shape, int64_t i) {
    if (kn_shape_equal(input->tensor->shape, shape) || values.count == 1)
        return kn_scope_format("%s = %g", input->name, values.at[values.count == 1 ? 0 : i]);
    float least = INFINITY, most = -INFINITY;
    for (int64_t k = 0; k < values.count; k++)
        least = fminf(least, values.at[k]), most = fmaxf(most, values.at[k]);
    return kn_scope_format("%s between %g and %g", input->name, least, most);
}

static const char *inputs_text(const KnLaunch *launch, const KnTensor *out, int64_t i) {
    const char *text = "";
    for (int k = 0; k < launch->n_arguments; k++) {
        const KnArgument *input = &launch->arguments[k];
        if (!input->tensor || input->written || input->tensor->storage == out->storage)
            continue; // it no longer holds what the kernel read
        Elements values = elements_of(input->tensor, true);
        if (values.count)
            text = kn_scope_format("%s, %s%s", text, *text ? "" : "from ",
                                   input_text(input, values, out->shape, i));
        free(values.at);
    }
    return text;
}

// `tainted` names an input that held a NaN already, or is NULL.
KN_NORETURN static void report(const KnLaunch *launch, int output, int64_t i, const char *tainted) {
    const KnArgument *out = &launch->arguments[output];
    Culprit culprit = find_culprit();
    const char *deed = tainted ? "was given" : "made";
    const char *how =
        tainted
            ? kn_scope_format("found it in %s, where no kernel had put it: it comes from the "
                              "data, or from memory that was never written",
                              tainted)
            : kn_scope_format("wrote it to %s%s%s", out->name, index_text(out->tensor->shape, i),
                              inputs_text(launch, out->tensor, i));
    kn_fail(KN_ANOMALY, "%s %s the first NaN, in the %s pass. The kernel %s %s. The calls: %s",
            culprit.op ? culprit.op : "an op", deed, culprit.in_backward ? "backward" : "forward",
            launch->kernel, how, culprit.calls ? culprit.calls : "unknown");
}

static const char *tainted_input(const KnLaunch *launch) {
    for (int i = 0; i < launch->n_arguments && i < MAX_ARGUMENTS; i++)
        if (!launch->arguments[i].written && has_nan(before[i].at, before[i].count))
            return launch->arguments[i].name;
    return NULL;
}

// The first NaN of `now` that is not in `stale` with the same bits, or -1.
static int64_t first_new_nan(Elements now, Elements stale) {
    for (int64_t i = 0; i < now.count; i++)
        if (isnan(now.at[i]) &&
            (!stale.count || memcmp((char *)&now.at[i], (char *)&stale.at[i], sizeof(float)) != 0))
            return i;
    return -1;
}

static void check_outputs(void *context, const KnLaunch *launch) {
    (void)context;
    const char *tainted = tainted_input(launch);
    int output = -1;
    int64_t first = -1;
    for (int i = 0; i < launch->n_arguments && i < MAX_ARGUMENTS; i++) {
        if (first < 0 && launch->arguments[i].written) {
            Elements now = elements_of(launch->arguments[output = i].tensor, false);
            first = first_new_nan(now, tainted ? (Elements){0} : before[i]);
            free(now.at);
        }
        free(before[i].at);
    }
    if (first >= 0)
        report(launch, output, first, tainted);
}

void kn_set_detect_anomaly(bool enabled) {
    static _Thread_local KnObserver observer = {.before = note_arguments, .after = check_outputs};
    (enabled ? kn_add_observer : kn_remove_observer)(&observer);
}

__attribute__((constructor)) static void obey_option(void) {
    kn_set_detect_anomaly(kn_option_number("NAN", 0, 0, 1));
}
