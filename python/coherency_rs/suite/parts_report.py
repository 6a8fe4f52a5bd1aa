"""Inspected parts as one HTML file that needs no script, network or other file."""

import heapq
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path

from coherency_rs._io.pictures import StrPath
from coherency_rs._io.writing import write_file
from coherency_rs.inspection import Part, Parts
from coherency_rs.suite.report import OPENING, STYLE, data_url, html_table

_STYLE = """
.parts { display: grid; gap: 22px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr)) }
.parts figure { width: auto; font-size: 14px }
.parts img { max-width: 100%; height: auto; margin-top: 6px }
.verdict { padding: 1px 8px; border-radius: 4px; color: #fff; background: #c62828; font-weight: 600 }
.verdict.ok { background: #1b7a43 }
li { overflow-wrap: anywhere }
"""  # noqa: E501
#: A part's three panels together are at most this wide and high.
_MAX_SIZE = (1200, 800)
#: At most so many parts are shown of each side of the limit, and so many defects of a part.
_MAX_SHOWN = 150
_MAX_DEFECTS = 4
#: At most so many rows are listed, of parts and of problems.
_MAX_ROWS = 5000
_HEADINGS = "Picture", "Object", "Verdict", "Deviation", "Defects", "x", "y", "Angle"


class PartsReport:
    """Gathers parts as they come. Its memory is bounded: it keeps the worst of them."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._counts = Counter[str]()
        #: Heaps of a deviation, a number that keeps the order of equals, and the content.
        self._figures: dict[bool, list[tuple[float, int, str]]] = {False: [], True: []}
        self._rows: list[tuple[float, int, Sequence[str]]] = []
        self._problems: list[str] = []

    def add(self, picture: str, parts: Parts, missing: int = 0) -> None:
        """`missing` is how many more parts the picture should have had."""
        self._counts.update(pictures=1, missing=missing)
        if missing:
            self.add_problem(f"{picture}: found {len(parts)} of {len(parts) + missing} parts")
        for part in parts:
            self._counts["ok" if part.ok else "faulty"] += 1
            rank, figures = (part.deviation, -self._counts.total()), self._figures[part.ok]
            if len(figures) < _MAX_SHOWN or rank > figures[0][:2]:
                heapq.heappush(figures, (*rank, _figure(picture, part)))
            found = part.detection
            row = [picture, found.name, part.verdict, f"{part.deviation:.2f}"]
            row += [str(len(part.defects)), *(f"{v:z.1f}" for v in (found.x, found.y, found.angle))]
            heapq.heappush(self._rows, (*rank, row))
            if len(figures) > _MAX_SHOWN:
                heapq.heappop(figures)
            if len(self._rows) > _MAX_ROWS:
                heapq.heappop(self._rows)

    def add_problem(self, text: str) -> None:
        """Something that fails a picture, and is no part's fault."""
        self._counts["problems"] += 1
        if len(self._problems) < _MAX_ROWS:
            self._problems.append(text)

    def write(self, path: StrPath, preface: str = "") -> None:
        """`preface` is HTML that follows the title."""
        counts, title = self._counts, escape(self._title)
        totals = [f"{counts[name]:,}" for name in ("pictures", "ok", "faulty", "missing")]
        page = [
            OPENING,
            f"<title>{title}</title><style>{STYLE}{_STYLE}</style><h1>{title}</h1>{preface}",
            html_table(["Pictures", "Parts ok", "Faulty or cut", "Missing"], [totals]),
            "<p><small>Each part stands beside the good one that is most like it. A deviation of 1 "
            "is the limit: the heat map is blue below it, and yellow to red above.</small></p>",
        ]
        if self._problems:
            items = "".join(f"<li><bdi>{escape(text)}</bdi></li>" for text in self._problems)
            page.append(f"<h2>Missing or unread: {counts['problems']:,}</h2>")
            page.append(f'<div class="scroll"><ul>{items}</ul></div>')
        page += [self._gallery("Faulty or cut", False), self._gallery("Ok", True)]
        if self._rows:
            rows = (row for *_, row in sorted(self._rows, reverse=True))
            page += ["<h2>Verdicts</h2>", _worst(len(self._rows), counts["ok"] + counts["faulty"])]
            page.append(html_table(_HEADINGS, rows))
        text = "\n".join([*page, "</html>\n"])
        write_file(Path(path), text.encode(errors="backslashreplace"), "the report")

    def _gallery(self, heading: str, ok: bool) -> str:
        total, figures = self._counts["ok" if ok else "faulty"], self._figures[ok]
        shown = "".join(figure for *_, figure in sorted(figures, reverse=True))
        gallery = f'{_worst(len(figures), total)}<div class="parts">{shown}</div>'
        return f"<h2>{heading}: {total:,}</h2>{gallery}"


def _worst(shown: int, total: int) -> str:
    return f"<p><small>The worst {shown:,} are shown.</small></p>" if shown < total else ""


def _figure(picture: str, part: Part) -> str:
    sheet, found = part.draw(), part.detection
    sheet.thumbnail(_MAX_SIZE)
    defects = [
        f"{each.deviation:.2f} at ({(each.bbox[0] + each.bbox[2]) / 2:z.0f}, "
        f"{(each.bbox[1] + each.bbox[3]) / 2:z.0f}), {each.area:,.0f} px²"
        for each in part.defects[:_MAX_DEFECTS]
    ]
    if more := len(part.defects[_MAX_DEFECTS:]):
        defects.append(f"and {more:,} more")
    return (
        f'<figure><b class="verdict {part.verdict}">{part.verdict} {part.deviation:.2f}</b> '
        f"<bdi>{escape(found.name)}</bdi> at ({found.x:z.0f}, {found.y:z.0f})"
        f'<img src="{data_url(sheet)}" width="{sheet.width}" height="{sheet.height}" '
        'alt="A good part, this part, and its heat map">'
        f"<figcaption><bdi>{escape(picture)}</bdi><br><span>{'; '.join(defects)}</span>"
        "</figcaption></figure>"
    )
