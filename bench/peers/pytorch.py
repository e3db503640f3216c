"""PyTorch as a worker (bench/worker.h), for the training workloads and the ops."""

import gc
import os
import re
import statistics
import time
from collections.abc import Callable
from itertools import repeat

import ops
import torch
import training
from protocol import Turn, Variant, Workload, serve
from safetensors.torch import load_file


class Peer:
    def __init__(self) -> None:
        blas = re.search(r"BLAS_INFO=(\w+)", torch.__config__.show())
        library = blas[1] if blas else "no BLAS"
        self.blas = {"open": "OpenBLAS", "mkl": "MKL"}.get(library, library)
        self.calls: list[Callable[[], object]] = []
        self.forward_only = False

    def load(self, work: Workload) -> list[Variant]:
        self.calls.clear()
        self.forward_only = work["kind"] == "op" and not work.get("backward")
        # Copies, since a tensor in a mapped file is not aligned as PyTorch's own are.
        device = "cuda" if work.get("cuda") else "cpu"
        saved = {name: t.to(device, copy=True) for name, t in load_file(work["file"]).items()}
        library = torch.cuda.get_device_name() if work.get("cuda") else self.blas
        found = list((ops.variants if work["kind"] == "op" else training.variants)(work, saved))
        for variant, call in found:
            variant["name"] = f"PyTorch {torch.__version__} ({library}) {variant['name']}"
            self.calls.append(call)
        return [variant for variant, _ in found]

    def time(self, turn: Turn) -> float:
        call = self.calls[turn["variant"]]
        gc.disable()  # as timeit does
        with torch.inference_mode(self.forward_only):
            seconds_for(call, turn["warmup"])
            samples = [seconds_for(call, turn["calls"]) for _ in range(turn["samples"])]
        gc.enable()
        return statistics.median(samples) / turn["calls"]


def seconds_for(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in repeat(None, count):
        call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


if __name__ == "__main__":
    # Adam's averages decay into subnormal floats, which are slow on some CPUs. This comes first, so
    # that the threads inherit it.
    torch.set_flush_denormal(True)
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    peer = Peer()
    serve(peer.load, peer.time)
