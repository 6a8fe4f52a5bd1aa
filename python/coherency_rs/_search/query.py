"""A search's options, once they are checked against a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Unpack

from coherency_rs._base.geometry import Box
from coherency_rs._search.options import Options, Range, checked, declared
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.camera import Camera
from coherency_rs.cues.pathways import Selection
from coherency_rs.errors import InputError


@dataclass(frozen=True)
class Query:
    """Each option that Python itself reads has a field."""

    #: Places in the model's names; None for all.
    objects: list[int] | None
    scale: Range | None
    angle: Range | None
    region: Box | None
    min_score: float
    max_count: int | None
    cues: Selection
    camera: Camera | None
    #: The other options that were given, by name.
    for_core: Mapping[str, object]

    @classmethod
    def of(cls, snapshot: Snapshot, **options: Unpack[Options]) -> "Query":
        given = checked(options)
        for name in given:
            if snapshot.config.preset == "thesis" and not declared()[name].thesis:
                raise InputError(f"{name} needs the default preset, which aligns what it finds")
        names = given.pop("names", None)
        return cls(
            objects=None if names is None else sorted(set(map(snapshot.index, names))),
            scale=given.pop("scale", None),
            angle=given.pop("angle", None),
            region=given.pop("region", None),
            min_score=given.pop("min_score", snapshot.config.min_score),
            max_count=given.pop("max_count", None),
            cues=Selection.of(given.pop("cues", None), snapshot.config),
            camera=given.pop("camera", None),
            for_core=given,
        )
