/// Shapes and lists of dimensions. Both are small structs, passed and copied by value.
///
///     KnShape shape = KN_SHAPE(2, 3);   // shape.ndim == 2, shape.size[1] == 3
///     KnDims dims = KN_DIMS(0, -1);     // dims.count == 2, dims.at[1] == -1
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KN_MAX_DIMS = 8 };

/// The number of values in a macro's argument list. They are not evaluated.
#define KN_COUNT(type, ...) ((int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))

typedef struct {
    int ndim;
    int64_t size[KN_MAX_DIMS]; ///< entries from ndim on mean nothing
} KnShape;

#define KN_SHAPE(...) ((KnShape){KN_COUNT(int64_t, __VA_ARGS__), {__VA_ARGS__}})

/// The shape (): no dimensions, one element.
#define KN_SCALAR ((KnShape){.ndim = 0})

typedef struct {
    int count;
    int at[KN_MAX_DIMS];
    bool all; ///< stands for every dimension, however many there are; count is 0
} KnDims;

#define KN_DIMS(...) ((KnDims){.count = KN_COUNT(int, __VA_ARGS__), .at = {__VA_ARGS__}})
#define KN_ALL_DIMS ((KnDims){.all = true})

bool kn_shape_equal(KnShape a, KnShape b);

typedef struct {
    char text[24 * KN_MAX_DIMS];
} KnShapeText;

/// "(2, 3)", for messages: kn_fail("add", "got %s", kn_shape_text(shape).text).
KnShapeText kn_shape_text(KnShape shape);

/// kn_fail, naming `op`, the argument (`what`) and both shapes, unless they are equal.
void kn_require_shape(const char *op, const char *what, KnShape actual, KnShape wanted);
