"""The study's results as figures. Needs the `plot` extra."""

import io
import math
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from coherency_rs._base.extras import require
from coherency_rs.drawing import SIGNATURE
from coherency_rs.study.clutter import ClutterStudy
from coherency_rs.study.roc import Roc
from coherency_rs.study.turntable import BEST, LOCAL, SHOWN_ROTATIONS, TurntableStudy

#: The files of the figures, in the order in which they are made.
TURNTABLE_FILES = (
    "roc-by-method.png",
    "roc-by-object.png",
    "roc-by-rotation.png",
    "matches.png",
    "reach.png",
)
CLUTTER_FILES = ("roc-in-clutter.png",)

_PANEL_INCHES = (4.2, 3.6)
_MAX_COLUMNS = 4


def matplotlib() -> ModuleType:
    return require("matplotlib.figure", "plot", "plotting the study")


def encode(figure: Any) -> bytes:
    """A figure as a PNG file, signed as a drawing is."""
    file = io.BytesIO()
    figure.savefig(file, format="png", metadata={"Software": SIGNATURE})
    return file.getvalue()


def turntable_figures(study: TurntableStudy) -> Iterator[Any]:
    """A Matplotlib figure for each of `TURNTABLE_FILES`."""
    shown = dict.fromkeys(map(study.nearest_rotation, SHOWN_ROTATIONS))
    by_method = {
        f"{metric}, {degrees}°": {
            f"{detector}/{kind}": study.roc(f"{detector}/{kind}/{metric}", degrees)
            for detector, kind in LOCAL
        }
        for metric in ("ratio", "ssd")
        for degrees in shown
    }
    yield _rocs(by_method)
    methods = [BEST, "dog/jet/ratio", "shape-context", "receptive-fields/chi-squared"]
    by_object = {
        f"{method}, {degrees}°": {name: study.roc(method, degrees, name) for name in study.objects}
        for degrees in shown
        for method in methods
    }
    yield _rocs(by_object)
    by_rotation = {
        method: {f"{degrees}°": study.roc(method, degrees) for degrees in study.rotations[::2]}
        for method in methods
    }
    yield _rocs(by_rotation)

    figure, panels = _panels(study.objects, "rotation, degrees", f"matches, {BEST}")
    for name, panel in panels.items():
        rocs = {degrees: study.roc(BEST, degrees, name) for degrees in study.rotations}
        counts = {degrees: roc.positives for degrees, roc in rocs.items() if len(roc.positives)}
        means, spreads = ([f(row) for row in counts.values()] for f in (np.mean, np.std))
        panel.errorbar(list(counts), means, spreads, capsize=2)
        panel.axhline(study.roc(BEST, 0, name).threshold, linestyle=":", color="black")
    yield figure
    figure, panels = _panels(study.objects, "azimuth, degrees", "reach, degrees")
    for name, panel in panels.items():
        reaches = study.reaches(name)
        panel.plot(list(reaches), list(reaches.values()), marker=".")
        panel.set_ylim(bottom=0)
    yield figure


def clutter_figures(study: ClutterStudy) -> Iterator[Any]:
    panels = {
        f"{name}, {kind}": {cue: rocs[name] for cue, rocs in study.rocs.items()}
        for kind, names in study.kinds.items()
        for name in names
    }
    yield _rocs(panels)


def _panels(titles: list[str], along: str, up: str) -> tuple[Any, dict[str, Any]]:
    columns = min(len(titles), _MAX_COLUMNS)
    rows = math.ceil(len(titles) / columns)
    size = columns * _PANEL_INCHES[0], rows * _PANEL_INCHES[1]
    figure = matplotlib().Figure(figsize=size, layout="constrained")
    return figure, {
        title: figure.add_subplot(rows, columns, place, title=_text(title), xlabel=along, ylabel=up)
        for place, title in enumerate(titles, 1)
    }


def _rocs(curves: Mapping[str, Mapping[str, Roc]]) -> Any:
    figure, panels = _panels(list(curves), "false positives", "hits")
    for title, panel in panels.items():
        lines = [panel.plot(*roc.curve())[0] for roc in curves[title].values()]
        panel.legend(lines, map(_text, curves[title]), loc="lower right", fontsize="small")
    return figure


def _text(name: str) -> str:
    """Matplotlib would read a name with dollar signs as a formula."""
    return name.replace("$", r"\$")
