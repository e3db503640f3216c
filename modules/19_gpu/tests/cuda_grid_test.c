#include "cuda_cases.h"

static int64_t most_blocks(void) {
    return (int64_t)KN_BLOCKS_PER_MULTIPROCESSOR * kn_cuda_multiprocessors();
}

EXAMPLE(grid, "one item more than a block takes a second block, and no items still take one") {
    expect_int(kn_grid_for(KN_THREADS).x, 1);
    hint("grid-rounds-down");
    expect_int(kn_grid_for(KN_THREADS + 1).x, 2);
    hint("grid-of-no-blocks");
    expect_int(kn_grid_for(0).x, 1);
    hint(NULL);
    dim3 largest = kn_grid_for((int64_t)1 << 45);
    expect_int(largest.x, most_blocks());
    expect(largest.y == 1 && largest.z == 1, "the grid's y and z are not both 1");
}

static void expect_uniform(int64_t n) {
    given("%lld elements", (long long)n);
    KnTensor *out = blank(KN_SHAPE(n));
    expect_twin((RESULTS(out), .tolerance = CLOSE), uniform, out, -1, 3, ((KnRandom){7, 100}));
}

EXAMPLE(grid, "three draws are the CPU's, and so are those of a second block") {
    expect_uniform(3);
    forget_given();
    hint("every-block-does-the-same");
    expect_uniform(KN_THREADS + 3);
}

EXAMPLE(grid, "a tensor with more elements than the largest grid has threads is all written") {
    allow_seconds(10);
    use_device(KN_CUDA);
    int64_t n = most_blocks() * KN_THREADS + 1;
    KnTensor *out = kn_empty(KN_SHAPE(n), KN_FLOAT32, KN_CUDA);
    set(out, n - 1, NAN);
    kn_uniform_cuda(out, 5, 5, (KnRandom){0});
    hint("one-item-for-each-thread");
    expect_number(get(out, n - 1), 5);
}

SEEDED(grid, "both kinds of draws agree with the CPU's") {
    use_device(KN_CPU);
    KnTensor *out = dense_blank(draw_rows_of(draw_length(300)));
    KnRandom random = {.seed = draw_int(0, 1000)};
    random.offset = (uint64_t)draw_int(0, 1000) << 30;
    if (draw_bool())
        expect_twin((RESULTS(out), MAYBE_BF16(out), .tolerance = CLOSE), uniform, out, -2, 5,
                    random);
    else
        expect_twin((RESULTS(out), MAYBE_BF16(out), .tolerance = CLOSE), normal, out, 1, 3, random);
}

EXAMPLE(optimizers, "SGD moves three weights by lr times their gradients, and touches no more") {
    use_device(KN_CUDA);
    KnTensor *weights = writable(shown("weights", floats(KN_SHAPE(3), 1, 1, 1)));
    KnTensor *grad = shown("grad", floats(KN_SHAPE(3), 2, -4, 0));
    given("lr = 0.5");
    hint("spare-threads-write");
    and_wait(kn_sgd_cuda(weights, NULL, grad, 0.5, (KnSgdOptions){0}));
    hint(NULL);
    expect_tensor(weights, floats(KN_SHAPE(3), 0, 3, 1));
    given("and then again, with the gradient in bfloat16");
    hint("bfloat16-read-as-float");
    kn_sgd_cuda(weights, NULL, bf16_on_gpu(grad), 0.5, (KnSgdOptions){0});
    expect_tensor(weights, floats(KN_SHAPE(3), -1, 5, 1));
}

SEEDED(optimizers, "SGD agrees with the CPU's") {
    use_device(KN_CPU);
    KnShape shape = draw_rows_of(draw_length(300));
    KnTensor *weights = writable(dense("weights", shape)), *grad = dense("grad", shape);
    KnTensor *buffer = mostly(writable(dense("buffer", shape)));
    KnSgdOptions options = {buffer ? 0.9 : 0, 0.25 * draw_int(0, 1)};
    options.nesterov = buffer && draw_bool();
    given("lr = 0.1, momentum = %g, weight_decay = %g, nesterov = %d", options.momentum,
          options.weight_decay, options.nesterov);
    expect_twin((RESULTS(weights, buffer), INPUTS(grad), MAYBE_BF16(grad), .tolerance = CLOSE), sgd,
                weights, buffer, grad, 0.1, options);
}

