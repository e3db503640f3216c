#include "conv_nd.h"

static int or_one(int setting) {
    return setting == 0 ? 1 : setting;
}

static bool shapes_fit(KnShape x, KnShape weight, int groups) {
    return x.ndim > 2 && x.ndim <= 2 + KN_MAX_AXES && weight.ndim == x.ndim &&
           kn_numel(weight) > 0 && x.size[1] == weight.size[1] * groups &&
           weight.size[0] % groups == 0;
}

KnWindowNd kn_conv_window(const char *op, KnShape x, KnShape weight, KnConvNdOptions options) {
    int groups = or_one(options.groups);
    kn_require(shapes_fit(x, weight, groups), op,
               "x is %s and the weight is %s, expected (N, C, ...) and (F, C / %d, ...), with the "
               "same 1 to %d axes and F a multiple of the groups",
               kn_shape_text(x).text, kn_shape_text(weight).text, groups, KN_MAX_AXES);
    kn_require(options.chunk >= 0, op, "the chunk is %d, expected 0 or more", options.chunk);
    KnWindowNd window = {.count = x.ndim - 2};
    for (int a = 0; a < window.count; a++) {
        window.axis[a] = (KnAxis){x.size[2 + a], weight.size[2 + a], or_one(options.stride[a]),
                                  options.padding[a], .dilation = or_one(options.dilation[a])};
        window.axis[a].out = kn_window_positions(op, window.axis[a]);
    }
    for (int a = window.count; a < KN_MAX_AXES; a++)
        kn_require(!options.stride[a] && !options.padding[a] && !options.dilation[a], op,
                   "an option has %d entries, but x is %s", a + 1, kn_shape_text(x).text);
    return window;
}

// The options of the last two of `count` axes. A lone axis is the width.
static KnConvOptions plane_options(KnConvNdOptions options, int count) {
    int w = count - 1, h = count > 1 ? count - 2 : count; // after the last axis stand zeros
    return (KnConvOptions){.stride = {options.stride[h], options.stride[w]},
                           .padding = {options.padding[h], options.padding[w]},
                           .dilation = {options.dilation[h], options.dilation[w]},
                           .groups = options.groups};
}

// A sequence is an image of one row.
static KnTensor *convolve_rows(KnTensor *x, KnTensor *weight, KnTensor *bias,
                               KnConvOptions options) {
    KnTensor *rows = kn_conv2d(kn_unsqueeze(x, 2), kn_unsqueeze(weight, 2), bias, options);
    const int64_t *size = rows->shape.size;
    return kn_reshape(rows, KN_SHAPE(size[0], size[1], size[3]));
}

// What both passes know of a convolution with outer axes.
typedef struct {
    KnWindowNd outer;
    KnConvOptions plane;
    KnShape filters; // the weight as (F, C / groups × outer taps, height, width)
    int64_t chunk;
} Plan;

// Each launch packs the weight again, so a chunk should dwarf it. Past that, it had better be small
// enough to be in the cache still when the kernel reads it.
static int64_t choose_chunk(KnShape x, KnShape weight, KnWindowNd outer) {
    x.size[0] = 1;
    return 1 + ((1 << 19) + 8 * kn_numel(weight)) / (kn_numel(x) * kn_count_taps(outer));
}

static Plan plan_of(KnShape x, KnShape weight, KnWindowNd window, KnConvNdOptions options) {
    Plan plan = {.outer = window, .plane = plane_options(options, window.count)};
    plan.outer.count -= 2;
    plan.filters = KN_SHAPE(weight.size[0], weight.size[1] * kn_count_taps(plan.outer),
                            weight.size[weight.ndim - 2], weight.size[weight.ndim - 1]);
    plan.chunk = options.chunk ? options.chunk : choose_chunk(x, weight, plan.outer);
    return plan;
}

// One block of memory, as each side wants to see it. `channels...` is F, or C and the outer taps.
typedef struct {
    KnTensor *view;  // (n, channels..., outer positions..., H, W)
    KnTensor *batch; // (n × outer positions, channels, H, W), which is contiguous
} Stack;

static Stack stack_new(KnShape shape, int outer_axes, KnDevice device) {
    int middle = shape.ndim - 3; // the dimensions between n and H, which are rotated
    KnShape stored = shape;
    KnDims places = {.count = shape.ndim};
    for (int d = 0; d < shape.ndim; d++) {
        places.at[d] = d >= 1 && d <= middle ? 1 + (d - 1 + outer_axes) % middle : d;
        stored.size[places.at[d]] = shape.size[d];
    }
    KnTensor *block = kn_empty(stored, KN_FLOAT32, device);
    stored.ndim = 1 + outer_axes;
    KnShape flat = KN_SHAPE(kn_numel(stored), -1, shape.size[middle + 1], shape.size[middle + 2]);
    return (Stack){kn_raw_permute(block, places), kn_raw_reshape(block, flat)};
}

