// Products on plain memory for the tests of the ladder. Their elements are small whole numbers, so
// every order of addition gives the same floats.
#pragma once

#include "acceleration.h"
#include "twins.h"

typedef enum { BY_ROWS, BY_COLUMNS, SCATTERED, ANY_ORDER } Order;

/// A row-major matrix in a block of just its size: MATRIX(2, 2, 1, 2, 3, 4).
#define MATRIX(rows, columns, ...) listed_matrix(rows, columns, (const float[]){__VA_ARGS__})
KnMatrix listed_matrix(int64_t rows, int64_t columns, const float *values);

/// Often with gaps, which hold NaN. Its block ends with its last element.
KnMatrix draw_matrix(int64_t rows, int64_t columns, Order order);

/// The same values, in rows of whole vectors.
KnMatrix padded(KnMatrix m);

/// A row-major tensor of m's values.
KnTensor *values_of(KnMatrix m);

/// From 1 to a little over twice `unit`, and often at or next to a multiple of it.
int64_t draw_around(int64_t unit);

typedef struct {
    int64_t m, n, k;
    Order c, a, b;
} Plan;

/// With a drawn alpha, `accumulate` and bias. Unless it accumulates, c holds NaN.
KnProduct draw_product(Plan plan);

void show_matrix(const char *name, KnMatrix m);

/// What c's block must hold after a product: its gaps too.
typedef struct {
    KnMatrix c;
    float *wanted;
} Answer;

/// Shows the product, and works out its answer from the definition.
Answer answer_to(const KnProduct *p);

#define expect_answer(answer) check_answer(SITE(NULL), answer)
void check_answer(Site site, Answer answer);

/// A KnMultiply that adds up each element from its definition.
void by_definition(const KnProduct *p);

/// Whether they are the same elements of the same memory.
bool same_view(KnMatrix a, KnMatrix b);

/// expect_twins, for a kn_faster_NAME_cpu.
#define expect_faster(twins, name, ...)                                                            \
    for ((twins).must_tidy = true; next_twin(&(twins), SITE("kn_faster_" #name "_cpu"));)          \
    ((twins).fast ? kn_faster_##name##_cpu : kn_##name##_cpu)(__VA_ARGS__)
