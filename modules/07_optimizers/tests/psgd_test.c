#include "samples.h"

static KnTensor *square(double a, double b, double c, double d) {
    return floats(KN_SHAPE(2, 2), a, b, c, d);
}

static KnTensor *column(double top, double bottom) {
    return floats(KN_SHAPE(2, 1), top, bottom);
}

// Element (i, j) of the matrix that a factor of either kind stands for.
static double factor_at(const KnTensor *q, int64_t i, int64_t j) {
    if (q->shape.ndim == 1)
        return i == j ? get(q, i) : 0;
    return get(q, i * q->shape.size[0] + j);
}

static KnTensor *draw_factor(const char *name, int64_t n) {
    if (draw_int(0, 2) == 0)
        return shown(name, copy_of(draw_tensor(.shape = KN_SHAPE(n), .low = 0.5, .high = 2)));
    KnTensor *q = filled(KN_SHAPE(n, n), KN_FLOAT32, 0);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j < n; j++)
            set(q, i * n + j, i == j ? draw_real(0.8, 1.5) : draw_real(-0.4, 0.4));
    return shown(name, q);
}

static KnTensor *draw_matrix(const char *name) {
    int64_t rows = draw_size(), columns = draw_size();
    return shown(name, draw_tensor(.shape = KN_SHAPE(rows, columns)));
}

static KnKronecker draw_factors(const KnTensor *g) {
    KnTensor *left = draw_factor("left", g->shape.size[0]);
    return (KnKronecker){left, draw_factor("right", g->shape.size[1])};
}

// A case's factor. Unlike a torch_input, it is always contiguous.
static KnTensor *torch_factor(const char *name) {
    return shown(name, writable(torch_tensor(name)));
}

static double sum_of_products(const KnTensor *a, const KnTensor *b) {
    double sum = 0;
    for (int64_t i = 0; i < elements(a->shape); i++)
        sum += get(a, i) * get(b, i);
    return sum;
}

// factors

EXAMPLE(factors, "a triangular factor multiplies as it is, and transposed") {
    KnTensor *q = shown("q", square(2, 1, 0, 4)), *x = shown("x", column(1, 2));
    expect_tensor(kn_factor_times(q, x), column(4, 8));
    expect_tensor(kn_factor_transposed_times(q, x), column(2, 9));
}

EXAMPLE(factors, "the kernel solves with Q's transpose, from the top row down") {
    KnTensor *q = shown("q", square(2, 1, NAN, 4)), *x = shown("x", writable(column(2, 9)));
    kn_solve_factor_cpu(x, q);
    suspect("solves-without-transpose", column(-0.125, 2.25));
    suspect("divides-too-late", column(1, 1.75));
    expect_tensor(x, column(1, 2));
}

EXAMPLE(factors, "a vector stands for a diagonal matrix, and so scales the rows") {
    KnTensor *q = shown("q", floats(KN_SHAPE(2), 2, 4)), *x = shown("x", square(1, 2, 4, 8));
    suspect("scales-the-columns", square(2, 8, 8, 32));
    expect_tensor(kn_factor_times(q, x), square(2, 4, 16, 32));
    expect_tensor(kn_factor_transposed_times(q, x), square(2, 4, 16, 32));
    expect_tensor(kn_factor_solve(q, x), square(0.5, 1, 1, 2));
}

TORCH(factors, "factors", "solving matches torch.linalg.solve_triangular") {
    KnTensor *q = torch_factor("q"), *x = torch_input("x");
    expect_torch(kn_factor_solve(q, x), "out");
}

SEEDED(factors, "solving undoes the transposed product, for any strides") {
    KnTensor *x = draw_matrix("x"), *q = draw_factor("q", x->shape.size[0]);
    KnTensor *product = kn_factor_times(q, x), *transposed = kn_factor_transposed_times(q, x);
    KnTensor *solution = kn_factor_solve(q, x);
    double want_first = 0;
    for (int64_t j = 0; j < x->shape.size[0]; j++)
        want_first += factor_at(q, 0, j) * get(x, j * x->shape.size[1]);
    expect_number(get(emit("product", product), 0), want_first);
    expect_tensor(kn_factor_solve(q, emit("transposed", transposed)), x);
    expect_tensor(kn_factor_transposed_times(q, emit("solution", solution)), x);
}

