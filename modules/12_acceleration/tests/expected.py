"""PyTorch's results for module 12. The other kernels are checked against their plain twins."""

import torch
from torch_cases import add, rand, save

for batch, m, n, k in [((), 2, 3, 2), ((), 7, 1, 9), ((), 1, 17, 3), ((2,), 2, 2, 3)]:
    a, b = rand(*batch, m, k), rand(*batch, k, n)
    add("matmul", a=a, b=b, out=a @ b)

for shape, dim in [((2, 3), 1), ((2, 3), 0), ((17,), 0)]:
    x = rand(*shape, low=-9, high=9)
    add("softmax", x=x, dim=dim, take_log=False, out=torch.softmax(x, dim))
    add("softmax", x=x, dim=dim, take_log=True, out=torch.log_softmax(x, dim))

save(__file__)
