#include <float.h>

#include "products.h"

typedef union {
    uint32_t bits;
    float value;
} Word;

static uint32_t bits_at(const float *address) {
    Word word;
    memcpy(&word, address, sizeof word);
    return word.bits;
}

// Number 0 or 1 of the pair at this address.
static float half_of(const float *pair, int which) {
    uint32_t bits = bits_at(pair);
    return (Word){(which ? bits / 65536 : bits % 65536) * 65536}.value;
}

// Moves each element too little to change the bfloat16 that is nearest, and half of them down.
static void blur(KnMatrix m) {
    for (int64_t i = 0; i < m.rows; i++)
        for (int64_t j = 0; j < m.columns; j++)
            m.data[i * m.down + j * m.across] *= (i + j) % 2 ? 1 + 0x1p-10F : 1 - 0x1p-10F;
}

// pairs

// What kn_vec_pair makes of x as number `which` of a pair, whose other number is -1.
static float through_pair(float x, int which) {
    float lanes[2][KN_LANES], pairs[KN_LANES];
    for (int lane = 0; lane < KN_LANES; lane++) {
        lanes[which][lane] = x;
        lanes[1 - which][lane] = -1;
    }
    forget_given();
    given("the %s is %.9g, whose bits are 0x%08x, and the other is -1", which ? "second" : "first",
          x, bits_at(&x));
    kn_vec_store(pairs, kn_vec_pair(kn_vec_load(lanes[0]), kn_vec_load(lanes[1])));
    float the_other = half_of(pairs + KN_LANES - 1, 1 - which);
    expect_number_within(the_other, -1, EXACT);
    return half_of(pairs + KN_LANES - 1, which);
}

static void expect_rounded(float x, float wanted) {
    for (int which = 0; which < 2; which++) {
        float rounded = through_pair(x, which);
        if (isnan(wanted))
            expect(isnan(rounded), "it became %g, expected NaN", rounded);
        else
            expect_number_within(rounded, wanted, EXACT);
    }
}

EXAMPLE(pairs, "the pair of 1 and 2 has the bits 0x40003f80") {
    float pairs[KN_LANES];
    kn_vec_store(pairs, kn_vec_pair(kn_vec_splat(1), kn_vec_splat(2)));
    if (bits_at(pairs) == 0x3f804000)
        hint("halves-swapped");
    expect(bits_at(pairs) == 0x40003f80, "its bits are 0x%08x", bits_at(pairs));
}

EXAMPLE(pairs, "between 256 and 258, the nearer one is chosen") {
    expect_rounded(256.9F, 256);
    hint("cut-not-rounded");
    expect_rounded(257.1F, 258);
    expect_rounded(-257.1F, -258);
    expect_rounded(511.5F, 512);
}

EXAMPLE(pairs, "infinity and every NaN stay what they are") {
    static const uint32_t nans[] = {0x7fc00000, 0x7f800001, 0x7fffffff, 0xffffffff, 0xff808000};
    hint("nan-rounded-away");
    expect_rounded(INFINITY, INFINITY);
    expect_rounded(-INFINITY, -INFINITY);
    expect_rounded(FLT_MAX, INFINITY);
    for (size_t i = 0; i < sizeof nans / sizeof *nans; i++)
        expect_rounded((Word){nans[i]}.value, NAN);
}

// The room is no larger than the header says, so a write past it is a crash.
static KnMatrix expect_paired(KnMatrix m) {
    show_matrix("m", m);
    KnTensor *whole = values_of(m);
    blur(m);
    given("each element of m is then moved by a thousandth, which rounding undoes");
    int64_t floats = kn_pairs_room(m.rows, m.columns);
    float *room = memset(kn_scope_alloc(floats * sizeof *room), 0xff, floats * sizeof *room);
    KnMatrix pairs = kn_paired(room, m);
    expect_shape(KN_SHAPE(pairs.rows, pairs.columns), KN_SHAPE((m.rows + 1) / 2, m.columns));
    const float *values = kn_data(whole);
    for (int64_t k = 0; k < 2 * pairs.rows; k++)
        for (int64_t j = 0; j < m.columns; j++) {
            const float *pair = kn_element(pairs, k / 2, j);
            expect(pair >= room && pair < room + floats, "the result is not in the buffer");
            float got = half_of(pair, k % 2 == 1),
                  wanted = k < m.rows ? values[k * m.columns + j] : 0;
            if (got != wanted && k == m.rows)
                hint("odd-row-unpaired");
            expect(got == wanted, "the %s of pair (%lld, %lld) is %g, expected %g",
                   k % 2 ? "second" : "first", (long long)k / 2, (long long)j, got, wanted);
        }
    return pairs;
}

