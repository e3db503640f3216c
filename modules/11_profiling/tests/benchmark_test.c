#include "pretend.h"

EXAMPLE(quantile, "a quantile between two values lies on the line between them") {
    double sorted[] = {10, 20, 40, 80};
    given_values("sorted", sorted, 4);
    suspect_number("quantile-not-interpolated", 20);
    expect_precise(kn_quantile(sorted, 4, 0.5), 30);
    expect_precise(kn_quantile(sorted, 4, 0.75), 50);
    expect_precise(kn_quantile(sorted, 4, 0), 10);
    hint("quantile-reads-past-end");
    expect_precise(kn_quantile(sorted, 4, 1), 80);
}

EXAMPLE(quantile, "no values, or a q outside 0 to 1, fails") {
    double sorted[] = {10, 20};
    expect_failure(kn_quantile(sorted, 0, 0.5), "");
    expect_failure(kn_quantile(sorted, 2, 95), "95");
    expect_failure(kn_quantile(sorted, 2, -0.25), "");
    expect_failure(kn_quantile(sorted, 2, NAN), "");
}

SEEDED(quantile, "on evenly spaced values, a quantile is that fraction of the way") {
    int count = draw_int(1, 9);
    double first = draw_real(-5, 5), gap = draw_real(0, 2), q = draw_real(0, 1);
    double *sorted = kn_alloc(count * sizeof *sorted);
    for (int i = 0; i < count; i++)
        sorted[i] = first + i * gap;
    given_values("sorted", sorted, count);
    given("q = %g", q);
    expect_precise(kn_quantile(sorted, count, q), first + q * (sorted[count - 1] - first));
    emit_tolerance(PRECISE);
    emit_number("quantile", kn_quantile(sorted, count, q));
    kn_free(sorted);
}

EXAMPLE(interval, "six samples are the fewest that give an interval") {
    expect_int(kn_median_rank(6), 1);
    expect_int(kn_median_rank(10), 2);
    expect_int(kn_median_rank(30), 10);
    expect_int(kn_median_rank(5), 0);
    expect_int(kn_median_rank(1), 0);
    expect_int(kn_median_rank(0), 0);
}

TORCH(interval, "rank", "the rank agrees with PyTorch's binomial distribution") {
    int count = torch_int("count");
    if (count > 1000)
        hint("chance-underflows");
    expect_int(kn_median_rank(count), torch_int("out"));
}

SEEDED(interval, "the rank is the last at which one tail holds at most 2.5%") {
    int count = draw_int(0, 20 + 3 * case_number());
    given("count = %d", count);
    double heads[140] = {1}; // the chance of each number of heads, toss by toss
    for (int toss = 0; toss < count; toss++)
        for (int k = toss + 1; k >= 0; k--)
            heads[k] = (heads[k] + (k ? heads[k - 1] : 0)) / 2;
    int rank = kn_median_rank(count);
    emit_number("rank", rank);
    expect(rank >= 0 && rank <= count, "the rank is %d", rank);
    double fewer = 0;
    for (int k = 0; k < rank; k++)
        fewer += heads[k];
    expect(fewer <= 0.025, "fewer than %d heads have a chance of %g, over 0.025", rank, fewer);
    expect(fewer + heads[rank] > 0.025, "the rank is %d, but %d would do too", rank, rank + 1);
}

EXAMPLE(summary, "one slow sample moves the mean, and not the median") {
    double samples[] = {3, 1, 24, 2, 5, 1};
    given_values("samples", samples, 6);
    KnSummary summary = kn_summarize(samples, 6);
    expect_int(summary.count, 6);
    expect_precise(summary.mean, 6);
    suspect_number("std-divides-by-count", sqrt(400.0 / 6));
    expect_precise(summary.std, sqrt(400.0 / 5));
    expect_precise(summary.median, 2.5);
    expect_precise(summary.p90, 14.5);
    expect_precise(summary.low, 1);
    expect_precise(summary.high, 24);
    expect(samples[0] == 3 && samples[2] == 24, "the caller's samples were reordered");
}

EXAMPLE(summary, "samples that differ by less than 1 are sorted") {
    double samples[] = {0.3, 0.1, 0.2};
    given_values("samples", samples, 3);
    hint("comparison-truncates");
    KnSummary summary = kn_summarize(samples, 3);
    expect_precise(summary.min, 0.1);
    expect_precise(summary.max, 0.3);
}

