#include "groups.h"

static bool is_flat(const KnTensor *t) {
    return t->dtype == KN_FLOAT32 && kn_is_contiguous(t);
}

void kn_check_parameter(const char *op, const KnTensor *parameter, int number) {
    kn_require(parameter->dtype == KN_FLOAT32, op, "parameter %d is %s, expected float32", number,
               kn_dtype_name(parameter->dtype));
    kn_require(kn_is_contiguous(parameter), op, "parameter %d, of shape %s, is not contiguous",
               number, kn_shape_text(parameter->shape).text);
    kn_require(!parameter->node, op, "parameter %d is not a leaf, but the result of %s", number,
               parameter->node->name);
    const KnTensor *grad = parameter->grad;
    kn_require(!grad || (is_flat(grad) && kn_shape_equal(grad->shape, parameter->shape)), op,
               "the gradient of parameter %d is %s %s, expected a contiguous float32 %s", number,
               kn_dtype_name(grad->dtype), kn_shape_text(grad->shape).text,
               kn_shape_text(parameter->shape).text);
}

void kn_check_parameters(const char *op, KnTensors parameters) {
    for (int i = 0; i < parameters.count; i++) {
        kn_check_parameter(op, parameters.at[i], i);
        for (int j = 0; j < i; j++)
            kn_require(parameters.at[j] != parameters.at[i], op,
                       "parameters %d and %d are the same tensor; list a tied weight once", j, i);
    }
}

static void destroy_optimizer(void *object) {
    KnOptimizer *optimizer = object;
    for (int i = 0; i < optimizer->n_slots; i++) {
        kn_release(optimizer->slots[i].parameter);
        kn_release(optimizer->slots[i].state);
    }
    for (int i = 0; i < optimizer->n_groups; i++)
        kn_free(optimizer->groups[i].options);
    kn_free(optimizer->slots);
    kn_free(optimizer->groups);
}

KnOptimizer *kn_optimizer_new(void) {
    KnOptimizer *optimizer = kn_object_new(sizeof *optimizer, destroy_optimizer);
    optimizer->lr_scale = 1;
    return optimizer;
}

static void add_slots(KnOptimizer *optimizer, KnTensors parameters, int group) {
    int earlier = optimizer->n_slots;
    optimizer->slots = kn_realloc(optimizer->slots, (earlier + parameters.count) * sizeof(KnSlot));
    for (int i = 0; i < parameters.count; i++) {
        for (int j = 0; j < earlier; j++)
            kn_require(optimizer->slots[j].parameter != parameters.at[i], "optimizer",
                       "parameter %d is in group %d already", i, optimizer->slots[j].group);
        optimizer->slots[optimizer->n_slots++] =
            (KnSlot){.parameter = kn_retain(parameters.at[i]), .group = group};
    }
}

void kn_add_param_group(KnOptimizer *optimizer, KnTensors parameters, double lr, KnMethod method,
                        KnArgs options) {
    kn_check_parameters("optimizer", parameters);
    kn_require(isfinite(lr) && lr >= 0, "optimizer", "lr is %g, expected 0 or more", lr);
    int group = optimizer->n_groups++;
    optimizer->groups = kn_realloc(optimizer->groups, optimizer->n_groups * sizeof(KnGroup));
    optimizer->groups[group] =
        (KnGroup){.method = method, .lr = lr, .options = kn_memdup(options.data, options.bytes)};
    add_slots(optimizer, parameters, group);
}

static KnDict *new_state(const KnGroup *group, const KnTensor *parameter) {
    KnScope scope = kn_scope_open();
    KnDict *state = kn_dict_new();
    kn_dict_set(state, "step", kn_full(KN_SCALAR, 0, KN_INT64, KN_CPU));
    group->method.init_state(state, parameter, group->options);
    return kn_scope_return(scope, state);
}

KnDict *kn_parameter_state(KnOptimizer *optimizer, int slot) {
    kn_require(slot >= 0 && slot < optimizer->n_slots, "parameter_state",
               "slot %d is out of range for %d parameters", slot, optimizer->n_slots);
    KnSlot *own = &optimizer->slots[slot];
    if (!own->state)
        own->state = kn_retain(new_state(&optimizer->groups[own->group], own->parameter));
    return own->state;
}

KnDict *kn_optimizer_state(KnOptimizer *optimizer) {
    KnScope scope = kn_scope_open();
    KnDict *all = kn_dict_new();
    for (int slot = 0; slot < optimizer->n_slots; slot++) {
        const KnDict *state = kn_parameter_state(optimizer, slot);
        for (int i = 0; i < state->count; i++) {
            const char *name = kn_scope_format("%d.%s", slot, state->entries[i].name);
            kn_dict_set(all, name, state->entries[i].value);
        }
    }
    return kn_scope_return(scope, all);
}

void kn_zero_grad(KnOptimizer *optimizer) {
    for (int slot = 0; slot < optimizer->n_slots; slot++) {
        KnTensor *parameter = optimizer->slots[slot].parameter;
        kn_release(parameter->grad);
        parameter->grad = NULL;
    }
}

static void update_slot(KnOptimizer *optimizer, int slot) {
    KnTensor *parameter = optimizer->slots[slot].parameter;
    const KnGroup *group = &optimizer->groups[optimizer->slots[slot].group];
    kn_check_parameter("step", parameter, slot);
    KnScope scope = kn_scope_open();
    const KnDict *state = kn_parameter_state(optimizer, slot);
    int64_t *step = kn_data(kn_dict_get(state, "step")); // always on the CPU
    *step += 1;
    group->method.update((KnUpdate){.parameter = parameter,
                                    .state = state,
                                    .step = *step,
                                    .lr = group->lr * optimizer->lr_scale,
                                    .options = group->options});
    kn_scope_close(scope);
}

void kn_step(KnOptimizer *optimizer) {
    kn_require(optimizer->n_slots > 0, "step", "the optimizer has no parameters");
    bool was_enabled = kn_set_grad_enabled(false);
    for (int slot = 0; slot < optimizer->n_slots; slot++)
        if (optimizer->slots[slot].parameter->grad)
            update_slot(optimizer, slot);
    kn_set_grad_enabled(was_enabled);
}
