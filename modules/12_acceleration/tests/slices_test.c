#include "products.h"

static KnRange draw_range(int64_t count) {
    int begin = draw_int(0, (int)count - 1);
    KnRange range = {begin, draw_int(begin + 1, (int)count)};
    given("the range is from %d to %d", begin, (int)range.end);
    return range;
}

EXAMPLE(slices, "rows 1 to 4 of a (2, 2, 2) with two leading dimensions are a (1, 3, 2)") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 2, 2)));
    expect_int(kn_count_rows(t, 2), 4);
    expect_int(kn_count_rows(t, 0), 1);
    KnTensor *slice = KN_ROWS(t, 2, ((KnRange){1, 4}));
    expect_tensor(slice, floats(KN_SHAPE(1, 3, 2), 2, 3, 4, 5, 6, 7));
    expect(!KN_ROWS(NULL, 2, ((KnRange){1, 4})), "the slice of NULL is not NULL");
}

EXAMPLE(slices, "the stride of a dimension of size 1 says nothing about where a row starts") {
    KnTensor *t = strided(KN_SHAPE(2, 1, 2), KN_FLOAT32, (const int64_t[]){2, 1, 1}, 0);
    shown("t", assign(t, counting(t->shape)));
    expect_tensor(KN_ROWS(t, 2, ((KnRange){1, 2})), floats(KN_SHAPE(1, 1, 2), 2, 3));
}

EXAMPLE(slices, "the cut is the first dimension of 8 or more, or else the first of the largest") {
    expect_int(kn_choose_cut(KN_SHAPE(2, 8, 100)).back, 2);
    expect_int(kn_choose_cut(KN_SHAPE(2, 8, 100)).size, 8);
    expect_int(kn_choose_cut(KN_SHAPE(2, 7, 7, 3)).back, 3);
    expect_int(kn_choose_cut(KN_SHAPE(1, 0)).back, 0);
    expect_int(kn_choose_cut(KN_SCALAR).size, 1);
    expect_int(kn_choose_cut((KnShape){.ndim = 1, .size = {3, 50}}).size, 3);
}

EXAMPLE(slices, "a tensor that is broadcast along the cut stays whole") {
    KnTensor *row = shown("t", counting(KN_SHAPE(1, 3))), *vector = counting(KN_SHAPE(3));
    given("the cut is 2 from the end, and the range from 4 to 8");
    hint("broadcast-input-cut");
    expect_tensor(KN_CUT(row, ((KnCut){2, 8}), ((KnRange){4, 8})), row);
    hint(NULL);
    expect_tensor(KN_CUT(vector, ((KnCut){2, 8}), ((KnRange){4, 8})), vector);
}

SEEDED(slices, "a slice of rows views the same memory") {
    use_device(KN_CPU);
    KnTensor *t = shown("t", draw_tensor(.shape = draw_shape(0, 4), .layout = ROW_MAJOR));
    int leading = draw_int(0, t->shape.ndim);
    given("leading = %d", leading);
    KnShape shape = t->shape;
    for (int d = 0; d < leading; d++)
        shape.size[d] = 1;
    int64_t length = elements(shape);
    expect_int(kn_count_rows(t, leading), elements(t->shape) / length);
    KnRange range = draw_range(elements(t->shape) / length);
    if (leading > 0)
        shape.size[leading - 1] = kn_length(range);
    KnSlice room;
    KnTensor *slice = kn_row_slice(&room, t, leading, range);
    expect(slice == &room.tensor && slice->storage == &room.storage &&
               room.storage.data == t->storage->data,
           "the slice should lie in `room`, on t's bytes");
    expect_shape(slice->shape, shape);
    expect(is_row_major(slice), "the slice is not contiguous");
    hint("offset-replaced");
    expect_int(slice->offset, t->offset + range.begin * length);
    emit_number("its first element", get(slice, 0));
}

