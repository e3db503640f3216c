#include "samples.h"

// A method that moves nothing, and writes down what it is told. Its one option is a number, and its
// state has another shape than the parameter.

enum { MOST_PARAMETERS = 6 };

static struct {
    int states_made, n_updates;
    KnUpdate updates[MOST_PARAMETERS];
    bool was_recording;
    int64_t scratch_bytes; // how much each update allocates
} spy;

static void spy_init_state(KnDict *state, const KnTensor *w, const void *options) {
    spy.states_made++;
    expect(options, "init_state was given NULL for the group's options");
    kn_dict_set(state, "notes", kn_full(KN_SHAPE(2), *(const int *)options, KN_INT64, w->device));
}

static void spy_update(KnUpdate update) {
    expect(spy.n_updates < MOST_PARAMETERS, "update was called more often than once a parameter");
    spy.updates[spy.n_updates++] = update;
    spy.was_recording |= kn_is_grad_enabled();
    if (spy.scratch_bytes)
        kn_scope_alloc(spy.scratch_bytes);
}

static void add_group(KnOptimizer *optimizer, KnTensors parameters, double lr, int option) {
    kn_add_param_group(optimizer, parameters, lr, (KnMethod){spy_init_state, spy_update},
                       KN_ARGS(option));
}

static KnOptimizer *optimizer_of(KnTensors parameters) {
    KnOptimizer *optimizer = kn_optimizer_new();
    add_group(optimizer, parameters, 0.5, 7);
    return optimizer;
}

static KnTensor *pair(void) {
    return parameter(floats(KN_SHAPE(2), 1, 2));
}

static KnTensor *pair_with_grad(void) {
    return with_grad(pair(), floats(KN_SHAPE(2), 3, 4));
}

// Parameters dealt into groups, some of them empty. Group g has lr g + 1 and the option 10 + g.
typedef struct {
    int count, n_groups;
    KnTensor *parameters[MOST_PARAMETERS];
    int group_of[MOST_PARAMETERS];
    KnOptimizer *optimizer;
} Grouped;

static Grouped draw_grouped(void) {
    Grouped drawn = {.count = draw_int(1, MOST_PARAMETERS)};
    draw_parameters(drawn.parameters, drawn.count);
    drawn.optimizer = kn_optimizer_new();
    for (int first = 0; first < drawn.count; drawn.n_groups++) {
        int g = drawn.n_groups, size = draw_int(g < 3 ? 0 : 1, drawn.count - first);
        given("group %d: lr = %d, option = %d, %d parameters", g, g + 1, 10 + g, size);
        add_group(drawn.optimizer, (KnTensors){size, drawn.parameters + first}, g + 1, 10 + g);
        for (int i = 0; i < size; i++)
            drawn.group_of[first++] = g;
    }
    return drawn;
}

// parameters

EXAMPLE(parameters, "contiguous float32 tensors are accepted, frozen or not") {
    KnTensor *frozen = counting(KN_SHAPE(2, 3));
    kn_check_parameter("my_op", pair_with_grad(), 0);
    kn_check_parameters("my_op", KN_TENSORS(pair(), frozen, parameter(scalar(1))));
    kn_check_parameters("my_op", (KnTensors){0});
    given("two halves of one storage, which are two parameters");
    kn_check_parameters("my_op",
                        KN_TENSORS(kn_raw_select(frozen, 0, 0), kn_raw_select(frozen, 0, 1)));
}

EXAMPLE(parameters, "a tensor that a kernel cannot update is refused by its number") {
    KnTensor *transposed = parameter(column_major(counting(KN_SHAPE(2, 3))));
    KnTensor *integers = ints(KN_SHAPE(2), 1, 2), *has_a_node = kn_mul_scalar(pair(), 2);
    expect_failure(kn_check_parameter("my_op", integers, 17), "17");
    expect_failure(kn_check_parameter("my_op", integers, 17), "my_op");
    expect_failure(kn_check_parameter("my_op", transposed, 17), "17");
    expect_failure(kn_check_parameter("my_op", has_a_node, 17), "17");
    expect_failure(kn_check_parameters("my_op", KN_TENSORS(transposed, pair())), "my_op");
}

