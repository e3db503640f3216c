#include "cuda_cases.h"

// A parameter, its two averages and its gradient.
typedef struct {
    KnTensor *at[4];
} Slot;

static Slot draw_slot(int64_t count) {
    Slot slot;
    use_device(KN_CPU);
    for (int i = 0; i < 4; i++)
        slot.at[i] =
            writable(copy_of(draw_tensor(.shape = KN_SHAPE(count), .low = 0.1, .high = 2)));
    return slot;
}

static Slot on_gpu(Slot slot) {
    use_device(KN_CUDA);
    for (int i = 0; i < 4; i++)
        slot.at[i] = writable(copy_of(slot.at[i]));
    return slot;
}

static void update_both(Slot cpu, Slot gpu, double lr, int64_t step) {
    kn_adam_cpu(cpu.at[0], cpu.at[1], cpu.at[2], cpu.at[3], lr, step, KN_ADAMW_DEFAULTS);
    kn_batched_adam_cuda(gpu.at[0], gpu.at[1], gpu.at[2], gpu.at[3], lr, step, KN_ADAMW_DEFAULTS);
}

static void expect_same(Slot cpu, Slot gpu) {
    expect_tensor(kn_raw_to(gpu.at[0], KN_CPU), cpu.at[0]);
    expect_tensor(kn_raw_to(gpu.at[1], KN_CPU), cpu.at[1]);
    expect_tensor(kn_raw_to(gpu.at[2], KN_CPU), cpu.at[2]);
}

EXAMPLE(batched_adam, "one weight is updated by the time that it is read") {
    Slot cpu = draw_slot(1), gpu = on_gpu(cpu);
    update_both(cpu, gpu, 0.1, 1);
    expect_same(cpu, gpu);
}

EXAMPLE(batched_adam, "a second update of a parameter sees the first") {
    Slot cpu = draw_slot(3), gpu = on_gpu(cpu);
    update_both(cpu, gpu, 0.1, 1);
    update_both(cpu, gpu, 0.1, 2);
    hint("updates-collide");
    // Blocks in order would happen to give the right answer, so the launches are counted too.
    int64_t before = kn_cuda_stalls().launches;
    update_both(cpu, gpu, 0.1, 3);
    expect_int(kn_cuda_stalls().launches - before, 1);
    expect_same(cpu, gpu);
}

EXAMPLE(batched_adam, "two updates may share a gradient, but the later one may not come twice") {
    Slot cpu = draw_slot(3), gpu = on_gpu(cpu), other = draw_slot(3), other_gpu = on_gpu(other);
    other.at[3] = cpu.at[3];
    other_gpu.at[3] = gpu.at[3];
    int64_t before = kn_cuda_stalls().launches;
    update_both(cpu, gpu, 0.1, 1);
    update_both(other, other_gpu, 0.1, 1);
    expect_int(kn_cuda_stalls().launches - before, 0);
    hint("updates-collide");
    update_both(other, other_gpu, 0.1, 2);
    expect_int(kn_cuda_stalls().launches - before, 1);
    expect_same(other, other_gpu);
}

EXAMPLE(batched_adam, "45 parameters take two launches") {
    enum { COUNT = KN_MOST_IN_BATCH + 1 };
    allow_seconds(10);
    Slot cpu[COUNT], gpu[COUNT];
    for (int i = 0; i < COUNT; i++)
        gpu[i] = on_gpu(cpu[i] = draw_slot(2));
    int64_t before = kn_cuda_stalls().launches;
    hint("batch-overflows");
    for (int i = 0; i < COUNT; i++)
        update_both(cpu[i], gpu[i], 0.1, 1);
    expect_int(kn_cuda_stalls().launches - before, 1);
    kn_cuda_synchronize();
    expect_int(kn_cuda_stalls().launches - before, 2);
    for (int i = 0; i < COUNT; i++)
        expect_same(cpu[i], gpu[i]);
}

