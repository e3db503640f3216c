#include "losses.h"
#include "optimizers.h"
#include "pretend.h"

static KnModule *holder(void) {
    return kn_module_new(sizeof(KnModule), "Holder", NULL, NULL);
}

static KnModule *relu(void) {
    return kn_activation_new(kn_relu);
}

static KnModule *mlp(int in, int hidden, int out) {
    return kn_sequential_new(
        KN_MODULES(kn_linear_new(in, hidden, true), relu(), kn_linear_new(hidden, out, true)));
}

// As in expected.py, for images of (2, 9, 8).
static KnModule *cnn(int stride, int padding, int features) {
    KnConvOptions options = {.stride = {stride, stride}, .padding = {padding, padding}};
    KnPoolOptions pooling = {0};
    return kn_sequential_new(KN_MODULES(
        kn_conv2d_new(2, 4, (KnPair){3, 2}, options, true), relu(),
        kn_conv2d_new(4, 3, KN_SQUARE(3), (KnConvOptions){.padding = {1, 1}}, true),
        kn_batch_norm_new(3, (KnNormOptions){0}), kn_max_pool2d_new(KN_SQUARE(2), pooling),
        kn_flatten_new(), kn_linear_new(features, 5, true)));
}

EXAMPLE(parameters, "a 3-4-2 network has 12 + 4 + 8 + 2 parameters") {
    given("Linear(3, 4), ReLU, Linear(4, 2)");
    KnModule *model = mlp(3, 4, 2);
    int64_t live_before = live_bytes();
    KnParameterCount count = kn_count_parameters(model);
    expect_int(count.total, 26);
    expect_int(count.trainable, 26);
    expect_int(count.bytes, 104);
    expect_int(count.buffer_bytes, 0);
    int64_t bytes_left_in_scope = live_bytes() - live_before;
    expect_int(bytes_left_in_scope, 0);
}

EXAMPLE(parameters, "a tied weight counts once, and a frozen one is not trainable") {
    given("one (2, 3) weight under two names, and a frozen bias of 2");
    KnModule *model = holder();
    kn_register_parameter(model, "b", kn_register_parameter(model, "a", kn_ones(KN_SHAPE(2, 3))));
    kn_set_requires_grad(kn_register_parameter(model, "bias", kn_ones(KN_SHAPE(2))), false);
    KnParameterCount count = kn_count_parameters(model);
    suspect_number("tied-counted-twice", 14);
    expect_int(count.total, 8);
    expect_int(count.trainable, 6);
    expect_int(count.bytes, 32);
}

SEEDED(parameters, "the counts go by shapes and dtypes, at any depth") {
    KnModule *model = holder(), *child = kn_register_module(model, "child", holder());
    KnParameterCount want = {0};
    for (int i = draw_int(0, 4); i > 0; i--) {
        KnShape shape = draw_shape_or_empty(0, 3);
        const char *name = kn_scope_format("t%d", i);
        bool is_buffer = draw_bool(), frozen = draw_bool(), wide = draw_bool();
        KnTensor *t = writable(draw_tensor(.shape = shape));
        given("%s: a %s of shape %s", name, is_buffer ? "buffer" : "parameter",
              kn_shape_text(shape).text);
        if (is_buffer) {
            given("    tied, and %s", wide ? "int64" : "int8");
            t = kn_register_buffer(child, name, filled(shape, wide ? KN_INT64 : KN_INT8, 0));
            kn_register_buffer(model, name, t);
            want.buffer_bytes += elements(shape) * (wide ? 8 : 1);
            continue;
        }
        kn_set_requires_grad(kn_register_parameter(wide ? child : model, name, t), !frozen);
        want.total += elements(shape);
        want.trainable += frozen ? 0 : elements(shape);
    }
    KnParameterCount count = kn_count_parameters(model);
    emit_number("total", (double)count.total);
    expect_int(count.total, want.total);
    expect_int(count.trainable, want.trainable);
    expect_int(count.bytes, 4 * want.total);
    expect_int(count.buffer_bytes, want.buffer_bytes);
}

EXAMPLE(bytes, "a row that is repeated 100 times is read once") {
    KnTensor *t = kn_raw_expand(counting(KN_SHAPE(3)), KN_SHAPE(100, 3));
    given("t is 3 floats, expanded to (100, 3)");
    suspect_number("broadcast-counted-in-full", 1200);
    expect_int(kn_touched_bytes(t), 12);
}