SEEDED(slices, "a cut follows the tensor's strides") {
    use_device(KN_CPU);
    KnTensor *t = shown("t", draw_tensor(.shape = draw_shape(1, 3)));
    int dim = draw_int(0, t->shape.ndim - 1);
    KnCut cut = {t->shape.ndim - dim, t->shape.size[dim]};
    given("the cut is %d from the end", cut.back);
    KnRange range = draw_range(cut.size);
    KnTensor *slice = KN_CUT(t, cut, range);
    expect(slice->storage != t->storage, "the slice should have the storage in `room`");
    expect_tensor(emit("slice", slice), kn_raw_slice(t, dim, range.begin, range.end, 1));
}

EXAMPLE(sliced, "a bias is added to every row") {
    KnTensor *a = shown("a", counting(KN_SHAPE(3, 2)));
    KnTensor *b = shown("b", floats(KN_SHAPE(2), 10, 20));
    KnTensor *out = unwritten(a->shape, KN_FLOAT32, ROW_MAJOR);
    kn_fast_zip_cpu(KN_ADD, out, a, b);
    expect_tensor(out, floats(a->shape, 10, 21, 12, 23, 14, 25));
}

static void expect_threads(bool wanted) {
    bool other_threads_were_used = kn_threads_were_used();
    expect_bool(other_threads_were_used, wanted && kn_get_num_threads() > 1);
    forget_given();
}

EXAMPLE(sliced, "a sum's work is the elements that it reads") {
    kn_set_num_threads(2);
    for (int n = 10; n <= 100000; n *= 10000) {
        KnTensor *x = kn_empty(KN_SHAPE(2, n / 2), KN_FLOAT32, KN_CPU);
        memset(kn_data(x), 0, n * sizeof(float));
        given("kn_fast_reduce_cpu from %d elements to 2", n);
        kn_fast_reduce_cpu(KN_SUM, unwritten(KN_SHAPE(2, 1), KN_FLOAT32, ROW_MAJOR), x);
        if (n > 10)
            hint("work-of-the-result");
        expect_threads(n > 10);
    }
}

// The first and last rows cancel, so a total that was ever a float has lost all the others.
static KnTensor *tall_tensor(KnShape shape) {
    KnTensor *x = writable(filled(shape, KN_FLOAT32, 0));
    float *data = kn_data(x);
    int64_t count = elements(shape), row = count / shape.size[0];
    for (int64_t i = 0; i < count; i++)
        data[i] = i < row ? 0x1p40F : i >= count - row ? -0x1p40F : (float)(i % 7);
    return x;
}

EXAMPLE(sliced, "a sum of many rows is still added up in double") {
    kn_set_num_threads(3);
    kn_set_parallel_threshold(0);
    KnTensor *x = tall_tensor(KN_SHAPE(KN_TALL + 1, 2, 3));
    KnShape kept[] = {KN_SHAPE(1, 2, 3), KN_SHAPE(1, 1, 3), KN_SHAPE(1, 2, 1),
                      KN_SHAPE(KN_TALL + 1, 1, 3)};
    for (int i = 0; i < 16; i++) {
        KnReduceOp op = i / 4 == 1 ? KN_MAX : KN_SUM;
        KnTensor *wanted = unwritten(kept[i % 4], KN_FLOAT32, ROW_MAJOR);
        KnTensor *out = unwritten(kept[i % 4], KN_FLOAT32, ROW_MAJOR), *from = x;
        if (i / 4 == 2)
            out = writable(strided(out->shape, KN_FLOAT32, KN_INDEX(12, 6, 2), 0));
        if (i / 4 == 3)
            from = assign(writable(strided(x->shape, KN_FLOAT32, KN_INDEX(6, 1, 2), 0)), x);
        forget_given();
        given("%s from %s to %s, %s", op == KN_MAX ? "KN_MAX" : "KN_SUM",
              kn_shape_text(x->shape).text, kn_shape_text(out->shape).text,
              i < 8 ? "both contiguous" : "one of them strided");
        kn_fast_reduce_cpu(op, out, from);
        kn_reduce_cpu(op, wanted, x);
        expect_tensor(out, wanted);
    }
}

