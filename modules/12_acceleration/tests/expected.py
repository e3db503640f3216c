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


def between_bfloat16s(*shape: int) -> torch.Tensor:
    """Float32 values that need rounding, and are never a tie."""
    bits = (rand(*shape).detach() * 1.37).float().view(torch.int32)
    return (bits | 1).view(torch.float32)


def rounded(t: torch.Tensor) -> torch.Tensor:
    return t.bfloat16().double()


x = between_bfloat16s(4) * torch.tensor([1, 2**-100, 2**20, 2**120], dtype=torch.float32)
add("bfloat16", x=x, out=rounded(x))

for m, n, k in [(1, 1, 2), (2, 3, 5), (7, 2, 4)]:
    a, b = between_bfloat16s(m, k), between_bfloat16s(k, n)
    add("bf16_gemm", a=a, b=b, out=rounded(a) @ rounded(b))

save(__file__)
