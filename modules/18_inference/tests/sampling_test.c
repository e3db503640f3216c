#include "inference.h"
#include "test.h"

#define VECTOR(...) floats(KN_SHAPE(KN_COUNT(double, __VA_ARGS__)), __VA_ARGS__)
#define OUT (-INFINITY)

enum { LARGE = 50000 };

static int64_t length(const KnTensor *vector) {
    return vector->shape.size[0];
}

static float *array(const KnTensor *vector) {
    return (float *)vector->storage->data + vector->offset;
}

// A contiguous copy on the CPU, which the function under test may write.
static KnTensor *on_cpu(const KnTensor *t) {
    use_device(KN_CPU);
    return writable(copy_of(t));
}

// Valid logits, often with ties and with tokens that are ruled out, and sometimes far from 0.
static KnTensor *draw_logits(void) {
    int n = draw_int(1, 4 + case_number());
    bool ties = draw_bool();
    double middle = draw_int(-1, 1) * 200;
    KnTensor *logits = filled(KN_SHAPE(n), KN_FLOAT32, OUT);
    for (int i = 0, finite = draw_int(0, n - 1); i < n; i++)
        if (i == finite || draw_int(0, 5) > 0)
            set(logits, i, middle + (ties ? draw_int(-2, 2) : draw_real(-3, 3)));
    return shown("logits", logits);
}

static KnTensor *draw_array(void) {
    use_device(KN_CPU);
    return draw_logits();
}

// The weights of the scores that are more than `bar`, or are equal to it too.
static double weight_over(const KnTensor *scores, const KnTensor *weights, double bar, bool equal) {
    const float *score = array(scores);
    double total = 0;
    for (int64_t i = 0; i < length(scores); i++)
        if (score[i] > bar || (equal && score[i] == bar))
            total += weights ? array(weights)[i] : 1;
    return total;
}

static int64_t greedy(const KnTensor *logits) {
    return kn_greedy(array(logits), length(logits));
}

EXAMPLE(greedy, "the largest logit wins, though all are negative") {
    KnTensor *logits = shown("logits", VECTOR(-3, -1, OUT, -2));
    expect_int(greedy(logits), 1);
}

EXAMPLE(greedy, "of equal logits, the first wins") {
    KnTensor *logits = shown("logits", VECTOR(1, 5, 5, 2));
    hint("last-of-equals");
    expect_int(greedy(logits), 1);
}

EXAMPLE(greedy, "NaN, +inf and a row with no token left are refused") {
    hint("nan-passes");
    expect_failure(greedy(VECTOR(1, NAN, 2)), "");
    expect_failure(greedy(VECTOR(NAN, 1)), "");
    expect_failure(greedy(VECTOR(1, INFINITY)), "");
    expect_failure(greedy(VECTOR(OUT, OUT)), "");
}

TORCH(greedy, "greedy", "it agrees with torch.argmax") {
    KnTensor *logits = on_cpu(torch_input("logits"));
    expect_int(greedy(logits), torch_int("out"));
}

SEEDED(greedy, "nothing is larger, and nothing earlier is as large") {
    KnTensor *logits = draw_array();
    int64_t best = greedy(logits);
    expect(best >= 0 && best < length(logits), "got the index %lld", (long long)best);
    for (int64_t i = 0; i < length(logits); i++)
        expect(i < best ? get(logits, i) < get(logits, best) : get(logits, i) <= get(logits, best),
               "got %lld, but %lld comes before it in rank", (long long)best, (long long)i);
    emit_number("best", (double)best);
}

static KnTensor *at_temperature(const KnTensor *logits, float temperature) {
    given("temperature = %g", (double)temperature);
    KnTensor *result = on_cpu(logits);
    kn_apply_temperature(array(result), length(result), temperature);
    return result;
}

EXAMPLE(temperature, "a temperature of 0.5 doubles each gap to the largest") {
    KnTensor *logits = shown("logits", VECTOR(1, 3, 2, OUT));
    suspect("temperature-multiplied", VECTOR(-1, 0, -0.5, OUT));
    expect_tensor(at_temperature(logits, 0.5f), VECTOR(-4, 0, -2, OUT));
}