// Room for the columns of x, or for their gradient.
static Stack columns_new(const KnTensor *x, KnWindowNd outer) {
    KnShape shape = KN_SHAPE(x->shape.size[0], x->shape.size[1], kn_count_taps(outer));
    for (int a = 0; a < x->shape.ndim - 2; a++)
        shape.size[shape.ndim++] = a < outer.count ? outer.axis[a].out : x->shape.size[2 + a];
    return stack_new(shape, outer.count, x->device);
}

static KnTensor *unfolded(const KnTensor *x, KnWindowNd outer) {
    Stack columns = columns_new(x, outer);
    kn_unfold(columns.view, x, outer);
    return columns.batch;
}

static KnTensor *chunk_of(const KnTensor *t, int64_t first, const Plan *plan) {
    return kn_raw_slice(t, 0, first, first + plan->chunk, 1);
}

static void convolve_chunk(KnTensor *out, const KnTensor *x, const KnTensor *filters,
                           const KnTensor *bias, const Plan *plan) {
    KnTensor *columns = unfolded(x, plan->outer);
    Stack result = stack_new(out->shape, plan->outer.count, out->device);
    kn_launch_conv2d(result.batch, columns, filters, bias,
                     kn_conv_geometry(columns->shape, plan->filters, plan->plane));
    kn_launch_copy(out, result.view);
}

static KnTensor *convolve_stacks(KnTensor *x, KnTensor *weight, KnTensor *bias, KnWindowNd window,
                                 Plan plan) {
    KnShape shape = KN_SHAPE(x->shape.size[0], weight->shape.size[0]);
    for (int a = 0; a < window.count; a++)
        shape.size[shape.ndim++] = window.axis[a].out;
    KnTensor *out = kn_empty(shape, KN_FLOAT32, x->device);
    KnTensor *filters = kn_raw_reshape(kn_raw_contiguous(weight), plan.filters);
    KnTensor *shifts = bias ? kn_raw_contiguous(bias) : NULL;
    for (int64_t n = 0; n < shape.size[0]; n += plan.chunk) {
        KnScope scope = kn_scope_open();
        convolve_chunk(chunk_of(out, n, &plan), chunk_of(x, n, &plan), filters, shifts, &plan);
        kn_scope_close(scope);
    }
    KnTensors saved =
        KN_TENSORS(kn_needs_grad(weight) ? x : NULL, kn_needs_grad(x) ? filters : NULL);
    return kn_record(out, (KnRecord){"convnd", kn_convnd_backward, KN_TENSORS(x, weight, bias),
                                     .saved = saved, .args = KN_ARGS(plan)});
}

static KnTensor *convolve(const char *op, KnTensor *x, KnTensor *weight, KnTensor *bias,
                          KnConvNdOptions options) {
    KnWindowNd window = kn_conv_window(op, x->shape, weight->shape, options);
    kn_require_dtype(op, "x", x->dtype, KN_FLOAT32);
    kn_require_dtype(op, "the weight", weight->dtype, KN_FLOAT32);
    if (bias) {
        kn_require_dtype(op, "the bias", bias->dtype, KN_FLOAT32);
        kn_require_shape(op, "the bias", bias->shape, KN_SHAPE(weight->shape.size[0]));
    }
    if (window.count == 2)
        return kn_conv2d(x, weight, bias, plane_options(options, 2));
    KnScope scope = kn_scope_open();
    if (window.count == 1)
        return kn_scope_return(scope, convolve_rows(x, weight, bias, plane_options(options, 1)));
    Plan plan = plan_of(x->shape, weight->shape, window, options);
    return kn_scope_return(scope, convolve_stacks(x, weight, bias, window, plan));
}

KnTensor *kn_convnd(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options) {
    return convolve("convnd", x, weight, bias, options);
}

// `grad` is a Stack's batch, and `grad_x` starts as zeros.
static void add_input_gradient(KnTensor *grad_x, const KnTensor *grad, const KnTensor *filters,
                               const Plan *plan) {
    KnScope scope = kn_scope_open();
    Stack columns = columns_new(grad_x, plan->outer);
    KnConvGeometry geometry = kn_conv_geometry(columns.batch->shape, plan->filters, plan->plane);
    kn_launch_conv2d_grad_input(columns.batch, grad, filters, geometry);
    kn_fold(grad_x, columns.view, plan->outer);
    kn_scope_close(scope);
}

