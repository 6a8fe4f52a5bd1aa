"""Scoring a tracker's results against a video's truth."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from coherency_rs._base.boxes import Boxes, around
from coherency_rs._base.geometry import Box
from coherency_rs.detections import Detections
from coherency_rs.suite.truth import Scene

#: An instance is in the clear if this share of it shows, and hidden if less than this does.
CLEAR, HIDDEN = 0.9, 0.1
#: A detection is of an instance if their boxes' centres lie within this share of its longer side.
_REACH = 0.25


@dataclass
class TrackScores:
    """Counts over all of the frames. Those of several videos add up with `+`."""

    #: Sightings of instances in the clear: all, and those that were reported by their name.
    clear: int = 0
    found: int = 0
    #: Detections: all, those of no instance of their name, and those of a hidden one.
    detections: int = 0
    false: int = 0
    hidden: int = 0
    #: The times that an instance in the clear had another identity than when it last was, or
    #: one that another instance has had.
    switches: int = 0
    #: The instances that were ever in the clear, and the identities that were given.
    instances: int = 0
    identities: int = 0
    #: For each of those instances, the frames in the clear before it was first reported.
    delays: list[int] = field(default_factory=list)

    @property
    def recall(self) -> float:
        return self.found / self.clear if self.clear else math.nan

    def __add__(self, other: "TrackScores") -> "TrackScores":
        return TrackScores(**{key: value + vars(other)[key] for key, value in vars(self).items()})


def score_tracks(
    frames: Iterable[tuple[Scene, Detections]], is_blurred: Callable[[int], bool] = lambda _: False
) -> TrackScores:
    """Score each frame's detections. Nothing is in the clear where the number `is_blurred`."""
    scores = TrackScores()
    identity_of: dict[int | None, int | None] = {}
    holder_of: dict[int | None, int | None] = {}
    given: set[int | None] = set()
    reported: set[int | None] = set()
    delays: defaultdict[int | None, int] = defaultdict(int)
    for number, (scene, found) in enumerate(frames):
        matches = _matches(scene, found)
        given.update(each.track_id for each in found)
        scores.detections += len(found)
        scores.false += len(found) - len(matches)
        for index, instance in enumerate(scene.instances):
            own, visible = instance.track_id, 1 if instance.visible is None else instance.visible
            if index in matches:
                reported.add(own)
                scores.hidden += visible < HIDDEN
            if visible < CLEAR or is_blurred(number):
                continue
            scores.clear += 1
            delays[own] += own not in reported
            if index in matches:
                identity = found[matches[index]].track_id
                scores.found += 1
                scores.switches += (
                    identity_of.get(own, identity) != identity
                    or holder_of.get(identity, own) != own
                )
                identity_of[own], holder_of[identity] = identity, own
    scores.instances, scores.identities, scores.delays = len(delays), len(given), [*delays.values()]
    return scores


def _matches(scene: Scene, found: Detections) -> dict[int, int]:
    """The detection of each instance that has one. Of two in one place, the front one has it."""
    pairs, centres = [], [_centre(each.bbox) for each in found]
    near = Boxes(around(*centre, 0) for centre in centres)
    for index, instance in enumerate(scene.instances):
        (x0, y0, x1, y1), centre = instance.bbox, _centre(instance.bbox)
        side = max(x1 - x0, y1 - y0)
        for row in near.touching(around(*centre, _REACH * side)):
            apart = math.dist(centres[row], centre) / side
            if found[row].name == instance.name and apart < _REACH:
                pairs.append((apart - 0.2 * _REACH * (instance.visible or 0), index, row))
    matches: dict[int, int] = {}
    taken = set()
    for _, index, row in sorted(pairs):
        if index not in matches and row not in taken:
            matches[index] = row
            taken.add(row)
    return matches


def _centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