EXAMPLE(temperature, "the largest becomes 0 however small the temperature is") {
    KnTensor *logits = shown("logits", VECTOR(100, 99));
    hint("divided-first");
    expect_tensor(at_temperature(logits, 1e-40f), VECTOR(0, OUT));
}

EXAMPLE(temperature, "logits that are not valid are refused") {
    expect_failure(at_temperature(VECTOR(1, NAN), 1), "");
}

SEEDED(temperature, "each logit becomes its gap to the largest, over the temperature") {
    KnTensor *logits = draw_array(), *want = copy_of(logits);
    float temperature = (float)draw_real(0.1, 3);
    double largest = get(logits, greedy(logits));
    for (int64_t i = 0; i < length(logits); i++)
        set(want, i, (get(logits, i) - largest) / temperature);
    KnTensor *scaled = emit("scaled", at_temperature(logits, temperature));
    expect_tensor(scaled, want);
}

static float cutoff(const KnTensor *scores, const KnTensor *weights, double goal) {
    return kn_cutoff(array(scores), weights ? array(weights) : NULL, length(scores), goal);
}

EXAMPLE(cutoff, "with no weights, a goal of k finds the k-th largest") {
    KnTensor *scores = shown("scores", VECTOR(4, 9, 1, 7, 6));
    expect_number(cutoff(scores, NULL, 1), 9);
    expect_number(cutoff(scores, NULL, 2), 7);
    expect_number(cutoff(scores, NULL, 3), 6);
    expect_number(cutoff(scores, NULL, 4), 4);
    expect_number(cutoff(scores, NULL, 5), 1);
}

EXAMPLE(cutoff, "the weights are counted from the top until they reach the goal") {
    KnTensor *scores = shown("scores", VECTOR(4, 9, 1, 7, 7));
    KnTensor *weights = shown("weights", VECTOR(3, 2, 5, 1, 1));
    expect_number(cutoff(scores, weights, 1.5), 9);
    expect_number(cutoff(scores, weights, 3.5), 7);
    expect_number(cutoff(scores, weights, 4), 7);
    expect_number(cutoff(scores, weights, 4.5), 4);
    expect_number(cutoff(scores, weights, 100), 1);
}

EXAMPLE(cutoff, "scores that are in order, or all equal, take no longer than others") {
    KnTensor *scores = writable(strided(KN_SHAPE(LARGE), KN_FLOAT32, (int64_t[]){1}, 0));
    float *score = array(scores);
    hint("quadratic-select");
    for (int step = -1; step <= 1; step++) {
        forget_given();
        given("score i is %d × i, for 50,000 of them", step);
        for (int i = 0; i < LARGE; i++)
            score[i] = (float)(step * i);
        expect_number_within(cutoff(scores, NULL, 25000), step < 0 ? -24999 : step * 25000, EXACT);
    }
    forget_given();
    given("50,000 scores are 0, but for one that is 1");
    for (int i = 0; i < LARGE; i++)
        score[i] = i == LARGE / 3 ? 1 : 0;
    expect_number(cutoff(scores, NULL, 1), 1);
}

EXAMPLE(cutoff, "small weights still count beside a large one") {
    KnTensor *scores = shown("scores", VECTOR(5, 4, 3, 2, 1));
    KnTensor *weights = shown("weights", VECTOR(1e9, 1, 1, 1, 1));
    hint("float-sums");
    expect_number(cutoff(scores, weights, 1e9 + 2), 3);
}

SEEDED(cutoff, "the goal is reached at the cutoff, and not above it") {
    KnTensor *scores = draw_array(), *weights = NULL;
    if (draw_bool()) {
        weights = copy_of(scores);
        for (int64_t i = 0; i < length(weights); i++)
            set(weights, i, draw_int(0, 3));
        shown("weights", weights);
    }
    double total = weight_over(scores, weights, OUT, true);
    double goal = draw_int(1, 2 * (int)total + 2) / 2.0;
    given("goal = %g", goal);
    uint64_t draws = kn_get_rng_state().offset;
    double c = cutoff(scores, weights, goal), reached = weight_over(scores, weights, c, true);
    double as_large = weight_over(scores, NULL, c, true);
    expect(as_large > weight_over(scores, NULL, c, false), "got %g, which is not a score", c);
    expect(weight_over(scores, weights, c, false) < goal, "got %g, but a larger score will do", c);
    expect(reached >= goal || as_large == (double)length(scores),
           "got %g, where the weights come to only %g", c, reached);
    expect(kn_get_rng_state().offset == draws, "the default generator moved");
    emit_number("cutoff", c);
}

