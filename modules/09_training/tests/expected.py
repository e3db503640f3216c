"""PyTorch's results for module 09, and two files written by Python's safetensors."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file, save_model
from torch import nn
from torch_cases import add, rand, save

HERE = Path(__file__).parent
ADAMW = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.01}


def redraw(model):
    for parameter in model.parameters():
        parameter.data = rand(*parameter.shape, low=-1, high=1).detach()
    return model


def network():
    return redraw(nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 3)))


def weights(model, prefix=""):
    return {prefix + name: t.clone() for name, t in model.state_dict().items()}


def examples(*shape, padding=0):
    y = torch.randint(3, shape)
    y.view(-1)[1 : 1 + padding] = -100
    return {"x": rand(*shape, 3).detach(), "y": y}


def loss_of(model, x, y):
    return F.cross_entropy(model(x).flatten(0, -2), y.flatten())


def factor(step, warmup, total):
    if step < warmup:
        return (step + 1) / warmup
    if total == 0:
        return 1
    return (1 + math.cos(math.pi * (step - warmup) / (total - warmup))) / 2


def train(model, optimizer, case, steps):
    """Each step is one big batch, where Kindling takes it in pieces."""
    size = case["batch_size"] * case["micro_batches"]
    batches = list(zip(case["x"].split(size), case["y"].split(size), strict=True))
    losses = []
    for step in steps:
        optimizer.zero_grad()
        loss = loss_of(model, *batches[step % len(batches)])
        loss.backward()
        if case["max_grad_norm"]:
            nn.utils.clip_grad_norm_(model.parameters(), case["max_grad_norm"])
        scale = factor(step, case["warmup_steps"], case["total_steps"])
        optimizer.param_groups[0]["lr"] = case["lr"] * scale
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def start(model, data, method, lr, **changes):
    plain = {"micro_batches": 1, "max_grad_norm": 0, "warmup_steps": 0, "total_steps": 0}
    case = {"method": method, "lr": lr, "batch_size": 3, **plain, **changes, **data}
    kind = torch.optim.AdamW if method == "adamw" else torch.optim.SGD
    return case | weights(model), kind(model.parameters(), lr)


def version_1(model, optimizer):
    """The checkpoint of the run below after three steps, as docs/checkpoints.md lays it out."""
    tensors = {name: t.float() for name, t in weights(model, "model.").items()}
    settings = {
        **{"batch_size": 3, "shuffle": 0, "drop_last": 0, "seed": 0, "dataset_length": 10},
        **{"micro_batches": 2, "max_grad_norm": 0.5, "schedule.min_factor": 0.0},
        **{"schedule.warmup_steps": 2, "schedule.total_steps": 6},
        **{f"group.0.{name}": value for name, value in ADAMW.items()},
        **{"group.0.lr": 0.1, "group.0.decoupled_weight_decay": 1},
    }
    for slot, state in optimizer.state_dict()["state"].items():
        settings |= {f"slot.{slot}.parameter": slot, f"slot.{slot}.group": 0}
        for name, t in state.items():
            tensors[f"optimizer.{slot}.{name}"] = t.long() if name == "step" else t.float()
    numbers = {"step": 3, "data.epoch": 1, "data.batch": 2, "rng.seed": -3, "rng.offset": 2**53 + 1}
    numbers |= {f"settings.{name}": value for name, value in settings.items()}
    return tensors | {name: torch.tensor(value) for name, value in numbers.items()}


# This comes first so that its draws never change: the file stands for those that users have kept,
# and is never written again.
FULL = {"micro_batches": 2, "max_grad_norm": 0.5, "warmup_steps": 2, "total_steps": 6}
model = network()
case, optimizer = start(model, examples(10), "adamw", 0.1, **FULL)
train(model, optimizer, case, range(3))
if not (HERE / "version-1.safetensors").exists():
    metadata = {"kindling.checkpoint": "1"}
    save_file(version_1(model, optimizer), HERE / "version-1.safetensors", metadata)
losses = train(model, optimizer, case, range(3, 6))
add("version-1", **case, out=losses, **weights(model, "out."))

for data, method, lr, changes in [
    (examples(5), "sgd", 0.5, {}),
    (examples(10), "adamw", 0.1, FULL),
    (examples(5, 4, padding=5), "sgd", 0.5, {"batch_size": 2, "micro_batches": 3}),
]:
    model = network()
    case, optimizer = start(model, data, method, lr, **changes)
    losses = train(model, optimizer, case, range(6))
    add("training", **case, out=losses, **weights(model, "out."))

for data in [examples(5), examples(4, 3, padding=4)]:
    model, x, y = network(), data["x"], data["y"]
    loss = loss_of(model, x, y)
    loss.backward()
    accuracy = (model(x).argmax(-1) == y)[y != -100].double().mean().item()
    grads = {f"out.{name}": parameter.grad for name, parameter in model.named_parameters()}
    add("batch", **data, **weights(model), out_loss=loss.item(), out_accuracy=accuracy, **grads)

tied = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
tied[1].weight = tied[0].weight
model = redraw(nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.Tanh(), tied))
model[1].register_buffer("count", torch.tensor(7))
x = rand(2, 3).detach()
add("pytorch", x=x, out=model(x), out_names=" ".join(model.state_dict()))
save_model(model.float(), str(HERE / "pytorch.safetensors"))

for count, parts in [(6, 3), (10, 4), (2, 5), (0, 2), (5, 1)]:
    sizes = torch.tensor([len(part) for part in torch.arange(count).tensor_split(parts)])
    add("parts", count=count, parts=parts, out=torch.stack([sizes.cumsum(0) - sizes, sizes], 1))

save(__file__)
