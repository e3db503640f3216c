"""PyTorch's results for module 10."""

import math

import torch
from torch import nn
from torch.nn import functional
from torch_cases import add, differentiated, rand, save

for x_shape, filters, kernel, stride, padding, dilation, groups, has_bias in [
    ((1, 1, 3, 3), 1, (2, 2), (1, 1), (0, 0), (1, 1), 1, True),
    ((2, 2, 3, 4), 3, (3, 3), (1, 1), (1, 1), (1, 1), 1, True),
    ((1, 2, 5, 6), 2, (2, 3), (2, 1), (0, 2), (1, 1), 1, False),
    ((1, 1, 5, 7), 2, (3, 2), (1, 3), (2, 1), (2, 3), 1, True),
    ((2, 4, 3, 3), 6, (2, 1), (1, 2), (1, 0), (1, 1), 2, True),
    ((2, 3, 3, 4), 3, (2, 2), (2, 2), (1, 1), (1, 2), 3, False),
    ((2, 3, 2, 3), 2, (1, 1), (1, 1), (0, 0), (1, 1), 1, True),
    ((1, 1, 1, 2), 1, (3, 1), (1, 2), (2, 3), (2, 1), 1, True),
    ((0, 2, 3, 3), 2, (2, 2), (1, 1), (0, 0), (1, 1), 1, True),
]:
    settings = {"stride": stride, "padding": padding, "dilation": dilation}
    inputs = {
        "x": rand(*x_shape),
        "weight": rand(filters, x_shape[1] // groups, *kernel),
        "bias": rand(filters) if has_bias else None,
    }
    out = functional.conv2d(*inputs.values(), **settings, groups=groups)
    add("conv", **settings, groups=groups, **inputs, **differentiated(out, **inputs))

for x_shape, kernel, stride, padding, dilation in [
    ((1, 3, 3), (2, 2), (1, 1), (1, 0), (1, 1)),
    ((2, 4, 5), (2, 3), (2, 1), (1, 2), (1, 2)),
]:
    settings = {"stride": stride, "padding": padding, "dilation": dilation}
    x = rand(*x_shape)
    out = functional.unfold(x, kernel, **settings)
    add("unfold", kernel=kernel, **settings, x=x, **differentiated(out, x=x))

ties = [
    [1, 1, -math.inf, -math.inf],
    [1, 0, -math.inf, -math.inf],
    [math.nan, 5, 2, 3],
    [math.nan, 7, 3, 3],
]
for x, kernel, stride, padding in [
    (rand(1, 1, 4, 4), (2, 2), (2, 2), (0, 0)),
    (rand(2, 2, 5, 4), (3, 2), (2, 1), (1, 0)),
    (rand(1, 2, 3, 7), (1, 3), (2, 4), (0, 1)),
    (torch.tensor([[ties]], requires_grad=True), (2, 2), (2, 2), (0, 0)),
    (torch.tensor([[ties]], requires_grad=True), (2, 2), (1, 1), (1, 1)),
    (rand(0, 1, 2, 2), (2, 2), (2, 2), (0, 0)),
]:
    settings = {"stride": stride, "padding": padding}
    for key, pool in [("max_pool", functional.max_pool2d), ("avg_pool", functional.avg_pool2d)]:
        if key == "max_pool" or x.isfinite().all():
            out = pool(x, kernel, **settings)
            add(key, kernel=kernel, **settings, x=x, **differentiated(out, x=x))

for x_shape, training, has_weight, has_bias, momentum, eps in [
    ((3, 2), True, True, True, 0.1, 1e-5),
    ((2, 3, 2, 2), True, True, True, 0.25, 0.5),
    ((2, 3, 2, 2), False, True, True, 0.1, 0.5),
    ((1, 2, 5), True, False, True, 1.0, 1e-5),
    ((2, 2, 2, 1, 3), True, True, False, 0.0, 1e-5),
    ((1, 2), False, False, False, 0.1, 1e-5),
]:
    channels = x_shape[1]
    inputs = {
        "x": rand(*x_shape),
        "weight": rand(channels) if has_weight else None,
        "bias": rand(channels) if has_bias else None,
    }
    before = {"running_mean": rand(channels), "running_var": rand(channels, low=0.5)}
    mean, var = (t.detach().clone() for t in before.values())
    settings = {"training": training, "momentum": momentum, "eps": eps}
    out = functional.batch_norm(
        inputs["x"], mean, var, inputs["weight"], inputs["bias"], **settings
    )
    results = {"out_running_mean": mean, "out_running_var": var, **differentiated(out, **inputs)}
    add("batch_norm", **settings, **inputs, **before, **results)

norm = nn.BatchNorm2d(2)
batches = {name: rand(2, 2, 1, 3) for name in ["first", "second", "x"]}
norm(batches["first"])
norm(batches["second"])
state = {f"out_{name}": t for name, t in norm.named_buffers()}
add("batch_layer", **batches, **state, out=norm.eval()(batches["x"]))


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = None
        if stride != 1 or inputs != outputs:
            projection = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(outputs))

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + (x if self.downsample is None else self.downsample(x))).relu()


