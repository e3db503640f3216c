/// Choosing one token from a model's logits:
///
///     KnSampling sampling = {.temperature = 0.8f, .top_k = 40, .top_p = 0.95f};
///     int64_t token = kn_sample(logits, sampling, kn_random_reserve(1));
///
/// The functions that take an array work on n >= 1 floats on the CPU. Logits are *valid* if none is
/// NaN or +inf and at least one is finite. A logit of -inf is a token that has been ruled out. A
/// function need not check that its logits are valid unless its contract says that it fails.
#pragma once

#include "attention.h"

/// (KnSampling){0} is greedy, as in Hugging Face's generate. To sample, set a temperature.
typedef struct {
    float temperature; ///< 0 takes the likeliest token, whatever the other two say
    int64_t top_k;     ///< 0 keeps all
    float top_p;       ///< from 0 to 1; 0 stands for 1, which keeps all
} KnSampling;

/// Given: draw number `i`, uniform in [0, 1). It has 53 bits, because the 24 of kn_random_uniform
/// would step over the rarest tokens of a large vocabulary.
static inline double kn_random_fraction(KnRandom random, int64_t i) {
    return (double)(kn_random_bits(random, i) >> 11) * 0x1p-53;
}

// Exercise: greedy

/// The index of the largest logit, and the first if several are equal. Fails unless they are valid.
int64_t kn_greedy(const float *logits, int64_t n);

// Exercise: temperature

/// Replaces each logit by (logit - the largest) / temperature, for a finite temperature > 0. The
/// largest becomes 0 however small the temperature is. Fails as kn_greedy does.
void kn_apply_temperature(float *logits, int64_t n, float temperature);

// Exercise: cutoff

/// The largest of the scores, c, such that the weights of all scores >= c add up to `goal` or more.
/// If even all of them fall short, it is the smallest score.
///
/// No score is NaN. The weights are finite and at least 0, or NULL for all 1, and goal > 0. Add
/// them up in double. Do not sort: the time should grow in step with n, also when the scores are in
/// order already or are all equal. Leave the default generator alone, since kn_sample must.
float kn_cutoff(const float *scores, const float *weights, int64_t n, double goal);

// Exercise: top_k

/// Sets to -inf each valid logit that has k >= 1 or more above it, and leaves the rest as they are.
/// So all that tie with the k-th largest stay, and k may exceed n. Like TopKLogitsWarper.
void kn_top_k(float *logits, int64_t n, int64_t k);

// Exercise: top_p

/// Sets to -inf each valid logit for which the strictly larger ones hold a share of p or more of
/// the softmax, and leaves the rest as they are. 0 < p <= 1, and a p of 1 changes nothing. A share
/// within 1e-5 of p may count either way.
///
/// Like TopPLogitsWarper, except that equal logits stay or go together. There the order of the sort
/// decides between them.
void kn_top_p(float *logits, int64_t n, float p);

// Exercise: pick

/// The first index at which the running sum of the weights is more than u times their total, with
/// the sums in double. So a uniform u from [0, 1) picks in proportion to the weights.
///
/// They are finite, at least 0, and not all 0. It never returns an index whose weight is 0.
int64_t kn_pick(const float *weights, int64_t n, double u);

// Exercise: sample

/// The chance that kn_sample gives each token, as a new contiguous float32 vector (V) on the CPU.
///
/// At temperature 0 it is 1 for kn_greedy's token and 0 for the others. Otherwise it is the softmax
/// after the temperature, then top-k, then top-p of what is left: Hugging Face's order.
///
/// `logits` is (V) or (1, V), float32, on any device. Fails unless it is that with V >= 1, as
/// kn_greedy does, or unless the temperature is finite and at least 0, top_k >= 0 and
/// 0 <= top_p <= 1.
KnTensor *kn_sampling_probs(const KnTensor *logits, KnSampling sampling);

/// A token with those chances. It fails alike. It is kn_pick of them, where u is
/// kn_random_fraction(random, 0). So the same arguments give the same token, and the default
/// generator does not move.
int64_t kn_sample(const KnTensor *logits, KnSampling sampling, KnRandom random);
