"""Chapter 6 of Parks's thesis: his experiments, and the figures that he published for them."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import coherency_rs as co
from coherency_rs.suite import Camera, Recipe, Scene, Scores, evaluate, synthesize
from PIL import Image

from benches import common, sets
from benches.sets import POSE
from training import data
from training.data import COIL

THREE_SIZES = (56, 64, 72)
RADIUS = 15


@dataclass(frozen=True)
class Row:
    """An experiment, and Parks's results at a radius of 15 on all the objects that he tried."""

    label: str
    recipe: Recipe
    recall: float | None = None
    precision: float | None = None
    #: Mean errors: x and y in pixels of a 128-pixel view, angle and azimuth in degrees, and
    #: where it is not known, the size in pixels.
    errors: tuple[float, ...] = ()
    false_per_scene: float | None = None
    sizes: tuple[int, ...] = (56,)
    #: How many of the 100 scenes are searched, unless the command asks for another number.
    scenes: int = 8
    #: The first of them. Rows of a few large objects start apart, to show different ones.
    start: int = 0
    seed: int = sets.POSE_SEED
    #: His recall and precision at other radii.
    radii: tuple[tuple[int, float, float], ...] = ()


def _sized(size: int, recipe: Recipe = POSE) -> Recipe:
    """Appendix II: larger objects are fewer."""
    count = 36 if size <= 56 else 16 if size <= 85 else 9 if size <= 110 else 4
    return replace(recipe, size=(size, size), count=count)


def _scale(size: int, recall: float, precision: float, false: float, *errors: float) -> Row:
    label = f"{size} px"
    return Row(label, _sized(size), recall, precision, errors, false, THREE_SIZES, 4, size)


def _contrast(gain: float, recall: float, precision: float, *errors: float) -> Row:
    return Row(f"contrast {gain}", replace(POSE, contrast=(gain, gain)), recall, precision, errors)


def _spotlight(gain: float, recall: float, precision: float, *errors: float) -> Row:
    return Row(f"spotlight {gain}", replace(POSE, spotlight=gain), recall, precision, errors)


def _noise(sigma: float, recall: float, precision: float, *errors: float) -> Row:
    recipe = replace(POSE, camera=Camera(noise=sigma))
    return Row(f"noise {sigma}", recipe, recall, precision, errors)


_UPRIGHT = replace(POSE, turn=0)
_PLAIN = replace(sets.EMPTY, tile=(POSE.width, POSE.height))
_QUARTER, _HALF = replace(POSE, hidden=0.25), replace(POSE, hidden=0.5)

# fmt: off
TABLES: dict[str, list[Row]] = {
    "pose": [
        Row("out of plane", _UPRIGHT, 0.992, 0.989, (0.82, 0.23, 0.59, 4.27), 0.397, scenes=100,
            radii=((5, 0.956, 0.953), (10, 0.991, 0.988), (20, 0.992, 0.989), (25, 0.992, 0.989))),
        Row("both rotations", POSE, 0.976, 0.986, (1.42, 1.62, 0.85, 4.60), 0.499, scenes=100,
            radii=((5, 0.891, 0.899), (10, 0.973, 0.983), (20, 0.978, 0.987), (25, 0.978, 0.988))),
    ],
    "light": [
        _contrast(0.25, 0.961, 0.983, 1.44, 1.60, 0.85, 4.45),
        _contrast(0.45, 0.972, 0.984, 1.43, 1.61, 0.84, 4.55),
        _contrast(0.65, 0.973, 0.985, 1.42, 1.61, 0.84, 4.44),
        _contrast(1.15, 0.969, 0.988, 1.43, 1.71, 0.92, 4.21),
        _contrast(1.20, 0.932, 0.984, 1.48, 1.70, 0.99, 4.85),
        _contrast(1.25, 0.906, 0.980, 1.52, 1.74, 1.01, 4.89),
        _spotlight(1.15, 0.956, 0.985, 1.51, 1.74, 1.08, 5.95),
        _spotlight(1.25, 0.911, 0.983, 1.65, 1.88, 1.33, 7.03),
        _spotlight(1.35, 0.844, 0.980, 1.78, 2.00, 1.48, 7.79),
    ],
    "occlusion": [
        Row("25% hidden", _QUARTER, 0.921, 0.983, (1.53, 1.71, 1.02, 5.21),
            radii=((5, 0.821, 0.876), (10, 0.917, 0.978), (20, 0.923, 0.985), (25, 0.925, 0.987))),
        Row("50% hidden", _HALF, 0.716, 0.974, (1.73, 1.97, 1.23, 6.03),
            radii=((5, 0.600, 0.816), (10, 0.706, 0.961), (20, 0.720, 0.979), (25, 0.721, 0.981))),
    ],
    "noise": [
        _noise(0.005, 0.973, 0.986, 1.45, 1.64, 0.89, 4.68),
        _noise(0.01, 0.963, 0.985, 1.46, 1.64, 0.93, 4.96),
        _noise(0.02, 0.909, 0.985, 1.58, 1.76, 1.07, 6.05),
        _noise(0.03, 0.811, 0.985, 1.68, 1.83, 1.18, 6.18),
        _noise(0.04, 0.679, 0.984, 1.72, 1.89, 1.33, 6.58),
    ],
    "backgrounds": [
        Row("no objects", sets.EMPTY, false_per_scene=0.716, seed=sets.EMPTY_SEED),
        Row("no objects, one enlarged photograph", _PLAIN, false_per_scene=0.716),
        Row("both rotations, other backgrounds", POSE, 0.974, seed=100),
    ],
    "known-scale": [
        Row("out of plane, 72 px", _sized(72, _UPRIGHT), 0.998, 0.986, (0.97, 0.22, 0.52, 4.17),
            0.227, (72,), 16),
        Row("both rotations, 72 px", _sized(72), 0.993, 0.983, (1.29, 1.53, 0.75, 4.45),
            0.275, (72,), 16),
    ],
    "unknown-scale": [
        _scale(56, 0.959, 0.970, 1.068, 2.69, 2.74, 0.93, 4.94, 2.3),
        _scale(60, 0.976, 0.958, 0.685, 2.34, 2.10, 0.88, 6.39, 2.18),
        _scale(64, 0.976, 0.961, 0.634, 1.67, 1.57, 0.82, 5.48, 1.28),
        _scale(68, 0.988, 0.960, 0.659, 2.21, 2.46, 0.87, 5.79, 2.82),
        _scale(72, 0.994, 0.962, 0.628, 2.03, 1.84, 0.83, 4.16, 1.54),
        _scale(77, 0.991, 0.961, 0.644, 2.04, 2.05, 0.96, 5.71, 2.1),
        _scale(88, 0.987, 0.925, 0.720, 1.90, 3.54, 0.81, 4.95, 3.58),
        _scale(128, 1.0, 0.784, 1.10, 1.98, 1.68, 0.89, 4.90, 8.07),
    ],
}
# fmt: on


