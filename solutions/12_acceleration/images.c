#include "images.h"

// `count` runs of n pixels. From one to the next, each pointer moves on by its step.
KN_INLINE void move_runs(float *run, int64_t run_step, float *pixels, int64_t pixel_step,
                         int64_t count, int64_t n, bool back) {
    for (int64_t j = 0; j < n; j += KN_LANES)
        for (int64_t c = 0; c < count; c++) {
            float *cell = run + c * run_step + j, *pixel = pixels + c * pixel_step + j;
            KnVec v = kn_vec_load_part(pixel, n - j);
            kn_vec_store_part(back ? pixel : cell, back ? v + kn_vec_load_part(cell, n - j) : v,
                              n - j);
        }
}

static void move_strided(float *run, float *pixels, int64_t stride, int64_t n, bool back) {
    for (int64_t j = 0; j < n; j++)
        if (back)
            pixels[j * stride] += run[j];
        else
            run[j] = pixels[j * stride];
}

// The channels are the inner loop: a load that overlaps the partial store just before it would
// have to wait for that store to reach the cache.
void kn_move_patches(KnMatrix columns, float *image, int64_t channels, KnWindow window, bool back) {
    KnAxis h = window.height, w = window.width;
    int64_t taps = h.kernel * w.kernel, plane = h.in * w.in, step = taps * columns.down;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t u = tap / w.kernel, v = tap % w.kernel;
        KnSpan rows = kn_tap_span(h, u), span = kn_tap_span(w, v);
        int64_t n = span.end - span.first;
        int64_t left = span.first * w.stride + v * w.dilation - w.padding;
        for (int64_t i = rows.first; i < rows.end && n > 0; i++) {
            float *run = kn_element(columns, tap, i * w.out + span.first);
            float *pixels = image + (i * h.stride + u * h.dilation - h.padding) * w.in + left;
            if (w.stride == 1)
                move_runs(run, step, pixels, plane, channels, n, back);
            else
                for (int64_t c = 0; c < channels; c++)
                    move_strided(run + c * step, pixels + c * plane, w.stride, n, back);
        }
    }
}

// A *piece* is one group of one image, and so one product:
//     out (filters, positions) = weight (filters, depth) × columns (depth, positions)
typedef struct {
    float *x, *weight, *bias, *out; // or their gradients; NULL where a kernel has none
    KnWindow window;
    int64_t count, groups, channels, filters, depth, positions, work;
} Pieces;

static float *floats_of(const KnTensor *t) {
    return t ? kn_data(t) : NULL;
}

static Pieces pieces_of(const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                        const KnTensor *out, KnConvGeometry g) {
    Pieces p = {.x = floats_of(x),
                .weight = floats_of(weight),
                .bias = floats_of(bias),
                .out = floats_of(out),
                .window = g.window,
                .count = g.batch * g.groups,
                .groups = g.groups,
                .channels = g.in_channels / g.groups,
                .filters = g.out_channels / g.groups,
                .positions = g.window.height.out * g.window.width.out};
    p.depth = p.channels * g.window.height.kernel * g.window.width.kernel;
    p.work = p.count * p.depth * p.positions * (1 + p.filters / KN_LANES);
    return p;
}

static float *image_of(const Pieces *p, int64_t i) {
    return p->x + i * p->channels * p->window.height.in * p->window.width.in;
}

static KnMatrix filters_of(const Pieces *p, int64_t i) {
    return kn_matrix(p->weight + i % p->groups * p->filters * p->depth, p->filters, p->depth,
                     p->depth, 1);
}

static KnMatrix result_of(const Pieces *p, int64_t i) {
    return kn_matrix(p->out + i * p->filters * p->positions, p->filters, p->positions, p->positions,
                     1);
}

// The caller frees its data. Each row starts on a vector, so that no load straddles two lines.
static KnMatrix zeroed_columns(const Pieces *p) {
    int64_t down = kn_round_up(p->positions, KN_LANES);
    return kn_matrix(kn_alloc_zeroed(p->depth * down * sizeof(float)), p->depth, p->positions, down,
                     1);
}

