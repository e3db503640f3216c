"""PyTorch's results for module 06. A reduction is stored as its place in KnReduction."""

import math

import torch
from torch.nn import functional
from torch_cases import add, differentiated, rand, save

REDUCTIONS = ["mean", "sum", "none", "batchmean"]


def add_pair(key, loss, x, target, reduction):
    out = loss(x, target, reduction=reduction)
    fields = differentiated(out, input=x, target=target)
    add(key, input=x, target=target, reduction=REDUCTIONS.index(reduction), **fields)


bce = functional.binary_cross_entropy_with_logits
for shape in [(3,), (2, 3), (), (0, 2)]:
    for reduction in REDUCTIONS[:3]:
        add_pair("mse", functional.mse_loss, rand(*shape), rand(*shape), reduction)
        add_pair("bce", bce, rand(*shape, low=-6, high=6), rand(*shape, low=0, high=1), reduction)
extremes = torch.tensor([-1e4, -1e4, 0, 1e4, 1e4], requires_grad=True)
add_pair("bce", bce, extremes, torch.tensor([0.0, 1, 1, 0, 1], requires_grad=True), "none")

for shape in [(2, 3), (3, 2, 2), ()]:
    for reduction in ["batchmean", "sum", "none"]:
        x, target = rand(*shape, low=-4, high=0), rand(*shape, low=0.1, high=1)
        add_pair("kl_div", functional.kl_div, x, target, reduction)


def add_cross_entropy(logits, targets, reduction="mean", ignore_index=-100, label_smoothing=0.0):
    targets = torch.tensor(targets, dtype=torch.int64)
    options = {"ignore_index": ignore_index, "label_smoothing": label_smoothing}
    classes_second = logits.movedim(-1, 1) if logits.ndim > 2 else logits
    out = functional.cross_entropy(classes_second, targets, reduction=reduction, **options)
    fields = options | differentiated(out, logits=logits)
    place = REDUCTIONS.index(reduction)
    add("cross_entropy", logits=logits, targets=targets, reduction=place, **fields)


for reduction in REDUCTIONS[:3]:
    add_cross_entropy(rand(2, 3), [2, 0], reduction)
    add_cross_entropy(rand(3), 1, reduction)
    add_cross_entropy(rand(3, 2), [1, -100, 0], reduction, label_smoothing=0.25)
    add_cross_entropy(rand(2, 2, 3), [[0, 2], [1, 0]], reduction, ignore_index=0)
    add_cross_entropy(rand(2, 3), [-100, -100], reduction)
    add_cross_entropy(rand(0, 3), [], reduction)
add_cross_entropy(rand(2, 3), [2, 0], label_smoothing=1.0)
add_cross_entropy(rand(2, 1), [0, 0])
for smoothing in [0.0, 0.5]:
    rows = [[1e4, 1e4 - 1, -1e4], [0, -math.inf, 1], [0, -math.inf, 1], [-math.inf] * 3]
    logits = torch.tensor(rows, requires_grad=True)
    add_cross_entropy(logits, [1, 0, 1, 0], "none", label_smoothing=smoothing)

save(__file__)
