/// The current case of a TORCH test: PyTorch's float64 results, which a module's expected.py
/// wrote to its expected.json. A case's numbers, lists and text are shown with a failure,
/// except those whose names start with "out".
#pragma once

#include "expect.h"

/// Whether the case has this field, and it is not None.
bool torch_has(const char *name);

/// An input, which is also shown: float32 if PyTorch's was any float, and NULL for None. Asking
/// twice makes two tensors.
KnTensor *torch_input(const char *name);

/// A tensor that is not shown, and is always row-major.
KnTensor *torch_tensor(const char *name);

double torch_number(const char *name);

/// An int or a bool.
int torch_int(const char *name);

const char *torch_text(const char *name);

/// A list of ints.
KnShape torch_shape(const char *name);

/// A list of ints, or None for KN_ALL_DIMS.
KnDims torch_dims(const char *name);

#define expect_torch(got, name) expect_tensor(got, torch_tensor(name))
