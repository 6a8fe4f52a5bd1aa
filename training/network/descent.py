"""Steps of training, and the batches for them."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor, nn

T = TypeVar("T")
Report: TypeAlias = Callable[[str], object]

_LEARNING_RATE, _WEIGHT_DECAY, _WARM_UP_STEPS = 5e-3, 0.05, 50
#: The learning rate falls to zero over this last share of the steps.
_COOLING = 0.55
_REPORT_STEPS = 250


class Descent:
    """Muon (Jordan and others, 2024) moves the weights; it needs far fewer steps than Adam."""

    def __init__(
        self, module: nn.Module, steps: int, weights: Mapping[str, float], report: Report
    ) -> None:
        matrices, vectors = ([p for p in module.parameters() if p.ndim == n] for n in (2, 1))
        self._optimisers: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(vectors, fused=True),
        )
        self._steps, self._weights, self._report, self._done = steps, weights, report, 0
        self._means = dict.fromkeys(weights, 0.0)

    def step(self, losses: Mapping[str, Tensor]) -> None:
        torch.autograd.backward([self._weights[name] * loss for name, loss in losses.items()])
        left = 1 - self._done / self._steps
        self._done += 1
        rate = _LEARNING_RATE * min(self._done / _WARM_UP_STEPS, 1, left / _COOLING)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        for name, loss in losses.items():
            self._means[name] += loss.item() / _REPORT_STEPS
        if self._done % _REPORT_STEPS == 0:
            means = ", ".join(f"{name} {mean:.3f}" for name, mean in self._means.items())
            self._report(f"step {self._done}: {means}")
            self._means = dict.fromkeys(self._weights, 0.0)


def prefetched(draw: Callable[[], T], count: int) -> Iterator[T]:
    """So many results of `draw`, each made by another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(draw)
        for left in reversed(range(count)):
            ready = coming.result()
            if left:
                coming = thread.submit(draw)
            yield ready
