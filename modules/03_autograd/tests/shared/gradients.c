#include "gradients.h"

#include <stdio.h>

enum { MAX_INPUTS = 16 };

// float32 allows no smaller step: the rounding in f, divided by the step, would swamp the slope.
#define STEP (1.0 / 128)
#define SLOPE_TOLERANCE 4e-3

KnTensor *leaf(KnTensor *t) {
    t->requires_grad = true;
    return t;
}

void backward_from(KnTensor *out, KnTensor *upstream) {
    expect(out && out->requires_grad, "the result does not require a gradient: was it recorded?");
    expect_shape(out->shape, upstream->shape);
    kn_backward_with(out, shown("the result's gradient", upstream));
}

KnTensor *gradient_of(const KnTensor *t) {
    return t->grad ? t->grad : filled(t->shape, KN_FLOAT32, 0);
}

static struct {
    const char *name;
    KnTensor *tensor;
} torch_leaves[MAX_INPUTS];
static int n_torch_leaves;

KnTensor *torch_leaf(const char *name) {
    KnTensor *t = torch_input(name);
    if (!t)
        return NULL;
    expect(n_torch_leaves < MAX_INPUTS, "a case may have %d leaves", MAX_INPUTS);
    torch_leaves[n_torch_leaves].name = name;
    return torch_leaves[n_torch_leaves++].tensor = leaf(t);
}

void check_torch_gradients(Site site, KnTensor *out) {
    check_tensor(site, out, torch_tensor("out"), CLOSE);
    KnTensor *upstream = torch_tensor("upstream");
    backward_from(out, test_device() == KN_CPU ? upstream : draw_layout(upstream));
    for (int i = 0; i < n_torch_leaves; i++) {
        char field[64], what[80];
        snprintf(field, sizeof field, "grad_%s", torch_leaves[i].name);
        snprintf(what, sizeof what, "the gradient of %s", torch_leaves[i].name);
        site.what = what;
        check_tensor(site, gradient_of(torch_leaves[i].tensor), torch_tensor(field), CLOSE);
    }
    n_torch_leaves = 0;
}

typedef struct {
    KnFunction *f;
    KnTensors inputs;
    void *context;
    KnRandom random;
    const KnTensor *out, *upstream;
} Experiment;

// How much sum(upstream * f) changes when one element of an input moves by `step`.
static double change_after(const Experiment *experiment, KnTensor *input, int64_t i, double step) {
    KnScope scope = kn_scope_open();
    double x = get(input, i), change = 0;
    set(input, i, x + step);
    kn_set_rng_state(experiment->random);
    const KnTensor *out = experiment->f(experiment->inputs, experiment->context);
    expect(!out->requires_grad && !out->node, "the op records a node although recording is off");
    for (int64_t k = 0, n = elements(out->shape); k < n; k++)
        change += get(experiment->upstream, k) * (get(out, k) - get(experiment->out, k));
    set(input, i, x);
    kn_scope_close(scope);
    return change;
}

// The slopes that finite differences give, except where backward's own is close enough to them.
static KnTensor *measured_slopes(const Experiment *experiment, KnTensor *input, double noise) {
    KnTensor *slopes = copy_of(gradient_of(input));
    expect_shape(slopes->shape, input->shape);
    for (int64_t i = 0, n = elements(input->shape); i < n; i++) {
        double right = change_after(experiment, input, i, STEP) / STEP;
        double left = -change_after(experiment, input, i, -STEP) / STEP;
        double central = (right + left) / 2;
        double slack = noise + SLOPE_TOLERANCE * (1 + fabs(central)) + fabs(right - left) / 2;
        if (!(fabs(get(slopes, i) - central) <= slack))
            set(slopes, i, central);
        expect(!isnan(get(slopes, i)), "the result is NaN near these inputs");
    }
    return slopes;
}

// What a few roundings in each element of the result can do to a slope.
static double rounding_noise(const Experiment *experiment) {
    double squares = 0;
    for (int64_t k = 0, n = elements(experiment->out->shape); k < n; k++)
        squares += pow(get(experiment->upstream, k) * get(experiment->out, k), 2);
    return 4e-7 * sqrt(squares) / STEP;
}

static void choose_leaves(KnTensors inputs) {
    int certain = draw_int(0, inputs.count - 1);
    while (!inputs.at[certain])
        certain = (certain + 1) % inputs.count;
    for (int k = 0; k < inputs.count; k++) {
        bool chosen = draw_int(0, 2) > 0 || k == certain;
        if (inputs.at[k] && !(inputs.at[k]->requires_grad = chosen))
            given("input %d requires no gradient", k);
    }
}

void check_gradients(Site site, KnFunction *f, KnTensors inputs, void *context) {
    choose_leaves(inputs);
    Experiment experiment = {f, inputs, context, kn_get_rng_state(), NULL, NULL};
    KnTensor *out = f(inputs, context);
    bool is_random = kn_get_rng_state().offset != experiment.random.offset;
    experiment.out = is_random ? copy_of(out) : emit("out", copy_of(out));
    KnTensor *upstream = draw_tensor(.shape = out->shape);
    backward_from(out, upstream);
    experiment.upstream = upstream;
    bool was_enabled = kn_set_grad_enabled(false);
    for (int k = 0; k < inputs.count; k++) {
        KnTensor *input = inputs.at[k];
        char what[80];
        snprintf(what, sizeof what, "the gradient of input %d, beside finite differences", k);
        site.what = what;
        if (input && input->requires_grad)
            check_tensor(site, is_random ? gradient_of(input) : emit("grad", gradient_of(input)),
                         measured_slopes(&experiment, input, rounding_noise(&experiment)), EXACT);
        else if (input && input->grad)
            fail_at(site, "should be NULL");
    }
    kn_set_grad_enabled(was_enabled);
}

static void no_gradient(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    (void)node, (void)grad, (void)grads;
}

bool keeps_input(KnFunction *f, KnTensors inputs, void *context, int input) {
    KnScope outer = kn_scope_open(), inner = kn_scope_open();
    KnTensor *results[MAX_INPUTS];
    for (int k = 0; k < inputs.count; k++)
        results[k] = kn_record(copy_of(inputs.at[k]),
                               (KnRecord){"test", no_gradient, .inputs = KN_TENSORS(inputs.at[k])});
    KnStorage *storage = kn_retain(results[input]->storage);
    kn_scope_return(inner, f((KnTensors){inputs.count, results}, context)->node);
    bool kept = kn_references(storage) > 1;
    kn_release(storage);
    kn_scope_close(outer);
    return kept;
}
