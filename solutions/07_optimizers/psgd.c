#include "psgd.h"

#include "clip.h"

static bool is_diagonal(const KnTensor *q) {
    return q->shape.ndim == 1;
}

static KnTensor *transposed(const KnTensor *x) {
    return kn_raw_transpose(x, 0, 1);
}

static void subtract_multiple(float *restrict row, const float *other, float times, int64_t k) {
    for (int64_t c = 0; c < k; c++)
        row[c] -= times * other[c];
}

// Q' is lower triangular, so row i of the solution needs only the rows above it.
void kn_solve_factor_cpu(KnTensor *x, const KnTensor *q) {
    float *rows = kn_data(x);
    const float *factor = kn_data(q);
    int64_t n = x->shape.size[0], k = x->shape.size[1];
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < i; j++)
            subtract_multiple(rows + i * k, rows + j * k, factor[j * n + i], k);
        for (int64_t c = 0; c < k; c++)
            rows[i * k + c] /= factor[i * n + i];
    }
}

// Each row of x with its own entry of a diagonal factor.
static KnTensor *by_rows(KnZipOp op, const KnTensor *x, const KnTensor *q) {
    return kn_raw_zip(op, x, kn_raw_unsqueeze(q, 1));
}

KnTensor *kn_factor_times(const KnTensor *q, const KnTensor *x) {
    return is_diagonal(q) ? by_rows(KN_MUL, x, q) : kn_raw_matmul(q, x);
}

KnTensor *kn_factor_transposed_times(const KnTensor *q, const KnTensor *x) {
    return kn_factor_times(is_diagonal(q) ? q : transposed(q), x);
}

KnTensor *kn_factor_solve(const KnTensor *q, const KnTensor *x) {
    if (is_diagonal(q))
        return by_rows(KN_DIV, x, q);
    KnTensor *solution = kn_raw_clone(x);
    kn_launch_solve_factor(solution, q);
    return solution;
}

typedef KnTensor *FactorOp(const KnTensor *q, const KnTensor *x);

// L acts on x's columns and R on its rows. So kn_factor_times gives (R (L x)')', which is L x R'.
static KnTensor *on_both_sides(FactorOp *op, KnKronecker q, const KnTensor *x) {
    return transposed(op(q.right, transposed(op(q.left, x))));
}

KnTensor *kn_precondition(KnKronecker q, const KnTensor *g) {
    KnTensor *half = on_both_sides(kn_factor_times, q, g);
    return on_both_sides(kn_factor_transposed_times, q, half);
}

void kn_keep_upper_cpu(KnTensor *x) {
    float *rows = kn_data(x);
    for (int64_t i = 1, n = x->shape.size[0]; i < n; i++)
        memset(rows + i * n, 0, i * sizeof *rows);
}

// (n, 1): the sum of the squares in each row.
static KnTensor *row_squares(const KnTensor *x) {
    return kn_raw_reduce(KN_SUM, kn_raw_zip(KN_MUL, x, x), KN_DIMS(1), true);
}

// x x', or for a diagonal factor only its diagonal, as a column.
static KnTensor *spread(const KnTensor *q, const KnTensor *x) {
    return is_diagonal(q) ? row_squares(x) : kn_raw_matmul(x, transposed(x));
}

// D Q, of Q's shape. A product of upper triangular matrices is upper triangular.
static KnTensor *relative_change(const KnTensor *q, KnTensor *difference) {
    if (is_diagonal(q))
        return kn_raw_zip(KN_MUL, kn_raw_reshape(difference, q->shape), q);
    kn_launch_keep_upper(difference);
    return kn_raw_matmul(difference, q);
}

static void scale(KnTensor *x, double factor) {
    kn_launch_map(KN_MUL_SCALAR, x, x, (float)factor);
}

static void add_multiple(KnTensor *x, const KnTensor *other, double times) {
    kn_launch_zip(KN_ADD, x, x, kn_raw_map(KN_MUL_SCALAR, other, (float)times));
}

void kn_fit_factor(KnTensor *q, const KnTensor *a, const KnTensor *b, double rate) {
    KnScope scope = kn_scope_open();
    KnTensor *of_a = spread(q, a), *of_b = spread(q, b);
    KnTensor *squares = row_squares(kn_raw_zip(KN_ADD, of_a, of_b));
    double longest_row = sqrt(kn_item(kn_raw_reduce(KN_MAX, squares, KN_ALL_DIMS, false)));
    add_multiple(q, relative_change(q, kn_raw_zip(KN_SUB, of_a, of_b)), -rate / longest_row);
    kn_scope_close(scope);
}

double kn_root_mean_square(const KnTensor *x) {
    KnTensor *total = kn_full(KN_SCALAR, 0, KN_FLOAT64, x->device);
    kn_launch_add_squares(total, kn_raw_contiguous(x));
    return sqrt(kn_item(total) / (double)kn_numel(x->shape));
}

