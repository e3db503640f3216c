#include "samples.h"

static KnTensor *looked_up(const KnTensor *ids, const KnTensor *weight) {
    KnTensor *out = writable(filled(rows_of(ids->shape, weight->shape.size[1]), KN_FLOAT32, NAN));
    kn_embedding_cpu(out, ids, weight);
    return out;
}

// lookup

EXAMPLE(lookup, "each id picks its row") {
    KnTensor *ids = shown("ids", ints(KN_SHAPE(3), 2, 0, 2));
    KnTensor *out = looked_up(ids, shown("weight", counting(KN_SHAPE(3, 2))));
    suspect("row-not-multiplied", floats(KN_SHAPE(3, 2), 2, 3, 0, 1, 2, 3));
    expect_tensor(out, floats(KN_SHAPE(3, 2), 4, 5, 0, 1, 4, 5));
}

EXAMPLE(lookup, "an id that repeats collects the gradient of every use") {
    KnTensor *ids = shown("ids", ints(KN_SHAPE(3), 2, 0, 2));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(3, 2), 1, 2, 3, 4, 10, 20));
    KnTensor *grad_weight = writable(shown("grad_weight", filled(KN_SHAPE(3, 2), KN_FLOAT32, 0)));
    kn_embedding_backward_cpu(grad_weight, ids, grad);
    suspect("last-use-wins", floats(KN_SHAPE(3, 2), 3, 4, 0, 0, 10, 20));
    expect_tensor(grad_weight, floats(KN_SHAPE(3, 2), 3, 4, 0, 0, 11, 22));
}

EXAMPLE(lookup, "an id with no row is refused by value") {
    KnTensor *weight = counting(KN_SHAPE(17, 2));
    given("the table has 17 rows");
    hint("id-unchecked");
    expect_failure(looked_up(ints(KN_SHAPE(2), 0, 17), weight), "17");
    expect_failure(looked_up(ints(KN_SHAPE(2), 0, -1), weight), "-1");
    expect_failure(looked_up(ints(KN_SHAPE(1), 4294967296), weight), "4294967296");
    expect_failure(looked_up(ints(KN_SHAPE(1), 99), weight), "17");
}

SEEDED(lookup, "forward reads the rows that backward adds to") {
    use_device(KN_CPU);
    int count = draw_int(2, 4), width = draw_int(0, 5);
    KnShape shape = draw_tokens();
    KnTensor *ids = draw_tensor(.shape = shape, KN_INT64, .high = count - 1, .layout = ROW_MAJOR);
    KnTensor *weight = draw_tensor(.shape = KN_SHAPE(count, width), .layout = ROW_MAJOR);
    KnTensor *grad = draw_tensor(.shape = rows_of(shape, width), .layout = ROW_MAJOR);
    KnTensor *rows = copy_of(shown("grad", grad));
    KnTensor *sums = copy_of(shown("weight, and grad_weight before", weight));
    for (int64_t n = 0; n < elements(grad->shape); n++) {
        int64_t in_table = (int64_t)get(ids, n / width) * width + n % width;
        set(rows, n, get(weight, in_table));
        set(sums, in_table, get(sums, in_table) + get(grad, n));
    }
    KnTensor *out = emit("out", looked_up(shown("ids", ids), weight));
    expect_tensor_within(out, rows, EXACT);
    KnTensor *grad_weight = writable(weight);
    kn_embedding_backward_cpu(grad_weight, ids, grad);
    expect_tensor(grad_weight, sums);
    emit("grad_weight", grad_weight);
}

// embedding

EXAMPLE(embedding, "a row that no id names gets a gradient of zeros") {
    KnTensor *weight = leaf(shown("weight", counting(KN_SHAPE(3, 1))));
    KnTensor *out = kn_embedding(shown("ids", ints(KN_SHAPE(1, 2), 2, 2)), weight);
    expect_tensor(out, floats(KN_SHAPE(1, 2, 1), 2, 2));
    backward_from(out, floats(out->shape, 1, 10));
    hint("table-not-zeroed");
    expect_tensor(gradient_of(weight), floats(KN_SHAPE(3, 1), 0, 0, 11));
}

static KnTensor *embed(KnTensors inputs, void *ids) {
    return kn_embedding(ids, inputs.at[0]);
}

EXAMPLE(embedding, "the two passes make one result and one gradient, and save no table") {
    KnTensor *ids = kn_arange(64), *weight = leaf(kn_zeros(LARGE)), *upstream = kn_ones(LARGE);
    given("64 ids, and a weight of (64, 64)");
    int64_t before = allocated_bytes();
    kn_backward_with(kn_embedding(ids, weight), upstream);
    int64_t large_tensors_made = large_tensors_in(allocated_bytes() - before);
    hint("gradient-copied");
    expect_int(large_tensors_made, 2);
    hint("table-saved");
    expect(!keeps_input(embed, KN_TENSORS(weight), ids, 0), "the graph keeps the weight alive");
}

EXAMPLE(embedding, "a copy of a strided weight is not left behind") {
    KnTensor *weight = kn_raw_transpose(kn_zeros(LARGE), 0, 1), *ids = kn_arange(1);
    given("one id, and a transposed weight of (64, 64)");
    int64_t before = live_bytes();
    kn_embedding(ids, weight);
    int64_t large_tensors_left = large_tensors_in(live_bytes() - before);
    expect_int(large_tensors_left, 0);
}

