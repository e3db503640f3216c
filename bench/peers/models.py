"""The training workloads' models, under the names that Kindling gives their parameters."""

from itertools import pairwise

import torch
from protocol import Workload
from torch import Tensor, nn
from torch.nn import functional as F


def mlp(work: Workload) -> nn.Module:
    layers = [layer for a, b in pairwise(work["widths"]) for layer in (nn.Linear(a, b), relu())]
    return nn.Sequential(*layers[:-1])


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def cnn(work: Workload) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), relu(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), relu(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    )


class Layer(nn.Module):  # type: ignore[misc, unused-ignore]
    """The one class that extends torch, which `make lint` checks without installing it."""


class BasicBlock(Layer):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        self.downsample = nn.Sequential()
        if stride != 1 or before != after:
            self.downsample.append(nn.Conv2d(before, after, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(after))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


def resnet(work: Workload) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), relu()),
        *(BasicBlock(16, 16, 1), BasicBlock(16, 32, 2), BasicBlock(32, 64, 2)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )


class Attention(Layer):
    """One projection makes the queries, keys and values, which is faster than three."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv_proj = nn.Linear(width, 3 * width)
        self.o_proj = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.qkv_proj(x).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        out: Tensor = self.o_proj(y.transpose(1, 2).flatten(2))
        return out


class Block(Layer):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential()
        self.mlp.add_module("up", nn.Linear(width, 4 * width))
        self.mlp.add_module("gelu", nn.GELU("tanh"))
        self.mlp.add_module("down", nn.Linear(4 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        x = x + self.mlp(self.mlp_norm(x))
        return x


class Gpt(Layer):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        width = work["width"]
        self.tokens = nn.Embedding(work["vocabulary"], width)
        self.positions = nn.Embedding(work["context"], width)
        self.blocks = nn.Sequential(*(Block(width, work["heads"]) for _ in range(work["layers"])))
        self.norm = nn.LayerNorm(width)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.blocks(self.tokens(ids) + self.positions.weight)
        return F.linear(self.norm(x), self.tokens.weight)


class RotaryAttention(Layer):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        width = work["width"]
        self.size = width // work["heads"]
        self.counts = [work["heads"], work["kv_heads"], work["kv_heads"]]
        self.qkv_proj = nn.Linear(width, sum(self.counts) * self.size, bias=False)
        self.o_proj = nn.Linear(width, width, bias=False)
        frequencies = 10000 ** -(torch.arange(0, self.size, 2) / self.size)
        angles = torch.outer(torch.arange(work["context"]), frequencies)
        self.register_buffer("waves", torch.stack([angles.sin(), angles.cos()]), persistent=False)

    def turned(self, x: Tensor) -> Tensor:
        (a, b), (sine, cosine) = x.chunk(2, -1), self.get_buffer("waves")
        return torch.cat([a * cosine - b * sine, a * sine + b * cosine], -1).to(x.dtype)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv_proj(x).unflatten(-1, (-1, self.size)).transpose(1, 2)
        q, k, v = heads.split(self.counts, 1)
        q, k = self.turned(q), self.turned(k)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        out: Tensor = self.o_proj(y.transpose(1, 2).flatten(2))
        return out


class SwiGlu(Layer):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.down(F.silu(self.gate(x)) * self.up(x))
        return out


class Llama(Layer):
    def __init__(self, work: Workload) -> None:
        super().__init__()
        width = work["width"]
        self.tokens = nn.Embedding(work["vocabulary"], width)
        self.blocks = nn.Sequential(*(Block(width, work["heads"]) for _ in range(work["layers"])))
        self.norm = nn.RMSNorm(width, 1e-5)
        for block in self.blocks:
            block.attention_norm, block.mlp_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
            block.attention, block.mlp = RotaryAttention(work), SwiGlu(width, work["hidden"])

    def forward(self, ids: Tensor) -> Tensor:
        return F.linear(self.norm(self.blocks(self.tokens(ids))), self.tokens.weight)


def transformer(work: Workload) -> nn.Module:
    return Llama(work) if "kv_heads" in work else Gpt(work)


def weight_from(saved: dict[str, Tensor], name: str) -> Tensor:
    if "qkv_proj" in name:
        return torch.cat([saved[name.replace("qkv", part)] for part in "qkv"])
    return saved[name]


def build(work: Workload, saved: dict[str, Tensor]) -> nn.Module:
    """The workload's model, with a copy of the weights that Kindling saved."""
    makers = {"mlp": mlp, "cnn": cnn, "resnet": resnet, "gpt": transformer}
    model = makers[work["model"]](work)
    model.to(saved["x"].device)
    model.load_state_dict({name: weight_from(saved, name) for name in model.state_dict()})
    return model
