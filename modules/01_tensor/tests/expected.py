"""PyTorch's results for module 01."""

import torch
from torch_cases import add, save


def counting(*shape):
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float64).reshape(shape)


for shape in [(4,), (2, 3), (2, 1, 3), (2, 0, 3), (3, 4, 5, 2), ()]:
    add("strides", shape=shape, out=torch.empty(shape).stride())

for shape, dims in [((2, 3), (1, 0)), ((2, 3, 4), (2, 0, 1)), ((2, 1, 3, 2), (-1, 1, 0, -2))]:
    t = counting(*shape)
    add("permute", t=t, dims=dims, out=t.permute(dims))

t = counting(2, 5)
for start, end, step in [(1, 4, 1), (0, 5, 3), (-3, -1, 1), (-9, 9, 2), (4, 2, 1), (5, 9, 1)]:
    add("slice", t=t, dim=-1, start=start, end=end, step=step, out=t[:, start:end:step])

t = counting(2, 3, 2)
for dim, index in [(0, 1), (1, -1), (-1, 0)]:
    add("select", t=t, dim=dim, index=index, out=t.select(dim, index))

for shape, to in [((3, 1), (3, 2)), ((3,), (2, 3)), ((2, 1), (2, -1, 3)), ((1,), (0,)), ((), (2,))]:
    t = counting(*shape)
    add("expand", t=t, shape=to, out=t.expand(to))

for shape, to in [((2, 3), (3, 2)), ((2, 3, 2), (-1, 4)), ((1, 1), ()), ((0, 3), (3, -1))]:
    t = counting(*shape)
    add("reshape", t=t, shape=to, out=t.reshape(to))

save(__file__)
