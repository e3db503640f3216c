/// The backward pass: from one tensor, through the graph, to every leaf.
#pragma once

#include "graph.h"

// Exercise: unbroadcast

/// Undoes broadcasting for a gradient: sums `grad` over every dimension that a tensor of `shape`
/// was repeated along. The result has `shape`. If `grad` has it already, the result is `grad`.
///
/// Fails unless `shape` expands to grad's shape.
KnTensor *kn_unbroadcast(KnTensor *grad, KnShape shape);

// Exercise: accumulate

/// Adds `grad` to *total, which is NULL (for zero) or as an earlier call left it, with grad's
/// shape. A first total is retained, row-major, and the only user of its storage.
///
/// A later gradient is added in place. A first one is copied, unless nobody else can see it: if it
/// is contiguous, fills its storage, and it and its storage have one reference each (the caller's
/// and its own), it becomes the total as it is.
void kn_accumulate(KnTensor **total, KnTensor *grad);

// Exercise: recycle

/// For a rule: contiguous room of the shape of `saved`, which is float32 and comes from kn_saved.
/// If nobody else can see `saved`, by kn_accumulate's test, the result is `saved` itself, which the
/// node was about to free. Otherwise it is a new tensor, with any contents, on the same device.
/// Where kn_launches_overlap, which is on a GPU, it may always be a new one.
///
/// So a rule may write an element of the result only when it has finished with that one of `saved`.
KnTensor *kn_recycle(KnTensor *saved);

// Exercise: backward

/// Adds to the `grad` of every leaf behind `root` its gradient, given that root's is `grad`. Like
/// root.backward(grad). `root` may be a leaf itself.
///
///   - Each node's rule runs once, when the gradients from all its users have been added up. A node
///     that received only NULLs is skipped, and a leaf that received only NULLs keeps its `grad`.
///   - What a rule returns is unbroadcast to the input's shape, and ignored if it is not needed.
///   - Memory goes as the pass proceeds: before the next rule runs, a node has let go of its saved
///     tensors and its gradient, and the rule's temporaries are freed.
///   - A gradient that a rule has just made reaches a leaf with no `grad` yet without being copied.
///   - The gradient of the root, or of a node with one user, reaches its rule just as it came:
///     nothing will be added to it, so it is not copied even if it is shared or a view.
///   - There is no recursion, and the time is linear in the size of the graph.
///   - Recording is off during the pass, and as it was afterwards. A rule may turn it on and run a
///     backward pass of its own, over a graph of its own.
///
/// Fails unless root requires a gradient and `grad` is float32 of root's shape.
void kn_backward_with(KnTensor *root, KnTensor *grad);

/// kn_backward_with a gradient of 1. Like loss.backward(). Fails unless `loss` has one element.
void kn_backward(KnTensor *loss);
