/// What both halves of the module ask of an op: one node, and one saved tensor.
#pragma once

#include "activations.h"
#include "gradients.h"
#include "measures.h"

/// `out` is row-major, and its node leads straight to the leaf x and saves `saved` and no more.
static inline void expect_one_node(const KnTensor *out, const KnTensor *x, const KnTensor *saved) {
    expect(out->node, "the result has no node: was it recorded?");
    expect(out->storage != x->storage && is_row_major(out),
           "the result should be row-major, on a storage of its own");
    expect(out->node->inputs[0].leaf == x, "the op records several nodes, and should record one");
    int kept = 0;
    for (int i = 0; i < out->node->n_saved; i++) {
        const KnTensor *t = kn_saved(out->node, i);
        expect(!t || t->storage == saved->storage, "the node should save %s and nothing else",
               saved == x ? "x" : "the output");
        kept += t != NULL;
    }
    expect(kept > 0, "the node saves nothing for its rule");
}

/// Backward fails once `out`, which its node saves, has been written to.
static inline void expect_overwrite_noticed(KnTensor *out) {
    KnTensor *ones = filled(out->shape, KN_FLOAT32, 1);
    given("out is the op's result, and kn_copy overwrites it before the backward pass");
    kn_copy(out, ones);
    expect_failure(kn_backward_with(out, ones), "");
}
