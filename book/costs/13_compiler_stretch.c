#include "13_compiler_stretch.h"

#include "compiler.h"
#include "costs.h"

#define EPS 1e-5F

enum { MOST_INPUTS = 32, LAYERS = 4, WEIGHTS_A_LAYER = 6 };

static KnTensor *row_mean(KnTensor *x) {
    return kn_mean(x, KN_DIMS(-1), true);
}

static KnTensor *divide_by_rms(KnTensor *x) {
    return kn_mul(x, kn_div(kn_full(KN_SCALAR, 1, KN_FLOAT32, x->device),
                            kn_sqrt(kn_add_scalar(row_mean(kn_mul(x, x)), EPS))));
}

// Each function is written from plain ops. Given any context, it calls the handwritten kernel.
static KnTensor *softmax(KnTensors in, void *handwritten) {
    KnTensor *x = in.at[0];
    if (handwritten)
        return kn_softmax(x, -1);
    KnTensor *weights = kn_exp(kn_sub(x, kn_amax(kn_detach(x), KN_DIMS(-1), true)));
    return kn_div(weights, kn_sum(weights, KN_DIMS(-1), true));
}

static KnTensor *layer_norm(KnTensors in, void *handwritten) {
    KnTensor *x = in.at[0], *weight = in.at[1], *bias = in.at[2];
    if (handwritten)
        return kn_layer_norm(x, weight, bias, EPS);
    return kn_add(kn_mul(divide_by_rms(kn_sub(x, row_mean(x))), weight), bias);
}

static KnTensor *rms_norm(KnTensors in, void *handwritten) {
    KnTensor *x = in.at[0], *weight = in.at[1];
    return handwritten ? kn_rms_norm(x, weight, EPS) : kn_mul(divide_by_rms(x), weight);
}

// The second half of a GPT-2 block, x + down(gelu(up(norm(x)))), for each six weights after x.
static KnTensor *mlps(KnTensors in, void *handwritten) {
    KnTensor *x = in.at[0];
    for (KnTensor *const *w = in.at + 1; w < in.at + in.count; w += WEIGHTS_A_LAYER) {
        KnScope scope = kn_scope_open();
        KnTensor *normed = layer_norm(KN_TENSORS(x, w[0], w[1]), handwritten);
        KnTensor *hidden = kn_gelu_tanh(kn_linear(normed, w[2], w[3]));
        x = kn_scope_return(scope, kn_add(x, kn_linear(hidden, w[4], w[5])));
    }
    return x;
}

typedef struct {
    const char *name;
    KnFunction *f;
    void *context;
} Way;

static KnTensor *call(KnTensors in, void *compiled) {
    return kn_call(compiled, in);
}

// The result or, given its gradient, the gradient of x. Every input gets one.
static KnTensor *run_way(Way way, KnTensors in, KnTensor *grad) {
    if (!grad)
        return way.f(in, way.context);
    KnTensor *leaves[MOST_INPUTS] = {0};
    for (int i = 0; i < in.count; i++)
        leaves[i] = kn_set_requires_grad(kn_detach(in.at[i]), true);
    kn_backward_with(way.f((KnTensors){in.count, leaves}, way.context), grad);
    return leaves[0]->grad;
}

static void count_launch(void *count, const KnLaunch *launch) {
    (void)launch;
    ++*(int *)count;
}

static double largest_square(KnTensor *t) {
    return kn_item(kn_amax(kn_mul(t, t), KN_ALL_DIMS, false));
}

static void measure_way(Way way, KnTensors in, KnTensor *grad, KnTensor *want) {
    KnScope scope = kn_scope_open();
    double error =
        sqrt(largest_square(kn_sub(run_way(way, in, grad), want)) / largest_square(want));
    kn_require(error < 1e-4, "costs", "%s differs from the kernels by %g", way.name, error);
    int launches = 0;
    KnObserver counter = {.before = count_launch, .context = &launches};
    kn_add_observer(&counter);
    run_way(way, in, grad);
    kn_remove_observer(&counter);
    kn_scope_close(scope);
    char label[80];
    snprintf(label, sizeof label, "  %-16s %3d launches, off by %.0e", way.name, launches, error);
    MEASURE(label, run_way(way, in, grad));
}

static void optimize_and_plan(KnIr *ir, FILE *log) {
    kn_optimize(ir, log);
    kn_plan_buffers(ir);
}

static void compare_ways(const char *name, KnFunction *f, KnTensors in, KnTensor *grad) {
    KnScope scope = kn_scope_open();
    KnCompiled *planned = kn_compile(f, NULL);
    planned->optimize = optimize_and_plan;
    planned->run = kn_run_planned;
    const Way ways[] = {{"kernels", f, &scope},
                        {"eager", f, NULL},
                        {"compiled", call, kn_compile(f, NULL)},
                        {"planned", call, planned},
                        {"planned, fused", call, kn_compile_fused(f, NULL)}};
    KnTensor *want = run_way(ways[0], in, grad);
    printf("%s, %s%s\n", name, kn_shape_text(in.at[0]->shape).text, grad ? ", with backward" : "");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        measure_way(ways[i], in, grad, want);
    kn_scope_close(scope);
}

static void compare_norms(KnShape shape) {
    KnScope scope = kn_scope_open();
    KnTensor *in[3] = {kn_randn(shape)}, *grad = kn_randn(shape);
    for (int i = 1; i < 3; i++)
        in[i] = kn_randn(KN_SHAPE(shape.size[1]));
    for (int backward = 0; backward < 2; backward++) {
        compare_ways("softmax", softmax, (KnTensors){1, in}, backward ? grad : NULL);
        compare_ways("RMS norm", rms_norm, (KnTensors){2, in}, backward ? grad : NULL);
        compare_ways("layer norm", layer_norm, (KnTensors){3, in}, backward ? grad : NULL);
    }
    kn_scope_close(scope);
}

static void compare_mlps(int64_t tokens, int64_t width) {
    KnScope scope = kn_scope_open();
    const KnShape shapes[WEIGHTS_A_LAYER] = {KN_SHAPE(width),
                                             KN_SHAPE(width),
                                             KN_SHAPE(4 * width, width),
                                             KN_SHAPE(4 * width),
                                             KN_SHAPE(width, 4 * width),
                                             KN_SHAPE(width)};
    KnTensor *tensors[1 + LAYERS * WEIGHTS_A_LAYER] = {kn_randn(KN_SHAPE(tokens, width))};
    KnTensors in = {1 + LAYERS * WEIGHTS_A_LAYER, tensors};
    for (int i = 1; i < in.count; i++) {
        KnShape shape = shapes[(i - 1) % WEIGHTS_A_LAYER];
        tensors[i] = kn_mul_scalar(kn_randn(shape), shape.ndim == 2 ? 0.02F : 1);
    }
    compare_ways("four MLPs with norms", mlps, in, NULL);
    compare_ways("four MLPs with norms", mlps, in, kn_randn(tensors[0]->shape));
    kn_scope_close(scope);
}

void measure_stretch(void) {
    compare_norms(KN_SHAPE(4096, 768));
    compare_mlps(768, 128); // the sizes of the shakespeare milestone
}
