"""Chapter 3: match each view with its object turned by up to 60 degrees, and with other objects.

A pair's score is the number of the second view's features that are matched, with no test of their
arrangement. For receptive fields it is the likeness of the two histograms.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs import _core
from coherency_rs._io.pictures import to_rgb8
from coherency_rs.cues import interest_points
from coherency_rs.cues.cue import Floats
from coherency_rs.cues.histograms import Histogram, receptive_field_bins
from coherency_rs.cues.interest_points import Descriptor, Detector
from coherency_rs.cues.local_features import THESIS_RATIO, nearest_two
from coherency_rs.cues.sampling import spread
from coherency_rs.cues.shape_context import Contours, canny
from coherency_rs.errors import InputError
from coherency_rs.study.roc import Roc
from coherency_rs.views import View

LOCAL = tuple(itertools.product(get_args(Detector), get_args(Descriptor)))
#: The thesis judges views by its best method.
BEST = "dog/sift/ratio"
#: The rotations whose curves the thesis shows, and the greatest that it tries, in degrees.
SHOWN_ROTATIONS = (25, 55)
_MAX_ROTATION = 60
#: Each view meets this many random views of other objects: for 72 views, enough to place 1%.
_STRANGERS = 8
#: Larger pictures are reduced to this longer side, near that of the thesis's.
_LONGEST_SIDE = 512
#: Contour points with a shape context, as many as Belongie uses.
_CONTOUR_POINTS = 100
#: A rotation is within an object's reach if this share of its pairs are recognised.
_RELIABLE = 0.9


@dataclass(frozen=True)
class _Described:
    local: dict[str, Floats]
    contexts: NDArray[np.float32]
    histogram: Histogram


@dataclass(frozen=True, eq=False)
class TurntableStudy:
    """One entry of `first`, `rotation` and each of `scores` per pair of views."""

    #: The object and azimuth of each view.
    names: NDArray[np.str_]
    azimuths: Floats
    #: The view whose features are looked for.
    first: NDArray[np.intp]
    #: Signed whole degrees to the other view of the pair; 0 if that shows another object.
    rotation: NDArray[np.intp]
    scores: dict[str, Floats]
    #: The interest points of each view, by detector.
    points: dict[str, NDArray[np.intp]]
    #: The distance below which features match, for the methods that fit one to the data.
    cut_offs: dict[str, float]

    @property
    def objects(self) -> list[str]:
        return list(dict.fromkeys(self.names.tolist()))

    @property
    def rotations(self) -> list[int]:
        return [int(turn) for turn in np.unique(np.abs(self.rotation)) if turn]

    def nearest_rotation(self, degrees: float) -> int:
        return min(self.rotations, key=lambda turn: abs(turn - degrees))

    def roc(self, method: str, rotation: int, name: str | None = None) -> Roc:
        """For one object, or all of them together."""
        chosen = (self.names[self.first] == name) | (name is None)
        scores, turns = self.scores[method][chosen], np.abs(self.rotation[chosen])
        return Roc.of(scores[turns == rotation], scores[turns == 0])

    def spacing(self, name: str, method: str = BEST) -> int | None:
        """The widest step between views that leaves every azimuth in reliable reach of one."""
        reach = None
        for rotation in self.rotations:
            roc = self.roc(method, rotation, name)
            if len(roc.positives):
                if roc.hit_rate < _RELIABLE:
                    break
                reach = rotation
        return None if reach is None else 2 * reach

    def reaches(self, name: str, method: str = BEST) -> dict[float, float]:
        """By azimuth, how far a view turns before it is first missed: the mean of both ways."""
        threshold, reaches = self.roc(method, 0, name).threshold, {}
        for view in np.flatnonzero(self.names == name):
            pairs = self.first == view
            turns, missed = self.rotation[pairs], self.scores[method][pairs] <= threshold
            both_ways = []
            for way in turns, -turns:
                first_miss = way[(way > 0) & missed].min(initial=_MAX_ROTATION + 1)
                both_ways.append(way[way < first_miss].max(initial=0))
            reaches[float(self.azimuths[view])] = float(np.mean(both_ways))
        return reaches


def study_turntable(
    objects: Mapping[str, Sequence[View]], progress: Callable[[int], object] | None = None
) -> TurntableStudy:
    """Run chapter 3 on views that have azimuths. `progress` counts to twice their number."""
    views = [view for group in objects.values() for view in group]
    names = np.array([name for name, group in objects.items() for _ in group])
    if len(set(names.tolist())) < 2:
        raise InputError("the study needs two objects or more: each is a stranger to the others")
    if any(view.azimuth is None for view in views):
        raise InputError("the study needs the azimuth of every view")
    azimuths = np.array([view.azimuth for view in views], float)
    first, second, rotation = _pairs(names, azimuths)
    report = progress or (lambda _: None)

    described = []
    for view in views:
        described.append(_describe(view))
        report(len(described))
    scores: dict[str, list[float]] = {}
    distances: dict[str, list[Floats]] = {}
    for one, other in zip(first.tolist(), second.tolist(), strict=True):
        _compare(described[one], described[other], scores, distances)
        report(len(views) + one + 1)
    cut_offs = {method: _break_point(rows, rotation != 0) for method, rows in distances.items()}
    for method, rows in distances.items():
        scores[method] = [float(np.count_nonzero(row < cut_offs[method])) for row in rows]
    points = {
        detector: np.array([len(view.local[f"{detector}/sift"]) for view in described])
        for detector in get_args(Detector)
    }
    arrays = {method: np.array(scores[method]) for method in sorted(scores)}
    return TurntableStudy(names, azimuths, first, rotation, arrays, points, cut_offs)


def _pairs(names: NDArray[np.str_], azimuths: Floats) -> NDArray[np.intp]:
    """Three rows: the first view, the second, and the rotation between them."""
    rng, pairs = np.random.default_rng(0), []
    for view, (name, azimuth) in enumerate(zip(names.tolist(), azimuths, strict=True)):
        turns = np.rint((azimuths - azimuth + 180) % 360 - 180).astype(int)
        near = (names == name) & (turns != 0) & (np.abs(turns) <= _MAX_ROTATION)
        if not near.any():
            raise InputError(
                f"{name!r} has no other view within {_MAX_ROTATION} degrees of azimuth "
                f"{azimuth:g}; the study needs a full turn in steps no wider than that"
            )
        pairs += [(view, other, turns[other]) for other in np.flatnonzero(near)]
        strangers = rng.permutation(np.flatnonzero(names != name))[:_STRANGERS]
        pairs += [(view, other, 0) for other in strangers]
    return np.array(pairs, np.intp).T


def _describe(view: View) -> _Described:
    pixels, mask = view.read()
    rgb = to_rgb8(pixels)
    picture = Image.fromarray(rgb if mask is None else rgb * mask[..., None]).convert("L")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    grey = np.asarray(picture, np.float32) / 255
    found = {detector: interest_points.detect(grey, detector) for detector in get_args(Detector)}
    local = {
        f"{detector}/{kind}": interest_points.describe(grey, *found[detector], kind).descriptors
        for detector, kind in LOCAL
    }
    edges = canny(grey)
    # With no clutter, the contours' own spread gives the scale.
    radius = max(float(edges.points.std()), 1.0) if len(edges) else 1.0
    points = spread(edges.points, _CONTOUR_POINTS)
    # A turntable keeps objects upright, and so are these contexts, as in the thesis.
    contexts = Contours(points, np.ones_like(points)).contexts(edges, radius)
    return _Described(local, contexts, Histogram.of(receptive_field_bins(grey)))


def _compare(
    one: _Described,
    other: _Described,
    scores: dict[str, list[float]],
    distances: dict[str, list[Floats]],
) -> None:
    """Add a pair's scores, or its features' distances where a cut-off is yet to be fitted."""
    for method, descriptors in one.local.items():
        nearest, best, second = nearest_two(descriptors, other.local[method])
        matches = len(np.unique(nearest[best * THESIS_RATIO < second]))
        scores.setdefault(f"{method}/ratio", []).append(float(matches))
        distances.setdefault(f"{method}/ssd", []).append(_once_each(nearest, best))
    apart = _once_each(*_core.nearest_chi_squared(one.contexts, other.contexts))
    distances.setdefault("shape-context", []).append(apart)
    for measure in "chi-squared", "intersection":
        likeness = one.histogram.likeness(other.histogram, measure)
        scores.setdefault(f"receptive-fields/{measure}", []).append(likeness)


def _once_each(nearest: NDArray[np.integer], distances: Floats) -> Floats:
    """The least distance to each feature that is some query's nearest."""
    order = np.argsort(distances)
    return distances[order[np.unique(nearest[order], return_index=True)[1]]]


def _break_point(distances: Sequence[Floats], same_object: NDArray[np.bool_]) -> float:
    """The thesis's cut-off: where false matches begin to gather faster than true ones."""
    true, false = (
        np.sort(np.concatenate(list(itertools.compress(distances, chosen))))
        for chosen in (same_object, ~same_object)
    )
    if not len(true) or not len(false):
        return 0.0
    lead = np.arange(len(true)) / len(true) - np.searchsorted(false, true) / len(false)
    return float(true[lead.argmax()])
