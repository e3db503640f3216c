#include "cuda_products.h"
#include "fusion.h"
#include "matmul.h"

// folds

static KnTensor *matrix(int64_t rows, int64_t columns) {
    KnScope scope = kn_scope_open(); // so that only the tensor refers to its storage
    return kn_scope_return(scope, kn_empty(KN_SHAPE(rows, columns), KN_BFLOAT16, KN_CUDA));
}

static KnTensor *rows_of(const KnTensor *t, int64_t first) {
    return kn_raw_slice(t, 0, first, first + 8, 1);
}

static KnTensor *transposed(const KnTensor *t) {
    return kn_raw_transpose(t, 0, 1);
}

// Every matrix is 8 by 8, so that any can stand for any other. c is the top half of `tall`.
static KnWaiting waiting_in(const KnTensor *tall) {
    return (KnWaiting){rows_of(tall, 0), transposed(matrix(8, 8)), matrix(8, 8)};
}

EXAMPLE(folds, "a launch folds if it reads all of c, under any shape") {
    KnTensor *tall = matrix(16, 8), *out = matrix(8, 8), *other = matrix(8, 8);
    KnWaiting w = waiting_in(tall);
    expect_bool(kn_folds_elementwise(&w, out, w.c, NULL), true);
    expect_bool(kn_folds_elementwise(&w, out, w.c, other), true);
    expect_bool(kn_folds_elementwise(&w, matrix(2, 32), kn_raw_reshape(w.c, KN_SHAPE(2, 32)), NULL),
                true);
    expect_bool(kn_folds_elementwise(&w, out, other, NULL), false);
    expect_bool(kn_folds_elementwise(&w, out, transposed(w.c), NULL), false);
    hint("same-storage-other-elements");
    expect_bool(kn_folds_elementwise(&w, out, rows_of(tall, 8), NULL), false);
    expect_bool(kn_folds_elementwise(&w, matrix(16, 8), tall, NULL), false);
    hint(NULL);
    w.kind = KN_THEN_GELU;
    expect_bool(kn_folds_elementwise(&w, out, w.c, NULL), false);
}

EXAMPLE(folds, "it may write over c or the other matrix, but not over an operand") {
    KnTensor *tall = matrix(16, 8), *other = matrix(8, 8);
    KnWaiting w = waiting_in(tall);
    expect_bool(kn_folds_elementwise(&w, w.c, w.c, other), true);
    expect_bool(kn_folds_elementwise(&w, other, w.c, other), true);
    expect_bool(kn_folds_elementwise(&w, other, w.c, w.b), true);
    expect_bool(kn_folds_elementwise(&w, other, w.c, w.c), false);
    expect_bool(kn_folds_elementwise(&w, rows_of(tall, 8), w.c, other), false);
    hint("writes-over-an-operand");
    expect_bool(kn_folds_elementwise(&w, w.b, w.c, w.b), false);
    expect_bool(kn_folds_elementwise(&w, transposed(w.a), w.c, NULL), false);
}

EXAMPLE(folds, "the sum of dy's rows folds into dy transposed times x") {
    KnTensor *dy = matrix(16, 8), *wide = kn_empty(KN_SHAPE(8, 16), KN_FLOAT32, KN_CUDA);
    KnTensor *sums = kn_empty(KN_SHAPE(1, 8), KN_FLOAT32, KN_CUDA);
    KnWaiting w = {wide, transposed(dy), matrix(16, 16)};
    expect_bool(kn_folds_row_sums(&w, sums, dy), true);
    expect_bool(kn_folds_row_sums(&w, sums, matrix(16, 8)), false);
    expect_bool(kn_folds_row_sums(&w, sums, rows_of(dy, 0)), false);
    expect_bool(kn_folds_row_sums(&w, matrix(1, 8), dy), false);
    expect_bool(kn_folds_row_sums(&w, kn_empty(KN_SHAPE(16, 1), KN_FLOAT32, KN_CUDA), dy), false);
    KnTensor *in_c = kn_from_storage(wide->storage, sums->shape, KN_FLOAT32);
    expect_bool(kn_folds_row_sums(&w, in_c, dy), false);
    expect_bool(kn_folds_row_sums(&(KnWaiting){w.c, w.a, transposed(w.b)}, sums, dy), false);
    w.kind = KN_THEN_ROW_SUMS;
    expect_bool(kn_folds_row_sums(&w, sums, dy), false);
}

