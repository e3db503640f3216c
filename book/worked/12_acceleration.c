#include "acceleration.h"
#include "worked.h"

static const char *listed(const float *values, int64_t count) {
    return elements(kn_tensor(values, KN_SHAPE(count), KN_FLOAT32), "%g", " ");
}

static void product(void) {
    float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, c[4];
    KnMatrix left = kn_matrix(a, 2, 2, 2, 1); // rows, columns, and the steps down and across
    KnMatrix right = kn_matrix(b, 2, 2, 2, 1);
    kn_gemm(kn_matrix(c, 2, 2, 2, 1), left, right, 1, false); // alpha is 1, and c is overwritten

    says("1 × [5 6] + 2 × [7 8] = [%s]", listed(c, 2));
    says("3 × [5 6] + 4 × [7 8] = [%s]", listed(c + 2, 2));
    says("the same %.0f million either way", round(2e-8 * pow(768, 3)) * 100);
    says("all of b, and %.1f MB", 1e-6 * 768 * 768 * sizeof(float));
    says("does %d,%d multiply-adds on %zu KB", 64 * 64 * 64 / 1000, 64 * 64 * 64 % 1000,
         sizeof(float[3][64][64]) / 1024);
}

static void shares(void) {
    KnRange first = kn_share(10, 4, 0, 3), second = kn_share(10, 4, 1, 3);
    KnRange third = kn_share(10, 4, 2, 3);
    says("the shares are %d to %d, %d to %d and %d to %d", (int)first.begin, (int)first.end,
         (int)second.begin, (int)second.end, (int)third.begin, (int)third.end);
}

static void exponential(void) {
    double n = round(1 / M_LN2), r = 1 - n * M_LN2;
    says("For x = 1, n is %g and r is %.5f. The series gives %.5f, and twice that is %.5f", n, r,
         kn_vec_exp(kn_vec_splat((float)r))[0], kn_vec_exp(kn_vec_splat(1))[0]);
    says("within ±%.3f, the next term is at most %.1fe-7", M_LN2 / 2,
         1e7 * pow(M_LN2 / 2, 7) / 5040);
    HOLDS(fabs(0.693359375 - 2.12194440e-4 - M_LN2) < 1e-11);
}

static void images(void) {
    float x[] = {1, 5, 2, 9, 4, 3, 8, 7}, best[2];
    uint8_t taps[2];
    kn_halve(best, taps, x, 1, 2);
    says("best %s, taps %d %d", listed(best, 2), taps[0], taps[1]);
    KnTensor *largest =
        kn_raw_reduce(KN_MAX, kn_tensor(x, KN_SHAPE(2, 4), KN_FLOAT32), KN_DIMS(0), false);
    says("largest so far %s", elements(largest, "%g", " "));
}

static void direct(void) {
    float frame[16] = {[5] = 1, [6] = 2, [9] = 3, [10] = 4}, c[4][KN_LANES] = {0};
    float third_tap[4][KN_LANES] = {[2] = {1}};
    int64_t row_at[] = {0, 2, 8, 10}, column_at[] = {0, 1, 4, 5};
    kn_patch_product(kn_matrix(*c, 4, 1, KN_LANES, 1), (KnPatches){frame, 4, 4, row_at, column_at},
                     kn_matrix(*third_tap, 4, 1, KN_LANES, 1), false);
    says("a(1, 2) = frame[%d + %d] = %g", (int)row_at[1], (int)column_at[2], c[1][0]);
}

static void statistics(void) {
    KnTensor *x = kn_tensor((float[]){1, 3, 5, 7}, KN_SHAPE(2, 1, 1, 2), KN_FLOAT32);
    KnTensor *mean = kn_zeros(KN_SHAPE(1)), *var = kn_zeros(KN_SHAPE(1));
    kn_fast_batch_stats_cpu(mean, var, NULL, NULL, x, 0);
    says("so the whole has 1 + 4 = %g", kn_item(var));
    says("[10⁸, 1] and [-10⁸, 2] add up to %g", (float)(1e8F + 1) + (float)(-1e8F + 2));
}

static float rounded(float x) {
    float one = 1, c = 0;
    kn_bf16_gemm(&(KnProduct){kn_matrix(&c, 1, 1, 1, 1), kn_matrix(&x, 1, 1, 1, 1),
                              kn_matrix(&one, 1, 1, 1, 1), .alpha = 1});
    return c;
}

static void pairs(void) {
    const float examples[] = {256.9F, 257.1F};
    for (int i = 0; i < 2; i++) {
        float x = examples[i], power = exp2f(floorf(log2f(x)));
        says("| %g | %g | %g | %g |", x, power, x + power / 256, rounded(x));
    }
    says("256 + 0.5 is %g", rounded(256.5F));
    KnVec a = kn_vec_pair(kn_vec_splat(10), kn_vec_splat(100));
    KnVec b = kn_vec_pair(kn_vec_splat(1), kn_vec_splat(3));
    float lanes[KN_LANES];
    kn_vec_store(lanes, a);
    says("10 × 1 + 100 × 3 = %g", kn_vec_add_pairs((KnVec){0}, lanes, b)[0]);
}

static void allowed(void) {
    KnTensor *x = kn_full(KN_SHAPE(16, 16), 256.5, KN_FLOAT32, KN_CPU);
    KnTensor *ones = kn_ones(KN_SHAPE(16, 16));
    KnTensor *exact = kn_matmul(x, ones);
    bool before = kn_allow_bf16(true);
    KnTensor *near = kn_matmul(x, ones);
    kn_allow_bf16(before);

    says("`exact` is all %g, and `near` all %g", *(float *)kn_data(exact), *(float *)kn_data(near));
}

void work(void) {
    product();
    shares();
    exponential();
    images();
    direct();
    statistics();
    pairs();
    allowed();
}
