#include "roofline.h"

// No chain waits for another. Once the inner loop is unrolled, each lives in a register.
void kn_fma_loop(float *x, float rate, int64_t steps) {
    KnPeakVector chains[KN_PEAK_CHAINS];
    memcpy(chains, x, sizeof chains);
    for (int64_t step = 0; step < steps; step++) {
#pragma GCC unroll 32
        for (int i = 0; i < KN_PEAK_CHAINS; i++)
            chains[i] += chains[i] * rate;
    }
    memcpy(x, chains, sizeof chains);
}

void kn_stream_loop(float *x, int64_t count) {
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++)
        x[i] += 1;
}

typedef struct {
    float *x;
    int64_t count; // of blocks, or of floats
    int64_t steps;
} Run;

// Dynamic, so that a fast core takes more blocks than a slow one.
static void run_fma(void *context) {
    const Run *run = context;
#pragma omp parallel for schedule(dynamic)
    for (int64_t block = 0; block < run->count; block++)
        kn_fma_loop(run->x + block * KN_PEAK_BLOCK, KN_PEAK_RATE, run->steps);
}

static void run_stream(void *context) {
    const Run *run = context;
    kn_stream_loop(run->x, run->count);
}

// A disturbance can only slow a run, so the fastest is the nearest to what the machine can do.
static double fastest(KnWork *work, Run run, int runs) {
    return kn_benchmark(work, &run, (KnBenchmarkOptions){.samples = runs, .calls = 1}).min;
}

double kn_peak_flops(float *x, int blocks, int64_t steps, int runs) {
    double flops = 2.0 * KN_PEAK_BLOCK * blocks * (double)steps;
    return flops / fastest(run_fma, (Run){.x = x, .count = blocks, .steps = steps}, runs);
}

double kn_peak_bandwidth(float *x, int64_t count, int runs) {
    double bytes = 2.0 * sizeof *x * (double)count;
    return bytes / fastest(run_stream, (Run){.x = x, .count = count}, runs);
}

static float *ones(int64_t count) {
    return kn_data(kn_ones(KN_SHAPE(count)));
}

static void require_positive(const char *option, long long value) {
    kn_require(value >= 1, "measure_roofline", "%s is %lld, expected 1 or more", option, value);
}

KnRoofline kn_measure_roofline(KnRooflineOptions options) {
    require_positive("blocks", options.blocks);
    require_positive("steps", options.steps);
    require_positive("fma_runs", options.fma_runs);
    require_positive("floats", options.floats);
    require_positive("stream_runs", options.stream_runs);
    KnScope scope = kn_scope_open();
    float *blocks = ones((int64_t)options.blocks * KN_PEAK_BLOCK), *stream = ones(options.floats);
    KnRoofline roof;
    roof.flops_per_second = kn_peak_flops(blocks, options.blocks, options.steps, options.fma_runs);
    roof.bytes_per_second = kn_peak_bandwidth(stream, options.floats, options.stream_runs);
    kn_scope_close(scope);
    return roof;
}

double kn_attainable_flops(KnRoofline roof, double intensity) {
    return fmin(roof.flops_per_second, intensity * roof.bytes_per_second);
}

double kn_roofline_seconds(KnRoofline roof, KnCost cost) {
    double computing = (double)cost.flops / roof.flops_per_second;
    double moving = (double)cost.bytes / roof.bytes_per_second;
    return fmax(computing, moving);
}
