#include "backward.h"

KnTensor *kn_unbroadcast(KnTensor *grad, KnShape shape) {
    if (kn_shape_equal(grad->shape, shape))
        return grad;
    kn_require(kn_shape_equal(kn_broadcast_shapes("backward", shape, grad->shape), grad->shape),
               "backward", "got a gradient of shape %s for an input of shape %s",
               kn_shape_text(grad->shape).text, kn_shape_text(shape).text);
    int added = grad->shape.ndim - shape.ndim;
    KnDims repeated = {0};
    for (int d = 0; d < grad->shape.ndim; d++)
        if (d < added || shape.size[d - added] == 1)
            repeated.at[repeated.count++] = d;
    return kn_raw_reshape(kn_raw_reduce(KN_SUM, grad, repeated, true), shape);
}

static bool is_unshared(const KnTensor *t) {
    return kn_references(t) == 1 && kn_references(t->storage) == 1 && kn_is_contiguous(t) &&
           t->storage->bytes == kn_numel(t->shape) * kn_dtype_size(t->dtype);
}

void kn_accumulate(KnTensor **total, KnTensor *grad) {
    KnScope scope = kn_scope_open();
    if (*total)
        kn_launch_zip(KN_ADD, *total, *total, grad);
    else
        *total = kn_retain(is_unshared(grad) ? grad : kn_raw_clone(grad));
    kn_scope_close(scope);
}

// A launch that writes over `saved` must wait for those that read it, and so cannot overlap them.
KnTensor *kn_recycle(KnTensor *saved) {
    return is_unshared(saved) && !kn_launches_overlap(saved->device) ? saved : kn_empty_like(saved);
}

// Nodes that wait their turn, linked through `next`.
static void push(KnNode **stack, KnNode *node) {
    node->next = *stack;
    *stack = node;
}

static KnNode *pop(KnNode **stack) {
    KnNode *node = *stack;
    *stack = node->next;
    node->next = NULL;
    return node;
}

// Sets each node's `pending` to the number of edges that lead to it from behind `root`.
static void count_users(KnNode *root) {
    for (KnNode *unvisited = root; unvisited;) {
        KnNode *node = pop(&unvisited);
        for (int i = 0; i < node->n_inputs; i++) {
            KnNode *input = node->inputs[i].node;
            if (input && input->pending++ == 0)
                push(&unvisited, input);
        }
    }
}

// Leaves in `grads` a retained gradient or NULL for each input, and nothing else alive: a gradient
// that the rule made then has one reference, and kn_accumulate can adopt it.
static void run_rule(KnNode *node, KnTensor **grads) {
    KnScope scope = kn_scope_open();
    if (node->grad)
        node->backward(node, node->grad, grads);
    for (int i = 0; i < node->n_inputs; i++) {
        bool wanted = grads[i] && kn_input_needs_grad(node, i);
        grads[i] = wanted ? kn_retain(kn_unbroadcast(grads[i], node->inputs[i].shape)) : NULL;
    }
    kn_scope_close(scope);
    kn_release(node->grad);
    node->grad = NULL;
    kn_release_saved(node);
}

// A node's first gradient stays as it is, even if shared or a view. Where it cannot be added to in
// place, the two change roles: the newcomer is often unshared, and then nothing is copied.
static void deliver_to_node(KnNode *node, KnTensor *grad) {
    KnTensor *first = node->grad;
    if (!first) {
        node->grad = kn_retain(grad);
    } else if (is_unshared(first)) {
        kn_accumulate(&node->grad, grad);
    } else {
        node->grad = NULL;
        kn_accumulate(&node->grad, grad);
        kn_accumulate(&node->grad, first);
        kn_release(first);
    }
}

static void visit(KnNode *node, KnNode **ready) {
    KnTensor **grads = kn_alloc_zeroed(node->n_inputs * sizeof *grads);
    run_rule(node, grads);
    for (int i = 0; i < node->n_inputs; i++) {
        KnEdge edge = node->inputs[i];
        if (grads[i] && edge.leaf)
            kn_accumulate(&edge.leaf->grad, grads[i]);
        else if (grads[i])
            deliver_to_node(edge.node, grads[i]);
        kn_release(grads[i]);
        if (edge.node && --edge.node->pending == 0)
            push(ready, edge.node);
    }
    kn_free(grads);
}

void kn_backward_with(KnTensor *root, KnTensor *grad) {
    kn_require(root->requires_grad, "backward",
               "the tensor depends on no leaf, or was computed with recording off");
    kn_require_dtype("backward", "the gradient", grad->dtype, KN_FLOAT32);
    kn_require_shape("backward", "the gradient", grad->shape, root->shape);
    bool was_enabled = kn_set_grad_enabled(false);
    kn_retain(grad); // the caller still has it, so it must not look unshared
    if (root->node) {
        count_users(root->node);
        root->node->grad = kn_retain(grad);
        for (KnNode *ready = root->node; ready;)
            visit(pop(&ready), &ready);
    } else {
        kn_accumulate(&root->grad, grad);
    }
    kn_release(grad);
    kn_set_grad_enabled(was_enabled);
}

void kn_backward(KnTensor *loss) {
    kn_require(kn_numel(loss->shape) == 1, "backward",
               "the loss has shape %s, expected one element", kn_shape_text(loss->shape).text);
    kn_backward_with(loss, kn_full_like(loss, 1));
}
