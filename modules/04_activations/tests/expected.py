"""PyTorch's results for module 04."""

import math
from functools import partial

import torch
from torch.nn import functional
from torch_cases import add, differentiated, rand, save

activations = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}
for name, f in activations.items():
    extremes = torch.tensor([-1e4, -100, 0, 100, 1e4], requires_grad=True)
    for x in [rand(4), rand(2, 3, low=-6, high=6), rand(), rand(0, 2), extremes]:
        add(name, x=x, **differentiated(f(x), x=x))

for name, f in {"softmax": torch.softmax, "log_softmax": torch.log_softmax}.items():
    for shape, dim in [((3,), 0), ((2, 3), -1), ((2, 3), 0), ((2, 3, 2), 1), ((2, 1), 1)]:
        x = rand(*shape)
        add(name, x=x, dim=dim, **differentiated(f(x, dim), x=x))
    for dim in [0, 1]:
        x = rand(2, 0)
        add(name, x=x, dim=dim, **differentiated(f(x, dim), x=x))
    for rows in [
        [[1e4, 1e4 - 1, -1e4], [0, -math.inf, 1]],
        [[-math.inf, -math.inf], [1, math.nan], [math.inf, 0], [0, 1]],
    ]:
        x = torch.tensor(rows, requires_grad=True)
        add(name, x=x, dim=1, **differentiated(f(x, 1), x=x))

save(__file__)
