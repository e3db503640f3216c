"""PyTorch's results for module 05."""

from unittest import mock

import torch
from torch import nn
from torch.nn import functional
from torch_cases import add, differentiated, rand, save


def names(named):
    return ", ".join(name for name, _ in named)


def model_with_sharing():
    """The same as model_with_sharing in tree_test.c."""
    model, block = nn.Module(), nn.Module()
    block.norm = nn.Module()
    block.norm.register_buffer("steps", torch.tensor(0))
    block.norm.weight = nn.Parameter(rand())
    block.gain = nn.Parameter(rand())
    model.embed = nn.Embedding(1, 1)
    model.blocks = nn.ModuleList([block, block])
    model.head = nn.Linear(1, 1)
    model.head.weight = model.embed.weight
    model.register_buffer("mask", torch.tensor(True))
    return model


model = model_with_sharing()
add(
    "names",
    out_paths=names(model.named_modules(remove_duplicate=False)),
    out_modules=names(model.named_modules()),
    out_parameters=names(model.named_parameters()),
    out_buffers=names(model.named_buffers()),
    out_state=names(model.state_dict().items()),
)


def variance(function, shape, **settings):
    """The variance of the distribution that an initialiser asks PyTorch to draw from."""
    method = function.split("_")[1] + "_"
    with mock.patch.object(torch.Tensor, method) as draw:
        getattr(nn.init, function + "_")(torch.empty(shape), **settings)
    first, second = draw.call_args.args
    return (second - first) ** 2 / 12 if method == "uniform_" else second**2


for bell in ["normal", "uniform"]:
    shape = (24, 4, 3, 4)
    function = f"kaiming_{bell}"
    for slope, mode in [(0, "fan_in"), (3, "fan_out")]:
        out = variance(function, shape, a=slope, mode=mode)
        add("scaled", function=function, shape=shape, slope=slope, mode=mode, out_variance=out)
    function = f"xavier_{bell}"
    out = variance(function, shape, gain=3)
    add("scaled", function=function, shape=shape, gain=3, out_variance=out)

for x_shape, outputs, has_bias in [
    ((2, 3), 2, True),
    ((3,), 2, True),
    ((2, 3, 2), 4, False),
    ((0, 3), 2, True),
    ((2, 2, 0), 3, True),
    ((2, 1, 3), 0, True),
]:
    inputs = {
        "x": rand(*x_shape),
        "weight": rand(outputs, x_shape[-1]),
        "bias": rand(outputs) if has_bias else None,
    }
    add("linear", **inputs, **differentiated(functional.linear(*inputs.values()), **inputs))

for centred, x_shape, has_weight, has_bias, eps in [
    (True, (2, 3), True, True, 1e-5),
    (False, (2, 3), True, False, 1e-5),
    (True, (2, 2, 5), False, True, 0.5),
    (False, (4,), False, False, 0.5),
    (True, (0, 3), True, True, 1e-5),
]:
    row = x_shape[-1:]
    x = rand(*x_shape)
    weight = rand(*row) if has_weight else None
    bias = rand(*row) if has_bias else None
    if centred:
        out = functional.layer_norm(x, row, weight, bias, eps)
    else:
        out = functional.rms_norm(x, row, weight, eps)
    inputs = {"x": x, "weight": weight, "bias": bias}
    add("norm", centred=centred, eps=eps, **inputs, **differentiated(out, **inputs))

network = nn.Sequential(
    nn.Flatten(), nn.Linear(4, 3), nn.LayerNorm(3), nn.Tanh(), nn.Dropout(), nn.Linear(3, 2, False)
).eval()
network.load_state_dict({name: rand(*p.shape) for name, p in network.named_parameters()})
inputs = {"x": rand(2, 2, 2), **dict(network.named_parameters())}
add(
    "network",
    out_names=names(network.named_parameters()),
    **inputs,
    **differentiated(network(inputs["x"]), **inputs),
)

save(__file__)
