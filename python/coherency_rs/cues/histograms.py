"""Colour and receptive-field histograms (Furesjö, sections 2.7.1 and 3.2).

Every pixel gets the number of a bin, and a view is the histogram of its pixels' numbers, of which
only the filled bins are stored. Back-projection (Swain and Ballard) shows where to look, and the
histogram under the mask ranks those places. A histogram has no orientation, so a place is proposed
at every angle that the verification could not reach from another.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from coherency_rs.cues.cue import Floats, Level, Points, Portrait, Proposal, Scene, as_points
from coherency_rs.cues.sampling import blur, derivative, peaks, read_at, spread
from coherency_rs.errors import InputError
from coherency_rs.extras import opencv

Kind: TypeAlias = Literal["colour", "receptive-fields"]
Measure: TypeAlias = Literal["chi-squared", "intersection"]
Bins: TypeAlias = NDArray[np.intp]

#: Views are learned at this `Portrait.size`.
_SIZE = 36.0
#: Bins of each chromaticity. Intensity has none, as a model keeps no view's overall gain.
_CHROMA_BINS = 16
COLOUR_BINS = _CHROMA_BINS**2
#: The three scales of the receptive fields, in pixels.
_SIGMAS = (1.0, 2.0, 4.0)
#: Three bins for each scale-normalised response on log intensity: a view of 1,300 pixels cannot
#: fill more. The edges split the gradient's magnitude, the Laplacian and the Hessian's determinant.
_FIELD_EDGES = ((0.03, 0.12), (-0.03, 0.03), (-0.0005, 0.0005))
#: Keeps the logarithm from magnifying the noise of dark pixels.
_DARK = 0.03
#: Mask points read per pose; peaks tried per level; places proposed per view.
_SAMPLES, _PEAKS, _PLACES = 400, 3, 6
#: Angles 20 degrees apart, as the verification pulls in 10.
_TURNS = np.exp(1j * np.linspace(0, math.tau, 18, endpoint=False))
#: A peak of the back-projection may lie a few pixels off the centre.
_NUDGES = 4.0 * (np.arange(-1, 2)[:, None] + 1j * np.arange(-1, 2)).ravel()


def colour_bins(rgb: Floats) -> Bins:
    """Each pixel's bin in red and blue chromaticity."""
    total = rgb[..., 0] + rgb[..., 1] + rgb[..., 2] + 3 * _DARK
    red, blue = (((rgb[..., c] + _DARK) / total * _CHROMA_BINS).astype(np.intp) for c in (0, 2))
    return np.asarray(red * _CHROMA_BINS + blue)


def receptive_field_bins(grey: Floats) -> Bins:
    """Each pixel's bin in nine dimensions: three rotation invariants at three scales."""
    bins = np.zeros(grey.shape, np.intp)
    logarithm = np.log(grey + np.float32(_DARK))
    for sigma in _SIGMAS:
        smooth = blur(logarithm, sigma)
        x, y = (sigma * derivative(smooth, *order) for order in ((1, 0), (0, 1)))
        xx, xy, yy = (sigma**2 * derivative(smooth, *order) for order in ((2, 0), (1, 1), (0, 2)))
        responses = np.sqrt(x * x + y * y), xx + yy, xx * yy - xy * xy
        for response, (low, high) in zip(responses, _FIELD_EDGES, strict=True):
            bins = bins * 3 + (response > low) + (response > high)
    return bins


@dataclass(frozen=True)
class Histogram:
    """The filled bins, rising, and their shares, which sum to 1."""

    bins: Bins
    shares: Floats

    @classmethod
    def of(cls, bins: Bins) -> "Histogram":
        filled, counts = np.unique(bins, return_counts=True)
        return cls(filled, counts / bins.size)

    def slots(self, bins: Bins) -> Bins:
        """Where each bin lies in `shares`; one past the end if it is empty here."""
        table = np.full(max(self.bins[-1], bins.max()) + 1, len(self.bins))
        table[self.bins] = np.arange(len(self.bins))
        return table[bins]

    def likeness(self, other: "Histogram", measure: Measure) -> float:
        shares = np.bincount(self.slots(other.bins), other.shares, len(self.bins) + 1)
        return float(self.likeness_of_shares(shares[:-1].astype(float), measure))

    def likeness_of_shares(self, shares: Floats, measure: Measure) -> Floats:
        """The intersection, or 1 less the chi-squared distance, of histograms given by slot.

        For histograms that sum to 1, chi-squared is ``1 - sum(2ab / (a + b))``, to which a bin
        that is empty in either adds nothing.
        """
        if measure == "intersection":
            return np.asarray(np.minimum(shares, self.shares).sum(axis=-1))
        return np.asarray((2 * shares * self.shares / (shares + self.shares)).sum(axis=-1))


