/// The graph that ops build as they run. Every differentiable op, in this module and all the later
/// ones, ends by recording itself:
///
///     KnTensor *out = ...;   // computed with raw ops or a launcher
///     return kn_record(out, (KnRecord){.name = "cube", .backward = kn_cube_backward,
///                                      .inputs = KN_TENSORS(x), .saved = KN_TENSORS(x)});
#pragma once

#include "kernels.h"

/// An op's backward rule. From `grad`, the gradient of the op's output, it sets grads[i] to the
/// gradient of input i.
///
/// `grad` has the output's shape and any strides. It is borrowed and may be shared, so the rule
/// must not write to it. Each grads[i] starts as NULL, which means zero. It may be set to `grad`
/// itself or to a view, and may keep a shape that the input was broadcast to. The rule runs in a
/// scope of its own, with recording off, so it may use the differentiable ops too.
typedef void KnBackward(const KnNode *node, KnTensor *grad, KnTensor **grads);

/// Where the gradient of one input goes. If the input requires none, both pointers are NULL.
typedef struct {
    KnNode *node;   ///< retained: the node of the op that made the input, or NULL
    KnTensor *leaf; ///< retained: the input itself if it is a leaf, or NULL
    KnShape shape;  ///< the input's, unless the input is NULL
} KnEdge;

typedef struct {
    KnTensor *tensor; ///< retained: an alias of the tensor that was saved, or NULL
    int64_t version;  ///< of its storage, at the time
} KnSaved;

struct KnNode {
    KnObject object;
    const char *name;
    KnBackward *backward;
    int n_inputs;
    KnEdge *inputs;
    int n_saved;
    KnSaved *saved;
    void *args;    ///< the node's own copy of the op's settings
    void *context; ///< retained, or NULL

    // For kn_backward_with, to use as it sees fit. They are 0 and NULL between backward passes.
    int pending;
    KnTensor *grad;
    KnNode *next;
};

/// Any variable, to be copied into the node: `.args = KN_ARGS(dim)` in the op, and
/// `const int *dim = node->args` in its rule. For several values, use a struct.
typedef struct {
    const void *data;
    size_t bytes;
} KnArgs;

#define KN_ARGS(variable) ((KnArgs){&(variable), sizeof(variable)})

/// What an op says about itself. The last three may be left out.
typedef struct {
    const char *name; ///< a string literal
    KnBackward *backward;
    KnTensors inputs; ///< an entry may be NULL, for an argument that is absent
    KnTensors saved;  ///< the tensors that the rule reads; an entry may be NULL, or the output
    KnArgs args;
    void *context; ///< a counted object that the rule needs
} KnRecord;

// Exercise: modes

/// Turns recording on or off for this thread, and returns what it was. It starts on. Like
/// torch.set_grad_enabled.
bool kn_set_grad_enabled(bool enabled);

bool kn_is_grad_enabled(void);

/// Whether an op should prepare for t's gradient: recording is on, and t is not NULL and requires
/// one.
bool kn_needs_grad(const KnTensor *t);

/// Makes t a leaf, or freezes it, and returns it. Like Tensor.requires_grad_.
///
/// Fails if t has a node, or if it is to require a gradient and is not float32.
KnTensor *kn_set_requires_grad(KnTensor *t, bool requires_grad);

/// A view of t that no gradient flows through. Like Tensor.detach.
KnTensor *kn_detach(const KnTensor *t);

// Exercise: record

/// Returns `out`, a new tensor that an op has just computed. If any input needs a gradient, `out`
/// first gets a node with all that the record says, and then requires a gradient itself.
///
/// The node keeps nothing alive but what its fields list, and its destructor lets go of all that.
/// In particular it does not keep an input's elements unless the input is a leaf or is saved.
KnTensor *kn_record(KnTensor *out, KnRecord record);

/// For a rule: whether anything waits for the gradient of input number `input`.
bool kn_input_needs_grad(const KnNode *node, int input);

/// For a rule: saved tensor number `i`, or NULL if that entry was NULL.
///
/// Fails, naming the node, if the saved tensors have been released, or if this one's storage has
/// been written since it was saved: either way the gradient would be wrong.
KnTensor *kn_saved(const KnNode *node, int i);

/// Releases the node's saved tensors, and leaves n_saved 0. It may be called again.
void kn_release_saved(KnNode *node);
