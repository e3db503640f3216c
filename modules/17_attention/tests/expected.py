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


def split(x, heads):
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def latent_attention(q, entries, k_up, v_up, causal):
    """DeepSeek-V2's equations, with every key and value made."""
    heads, latent = q.shape[1], k_up.shape[1]
    c, r = entries[:, 0, :, :latent], entries[..., latent:].expand(-1, heads, -1, -1)
    k = torch.cat([split(c @ k_up.T, heads), r], -1)
    return attention(q, k, split(c @ v_up.T, heads), causal=causal)


def small(shapes):
    return {name: rand(*shape, low=-1, high=1) for name, shape in shapes.items()}


for batch, heads, n_queries, causal in [(1, 1, 1, False), (2, 2, 2, True)]:
    shapes = {"q": (batch, heads, n_queries, 3), "entries": (batch, 1, 3, 4)}
    inputs = small(shapes | {"k_up": (heads * 2, 3), "v_up": (heads * 4, 3)})
    out = latent_attention(**inputs, causal=causal)
    add("latent_ops", **inputs, causal=causal, **differentiated(out, **inputs))

x, positions = rand(2, 3, 6), torch.tensor([[0, 1, 2], [7, 9, 10]])
rows = {"q_proj": 6, "q_rope_proj": 8, "kv_proj": 5, "k_rope_proj": 4, "o_proj": 6}
shapes = {f"{name}.weight": (count, 6) for name, count in rows.items()}
w = small({"k_up": (6, 5), "v_up": (6, 5), "kv_norm.weight": (5,)} | shapes)
y = {name: x @ w[f"{name}.weight"].T for name in rows}
q = torch.cat([split(y["q_proj"], 2), turned(split(y["q_rope_proj"], 2), positions, 50)], -1)
c = functional.rms_norm(y["kv_proj"], (5,), w["kv_norm.weight"], 1e-6)
entries = torch.cat([split(c, 1), turned(split(y["k_rope_proj"], 1), positions, 50)], -1)
joined = latent_attention(q, entries, w["k_up"], w["v_up"], True).transpose(1, 2).flatten(2)
results = differentiated(joined @ w["o_proj.weight"].T, x=x, **w)
add("latent", x=x, positions=positions, **w, **results)

for n_queries, n_keys, block, local, first, stride in [(3, 3, 1, 1, 1, 0), (6, 11, 2, 1, 1, 3)]:
    own, other = torch.arange(n_keys)[-n_queries:, None] // block, torch.arange(n_keys) // block
    mask = (own - other < local) | (other < first)
    mask = mask | ((other + 1) % stride == 0) if stride else mask
    inputs = {"q": rand(1, 2, n_queries, 2), "k": rand(1, 1, n_keys, 2), "v": rand(1, 1, n_keys, 2)}
    pattern = {"block": block, "local": local, "global": first, "stride": stride}
    results = differentiated(attention(**inputs, mask=mask, causal=True), **inputs)
    add("sparse", **inputs, **pattern, **results)


def delta_rule(q, k, v, decay, beta):
    """Kimi Linear's recurrence as whole matrices: S = (I - b k k') diag(decay) S + b k v'."""
    state, outputs = torch.zeros(q.shape[0], q.shape[2], q.shape[3], v.shape[3]), []
    for t in range(q.shape[1]):
        key, b = k[:, t, :, :, None], beta[:, t, :, None, None]
        erase = torch.eye(q.shape[3]) - b * key @ key.mT
        state = erase @ torch.diag_embed(decay[:, t]) @ state + b * key @ v[:, t, :, None, :]
        outputs.append((q[:, t, :, None, :] @ state)[:, :, 0])
    return torch.stack(outputs, 1)


for *lead, size, value_size in [(1, 2, 1, 2, 1), (2, 3, 2, 2, 3), (1, 2, 1, 21, 17)]:
    inputs = {
        "q": rand(*lead, size, low=-1, high=1),
        "k": rand(*lead, size, low=-0.5, high=0.5),
        "v": rand(*lead, value_size),
        "decay": rand(*lead, size, low=0, high=1),
        "beta": rand(*lead, low=0, high=1),
    }
    add("delta_rule", **inputs, **differentiated(delta_rule(**inputs), **inputs))


def short_conv(x, weight):
    padded = functional.pad(x.mT, (len(weight) - 1, 0))
    return functional.conv1d(padded, weight.T[:, None], groups=x.shape[2]).mT


def decay_gate(z, bias, rate):
    return torch.exp(-rate * functional.softplus(z + bias))


for batch, tokens, channels, taps in [(1, 3, 1, 2), (2, 5, 2, 4), (1, 2, 17, 3)]:
    x, weight = rand(batch, tokens, channels), rand(taps, channels)
    results = differentiated(short_conv(x, weight), x=x, weight=weight)
    add("short_conv", x=x, weight=weight, **results)

for batch, tokens, channels in [(1, 1, 2), (2, 2, 3), (1, 2, 17)]:
    z = rand(batch, tokens, channels, low=-5, high=5)
    inputs = {"z": z, "bias": rand(channels), "rate": rand(channels, low=0)}
    add("decay", **inputs, **differentiated(decay_gate(**inputs), **inputs))


def delta_attention(x, w, heads):
    def projected(x, name):
        return x @ w[f"{name}_proj.weight"].T

    def mixed(name):
        y = short_conv(projected(x, name), w[f"{name}_conv.weight"])
        return functional.silu(y).unflatten(-1, (heads, -1))

    def unit(u):
        return u / torch.sqrt(u.square().sum(-1, keepdim=True) + 1e-6)

    size = x.shape[2] // heads
    z, rate = projected(projected(x, "f_a"), "f_b"), w["A_log"].exp().repeat_interleave(size)
    decay = decay_gate(z, w["dt_bias"], rate).unflatten(-1, (heads, -1))
    q, k = unit(mixed("q")) / size**0.5, unit(mixed("k"))
    out = delta_rule(q, k, mixed("v"), decay, torch.sigmoid(projected(x, "b")))
    out = functional.rms_norm(out, (size,), w["o_norm.weight"], 1e-5).flatten(2)
    return projected(out * torch.sigmoid(projected(projected(x, "g_a"), "g_b")), "o")


shapes = {f"{name}_proj.weight": (6, 6) for name in "qkvo"}
shapes |= {f"{name}_conv.weight": (4, 6) for name in "qkv"}
shapes |= {f"{name}_a_proj.weight": (3, 6) for name in "fg"}
shapes |= {f"{name}_b_proj.weight": (6, 3) for name in "fg"}
shapes |= {"b_proj.weight": (2, 6), "o_norm.weight": (3,), "A_log": (2,), "dt_bias": (6,)}
x, w = rand(2, 3, 6, low=-1, high=1), small(shapes)
add("delta_layer", x=x, **w, **differentiated(delta_attention(x, w, 2), x=x, **w))

save(__file__)