// precondition

EXAMPLE(precondition, "each factor is used twice, and the right one acts on the rows") {
    KnTensor *two = floats(KN_SHAPE(1), 2), *q = square(1, 1, 0, 1);
    KnKronecker factors = {shown("left", two), shown("right", q)};
    KnTensor *g = shown("g", floats(KN_SHAPE(1, 2), 1, 2));
    suspect("half-preconditioned", floats(KN_SHAPE(1, 2), 6, 4));
    suspect("factors-in-wrong-order", floats(KN_SHAPE(1, 2), 16, 12));
    expect_tensor(kn_precondition(factors, g), floats(KN_SHAPE(1, 2), 12, 20));
}

TORCH(precondition, "precondition", "it is one big Kronecker product, times g as a vector") {
    KnKronecker q = {.left = torch_factor("left")};
    q.right = torch_factor("right");
    expect_torch(kn_precondition(q, torch_input("g")), "out");
}

SEEDED(precondition, "the result points uphill by the squared length of L g R'") {
    KnTensor *g = draw_matrix("g");
    KnKronecker q = draw_factors(g);
    KnTensor *out = kn_precondition(q, g);
    expect_shape(emit("out", out)->shape, g->shape);
    KnTensor *half = kn_factor_times(q.right, kn_raw_transpose(kn_factor_times(q.left, g), 0, 1));
    expect_number(sum_of_products(out, g), sum_of_products(half, half));
}

// fit_factor

EXAMPLE(fit_factor, "the diagonal is part of the upper triangle") {
    KnTensor *x = shown("x", writable(floats(KN_SHAPE(3, 3), 1, 2, 3, NAN, 5, 6, 7, 8, 9)));
    kn_keep_upper_cpu(x);
    expect_tensor(x, floats(KN_SHAPE(3, 3), 1, 2, 3, 0, 5, 6, 0, 0, 9));
}

EXAMPLE(fit_factor, "a diagonal factor shrinks where a is larger, and grows where b is") {
    KnTensor *q = shown("q", writable(floats(KN_SHAPE(2), 1, 2)));
    KnTensor *a = shown("a", column(3, 0)), *b = shown("b", column(1, 2));
    given("rate = 0.5, so D is 8 and -4, and s is 10");
    kn_fit_factor(q, a, b, 0.5);
    suspect("change-not-relative", floats(KN_SHAPE(2), 0.6, 2.2));
    suspect("step-not-scaled", floats(KN_SHAPE(2), -3, 6));
    expect_tensor(q, floats(KN_SHAPE(2), 0.6, 2.4));
}

EXAMPLE(fit_factor, "a triangular factor learns to subtract what two rows have in common") {
    KnTensor *q = shown("q", writable(square(1, 0, 0, 2)));
    KnTensor *a = shown("a", column(3, 4)), *b = shown("b", column(0, 0));
    given("rate = 0.5, so D is [[9, 12], [0, 16]], and s is 20");
    kn_fit_factor(q, a, b, 0.5);
    suspect("change-on-the-right", square(0.775, -0.3, 0, 1.2));
    suspect("triangle-lost", square(0.775, -0.6, -0.3, 1.2));
    expect_tensor(q, square(0.775, -0.6, 0, 1.2));
}

EXAMPLE(fit_factor, "a diagonal factor needs no square matrix") {
    KnTensor *q = writable(filled(KN_SHAPE(300), KN_FLOAT32, 1));
    KnTensor *a = filled(KN_SHAPE(300, 1), KN_FLOAT32, 1);
    int64_t before = allocated_bytes();
    kn_fit_factor(q, a, a, 0.1);
    expect(allocated_bytes() - before < 300000, "a factor of size 300 took %d bytes",
           (int)(allocated_bytes() - before));
}

