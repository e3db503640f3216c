#include "samples.h"

// shapes

EXAMPLE(shapes, "a (2, 3, 4) tensor has 24 elements") {
    expect_int(kn_numel(KN_SHAPE(2, 3, 4)), 24);
    expect_int(kn_numel(KN_SHAPE(2, 0, 4)), 0);
}

EXAMPLE(shapes, "a scalar has one element") {
    hint("scalar-is-empty");
    expect_int(kn_numel(KN_SCALAR), 1);
}

EXAMPLE(shapes, "a count can exceed 32 bits") {
    hint("int-count");
    expect_int(kn_numel(KN_SHAPE(100000, 100000)), 10000000000);
}

EXAMPLE(shapes, "a negative dim counts from the end") {
    expect_int(kn_wrap_dim("sum", 0, 3), 0);
    expect_int(kn_wrap_dim("sum", 2, 3), 2);
    expect_int(kn_wrap_dim("sum", -1, 3), 2);
    expect_int(kn_wrap_dim("sum", -3, 3), 0);
}

EXAMPLE(shapes, "a dim that is out of range fails, naming the op and the dim") {
    hint("dim-wraps-around");
    expect_failure(kn_wrap_dim("softmax", 3, 3), "softmax");
    expect_failure(kn_wrap_dim("softmax", -4, 3), "-4");
    expect_failure(kn_wrap_dim("softmax", 0, 0), "softmax");
}

EXAMPLE(shapes, "a shape that no tensor can have fails") {
    hint("impossible-shape");
    expect_failure(kn_numel(KN_SHAPE(2, -3)), "-3");
    expect_failure(kn_numel(KN_SHAPE(-2, -2)), "-2");
    expect_failure(kn_numel(KN_SHAPE(0, -1)), "-1");
    expect_failure(kn_numel(KN_SHAPE(1LL << 32, 1LL << 32)), "");
}

SEEDED(shapes, "one more dimension multiplies the count by its size") {
    KnShape shape = draw_shape_or_empty(1, KN_MAX_DIMS), shorter = shape;
    shorter.ndim--; // which leaves a size behind that means nothing
    given("shape = %s, shorter = %s", kn_shape_text(shape).text, kn_shape_text(shorter).text);
    expect_int(kn_numel(shorter), elements(shorter));
    expect_int(kn_numel(shape), elements(shorter) * shape.size[shorter.ndim]);
    int dim = draw_int(0, shape.ndim - 1), spelling = draw_spelling(dim, shape.ndim);
    given("spelling = %d", spelling);
    expect_int(kn_wrap_dim("sum", spelling, shape.ndim), dim);
    emit_number("numel", (double)kn_numel(shape));
}

// strides

static KnTensor *strides_for(KnShape shape) {
    int64_t *strides = kn_alloc((size_t)shape.ndim * sizeof *strides);
    kn_contiguous_strides(shape, strides);
    KnTensor *list = filled(KN_SHAPE(shape.ndim), KN_INT64, 0);
    for (int d = 0; d < shape.ndim; d++)
        set(list, d, (double)strides[d]);
    kn_free(strides);
    return list;
}

static KnTensor *laid_out(KnShape shape, const int64_t *strides, int64_t offset) {
    forget_given();
    given("t has shape %s, offset %lld", kn_shape_text(shape).text, (long long)offset);
    given("and strides (%lld, %lld)", (long long)strides[0], (long long)strides[1]);
    return strided(shape, KN_FLOAT32, strides, offset);
}

EXAMPLE(strides, "in row-major order the last index moves fastest") {
    suspect("column-major", ints(KN_SHAPE(3), 1, 2, 6));
    suspect("stride-includes-own-size", ints(KN_SHAPE(3), 24, 12, 4));
    expect_tensor(strides_for(KN_SHAPE(2, 3, 4)), ints(KN_SHAPE(3), 12, 4, 1));
}

