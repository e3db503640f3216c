/// The call that each op of ops.json stands for.
#pragma once

#include "tensor.h"

/// `x` has the inputs that ops.json lists.
typedef KnTensor *Op(KnTensor *const *x);

/// Fails if there is none.
Op *op_named(const char *name);
