#include "init.h"

static KnRandom draws_for(const char *op, const KnTensor *t) {
    kn_require_dtype(op, "the tensor", t->dtype, KN_FLOAT32);
    kn_require(kn_is_contiguous(t), op, "the tensor of shape %s is not contiguous",
               kn_shape_text(t->shape).text);
    return kn_random_reserve(kn_numel(t->shape));
}

KnTensor *kn_init_uniform(KnTensor *t, float low, float high) {
    kn_require(low <= high, "init_uniform", "low is %g and high is %g", low, high);
    kn_launch_uniform(t, low, high, draws_for("init_uniform", t));
    return t;
}

KnTensor *kn_init_normal(KnTensor *t, float mean, float std) {
    kn_require(std >= 0, "init_normal", "std is %g, expected 0 or more", std);
    kn_launch_normal(t, mean, std, draws_for("init_normal", t));
    return t;
}

int64_t kn_fan(KnShape shape, KnFanMode mode) {
    kn_require(shape.ndim >= 2, "fan", "the weight has shape %s, expected (out, in, ...)",
               kn_shape_text(shape).text);
    shape.size[mode == KN_FAN_IN ? 0 : 1] = 1;
    return kn_numel(shape);
}

static float xavier_std(KnShape shape, float gain) {
    return gain * sqrtf(2 / (float)(kn_fan(shape, KN_FAN_IN) + kn_fan(shape, KN_FAN_OUT)));
}

static float kaiming_std(KnShape shape, float slope, KnFanMode mode) {
    return sqrtf(2 / ((1 + slope * slope) * (float)kn_fan(shape, mode)));
}

// Uniform between -b and b has variance b² / 3.
static KnTensor *uniform_with_std(KnTensor *t, float std) {
    float bound = sqrtf(3) * std;
    return kn_init_uniform(t, -bound, bound);
}

KnTensor *kn_init_xavier_uniform(KnTensor *t, float gain) {
    return uniform_with_std(t, xavier_std(t->shape, gain));
}

KnTensor *kn_init_xavier_normal(KnTensor *t, float gain) {
    return kn_init_normal(t, 0, xavier_std(t->shape, gain));
}

KnTensor *kn_init_kaiming_uniform(KnTensor *t, float slope, KnFanMode mode) {
    return uniform_with_std(t, kaiming_std(t->shape, slope, mode));
}

KnTensor *kn_init_kaiming_normal(KnTensor *t, float slope, KnFanMode mode) {
    return kn_init_normal(t, 0, kaiming_std(t->shape, slope, mode));
}
