"""The forms in which `coherency detect` writes results. Each writes a picture's as they come."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from coherency_rs._io.exports import numbered_categories
from coherency_rs._search.batch import may_hold_frames
from coherency_rs.camera import Camera
from coherency_rs.cli import pose_columns
from coherency_rs.cli.destination import Destination
from coherency_rs.cli.stopping import uninterrupted
from coherency_rs.cli.terminal import Table, printable, text_width
from coherency_rs.detections import Detection, Detections
from coherency_rs.errors import InputError

_POSE_COLUMNS = {
    "score": 5,
    "x": 7,
    "y": 7,
    "angle": 6,
    "scale": 6,
    "visible": 4,
    "similarity": 4,
    "residual": 4,
}
_CSV_FIELDS = (
    "name",
    "view",
    "score",
    "x",
    "y",
    "angle",
    "scale",
    "azimuth",
    "elevation",
    "visible",
)
#: These come last, so that programs which count columns keep working.
_LATER_CSV_FIELDS = ("flipped", "similarity", "symmetry", "residual")
PICTURE_HEADINGS = ("image", "frame", "time")
_CSV_HEADINGS = (
    *PICTURE_HEADINGS,
    *_CSV_FIELDS,
    "x0",
    "y0",
    "x1",
    "y1",
    "look_alikes",
    *_LATER_CSV_FIELDS,
)
BOP_HEADINGS = "scene_id,im_id,obj_id,score,R,t,time"
#: The control characters, but for the tab and the end of a line, which steer no terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
#: How a table, counts, JSON lines and a COCO file start. A labelling tool that saves our COCO file
#: lays it out in its own way, so corrected labels do not pass for results.
_OPENINGS = re.compile(
    r"image +name +score +x +y +angle +scale "
    r"|image,frame,time,(.*,)?total\r?\n"
    rf"|{BOP_HEADINGS}\r?\n"
    r'|\{"image": ".*"width": \d+, "height": \d+, .*"detections": \['
    r'|\{"info": \{\}, "categories": \[.*\],\n"annotations": \['
)
#: A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
#: Room for the `#` and the number of a video's frame.
FRAME_WIDTH = 7


def name_width(names: Iterable[str]) -> int:
    """The width of a table's column for the files with these short names."""
    widths = (text_width(name) + FRAME_WIDTH * may_hold_frames(Path(name)) for name in names)
    return max(widths, default=1)


def opens_results(text: str) -> bool:
    """Whether a file that starts with this text is one that a `Writer` wrote."""
    headings = text.partition("\n")[0].split(",")
    # A column that is not ours is somebody's own work.
    ours = {*_CSV_HEADINGS, *pose_columns.CSV_HEADINGS, "track_id"}
    is_csv = {"image", "frame", "time", "name", "view"} <= set(headings) <= ours
    return is_csv or _OPENINGS.match(text) is not None


class Writer:
    """Used as a context: what was written is a complete document even if the run stops early.

    A file gets nothing before the first result, so a run that has none leaves earlier ones alone.
    """

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._started = False

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *_: object) -> None:
        if self._started or not self._destination.is_named:
            with uninterrupted():
                self._send(self._closing())

    def write(self, found: Detections, short_name: str) -> None:
        """`short_name` is the picture's path below the folder that all of the run's share."""
        with uninterrupted():
            self._send(self._entry(found, short_name))

    def _send(self, text: str) -> None:
        opening = "" if self._started else self._opening()
        self._started = True
        self._destination.send(opening + text)

    def _opening(self) -> str:
        return ""

    def _entry(self, found: Detections, short_name: str) -> str:
        raise NotImplementedError

    def _closing(self) -> str:
        return ""


class TableWriter(Writer):
    """A row for each detection, for people."""

    def __init__(
        self,
        destination: Destination,
        image_width: int,
        names: Sequence[str],
        azimuths: bool,
        camera: Camera | None = None,
    ) -> None:
        super().__init__(destination)
        self._azimuths, self._camera = azimuths, camera
        columns = {"image": -image_width, "name": -max(map(text_width, names), default=1)}
        self._table = Table(
            columns
            | _POSE_COLUMNS
            | ({"azimuth": 5} if azimuths else {})
            | pose_columns.table_columns(camera)
            | {"": 0}
        )

    def _opening(self) -> str:
        return self._table.heading() + "\n"

    def _entry(self, found: Detections, short_name: str) -> str:
        image = short_name if found.frame is None else f"{short_name}#{found.frame}"
        return "".join(self._table.row([image, *self._cells(each)]) + "\n" for each in found)

    def _cells(self, found: Detection) -> list[str]:
        name = found.name if found.track_id is None else f"{found.name} #{found.track_id}"
        cells = [name, f"{found.score:.3f}"]
        cells += [f"{value:z.1f}" for value in (found.x, found.y, found.angle)]
        cells += [
            f"{found.scale:.3f}",
            f"{found.visible:.0%}",
            *map(_decimals, (found.similarity, found.residual)),
        ]
        if self._azimuths:
            cells.append("" if found.azimuth is None else f"{found.azimuth:.1f}")
        cells += pose_columns.table_cells(self._camera, found)
        remarks = ["flipped"] if found.flipped else []
        if found.symmetry != 1:
            remarks.append(f"{found.symmetry}-fold" if found.symmetry else "round")
        if found.look_alikes:
            remarks.append(f"or {', '.join(found.look_alikes)}")
        return [*cells, "; ".join(remarks)]


def _decimals(measure: float) -> str:
    """Blank for what the preset does not measure."""
    return "" if math.isnan(measure) else f"{measure:.2f}"