SEEDED(folds, "every matrix must be contiguous, aligned bfloat16") {
    static const char *const names[] = {"c", "out", "other"};
    static const char *const flaws[] = {"as it should be", "float32", "transposed", "unaligned"};
    int which = draw_int(0, 2), flaw = draw_int(0, 3);
    given("%s is %s", names[which], flaws[flaw]);
    KnTensor *all[] = {matrix(8, 8), matrix(8, 8), matrix(8, 8)};
    KnTensor *odd = kn_from_storage(matrix(16, 8)->storage, KN_SHAPE(8, 8),
                                    flaw == 1 ? KN_FLOAT32 : KN_BFLOAT16);
    odd->offset = flaw == 3 ? 4 : 0;
    all[which] = flaw == 2 ? transposed(odd) : odd;
    KnWaiting w = {all[0], matrix(8, 8), matrix(8, 8)};
    bool folds = kn_folds_elementwise(&w, all[1], w.c, all[2]);
    expect_bool(folds, flaw == 0);
    emit_number("it folds", folds);
}

// unread

EXAMPLE(unread, "c is unread once the last other view of it has gone") {
    KnWaiting w = {.c = matrix(8, 8), .kind = KN_THEN_GELU, .out = matrix(8, 8)};
    KnScope scope = kn_scope_open();
    kn_alias(w.c);
    hint("counts-the-tensor");
    expect_bool(kn_is_unread(&w), false);
    kn_scope_close(scope);
    hint(NULL);
    expect_bool(kn_is_unread(&w), true);
}

SEEDED(unread, "if out takes its place, c is unread however many views there are") {
    int views = draw_int(0, 2);
    bool in_place = draw_bool();
    given("%d other views of c, and out is %s", views, in_place ? "one more" : "elsewhere");
    KnWaiting w = {.c = matrix(8, 8), .kind = KN_THEN_ADD, .other = matrix(8, 8)};
    w.out = in_place ? kn_alias(w.c) : matrix(8, 8);
    for (int i = 0; i < views; i++)
        kn_alias(w.c);
    expect_bool(kn_is_unread(&w), in_place || views == 0);
    emit_number("unread", kn_is_unread(&w));
}

// fusion

// On the device, with whole numbers so small that bfloat16 holds every sum.
typedef struct {
    KnTensor *x, *weight, *other;
    KnTensor *product; // x times the weight transposed, as float32 on the CPU
} Layer;

static Layer drawn_layer(int64_t rows, int64_t in, int64_t out) {
    allow_seconds(30);
    KnTensor *x = shown("x", drawn_matrices(KN_SCALAR, rows, in, BY_ROWS));
    KnTensor *weight = shown("weight", drawn_matrices(KN_SCALAR, out, in, BY_ROWS));
    KnTensor *other = shown("other", drawn_matrices(KN_SCALAR, rows, out, BY_ROWS));
    return (Layer){bf16_on_gpu(x), bf16_on_gpu(weight), bf16_on_gpu(other),
                   kn_raw_matmul(x, transposed(weight))};
}

static KnTensor *forward(Layer layer) {
    KnTensor *y = kn_empty_like(layer.other);
    kn_fused_linear_cuda(y, layer.x, layer.weight, NULL);
    return y;
}

static void expect_launches(int64_t before, int count) {
    kn_cuda_flush();
    int launches = (int)(kn_cuda_stalls().launches - before);
    expect(launches == count, "it took %d launches, expected %d", launches, count);
}

EXAMPLE(fusion, "a product waits, and a copy sets it off") {
    Layer layer = drawn_layer(8, 8, 8);
    int64_t before = kn_cuda_stalls().launches;
    KnTensor *y = forward(layer);
    expect(kn_cuda_stalls().launches == before, "the product did not wait");
    expect_tensor(widened(y), layer.product);
}

EXAMPLE(fusion, "a second product sends off the first") {
    Layer first = drawn_layer(8, 8, 8), second = drawn_layer(8, 16, 8);
    hint("second-product-replaces-first");
    KnTensor *y = forward(first), *z = forward(second);
    expect_tensor(widened(y), first.product);
    expect_tensor(widened(z), second.product);
}

EXAMPLE(fusion, "a waiting product keeps an operand that its owner has let go") {
    Layer layer = drawn_layer(8, 8, 8);
    KnTensor *y = kn_empty_like(layer.other);
    KnScope scope = kn_scope_open();
    KnStorage *storage = kn_raw_clone(layer.x)->storage;
    kn_fused_linear_cuda(y, kn_from_storage(storage, layer.x->shape, KN_BFLOAT16), layer.weight,
                         NULL);
    kn_retain(storage);
    kn_scope_close(scope);
    expect(kn_references(storage) > 1, "the waiting product does not hold the storage of x");
    kn_release(storage);
    expect_tensor(widened(y), layer.product);
}