// Among threads kn_parallel_gemm stays on its own. For a single image, it is what brings them in.
static void convolve(const Pieces *p, KnRange range) {
    KnMatrix columns = zeroed_columns(p);
    for (int64_t i = range.begin; i < range.end; i++) {
        KnMatrix result = result_of(p, i);
        kn_move_patches(columns, image_of(p, i), p->channels, p->window, false);
        for (int64_t f = 0; p->bias && f < p->filters; f++)
            kn_fill_floats(kn_element(result, f, 0), p->bias[i % p->groups * p->filters + f],
                           p->positions);
        kn_parallel_gemm(result, filters_of(p, i), columns, 1, p->bias != NULL);
    }
    kn_free(columns.data);
}

void kn_fast_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias, KnConvGeometry geometry) {
    Pieces p = pieces_of(x, weight, bias, out, geometry);
    KN_SHARE_OUT(mine, p.count, p.work, convolve(&p, mine));
}

static void spread_back(const Pieces *p, KnRange range) {
    KnMatrix columns = zeroed_columns(p);
    for (int64_t i = range.begin; i < range.end; i++) {
        kn_parallel_gemm(columns, kn_transposed(filters_of(p, i)), result_of(p, i), 1, false);
        kn_fill_floats(image_of(p, i), 0, image_of(p, i + 1) - image_of(p, i));
        kn_move_patches(columns, image_of(p, i), p->channels, p->window, true);
    }
    kn_free(columns.data);
}

void kn_fast_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                                   KnConvGeometry geometry) {
    Pieces p = pieces_of(grad_x, weight, NULL, grad, geometry);
    KN_SHARE_OUT(mine, p.count, p.work, spread_back(&p, mine));
}

static float sum_of(const float *x, int64_t n) {
    KnVec sums = {0};
    for (int64_t i = 0; i < n; i += KN_LANES)
        sums += kn_vec_load_part(x + i, n - i);
    return kn_vec_sum(sums);
}

static void add_parameter_gradients(Pieces p, KnTensor *weights, KnTensor *biases, KnRange range) {
    p.weight = floats_of(KN_MY_PARTIAL(weights));
    p.bias = floats_of(KN_MY_PARTIAL(biases));
    KnMatrix columns = zeroed_columns(&p);
    for (int64_t i = range.begin; i < range.end; i++) {
        KnMatrix grad = result_of(&p, i);
        for (int64_t f = 0; p.bias && f < p.filters; f++)
            p.bias[i % p.groups * p.filters + f] += sum_of(kn_element(grad, f, 0), p.positions);
        if (!p.weight)
            continue;
        kn_move_patches(columns, image_of(&p, i), p.channels, p.window, false);
        kn_parallel_gemm(filters_of(&p, i), grad, kn_transposed(columns), 1, true);
    }
    kn_free(columns.data);
}

void kn_fast_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias,
                                    const KnTensor *grad, const KnTensor *x,
                                    KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    KnTensor *weights = kn_partials_new(grad_weight), *biases = kn_partials_new(grad_bias);
    Pieces p = pieces_of(x, NULL, NULL, grad, geometry);
    KN_SHARE_OUT(mine, p.count, p.work, add_parameter_gradients(p, weights, biases, mine));
    kn_sum_partials(grad_weight, weights);
    kn_sum_partials(grad_bias, biases);
    kn_scope_close(scope);
}

// Splits n pairs of floats into the first and the second of each pair.
KN_INLINE void load_pairs(KnVec taps[2], const float *from, int64_t n) {
    KnVec low = kn_vec_load_part(from, 2 * n);
    KnVec high = 2 * n > KN_LANES ? kn_vec_load_part(from + KN_LANES, 2 * n - KN_LANES) : low;
    taps[0] = kn_vec_evens(low, high);
    taps[1] = kn_vec_odds(low, high);
}

