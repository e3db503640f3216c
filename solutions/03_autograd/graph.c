#include "graph.h"

static _Thread_local bool grad_enabled = true;

bool kn_set_grad_enabled(bool enabled) {
    bool before = grad_enabled;
    grad_enabled = enabled;
    return before;
}

bool kn_is_grad_enabled(void) {
    return grad_enabled;
}

bool kn_needs_grad(const KnTensor *t) {
    return grad_enabled && t && t->requires_grad;
}

KnTensor *kn_set_requires_grad(KnTensor *t, bool requires_grad) {
    kn_require(!t->node, "requires_grad", "the tensor is the result of %s: detach it first",
               t->node->name);
    if (requires_grad)
        kn_require_dtype("requires_grad", "the tensor", t->dtype, KN_FLOAT32);
    t->requires_grad = requires_grad;
    return t;
}

KnTensor *kn_detach(const KnTensor *t) {
    return kn_alias(t);
}

static void destroy_node(void *object) {
    KnNode *node = object;
    for (int i = 0; i < node->n_inputs; i++) {
        kn_release(node->inputs[i].node);
        kn_release(node->inputs[i].leaf);
    }
    kn_release_saved(node);
    kn_release(node->context);
    kn_free(node->args);
}

static KnEdge edge_to(KnTensor *input) {
    if (!input)
        return (KnEdge){0};
    bool is_leaf = input->requires_grad && !input->node;
    return (KnEdge){kn_retain(input->node), is_leaf ? kn_retain(input) : NULL, input->shape};
}

// An alias has no node. Saving the output itself would make it and its node hold each other.
static KnSaved save(const KnTensor *t) {
    return t ? (KnSaved){kn_retain(kn_alias(t)), t->storage->version} : (KnSaved){0};
}

// The edges and the saved tensors follow the node in the same allocation. Walking a deep graph
// then fetches one block from memory for each node, and not three.
static KnNode *new_node(KnRecord record) {
    size_t lists = record.inputs.count * sizeof(KnEdge) + record.saved.count * sizeof(KnSaved);
    KnNode *node = kn_object_new(sizeof *node + lists, destroy_node);
    node->name = record.name;
    node->backward = record.backward;
    node->n_inputs = record.inputs.count;
    node->inputs = (KnEdge *)(node + 1);
    for (int i = 0; i < node->n_inputs; i++)
        node->inputs[i] = edge_to(record.inputs.at[i]);
    node->n_saved = record.saved.count;
    node->saved = (KnSaved *)(node->inputs + node->n_inputs);
    for (int i = 0; i < node->n_saved; i++)
        node->saved[i] = save(record.saved.at[i]);
    node->args = kn_memdup(record.args.data, record.args.bytes);
    node->context = kn_retain(record.context);
    return node;
}

KnTensor *kn_record(KnTensor *out, KnRecord record) {
    bool needed = false;
    for (int i = 0; i < record.inputs.count; i++)
        needed |= kn_needs_grad(record.inputs.at[i]);
    if (!needed)
        return out;
    KnScope scope = kn_scope_open(); // so that the node is the only owner of its aliases
    out->node = kn_retain(new_node(record));
    out->requires_grad = true;
    kn_scope_close(scope);
    return out;
}

bool kn_input_needs_grad(const KnNode *node, int input) {
    return node->inputs[input].node || node->inputs[input].leaf;
}

KnTensor *kn_saved(const KnNode *node, int i) {
    kn_require(i < node->n_saved, node->name,
               "saved tensor %d is gone: a graph can be used for one backward pass only", i);
    KnSaved saved = node->saved[i];
    kn_require(!saved.tensor || saved.tensor->storage->version == saved.version, node->name,
               "a tensor of shape %s was written between the forward and backward passes",
               kn_shape_text(saved.tensor->shape).text);
    return saved.tensor;
}

void kn_release_saved(KnNode *node) {
    while (node->n_saved > 0)
        kn_release(node->saved[--node->n_saved].tensor);
}
