"""Colour and receptive-field histograms (Furesjö, sections 2.7.1 and 3.2).

Every pixel gets the number of a bin, and a view is the histogram of its pixels' numbers, of which
only the filled bins are stored. Back-projection (Swain and Ballard) shows where to look. A
histogram has no orientation or size, so the mask is tried there at every angle and level: the
histogram under it should be the view's, and the one around it should not. Coarse shading picks
among the angles.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.extras import opencv
from coherency_rs.cues.cue import Floats, Level, Points, Portrait, Proposal, Scene, as_points
from coherency_rs.cues.sampling import blur, derivative, peaks, read_at, spread
from coherency_rs.errors import InputError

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
#: Mask points read per pose; peaks tried per level; angles per peak; poses proposed per view.
_SAMPLES, _PEAKS, _ANGLES, _POSES = 256, 2, 2, 12
#: Shading is compared under this blur, which forgives the steps of angle, size and place.
_SHADING_SIGMA = 2.5
#: Colours are learned under this many random lights: gains in this range, and such a tint.
_LIGHTS, _GAINS, _TINT = 16, (0.4, 1.1), 0.08
#: The band round the mask, in pixels, and how much its likeness counts against a pose.
_BAND, _SURROUND = (2, 6), 0.5
#: Angles 20 degrees apart, as the verification pulls in 10.
_TURNS = np.exp(1j * np.linspace(0, math.tau, 18, endpoint=False))
#: A peak of the back-projection may lie a few pixels off the centre.
_NUDGES = np.array([0, 4, 4j, -4, -4j, 4 + 4j, 4 - 4j, -4 + 4j, -4 - 4j, 8, 8j, -8, -8j])


def colour_bins(rgb: Floats) -> Bins:
    """Each pixel's bin in red and blue chromaticity."""
    total = rgb[..., 0] + rgb[..., 1] + rgb[..., 2] + 3 * _DARK
    red, blue = (((rgb[..., c] + _DARK) / total * _CHROMA_BINS).astype(np.intp) for c in (0, 2))
    return np.asarray(red * _CHROMA_BINS + blue)


def under_lights(rgb: Floats) -> Floats:
    """(lights, n, 3): a portrait's (n, 3) colours as scenes might show them."""
    rng = np.random.default_rng(0)
    tints = rng.uniform(1 - _TINT, 1 + _TINT, (_LIGHTS, 1, 3))
    return np.minimum(rgb * rng.uniform(*_GAINS, (_LIGHTS, 1, 1)) * tints, 1)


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
    inside: Points  # from the centre
    around: Points
    shading: Floats  # at the points inside
    centre: complex  # in the portrait
    shrink: float  # portrait pixels per pixel of those points

    @property
    def reach(self) -> int:
        """How far from a peak a pose can read."""
        furthest = np.abs(np.append(self.around, self.inside)).max()
        return int(furthest + np.abs(_NUDGES).max()) + 2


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
        if self.kind == "colour":
            histogram = Histogram.of(colour_bins(under_lights(level.rgb[mask])))
        else:
            histogram = Histogram.of(self._bins(level)[mask])
        cv2, (near, far) = opencv(), _BAND
        away = cv2.distanceTransform(np.uint8(~np.pad(mask, far)), cv2.DIST_L2, 3)
        band = as_points(*np.nonzero((away >= near) & (away <= far))) - far * (1 + 1j)
        inside, around = spread(points, _SAMPLES) - centre, spread(band, _SAMPLES // 2) - centre
        shading = _unit_shading(read_at(blur(level.grey, _SHADING_SIGMA), inside + centre))
        return _Appearance(
            histogram, inside, around, shading, level.to_original(centre), level.shrink
        )

    def propose(self, features: Sequence[_Appearance], scene: Scene) -> Iterator[Proposal]:
        poses: list[list[Proposal]] = [[] for _ in features]
        for level in scene.levels(_SIZE):
            bins, grey = self._bins(level), blur(level.grey, _SHADING_SIGMA)
            for index, view in enumerate(features):
                for merit, centre, turn in self._poses(view, bins, grey):
                    turn *= level.shrink / view.shrink
                    shift = level.to_original(centre) - turn * view.centre
                    poses[index].append(Proposal(index, turn, shift, merit))
        for found in poses:
            yield from sorted(found, key=lambda pose: -pose.strength)[:_POSES]

    def _bins(self, level: Level) -> Bins:
        return colour_bins(level.rgb) if self.kind == "colour" else receptive_field_bins(level.grey)

    def _poses(
        self, view: _Appearance, bins: Bins, grey: Floats
    ) -> Iterator[tuple[float, complex, complex]]:
        """The merit, centre and turn of the poses that best fit a view's histogram."""
        slots, count = view.histogram.slots(bins), len(view.histogram.bins) + 1
        # A pixel counts by the share of its bin, in the whole scene, that the object would explain.
        in_scene = np.maximum(np.bincount(slots.ravel(), minlength=count), 1)
        ratios = np.minimum(np.append(view.histogram.shares, 0) * _SIZE**2 / in_scene, 1)
        support = opencv().blur(ratios.astype(np.float32)[slots], (int(_SIZE),) * 2)
        slots, grey = np.pad(slots, view.reach, constant_values=count - 1), np.pad(grey, view.reach)

        def indices(points: Points) -> Bins:
            return np.asarray(np.rint(points.imag) * slots.shape[1] + np.rint(points.real), np.intp)

        def likeness(samples: Bins) -> Floats:
            """Of the histogram along the last axis."""
            rows = np.arange(samples[..., 0].size).reshape(*samples.shape[:-1], 1) * count
            counts = np.bincount((slots.take(samples) + rows).ravel(), minlength=rows.size * count)
            shares = counts.reshape(*samples.shape[:-1], count)[..., :-1] / samples.shape[-1]
            return view.histogram.likeness_of_shares(shares, self.measure)

        inside, around = (indices(_TURNS[:, None] * part) for part in (view.inside, view.around))
        for peak in peaks(support, int(_SIZE) // 2, 0.0)[:_PEAKS]:
            centres = indices(peak + _NUDGES + view.reach * (1 + 1j))[:, None, None]
            merits = likeness(centres + inside) - _SURROUND * likeness(centres + around)
            fits = merits + _unit_shading(grey.take(centres + inside)) @ view.shading
            for turn in np.argsort(-fits.max(axis=0))[:_ANGLES]:
                yield float(merits.max()), peak + _NUDGES[fits[:, turn].argmax()], _TURNS[turn]


def _unit_shading(grey: Floats) -> Floats:
    """Less its mean and of unit length along the last axis; shorter if it is nearly flat."""
    centred = grey - grey.mean(axis=-1, keepdims=True)
    floor = _DARK**2 * grey.shape[-1]
    return np.asarray(centred / np.sqrt((centred**2).sum(axis=-1, keepdims=True) + floor))
