#include "shape.h"

#include <stdio.h>

#include "error.h"

bool kn_shape_equal(KnShape a, KnShape b) {
    if (a.ndim != b.ndim)
        return false;
    for (int d = 0; d < a.ndim; d++)
        if (a.size[d] != b.size[d])
            return false;
    return true;
}

KnShapeText kn_shape_text(KnShape shape) {
    KnShapeText out = {"("};
    size_t length = 1;
    for (int d = 0; d < shape.ndim && d < KN_MAX_DIMS; d++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%lld",
                                   d ? ", " : "", (long long)shape.size[d]);
    out.text[length] = ')';
    return out;
}

void kn_require_shape(const char *op, const char *what, KnShape actual, KnShape wanted) {
    kn_require(kn_shape_equal(actual, wanted), op, "%s has shape %s, expected %s", what,
               kn_shape_text(actual).text, kn_shape_text(wanted).text);
}