class JsonLinesWriter(Writer):
    """A line for each picture, also one in which nothing was found."""

    def __init__(
        self, destination: Destination, fields: Callable[[str], Mapping[str, object]]
    ) -> None:
        """`fields` gives what else the line of a picture's path holds."""
        super().__init__(destination)
        self._fields = fields

    def _entry(self, found: Detections, short_name: str) -> str:
        record = {"image": found.source, **picture_fields(found), "detections": found.to_dicts()}
        return json.dumps({**record, **self._fields(str(found.source))}) + "\n"


class SheetWriter(Writer):
    """CSV, for spreadsheets. Each row starts with its picture."""

    def __init__(
        self, destination: Destination, headings: Sequence[str], texts: Iterable[object]
    ) -> None:
        """`texts` are all the names and paths that the file may hold."""
        super().__init__(destination)
        destination.use_utf8()
        self._headings = headings
        # Excel reads UTF-8 only after a byte order mark, which plain ASCII can do without.
        self._marked = destination.starts_a_file() and not all(str(t).isascii() for t in texts)

    def _opening(self) -> str:
        return ("\N{BYTE ORDER MARK}" if self._marked else "") + self._lines([self._headings])

    def _entry(self, found: Detections, short_name: str) -> str:
        return self._lines(
            [found.source, found.frame, found.time, *row] for row in self._rows(found)
        )

    def _rows(self, found: Detections) -> Iterable[Iterable[object]]:
        raise NotImplementedError

    def _lines(self, rows: Iterable[Iterable[object]]) -> str:
        if self._destination.is_file:
            return _csv(rows)
        return _CONTROLS.sub(lambda control: printable(control[0]), _csv(rows))


class CsvWriter(SheetWriter):
    """A row for each detection."""

    def __init__(
        self,
        destination: Destination,
        texts: Iterable[object],
        camera: Camera | None = None,
        *,
        tracked: bool = False,
    ) -> None:
        self._has_poses = camera is not None
        self._of_tracks = ("track_id",) * tracked
        super().__init__(
            destination,
            _CSV_HEADINGS + pose_columns.CSV_HEADINGS * self._has_poses + self._of_tracks,
            texts,
        )

    def _rows(self, found: Detections) -> Iterable[Iterable[object]]:
        for each in found:
            yield [
                *(getattr(each, field) for field in _CSV_FIELDS),
                *each.bbox,
                "; ".join(each.look_alikes),
                *(getattr(each, field) for field in _LATER_CSV_FIELDS),
                *(pose_columns.csv_cells(each) if self._has_poses else ()),
                *(getattr(each, field) for field in self._of_tracks),
            ]


class CountsWriter(SheetWriter):
    """A row for each picture, with a column for each of the objects sought."""

    def __init__(
        self, destination: Destination, names: Sequence[str], files: Iterable[object]
    ) -> None:
        super().__init__(destination, (*PICTURE_HEADINGS, *names, "total"), chain(names, files))
        self._names = names

    def _rows(self, found: Detections) -> Iterable[Iterable[object]]:
        counts = found.counts()
        return [[*(counts[name] for name in self._names), len(found)]]


def _csv(rows: Iterable[Iterable[object]]) -> str:
    lines = []
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(_as_text, row))
        # The stream ends lines in its platform's way.
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a name from being run as a formula. NaN leaves a cell blank."""
    if isinstance(cell, float) and math.isnan(cell):
        return None
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


class CocoIds:
    """The ids that another COCO file gives to pictures and objects."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        from coherency_rs._coco.reading import CocoFile, file_name

        coco = CocoFile(path)
        self._path = path
        with coco.faults("not a COCO file"):
            self._images = {
                alias: image["id"]
                for image in coco.images.values()
                for alias in coco.pictures.aliases(file_name(image))
            }
            self.categories = {str(each["name"]): each["id"] for each in coco.categories.values()}
        if missing := [name for name in names if name not in self.categories]:
            raise InputError(f"{path} has no category {missing[0]!r}; choose objects with --name")

    def image(self, source: str) -> Any:
        """The id of the longest file name that the picture's path ends with."""
        parts = Path(source).absolute().parts
        for first in range(len(parts)):
            if (name := Path(*parts[first:]).as_posix()) in self._images:
                return self._images[name]
        raise InputError(f"{source}: not among the images of {self._path}")


class CocoWriter(Writer):
    """One COCO file, whose annotations have scores."""

    def __init__(
        self, destination: Destination, names: tuple[str, ...], ids: CocoIds | None
    ) -> None:
        super().__init__(destination)
        self._ids = ids
        self._categories = ids.categories if ids else numbered_categories(names)
        self._images: list[str] = []
        self._annotations = 0

    def _opening(self) -> str:
        categories = [{"id": number, "name": name} for name, number in self._categories.items()]
        return f'{{"info": {{}}, "categories": {json.dumps(categories)},\n"annotations": ['

    def _entry(self, found: Detections, short_name: str) -> str:
        image_id = self._ids.image(str(found.source)) if self._ids else len(self._images) + 1
        image = {"id": image_id, "file_name": short_name, **picture_fields(found)}
        self._images.append(json.dumps(image))
        lines = []
        for result in found.to_coco(image_id, self._categories):
            comma = "," if self._annotations else ""
            self._annotations += 1
            lines.append(f"{comma}\n{json.dumps({'id': self._annotations, **result})}")
        return "".join(lines)

    def _closing(self) -> str:
        return '],\n"images": [\n' + ",\n".join(self._images) + "]}\n"


def picture_fields(found: Detections) -> dict[str, object]:
    moment = {} if found.frame is None else {"frame": found.frame, "time": found.time}
    return moment | dict(zip(("width", "height"), found.size or (), strict=False))