static KnTensor *top_k(const KnTensor *logits, int64_t k) {
    given("k = %lld", (long long)k);
    KnTensor *result = on_cpu(logits);
    kn_top_k(array(result), length(result), k);
    return result;
}

EXAMPLE(top_k, "the two largest stay as they are") {
    KnTensor *logits = shown("logits", VECTOR(1, 4, -2, 3));
    suspect("ruled-out-as-zero", VECTOR(0, 4, 0, 3));
    expect_tensor(top_k(logits, 2), VECTOR(OUT, 4, OUT, 3));
}

EXAMPLE(top_k, "all that tie with the k-th stay") {
    KnTensor *logits = shown("logits", VECTOR(3, 4, 3, 1));
    expect_tensor(top_k(logits, 2), VECTOR(3, 4, 3, OUT));
}

TORCH(top_k, "top_k", "it agrees with TopKLogitsWarper") {
    use_device(KN_CPU);
    KnTensor *kept = top_k(torch_input("logits"), torch_int("k"));
    expect_torch(kept, "out");
}

SEEDED(top_k, "a logit goes if k or more are above it") {
    KnTensor *logits = draw_array(), *want = copy_of(logits);
    int k = draw_int(1, (int)length(logits) + 1);
    for (int64_t i = 0; i < length(logits); i++)
        if (weight_over(logits, NULL, get(logits, i), false) >= k)
            set(want, i, OUT);
    KnTensor *kept = emit("kept", top_k(logits, k));
    expect_tensor_within(kept, want, EXACT);
}

static KnTensor *top_p(const KnTensor *logits, float p) {
    given("p = %g", (double)p);
    KnTensor *result = on_cpu(logits);
    kn_top_p(array(result), length(result), p);
    return result;
}

static KnTensor *softmax_of(const KnTensor *logits) {
    KnTensor *probs = on_cpu(logits);
    double largest = get(probs, greedy(probs)), total = 0;
    for (int64_t i = 0; i < length(logits); i++)
        total += exp(get(logits, i) - largest);
    for (int64_t i = 0; i < length(logits); i++)
        set(probs, i, exp(get(logits, i) - largest) / total);
    return probs;
}

EXAMPLE(top_p, "the token that crosses p stays") {
    KnTensor *logits = shown("logits", VECTOR(log(0.15), log(0.5), log(0.05), log(0.3)));
    given("so the chances are 0.15, 0.5, 0.05 and 0.3");
    suspect("crossing-token-dropped", VECTOR(OUT, log(0.5), OUT, OUT));
    expect_tensor(top_p(logits, 0.7f), VECTOR(OUT, log(0.5), OUT, log(0.3)));
}

EXAMPLE(top_p, "the likeliest stay however small p is, and equal ones stay together") {
    KnTensor *logits = shown("logits", VECTOR(2, 1, 2));
    expect_tensor(top_p(logits, 1e-9f), VECTOR(2, OUT, 2));
}

EXAMPLE(top_p, "a p of 1 keeps even a token that is too rare for a float") {
    KnTensor *logits = shown("logits", VECTOR(0, -200));
    expect_tensor(top_p(logits, 1), VECTOR(0, -200));
}

TORCH(top_p, "top_p", "it agrees with TopPLogitsWarper") {
    use_device(KN_CPU);
    KnTensor *kept = top_p(torch_input("logits"), (float)torch_number("p"));
    expect_torch(kept, "out");
}

SEEDED(top_p, "a logit goes if the larger ones hold p or more") {
    KnTensor *logits = draw_array(), *want = copy_of(logits), *probs = softmax_of(logits);
    float p = 0;
    for (bool too_close = true; too_close;) {
        p = (float)draw_real(0.01, 0.99);
        too_close = false;
        for (int64_t i = 0; i < length(logits); i++) {
            double share = weight_over(logits, probs, get(logits, i), false);
            too_close |= fabs(share - p) < 1e-4;
            set(want, i, share >= p ? OUT : get(logits, i));
        }
    }
    KnTensor *kept = emit("kept", top_p(logits, p));
    expect_tensor_within(kept, want, EXACT);
}