SEEDED(optimizers, "Adam agrees with the CPU's") {
    use_device(KN_CPU);
    KnShape shape = draw_rows_of(draw_length(300));
    KnTensor *weights = writable(dense("weights", shape)), *grad = dense("grad", shape);
    KnTensor *exp_avg = writable(dense("exp_avg", shape));
    KnTensor *exp_avg_sq = draw_tensor(.shape = shape, .low = 1, .high = 2, .layout = ROW_MAJOR);
    writable(shown("exp_avg_sq", exp_avg_sq));
    KnAdamOptions options = {0.8, 0.95, 0.01, 0.25, draw_bool()};
    int step = draw_int(1, 9);
    given("lr = 0.1, step = %d, betas = 0.8 and 0.95, eps = 0.01, weight_decay = 0.25%s", step,
          options.decoupled_weight_decay ? ", decoupled" : "");
    expect_twin(
        (RESULTS(weights, exp_avg, exp_avg_sq), INPUTS(grad), MAYBE_BF16(grad), .tolerance = CLOSE),
        adam, weights, exp_avg, exp_avg_sq, grad, 0.1, step, options);
}

static KnTensor *eight_from(int64_t offset, KnDType dtype) {
    return strided(KN_SHAPE(8), dtype, (int64_t[]){1}, offset);
}

EXAMPLE(pieces, "eight floats can go wide from element 0 or 4 of a storage, but not from 1") {
    use_device(KN_CUDA);
    KnTensor *start = eight_from(0, KN_FLOAT32);
    expect_bool(kn_can_go_wide(8, KN_OPERANDS(start, NULL, eight_from(4, KN_FLOAT32))), true);
    expect_bool(kn_can_go_wide(4, KN_OPERANDS(start)), false);
    hint("slice-taken-as-aligned");
    expect_bool(kn_can_go_wide(8, KN_OPERANDS(start, NULL, eight_from(1, KN_FLOAT32))), false);
    expect_bool(kn_can_go_wide(8, KN_OPERANDS(eight_from(4, KN_BFLOAT16))), false);
}

static void expect_mask(int64_t n) {
    KnTensor *x = shown("x", filled(KN_SHAPE(n), KN_FLOAT32, 1)), *out = blank(x->shape);
    expect_twin((RESULTS(out), INPUTS(x)), dropout, out, x, 0.5F, ((KnRandom){3, 0}));
}

EXAMPLE(pieces, "dropout has the CPU's mask in the first piece, and in the later ones") {
    expect_mask(8);
    forget_given();
    hint("draw-numbered-by-piece");
    expect_mask(32);
}

EXAMPLE(pieces, "an element whose draw is exactly p is kept") {
    KnRandom random = {3, 0};
    float p = kn_random_uniform(random, 0);
    given("p = %.9g, which is the first draw", p);
    KnTensor *x = shown("x", floats(KN_SHAPE(1), 1)), *out = blank(x->shape);
    expect_twin((RESULTS(out), INPUTS(x), .tolerance = CLOSE), dropout, out, x, p, random);
}

SEEDED(pieces, "dropout agrees with the CPU's") {
    static const float chances[] = {0, 0.1F, 0.5F, 0.5F, 0.9F, 1};
    use_device(KN_CPU);
    KnShape shape = draw_rows_of(draw_length(2100));
    KnTensor *x = spoiled(dense("x", shape)), *out = dense_blank(shape);
    float p = chances[draw_int(0, 5)];
    KnRandom random = {5, draw_int(0, 1000)};
    given("p = %g", p);
    expect_twin((RESULTS(out), INPUTS(x), MAYBE_BF16(out, x), .tolerance = CLOSE), dropout, out, x,
                p, random);
}

EXAMPLE(embedding, "each id brings its row") {
    use_device(KN_CUDA);
    KnTensor *table = shown("weight", counting(KN_SHAPE(3, 2))), *out = blank(KN_SHAPE(2, 2));
    kn_embedding_cuda(out, shown("ids", ints(KN_SHAPE(2), 2, 0)), table);
    expect_tensor(out, floats(out->shape, 4, 5, 0, 1));
}

EXAMPLE(embedding, "an id that comes 20 times adds 20 times") {
    use_device(KN_CUDA);
    KnTensor *table = writable(shown("grad_weight", floats(KN_SHAPE(2, 1), 5, 5)));
    given("20 ids of 1, each with a gradient of 1");
    hint("repeated-id-loses-additions");
    kn_embedding_backward_cuda(table, filled(KN_SHAPE(20), KN_INT64, 1),
                               filled(KN_SHAPE(20, 1), KN_FLOAT32, 1));
    expect_tensor(table, floats(table->shape, 5, 25));
}

static void look_up(int id) {
    and_wait(
        kn_embedding_cuda(blank(KN_SHAPE(1, 2)), ints(KN_SHAPE(1), id), counting(KN_SHAPE(3, 2))));
}

