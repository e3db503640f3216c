#include "models.h"

KnModule *chain(void) {
    return kn_sequential_new((KnModules){0});
}

KnModule *two_layers(int64_t in, int64_t hidden, int64_t out) {
    KnScope scope = kn_scope_open();
    KnModule *first = kn_linear_new(in, hidden, true);
    KnModule *inner = kn_sequential_new(KN_MODULES(kn_linear_new(hidden, out, false)));
    KnModule *model = kn_sequential_new(KN_MODULES(first, kn_activation_new(kn_relu), inner));
    return kn_scope_return(scope, kn_to(model, test_device()));
}

KnModule *linear_of(const KnTensor *weight, const KnTensor *bias) {
    KnModule *layer = kn_linear_new(1, 1, false);
    kn_register_parameter(layer, "weight", kn_raw_clone(weight));
    if (bias)
        kn_register_parameter(layer, "bias", kn_raw_clone(bias));
    return layer;
}

KnTensor *draw_bias(int64_t count) {
    return draw_bool() ? shown("bias", draw_tensor(.shape = KN_SHAPE(count), .layout = NO_REPEATS))
                       : NULL;
}

KnShape draw_rows_of(int64_t last) {
    KnShape shape = {.ndim = draw_int(1, 3)};
    for (int d = 0; d < shape.ndim; d++)
        shape.size[d] = d == shape.ndim - 1 ? last : draw_int(0, 3);
    return shape;
}

void spoil(KnTensor *t) {
    if (t)
        kn_launch_fill(writable(t), 9);
}

void expect_frozen(const KnModule *layer, const char *type, int buffers) {
    expect_text(layer->type, type);
    expect_int(layer->parameters->count, 0);
    expect_int(layer->buffers->count, buffers);
}

void use_threads(int count) {
    given("threads = %d", count);
    kn_set_parallel_threshold(0);
    kn_set_num_threads(count);
}

void expect_no_leftovers(int64_t before, int64_t kept) {
    hint("leftovers");
    int64_t live = live_bytes() - before;
    expect(live <= kept + 3000, "%lld more bytes are live, and the result needs %lld",
           (long long)live, (long long)kept);
    hint(NULL);
}
