"""The whole method: learning views (chapter 3), and searching a scene's pyramid (chapter 4)."""

from collections.abc import Mapping, Sequence

import numpy as np
from coherency_rs import View
from coherency_rs._search import pyramid
from coherency_rs.config import ThesisConfig

from reference import clusters, coherency, windows
from reference.clusters import Estimate
from reference.coherency import Claim, HypothesisMap
from reference.kdtree import KdTree
from reference.natural_bases import natural_basis


def miniature(picture: np.ndarray, mask: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A view and its mask with the longer side at `size`, free of the background's colours."""
    factor = max(mask.shape) / size
    shape = max(1, round(mask.shape[0] / factor)), max(1, round(mask.shape[1] / factor))
    sums = windows.shrink(np.dstack([picture * mask[..., None], mask]), factor, shape)
    # A turned window can touch the pixels just outside the mask: they take their neighbours' mean.
    wide = np.pad(sums, ((1, 1), (1, 1), (0, 0)))
    around = wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]
    filled = np.where(sums[..., 3:] > 1e-3, sums, around)
    return filled[..., :3] / np.maximum(filled[..., 3:], 1e-3), sums[..., 3] > 0.501


def describe(
    channel: windows.Channel, x: int, y: int, config: ThesisConfig, learning: bool
) -> list[tuple[float, np.ndarray]]:
    """A window's descriptor in the natural basis, at each of its orientations."""
    diameter = config.window_diameter
    basis = natural_basis(diameter, channel.name, channel.encoding, config.dimensions)
    vectors = windows.vectors(channel, x, y, diameter, secondary=learning)
    return [(orientation, windows.project(vector, basis)) for orientation, vector in vectors]


class Detector:
    """Learns views whose pictures are (H, W, 3) arrays, and whose masks are boolean or None."""

    def __init__(self, objects: Mapping[str, Sequence[View]], config: ThesisConfig) -> None:
        self.config = config
        self.widths: dict[str, float] = {}
        learned: list[list[tuple[np.ndarray, Claim]]] = [[], [], []]
        first = 0
        for name, views in objects.items():
            turntable = [row for row, view in enumerate(views, first) if view.azimuth is not None]
            widths = []
            for row, view in enumerate(views, first):
                picture = np.asarray(view.image, float)
                mask = np.ones(picture.shape[:2], bool) if view.mask is None else view.mask
                widths.append((np.ptp(np.flatnonzero(mask.any(axis=0))) + 1) / max(mask.shape))
                group = turntable[0] if row in turntable else row
                claim = Claim(name, group, view.azimuth or 0, view.elevation or 0, 0, 0, 0, 0)
                for size in config.sizes:
                    self._learn(picture, mask, claim._replace(size=size), learned)
            self.widths[name] = float(np.mean(widths))
            first += len(views)
        self.trees = [KdTree(np.array([d for d, _ in c]), [w for _, w in c]) for c in learned]

    def _learn(self, picture: np.ndarray, mask: np.ndarray, claim: Claim, learned: list) -> None:
        """Add each window's descriptors to their channels' lists, with what is known of it."""
        config, size = self.config, claim.size
        centre_y, centre_x = np.divide(mask.shape, max(mask.shape)) * size / 2 - 0.5
        small, inside = miniature(picture, mask, size)
        channels = windows.split_channels(small, config.channels, config.encoding)
        for x, y in windows.grid(inside, config.window_diameter, config.learn_spacing):
            placed = claim._replace(u=(x - centre_x) / size, v=(y - centre_y) / size)
            for channel, own in zip(channels, learned, strict=True):
                for orientation, descriptor in describe(channel, x, y, config, learning=True):
                    own.append((descriptor, placed._replace(angle=orientation)))

    def candidates(self, tree: KdTree, channel: windows.Channel, x: int, y: int) -> list[Claim]:
        """Section 4.1: the neighbours of a window, turned by its own orientation."""
        return [
            claim._replace(angle=(claim.angle - orientation + 180) % 360 - 180)
            for orientation, descriptor in describe(channel, x, y, self.config, learning=False)
            for _, claim in tree.nearest(
                descriptor, self.config.neighbours, self.config.epsilon / self.config.effort
            )
        ]

    def cross_channel_map(self, level: np.ndarray) -> HypothesisMap:
        config, sets = self.config, {}
        channels = windows.split_channels(level, config.channels, config.encoding)
        whole = np.ones(level.shape[:2], bool)
        for x, y in windows.grid(whole, config.window_diameter, config.search_spacing):
            pairs = zip(self.trees, channels, strict=True)
            candidates = [self.candidates(tree, channel, x, y) for tree, channel in pairs]
            if coherent := coherency.cross_channel(candidates, config):
                sets[x, y] = coherent
        return sets

    def detect(self, scene: np.ndarray) -> list[Estimate]:
        """The instances in an (H, W, 3) array, with the most sets first."""
        config, found = self.config, []
        for shrink, _ in pyramid.plan(config, scene.shape[:2], np.empty((0, 3)), None):
            shape = int(scene.shape[0] / shrink), int(scene.shape[1] / shrink)
            level = windows.shrink(scene.astype(float), shrink, shape)
            coherent = coherency.spatial(self.cross_channel_map(level), config)
            for each in clusters.merge(clusters.dbscan(coherent, config), self.widths, config):
                x, y = ((place + 0.5) * shrink - 0.5 for place in (each.x, each.y))
                found.append(each._replace(x=x, y=y, size=each.size * shrink, shrink=shrink))
        return clusters.across_levels(found, self.widths)