EXAMPLE(embedding, "a bad id fails at the next wait, and the backward pass passes over it") {
    use_device(KN_CUDA);
    KnTensor *table = writable(shown("weight", counting(KN_SHAPE(3, 1))));
    kn_embedding_backward_cuda(table, ints(KN_SHAPE(3), 3, 1, -1), floats(KN_SHAPE(3, 1), 9, 9, 9));
    expect_tensor(table, floats(table->shape, 0, 10, 2));
    KnTensor *ids = filled(KN_SHAPE(99), KN_INT64, 1000);
    set(ids, 98, -1);
    kn_embedding_backward_cuda(table, ids, filled(KN_SHAPE(99, 1), KN_FLOAT32, 1));
    expect_tensor(table, floats(table->shape, 0, 10, 2));
    expect_failure(look_up(3), "3");
    expect_failure(look_up(-7), "-7");
}

EXAMPLE(embedding, "each of 128 rows gets its 16 tokens, among others whose ids are bad") {
    allow_seconds(5);
    use_device(KN_CUDA);
    KnTensor *table = writable(filled(KN_SHAPE(128, 1), KN_FLOAT32, 0));
    KnTensor *ids = filled(KN_SHAPE(2080), KN_INT64, 0);
    for (int i = 0; i < 2080; i++)
        set(ids, i, i % 130);
    given("the ids count from 0 to 129, 16 times over, and every gradient is 1");
    kn_embedding_backward_cuda(table, ids, filled(KN_SHAPE(2080, 1), KN_FLOAT32, 1));
    expect_tensor(table, filled(table->shape, KN_FLOAT32, 16));
}

static void expect_nothing_added(int64_t tokens, int64_t rows, int64_t width) {
    KnTensor *table = shown("grad_weight", blank(KN_SHAPE(rows, width)));
    KnTensor *ids = filled(KN_SHAPE(tokens), KN_INT64, 0), *grad = blank(KN_SHAPE(tokens, width));
    expect_twin((RESULTS(table), INPUTS(ids, grad)), embedding_backward, table, ids, grad);
}

EXAMPLE(embedding, "a table may have no columns, or no rows") {
    expect_nothing_added(40, 1, 0);
    forget_given();
    expect_nothing_added(0, 0, 2);
}

SEEDED(embedding, "both passes agree with the CPU's") {
    use_device(KN_CPU);
    KnShape shape = draw_rows_of(draw_length(280));
    if (case_number() % 20 == 18) // many tokens for each row of the table
        shape = case_number() < 20 ? KN_SHAPE(301, 3) : KN_SHAPE(70, 35);
    int rows = draw_int(1, 4);
    KnTensor *table = dense("weight", KN_SHAPE(rows, shape.size[shape.ndim - 1]));
    KnTensor *ids = filled(without_last(shape), KN_INT64, 0), *out = dense_blank(shape);
    for (int64_t i = 0; i < elements(ids->shape); i++)
        set(ids, i, draw_int(0, rows - 1));
    shown("ids", ids);
    expect_twin((RESULTS(out), INPUTS(ids, table), MAYBE_BF16(out, table)), embedding, out, ids,
                table);
    KnTensor *grad = dense("grad", shape), *grad_weight = writable(copy_of(table));
    expect_twin((RESULTS(grad_weight), INPUTS(ids, grad), MAYBE_BF16(grad), .tolerance = CLOSE,
                 .unordered = true),
                embedding_backward, grad_weight, ids, grad);
}

#define WAVE ((Tolerance){2e-6, 0})

EXAMPLE(sinusoids, "position 0 has sines of 0 and cosines of 1, and a far one is as accurate") {
    use_device(KN_CUDA);
    KnTensor *out = blank(KN_SHAPE(4));
    given("theta = 100, so the frequencies are 1 and 0.1");
    kn_sinusoids_cuda(out, ints(KN_SCALAR, 0), 100);
    expect_tensor(out, floats(out->shape, 0, 0, 1, 1));
    kn_sinusoids_cuda(out, ints(KN_SCALAR, 3), 100);
    expect_tensor(out, floats(out->shape, sin(3), sin(0.3), cos(3), cos(0.3)));
    hint("angle-in-a-float");
    kn_sinusoids_cuda(out, shown("position", ints(KN_SCALAR, 999999)), 100);
    expect_number_within(get(out, 1), sin(99999.9), WAVE);
}

SEEDED(sinusoids, "they agree with the CPU's") {
    use_device(KN_CPU);
    KnShape shape = draw_rows_of(2 * draw_length(300));
    KnTensor *positions = shown(
        "positions", draw_tensor(without_last(shape), KN_INT64, -99, 1e6, .layout = ROW_MAJOR));
    KnTensor *out = dense_blank(shape);
    expect_twin((RESULTS(out), INPUTS(positions), MAYBE_BF16(out), .tolerance = WAVE), sinusoids,
                out, positions, 10000);
}