EXAMPLE(pairs, "three rows make two rows of pairs, and the last ends in zeros") {
    KnMatrix m = MATRIX(4, 2, 1, 2, 3, 4, 5, 6, 7, 8);
    expect_paired(kn_block(m, 0, 0, 3, 2));
    forget_given();
    expect_paired(kn_block(kn_transposed(MATRIX(2, 4, 1, 2, 3, 4, 5, 6, 7, 8)), 0, 0, 3, 2));
}

TORCH(pairs, "bfloat16", "the rounding matches PyTorch") {
    use_device(KN_CPU);
    KnTensor *x = torch_tensor("x"), *out = torch_tensor("out");
    for (int64_t i = 0; i < elements(x->shape); i++)
        expect_rounded((float)get(x, i), (float)get(out, i));
}

SEEDED(pairs, "a float of any size goes to the nearer of its two neighbours") {
    static const uint32_t rests[] = {0, 1, 0x7fff, 0x8000, 0x8001, 0xffff};
    uint32_t below = (uint32_t)draw_int(0x80, 0x7f7f) * 65536;
    below = case_number() == 0 ? bits_at(&(float){FLT_MIN}) : below;
    float sign = draw_bool() ? 1 : -1;
    float neighbours[] = {sign * (Word){below}.value, sign * (Word){below + 65536}.value};
    for (int i = 0; i < 12; i++) {
        uint32_t rest = rests[i / 2];
        float rounded = through_pair(sign * (Word){below + rest}.value, i % 2);
        bool up = rest == 0x8000 ? rounded == neighbours[1] : rest > 0x8000;
        expect_number_within(rounded, neighbours[up], EXACT);
    }
    float tiny = through_pair(sign * (Word){(uint32_t)draw_int(0, 0x7fffff)}.value, draw_bool());
    expect(fabsf(tiny) <= FLT_MIN, "it became %g", tiny);
    emit_number("a number near 1", through_pair((Word){0x3f000001 + below % 0x1000000}.value, 0));
}

SEEDED(pairs, "a matrix of any sizes and strides") {
    use_device(KN_CPU);
    int64_t rows = case_number() % 2 ? draw_around(2L * KN_LANES) : draw_size();
    int64_t columns = case_number() % 2 ? draw_size() : draw_around(KN_LANES);
    KnMatrix pairs = expect_paired(draw_matrix(rows, columns, ANY_ORDER));
    emit_number("the last pair's first",
                half_of(kn_element(pairs, pairs.rows - 1, columns - 1), 0));
}

// pair_tile

// The pairs of an even number of rows that need no rounding, in a layout of their own.
static KnMatrix exact_pairs(KnMatrix m, Order order) {
    KnMatrix pairs = draw_matrix(m.rows / 2, m.columns, order);
    for (int64_t k = 0; k < pairs.rows; k++)
        for (int64_t j = 0; j < m.columns; j++) {
            uint32_t bits = bits_at(kn_element(m, 2 * k + 1, j));
            bits += bits_at(kn_element(m, 2 * k, j)) / 65536;
            memcpy(kn_element(pairs, k, j), &bits, sizeof bits);
        }
    return pairs;
}

static void expect_tile(KnProduct p) {
    Answer answer = answer_to(&p);
    given("the columns of a and the rows of b are then paired, which halves K");
    p.a = kn_transposed(exact_pairs(kn_transposed(p.a), ANY_ORDER));
    p.b = padded(exact_pairs(p.b, BY_ROWS));
    kn_pair_tile(&p);
    expect_answer(answer);
}

EXAMPLE(pair_tile, "one pair of each is two terms") {
    expect_tile(
        (KnProduct){MATRIX(1, 1, NAN), MATRIX(1, 2, 1, 2), MATRIX(2, 1, 10, 100), .alpha = 1});
}

EXAMPLE(pair_tile, "alpha scales the bias too") {
    hint("bias-not-scaled");
    expect_tile((KnProduct){MATRIX(1, 1, 1000), MATRIX(1, 2, 1, 2), MATRIX(2, 1, 3, 4), 2,
                            .accumulate = true, .bias = MATRIX(1, 1, 257).data});
}

SEEDED(pair_tile, "a tile of any size") {
    int64_t n = (int64_t)KN_LANES * (case_number() % KN_TILE_VECTORS);
    n += draw_bool() ? KN_LANES : draw_int(1, KN_LANES);
    int64_t m = draw_int(1, KN_TILE_ROWS);
    expect_tile(draw_product((Plan){m, n, 2 * draw_size(), .c = BY_ROWS}));
}