EXAMPLE(strides, "gaps, swapped strides and repeats are not contiguous") {
    KnTensor *t = laid_out(KN_SHAPE(2, 3), KN_INDEX(3, 1), 5);
    expect_bool(kn_is_contiguous(t), true);
    const int64_t others[][2] = {{4, 1}, {6, 2}, {1, 2}, {0, 1}};
    for (int i = 0; i < 4; i++) {
        t = laid_out(KN_SHAPE(2, 3), others[i], 0);
        expect_bool(kn_is_contiguous(t), false);
    }
}

EXAMPLE(strides, "a stride that is never taken does not matter") {
    hint("size-one-stride");
    KnTensor *t = laid_out(KN_SHAPE(1, 3), KN_INDEX(99, 1), 0);
    expect_bool(kn_is_contiguous(t), true);
    t = laid_out(KN_SHAPE(3, 1), KN_INDEX(1, 3), 0);
    expect_bool(kn_is_contiguous(t), true);
    t = laid_out(KN_SHAPE(0, 3), KN_INDEX(1, 5), 0);
    expect_bool(kn_is_contiguous(t), true);
}

TORCH(strides, "strides", "the strides are PyTorch's") {
    KnShape expected = torch_shape("out");
    KnTensor *strides = strides_for(torch_shape("shape"));
    KnTensor *want = copy_of(strides);
    for (int d = 0; d < expected.ndim; d++)
        set(want, d, (double)expected.size[d]);
    expect_tensor(strides, want);
}

SEEDED(strides, "a tensor is contiguous when each element follows the one before") {
    KnTensor *t = shown("t", draw_sample(0, ANY_LAYOUT));
    expect_bool(kn_is_contiguous(t), is_row_major(t));
    emit_number("contiguous", kn_is_contiguous(t));
    emit("strides", strides_for(t->shape));
}

// storage

EXAMPLE(storage, "a storage knows its size and device, and frees its bytes") {
    hint("storage-never-freed");
    KnStorage *storage = kn_storage_new(24, KN_CPU);
    expect(storage && storage->data, "the storage or its data is NULL");
    expect_int(storage->bytes, 24);
    expect_int(storage->device, KN_CPU);
    expect_int(storage->version, 0);
    memset(storage->data, 0, 24);
}

EXAMPLE(storage, "a tensor keeps its storage alive") {
    hint("storage-not-retained");
    KnStorage *storage = kn_storage_new(24, KN_CPU);
    KnScope scope = kn_scope_open();
    KnTensor *t = kn_from_storage(storage, KN_SHAPE(2, 3), KN_FLOAT32);
    expect(t && t->storage == storage, "the tensor does not point to the storage");
    given("one scope owns the storage, and one tensor views it");
    expect_int(kn_references(storage), 2);
    hint("destructor-forgets");
    kn_scope_close(scope);
    given("then the tensor is freed");
    expect_int(kn_references(storage), 1);
}

EXAMPLE(storage, "a tensor releases its gradient and its node") {
    KnTensor *grad = scalar(1);
    KnNode *node = kn_object_new(sizeof(KnObject), NULL);
    KnScope scope = kn_scope_open();
    KnTensor *t = kn_empty(KN_SCALAR, KN_FLOAT32, KN_CPU);
    t->grad = kn_retain(grad);
    t->node = kn_retain(node);
    given("t->grad and t->node are retained, and then t is freed");
    hint("destructor-forgets");
    kn_scope_close(scope);
    expect_int(kn_references(grad), 1);
    expect_int(kn_references(node), 1);
}

EXAMPLE(storage, "six int64 elements take 48 bytes") {
    KnTensor *t = kn_empty(KN_SHAPE(2, 3), KN_INT64, KN_CPU);
    suspect_number("elements-for-bytes", 6);
    suspect_number("elements-for-bytes", 24);
    expect_int(t->storage->bytes, 48);
}

EXAMPLE(storage, "a tensor that cannot exist fails") {
    hint("impossible-shape");
    expect_failure(kn_empty(KN_SHAPE(-1, 3), KN_FLOAT32, KN_CPU), "-1");
    expect_failure(kn_empty(KN_SHAPE(1LL << 62), KN_FLOAT32, KN_CPU), "");
}

