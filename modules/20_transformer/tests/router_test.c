#include "models.h"

typedef KnRouting Router(KnTensor *logits, int64_t k);

static void expect_paper_routing(Router *route) {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(2, 4), 1, 3, 0, 2, -4, -1, -3, -2));
    given("k = 2");
    KnRouting routing = route(logits, 2);
    expect_tensor(routing.experts, ints(KN_SHAPE(2, 2), 1, 3, 1, 3));
    suspect("softmax-of-all", floats(KN_SHAPE(2, 2), 0.643914, 0.236883, 0.643914, 0.236883));
    expect_tensor(routing.gates, floats(KN_SHAPE(2, 2), 0.731059, 0.268941, 0.731059, 0.268941));
}

static void expect_ties_and_extremes(Router *route) {
    KnTensor *tied = shown("tied", floats(KN_SHAPE(2, 4), 5, 7, 5, 7, 0, 0, 0, 0));
    hint("ties-reversed");
    expect_tensor(route(tied, 3).experts, ints(KN_SHAPE(2, 3), 1, 3, 0, 0, 1, 2));
    hint(NULL);
    KnTensor *huge = shown("huge", floats(KN_SHAPE(2, 3), -1e30, 1e30, 0, -1e30, -9e29, -1e30));
    expect_tensor(route(huge, 2).experts, ints(KN_SHAPE(2, 2), 1, 2, 1, 0));
    expect_tensor(route(huge, 2).gates, floats(KN_SHAPE(2, 2), 1, 0, 1, 0));
    KnTensor *broken =
        shown("broken", floats(KN_SHAPE(2, 3), NAN, NAN, NAN, -INFINITY, -INFINITY, -INFINITY));
    const KnTensor *experts = route(broken, 2).experts;
    for (int i = 0; i < 4; i++)
        expect(get(experts, i) >= 0 && get(experts, i) < 3, "chose expert %g", get(experts, i));
    expect_shape(route(filled(KN_SHAPE(0, 3), KN_FLOAT32, 0), 2).gates->shape, KN_SHAPE(0, 2));
}

static void expect_refusals(Router *route) {
    expect_failure(route(counting(KN_SHAPE(2, 3)), 0), "");
    expect_failure(route(counting(KN_SHAPE(4, 3)), 4), "");
    expect_failure(route(counting(KN_SHAPE(2, 3, 1)), 1), "");
    expect_failure(route(ints(KN_SHAPE(1, 2), 1, 2), 1), "");
}

static void expect_torch_routing(Router *route) {
    KnRouting routing = route(torch_leaf("logits"), torch_int("k"));
    expect_torch(routing.experts, "experts");
    expect_torch_gradients(routing.gates);
}

typedef struct {
    Router *route;
    int64_t k;
} Choice;

static KnTensor *gates_of(KnTensors inputs, void *context) {
    const Choice *choice = context;
    return choice->route(inputs.at[0], choice->k).gates;
}

// Each row is a shuffle of evenly spaced logits, so that no nudge changes a choice.
static void expect_drawn_routing(Router *route) {
    int tokens = draw_int(1, 3), count = draw_int(1, 6), k = draw_int(1, count);
    KnTensor *logits = filled(KN_SHAPE(tokens, count), KN_FLOAT32, 0);
    KnTensor *largest = filled(KN_SHAPE(tokens, k), KN_INT64, 0);
    for (int token = 0; token < tokens; token++) {
        KnDims order = draw_permutation(count);
        for (int j = 0; j < count; j++)
            set(logits, token * count + order.at[j], 1 - 0.5 * j);
        for (int j = 0; j < k; j++)
            set(largest, token * k + j, order.at[j]);
    }
    logits = shown("logits", draw_layout(logits));
    given("k = %d", k);
    expect_tensor(emit("experts", route(logits, k).experts), largest);
    expect_gradients(gates_of, KN_TENSORS(logits), (&(Choice){route, k}));
}

EXAMPLE(route, "each token gets its best experts, with gates that add up to 1") {
    expect_paper_routing(kn_route);
}

EXAMPLE(route, "ties go to the lower expert, and no logit gives one that does not exist") {
    expect_ties_and_extremes(kn_route);
}

EXAMPLE(route, "bad logits and a bad k fail") {
    expect_failure(kn_check_routing("my_op", counting(KN_SHAPE(4, 3)), 4), "my_op");
    expect_failure(kn_check_routing("my_op", ints(KN_SHAPE(1, 2), 1, 2), 1), "my_op");
    expect_refusals(kn_route);
}

TORCH(route, "route", "the choices, the gates and the gradient match PyTorch") {
    expect_torch_routing(kn_route);
}

SEEDED(route, "it finds the largest in any order and layout, and the gradient is right") {
    expect_drawn_routing(kn_route);
}

