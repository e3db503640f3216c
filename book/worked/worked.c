#include "worked.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/file.h"

enum { MAX_PAGE_BYTES = 1 << 20, MAX_CLAIM_BYTES = 4096 };

static const char *path, *page;
static int claims, stale;

// Makes each run of white space one space, in place.
static char *squeezed(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++)
        if (!isspace((unsigned char)*from))
            *to++ = *from;
        else if (to > text && to[-1] != ' ')
            *to++ = ' ';
    *to = '\0';
    return text;
}

// Whether a number at the edge of a claim goes on in the page: 0.7 must not pass for 0.75.
static bool goes_on(const char *edge, int step) {
    if (!isdigit((unsigned char)*edge))
        return false;
    return isdigit((unsigned char)edge[step]) ||
           (edge[step] == '.' && isdigit((unsigned char)edge[step + step]));
}

static bool page_has(const char *claim) {
    for (const char *at = page; (at = strstr(at, claim)); at++)
        if (!goes_on(at, -1) && !goes_on(at + strlen(claim) - 1, 1))
            return true;
    return false;
}

void says(const char *format, ...) {
    char claim[MAX_CLAIM_BYTES];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(claim, sizeof claim, format, arguments);
    va_end(arguments);
    kn_require(length > 0 && length < MAX_CLAIM_BYTES, "says", "a claim of %d bytes", length);
    claims++;
    if (!page_has(squeezed(claim))) {
        printf("%s does not say: %s\n", path, claim);
        stale++;
    }
}

// It sets the field itself, since the first chapters are linked without module 03.
KnTensor *leaf(const float *values, KnShape shape) {
    KnTensor *t = kn_tensor(values, shape, KN_FLOAT32);
    t->requires_grad = true;
    return t;
}

const char *elements(const KnTensor *t, const char *format, const char *separator) {
    KnTensor *flat = kn_raw_reshape(t, KN_SHAPE(kn_numel(t->shape)));
    const char *text = "";
    for (int64_t i = 0; i < kn_numel(t->shape); i++) {
        const char *number = kn_scope_format(format, kn_at(flat, KN_INDEX(i)));
        bool signed_zero = number[0] == '-' && strtod(number, NULL) == 0;
        text = kn_scope_format("%s%s%s", text, i ? separator : "", number + signed_zero);
    }
    return text;
}

const char *integers(const int64_t *values, int count) {
    const char *text = "";
    for (int i = 0; i < count; i++)
        text = kn_scope_format("%s%s%lld", text, i ? ", " : "", (long long)values[i]);
    return text;
}

int main(int argc, char **argv) {
    kn_require(argc == 2, "worked", "run this through `make worked`");
    KnScope scope = kn_scope_open();
    KnError error;
    path = argv[1];
    KnArray *file = kn_read_file(path, MAX_PAGE_BYTES, &error);
    kn_require(file, "worked", "%s", error.message);
    page = squeezed(file->data);
    work();
    kn_scope_close(scope);
    printf("%-28s %3d of %3d passages agree\n", path, claims - stale, claims);
    return claims > 0 && stale == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