static int64_t pick(const KnTensor *weights, double u) {
    return kn_pick(array(weights), length(weights), u);
}

EXAMPLE(pick, "each index has a stretch of [0, 1) as long as its share") {
    KnTensor *weights = shown("weights", VECTOR(2, 1, 5));
    expect_int(pick(weights, 0.2), 0);
    expect_int(pick(weights, 0.3), 1);
    expect_int(pick(weights, 0.4), 2);
}

EXAMPLE(pick, "a weight of 0 is never picked, even at the ends") {
    KnTensor *weights = shown("weights", VECTOR(0, 1, 0, 1, 0));
    hint("zero-weight-picked");
    expect_int(pick(weights, 0), 1);
    expect_int(pick(weights, 0.5), 3);
    expect_int(pick(weights, 1 - 0x1p-53), 3);
}

EXAMPLE(pick, "a small weight after a large one can be picked") {
    KnTensor *weights = shown("weights", VECTOR(1e9, 1, 1));
    hint("float-sums");
    expect_int(pick(weights, (1e9 + 0.5) / (1e9 + 2)), 1);
}

SEEDED(pick, "evenly spaced values of u pick each index as often as its weight") {
    use_device(KN_CPU);
    KnTensor *weights = filled(KN_SHAPE(draw_size()), KN_FLOAT32, 0), *picked = copy_of(weights);
    int total = draw_int(1, 12);
    for (int i = 0; i < total; i++) {
        int index = draw_int(0, (int)length(weights) - 1);
        set(weights, index, get(weights, index) + 1);
    }
    shown("weights", weights);
    for (int i = 0; i < total; i++) {
        int64_t index = pick(weights, (i + 0.5) / total);
        expect(index >= 0 && index < length(weights), "got the index %lld", (long long)index);
        set(picked, index, get(picked, index) + 1);
    }
    expect_tensor(picked, weights);
    emit("picked", picked);
}

static KnSampling settings(double temperature, int64_t k, double p) {
    given("temperature = %g, top_k = %lld, top_p = %g", temperature, (long long)k, p);
    return (KnSampling){(float)temperature, k, (float)p};
}

EXAMPLE(sample, "at temperature 1, with nothing else set, the chances are the softmax") {
    KnTensor *logits = shown("logits", VECTOR(log(1), log(3), OUT));
    KnTensor *probs = kn_sampling_probs(logits, settings(1, 0, 0));
    expect_tensor(probs, VECTOR(0.25, 0.75, 0));
}

EXAMPLE(sample, "at temperature 0 the first of the largest is certain") {
    KnTensor *logits = shown("logits", floats(KN_SHAPE(1, 3), 1, 2, 2));
    KnSampling sampling = settings(0, 2, 0.9);
    hint("divides-by-zero");
    expect_tensor_within(kn_sampling_probs(logits, sampling), VECTOR(0, 1, 0), EXACT);
    expect_int(kn_sample(logits, sampling, (KnRandom){0}), 1);
}

EXAMPLE(sample, "top-p takes its shares from what top-k has left") {
    KnTensor *logits = shown("logits", VECTOR(log(0.4), log(0.3), log(0.2), log(0.1)));
    given("so the chances start as 0.4, 0.3, 0.2 and 0.1");
    KnTensor *probs = kn_sampling_probs(logits, settings(1, 2, 0.5));
    suspect("filters-out-of-order", VECTOR(4.0 / 7, 3.0 / 7, 0, 0));
    expect_tensor(probs, VECTOR(1, 0, 0, 0));
}

// Each count is binomial.
static void expect_frequencies(const KnTensor *logits, KnSampling sampling, const KnTensor *probs) {
    enum { DRAWS = 1500 };
    int counts[8] = {0};
    KnRandom random = {.seed = (uint64_t)draw_int(0, 1000000)};
    for (; random.offset < DRAWS; random.offset++) {
        int64_t token = kn_sample(logits, sampling, random);
        expect(token >= 0 && token < length(probs), "got the token %lld", (long long)token);
        counts[token]++;
    }
    for (int i = 0; i < length(probs); i++) {
        double p = get(probs, i);
        expect(fabs(counts[i] - DRAWS * p) <= 6 * sqrt(DRAWS * p * (1 - p)),
               "token %d came %d times in %d draws, expected about %.0f", i, counts[i], DRAWS,
               DRAWS * p);
    }
}

