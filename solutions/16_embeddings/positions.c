#include "positions.h"

static void check_positions(const KnTensor *positions, int64_t batch, int64_t length) {
    kn_require_dtype("positions", "extras.positions", positions->dtype, KN_INT64);
    kn_require(kn_shape_equal(positions->shape, KN_SHAPE(length)) ||
                   kn_shape_equal(positions->shape, KN_SHAPE(batch, length)),
               "positions", "extras.positions is %s, expected (%lld) or (%lld, %lld)",
               kn_shape_text(positions->shape).text, (long long)length, (long long)batch,
               (long long)length);
}

KnTensor *kn_positions(const KnTensor *x, KnExtras extras) {
    kn_require(x->shape.ndim == 3, "positions", "x is %s, expected (batch, tokens, width)",
               kn_shape_text(x->shape).text);
    if (extras.positions) {
        check_positions(extras.positions, x->shape.size[0], x->shape.size[1]);
        return extras.positions;
    }
    kn_require(!extras.cache, "positions",
               "got a cache and no extras.positions to say where the new tokens stand");
    KnScope scope = kn_scope_open();
    return kn_scope_return(scope, kn_raw_to(kn_arange(x->shape.size[1]), x->device));
}

static KnTensor *learned_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnTensor *rows = kn_embedding(kn_positions(x, extras), kn_get_parameter(self, "weight"));
    int64_t width = rows->shape.size[rows->shape.ndim - 1];
    kn_require(x->shape.size[2] == width, "learned_positions", "x is %s, expected a width of %lld",
               kn_shape_text(x->shape).text, (long long)width);
    return kn_add(x, rows);
}

// It owns just what an Embedding owns, and only computes something else with it.
KnModule *kn_learned_positions_new(int64_t count, int64_t width) {
    KnModule *layer = kn_embedding_new(count, width);
    layer->type = "LearnedPositions";
    layer->forward = learned_forward;
    return layer;
}

// The angles are doubles: floats near 8,192 are 0.001 apart, and the sine would be as far out.
void kn_sinusoids_cpu(KnTensor *out, const KnTensor *positions, double theta) {
    int64_t width = out->shape.size[out->shape.ndim - 1], half = width / 2;
    int64_t rows = kn_numel(positions->shape);
    const int64_t *position = kn_data(positions);
    float *to = kn_data(out);
    for (int64_t i = 0; i < half; i++) {
        double frequency = pow(theta, -(double)i / (double)half);
        for (int64_t row = 0; row < rows; row++) {
            double angle = (double)position[row] * frequency;
            to[row * width + i] = (float)sin(angle);
            to[row * width + half + i] = (float)cos(angle);
        }
    }
}

static void check_sinusoids(const KnTensor *positions, int64_t width, double theta) {
    kn_require_dtype("sinusoids", "positions", positions->dtype, KN_INT64);
    kn_require(positions->shape.ndim < KN_MAX_DIMS, "sinusoids",
               "positions is %s, which leaves no dimension for the waves",
               kn_shape_text(positions->shape).text);
    kn_require(width >= 2 && width % 2 == 0, "sinusoids",
               "the width is %lld, expected an even number from 2", (long long)width);
    kn_require(theta > 0, "sinusoids", "theta is %g, expected more than 0", theta);
}

KnTensor *kn_sinusoids(const KnTensor *positions, int64_t width, double theta) {
    check_sinusoids(positions, width, theta);
    KnScope scope = kn_scope_open();
    KnShape shape = positions->shape;
    shape.size[shape.ndim++] = width;
    KnTensor *out = kn_empty(shape, KN_FLOAT32, positions->device);
    kn_launch_sinusoids(out, kn_raw_contiguous(positions), theta);
    return kn_scope_return(scope, out);
}

static KnTensor *sinusoidal_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)self;
    KnTensor *positions = kn_positions(x, extras);
    return kn_add(x, kn_sinusoids(positions, x->shape.size[2], 10000));
}

KnModule *kn_sinusoidal_positions_new(void) {
    return kn_module_new(sizeof(KnModule), "SinusoidalPositions", sinusoidal_forward, NULL);
}
