#include "pretend.h"
#include "sanitizer.h"

// 1, 2, 3... off any vector's boundary, in a block that ends where they do.
static float *numbered(int64_t count) {
    float *x =
        kn_data(writable(kn_raw_slice(writable(counting(KN_SHAPE(count + 1))), 0, 1, KN_END, 1)));
    given("x = 1, 2, 3, ... (%lld floats)", (long long)count);
    return x;
}

// That x[i] has gone from i + 1 to (i + 1) × factor + added.
static void expect_changed(const float *x, int64_t count, double factor, double added) {
    for (int64_t i = 0; i < count; i++) {
        double want = (double)(i + 1) * factor + added;
        expect(fabs(x[i] - want) <= 3e-6 * fabs(want), "x[%lld] is %.8g, expected %.8g",
               (long long)i, x[i], want);
    }
}

EXAMPLE(loops, "three steps at a rate of 1 double every float three times") {
    float *x = numbered(KN_PEAK_BLOCK);
    hint("chains-thrown-away");
    kn_fma_loop(x, 1, 3);
    expect_changed(x, KN_PEAK_BLOCK, 8, 0);
}

EXAMPLE(loops, "streaming adds 1 to every float") {
    float *x = numbered(1003);
    kn_stream_loop(x, 1003);
    expect_changed(x, 1003, 1, 1);
}

SEEDED(loops, "the loops are right for any rate, steps and count") {
    use_device(KN_CPU);
    int steps = draw_int(0, 11), count = draw_int(0, 70);
    float rate = (float)draw_int(-4, 8) / 8, *x = numbered(KN_PEAK_BLOCK);
    given("rate = %g, steps = %d", rate, steps);
    kn_fma_loop(x, rate, steps);
    expect_changed(x, KN_PEAK_BLOCK, pow(1 + rate, steps), 0);
    emit_number("first", x[0]);
    if (case_number() % 10 != 0) // waking the threads is slow on a busy machine
        return;
    forget_given();
    x = numbered(count);
    kn_stream_loop(x, count);
    expect_changed(x, count, 1, 1);
}

static void use_ticking_clock(double tick) {
    given("the clock moves %g s from one reading to the next", tick);
    use_fake_clock(tick);
}

EXAMPLE(peaks, "a step is two FLOPs on every float of every block") {
    float *x = numbered(3LL * KN_PEAK_BLOCK);
    given("3 blocks of %d floats, 10 steps, 2 runs", KN_PEAK_BLOCK);
    use_ticking_clock(0.5);
    double flops_per_second = kn_peak_flops(x, 3, 10, 2);
    suspect_number("peak-counts-one-flop", 60.0 * KN_PEAK_BLOCK);
    expect_precise(flops_per_second, 120.0 * KN_PEAK_BLOCK);
    hint("blocks-overlap");
    expect_changed(x, 3LL * KN_PEAK_BLOCK, pow(1.0 + KN_PEAK_RATE, 20), 0);
}

EXAMPLE(peaks, "streaming reads and writes four bytes for every float") {
    float *x = numbered(100);
    given("2 runs");
    use_ticking_clock(0.5);
    double bytes_per_second = kn_peak_bandwidth(x, 100, 2);
    suspect_number("writes-not-counted", 800);
    expect_precise(bytes_per_second, 1600);
    expect_changed(x, 100, 1, 2);
}

// The first float that the loops change, and its value at the clock's last reading.
static const float *watched;
static float last_seen;
static double run_seconds[3], elapsed;
static int runs_seen;

// A clock on which each run takes a set time, however often it is read between them.
static double clock_of_runs(void) {
    if (*watched != last_seen)
        elapsed += run_seconds[runs_seen++ % 3];
    last_seen = *watched;
    return elapsed;
}

EXAMPLE(peaks, "the fastest run gives the peak") {
    given("one block, one step, and three runs of 4 s, 2 s and 8 s");
    hint("peak-from-typical-run");
    float *x = numbered(KN_PEAK_BLOCK);
    watched = x;
    last_seen = *x;
    memcpy(run_seconds, (double[]){4, 2, 8}, sizeof run_seconds);
    kn_set_clock(clock_of_runs);
    expect_precise(kn_peak_flops(x, 1, 1, 3), KN_PEAK_BLOCK);
    expect_precise(kn_peak_bandwidth(x, KN_PEAK_BLOCK, 3), 4.0 * KN_PEAK_BLOCK);
}

SEEDED(peaks, "the work that is counted is the work that is done") {
    if (case_number() % 14 != 0) // waking the threads is slow on a busy machine
        return;
    int blocks = draw_int(1, 4), steps = 16 * draw_int(1, 2);
    int64_t count = (int64_t)blocks * KN_PEAK_BLOCK;
    float *x = kn_data(kn_ones(KN_SHAPE(count)));
    given("%d blocks of %d ones, %d steps, 1 run", blocks, KN_PEAK_BLOCK, steps);
    use_ticking_clock(2);
    double flops_per_second = kn_peak_flops(x, blocks, steps, 1);
    expect_precise(flops_per_second, (double)(count * steps));
    for (int64_t i = 0; i < count; i++) {
        int64_t steps_done_on_a_float = llroundf((x[i] - 1) / KN_PEAK_RATE);
        expect_int(steps_done_on_a_float, steps);
    }
    emit_number("FLOPs a float", flops_per_second / (double)count);
}

