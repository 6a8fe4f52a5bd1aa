"""Accuracy of one configuration and one threshold on every set, beside the targets.

The held-back rows run only when named: `hard-*`, or `*` for all.
"""

import argparse
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import coherency_rs as co
from coherency_rs.suite import Evaluation, Scores
from coherency_rs.suite.crops import CROP_SIDE, mistakes
from coherency_rs.suite.tables import ratio
from PIL import Image, ImageDraw

from benches import common
from benches.cases import CASES
from benches.hard import HARD
from benches.scoring import joined, score
from benches.sets import SETS, Selection, Set, scored
from training.data import COIL
from training.tracing import with_parameters

ROWS = SETS | CASES | HARD
EVERYDAY = (
    *("chess-pieces", "playing-cards", "microcontrollers", "figurines"),
    *("snack-shelves", "ycb-padova", "linemod-occluded"),
)
_QUICK_SCENES = 12
_NOT_QUICK = ("contrast-0.25", "contrast-1.25", "spotlight-1.35", "hidden-25", "noise-0.04")
#: The target of every set that is judged by place and angle.
EXACT_F = 0.99
HEADINGS = (
    *("Scenes", "Right, missed, false", "Recall", "Precision", "F", "False a scene"),
    *("Median error: px, angle, azimuth", "ms"),
)
#: Measures of which less is better. The last three are medians of pose errors.
_AT_MOST = ("false_per_scene", "position", "angle", "azimuth")
TARGETS: dict[str, dict[str, float]] = {
    "pose": {"recall": 0.995, "precision": 0.995, "position": 0.8, "angle": 0.4, "azimuth": 1.2},
    "mixed": {"f": 0.98},
    "empty": {"false_per_scene": 0.1},
    "contrast-0.25": {"recall": 0.98, "precision": 0.98},
    "contrast-1.25": {"recall": 0.96, "precision": 0.98},
    "spotlight-1.35": {"recall": 0.93, "precision": 0.98},
    "hidden-25": {"recall": 0.96, "precision": 0.98},
    "hidden-50": {"recall": 0.85, "precision": 0.98},
    "noise-0.04": {"recall": 0.98, "precision": 0.98},
    "shelves": {"f": 0.97},
    "industrial-parts": {"f": 0.97},
    "ycb-padova": {"f": 0.90},
    "chess-pieces": {"f": 0.96},
    "playing-cards": {"f": 0.96},
    "microcontrollers": {"f": 0.95},
    "figurines": {"f": 0.90},
    "snack-shelves": {"f": 0.85},
    "linemod-occluded": {"f": 0.82},
    "coil-8-views": {"f": 0.96},
    "oxford-affine": {"f": 0.95},
    "known-scale": {"f": 0.97},
    "equal-parts": {"recall": 1.0},
    "flat-part": {"position": 0.05, "angle": 0.05},
}
_SHEET_COLUMNS, _SHEET_MOST, _CAPTION = 10, 40, 38


def measure(scores: Scores, name: str) -> float:
    if hasattr(scores, name):
        return getattr(scores, name)
    return scores.errors[name].median if name in scores.errors else float("nan")


def verdict(scores: Scores, targets: dict[str, float]) -> str:
    """Each target, in bold if it is not met."""
    cells = []
    for name, target in targets.items():
        value = measure(scores, name)
        met = value <= target if name in _AT_MOST else value >= target
        text = f"{'F' if name == 'f' else name.replace('_', ' ')} {target:g}"
        cells.append(text if met else f"**{text}: not met**")
    return ", ".join(cells)


def cells(evaluation: Evaluation) -> list[str]:
    scores = evaluation.overall
    ratios = (scores.recall, scores.precision, scores.f) if scores.right + scores.missed else ()
    errors = [name for name in ("position", "angle", "azimuth") if name in scores.errors]
    return [
        f"{scores.scenes}",
        f"{scores.right}, {scores.missed}, {scores.false}",
        *([ratio(value) for value in ratios] or [""] * 3),
        f"{scores.false_per_scene:.2f}",
        ", ".join(f"{measure(scores, name):.3f}" for name in errors),
        f"{1000 * evaluation.seconds:.0f}",
    ]


