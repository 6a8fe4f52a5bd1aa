"""What the peers share: their results, their clock and the removal of overlapping results."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np
from coherency_rs._base.geometry import Box, Floats
from coherency_rs._io.pictures import Pixels
from coherency_rs.suite.matching import box_overlap
from numpy.typing import NDArray

#: FLANN's randomised kd-trees, and the leaves that a search of them may check.
FLANN_TREES = {"algorithm": 1, "trees": 4}
FLANN_CHECKS = {"checks": 32}


@dataclass(frozen=True, eq=False)
class Hit:
    name: str
    score: float
    bbox: Box
    transform: Floats
    azimuth: float | None = None


class Peer:
    """Adds up the time spent in OpenCV, so that our Python around it costs the peer nothing."""

    seconds = 0.0

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start

    def grey(self, pixels: Pixels) -> NDArray[np.uint8]:
        with self.timed():
            return (
                pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
            )

    def root_sift(
        self, sift: cv2.SIFT, grey: NDArray[np.uint8], mask: NDArray[np.bool_] | None = None
    ) -> tuple[Floats, NDArray[np.float32]]:
        """Rows of x, y, size and clockwise degrees, and their RootSIFT descriptors."""
        allowed = None if mask is None else mask.astype(np.uint8)
        with self.timed():
            points, descriptors = sift.detectAndCompute(grey, allowed)
        if not points:
            return np.empty((0, 4)), np.empty((0, 128), np.float32)
        frames = np.array([(*point.pt, point.size, point.angle) for point in points])
        return frames, np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))


def distinct(hits: Iterable[Hit], size: tuple[int, int], overlap: float) -> list[Hit]:
    """Best first, without any that overlaps a better one by more than `overlap`."""
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: -hit.score):
        if all(box_overlap(hit.bbox, other.bbox, size) <= overlap for other in kept):
            kept.append(hit)
    return kept
