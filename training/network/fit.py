"""Training the network on families of crops.

The descriptor of a whole sighting must pick its own object's view, and each of its cells the same
place on that view (InfoNCE: van den Oord and others, 2018). A fixed similarity stands for "none of
these" in every choice, so that similarities mean the same for all objects. The matcher must tell
the own view from the look-alike's and from the nearest other one, and say where the object lies.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from training.network.artwork import Floats
from training.network.crops import CELLS, CLAN, EMPTIES, FAMILY, REACH, SIDE, SIGHTINGS, Families
from training.network.model import Network

_FAMILIES = 5 * CLAN
#: A batch takes the two views of a family, so many sightings of each object, and one empty crop.
_SEEN = 2
_CROPS = 2 + 2 * _SEEN + 1
_LEARNING_RATE, _WEIGHT_DECAY, _WARM_UP_STEPS = 5e-3, 0.05, 50
#: The learning rate falls to zero over this last share of the steps.
_COOLING = 0.45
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
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


def _cameras(order: Floats, rng: Generator) -> Floats:
    """A 4 x 4 colour matrix for each crop: exposure, white balance, saturation and haze."""
    strength = rng.uniform(0.3, 1.4, (_CROPS, 1, 1))
    normal = strength * rng.standard_normal((_CROPS, 8, 1))
    saturation = np.exp(0.22 * normal[:, :1]) * (rng.random() > 0.04)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mixing += 0.03 * saturation * strength * rng.standard_normal((_CROPS, 3, 3))
    warmth = np.array([[0.09], [0], [-0.13]]) * normal[:, 1:2]
    gain = np.exp(np.minimum(0.36 * normal[:, 2:3] - 0.08, 0.5) + warmth + 0.035 * normal[:, 3:6])
    matrices = np.zeros((_CROPS, 4, 4), np.float32)
    matrices[:, :3, :3] = (gain * mixing)[..., order]
    matrices[:, :3, 3:], matrices[:, 3, 3] = 0.025 * normal[:, 6:7] + 0.01, 1
    return matrices


def _family(
    shard: Families, family: int, order: Floats, into: Floats, rng: Generator
) -> list[Floats]:
    """Writes some crops of a family, turned or mirrored alike. Gives their cells and poses."""
    first, second = (start + rng.permutation(SIGHTINGS)[:_SEEN] for start in (2, 2 + SIGHTINGS))
    chosen = np.array([0, 1, *first, *second, FAMILY - 1 - rng.integers(EMPTIES)])
    (across, down), transposed = rng.choice((1, -1), 2), rng.random() < 0.5

    def turned(pictures: Floats) -> Floats:
        pictures = pictures[:, ::down, ::across]
        return np.ascontiguousarray(pictures.swapaxes(1, 2) if transposed else pictures)

    pixels = turned(shard.pixels[family, chosen].view(np.uint32)).view(np.uint8)
    curves = _LEVELS ** (0.5 * np.exp(0.17 * rng.standard_normal((_CROPS, 1), np.float32)))
    for crop, matrix, curve, target in zip(pixels, _cameras(order, rng), curves, into, strict=True):
        cv2.LUT(cv2.transform(crop, matrix), curve, target)
    change = np.diag((across, down))[:: -1 if transposed else 1]
    poses = change @ shard.poses[family, chosen]
    poses[..., :2] = poses[..., :2] @ change.T
    return [turned(shard.cells[family, chosen]).reshape(_CROPS, CELLS * CELLS, -1), poses]


def _batch(shards: Sequence[Families], rng: Generator) -> list[Tensor]:
    """The crops, cells, poses and sources of a few clans."""
    crops, truth, sources = np.empty((_FAMILIES, _CROPS, SIDE, SIDE, 4), np.float32), [], []
    for place in range(_FAMILIES):
        if place % CLAN == 0:
            shard = shards[int(rng.integers(len(shards)))]
            clan = int(rng.integers(len(shard.sources) // CLAN))
            # Another order of the channels makes other objects.
            order = rng.permutation(3) if rng.random() < 0.5 else np.arange(3)
        family = clan * CLAN + place % CLAN
        truth.append(_family(shard, family, order, crops[place], rng))
        sources += [shard.sources[family] if shard.sources[family] >= 0 else -1 - place] * _CROPS
    cells, poses = (torch.from_numpy(np.vstack(each)).float() for each in zip(*truth, strict=True))
    return [torch.from_numpy(crops).flatten(0, 1), cells, poses, torch.tensor(sources)]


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


def _losses(
    network: Network, crops: Tensor, cells: Tensor, poses: Tensor, sources: Tensor
) -> dict[str, Tensor]:
    with torch.autocast("cpu", torch.bfloat16):
        said = network(crops)
    numbers = torch.arange(len(cells))
    family, place = numbers // _CROPS, numbers % _CROPS
    is_view, is_shown = place < 2, place < _CROPS - 1
    # Each crop's object is named by the number of its view. The empty crop borrows the first.
    own = family * _CROPS + torch.where(is_view, place, (place - 2) // _SEEN % 2)
    unsure = (sources[:, None] == sources) & (family[:, None] != family)
    wholes = (said.whole @ said.whole.T).masked_fill(unsure | torch.eye(len(own)).bool(), _EXCLUDED)

    seen = numbers[~is_view]
    strangers = wholes[seen].masked_fill(~is_view | (family[seen, None] == family), _EXCLUDED)
    views = torch.cat((own[seen], 2 * family[seen] * _CROPS + 1 - own[seen], strangers.argmax(1)))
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
    shards: Sequence[Families], steps: int, seed: int, report: Callable[[str], object]
) -> Network:
    """Muon (Jordan and others, 2024) moves the weights; it needs far fewer steps than Adam."""
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Network()
    matrices, vectors = ([p for p in network.parameters() if p.ndim == n] for n in (2, 1))
    optimisers: tuple[torch.optim.Optimizer, ...] = (
        torch.optim.Muon(matrices, _LEARNING_RATE, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(vectors, _LEARNING_RATE),
    )
    means: dict[str, float] = {}
    for step in range(steps):
        losses = _losses(network, *_batch(shards, rng))
        torch.autograd.backward([_WEIGHTS[name] * loss for name, loss in losses.items()])
        rate = _LEARNING_RATE * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _COOLING)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        for name, loss in losses.items():
            means[name] = means.get(name, 0) + (loss.item() - means.get(name, 0)) / min(
                step + 1, 100
            )
        if (step + 1) % 500 == 0:
            report(f"step {step + 1}: " + ", ".join(f"{k} {v:.3f}" for k, v in means.items()))
    return network.eval()
