/// Stretch: the pipeline with row loops and buffer planning in it.
///
///     KnTensor *y = kn_call(kn_compile_fused(softmax, NULL), KN_TENSORS(x));   // one launch
#pragma once

#include "buffers.h"
#include "compile.h"
#include "row_code.h"

// Exercise: compile_fused

/// Does what kn_optimize does, then bypasses broadcasts, removes dead code, fuses rows and plans
/// the buffers. Unless `log` is NULL, it prints there kn_ir_text of the result, and what
/// kn_generate_c and kn_generate_rows append. It may print more, so it may give kn_optimize either
/// `log` or NULL.
void kn_optimize_fused(KnIr *ir, FILE *log);

/// kn_build, with the row loops in `loops` too. They take one more kn_jit_load, or none if there
/// are none. Fails as kn_build does.
KnProgram *kn_build_fused(KnIr *ir);

/// kn_compile, with these two and kn_run_planned as its steps.
///
/// Take a softmax, a layer norm or an RMS norm that is written from elementwise ops and reductions
/// of the last dimension with `keepdim`, on an x of two rows or more, within the limits of
/// row_loops.h. Let x, and any weight and bias, be inputs that it uses as they are. Its forward
/// pass is then one launch, and its backward pass has one launch that touches a tensor of x's size.
/// Each makes just one tensor of that size.
KnCompiled *kn_compile_fused(KnFunction *f, void *context);
