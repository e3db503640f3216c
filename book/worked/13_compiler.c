#include "compiler.h"
#include "worked.h"

static KnTensor *f(KnTensors in, void *context) {
    (void)context;
    KnTensor *h = kn_add(in.at[0], in.at[1]);
    h = kn_mul_scalar(h, 0.5F);
    return kn_relu(kn_add_scalar(h, 1));
}

static int count_launches(const KnIr *ir) {
    int count = 0;
    for (int v = 0; v < ir->count; v++) {
        bool is_kernel = ir->at[v].kind == KN_IR_REDUCE && ir->at[v].frame.ndim == 0;
        count += is_kernel || kn_ir_starts_loop(ir, v) || kn_ir_starts_row_loop(ir, v);
    }
    return count;
}

static void opening(void) {
    KnCompiled *compiled = kn_compile(f, NULL);
    KnTensor *x = kn_tensor((float[]){-6, 0, 4}, KN_SHAPE(3), KN_FLOAT32);
    KnTensor *bias = kn_ones(KN_SHAPE(3));
    KnTensor *y = kn_call(compiled, KN_TENSORS(x, bias)); // one launch

    says("y is (%s)", elements(y, "%g", ", "));
    KnIr *ir = kn_trace(f, KN_TENSORS(x, bias), NULL, NULL);
    HOLDS(count_launches(ir) == 4);
    kn_optimize(ir, NULL);
    HOLDS(count_launches(ir) == 1);
}

// Value v's line of kn_ir_text, as far as its shape, or "" past the end.
static const char *line(const KnIr *ir, int v) {
    const char *start = strstr(kn_ir_text(ir)->text, kn_scope_format("v%d = ", v));
    if (!start)
        return "";
    return kn_scope_format("%.*s", (int)(strstr(start, "  ") - start), start);
}

static float op_add(float a, float b) {
    return a + b;
}

static float op_relu(float x) {
    return kn_relu_value(x);
}

KnLoop loop_2;

void loop_2(void *const *data) {
    float *p0 = data[0], *p1 = data[1], *p3 = data[3];
    for (long long i0 = 0; i0 < 2; i0++) {
#pragma omp simd
        for (long long i1 = 0; i1 < 3; i1++) {
            float v0 = p0[i0 * 3 + i1 * 1];
            float v1 = p1[i0 * 0 + i1 * 1];
            float v2 = op_add(v0, v1);
            float v3 = op_relu(v2);
            p3[i0 * 3 + i1 * 1] = v3;
        }
    }
}

static KnTensor *biased_relu(KnTensors in, void *context) {
    (void)context;
    return kn_relu(kn_add(in.at[0], in.at[1]));
}

static void list_and_loop(void) {
    KnTensor *x = kn_randn(KN_SHAPE(2, 3)), *bias = kn_randn(KN_SHAPE(3)), *y = kn_empty_like(x);
    KnIr *ir = kn_trace(biased_relu, KN_TENSORS(x, bias), NULL, NULL);
    for (int v = 0; v < ir->count; v++)
        says("%s %s", line(ir, v), kn_shape_text(ir->at[v].shape).text);
    kn_fuse(ir);
    kn_ir_launch(ir, 2, loop_2, (KnTensor *[]){x, bias, NULL, y});
    KnTensor *want = biased_relu(KN_TENSORS(x, bias), NULL);
    HOLDS(strcmp(elements(y, "%g", " "), elements(want, "%g", " ")) == 0);
}

static KnTensor *overwriting(KnTensors in, void *context) {
    (void)context;
    KnTensor *b = kn_exp(in.at[0]);
    kn_launch_zip(KN_ADD, b, b, in.at[0]);
    return b;
}

static KnTensor *wasteful(KnTensors in, void *context) {
    (void)context;
    KnTensor *three = kn_add_scalar(kn_full_like(in.at[0], 1), 2), *root = kn_sqrt(in.at[0]);
    return kn_mul(kn_add(root, kn_sqrt(in.at[0])), three);
}

static void small_passes(void) {
    KnTensors x = KN_TENSORS(kn_ones(KN_SHAPE(3)));
    KnIr *ir = kn_trace(overwriting, x, NULL, NULL);
    says("| B = exp(A) | %s | A: v0, B: v1 | | B = B + A | %s |", line(ir, 1), line(ir, 2));
    void (*const passes[])(KnIr *) = {kn_fold_constants, kn_merge_common, kn_remove_dead};
    KnIr *after[4];
    for (int done = 0; done < 4; done++) {
        after[done] = kn_trace(wasteful, x, NULL, NULL);
        for (int i = 0; i < done; i++)
            passes[i](after[done]);
    }
    for (int left = 0; left < 4; left += 2) {
        KnString *block = kn_string_new();
        for (int v = 0; v < after[left]->count; v++)
            kn_append(block, "%s %s ", line(after[left], v), line(after[left + 1], v));
        says("%s", block->text);
    }
}

