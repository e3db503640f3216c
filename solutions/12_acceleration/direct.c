#include "direct.h"

// `rows` and `vectors` are constants in each copy of this, so `sums` is a set of registers. Past
// the edge of c the last row is used again, and the result is dropped.
KN_INLINE void tile_of(KnMatrix c, KnPatches a, KnMatrix b, bool accumulate, int rows,
                       int vectors) {
    KnVec sums[KN_PATCH_ROWS][2] = {0};
    const float *corners[KN_PATCH_ROWS];
    KN_UNROLL
    for (int i = 0; i < rows; i++)
        corners[i] = a.data + a.row_at[kn_min(i, c.rows - 1)];
    for (int64_t k = 0; k < a.columns; k++) {
        KN_UNROLL
        for (int i = 0; i < rows; i++) {
            KN_UNROLL
            for (int64_t v = 0; v < vectors; v++)
                sums[i][v] +=
                    corners[i][a.column_at[k]] * kn_vec_load(b.data + k * b.down + v * KN_LANES);
        }
    }
    KN_UNROLL
    for (int i = 0; i < rows; i++) {
        KN_UNROLL
        for (int64_t v = 0; v < vectors; v++)
            if (i < c.rows) {
                float *to = c.data + i * c.down + v * KN_LANES;
                kn_vec_store(to, accumulate ? kn_vec_load(to) + sums[i][v] : sums[i][v]);
            }
    }
}

// The rows that are left over go in thirds of a tile.
KN_INLINE void tiles_of(KnMatrix c, KnPatches a, KnMatrix b, bool accumulate, int vectors) {
    enum { THIRD = KN_PATCH_ROWS / 3 };
    int64_t i = 0;
    for (; i + KN_PATCH_ROWS <= c.rows; i += KN_PATCH_ROWS, a.row_at += KN_PATCH_ROWS)
        tile_of(kn_matrix(kn_element(c, i, 0), KN_PATCH_ROWS, c.columns, c.down, 1), a, b,
                accumulate, KN_PATCH_ROWS, vectors);
    if (i == c.rows)
        return;
    KnMatrix rest = kn_block(c, i, 0, KN_PATCH_ROWS, c.columns);
    if (rest.rows > KN_PATCH_ROWS - THIRD)
        tile_of(rest, a, b, accumulate, KN_PATCH_ROWS, vectors);
    else if (rest.rows > THIRD)
        tile_of(rest, a, b, accumulate, 2 * THIRD, vectors);
    else
        tile_of(rest, a, b, accumulate, THIRD, vectors);
}

void kn_patch_product(KnMatrix c, KnPatches a, KnMatrix b, bool accumulate) {
    if (c.columns > KN_LANES)
        tiles_of(c, a, b, accumulate, 2);
    else
        tiles_of(c, a, b, accumulate, 1);
}

// Zeros in the calling thread's scope, which start on a vector.
static float *zeros(int64_t count) {
    char *room = kn_scope_alloc(count * sizeof(float) + sizeof(KnVec));
    return (float *)(room + -(uintptr_t)room % sizeof(KnVec));
}

static int64_t *table_new(int64_t count) {
    return kn_scope_alloc(count * sizeof(int64_t));
}

static KnMatrix whole_vectors(int64_t rows, int64_t columns) {
    int64_t down = kn_round_up(columns, KN_LANES);
    return kn_matrix(zeros(rows * down), rows, columns, down, 1);
}

typedef struct {
    int64_t count, step;
} Steps;

// The offsets that three nested loops reach.
static int64_t *offsets(Steps outer, Steps middle, Steps inner) {
    int64_t *table = table_new(outer.count * middle.count * inner.count), *next = table;
    for (int64_t i = 0; i < outer.count; i++)
        for (int64_t j = 0; j < middle.count; j++)
            for (int64_t k = 0; k < inner.count; k++)
                *next++ = i * outer.step + j * middle.step + k * inner.step;
    return table;
}

static int64_t *grid(Steps down, Steps across) {
    return offsets((Steps){1, 0}, down, across);
}

// A *frame* has room for one image at a time, with zeros around each plane.
typedef struct {
    float *data;
    int64_t corner, down, plane; // where the first pixel lies, and the steps to a line and a plane
} Frame;

static Frame frame_new(int64_t channels, int64_t height, int64_t width, int64_t top, int64_t left) {
    int64_t plane = kn_odd_stride(height * width);
    return (Frame){zeros(channels * plane), top * width + left, width, plane};
}

