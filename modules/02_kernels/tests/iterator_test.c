#include "samples.h"

// A list of numbers prints and compares as a shape does.
static KnShape list_of(const int64_t *numbers, int count) {
    KnShape list = {.ndim = count};
    for (int i = 0; i < count && i < KN_MAX_DIMS; i++)
        list.size[i] = numbers[i];
    return list;
}

// broadcast

static void expect_broadcast_strides(const KnTensor *t, KnShape shape, KnShape want) {
    int64_t strides[KN_MAX_DIMS];
    memset(strides, 0xff, sizeof strides);
    given("shape = %s", kn_shape_text(shape).text);
    kn_broadcast_strides(t, shape, strides);
    check_text(SITE("the strides that kn_broadcast_strides(t, shape, strides) wrote"),
               kn_shape_text(list_of(strides, shape.ndim)).text, kn_shape_text(want).text);
}

EXAMPLE(broadcast, "a size of 1 stretches, on either side") {
    expect_shape(kn_broadcast_shapes("add", KN_SHAPE(2, 3), KN_SHAPE(2, 3)), KN_SHAPE(2, 3));
    expect_shape(kn_broadcast_shapes("add", KN_SHAPE(2, 1), KN_SHAPE(1, 3)), KN_SHAPE(2, 3));
}

EXAMPLE(broadcast, "shapes line up at their last dimensions") {
    hint("aligned-at-front");
    expect_shape(kn_broadcast_shapes("add", KN_SHAPE(2, 1), KN_SHAPE(2)), KN_SHAPE(2, 2));
    expect_shape(kn_broadcast_shapes("add", KN_SHAPE(3), KN_SHAPE(2, 3)), KN_SHAPE(2, 3));
    expect_shape(kn_broadcast_shapes("add", KN_SCALAR, KN_SHAPE(2, 3)), KN_SHAPE(2, 3));
}

EXAMPLE(broadcast, "a size of 1 also stretches to 0") {
    hint("larger-size-wins");
    expect_shape(kn_broadcast_shapes("add", KN_SHAPE(0, 1), KN_SHAPE(1, 0)), KN_SHAPE(0, 0));
}

EXAMPLE(broadcast, "other sizes must be equal, and the message names the op and both shapes") {
    expect_failure(kn_broadcast_shapes("my_op", KN_SHAPE(2, 3), KN_SHAPE(2)), "my_op");
    expect_failure(kn_broadcast_shapes("add", KN_SHAPE(2, 3), KN_SHAPE(4, 3)), "(2, 3)");
    expect_failure(kn_broadcast_shapes("add", KN_SHAPE(2, 3), KN_SHAPE(4, 3)), "(4, 3)");
    expect_failure(kn_broadcast_shapes("add", KN_SHAPE(0), KN_SHAPE(2)), "");
}

EXAMPLE(broadcast, "a dimension that is missing or has size 1 gets stride 0") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    expect_broadcast_strides(t, KN_SHAPE(4, 2, 3), KN_SHAPE(0, 3, 1));
    forget_given();
    t = shown("t", counting(KN_SHAPE(2, 1)));
    hint("size-one-keeps-stride");
    expect_broadcast_strides(t, KN_SHAPE(2, 3), KN_SHAPE(1, 0));
}

TORCH(broadcast, "broadcast", "broadcasting matches PyTorch") {
    KnShape a = torch_shape("a"), b = torch_shape("b");
    expect_shape(kn_broadcast_shapes("add", a, b), torch_shape("out"));
}

SEEDED(broadcast, "any two parts of a shape broadcast to it, in any layout") {
    KnShape shape = draw_shape_or_empty(0, 5), parts[2];
    draw_parts(shape, 2, parts);
    KnShape a = parts[0], b = parts[1], want = {.ndim = shape.ndim};
    given("a = %s, b = %s", kn_shape_text(a).text, kn_shape_text(b).text);
    expect_shape(kn_broadcast_shapes("add", a, b), shape);
    emit_number("elements", (double)elements(kn_broadcast_shapes("add", a, b)));
    forget_given();
    KnTensor *t = shown("t", draw_tensor(.shape = a));
    for (int d = 0; d < a.ndim; d++)
        want.size[d + shape.ndim - a.ndim] = a.size[d] == 1 ? 0 : t->strides[d];
    expect_broadcast_strides(t, shape, want);
}

// merge

static KnShapeText strides_text(const KnLayout *layout, int k) {
    return kn_shape_text(list_of(layout->strides[k], layout->shape.ndim));
}

static void show_layout(const char *name, const KnLayout *layout) {
    given("%s has shape %s", name, kn_shape_text(layout->shape).text);
    for (int k = 0; k < layout->count; k++)
        given("  operand %d has strides %s", k, strides_text(layout, k).text);
}

static KnLayout merge_shown(KnLayout layout) {
    show_layout("layout", &layout);
    KnLayout merged = kn_merge_dims(layout);
    expect_int(merged.count, layout.count);
    expect(merged.shape.ndim >= 1 && merged.shape.ndim <= KN_MAX_DIMS,
           "the result has %d dimensions; it should have at least one", merged.shape.ndim);
    return merged;
}