EXAMPLE(bytes, "an element that is repeated no times is not read") {
    KnTensor *t = kn_raw_expand(scalar(1), KN_SHAPE(0, 3));
    given("t is 1 float, expanded to (0, 3)");
    expect_int(kn_touched_bytes(t), 0);
    given("and then to (3, 0)");
    expect_int(kn_touched_bytes(kn_raw_expand(scalar(1), KN_SHAPE(3, 0))), 0);
}

EXAMPLE(bytes, "a slice counts its own elements, and not its storage") {
    KnTensor *t = shown("t", kn_raw_slice(counting(KN_SHAPE(10)), 0, 1, 10, 3));
    suspect_number("storage-counted", 40);
    expect_int(kn_touched_bytes(t), 12);
}

EXAMPLE(bytes, "a launch counts each tensor argument, and nothing else") {
    KnTensor *x = hollow(KN_SHAPE(100000, 100000));
    float rate = 2;
    given("the arguments are x, a float, a NULL tensor and x again; x is (100000, 100000)");
    KnLaunch *launch =
        LAUNCH("scale", OUTPUT("out", x), VALUE("rate", &rate), INPUT("bias", NULL), INPUT("x", x));
    expect_int(kn_count_bytes(launch), 80000000000);
}

SEEDED(bytes, "the bytes are those of the different addresses in the tensor") {
    KnShape shape = draw_shape_or_empty(0, 4);
    KnDType dtype = (KnDType[]){KN_FLOAT32, KN_INT64, KN_UINT8}[draw_int(0, 2)];
    KnTensor *t = shown("t", draw_tensor(.shape = shape, .dtype = dtype, .high = 9));
    bool *seen = kn_scope_alloc(t->storage->bytes);
    int64_t want = 0;
    for (int64_t i = 0; i < elements(shape); i++) {
        want += seen[position_of(t, i)] ? 0 : (int64_t)kn_dtype_size(dtype);
        seen[position_of(t, i)] = true;
    }
    expect_int(kn_touched_bytes(t), want);
    emit_number("bytes", (double)kn_count_bytes(LAUNCH("read", INPUT("t", t))));
}

static int64_t product_flops(KnShape out, KnShape a, KnShape b) {
    given("matmul of %s and %s", kn_shape_text(a).text, kn_shape_text(b).text);
    bool accumulate = case_number() % 3 == 1;
    // A copy of the name, since equal literals need not share an address.
    return kn_count_flops(LAUNCH(kn_scope_format("matmul"), OUTPUT("out", hollow(out)),
                                 INPUT("a", hollow(a)), INPUT("b", hollow(b)),
                                 VALUE("accumulate", &accumulate)));
}

EXAMPLE(flops, "(2, 3) times (3, 4) is 8 sums of 3 terms") {
    int64_t flops = product_flops(KN_SHAPE(2, 4), KN_SHAPE(2, 3), KN_SHAPE(3, 4));
    suspect_number("multiply-add-is-one", 24);
    expect_int(flops, 48);
}

EXAMPLE(flops, "a linear layer counts its product, and not its bias") {
    given("linear, with an x of (2, 3), a weight of (4, 3) and a bias");
    KnLaunch *launch =
        LAUNCH("linear", OUTPUT("out", hollow(KN_SHAPE(2, 4))), INPUT("x", hollow(KN_SHAPE(2, 3))),
               INPUT("weight", hollow(KN_SHAPE(4, 3))), INPUT("bias", hollow(KN_SHAPE(4))));
    expect_int(kn_count_flops(launch), 48);
}

EXAMPLE(flops, "a count may pass 32 bits") {
    KnShape square = KN_SHAPE(4096, 4096);
    int64_t flops = product_flops(square, square, square);
    expect_int(flops, 137438953472);
}

EXAMPLE(flops, "other kernels have none") {
    KnTensor *t = hollow(KN_SHAPE(2, 2));
    const char *names[] = {"zip", "matmul_int8", "conv2d_other"};
    for (int i = 0; i < 3; i++) {
        given("a kernel called %s", names[i]);
        KnLaunch *launch = LAUNCH(names[i], OUTPUT("out", t), INPUT("a", t), INPUT("b", t));
        expect_int(kn_count_flops(launch), 0);
    }
}

SEEDED(flops, "every matrix of a batch counts") {
    KnShape out = draw_shape_or_empty(2, 4), a = out, b = out;
    int64_t terms = a.size[a.ndim - 1] = b.size[b.ndim - 2] = draw_int(0, 9);
    int64_t flops = product_flops(out, a, b);
    emit_number("flops", (double)flops);
    expect_int(flops, 2 * terms * elements(out));
}

