"""PyTorch's results for module 11."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from torch_cases import add, rand, save


def counted(model, shape):
    """The FLOPs of a forward pass and of a whole training step."""
    x, y = torch.ones(shape), torch.ones(shape[0], dtype=torch.int64)
    with FlopCounterMode(display=False) as forward:
        model(x)
    with FlopCounterMode(display=False) as step:
        nn.functional.cross_entropy(model(x), y).backward()
        torch.optim.Adam(model.parameters()).step()
    return {
        "x": shape,
        "out_forward": forward.get_total_flops(),
        "out_step": step.get_total_flops(),
        "out_parameters": sum(p.numel() for p in model.parameters()),
    }


for shape, hidden, classes in [((2, 3), 4, 2), ((7, 20), 13, 10)]:
    model = nn.Sequential(nn.Linear(shape[1], hidden), nn.ReLU(), nn.Linear(hidden, classes))
    add("mlp", hidden=hidden, classes=classes, **counted(model, shape))

for stride, padding in [(1, 0), (2, 1)]:
    shape = (2, 2, 9, 8)
    body = nn.Sequential(
        nn.Conv2d(2, 4, (3, 2), stride, padding),
        nn.ReLU(),
        nn.Conv2d(4, 3, 3, padding=1),
        nn.BatchNorm2d(3),
        nn.MaxPool2d(2),
        nn.Flatten(),
    )
    features = body(torch.ones(shape)).shape[1]
    model = nn.Sequential(body, nn.Linear(features, 5))
    add("cnn", stride=stride, padding=padding, features=features, **counted(model, shape))

for count in [17, 100, 2000, 1000000]:
    chances = torch.distributions.Binomial(count, torch.tensor(0.5)).log_prob(
        torch.arange(count + 1.0)
    )
    add("rank", count=count, out=int((chances.exp().cumsum(0) <= 0.025).sum()))

for count in [2, 7, 40]:
    samples = rand(count).detach()
    median, p90, p99 = torch.quantile(samples, torch.tensor([0.5, 0.9, 0.99])).tolist()
    moments = {"out_mean": samples.mean().item(), "out_std": samples.std().item()}
    add("summary", samples=samples, **moments, out_median=median, out_p90=p90, out_p99=p99)

save(__file__)
