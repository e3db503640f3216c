"""PyTorch's results for module 02."""

from math import inf, nan

import torch
from torch_cases import add, rand, save

for a, b in [((3,), (2, 1)), ((), ()), ((5, 1, 4), (3, 1)), ((1,), (0,)), ((2, 0), (3, 1, 1))]:
    add("broadcast", a=a, b=b, out=torch.broadcast_shapes(a, b))

# An op's number is its place in the header's enum.
x = torch.tensor([2.0, 0.0, -1.0, inf, nan])
for op, scalar, out in [
    (0, 0, x.exp()),
    (1, 0, x.log()),
    (2, 0, x.sqrt()),
    (3, 3, x**3),
    (3, -0.5, x**-0.5),
    (3, 0, x**0),
    (4, 1.5, x + 1.5),
    (5, 0, x * 0),
]:
    add("map", op=op, x=x, scalar=scalar, out=out)

x, y = torch.tensor([[0.0], [-inf], [3.0]]), torch.tensor([-2.0, 0.0, inf, nan])
for op, out in enumerate([x + y, x - y, x * y, x / y, x.maximum(y)]):
    add("zip", op=op, a=x, b=y, out=out)

edges = torch.tensor([[0.0], [inf], [nan]])
for x, y in [(rand(3), rand(2, 1)), (edges, edges.T)]:
    less = x < y
    add("masks", a=x, b=y, out_eq=x == y, out_lt=less, out_gt=x > y, out_where=x.where(less, y))

x = torch.tensor([-2.5, -0.5, 0.0, 1.75])
add("cast", x=x, out=x.to(torch.int8))
add("cast", x=x > 0, out=(x > 0).double())
x = torch.tensor([nan, inf, 0.0])
add("cast", x=x, out=x.bool())

for x, dims, keepdim in [
    (rand(2, 3), (0,), False),
    (rand(2, 3, 2), (-1, 0), True),
    (rand(2, 2), None, True),
    (rand(), None, False),
    (rand(0, 3), (1,), False),
    (torch.tensor([[inf, 1.0], [inf, -inf], [nan, 1.0]]), (1,), False),
]:
    every = tuple(range(x.ndim)) if dims is None else dims
    total, largest = x.sum(every, keepdim), x.amax(every, keepdim)
    add("reduce", x=x, dims=dims, keepdim=keepdim, out_sum=total, out_max=largest)
x = rand(0, 3)
add("reduce", x=x, dims=(0,), keepdim=False, out_sum=x.sum(0))

for x, dim, keepdim in [
    (rand(2, 3), -1, False),
    (rand(2, 3, 2), 1, True),
    (rand(2, 1).expand(2, 3), 1, False),
    (rand(0, 3), 1, False),
    (torch.tensor([[-inf, -inf, -inf], [inf, nan, nan], [1.0, inf, inf]]), 1, False),
]:
    add("argmax", x=x, dim=dim, keepdim=keepdim, out=x.argmax(dim, keepdim))

for x, y, dim in [
    (rand(2, 1), rand(2, 2), 1),
    (rand(2, 2, 2), rand(2, 1, 2), -2),
    (rand(0, 2), rand(1, 2), 0),
]:
    add("cat", a=x, b=y, dim=dim, out=torch.cat([x, y], dim))

for shape, dim, index_shape in [
    ((2, 3), 1, (2, 1)),
    ((2, 3), 0, (3, 2)),
    ((2, 3, 2), 1, (1, 4, 2)),
]:
    x, index = rand(*shape), torch.randint(shape[dim], index_shape)
    source = rand(*index_shape)
    out = x.scatter_add(dim, index, source)
    add("gather", x=x, dim=dim, index=index, out_gather=x.gather(dim, index))
    add("scatter", before=x, dim=dim, index=index, source=source, out=out)

x = rand(2, 3, 2)
for dim, picks in [(1, [2, 0, 2]), (-1, [1]), (0, [])]:
    index = torch.tensor(picks, dtype=torch.int64)
    add("gather", x=x, dim=dim, index=index, out_index_select=x.index_select(dim, index))

x, y, before = rand(2, 3), rand(3, 4), rand(2, 4)
add("matmul", a=x, b=y, before=before, accumulate=False, out=x @ y)
x, y, before = rand(2, 3, 2), rand(2, 2, 2), rand(2, 3, 2)
add("matmul", a=x, b=y, before=before, accumulate=True, out=before.baddbmm(x, y))

for left, right in [
    ((2, 3), (3, 2)),
    ((3,), (2, 3, 2)),
    ((2, 2, 3), (3,)),
    ((1, 3), (3,)),
    ((2,), (1, 2, 1)),
    ((2, 1, 1, 2), (3, 2, 2)),
    ((0,), (0,)),
    ((0, 2, 3), (3, 2)),
]:
    x, y = rand(*left), rand(*right)
    add("batched", a=x, b=y, out=x @ y)

save(__file__)