for channels, outputs, stride in [(1, 1, 1), (1, 2, 2)]:
    block = BasicBlock(channels, outputs, stride)
    values = {name: rand(*p.shape) for name, p in block.named_parameters()}
    block.load_state_dict(values, strict=False)
    inputs = {"x": rand(2, channels, 3, 4), **dict(block.named_parameters())}
    add(
        "block",
        in_channels=channels,
        filters=outputs,
        stride=stride,
        out_names=", ".join(block.state_dict()),
        **inputs,
        **differentiated(block(inputs["x"]), **inputs),
    )

for x_shape, filters, kernel, stride, padding, dilation, groups, has_bias in [
    ((2, 2, 5), 3, (3,), (1,), (1,), (1,), 1, True),
    ((1, 4, 7), 2, (2,), (2,), (3,), (3,), 2, False),
    ((1, 2, 3, 4), 2, (2, 3), (2, 1), (0, 2), (1, 2), 1, True),
    ((1, 1, 3, 2, 2), 1, (2, 1, 2), (1, 1, 1), (0, 0, 0), (1, 1, 1), 1, False),
    ((2, 2, 3, 2, 3), 2, (3, 2, 2), (1, 1, 1), (1, 0, 1), (1, 1, 1), 1, True),
    ((3, 2, 4, 3, 2), 4, (2, 2, 1), (3, 1, 2), (2, 0, 1), (3, 2, 1), 2, True),
    ((0, 1, 2, 2, 2), 2, (2, 1, 1), (1, 1, 1), (0, 0, 0), (1, 1, 1), 1, True),
]:
    settings = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    inputs = {
        "x": rand(*x_shape),
        "weight": rand(filters, x_shape[1] // groups, *kernel),
        "bias": rand(filters) if has_bias else None,
    }
    out = getattr(functional, f"conv{len(kernel)}d")(*inputs.values(), **settings)
    add("conv_nd", **settings, **inputs, **differentiated(out, **inputs))

tied_frames = torch.tensor([[[ties, ties[::-1]]]]).transpose(3, 4).contiguous().requires_grad_()
for x, kernel, stride, padding in [
    (rand(2, 2, 7), (3,), (2,), (1,)),
    (rand(1, 2, 3, 4), (2, 3), (1, 2), (0, 1)),
    (rand(1, 2, 4, 2, 4), (2, 2, 2), (2, 2, 2), (0, 0, 0)),
    (rand(2, 1, 4, 3, 3), (3, 1, 2), (2, 2, 1), (1, 0, 1)),
    (tied_frames, (2, 2, 2), (1, 1, 2), (1, 1, 0)),
]:
    settings = {"stride": stride, "padding": padding}
    for key in ["max_pool", "avg_pool"] if x.isfinite().all() else ["max_pool"]:
        out = getattr(functional, f"{key}{len(kernel)}d")(x, kernel, **settings)
        add(f"{key}_nd", kernel=kernel, **settings, x=x, **differentiated(out, x=x))

save(__file__)