KN_INLINE void store_pairs(float *to, KnVec first, KnVec second, int64_t n) {
    kn_vec_store_part(to, kn_vec_zip_low(first, second), 2 * n);
    if (2 * n > KN_LANES)
        kn_vec_store_part(to + KN_LANES, kn_vec_zip_high(first, second), 2 * n - KN_LANES);
}

// A whole vector of bytes may spill into the next line, which is written afterwards.
void kn_halve(float *out, uint8_t *argmax, const float *x, int64_t lines, int64_t width) {
    for (int64_t i = 0; i < lines; i++)
        for (int64_t j = 0; j < width; j += KN_LANES) {
            KnVec taps[4];
            load_pairs(taps, x + 4 * i * width + 2 * j, width - j);
            load_pairs(taps + 2, x + (4 * i + 2) * width + 2 * j, width - j);
            KnVec best = taps[0];
            KnIntVec winner = {0};
            KN_UNROLL
            for (int tap = 1; tap < 4; tap++) {
                KnIntVec wins = (taps[tap] > best) | kn_vec_is_nan(taps[tap]);
                best = kn_vec_select(wins, taps[tap], best);
                winner = (wins & tap) | (~wins & winner);
            }
            kn_vec_store_part(out + i * width + j, best, width - j);
            if (argmax)
                kn_vec_store_bytes(argmax + i * width + j, winner, (lines - i) * width - j);
        }
}

void kn_halve_backward(float *grad_x, const float *grad, const uint8_t *argmax, int64_t lines,
                       int64_t width) {
    for (int64_t i = 0; i < lines; i++)
        for (int64_t j = 0; j < width; j += KN_LANES) {
            KnVec g = kn_vec_load_part(grad + i * width + j, width - j), zero = {0};
            KnIntVec winner = kn_vec_load_bytes(argmax + i * width + j, (lines - i) * width - j);
            for (int tap = 0; tap < 4; tap += 2)
                store_pairs(grad_x + (4 * i + tap) * width + 2 * j,
                            kn_vec_select(winner == tap, g, zero),
                            kn_vec_select(winner == tap + 1, g, zero), width - j);
        }
}

static bool halves(KnAxis axis) {
    return axis.kernel == 2 && axis.stride == 2 && axis.padding == 0 && axis.in % 2 == 0;
}

static void max_pool_slice(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    if (halves(window.height) && halves(window.width))
        kn_halve(kn_data(out), argmax ? kn_data(argmax) : NULL, kn_data(x), kn_count_rows(out, 3),
                 window.width.out);
    else
        kn_max_pool2d_cpu(out, argmax, x, window);
}

static void unpool_slice(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                         KnWindow window) {
    if (halves(window.height) && halves(window.width))
        kn_halve_backward(kn_data(grad_x), kn_data(grad), kn_data(argmax), kn_count_rows(grad, 3),
                          window.width.out);
    else
        kn_max_pool2d_backward_cpu(grad_x, grad, argmax, window);
}

#define PLANES(t) KN_ROWS(t, 2, mine)
#define SHARE_PLANES(x, statement)                                                                 \
    KN_SHARE_OUT(mine, kn_count_rows(x, 2), kn_numel((x)->shape), statement)

void kn_fast_max_pool2d_cpu(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    SHARE_PLANES(x, max_pool_slice(PLANES(out), PLANES(argmax), PLANES(x), window));
}

void kn_fast_max_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *argmax,
                                     KnWindow window) {
    SHARE_PLANES(grad_x, unpool_slice(PLANES(grad_x), PLANES(grad), PLANES(argmax), window));
}

void kn_fast_avg_pool2d_cpu(KnTensor *out, const KnTensor *x, KnWindow window) {
    SHARE_PLANES(x, kn_avg_pool2d_cpu(PLANES(out), PLANES(x), window));
}

void kn_fast_avg_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, KnWindow window) {
    SHARE_PLANES(grad_x, kn_avg_pool2d_backward_cpu(PLANES(grad_x), PLANES(grad), window));
}
