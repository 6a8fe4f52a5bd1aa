"""Features of a few hypotheses on a small generated scene, as they were at the last fit.

If the core comes to compute other values, the weights no longer mean what they did, and a test
says so. Nothing here needs outside data, fonts or PyTorch.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import coherency_rs as co
import numpy as np
from coherency_rs._core import Parameters
from coherency_rs.suite import Camera, Recipe, Scene, synthesize
from coherency_rs.suite.backgrounds import clutter
from numpy.typing import NDArray

from training import record
from training.objects import SIDE, Solid, silhouette, view_of
from training.stages import PLACE_COLUMNS, STAGES
from training.tracing import split_columns, with_parameters

#: A feature has drifted if it has moved by this share of its range, in more than this share of
#: the stored hypotheses. Other processors round differently, which can tip a single one.
_TOLERANCE, _MAX_MOVED = 0.03, 0.25
#: The last stage chooses among starts and views, so there rounding tips more of them.
_MAX_MOVED_AT_LAST = 0.5
#: The range of a feature that is nearly the same in all of them.
_MIN_RANGE = 0.2
_RECIPE = Recipe(
    width=480,
    height=320,
    count=12,
    size=(64, 100),
    tilt=(0, 25),
    contrast=(0.5, 1),
    tint=0.08,
    hidden=0.25,
    hidden_share=0.5,
    camera=Camera(noise=0.01),
)

#: For each table of a trace: its "columns", and some of its "rows".
Stored: TypeAlias = Mapping[str, Mapping[str, Any]]


def _trace(
    parameters: Parameters,
) -> tuple[Scene, dict[str, tuple[list[str], NDArray[np.float32]]]]:
    rng = np.random.default_rng(0)
    solid, colour = Solid.draw(rng), np.full((SIDE, SIDE, 3), (220, 60, 40), np.uint8)
    flat = {
        "label": [co.View(clutter((SIDE, 90), rng))],
        "part": [co.View(colour, silhouette(rng))],
    }
    model = co.Model()
    model.add_many(flat | {"solid": [view_of(solid.view(a)) for a in range(0, 360, 30)]})
    scene = synthesize(flat | {"solid": [view_of(solid.view(40))]}, None, _RECIPE, scenes=1)[0]
    traced = with_parameters(model, parameters).explain(scene.image).stages
    # Rounding can give a tolerant look another place to start from. The core tests its network.
    exact = (stage.table for stage in STAGES.values() if not stage.tolerant)
    return scene, {table: split_columns(traced[table]) for table in exact}


def measure(parameters: Parameters) -> Stored:
    """At each stage, the best hypothesis that lies on each instance."""
    scene, tables = _trace(parameters)
    stored = {}
    for name, (columns, rows) in tables.items():
        x, y, score = (rows[:, columns.index(column)] for column in ("x", "y", "score"))
        boxes = (instance.bbox for instance in scene.instances)
        on = [np.flatnonzero((x > x0) & (x < x1) & (y > y0) & (y < y1)) for x0, y0, x1, y1 in boxes]
        best = rows[[at[score[at].argmax()] for at in on if len(at)]]
        stored[name] = {"columns": columns, "rows": best.astype(np.float64).round(3).tolist()}
    return stored


def drift(stored: Stored, parameters: Parameters) -> Iterator[str]:
    """What the core now computes differently, in words."""
    for name, (columns, rows) in _trace(parameters)[1].items():
        if changed := set(columns) ^ set(stored[name]["columns"]):
            yield f"{name}: added or removed {', '.join(sorted(changed))}"
            continue
        then = np.array(stored[name]["rows"])[
            :, [stored[name]["columns"].index(c) for c in columns]
        ]
        pose = [columns.index(column) for column in ("view", "x", "y", "angle", "size")]
        # Another view is as far away as a thousand pixels or degrees.
        gaps = np.abs(rows[None][..., pose] - then[:, None][..., pose]) @ (1000, 1, 1, 1, 1)
        errors = np.abs(rows[gaps.argmin(1)] - then) / np.maximum(np.ptp(then, axis=0), _MIN_RANGE)
        for column, error in list(zip(columns, errors.T, strict=True))[PLACE_COLUMNS:]:
            if np.mean(error > _TOLERANCE) > (
                _MAX_MOVED_AT_LAST if name == "verified" else _MAX_MOVED
            ):
                yield f"{name}: {column} has moved by {error.mean():.0%} of its range"


if __name__ == "__main__":
    # For a change that moves the hypotheses and leaves the meaning of each feature as it was.
    record.write(record.SHIPPED / record.FEATURES, measure(Parameters()))
