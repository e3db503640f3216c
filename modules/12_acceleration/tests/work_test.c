// Each twin's own estimate of its work. The other tests set the threshold so that it cannot matter.
#include "products.h"

#define TITLE "a few elements stay on one thread, and 100,000 do not"

static KnTensor *zeros_of(KnShape shape, KnDType dtype) {
    KnTensor *t = kn_empty(shape, dtype, KN_CPU);
    memset(kn_data(t), 0, t->storage->bytes);
    return t;
}

static KnTensor *zeros(KnShape shape) {
    return zeros_of(shape, KN_FLOAT32);
}

// Images of 16 elements, and then of 102,400.
static KnTensor *images(bool large) {
    kn_set_num_threads(2);
    return zeros(large ? KN_SHAPE(2, 32, 40, 40) : KN_SHAPE(2, 2, 2, 2));
}

static void announce(const char *kernel, const KnTensor *x) {
    forget_given();
    given("%s reads a tensor of %s", kernel, kn_shape_text(x->shape).text);
    (void)kn_threads_were_used();
}

static bool deserves_threads(const KnTensor *x) {
    return elements(x->shape) >= 100000 && kn_get_num_threads() > 1;
}

static void expect_threads_for(const KnTensor *x, bool other_threads_were_used) {
    if (other_threads_were_used || kn_threads_were_used())
        hint("work-misjudged");
    expect_bool(other_threads_were_used, deserves_threads(x));
    hint(NULL);
}

// A second call, with no threshold, tells a low estimate from a kernel that never shares its work.
#define expect_judged(x, kernel, ...)                                                              \
    do {                                                                                           \
        announce(#kernel, x);                                                                      \
        kernel(__VA_ARGS__);                                                                       \
        bool used = kn_threads_were_used();                                                        \
        if (!used && deserves_threads(x)) {                                                        \
            kn_set_parallel_threshold(0);                                                          \
            kernel(__VA_ARGS__);                                                                   \
        }                                                                                          \
        expect_threads_for(x, used);                                                               \
    } while (0)

EXAMPLE(matmul, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = kn_raw_reshape(images(large), KN_SHAPE(-1, large ? 40 : 4));
        KnTensor *out = zeros(KN_SHAPE(x->shape.size[0], 1));
        KnTensor *weight = zeros(KN_SHAPE(1, x->shape.size[1]));
        expect_judged(x, kn_fast_matmul_cpu, out, x, kn_raw_transpose(weight, 0, 1), false);
        expect_judged(x, kn_fast_linear_cpu, out, x, weight, NULL);
    }
}

EXAMPLE(activations, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large), *out = kn_empty_like(x);
        expect_judged(x, kn_fast_activation_cpu, KN_RELU, out, x);
        expect_judged(x, kn_fast_activation_backward_cpu, KN_RELU, out, x, x);
    }
}

EXAMPLE(sliced, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large), *out = images(large);
        expect_judged(x, kn_fast_copy_cpu, out, x);
        expect_judged(x, kn_fast_map_cpu, KN_MUL_SCALAR, out, x, 2);
        expect_judged(x, kn_fast_zip_cpu, KN_ADD, out, x, x);
        KnTensor *rows = kn_raw_reshape(x, KN_SHAPE(-1, 4));
        expect_judged(x, kn_fast_reduce_cpu, KN_SUM, zeros(KN_SHAPE(1, 4)), rows);
        expect_judged(x, kn_fast_sgd_cpu, out, NULL, x, 1, (KnSgdOptions){0});
        expect_judged(x, kn_fast_adam_cpu, out, images(large), images(large), x, 1, 1,
                      KN_ADAMW_DEFAULTS);
    }
}

EXAMPLE(softmax, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = kn_raw_reshape(images(large), KN_SHAPE(2, -1)), *out = kn_empty_like(x);
        expect_judged(x, kn_fast_softmax_cpu, out, x, 1, false);
        expect_judged(x, kn_fast_softmax_backward_cpu, out, x, x, 1, false);
    }
}

EXAMPLE(norms, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = kn_raw_reshape(images(large), KN_SHAPE(2, -1)), *out = kn_empty_like(x);
        KnTensor *rstd = zeros(KN_SHAPE(2));
        expect_judged(x, kn_fast_row_norm_cpu, out, NULL, rstd, x, NULL, NULL, 1);
        expect_judged(x, kn_fast_row_norm_backward_cpu, out, NULL, NULL, x, x, NULL, rstd, NULL);
    }
}

