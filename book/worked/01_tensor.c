#include "worked.h"

static KnTensor *second_row(void) {
    KnScope scope = kn_scope_open();
    KnTensor *t = kn_ones(KN_SHAPE(2, 3));  // scope -> t -> storage
    KnTensor *row = kn_raw_select(t, 0, 1); // scope -> row -> the same storage
    return kn_scope_return(scope, row);     // t goes; row keeps the storage alive
}

typedef struct {
    KnObject object;
    KnTensor *first;
} Pair;

static void destroy_pair(void *object) {
    Pair *pair = object;
    kn_release(pair->first); // what it holds, but not the struct itself
}

static Pair *pair_of(KnTensor *first) {
    Pair *pair = kn_object_new(sizeof *pair, destroy_pair); // zeroed, and owned by the scope
    pair->first = kn_retain(first);
    return pair;
}

static void my_op(const KnTensor *t) {
    int64_t rows = t->shape.size[0];
    kn_require(rows > 0, "my_op", "got %s, expected some rows", kn_shape_text(t->shape).text);
}

// A matrix or a vector of letters, as "a b c / d e f".
static const char *letters(const KnTensor *t) {
    const char *text = "";
    for (int64_t i = 0; i < t->shape.size[0]; i++) {
        KnTensor *part = kn_raw_select(t, 0, i);
        const char *gap = i == 0 ? "" : t->shape.ndim == 2 ? " / " : " ";
        text = t->shape.ndim == 2 ? kn_scope_format("%s%s%s", text, gap, letters(part))
                                  : kn_scope_format("%s%s%c", text, gap, 'a' + (int)kn_item(part));
    }
    return text;
}

static void says_view(const char *name, const KnTensor *t) {
    says("| %s | (%s) | (%s) | %lld | %s |", name, integers(t->shape.size, t->shape.ndim),
         integers(t->strides, t->shape.ndim), (long long)t->offset, letters(t));
}

static void views(void) {
    KnTensor *t = kn_raw_reshape(kn_arange(6), KN_SHAPE(2, 3));
    says("0 + 1 × 3 + 2 × 1 = %g", kn_at(t, KN_INDEX(1, 2)));
    says_view("the matrix", t);
    says_view("transposed", kn_raw_transpose(t, 0, 1));
    says_view("columns from 1 on", kn_raw_slice(t, 1, 1, KN_END, 1));
    says_view("every other column", kn_raw_slice(t, 1, 0, KN_END, 2));
    says_view("row 1", kn_raw_select(t, 0, 1));
    KnTensor *flat = kn_raw_reshape(kn_raw_transpose(t, 0, 1), KN_SHAPE(6));
    says("must be `%s`, at positions %s", letters(flat), elements(flat, "%g", ", "));
    says("strides (%s)", integers(kn_raw_expand(kn_arange(3), t->shape)->strides, 2));
    says("so the strides are (%s)", integers(kn_ones(KN_SHAPE(2, 3, 4))->strides, 3));
}

void work(void) {
    says("is %.0f MB of floats",
         (double)kn_numel(KN_SHAPE(128, 3, 224, 224)) * sizeof(float) / 1e6);
    views();
    KnTensor *row = second_row();
    HOLDS(kn_references(row) == 1 && kn_references(row->storage) == 1);
    my_op(pair_of(row)->first);
    HOLDS(kn_references(row) == 2);
}
