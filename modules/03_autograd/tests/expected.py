"""PyTorch's values and gradients for module 03."""

import torch
from torch_cases import add, differentiated, rand, save


def leaf(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


for shape, to in [((2, 3), (3,)), ((2, 3), (2, 1)), ((2, 3, 2), (1, 2)), ((3,), ())]:
    grad = rand(*shape)
    add("unbroadcast", grad=grad, shape=to, out=grad.sum_to_size(to))

for name, op in [("add", torch.add), ("sub", torch.sub), ("mul", torch.mul), ("div", torch.div)]:
    for a_shape, b_shape in [((3,), (3,)), ((2, 3), (3,)), ((2, 1), (1, 3)), ((), (2, 2))]:
        a, b = rand(*a_shape), rand(*b_shape, low=0.5)
        add(name, a=a, b=b, **differentiated(op(a, b), a=a, b=b))

for name, op in [("exp", torch.exp), ("log", torch.log), ("sqrt", torch.sqrt)]:
    x = rand(2, 3, low=0.25, high=4)
    add(name, x=x, **differentiated(op(x), x=x))

for values, exponent in [([-2, 0, 3], 2), ([-2, 0, 3], 3), ([0.5, 4], -0.5), ([0, 2], 1), ([0], 0)]:
    x = leaf(values)
    add("pow", x=x, exponent=exponent, **differentiated(x**exponent, x=x))

condition, a, b = rand(2, 3) > 0, rand(3), rand(2, 1)
out = torch.where(condition, a, b)
add("where", condition=condition, a=a, b=b, **differentiated(out, a=a, b=b))

for a, b in [(rand(2, 3), rand(3)), (leaf([[1, 2], [3, 2]]), leaf([2]))]:
    add("maximum", a=a, b=b, **differentiated(torch.maximum(a, b), a=a, b=b))

for name, op in [("sum", torch.sum), ("mean", torch.mean), ("amax", torch.amax)]:
    for dims, keepdim in [((1,), False), ((0, -1), False), ((-2,), True), (None, False)]:
        x = rand(2, 3, 2).round().detach().requires_grad_()
        out = op(x, dims or (0, 1, 2), keepdim)
        add(name, x=x, dims=dims, keepdim=keepdim, **differentiated(out, x=x))

for a_shape, b_shape in [
    ((2, 3), (3, 2)),
    ((3,), (3,)),
    ((3,), (3, 2)),
    ((2, 3), (3,)),
    ((2, 2, 3), (3, 1)),
    ((2,), (3, 2, 2)),
    ((3, 2, 2), (2,)),
    ((2, 1, 1, 2), (3, 2, 2)),
    ((2, 0), (0, 3)),
]:
    a, b = rand(*a_shape), rand(*b_shape)
    add("matmul", a=a, b=b, **differentiated(a @ b, a=a, b=b))

x = rand(2, 1, 3)
add("expand", x=x, shape=(2, 2, 2, 3), **differentiated(x.expand(2, 2, 2, 3), x=x))
add("permute", x=x, dims=(2, 0, 1), **differentiated(x.permute(2, 0, 1), x=x))

for start, end, step in [(1, 4, 1), (-4, 9, 2), (3, 1, 1)]:
    x = rand(2, 5)
    add("slice", x=x, start=start, end=end, step=step, **differentiated(x[:, start:end:step], x=x))

a, b = rand(2, 1), rand(2, 3)
add("cat", a=a, b=b, **differentiated(torch.cat([a, b, a], -1), a=a, b=b))

x, index = rand(3, 3), torch.tensor([[2, 2, 0, 2], [1, 0, 1, 1]])
add("gather", x=x, index=index, **differentiated(x.gather(1, index), x=x))

save(__file__)