void kn_fit_kronecker(KnKronecker q, const KnTensor *g, const KnTensor *noise, double rate) {
    KnTensor *a = on_both_sides(kn_factor_times, q, g);
    KnTensor *b = on_both_sides(kn_factor_solve, q, noise);
    kn_fit_factor(q.left, a, b, rate);
    kn_fit_factor(q.right, transposed(a), transposed(b), rate);
    // Only their product is fitted, so one could drift towards 0 and the other overflow.
    double excess = sqrt(kn_root_mean_square(q.left) / kn_root_mean_square(q.right));
    scale(q.left, 1 / excess);
    scale(q.right, excess);
}

static KnTensor *as_matrix(const KnTensor *t) {
    return kn_raw_reshape(t, KN_SHAPE(t->shape.ndim > 0 ? t->shape.size[0] : 1, -1));
}

// In a row-major square, the diagonal is every (n + 1)th element.
static KnTensor *identity(int64_t n, int64_t max_size, KnDevice device) {
    if (n > max_size)
        return kn_full(KN_SHAPE(n), 1, KN_FLOAT32, device);
    KnTensor *flat = kn_full(KN_SHAPE(n * n), 0, KN_FLOAT32, device);
    kn_launch_fill(kn_raw_slice(flat, 0, 0, KN_END, n + 1), 1);
    return kn_raw_reshape(flat, KN_SHAPE(n, n));
}

void kn_psgd_init_state(KnDict *state, const KnTensor *parameter, const void *options) {
    const KnPsgdOptions *psgd = options;
    if (kn_numel(parameter->shape) == 0)
        return;
    KnShape matrix = as_matrix(parameter)->shape;
    kn_dict_set(state, "exp_avg", kn_full_like(parameter, 0));
    kn_dict_set(state, "left", identity(matrix.size[0], psgd->max_size, parameter->device));
    kn_dict_set(state, "right", identity(matrix.size[1], psgd->max_size, parameter->device));
}

// Without the damping, the factors would grow for ever in a direction that no gradient takes.
static void learn_from(KnKronecker q, const KnTensor *g, int64_t step,
                       const KnPsgdOptions *options) {
    double size = kn_root_mean_square(g);
    if (step == 1) { // each factor is applied twice, so together they divide by the size
        scale(q.left, pow(size + options->eps, -0.25));
        scale(q.right, pow(size + options->eps, -0.25));
    }
    KnScope scope = kn_scope_open();
    KnTensor *noise = kn_empty_like(g), *damped = kn_raw_clone(g);
    kn_launch_normal(noise, 0, 1, (KnRandom){.seed = (uint64_t)step});
    add_multiple(damped, noise, options->damping * size + options->eps);
    kn_fit_kronecker(q, damped, noise, options->fit_rate);
    kn_scope_close(scope);
}

void kn_psgd_update(KnUpdate update) {
    const KnPsgdOptions *options = update.options;
    if (kn_numel(update.parameter->shape) == 0)
        return;
    KnTensor *w = as_matrix(update.parameter), *g = as_matrix(update.parameter->grad);
    KnTensor *m = as_matrix(kn_dict_get(update.state, "exp_avg"));
    KnKronecker q = {kn_dict_get(update.state, "left"), kn_dict_get(update.state, "right")};
    learn_from(q, g, update.step, options);
    scale(m, options->momentum);
    add_multiple(m, g, 1 - options->momentum);
    KnTensor *direction = kn_precondition(q, m);
    scale(direction, 1 / (1 - pow(options->momentum, (double)update.step)));
    scale(w, 1 - update.lr * options->weight_decay);
    add_multiple(w, direction, -update.lr / fmax(1, kn_root_mean_square(direction)));
}

static bool is_fraction(double value) {
    return value >= 0 && value < 1;
}

void kn_add_psgd_group(KnOptimizer *optimizer, KnTensors parameters, double lr,
                       KnPsgdOptions options) {
    kn_require(options.fit_rate > 0 && options.eps > 0, "psgd",
               "fit_rate is %g and eps is %g, expected both above 0; start from KN_PSGD_DEFAULTS",
               options.fit_rate, options.eps);
    kn_require(is_fraction(options.momentum) && is_fraction(options.fit_rate) &&
                   is_fraction(options.damping) && is_fraction(options.eps),
               "psgd", "momentum %g, fit_rate %g, damping %g and eps %g must be from 0 to below 1",
               options.momentum, options.fit_rate, options.damping, options.eps);
    kn_require(isfinite(options.weight_decay) && options.weight_decay >= 0, "psgd",
               "weight_decay is %g, expected 0 or more", options.weight_decay);
    kn_require(options.max_size >= 0, "psgd", "max_size is %lld, expected 0 or more",
               (long long)options.max_size);
    KnMethod method = {.init_state = kn_psgd_init_state, .update = kn_psgd_update};
    kn_add_param_group(optimizer, parameters, lr, method, KN_ARGS(options));
}

KnOptimizer *kn_psgd(KnTensors parameters, double lr, KnPsgdOptions options) {
    KnOptimizer *optimizer = kn_optimizer_new();
    kn_add_psgd_group(optimizer, parameters, lr, options);
    return optimizer;
}