EXAMPLE(sliced, "the sums of a large square's rows are not those of its columns") {
    enum { SIDE = KN_TALL + 64 };
    kn_set_num_threads(2);
    KnTensor *square = tall_tensor(KN_SHAPE(SIDE, SIDE));
    KnShape kept[] = {KN_SHAPE(1, SIDE), KN_SHAPE(SIDE, 1), KN_SHAPE(SIDE, 1, 1)};
    for (int i = 0; i < 3; i++) {
        KnTensor *x = i < 2 ? square : kn_raw_unsqueeze(square, 2);
        KnTensor *out = unwritten(kept[i], KN_FLOAT32, ROW_MAJOR), *wanted = kn_empty_like(out);
        forget_given();
        given("KN_SUM from %s to %s", kn_shape_text(x->shape).text, kn_shape_text(kept[i]).text);
        kn_fast_reduce_cpu(KN_SUM, out, x);
        kn_reduce_cpu(KN_SUM, wanted, x);
        expect_tensor(out, wanted);
    }
}

EXAMPLE(sliced, "a fill follows the strides") {
    KnTensor *out = writable(strided(KN_SHAPE(3), KN_FLOAT32, (const int64_t[]){2}, 0));
    kn_fast_fill_cpu(shown("out", out), 7);
    expect_tensor(out, floats(KN_SHAPE(3), 7, 7, 7));
}

// Some sizes become 1, and some dimensions in front may go.
static KnShape draw_narrower(KnShape shape, bool drop) {
    KnShape narrow = KN_SCALAR;
    for (int d = drop ? draw_int(0, shape.ndim) : 0; d < shape.ndim; d++)
        narrow.size[narrow.ndim++] = draw_int(0, 2) ? shape.size[d] : 1;
    return narrow;
}

static KnTensor *draw_operand(const char *name, KnShape shape) {
    return shown(name, draw_tensor(.shape = draw_narrower(shape, true), .low = 0.5, .high = 2));
}

static Twins twins_for(KnTensor *out) {
    given("out has shape %s", kn_shape_text(out->shape).text);
    return (Twins){RESULTS(out), .tolerance = CLOSE, .must_share = elements(out->shape) > 1};
}

static void compare_map_or_zip(void) {
    KnShape shape = draw_shape_or_empty(0, 3);
    KnTensor *a = draw_operand("a", shape), *out = unwritten(shape, KN_FLOAT32, NO_REPEATS);
    int op = draw_int(0, 4);
    given("op number %d", op);
    Twins twins = twins_for(out);
    if (case_number() % 2) {
        KnTensor *b = draw_operand("b", shape);
        expect_twins(twins, zip, (KnZipOp)op, out, a, b);
    } else {
        expect_twins(twins, map, (KnMapOp)(op + 1), out, a, 1.5F);
    }
}

static void compare_reduce(void) {
    KnTensor *x = shown("x", draw_tensor(.shape = draw_shape_or_empty(0, 3)));
    KnTensor *out = unwritten(draw_narrower(x->shape, false), KN_FLOAT32, NO_REPEATS);
    KnReduceOp op = elements(x->shape) > 0 && draw_bool() ? KN_MAX : KN_SUM;
    given("%s", op == KN_MAX ? "KN_MAX" : "KN_SUM");
    Twins twins = twins_for(out);
    twins.must_share &= elements(x->shape) > 0;
    expect_twins(twins, reduce, op, out, x);
}

static void compare_copy_or_fill(void) {
    KnShape shape = draw_shape_or_empty(0, 3);
    KnDType dtype = draw_int(0, 3) ? KN_FLOAT32 : KN_INT64;
    KnTensor *out = unwritten(shape, dtype, draw_bool() ? ROW_MAJOR : NO_REPEATS);
    Twins twins = twins_for(out);
    if (case_number() % 2) {
        KnTensor *source = shown("source", draw_tensor(.shape = shape, .dtype = dtype, .high = 9));
        expect_twins(twins, copy, out, source);
    } else {
        twins.must_share &= dtype == KN_FLOAT32 && is_row_major(out);
        expect_twins(twins, fill, out, 7);
    }
}

