"""Validation: how each classifier ranks hypotheses, and how well scores match probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from coherency_rs._base.geometry import Floats
from coherency_rs._core import Parameters
from coherency_rs.suite import Scene, Scores, evaluate
from coherency_rs.suite.matching import Outcome

from training.classifier import Classifier, Table
from training.gather import Learned
from training.labels import MIN_VISIBLE

#: The log odds at which a classifier's shares are given.
_LEVELS = (-6, -4, -2, 0)
#: Detections are followed down to this score, and counted from this one.
_FLOOR, _THRESHOLD = 0.02, 0.5
_BINS = (_FLOOR, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1.001)


def markdown(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = headings, ["---"] * len(headings), *rows
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def loss(classifier: Classifier, table: Table) -> float:
    """The weighted logistic loss, for each unit of right weight."""
    log_odds = classifier.log_odds(table)
    losses = np.logaddexp(0, np.where(table.right, -log_odds, log_odds))
    return float(table.weight @ losses / max(float(table.weight @ table.right), 1))


def ranking(classifier: Classifier, tables: Mapping[str, Table]) -> str:
    """For each set: the share of right hypotheses, and the wrong ones a scene, above each level."""

    def row(name: str, table: Table) -> list[object]:
        log_odds, total = classifier.log_odds(table), max(float(table.weight @ table.right), 1e-9)
        passing = [table.weight * (log_odds > level) for level in _LEVELS]
        cells = [
            f"{w @ table.right / total:.3f}, {w @ ~table.right / table.scenes:.2f}" for w in passing
        ]
        return [name, table.scenes, f"{loss(classifier, table):.3f}", *cells]

    headings = ["Set", "Scenes", "Loss", *(f"Right, wrong above {level}" for level in _LEVELS)]
    return markdown(headings, (row(name, table) for name, table in tables.items()))


def detections(learned: Learned, parameters: Parameters) -> tuple[Scores, list[Outcome]]:
    """Search a set as a user would, and judge the detections."""
    outcomes: list[Outcome] = []
    instances = searched = 0
    for model, _, scenes in learned.models(parameters):
        asked = [_asked_for(scene, model.names) for scene in scenes]
        for result in evaluate(model, asked, min_score=_THRESHOLD, floor=_FLOOR).results:
            outcomes += result.outcomes
            instances, searched = instances + len(result.instances), searched + 1
    return Scores.of(outcomes, instances, searched, _THRESHOLD), outcomes


def _asked_for(scene: Scene, names: Sequence[str]) -> Scene:
    """Without strangers and decoys. Instances that are mostly hidden count neither way."""
    instances = (
        replace(each, crowd=each.crowd or (each.visible is not None and each.visible < MIN_VISIBLE))
        for each in scene.instances
        if each.name in names
    )
    return replace(scene, instances=tuple(instances))


def reliability(outcomes: Sequence[Outcome]) -> Floats:
    """For each bin of scores that holds any: their mean, the share that is right, and the count."""
    scores = np.array([outcome.detection.score for outcome in outcomes])
    right = np.array([outcome.instance is not None for outcome in outcomes])
    bins = np.digitize(scores, _BINS)
    members = (bins == each for each in np.unique(bins))
    return np.array([(scores[at].mean(), right[at].mean(), at.sum()) for at in members]).reshape(
        -1, 3
    )


def calibration_error(outcomes: Sequence[Outcome]) -> float:
    """The mean distance of a detection's bin from the diagonal (Naeini and others, 2015)."""
    score, right, count = reliability(outcomes).T
    return float(np.abs(score - right) @ count / max(count.sum(), 1))


def plot_calibration(curves: Mapping[str, Sequence[Outcome]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color="grey", linewidth=1)
    for name, outcomes in curves.items():
        score, right, count = reliability(outcomes).T
        error = np.sqrt(right * (1 - right) / count)
        axes.errorbar(
            score, right, error, marker="o", label=f"{name} ({len(outcomes):,} detections)"
        )
    axes.set(xlabel="Score", ylabel="Share that is right, with its standard error")
    axes.set_title("Calibration on scenes that the weights were not fitted to")
    axes.legend()
    figure.savefig(path, dpi=120)