static KnTensor *two_loops(KnTensors in, void *context) {
    (void)context;
    KnTensor *e = kn_exp(in.at[0]), *bent = kn_tanh(in.at[0]);
    return kn_add(kn_div(e, kn_sum(e, KN_ALL_DIMS, true)), bent);
}

static void stages(void) {
    KnIr *ir = kn_trace(two_loops, KN_TENSORS(kn_ones(KN_SHAPE(3))), NULL, NULL);
    kn_fuse(ir);
    int earliest[6] = {0};
    for (int v = 0; v < 6; v++) {
        const KnInstruction *value = &ir->at[v];
        for (int k = 0; k < value->n_args; k++) {
            int arg = value->args[k];
            int ready = earliest[arg] +
                        !(kn_ir_is_elementwise(value) && kn_ir_is_elementwise(&ir->at[arg]));
            earliest[v] = ready > earliest[v] ? ready : earliest[v];
        }
        says("| %s | %d | %d | %s |", line(ir, v), earliest[v], value->stage,
             value->stored ? "yes" : "no");
    }
}

static KnTensor *five_products(KnTensors in, void *context) {
    (void)context;
    KnTensor *x = in.at[0];
    for (int i = 1; i < in.count; i++)
        x = kn_matmul(x, in.at[i]);
    return x;
}

static void arena(void) {
    const int64_t widths[] = {4, 4, 4, 16, 4, 8, 4};
    KnTensor *in[6];
    for (int i = 0; i < 6; i++)
        in[i] = kn_ones(KN_SHAPE(widths[i], widths[i + 1]));
    KnIr *ir = kn_trace(five_products, (KnTensors){6, in}, NULL, NULL);
    kn_optimize_fused(ir, NULL);
    const KnLifetime *lives = kn_lifetimes(ir);
    int name = 'a', separate = 0;
    for (int v = 0; v < ir->count; v++) {
        if (!ir->at[v].in_arena)
            continue;
        int bytes = (int)(kn_numel(ir->at[v].shape) * sizeof(float));
        says("| %c | %d | %d to %d | %d |", name++, bytes, lives[v].first, lives[v].last,
             (int)ir->at[v].place);
        separate += bytes;
    }
    says("The arena has %d bytes, where separate tensors have %d", (int)ir->arena_bytes, separate);
}

static KnTensor *softmax(KnTensors in, void *context) {
    (void)context;
    KnTensor *e = kn_exp(kn_sub(in.at[0], kn_amax(in.at[0], KN_DIMS(-1), true)));
    return kn_div(e, kn_sum(e, KN_DIMS(-1), true));
}

static void row_loop(void) {
    KnTensors x = KN_TENSORS(kn_tensor((float[]){1, 2, 3}, KN_SHAPE(1, 3), KN_FLOAT32));
    KnIr *ir = kn_trace(softmax, x, NULL, NULL);
    KnTensor *values[6] = {x.at[0]};
    for (int v = 1; v < 6; v++)
        values[v] = kn_ir_evaluate(&ir->at[v], values, KN_CPU);
    says("the maximum is %g, the exps are (%s), their sum is %.2f, and the result is (%s)",
         kn_item(values[1]), elements(values[3], "%.2f", ", "), kn_item(values[4]),
         elements(kn_call(kn_compile_fused(softmax, NULL), x), "%.2f", ", "));
    kn_optimize(ir, NULL);
    HOLDS(count_launches(ir) == 4 && ir->at[3].stored);
    kn_fuse_rows(ir);
    const int *passes = kn_row_passes(ir);
    HOLDS(count_launches(ir) == 1 && passes[2] == passes[4]);
    says("the maximum is in pass %d, the subtraction, the exp and the sum are in pass %d, and the "
         "division is in pass %d",
         passes[1], passes[3], passes[5]);
}

void work(void) {
    kn_jit_configure((KnJitOptions){.folder = "build/jit", .flags = "-O0"});
    opening();
    list_and_loop();
    small_passes();
    stages();
    arena();
    row_loop();
}