// bf16_gemm

static void expect_bf16_gemm(KnProduct p, bool on_threads) {
    Answer answer = answer_to(&p);
    blur(p.a);
    blur(p.b);
    given("each element of a and b is then moved by a thousandth, which rounding undoes");
    int64_t before = live_bytes();
    (void)kn_threads_were_used();
    if (on_threads)
        kn_gemm_threads(&p, kn_bf16_gemm);
    else
        kn_bf16_gemm(&p);
    expect(on_threads || !kn_threads_were_used(), "it started threads of its own");
    expect(live_bytes() == before, "it left %lld bytes allocated",
           (long long)(live_bytes() - before));
    expect_answer(answer);
}

EXAMPLE(bf16_gemm, "the factors are rounded, but not their sum of 257") {
    expect_bf16_gemm(
        (KnProduct){MATRIX(1, 1, NAN), MATRIX(1, 3, 1, 2, 3), MATRIX(3, 1, 1, 32, 64), .alpha = 1},
        false);
}

EXAMPLE(bf16_gemm, "nor are alpha, the bias and c") {
    expect_bf16_gemm((KnProduct){MATRIX(1, 1, 257), MATRIX(1, 1, 1), MATRIX(1, 1, 2), 257,
                                 .accumulate = true, .bias = MATRIX(1, 1, 257).data},
                     false);
}

EXAMPLE(bf16_gemm, "with no terms, c is the bias") {
    hint("no-pairs-no-result");
    KnMatrix none = MATRIX(1, 1, 0);
    expect_bf16_gemm((KnProduct){MATRIX(1, 1, 7), kn_block(none, 0, 0, 1, 0),
                                 kn_block(none, 0, 0, 0, 1), 1, .bias = MATRIX(1, 1, 3).data},
                     false);
}

// Read as a float, the pair of 1 and infinity is a NaN, which any arithmetic would change.
EXAMPLE(bf16_gemm, "an infinite factor gives infinity, and with a 0 it gives NaN") {
    KnProduct p = {MATRIX(2, 1, 0, 0), MATRIX(2, 2, 1, 1, 1, 0), MATRIX(2, 1, 1, INFINITY),
                   .alpha = 1};
    show_matrix("a", p.a);
    show_matrix("b", p.b);
    kn_bf16_gemm(&p);
    expect_tensor(values_of(p.c), floats(KN_SHAPE(2, 1), INFINITY, NAN));
}

EXAMPLE(bf16_gemm, "products too large for one panel or block") {
    static const Plan plans[] = {{1, 2, 1031, .b = BY_COLUMNS},
                                 {1160, 1, 2, .a = BY_COLUMNS},
                                 {7, 2 * KN_TILE_COLUMNS + 3, 5, .b = BY_ROWS},
                                 {2, KN_TILE_COLUMNS, 514, .b = BY_COLUMNS}};
    for (size_t i = 0; i < sizeof plans / sizeof *plans; i++) {
        forget_given();
        expect_bf16_gemm(draw_product(plans[i]), false);
    }
}

EXAMPLE(bf16_gemm, "any stride of a or b may be 0") {
    for (int i = 0; i < 4; i++) {
        KnProduct p = draw_product((Plan){3, 3, 4, .a = BY_COLUMNS});
        *(int64_t *[]){&p.a.down, &p.a.across, &p.b.down, &p.b.across}[i] = 0;
        forget_given();
        Answer answer = answer_to(&p);
        kn_bf16_gemm(&p);
        expect_answer(answer);
    }
}

static KnMatrix matrix_of(const KnTensor *t) {
    return kn_matrix(kn_data(t), t->shape.size[0], t->shape.size[1], t->strides[0], t->strides[1]);
}

TORCH(bf16_gemm, "bf16_gemm", "it matches PyTorch's product of the rounded factors") {
    use_device(KN_CPU);
    KnTensor *a = torch_input("a"), *b = torch_input("b");
    KnTensor *out = unwritten(torch_tensor("out")->shape, KN_FLOAT32, NO_REPEATS);
    kn_bf16_gemm(&(KnProduct){matrix_of(out), matrix_of(a), matrix_of(b), .alpha = 1});
    expect_torch(out, "out");
}

SEEDED(bf16_gemm, "any sizes and strides, alone or as the rung below the threads") {
    use_case_threads();
    Plan plan = {
        .m = draw_int(case_number() % 8 != 7, 13), .c = ANY_ORDER, .a = ANY_ORDER, .b = ANY_ORDER};
    plan.n = case_number() % 4 == 1 ? draw_around(KN_LANES) : draw_int(case_number() % 8 != 6, 4);
    plan.k = case_number() % 4 == 2 ? draw_around(KN_LANES) : draw_int(0, 5);
    bool on_threads = draw_bool();
    expect_bf16_gemm(draw_product(plan), on_threads);
}