EXAMPLE(parameters, "a gradient must lie in memory as its parameter does") {
    KnTensor *w = shown("w", parameter(counting(KN_SHAPE(2, 3))));
    KnTensor *transposed = column_major(w), *integers = filled(w->shape, KN_INT64, 1);
    KnTensor *three_by_two = counting(KN_SHAPE(3, 2));
    expect_failure(kn_check_parameter("my_op", with_grad(w, transposed), 17), "17");
    expect_failure(kn_check_parameter("my_op", with_grad(w, integers), 17), "17");
    expect_failure(kn_check_parameter("my_op", with_grad(w, three_by_two), 17), "17");
}

EXAMPLE(parameters, "a tied weight may be listed only once") {
    KnTensor *tied = pair(), *other = pair();
    hint("only-neighbours-compared");
    expect_failure(kn_check_parameters("my_op", KN_TENSORS(tied, other, tied)), "my_op");
    hint(NULL);
    expect_failure(kn_check_parameters("my_op", KN_TENSORS(other, tied, tied)), "my_op");
}

SEEDED(parameters, "a list passes until one of its parameters is spoiled") {
    KnTensor *list[MOST_PARAMETERS];
    int count = draw_int(1, MOST_PARAMETERS);
    draw_parameters(list, count);
    for (int i = 0; i < count; i++)
        with_grad(list[i], draw_bool() ? draw_flat(list[i]->shape) : NULL);
    given("%d contiguous float32 parameters", count);
    kn_check_parameters("my_op", (KnTensors){count, list});
    int spoiled = draw_int(0, count - 1);
    given("then number %d becomes an int64 tensor", spoiled);
    list[spoiled] = ints(KN_SHAPE(1), 1);
    const char *number = kn_scope_format("%d", spoiled);
    expect_failure(kn_check_parameters("my_op", (KnTensors){count, list}), number);
    emit_number("refused", spoiled);
}

// groups

EXAMPLE(groups, "a new optimizer is empty, and its lr_scale is 1") {
    KnOptimizer *optimizer = kn_optimizer_new();
    expect(optimizer, "kn_optimizer_new returned NULL");
    expect_int(optimizer->n_groups, 0);
    expect_int(optimizer->n_slots, 0);
    expect_number(optimizer->lr_scale, 1);
}

EXAMPLE(groups, "a group has its own copy of the options") {
    KnOptimizer *optimizer = kn_optimizer_new();
    KnMethod method = {spy_init_state, spy_update};
    int option = 7;
    given("the options are an int, 7, which the caller changes to 8 afterwards");
    kn_add_param_group(optimizer, KN_TENSORS(pair()), 0.5, method, KN_ARGS(option));
    option = 8;
    expect_int(optimizer->n_groups, 1);
    const int *group_option = optimizer->groups[0].options;
    suspect_number("options-borrowed", option);
    expect_int(*group_option, 7);
    given("then a group with no parameters, no options and an lr of 0");
    kn_add_param_group(optimizer, (KnTensors){0}, 0, method, (KnArgs){0});
    expect_int(optimizer->n_groups, 2);
}

EXAMPLE(groups, "an optimizer holds its parameters and their state until it goes") {
    KnTensor *w = pair();
    KnDict *state = kn_dict_new();
    KnScope scope = kn_scope_open();
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(w));
    hint("parameter-not-retained");
    expect_int(kn_references(w), 2);
    hint("destructor-forgets");
    given("its slot is given a state, and then the optimizer is freed");
    optimizer->slots[0].state = kn_retain(state);
    kn_scope_close(scope);
    expect_int(kn_references(w), 1);
    expect_int(kn_references(state), 1);
}

EXAMPLE(groups, "a parameter belongs to one group, once") {
    KnTensor *w = pair(), *integers = ints(KN_SHAPE(1), 1);
    expect_failure(optimizer_of(KN_TENSORS(w, w)), "");
    expect_failure(optimizer_of(KN_TENSORS(integers)), "");
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(w, pair()));
    add_group(optimizer, KN_TENSORS(pair()), 0.5, 7);
    given("w is in the first of two groups");
    hint("in-two-groups");
    expect_failure(add_group(optimizer, KN_TENSORS(pair(), w), 0.5, 7), "");
    forget_given();
    optimizer = optimizer_of(KN_TENSORS(pair(), w));
    given("w is the second parameter of the only group");
    expect_failure(add_group(optimizer, KN_TENSORS(w), 0.5, 7), "");
}

