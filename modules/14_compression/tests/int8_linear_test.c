#include "gradients.h"
#include "models.h"

static KnModule *identity(void) {
    return kn_quantized_linear_new(floats(KN_SHAPE(2, 2), 1, 0, 0, 1), NULL, KN_DEFAULT_BLOCK);
}

static double range_of(const KnModule *layer) {
    return kn_item(kn_get_buffer(layer, "input_range"));
}

EXAMPLE(int8_layer, "the identity gives x back, rounded to its codes") {
    KnModule *layer = identity();
    expect_frozen(layer, "QuantizedLinear", 4);
    expect_tensor(kn_get_buffer(layer, "block"), ints(KN_SCALAR, KN_DEFAULT_BLOCK));
    expect_tensor(kn_get_buffer(layer, "input_range"), scalar(0));
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 127, 2.75));
    expect_tensor(kn_forward(layer, x), floats(KN_SHAPE(2), 127, 3));
    given("then \"input_range\" is replaced by 63.5");
    kn_register_buffer(layer, "input_range", scalar(63.5));
    expect_tensor(kn_forward(layer, floats(KN_SHAPE(2), 127, 2.6)), floats(KN_SHAPE(2), 63.5, 2.5));
}

EXAMPLE(int8_layer, "a NaN fills its own row of the result, and no other") {
    KnTensor *x = shown("x", floats(KN_SHAPE(2, 2), NAN, 1, 127, 1));
    expect_tensor(kn_forward(identity(), x), floats(x->shape, NAN, NAN, 127, 1));
}

EXAMPLE(int8_layer, "a quantised model is about a quarter of the size, and answers much the same") {
    int64_t before = live_bytes();
    KnModule *model = two_layers(128, 128, 2);
    KnTensor *x = kn_randn(KN_SHAPE(128));
    kn_set_grad_enabled(false);
    KnTensor *want = kn_forward(model, x);
    expect_int(kn_quantize_model(model, 32), 2);
    expect_no_leftovers(before, 36000);
    expect_tensor(kn_get_buffer(model, "2.0.block"), ints(KN_SCALAR, 32));
    expect_tensor_within(kn_forward(model, x), want, ((Tolerance){0.015, 0}));
}

EXAMPLE(int8_layer, "a wrong block, a wrong x and one that needs a gradient fail") {
    KnTensor *weight = counting(KN_SHAPE(2, 8)), *x = counting(KN_SHAPE(8));
    expect_failure(kn_quantized_linear_new(weight, NULL, 3), "");
    KnModule *layer = kn_quantized_linear_new(weight, NULL, 8);
    expect_failure(kn_forward(layer, counting(KN_SHAPE(7))), "(7)");
    expect_failure(kn_forward(layer, leaf(copy_of(x))), "");
    given("\"block\" is changed from 8 to 4");
    kn_register_buffer(layer, "block", ints(KN_SCALAR, 4));
    expect_failure(kn_forward(layer, x), "");
}

// Whole numbers with a 127 in every group of four, so that quantising loses nothing.
static KnTensor *draw_exact(KnShape shape) {
    KnTensor *t = writable(draw_tensor(.shape = shape, .layout = NO_REPEATS));
    for (int64_t i = 0; i < elements(shape); i++)
        set(t, i, (i % shape.size[shape.ndim - 1] % 4 ? draw_int(-127, 127) : -127) / 128.0);
    return t;
}

SEEDED(int8_layer, "on values that codes hold exactly, it is kn_linear") {
    int64_t out = draw_int(1, 1 + case_number()), in = draw_int(1, 10), block = 4L * draw_int(1, 3);
    KnTensor *weight = shown("weight", draw_exact(KN_SHAPE(out, in))), *bias = draw_bias(out);
    KnTensor *x = shown("x", draw_exact(draw_rows_of(in)));
    given("block = %lld", (long long)block);
    KnModule *layer = kn_quantized_linear_new(
        draw_bool() ? weight : kn_convert(weight, KN_BFLOAT16), bias, block);
    expect_tensor(emit("out", kn_forward(layer, x)), kn_linear(x, weight, bias));
    expect_int(kn_get_buffer(layer, "block")->device, weight->device);
    expect_int(kn_get_buffer(layer, "input_range")->device, weight->device);
}