// Image n of t, with a row for each channel and a column for each pixel.
static KnMatrix planes_of(const KnTensor *t, int64_t n) {
    int64_t channels = t->shape.size[1], pixels = t->shape.size[2] * t->shape.size[3];
    return kn_matrix((float *)kn_data(t) + n * channels * pixels, channels, pixels, pixels, 1);
}

static void put_in_frame(Frame frame, const KnTensor *t, int64_t n) {
    KnMatrix planes = planes_of(t, n);
    int64_t height = t->shape.size[2], width = t->shape.size[3];
    for (int64_t c = 0; c < planes.rows; c++)
        for (int64_t j = 0; j < width; j += KN_LANES) {
            float *to = frame.data + frame.corner + c * frame.plane + j;
            const float *from = kn_element(planes, c, j);
            for (int64_t i = 0; i < height; i++)
                kn_vec_store_part(to + i * frame.down,
                                  kn_vec_load_part(from + i * width, width - j), width - j);
        }
}

// The channels from `first` on that fill the lanes of a tile are a *panel*.
static KnMatrix panel_of(const KnTensor *t, int64_t n, int64_t first) {
    KnMatrix planes = planes_of(t, n);
    return kn_block(planes, first, 0, KN_PATCH_COLUMNS, planes.columns);
}

static void store_rows(KnMatrix to, KnMatrix from, const float *bias) {
    for (int64_t i = 0; i < to.rows; i++) {
        float *restrict row = kn_element(to, i, 0), shift = bias ? bias[i] : 0;
        for (int64_t j = 0; j < to.columns; j++)
            row[j] = from.data[i * from.down + j] + shift;
    }
}

// The sums have the channels in their lanes, and a tensor has them in its rows. They are turned in
// the cache and go out in long runs: a vector to each plane in turn would defeat the prefetcher.
static void turn_out(KnMatrix to, KnMatrix sums, const float *bias) {
    _Alignas(KnVec) float room[KN_LANES * KN_PANEL_DEPTH];
    for (int64_t i = 0; i < to.rows; i += KN_LANES)
        for (int64_t j = 0; j < to.columns; j += KN_PANEL_DEPTH) {
            KnMatrix turned =
                kn_pack(room, kn_transposed(kn_block(sums, j, i, KN_PANEL_DEPTH, KN_LANES)));
            store_rows(kn_block(to, i, j, KN_LANES, KN_PANEL_DEPTH), turned,
                       bias ? bias + i : NULL);
        }
}

// The tensors of a convolution or their gradients, and NULL where a kernel has none.
typedef struct {
    const KnTensor *x, *weight, *bias, *out;
    KnConvGeometry g;
} Job;

static int64_t depth_of(KnConvGeometry g) {
    return g.in_channels * g.window.height.kernel * g.window.width.kernel;
}

static int64_t work_of(KnConvGeometry g) {
    return g.batch * depth_of(g) * g.window.height.out * g.window.width.out *
           (1 + g.out_channels / KN_LANES);
}

static bool suits(KnConvGeometry g, int64_t channels) {
    return g.groups == 1 && channels >= 8 && g.batch >= kn_threads_for(work_of(g));
}

typedef void PanelKernel(const Job *job, int64_t first, KnRange images);

// One panel at a time, so that its weights stay in the cache for all the images.
static void run_panels(PanelKernel *kernel, const Job *job, int64_t channels, KnRange images) {
    for (int64_t first = 0; first < channels; first += KN_PATCH_COLUMNS) {
        KnScope scope = kn_scope_open();
        kernel(job, first, images);
        kn_scope_close(scope);
    }
}

static void share_images(PanelKernel *kernel, Job job, int64_t channels) {
    KN_SHARE_OUT(mine, job.g.batch, work_of(job.g), run_panels(kernel, &job, channels, mine));
}

static Frame frame_for_x(KnConvGeometry g) {
    KnAxis h = g.window.height, w = g.window.width;
    return frame_new(g.in_channels, h.in + 2 * h.padding, w.in + 2 * w.padding, h.padding,
                     w.padding);
}

// (positions, depth): the transpose of kn_im2col's matrix, for whichever image is in the frame.
static KnPatches patches_in(Frame frame, KnConvGeometry g) {
    KnAxis h = g.window.height, w = g.window.width;
    return (KnPatches){frame.data, h.out * w.out, depth_of(g),
                       grid((Steps){h.out, h.stride * frame.down}, (Steps){w.out, w.stride}),
                       offsets((Steps){g.in_channels, frame.plane},
                               (Steps){h.kernel, h.dilation * frame.down},
                               (Steps){w.kernel, w.dilation})};
}

// (filters, depth), for a panel.
static KnMatrix filters_of(const KnTensor *weight, KnConvGeometry g, int64_t first) {
    KnMatrix all = kn_matrix(kn_data(weight), g.out_channels, depth_of(g), depth_of(g), 1);
    return kn_block(all, first, 0, KN_PATCH_COLUMNS, all.columns);
}

