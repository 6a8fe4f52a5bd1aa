"""The options that narrow a search, and their checks."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TypedDict, Unpack

from coherency_rs._base import checks
from coherency_rs._base.geometry import Box
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.cues.pathways import Cues, Selection
from coherency_rs.errors import InputError

#: No picture within the size limit can show a view smaller or larger than this.
_SCALE_LIMITS = (1e-4, 1e4)


class Options(TypedDict, total=False):
    """What narrows a search. `Model.detect` describes each."""

    names: str | Iterable[str] | None
    scale: tuple[float, float] | None
    angle: tuple[float, float] | None
    region: Box | None
    min_score: float | None
    max_count: int | None
    cues: Cues | None


@dataclass(frozen=True)
class Query:
    """Options that have been checked against a model."""

    #: Places in the model's names; None for all.
    objects: list[int] | None
    scale: tuple[float, float] | None
    angle: tuple[float, float] | None
    region: Box | None
    min_score: float
    max_count: int | None
    cues: Selection

    @classmethod
    def of(cls, snapshot: Snapshot, **options: Unpack[Options]) -> "Query":
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}")
        region, min_score = options.get("region"), options.get("min_score")
        if min_score is None:
            min_score = snapshot.config.min_score
        return cls(
            objects=_objects(snapshot, options.get("names")),
            scale=_scale_range(options.get("scale")),
            angle=_angle_range(options.get("angle")),
            region=None if region is None else checks.box(region, "region"),
            min_score=checks.number(min_score, "min_score", 0, 1),
            max_count=_count(options.get("max_count")),
            cues=Selection.of(options.get("cues"), snapshot.config),
        )


def _objects(snapshot: Snapshot, names: str | Iterable[str] | None) -> list[int] | None:
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    return sorted({snapshot.index(name) for name in names})


def _scale_range(scale: object) -> tuple[float, float] | None:
    if scale is None:
        return None
    least, greatest = checks.pair(scale, "scale", *_SCALE_LIMITS)
    if least > greatest:
        raise InputError(f"scale ({least:g}, {greatest:g}) must give the smaller number first")
    return least, greatest


def _angle_range(angle: object) -> tuple[float, float] | None:
    """The arc counter-clockwise from the first angle to the second; None for a whole turn."""
    if angle is None:
        return None
    first, last = checks.pair(angle, "angle", -360, 360)
    if last - first >= 360:
        return None
    return first, first + (last - first) % 360


def _count(max_count: int | None) -> int | None:
    if max_count is not None and not (isinstance(max_count, Integral) and max_count >= 0):
        raise InputError(f"max_count must be a whole number, 0 or more, not {max_count!r}")
    return max_count
