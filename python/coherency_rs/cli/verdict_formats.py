"""The forms in which `coherency inspect` writes verdicts. Each writes a picture's as they come."""

import json
from collections.abc import Iterable, Sequence

from coherency_rs.cli.destination import Destination
from coherency_rs.cli.formats import PICTURE_HEADINGS, SheetWriter, Writer, picture_fields
from coherency_rs.cli.stopping import uninterrupted
from coherency_rs.cli.terminal import Table, text_width
from coherency_rs.inspection import Part, Parts

_HEADINGS = "name", "verdict", "deviation", "defects", "x", "y", "angle"


class PartsWriter(Writer):
    def write_parts(self, parts: Parts, short_name: str, missing: int) -> None:
        """`missing` is how many more parts the picture should have had."""
        with uninterrupted():
            self._send(self._verdicts(parts, short_name, missing))

    def _verdicts(self, parts: Parts, short_name: str, missing: int) -> str:
        raise NotImplementedError


class Rows(PartsWriter):
    """A row for each part, and one for those that are missing, for people."""

    def __init__(self, destination: Destination, image_width: int, names: Sequence[str]) -> None:
        super().__init__(destination)
        widths = -max(map(text_width, names), default=1), -7, 5, 1, 7, 7, 6
        columns = dict(zip(_HEADINGS, widths, strict=True))
        self._table = Table({"image": -image_width} | columns | {"": 0})

    def _opening(self) -> str:
        return self._table.heading() + "\n"

    def _verdicts(self, parts: Parts, short_name: str, missing: int) -> str:
        frame = parts.detections.frame
        image = short_name if frame is None else f"{short_name}#{frame}"
        rows = list(map(self._cells, parts))
        if missing:
            count = f"found {len(parts)} of {len(parts) + missing}"
            rows.append(["", "missing", "", "", "", "", "", count])
        return "".join(self._table.row([image, *cells]) + "\n" for cells in rows)

    def _cells(self, part: Part) -> list[object]:
        found, remark = part.detection, ""
        if part.defects:
            x0, y0, x1, y1 = part.defects[0].bbox
            remark = f"worst at ({(x0 + x1) / 2:z.0f}, {(y0 + y1) / 2:z.0f})"
        pose = (f"{value:z.1f}" for value in (found.x, found.y, found.angle))
        return [found.name, part.verdict, f"{part.deviation:.2f}", len(part.defects), *pose, remark]


class JsonLines(PartsWriter):
    """A line for each picture, also one in which nothing was found."""

    def _verdicts(self, parts: Parts, short_name: str, missing: int) -> str:
        record = {"image": parts.detections.source, **picture_fields(parts.detections)}
        is_ok = not missing and all(part.ok for part in parts)
        record |= {"ok": is_ok, "missing": missing, "parts": parts.to_dicts()}
        return json.dumps(record) + "\n"


class Csv(PartsWriter, SheetWriter):
    """A row for each part, with the box of its worst defect, and one if parts are missing."""

    def __init__(self, destination: Destination, texts: Iterable[object]) -> None:
        headings = *PICTURE_HEADINGS, *_HEADINGS, "x0", "y0", "x1", "y1", "missing"
        super().__init__(destination, headings, texts)

    def _verdicts(self, parts: Parts, short_name: str, missing: int) -> str:
        rows: list[list[object]] = []
        for part in parts:
            found, box = part.detection, part.defects[0].bbox if part.defects else [None] * 4
            verdict = part.verdict, part.deviation, len(part.defects)
            rows.append([found.name, *verdict, found.x, found.y, found.angle, *box, None])
        if missing:
            rows.append([None, "missing", *[None] * 9, missing])
        picture = parts.detections
        return self._lines([picture.source, picture.frame, picture.time, *row] for row in rows)
