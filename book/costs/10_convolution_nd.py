"""PyTorch's side of 10_convolution_nd.c. With a number of steps, it trains the two networks.

python book/costs/10_convolution_nd.py [STEPS]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def best_time(layer: nn.Module, x: Tensor) -> float:
    grad = layer(x.requires_grad_()).detach()
    times: list[float] = []
    while sum(times) < 0.15 or len(times) < 3:
        x.grad = None
        start = time.perf_counter()
        layer(x).backward(grad)
        times.append(time.perf_counter() - start)
    return min(times)


def measure_layers() -> None:
    sound, video = (8, 32, 4096), (4, 16, 16, 32, 32)
    for label, layer, shape in [
        ("conv1d, text", nn.Conv1d(64, 64, 3, 1, 1), (32, 64, 128)),
        ("conv1d, sound", nn.Conv1d(32, 64, 9, 4, 4), sound),
        ("conv3d, first layer", nn.Conv3d(1, 16, 3, 1, 1), (32, 1, 6, 12, 12)),
        ("conv3d, video", nn.Conv3d(16, 32, 3, 1, 1), video),
        ("conv3d, stride 2", nn.Conv3d(16, 32, 3, 2, 1), video),
        ("conv3d, depthwise", nn.Conv3d(16, 16, 3, 1, 1, groups=16), video),
        ("conv3d, deep layer", nn.Conv3d(128, 128, 3, 1, 1), (8, 128, 4, 7, 7)),
        ("max_pool1d, sound", nn.MaxPool1d(4), sound),
        ("max_pool3d, video", nn.MaxPool3d(2), video),
        ("avg_pool3d, video", nn.AvgPool3d(2), video),
    ]:
        x = torch.rand(shape)
        line = f"{label:24}{1e3 * best_time(layer, x):8.3g} ms"
        if x.ndim == 5:
            x = x.detach().contiguous(memory_format=torch.channels_last_3d)
            line += f"{1e3 * best_time(layer, x):8.3g} ms with channels last"
        print(line)


def draw_places(total: int, count: int, held_out: bool) -> Tensor:
    return torch.randint(*((total * 4 // 5, total) if held_out else (0, total * 4 // 5)), (count,))


TEXT = torch.tensor(list(Path("datasets/tinyshakespeare.txt").read_bytes()))
DIGITS = torch.tensor(np.loadtxt("datasets/digits.csv", delimiter=",", skiprows=1)).float()


def draw_text(count: int, held_out: bool) -> tuple[Tensor, Tensor]:
    ids = TEXT[draw_places(len(TEXT) - 64, count, held_out)[:, None] + torch.arange(65)]
    return F.one_hot(ids[:, :-1], 128).float().transpose(1, 2).contiguous(), ids[:, 15:]


def draw_videos(count: int, held_out: bool) -> tuple[Tensor, Tensor]:
    rows, directions = DIGITS[draw_places(len(DIGITS), count, held_out)], torch.randint(4, (count,))
    videos = torch.empty(count, 1, 4, 12, 12)
    for video, row, direction in zip(videos, rows, directions.tolist(), strict=True):
        down, across = [(1, 0), (-1, 0), (0, 1), (0, -1)][direction]
        top, left = torch.randint(5, (2,)).tolist()
        frame = F.pad(row[:64].view(8, 8) / 16, (0, 4, 0, 4))
        for t in range(4):
            video[0, t] = frame.roll((top + t * down, left + t * across), (0, 1))
    return videos, 4 * rows[:, 64].long() + directions


def train(
    name: str, model: nn.Module, draw: Callable[[int, bool], tuple[Tensor, Tensor]], steps: int
) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    seconds = 0.0
    for _ in range(steps):
        x, y = draw(32, False)
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.autograd.backward(F.cross_entropy(model(x), y))
        optimizer.step()
        seconds += time.perf_counter() - start
        schedule.step()
    x, y = draw(1000, True)
    scores = model(x)
    loss, right = F.cross_entropy(scores, y), (scores.argmax(1) == y).float().mean()
    print(f"{name}: {1e3 * seconds / steps:.2f} ms a step;", end=" ")
    print(f"held out, a loss of {loss:.3f} and {right:.1%} right")


def train_networks(steps: int) -> None:
    torch.manual_seed(0)
    relu, pool = nn.ReLU(), nn.MaxPool3d(2)
    text_model = nn.Sequential(
        *(nn.Conv1d(128, 32, 1, bias=False), nn.Conv1d(32, 64, 3), relu),
        *(nn.Conv1d(64, 64, 3, dilation=2), relu, nn.Conv1d(64, 64, 3, dilation=4), relu),
        nn.Conv1d(64, 128, 1),
    )
    train("the next character", text_model, draw_text, steps)
    video_model = nn.Sequential(
        *(nn.Conv3d(1, 16, 3, padding=1), pool, relu, nn.Conv3d(16, 32, 3, padding=1), pool, relu),
        *(nn.Flatten(), nn.Linear(32 * 3 * 3, 40)),
    )
    train("moving digits", video_model, draw_videos, steps)


if len(sys.argv) > 1:
    train_networks(int(sys.argv[1]))
else:
    measure_layers()
