#include <stdlib.h>

#include "internal.h"

enum { MOST_ELEMENTS = 100, SPARE_CHOICES = 16 };

static KnRandom stream;
static const char *dictated; // what is left of KN_CHOICES, or NULL
static int spare_choices;

void begin_drawing(uint64_t seed) {
    stream = (KnRandom){.seed = seed};
    dictated = getenv("KN_CHOICES");
    spare_choices = SPARE_CHOICES;
}

static KnRandom next_draw(void) {
    note->n_draws++;
    stream.offset++;
    return stream;
}

static int between(int low, int high) {
    return low + (int)kn_random_below(next_draw(), 0, (int64_t)high - low + 1);
}

// Whole numbers decide a case's shapes, layouts and settings, so `make compare` shrinks a case by
// dictating them. Once its list runs out they are 0 for a while, and then drawn again, since a test
// may draw until it gets a value that it likes.
static int choose(int drawn, int low, int high) {
    if (dictated && (*dictated || spare_choices-- > 0)) {
        char *rest;
        long wanted = strtol(dictated, &rest, 10);
        dictated = rest;
        drawn = wanted < low ? low : wanted > high ? high : (int)wanted;
    }
    if (note->n_choices < MAX_CHOICES)
        note->choices[note->n_choices++] = drawn;
    return drawn;
}

int draw_int(int low, int high) {
    return choose(between(low, high), low, high);
}

double draw_real(double low, double high) {
    return low + (high - low) * kn_random_uniform(next_draw(), 0);
}

bool draw_bool(void) {
    return draw_int(0, 1);
}

int64_t draw_size(void) {
    static const int sizes[] = {2, 3, 1, 2, 3, 4, 5, 1, 7};
    int choices = 3 + case_number() / 4, all = sizeof sizes / sizeof *sizes;
    return choose(sizes[between(0, (choices < all ? choices : all) - 1)], 1, sizes[all - 1]);
}

KnShape draw_shape(int least_ndim, int most_ndim) {
    int grown = least_ndim + 1 + case_number() / 6;
    KnShape shape = {.ndim = draw_int(least_ndim, grown < most_ndim ? grown : most_ndim)};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = draw_size();
    while (elements(shape) > MOST_ELEMENTS) {
        int64_t *size = &shape.size[draw_int(0, shape.ndim - 1)];
        *size = (*size + 1) / 2;
    }
    return shape;
}

KnShape draw_shape_or_empty(int least_ndim, int most_ndim) {
    bool empty = most_ndim > 0 && case_number() % 16 >= 14; // one on each device
    KnShape shape = draw_shape(empty && least_ndim == 0 ? 1 : least_ndim, most_ndim);
    if (empty)
        shape.size[draw_int(0, shape.ndim - 1)] = 0;
    return shape;
}

int draw_spelling(int dim, int ndim) {
    return draw_bool() ? dim : dim - ndim;
}

KnDims draw_permutation(int count) {
    KnDims order = {.count = count};
    for (int i = 0; i < count; i++) {
        int j = draw_int(0, i);
        order.at[i] = order.at[j];
        order.at[j] = i;
    }
    return order;
}

static KnTensor *draw_strides(KnShape shape, KnDType dtype, Layout layout) {
    bool plain = layout == ROW_MAJOR || draw_int(0, 3) == 0;
    bool transposed = !plain && draw_bool(), sliced = !plain && draw_bool();
    KnDims order = draw_permutation(shape.ndim);
    int64_t strides[KN_MAX_DIMS] = {0}, stride = 1;
    for (int i = shape.ndim - 1; i >= 0; i--) {
        int d = transposed ? order.at[i] : i;
        if (!plain && layout == ANY_LAYOUT && draw_int(0, 4) == 0)
            continue;
        strides[d] = stride * (sliced ? draw_int(1, 2) : 1);
        stride = strides[d] * (shape.size[d] ? shape.size[d] : 1) + (sliced ? draw_int(0, 1) : 0);
    }
    return strided(shape, dtype, strides, draw_bool() ? draw_int(1, 3) : 0);
}

static double draw_value(Draw draw) {
    if (draw.dtype == KN_BOOL)
        return between(0, 1);
    if (draw.dtype == KN_FLOAT32 || draw.dtype == KN_FLOAT64)
        return draw_real(draw.low, draw.high);
    return between((int)draw.low, (int)draw.high);
}

KnTensor *draw_tensor_as(Draw draw) {
    if (draw.low == 0 && draw.high == 0 && (draw.dtype == KN_FLOAT32 || draw.dtype == KN_FLOAT64))
        draw.low = -2, draw.high = 2;
    KnTensor *t = draw_strides(draw.shape, draw.dtype, draw.layout);
    for (int64_t i = 0, n = elements(draw.shape); i < n; i++)
        set(t, i, draw_value(draw));
    return t;
}

KnTensor *draw_layout(const KnTensor *t) {
    return assign(draw_strides(t->shape, t->dtype, NO_REPEATS), t);
}
