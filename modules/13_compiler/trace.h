/// Between eager mode and the IR (runtime/ir.h), in both directions.
///
/// Wherever a program takes `inputs`, there is at least one, all are on one device, and each has
/// the dtype, shape and strides that its KN_IR_INPUT says. Its offset may be any.
#pragma once

#include "ir.h"
#include "layers.h"

// Exercise: interpret

/// The value of one instruction other than KN_IR_INPUT, given values[v] for each v in its args.
/// A view shares its argument's storage. Any other result is a new row-major tensor on `device`,
/// filled by one launch.
KnTensor *kn_ir_evaluate(const KnInstruction *instruction, KnTensor *const *values,
                         KnDevice device);

/// Evaluates every instruction in the order of the list, whatever the schedule says, and sets
/// outputs[i] to the tensor of output i, or to NULL for KN_IR_NONE. It records no gradients, and
/// all that it makes belongs to the caller's scope.
void kn_interpret(const KnIr *ir, KnTensors inputs, KnTensor **outputs);

// Exercise: trace

/// A tensor for f to run on in t's place: zeros of t's dtype, shape, strides and device, at offset
/// 0 of a storage of their own. It is a leaf if kn_needs_grad(t).
KnTensor *kn_stand_in(const KnTensor *t);

/// A program whose one output is f(inputs, context), for any inputs laid out like these.
///
/// It runs f once, on stand-ins, and watches its launches. The program is right even if two of
/// these inputs share a storage and two later ones do not. If `differentiable` is not NULL, it
/// receives whether f's result required a gradient. Only the program is left alive.
///
/// f may take any views, overwrite the whole of a tensor that it made, and launch fill, copy, cast,
/// map, zip, compare, where, reduce, matmul (accumulating too), linear, activation and
/// activation_backward. A linear becomes a matmul and, with a bias, an add.
/// A fill with -0 becomes the constant 0, and a fill of bools becomes 0 or 1.
///
/// Whatever a program could not repeat is refused. It fails if f
///   - launches another kernel, which the message names;
///   - reads or returns a tensor that neither views an input nor was written by its own launches,
///     such as a weight in `context`, with "input" in the message;
///   - writes to an input, to a tensor that outlives it, or to one that is not a whole storage in
///     row-major order;
///   - reaches elements without a launch, as kn_item does: kn_device_copies shows it;
///   - draws from the default generator;
///   - has a tensor that is neither float32 nor bool, as kn_ir_add does.
///
/// After a failure, f's own too, and kn_scope_unwind, no observer is left watching.
KnIr *kn_trace(KnFunction *f, KnTensors inputs, void *context, bool *differentiable);

// Exercise: trace_backward

/// A program for f's gradients, traced from the ops' own rules. The last of `inputs` is not passed
/// to f: it is the gradient of f's result. There is an output for each of the others: its gradient,
/// or KN_IR_NONE if it needs none or backward gives it none.
///
/// Recording is on when it is called, and f's result requires a gradient. The inputs get no `grad`.
/// It fails as kn_trace does, for the launches of the backward pass too.
KnIr *kn_trace_backward(KnFunction *f, KnTensors inputs, void *context);
