#include "autograd.h"
#include "figures.h"

enum { SEGMENTS = 6, LAYERS_EACH = 6, MAX_NOTES = 3 * SEGMENTS * LAYERS_EACH, STEPS = 25 };

// The megabytes that were live each time that a layer ran, in either direction.
typedef struct {
    double megabytes[MAX_NOTES];
    int count;
    int64_t bytes_before;
} Trace;

static Trace trace;

static void note(void) {
    trace.megabytes[trace.count++] =
        (double)(kn_memory_stats().live_bytes - trace.bytes_before) / 1e6;
}

static void noted_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    note();
    kn_identity_backward(node, grad, grads);
}

// An op that changes nothing, and notes the memory in both passes.
static KnTensor *noted(KnTensor *x) {
    note();
    return kn_record(kn_alias(x), (KnRecord){"noted", noted_backward, .inputs = KN_TENSORS(x)});
}

static KnTensor *segment(KnTensors inputs, void *context) {
    (void)context;
    KnScope scope = kn_scope_open();
    KnTensor *x = inputs.at[0];
    for (int i = 0; i < LAYERS_EACH; i++)
        x = noted(kn_sqrt(x));
    return kn_scope_return(scope, x);
}

static Trace both_passes(bool checkpoints) {
    KnTensor *x = kn_set_requires_grad(kn_ones(KN_SHAPE(250000)), true);
    trace = (Trace){.bytes_before = kn_memory_stats().live_bytes};
    KnScope scope = kn_scope_open();
    for (int i = 0; i < SEGMENTS; i++)
        x = checkpoints ? kn_checkpoint(segment, KN_TENSORS(x), NULL)
                        : segment(KN_TENSORS(x), NULL);
    kn_backward(kn_scope_return(scope, kn_sum(x, KN_ALL_DIMS, false)));
    return trace;
}

static void memory(void) {
    Trace plain = both_passes(false), saving = both_passes(true);
    KnSeries curves[] = {{"plain", .y = plain.megabytes, .count = plain.count},
                         {"6 checkpoints", .y = saving.megabytes, .count = saving.count}};
    kn_plot_lines((KnLinePlot){"Memory, forward and then backward", figure("03_memory"),
                               "ops and rules run so far", "MB", curves, .n_series = 2});
}

static KnTensor *exponential(KnTensors inputs, void *context) {
    (void)context;
    return kn_exp(inputs.at[0]);
}

static void steps(void) {
    double step[STEPS], worst[STEPS] = {0};
    KnTensor *points = kn_rand(KN_SHAPE(50));
    for (int i = 0; i < STEPS; i++) {
        step[i] = pow(10, -i / 4.0);
        for (int k = 0; k < kn_numel(points->shape); k++) {
            KnTensor *x = kn_select(points, 0, k);
            worst[i] =
                fmax(worst[i], kn_gradcheck(exponential, KN_TENSORS(x), NULL, (float)step[i]));
        }
    }
    KnSeries curve = {NULL, step, worst, .count = STEPS, .marks = KN_LINE_AND_POINTS};
    kn_plot_lines((KnLinePlot){"kn_gradcheck on a correct rule", figure("03_step"), "step h",
                               "largest error", &curve, 1, .log_x = true, .log_y = true});
}

void draw(void) {
    memory();
    steps();
}