EXAMPLE(calibrate, "the range is the largest magnitude in any batch, and then stays") {
    KnModule *layer = identity();
    KnTensor *first = shown("batch 0", floats(KN_SHAPE(2), 1, -127));
    kn_calibrate(layer, KN_TENSORS(first, shown("batch 1", floats(KN_SHAPE(2), 3, 2))));
    expect_number(range_of(layer), 127);
    KnTensor *x = shown("x", floats(KN_SHAPE(2), 500, 1));
    expect_tensor(kn_forward(layer, x), floats(KN_SHAPE(2), 127, 1));
    given("then it is calibrated again, on no batches");
    kn_calibrate(layer, (KnTensors){0});
    suspect_number("old-maximum-kept", 127);
    expect_number(range_of(layer), 0);
}

EXAMPLE(calibrate, "an earlier calibration has no effect") {
    given("two identity layers are calibrated on [1, 1], and then on [100, 1]");
    KnModule *second = identity(), *model = kn_sequential_new(KN_MODULES(identity(), second));
    kn_calibrate(model, KN_TENSORS(floats(KN_SHAPE(2), 1, 1)));
    kn_calibrate(model, KN_TENSORS(floats(KN_SHAPE(2), 100, 1)));
    suspect_number("old-range-clips", 1);
    expect_number(range_of(second), 100);
    given("and then on [2, 1]");
    kn_calibrate(model, KN_TENSORS(floats(KN_SHAPE(2), 2, 1)));
    suspect_number("old-maximum-kept", 100);
    expect_number(range_of(second), 2);
}

EXAMPLE(calibrate, "afterwards a layer no longer watches its inputs, so a NaN is no failure") {
    KnModule *layer = identity();
    kn_calibrate(layer, KN_TENSORS(floats(KN_SHAPE(2), 1, 127)));
    KnTensor *x = shown("x", floats(KN_SHAPE(2), NAN, 1));
    expect_tensor(kn_forward(layer, x), floats(x->shape, NAN, NAN));
}

EXAMPLE(calibrate, "each batch is freed before the next") {
    KnTensor *x = counting(KN_SHAPE(100, 2));
    KnModule *layer = identity();
    int64_t peaks[2];
    for (int i = 0; i < 2; i++) {
        kn_reset_peak_memory();
        kn_calibrate(layer, (KnTensors){1 + 3 * i, (KnTensor *[]){x, x, x, x}});
        peaks[i] = kn_memory_stats().peak_bytes;
    }
    expect(peaks[1] < peaks[0] + 1500, "four batches took %lld more bytes than one",
           (long long)(peaks[1] - peaks[0]));
}

EXAMPLE(calibrate, "a NaN or an infinity fails") {
    expect_failure(kn_calibrate(identity(), KN_TENSORS(floats(KN_SHAPE(2), NAN, 1))), "");
    expect_failure(kn_calibrate(identity(), KN_TENSORS(floats(KN_SHAPE(2), 1, -INFINITY))), "");
}

SEEDED(calibrate, "a layer behind one that learns sees its own inputs, with recording off") {
    KnModule *learner = linear_of(floats(KN_SHAPE(2, 2), 2, 0, 0, 2), NULL), *layer = identity();
    KnModule *model = kn_to(kn_sequential_new(KN_MODULES(learner, layer, layer)), test_device());
    given("the model doubles x, and then runs one identity layer twice");
    KnTensor *batches[3];
    double largest = 0;
    for (int b = 0; b < 3; b++) {
        batches[b] = shown("batch", draw_tensor(.shape = draw_rows_of(2)));
        for (int64_t i = 0; i < elements(batches[b]->shape); i++)
            largest = fmax(largest, 2 * fabs(get(batches[b], i)));
    }
    bool recording = draw_bool();
    kn_set_grad_enabled(recording);
    kn_calibrate(model, (KnTensors){3, batches});
    expect_bool(kn_is_grad_enabled(), recording);
    expect_bool(layer->training, true);
    expect_number(range_of(layer), largest);
    hint("range-on-the-cpu");
    expect_text(kn_device_name(kn_get_buffer(layer, "input_range")->device),
                kn_device_name(test_device()));
    emit_number("range", range_of(layer));
}
