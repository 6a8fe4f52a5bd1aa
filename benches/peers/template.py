"""The peer for one part at a known scale: `matchTemplate` at every angle, from coarse to fine."""

import math

import cv2
import numpy as np
from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs._io.pictures import Pixels
from coherency_rs.suite import planar
from numpy.typing import NDArray

from benches.peers.base import Hit, Peer, distinct

#: The pyramid stops while the template's shorter side is still this long.
COARSEST_SIDE = 12
#: Normalised correlation that a result needs, and that a candidate needs on coarser levels.
MIN_SCORE, MIN_COARSE_SCORE = 0.6, 0.5
#: Pixels searched around a candidate on each finer level.
SLACK = 3
OVERLAP = 0.5


class TemplatePeer(Peer):
    def __init__(self, name: str, template: Pixels) -> None:
        self.name = name
        self.size = template.shape[1::-1]
        depth = max(0, math.floor(math.log2(min(self.size) / COARSEST_SIDE)))
        self.templates = self._pyramid(template, depth)

    def _pyramid(self, pixels: Pixels, depth: int) -> list[NDArray[np.uint8]]:
        """Pixel (x, y) of each level is centred on pixel (2x, 2y) of the one before."""
        levels = [self.grey(pixels)]
        with self.timed():
            for _ in range(depth):
                levels.append(cv2.pyrDown(levels[-1]))
        return levels

    def __call__(self, pixels: Pixels) -> list[Hit]:
        levels = self._pyramid(pixels, len(self.templates) - 1)
        size = pixels.shape[1::-1]
        hits = distinct(self._sweep(levels), size, OVERLAP)
        for level in reversed(range(len(levels) - 1)):
            refined = [self._refine(levels[level], level, hit) for hit in hits]
            hits = [hit for hit in refined if hit.score >= MIN_COARSE_SCORE]
        return distinct((hit for hit in hits if hit.score >= MIN_SCORE), size, OVERLAP)

    def _step(self, level: int) -> float:
        """The turn, in degrees, that moves the template's ends by one pixel."""
        return math.degrees(2 / max(self.templates[level].shape))

    def _correlate(
        self, image: NDArray[np.uint8], level: int, level_from_patch: Floats, size: tuple[int, int]
    ) -> NDArray[np.float32]:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        with self.timed():
            patch = cv2.warpAffine(
                image, level_from_patch[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE
            )
            return cv2.matchTemplate(patch, self.templates[level], cv2.TM_CCOEFF_NORMED)

    def _hit(self, level: int, level_from_template: Floats, score: float) -> Hit:
        transform = planar.turn(0, 2**level) @ level_from_template @ planar.turn(0, 2.0**-level)
        box = planar.bounds(project(transform, planar.frame(self.size)))
        return Hit(self.name, float(score), box, transform)

    def _sweep(self, levels: list[NDArray[np.uint8]]) -> list[Hit]:
        level, image = len(levels) - 1, levels[-1]
        hits = []
        for angle in np.linspace(0, 360, math.ceil(360 / self._step(level)), endpoint=False):
            turned = project(planar.turn(-angle), planar.frame(image.shape[::-1]))
            x0, y0, x1, y1 = planar.bounds(turned)
            pose = planar.turn(angle) @ translation(x0, y0)
            scores = self._correlate(image, level, pose, (math.ceil(x1 - x0), math.ceil(y1 - y0)))
            peaks = (scores >= MIN_COARSE_SCORE) & (scores == cv2.dilate(scores, np.ones((5, 5))))
            hits += [
                self._hit(level, pose @ translation(x, y), scores[y, x])
                for y, x in np.argwhere(peaks)
            ]
        return hits

    def _refine(self, image: NDArray[np.uint8], level: int, hit: Hit) -> Hit:
        height, width = self.templates[level].shape
        pose = planar.turn(0, 2.0**-level) @ hit.transform @ planar.turn(0, 2**level)
        middle = translation(*planar.centre((width, height)))
        tried = []
        for turn in (-self._step(level), 0, self._step(level)):
            turned = pose @ middle @ planar.turn(turn) @ np.linalg.inv(middle)
            turned = turned @ translation(-SLACK, -SLACK)
            scores = self._correlate(image, level, turned, (width + 2 * SLACK, height + 2 * SLACK))
            y, x = np.unravel_index(scores.argmax(), scores.shape)
            tried.append(self._hit(level, turned @ translation(x, y), scores[y, x]))
        return max(tried, key=lambda hit: hit.score)
