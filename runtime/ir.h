/// The intermediate representation (IR) that module 13 traces, rewrites and turns into C: a list of
/// instructions, each of which makes one value from earlier ones. A value is known by the number of
/// its instruction, and never changes.
///
///     KnIr *ir = kn_ir_new();
///     int x = kn_ir_add(ir, (KnInstruction){KN_IR_INPUT, .shape = KN_SHAPE(3), .strides = {1}});
///     int y = kn_ir_add(ir, (KnInstruction){KN_IR_MAP, KN_EXP, 1, {x}, .shape = KN_SHAPE(3)});
///     kn_ir_output(ir, y);
///     puts(kn_ir_text(ir)->text);
#pragma once

#include "dtype.h"
#include "error.h"
#include "launch.h"
#include "object.h"
#include "shape.h"
#include "string_builder.h"

/// From KN_IR_MATMUL on, an instruction is the kernel of that name: `variant` is the kernel's enum,
/// if it has one, and `args` are the tensors that it reads, in order.
typedef enum {
    KN_IR_INPUT,    ///< the program's input number `variant`, which has these `strides`
    KN_IR_CONSTANT, ///< every element is `scalar`: 0 or 1 for a bool, and never -0
    KN_IR_VIEW,     ///< args[0]'s memory under `strides`, from `offset` after its first element
    KN_IR_MATMUL,   ///< does not accumulate
    KN_IR_REDUCE,
    // The rest are elementwise.
    KN_IR_COPY, ///< the copy kernel, or the cast kernel if the dtype changes
    KN_IR_MAP,  ///< with `scalar`
    KN_IR_ZIP,
    KN_IR_COMPARE,
    KN_IR_WHERE,
    KN_IR_ACTIVATION,
    KN_IR_ACTIVATION_BACKWARD,
} KnIrKind;

/// A field that the kind does not use is 0.
typedef struct {
    KnIrKind kind;
    int variant;
    int n_args;
    int args[3];
    float scalar;
    KnDType dtype; ///< float32 or bool
    KnShape shape;
    int64_t strides[KN_MAX_DIMS]; ///< row-major, except in an input or a view
    int64_t offset;

    // The schedule. Stages run in increasing order, from 0.
    int stage;
    bool stored; ///< the value gets a tensor; otherwise it exists only inside loops

    // The stretch exercises' part of the schedule, which the core leaves at 0.
    KnShape frame; ///< unless KN_SCALAR, the value is in a row loop over this shape (row_loops.h)
    bool in_arena; ///< its tensor starts `place` bytes into the arena (buffers.h)
    int64_t place;
} KnInstruction;

enum {
    KN_IR_NONE = -1,     ///< an output that is absent: the gradient of an input that gets none
    KN_IR_LIMIT = 10000, ///< instructions in one program
};

/// A counted object. Passes change it in place.
typedef struct {
    KnObject object;
    int count;
    KnInstruction *at;
    int n_outputs;
    int *outputs;
    int64_t arena_bytes;
} KnIr;

KnIr *kn_ir_new(void);

/// Appends the instruction, which may move ir->at, and returns its number. It is stored, in a stage
/// of its own, and gets row-major strides unless it is an input or a view.
///
/// Fails past KN_IR_LIMIT, or for a dtype other than float32 and bool, which it names.
int kn_ir_add(KnIr *ir, KnInstruction instruction);

/// Appends a value, or KN_IR_NONE, to the outputs.
void kn_ir_output(KnIr *ir, int value);

bool kn_ir_is_elementwise(const KnInstruction *instruction);

/// Whether its op_ function (kn_ir_prelude) holds an exp or a log: dozens of steps, each of which
/// waits for the one before.
bool kn_ir_is_slow(const KnInstruction *instruction);

/// Whether one loop computes both values: they are elementwise, with the same stage and shape, and
/// have no frame.
bool kn_ir_same_loop(const KnIr *ir, int a, int b);

/// Whether the value is the first of its loop. A loop is known by that value's number.
bool kn_ir_starts_loop(const KnIr *ir, int value);

/// The same two questions for a row loop, whose values are those with one stage and one frame.
bool kn_ir_same_row_loop(const KnIr *ir, int a, int b);
bool kn_ir_starts_row_loop(const KnIr *ir, int value);

/// "matmul", "exp", "gelu_backward".
const char *kn_ir_name(const KnInstruction *instruction);

/// One line for each instruction, and one for the outputs.
KnString *kn_ir_text(const KnIr *ir);

/// Appends the C that generated code starts with. It needs no header, and defines
///
///     float from_bits(unsigned bits)   the float with these bits
///     float op_NAME(float, ...)        one element of each elementwise instruction
///     int to_rank(float x)             an int that sorts as x does, with NaN above everything
///     float from_rank(int rank)        and back
///
/// NAME is kn_ir_name's. The parameters are the instruction's args and then, for every KN_IR_MAP,
/// its scalar. A bool is 0 or 1. All but a pow with an unusual exponent can be vectorised.
void kn_ir_prelude(KnString *code);

/// A generated loop. data[v] is the address of the first element of value v, for each value that
/// the loop loads or stores.
typedef void KnLoop(void *const *data);

/// Runs the loop or row loop that starts at `first`, as a launch of a kernel called "fused".
/// values[v] is the tensor of value v, or NULL if it has none; those that the loop stores are
/// allocated already.
void kn_ir_launch(const KnIr *ir, int first, KnLoop *loop, KnTensor *const *values);
