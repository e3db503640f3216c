#include "images.h"

// Splits n floats, or as many as two vectors hold, into the first and the second of each pair.
KN_INLINE void load_pairs(KnVec taps[2], const float *from, int64_t n) {
    KnVec low = kn_vec_load_part(from, n);
    KnVec high = n > KN_LANES ? kn_vec_load_part(from + KN_LANES, n - KN_LANES) : low;
    taps[0] = kn_vec_evens(low, high);
    taps[1] = kn_vec_odds(low, high);
}

KN_INLINE void store_pairs(float *to, KnVec first, KnVec second, int64_t n) {
    kn_vec_store_part(to, kn_vec_zip_low(first, second), n);
    if (n > KN_LANES)
        kn_vec_store_part(to + KN_LANES, kn_vec_zip_high(first, second), n - KN_LANES);
}

// A run is what one tap sees along one or more rows of an image. Of every `width` cells, the first
// `inside` are pixels and the rest stand for padding.
typedef struct {
    int64_t length, stride;
    int32_t width, inside;
    KnIntVec places; // of the first vector's lanes, in their rows
    int32_t advance; // KN_LANES % width
} Run;

KN_INLINE void move_vector(float *cells, float *pixels, KnIntVec inside, int64_t n, bool back) {
    KnVec cell = kn_vec_load_part(cells, n), pixel = kn_vec_load_part(pixels, n);
    if (back)
        kn_vec_store_part(pixels, kn_vec_select(inside, pixel + cell, pixel), n);
    else
        kn_vec_store_part(cells, kn_vec_select(inside, pixel, cell), n);
}

// Which lanes are pixels, in a vector that starts `first` cells into a row.
KN_INLINE KnIntVec lanes_inside(Run run, int32_t first) {
    KnIntVec places = run.places + first;
    return places - ((places >= run.width) & run.width) < run.inside;
}

KN_INLINE void move_adjacent(float *cells, float *pixels, Run run, bool back) {
    int32_t first = 0;
    int64_t j = 0;
    for (; j + KN_LANES <= run.length; j += KN_LANES) {
        move_vector(cells + j, pixels + j, lanes_inside(run, first), KN_LANES, back);
        first += first + run.advance < run.width ? run.advance : run.advance - run.width;
    }
    if (j < run.length)
        move_vector(cells + j, pixels + j, lanes_inside(run, first), run.length - j, back);
}

KN_INLINE void move_alternate(float *cells, float *pixels, int64_t n, bool back) {
    for (int64_t j = 0; j < n; j += KN_LANES) {
        KnVec taps[2];
        int64_t reach = 2 * (n - j) - 1; // the image may end at the last pixel
        load_pairs(taps, pixels + 2 * j, reach);
        if (back)
            store_pairs(pixels + 2 * j, taps[0] + kn_vec_load_part(cells + j, n - j), taps[1],
                        reach);
        else
            kn_vec_store_part(cells + j, taps[0], n - j);
    }
}

KN_INLINE void move_run(float *cells, float *pixels, Run run, bool back) {
    if (run.stride == 1)
        move_adjacent(cells, pixels, run, back);
    else if (run.stride == 2)
        move_alternate(cells, pixels, run.length, back);
    else
        for (int64_t j = 0; j < run.length; j++)
            if (back)
                pixels[j * run.stride] += cells[j];
            else
                cells[j] = pixels[j * run.stride];
}

// Where the output is as wide as the image, a tap's rows are as far apart in both, and make one
// run. The channels are the inner loop: a load that overlaps the store just before it would have to
// wait.
KN_INLINE void move_tap(KnMatrix columns, float *image, int64_t channels, KnWindow window,
                        int64_t tap, Run run, bool back) {
    KnAxis h = window.height, w = window.width;
    int64_t u = tap / w.kernel, v = tap % w.kernel, step = h.kernel * w.kernel * columns.down;
    KnSpan rows = kn_tap_span(h, u), span = kn_tap_span(w, v);
    int64_t left = span.first * w.stride + v * w.dilation - w.padding;
    int64_t joined = h.stride == 1 && w.stride == 1 && w.in == w.out ? rows.end - rows.first : 1;
    run.inside = (int32_t)(span.end - span.first);
    run.length = (joined - 1) * w.out + run.inside;
    for (int64_t i = rows.first; i < rows.end && run.inside > 0; i += joined) {
        float *cells = kn_element(columns, tap, i * w.out + span.first);
        float *pixels = image + (i * h.stride + u * h.dilation - h.padding) * w.in + left;
        for (int64_t c = 0; c < channels; c++)
            move_run(cells + c * step, pixels + c * h.in * w.in, run, back);
    }
}

// Each direction gets its own copy of the loops, with no test of `back` inside.
void kn_move_patches(KnMatrix columns, float *image, int64_t channels, KnWindow window, bool back) {
    Run run = {.stride = window.width.stride, .width = (int32_t)window.width.out};
    run.advance = KN_LANES % run.width;
    for (int lane = 0; lane < KN_LANES; lane++)
        run.places[lane] = lane % run.width;
    for (int64_t tap = 0; tap < window.height.kernel * window.width.kernel; tap++)
        if (back)
            move_tap(columns, image, channels, window, tap, run, true);
        else
            move_tap(columns, image, channels, window, tap, run, false);
}