// An observer that adds up kn_count_flops.
static void add_flops(void *total, const KnLaunch *launch) {
    *(int64_t *)total += kn_count_flops(launch);
}

SEEDED(flops, "a convolution and each of its gradients have the same terms") {
    int groups = draw_int(1, 3), channels = draw_int(1, 2), filters = groups * draw_int(1, 2);
    int batch = draw_int(0, 2), height = draw_int(1, 3), width = draw_int(1, 3);
    int stride = draw_int(1, 2), padding = draw_int(0, 1);
    bool for_x = draw_bool(), for_weight = draw_bool();
    KnTensor *x = kn_ones(KN_SHAPE(batch, (int64_t)groups * channels, 3, 4));
    KnTensor *weight = kn_ones(KN_SHAPE(filters, channels, height, width));
    given("x is %s, the weight is %s; %d groups, stride %d, padding %d",
          kn_shape_text(x->shape).text, kn_shape_text(weight->shape).text, groups, stride, padding);
    int64_t flops = 0;
    KnObserver observer = {.after = add_flops, .context = &flops};
    kn_add_observer(&observer);
    KnTensor *out =
        kn_conv2d(kn_set_requires_grad(x, for_x), kn_set_requires_grad(weight, for_weight),
                  kn_set_requires_grad(kn_ones(KN_SHAPE(filters)), true),
                  (KnConvOptions){{stride, stride}, {padding, padding}, .groups = groups});
    int64_t forward_flops = flops, want = 2 * elements(out->shape) * channels * height * width;
    if (groups > 1)
        suspect_number("groups-ignored", (double)(want * groups));
    expect_int(forward_flops, want);
    given("gradients for the bias%s%s", for_x ? ", x" : "", for_weight ? ", the weight" : "");
    kn_backward_with(out, kn_full_like(out, 1));
    kn_remove_observer(&observer);
    int64_t backward_flops = flops - forward_flops;
    expect_int(backward_flops, (for_x + for_weight) * want);
}

// A (2, 3) by (3, 4) product, of 48 FLOPs and 104 bytes, as many times as `context` says.
static void multiply(void *context) {
    KnTensor *a = counting(KN_SHAPE(2, 3)), *b = counting(KN_SHAPE(3, 4));
    for (int i = 0; i < *(int *)context; i++)
        kn_launch_matmul(kn_empty(KN_SHAPE(2, 4), KN_FLOAT32, a->device), a, b, false);
}

EXAMPLE(cost, "the cost of some work is the sum over its launches") {
    given("the work multiplies (2, 3) by (3, 4), twice");
    int64_t live_before = live_bytes();
    KnCost cost = kn_measure_cost(multiply, &(int){2});
    expect_int(cost.flops, 96);
    expect_int(cost.bytes, 208);
    int64_t bytes_left_in_scope = live_bytes() - live_before;
    expect_int(bytes_left_in_scope, 0);
    hint("observer-left-behind");
    given("and then it runs again, unmeasured");
    multiply(&(int){1});
}

static KnCost add_seven_and_halve(const KnLaunch *launch, KnCost usual) {
    return (KnCost){usual.flops + 7 + launch->n_arguments, usual.bytes / 2};
}

EXAMPLE(cost, "a registered formula has the last word") {
    given("a formula adds 7 FLOPs and one for each argument, and halves the bytes");
    hint("formula-ignored");
    kn_register_cost("sparse", add_seven_and_halve);
    KnTensor *t = hollow(KN_SHAPE(10));
    KnCost sparse = kn_cost_of(LAUNCH("sparse", INPUT("x", t)));
    expect_int(sparse.flops, 8);
    expect_int(sparse.bytes, 20);
    KnCost with_no_formula = kn_cost_of(LAUNCH("dense", INPUT("x", t)));
    expect_int(with_no_formula.bytes, 40);
    kn_register_cost("matmul", add_seven_and_halve);
    KnCost matmul = kn_measure_cost(multiply, &(int){1});
    expect_int(matmul.flops, 48 + 7 + 4);
    expect_int(matmul.bytes, 52);
}

typedef struct {
    KnModule *model;
    KnTensor *x;
} Batch;

static void predict(void *context) {
    Batch *batch = context;
    kn_forward(batch->model, batch->x);
}

