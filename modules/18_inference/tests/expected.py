"""Results for module 18: PyTorch's, and those of the logits processors in `transformers`."""

import torch
from torch_cases import add, rand, save
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

NO_IDS = torch.zeros(1, 0, dtype=torch.int64)


def distinct(n):
    """Logits with no ties, between which the order of a sort would decide."""
    return (torch.randperm(4 * n)[:n] - 2 * n) / (16 if n > 8 else 4)


def processed(logits, *processors):
    scores = logits[None]
    for processor in processors:
        scores = processor(NO_IDS, scores)
    return scores[0]


for logits in [distinct(4), torch.tensor([1.0, 3, 3, -torch.inf]), distinct(1), distinct(30)]:
    add("greedy", logits=logits, out=int(logits.argmax()))

for n, k in [(4, 2), (4, 1), (4, 9), (12, 5), (30, 7), (30, 29)]:
    for logits in [distinct(n), rand(n).detach().round()]:
        add("top_k", logits=logits, k=k, out=processed(logits, TopKLogitsWarper(k)))

for n in [4, 1, 12, 30]:
    for p in [0.75, 0.125, 0.9375]:
        logits = distinct(n)
        add("top_p", logits=logits, p=p, out=processed(logits, TopPLogitsWarper(p)))

for n in [5, 30]:
    for temperature, k, p in [(2.0, 0, 1.0), (0.5, 0, 0.875), (4.0, 3, 0.625), (1.5, 10, 0.75)]:
        logits = distinct(n)
        chain = [TemperatureLogitsWarper(temperature), TopKLogitsWarper(k or n)]
        out = processed(logits, *chain, TopPLogitsWarper(p)).softmax(0)
        add("sample", logits=logits, temperature=temperature, top_k=k, top_p=p, out=out)

# Leviathan, Kalman and Matias (2023), algorithm 1, for one token. Float32 holds 64ths exactly.
for n in [3, 2, 5, 8, 8, 12]:
    p, q = (torch.randint(n, (64,)).bincount(minlength=n) / 64 for _ in range(2))
    drafted = int((q - p).argmax())
    for u, v in torch.rand(2, 2).tolist():
        u = 1 - u / 2
        shortfall = (p - q).clamp(min=0)
        other = int(torch.searchsorted(shortfall.cumsum(0), v * shortfall.sum(), right=True))
        out = drafted if u < p[drafted] / q[drafted] else other
        add("accept", p=p, q=q, drafted=drafted, u=u, v=v, out=out)

save(__file__)
