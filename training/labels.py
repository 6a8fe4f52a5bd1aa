"""Say from a scene's truth which hypotheses of a trace are right, and how much each counts.

A hypothesis is right if it has an instance's name and nearly its pose, and wrong if it clearly has
not. Those in between get no weight.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from coherency_rs._base.geometry import Floats, local_pose, project
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.suite import Instance, Scene, planar
from numpy.typing import NDArray

from training.sets.group import DECOY

#: A wrong hypothesis on a known object would be explained away, so it counts only this much: for a
#: classifier that ranks, and for one that gives the score.
ON_KNOWN_OBJECT = {False: 0.25, True: 0.08}
#: A place gets few tolerant looks, so a wrong one has no right one beside it more often.
_TOLERANT_ON_KNOWN_OBJECT = 0.5
#: An instance that shows less than this share teaches nothing.
MIN_VISIBLE = 0.4
#: A false detection costs this many times as much as a miss.
CAUTION = 2.2
#: The share of an instance's weight that goes to its best hypothesis, which is the one reported.
BEST_SHARE = 0.8

#: Limits for a right pose, for a doubtful one, and for one that is at an instance at all. Distances
#: are in the instance's sizes, and zooms are logarithms.
_RIGHT_DISTANCE, _DOUBTFUL_DISTANCE, _NEAR_DISTANCE, _CROWD_DISTANCE = 0.16, 0.25, 0.4, 0.8
_RIGHT_ZOOM, _NEAR_ZOOM = 0.25, 0.6
_RIGHT_ANGLE, _RIGHT_AZIMUTH = 20, 35
#: The relative error of J J^T, which says how a flat object is stretched, at any rotation.
_RIGHT_SHAPE, _DOUBTFUL_SHAPE = 0.25, 0.45
#: Where the truth is only a box, the intersection over union of a right and of a doubtful one.
_OVERLAPS, _TOLERANT_OVERLAPS = (0.55, 0.25), (0.5, 0.35)
#: A view's outline is stood in for by its furthest points in so many directions.
_HULL_POINTS = 16

Flags = NDArray[np.bool_]


class Views:
    """What labelling needs to know of each view of a model."""

    def __init__(self, snapshot: Snapshot, symmetries: Mapping[str, int]) -> None:
        self.snapshot, self.symmetries = snapshot, symmetries
        self.names = np.array(snapshot.names)[snapshot.views["object"]]
        boxes = snapshot.views["box"]
        self.centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        self.azimuths = snapshot.views["viewpoint"][:, 0]

    @cached_property
    def hulls(self) -> Floats:
        """(views, points, 2), from the centre of each view's box."""
        angles = np.linspace(0, 2 * np.pi, _HULL_POINTS, endpoint=False)
        directions = np.array((np.cos(angles), np.sin(angles)))
        outlines = (self.snapshot.contours(row)[0] for row in range(len(self.names)))
        hulls = np.array([outline[(outline @ directions).argmax(0)] for outline in outlines])
        return np.asarray(hulls - self.centres[:, None])


@dataclass(frozen=True)
class _Hypotheses:
    view: NDArray[np.intp]
    place: Floats
    angle: Floats
    score: Floats
    jacobian: Floats
    #: (n, 2, 2): the least and the greatest corner of the box around the outline.
    box: Floats

    @classmethod
    def of(cls, rows: Floats, views: Views) -> "_Hypotheses":
        view, place, jacobian = (
            rows[:, 0].astype(np.intp),
            rows[:, 1:3],
            rows[:, 7:11].reshape(-1, 2, 2),
        )
        hulls = jacobian @ views.hulls[view].swapaxes(1, 2)
        box = np.stack((hulls.min(2), hulls.max(2)), 1) + place[:, None]
        return cls(view, place, rows[:, 3], rows[:, 5], jacobian, box)

    def __getitem__(self, at: NDArray[np.intp]) -> "_Hypotheses":
        return _Hypotheses(*(column[at] for column in vars(self).values()))


