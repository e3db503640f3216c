/// Programs for the tests, written by hand or drawn.
#pragma once

#include "compiler.h"
#include "gradients.h"

enum { MOST_INPUTS = 32, MOST_OUTPUTS = 128 };

/// A program, and tensors to run it on.
typedef struct {
    KnIr *ir;
    KnTensor *inputs[MOST_INPUTS];
    int n_inputs;
} Program;

Program *new_program(void);
KnTensors inputs_of(const Program *p);

/// Each appends an instruction and returns its number.
int input(Program *p, KnTensor *t);
int constant(Program *p, KnShape shape, float value);
int map(Program *p, KnMapOp op, int x, float number);
int zip(Program *p, KnZipOp op, int a, int b);
int compare(Program *p, KnCompareOp op, int a, int b);
int where(Program *p, int condition, int a, int b);
int activation(Program *p, KnActivation id, int x);
int cast(Program *p, int x, KnDType dtype);
int transposed(Program *p, int matrix);
int row(Program *p, int matrix, int64_t index);
int column_sums(Program *p, int matrix);
int product(Program *p, int a, int b);
int reduce(Program *p, KnReduceOp op, int x, KnShape shape);
int by_row(Program *p, KnReduceOp op, int x); ///< over the last dimension
int by_column(Program *p, int x);             ///< a sum over all the others
int expanded(Program *p, int x, KnShape shape);

/// Appends inputs, `count` steps of arithmetic with repeats, constants and dead ends, and outputs.
void draw_instructions(Program *p, int64_t rows, int64_t columns, int count);
Program *draw_program(void);

/// Likewise, with reductions of the rows and columns of `frame`, and no dead instructions.
void draw_row_instructions(Program *p, KnShape frame, int count);
Program *draw_row_program(void);

/// Adds the program's text to what a failure shows.
void show_program(const char *title, const KnIr *ir);

/// The tensor of value v, given those of the values before it.
KnTensor *tensor_for(const Program *p, int v, KnTensor *const *values);

typedef struct {
    int count;
    KnTensor *at[MOST_OUTPUTS];
} Outputs;

/// Checks that args come before their users, and runs kn_interpret.
Outputs interpreted(const KnIr *ir, KnTensors inputs);
void expect_outputs(Outputs got, Outputs want);
void emit_outputs(Outputs outputs);

int count_kind(const KnIr *ir, KnIrKind kind);
int count_loops(const KnIr *ir);

/// Has libraries built quickly, in this test's own folder.
void use_scratch_cache(void);

/// The launches of any kernel since count_launches, until stop_counting returns them.
void count_launches(void);
int stop_counting(void);
