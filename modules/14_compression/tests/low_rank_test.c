#include "gradients.h"
#include "models.h"

#define LOOSE ((Tolerance){1e-4, 0})

static KnTensor *turned(const KnTensor *matrix) {
    return kn_raw_transpose(matrix, 0, 1);
}

static double size_of(const KnTensor *t) {
    return sqrt(kn_item(kn_raw_reduce(KN_SUM, kn_raw_zip(KN_MUL, t, t), KN_ALL_DIMS, false)));
}

static double distance(const KnTensor *a, const KnTensor *b) {
    return size_of(kn_raw_zip(KN_SUB, a, b));
}

// The dot product of every row with every row.
static KnTensor *gram(const KnTensor *rows) {
    return kn_raw_matmul(rows, turned(rows));
}

static KnTensor *diagonal(int64_t m, int64_t n, const double *values, int64_t count) {
    KnTensor *matrix = writable(filled(KN_SHAPE(m, n), KN_FLOAT32, 0));
    for (int64_t i = 0; i < count; i++)
        set(matrix, i * (n + 1), values ? values[i] : 1);
    return matrix;
}

static void expect_orthonormal(const KnTensor *rows) {
    int64_t m = rows->shape.size[0];
    const KnTensor *dot_products = gram(rows);
    expect_tensor_within(dot_products, diagonal(m, m, NULL, m), LOOSE);
}

// Reflects each row in a drawn mirror, which changes no singular value.
static KnTensor *mirrored(const KnTensor *a) {
    KnTensor *v = draw_tensor(.shape = KN_SHAPE(1, a->shape.size[1]), .low = 0.1, .high = 1,
                              .layout = ROW_MAJOR);
    KnTensor *along = kn_raw_zip(KN_MUL, kn_raw_matmul(a, turned(v)), v);
    return kn_raw_zip(KN_SUB, a, kn_raw_map(KN_MUL_SCALAR, along, (float)(2 / pow(size_of(v), 2))));
}

typedef struct {
    KnTensor *a;
    double s[96], size; // its singular values, and ‖a‖
} Known;

// Of this rank, with singular values that start at `first` and fall by `ratio` each time.
static Known draw_known(int64_t m, int64_t n, int64_t rank, double first, double ratio) {
    given("a (%lld, %lld) matrix of rank %lld, whose singular values are %g × %g^i", (long long)m,
          (long long)n, (long long)rank, first, ratio);
    Known known = {0};
    for (int64_t i = 0; i < rank; i++)
        known.s[i] = first * pow(ratio, (double)i);
    known.a = diagonal(m, n, known.s, rank);
    for (int round = 0; round < (m * n < 200 ? 4 : 2); round++)
        known.a = turned(mirrored(known.a));
    known.a = draw_layout(known.a);
    known.size = size_of(known.a);
    return known;
}

EXAMPLE(orthonormal, "the second row loses its part along the first, and a third has none left") {
    KnTensor *rows = writable(shown("rows", floats(KN_SHAPE(3, 2), 3, 4, 1, 0, 5, 6)));
    kn_orthonormalize_cpu(rows);
    expect_tensor(kn_raw_slice(rows, 0, 0, 2, 1), floats(KN_SHAPE(2, 2), 0.6, 0.8, 0.8, -0.6));
    hint("noise-normalised");
    expect_tensor(kn_raw_select(rows, 0, 2), floats(KN_SHAPE(2), 0, 0));
}

EXAMPLE(orthonormal, "a row stays if more than 1e-5 of it is left, whatever its length") {
    KnTensor *rows = shown("rows", floats(KN_SHAPE(4, 2), 0, 0, 1e-6, 0, 100, 8e-4, 100, 12e-4));
    kn_orthonormalize_cpu(writable(rows));
    expect_tensor(rows, floats(rows->shape, 0, 0, 1, 0, 0, 0, 0, 1));
}

EXAMPLE(orthonormal, "rows that are nearly parallel come out orthonormal") {
    given("six rows of 100, each of them 1 + a drawn noise of up to 1e-4");
    KnTensor *rows = writable(draw_tensor(.shape = KN_SHAPE(6, 100), .low = 1 - 1e-4,
                                          .high = 1 + 1e-4, .layout = ROW_MAJOR));
    kn_orthonormalize_cpu(rows);
    hint("projected-once");
    expect_orthonormal(rows);
}

