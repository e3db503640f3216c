#include "sampling.h"

#include "vector_math.h"

int64_t kn_greedy(const float *logits, int64_t n) {
    int64_t best = 0;
    float largest = -INFINITY;
    for (int64_t i = 0; i < n; i++) {
        kn_require(logits[i] < INFINITY, "greedy", "logit %lld is %g", (long long)i,
                   (double)logits[i]);
        if (logits[i] > largest) {
            largest = logits[i];
            best = i;
        }
    }
    kn_require(largest > -INFINITY, "greedy", "all %lld logits are -inf", (long long)n);
    return best;
}

void kn_apply_temperature(float *logits, int64_t n, float temperature) {
    float largest = logits[kn_greedy(logits, n)];
    for (int64_t i = 0; i < n; i++)
        logits[i] = (logits[i] - largest) / temperature;
}

// The scores that may still turn out to be the cutoff.
typedef struct {
    float *scores, *weights;
    int64_t count;
} Candidates;

static Candidates candidates_new(const float *scores, const float *weights, int64_t n) {
    size_t bytes = (size_t)n * sizeof(float);
    Candidates all = {kn_memdup(scores, bytes), kn_alloc(bytes), n};
    for (int64_t i = 0; i < n; i++)
        all.weights[i] = weights ? weights[i] : 1;
    return all;
}

typedef struct {
    double above, equal;
} Split;

static Split weigh(Candidates left, float pivot) {
    double above = 0, equal = 0;
#pragma omp simd reduction(+ : above, equal)
    for (int64_t i = 0; i < left.count; i++) {
        float weight = left.weights[i];
        above += left.scores[i] > pivot ? weight : 0;
        equal += left.scores[i] == pivot ? weight : 0;
    }
    return (Split){above, equal};
}

// Keeps those strictly above the pivot, or strictly below. Each is written whether or not it stays,
// because a branch here would be mispredicted half of the time.
static Candidates one_side(Candidates left, float pivot, bool above) {
    int64_t kept = 0;
    for (int64_t i = 0; i < left.count; i++) {
        float score = left.scores[i];
        left.scores[kept] = score;
        left.weights[kept] = left.weights[i];
        kept += above ? score > pivot : score < pivot;
    }
    left.count = kept;
    return left;
}

// Quickselect. The pivots come from a fixed stream, so the default generator does not move.
float kn_cutoff(const float *scores, const float *weights, int64_t n, double goal) {
    Candidates left = candidates_new(scores, weights, n);
    float pivot = 0;
    for (int64_t turn = 0; left.count > 0; turn++) {
        pivot = left.scores[kn_random_below((KnRandom){0}, turn, left.count)];
        Split split = weigh(left, pivot);
        if (split.above >= goal) {
            left = one_side(left, pivot, true);
        } else if (split.above + split.equal >= goal) {
            break;
        } else {
            goal -= split.above + split.equal;
            left = one_side(left, pivot, false);
        }
    }
    kn_free(left.scores);
    kn_free(left.weights);
    return pivot;
}

static void rule_out_below(float *logits, int64_t n, float cutoff) {
    for (int64_t i = 0; i < n; i++)
        logits[i] = logits[i] < cutoff ? -INFINITY : logits[i];
}

void kn_top_k(float *logits, int64_t n, int64_t k) {
    if (k < n)
        rule_out_below(logits, n, kn_cutoff(logits, NULL, n, (double)k));
}

void kn_top_p(float *logits, int64_t n, float p) {
    if (p >= 1) // rounding could reach the total before the smallest weights are in
        return;
    float *weights = kn_alloc((size_t)n * sizeof *weights);
    double total = kn_exp_sum(weights, logits, logits[kn_greedy(logits, n)], n);
    rule_out_below(logits, n, kn_cutoff(logits, weights, n, p * total));
    kn_free(weights);
}

// Both loops add in the same order, so the running sum does reach the total, and u is less than 1.
int64_t kn_pick(const float *weights, int64_t n, double u) {
    double total = 0;
    for (int64_t i = 0; i < n; i++)
        total += weights[i];
    int64_t picked = 0;
    double sum = weights[0];
    while (sum <= u * total && picked < n - 1)
        sum += weights[++picked];
    return picked;
}

static void check_sampling(const KnTensor *logits, KnSampling sampling) {
    const char *op = "sampling_probs";
    KnShape shape = logits->shape;
    kn_require_dtype(op, "logits", logits->dtype, KN_FLOAT32);
    kn_require((shape.ndim == 1 || (shape.ndim == 2 && shape.size[0] == 1)) && kn_numel(shape) > 0,
               op, "logits is %s, expected (V) or (1, V)", kn_shape_text(shape).text);
    kn_require(sampling.temperature >= 0 && sampling.temperature < INFINITY, op,
               "temperature is %g, expected a finite number from 0 up",
               (double)sampling.temperature);
    kn_require(sampling.top_k >= 0, op, "top_k is %lld, expected 0 or more",
               (long long)sampling.top_k);
    kn_require(sampling.top_p >= 0 && sampling.top_p <= 1, op, "top_p is %g, expected 0 to 1",
               (double)sampling.top_p);
}

static void to_certainty(float *logits, int64_t n) {
    int64_t best = kn_greedy(logits, n);
    memset(logits, 0, (size_t)n * sizeof *logits);
    logits[best] = 1;
}

static void to_chances(float *logits, int64_t n, KnSampling sampling) {
    kn_apply_temperature(logits, n, sampling.temperature);
    if (sampling.top_k > 0)
        kn_top_k(logits, n, sampling.top_k);
    if (sampling.top_p > 0)
        kn_top_p(logits, n, sampling.top_p);
    float scale = (float)(1 / kn_exp_sum(logits, logits, 0, n)); // the largest is 0 already
    for (int64_t i = 0; i < n; i++)
        logits[i] *= scale;
}

KnTensor *kn_sampling_probs(const KnTensor *logits, KnSampling sampling) {
    check_sampling(logits, sampling);
    KnScope scope = kn_scope_open();
    int64_t n = kn_numel(logits->shape);
    KnTensor *probs = kn_empty(KN_SHAPE(n), KN_FLOAT32, KN_CPU);
    kn_copy(probs, kn_raw_reshape(logits, KN_SHAPE(n)));
    if (sampling.temperature == 0)
        to_certainty(kn_data(probs), n);
    else
        to_chances(kn_data(probs), n, sampling);
    return kn_scope_return(scope, probs);
}

int64_t kn_sample(const KnTensor *logits, KnSampling sampling, KnRandom random) {
    KnScope scope = kn_scope_open();
    KnTensor *probs = kn_sampling_probs(logits, sampling);
    double u = kn_random_fraction(random, 0);
    int64_t token = kn_pick(kn_data(probs), probs->shape.size[0], u);
    kn_scope_close(scope);
    return token;
}