SEEDED(storage, "a new tensor is row-major on a storage of its own") {
    KnTensor *like = shown("like", draw_sample(0, ANY_LAYOUT));
    KnTensor *t =
        draw_bool() ? kn_empty_like(like) : kn_empty(like->shape, like->dtype, like->device);
    expect_shape(t->shape, like->shape);
    expect_int(t->dtype, like->dtype);
    expect_int(t->device, like->device);
    expect_int(t->storage->device, like->device);
    expect_int(t->offset, 0);
    expect_int(t->storage->bytes, elements(like->shape) * kn_dtype_size(like->dtype));
    expect(t->storage != like->storage, "the new tensor shares the storage of `like`");
    expect_row_major(t);
    expect_no_history(t);
    emit_number("bytes", (double)t->storage->bytes);
}

// indexing

static int64_t bytes_into_storage(const KnTensor *t, const void *address) {
    return (const char *)address - (const char *)t->storage->data;
}

EXAMPLE(indexing, "element (1, 2) of a row-major (2, 3) tensor is the sixth") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    suspect_number("address-in-elements", 5);
    expect_int(bytes_into_storage(t, kn_address(t, KN_INDEX(1, 2))), 20);
    expect_number(kn_at(t, KN_INDEX(1, 2)), 5);
}

EXAMPLE(indexing, "the first element lies `offset` elements into the storage") {
    KnTensor *t = laid_out(KN_SHAPE(2, 2), KN_INDEX(2, 1), 3);
    suspect_number("offset-forgotten", 0);
    suspect_number("address-in-elements", 3);
    expect_int(bytes_into_storage(t, kn_data(t)), 12);
}

EXAMPLE(indexing, "a position can exceed 32 bits") {
    KnTensor t = *counting(KN_SHAPE(2));
    t.strides[0] = 1LL << 32;
    given("t has the stride 2^32");
    hint("int-count");
    expect_int(bytes_into_storage(&t, kn_address(&t, KN_INDEX(1))), 4LL << 32);
}

EXAMPLE(indexing, "a negative index counts from the end") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    expect_number(kn_at(t, KN_INDEX(-1, -3)), 3);
}

EXAMPLE(indexing, "one element of any shape is an item") {
    expect_number(kn_item(scalar(2.5)), 2.5);
    expect_number(kn_at(scalar(2.5), NULL), 2.5);
    expect_number(kn_item(ints(KN_SHAPE(1, 1, 1), -7)), -7);
}

EXAMPLE(indexing, "an element on another device is copied out before it is read") {
    use_device(KN_GUARDED);
    KnTensor *t = shown("t", floats(KN_SHAPE(1), 4));
    hint("reads-device-memory");
    expect_number(kn_at(t, KN_INDEX(0)), 4);
    expect_number(kn_item(t), 4);
}

EXAMPLE(indexing, "each index is checked against its own dimension") {
    KnTensor *t = shown("t", counting(KN_SHAPE(2, 3)));
    hint("unchecked-index");
    expect_failure(kn_address(t, KN_INDEX(0, 3)), "3");
    expect_failure(kn_at(t, KN_INDEX(1, -4)), "");
    expect_failure(kn_at(t, KN_INDEX(2, 0)), "2");
    hint(NULL);
    expect_failure(kn_item(t), "");
    expect_failure(kn_item(counting(KN_SHAPE(0))), "");
}

SEEDED(indexing, "every element is found, in any layout and dtype") {
    KnTensor *t = shown("t", draw_sample(0, ANY_LAYOUT));
    KnTensor *found_by_kn_at = filled(t->shape, t->dtype, 0);
    for (int64_t i = 0; i < elements(t->shape); i++) {
        Index index = index_of(t->shape, i);
        for (int d = 0; d < t->shape.ndim; d++)
            index.at[d] -= draw_bool() ? t->shape.size[d] : 0;
        expect_int(bytes_into_storage(t, kn_address(t, index.at)),
                   position_of(t, i) * kn_dtype_size(t->dtype));
        set(found_by_kn_at, i, kn_at(t, index.at));
    }
    expect_tensor(found_by_kn_at, t);
    emit("values", found_by_kn_at);
}

// copy