EXAMPLE(roofline, "memory is the limit below the ridge, and arithmetic above it") {
    KnRoofline roof = {100, 10};
    given("roof = 100 FLOPs and 10 bytes a second");
    expect_precise(kn_attainable_flops(roof, 2), 20);
    expect_precise(kn_attainable_flops(roof, 50), 100);
    expect_precise(kn_attainable_flops(roof, 0), 0);
    expect_precise(kn_attainable_flops(roof, INFINITY), 100);
    suspect_number("limits-added", 5);
    expect_precise(kn_roofline_seconds(roof, (KnCost){.flops = 200, .bytes = 30}), 3);
    expect_precise(kn_roofline_seconds(roof, (KnCost){.flops = 0, .bytes = 30}), 3);
    expect_precise(kn_roofline_seconds(roof, (KnCost){.flops = 200, .bytes = 0}), 2);
    expect_precise(kn_roofline_seconds(roof, (KnCost){0}), 0);
}

static int readings;

// Each interval is shorter than the one before, so the last run of each loop is its fastest.
static double slowing_clock(void) {
    return -1.0 / ++readings;
}

EXAMPLE(roofline, "the roof is the two peaks, and its memory is given back") {
    KnRooflineOptions options = {2, 5, .fma_runs = 2, .floats = 300, .stream_runs = 1};
    given("2 blocks, 5 steps, 2 runs; 300 floats, 1 run; on a clock that slows down");
    float *x = kn_data(kn_ones(KN_SHAPE(1000)));
    kn_set_clock(slowing_clock);
    double flops = kn_peak_flops(x, 2, 5, 2), bytes = kn_peak_bandwidth(x, 300, 1);
    readings = 0;
    int64_t live_before = live_bytes();
    KnRoofline roof = kn_measure_roofline(options);
    expect_precise(roof.flops_per_second, flops);
    expect_precise(roof.bytes_per_second, bytes);
    int64_t bytes_still_live = live_bytes() - live_before;
    expect_int(bytes_still_live, 0);
}

#ifdef KN_SANITIZE
// The caller never sees these two arrays. The sanitizer shows each block just before it is freed,
// and their lengths tell them from the rest.
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));

enum { BLOCKS = 37, FLOATS = 20011, HEADER_BYTES = 128 };
static float float_of_a_block = 1, streamed_float = 2;

static bool has_length(size_t bytes, size_t floats) {
    return bytes >= floats * sizeof(float) && bytes <= floats * sizeof(float) + HEADER_BYTES;
}

static void ignore_block(const volatile void *block, size_t bytes) {
    (void)block;
    (void)bytes;
}

static void look_at_block(const volatile void *block) {
    size_t bytes = __sanitizer_get_ownership(block) ? __sanitizer_get_allocated_size(block) : 0;
    const volatile float *x = block;
    if (has_length(bytes, (size_t)BLOCKS * KN_PEAK_BLOCK))
        float_of_a_block = x[BLOCKS * KN_PEAK_BLOCK - 1];
    if (has_length(bytes, FLOATS))
        streamed_float = x[FLOATS - 1];
}

EXAMPLE(roofline, "both loops start from ones") {
    given("%d blocks, 1 step, 1 run; %d floats, 1 run", BLOCKS, FLOATS);
    given("the last float of each array is read as it is freed");
    hint("memory-not-filled");
    use_fake_clock(1);
    __sanitizer_install_malloc_and_free_hooks(ignore_block, look_at_block);
    kn_measure_roofline((KnRooflineOptions){BLOCKS, 1, 1, FLOATS, 1});
    expect_number(float_of_a_block, 1);
    expect_number(streamed_float, 2);
}
#endif

EXAMPLE(roofline, "an option of 0 fails") {
    expect_failure(kn_measure_roofline((KnRooflineOptions){0, 1, 1, 1, 1}), "");
    expect_failure(kn_measure_roofline((KnRooflineOptions){1, 0, 1, 1, 1}), "");
    expect_failure(kn_measure_roofline((KnRooflineOptions){1, 1, 0, 1, 1}), "");
    expect_failure(kn_measure_roofline((KnRooflineOptions){1, 1, 1, 0, 1}), "");
    expect_failure(kn_measure_roofline((KnRooflineOptions){1, 1, 1, 1, 0}), "");
}

SEEDED(roofline, "work that takes the least time runs at the attainable speed") {
    KnRoofline roof = {.flops_per_second = draw_real(1e10, 1e12)};
    roof.bytes_per_second = draw_real(1e9, 1e11);
    KnCost cost = {.flops = draw_int(1, 1000) * 1000000000LL};
    cost.bytes = draw_int(1, 100) * 1000000000LL;
    given("roof = %g FLOPs and %g bytes a second; cost = %g FLOPs and %g bytes",
          roof.flops_per_second, roof.bytes_per_second, (double)cost.flops, (double)cost.bytes);
    double seconds = kn_roofline_seconds(roof, cost);
    emit_tolerance(PRECISE);
    emit_number("seconds", seconds);
    double attainable = kn_attainable_flops(roof, (double)cost.flops / (double)cost.bytes);
    expect_precise(attainable, (double)cost.flops / seconds);
}
