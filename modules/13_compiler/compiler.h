/// Module 13: a compiler for functions of tensors. The chapter is book/13_compiler.md.
///
///     KnCompiled *compiled = kn_compile(f, NULL);
///     compiled->log = stdout;                             // to see the IR and the C
///     KnTensor *y = kn_call(compiled, KN_TENSORS(x, w));  // f(x, w), with its gradients
///
/// The IR is in runtime/ir.h, and the step that builds and loads C is in runtime/jit.h.
#pragma once

#include "trace.h"

#include "passes.h"

#include "codegen.h"

#include "compile.h"

#include "buffers.h"

#include "row_loops.h"

#include "row_code.h"

#include "fused.h"
