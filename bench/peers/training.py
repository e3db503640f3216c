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
        inputs = list(saved["x"])
        if channels_last:
            self.model.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
            inputs = [x.to(memory_format=torch.channels_last) for x in inputs]
        self.batches = cycle(zip(inputs, saved["y"].flatten(1), strict=True))
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-3, fused=True)
        self.loss: Callable[[Tensor, Tensor], Tensor] = (
            torch.compile(self.eager_loss, dynamic=False, fullgraph=True)
            if compiled
            else self.eager_loss
        )

    def eager_loss(self, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(self.model(x).flatten(0, -2), y)

    def step(self) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(*next(self.batches))
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss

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


def variants(
    work: Workload, saved: dict[str, Tensor]
) -> Iterator[tuple[Variant, Callable[[], Tensor]]]:
    torch.compiler.reset()
    has_images = saved["x"].ndim == 5
    for compiled in [False] if work.get("eager_only") else [False, True]:
        for channels_last in [False, True] if has_images else [False]:
            trainer = Trainer(work, saved, compiled, channels_last)
            name = ("compiled" if compiled else "eager") + ", channels last" * channels_last
            losses = [trainer.step().item() for _ in range(CHECKED_PASSES * len(saved["x"]))]
            peak = trainer.peak_tensor_bytes()
            yield Variant(name=name, check=losses, tensor_bytes=peak), trainer.step
