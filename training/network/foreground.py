"""The network that says what in a box is the object, and its training.

`rust/src/model/foreground/prior.rs` is its twin.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.network.artwork import Floats
from training.network.backbone import COARSE, FINE, Backbone, Features
from training.network.batches import shoot, turned
from training.network.descent import Descent, Report, prefetched
from training.network.layers import Colours, Convolution

_GROUPS, _GROUP = 8, 8


class Foreground(nn.Module):
    """From the backbone's maps down to 4 x 4 cells, which see the whole box, and up to 32 x 32."""

    def __init__(self) -> None:
        super().__init__()
        self.colours, self.to_fine = Colours(4, 32, 4, 4), Convolution(FINE, 32, 1)
        self.to_cells, self.from_fine = Convolution(COARSE, 64, 1), Convolution(32, 64, stride=2)
        self.to_context = Convolution(64, 96, stride=2)
        self.context_a, self.context_b = Convolution(96, 96), Convolution(96, 96)
        self.from_context = Convolution(96, 64, 1)
        self.cells_a, self.cells_b = Convolution(64, 64), Convolution(64, 32)
        self.mix, self.head = Convolution(32, 32), Convolution(32, 32, 1)

    def forward(self, features: Features) -> Tensor:
        """The log odds of each cell."""

        def enlarged(values: Tensor) -> Tensor:
            return functional.interpolate(values, scale_factor=2)

        with torch.autocast("cpu", torch.bfloat16):
            fine = (self.colours(features.pixels) + self.to_fine(features.fine)).relu_()
            cells = (self.to_cells(features.coarse) + self.from_fine(fine)).relu_()
            context = self.to_context(cells).relu_()
            context = (context + self.context_b(self.context_a(context).relu_())).relu_()
            cells = (cells + enlarged(self.from_context(context))).relu_()
            fine = (fine + enlarged(self.cells_b(self.cells_a(cells).relu_()))).relu_()
            head = self.head(self.mix(fine).relu_())
        return 4 * functional.pixel_shuffle(head[:, :4].float(), 2)[:, 0]


def fit(
    backbone: Backbone,
    shards: Sequence[tuple[Floats, Floats]],
    steps: int,
    seed: int,
    report: Report,
) -> Foreground:
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Foreground()

    def draw() -> tuple[Features, Tensor]:
        crops, targets = np.empty((_GROUPS, _GROUP, *shards[0][0].shape[1:]), np.float32), []
        for group in crops:
            pixels, masks = shards[int(rng.integers(len(shards)))]
            chosen = rng.integers(len(masks), size=_GROUP)
            # Most things stand upright, with their shadows below them.
            is_upright = rng.random() < 0.7
            signs = np.array((rng.choice((1, -1)), 1 if is_upright else rng.choice((1, -1))))
            transposed = not is_upright and rng.random() < 0.5
            shoot(turned(pixels[chosen], signs, transposed), rng.permutation(3), group, rng)
            targets.append(turned(masks[chosen], signs, transposed))
        return backbone(torch.from_numpy(crops).flatten(0, 1)), torch.from_numpy(np.vstack(targets))

    descent = Descent(network, steps, {"mask": 1.0}, report)
    for features, masks in prefetched(draw, steps):
        loss = functional.binary_cross_entropy_with_logits(network(features), masks / 255)
        descent.step({"mask": loss})
    return network.eval()