static void convolve(const Job *job, int64_t first, KnRange images) {
    Frame frame = frame_for_x(job->g);
    KnPatches patches = patches_in(frame, job->g);
    KnMatrix filters = kn_transposed(filters_of(job->weight, job->g, first));
    filters = kn_pack(whole_vectors(filters.rows, filters.columns).data, filters);
    KnMatrix sums = whole_vectors(patches.rows, filters.columns);
    const float *bias = job->bias ? (const float *)kn_data(job->bias) + first : NULL;
    for (int64_t n = images.begin; n < images.end; n++) {
        put_in_frame(frame, job->x, n);
        kn_patch_product(sums, patches, filters, false);
        turn_out(panel_of(job->out, n, first), sums, bias);
    }
}

void kn_faster_conv2d_cpu(KnTensor *out, const KnTensor *x, const KnTensor *weight,
                          const KnTensor *bias, KnConvGeometry geometry) {
    if (suits(geometry, geometry.out_channels))
        share_images(convolve, (Job){x, weight, bias, out, geometry}, geometry.out_channels);
    else
        kn_fast_conv2d_cpu(out, x, weight, bias, geometry);
}

// sums (depth, filters) += patchesᵀ gradᵀ, for a few positions at a time, which stay in the cache.
static void add_products(KnMatrix sums, KnPatches patches, KnMatrix grad) {
    _Alignas(KnVec) float room[KN_PANEL_DEPTH * KN_PATCH_COLUMNS];
    for (int64_t p = 0; p < patches.rows; p += KN_PANEL_DEPTH) {
        KnMatrix b = kn_pack(room, kn_transposed(kn_block(grad, 0, p, grad.rows, KN_PANEL_DEPTH)));
        KnPatches a = {patches.data, patches.columns, b.rows, patches.column_at,
                       patches.row_at + p};
        kn_patch_product(sums, a, b, true);
    }
}

// Here the job's weight and bias are partials.
static void sum_over_images(const Job *job, int64_t first, KnRange images) {
    Frame frame = frame_for_x(job->g);
    KnPatches patches = patches_in(frame, job->g);
    KnMatrix filters = filters_of(KN_MY_PARTIAL(job->weight), job->g, first);
    KnMatrix sums = whole_vectors(filters.columns, filters.rows);
    float *bias = job->bias ? kn_data(KN_MY_PARTIAL(job->bias)) : NULL;
    for (int64_t n = images.begin; n < images.end; n++) {
        KnMatrix grad = panel_of(job->out, n, first);
        for (int64_t f = 0; bias && f < grad.rows; f++)
            bias[first + f] += kn_sum_floats(kn_element(grad, f, 0), grad.columns);
        put_in_frame(frame, job->x, n);
        add_products(sums, patches, grad);
    }
    turn_out(filters, sums, NULL);
}

void kn_faster_conv2d_grad_weight_cpu(KnTensor *grad_weight, KnTensor *grad_bias,
                                      const KnTensor *grad, const KnTensor *x,
                                      KnConvGeometry geometry) {
    if (!grad_weight || !suits(geometry, geometry.out_channels)) {
        kn_fast_conv2d_grad_weight_cpu(grad_weight, grad_bias, grad, x, geometry);
        return;
    }
    KnScope scope = kn_scope_open();
    KnTensor *weights = kn_partials_new(grad_weight), *biases = kn_partials_new(grad_bias);
    share_images(sum_over_images, (Job){x, weights, biases, grad, geometry}, geometry.out_channels);
    kn_sum_partials(grad_weight, weights);
    kn_sum_partials(grad_bias, biases);
    kn_scope_close(scope);
}

// A tap lies on pixel y when the window is at (y + padding - tap × dilation) / stride, if that is
// whole. So pixels a stride apart are seen by the same taps, from neighbouring positions. They make
// a *phase*, which is a convolution of `grad` with those taps and a stride of 1.
typedef struct {
    KnPatches patches;     // (the phase's pixels, filters × its taps)
    KnMatrix weights;      // (filters × its taps, a panel of channels)
    int64_t first;         // its first pixel, from the start of a plane
    const int64_t *pixels; // and each of them, from the first
} Phase;

// How many positions before the first, and from the first on, a pixel may ask for.
static int64_t reach_back(KnAxis axis) {
    return (axis.kernel - 1) * axis.dilation / axis.stride;
}

static int64_t reach_on(KnAxis axis) {
    int64_t asked = (axis.in - 1 + axis.padding) / axis.stride + 1;
    return asked > axis.out ? asked : axis.out;
}