TORCH(orthonormal, "qr", "it is the Q of torch.linalg.qr, with the signs that make R positive") {
    use_device(KN_CPU);
    KnTensor *rows = writable(copy_of(torch_input("rows")));
    kn_orthonormalize_cpu(rows);
    expect_tensor_within(rows, torch_tensor("out"), LOOSE);
}

SEEDED(orthonormal, "each old row is made of the new rows up to its own") {
    use_device(KN_CPU);
    int64_t m = case_number() % 5, n = m + draw_int(3, 3 + 4 * case_number());
    KnTensor *old = shown("rows", draw_tensor(.shape = KN_SHAPE(m, n), .layout = ROW_MAJOR));
    KnTensor *rows = writable(copy_of(old));
    kn_orthonormalize_cpu(rows);
    expect_orthonormal(rows);
    KnTensor *parts = kn_raw_matmul(old, turned(rows));
    for (int64_t i = 0; i < m * m; i++)
        expect(i % m < i / m || (i % m == i / m ? get(parts, i) > 0 : fabs(get(parts, i)) < 1e-3),
               "old row %lld has %g along new row %lld", (long long)(i / m), get(parts, i),
               (long long)(i % m));
    expect_tensor_within(kn_raw_matmul(parts, rows), old, ((Tolerance){1e-3, 0}));
    emit_tolerance(LOOSE);
    emit("rows", rows);
}

// What Jacobi makes of [a | I].
typedef struct {
    KnTensor *a, *rows, *turns;
} Rotated;

static Rotated rotated(KnTensor *a) {
    int64_t m = a->shape.size[0], n = a->shape.size[1];
    KnTensor *both = kn_raw_cat(KN_TENSORS(a, diagonal(m, m, NULL, m)), 1);
    kn_jacobi_cpu(both, n);
    return (Rotated){a, kn_raw_slice(both, 1, 0, n, 1), kn_raw_slice(both, 1, n, n + m, 1)};
}

// Checks all that Jacobi promises, and returns the longest row's length. The caller's hint stands
// for the cosines.
static double expect_rotated(Rotated result) {
    KnTensor *a = result.a, *rows = result.rows, *turns = result.turns, *dots = gram(rows);
    int64_t m = a->shape.size[0];
    double size = size_of(a), longest = 0;
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j <= i; j++) {
            double x = sqrt(get(dots, i * (m + 1))), y = sqrt(get(dots, j * (m + 1)));
            double cosine = i == j || fmin(x, y) <= 1e-6 * size ? 0 : get(dots, i * m + j) / x / y;
            expect(fabs(cosine) < 1.1e-5, "rows %lld and %lld have a cosine of %g", (long long)j,
                   (long long)i, cosine);
            longest = fmax(longest, x);
        }
    hint("extras-left-behind");
    expect_tensor_within(kn_raw_matmul(turns, a), rows, ((Tolerance){1e-4 * size, 0}));
    hint(NULL);
    expect_orthonormal(turns);
    return longest;
}

static double expect_jacobi(KnTensor *a) {
    Rotated result = rotated(a);
    hint("one-sweep");
    return expect_rotated(result);
}

EXAMPLE(jacobi, "[3 0] and [4 5] turn by a tangent of 1/3, into rows of lengths √5 and √45") {
    double longest = expect_jacobi(floats(KN_SHAPE(2, 2), 3, 0, 4, 5));
    expect_number(longest, sqrt(45));
}

EXAMPLE(jacobi, "[2 1] and [1 2] turn by 45 degrees, into rows of lengths 3 and 1") {
    hint("sign-of-zero");
    double longest = expect_rotated(rotated(floats(KN_SHAPE(2, 2), 2, 1, 1, 2)));
    expect_number(longest, 3);
}