// A *piece* is one group of one image, and so one product:
//     out (filters, positions) = weight (filters, depth) × columns (depth, positions)
// or else the sum of such a product for each *band*, which is one row of the kernel.
typedef struct {
    float *x, *weight, *bias, *out; // or their gradients; NULL where a kernel has none
    KnWindow window;
    int64_t count, groups, channels, filters, depth, positions, work, bands, shift;
} Pieces;

// With a stride of 1, each row of the kernel sees what the row above it sees one line later. So
// columns for a kernel of one row, over the whole padded height, serve them all. That repays
// reordering the weight if the image is large, and each band's product still has some depth.
static void cut_into_bands(Pieces *p) {
    KnAxis h = p->window.height;
    if (h.stride > 1 || h.kernel == 1 || p->positions < 256 || p->depth / h.kernel < 32)
        return;
    p->bands = h.kernel;
    p->depth /= h.kernel;
    p->shift = h.dilation * p->window.width.out;
    p->window.height = (KnAxis){h.in, 1, 1, h.padding, .dilation = 1, .out = h.in + 2 * h.padding};
}

// A view of a weight with its bands before its channels.
static KnTensor *by_bands(const Pieces *p, const KnTensor *weight) {
    return kn_raw_transpose(weight, 1, p->bands > 1 ? 2 : 1);
}

static Pieces pieces_of(const KnTensor *x, const KnTensor *weight, const KnTensor *bias,
                        const KnTensor *out, KnConvGeometry g) {
    Pieces p = {.x = kn_data_or_null(x),
                .bias = kn_data_or_null(bias),
                .out = kn_data_or_null(out),
                .window = g.window,
                .count = g.batch * g.groups,
                .groups = g.groups,
                .bands = 1,
                .channels = g.in_channels / g.groups,
                .filters = g.out_channels / g.groups,
                .positions = g.window.height.out * g.window.width.out};
    p.depth = p.channels * g.window.height.kernel * g.window.width.kernel;
    p.work = p.count * p.depth * p.positions * (1 + p.filters / KN_LANES);
    cut_into_bands(&p);
    p.weight = weight ? kn_data(kn_raw_contiguous(by_bands(&p, weight))) : NULL;
    return p;
}

static float *image_of(const Pieces *p, int64_t i) {
    return p->x + i * p->channels * p->window.height.in * p->window.width.in;
}

static KnMatrix filters_of(const Pieces *p, int64_t i, int64_t band) {
    int64_t down = p->bands * p->depth;
    return kn_matrix(p->weight + i % p->groups * p->filters * down + band * p->depth, p->filters,
                     p->depth, down, 1);
}

static KnMatrix band_of(const Pieces *p, KnMatrix columns, int64_t band) {
    return kn_block(columns, 0, band * p->shift, p->depth, p->positions);
}

static KnMatrix result_of(const Pieces *p, int64_t i) {
    return kn_matrix(p->out + i * p->filters * p->positions, p->filters, p->positions, p->positions,
                     1);
}

// The caller frees its data. Each row starts on a vector, so that no load straddles two lines.
static KnMatrix zeroed_columns(const Pieces *p) {
    int64_t cells = p->window.height.out * p->window.width.out;
    int64_t down = kn_odd_stride(cells);
    return kn_matrix(kn_alloc_zeroed(p->depth * down * sizeof(float)), p->depth, cells, down, 1);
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
        for (int64_t b = 0; b < p->bands; b++)
            kn_parallel_gemm(result, filters_of(p, i, b), band_of(p, columns, b), 1,
                             p->bias || b > 0);
    }
    kn_free(columns.data);
}

void kn_fast_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                        const KnTensor *bias, KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    Pieces p = pieces_of(x, weight, bias, out, geometry);
    KN_SHARE_OUT(mine, p.count, p.work, convolve(&p, mine));
    kn_scope_close(scope);
}

static void spread_back(const Pieces *p, KnRange range) {
    KnMatrix columns = zeroed_columns(p);
    for (int64_t i = range.begin; i < range.end; i++) {
        for (int64_t k = 0; k < p->depth; k++) // the first band overwrites the cells before these
            kn_fill_floats(kn_element(columns, k, p->positions), 0, columns.columns - p->positions);
        for (int64_t b = 0; b < p->bands; b++)
            kn_parallel_gemm(band_of(p, columns, b), kn_transposed(filters_of(p, i, b)),
                             result_of(p, i), 1, b > 0);
        kn_fill_floats(image_of(p, i), 0, image_of(p, i + 1) - image_of(p, i));
        kn_move_patches(columns, image_of(p, i), p->channels, p->window, true);
    }
    kn_free(columns.data);
}