EXAMPLE(summary, "a small spread around a large mean is not lost") {
    double samples[] = {1e9 + 1, 1e9 + 2, 1e9 + 3};
    given_values("samples", samples, 3);
    hint("variance-cancels");
    expect_number(kn_summarize(samples, 3).std, 1);
}

EXAMPLE(summary, "one sample has no spread and no interval") {
    KnSummary of_one_sample = kn_summarize((double[]){7}, 1);
    expect_precise(of_one_sample.median, 7);
    expect_precise(of_one_sample.std, NAN);
    expect_precise(of_one_sample.low, -INFINITY);
    expect_precise(of_one_sample.high, INFINITY);
}

EXAMPLE(summary, "no samples, or one that is not finite, fails") {
    expect_failure(kn_summarize((double[]){1}, 0), "");
    expect_failure(kn_summarize((double[]){1, NAN}, 2), "");
    expect_failure(kn_summarize((double[]){INFINITY, 1}, 2), "");
}

EXAMPLE(summary, "a large mean that no double holds exactly does not spoil the spread") {
    double samples[] = {1e9, 1e9 + 1, 1e9 + 3};
    given("the samples are a billion plus 0, 1 and 3");
    expect_number(kn_summarize(samples, 3).std, sqrt(7.0 / 3));
}

TORCH(summary, "summary", "the statistics agree with torch.std and torch.quantile") {
    KnTensor *t = torch_input("samples");
    double samples[40];
    for (int i = 0; i < elements(t->shape); i++)
        samples[i] = get(t, i);
    KnSummary summary = kn_summarize(samples, (int)elements(t->shape));
    expect_number(summary.mean, torch_number("out_mean"));
    expect_number(summary.std, torch_number("out_std"));
    expect_number(summary.median, torch_number("out_median"));
    expect_number(summary.p90, torch_number("out_p90"));
    expect_number(summary.p99, torch_number("out_p99"));
}

SEEDED(summary, "the interval lies as far from one end as from the other") {
    int count = draw_int(6, 40), turn = draw_int(0, 40), rank = kn_median_rank(count);
    double samples[40];
    for (int i = 0; i < count; i++)
        samples[(i * 41 + turn) % count] = i + 1;
    given_values("samples", samples, count);
    given("kn_median_rank(%d) = %d", count, rank);
    KnSummary summary = kn_summarize(samples, count);
    expect_precise(summary.low, rank);
    expect_precise(summary.high, count + 1 - rank);
    emit_tolerance(PRECISE);
    emit_number("std", summary.std);
}

typedef struct {
    const double *seconds; // of each call
    int count, calls;
    int64_t live_at_first;
} Script;

static void pass_half_a_second(void *object) {
    (void)object;
    pass_time(0.5);
}

// Takes the script's next time, of which half a second goes on freeing what it leaves in its scope.
static void act(void *context) {
    Script *script = context;
    expect(script->calls < script->count, "the work was called more than %d times", script->count);
    pass_time(script->seconds[script->calls++] - 0.5);
    kn_object_new(sizeof(KnObject), pass_half_a_second);
}

static KnSummary run_script(const double *seconds, KnBenchmarkOptions options) {
    Script script = {seconds, .count = options.warmup + options.samples * options.calls};
    given("warmup = %d, samples = %d, calls = %d", options.warmup, options.samples, options.calls);
    given_values("the calls' seconds", seconds, script.count);
    given("half a second of each passes when its scope closes");
    use_fake_clock(0);
    KnSummary summary = kn_benchmark(act, &script, options);
    expect(script.calls == script.count, "the work was called %d times, expected %d", script.calls,
           script.count);
    return summary;
}

EXAMPLE(benchmark, "the warm-up is not timed") {
    KnSummary summary = run_script((double[]){50, 1, 3, 2}, (KnBenchmarkOptions){1, 3, 1});
    suspect_number("warmup-timed", 50);
    expect_precise(summary.max, 3);
    expect_precise(summary.median, 2);
    expect_int(summary.count, 3);
}

EXAMPLE(benchmark, "a sample is the time of one call in its batch") {
    KnSummary summary = run_script((double[]){1, 3, 4, 6}, (KnBenchmarkOptions){0, 2, 2});
    suspect_number("batch-not-divided", 4);
    expect_precise(summary.min, 2);
    expect_precise(summary.max, 5);
}

static void leave_a_tensor(void *context) {
    Script *script = context;
    if (script->calls++ == 0)
        script->live_at_first = live_bytes();
    expect(live_bytes() < script->live_at_first + 4000, "an earlier call's tensor is still live");
    kn_zeros(KN_SHAPE(2000));
}

