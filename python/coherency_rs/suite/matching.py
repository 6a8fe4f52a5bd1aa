"""Decide which detections are right, by Parks's rule or by box overlap.

Detections are taken best first. Each claims the closest free instance of its object, so a second
detection of one instance is false.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np

from coherency_rs._base.boxes import Boxes, around
from coherency_rs._base.geometry import Box, Floats
from coherency_rs.errors import InputError
from coherency_rs.suite import planar
from coherency_rs.suite.truth import Instance

#: Parks (section 5.1) allows 15 pixels in a view of 128, and scales that with the instance.
THESIS_RADIUS = 15.0
_THESIS_VIEW_SIZE = 128
#: The usual intersection over union for a right box.
MIN_OVERLAP = 0.5
#: A false detection that overlaps a crowd box by more than this is not counted.
_CROWD_OVERLAP = 0.3

Rule: TypeAlias = Literal["thesis", "box"]


class Found(Protocol):
    """What scoring reads from a detection. Another detector's results need only these."""

    @property
    def name(self) -> str: ...
    @property
    def score(self) -> float: ...
    @property
    def bbox(self) -> Box: ...
    @property
    def transform(self) -> Floats: ...
    @property
    def azimuth(self) -> float | None: ...


@dataclass(frozen=True)
class PoseError:
    """Absolute errors of one right detection, at the centre of the view."""

    #: Along each axis of the scene and in all, in pixels of the view (Parks's equation 5.2).
    x: float
    y: float
    position: float
    #: In degrees.
    angle: float
    azimuth: float | None
    #: As a share of the true scale.
    scale: float
    #: Of the view's longer side, in pixels of the scene.
    size: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """A detection that counts, and the instance that it found; None if it is false."""

    detection: Found
    instance: Instance | None
    error: PoseError | None = None


def match(
    detections: Iterable[Found],
    instances: Sequence[Instance],
    size: tuple[int, int],
    rule: Rule,
    *,
    radius: float = THESIS_RADIUS,
    overlap: float = MIN_OVERLAP,
    view_size: Callable[[Found], tuple[int, int]] | None = None,
) -> list[Outcome]:
    """Judge the detections in a scene of this width and height. Those on a crowd are left out.

    `view_size` gives the size of the view that a detection's transform starts from. Without it,
    that view is taken to be as large as the one that was pasted.
    """
    asked = [instance for instance in instances if not instance.crowd]
    crowds = [instance.bbox for instance in instances if instance.crowd]
    excess_of = _box_rule(asked, overlap, size) if rule == "box" else _thesis_rule(asked, radius)
    crowded, outcomes, taken = Boxes(crowds), [], set[int]()
    for found in sorted(detections, key=lambda found: -found.score):
        given = view_size(found) if view_size else None
        excess = excess_of(found, given)
        free = (n for n in sorted(excess) if n not in taken and asked[n].name == found.name)
        best = min(free, key=excess.__getitem__, default=None)
        if best is not None and excess[best] <= 0:
            taken.add(best)
            outcomes.append(Outcome(found, asked[best], pose_error(found, asked[best], given)))
        elif all(
            box_overlap(found.bbox, crowds[number], size) <= _CROWD_OVERLAP
            for number in crowded.touching(found.bbox)
        ):
            outcomes.append(Outcome(found, None))
    return outcomes


#: From a detection and its view's size, if known, to how far each instance near it lies beyond what
#: the rule allows, by the instance's number. It is right at 0 or less.
_Excess: TypeAlias = Callable[[Found, tuple[int, int] | None], dict[int, float]]


def _box_rule(instances: Sequence[Instance], overlap: float, size: tuple[int, int]) -> _Excess:
    boxes = Boxes(instance.bbox for instance in instances)
    return lambda found, _: {
        number: overlap - box_overlap(found.bbox, instances[number].bbox, size)
        for number in boxes.touching(found.bbox)
    }


def _thesis_rule(instances: Sequence[Instance], radius: float) -> _Excess:
    targets = list(map(_target, instances))
    # Only an instance whose reach holds a detection's centre can be right. The 1 is for rounding.
    reaches = Boxes(around(place[0], place[1], radius * scale + 1) for place, scale, _ in targets)
    view_sizes: dict[str, set[tuple[int, int]]] = {}
    for instance, (_, _, true_size) in zip(instances, targets, strict=True):
        view_sizes.setdefault(instance.name, set()).add(true_size)

    def excess_of(found: Found, given: tuple[int, int] | None) -> dict[int, float]:
        excess = {}
        for assumed in [given] if given else view_sizes.get(found.name, ()):
            x, y = _centre(found, assumed)
            for number in reaches.touching((x, y, x, y)):
                place, scale, true_size = targets[number]
                if given or true_size == assumed:
                    excess[number] = math.dist((x, y), place) / scale - radius
        return excess

    return excess_of


def box_overlap(first: Box, second: Box, size: tuple[int, int]) -> float:
    """Intersection over union of two boxes, both clipped to a picture of this size."""
    picture = (-0.5, -0.5, size[0] - 0.5, size[1] - 0.5)
    shared = _shared_area(first, second, picture)
    if not shared:
        return 0.0
    return shared / (_shared_area(first, picture) + _shared_area(second, picture) - shared)


def _shared_area(*boxes: Box) -> float:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return float(max(min(x1) - max(x0), 0) * max(min(y1) - max(y0), 0))


def _target(instance: Instance) -> tuple[list[float], float, tuple[int, int]]:
    """Where an instance's view has its centre, its scale by Parks's measure, and its size."""
    if instance.transform is None or instance.view_size is None:
        raise InputError("the thesis rule needs each instance's transform; use the rule 'box'")
    place, _, scale = planar.pose(instance.transform, instance.view_size)
    return place.tolist(), scale * max(instance.view_size) / _THESIS_VIEW_SIZE, instance.view_size


def _centre(found: Found, view_size: tuple[int, int]) -> tuple[float, float]:
    x, y, depth = (found.transform @ (*planar.centre(view_size), 1)).tolist()
    return x / depth, y / depth


def pose_error(
    found: Found, instance: Instance, view_size: tuple[int, int] | None = None
) -> PoseError | None:
    """How far a detection is from an instance, or None if the instance has no known pose."""
    if instance.transform is None or instance.view_size is None:
        return None
    true_place, true_angle, true_scale = planar.pose(instance.transform, instance.view_size)
    place, angle, scale = planar.pose(found.transform, view_size or instance.view_size)
    x, y = (np.abs(place - true_place) / true_scale).tolist()
    return PoseError(
        x=x,
        y=y,
        position=math.hypot(x, y),
        angle=planar.degrees_apart(angle, true_angle),
        azimuth=None
        if found.azimuth is None or instance.azimuth is None
        else planar.degrees_apart(found.azimuth, instance.azimuth),
        scale=abs(scale / true_scale - 1),
        size=abs(scale - true_scale) * max(instance.view_size),
    )
