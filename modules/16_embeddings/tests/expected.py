"""PyTorch's results for module 16."""

import torch
from torch.nn import functional
from torch_cases import add, differentiated, rand, save

for listed in [[2, 0], [[1, 1, 3], [0, 1, 3]], 2, []]:
    ids, weight = torch.tensor(listed, dtype=torch.int64), rand(4, 3)
    out = functional.embedding(ids, weight)
    add("embedding", ids=ids, weight=weight, **differentiated(out, weight=weight))

ids, weight = torch.tensor([[2, 0, 2]]), rand(4, 2)
out = functional.linear(functional.embedding(ids, weight), weight)
add("tying", ids=ids, weight=weight, **differentiated(out, weight=weight))

x, weight, positions = rand(2, 2, 3), rand(4, 3), torch.tensor([[2, 3], [0, 2]])
out = x + functional.embedding(positions, weight)
add("learned", x=x, weight=weight, positions=positions, **differentiated(out, x=x, weight=weight))


def turns(positions, width, theta):
    """e^(i angle), for each position and each pair."""
    return torch.exp(1j * positions[..., None] * theta ** (-torch.arange(0, width, 2) / width))


for listed, shape, theta in [
    ([0, 1, 2], (3, 4), 10000),
    ([7, -3], (2, 2, 2, 6), 50),
    ([[8191], [8192]], (2, 1, 16), 100000),
]:
    positions, x = torch.tensor(listed), rand(*shape)
    turn = turns(positions, shape[-1], theta)
    out = torch.cat([turn.imag, turn.real], -1)
    add("sinusoids", positions=positions, width=shape[-1], theta=theta, out=out)
    pairs = torch.complex(*x.chunk(2, -1)) * turn
    out = torch.cat([pairs.real, pairs.imag], -1)
    add("rotary", x=x, positions=positions, theta=theta, **differentiated(out, x=x))

save(__file__)
