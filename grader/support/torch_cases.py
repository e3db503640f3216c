"""Writes a module's expected.json from PyTorch. `make expected` runs each tests/expected.py.

    x = rand(2, 3)
    add("softmax", x=x, dim=1, **differentiated(torch.softmax(x, 1), x=x))
    save(__file__)

Inputs are float64 values that float32 holds exactly, so both sides start from the same numbers.
"""

import json
import math
from pathlib import Path
from typing import TypeAlias

import torch

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)

_cases: dict[str, list[Json]] = {}


def rand(*shape: int, low: float = -2.0, high: float = 2.0) -> torch.Tensor:
    """Uniform values in steps of 1/64, as a leaf that requires a gradient."""
    steps = torch.randint(math.ceil(low * 64), math.floor(high * 64) + 1, shape)
    return (steps / 64).requires_grad_()


def differentiated(out: torch.Tensor, **inputs: torch.Tensor | None) -> dict[str, torch.Tensor]:
    """The fields `out`, a drawn gradient `upstream` for it, and `grad_NAME` for each input."""
    upstream = rand(*out.shape).detach()
    present = {name: tensor for name, tensor in inputs.items() if tensor is not None}
    grads = torch.autograd.grad(out, list(present.values()), upstream)
    named = {f"grad_{name}": grad for name, grad in zip(present, grads, strict=True)}
    return {"out": out, "upstream": upstream, **named}


def _encode(value: object) -> Json:
    if isinstance(value, torch.Tensor):
        dtype = "float32" if value.is_floating_point() else str(value.dtype).removeprefix("torch.")
        data = _encode(value.flatten().tolist())
        return {"dtype": dtype, "shape": _encode(value.shape), "data": data}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if math.isfinite(value) else str(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    raise TypeError(f"cannot store a {type(value).__name__}")


def add(key: str, /, **fields: object) -> None:
    """Adds one case under `key`. Put the simplest first: it is the one that a student sees."""
    _cases.setdefault(key, []).append({name: _encode(value) for name, value in fields.items()})


def save(script: str) -> None:
    """Writes expected.json beside `script`, one case a line."""
    groups = [
        f'"{key}": [\n' + ",\n".join(json.dumps(c, separators=(",", ":")) for c in cases) + "\n]"
        for key, cases in _cases.items()
    ]
    Path(script).with_name("expected.json").write_text("{\n" + ",\n".join(groups) + "\n}\n")
