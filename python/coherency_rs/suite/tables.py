"""An evaluation in words and table rows, for the terminal and the report alike."""

import math

from coherency_rs.suite.evaluation import Evaluation
from coherency_rs.suite.scores import Scores

SCORE_HEADINGS = ("Object", "Right", "Missed", "False", "Recall", "Precision", "F", "AP")
ERROR_HEADINGS = ("Error", "Median", "Mean", "Deviation")
#: Each pose error's label, and the factor to its unit.
_ERRORS = {
    "position": ("Position, view pixels", 1),
    "angle": ("Angle, degrees", 1),
    "azimuth": ("Azimuth, degrees", 1),
    "scale": ("Scale, %", 100),
}


def ratio(value: float) -> str:
    return f"{value:.3f}" if math.isfinite(value) else "-"


def score_row(name: str, scores: Scores) -> list[str]:
    ratios = scores.recall, scores.precision, scores.f, scores.average_precision
    return [name, *map(str, (scores.right, scores.missed, scores.false)), *map(ratio, ratios)]


def error_rows(scores: Scores) -> list[list[str]]:
    return [
        [label, *(f"{factor * value:.3f}" for value in vars(scores.errors[name]).values())]
        for name, (label, factor) in _ERRORS.items()
        if name in scores.errors
    ]


def method(evaluation: Evaluation) -> str:
    """What was counted, and how."""
    count, tolerance = len(evaluation.results), evaluation.tolerance
    right = (
        f"its box overlaps the truth by {tolerance:g} (IoU)"
        if evaluation.rule == "box"
        else f"its centre is within {tolerance:g}/128 of the view's length of the truth"
    )
    return (
        f"{count:,} scene{'' if count == 1 else 's'}, threshold {evaluation.threshold:g}. "
        f"A detection is right when {right}."
    )


def advice(evaluation: Evaluation) -> str:
    """Whether another threshold would have done better."""
    best = evaluation.overall.best
    if best is None or best[1] <= evaluation.overall.f:
        return "No threshold that was searched gives a higher F on these scenes."
    threshold = math.floor(best[0] * 1000) / 1000
    return f"A threshold of {threshold:g} would give F {best[1]:.3f} on these scenes."
