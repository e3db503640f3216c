"""The peers' end of the conversation that bench/worker.h describes."""

import json
import socket
from collections.abc import Callable
from typing import NotRequired, TypedDict


class Input(TypedDict):
    shape: list[int]
    constant: NotRequired[bool]


class Workload(TypedDict, total=False):
    """A row of workloads.json, or one that catalogue.c made. Each kind has only its own keys."""

    kind: str
    file: str
    cuda: bool
    # Training
    model: str
    lr: float
    widths: list[int]
    layers: int
    heads: int
    kv_heads: int
    hidden: int
    width: int
    context: int
    vocabulary: int
    eager_only: bool
    bfloat16: bool
    # Ops
    op: str
    inputs: list[Input]
    images: bool
    strided: bool
    backward: bool
    dropout: float
    # Published models
    folder: str
    tokens: int
    prompt: bool
    weights: str


class Variant(TypedDict):
    name: str
    check: NotRequired[list[float]]
    tensor_bytes: NotRequired[int]


class Turn(TypedDict):
    variant: int
    warmup: int
    samples: int
    calls: int


def serve(load: Callable[[Workload], list[Variant]], time: Callable[[Turn], float]) -> None:
    """Answers requests until the driver hangs up."""
    with socket.socket(fileno=0) as line:
        for text in line.makefile():
            request = json.loads(text)
            reply = load(request["load"]) if "load" in request else [time(request)]
            line.sendall(json.dumps(reply, allow_nan=False).encode())
