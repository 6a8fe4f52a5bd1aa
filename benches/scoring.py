"""Search a set's scenes, and judge the detections by that set's rule."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import coherency_rs as co
import numpy as np
from coherency_rs.suite import Evaluation, Instance, evaluate, planar
from coherency_rs.suite.evaluation import SceneResult
from coherency_rs.suite.matching import Outcome

from benches.sets import Set

#: An exact answer is within so many pixels and degrees of the truth.
MAX_DISTANCE, MAX_ANGLE = 6.0, 5.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(Instance):
    """An instance that is judged by where the centre of its reference lies, and by its angle."""

    place: tuple[float, float]
    #: None where the angle has no meaning.
    angle: float | None = None


def match_places(detections: Iterable[co.Detection], targets: Sequence[Target]) -> list[Outcome]:
    """Best first, each detection claims the nearest free target that it is an exact answer to."""
    # Targets are filed by cell, so that thousands of them take linear time.
    free: dict[tuple[str, int, int], list[Target]] = {}
    for target in targets:
        free.setdefault((target.name, *_cell(*target.place)), []).append(target)
    outcomes = []
    for found in sorted(detections, key=lambda found: -found.score):
        column, row = _cell(found.x, found.y)
        near = [
            (distance, target)
            for x in range(column - 1, column + 2)
            for y in range(row - 1, row + 2)
            for target in free.get((found.name, x, y), ())
            if (distance := math.dist(target.place, (found.x, found.y))) <= MAX_DISTANCE
            and (
                target.angle is None or planar.degrees_apart(found.angle, target.angle) <= MAX_ANGLE
            )
        ]
        _, claimed = min(near, key=lambda pair: pair[0], default=(0, None))
        if claimed:
            free[claimed.name, *_cell(*claimed.place)].remove(claimed)
        outcomes.append(Outcome(found, claimed))
    return outcomes


def _cell(x: float, y: float) -> tuple[int, int]:
    return math.floor(x / MAX_DISTANCE), math.floor(y / MAX_DISTANCE)


def score(model: co.Model, chosen: Set, floor: float | None = None) -> tuple[Evaluation, float]:
    """The judged detections, and the mean CPU seconds of a search over all threads."""
    threshold = model.config.min_score
    lowest = threshold if floor is None else min(floor, threshold)
    objects = chosen.objects() if chosen.by_corners else {}
    unmasked = {name for name, views in objects.items() if all(v.mask is None for v in views)}
    # A model builds its index in its first search, which is therefore not timed.
    model.detect(np.zeros((64, 64, 3), np.uint8), **chosen.options)
    cpu_seconds = 0.0

    def detect(pixels: object) -> list[co.Detection]:
        nonlocal cpu_seconds
        start = time.process_time()
        detections = model.detect(pixels, min_score=lowest, **chosen.options)
        cpu_seconds += time.process_time() - start
        return [
            replace(found, bbox=planar.bounds(found.corners)) if found.name in unmasked else found
            for found in detections
        ]

    if chosen.by_place:
        results = []
        for scene in chosen.scenes:
            start = time.perf_counter()
            detections = detect(scene.image)
            seconds = time.perf_counter() - start
            outcomes = tuple(match_places(detections, scene.instances))
            results.append(SceneResult(scene.name, scene.instances, outcomes, seconds))
        evaluation = Evaluation(chosen.scenes, tuple(results), "thesis", MAX_DISTANCE, threshold)
    else:
        evaluation = evaluate(
            detect, chosen.scenes, rule=chosen.rule, overlap=chosen.overlap, min_score=threshold
        )
    return evaluation, cpu_seconds / len(chosen.scenes)


def joined(parts: Sequence[tuple[Evaluation, float]]) -> tuple[Evaluation, float]:
    """Several results of `score` as one."""
    if len(parts) == 1:
        return parts[0]
    scenes = [scene for evaluation, _ in parts for scene in evaluation.scenes]
    results = tuple(result for evaluation, _ in parts for result in evaluation.results)
    seconds = sum(mean * len(evaluation.scenes) for evaluation, mean in parts) / len(scenes)
    return replace(parts[0][0], scenes=scenes, results=results), seconds
