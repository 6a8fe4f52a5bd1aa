"""What a cue is given, and what it gives back.

Points are complex numbers ``x + iy`` with y down, so a similarity transform is
``scene = turn * view + shift``: `turn` holds the scale and the rotation.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs import _core
from coherency_rs._base.threads import cached_property
from coherency_rs._io.pictures import Pixels, read_pixels

Floats: TypeAlias = NDArray[np.floating[Any]]
Points: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Feature = TypeVar("Feature")

#: The verification pulls in 10% of scale, so levels 19% apart leave no size out.
_LEVELS_PER_OCTAVE = 4


def as_points(rows: NDArray[Any], columns: NDArray[Any]) -> Points:
    """Points from array indices, in the order that `np.nonzero` gives them."""
    return np.asarray(columns + 1j * rows)


@dataclass(frozen=True)
class Level:
    """A resampled picture, and the way back to the pixels that it was made from."""

    rgb: Floats  # (H, W, 3), 0 to 1
    shrink: float  # original pixels per pixel of this level

    @cached_property
    def grey(self) -> Floats:
        return np.asarray(self.rgb @ np.full(3, 1 / 3, np.float32))

    def to_original(self, points: Any) -> Any:
        return (points + (0.5 + 0.5j)) * self.shrink - (0.5 + 0.5j)


def _resample(picture: Image.Image, shrink: float) -> NDArray[np.uint8]:
    """Shrink by exactly `shrink` along both axes, dropping what does not fill a last pixel."""
    size = [max(1, int(side / shrink)) for side in picture.size]
    box = (0, 0, min(size[0] * shrink, picture.width), min(size[1] * shrink, picture.height))
    return np.asarray(picture.resize((size[0], size[1]), Image.Resampling.BILINEAR, box))


@dataclass(frozen=True)
class Portrait:
    """The picture that a model keeps of one view."""

    rgba: NDArray[np.uint8]

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return self.rgba[..., 3] >= 128

    @property
    def size(self) -> float:
        """The side of a square with the object's area."""
        return math.sqrt(max(1, int(np.count_nonzero(self.mask))))

    def at_size(self, size: float) -> tuple[Level, NDArray[np.bool_]]:
        """The view and its mask, resampled to `size`, on a ground of the object's mean colour."""
        shrink = self.size / size
        rgb = self.rgba[..., :3].copy()
        rgb[~self.mask] = rgb[self.mask].mean(axis=0) if self.mask.any() else 0
        level = Level(_resample(Image.fromarray(rgb), shrink) / np.float32(255), shrink)
        return level, _resample(Image.fromarray(self.rgba[..., 3]), shrink) >= 128


@dataclass
class Scene:
    """A picture to search. Its levels are made once, for all the cues that ask."""

    pixels: Pixels
    #: The least and greatest `Portrait.size` that a wanted object may have here.
    sizes: tuple[float, float] = (0.0, math.inf)
    #: The angles that it may have: degrees, counter-clockwise from the first to the second.
    angles: tuple[float, float] = (-180.0, 180.0)
    _levels: dict[int, Level] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _picture(self) -> Image.Image:
        rgb: NDArray[Any] = np.broadcast_to(self.pixels[..., :3], (*self.pixels.shape[:2], 3))
        gain = np.float32(255 / _core.white(read_pixels(self.pixels)))
        return Image.fromarray(np.minimum(rgb * gain + 0.5, 255).astype(np.uint8))

    def level(self, index: int = 0) -> Level:
        """Level 0 has the picture's own size. What the core takes for white becomes 1."""
        if index not in self._levels:
            shrink = 2 ** (index / _LEVELS_PER_OCTAVE)
            rgb = _resample(self._picture, shrink) / np.float32(255)
            self._levels[index] = Level(rgb, shrink)
        return self._levels[index]

    def levels(self, size: float) -> Iterator[Level]:
        """The levels on which a wanted object could have about `size`."""
        least, greatest = self.sizes[0], min(self.sizes[1], *self.pixels.shape[:2])
        first, last = (
            round(_LEVELS_PER_OCTAVE * math.log2(max(bound / size, 1.0)))
            for bound in (least, greatest)
        )
        return (self.level(index) for index in range(first, last + 1))


class Proposal(NamedTuple):
    """A guess that a feature's portrait lies in the scene at ``turn * point + shift``."""

    feature: int  # index into the features that the cue was given
    turn: complex
    shift: complex
    strength: float  # the cue's own evidence: comparable only within one cue

    def matrix(self) -> NDArray[np.float64]:
        """The 3 x 3 transform from the portrait to the scene."""
        turn, shift = self.turn, self.shift
        return np.array(
            [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
        )


@runtime_checkable
class Cue(Protocol[Feature]):
    """One way of guessing where a view lies. The model clusters and verifies the guesses.

    A cue must be hashable, and what it learns must be picklable: equal features are kept once.
    """

    def suits(self, portrait: Portrait) -> bool:
        """Whether this cue is a good way to find this view."""

    def learn(self, portrait: Portrait) -> Feature | None:
        """What to look for, or None if the view offers this cue nothing."""

    def propose(self, features: Sequence[Feature], scene: Scene) -> Iterable[Proposal]:
        """Poses for any of the features."""
