"""PyTorch's results for module 07."""

import torch
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR
from torch_cases import add, rand, save


def add_run(key, kind, options, **fields):
    """Four steps on three weights, with the weights after each."""
    weights, grads = rand(3), rand(4, 3).detach()
    start, optimizer, out = weights.detach().clone(), kind([weights], **options), []
    for grad in grads:
        weights.grad = grad.clone()
        optimizer.step()
        out.append(weights.detach().clone())
    add(key, **fields, weights=start, grads=grads, out=torch.stack(out))


for momentum, decay, nesterov in [
    (0, 0, False),
    (0, 0.1, False),
    (0.9, 0, False),
    (0.9, 0, True),
    (0.5, 0.1, False),
    (0.5, 0.1, True),
]:
    options = {"lr": 0.1, "momentum": momentum, "weight_decay": decay, "nesterov": nesterov}
    add_run("sgd", torch.optim.SGD, options, **options)

for key, kind in [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)]:
    add_run(key, kind, {"lr": 0.1}, lr=0.1)
    for beta1, beta2, eps, decay in [
        (0.5, 0.9, 0.1, 0),
        (0.0, 0.99, 1e-8, 0),
        (0.9, 0.95, 1e-8, 0.3),
    ]:
        rest = {"lr": 0.05, "eps": eps, "weight_decay": decay}
        add_run(key, kind, {"betas": (beta1, beta2), **rest}, beta1=beta1, beta2=beta2, **rest)

# The last case is so small that the 1e-6 in the divisor shows.
for max_norm, scale in [(1, 1), (100, 1), (0.25, 64), (1e-6, 2**-20)]:
    a, b = rand(2).detach() * scale, rand(2, 2).detach() * scale
    first, second = rand(2), rand(2, 2)
    first.grad, second.grad = a.clone(), b.clone()
    norm = torch.nn.utils.clip_grad_norm_([first, second], max_norm).item()
    add("clip", max_norm=max_norm, a=a, b=b, out_norm=norm, out_a=first.grad, out_b=second.grad)

for warmup, total, floor in [(0, 5, 0), (2, 7, 0), (4, 12, 0.1)]:
    sgd = torch.optim.SGD([rand(1)], lr=1)
    rise = [LinearLR(sgd, start_factor=1 / warmup, total_iters=warmup - 1)] if warmup else []
    fall = CosineAnnealingLR(sgd, T_max=total - warmup, eta_min=floor)
    schedule = SequentialLR(sgd, [*rise, fall], [warmup]) if warmup else fall
    factors = []
    for _ in range(total + 1):
        factors.append(float(sgd.param_groups[0]["lr"]))
        sgd.step()
        schedule.step()
    out = torch.tensor(factors)
    add("schedule", warmup_steps=warmup, total_steps=total, min_factor=floor, out=out)

save(__file__)