EXAMPLE(copy, "a row-major matrix is copied") {
    KnTensor *source = shown("source", counting(KN_SHAPE(2, 3)));
    KnTensor *out = writable(filled(KN_SHAPE(2, 3), KN_FLOAT32, NAN));
    kn_copy_cpu(out, source);
    expect_tensor(out, source);
}

EXAMPLE(copy, "elements go to the same index, not the same place in the storage") {
    KnTensor *source = shown("source", column_major(counting(KN_SHAPE(2, 3))));
    KnTensor *out = writable(filled(KN_SHAPE(2, 3), KN_FLOAT32, NAN));
    kn_copy_cpu(out, source);
    suspect("copy-ignores-strides", floats(KN_SHAPE(2, 3), 0, 3, 1, 4, 2, 5));
    expect_tensor(out, source);
}

EXAMPLE(copy, "equal strides may still have gaps, which stay as they are") {
    KnTensor *source = strided(KN_SHAPE(2, 2), KN_FLOAT32, KN_INDEX(4, 2), 0);
    KnTensor *out = writable(strided(KN_SHAPE(2, 2), KN_FLOAT32, KN_INDEX(4, 2), 0));
    hint("copy-ignores-strides");
    kn_copy_cpu(out, shown("source", assign(source, counting(KN_SHAPE(2, 2)))));
    expect_tensor(out, source);
}

EXAMPLE(copy, "the value to fill with keeps the precision of the dtype") {
    KnTensor *out = writable(filled(KN_SHAPE(1), KN_INT64, 0));
    given("value = 2^24 + 1, which a float cannot hold");
    hint("copy-converts");
    kn_fill_cpu(out, 16777217);
    expect_tensor(out, ints(KN_SHAPE(1), 16777217));
}

EXAMPLE(copy, "every bit of an element is copied") {
    given("source holds the int64 values 2^62 + 1 and -1, and a gap between them");
    KnTensor *source = writable(strided(KN_SHAPE(2), KN_INT64, KN_INDEX(2), 0));
    KnTensor *out = writable(filled(KN_SHAPE(2), KN_INT64, 0));
    *(int64_t *)source->storage->data = (1LL << 62) + 1;
    hint("copy-converts");
    kn_copy_cpu(out, source);
    const int64_t *copied = out->storage->data;
    expect_int(copied[0], (1LL << 62) + 1);
    expect_int(copied[1], -1);
}

EXAMPLE(copy, "filling a view leaves the rest of its storage alone") {
    KnTensor *out = writable(laid_out(KN_SHAPE(2, 2), KN_INDEX(3, 1), 1));
    hint("fill-ignores-strides");
    kn_fill_cpu(out, 7);
    expect_tensor(out, filled(KN_SHAPE(2, 2), KN_FLOAT32, 7));
}

EXAMPLE(copy, "0 fills a dtype that kn_store cannot write") {
    given("out is a bfloat16 vector of 2 elements");
    KnTensor *out = writable(strided(KN_SHAPE(2), KN_BFLOAT16, KN_INDEX(1), 0));
    kn_fill_cpu(out, 0);
    const uint16_t *bits = out->storage->data;
    expect_int(bits[0] | bits[1], 0);
}

SEEDED(copy, "any layout is copied to any other") {
    use_device(KN_CPU);
    KnTensor *source = shown("source", draw_sample(0, ANY_LAYOUT));
    KnTensor *out = shown("out", writable(draw_layout(filled(source->shape, source->dtype, 100))));
    kn_copy_cpu(out, source);
    expect_tensor(emit("out", out), source);
}

SEEDED(copy, "any layout is filled") {
    use_device(KN_CPU);
    KnTensor *out = shown("out", writable(draw_sample(0, NO_REPEATS)));
    double value = draw_int(0, 3) * 2.5;
    given("value = %g", value);
    kn_fill_cpu(out, value);
    expect_tensor(emit("out", out), filled(out->shape, out->dtype, value));
}

EXAMPLE(copy, "a fill of floats skips the gaps, and a scalar is one element") {
    KnTensor *t = writable(strided(KN_SHAPE(3), KN_FLOAT32, KN_INDEX(2), 0));
    given("t has 3 elements with stride 2, and is filled with 7");
    kn_fill_cpu(t, 7);
    expect_tensor(t, floats(KN_SHAPE(3), 7, 7, 7));
    KnTensor first = *t;
    first.shape.ndim = 0;
    given("then a view that differs from t only in having ndim 0 is filled with 1");
    kn_fill_cpu(&first, 1);
    expect_tensor(t, floats(KN_SHAPE(3), 1, 7, 7));
}

