// Products for the tests of the GPU's ladder. Their elements are small whole numbers, so every
// order of addition gives the same floats.
#pragma once

#include "cuda_twins.h"
#include "mma_gemm.h"

/// The first two have no gaps. ALIGNED is either of them with gaps, in runs that start at multiples
/// of 16 bytes. ANY_ORDER may also be scattered or, for an input, expanded.
typedef enum { BY_ROWS, BY_COLUMNS, ALIGNED, ANY_ORDER } Order;

typedef enum { ALL_FLOAT32, ANY_TYPES, BF16_OPERANDS } Types;

typedef struct {
    int64_t m, n, k;
    Order a, b, c;
    KnShape batch;
    bool bias, accumulate;
    Types types;
} Plan;

/// These sizes, with all else drawn. Now and then there is a batch of up to four.
Plan draw_plan(int64_t m, int64_t n, int64_t k);

/// From 1 to a little over twice `unit`, and often at or next to a multiple of it.
int64_t draw_near(int64_t unit);

/// A tensor (batch..., rows, columns) on the CPU.
KnTensor *drawn_matrices(KnShape batch, int64_t rows, int64_t columns, Order order);

typedef struct {
    KnTensor *out, *a, *b, *bias;
    bool accumulate;
    Types types;
} Problem;

Problem problem_for(Plan plan);

/// [[1, 2], [3, 4]] times [[5, 6], [7, 8]], into a c that holds NaN.
Problem two_by_two(void);

typedef struct {
    int64_t bytes, narrow; ///< `narrow` counts the reads of less than 16 bytes
    int64_t span; ///< in floats, of the first reads by the threads of the first block's first warp
} Reads;

/// What the emulator saw of one run.
typedef struct {
    bool seen; ///< false on a GPU, or without the sanitizers: then ignore the rest
    int64_t launches, blocks, shuffles, shared_bytes_read;
    int64_t overlaps; ///< times that a block both read and wrote shared memory between two barriers
    Reads a, b;
} Traffic;

/// Checks `rung` as a twin of the CPU's kernel.
Traffic expect_rung(KnCudaMultiply *rung, Problem problem);

typedef void Matmul(KnTensor *out, const KnTensor *a, const KnTensor *b, bool accumulate);
typedef void Linear(KnTensor *out, const KnTensor *x, const KnTensor *weight, const KnTensor *bias);

/// Likewise for the table's two entries, with as much of the plan as they can take.
void expect_matmul(Matmul *matmul, Plan plan);
void expect_linear(Linear *linear, Plan plan);
