#include "10_convolution_nd.h"

#include <stdio.h>

#include "clock.h"
#include "convolution.h"
#include "costs.h"
#include "formats/csv.h"
#include "formats/text_file.h"
#include "losses.h"
#include "optimizers.h"
#include "option.h"

static void run_both_passes(KnModule *layer, KnTensor *x, KnTensor *grad) {
    kn_backward_with(kn_forward(layer, kn_set_requires_grad(kn_detach(x), true)), grad);
}

static void measure_layer(const char *label, KnModule *layer, KnShape shape) {
    KnScope scope = kn_scope_open();
    KnTensor *x = kn_rand(shape), *grad = kn_detach(kn_forward(layer, x));
    MEASURE(label, run_both_passes(layer, x, grad));
    kn_scope_close(scope);
}

static void measure_conv1d(const char *label, KnShape x, int filters, int kernel, int stride) {
    KnConvNdOptions options = {.stride = {stride}, .padding = {kernel / 2}};
    measure_layer(label, kn_conv1d_new(x.size[1], filters, kernel, options, true), x);
}

static void measure_conv3d(const char *label, KnShape x, int filters, int stride, int groups) {
    KnConvNdOptions options = {
        .stride = {stride, stride, stride}, .padding = {1, 1, 1}, .groups = groups};
    measure_layer(label, kn_conv3d_new(x.size[1], filters, KN_SHAPE(3, 3, 3), options, true), x);
}

void measure_n_dimensions(void) {
    KnShape sound = KN_SHAPE(8, 32, 4096), video = KN_SHAPE(4, 16, 16, 32, 32);
    measure_conv1d("conv1d, text", KN_SHAPE(32, 64, 128), 64, 3, 1);
    measure_conv1d("conv1d, sound", sound, 64, 9, 4);
    measure_conv3d("conv3d, first layer", KN_SHAPE(32, 1, 6, 12, 12), 16, 1, 1);
    measure_conv3d("conv3d, video", video, 32, 1, 1);
    measure_conv3d("conv3d, stride 2", video, 32, 2, 1);
    measure_conv3d("conv3d, depthwise", video, 16, 1, 16);
    measure_conv3d("conv3d, deep layer", KN_SHAPE(8, 128, 4, 7, 7), 128, 1, 1);
    KnPoolNdOptions plain = {0};
    measure_layer("max_pool1d, sound", kn_max_poolnd_new(KN_SHAPE(4), plain), sound);
    measure_layer("max_pool3d, video", kn_max_poolnd_new(KN_SHAPE(2, 2, 2), plain), video);
    measure_layer("avg_pool3d, video", kn_avg_poolnd_new(KN_SHAPE(2, 2, 2), plain), video);
}

enum { BATCH = 32, HELD_OUT = 1000 };

typedef struct {
    KnTensor *x, *y;
} Examples;

// Draws `count` examples from the first four fifths of the data, or if `held_out` from the last.
typedef Examples Draw(const void *data, int64_t count, bool held_out);

static int64_t draw_below(int64_t end) {
    static int64_t drawn;
    return kn_random_below((KnRandom){.seed = kn_option_seed()}, drawn++, end);
}

static int64_t draw_place(int64_t count, bool held_out) {
    return held_out ? count * 4 / 5 + draw_below(count / 5) : draw_below(count * 4 / 5);
}

// Three layers with dilations of 1, 2 and 4 see 15 characters, and with no padding, none ahead.
enum { CHARACTERS = 128, SEEN = 15, PREDICTED = 50 };

static Examples draw_text(const void *data, int64_t count, bool held_out) {
    const KnArray *text = data;
    enum { LENGTH = SEEN + PREDICTED - 1 };
    Examples e = {kn_zeros(KN_SHAPE(count, CHARACTERS, LENGTH)),
                  kn_empty(KN_SHAPE(count, PREDICTED), KN_INT64, KN_CPU)};
    for (int64_t n = 0; n < count; n++) {
        const uint8_t *at = text->data;
        at += draw_place((int64_t)text->bytes - LENGTH, held_out);
        for (int64_t i = 0; i < LENGTH; i++)
            *(float *)kn_address(e.x, KN_INDEX(n, at[i], i)) = 1;
        for (int64_t i = 0; i < PREDICTED; i++)
            *(int64_t *)kn_address(e.y, KN_INDEX(n, i)) = at[SEEN + i];
    }
    return e;
}

static KnTensor *channels_last(KnTensor *x) {
    return kn_transpose(x, 1, 2);
}

static KnModule *text_model(void) {
    KnModule *embed = kn_conv1d_new(CHARACTERS, 32, 1, (KnConvNdOptions){0}, false);
    KnModule *near = kn_conv1d_new(32, 64, 3, (KnConvNdOptions){0}, true);
    KnModule *middle = kn_conv1d_new(64, 64, 3, (KnConvNdOptions){.dilation = {2}}, true);
    KnModule *far = kn_conv1d_new(64, 64, 3, (KnConvNdOptions){.dilation = {4}}, true);
    KnModule *head = kn_linear_new(64, CHARACTERS, true), *relu = kn_activation_new(kn_relu);
    return kn_sequential_new(KN_MODULES(embed, near, relu, middle, relu, far, relu,
                                        kn_activation_new(channels_last), head));
}

