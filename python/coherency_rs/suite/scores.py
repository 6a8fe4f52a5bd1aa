"""Recall, precision, F, average precision and pose errors, from judged detections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from coherency_rs.suite.matching import Outcome, PoseError


@dataclass(frozen=True)
class Spread:
    """A summary of one kind of pose error."""

    median: float
    mean: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Curve:
    """What each threshold would give: one entry per distinct score, from the highest down."""

    threshold: NDArray[np.float64]
    recall: NDArray[np.float64]
    precision: NDArray[np.float64]
    f: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Scores:
    """Counts at one threshold. A ratio of nothing to nothing is NaN."""

    scenes: int
    right: int
    false: int
    missed: int
    #: By the names of `PoseError`'s fields, for those that the truth allows.
    errors: dict[str, Spread]
    #: Over every detection that was judged, those below the threshold too.
    curve: Curve

    @classmethod
    def of(
        cls, outcomes: Sequence[Outcome], instances: int, scenes: int, threshold: float
    ) -> "Scores":
        kept = [outcome for outcome in outcomes if outcome.detection.score >= threshold]
        right = sum(outcome.instance is not None for outcome in kept)
        errors = _spreads([outcome.error for outcome in kept if outcome.error])
        return cls(
            scenes, right, len(kept) - right, instances - right, errors, _curve(outcomes, instances)
        )

    @property
    def recall(self) -> float:
        return _ratio(self.right, self.right + self.missed)

    @property
    def precision(self) -> float:
        return _ratio(self.right, self.right + self.false)

    @property
    def f(self) -> float:
        """The harmonic mean of recall and precision."""
        return _ratio(2 * self.right, 2 * self.right + self.false + self.missed)

    @property
    def false_per_scene(self) -> float:
        return _ratio(self.false, self.scenes)

    @property
    def average_precision(self) -> float:
        """The area under the curve, taking the best precision at each recall or beyond."""
        if not self.right + self.missed:
            return math.nan
        envelope = np.maximum.accumulate(self.curve.precision[::-1])[::-1]
        return float(np.diff(self.curve.recall, prepend=0) @ envelope)

    @property
    def best(self) -> tuple[float, float] | None:
        """The threshold with the highest F, and that F; None if no detection was right."""
        if not self.curve.f.any():
            return None
        at = self.curve.f.argmax()
        return float(self.curve.threshold[at]), float(self.curve.f[at])

    def to_dict(self) -> dict[str, object]:
        """Plain values for JSON, with None in place of NaN."""
        names = ("recall", "precision", "f", "average_precision", "false_per_scene")
        ratios = {name: getattr(self, name) for name in names}
        return {
            "right": self.right,
            "false": self.false,
            "missed": self.missed,
            **{name: None if math.isnan(value) else value for name, value in ratios.items()},
            "errors": {name: vars(spread) for name, spread in self.errors.items()},
        }


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


def _spreads(errors: Sequence[PoseError]) -> dict[str, Spread]:
    columns = {
        field.name: [value for error in errors if (value := getattr(error, field.name)) is not None]
        for field in fields(PoseError)
    }
    return {
        name: Spread(float(np.median(values)), float(np.mean(values)), float(np.std(values)))
        for name, values in columns.items()
        if values
    }


def _curve(outcomes: Sequence[Outcome], instances: int) -> Curve:
    scores = np.array([outcome.detection.score for outcome in outcomes], np.float64)
    order = np.argsort(-scores)
    right = np.cumsum(np.array([outcome.instance is not None for outcome in outcomes])[order])
    # A threshold cannot part equal scores, so each run of them is one point.
    last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    right, kept = right[last], last + 1
    return Curve(
        scores[order][last], right / max(instances, 1), right / kept, 2 * right / (kept + instances)
    )