// The kernel overwrites its result, so each chunk's share is made apart and then added.
static void add_weight_gradient(KnTensor *grad_weight, const KnTensor *grad, const KnTensor *x,
                                const Plan *plan) {
    KnTensor *columns = unfolded(x, plan->outer);
    KnTensor *total = kn_raw_reshape(grad_weight, plan->filters), *share = kn_empty_like(total);
    kn_launch_conv2d_grad_weight(share, NULL, grad, columns,
                                 kn_conv_geometry(columns->shape, plan->filters, plan->plane));
    kn_launch_zip(KN_ADD, total, total, share);
}

static void add_bias_gradient(KnTensor *grad_bias, const KnTensor *grad) {
    KnTensor *share = kn_raw_reduce(KN_SUM, grad, KN_DIMS(0, 2, 3), false);
    kn_launch_zip(KN_ADD, grad_bias, grad_bias, share);
}

void kn_convnd_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const Plan *plan = node->args;
    for (int i = 0; i < 3; i++)
        if (kn_input_needs_grad(node, i))
            grads[i] = kn_full(node->inputs[i].shape, 0, KN_FLOAT32, grad->device);
    for (int64_t n = 0; n < grad->shape.size[0]; n += plan->chunk) {
        KnScope scope = kn_scope_open();
        KnTensor *part = chunk_of(grad, n, plan);
        Stack upstream = stack_new(part->shape, plan->outer.count, grad->device);
        kn_launch_copy(upstream.view, part);
        if (grads[2])
            add_bias_gradient(grads[2], upstream.batch);
        if (grads[0])
            add_input_gradient(chunk_of(grads[0], n, plan), upstream.batch, kn_saved(node, 1),
                               plan);
        if (grads[1])
            add_weight_gradient(grads[1], upstream.batch, chunk_of(kn_saved(node, 0), n, plan),
                                plan);
        kn_scope_close(scope);
    }
}

KnTensor *kn_conv1d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options) {
    kn_require(x->shape.ndim == 3, "conv1d", "x has shape %s, expected (N, C, L)",
               kn_shape_text(x->shape).text);
    return convolve("conv1d", x, weight, bias, options);
}

KnTensor *kn_conv3d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvNdOptions options) {
    kn_require(x->shape.ndim == 5, "conv3d", "x has shape %s, expected (N, C, D, H, W)",
               kn_shape_text(x->shape).text);
    return convolve("conv3d", x, weight, bias, options);
}

static KnTensor *conv_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    return convolve(self->type, x, kn_get_parameter(self, "weight"),
                    kn_dict_get(self->parameters, "bias"), ((KnConvNdLayer *)self)->options);
}

static KnShape weight_shape(const char *type, int64_t in_channels, int64_t out_channels,
                            KnShape kernel, int groups) {
    KnShape shape = KN_SHAPE(out_channels, in_channels / groups);
    for (int a = 0; a < kernel.ndim; a++)
        shape.size[shape.ndim++] = kernel.size[a];
    bool fits = groups > 0 && in_channels % groups == 0 && out_channels % groups == 0;
    for (int d = 0; d < shape.ndim; d++)
        fits = fits && shape.size[d] >= 1;
    kn_require(fits, type,
               "got %lld to %lld channels in %d groups and a kernel of %s, expected sizes of 1 or "
               "more, and groups that divide the channels",
               (long long)in_channels, (long long)out_channels, groups, kn_shape_text(kernel).text);
    return shape;
}

static KnModule *conv_new(const char *type, int64_t in_channels, int64_t out_channels,
                          KnShape kernel, KnConvNdOptions options, bool bias) {
    KnShape shape = weight_shape(type, in_channels, out_channels, kernel, or_one(options.groups));
    KnScope scope = kn_scope_open();
    KnConvNdLayer *layer = kn_module_new(sizeof *layer, type, conv_forward, NULL);
    layer->options = options;
    float bound = 1 / sqrtf((float)kn_fan(shape, KN_FAN_IN));
    kn_register_parameter(&layer->module, "weight",
                          kn_init_uniform(kn_zeros(shape), -bound, bound));
    if (bias)
        kn_register_parameter(&layer->module, "bias",
                              kn_init_uniform(kn_zeros(KN_SHAPE(out_channels)), -bound, bound));
    return kn_scope_return(scope, layer);
}

KnModule *kn_conv1d_new(int64_t in_channels, int64_t out_channels, int64_t kernel,
                        KnConvNdOptions options, bool bias) {
    return conv_new("Conv1d", in_channels, out_channels, KN_SHAPE(kernel), options, bias);
}

KnModule *kn_conv3d_new(int64_t in_channels, int64_t out_channels, KnShape kernel,
                        KnConvNdOptions options, bool bias) {
    kn_require(kernel.ndim == 3, "Conv3d", "the kernel is %s, expected three sizes",
               kn_shape_text(kernel).text);
    return conv_new("Conv3d", in_channels, out_channels, kernel, options, bias);
}