EXAMPLE(cross_entropy, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnShape rows = KN_SHAPE(2);
        KnTensor *x = kn_raw_reshape(images(large), KN_SHAPE(2, -1));
        KnTensor *lse = zeros_of(rows, KN_FLOAT64), *targets = zeros_of(rows, KN_INT64);
        expect_judged(x, kn_fast_cross_entropy_cpu, zeros(rows), lse, zeros(rows), x, targets,
                      KN_IGNORE_INDEX, 0);
        expect_judged(x, kn_fast_cross_entropy_backward_cpu, kn_empty_like(x), zeros(rows), lse, x,
                      targets, KN_IGNORE_INDEX, 0);
    }
}

// A convolution of 1 by 1 from x's channels to 8, or from 2 to 2. No one image repays threads.
typedef struct {
    KnTensor *x, *weight, *out;
    KnConvGeometry g;
} Mixing;

static Mixing mixing(bool large) {
    KnTensor *x = large ? kn_raw_reshape(images(true), KN_SHAPE(50, 32, 8, 8)) : images(false);
    const int64_t *size = x->shape.size, filters = large ? 8 : 2;
    KnTensor *weight = zeros(KN_SHAPE(filters, size[1], 1, 1));
    return (Mixing){x, weight, zeros(KN_SHAPE(size[0], filters, size[2], size[3])),
                    kn_conv_geometry(x->shape, weight->shape, (KnConvOptions){0})};
}

EXAMPLE(conv, TITLE) {
    for (int large = 0; large < 2; large++) {
        Mixing m = mixing(large);
        expect_judged(m.x, kn_fast_conv2d_cpu, m.out, m.x, m.weight, NULL, m.g);
    }
}

EXAMPLE(pooling, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large);
        const int64_t *size = x->shape.size;
        KnAxis axis = {size[2], 2, 2, .dilation = 1, .out = size[2] / 2};
        KnTensor *out = zeros(KN_SHAPE(size[0], size[1], axis.out, axis.out));
        expect_judged(x, kn_fast_max_pool2d_cpu, out, NULL, x, (KnWindow){axis, axis});
        expect_judged(x, kn_fast_avg_pool2d_cpu, out, x, (KnWindow){axis, axis});
    }
}

EXAMPLE(batch_norm, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large), *out = kn_empty_like(x);
        KnTensor *mean = zeros(KN_SHAPE(x->shape.size[1])), *var = zeros(mean->shape);
        expect_judged(x, kn_fast_batch_stats_cpu, mean, var, NULL, NULL, x, 0);
        expect_judged(x, kn_fast_batch_norm_cpu, out, x, mean, var, NULL, NULL, 1);
        expect_judged(x, kn_fast_batch_norm_backward_cpu, out, NULL, NULL, x, x, mean, var, NULL,
                      false, 1);
    }
}

EXAMPLE(bce, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large);
        expect_judged(x, kn_faster_bce_cpu, kn_empty_like(x), x, x);
    }
}

EXAMPLE(masks, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large), *mask = zeros_of(x->shape, KN_BOOL);
        expect_judged(x, kn_faster_compare_cpu, KN_LT, mask, x, x);
        expect_judged(x, kn_faster_where_cpu, kn_empty_like(x), mask, x, x);
    }
}

EXAMPLE(cast, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *out = images(large), *x = zeros_of(out->shape, KN_UINT8);
        expect_judged(x, kn_faster_cast_cpu, out, x);
    }
}

EXAMPLE(total, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large);
        expect_judged(x, kn_faster_reduce_cpu, KN_SUM, zeros(KN_SHAPE(1, 1, 1, 1)), x);
    }
}

EXAMPLE(columns, TITLE) {
    for (int large = 0; large < 2; large++) {
        KnTensor *x = images(large);
        expect_judged(x, kn_faster_softmax_cpu, kn_empty_like(x), x, 2, false);
    }
}

EXAMPLE(direct, TITLE) {
    for (int large = 0; large < 2; large++) {
        Mixing m = mixing(large);
        expect_judged(m.x, kn_faster_conv2d_cpu, m.out, m.x, m.weight, NULL, m.g);
    }
}
