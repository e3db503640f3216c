#include "residual.h"

static KnTensor *through(KnModule *block, const char *child, KnTensor *x, KnExtras extras) {
    return kn_forward_with(kn_get_submodule(block, child), x, extras);
}

// The graph does not keep the first batch norm's result, so this scope is the last to hold it.
static KnTensor *main_path(KnModule *self, KnTensor *x, KnExtras extras) {
    KnScope scope = kn_scope_open();
    KnTensor *y = kn_relu(through(self, "bn1", through(self, "conv1", x, extras), extras));
    return kn_scope_return(scope, through(self, "bn2", through(self, "conv2", y, extras), extras));
}

// Likewise the two terms are gone before the last ReLU needs room.
static KnTensor *block_forward(KnModule *self, KnTensor *x, KnExtras extras) {
    KnScope scope = kn_scope_open();
    KnTensor *y = main_path(self, x, extras);
    KnModule *downsample = kn_dict_get(self->children, "downsample");
    KnTensor *shortcut = downsample ? kn_forward_with(downsample, x, extras) : x;
    return kn_relu(kn_scope_return(scope, kn_add(y, shortcut)));
}

// Padded to keep the image's size at stride 1. The batch norm that follows would cancel a bias.
static KnModule *square_conv(int64_t in_channels, int64_t out_channels, int size, int stride) {
    KnConvOptions options = {.stride = KN_SQUARE(stride), .padding = KN_SQUARE(size / 2)};
    return kn_conv2d_new(in_channels, out_channels, KN_SQUARE(size), options, false);
}

KnModule *kn_basic_block_new(int64_t in_channels, int64_t out_channels, int stride) {
    kn_require(stride >= 1, "basic_block_new", "the stride is %d, expected 1 or more", stride);
    KnScope scope = kn_scope_open();
    KnNormOptions defaults = {0};
    KnModule *block = kn_module_new(sizeof *block, "BasicBlock", block_forward, NULL);
    kn_register_module(block, "conv1", square_conv(in_channels, out_channels, 3, stride));
    kn_register_module(block, "bn1", kn_batch_norm_new(out_channels, defaults));
    kn_register_module(block, "conv2", square_conv(out_channels, out_channels, 3, 1));
    kn_register_module(block, "bn2", kn_batch_norm_new(out_channels, defaults));
    if (stride != 1 || in_channels != out_channels) {
        KnModules projection = KN_MODULES(square_conv(in_channels, out_channels, 1, stride),
                                          kn_batch_norm_new(out_channels, defaults));
        kn_register_module(block, "downsample", kn_sequential_new(projection));
    }
    return kn_scope_return(scope, block);
}