static void train(void *context) {
    Batch *batch = context;
    KnTensor *y = kn_full(KN_SHAPE(batch->x->shape.size[0]), 1, KN_INT64, batch->x->device);
    kn_backward(kn_cross_entropy(kn_forward(batch->model, batch->x), y));
    kn_step(kn_adam(kn_parameters(batch->model), 0.1, KN_ADAM_DEFAULTS));
}

static void expect_counter(KnModule *model) {
    Batch batch = {kn_to(model, test_device()), filled(torch_shape("x"), KN_FLOAT32, 1)};
    int64_t forward_flops = kn_measure_cost(predict, &batch).flops;
    expect_int(forward_flops, torch_int("out_forward"));
    int64_t training_step_flops = kn_measure_cost(train, &batch).flops;
    expect_int(training_step_flops, torch_int("out_step"));
    expect_int(kn_count_parameters(model).total, torch_int("out_parameters"));
}

TORCH(cost, "mlp", "an MLP has the FLOPs that FlopCounterMode finds") {
    expect_counter(mlp((int)torch_shape("x").size[1], torch_int("hidden"), torch_int("classes")));
}

TORCH(cost, "cnn", "a CNN has the FLOPs that FlopCounterMode finds") {
    expect_counter(cnn(torch_int("stride"), torch_int("padding"), torch_int("features")));
}

typedef struct {
    int before, inside, after;
    KnCost inner;
} Nest;

static void measure_inside(void *context) {
    Nest *nest = context;
    multiply(&nest->before);
    nest->inner = kn_measure_cost(multiply, &nest->inside);
    multiply(&nest->after);
}

SEEDED(cost, "an outer measurement includes an inner one") {
    int before = draw_int(0, 3), inside = draw_int(0, 3), after = draw_int(0, 3);
    given("%d products of 48 FLOPs, then %d in a measurement of their own, then %d", before, inside,
          after);
    Nest nest = {before, inside, .after = after};
    KnCost outer = kn_measure_cost(measure_inside, &nest);
    emit_number("flops", (double)outer.flops);
    expect_int(nest.inner.flops, 48LL * inside);
    expect_int(outer.flops, 48LL * (before + inside + after));
}

typedef struct {
    int64_t temporary, kept;
    void *block;
} Allocations;

// Frees the block that it is given, takes and frees a temporary twice, and keeps a new block.
static void allocate(void *context) {
    Allocations *plan = context;
    kn_free(plan->block);
    kn_free(kn_alloc(plan->temporary));
    kn_free(kn_alloc(plan->temporary));
    plan->block = kn_alloc(plan->kept);
}

EXAMPLE(memory, "the peak is neither the sum nor what is left, nor an earlier peak") {
    given("50000 bytes came and went before, and 3000 are live throughout");
    given("the work takes and frees 1000 bytes twice, then takes 200 and keeps them");
    kn_free(kn_alloc(50000));
    void *other = kn_alloc(3000);
    Allocations plan = {.temporary = 1000, .kept = 200};
    KnMemoryUse use = kn_measure_memory(allocate, &plan);
    suspect_number("peak-not-reset", 47000);
    expect_int(use.peak_bytes, 1000);
    expect_int(use.kept_bytes, 200);
    expect_int(use.allocated_bytes, 2200);
    expect_int(use.allocations, 3);
    kn_free(plan.block);
    kn_free(other);
}

EXAMPLE(memory, "tensors that the work leaves in its scope are not kept") {
    given("the work makes three tensors and closes no scope");
    KnMemoryUse use = kn_measure_memory(multiply, &(int){1});
    expect_int(use.kept_bytes, 0);
    expect(use.peak_bytes >= 104, "the peak is %lld bytes, but the elements alone take 104",
           (long long)use.peak_bytes);
}

SEEDED(memory, "everything is measured from what was live before") {
    int freed = draw_int(1, 500), temporary = draw_int(1, 1000), kept = draw_int(1, 700);
    given("the work frees an older %d bytes, takes and frees %d twice, then keeps %d", freed,
          temporary, kept);
    Allocations plan = {temporary, kept, kn_alloc(freed)};
    KnMemoryUse use = kn_measure_memory(allocate, &plan);
    emit_number("peak", (double)use.peak_bytes);
    expect_int(use.peak_bytes, (int64_t)fmax(0, fmax(temporary, kept) - freed));
    expect_int(use.kept_bytes, kept - freed);
    kn_free(plan.block);
}
