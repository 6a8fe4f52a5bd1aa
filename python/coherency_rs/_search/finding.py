"""Is this very object there? Found, absent or ambiguous (Furesjö, sections 6.2 and 6.3).

The wanted objects are searched for alone, which runs only their pathways. Each place where one
turns up is then searched for every object, and the best view wins. If that could equally be
something that is not wanted, the view graph says where to look next.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from coherency_rs import _core
from coherency_rs._io.pictures import Pixels
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs._search.view_graph import ViewGraph
from coherency_rs.detections import Detection
from coherency_rs.errors import InputError, memory_errors

#: A place is searched again with this share of its size round it, for rivals a little larger.
_SURROUND = 0.3


@dataclass(frozen=True)
class Answer:
    """What `Model.find` concludes."""

    status: Literal["found", "ambiguous", "absent"]
    #: The wanted object's pose, unless it is absent.
    detection: Detection | None = None
    #: The other objects that the detection could be.
    look_alikes: tuple[str, ...] = ()
    #: If ambiguous: the azimuth of a view that tells them apart, or None if no learned view does.
    next_azimuth: float | None = None

    def __bool__(self) -> bool:
        """Only a certain answer is true."""
        return self.status == "found"

    def to_dict(self) -> dict[str, Any]:
        """Every field, as the plain values that JSON holds."""
        return {
            "status": self.status,
            "detection": self.detection.to_dict() if self.detection else None,
            "look_alikes": list(self.look_alikes),
            "next_azimuth": self.next_azimuth,
        }


@memory_errors()
def find(snapshot: Snapshot, pixels: Pixels, query: Query) -> Answer:
    """Answer for the query's objects. One certain instance outweighs any doubtful ones."""
    if not query.objects:
        raise InputError("find needs the name of an object, or a list of them")
    wanted = {snapshot.names[index] for index in query.objects}
    doubtful = None
    for seen in search(snapshot, Scene.read(pixels, query.region), query).detections:
        best = (
            seen
            if len(wanted) == len(snapshot.names)
            else _best_in_place(snapshot, pixels, query, seen)
        )
        could_be = [best.name, *best.look_alikes]
        if wanted.isdisjoint(could_be):
            continue
        # The best was sought without the ranges, so its pose need not keep to them.
        is_narrowed = best.name == seen.name and (query.scale or query.angle)
        detection = best if best.name in wanted and not is_narrowed else seen
        others = _without(could_be, detection.name)
        # The score stays that of the first search, which has passed the query's threshold.
        detection = replace(detection, score=seen.score, look_alikes=others)
        if wanted.issuperset(could_be):
            return Answer("found", detection, others)
        doubtful = doubtful or detection
    if doubtful is None:
        return Answer("absent")
    rivals = [name for name in doubtful.look_alikes if name not in wanted]
    azimuth = ViewGraph(snapshot).next_azimuth(doubtful.name, rivals)
    return Answer("ambiguous", doubtful, doubtful.look_alikes, azimuth)


def _best_in_place(snapshot: Snapshot, pixels: Pixels, query: Query, seen: Detection) -> Detection:
    """The best of all objects in the place of `seen`."""
    x0, y0, x1, y1 = seen.bbox
    margin = _SURROUND * max(x1 - x0, y1 - y0)
    place = Scene.read(pixels, (x0 - margin, y0 - margin, x1 + margin, y1 + margin))
    # A rival's views may have been taken at another size or angle.
    everything = replace(query, objects=None, scale=None, angle=None)
    rivals = search(snapshot, place, everything).detections
    return next((rival for rival in rivals if _takes_place(snapshot, rival, seen)), seen)


def _takes_place(snapshot: Snapshot, rival: Detection, seen: Detection) -> bool:
    """Whether two detections are of one thing."""

    def place(found: Detection) -> tuple[float, float, float]:
        side = snapshot.views["side"][snapshot.row(found.name, found.view)]
        return found.x, found.y, found.scale * float(side)

    # A second pose of one object, or of its twin, within the first is a poorer fit to it.
    related = rival.name in (seen.name, *seen.look_alikes)
    return _core.is_same_place(place(rival), place(seen), loosely=related)


def _without(names: Iterable[str], name: str) -> tuple[str, ...]:
    return tuple(other for other in dict.fromkeys(names) if other != name)
