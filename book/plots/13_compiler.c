#include "compiler.h"
#include "figures.h"

enum { LENGTHS = 5, DEPTHS = 12 };

static KnTensor *chain(KnTensors in, void *length) {
    KnTensor *x = in.at[0];
    for (int i = 0; i < *(int *)length; i++) {
        KnScope scope = kn_scope_open();
        x = kn_scope_return(scope, i % 2 ? kn_mul_scalar(x, 0.5F) : kn_add_scalar(x, 1));
    }
    return x;
}

static void chains(void) {
    KnTensors x = KN_TENSORS(kn_randn(KN_SHAPE(2000, 2000)));
    double ops[LENGTHS], eager[LENGTHS], fused[LENGTHS];
    for (int i = 0; i < LENGTHS; i++) {
        int length = 1 + 4 * i;
        KnCompiled *compiled = kn_compile(chain, &length);
        kn_call(compiled, x);
        MEASURE_INTO(&eager[i], "eager", chain(x, &length));
        MEASURE_INTO(&fused[i], "compiled", kn_call(compiled, x));
        ops[i] = length;
        eager[i] *= 1e3;
        fused[i] *= 1e3;
    }
    const KnSeries curves[] = {{"eager", ops, eager, .count = LENGTHS},
                               {"compiled", ops, fused, .count = LENGTHS}};
    kn_plot_lines((KnLinePlot){"A chain of ops on 16 MB", figure("13_chains"), "ops in the chain",
                               "ms", curves, .n_series = 2});
}

static KnTensor *layers(KnTensors in, void *depth) {
    KnTensor *x = in.at[0];
    for (int i = 0; i < *(int *)depth; i++)
        x = kn_add(x, kn_matmul(kn_relu(kn_matmul(x, in.at[1])), in.at[2]));
    return x;
}

static void planning(void) {
    KnTensors in = KN_TENSORS(kn_ones(KN_SHAPE(768, 128)), kn_ones(KN_SHAPE(128, 512)),
                              kn_ones(KN_SHAPE(512, 128)));
    double separate[DEPTHS] = {0}, planned[DEPTHS];
    for (int depth = 1; depth <= DEPTHS; depth++) {
        KnIr *ir = kn_trace(layers, in, &depth, NULL);
        kn_optimize_fused(ir, NULL);
        for (int v = 0; v < ir->count; v++)
            if (ir->at[v].in_arena)
                separate[depth - 1] += (double)(kn_numel(ir->at[v].shape) * sizeof(float)) / 1e6;
        planned[depth - 1] = (double)ir->arena_bytes / 1e6;
    }
    const KnSeries curves[] = {{"a tensor each", .y = separate, .count = DEPTHS},
                               {"one arena", .y = planned, .count = DEPTHS}};
    kn_plot_lines((KnLinePlot){"Memory for intermediate values", figure("13_planning"), "layers",
                               "MB", curves, .n_series = 2});
}

void draw(void) {
    kn_jit_configure((KnJitOptions){.folder = "build/jit"});
    chains();
    planning();
}