EXAMPLE(jacobi, "zeros, an identity, equal rows, short rows and a cosine of 2e-5 are handled") {
    expect_jacobi(shown("a", filled(KN_SHAPE(2, 3), KN_FLOAT32, 0)));
    expect_jacobi(shown("a", floats(KN_SHAPE(2, 2), 1, 0, 0, 1)));
    expect_jacobi(shown("a", filled(KN_SHAPE(3, 3), KN_FLOAT32, 1)));
    expect_jacobi(shown("a", floats(KN_SHAPE(2, 2), 1, 0, 2e-5, 1)));
    expect_jacobi(shown("a", floats(KN_SHAPE(3, 3), 1, 0, 0, 0, 2e-6, 0, 0, 2e-6, 1e-6)));
    kn_jacobi_cpu(writable(filled(KN_SHAPE(0, 2), KN_FLOAT32, 0)), 2);
}

EXAMPLE(jacobi, "24 rows settle too, which takes the right angle at every turn") {
    given("a drawn (24, 24) matrix");
    expect_jacobi(draw_tensor(.shape = KN_SHAPE(24, 24), .layout = ROW_MAJOR));
}

EXAMPLE(jacobi, "rows turn when the matrix's norm is nearly 1e10") {
    hint("squares-overflow");
    expect_rotated(rotated(shown("a", floats(KN_SHAPE(2, 2), 6e9, 3e9, 3e9, 6e9))));
}

EXAMPLE(jacobi, "rows turn, and come to rest, when the matrix's norm is nearly 1e-10") {
    hint("squares-underflow");
    expect_rotated(rotated(shown("a", floats(KN_SHAPE(2, 2), 1e-10, 0, 1e-13, 1e-10))));
    forget_given();
    hint("squares-underflow");
    expect_rotated(rotated(draw_known(6, 8, 6, 1.1e-10, 0.2).a));
}

SEEDED(jacobi, "the rows end orthogonal, at any scale and rank") {
    use_device(KN_CPU);
    int64_t m = draw_int(1, 2 + case_number() / 8), n = m + draw_int(0, 2 * case_number());
    int64_t rank = draw_bool() ? m : draw_int(1, (int)m);
    double first = pow(10, draw_int(-9, 9));
    Known known = draw_known(m, n, rank, first, draw_real(0.1, 1));
    emit_number("longest", expect_jacobi(known.a) / first);
}

static KnTensor *rebuilt(KnSvd svd, int64_t rank) {
    KnTensor *scaled = kn_raw_slice(kn_raw_zip(KN_MUL, svd.u, svd.s), 1, 0, rank, 1);
    return kn_raw_matmul(scaled, kn_raw_slice(svd.vh, 0, 0, rank, 1));
}

// For a matrix whose rank is k or less.
static void expect_svd(KnSvd svd, const Known *known, int64_t k) {
    const KnTensor *a = known->a;
    expect_shape(svd.u->shape, KN_SHAPE(a->shape.size[0], k));
    expect_shape(svd.vh->shape, KN_SHAPE(k, a->shape.size[1]));
    Tolerance tolerance = {1e-4 * known->size, 0};
    expect_tensor_within(svd.s, listed(KN_FLOAT32, KN_SHAPE(k), known->s, k), tolerance);
    expect_tensor_within(rebuilt(svd, k), a, tolerance);
    int64_t sound = 0;
    while (sound < k && known->s[sound] > 2e-4 * known->size)
        sound++;
    expect_orthonormal(kn_raw_slice(turned(svd.u), 0, 0, sound, 1));
    expect_orthonormal(kn_raw_slice(svd.vh, 0, 0, sound, 1));
    expect(is_row_major(svd.u) && is_row_major(svd.vh), "u and vh are not both row-major");
    emit_tolerance(tolerance);
    emit("s", svd.s);
}

EXAMPLE(svd, "the singular values come largest first, each with its own vectors") {
    KnTensor *a = shown("a", floats(KN_SHAPE(3, 3), 0, 2, 0, -1, 0, 0, 0, 0, 3));
    int64_t before = live_bytes();
    KnSvd svd = kn_svd(a);
    expect_no_leftovers(before, 0);
    hint("not-sorted");
    expect_tensor(svd.s, floats(KN_SHAPE(3), 3, 2, 1));
    expect_tensor(rebuilt(svd, 2), floats(a->shape, 0, 2, 0, 0, 0, 0, 0, 0, 3));
}

