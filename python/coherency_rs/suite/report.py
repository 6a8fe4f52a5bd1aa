"""An evaluation as one HTML file that needs no script, network or other file."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from coherency_rs._base.geometry import Floats
from coherency_rs._io.pictures import StrPath
from coherency_rs._io.writing import write_file
from coherency_rs.suite import tables
from coherency_rs.suite.crops import CROP_SIDE, Mistake, mistakes
from coherency_rs.suite.evaluation import Evaluation

STYLE = """
:root { color-scheme: light dark; --faint: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em }
h1, figcaption, td:first-child { overflow-wrap: anywhere }
h2 { margin-top: 1.8em }
.scroll { overflow-x: auto; max-height: 34em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid var(--faint) }
th { position: sticky; top: 0; background: Canvas }
th:first-child, td:first-child { text-align: left; padding-left: 0; min-width: 7em }
.row { display: flex; flex-wrap: wrap; gap: 14px }
figure { margin: 0; width: 160px; font-size: 13px }
img { display: block; border-radius: 4px }
svg { width: 500px; max-width: 100%; fill: currentColor; font-size: 13px }
svg .grid { stroke: var(--faint) }
svg polyline { fill: none; stroke-width: 2; stroke-linejoin: round }
small, figcaption span { opacity: .7 }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
#: How every report starts, by which an earlier one is recognised.
OPENING = f"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">"""
#: The plotting area of a chart: left, top, width and height.
_PLOT = (50, 30, 430, 260)
_COLOURS = {"Recall": "#1e88e5", "Precision": "#e07b00", "F": "#1a9e6f"}
_JPEG_QUALITY = 88


def write_report(
    evaluation: Evaluation, path: StrPath, title: str = "Evaluation", most_crops: int = 120
) -> None:
    """Write the scores, the curves, and up to `most_crops` crops of each kind of mistake."""
    overall = evaluation.overall
    crops = sorted(mistakes(evaluation, most_crops), key=lambda mistake: -(mistake.score or 0))
    milliseconds = 1000 * evaluation.seconds
    worst_first = sorted(evaluation.by_object.items(), key=lambda o: -o[1].missed - o[1].false)
    page = [
        OPENING,
        f"<title>{escape(title)}</title><style>{STYLE}</style><h1>{escape(title)}</h1>",
        f"<p>{tables.method(evaluation)} A search took {milliseconds:.0f} ms at the median.</p>",
        html_table(tables.SCORE_HEADINGS, [tables.score_row("All", overall)]),
    ]
    if overall.right + overall.missed and len(overall.curve.f):
        page += ["<h2>Curves</h2>", f"<p>{tables.advice(evaluation)}</p>", _curves(evaluation)]
    if overall.errors:
        page += ["<h2>Pose</h2>", html_table(tables.ERROR_HEADINGS, tables.error_rows(overall))]
    page += [
        "<h2>Objects</h2>",
        html_table(tables.SCORE_HEADINGS, [tables.score_row(*each) for each in worst_first]),
        _gallery("Missed", overall.missed, [crop for crop in crops if crop.kind == "missed"]),
        _gallery("False", overall.false, [crop for crop in crops if crop.kind == "false"]),
        "</html>\n",
    ]
    write_file(Path(path), "\n".join(page).encode(errors="backslashreplace"), "the report")


def html_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table>{line("th", headings)}{body}</table></div>'


def _gallery(heading: str, total: int, crops: Sequence[Mistake]) -> str:
    shown = f"{len(crops):,} are shown. " if len(crops) < total else ""
    key = f"<p><small>{shown}The truth is blue, and detections are orange.</small></p>"
    figures = f'{key}<div class="row">{"".join(map(_figure, crops))}</div>' if crops else ""
    return f"<h2>{heading}: {total:,}</h2>{figures}"


def data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _figure(mistake: Mistake) -> str:
    source = data_url(mistake.picture)
    score = "" if mistake.score is None else f"scored {mistake.score:.2f}"
    details = "<br>".join(escape(text) for text in (score, mistake.note, mistake.scene) if text)
    return (
        f'<figure><img src="{source}" width="{CROP_SIDE}" height="{CROP_SIDE}" alt="">'
        f"<figcaption><bdi>{escape(mistake.name)}</bdi><br><span>{details}</span>"
        "</figcaption></figure>"
    )


def _curves(evaluation: Evaluation) -> str:
    overall = evaluation.overall
    curve = overall.curve
    trade = {"Precision": _steps(curve.recall, curve.precision, 0)}
    top = max(1.0, float(curve.threshold[0]))
    # Lowering the threshold changes nothing until it reaches the next score.
    against = {
        name: _steps(
            curve.threshold[::-1], values[::-1], min(curve.threshold[-1], evaluation.threshold)
        )
        for name, values in zip(_COLOURS, (curve.recall, curve.precision, curve.f), strict=True)
    }
    charts = (
        _chart("Recall", 1, trade, (overall.recall, overall.precision)),
        _chart("Threshold", top, against, (evaluation.threshold, overall.f)),
    )
    return f'<div class="row">{"".join(charts)}</div>'


def _steps(x: Floats, y: Floats, start: float) -> Floats:
    """A staircase on which each y holds from the x before it."""
    return np.column_stack((np.concatenate(([start], x.repeat(2)[:-1])), y.repeat(2)))


def _chart(label: str, most: float, lines: dict[str, Floats], mark: tuple[float, float]) -> str:
    """Lines with x from 0 to `most` and y from 0 to 1, and a dot at `mark`."""
    left, top, width, height = _PLOT
    bottom = top + height
    parts = [f'<text x="{left + width / 2}" y="{bottom + 38}" text-anchor="middle">{label}</text>']
    for share in np.linspace(0, 1, 6):
        x, y = left + share * width, bottom - share * height
        parts += [
            f'<path class="grid" d="M{left} {y:.0f}h{width}M{x:.0f} {top}v{height}"/>',
            f'<text x="{left - 8}" y="{y + 4:.0f}" text-anchor="end">{share:.1f}</text>',
            f'<text x="{x:.0f}" y="{bottom + 18}" text-anchor="middle">{share * most:.3g}</text>',
        ]
    scale, origin = (width / most, -height), (left, bottom)
    for number, (name, points) in enumerate(lines.items()):
        # Whole pixels, each once, keep the file small however many detections there are.
        pixels = dict.fromkeys(f"{x:.0f},{y:.0f}" for x, y in (points * scale + origin).tolist())
        parts += [
            f'<polyline stroke="{_COLOURS[name]}" points="{" ".join(pixels)}"/>',
            f'<text x="{left + 90 * number}" y="18" fill="{_COLOURS[name]}">― {name}</text>',
        ]
    if not math.isnan(sum(mark)):
        x, y = np.multiply(mark, scale) + origin
        parts += [
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4"/>',
            f'<text x="{left + width}" y="18" text-anchor="end">● in use</text>',
        ]
    name = f"{', '.join(lines)} against {label.lower()}"
    return f'<svg viewBox="0 0 500 335" role="img" aria-label="{name}">{"".join(parts)}</svg>'