static void group_with_lr(double lr) {
    add_group(kn_optimizer_new(), KN_TENSORS(pair()), lr, 7);
}

EXAMPLE(groups, "a learning rate is finite and not negative") {
    expect_failure(group_with_lr(-0.5), "");
    expect_failure(group_with_lr(INFINITY), "");
    expect_failure(group_with_lr(NAN), "");
}

SEEDED(groups, "groups and slots stand in the order in which they were added") {
    Grouped drawn = draw_grouped();
    const KnOptimizer *optimizer = drawn.optimizer;
    expect_int(optimizer->n_groups, drawn.n_groups);
    expect_int(optimizer->n_slots, drawn.count);
    for (int g = 0; g < drawn.n_groups; g++) {
        KnGroup group = optimizer->groups[g];
        expect_number(group.lr, g + 1);
        expect_int(*(int *)group.options, 10 + g);
        expect(group.method.init_state == spy_init_state && group.method.update == spy_update,
               "group %d lacks its method", g);
    }
    for (int i = 0; i < drawn.count; i++) {
        KnSlot slot = optimizer->slots[i];
        expect(slot.parameter == drawn.parameters[i], "slot %d holds another parameter", i);
        expect(!slot.state, "the state of slot %d should be NULL until it is asked for", i);
        expect_int(slot.group, drawn.group_of[i]);
        emit_number("group", slot.group);
    }
}

// state

EXAMPLE(state, "a parameter's state is made once, and the optimizer keeps it") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair()));
    given("kn_parameter_state is called in a scope, which closes, and then again");
    hint("state-not-retained");
    KnScope scope = kn_scope_open();
    const KnDict *first = kn_parameter_state(optimizer, 0);
    kn_scope_close(scope);
    expect(first && kn_references(first) > 0, "the state is gone");
    hint(NULL);
    expect(kn_parameter_state(optimizer, 0) == first, "the second call gave another dict");
    expect(optimizer->slots[0].state == first, "the slot's `state` is not the dict");
    expect_int(spy.states_made, 1);
}

EXAMPLE(state, "a parameter's state is a step count, then what the method adds") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair()));
    given("a method whose init_state adds \"notes\"");
    const KnDict *state = kn_parameter_state(optimizer, 0);
    expect_text(names_in(state), "step notes");
    expect_tensor(entry(state, "step"), ints(KN_SCALAR, 0));
}

EXAMPLE(state, "the whole state has all its names before the first step") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair(), pair()));
    given("two parameters, and a method whose init_state adds \"notes\"");
    hint("fresh-state-is-empty");
    const KnDict *state = kn_optimizer_state(optimizer);
    expect(state && state->count > 0, "the dict is empty");
    hint(NULL);
    expect_text(names_in(state), "0.step 0.notes 1.step 1.notes");
}

EXAMPLE(state, "names stay whole in a long list") {
    KnTensor *list[101];
    for (int i = 0; i < 101; i++)
        list[i] = parameter(scalar(i));
    given("101 parameters");
    const KnDict *state = kn_optimizer_state(optimizer_of((KnTensors){101, list}));
    expect_tensor(entry(state, "100.notes"), ints(KN_SHAPE(2), 7, 7));
    expect_int(state->count, 202);
}

#define LONG_NAME                                                                                  \
    "the_running_average_of_the_squared_gradient_along_each_row_of_the_matrix_"                    \
    "from_before_the_bias_correction_and_without_any_weight_decay"

static void init_long_name(KnDict *state, const KnTensor *w, const void *options) {
    (void)options;
    kn_dict_set(state, LONG_NAME, kn_full_like(w, 0));
}

EXAMPLE(state, "a method's names may be long") {
    KnOptimizer *optimizer = kn_optimizer_new();
    KnMethod method = {init_long_name, spy_update};
    kn_add_param_group(optimizer, KN_TENSORS(pair()), 0.5, method, (KnArgs){0});
    hint("name-cut-short");
    const KnDict *state = kn_optimizer_state(optimizer);
    expect_text(names_in(state), "0.step 0." LONG_NAME);
}

