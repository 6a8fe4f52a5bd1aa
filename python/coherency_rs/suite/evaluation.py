"""Run a detector over scenes with known truth, and score it overall and per object."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

from coherency_rs._base import checks
from coherency_rs._base.threads import cached_property
from coherency_rs._io.pictures import Pixels, read_pixels
from coherency_rs._search.snapshot import name_key
from coherency_rs.detections import Detection
from coherency_rs.errors import InputError
from coherency_rs.model import Model
from coherency_rs.suite.matching import MIN_OVERLAP, THESIS_RADIUS, Found, Outcome, Rule, match
from coherency_rs.suite.scores import Scores
from coherency_rs.suite.truth import Instance, Scene


@dataclass(frozen=True, eq=False)
class SceneResult:
    """The judged detections of one scene, those below the threshold too."""

    name: str
    #: The instances that count: all but the crowds.
    instances: tuple[Instance, ...]
    outcomes: tuple[Outcome, ...]
    #: What the search took, without reading the picture.
    seconds: float

    def missed(self, threshold: float) -> list[Instance]:
        found = {o.instance for o in self.outcomes if o.detection.score >= threshold}
        return [instance for instance in self.instances if instance not in found]

    def false(self, threshold: float) -> list[Found]:
        wrong = (outcome.detection for outcome in self.outcomes if outcome.instance is None)
        return [found for found in wrong if found.score >= threshold]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The results of `evaluate`: one for each of `scenes`."""

    scenes: Sequence[Scene]
    results: tuple[SceneResult, ...]
    rule: Rule
    #: The rule's radius or overlap.
    tolerance: float
    #: Counts and ratios are for detections that score at least this.
    threshold: float

    @cached_property
    def overall(self) -> Scores:
        outcomes = [outcome for result in self.results for outcome in result.outcomes]
        instances = sum(len(result.instances) for result in self.results)
        return Scores.of(outcomes, instances, len(self.results), self.threshold)

    @cached_property
    def by_object(self) -> dict[str, Scores]:
        """Scores of each name that is in the truth or was detected, in order of name."""
        counts = Counter(instance.name for result in self.results for instance in result.instances)
        outcomes: dict[str, list[Outcome]] = {name: [] for name in counts}
        for result in self.results:
            for outcome in result.outcomes:
                outcomes.setdefault(outcome.detection.name, []).append(outcome)
        return {
            name: Scores.of(outcomes[name], counts[name], len(self.results), self.threshold)
            for name in sorted(outcomes)
        }

    @property
    def seconds(self) -> float:
        """The median time of one search."""
        return statistics.median(result.seconds for result in self.results)

    def at(self, threshold: float) -> "Evaluation":
        """The same detections, counted from another threshold."""
        return replace(self, threshold=threshold)

    def to_dict(self) -> dict[str, object]:
        """Plain values for JSON."""
        return {
            "rule": self.rule,
            "tolerance": self.tolerance,
            "threshold": self.threshold,
            "scenes": len(self.results),
            "overall": self.overall.to_dict(),
            "objects": {name: scores.to_dict() for name, scores in self.by_object.items()},
        }


def evaluate(
    detector: Model | Callable[[Pixels], Iterable[Found]],
    scenes: Sequence[Scene],
    *,
    rule: Rule | None = None,
    radius: float = THESIS_RADIUS,
    overlap: float = MIN_OVERLAP,
    min_score: float | None = None,
    floor: float | None = None,
    progress: Callable[[int], object] | None = None,
    **search: Any,
) -> Evaluation:
    """Search each scene, and judge what is found.

    Args:
        detector: A model, or any function from pixels to detections.
        scenes: From `synthesize` or `read_scenes`.
        rule: "thesis" (the view's centre within `radius` pixels in 128 of the truth) or "box"
            (intersection over union of at least `overlap`). By default "thesis" if the first
            labelled scene has transforms.
        min_score: The threshold; by default the model's own.
        floor: Search down to this score, so that curves and average precision reach past the
            threshold. By default the search stops at the threshold, as a user's would.
        progress: Gets the number of scenes done.
        search: `Model.detect`'s other options, such as `scale`. With `names`, other objects'
            instances are not asked for.
    """
    if not scenes:
        raise InputError("there are no scenes to evaluate")
    rule = rule or _rule_for(scenes)
    if rule not in get_args(Rule):
        raise InputError(f"rule must be one of {get_args(Rule)}, not {rule!r}")
    radius, overlap = checks.number(radius, "radius", 0), checks.number(overlap, "overlap", 0.01, 1)
    model = detector if isinstance(detector, Model) else None
    if min_score is None:
        min_score = model.config.min_score if model else 0.0
    threshold = checks.number(min_score, "min_score", 0)
    lowest = threshold if floor is None else min(threshold, checks.number(floor, "floor", 0))
    spelling = {name_key(name): name for name in model.names} if model else {}
    view_size = _view_sizes(model) if model else None
    wanted = None
    if (names := search.get("names")) is not None:
        search["names"] = [names] if isinstance(names, str) else list(names)
        wanted = set(map(name_key, search["names"]))
    results = []
    for scene in scenes:
        pixels = read_pixels(scene.image, scene.name)
        size = pixels.shape[1], pixels.shape[0]
        if scene.size not in (None, size):
            raise InputError(
                f"{scene.name}: labelled at a width and height of {scene.size}, but the picture's "
                f"are {size}; it was resized, or turned by its EXIF orientation"
            )
        start = time.perf_counter()
        if isinstance(detector, Model):
            found: list[Found] = list(detector.detect(pixels, min_score=lowest, **search))
        else:
            found = list(detector(pixels, **search))
        seconds = time.perf_counter() - start
        truth = [replace(i, name=spelling.get(name_key(i.name), i.name)) for i in scene.instances]
        truth = [i for i in truth if wanted is None or i.crowd or name_key(i.name) in wanted]
        outcomes = match(
            found, truth, size, rule, radius=radius, overlap=overlap, view_size=view_size
        )
        counted = tuple(instance for instance in truth if not instance.crowd)
        results.append(SceneResult(scene.name, counted, tuple(outcomes), seconds))
        if progress:
            progress(len(results))
    return Evaluation(scenes, tuple(results), rule, overlap if rule == "box" else radius, threshold)


def _rule_for(scenes: Sequence[Scene]) -> Rule:
    first = next((instance for scene in scenes for instance in scene.instances), None)
    return "box" if first is None or first.transform is None else "thesis"


def _view_sizes(model: Model) -> Callable[[Found], tuple[int, int]]:
    snapshot = model.snapshot
    rows = cache(snapshot.rows)

    def view_size(found: Found) -> tuple[int, int]:
        assert isinstance(found, Detection)
        width, height = snapshot.views["size"][rows(found.name)[found.view]].tolist()
        return width, height

    return view_size