static Frame frame_for_grad(KnConvGeometry g) {
    KnAxis h = g.window.height, w = g.window.width;
    return frame_new(g.out_channels, reach_back(h) + reach_on(h), reach_back(w) + reach_on(w),
                     reach_back(h), reach_back(w));
}

static int64_t pixels_from(KnAxis axis, int64_t start) {
    return (axis.in - start + axis.stride - 1) / axis.stride;
}

// Lists the taps that see pixel (y, x) and the places in the frame that they see it from.
static int64_t find_taps(int64_t *taps, int64_t *places, Frame frame, KnWindow window, int64_t y,
                         int64_t x) {
    KnAxis h = window.height, w = window.width;
    int64_t count = 0;
    for (int64_t tap = 0; tap < h.kernel * w.kernel; tap++) {
        int64_t i = y + h.padding - tap / w.kernel * h.dilation;
        int64_t j = x + w.padding - tap % w.kernel * w.dilation;
        if (i % h.stride == 0 && j % w.stride == 0) {
            taps[count] = tap;
            places[count++] = frame.corner + i / h.stride * frame.down + j / w.stride;
        }
    }
    return count;
}

// The phase whose first pixel is (y, x).
static Phase phase_at(const Job *job, Frame frame, int64_t first, int64_t y, int64_t x) {
    KnAxis h = job->g.window.height, w = job->g.window.width;
    int64_t all = h.kernel * w.kernel, filters = job->g.out_channels;
    int64_t *taps = table_new(2 * all), *places = taps + all;
    int64_t count = find_taps(taps, places, frame, job->g.window, y, x);
    int64_t *column_at = table_new(count * filters);
    KnMatrix b = whole_vectors(count * filters, panel_of(job->x, 0, first).rows);
    const float *weight = (const float *)kn_data(job->weight) + first * all;
    for (int64_t f = 0, k = 0; f < filters; f++)
        for (int64_t t = 0; t < count; t++, k++) {
            column_at[k] = f * frame.plane + places[t];
            for (int64_t c = 0; c < b.columns; c++)
                *kn_element(b, k, c) = weight[f * depth_of(job->g) + c * all + taps[t]];
        }
    Steps down = {pixels_from(h, y), frame.down}, across = {pixels_from(w, x), 1};
    return (Phase){
        .patches = {frame.data, down.count * across.count, b.rows, grid(down, across), column_at},
        .weights = b,
        .first = y * w.in + x,
        .pixels = grid((Steps){down.count, h.stride * w.in}, (Steps){across.count, w.stride})};
}

// Works out the rows of `sums` that are the phase's pixels, by way of `room`.
static void run_phase(KnMatrix sums, KnMatrix room, Phase phase) {
    if (phase.patches.rows == sums.rows) {
        kn_patch_product(sums, phase.patches, phase.weights, false);
        return;
    }
    room.rows = phase.patches.rows;
    kn_patch_product(room, phase.patches, phase.weights, false);
    for (int64_t j = 0; j < sums.columns; j += KN_LANES)
        for (int64_t i = 0; i < room.rows; i++)
            kn_vec_store(kn_element(sums, phase.first + phase.pixels[i], j),
                         kn_vec_load(kn_element(room, i, j)));
}

static void spread_back(const Job *job, int64_t first, KnRange images) {
    KnAxis h = job->g.window.height, w = job->g.window.width;
    Frame frame = frame_for_grad(job->g);
    int64_t count = h.stride * w.stride;
    Phase *phases = kn_scope_alloc(count * sizeof *phases);
    for (int64_t p = 0; p < count; p++)
        phases[p] = phase_at(job, frame, first, p / w.stride, p % w.stride);
    KnMatrix sums = whole_vectors(h.in * w.in, phases[0].weights.columns);
    KnMatrix room = whole_vectors(count > 1 ? phases[0].patches.rows : 0, sums.columns);
    for (int64_t n = images.begin; n < images.end; n++) {
        put_in_frame(frame, job->out, n);
        for (int64_t p = 0; p < count; p++)
            run_phase(sums, room, phases[p]);
        turn_out(panel_of(job->x, n, first), sums, NULL);
    }
}

void kn_faster_conv2d_grad_input_cpu(KnTensor *grad_x, const KnTensor *grad, const KnTensor *weight,
                                     KnConvGeometry geometry) {
    if (suits(geometry, geometry.in_channels))
        share_images(spread_back, (Job){grad_x, weight, NULL, grad, geometry},
                     geometry.in_channels);
    else
        kn_fast_conv2d_grad_input_cpu(grad_x, grad, weight, geometry);
}
