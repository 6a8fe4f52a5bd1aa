"""Batches of crops for one step of training, through cameras of their own.

A search holds each place against dozens of views and keeps the best, so the false pairs that matter
are far more alike than random ones. Most batches therefore put together the families, and the empty
crops, that the network takes for most alike at the time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from training.network.artwork import Floats
from training.network.crops import CELLS, CLAN, EMPTIES, FAMILY, SIGHTINGS, Families
from training.network.scenery import SIDE

_GROUPS = 5
#: A batch takes the two views of a family, so many sightings of each object, and one empty crop.
SEEN = 2
CROPS = 2 + 2 * SEEN + 1
#: The share of the groups that are mined, and the number of nearest crops that they draw from.
_MINED_SHARE, _NEAREST = 0.75, 24
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


@dataclass(frozen=True)
class Batch:
    """The first axis of each is the crop. A family's `CROPS` crops follow each other."""

    crops: Tensor
    cells: Tensor
    poses: Tensor
    #: Families that may show the same real object have the same number.
    sources: Tensor


def shoot(pixels: Floats, order: Floats, into: Floats, rng: Generator) -> None:
    """Writes each crop of bytes as another camera would see it, with its channels in `order`."""
    gammas = np.exp(0.3 * rng.random() * rng.standard_normal((len(pixels), 1), np.float32))
    shots = zip(pixels, _cameras(len(pixels), order, rng), _LEVELS**gammas, into, strict=True)
    for crop, matrix, curve, target in shots:
        cv2.LUT(cv2.transform(crop, matrix), curve, target)


def _cameras(count: int, order: Floats, rng: Generator) -> Floats:
    """4 x 4 colour matrices: exposure, white balance, saturation and haze."""
    strength = rng.uniform(0.2, 1.4, (count, 1, 1))
    normal = strength * rng.standard_normal((count, 8, 1))
    saturation = np.exp(0.22 * normal[:, :1]) * (rng.random() > 0.04)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mixing += 0.04 * saturation * strength * rng.standard_normal((count, 3, 3))
    warmth = np.array([[0.09], [0], [-0.13]]) * normal[:, 1:2]
    gain = np.exp(np.minimum(0.3 * normal[:, 2:3], 0.5) + warmth + 0.035 * normal[:, 3:6])
    matrices = np.zeros((count, 4, 4), np.float32)
    matrices[:, :3, :3] = (gain * mixing)[..., order]
    matrices[:, :3, 3:], matrices[:, 3, 3] = 0.025 * normal[:, 6:7] + 0.005, 1
    return matrices


class Batches:
    def __init__(self, shards: Sequence[Families], rng: Generator) -> None:
        self._shards, self._rng = shards, rng
        self._sources = np.concatenate([shard.sources for shard in shards])
        #: For each view, the families with the nearest views, and the nearest empty crops.
        self._nearest: tuple[NDArray[np.int64], NDArray[np.int64]] | None = None

    def mine(self, describe: Callable[[Tensor], Tensor]) -> None:
        """`describe` gives a unit vector for each crop."""

        def described(crops: slice) -> Tensor:
            pixels = (shard.pixels[:, crops].reshape(-1, SIDE, SIDE, 4) for shard in self._shards)
            chunks = (chunk for each in pixels for chunk in np.array_split(each, len(each) // 100))
            return torch.cat([describe(torch.from_numpy(chunk) / 255) for chunk in chunks])

        views, empties = described(slice(2)), described(slice(-EMPTIES, None))
        real = np.where(self._sources < 0, -1 - np.arange(len(self._sources)), self._sources)
        sources = torch.from_numpy(real).repeat_interleave(2)
        families, crops = [], []
        for some, own in zip(views.split(500), sources.split(500), strict=True):
            others = (some @ views.T).masked_fill_(own[:, None] == sources, -1)
            families.append(others.topk(_NEAREST)[1] // 2)
            crops.append((some @ empties.T).topk(_NEAREST)[1])
        self._nearest = torch.cat(families).numpy(), torch.cat(crops).numpy()

    def _group(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The numbers of `CLAN` families, and of an empty crop for each."""
        rng = self._rng
        first = int(rng.integers(len(self._sources)))
        if self._nearest is None or rng.random() > _MINED_SHARE:
            families = first // CLAN * CLAN + np.arange(CLAN)
            return families, families * EMPTIES + rng.integers(EMPTIES, size=CLAN)
        alike = np.unique(self._nearest[0][2 * first + rng.integers(2)])
        families = np.append(first, rng.choice(alike, CLAN - 1, replace=False))
        views = 2 * families + rng.integers(2, size=CLAN)
        return families, self._nearest[1][views, rng.integers(_NEAREST, size=CLAN)]

    def _gathered(self, family: int, empty: int) -> list[Floats]:
        """The pixels, cells and poses of a family's crops for a batch."""
        size = len(self._shards[0].sources)
        seen = (start + self._rng.permutation(SIGHTINGS)[:SEEN] for start in (2, 2 + SIGHTINGS))
        chosen = np.concatenate(((0, 1), *seen, (FAMILY - 1,)))
        shard, other = self._shards[family // size], self._shards[empty // EMPTIES // size]
        gathered = [
            each[family % size, chosen] for each in (shard.pixels, shard.cells, shard.poses)
        ]
        gathered[0][-1] = other.pixels[empty // EMPTIES % size, empty % EMPTIES - EMPTIES]
        return gathered

    def draw(self) -> Batch:
        rng = self._rng
        crops = np.empty((_GROUPS, CLAN, CROPS, SIDE, SIDE, 4), np.float32)
        all_cells, all_poses, sources = [], [], []
        for group in crops:
            # Another order of the channels makes other objects, and so does a turn or a mirror.
            order = rng.permutation(3) if rng.random() < 0.5 else np.arange(3)
            signs, transposed = rng.choice((1, -1), 2), bool(rng.random() < 0.5)
            change = np.diag(signs)[:: -1 if transposed else 1]
            for into, family, empty in zip(group, *self._group(), strict=True):
                pixels, cells, poses = self._gathered(family, empty)
                pixels = turned(pixels.view(np.uint32), signs, transposed).view(np.uint8)
                shoot(pixels, order, into, rng)
                poses = change @ poses
                poses[..., :2] = poses[..., :2] @ change.T
                all_cells.append(turned(cells, signs, transposed).reshape(CROPS, CELLS**2, -1))
                all_poses.append(poses)
                source = self._sources[family]
                sources += [source if source >= 0 else -1 - family] * CROPS
        return Batch(
            torch.from_numpy(crops).flatten(0, 2),
            torch.from_numpy(np.vstack(all_cells)).float(),
            torch.from_numpy(np.vstack(all_poses)).float(),
            torch.tensor(sources),
        )


def turned(pictures: Floats, signs: Floats, transposed: bool) -> Floats:
    pictures = pictures[:, :: signs[1], :: signs[0]]
    return np.ascontiguousarray(pictures.swapaxes(1, 2) if transposed else pictures)