SEEDED(fit_factor, "each diagonal element is scaled by its row's a a' - b b', times one number") {
    KnTensor *a = draw_matrix("a"), *b = shown("b", draw_tensor(.shape = a->shape));
    int64_t n = a->shape.size[0];
    KnTensor *q = writable(draw_factor("q", n)), *old = copy_of(q);
    kn_fit_factor(q, a, b, 0.25);
    emit("q", q);
    double first_excess = 0, first_change = 0;
    for (int64_t i = 0; i < n; i++) {
        KnTensor *row_a = kn_raw_select(a, 0, i), *row_b = kn_raw_select(b, 0, i);
        double excess = sum_of_products(row_a, row_a) - sum_of_products(row_b, row_b);
        double change = 1 - factor_at(q, i, i) / factor_at(old, i, i);
        first_excess = i == 0 ? excess : first_excess;
        first_change = i == 0 ? change : first_change;
        expect(fabs(change) < 0.2501, "diagonal element %d changed by more than the rate", (int)i);
        expect_number(change * first_excess, first_change * excess);
        for (int64_t j = 0; j < i; j++)
            expect(factor_at(q, i, j) == 0, "q is no longer upper triangular");
    }
}

// whiten

EXAMPLE(whiten, "the root mean square is worked out in double, for any strides") {
    expect_number(kn_root_mean_square(shown("x", column_major(square(1, -1, 7, 7)))), 5);
    expect_number(kn_root_mean_square(shown("huge", column(1e30, 1e30))), 1e30);
}

EXAMPLE(whiten, "factors that already fit are only balanced") {
    KnTensor *left = shown("left", writable(floats(KN_SHAPE(1), 4)));
    KnTensor *right = shown("right", writable(floats(KN_SHAPE(1), 1)));
    KnTensor *g = shown("g", floats(KN_SHAPE(1, 1), 0.5));
    KnTensor *noise = shown("noise", floats(KN_SHAPE(1, 1), 8));
    given("so A and B are both 2");
    kn_fit_kronecker((KnKronecker){left, right}, g, noise, 0.5);
    suspect("never-balanced", floats(KN_SHAPE(1), 4));
    expect_tensor(left, floats(KN_SHAPE(1), 2));
    expect_tensor(right, floats(KN_SHAPE(1), 2));
}

TORCH(whiten, "whiten", "a step matches the equations in float64") {
    KnKronecker q = {.left = torch_factor("left")};
    q.right = torch_factor("right");
    KnTensor *g = torch_input("g"), *noise = torch_input("noise");
    kn_fit_kronecker(q, g, noise, torch_number("rate"));
    expect_torch(q.left, "out_left");
    expect_torch(q.right, "out_right");
}

SEEDED(whiten, "the transposed problem gives the same two factors, the other way round") {
    KnTensor *g = draw_matrix("g"), *noise = shown("noise", draw_tensor(.shape = g->shape));
    KnKronecker q = draw_factors(g);
    KnKronecker swapped = {writable(copy_of(q.right)), writable(copy_of(q.left))};
    kn_fit_kronecker((KnKronecker){writable(q.left), writable(q.right)}, g, noise, 0.25);
    kn_fit_kronecker(swapped, kn_raw_transpose(g, 0, 1), kn_raw_transpose(noise, 0, 1), 0.25);
    expect_tensor(emit("left", q.left), swapped.right);
    expect_tensor(emit("right", q.right), swapped.left);
    expect_number(kn_root_mean_square(q.left), kn_root_mean_square(q.right));
}

// psgd

EXAMPLE(psgd, "the factors start as identities, and one above max_size is diagonal") {
    KnPsgdOptions options = KN_PSGD_DEFAULTS;
    options.max_size = 2;
    given("the parameter is (2, 3, 1), and max_size = 2");
    KnTensor *w = parameter(counting(KN_SHAPE(2, 3, 1)));
    const KnDict *state = kn_parameter_state(kn_psgd(KN_TENSORS(w), 0.1, options), 0);
    expect_text(names_in(state), "step exp_avg left right");
    expect_tensor(entry(state, "exp_avg"), filled(w->shape, KN_FLOAT32, 0));
    expect_tensor(entry(state, "left"), square(1, 0, 0, 1));
    expect_tensor(entry(state, "right"), floats(KN_SHAPE(3), 1, 1, 1));
    given("then another parameter is a vector of 2");
    state =
        kn_parameter_state(kn_psgd(KN_TENSORS(parameter(counting(KN_SHAPE(2)))), 0.1, options), 0);
    expect_tensor(entry(state, "left"), square(1, 0, 0, 1));
}