EXAMPLE(state, "a slot that does not exist is refused by its number") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair(), pair()));
    given("two parameters");
    hint("slot-unchecked");
    expect_failure(kn_parameter_state(optimizer, 2), "2");
    expect_failure(kn_parameter_state(optimizer, -1), "-1");
}

SEEDED(state, "the whole state holds each slot's own tensors, numbered across the groups") {
    Grouped drawn = draw_grouped();
    given("init_state adds \"notes\", filled with the group's option");
    const KnDict *all = kn_optimizer_state(drawn.optimizer);
    for (int i = 0; i < drawn.count; i++) {
        const KnDict *own = kn_parameter_state(drawn.optimizer, i);
        KnTensor *step = entry(all, kn_scope_format("%d.step", i));
        KnTensor *notes = entry(all, kn_scope_format("%d.notes", i));
        expect(step->device == KN_CPU, "\"%d.step\" is not on the CPU", i);
        expect_tensor(emit("notes", notes), filled(KN_SHAPE(2), KN_INT64, 10 + drawn.group_of[i]));
        hint("state-copied");
        expect(step->storage == entry(own, "step")->storage &&
                   notes->storage == entry(own, "notes")->storage,
               "the dict holds a copy of the state of slot %d", i);
        hint(NULL);
    }
    expect_int(all->count, 2 * (int64_t)drawn.count);
}

// step

static void take_step(KnOptimizer *optimizer) {
    spy.n_updates = 0;
    kn_step(optimizer);
}

EXAMPLE(step, "kn_zero_grad lets go of the gradients") {
    KnTensor *w = pair_with_grad(), *old_grad = w->grad, *last = pair_with_grad();
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(w, pair()));
    add_group(optimizer, KN_TENSORS(last), 0.5, 7);
    given("three parameters in two groups; the second has no gradient");
    kn_zero_grad(optimizer);
    hint("zero-grad-fills");
    expect(!w->grad, "the first parameter's grad is not NULL");
    hint(NULL);
    expect(!last->grad, "the last parameter's grad is not NULL");
    hint("gradient-not-released");
    expect(kn_references(old_grad) == 1, "the old gradient was not released");
}

EXAMPLE(step, "the first update is number 1, and gets the scaled learning rate") {
    KnTensor *w = pair_with_grad();
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(w));
    optimizer->lr_scale = 0.25;
    given("lr = 0.5, lr_scale = 0.25");
    take_step(optimizer);
    expect_int(spy.n_updates, 1);
    KnUpdate update = spy.updates[0];
    suspect_number("counts-from-zero", 0);
    expect_int(update.step, 1);
    suspect_number("scale-ignored", 0.5);
    expect_number(update.lr, 0.125);
    expect(w->grad, "the gradient is gone; only kn_zero_grad drops it");
}

EXAMPLE(step, "a parameter with no gradient is skipped, and its count stands still") {
    KnTensor *late = pair();
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(late, pair_with_grad()));
    given("two parameters; the first has no gradient until the third step");
    take_step(optimizer);
    take_step(optimizer);
    expect_int(spy.n_updates, 1);
    hint("skipped-step-counts");
    expect(!optimizer->slots[0].state, "the first parameter has a state before any update");
    with_grad(late, floats(KN_SHAPE(2), 3, 4));
    take_step(optimizer);
    expect_int(spy.n_updates, 2);
    KnUpdate first = spy.updates[0], second = spy.updates[1];
    expect_int(first.step, 1);
    expect_int(second.step, 3);
}

EXAMPLE(step, "only the gradient decides, whether or not the parameter is frozen") {
    KnTensor *frozen = floats(KN_SHAPE(2), 1, 2), *frozen_late = pair_with_grad();
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(frozen, frozen_late));
    frozen_late->requires_grad = false;
    given("two frozen parameters; the second still has a gradient");
    hint("frozen-skipped");
    take_step(optimizer);
    expect_int(spy.n_updates, 1);
    kn_zero_grad(optimizer);
    expect(!frozen_late->grad, "kn_zero_grad left the gradient there");
}

EXAMPLE(step, "a learning rate of 0 is still an update") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair_with_grad()));
    add_group(optimizer, KN_TENSORS(pair_with_grad()), 0, 7);
    optimizer->lr_scale = 0;
    given("two groups with lr = 0.5 and lr = 0, and lr_scale = 0");
    hint("zero-rate-skipped");
    take_step(optimizer);
    expect_int(spy.n_updates, 2);
    KnUpdate second = spy.updates[1];
    expect_int(second.step, 1);
}

