"""PyTorch's time and error on the linear layers that `make costs MODULE=12` measures."""

import timeit
from functools import partial

import torch
from torch.nn.functional import linear

SIZES = [(32, 32, 32), (768, 128, 512), (16, 768, 3072), (512, 768, 3072), (2048, 2048, 2048)]


def measure(label: str, x: torch.Tensor, weight: torch.Tensor, exact: torch.Tensor) -> None:
    error = (linear(x, weight)[0] - exact).norm() / exact.norm()
    number = 1 + 10**8 // (len(x) * weight.numel() + 10**6)
    best = min(timeit.repeat(partial(linear, x, weight), number=number, repeat=7)) / number
    print(f"  {label:<28} {best * 1e6:10.1f} µs   error {error:.1e}")


def compare(rows: int, inputs: int, outputs: int) -> None:
    print(f"{rows} rows, {inputs} to {outputs}")
    x, weight = torch.randn(rows, inputs), torch.randn(outputs, inputs)
    exact = linear(x[0].double(), weight.double())
    for precision in ("highest", "medium"):
        torch.set_float32_matmul_precision(precision)
        measure(f"float32 tensors, {precision}", x, weight, exact)
    measure("bfloat16 tensors", x.bfloat16(), weight.bfloat16(), exact)


for size in SIZES:
    compare(*size)
