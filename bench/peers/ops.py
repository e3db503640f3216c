"""PyTorch's call for each op of ops.json. bench/op_table.c has Kindling's."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from protocol import Variant, Workload
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


def rotary(x: Tensor, waves: Tensor) -> Tensor:
    (a, b), (sin, cos) = x.chunk(2, -1), waves.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def attend(*by_token: Tensor, dropout: float = 0) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in by_token)
    out = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=True)
    return out.transpose(1, 2)


# The ops differ in how many tensors they take.
OPS: dict[str, Callable[..., Tensor]] = {
    "add": torch.add,
    "add_scalar": lambda x: x.add(1.5),
    "amax": lambda x: x.amax(1),
    "argmax": lambda x: x.argmax(1),
    "attend": attend,
    "attention": partial(F.scaled_dot_product_attention, is_causal=True),
    "avg_pool2d": lambda x: F.avg_pool2d(x, 2),
    "batch_norm": lambda x, w, b: torch.batch_norm(x, w, b, None, None, True, 0.1, 1e-5, False),
    "bce_with_logits": F.binary_cross_entropy_with_logits,
    "cast": Tensor.float,
    "cat": lambda a, b: torch.cat((a, b), 1),
    "clone": torch.clone,
    "compare": torch.lt,
    "contiguous": Tensor.contiguous,
    "conv2d": partial(F.conv2d, padding=1),
    "cross_entropy": F.cross_entropy,
    "div": torch.div,
    "dropout": lambda x: torch.dropout(x, 0.1, True),
    "embedding": F.embedding,
    "exp": torch.exp,
    "expand": lambda x: x.expand(2, -1, -1),
    "flash_attention": partial(F.scaled_dot_product_attention, is_causal=True),
    "gather": lambda x, index: x.gather(1, index),
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "global_avg_pool2d": lambda x: x.mean((2, 3), True),
    "index_select": lambda x, index: x.index_select(0, index),
    "kl_div": partial(F.kl_div, reduction="batchmean"),
    "layer_norm": lambda x, w, b: torch.layer_norm(x, w.shape, w, b, 1e-5),
    "linear": F.linear,
    "log": torch.log,
    "log_softmax": lambda x: x.log_softmax(1),
    "matmul": torch.matmul,
    "max_pool2d": lambda x: torch.max_pool2d(x, 2),
    "maximum": torch.maximum,
    "mean": lambda x: x.mean(1),
    "mse_loss": F.mse_loss,
    "mul": torch.mul,
    "mul_scalar": lambda x: x.mul(1.5),
    "neg": torch.neg,
    "permute": lambda x: x.permute(2, 0, 1),
    "pow": lambda x: x.pow(1.7),
    "relu": torch.relu,
    "reshape": lambda x: x.reshape(-1),
    "rms_norm": lambda x, w: torch.rms_norm(x, w.shape, w, 1e-5),
    "rotary": rotary,
    "select": lambda x: x.select(0, 1),
    "sigmoid": torch.sigmoid,
    "silu": F.silu,
    "slice": lambda x: x[:, 1::2],
    "softmax": lambda x: x.softmax(1),
    "softmax_columns": lambda x: x.softmax(0),
    "sqrt": torch.sqrt,
    "square": torch.square,
    "sub": torch.sub,
    "sum": torch.sum,
    "sum_columns": lambda x: x.sum(0),
    "sum_rows": lambda x: x.sum(1),
    "tanh": torch.tanh,
    "transpose": lambda x: x.transpose(0, 1),
    "unsqueeze": lambda x: x.unsqueeze(1),
    "where": torch.where,
}


def fingerprint(t: Tensor) -> float:
    """As in bench/ops.c."""
    weights = 1 + torch.arange(t.numel(), device=t.device) % 7
    return float((t.detach().flatten().double().abs() * weights).mean())


def variant_of(
    name: str, work: Workload, tensors: dict[str, Tensor]
) -> tuple[Variant, Callable[[], object]]:
    inputs = [tensors[str(i)].detach() for i in range(len(work["inputs"]))]
    options = {"dropout": work["dropout"]} if "dropout" in work else {}
    forward = partial(OPS[work["op"]], *inputs, **options)
    check = [fingerprint(forward())]
    if not work.get("backward"):
        return Variant(name=name, check=check), forward
    leaves = [
        x.requires_grad_()
        for x, described in zip(inputs, work["inputs"], strict=True)
        if x.is_floating_point() and not described.get("constant")
    ]
    grad = tensors["grad"]

    def both() -> None:
        for leaf in leaves:
            leaf.grad = None
        torch.autograd.backward(forward(), grad)

    both()
    check += [fingerprint(leaf.grad) for leaf in leaves if leaf.grad is not None]
    return Variant(name=name, check=check), both


BACKENDS = {"FlashAttention-2": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}


def graph_of(
    backend: str, work: Workload, tensors: dict[str, Tensor]
) -> tuple[Variant, Callable[[], object]]:
    """Attention on a GPU, as a CUDA graph. The check is also the warm-up that a capture needs."""
    narrow = {name: t.bfloat16() for name, t in tensors.items()}
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with sdpa_kernel(BACKENDS[backend]), torch.cuda.stream(stream):
        variant, call = variant_of(backend, work, narrow)
        with torch.cuda.graph(graph, stream=stream):
            call()

    def replay(_inputs: object = narrow) -> None:  # a graph does not keep its inputs alive
        graph.replay()

    return variant, replay


def variants(
    work: Workload, saved: dict[str, Tensor]
) -> Iterator[tuple[Variant, Callable[[], object]]]:
    if work.get("cuda"):
        yield from (graph_of(backend, work, saved) for backend in BACKENDS)
        return
    if work.get("strided"):
        saved["0"] = saved["0"].mT.contiguous().mT
    yield variant_of("eager", work, saved)
    if work.get("images") and not work.get("strided"):
        layout = torch.channels_last
        moved = {k: t.to(memory_format=layout) if t.ndim == 4 else t for k, t in saved.items()}
        yield variant_of("eager, channels last", work, moved)
