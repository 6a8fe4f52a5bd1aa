"""One picture searched again and again, each time with one change, for `reasons` to compare."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from coherency_rs._base.tables import Table
from coherency_rs._base.threads import cached_property
from coherency_rs._io.pictures import Pixels, to_rgb8
from coherency_rs._search import limits
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.detections import Detection, Detections

#: A detection with a lower score than this says nothing of its place.
_MIN_SCORE = 0.02


class Trial:
    """A traced search, and the other searches of its picture that questions have needed."""

    def __init__(
        self,
        snapshot: Snapshot,
        pixels: Pixels,
        query: Query,
        tables: Mapping[str, Table],
        detections: Detections,
    ) -> None:
        self.snapshot, self.pixels, self.query = snapshot, pixels, query
        #: The stages' tables, and as "detections" what the second look was given.
        self.tables = tables
        self.limits = limits.of(query, snapshot)
        self._lifted: dict[tuple[limits.Limit, ...], Detections] = {(): detections}

    def lifted(self, *without: limits.Limit) -> Detections:
        if without not in self._lifted:
            self._lifted[without] = self._search(self._query(without))
        return self._lifted[without]

    @cached_property
    def unlimited(self) -> Detections:
        return self.lifted(*self.limits)

    @cached_property
    def weak(self) -> list[Detection]:
        """Down to the lowest score that means anything, within the limits and then without."""
        asked = (self._query(without) for without in dict.fromkeys([(), self.limits]))
        return [each for q in asked for each in self._search(replace(q, min_score=_MIN_SCORE))]

    @cached_property
    def without_negatives(self) -> Detections:
        if not self.snapshot.engine.negatives:
            return Detections()
        bare = Snapshot(self.snapshot.engine.without_negatives(), self.snapshot.parameters)
        return self._search(self._query(self.limits), snapshot=bare)

    @cached_property
    def mirrored(self) -> Detections:
        query = replace(self._query(self.limits), camera=None)
        return self._search(query, pixels=self.pixels[:, ::-1])

    @cached_property
    def inverted(self) -> Detections:
        return self._search(self._query(self.limits), pixels=~to_rgb8(self.pixels))

    def _query(self, without: Iterable[limits.Limit]) -> Query:
        return limits.lifted(self.query, self.snapshot, without)

    def _search(
        self, query: Query, snapshot: Snapshot | None = None, pixels: Pixels | None = None
    ) -> Detections:
        scene = Scene.read(self.pixels if pixels is None else pixels, query.region)
        return search(snapshot or self.snapshot, scene, query).detections