EXAMPLE(svd, "a singular value of 0 has finite vectors") {
    KnTensor *a = shown("a", floats(KN_SHAPE(2, 2), 3, 4, 0, 0));
    hint("divided-by-zero");
    expect_tensor(rebuilt(kn_svd(a), 2), a);
}

EXAMPLE(svd, "what is not a finite float32 matrix with elements fails") {
    expect_failure(kn_svd(counting(KN_SHAPE(3))), "(3)");
    expect_failure(kn_svd(counting(KN_SHAPE(3, 0))), "(3, 0)");
    expect_failure(kn_svd(ints(KN_SHAPE(1, 1), 1)), "");
    expect_failure(kn_svd(floats(KN_SHAPE(1, 2), 1, NAN)), "");
    expect_failure(kn_svd(floats(KN_SHAPE(1, 2), 1, INFINITY)), "");
}

TORCH(svd, "svd", "it has torch.linalg.svd's singular values, and cut short, its error") {
    KnTensor *a = torch_input("a");
    KnSvd svd = kn_svd(a);
    expect_tensor_within(svd.s, torch_tensor("out"), LOOSE);
    expect_number_within(distance(rebuilt(svd, torch_int("rank")), a), torch_number("out_error"),
                         LOOSE);
}

static Known draw_small(int64_t *k) {
    int64_t m = draw_size(), n = draw_size();
    *k = kn_min(m, n);
    int64_t rank = draw_int(1, (int)*k);
    double first = pow(10, draw_int(-9, 9));
    return draw_known(m, n, rank, first, draw_real(0.2, 1));
}

SEEDED(svd, "tall or wide, of any rank and scale, it gives the matrix back") {
    int64_t k;
    Known known = draw_small(&k);
    expect_svd(kn_svd(known.a), &known, k);
}

EXAMPLE(svd_lowrank, "one vector finds a matrix of rank 1, in little memory") {
    KnTensor *a = shown("a", filled(KN_SHAPE(100, 100), KN_FLOAT32, 0.5));
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    KnSvd svd = kn_svd_lowrank(a, 1, 1);
    int64_t peak = kn_memory_stats().peak_bytes - before;
    expect_no_leftovers(before, 800);
    expect_tensor(svd.s, floats(KN_SHAPE(1), 50));
    expect(peak < 30000, "it took %lld bytes, and a has 40,000", (long long)peak);
}

// A random vector has much the same length in each half, and a product divides their ratio by 8.
EXAMPLE(svd_lowrank, "it multiplies 1 + 2 × niter times, starting from new draws") {
    given("a is diagonal: 32 of 1, and 32 of 1/8");
    double values[64];
    for (int i = 0; i < 64; i++)
        values[i] = i < 32 ? 1 : 0.125;
    KnTensor *a = diagonal(64, 64, values, 64), *u = NULL;
    for (int niter = 0; niter <= 2; niter++) {
        u = kn_svd_lowrank(a, 1, niter).u;
        double ratio =
            size_of(kn_raw_slice(u, 0, 0, 32, 1)) / size_of(kn_raw_slice(u, 0, 32, 64, 1));
        double products = round(log(ratio) / log(8) / 2 - 0.5) * 2 + 1;
        expect_number(products, 1 + 2 * niter);
    }
    double cosine = kn_item(kn_raw_matmul(turned(u), kn_svd_lowrank(a, 1, 2).u));
    expect(fabs(cosine) < 0.99, "two calls started from the same vector");
}

EXAMPLE(svd_lowrank, "small singular values survive many rounds") {
    Known known = draw_known(6, 7, 3, 1e6, 0.02);
    hint("vectors-collapse");
    expect_svd(kn_svd_lowrank(known.a, 5, 4), &known, 5);
}

EXAMPLE(svd_lowrank, "it is exact at both ends of the range of norms") {
    hint("two-products-in-a-row");
    for (int large = 0; large < 2; large++) {
        forget_given();
        Known known = draw_known(6, 7, 3, large ? 9e9 : 1.1e-10, 0.02);
        expect_svd(kn_svd_lowrank(known.a, 5, 2), &known, 5);
    }
}

