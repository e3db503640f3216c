"""PyTorch's training step, in each of the ways that may be its fastest."""

from collections.abc import Callable, Iterator
from itertools import cycle

import models
import torch
from protocol import Variant, Workload
from torch import Tensor
from torch.nn import functional as F

CHECKED_PASSES = 3  # as in bench/training.c


class Trainer:
    def __init__(
        self, work: Workload, saved: dict[str, Tensor], compiled: bool, channels_last: bool
    ) -> None:
        self.model = models.build(work, saved)
        self.bfloat16 = work.get("bfloat16", False)
        inputs = list(saved["x"])
        if channels_last:
            self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
            inputs = [x.to(memory_format=torch.channels_last) for x in inputs]
        self.batches = cycle(zip(inputs, saved["y"].flatten(1), strict=True))
        self.optimizer = torch.optim.AdamW(
            self.model.parameters(), lr=work["lr"], fused=True, capturable=work.get("cuda", False)
        )
        self.loss: Callable[[Tensor, Tensor], Tensor] = (
            torch.compile(self.eager_loss, dynamic=False, fullgraph=True)
            if compiled
            else self.eager_loss
        )

    def eager_loss(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.bfloat16:
            return F.cross_entropy(self.model(x).flatten(0, -2), y)
        with torch.autocast("cuda", torch.bfloat16):
            return F.cross_entropy(self.model(x).flatten(0, -2), y)

    def step_on(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(x, y)
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss

    def step(self) -> Tensor:
        return self.step_on(*next(self.batches))

    def peak_tensor_bytes(self) -> int:
        """What lasts from step to step, and the most that the profiler sees a step add to it."""
        self.optimizer.zero_grad()
        with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
            self.step()
            self.optimizer.zero_grad()
        assert profile.profiler is not None and profile.profiler.kineto_results is not None
        events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
        live = peak = 0
        for event in sorted(events, key=lambda event: event.start_ns()):
            live += event.nbytes()
            peak = max(peak, live)
        state = [t for slot in self.optimizer.state.values() for t in slot.values()]
        lasting: list[Tensor] = [*self.model.state_dict().values(), *state]
        return peak + sum(int(t.nbytes) for t in lasting)


class GraphTrainer(Trainer):
    """The whole step, with the update, as one CUDA graph. The first steps are its warm-up."""

    WARM_UP = 3
    steps = 0

    def capture(self, x: Tensor, y: Tensor) -> None:
        self.graph = torch.cuda.CUDAGraph()
        self.x, self.y = x.clone(), y.clone()
        self.optimizer.zero_grad()
        with torch.cuda.graph(self.graph):
            self.result = self.step_on(self.x, self.y)

    def warm_up(self, x: Tensor, y: Tensor) -> Tensor:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            loss = self.step_on(x, y).detach()
        torch.cuda.synchronize()
        return loss

    def step(self) -> Tensor:
        x, y = next(self.batches)
        self.steps += 1
        if self.steps <= self.WARM_UP:
            return self.warm_up(x, y)
        if self.steps == self.WARM_UP + 1:
            self.capture(x, y)
        self.x.copy_(x)
        self.y.copy_(y)
        self.graph.replay()
        return self.result


def trainers(work: Workload, saved: dict[str, Tensor]) -> Iterator[tuple[str, Trainer]]:
    has_images = saved["x"].ndim == 5
    for compiled in [False] if work.get("eager_only") else [False, True]:
        for channels_last in [False, True] if has_images else [False]:
            name = ("compiled" if compiled else "eager") + ", channels last" * channels_last
            yield name, Trainer(work, saved, compiled, channels_last)
            if compiled and work.get("cuda"):
                yield name + ", CUDA graph", GraphTrainer(work, saved, compiled, channels_last)


def variants(
    work: Workload, saved: dict[str, Tensor]
) -> Iterator[tuple[Variant, Callable[[], Tensor]]]:
    torch.compiler.reset()
    for name, trainer in trainers(work, saved):
        losses = [trainer.step().item() for _ in range(CHECKED_PASSES * len(saved["x"]))]
        variant = Variant(name=name, check=losses)
        if not work.get("cuda"):
            variant["tensor_bytes"] = trainer.peak_tensor_bytes()
        yield variant, trainer.step