SEEDED(batched_adam, "parameters of any sizes, rates and steps agree with the CPU's") {
    enum { COUNT = 3 };
    allow_seconds(5);
    Slot cpu[COUNT], gpu[COUNT];
    for (int i = 0; i < COUNT; i++) {
        int64_t size = draw_int(0, 7) ? draw_length(2500) : 0;
        given("parameter %d has %lld elements", i, (long long)size);
        gpu[i] = on_gpu(cpu[i] = draw_slot(size));
    }
    for (int i = 0; i < COUNT; i++)
        update_both(cpu[i], gpu[i], 0.1 * (i + 1), draw_int(1, 9));
    for (int i = 0; i < COUNT; i++) {
        expect_same(cpu[i], gpu[i]);
        emit("parameter", gpu[i].at[0]);
    }
}

static KnTensor *narrow_room(KnShape shape) {
    return kn_empty(shape, KN_BFLOAT16, KN_CUDA);
}

EXAMPLE(batched_cast, "two casts share a launch, and 257 becomes 256") {
    use_device(KN_CUDA);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 257, -3)), *y = shown("y", scalar(0.5));
    KnTensor *from_x = narrow_room(x->shape), *from_y = narrow_room(y->shape);
    int64_t before = kn_cuda_stalls().launches;
    kn_batched_cast_cuda(from_x, x);
    kn_batched_cast_cuda(from_y, y);
    kn_cuda_synchronize();
    expect_int(kn_cuda_stalls().launches - before, 1);
    expect_tensor(widened(from_x), floats(KN_SHAPE(2), 256, -3));
    expect_tensor(widened(from_y), y);
}

EXAMPLE(batched_cast, "a cast waits for an update of its weight, or of either average") {
    for (int i = 0; i < 3; i++) {
        Slot cpu = draw_slot(3), gpu = on_gpu(cpu);
        KnTensor *out = narrow_room(KN_SHAPE(3));
        int64_t before = kn_cuda_stalls().launches;
        update_both(cpu, gpu, 0.5, 1);
        kn_batched_cast_cuda(out, gpu.at[i]);
        kn_cuda_synchronize();
        hint("updates-collide");
        expect_int(kn_cuda_stalls().launches - before, 2);
        expect_tensor_within(widened(out), widened(bf16_on_gpu(gpu.at[i])), EXACT);
    }
}

EXAMPLE(batched_cast, "two casts in a launch may read one tensor, but not write one") {
    use_device(KN_CUDA);
    KnTensor *x = scalar(1), *y = scalar(2);
    KnTensor *first = narrow_room(KN_SCALAR), *second = narrow_room(KN_SCALAR);
    int64_t before = kn_cuda_stalls().launches;
    kn_batched_cast_cuda(first, x);
    kn_batched_cast_cuda(second, x);
    expect_int(kn_cuda_stalls().launches - before, 0);
    hint("updates-collide");
    kn_batched_cast_cuda(first, y);
    expect_int(kn_cuda_stalls().launches - before, 1);
    expect_tensor(widened(first), y);
}

SEEDED(batched_cast, "casts of any layouts and types agree with the plain twin's") {
    use_device(KN_CUDA);
    allow_seconds(5);
    KnTensor *x[3], *out[3];
    for (int i = 0; i < 3; i++) {
        KnShape shape = draw_rows_of(draw_length(1300));
        x[i] = draw_tensor(.shape = shape, .layout = draw_bool() ? ROW_MAJOR : ANY_LAYOUT);
        x[i] = draw_int(0, 3) ? shown("x", x[i]) : bf16_on_gpu(x[i]);
        out[i] = draw_int(0, 3) ? narrow_room(shape) : kn_empty(shape, KN_FLOAT32, KN_CUDA);
        if (shape.ndim == 2 && draw_bool())
            out[i] = kn_raw_transpose(narrow_room(KN_SHAPE(shape.size[1], shape.size[0])), 0, 1);
    }
    for (int i = 0; i < 3; i++)
        kn_batched_cast_cuda(out[i], x[i]);
    for (int i = 0; i < 3; i++) {
        KnTensor *wanted = kn_empty_like(out[i]);
        kn_cast_cuda(wanted, x[i]);
        expect_tensor_within(emit("out", widened(out[i])), widened(wanted), EXACT);
    }
}