// creation

EXAMPLE(creation, "zeros, ones and full hold what they say") {
    expect_tensor(kn_zeros(KN_SHAPE(3)), floats(KN_SHAPE(3), 0, 0, 0));
    expect_tensor(kn_ones(KN_SHAPE(1, 2)), floats(KN_SHAPE(1, 2), 1, 1));
    expect_tensor(kn_full(KN_SHAPE(2), -7, KN_INT64, KN_CPU), ints(KN_SHAPE(2), -7, -7));
}

EXAMPLE(creation, "kn_full reaches its kernel through the launcher") {
    use_device(KN_GUARDED);
    hint("kernel-called-directly");
    expect_tensor(kn_full(KN_SHAPE(2), 3, KN_FLOAT32, KN_GUARDED), floats(KN_SHAPE(2), 3, 3));
}

EXAMPLE(creation, "kn_tensor takes a copy of the data") {
    float data[] = {1, 2, 3, 4};
    KnTensor *t = kn_tensor(data, KN_SHAPE(2, 2), KN_FLOAT32);
    given("data = {1, 2, 3, 4}, and data[0] is changed afterwards");
    data[0] = 99;
    expect_tensor(t, floats(KN_SHAPE(2, 2), 1, 2, 3, 4));
}

EXAMPLE(creation, "a tensor with no elements needs no data") {
    given("kn_tensor(NULL, KN_SHAPE(0, 2), KN_FLOAT32)");
    hint("memcpy-from-null");
    expect_tensor(kn_tensor(NULL, KN_SHAPE(0, 2), KN_FLOAT32), counting(KN_SHAPE(0, 2)));
}

EXAMPLE(creation, "arange counts from 0 and stops before its end") {
    expect_tensor(kn_arange(4), ints(KN_SHAPE(4), 0, 1, 2, 3));
    expect_tensor(kn_arange(0), filled(KN_SHAPE(0), KN_INT64, 0));
}

EXAMPLE(creation, "arange fails on a negative end") {
    expect_failure(kn_arange(-2), "-2");
}

SEEDED(creation, "any shape and dtype is created") {
    KnTensor *like = shown("like", draw_sample(0, ANY_LAYOUT));
    int value = draw_int(0, 9);
    given("value = %d", value);
    KnTensor *full_like = emit("full_like", kn_full_like(like, value));
    expect_tensor(full_like, filled(like->shape, like->dtype, value));
    expect_row_major(full_like);
    use_device(KN_CPU);
    KnTensor *data = copy_of(like);
    expect_tensor(kn_tensor(data->storage->data, data->shape, data->dtype), data);
    expect_tensor(kn_zeros(like->shape), filled(like->shape, KN_FLOAT32, 0));
    expect_tensor(kn_ones(like->shape), filled(like->shape, KN_FLOAT32, 1));
    expect_tensor(kn_arange(value),
                  assign(filled(KN_SHAPE(value), KN_INT64, 0), counting(KN_SHAPE(value))));
}

// random

enum { SAMPLE = 4000 };

// Within six standard errors, which a right answer misses once in 10^8 runs.
static void expect_distribution(const KnTensor *t, double want_mean, double want_std) {
    double sum = 0, squares = 0;
    for (int i = 0; i < SAMPLE; i++) {
        sum += get(t, i);
        squares += (get(t, i) - want_mean) * (get(t, i) - want_mean);
    }
    double mean = sum / SAMPLE, standard_deviation = sqrt(squares / SAMPLE);
    Tolerance six_errors = {.absolute = 6 * want_std / sqrt(SAMPLE)};
    expect_number_within(mean, want_mean, six_errors);
    expect_number_within(standard_deviation, want_std, six_errors);
}

static int count_outside(const KnTensor *t, double low, double high) {
    int outside = 0;
    for (int64_t i = 0; i < elements(t->shape); i++)
        outside += !(get(t, i) >= low && get(t, i) <= high);
    return outside;
}