EXAMPLE(step, "between steps, a group may be added and a learning rate changed") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair_with_grad()));
    given("after one step, the first group's lr becomes 2 and a second group is added");
    take_step(optimizer);
    optimizer->groups[0].lr = 2;
    add_group(optimizer, KN_TENSORS(pair_with_grad()), 0.5, 7);
    take_step(optimizer);
    expect_int(spy.n_updates, 2);
    KnUpdate first = spy.updates[0], second = spy.updates[1];
    expect_number(first.lr, 2);
    expect_int(first.step, 2);
    expect_int(second.step, 1);
}

EXAMPLE(step, "the count lives in the state, so a restored count carries on") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair_with_grad()));
    KnTensor *count = entry(kn_optimizer_state(optimizer), "0.step");
    given("5000000000 is copied into \"0.step\"");
    kn_copy(count, ints(KN_SCALAR, 5e9));
    take_step(optimizer);
    expect_int(spy.updates[0].step, 5000000001);
    expect_tensor(count, ints(KN_SCALAR, 5e9 + 1));
}

EXAMPLE(step, "recording is off during an update, and as it was afterwards") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair_with_grad()));
    take_step(optimizer);
    expect(!spy.was_recording, "recording was on during the update");
    expect(kn_is_grad_enabled(), "recording was on before the step, and is off after it");
    kn_set_grad_enabled(false);
    take_step(optimizer);
    expect(!kn_set_grad_enabled(true), "recording was off before the step, and is on after it");
}

EXAMPLE(step, "an update's temporaries go before the next update") {
    KnOptimizer *optimizer = optimizer_of(KN_TENSORS(pair_with_grad(), pair_with_grad()));
    given("two parameters, whose updates each leave 100000 bytes to the innermost scope");
    spy.scratch_bytes = 100000;
    int64_t before = live_bytes();
    kn_reset_peak_memory();
    take_step(optimizer);
    int64_t peak = kn_memory_stats().peak_bytes - before;
    expect(peak < 150000, "%lld bytes were live at once", (long long)peak);
}

EXAMPLE(step, "a step needs parameters, and gradients that fit them") {
    KnOptimizer *no_parameters = optimizer_of((KnTensors){0});
    expect_failure(kn_step(no_parameters), "");
    KnOptimizer *wrong_gradient = optimizer_of(KN_TENSORS(pair()));
    with_grad(wrong_gradient->slots[0].parameter, counting(KN_SHAPE(3)));
    expect_failure(kn_step(wrong_gradient), "");
}

static void expect_update(const Grouped *drawn, int slot, KnUpdate update, int64_t step) {
    int group = drawn->group_of[slot];
    expect(update.parameter == drawn->parameters[slot], "slot %d was not updated in turn", slot);
    expect(update.state == drawn->optimizer->slots[slot].state, "slot %d got another state", slot);
    expect(update.options, "slot %d got no options", slot);
    expect_int(*(const int *)update.options, 10 + group);
    expect_number(update.lr, (group + 1) * drawn->optimizer->lr_scale);
    expect_int(update.step, step);
    emit_number("step", (double)update.step);
}

SEEDED(step, "each parameter with a gradient is updated once, with its group's settings") {
    Grouped drawn = draw_grouped();
    int64_t counts[MOST_PARAMETERS] = {0};
    for (int round = 1; round <= 3; round++) {
        int with_gradients = 0;
        for (int i = 0; i < drawn.count; i++) {
            KnTensor *w = drawn.parameters[i];
            with_grad(w, draw_int(0, 2) ? copy_of(w) : NULL);
            with_gradients += w->grad != NULL;
        }
        drawn.optimizer->lr_scale = 1.0 / round;
        given("step %d: lr_scale = 1/%d, %d have gradients", round, round, with_gradients);
        take_step(drawn.optimizer);
        expect_int(spy.n_updates, with_gradients);
        for (int i = 0, next = 0; i < drawn.count; i++)
            if (drawn.parameters[i]->grad)
                expect_update(&drawn, i, spy.updates[next++], ++counts[i]);
    }
}