// Either kernel can make vectors orthogonal.
static void count_pass(void *count, const KnLaunch *launch) {
    *(int *)count += !strcmp(launch->kernel, "orthonormalize") || !strcmp(launch->kernel, "jacobi");
}

static int passes_for(const KnTensor *a, int niter) {
    static int count;
    static KnObserver observer = {.before = count_pass, .context = &count};
    count = 0;
    kn_add_observer(&observer);
    kn_svd_lowrank(a, 2, niter);
    kn_remove_observer(&observer);
    return count;
}

// The values would not show it, where the student's Gram-Schmidt works in double.
EXAMPLE(svd_lowrank, "each round makes the vectors orthonormal twice") {
    KnTensor *a = draw_known(6, 7, 6, 1, 0.5).a;
    int more = passes_for(a, 3) - passes_for(a, 0);
    hint("two-products-in-a-row");
    expect(more >= 6, "3 rounds have 6 products, but made the vectors orthonormal %d times", more);
}

EXAMPLE(svd_lowrank, "a wrong matrix, q or niter fails") {
    KnTensor *a = counting(KN_SHAPE(2, 3));
    expect_failure(kn_svd_lowrank(floats(KN_SHAPE(1, 1), NAN), 1, 0), "");
    expect_failure(kn_svd_lowrank(a, 0, 0), "");
    expect_failure(kn_svd_lowrank(a, 3, 0), "");
    expect_failure(kn_svd_lowrank(a, 1, -1), "");
}

TORCH(svd_lowrank, "svd", "with a few vectors to spare, it nears torch.linalg.svd's least error") {
    KnTensor *a = torch_input("a");
    int64_t rank = torch_int("rank"), most = kn_min(a->shape.size[0], a->shape.size[1]);
    double error = distance(rebuilt(kn_svd_lowrank(a, kn_min(rank + 5, most), 6), rank), a);
    expect_number_within(error, torch_number("out_error"), ((Tolerance){1e-4, 0.01}));
}

SEEDED(svd_lowrank, "it is exact where q is at least the rank") {
    int64_t k, rank = 0;
    Known known = draw_small(&k);
    while (known.s[rank] > 0)
        rank++;
    int64_t q = draw_int((int)rank, (int)k);
    given("q = %lld", (long long)q);
    expect_svd(kn_svd_lowrank(known.a, q, draw_int(1, 2)), &known, q);
}

// Checks the layer's two factors, and returns their product.
static KnTensor *product_of(const KnModule *layer, KnShape weight, int64_t rank) {
    expect_text(layer->type, "Sequential");
    KnTensor *first = kn_get_parameter(layer, "0.weight");
    KnTensor *second = kn_get_parameter(layer, "1.weight");
    expect_shape(first->shape, KN_SHAPE(rank, weight.size[1]));
    expect_shape(second->shape, KN_SHAPE(weight.size[0], rank));
    hint("factors-unbalanced");
    for (int64_t i = 0; i < rank; i++)
        expect_number_within(size_of(kn_raw_select(first, 0, i)),
                             size_of(kn_raw_select(second, 1, i)),
                             ((Tolerance){0.02 * size_of(first), 0}));
    hint(NULL);
    return kn_raw_matmul(second, first);
}

static double expect_near_best(const KnModule *layer, const Known *known, int64_t rank) {
    double least = 0, error = distance(product_of(layer, known->a->shape, rank), known->a);
    for (int64_t i = rank; known->s[i] > 0; i++)
        least = hypot(least, known->s[i]);
    hint("no-spare-vectors");
    expect(error <= 1.01 * least + 1e-4 * known->size, "its error is %g, and the least is %g",
           error, least);
    hint(NULL);
    return error;
}