static void expect_strides(const KnLayout *merged, int k, const char *want) {
    check_text(SITE(kn_scope_format("the merged strides of operand %d", k)),
               strides_text(merged, k).text, want);
}

static int64_t position_in(const KnLayout *layout, int k, int64_t i) {
    KnTensor view = {.shape = layout->shape};
    memcpy(view.strides, layout->strides[k], sizeof view.strides);
    return position_of(&view, i);
}

EXAMPLE(merge, "a row-major matrix is one long row") {
    KnLayout merged = merge_shown((KnLayout){KN_SHAPE(2, 3), 1, {{3, 1}}});
    expect_shape(merged.shape, KN_SHAPE(6));
    hint("keeps-outer-stride");
    expect_strides(&merged, 0, kn_shape_text(KN_SHAPE(1)).text);
}

EXAMPLE(merge, "dimensions merge only if they do for every operand") {
    hint("merges-for-one-operand");
    KnLayout merged = merge_shown((KnLayout){KN_SHAPE(2, 3, 4), 2, {{12, 4, 1}, {0, 0, 1}}});
    expect_shape(merged.shape, KN_SHAPE(6, 4));
    hint(NULL);
    expect_strides(&merged, 0, "(4, 1)");
    expect_strides(&merged, 1, "(0, 1)");
    forget_given();
    merged = merge_shown(
        (KnLayout){KN_SHAPE(2, 3), 6, {{3, 1}, {3, 1}, {0, 0}, {6, 2}, {3, 1}, {4, 1}}});
    expect_shape(merged.shape, KN_SHAPE(2, 3));
}

EXAMPLE(merge, "a transposed matrix keeps its dimensions and their order") {
    KnLayout merged = merge_shown((KnLayout){KN_SHAPE(2, 3), 1, {{1, 2}}});
    expect_shape(merged.shape, KN_SHAPE(2, 3));
    expect_strides(&merged, 0, "(1, 2)");
}

EXAMPLE(merge, "a dimension of size 1 goes, whatever its stride") {
    hint("size-one-blocks-merge");
    KnLayout merged = merge_shown((KnLayout){KN_SHAPE(2, 1, 3), 1, {{3, 0, 1}}});
    expect_shape(merged.shape, KN_SHAPE(6));
    forget_given();
    hint(NULL);
    merged = merge_shown((KnLayout){.shape = KN_SCALAR, .count = 1});
    expect_shape(merged.shape, KN_SHAPE(1));
}

static KnLayout draw_operand_strides(KnShape shape, int count) {
    KnLayout layout = {.shape = shape, .count = count};
    for (int k = 0; k < count; k++) {
        Layout kind = draw_int(0, count) < 2 ? ANY_LAYOUT : ROW_MAJOR;
        const KnTensor *t = draw_tensor(.shape = shape, .layout = kind);
        memcpy(layout.strides[k], t->strides, sizeof t->strides);
    }
    return layout;
}

static void expect_nothing_left(const KnLayout *merged) {
    for (int d = 0; d < merged->shape.ndim; d++) {
        expect(merged->shape.size[d] > 1 || merged->shape.ndim == 1,
               "dimension %d of the result has size 1", d);
        bool needed = d == 0;
        for (int k = 0; !needed && k < merged->count; k++)
            needed = merged->strides[k][d - 1] != merged->shape.size[d] * merged->strides[k][d];
        expect(needed, "dimensions %d and %d of the result could still be merged", d - 1, d);
    }
}

SEEDED(merge, "the result visits the same positions in order, and has nothing left to merge") {
    KnShape shape = draw_shape(0, 6);
    KnLayout layout = draw_operand_strides(shape, draw_int(1, case_number() < 30 ? 3 : 6));
    KnLayout merged = merge_shown(layout);
    show_layout("the result", &merged);
    expect(elements(merged.shape) == elements(shape), "the number of elements has changed");
    for (int k = 0; k < layout.count; k++)
        for (int64_t i = 0; i < elements(shape); i++)
            expect(position_in(&merged, k, i) == position_in(&layout, k, i),
                   "element number %lld of operand %d has moved", (long long)i, k);
    expect_nothing_left(&merged);
    emit_number("ndim", merged.shape.ndim);
}

// iterator

static int64_t position_under(const KnTensor *t, KnShape shape, int64_t i) {
    return position_of(t, number_under(t->shape, shape, i));
}

// The run that starts at element number `first` of `shape`, as operand k sees it.
static void expect_run(const KnIterator *it, int k, const KnTensor *t, KnShape shape,
                       int64_t first) {
    int64_t bytes = (int64_t)((uintptr_t)it->data[k] - (uintptr_t)t->storage->data);
    int64_t position = position_under(t, shape, first);
    int64_t want = position * (int64_t)kn_dtype_size(t->dtype);
    expect(bytes == want, "in run %lld, data[%d] is %lld bytes into its storage, expected %lld",
           (long long)(first / it->length), k, (long long)bytes, (long long)want);
    int64_t step = it->length > 1 ? position_under(t, shape, first + 1) - position : it->step[k];
    expect(it->step[k] == step, "in run %lld, step[%d] is %lld, expected %lld elements",
           (long long)(first / it->length), k, (long long)it->step[k], (long long)step);
}