EXAMPLE(benchmark, "each call has a scope of its own, in the warm-up too") {
    hint("calls-share-a-scope");
    kn_benchmark(leave_a_tensor, &(Script){0}, (KnBenchmarkOptions){2, 2, 2});
}

EXAMPLE(benchmark, "bad options fail before any call") {
    Script none = {0};
    expect_failure(kn_benchmark(act, &none, (KnBenchmarkOptions){-1, 1, 1}), "-1");
    expect_failure(kn_benchmark(act, &none, (KnBenchmarkOptions){1, 0, 1}), "");
    expect_failure(kn_benchmark(act, &none, (KnBenchmarkOptions){1, 1, 0}), "");
}

SEEDED(benchmark, "the mean is that of the timed calls") {
    int warmup = draw_int(0, 3), samples = draw_int(1, 4), calls = draw_int(1, 3);
    double seconds[15], timed = 0;
    for (int i = 0; i < warmup + samples * calls; i++) {
        seconds[i] = draw_int(1, 9);
        timed += i < warmup ? 0 : seconds[i];
    }
    KnSummary summary = run_script(seconds, (KnBenchmarkOptions){warmup, samples, calls});
    expect_precise(summary.mean, timed / (samples * calls));
    emit_tolerance(PRECISE);
    emit_number("median", summary.median);
}

// The front as text, with x for a candidate that is on it.
static const char *front_of(const double *costs, int count, int n_costs) {
    for (int64_t i = 0; i < count; i++)
        given_values(kn_scope_format("candidate %d", (int)i), costs + i * n_costs, n_costs);
    bool *on_front = kn_scope_alloc(count);
    for (int i = 0; i < count; i++)
        on_front[i] = i % 2;
    int returned = kn_pareto_front(costs, count, n_costs, on_front), marked = 0;
    char *text = kn_scope_alloc(count + 1);
    for (int i = 0; i < count; i++) {
        text[i] = on_front[i] ? 'x' : '-';
        marked += on_front[i];
    }
    expect_int(returned, marked);
    return text;
}

EXAMPLE(pareto, "a candidate that is slower and no more accurate is off the front") {
    const char *on_front = front_of((double[]){1, 9, 5, 4, 2, 4, 8, 1, 9, 2}, 5, 2);
    expect_text(on_front, "x-xx-");
}

EXAMPLE(pareto, "equal candidates do not beat each other") {
    hint("equals-beat-each-other");
    const char *on_front = front_of((double[]){1, 2, 1, 2, 3, 3, 3, 3}, 4, 2);
    expect_text(on_front, "xx--");
}

EXAMPLE(pareto, "a NaN beats none and is off the front, but an infinity is a cost") {
    hint("nan-on-front");
    const char *on_front = front_of((double[]){0, NAN, 2, 2, 1, INFINITY, NAN, 0}, 4, 2);
    expect_text(on_front, "-xx-");
}

EXAMPLE(pareto, "a negative count, or no costs, fails") {
    bool on_front[1];
    expect_failure(kn_pareto_front((double[]){1}, -2, 1, on_front), "-2");
    expect_failure(kn_pareto_front((double[]){1}, 1, 0, on_front), "");
}

// Candidates whose costs have the same sum cannot beat each other, so the front is known.
SEEDED(pareto, "trade-offs all stay, and a copy of one that is worse in any cost goes") {
    int n_costs = draw_int(1, 4), count = draw_int(0, 7);
    double costs[7 * 4] = {0};
    char want[8] = "";
    int first = count ? draw_int(0, count - 1) : 0;
    for (int i = 0; i < count; i++) {
        int row = (first + i) % count, before = (row + count - 1) % count;
        bool worse = i > 0 && draw_bool();
        for (int unit = 0; unit < 5 && !worse; unit++)
            costs[row * n_costs + draw_int(0, n_costs - 1)]++;
        for (int j = 0; j < n_costs && worse; j++)
            costs[row * n_costs + j] = costs[before * n_costs + j];
        costs[row * n_costs + draw_int(0, n_costs - 1)] += worse ? 0.5 : 0;
        want[row] = worse ? '-' : 'x';
    }
    const char *on_front = front_of(costs, count, n_costs);
    expect_text(on_front, want);
    emit_number("size", kn_pareto_front(costs, count, n_costs, (bool[7]){0}));
}