EXAMPLE(low_rank_layer, "rank 1 keeps the larger of two directions, and goes on learning") {
    KnTensor *weight = shown("weight", floats(KN_SHAPE(2, 2), 0, 0.001, 9, 0));
    KnTensor *bias = shown("bias", floats(KN_SHAPE(2), 10, 20));
    int64_t before = live_bytes();
    KnModule *layer = kn_low_rank_linear_new(weight, bias, 1);
    expect_no_leftovers(before, 3000);
    product_of(layer, weight->shape, 1);
    KnTensor *out = kn_forward(layer, floats(KN_SHAPE(2), 1, 1));
    expect_tensor_within(out, floats(KN_SHAPE(2), 10, 29), ((Tolerance){0.003, 0}));
    expect_bool(kn_needs_grad(out), true);
    expect_int(kn_named_parameters(layer)->count, 3);
}

EXAMPLE(low_rank_layer, "the layer has its own copy of the bias") {
    KnTensor *bias = shown("bias", floats(KN_SHAPE(2), 10, 20));
    KnModule *layer = kn_low_rank_linear_new(counting(KN_SHAPE(2, 2)), bias, 1);
    given("the test overwrote that bias after the layer was made");
    spoil(bias);
    hint("bias-shared");
    expect_tensor(kn_get_parameter(layer, "1.bias"), floats(KN_SHAPE(2), 10, 20));
}

EXAMPLE(low_rank_layer, "it is within 1% of the best, where the singular values fall slowly") {
    Known known = draw_known(60, 64, 60, 1, 0.96);
    expect_near_best(kn_low_rank_linear_new(known.a, NULL, 8), &known, 8);
}

EXAMPLE(low_rank_layer, "a layer is replaced only if that makes it smaller") {
    given("layers of 6 to 12 and 12 to 4: at rank 3, the factors have 54 and 48 elements");
    KnModule *model = two_layers(6, 12, 4);
    hint("factors-no-smaller");
    expect_int(kn_factor_model(model, 4), 0);
    KnTensor *bias = copy_of(kn_get_parameter(model, "0.bias"));
    expect_int(kn_factor_model(model, 3), 1);
    hint(NULL);
    expect_shape(kn_get_parameter(model, "0.0.weight")->shape, KN_SHAPE(3, 6));
    expect_tensor(kn_get_parameter(model, "0.1.bias"), bias);
    expect_int(kn_factor_model(two_layers(2, 3, 2), 1), 2);
}

EXAMPLE(low_rank_layer, "a rank may be however large, and then replaces nothing") {
    given("layers of 6 to 12 and 12 to 4, and a rank of INT64_MAX");
    hint("rank-overflows");
    expect_int(kn_factor_model(two_layers(6, 12, 4), INT64_MAX), 0);
}

EXAMPLE(low_rank_layer, "a wrong weight, bias or rank fails") {
    KnTensor *weight = counting(KN_SHAPE(2, 3));
    expect_failure(kn_low_rank_linear_new(counting(KN_SHAPE(3)), NULL, 1), "(3)");
    expect_failure(kn_low_rank_linear_new(weight, NULL, 0), "");
    expect_failure(kn_low_rank_linear_new(weight, NULL, 3), "");
    expect_failure(kn_low_rank_linear_new(weight, counting(KN_SHAPE(3)), 1), "");
    expect_failure(kn_low_rank_linear_new(weight, ints(KN_SHAPE(2), 1, 2), 1), "");
    expect_failure(kn_factor_model(kn_sequential_new(KN_MODULES(chain())), 0), "");
}

TORCH(low_rank_layer, "svd", "its error is that of torch.linalg.svd, cut short") {
    KnTensor *a = torch_input("a");
    int64_t rank = torch_int("rank");
    double error = distance(product_of(kn_low_rank_linear_new(a, NULL, rank), a->shape, rank), a);
    expect_number_within(error, torch_number("out_error"), ((Tolerance){1e-4 * size_of(a), 0.01}));
}

SEEDED(low_rank_layer, "at any shape and rank, its factors are near the best") {
    int64_t k;
    Known known = draw_small(&k);
    int64_t rank = draw_int(1, (int)k);
    given("rank = %lld", (long long)rank);
    double error = expect_near_best(kn_low_rank_linear_new(known.a, NULL, rank), &known, rank);
    emit_tolerance((Tolerance){1e-4, 0.01});
    emit_number("error", error / known.size);
}
