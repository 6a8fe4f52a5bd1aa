"""Training the network on families of crops.

The descriptor of a whole sighting must pick its own object's view, and each of its cells the same
place on that view (InfoNCE: van den Oord and others, 2018). A fixed similarity stands for "none of
these" in every choice, so that similarities mean the same for all objects. The matcher must tell
the own view from the look-alike's and from the nearest other one, and say where the object lies.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.network.backbone import Backbone, Features
from training.network.batches import CROPS, SEEN, Batch, Batches
from training.network.crops import REACH, Families
from training.network.descent import Descent, Report, prefetched
from training.network.model import Network

#: Look-alikes are mined at this step, and again after each so many.
_FIRST_MINING, _MINING_STEPS = 400, 2600
_WHOLE_SHARPNESS, _PART_SHARPNESS = 14.0, 12.0
#: The similarity that stands for "none of these".
_NONE = 0.5
#: Cells show the same place within this distance, in an object that is two units long.
_SAME_PLACE = 0.13
_WEIGHTS = {
    "whole": 0.7,
    "where": 1.0,
    "which": 0.25,
    "nothing": 0.25,
    "foreground": 2.0,
    "same": 3.0,
    "extent": 8.0,
    "error": 0.3,
    "rotation": 1.0,
}
_EXCLUDED = -3.0


def _whole_loss(similarities: Tensor, same: Tensor, is_view: Tensor) -> Tensor:
    """Each true pair competes with all false pairs of its crop. Pairs with a view count double."""
    rivals = functional.pad(similarities.masked_fill(same, _EXCLUDED), (0, 1), value=_NONE)
    rivals = (rivals * _WHOLE_SHARPNESS).logsumexp(1, keepdim=True)
    weights = (same & (similarities > _EXCLUDED)) * (1.0 + (is_view | is_view[:, None]))
    losses = functional.softplus(rivals - similarities * _WHOLE_SHARPNESS)
    return _mean(losses, weights) + 0.15 * (rivals - _NONE * _WHOLE_SHARPNESS).mean()


def _part_losses(
    similarities: Tensor, cells: Tensor, view: Tensor, upright: Tensor
) -> dict[str, Tensor]:
    """`similarities` is by view, sighting, its cell and the view's. The own view comes first."""
    logits = (similarities - _NONE) * _PART_SHARPNESS
    odds = logits.exp().sum(-1)
    total = odds.sum(0).log1p()
    distances = torch.cdist(cells[..., :3], view[..., :3]) / _SAME_PLACE
    targets = (-0.5 * distances.clamp(max=6).square()).exp() * (view[:, None, :, 3] > 0.4)
    share, mass = cells[..., 3], targets.sum(-1) + 1e-6
    shown = share * (share > 0.3)
    matched = shown * mass.clamp(max=1) * (0.4 + 0.6 * upright[:, None])
    return {
        "where": _mean(total - (targets * logits[0]).sum(-1) / mass, matched),
        "which": _mean(total - odds[0].log(), shown),
        "nothing": _mean(total, share + cells[..., 4] < 0.02),
    }


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum()


def _extents(poses: Tensor) -> tuple[Tensor, Tensor]:
    """The matcher's `extent` and `rotation` for some true poses."""
    left, spreads, right = torch.linalg.svd(poses[..., :2])
    log = left * (REACH * spreads).log()[:, None] @ left.mT
    shape = (log[:, 0, 0] + log[:, 1, 1]) / 2, (log[:, 0, 0] - log[:, 1, 1]) / 2, log[:, 0, 1]
    return torch.column_stack((poses[..., 2], *shape)), (left @ right)[..., 0]


def _losses(network: Network, batch: Batch, features: Features) -> dict[str, Tensor]:
    cells, poses, sources = batch.cells, batch.poses, batch.sources
    said = network(features)
    numbers = torch.arange(len(cells))
    family, place = numbers // CROPS, numbers % CROPS
    is_view, is_shown = place < 2, place < CROPS - 1
    # Each crop's object is named by the number of its view. The empty crop borrows the first.
    own = family * CROPS + torch.where(is_view, place, (place - 2) // SEEN % 2)
    unsure = (sources[:, None] == sources) & (family[:, None] != family)
    wholes = (said.whole @ said.whole.T).masked_fill(unsure | torch.eye(len(own)).bool(), _EXCLUDED)

    seen = numbers[~is_view]
    strangers = wholes[seen].masked_fill(~is_view | (family[seen, None] == family), _EXCLUDED)
    views = torch.cat((own[seen], 2 * family[seen] * CROPS + 1 - own[seen], strangers.argmax(1)))
    answers, similarities = network.match(said[seen.repeat(3)], said[views])
    extent, rotation = _extents(poses[seen])
    found, first = cells[seen, :, 3].sum(1) > 1, slice(len(seen))
    errors = (answers.extent[first] - extent).abs().mean(1)
    labels = functional.pad(found.float(), (0, 2 * len(seen)))
    foreground = cells[..., 3].clamp(0, 1)
    return {
        "whole": _whole_loss(wholes, (own[:, None] == own) & is_shown & is_shown[:, None], is_view),
        **_part_losses(
            similarities.unflatten(0, (3, -1)), cells[seen], cells[own[seen]], rotation[:, 0] > 0.8
        ),
        "foreground": functional.binary_cross_entropy_with_logits(said.cues[..., 0], foreground),
        "same": functional.binary_cross_entropy_with_logits(answers.same, labels),
        "extent": _mean(errors, found),
        # This is the likelihood of Laplace's distribution.
        "error": _mean(errors.detach() / answers.error[first].exp() + answers.error[first], found),
        "rotation": _mean((answers.rotation[first] - rotation).square().sum(1), found),
    }


def fit(
    backbone: Backbone, shards: Sequence[Families], steps: int, seed: int, report: Report
) -> Network:
    torch.manual_seed(seed)
    batches, network = Batches(shards, np.random.default_rng(seed)), Network()

    def draw() -> tuple[Batch, Features]:
        batch = batches.draw()
        return batch, backbone(batch.crops)

    descent = Descent(network, steps, _WEIGHTS, report)
    for start, end in pairwise([0, *range(_FIRST_MINING, steps, _MINING_STEPS), steps]):
        if start:
            with torch.no_grad():
                batches.mine(lambda crops: network.eval()(backbone(crops)).whole)
        for batch, features in prefetched(draw, end - start):
            descent.step(_losses(network.train(), batch, features))
    return network.eval()