EXAMPLE(fused_route, "the kernels overwrite whatever was there, and allocate nothing") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(1, 3), 2, 1, 2));
    KnTensor *experts = writable(filled(KN_SHAPE(1, 2), KN_INT64, 9));
    KnTensor *gates = writable(filled(KN_SHAPE(1, 2), KN_FLOAT32, 9));
    int64_t before = allocated_bytes();
    kn_route_cpu(experts, gates, logits);
    expect_few_bytes(before, 0);
    hint("ties-reversed");
    expect_tensor(experts, ints(KN_SHAPE(1, 2), 0, 2));
    hint(NULL);
    expect_tensor(gates, floats(KN_SHAPE(1, 2), 0.5, 0.5));
    KnTensor *grad_logits = writable(filled(KN_SHAPE(1, 3), KN_FLOAT32, 9));
    kn_route_backward_cpu(grad_logits, shown("grad", floats(KN_SHAPE(1, 2), 4, 0)), experts, gates);
    suspect("unchosen-not-cleared", floats(KN_SHAPE(1, 3), 1, 9, -1));
    expect_tensor(grad_logits, floats(KN_SHAPE(1, 3), 1, 0, -1));
}

EXAMPLE(fused_route, "it gives what kn_route gives") {
    expect_paper_routing(kn_fused_route);
    forget_given();
    expect_ties_and_extremes(kn_fused_route);
}

static void count_launch(void *count, const KnLaunch *launch) {
    *(int *)count += strcmp(launch->kernel, "route") == 0 ? 1 : 100;
}

EXAMPLE(fused_route, "it is one launch, and does not keep the logits") {
    KnTensor *logits = leaf(counting(KN_SHAPE(2, 3)));
    int launches = 0;
    KnObserver observer = {.before = count_launch, .context = &launches};
    kn_add_observer(&observer);
    kn_fused_route(logits, 2);
    kn_remove_observer(&observer);
    expect(launches == 1, "it launched %d of the route kernel and %d others", launches % 100,
           launches / 100);
    expect(!keeps_input(gates_of, KN_TENSORS(logits), &(Choice){kn_fused_route, 2}, 0),
           "the graph keeps the logits alive");
}

EXAMPLE(fused_route, "bad logits and a bad k fail") {
    expect_refusals(kn_fused_route);
}

TORCH(fused_route, "route", "the choices, the gates and the gradient match PyTorch") {
    expect_torch_routing(kn_fused_route);
}

SEEDED(fused_route, "it finds the largest in any order and layout, and the gradient is right") {
    expect_drawn_routing(kn_fused_route);
}

EXAMPLE(balance, "an even spread costs 1, and a favourite costs more") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(2, 2), log(3), 0, log(3), 0));
    KnTensor *one_each = ints(KN_SHAPE(2, 1), 0, 1), *both_to_0 = ints(KN_SHAPE(2, 1), 0, 0);
    KnTensor *each_to_both = ints(KN_SHAPE(2, 2), 0, 1, 0, 1);
    expect_tensor(kn_balance_loss(logits, one_each), scalar(1));
    expect_tensor(kn_balance_loss(logits, both_to_0), scalar(1.5));
    suspect("shares-add-up-to-k", scalar(2));
    expect_tensor(kn_balance_loss(logits, each_to_both), scalar(1));
    KnTensor *no_tokens = filled(KN_SHAPE(0, 2), KN_FLOAT32, 0);
    expect_tensor(kn_balance_loss(no_tokens, filled(KN_SHAPE(0, 1), KN_INT64, 0)), scalar(0));
}

EXAMPLE(balance, "choices that do not fit the logits fail") {
    KnTensor *logits = shown("logits", counting(KN_SHAPE(1, 2)));
    expect_failure(kn_balance_loss(logits, ints(KN_SHAPE(2, 1), 0, 1)), "");
    expect_failure(kn_balance_loss(logits, ints(KN_SHAPE(1, 3), 0, 1, 0)), "");
    expect_failure(kn_balance_loss(logits, ints(KN_SHAPE(1), 0)), "");
    expect_failure(kn_balance_loss(logits, floats(KN_SHAPE(1, 1), 0)), "");
    expect_failure(kn_balance_loss(logits, ints(KN_SHAPE(1, 1), 2)), "");
}

TORCH(balance, "balance", "the loss and its gradient match PyTorch") {
    KnTensor *logits = torch_leaf("logits");
    expect_torch_gradients(kn_balance_loss(logits, torch_input("experts")));
}

static KnTensor *balance_of(KnTensors inputs, void *experts) {
    return kn_balance_loss(inputs.at[0], experts);
}

SEEDED(balance, "the gradient reaches the logits, in any layout") {
    int tokens = draw_int(1, 3), count = draw_int(2, 4), k = draw_int(1, count);
    KnTensor *logits = draw_tensor(.shape = KN_SHAPE(tokens, count), .layout = NO_REPEATS);
    KnTensor *experts =
        draw_tensor(.shape = KN_SHAPE(tokens, k), .dtype = KN_INT64, .high = count - 1);
    expect_gradients(balance_of, KN_TENSORS(shown("logits", logits)), shown("experts", experts));
}
