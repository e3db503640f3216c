"""PyTorch's results for module 17."""

import torch
from torch.nn import functional
from torch_cases import add, differentiated, rand, save


def visible(n_queries, n_keys, causal, window):
    """A causal mask aligned at the lower right, as causal_lower_right makes it."""
    mask = torch.ones(n_queries, n_keys, dtype=torch.bool)
    if causal:
        mask = mask.tril(n_keys - n_queries)
    return mask.triu(n_keys - n_queries - window + 1) if window else mask


def attention(q, k, v, mask=None, causal=False, window=0, scale=0):
    allowed = visible(q.shape[2], k.shape[2], causal, window)
    allowed = allowed if mask is None else allowed & mask
    return functional.scaled_dot_product_attention(
        q, k, v, allowed, scale=scale or None, enable_gqa=True
    )


for n_queries, n_keys, window in [(3, 3, 0), (2, 5, 0), (4, 2, 0), (3, 6, 2)]:
    out = visible(n_queries, n_keys, True, window)
    add("masks", n_queries=n_queries, n_keys=n_keys, window=window, out=out)

padding = torch.arange(3) < torch.tensor([2, 0]).view(2, 1, 1, 1)
for (batch, heads, kv_heads, n_queries, n_keys), changes in [
    ((1, 1, 1, 2, 3), {}),
    ((1, 1, 1, 3, 3), {"causal": True}),
    ((1, 2, 2, 2, 4), {"causal": True, "scale": 0.25}),
    ((1, 1, 1, 4, 2), {"causal": True}),
    ((1, 2, 1, 4, 5), {"causal": True, "window": 2}),
    ((2, 4, 2, 1, 3), {"causal": True}),
    ((2, 1, 1, 2, 3), {"mask": padding}),
    ((1, 4, 2, 3, 3), {"mask": rand(4, 3, 3) > -1, "causal": True}),
]:
    settings = {"mask": None, "causal": False, "window": 0, "scale": 0} | changes
    q, k = rand(batch, heads, n_queries, 3), rand(batch, kv_heads, n_keys, 3)
    v = rand(batch, kv_heads, n_keys, 2)
    out = attention(q, k, v, **settings)
    weights = attention(q, k, torch.eye(n_keys).expand(batch, kv_heads, -1, -1), **settings)
    results = differentiated(out, q=q, k=k, v=v)
    add("attention", q=q, k=k, v=v, **settings, out_weights=weights, **results)


def turned(x, positions, theta):
    """Rotary positions, as products of complex numbers."""
    half = x.shape[-1] // 2
    angles = positions[:, None, :, None] * theta ** (-torch.arange(half) / half)
    pairs = torch.complex(x[..., :half], x[..., half:]) * torch.exp(1j * angles)
    return torch.cat([pairs.real, pairs.imag], -1)


for width, heads, kv_heads, bias, window, theta in [(4, 2, 2, True, 0, 0), (8, 2, 1, False, 2, 50)]:
    x, size = rand(2, 3, width), width // heads
    positions = torch.tensor([[5, 6, 7], [8190, 8191, 8195]])
    rows = {"q": width, "k": kv_heads * size, "v": kv_heads * size, "o": width}
    learned = {}
    for name, count in rows.items():
        learned[f"{name}_proj.weight"] = rand(count, width, low=-0.5, high=0.5)
        learned[f"{name}_proj.bias"] = rand(count) if bias else None
    weight = {name: (learned[f"{name}_proj.weight"], learned[f"{name}_proj.bias"]) for name in rows}
    q, k, v = (functional.linear(x, *weight[n]).view(2, 3, -1, size).transpose(1, 2) for n in "qkv")
    if theta:
        q, k = turned(q, positions, theta), turned(k, positions, theta)
    joined = attention(q, k, v, causal=True, window=window).transpose(1, 2).flatten(2)
    results = differentiated(functional.linear(joined, *weight["o"]), x=x, **learned)
    settings = {"heads": heads, "kv_heads": kv_heads, "window": window, "rope_theta": theta}
    add("layer", x=x, positions=positions, **settings, **learned, **results)

save(__file__)