def save_mistakes(evaluation: Evaluation, path: Path) -> None:
    """One sheet of crops: the truth in blue, detections in orange."""
    found = sorted(mistakes(evaluation, _SHEET_MOST), key=lambda m: (m.kind, -(m.score or 0)))
    height = CROP_SIDE + _CAPTION
    rows = max(1, -(-len(found) // _SHEET_COLUMNS))
    sheet = Image.new("RGB", (_SHEET_COLUMNS * CROP_SIDE, rows * height), "white")
    for index, mistake in enumerate(found):
        x, y = index % _SHEET_COLUMNS * CROP_SIDE, index // _SHEET_COLUMNS * height
        score = "" if mistake.score is None else f" {mistake.score:.2f}"
        caption = f"{mistake.kind} {mistake.name}{score}\n{mistake.note}\nin {mistake.scene}"
        sheet.paste(mistake.picture, (x, y))
        ImageDraw.Draw(sheet).multiline_text((x + 2, y + CROP_SIDE), caption, "black", spacing=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path)


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--objects", type=common.numbers, help="COIL objects to paste, as 41-60 (41-100)")
    add("--learn", type=common.numbers, default=COIL, help="COIL objects to learn (1-100)")
    add("--scenes", type=common.part, default=slice(None), help="the first N, or a slice: 0::2")


def selection(options: argparse.Namespace) -> Selection:
    return Selection(options.learn, options.objects or scored(options.learn))


def add_options(parser: argparse.ArgumentParser) -> None:
    """The options of `report`."""
    add = parser.add_argument
    add("--config", default="{}", help="JSON of Config's fields to change")
    add("--parameters", metavar="FILE_OR_JSON", help="stage parameters or classifiers to override")
    add("--floor", type=float, help="search down to this score, and show the best threshold")
    add("--worst", type=int, default=0, metavar="N", help="name the N objects with most mistakes")
    add("--mistakes", type=Path, metavar="FOLDER", help="write a sheet of crops for each set")


def model_for(chosen: Set, options: argparse.Namespace) -> co.Model:
    model = common.learn(chosen.objects(), co.Config.from_json(options.config))
    return with_parameters(model, common.parameters(options.parameters or "{}"))


def report(
    rows: Iterable[tuple[str, Sequence[Set]]], options: argparse.Namespace
) -> dict[str, Scores]:
    """Score the sets of each row together, and print the table."""
    co.set_threads(options.threads)
    learned, model, overall = None, None, {}
    common.heading(
        "Set",
        *HEADINGS,
        "CPU ms",
        "Targets",
        *(["Best F at threshold"] if options.floor is not None else []),
        *(["Worst: missed + false"] if options.worst else []),
    )
    for name, parts in rows:
        scored_parts = []
        try:
            for chosen in parts:
                if chosen.key != learned:
                    learned, model = chosen.key, model_for(chosen, options)
                scored_parts.append(score(model, chosen, options.floor))
        except (TypeError, co.InputError) as error:
            common.row(name, f"**not run: {error}**")
            continue
        evaluation, cpu_seconds = joined(scored_parts)
        scores = overall[name] = evaluation.overall
        targets = TARGETS.get(name, {"f": EXACT_F} if chosen.by_place else {})
        line = [name, *cells(evaluation), f"{1000 * cpu_seconds:.0f}", verdict(scores, targets)]
        if options.floor is not None:
            line.append(f"{scores.best[1]:.3f} at {scores.best[0]:.3f}" if scores.best else "")
        if options.worst:
            ranked = sorted(evaluation.by_object.items(), key=lambda o: -o[1].missed - o[1].false)
            worst = [(n, s) for n, s in ranked[: options.worst] if s.missed + s.false]
            line.append(", ".join(f"{n} {s.missed}+{s.false}" for n, s in worst))
        common.row(*line)
        if options.mistakes:
            save_mistakes(evaluation, options.mistakes / f"{name}.png")
    return overall


def thinned(chosen: Set, quick: bool, part: slice) -> Set:
    scenes = chosen.scenes[part]
    step = -(-len(scenes) // _QUICK_SCENES) if quick and scenes else 1
    return replace(chosen, scenes=scenes[::step])


def main() -> None:
    parser = common.parser(__doc__, ROWS)
    add_selection(parser)
    add_options(parser)
    parser.add_argument(
        "--quick", action="store_true", help=f"fewer rows, and up to {_QUICK_SCENES} scenes of each"
    )
    options = parser.parse_args()
    usual = [name for name in SETS | CASES if not (options.quick and name in _NOT_QUICK)]
    rows = (
        (name, [thinned(ROWS[name](selection(options)), options.quick, options.scenes)])
        for name in common.choose(options.rows or usual, ROWS)
    )
    overall = report(rows, options)
    if everyday := [overall[name] for name in EVERYDAY if name in overall]:
        mean = statistics.mean(scores.f for scores in everyday)
        print(f"\nMean F of {len(everyday)} sets of everyday photographs: {mean:.3f}")
        if options.floor is not None:
            best = statistics.mean(scores.best[1] if scores.best else 0 for scores in everyday)
            print(f"Lost by the default threshold against each set's best: {best - mean:.3f}")


if __name__ == "__main__":
    main()