// The product is of dy transposed and x. The sum is of the rows of `summed`, which has dy's shape.
static void expect_gradients(Layer layer, const KnTensor *summed, bool sum_first) {
    KnTensor *dy = layer.other, *dw = kn_empty(layer.weight->shape, KN_FLOAT32, KN_CUDA);
    KnTensor *db = kn_empty(KN_SHAPE(1, dy->shape.size[1]), KN_FLOAT32, KN_CUDA);
    given("the sum comes %s", sum_first ? "first" : "second");
    int64_t before = kn_cuda_stalls().launches;
    if (sum_first)
        kn_fused_reduce_cuda(KN_SUM, db, summed);
    kn_fused_matmul_cuda(dw, transposed(dy), layer.x, false);
    if (!sum_first)
        kn_fused_reduce_cuda(KN_SUM, db, summed);
    if (summed == dy)
        expect_launches(before, 1);
    expect_tensor(widened(dw), kn_raw_matmul(transposed(widened(dy)), widened(layer.x)));
    expect_tensor(widened(db), kn_raw_reduce(KN_SUM, widened(summed), KN_DIMS(0), true));
}

EXAMPLE(fusion, "the gradients of a weight and of its bias take one launch, in either order") {
    for (int sum_first = 0; sum_first < 2; sum_first++) {
        forget_given();
        Layer layer = drawn_layer(24, 8, 16);
        expect_gradients(layer, layer.other, sum_first);
    }
}

EXAMPLE(fusion, "the sum of some other matrix is not folded in, and not lost") {
    for (int sum_first = 0; sum_first < 2; sum_first++) {
        forget_given();
        Layer layer = drawn_layer(24, 8, 16);
        expect_gradients(layer, bf16_on_gpu(layer.product), sum_first);
    }
}

typedef enum { GELU, GELU_GRAD, ADD_LEFT, ADD_RIGHT, RELU, SUBTRACT, SEQUELS } Sequel;

static void follow(Sequel sequel, KnTensor *out, const KnTensor *y, const KnTensor *other) {
    bool fused = out->device == KN_CUDA;
    if (sequel == GELU || sequel == RELU)
        (fused ? kn_fused_activation_cuda
               : kn_activation_cpu)(sequel == GELU ? KN_GELU_TANH : KN_RELU, out, y);
    else if (sequel == GELU_GRAD)
        (fused ? kn_fused_activation_backward_cuda : kn_activation_backward_cpu)(KN_GELU_TANH, out,
                                                                                 y, other);
    else
        (fused ? kn_fused_zip_cuda : kn_zip_cpu)(sequel == SUBTRACT ? KN_SUB : KN_ADD, out,
                                                 sequel == ADD_RIGHT ? other : y,
                                                 sequel == ADD_RIGHT ? y : other);
}

SEEDED(fusion, "whatever follows a product, all that can still be read is right") {
    static const char *const names[] = {"gelu_tanh(y)", "gelu_tanh_grad(y, other)",
                                        "y + other",    "other + y",
                                        "relu(y)",      "y - other"};
    const Tolerance rough = {0.02, 0.01};
    Sequel sequel = case_number() % SEQUELS;
    int64_t rows = draw_near(KN_BAND), columns = 8 * draw_near(8);
    Layer layer = drawn_layer(rows, 8, columns);
    bool kept = draw_bool(), in_place = draw_bool();
    given("%s = %s, and y is %s", in_place ? "other" : "out", names[sequel],
          kept ? "kept" : "released");
    KnTensor *wanted = kn_empty_like(layer.product),
             *out = in_place ? layer.other : kn_empty_like(layer.other);
    follow(sequel, wanted, layer.product, widened(layer.other));
    int64_t before = kn_cuda_stalls().launches;
    KnScope scope = kn_scope_open();
    KnTensor *y = forward(layer);
    follow(sequel, out, y, layer.other);
    y = kn_scope_return(scope, kept ? y : NULL);
    if (sequel == GELU || (sequel < RELU && !kept))
        expect_launches(before, 1);
    emit_tolerance(rough);
    expect_tensor_within(emit("out", widened(out)), wanted, rough);
    if (kept)
        expect_tensor(widened(y), layer.product);
}
