"""Times the op beside PyTorch's own: python timing.py [cpu | cuda]"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from kindling_ops import rms_norm
from torch import Tensor

Norm = Callable[[Tensor, Tensor], Tensor]
ROUNDS, CALLS = 9, 10
SHAPES = {
    "cpu": [(16, 768), (1024, 768), (4096, 768)],
    "cuda": [(1024, 768), (65536, 768), (32768, 4096)],
}


def pytorchs(x: Tensor, weight: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight)


def milliseconds(norm: Norm, x: Tensor, weight: Tensor, grad: Tensor | None) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        y = norm(x, weight)
        if grad is not None:
            torch.autograd.grad(y, (x, weight), grad)
    if x.is_cuda:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / CALLS * 1000


def compare(x: Tensor, weight: Tensor, grad: Tensor | None) -> str:
    """The two take turns, and the median leaves out the first round's warming up."""
    rounds = [
        [milliseconds(f, x, weight, grad) for f in (rms_norm, pytorchs)] for _ in range(ROUNDS)
    ]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    return f"{ours:.3f} ms against {theirs:.3f} ms ({theirs / ours:.2f}x)"


if __name__ == "__main__":
    device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    if device not in SHAPES:
        sys.exit(__doc__)
    for shape in SHAPES[device]:
        x = torch.randn(shape, device=device, requires_grad=True)
        weight = torch.randn(shape[-1], device=device, requires_grad=True)
        print(shape, "forward", compare(x, weight, None), end="; ")
        print("with backward", compare(x, weight, torch.randn_like(x)))
