"""The region cue: regions of one colour, whose contours give the pose.

This is Furesjö's colour-contour pathway made fast enough to be a default, and freed from hue so
that it finds grey objects too. The work is done in `rust/src/propose/plain.rs`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coherency_rs import _core
from coherency_rs._base.threads import cached_property
from coherency_rs.cues.cue import Portrait, Proposal, Scene


@dataclass(frozen=True)
class _Shape:
    mask: NDArray[np.bool_]
    colour: tuple[int, int, int]

    @cached_property
    def silhouette(self) -> "_core.Silhouette":
        return _core.Silhouette(self.mask, self.colour)


@dataclass(frozen=True)
class Regions:
    """For views of one flat colour, which give windows nothing but their outline."""

    def suits(self, portrait: Portrait) -> bool:
        return _core.is_plain(portrait.rgba)

    def learn(self, portrait: Portrait) -> _Shape | None:
        if not portrait.mask.any():
            return None
        red, green, blue, _ = map(int, np.median(portrait.rgba[portrait.mask], axis=0))
        return _Shape(portrait.mask, (red, green, blue))

    def propose(self, features: Sequence[_Shape], scene: Scene) -> Iterator[Proposal]:
        silhouettes = [shape.silhouette for shape in features]
        found = _core.propose_regions(scene.pixels, silhouettes, scene.sizes, scene.angles)
        return map(Proposal._make, found)
