#include "compile.h"

static void show(FILE *log, const char *title, const KnIr *ir) {
    if (log)
        fprintf(log, "== %s\n%s\n\n", title, kn_ir_text(ir)->text);
}

void kn_optimize(KnIr *ir, FILE *log) {
    KnScope scope = kn_scope_open();
    show(log, "traced", ir);
    kn_fold_constants(ir);
    show(log, "constants folded", ir);
    kn_merge_common(ir);
    show(log, "common subexpressions merged", ir);
    kn_remove_dead(ir);
    show(log, "dead code removed", ir);
    kn_fuse(ir);
    show(log, "fused", ir);
    if (log) {
        KnString *code = kn_string_new();
        kn_generate_c(code, ir);
        fprintf(log, "== C\n%s\n", code->text);
    }
    kn_scope_close(scope);
}

static void destroy_compiled(void *compiled) {
    kn_release(((KnCompiled *)compiled)->programs);
}

KnCompiled *kn_compile(KnFunction *f, void *context) {
    KnScope scope = kn_scope_open();
    KnCompiled *compiled = kn_object_new(sizeof *compiled, destroy_compiled);
    compiled->f = f;
    compiled->context = context;
    compiled->programs = kn_retain(kn_dict_new());
    compiled->optimize = kn_optimize;
    compiled->build = kn_build;
    compiled->run = kn_run_program;
    return kn_scope_return(scope, compiled);
}

// All that a trace can depend on.
static const char *key_of(KnTensors inputs, bool backward) {
    KnString *key = kn_string_new();
    kn_append(key, "%d %d", backward, kn_is_grad_enabled());
    for (int i = 0; i < inputs.count; i++) {
        const KnTensor *t = inputs.at[i];
        kn_append(key, "; %d %d %d", t->dtype, t->device, kn_needs_grad(t));
        for (int d = 0; d < t->shape.ndim; d++)
            kn_append(key, " %lld:%lld", (long long)t->shape.size[d], (long long)t->strides[d]);
    }
    return key->text;
}

static KnProgram *program_for(KnCompiled *compiled, KnTensors inputs, bool backward) {
    const char *key = key_of(inputs, backward);
    KnProgram *program = kn_dict_get(compiled->programs, key);
    if (program)
        return program;
    bool differentiable = false;
    KnIr *ir = backward ? kn_trace_backward(compiled->f, inputs, compiled->context)
                        : kn_trace(compiled->f, inputs, compiled->context, &differentiable);
    compiled->optimize(ir, compiled->log);
    program = compiled->build(ir);
    program->differentiable = differentiable;
    kn_dict_set(compiled->programs, key, program);
    return program;
}

static void check_inputs(KnTensors inputs) {
    kn_require(inputs.count > 0, "compile", "the function needs at least one input");
    for (int i = 0; i < inputs.count; i++) {
        kn_require(inputs.at[i], "compile", "input %d is NULL", i);
        kn_require(inputs.at[i]->device == inputs.at[0]->device, "compile",
                   "input 0 is on device %s but input %d is on %s",
                   kn_device_name(inputs.at[0]->device), i, kn_device_name(inputs.at[i]->device));
    }
}

KnTensor *kn_call(KnCompiled *compiled, KnTensors inputs) {
    check_inputs(inputs);
    KnScope scope = kn_scope_open();
    const KnProgram *program = program_for(compiled, inputs, false);
    KnTensor *result;
    compiled->run(program, inputs, &result);
    result = kn_alias(result); // it may be an input, which must not get a node
    if (program->differentiable)
        kn_record(result, (KnRecord){"compiled", kn_call_backward, .inputs = inputs,
                                     .saved = inputs, .context = compiled});
    return kn_scope_return(scope, result);
}

void kn_call_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    KnTensor **tensors = kn_scope_alloc((node->n_inputs + 1) * sizeof *tensors);
    for (int i = 0; i < node->n_inputs; i++) {
        KnTensor *input = kn_detach(kn_saved(node, i));
        tensors[i] = kn_set_requires_grad(input, kn_input_needs_grad(node, i));
    }
    tensors[node->n_inputs] = kn_detach(grad);
    KnTensors inputs = {node->n_inputs + 1, tensors};
    KnCompiled *compiled = node->context;
    kn_set_grad_enabled(true);
    const KnProgram *program = program_for(compiled, inputs, true);
    kn_set_grad_enabled(false);
    compiled->run(program, inputs, grads);
}
