"""The options that can leave an instance out: how each is lifted, and what to say if it did."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from coherency_rs._search.options import Range
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.cues.pathways import Selection
from coherency_rs.detections import Detection

#: `max_count` comes first, since lifting any of the others may change the ranks as well.
Limit: TypeAlias = Literal[
    "max_count",
    "min_similarity",
    "min_score",
    "region",
    "angle",
    "scale",
    "camera",
    "cues",
    "names",
]


def of(query: Query, snapshot: Snapshot) -> tuple[Limit, ...]:
    """The limits that a query sets."""
    return tuple(limit for limit in get_args(Limit) if lifted(query, snapshot, [limit]) != query)


def lifted(query: Query, snapshot: Snapshot, limits: Iterable[Limit]) -> Query:
    """`min_score` falls only to the usual threshold, below which chance finds things too."""
    camera, for_core = query.camera, dict(query.for_core)
    for_core.pop("min_similarity", None)
    changes: dict[Limit, dict[str, object]] = {
        "min_similarity": {"for_core": for_core},
        "min_score": {"min_score": min(query.min_score, type(snapshot.config)().min_score)},
        "camera": {} if not camera or camera.plane is None else {"camera": camera.with_plane(None)},
        "cues": {"cues": Selection.of(None, snapshot.config)},
        "names": {"objects": None},
    }
    for limit in limits:
        query = replace(query, **changes.get(limit, {limit: None}))  # type: ignore[arg-type]
    return query


def words(limit: Limit, query: Query, found: Detection) -> str:
    """How a limit leaves out the instance that is `found` without it."""
    match limit:
        case "max_count":
            return f"better instances have used up `max_count` of {query.max_count}"
        case "min_similarity":
            least = query.for_core["min_similarity"]
            return f"its similarity of {found.similarity:.3f} is below `min_similarity` of {least}"
        case "min_score":
            return (
                f"its score of {found.score:.3f} is below `min_score` of {query.min_score:g} "
                f"({found.visible:.0%} of it is visible, and its similarity is "
                f"{found.similarity:.2f})"
            )
        case "region":
            x0, y0, x1, y1 = query.region or found.bbox
            if x0 <= found.x < x1 and y0 <= found.y < y1:
                return "`region` cuts off too much of it"
            return f"its centre at ({found.x:.0f}, {found.y:.0f}) lies outside `region`"
        case "angle" | "scale" if _fits(limit, query, found):
            return f"it fits `{limit}`, but only the wider search finds it; raise `effort`"
        case "angle":
            return f"it lies at {found.angle:z.1f} degrees, and `angle` is {_range(query.angle)}"
        case "scale":
            return f"it has a scale of {found.scale:.3g}, and `scale` is {_range(query.scale)}"
        case "camera":
            return (
                f"at its scale of {found.scale:.3g} it cannot lie on the camera's plane and have "
                "the size in millimetres that it was learned with"
            )
        case "cues":
            return "the chosen `cues` do not propose it, and the default ones do"
        case "names":
            return "it is proposed only by way of a similar object, which `names` leaves out"


def _fits(limit: Limit, query: Query, found: Detection) -> bool:
    """Whether the scale or the angle lies in its range, to the digits that are printed."""
    if limit == "scale":
        least, most = query.scale or (found.scale, found.scale)
        return least <= float(f"{found.scale:.3g}") <= most
    first, last = query.angle or (found.angle, found.angle)
    return (round(found.angle, 1) - first) % 360 <= last - first


def _range(ends: Range | None) -> str:
    return " to ".join(dict.fromkeys(f"{end:g}" for end in ends or ()))
