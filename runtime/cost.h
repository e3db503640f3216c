/// What a launch costs, and how a kernel that module 11 has never heard of gets counted:
///
///     static KnCost dot_cost(const KnLaunch *launch, KnCost usual) {
///         usual.flops = 2 * kn_numel(kn_tensor_argument(launch, "a")->shape);
///         return usual;
///     }
///
///     kn_register_cost("dot", dot_cost);   // any time before the launch
///
/// Like torch.utils.flop_counter.register_flop_formula. Safe to call from any thread.
#pragma once

#include <stdint.h>

#include "launch.h"

typedef struct {
    int64_t flops; ///< a multiplication and an addition are two, in any dtype
    int64_t bytes; ///< to and from memory
} KnCost;

/// The cost of `launch`, given what module 11's own rules make of it.
typedef KnCost KnCostFormula(const KnLaunch *launch, KnCost usual);

enum { KN_MAX_COST_FORMULAS = 256 };

/// Sets the formula for a kernel, whose name is a string literal, in place of any before it. NULL
/// leaves it with none. Fails past KN_MAX_COST_FORMULAS kernels.
void kn_register_cost(const char *kernel, KnCostFormula *formula);

/// The kernel's formula, or NULL.
KnCostFormula *kn_registered_cost(const char *kernel);