void kn_fast_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                                   KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    Pieces p = pieces_of(grad_x, weight, NULL, grad, geometry);
    KN_SHARE_OUT(mine, p.count, p.work, spread_back(&p, mine));
    kn_scope_close(scope);
}

static void add_parameter_gradients(Pieces p, KnTensor *weights, KnTensor *biases, KnRange range) {
    p.weight = kn_data_or_null(KN_MY_PARTIAL(weights));
    p.bias = kn_data_or_null(KN_MY_PARTIAL(biases));
    KnMatrix columns = zeroed_columns(&p);
    for (int64_t i = range.begin; i < range.end; i++) {
        KnMatrix grad = result_of(&p, i);
        for (int64_t f = 0; p.bias && f < p.filters; f++)
            p.bias[i % p.groups * p.filters + f] +=
                kn_sum_floats(kn_element(grad, f, 0), p.positions);
        if (!p.weight)
            continue;
        kn_move_patches(columns, image_of(&p, i), p.channels, p.window, false);
        for (int64_t b = 0; b < p.bands; b++)
            kn_parallel_gemm(filters_of(&p, i, b), grad, kn_transposed(band_of(&p, columns, b)), 1,
                             true);
    }
    kn_free(columns.data);
}

static void sum_weights(const Pieces *p, KnTensor *grad_weight, const KnTensor *partials) {
    if (!grad_weight || p->bands == 1) {
        kn_sum_partials(grad_weight, partials);
        return;
    }
    KnTensor *banded = by_bands(p, grad_weight), *total = kn_empty_like(banded);
    kn_sum_partials(total, partials);
    kn_copy(banded, total);
}

void kn_fast_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias,
                                    const KnTensor *grad, const KnTensor *x,
                                    KnConvGeometry geometry) {
    KnScope scope = kn_scope_open();
    KnTensor *weights = kn_partials_new(grad_weight), *biases = kn_partials_new(grad_bias);
    Pieces p = pieces_of(x, NULL, NULL, grad, geometry);
    KN_SHARE_OUT(mine, p.count, p.work, add_parameter_gradients(p, weights, biases, mine));
    sum_weights(&p, grad_weight, weights);
    kn_sum_partials(grad_bias, biases);
    kn_scope_close(scope);
}

// A whole vector of bytes may spill into the next line, which is written afterwards.
void kn_halve(float *out, uint8_t *argmax, const float *x, int64_t lines, int64_t width) {
    for (int64_t i = 0; i < lines; i++)
        for (int64_t j = 0; j < width; j += KN_LANES) {
            KnVec taps[4];
            load_pairs(taps, x + 4 * i * width + 2 * j, 2 * (width - j));
            load_pairs(taps + 2, x + (4 * i + 2) * width + 2 * j, 2 * (width - j));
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
                            kn_vec_select(winner == tap + 1, g, zero), 2 * (width - j));
        }
}

static bool halves(KnAxis axis) {
    return axis.kernel == 2 && axis.stride == 2 && axis.padding == 0 && axis.in % 2 == 0;
}

static void max_pool_slice(KnTensor *out, KnTensor *argmax, const KnTensor *x, KnWindow window) {
    if (halves(window.height) && halves(window.width))
        kn_halve(kn_data(out), kn_data_or_null(argmax), kn_data(x), kn_count_rows(out, 3),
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

// Between `small` and the means of `large`, or if `back` their gradients.
static void average_halves(float *small, float *large, int64_t lines, int64_t width, bool back) {
    for (int64_t i = 0; i < lines; i++)
        for (int64_t j = 0; j < width; j += KN_LANES) {
            float *upper = large + 4 * i * width + 2 * j, *lower = upper + 2 * width;
            if (back) {
                KnVec share = kn_vec_load_part(small + i * width + j, width - j) / 4;
                store_pairs(upper, share, share, 2 * (width - j));
                store_pairs(lower, share, share, 2 * (width - j));
            } else {
                KnVec taps[4];
                load_pairs(taps, upper, 2 * (width - j));
                load_pairs(taps + 2, lower, 2 * (width - j));
                kn_vec_store_part(small + i * width + j,
                                  (taps[0] + taps[1] + taps[2] + taps[3]) / 4, width - j);
            }
        }
}

static void average_slice(KnTensor *small, KnTensor *large, KnWindow window, bool back) {
    if (halves(window.height) && halves(window.width))
        average_halves(kn_data(small), kn_data(large), kn_count_rows(small, 3), window.width.out,
                       back);
    else if (back)
        kn_avg_pool2d_backward_cpu(large, small, window);
    else
        kn_avg_pool2d_cpu(small, large, window);
}

void kn_fast_avg_pool2d_cpu(KnTensor *out, const KnTensor *x, KnWindow window) {
    SHARE_PLANES(x, average_slice(PLANES(out), PLANES(x), window, false));
}

void kn_fast_avg_pool2d_backward_cpu(KnTensor *grad_x, const KnTensor *grad, KnWindow window) {
    SHARE_PLANES(grad_x, average_slice(PLANES(grad), PLANES(grad_x), window, true));
}