// A digit of 8 by 8 moves a pixel a frame, down, up, right or left, and wraps round at the edges.
// The class is the digit and the direction, so no single frame tells it.
enum { FRAMES = 4, SIDE = 12, DIRECTIONS = 4 };

static void film(float *video, const float *digit, int64_t direction) {
    static const int64_t DOWN[] = {1, SIDE - 1, 0, 0}, ACROSS[] = {0, 0, 1, SIDE - 1};
    int64_t top = draw_below(SIDE - 7), left = draw_below(SIDE - 7);
    for (int64_t t = 0; t < FRAMES; t++, top += DOWN[direction], left += ACROSS[direction])
        for (int i = 0; i < 64; i++)
            video[(t * SIDE + (top + i / 8) % SIDE) * SIDE + (left + i % 8) % SIDE] = digit[i] / 16;
}

static Examples draw_videos(const void *data, int64_t count, bool held_out) {
    const KnTable *digits = data;
    Examples e = {kn_zeros(KN_SHAPE(count, 1, FRAMES, SIDE, SIDE)),
                  kn_empty(KN_SHAPE(count), KN_INT64, KN_CPU)};
    for (int64_t n = 0; n < count; n++) {
        int64_t row = draw_place(digits->labels->shape.size[0], held_out);
        int64_t direction = draw_below(DIRECTIONS);
        film((float *)kn_data(e.x) + n * FRAMES * SIDE * SIDE,
             (const float *)digits->features->data + 64 * row, direction);
        ((int64_t *)kn_data(e.y))[n] =
            ((const int64_t *)digits->labels->data)[row] * DIRECTIONS + direction;
    }
    return e;
}

static KnModule *video_model(void) {
    KnConvNdOptions same_size = {.padding = {1, 1, 1}};
    KnModule *first = kn_conv3d_new(1, 16, KN_SHAPE(3, 3, 3), same_size, true);
    KnModule *second = kn_conv3d_new(16, 32, KN_SHAPE(3, 3, 3), same_size, true);
    KnModule *head = kn_linear_new((int64_t)32 * 3 * 3, (int64_t)10 * DIRECTIONS, true);
    KnModule *pool = kn_max_poolnd_new(KN_SHAPE(2, 2, 2), (KnPoolNdOptions){0});
    KnModule *relu = kn_activation_new(kn_relu);
    return kn_sequential_new(
        KN_MODULES(first, relu, pool, second, relu, pool, kn_flatten_new(), head));
}

// Returns the seconds that it took.
static double take_step(KnModule *model, KnOptimizer *optimizer, Examples batch) {
    double start = kn_now();
    kn_zero_grad(optimizer);
    kn_backward(kn_cross_entropy(kn_forward(model, batch.x), batch.y));
    kn_step(optimizer);
    return kn_now() - start;
}

static void train(const char *name, KnModule *model, Draw *draw, const void *data, int64_t steps) {
    KnOptimizer *optimizer = kn_adamw(kn_parameters(model), 1e-2, KN_ADAMW_DEFAULTS);
    double seconds = 0;
    for (int64_t step = 0; step < steps; step++) {
        KnScope scope = kn_scope_open();
        kn_apply_schedule(optimizer, (KnSchedule){0, steps, .min_factor = 0}, step);
        seconds += take_step(model, optimizer, draw(data, BATCH, false));
        kn_scope_close(scope);
    }
    Examples test = draw(data, HELD_OUT, true);
    KnTensor *scores = kn_forward(model, test.x);
    KnTensor *right = kn_cast(kn_compare(KN_EQ, kn_argmax(scores, -1, false), test.y), KN_FLOAT32);
    printf("%s: %.2f ms a step; held out, a loss of %.3f and %.1f%% right\n", name,
           1e3 * seconds / (double)steps, kn_item(kn_cross_entropy(scores, test.y)),
           100 * kn_item(kn_mean(right, KN_ALL_DIMS, false)));
}

int train_in_n_dimensions(int64_t steps) {
    kn_require(kn_option_stretch(), "STEPS",
               "it trains the stretch exercises' layers: add STRETCH=1 once you have written them");
    KnError error;
    KnArray *text = kn_read_text_file("datasets/tinyshakespeare.txt", 1 << 24, &error);
    KnTable *digits = kn_read_csv("datasets/digits.csv", (KnCsvOptions){0}, &error);
    kn_require(text && digits, "costs", "%s", error.message);
    kn_manual_seed(kn_option_seed());
    train("the next character", text_model(), draw_text, text, steps);
    train("moving digits", video_model(), draw_videos, digits, steps);
    return 0;
}
