#include "models.h"

EXAMPLE(blank, "a blank tensor is zeros on a storage of one element") {
    KnTensor *blank = kn_blank(KN_SHAPE(2, 3));
    expect_tensor(blank, filled(KN_SHAPE(2, 3), KN_FLOAT32, 0));
    expect_int((int64_t)blank->storage->bytes, 4);
    expect_tensor(kn_blank(KN_SCALAR), scalar(0));
    expect_shape(kn_blank(KN_SHAPE(0, 2))->shape, KN_SHAPE(0, 2));
}

EXAMPLE(blank, "a blank linear layer has its shapes, and costs next to nothing") {
    given("layer = kn_blank_linear(300, 5000, true)");
    int64_t before = allocated_bytes();
    KnModule *layer = kn_blank_linear(300, 5000, true);
    expect_text(layer->type, "Linear");
    expect_text(names_in(layer->parameters), "weight bias");
    expect_shape(shape_at(layer, "weight"), KN_SHAPE(5000, 300));
    expect_shape(shape_at(layer, "bias"), KN_SHAPE(5000));
    expect_bool(kn_get_parameter(layer, "weight")->requires_grad, true);
    expect_int(kn_references(kn_get_parameter(layer, "weight")), 1);
    hint("full-size-first");
    expect_few_bytes(before, 16000);
    hint(NULL);
    expect_text(names_in(kn_blank_linear(2, 3, false)->parameters), "weight");
    expect_tensor(kn_forward(kn_blank_linear(2, 1, true), floats(KN_SHAPE(2), 1, 2)),
                  floats(KN_SHAPE(1), 0));
}

EXAMPLE(blank, "set_data accepts the tensor itself, and a view of it") {
    KnScope scope = kn_scope_open(); // so that t is the only owner of its storage
    KnTensor *t = kn_scope_return(scope, kn_raw_clone(shown("t", counting(KN_SHAPE(2, 2)))));
    hint("released-before-retained");
    kn_set_data(t, t);
    expect_tensor(t, counting(KN_SHAPE(2, 2)));
    hint(NULL);
    kn_set_data(t, kn_raw_transpose(t, 0, 1));
    expect_tensor(t, floats(KN_SHAPE(2, 2), 0, 2, 1, 3));
}

EXAMPLE(blank, "set_data fails on another shape or dtype") {
    expect_failure(kn_set_data(kn_zeros(KN_SHAPE(2, 3)), counting(KN_SHAPE(3, 2))), "(3, 2)");
    expect_failure(kn_set_data(kn_zeros(KN_SHAPE(2, 3)), counting(KN_SHAPE(3, 2))), "(2, 3)");
    expect_failure(kn_set_data(kn_zeros(KN_SHAPE(1)), ints(KN_SHAPE(1), 7)), "int64");
}

SEEDED(blank, "set_data shows the values in any layout, with no copy, and stays a leaf") {
    KnTensor *values = shown("values", draw_tensor(.shape = draw_shape_or_empty(0, 3)));
    KnTensor *t = leaf(kn_zeros(values->shape));
    kn_set_data(t, values);
    expect_tensor(emit("t", t), values);
    expect(t->storage == values->storage, "t does not share the storage of the values");
    expect_bool(t->requires_grad, true);
}
