"""Kindling's RMS norm as a PyTorch op, with autograd, on PyTorch's own memory.

y = rms_norm(x, weight)   # like torch.nn.functional.rms_norm over the last dimension
"""

import ctypes
import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

POINTERS = ("x", "weight", "rstd", "out", "grad", "grad_weight")


class Call(ctypes.Structure):
    """The struct in bridge.c."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in POINTERS),
        ("rows", ctypes.c_int64),
        ("n", ctypes.c_int64),
        ("eps", ctypes.c_float),
        ("cuda", ctypes.c_bool),
    ]


# PyDLL keeps Python's lock during a call, because Kindling's GPU takes one thread at a time.
bridge = ctypes.PyDLL(str(Path(__file__).resolve().with_name("bridge.so")))
bridge.rms_norm.restype = ctypes.c_char_p
bridge.gpu_stream.restype = ctypes.c_void_p


def run(call: Call) -> None:
    if failure := bridge.rms_norm(ctypes.byref(call)):
        raise RuntimeError(f"kindling: {failure.decode()}")


@functools.cache
def kindlings_stream() -> torch.cuda.Stream:
    if not (address := bridge.gpu_stream()):
        raise RuntimeError("kindling: the library has no GPU; install it here with DEVICE=cuda")
    return torch.cuda.get_stream_from_external(address, 0)


def launch(eps: float = 0, **tensors: Tensor) -> None:
    x = tensors["x"]
    tensors = {name: t.contiguous() for name, t in tensors.items()}  # copies only if it must
    addresses = {name: t.data_ptr() for name, t in tensors.items()}
    call = Call(**addresses, rows=x.shape[:-1].numel(), n=x.shape[-1], eps=eps, cuda=x.is_cuda)
    if not x.is_cuda:
        return run(call)
    # Kindling's stream starts after PyTorch's work so far, and PyTorch's goes on after Kindling's.
    with torch.cuda.device(x.device):
        ours, theirs = kindlings_stream(), torch.cuda.current_stream()
        ours.wait_stream(theirs)
        run(call)
        theirs.wait_stream(ours)


def require(name: str, t: Tensor, shape: tuple[int, ...], device: torch.device) -> None:
    if t.dtype != torch.float32:
        raise TypeError(f"rms_norm: {name} is {t.dtype}, expected torch.float32")
    if t.shape != shape:
        raise ValueError(f"rms_norm: {name} has shape {tuple(t.shape)}, expected {tuple(shape)}")
    if t.device != device:
        raise ValueError(f"rms_norm: {name} is on {t.device}, but x is on {device}")


def require_inputs(x: Tensor, weight: Tensor) -> None:
    """Kernels trust their arguments, so all is checked before an address goes to one."""
    if x.dim() == 0 or x.shape[-1] == 0:
        raise ValueError(f"rms_norm: x has shape {tuple(x.shape)}, expected (..., n) with n >= 1")
    if x.is_cuda and x.device.index != 0:
        raise ValueError(f"rms_norm: x is on {x.device}, and Kindling uses only cuda:0")
    require("x", x, x.shape, x.device)
    require("weight", weight, x.shape[-1:], x.device)


# These two check and allocate. That is also all that torch.compile needs in order to trace the ops.
def forward_outputs(x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    require_inputs(x, weight)
    if not eps > 0:
        raise ValueError(f"rms_norm: eps is {eps}, expected more than 0")
    return x.new_empty(x.shape), x.new_empty(x.shape[:-1])


def backward_outputs(
    grad: Tensor, x: Tensor, weight: Tensor, rstd: Tensor
) -> tuple[Tensor, Tensor]:
    require_inputs(x, weight)
    require("grad", grad, x.shape, x.device)
    require("rstd", rstd, x.shape[:-1], x.device)
    return x.new_empty(x.shape), weight.new_empty(weight.shape)


@torch.library.custom_op("kindling::rms_norm", mutates_args=(), device_types=("cpu", "cuda"))
def forward(x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    out, rstd = forward_outputs(x, weight, eps)
    launch(eps, x=x, weight=weight, rstd=rstd, out=out)
    return out, rstd


@torch.library.custom_op("kindling::rms_norm_grad", mutates_args=(), device_types=("cpu", "cuda"))
def backward(grad: Tensor, x: Tensor, weight: Tensor, rstd: Tensor) -> tuple[Tensor, Tensor]:
    grad_x, grad_weight = backward_outputs(grad, x, weight, rstd)
    launch(x=x, weight=weight, rstd=rstd, out=grad_x, grad=grad, grad_weight=grad_weight)
    return grad_x, grad_weight


def save(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(inputs[0], inputs[1], output[1])
    ctx.mark_non_differentiable(output[1])


def rule(ctx: Any, grad: Tensor, _grad_rstd: Tensor) -> tuple[Tensor | None, ...]:
    return *backward(grad, *ctx.saved_tensors), None


forward.register_fake(forward_outputs)
backward.register_fake(backward_outputs)
forward.register_autograd(rule, setup_context=save)


def rms_norm(x: Tensor, weight: Tensor, eps: float = torch.finfo(torch.float32).eps) -> Tensor:
    """x is (..., n) and weight is (n), both float32, on the CPU or on cuda:0."""
    out: Tensor = forward(x, weight, eps)[0]
    return out
