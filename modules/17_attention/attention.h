/// Module 17: attention, by which each token gathers from the others. The chapter is
/// book/17_attention.md.
///
///     KnModule *layer = kn_self_attention_new(128, 4, (KnSelfAttentionOptions){.causal = true});
///     KnTensor *y = kn_forward(layer, x);   // (B, T, 128) to (B, T, 128)
///
/// The ops and kernels share these shapes. All are float32 but the mask:
///
///     q       (B, H,   Tq, D)     queries: B sequences, H heads, Tq tokens
///     k       (B, Hkv, Tk, D)     keys
///     v       (B, Hkv, Tk, Dv)    values
///     out     (B, H,   Tq, Dv)
///     mask    NULL, or bool that expands to (B, H, Tq, Tk): true where a query may see a key
///
///   - B, Tq and Tk may be 0, and the other sizes are at least 1.
///   - H is a multiple of Hkv, and query head h uses key and value head h / (H / Hkv).
///   - A query sees a key only if the mask, `causal` and `window` all allow it. A hidden key has a
///     weight of exactly 0, so no bit of that query's result depends on it or on its value.
///   - A query that sees no key has weights, a result and a gradient of zeros.
///   - All this is promised for finite elements, hidden ones too, and scores within ±1e30. For
///     gradients, each value's dot product with each row of the result's gradient is within it too.
///
/// The rules at the top of layers.h hold, except that an op made of other ops records their nodes.
#pragma once

#include "masks.h"

#include "dot_product.h"

#include "flash_kernels.h"

#include "flash.h"

#include "self_attention.h"

#include "latent.h"

#include "block_sparse.h"

#include "delta_rule.h"

#include "short_conv.h"

#include "delta_attention.h"