def scene(recipe: Recipe, index: int, seed: int = sets.POSE_SEED) -> Scene:
    """One of 100 scenes that together show each object once in each cell of the grid.

    Parks gives each object a scene of its own. These hold the same instances, dealt so that the
    first few scenes are a fair sample of all the objects.
    """
    first = 36 * index + index // 25
    numbers = [COIL[(first + cell) % len(COIL)] for cell in range(recipe.count)]
    views = [sets.test_views(number)[cell] for cell, number in enumerate(numbers)]
    photos = data.photos()
    if recipe.tile == (recipe.width, recipe.height):
        photos = [Image.open(photos[index]).resize(recipe.tile, Image.Resampling.BICUBIC)]
    made = synthesize({"dealt": views}, photos, recipe, scenes=index + 1, seed=seed)[index]
    named = zip(made.instances, map(data.coil_name, numbers), strict=True)
    return replace(made, instances=tuple(replace(each, name=name) for each, name in named))


def clocked(work: Callable[..., Any], *arguments: object) -> tuple[float, float, Any]:
    """A call's seconds on the clock and of all its threads together, and its result."""
    before = time.process_time()
    seconds, result = common.timed(work, *arguments)
    return seconds, time.process_time() - before, result


@lru_cache(maxsize=1)
def learned(config: co.Config) -> co.Model:
    return common.learn(data.coil(), config)


def _beside(ours: float | None, published: float | None, places: int = 3) -> str:
    if ours is None or math.isnan(ours):
        return ""
    return f"{ours:.{places}f}" + ("" if published is None else f" ({published:.{places}f})")


def _errors(scores: Scores, published: Sequence[float]) -> str:
    names = ("x", "y", "angle", "azimuth", "size")[: max(len(published), 4)]
    means = [scores.errors[name].mean for name in names if scores.errors]
    ours, his = (", ".join(f"{value:.1f}" for value in values) for values in (means, published))
    return f"{ours} ({his})" if his else ours


def table(name: str, count: int | None, options: dict[str, object]) -> None:
    """Print our figures, with Parks's in brackets."""
    common.heading(
        *("Experiment", "Scenes, instances", "Recall", "Precision", "False a scene"),
        "Mean errors",
    )
    by_radius = []
    for row in TABLES[name]:
        config = co.Config.thesis(sizes=row.sizes, pyramid=len(row.sizes) > 1, **options)
        model = learned(config)
        indices = range(row.start, row.start + (count or row.scenes))
        scenes = [scene(row.recipe, index % len(COIL), row.seed) for index in indices]
        found = [model.detect(each.image) for each in scenes]
        scores = _judge(found, scenes, RADIUS)
        common.row(
            row.label,
            f"{len(scenes)}, {scores.right + scores.missed}",
            _beside(scores.recall, row.recall),
            _beside(scores.precision if row.recipe.count else None, row.precision),
            _beside(scores.false_per_scene, row.false_per_scene, 2),
            _errors(scores, row.errors),
        )
        if row.radii:
            judged = [(_judge(found, scenes, radius), *his) for radius, *his in row.radii]
            cells = [f"{_beside(s.recall, r)}, {_beside(s.precision, p)}" for s, r, p in judged]
            by_radius.append((row.label, *cells))
    if by_radius:
        radii = [radius for radius, *_ in TABLES[name][0].radii]
        common.heading("Recall, precision", *(f"radius {radius}" for radius in radii))
        for cells in by_radius:
            common.row(*cells)


def _judge(found: list[co.Detections], scenes: list[Scene], radius: float) -> Scores:
    answers = iter(found)
    return evaluate(lambda _: next(answers), scenes, rule="thesis", radius=radius).overall
