#include "conv.h"

static int or_one(int setting) {
    return setting == 0 ? 1 : setting;
}

static KnAxis conv_axis(int64_t in, int64_t kernel, int stride, int padding, int dilation) {
    KnAxis axis = {in, kernel, or_one(stride), padding, .dilation = or_one(dilation)};
    axis.out = kn_window_positions("conv2d", axis);
    return axis;
}

static void check_groups(const char *op, int64_t in_channels, int64_t out_channels, int groups) {
    kn_require(groups >= 1 && in_channels % groups == 0 && out_channels % groups == 0, op,
               "cannot cut %lld input and %lld output channels into %d groups",
               (long long)in_channels, (long long)out_channels, groups);
}

KnConvGeometry kn_conv_geometry(KnShape x, KnShape weight, KnConvOptions options) {
    int groups = or_one(options.groups);
    kn_require(x.ndim == 4 && weight.ndim == 4 && kn_numel(weight) > 0 &&
                   x.size[1] == weight.size[1] * groups,
               "conv2d",
               "x is %s and the weight is %s, expected (N, C, H, W) and (F, C / %d, height, width)",
               kn_shape_text(x).text, kn_shape_text(weight).text, groups);
    check_groups("conv2d", x.size[1], weight.size[0], groups);
    KnPair stride = options.stride, padding = options.padding, dilation = options.dilation;
    KnWindow window = {
        conv_axis(x.size[2], weight.size[2], stride.height, padding.height, dilation.height),
        conv_axis(x.size[3], weight.size[3], stride.width, padding.width, dilation.width)};
    return (KnConvGeometry){x.size[0], x.size[1], weight.size[0], groups, window};
}

KnTensor *kn_conv2d(KnTensor *x, KnTensor *weight, KnTensor *bias, KnConvOptions options) {
    KnConvGeometry geometry = kn_conv_geometry(x->shape, weight->shape, options);
    kn_require_dtype("conv2d", "x", x->dtype, KN_FLOAT32);
    kn_require_dtype("conv2d", "the weight", weight->dtype, KN_FLOAT32);
    if (bias) {
        kn_require_dtype("conv2d", "the bias", bias->dtype, KN_FLOAT32);
        kn_require_shape("conv2d", "the bias", bias->shape, KN_SHAPE(geometry.out_channels));
    }
    KnScope scope = kn_scope_open();
    KnTensor *images = kn_raw_contiguous(x), *filters = kn_raw_contiguous(weight);
    KnTensor *out = kn_empty(KN_SHAPE(geometry.batch, geometry.out_channels,
                                      geometry.window.height.out, geometry.window.width.out),
                             KN_FLOAT32, x->device);
    kn_launch_conv2d(out, images, filters, bias ? kn_raw_contiguous(bias) : NULL, geometry);
    KnTensors saved =
        KN_TENSORS(kn_needs_grad(weight) ? images : NULL, kn_needs_grad(x) ? filters : NULL);
    kn_record(out, (KnRecord){"conv2d", kn_conv2d_backward, .inputs = KN_TENSORS(x, weight, bias),
                              .saved = saved, .args = KN_ARGS(geometry)});
    return kn_scope_return(scope, out);
}

void kn_conv2d_backward(const KnNode *node, KnTensor *grad, KnTensor **grads) {
    const KnConvGeometry *geometry = node->args;
    KnTensor *upstream = kn_raw_contiguous(grad);
    for (int i = 0; i < 3; i++)
        if (kn_input_needs_grad(node, i))
            grads[i] = kn_empty(node->inputs[i].shape, KN_FLOAT32, grad->device);
    if (grads[0])
        kn_launch_conv2d_grad_input(grads[0], upstream, kn_saved(node, 1), *geometry);
    if (grads[1] || grads[2])
        kn_launch_conv2d_grad_weight(grads[1], grads[2], upstream, kn_saved(node, 0), *geometry);
}

static KnTensor *conv2d_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)extras;
    return kn_conv2d(x, kn_get_parameter(self, "weight"), kn_dict_get(self->parameters, "bias"),
                     ((KnConvLayer *)self)->options);
}

static KnTensor *uniform_within(float bound, KnShape shape) {
    return kn_init_uniform(kn_empty(shape, KN_FLOAT32, KN_CPU), -bound, bound);
}

KnModule *kn_conv2d_new(int64_t in_channels, int64_t out_channels, KnPair kernel,
                        KnConvOptions options, bool bias) {
    kn_require(in_channels >= 1 && out_channels >= 1 && kernel.height >= 1 && kernel.width >= 1,
               "conv2d_new",
               "got %lld to %lld channels and a kernel of %d by %d, expected 1 or more",
               (long long)in_channels, (long long)out_channels, kernel.height, kernel.width);
    int groups = or_one(options.groups);
    check_groups("conv2d_new", in_channels, out_channels, groups);
    KnScope scope = kn_scope_open();
    KnConvLayer *layer = kn_module_new(sizeof *layer, "Conv2d", conv2d_forward, NULL);
    layer->options = options;
    KnShape shape = KN_SHAPE(out_channels, in_channels / groups, kernel.height, kernel.width);
    float bound = 1 / sqrtf((float)kn_fan(shape, KN_FAN_IN));
    kn_register_parameter(&layer->module, "weight", uniform_within(bound, shape));
    if (bias)
        kn_register_parameter(&layer->module, "bias",
                              uniform_within(bound, KN_SHAPE(out_channels)));
    return kn_scope_return(scope, layer);
}
