#include "windows_nd.h"

static const KnPoolNdOptions DEFAULTS = {0};

typedef struct {
    KnTensor *x;
    KnPoolNdOptions options;
    KnWindowNd window;
    Sizes sizes;
} Problem;

// The values are whole, so that ties are common.
static Problem draw_problem(void) {
    Problem p = {.window = draw_window_nd(48, true)};
    p.sizes = sizes_of(p.window);
    for (int a = 0; a < p.window.count; a++) {
        KnAxis axis = p.window.axis[a];
        p.options.stride[a] = axis.stride == axis.kernel ? 0 : (int)axis.stride;
        p.options.padding[a] = (int)axis.padding;
    }
    KnShape front = KN_SHAPE(draw_batch(), 1);
    front.size[1] = draw_int(1, 2);
    KnShape shape = appended(front, p.sizes.in);
    KnTensor *values = draw_tensor(.shape = shape, .dtype = KN_INT64, .low = -3, .high = 1);
    p.x = shown("x", draw_layout(assign(filled(shape, KN_FLOAT32, 0), values)));
    return p;
}

// pool_nd

EXAMPLE(pool_nd, "the stride is the kernel's size unless it is given") {
    KnTensor *x = shown("x", volume((5), 1, 5, 2, 4, 9));
    given("kernel (2)");
    expect_tensor(kn_max_poolnd(x, KN_SHAPE(2), DEFAULTS), volume((2), 5, 4));
    expect_tensor(kn_avg_poolnd(x, KN_SHAPE(2), DEFAULTS), volume((2), 3, 3));
    x = shown("now x", volume((4, 1, 2), 1, 5, 2, 4, 9, 0, 3, 8));
    given("and kernel (2, 1, 2)");
    suspect("outer-axis-skipped", volume((4, 1, 1), 5, 4, 9, 8));
    expect_tensor(kn_max_poolnd(x, KN_SHAPE(2, 1, 2), DEFAULTS), volume((2, 1, 1), 5, 9));
    expect_tensor(kn_avg_poolnd(x, KN_SHAPE(2, 1, 2), DEFAULTS), volume((2, 1, 1), 3, 5));
}

EXAMPLE(pool_nd, "each of four axes has its own settings, and a kernel may be as large as an int") {
    KnTensor *x = shown("x", volume((1, 2, 1, 1), 3, 8));
    KnShape ones = KN_SHAPE(1, 1, 1, 1);
    expect_tensor(kn_max_poolnd(x, KN_SHAPE(1, 2, 1, 1), DEFAULTS), volume((1, 1, 1, 1), 8));
    expect_tensor(kn_max_poolnd(x, ones, (KnPoolNdOptions){.stride = {0, 2}}),
                  volume((1, 1, 1, 1), 3));
    KnPoolNdOptions widest = {.padding = {INT32_MAX / 2}};
    expect_tensor(kn_max_poolnd(volume((1), 5), KN_SHAPE(INT32_MAX), widest), volume((1), 5));
    expect_failure(kn_max_poolnd(x, ones, (KnPoolNdOptions){.padding = {0, 1}}), "");
}

EXAMPLE(pool_nd, "of equal elements, the one in the earlier frame wins") {
    KnTensor *x = leaf(shown("x", volume((2, 1, 2), 0, 7, 7, 0)));
    given("kernel (2, 1, 2)");
    backward_from(kn_max_poolnd(x, KN_SHAPE(2, 1, 2), DEFAULTS), volume((1, 1, 1), 1));
    suspect("first-axis-first", volume((2, 1, 2), 0, 0, 1, 0));
    expect_tensor(gradient_of(x), volume((2, 1, 2), 0, 1, 0, 0));
}

EXAMPLE(pool_nd, "the graph keeps the winners' numbers, and never the values") {
    KnTensor *x = leaf(zeros_named("x", KN_SHAPE(1, 1, 16, 32, 32)));
    expect_graph_keeps(16 * 32 * 32 / 4, kn_max_poolnd(x, KN_SHAPE(2, 2, 2), DEFAULTS));
    expect_graph_keeps(0, kn_avg_poolnd(x, KN_SHAPE(2, 2, 2), DEFAULTS));
}

