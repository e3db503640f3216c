#include "sequential.h"

static KnTensor *activation_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    return ((KnActivationLayer *)self)->op(x);
}

KnModule *kn_activation_new(KnUnaryOp *op) {
    kn_require(op, "activation_new", "the op is NULL");
    KnActivationLayer *layer = kn_module_new(sizeof *layer, "Activation", activation_forward, NULL);
    layer->op = op;
    return &layer->module;
}

static KnTensor *flatten_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    kn_require(x->shape.ndim >= 2, self->type, "x has shape %s, expected (batch, a, ...)",
               kn_shape_text(x->shape).text);
    KnShape one_example = x->shape; // reshape cannot work out a -1 for a batch of 0
    one_example.size[0] = 1;
    return kn_reshape(x, KN_SHAPE(x->shape.size[0], kn_numel(one_example)));
}

KnModule *kn_flatten_new(void) {
    return kn_module_new(sizeof(KnModule), "Flatten", flatten_forward, NULL);
}

// Whether child i is a ReLU and the next one picks the largest. The largest element is still the
// largest after a ReLU, so the ReLU can wait until there are fewer.
static bool relu_can_wait(const KnDict *children, int i) {
    if (i < 0 || i + 1 >= children->count)
        return false;
    const KnModule *child = children->entries[i].value, *next = children->entries[i + 1].value;
    return next->picks_largest && child->forward == activation_forward &&
           ((const KnActivationLayer *)child)->op == kn_relu;
}

static KnModule *child_for_turn(const KnDict *children, int turn) {
    int i = turn + relu_can_wait(children, turn) - relu_can_wait(children, turn - 1);
    return children->entries[i].value;
}

// Each result lives in a scope that closes when the next one is there to replace it.
static KnTensor *sequential_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnScope scope = kn_scope_open();
    for (int i = 0; i < self->children->count; i++) {
        x = kn_retain(kn_forward_with(child_for_turn(self->children, i), x, extras));
        kn_scope_close(scope);
        scope = kn_scope_open();
        kn_release(kn_scope_keep(x));
    }
    return kn_scope_return(scope, x);
}

KnModule *kn_sequential_new(KnModules children) {
    KnScope scope = kn_scope_open();
    KnModule *chain = kn_module_new(sizeof *chain, "Sequential", sequential_forward, NULL);
    for (int i = 0; i < children.count; i++)
        kn_register_module(chain, kn_scope_format("%d", i), children.at[i]);
    return kn_scope_return(scope, chain);
}