static KnTensor *draw_state(const char *name, KnShape shape) {
    return shown(name, writable(draw_tensor(.shape = shape, .high = 2, .layout = ROW_MAJOR)));
}

static void compare_sgd_or_adam(void) {
    KnShape shape = draw_shape_or_empty(0, 2);
    KnTensor *grad = shown("grad", draw_tensor(.shape = shape, .layout = ROW_MAJOR));
    bool adam = case_number() % 2;
    KnTensor *parameter = draw_state("parameter", shape);
    KnTensor *average = adam || draw_bool() ? draw_state("average", shape) : NULL;
    KnTensor *squares = adam ? draw_state("squares", shape) : NULL;
    Twins twins = {RESULTS(parameter, average, squares), .tolerance = CLOSE,
                   .must_share = elements(shape) > 1};
    KnSgdOptions options = {.momentum = average ? 0.9 : 0, .weight_decay = 0.1};
    if (adam)
        expect_twins(twins, adam, parameter, average, squares, grad, 0.1, 3, KN_ADAMW_DEFAULTS);
    else
        expect_twins(twins, sgd, parameter, average, grad, 0.1, options);
}

// Its neighbours lie along the first or the second dimension, and it spans a few vectors each way.
static KnTensor *draw_transposed(const char *name, KnShape shape) {
    int dim = draw_int(0, 1);
    KnShape stored = shape;
    stored.size[dim] = shape.size[2];
    stored.size[2] = shape.size[dim];
    KnTensor *t = draw_tensor(.shape = stored, .low = 0.5, .high = 2, .layout = ROW_MAJOR);
    return shown(name, kn_raw_transpose(t, dim, 2));
}

static void compare_transposed(void) {
    KnShape shape = KN_SHAPE(2, draw_int(1, 40), draw_int(1, 40));
    if (draw_bool())
        shape = KN_SHAPE(shape.size[1], 2, shape.size[2]);
    KnTensor *a = draw_transposed("a", shape), *out = unwritten(shape, KN_FLOAT32, ROW_MAJOR);
    Twins twins = twins_for(out);
    KnTensor *b = draw_bool() ? draw_transposed("b", shape) : draw_operand("b", shape);
    switch (case_number() % 5) {
    case 0: expect_twins(twins, copy, out, a); break;
    case 1: expect_twins(twins, map, KN_EXP, out, a, 0); break;
    case 2: expect_twins(twins, zip, KN_SUB, out, a, b); break;
    case 3: expect_twins(twins, zip, KN_SUB, out, b, a); break;
    default:
        given("out is also the %s input, and holds ones", case_number() % 2 ? "second" : "first");
        kn_fill_cpu(out, 1);
        if (case_number() % 2)
            expect_twins(twins, zip, KN_SUB, out, a, out);
        else
            expect_twins(twins, zip, KN_SUB, out, out, a);
    }
}

static KnTensor *laid_out(int64_t first_size, KnDType dtype, const int64_t strides[3]) {
    KnTensor *t = strided(KN_SHAPE(first_size, 9, 10), dtype, strides, 0);
    for (int64_t i = 0; i < elements(t->shape); i++)
        set(t, i, (double)(i % 7));
    return t;
}