EXAMPLE(sample, "tokens come as often as their chances say") {
    KnTensor *logits = shown("logits", VECTOR(log(4), -1, log(25), 0.1, log(9)));
    expect_frequencies(logits, settings(2, 4, 0.85), VECTOR(0.2, 0, 0.5, 0, 0.3));
}

EXAMPLE(sample, "the draw that it is given decides the token") {
    KnTensor *logits = shown("logits", filled(KN_SHAPE(128), KN_FLOAT32, 0));
    KnSampling sampling = settings(1, 5, 0.5);
    hint("own-randomness");
    for (KnRandom random = {.seed = 7}; random.offset < 4; random.offset++) {
        uint64_t before = kn_get_rng_state().offset;
        float u = kn_random_uniform(random, 0);
        given("all 128 tie, and draw number 0 is %g", (double)u);
        expect_int(kn_sample(logits, sampling, random), (int64_t)(128 * u));
        expect(kn_get_rng_state().offset == before, "the default generator moved");
    }
}

EXAMPLE(sample, "only the result is left in the caller's scope") {
    KnTensor *logits = filled(KN_SHAPE(1000), KN_FLOAT32, 0);
    int64_t before = live_bytes();
    kn_sample(logits, settings(1, 0, 0), (KnRandom){0});
    int64_t bytes_left = live_bytes() - before;
    expect_int(bytes_left, 0);
}

EXAMPLE(sample, "bad logits and bad settings are refused") {
    KnTensor *logits = VECTOR(1, 2);
    KnSampling warm = {.temperature = 1};
    expect_failure(kn_sampling_probs(counting(KN_SHAPE(2, 3)), warm), "(2, 3)");
    expect_failure(kn_sampling_probs(counting(KN_SHAPE(0)), warm), "");
    expect_failure(kn_sampling_probs(scalar(1), warm), "");
    expect_failure(kn_sampling_probs(ints(KN_SHAPE(2), 1, 2), warm), "int64");
    expect_failure(kn_sampling_probs(VECTOR(1, NAN), warm), "");
    expect_failure(kn_sampling_probs(VECTOR(1, NAN), (KnSampling){0}), "");
    expect_failure(kn_sampling_probs(logits, (KnSampling){.temperature = -1}), "-1");
    expect_failure(kn_sampling_probs(logits, (KnSampling){.temperature = NAN}), "");
    expect_failure(kn_sampling_probs(logits, (KnSampling){.temperature = INFINITY}), "");
    expect_failure(kn_sampling_probs(logits, (KnSampling){1, -3, 1}), "-3");
    expect_failure(kn_sampling_probs(logits, (KnSampling){1, 0, 90}), "90");
    expect_failure(kn_sampling_probs(logits, (KnSampling){1, 0, -1}), "-1");
    expect_failure(kn_sample(logits, (KnSampling){1, 0, NAN}, (KnRandom){0}), "");
}

TORCH(sample, "sample", "the chances agree with Hugging Face's three processors") {
    KnSampling sampling = {(float)torch_number("temperature"), torch_int("top_k"),
                           (float)torch_number("top_p")};
    KnTensor *probs = kn_sampling_probs(torch_input("logits"), sampling);
    use_device(KN_CPU);
    expect_torch(probs, "out");
}

SEEDED(sample, "the chances are the softmax of what the filters leave, for any strides") {
    KnTensor *logits = draw_layout(draw_logits());
    double temperature = draw_real(0.3, 2);
    int k = draw_int(0, 5);
    KnSampling sampling = settings(temperature, k, draw_bool() ? 0 : 0.83);
    KnTensor *probs = emit("probs", kn_sampling_probs(logits, sampling));
    KnTensor *left = at_temperature(logits, sampling.temperature);
    left = top_k(left, sampling.top_k ? sampling.top_k : length(left));
    left = top_p(left, sampling.top_p > 0 ? sampling.top_p : 1);
    expect_tensor(probs, softmax_of(left));
    expect(is_row_major(probs), "the result is not contiguous");
    int64_t token = kn_sample(logits, sampling, kn_random_reserve(1));
    expect(token >= 0 && token < length(left) && get(left, token) > OUT,
           "got the token %lld, which has no chance", (long long)token);
}