@dataclass(frozen=True)
class _Appearance:
    histogram: Histogram
    offsets: Points  # of mask points, from the centre
    centre: complex  # in the portrait
    shrink: float  # portrait pixels per pixel of `offsets`


@dataclass(frozen=True)
class Histograms:
    """For views of distinctive colours or texture. Needs the `cues` extra."""

    kind: Kind = "colour"
    measure: Measure = "chi-squared"

    def __post_init__(self) -> None:
        for name, kind in ("kind", Kind), ("measure", Measure):
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} must be one of {get_args(kind)}, not {value!r}")

    def suits(self, portrait: Portrait) -> bool:
        """A view whose pixels nearly all share a bin is like any blank wall."""
        appearance = self.learn(portrait)
        return appearance is not None and appearance.histogram.shares.max() < 0.5

    def learn(self, portrait: Portrait) -> _Appearance | None:
        level, mask = portrait.at_size(_SIZE)
        if not mask.any():
            return None
        points = as_points(*np.nonzero(mask))
        centre = complex(points.mean())
        histogram = Histogram.of(self._bins(level)[mask])
        offsets = spread(points, _SAMPLES) - centre
        return _Appearance(histogram, offsets, level.to_original(centre), level.shrink)

    def propose(self, features: Sequence[_Appearance], scene: Scene) -> Iterator[Proposal]:
        places: list[list[tuple[float, complex, float]]] = [[] for _ in features]
        for level in scene.levels(_SIZE):
            bins = self._bins(level)
            for view, found in zip(features, places, strict=True):
                found += self._places(view, bins, level)
        for index, (view, found) in enumerate(zip(features, places, strict=True)):
            for likeness, centre, shrink in sorted(found, key=lambda place: -place[0])[:_PLACES]:
                for turn in _TURNS * shrink / view.shrink:
                    yield Proposal(index, turn, centre - turn * view.centre, likeness)

    def _bins(self, level: Level) -> Bins:
        return colour_bins(level.rgb) if self.kind == "colour" else receptive_field_bins(level.grey)

    def _places(
        self, view: _Appearance, bins: Bins, level: Level
    ) -> Iterator[tuple[float, complex, float]]:
        """The likeness, centre and level of the places that best fit a view's histogram."""
        slots, count = view.histogram.slots(bins), len(view.histogram.bins) + 1
        # A pixel counts by the share of its bin, in the whole scene, that the object would explain.
        in_scene = np.maximum(np.bincount(slots.ravel(), minlength=count), 1)
        ratios = np.minimum(np.append(view.histogram.shares, 0) * _SIZE**2 / in_scene, 1)
        support = opencv().blur(ratios.astype(np.float32)[slots], (int(_SIZE),) * 2)
        for peak in peaks(support, int(_SIZE) // 2, 0.0)[:_PEAKS]:
            poses = (peak + _NUDGES)[:, None, None] + _TURNS[:, None] * view.offsets
            under = read_at(slots, poses.reshape(-1, len(view.offsets)))
            rows = np.arange(len(under))[:, None] * count
            counts = np.bincount((under + rows).ravel(), minlength=rows.size * count)
            shares = counts.reshape(-1, count)[:, :-1] / len(view.offsets)
            likeness = view.histogram.likeness_of_shares(shares, self.measure)
            centre = peak + _NUDGES[likeness.argmax() // len(_TURNS)]
            yield float(likeness.max()), level.to_original(centre), level.shrink
