#include "cuda_twins.h"
#include "first_kernels.h"

static KnTensor *drawn_vector(int64_t count) {
    return shown("values", draw_tensor(.shape = KN_SHAPE(count), .layout = ROW_MAJOR));
}

// The floats of a device block, as a tensor on the CPU.
static KnTensor *read_block(const float *block, int64_t count) {
    KnTensor *values = writable(filled(KN_SHAPE(count), KN_FLOAT32, NAN));
    kn_device_copy(kn_data(values), KN_CPU, block, KN_CUDA, (size_t)count * sizeof *block);
    return values;
}

static void add_on_cpu(KnTensor *out, const KnTensor *a, const KnTensor *b) {
    for (int64_t i = 0; i < out->shape.size[0]; i++)
        ((float *)kn_data(out))[i] = (float)(get(a, i) + get(b, i));
}

EXAMPLE(transfers, "an upload puts every float on the device") {
    KnTensor *values = shown("values", floats(KN_SHAPE(3), 1, 2, 3));
    hint("counts-floats-not-bytes");
    float *block = kn_upload(kn_data(values), 3);
    expect_tensor(read_block(block, 3), values);
    kn_device_free(KN_CUDA, block);
}

EXAMPLE(transfers, "no floats need no pointer") {
    kn_download_and_free(NULL, kn_upload(NULL, 0), 0);
}

SEEDED(transfers, "floats come back as they went, and the block is freed") {
    use_device(KN_CPU);
    int64_t count = draw_int(1, 10 + 20 * case_number());
    KnTensor *values = drawn_vector(count);
    KnTensor *back = unwritten(values->shape, KN_FLOAT32, ROW_MAJOR);
    kn_download_and_free(kn_data(back), kn_upload(kn_data(values), count), count);
    expect_tensor_within(emit("back", back), values, EXACT);
}

static void expect_sum_on(int64_t count, int blocks, int threads) {
    use_device(KN_CUDA);
    given("%lld elements, %d block(s) of %d threads", (long long)count, blocks, threads);
    KnTensor *a = shown("a", counting(KN_SHAPE(count)));
    KnTensor *b = shown("b", filled(a->shape, KN_FLOAT32, 10));
    KnTensor *out = unwritten(a->shape, KN_FLOAT32, ROW_MAJOR), *want = copy_of(a);
    for (int64_t i = 0; i < count; i++)
        set(want, i, (double)i + 10);
    kn_vector_add_on(kn_data(out), kn_data(a), kn_data(b), count, blocks, threads);
    expect_tensor(out, want);
}

EXAMPLE(vector_add, "one block of four threads adds four elements") {
    expect_sum_on(4, 1, 4);
}

EXAMPLE(vector_add, "the second block takes the elements after the first block's") {
    hint("ignores-the-block");
    expect_sum_on(6, 2, 3);
}

EXAMPLE(vector_add, "threads past the end do nothing") {
    expect_sum_on(5, 2, 4);
}

EXAMPLE(vector_add, "a small grid still covers every element") {
    hint("one-element-a-thread");
    expect_sum_on(6, 2, 1);
}

EXAMPLE(vector_add, "in place, each element is added exactly once") {
    use_device(KN_CUDA);
    KnTensor *a = shown("a", writable(counting(KN_SHAPE(6))));
    KnTensor *b = shown("b", filled(a->shape, KN_FLOAT32, 10));
    given("out is a; 2 blocks of 2 threads");
    hint("steps-by-the-block");
    kn_vector_add_on(kn_data(a), kn_data(a), kn_data(b), 6, 2, 2);
    expect_tensor(a, floats(a->shape, 10, 11, 12, 13, 14, 15));
}

TORCH(vector_add, "add", "the sum matches PyTorch") {
    use_device(KN_CPU);
    KnTensor *a = torch_input("a"), *b = torch_input("b");
    use_device(KN_CUDA);
    KnTensor *out = unwritten(a->shape, KN_FLOAT32, ROW_MAJOR);
    kn_vector_add_on(kn_data(out), kn_data(copy_of(a)), kn_data(copy_of(b)), a->shape.size[0], 2,
                     4);
    expect_torch(out, "out");
}

SEEDED(vector_add, "any grid gives the CPU's sum") {
    use_device(KN_CPU);
    int64_t count = draw_int(0, 10 + 50 * case_number());
    int blocks = draw_int(1, 5);
    int threads = draw_int(1, case_number() < SEEDED_CASES / 2 ? 40 : 1024);
    given("%d block(s) of %d threads", blocks, threads);
    KnTensor *a = drawn_vector(count);
    KnTensor *b = drawn_vector(count);
    KnTensor *out = draw_bool() ? writable(b) : unwritten(a->shape, KN_FLOAT32, ROW_MAJOR);
    Twins twins = {RESULTS(out), INPUTS(a, b), .tolerance = EXACT};
    while (next_cuda_twin(&twins, SITE("kn_vector_add_on")))
        twins.fast ? kn_vector_add_on(kn_data(out), kn_data(a), kn_data(b), count, blocks, threads)
                   : add_on_cpu(out, a, b);
}

static void expect_round_trip(const KnTensor *a, const KnTensor *b, const KnTensor *want) {
    KnTensor *out = unwritten(a->shape, KN_FLOAT32, ROW_MAJOR);
    KnCudaStalls before = kn_cuda_stalls();
    kn_vector_add(kn_data(out), kn_data(a), kn_data(b), a->shape.size[0]);
    KnCudaStalls after = kn_cuda_stalls();
    expect_tensor_within(emit("out", out), want, EXACT);
    expect(a->shape.size[0] == 0 || (after.uploads > before.uploads && after.waits > before.waits),
           "nothing went to the device and back");
    expect(after.waits <= before.waits + 1, "it waited for the device %lld times",
           (long long)(after.waits - before.waits));
}

EXAMPLE(round_trip, "the host's arrays are added on the device") {
    KnTensor *a = shown("a", floats(KN_SHAPE(3), 1, 2, 3));
    KnTensor *b = shown("b", floats(KN_SHAPE(3), 10, 20, 30));
    expect_round_trip(a, b, floats(KN_SHAPE(3), 11, 22, 33));
}

EXAMPLE(round_trip, "no elements is not an error") {
    KnTensor *none = counting(KN_SHAPE(0));
    expect_round_trip(none, none, none);
}

SEEDED(round_trip, "any count gives the CPU's sum") {
    use_device(KN_CPU);
    int64_t count = draw_int(1, 10 + 150 * case_number());
    KnTensor *a = drawn_vector(count);
    KnTensor *b = drawn_vector(count);
    KnTensor *want = unwritten(a->shape, KN_FLOAT32, ROW_MAJOR);
    add_on_cpu(want, a, b);
    expect_round_trip(a, b, want);
}