// bf16_matmul

static void expect_not_allowed(void) {
    expect_bool(kn_allow_bf16(false), false);
}

EXAMPLE(bf16_matmul, "rounding is off at first, and each thread has its own setting") {
    expect_bool(kn_allow_bf16(true), false);
    hint("allowed-on-every-thread");
    run_on_small_stack(expect_not_allowed);
    hint(NULL);
    expect_bool(kn_allow_bf16(false), true);
    expect_not_allowed();
}

// Checks what each term of the product came to, where a is all 256.5 and b is all 1.
static void expect_term(int64_t m, int64_t n, int64_t k, bool linear, double wanted) {
    KnTensor *a = filled(KN_SHAPE(m, k), KN_FLOAT32, 256.5);
    KnTensor *weight = filled(KN_SHAPE(n, k), KN_FLOAT32, 1);
    KnTensor *out = unwritten(KN_SHAPE(m, n), KN_FLOAT32, ROW_MAJOR);
    forget_given();
    given("%s with M = %lld, N = %lld and K = %lld, whose every term is 256.5 × 1",
          linear ? "linear" : "matmul", (long long)m, (long long)n, (long long)k);
    if (linear)
        kn_bf16_linear_cpu(out, a, weight, NULL);
    else
        kn_bf16_matmul_cpu(out, a, kn_raw_transpose(weight, 0, 1), false);
    double each_term = get(out, m * n - 1) / (double)k;
    expect_number(each_term, wanted);
}

EXAMPLE(bf16_matmul, "256.5 acts as 256 only if that is allowed and no size is small") {
    enum { L = KN_BF16_LEAST };
    for (int linear = 0; linear < 2; linear++) {
        kn_allow_bf16(false);
        expect_term(L, L, L, linear, 256.5);
        kn_allow_bf16(true);
        expect_term(L, L, L, linear, 256);
        for (int small = 0; small < 3; small++)
            expect_term(L - (small == 0), L - (small == 1), L - (small == 2), linear, 256.5);
    }
}

// Small whole numbers of this shape, and in `blurred` the same after `blur`.
static KnTensor *draw_factor(KnShape shape, KnTensor **blurred) {
    int last = shape.ndim - 1;
    KnMatrix m = draw_matrix(elements(shape) / shape.size[last], shape.size[last], BY_ROWS);
    KnTensor *whole = kn_raw_reshape(values_of(m), shape);
    blur(m);
    *blurred = kn_raw_reshape(values_of(m), shape);
    return whole;
}

// In one case of five the kernel may round, and is then the only one to see blurred factors.
SEEDED(bf16_matmul, "both kernels agree with the plain ones on the rounded factors") {
    use_device(KN_CPU);
    bool rounds = case_number() % 5 == 4, linear = case_number() % 2, accumulate = draw_bool();
    int64_t least = rounds ? KN_BF16_LEAST : 1, m = least + draw_int(0, 1),
            n = least + draw_int(0, 2);
    int64_t k = least + draw_int(0, 1), count = draw_int(1, 2);
    kn_allow_bf16(rounds || draw_bool());
    KnTensor *a[2], *b[2];
    a[0] = shown("a", draw_factor(linear ? KN_SHAPE(m, k) : KN_SHAPE(count, m, k), &a[1]));
    b[0] = shown("b", draw_factor(linear ? KN_SHAPE(n, k) : KN_SHAPE(count, k, n), &b[1]));
    KnTensor *bias = draw_tensor(.shape = KN_SHAPE(n));
    KnTensor *out = writable(draw_tensor(.shape = linear ? KN_SHAPE(m, n) : KN_SHAPE(count, m, n),
                                         .layout = linear ? ROW_MAJOR : NO_REPEATS));
    given("accumulate = %d, and the factors are moved by a thousandth", accumulate);
    Twins twins = {RESULTS(out), .tolerance = CLOSE, .must_share = rounds && m >= n,
                   .must_tidy = true};
    while (next_twin(&twins, SITE(linear ? "kn_bf16_linear_cpu" : "kn_bf16_matmul_cpu"))) {
        int blurred = twins.fast || !rounds;
        if (linear)
            (twins.fast ? kn_bf16_linear_cpu : kn_linear_cpu)(out, a[blurred], b[blurred], bias);
        else
            (twins.fast ? kn_bf16_matmul_cpu : kn_matmul_cpu)(out, a[blurred], b[blurred],
                                                              accumulate);
    }
}