static int count_equal(const KnTensor *a, const KnTensor *b) {
    int equal = 0;
    for (int64_t i = 0; i < elements(a->shape); i++)
        equal += get(a, i) == get(b, i);
    return equal;
}

EXAMPLE(random, "uniform values cover the range from low to high") {
    KnTensor *out = writable(filled(KN_SHAPE(SAMPLE), KN_FLOAT32, NAN));
    given("low = 2, high = 5");
    kn_uniform_cpu(out, 2, 5, kn_random_reserve(SAMPLE));
    hint("uniform-range");
    expect_int(count_outside(shown("out", out), 2, 5), 0);
    expect_distribution(out, 3.5, 3 / sqrt(12));
}

EXAMPLE(random, "normal values have the mean and standard deviation, and tails") {
    KnTensor *out = writable(filled(KN_SHAPE(SAMPLE), KN_FLOAT32, NAN));
    given("mean = 10, std = 3");
    kn_normal_cpu(out, 10, 3, kn_random_reserve(SAMPLE));
    expect_distribution(shown("out", out), 10, 3);
    double share_beyond_two_std = (double)count_outside(out, 4, 16) / SAMPLE;
    expect_number_within(share_beyond_two_std, 0.0455, ((Tolerance){.absolute = 0.02}));
}

EXAMPLE(random, "rand and randn have their distributions") {
    KnTensor *uniform = shown("kn_rand", kn_rand(KN_SHAPE(SAMPLE)));
    expect_int(count_outside(uniform, 0, 1), 0);
    expect_distribution(uniform, 0.5, 1 / sqrt(12));
    forget_given();
    expect_distribution(shown("kn_randn", kn_randn(KN_SHAPE(SAMPLE))), 0, 1);
}

EXAMPLE(random, "a second call gives other values, and the same seed the same ones") {
    KnTensor *(*const makers[])(KnShape) = {kn_rand, kn_randn};
    for (int i = 0; i < 2; i++) {
        forget_given();
        given("%s, twice after kn_manual_seed(1)", i ? "kn_randn" : "kn_rand");
        kn_manual_seed(1);
        KnTensor *first = shown("first", makers[i](KN_SHAPE(2, 3)));
        KnTensor *second = shown("second", makers[i](KN_SHAPE(2, 3)));
        hint("draws-not-reserved");
        for (int k = 0; k < 6; k++)
            expect(!count_equal(second, filled(second->shape, KN_FLOAT32, get(first, k))),
                   "the second call repeats a value of the first");
        hint(NULL);
        kn_manual_seed(1);
        KnTensor *after_the_same_seed = makers[i](KN_SHAPE(2, 3));
        expect_tensor_within(after_the_same_seed, first, EXACT);
    }
}

SEEDED(random, "element i comes from draw number i, whatever the shape") {
    use_device(KN_CPU);
    KnShape shape = draw_shape_or_empty(0, 4);
    int64_t n = elements(shape), skipped = draw_int(1, 5);
    KnRandom random = kn_random_reserve(0), later = {random.seed, random.offset + skipped};
    void (*kernel)(KnTensor *, float, float, KnRandom) =
        draw_bool() ? kn_uniform_cpu : kn_normal_cpu;
    KnTensor *longer = writable(filled(KN_SHAPE(skipped + n), KN_FLOAT32, NAN));
    KnTensor *out = writable(draw_tensor(.shape = shape, .layout = ROW_MAJOR));
    kernel(longer, 1, 2, random);
    kernel(out, 1, 2, later);
    given("out has the offset %lld, and its draws start at number %lld of `longer`",
          (long long)out->offset, (long long)skipped);
    KnTensor *want = copy_of(out);
    for (int64_t i = 0; i < n; i++)
        set(want, i, get(longer, skipped + i));
    shown("longer", longer);
    expect_tensor(out, want);
    expect_shape(kn_rand(shape)->shape, shape);
    expect_shape(kn_randn(shape)->shape, shape);
    emit_number("outside", count_outside(kn_rand(shape), 0, 1));
}