EXAMPLE(psgd, "gradients of 0 only let the decay act, and the generator stands still") {
    KnPsgdOptions options = KN_PSGD_DEFAULTS;
    options.weight_decay = 0.5;
    KnTensor *w = with_grad(parameter(shown("w", column(1, -4))), column(0, 0));
    given("lr = 0.1, weight_decay = 0.5, and the gradient is 0");
    uint64_t offset_before = kn_get_rng_state().offset;
    kn_step(kn_psgd(KN_TENSORS(w), 0.1, options));
    suspect("no-floor-under-the-noise", column(NAN, NAN));
    expect_tensor(w, column(0.95, -3.8));
    hint("noise-from-the-generator");
    expect_int(kn_get_rng_state().offset, offset_before);
}

EXAMPLE(psgd, "a gradient far larger than the factors expect moves a weight by the rate") {
    KnTensor *w = with_grad(parameter(scalar(1)), scalar(0));
    KnOptimizer *optimizer = kn_psgd(KN_TENSORS(w), 0.1, KN_PSGD_DEFAULTS);
    given("w = 1, lr = 0.1, and the gradients are 0 and then 3");
    kn_step(optimizer);
    with_grad(w, scalar(3));
    kn_step(optimizer);
    hint("step-not-limited");
    expect_tensor(w, scalar(0.9));
}

#define expect_refused(change)                                                                     \
    do {                                                                                           \
        KnPsgdOptions options = KN_PSGD_DEFAULTS;                                                  \
        (void)(change);                                                                            \
        forget_given();                                                                            \
        given("the defaults, and then %s", #change);                                               \
        expect_failure(kn_psgd((KnTensors){0}, 0.1, options), "");                                 \
    } while (0)

EXAMPLE(psgd, "options that make no sense are refused") {
    expect_refused(options.momentum = 1);
    expect_refused(options.momentum = -0.1);
    expect_refused(options.momentum = NAN);
    expect_refused(options.fit_rate = 0);
    expect_refused(options.fit_rate = 1);
    expect_refused(options.damping = -0.1);
    expect_refused(options.eps = 0);
    expect_refused(options.eps = 1);
    expect_refused(options.weight_decay = -0.1);
    expect_refused(options.weight_decay = INFINITY);
    expect_refused(options.max_size = -1);
}

TORCH(psgd, "psgd", "four steps match the equations in float64") {
    KnPsgdOptions options = {.momentum = torch_number("momentum"),
                             .weight_decay = torch_number("weight_decay"),
                             .fit_rate = torch_number("fit_rate"),
                             .damping = torch_number("damping"),
                             .eps = torch_number("eps"),
                             .max_size = torch_int("max_size")};
    KnTensor *w = parameter(shown("w at the start", torch_tensor("weights")));
    KnOptimizer *optimizer = kn_psgd(KN_TENSORS(w), torch_number("lr"), options);
    KnTensor *grads = torch_tensor("grads"), *out = torch_tensor("out");
    for (int step = 0; step < 4; step++) {
        KnTensor *grad = copy_of(kn_raw_select(grads, 0, step));
        with_grad(w, shown(kn_scope_format("grad on step %d", step + 1), grad));
        kn_step(optimizer);
        expect_tensor(w, kn_raw_select(out, 0, step));
    }
}

SEEDED(psgd, "a parameter of any shape takes the same steps if its loss is 16 times smaller") {
    if (case_number() / 2 % 2 == 0)
        return;
    KnTensor *w = parameter(shown("w", draw_flat(draw_shape_or_empty(0, 3))));
    KnTensor *twin = parameter(copy_of(w));
    KnPsgdOptions options = KN_PSGD_DEFAULTS;
    options.max_size = draw_int(0, 5);
    given("max_size = %d, lr = 0.1, and there are two steps", (int)options.max_size);
    KnOptimizer *optimizer = kn_psgd(KN_TENSORS(w, twin), 0.1, options);
    for (int step = 0; step < 2; step++) {
        with_grad(w, shown("grad", draw_flat(w->shape)));
        with_grad(twin, kn_raw_map(KN_MUL_SCALAR, w->grad, 0.0625F));
        kn_step(optimizer);
    }
    expect_tensor(emit("w", w), twin);
    if (elements(w->shape) == 0)
        expect_text(names_in(kn_parameter_state(optimizer, 0)), "step");
}
