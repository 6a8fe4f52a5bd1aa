"""What each stage of a search kept, so that a user can see where an object was lost."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from coherency_rs._base import checks
from coherency_rs._base.tables import Table
from coherency_rs._io.pictures import Picture, path_of, read_pixels
from coherency_rs._search.query import Query
from coherency_rs._search.reasons import Point, Reason, rows_of, why
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs._search.trial import Trial
from coherency_rs.detections import Detections
from coherency_rs.errors import InputError, memory_errors


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One search, stage by stage. Ask it `why` an object is missing, or `draw` it."""

    #: In the order of the search. Places and sizes are in pixels of the picture, and `view` is a
    #: row of the model's views, counted over all objects, or -1 for a negative.
    stages: Mapping[str, Table]
    detections: Detections
    _trial: Trial = field(repr=False)

    @memory_errors()
    def why(self, name: str, at: Point | None = None) -> Reason:
        """Why an object was or was not reported. This searches the picture a few more times.

        Args:
            at: The (x, y) of the instance's middle, roughly. By default the likeliest place at
                which the object was not reported, or else one at which it was.
        """
        if at is not None:
            x, y = checks.array(at, "at", (2,)).tolist()
            height, width = self._trial.pixels.shape[:2]
            if not (-0.5 <= x <= width and -0.5 <= y <= height):
                raise InputError(f"at ({x:g}, {y:g}) is outside the {width} x {height} pixels")
            at = x, y
        return why(self._trial, name, at)

    def of(self, name: str) -> "Explanation":
        """Only what speaks for one object. A stage that knows no objects yet stays whole."""
        snapshot = self._trial.snapshot
        stages = rows_of(self.stages, snapshot.rows(name))
        spelling = snapshot.names[snapshot.index(name)]
        own = tuple(found for found in self.detections if found.name == spelling)
        return replace(self, stages=stages, detections=replace(self.detections, items=own))

    @property
    def counts(self) -> dict[str, int]:
        """How many rows each stage kept, and last the number of detections."""
        counts = {stage: len(table) for stage, table in self.stages.items()}
        return counts | {"detections": len(self.detections)}

    @memory_errors()
    def draw(self) -> Image.Image:
        """A panel for each stage, and one for the detections.

        Poses run from blue to red with their rank, and the strongest are circled. Parks's sets
        do so with their number at a place, and each of his clusters has its own colour.
        """
        from coherency_rs._draw.stages import draw_stages

        pixels = self._trial.pixels
        return draw_stages(pixels, self.stages, self.detections.draw(pixels), self.counts)

    def __repr__(self) -> str:
        counts = ", ".join(f"{stage} {count:,}" for stage, count in self.counts.items())
        return f"Explanation({counts})"


@memory_errors()
def explain(snapshot: Snapshot, image: Picture, query: Query) -> Explanation:
    pixels = read_pixels(image)
    scene = replace(Scene.read(pixels, query.region), source=path_of(image))
    scene = scene.corrected(snapshot, query)
    outcome = search(snapshot, scene, query, trace=True)
    stages = {}
    for name, columns, rows in outcome.found["stages"]:
        # A measure that a stage takes twice is numbered the second time.
        unique = [c if c not in columns[:i] else f"{c}_{i}" for i, c in enumerate(columns)]
        stages[name] = table = rows.view([(column, np.float32) for column in unique])[:, 0]
        table["x"], table["y"] = scene.to_picture(np.column_stack([table["x"], table["y"]])).T
    trial = Trial(snapshot, pixels, query, dict(stages), outcome.detections)
    stages.pop("detections", None)
    return Explanation(stages, outcome.detections, trial)
