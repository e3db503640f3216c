#include "windows.h"

static const char *const CHILDREN[] = {"conv1", "bn1", "conv2", "bn2", "downsample"};

static KnTensor *add_mask(KnModule *self, KnTensor *x, KnExtras extras) {
    (void)self;
    hint("extras-dropped");
    expect(extras.mask, "a child did not get the block's extras");
    hint(NULL);
    return kn_add(x, extras.mask);
}

EXAMPLE(residual, "there is a projection just when the shortcut would not fit") {
    expect_text(kn_basic_block_new(2, 2, 1)->type, "BasicBlock");
    hint("when-to-project");
    expect_int(kn_basic_block_new(2, 2, 1)->children->count, 4);
    expect_int(kn_basic_block_new(2, 3, 1)->children->count, 5);
    expect_int(kn_basic_block_new(2, 2, 2)->children->count, 5);
    hint(NULL);
    const KnDict *children = kn_basic_block_new(2, 3, 2)->children;
    for (int i = 0; i < 5; i++) {
        expect_text(children->entries[i].name, CHILDREN[i]);
        expect(kn_references(children->entries[i].value) == 1,
               "%s has an owner besides the block: was it made in a scope of its own?",
               CHILDREN[i]);
    }
}

EXAMPLE(residual, "every child gets the extras, and the second ReLU comes after the sum") {
    KnModule *block = kn_basic_block_new(1, 1, 1);
    KnTensor *x = shown("x", image(1, 4, -5, 1, 3, 10));
    KnExtras extras = {.mask = scalar(-1)};
    given("each child is replaced by one that subtracts 1");
    for (int i = 0; i < 4; i++)
        kn_register_module(block, CHILDREN[i],
                           kn_module_new(sizeof *block, "Less", add_mask, NULL));
    suspect("relu-before-shortcut", image(1, 4, -5, 1, 3, 16));
    KnTensor *out = kn_forward_with(block, x, extras);
    expect_tensor(out, image(1, 4, 0, 0, 2, 16));
    given("and now it gets such a child as \"downsample\" too");
    kn_register_module(block, "downsample", kn_get_submodule(block, "bn1"));
    out = kn_forward_with(block, x, extras);
    expect_tensor(out, image(1, 4, 0, 0, 1, 15));
}

EXAMPLE(residual, "an argument below 1 fails") {
    expect_failure(kn_basic_block_new(0, 1, 1), "");
    expect_failure(kn_basic_block_new(1, 0, 1), "");
    expect_failure(kn_basic_block_new(1, 1, 0), "");
}

// Puts the case's leaves in place of the block's own parameters.
static void load_torch_parameters(KnModule *block) {
    const KnDict *parameters = kn_named_parameters(block);
    for (int i = 0; i < parameters->count; i++) {
        const char *path = parameters->entries[i].name, *name = strrchr(path, '.') + 1;
        KnModule *layer =
            kn_get_submodule(block, kn_scope_format("%.*s", (int)(name - path - 1), path));
        KnTensor *value = torch_leaf(path);
        expect_shape(((KnTensor *)parameters->entries[i].value)->shape, value->shape);
        kn_register_parameter(layer, name, value);
    }
}

TORCH(residual, "block", "the state dict, values and gradients match PyTorch") {
    KnModule *block =
        kn_basic_block_new(torch_int("in_channels"), torch_int("filters"), torch_int("stride"));
    expect_text(state_names(block), torch_text("out_names"));
    load_torch_parameters(kn_to(block, test_device()));
    expect_torch_gradients(kn_forward(block, torch_leaf("x")));
}

SEEDED(residual, "with bn2's weight at zero, only the shortcut is left") {
    int64_t channels = draw_int(1, 2), width = draw_int(1, 4);
    int stride = case_number() % 4 == 3 ? draw_int(2, 3) : 1;
    given("kn_basic_block_new(%d, %d, %d), in evaluation", (int)channels, (int)channels, stride);
    KnModule *block = kn_eval(kn_to(kn_basic_block_new(channels, channels, stride), test_device()));
    kn_launch_fill(kn_get_parameter(block, "bn2.weight"), 0);
    KnTensor *x = drawn_strided("x", KN_SHAPE(1, channels, 2, width)), *out = kn_forward(block, x);
    expect_shape(out->shape, KN_SHAPE(1, channels, 1 / stride + 1, (width - 1) / stride + 1));
    if (stride == 1)
        expect_tensor(emit("out", out), kn_relu(x));
    else
        expect_tensor(out, kn_relu(kn_forward(kn_get_submodule(block, "downsample"), x)));
}
