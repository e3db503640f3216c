"""PyTorch's results for module 07. It has no PSGD, so that is stated here with dense matrices."""

import math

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


def dense(q):
    return q.diag() if q.ndim == 1 else q


def rms(x):
    return x.square().mean().sqrt()


def factor(n, diagonal):
    entries = rand(n, low=0.75, high=1.5).detach()
    return entries if diagonal else entries.diag() + rand(n, n, low=-0.5, high=0.5).detach().triu(1)


def preconditioned(left, right, g):
    q = torch.kron(dense(left), dense(right))
    return (q.T @ q @ g.flatten()).view_as(g)


def fitted(left, right, g, noise, rate):
    """The slope of the criterion, for a change of Q to (I + E) Q, is left to autograd."""
    steps = [torch.zeros(len(q), len(q), requires_grad=True) for q in (left, right)]
    whole = torch.kron(
        *(dense(q) + e @ dense(q) for q, e in zip((left, right), steps, strict=True))
    )
    a, b = whole @ g.flatten(), torch.linalg.solve(whole.T, noise.flatten())
    slopes = torch.autograd.grad((a @ a + b @ b) / 2, steps)
    both = [x.detach().view_as(g) for x in (a, b)]
    sums = sum(x @ x.T for x in both), sum(x.T @ x for x in both)
    new = []
    for q, slope, total in zip((left, right), slopes, sums, strict=True):
        if q.ndim == 1:
            new.append(q - rate / total.diag().max() * slope.diag() * q)
        else:
            new.append(q - rate / total.norm(dim=1).max() * slope.triu() @ q)
    excess = (rms(new[0]) / rms(new[1])).sqrt()
    return new[0] / excess, new[1] * excess


def normal(seed, i):
    """kn_random_normal, from runtime/random.h."""

    def mix(x):
        for shift, odd in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
            x = (x ^ x >> shift) * odd % 2**64
        return x ^ x >> 31

    high, low = divmod(mix((mix(seed) + (i + 1) * 0x9E3779B97F4A7C15) % 2**64), 2**32)
    return math.sqrt(-2 * math.log((high + 1) / 2**32)) * math.cos(math.tau * low / 2**32)


def psgd(w, grads, lr, momentum, weight_decay, fit_rate, damping, eps, max_size):
    shape = (len(w) if w.ndim else 1, -1)
    start = (rms(grads[0]) + eps) ** -0.25
    left, right = (
        start * (torch.ones if n > max_size else torch.eye)(n) for n in w.view(shape).shape
    )
    m = 0
    for step, g in enumerate((grad.view(shape) for grad in grads), 1):
        noise = torch.tensor([normal(step, i) for i in range(g.numel())]).view_as(g)
        left, right = fitted(left, right, g + (damping * rms(g) + eps) * noise, noise, fit_rate)
        m = momentum * m + (1 - momentum) * g
        u = preconditioned(left, right, m / (1 - momentum**step))
        w = w * (1 - lr * weight_decay) - lr * u.view_as(w) / max(1, rms(u))
        yield w


for n, k in [(2, 1), (4, 3)]:
    q, x = factor(n, False), rand(n, k).detach()
    add("factors", q=q, x=x, out=torch.linalg.solve_triangular(q.T, x, upper=False))

for rows, columns, *diagonal in [(2, 2, False, False), (3, 2, True, False), (2, 4, False, True)]:
    left, right = factor(rows, diagonal[0]), factor(columns, diagonal[1])
    g, noise = rand(2, rows, columns).detach()
    add("precondition", left=left, right=right, g=g, out=preconditioned(left, right, g))
    out = dict(zip(("out_left", "out_right"), fitted(left, right, g, noise, 0.5), strict=True))
    add("whiten", rate=0.5, left=left, right=right, g=g, noise=noise, **out)

PSGD = {"momentum": 0.9, "weight_decay": 0, "fit_rate": 0.1, "damping": 1e-3, "eps": 1e-8}
for shape, changes in [
    ((), {}),
    ((3,), {"momentum": 0, "damping": 0}),
    ((2, 3), {"weight_decay": 0.5, "damping": 0.5, "eps": 0.25, "fit_rate": 0.5}),
    ((2, 2, 2), {"max_size": 3}),
]:
    options = {"lr": 0.1, **PSGD, "max_size": 256, **changes}
    weights, grads = rand(*shape).detach(), rand(4, *shape).detach()
    out = torch.stack(list(psgd(weights, grads, **options)))
    add("psgd", **options, weights=weights, grads=grads, out=out)

save(__file__)
