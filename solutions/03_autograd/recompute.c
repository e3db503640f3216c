#include "autograd.h"

typedef struct {
    KnFunction *f;
    KnRandom random; // the generator as the first run found it
} Segment;

KnTensor *kn_checkpoint(KnFunction *f, KnTensors inputs, void *context) {
    Segment segment = {f, kn_get_rng_state()};
    KnScope scope = kn_scope_open(); // f's whole graph goes when this closes
    KnTensor *result = f(inputs, context), *out = kn_detach(result);
    if (!kn_needs_grad(result))
        return kn_scope_return(scope, out);

    // If only leaves inside f need gradients, kn_record would see no reason to record. One more
    // input, a leaf that never gets a gradient, stands in for them.
    KnTensor **edges = kn_scope_alloc((inputs.count + 1) * sizeof *edges);
    for (int i = 0; i < inputs.count; i++)
        edges[i] = inputs.at[i];
    edges[inputs.count] = kn_set_requires_grad(kn_zeros(KN_SCALAR), true);
    kn_record(out,
              (KnRecord){"checkpoint", kn_checkpoint_backward, .inputs = {inputs.count + 1, edges},
                         .saved = inputs, .args = KN_ARGS(segment), .context = context});
    return kn_scope_return(scope, out);
}

static KnTensor *run_again(const KnNode *node, KnTensors inputs) {
    const Segment *segment = node->args;
    KnRandom now = kn_get_rng_state();
    kn_set_rng_state(segment->random);
    kn_set_grad_enabled(true);
    KnTensor *result = segment->f(inputs, node->context);
    kn_set_grad_enabled(false);
    kn_set_rng_state(now);
    return result;
}

void kn_checkpoint_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    int count = node->n_inputs - 1;
    KnTensor **leaves = kn_scope_alloc(count * sizeof *leaves);
    for (int i = 0; i < count; i++)
        leaves[i] =
            kn_set_requires_grad(kn_detach(kn_saved(node, i)), kn_input_needs_grad(node, i));
    kn_backward_with(run_again(node, (KnTensors){count, leaves}), grad);
    for (int i = 0; i < count; i++)
        grads[i] = leaves[i]->grad;
}