def label(
    views: Views, scene: Scene, rows: Floats, final: bool, tolerant: bool = False
) -> tuple[Flags, Floats]:
    """Whether each row is right, and its weight.

    For the `final` classifier, the right rows of an instance share a weight of 1, and near twins
    are wrong. Earlier ones have only to pass true instances on, so near twins do not count there.
    A `tolerant` look is judged by its box, and its false detections cost no more than its misses.
    """
    found = _Hypotheses.of(rows, views)
    centres, sizes = found.box.mean(1), np.sqrt(np.diff(found.box, axis=1).prod((1, 2)))
    right, weight = np.zeros(len(rows), np.bool_), np.ones(len(rows))
    claims = np.zeros(len(rows))
    excuse = _TOLERANT_ON_KNOWN_OBJECT if tolerant else ON_KNOWN_OBJECT[final]
    for instance in scene.instances:
        box = np.reshape(instance.bbox, (2, 2))
        size = np.sqrt(max(np.prod(box[1] - box[0]), 1))
        distances = np.hypot(*(centres - box.mean(0)).T) / size
        if instance.crowd:
            weight[distances < _CROWD_DISTANCE] = 0
            continue
        at = np.flatnonzero(distances < _CROWD_DISTANCE)
        near = (distances[at] < _NEAR_DISTANCE) & (np.abs(np.log(sizes[at] / size)) < _NEAR_ZOOM)
        if instance.name.startswith(DECOY):
            weight[at[near]] *= final
            continue
        # A stranger that was made from a known object may fairly be taken for it.
        names, source = views.names[found.view[at]], instance.name.split("/")[0] + "/"
        excused = near & ((instance.name in views.snapshot) | np.char.startswith(names, source))
        weight[at[excused]] = np.minimum(weight[at[excused]], excuse)
        own = names == instance.name
        if not own.any():
            continue
        at, near = at[own], near[own]
        if instance.transform is None or tolerant:
            overlap = _overlap(found[at], box, scene)
            fits, doubtful = (
                overlap >= least for least in (_TOLERANT_OVERLAPS if tolerant else _OVERLAPS)
            )
        else:
            fits, astray = _by_pose(found[at], instance, size, views, final)
            doubtful = near & ~astray
        weight[at[doubtful | fits]] = 0
        if fits.any() and (instance.visible is None or instance.visible >= MIN_VISIBLE):
            at = at[fits]
            right[at], claims[at] = True, (1 - BEST_SHARE) / len(at) if final else len(at) ** -0.5
            claims[at[found.score[at].argmax()]] += BEST_SHARE * final
    return right, np.where(right, claims, weight * (CAUTION if final and not tolerant else 1))


def _overlap(found: _Hypotheses, box: Floats, scene: Scene) -> Floats:
    """The intersection over union of the boxes, within the picture."""
    size = np.array(np.asarray(scene.image).shape[1::-1])
    guessed, true = found.box.clip(-0.5, size - 0.5), box.clip(-0.5, size - 0.5)
    shared = (
        (np.minimum(guessed[:, 1], true[1]) - np.maximum(guessed[:, 0], true[0])).clip(0).prod(1)
    )
    overlap = shared / (
        (guessed[:, 1] - guessed[:, 0]).prod(1) + (true[1] - true[0]).prod() - shared
    )
    return np.asarray(overlap)


def _by_pose(
    found: _Hypotheses, instance: Instance, size: float, views: Views, final: bool
) -> tuple[Flags, Flags]:
    """Which hypotheses are right, and which are wrong even if they lie at the instance."""
    assert instance.transform is not None
    assert instance.view_size is not None
    middle = np.array([planar.centre(instance.view_size)])
    _, angle, scale = local_pose(instance.transform[None], middle)
    places = project(instance.transform, views.centres[found.view])
    distance = np.hypot(*(found.place - places).T) / size
    zoom = np.log(np.sqrt(np.abs(np.linalg.det(found.jacobian))) / scale)
    fits = (distance < _RIGHT_DISTANCE) & (np.abs(zoom) < _RIGHT_ZOOM)
    if symmetry := views.symmetries.get(instance.name, 1):
        fits &= _apart(found.angle - angle, 360 / symmetry) < _RIGHT_ANGLE
    astray = np.zeros_like(fits)
    if instance.azimuth is not None:
        # A solid that is reported from a distant view, such as its back, is still found.
        fits &= final | (_apart(views.azimuths[found.view] - instance.azimuth) <= _RIGHT_AZIMUTH)
    elif final:
        ends = project(instance.transform, middle + np.array([(0, 0), (1, 0), (0, 1)]))
        true = (ends[1:] - ends[0]).T
        errors = found.jacobian @ found.jacobian.swapaxes(1, 2) - true @ true.T
        misshapen = np.linalg.norm(errors, axis=(1, 2)) / np.linalg.norm(true @ true.T)
        fits &= misshapen < _RIGHT_SHAPE
        astray = (misshapen > _DOUBTFUL_SHAPE) | (distance > _DOUBTFUL_DISTANCE)
    return fits, astray


def _apart(degrees: Floats, period: float = 360) -> Floats:
    return np.asarray(np.abs((degrees + period / 2) % period - period / 2))