// Returns the number of runs, each of which must have this length.
static int64_t expect_walk(KnOperands operands, KnShape shape, int64_t length) {
    for (int k = 0; k < operands.count; k++)
        shown(kn_scope_format("operand %d", k), (KnTensor *)operands.at[k]);
    int64_t runs = 0, all = elements(shape) / length, before = allocated_bytes();
    for (KnIterator it = kn_iterate(operands); kn_next_run(&it); runs++) {
        expect(runs < all, "kn_next_run should return false after %lld runs", (long long)all);
        expect_int(it.length, length);
        for (int k = 0; k < operands.count; k++)
            expect_run(&it, k, operands.at[k], shape, runs * length);
    }
    expect(runs == all, "the walk ended after %lld of its %lld runs", (long long)runs,
           (long long)all);
    expect(allocated_bytes() == before, "the iterator allocated memory");
    forget_given();
    return runs;
}

EXAMPLE(iterator, "a vector is one run, and so is a scalar") {
    expect_walk(KN_OPERANDS(counting(KN_SHAPE(3))), KN_SHAPE(3), 3);
    expect_walk(KN_OPERANDS(scalar(7)), KN_SCALAR, 1);
    hint("offset-forgotten");
    KnTensor *tail = strided(KN_SHAPE(3), KN_FLOAT32, KN_INDEX(1), 2);
    expect_walk(KN_OPERANDS(assign(tail, counting(KN_SHAPE(3)))), KN_SHAPE(3), 3);
}

EXAMPLE(iterator, "a matrix and a bias have a run for each row, whichever comes first") {
    KnTensor *matrix = counting(KN_SHAPE(2, 3)), *bias = counting(KN_SHAPE(3));
    expect_walk(KN_OPERANDS(matrix, bias), KN_SHAPE(2, 3), 3);
    hint("shape-of-first-operand");
    expect_walk(KN_OPERANDS(bias, matrix), KN_SHAPE(2, 3), 3);
}

EXAMPLE(iterator, "a row-major matrix is one run") {
    hint("runs-not-merged");
    expect_walk(KN_OPERANDS(counting(KN_SHAPE(2, 3))), KN_SHAPE(2, 3), 6);
}

EXAMPLE(iterator, "each operand moves by its own element size") {
    hint("one-width-for-all");
    expect_walk(KN_OPERANDS(filled(KN_SHAPE(2, 3), KN_UINT8, 0), ints(KN_SHAPE(2, 1), 7, 8)),
                KN_SHAPE(2, 3), 3);
}

EXAMPLE(iterator, "the walk carries from one dimension into the next") {
    hint("odometer-not-reset");
    KnShape two = KN_SHAPE(2, 2, 2), eight = KN_SHAPE(2, 2, 2, 2, 2, 2, 2, 2);
    expect_walk(KN_OPERANDS(counting(two), counting(KN_SHAPE(2, 1))), two, 2);
    hint(NULL);
    expect_walk(KN_OPERANDS(counting(eight), counting(KN_SHAPE(2, 1, 2, 1, 2, 1, 2))), eight, 2);
}

EXAMPLE(iterator, "a shape with no elements has no runs") {
    hint("empty-has-a-run");
    expect_walk(KN_OPERANDS(counting(KN_SHAPE(0, 3)), counting(KN_SHAPE(3))), KN_SHAPE(0, 3), 1);
    expect_walk(KN_OPERANDS(counting(KN_SHAPE(3, 0))), KN_SHAPE(3, 0), 1);
}

static bool evenly_spaced(KnOperands operands, KnShape shape, int64_t from, int64_t to) {
    for (int k = 0; k < operands.count; k++) {
        const KnTensor *t = operands.at[k];
        for (int64_t i = from > 2 ? from : 2; i < to; i++)
            if (position_under(t, shape, i) - t->offset !=
                i * (position_under(t, shape, 1) - t->offset))
                return false;
    }
    return true;
}

// The largest block of last dimensions whose elements are evenly spaced.
static int64_t longest_run(KnOperands operands, KnShape shape) {
    int64_t length = 1;
    for (int d = shape.ndim - 1; d >= 0 && elements(shape) > 0; d--) {
        if (!evenly_spaced(operands, shape, length, length * shape.size[d]))
            break;
        length *= shape.size[d];
    }
    return length;
}

SEEDED(iterator, "any operands are walked in row-major order, in the longest runs") {
    KnShape shape = draw_shape_or_empty(0, 5), parts[KN_MAX_OPERANDS];
    KnOperands operands = {.count = case_number() < 36 ? draw_int(1, 3) : KN_MAX_OPERANDS};
    draw_parts(shape, operands.count, parts);
    for (int k = 0; k < operands.count; k++) {
        KnDType dtype = draw_dtype();
        operands.at[k] = draw_tensor(.shape = parts[k], .dtype = dtype, .high = 9);
    }
    emit_number("runs", (double)expect_walk(operands, shape, longest_run(operands, shape)));
}
