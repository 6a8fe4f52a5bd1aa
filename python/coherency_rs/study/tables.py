"""The study's results as tables: a title, headings, and rows of text."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coherency_rs.study.clutter import ClutterStudy
from coherency_rs.study.turntable import BEST, SHOWN_ROTATIONS, TurntableStudy


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def turntable_tables(study: TurntableStudy) -> Iterator[Table]:
    shown = dict.fromkeys(map(study.nearest_rotation, SHOWN_ROTATIONS))
    yield Table(
        "Area under the ROC curve, and hits at 1% false positives, by rotation in degrees",
        ["method", *(f"{measure} {degrees}" for degrees in shown for measure in ("area", "hits"))],
        [
            [method]
            + [
                f"{value:.3f}"
                for roc in (study.roc(method, degrees) for degrees in shown)
                for value in (roc.area, roc.hit_rate)
            ]
            for method in study.scores
        ],
    )
    methods = [BEST, "shape-context", "receptive-fields/chi-squared"]
    degrees = next(iter(shown))
    yield Table(
        f"Hits at 1% false positives and {degrees} degrees, by object",
        ["object", "DoG points", "Harris points", *methods],
        [
            [name]
            + [f"{counts[study.names == name].mean():.0f}" for counts in study.points.values()]
            + [f"{study.roc(method, degrees, name).hit_rate:.2f}" for method in methods]
            for name in study.objects
        ],
    )
    yield Table(
        f"How far the views carry with {BEST}, in degrees",
        ["object", "best view", "best reach", "worst view", "worst reach", "photograph every"],
        [_reach_row(study, name) for name in study.objects],
    )


def _reach_row(study: TurntableStudy, name: str) -> list[str]:
    reaches, spacing = study.reaches(name), study.spacing(name)
    extremes = (choose(reaches, key=reaches.__getitem__) for choose in (max, min))
    cells = [f"{value:g}" for azimuth in extremes for value in (azimuth, reaches[azimuth])]
    return [name, *cells, str(spacing) if spacing else f"under {2 * study.rotations[0]}"]


def clutter_tables(study: ClutterStudy) -> Iterator[Table]:
    def cells(cue: str, kind: str) -> list[str]:
        scores, rocs = study.verified[cue][kind], study.rocs.get(cue)
        area = np.mean([rocs[name].area for name in study.kinds[kind]]) if rocs else np.nan
        return ["-" if np.isnan(v) else f"{v:.2f}" for v in (area, scores.recall, scores.precision)]

    for kind, names in study.kinds.items():
        yield Table(
            f"In clutter, {kind} objects ({', '.join(names)}): the votes' mean ROC area, "
            "then recall and precision after verification",
            ["cue", "area", "recall", "precision"],
            [[cue, *cells(cue, kind)] for cue in study.verified],
        )