// Each is large enough for a shortcut that is meant for plain or transposed floats.
EXAMPLE(sliced, "gaps, repeats, integers and broadcasting are not taken for a plain transpose") {
    static const int64_t layouts[][3] = {{90, 10, 1}, {90, 1, 9}, {180, 2, 18}, {20, 0, 2}};
    static const int64_t out_layouts[][3] = {{90, 10, 1}, {1, 2, 18}, {180, 20, 2}};
    for (int i = 0; i < 4 * 3 * 3; i++) {
        forget_given();
        bool broadcast = i / 12 == 1, integers = i / 12 == 2;
        KnDType dtype = integers ? KN_INT64 : KN_FLOAT32;
        KnTensor *x = shown("x", laid_out(broadcast ? 1 : 2, dtype, layouts[i % 4]));
        KnTensor *out = shown("out before", writable(laid_out(2, dtype, out_layouts[i / 4 % 3])));
        kn_fill_cpu(out, 99);
        if (integers)
            kn_fast_copy_cpu(out, x);
        else
            kn_fast_map_cpu(KN_EXP, out, x, 0);
        expect_tensor(out, integers ? x : kn_raw_expand(kn_raw_map(KN_EXP, x, 0), out->shape));
    }
}

static void compare_exp_or_log(void) {
    static const float edges[] = {0, 1, -1, -87, 88.5F, 100, 1e-40F, INFINITY, -INFINITY, NAN};
    KnMapOp op = case_number() % 2 ? KN_LOG : KN_EXP;
    float values[40];
    for (int i = 0; i < 40; i++) {
        double power = draw_real(-80, 80) / (i % 2 ? 1 : 100);
        values[i] = draw_int(0, 7) ? (float)(op == KN_LOG ? exp(power) : power) : edges[i % 10];
    }
    given("%s", op == KN_LOG ? "KN_LOG" : "KN_EXP");
    KnTensor *x = shown("x", kn_tensor(values, KN_SHAPE(draw_int(1, 40)), KN_FLOAT32));
    KnTensor *out = unwritten(x->shape, KN_FLOAT32, ROW_MAJOR);
    Twins twins = twins_for(out);
    twins.tolerance.absolute = 0;
    expect_twins(twins, map, op, out, x, 0);
}

// One test for them all, since a process that starts threads costs more than its cases do.
SEEDED(sliced, "each of the seven kernels agrees with the plain one") {
    void (*const comparisons[])(void) = {compare_map_or_zip,   compare_reduce,
                                         compare_copy_or_fill, compare_sgd_or_adam,
                                         compare_transposed,   compare_exp_or_log};
    use_device(KN_CPU);
    for (size_t i = 0; i < sizeof comparisons / sizeof *comparisons; i++) {
        forget_given();
        comparisons[i]();
    }
}

EXAMPLE(partials, "the rows are added from the first, over whatever the total held") {
    KnTensor *partials = shown("partials", floats(KN_SHAPE(3, 2), 1, 0x1p24, 2, 1, 3, -0x1p24));
    KnTensor *total = unwritten(KN_SHAPE(2), KN_FLOAT32, ROW_MAJOR);
    kn_sum_partials(total, partials);
    expect_tensor(total, floats(KN_SHAPE(2), 6, 0));
    expect(!kn_partials_new(NULL) && !KN_MY_PARTIAL(NULL), "NULL should give NULL");
    kn_sum_partials(NULL, NULL);
}

SEEDED(partials, "each thread has a row of zeros to itself") {
    use_device(KN_CPU);
    int threads = use_case_threads();
    KnTensor *total = unwritten(draw_shape_or_empty(0, 2), KN_FLOAT32, ROW_MAJOR);
    given("total has shape %s, and thread t fills its partial with t + 1",
          kn_shape_text(total->shape).text);
    KnTensor *partials = kn_partials_new(total);
    int64_t n = elements(total->shape);
    hint("partials-not-zeroed");
    expect_tensor(partials, filled(KN_SHAPE(kn_get_num_threads(), n), KN_FLOAT32, 0));
    hint(NULL);
    expect_shape(KN_MY_PARTIAL(partials)->shape, KN_SHAPE(n));
#pragma omp parallel num_threads(threads)
    kn_fill_cpu(KN_MY_PARTIAL(partials), kn_thread_number() + 1);
    kn_sum_partials(total, partials);
    expect_tensor(emit("total", total),
                  filled(total->shape, KN_FLOAT32, threads * (threads + 1) / 2.0));
}