EXAMPLE(pool_nd, "a kernel that does not fit x, other dtypes and bad options fail") {
    KnTensor *x = shown("x", counting(KN_SHAPE(1, 1, 2, 2, 2)));
    KnShape ones = KN_SHAPE(1, 1, 1), too_many = KN_SHAPE(1, 1, 1, 1, 1, 1);
    expect_failure(kn_max_poolnd(x, KN_SHAPE(2, 2), DEFAULTS), "(1, 1, 2, 2, 2)");
    expect_failure(kn_avg_poolnd(counting(KN_SHAPE(2, 3)), KN_SCALAR, DEFAULTS), "(2, 3)");
    expect_failure(kn_avg_poolnd(counting(widest_shape()), too_many, DEFAULTS), "(2, 1, ");
    expect_failure(kn_max_poolnd(filled(x->shape, KN_INT64, 1), ones, DEFAULTS), "");
    expect_failure(kn_max_poolnd(counting(KN_SHAPE(1, 1, 0, 2, 2)), ones, DEFAULTS), "");
    expect_failure(kn_max_poolnd(x, KN_SHAPE(0, 1, 1), DEFAULTS), "");
    expect_failure(kn_max_poolnd(x, KN_SHAPE(3, 1, 1), DEFAULTS), "");
    expect_failure(kn_max_poolnd(x, KN_SHAPE((1LL << 32) + 1, 1, 1), DEFAULTS), "");
    expect_failure(kn_max_poolnd(x, KN_SHAPE(1, 1, (1LL << 32) + 1), DEFAULTS), "");
    expect_failure(kn_max_poolnd(x, KN_SHAPE(1, 1, 1 - (1LL << 32)), DEFAULTS), "");
    expect_failure(kn_max_poolnd(x, ones, (KnPoolNdOptions){.padding = {1}}), "");
    expect_failure(kn_avg_poolnd(x, ones, (KnPoolNdOptions){.stride = {-1}}), "");
    hint("entries-past-the-axes");
    expect_failure(kn_max_poolnd(x, ones, (KnPoolNdOptions){.stride[3] = 1}), "");
    expect_failure(kn_avg_poolnd(x, ones, (KnPoolNdOptions){.padding[4] = 1}), "");
}

static void expect_torch_pool(__typeof__(kn_max_poolnd) *pool) {
    KnPoolNdOptions options = {0};
    read_torch_list(options.stride, "stride");
    read_torch_list(options.padding, "padding");
    expect_torch_gradients(pool(torch_leaf("x"), torch_shape("kernel"), options));
}

TORCH(pool_nd, "max_pool_nd", "values and gradients match max_pool1d, 2d and 3d") {
    expect_torch_pool(kn_max_poolnd);
}

TORCH(pool_nd, "avg_pool_nd", "values and gradients match avg_pool1d, 2d and 3d") {
    expect_torch_pool(kn_avg_poolnd);
}

// For element number i of the result: the first of the largest elements of x, and their mean.
static int64_t look_under(const Problem *p, int64_t i, double *mean) {
    int64_t positions = elements(p->sizes.out), taps = elements(p->sizes.kernel), winner = -1;
    *mean = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t under = element_under(&p->window, &p->sizes, i % positions, tap);
        if (under < 0)
            continue;
        under += i / positions * elements(p->sizes.in);
        *mean += get(p->x, under) / (double)taps;
        winner = winner < 0 || get(p->x, under) > get(p->x, winner) ? under : winner;
    }
    return winner;
}

SEEDED(pool_nd, "with any axes, each result is the first largest under its window, or the mean") {
    Problem p = draw_problem();
    KnShape shape = appended(KN_SHAPE(p.x->shape.size[0], p.x->shape.size[1]), p.sizes.out);
    KnTensor *largest = filled(shape, KN_FLOAT32, 0), *means = filled(shape, KN_FLOAT32, 0);
    KnTensor *wins = filled(p.x->shape, KN_FLOAT32, 0), *out = NULL;
    for (int64_t i = 0; i < elements(shape); i++) {
        double mean = 0;
        int64_t winner = look_under(&p, i, &mean);
        set(means, i, mean);
        set(largest, i, get(p.x, winner));
        set(wins, winner, get(wins, winner) + 1);
    }
    expect_no_temporaries(out = kn_avg_poolnd(p.x, p.sizes.kernel, p.options));
    expect_tensor(emit("means", out), means);
    out = kn_max_poolnd(leaf(p.x), p.sizes.kernel, p.options);
    expect_tensor(emit("largest", out), largest);
    backward_from(out, filled(shape, KN_FLOAT32, 1));
    expect_tensor(emit("grad_x", gradient_of(p.x)), wins);
}

// pool_nd_layers

EXAMPLE(pool_nd_layers, "each layer keeps its settings, and only one picks the largest") {
    KnModule *max = kn_max_poolnd_new(KN_SHAPE(1, 2, 3), (KnPoolNdOptions){.stride = {0, 4}});
    KnModule *avg = kn_avg_poolnd_new(KN_SHAPE(2), DEFAULTS);
    expect_text(max->type, "MaxPoolNd");
    expect_text(avg->type, "AvgPoolNd");
    expect_shape(((KnPoolNdLayer *)max)->kernel, KN_SHAPE(1, 2, 3));
    expect_int(((KnPoolNdLayer *)max)->options.stride[0], 0);
    expect_int(((KnPoolNdLayer *)max)->options.stride[1], 4);
    hint("mean-is-not-largest");
    expect_bool(max->picks_largest, true);
    expect_bool(avg->picks_largest, false);
}

SEEDED(pool_nd_layers, "each layer gives what its op gives") {
    Problem p = draw_problem();
    KnTensor *largest = kn_forward(kn_max_poolnd_new(p.sizes.kernel, p.options), p.x);
    KnTensor *means = kn_forward(kn_avg_poolnd_new(p.sizes.kernel, p.options), p.x);
    expect_tensor(emit("largest", largest), kn_max_poolnd(p.x, p.sizes.kernel, p.options));
    expect_tensor(emit("means", means), kn_avg_poolnd(p.x, p.sizes.kernel, p.options));
}