EXAMPLE(embedding, "ids are int64, and the weight is a float32 matrix") {
    KnTensor *ids = ints(KN_SHAPE(1), 0), *weight = counting(KN_SHAPE(2, 2));
    expect_failure(kn_embedding(floats(KN_SHAPE(2), 0, 0), weight), "");
    expect_failure(kn_embedding(ids, ints(KN_SHAPE(1, 1), 0)), "");
    expect_failure(kn_embedding(ids, counting(KN_SHAPE(2))), "");
    expect_failure(kn_embedding(ids, counting(KN_SHAPE(2, 2, 2))), "");
    expect_failure(kn_embedding(ints(KN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1), 0), weight), "");
    expect_failure(kn_embedding(ints(KN_SHAPE(1), 73), weight), "73");
}

TORCH(embedding, "embedding", "the rows and the gradient are PyTorch's") {
    KnTensor *ids = torch_input("ids");
    hint(test_device() == KN_CPU ? NULL : "strides-reach-kernel");
    KnTensor *out = kn_embedding(ids, torch_leaf("weight"));
    expect_torch_gradients(out);
}

SEEDED(embedding, "in any layout, the gradient matches finite differences") {
    KnShape shape = draw_tokens();
    KnTensor *ids = shown("ids", draw_tensor(.shape = shape, KN_INT64, .high = 2));
    int width = draw_int(0, 3);
    KnTensor *weight = draw_tensor(.shape = KN_SHAPE(3, width), .layout = NO_REPEATS);
    hint("strides-reach-kernel");
    expect_gradients(embed, KN_TENSORS(weight), ids);
}

// embedding_layer

EXAMPLE(embedding_layer, "the layer starts with a standard normal table") {
    KnModule *layer = kn_embedding_new(50, 40);
    expect_text(layer->type, "Embedding");
    expect_new_table(layer);
}

EXAMPLE(embedding_layer, "both sizes are at least 1") {
    expect_failure(kn_embedding_new(0, 2), "");
    expect_failure(kn_embedding_new(2, 0), "");
}

SEEDED(embedding_layer, "the layer looks up in whatever weight it has now") {
    KnModule *layer = kn_embedding_new(1, 1);
    KnTensor *weight = shown("the new weight", draw_tensor(.shape = KN_SHAPE(4, 2)));
    kn_register_parameter(layer, "weight", weight);
    KnShape shape = draw_tokens();
    KnTensor *ids = shown("ids", draw_tensor(.shape = shape, KN_INT64, .high = 3));
    KnTensor *out = emit("out", kn_forward(layer, ids));
    expect_tensor(out, kn_embedding(ids, weight));
    expect_bool(out->requires_grad, true);
}

// tying

static KnModule *embedding_with(KnTensor *weight) {
    KnModule *embedding = kn_embedding_new(1, 1);
    kn_register_parameter(embedding, "weight", weight);
    return embedding;
}

EXAMPLE(tying, "the head is a Linear whose weight is the embedding's very tensor") {
    KnTensor *table = shown("the table", counting(KN_SHAPE(3, 2)));
    KnModule *head = kn_tied_head_new(embedding_with(table));
    expect_text(head->type, "Linear");
    expect_text(state_of(head), "weight");
    hint("tied-to-a-view");
    expect_bool(kn_get_parameter(head, "weight") == table, true);
    hint(NULL);
    KnTensor *x = shown("x", VECTOR(1, 10));
    expect_tensor(kn_forward(head, x), VECTOR(10, 32, 54));
}

EXAMPLE(tying, "a frozen table stays frozen, and no second table is made") {
    KnTensor *frozen_table = kn_zeros(LARGE);
    KnModule *embedding = embedding_with(frozen_table);
    kn_set_requires_grad(frozen_table, false);
    int64_t before = allocated_bytes();
    kn_tied_head_new(embedding);
    expect_bool(frozen_table->requires_grad, false);
    int64_t tables_allocated = large_tensors_in(allocated_bytes() - before);
    hint("second-table");
    expect_int(tables_allocated, 0);
}

EXAMPLE(tying, "there must be a weight to share") {
    expect_failure(kn_tied_head_new(kn_flatten_new()), "");
}

static KnTensor *there_and_back(KnTensor *ids, KnTensor *table) {
    KnModule *embedding = embedding_with(table);
    return kn_forward(kn_tied_head_new(embedding), kn_forward(embedding, ids));
}

TORCH(tying, "tying", "the table gets the gradients of both its uses, as in PyTorch") {
    KnTensor *ids = torch_input("ids");
    KnTensor *logits = there_and_back(ids, torch_leaf("weight"));
    expect_torch_gradients(logits);
}

SEEDED(tying, "a token's logit for itself is the squared length of its row") {
    int width = draw_int(1, 5), id = draw_int(0, 2);
    KnTensor *table = shown("the table", draw_tensor(.shape = KN_SHAPE(3, width)));
    KnTensor *logits = emit("logits", there_and_back(shown("id", ints(KN_SCALAR, id)), table));
    expect_shape(logits->shape, KN_SHAPE(3));
    double squares = 0;
    for (int c = 0; c < width; c++)
        squares += pow(get(table, id * width + c), 2);
    expect_number(get(logits, id), squares);
}
