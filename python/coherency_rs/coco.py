"""Reading COCO files, and the views that their annotations mark.

COCO's first pixel spans 0 to 1, so its coordinates are half a pixel greater than ours.
"""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from coherency_rs import checks
from coherency_rs.decoding import check_size
from coherency_rs.errors import FileError, InputError, file_errors
from coherency_rs.geometry import Box
from coherency_rs.masks import polygon_mask
from coherency_rs.pictures import Mask, StrPath
from coherency_rs.views import View

#: Labelled sets are full of distant specks. A box narrower than this, in pixels, is passed over.
_NARROWEST_BOX = 16
#: Where file names start from, beside the COCO file, unless the user says.
_USUAL_FOLDERS = ("scenes", "images", ".")


class CocoFile:
    """A COCO file's images and categories by id, and its annotations with both looked up."""

    def __init__(self, path: StrPath, images: StrPath | None = None) -> None:
        self.path = Path(path)
        usual = [self.path.parent / name for name in _USUAL_FOLDERS]
        self._roots = usual if images is None else [Path(images)]
        with file_errors(path, "read the COCO file"):
            data = self.path.read_bytes()
        with self.faults("not a COCO file"):
            content = json.loads(data)
            if not isinstance(content, dict):
                raise InputError("expected an object with images, categories and annotations")
            self.images = _by_id(content, "images")
            self.categories = _by_id(content, "categories")
            self._annotations = list(content.get("annotations", ()))

    @contextmanager
    def faults(self, where: str) -> Iterator[None]:
        """Report content of the wrong form as an error that names the file and `where`."""
        try:
            yield
        except KeyError as error:
            raise InputError(f"{self.path}: {where}: {error} is missing") from error
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise InputError(f"{self.path}: {where}: {error}") from error

    def annotations(self) -> Iterator[tuple[str, dict[str, Any], dict[str, Any], str]]:
        """Each annotation's place for `faults`, its entry, its image's entry and its name."""
        for number, entry in enumerate(self._annotations):
            with self.faults(where := f"annotation {number}"):
                image = _look_up(self.images, entry, "image_id")
                name = _look_up(self.categories, entry, "category_id").get("name")
                if name in (None, ""):
                    raise InputError(f"its category, {entry['category_id']}, has no name")
            yield where, entry, image, str(name)

    def locate(self, image: dict[str, Any]) -> Path:
        """The file of an image's entry."""
        places = [root / file_name(image) for root in self._roots]
        if found := next((place for place in places if place.is_file()), None):
            return found
        raise FileError(f"{places[-1]}: no such picture; name the folder of {self.path}'s images")


def file_name(image: dict[str, Any]) -> str:
    """An image's name with forward slashes, whichever system wrote it."""
    return PureWindowsPath(image["file_name"]).as_posix()


def box_of(annotation: dict[str, Any]) -> Box:
    """An annotation's box, as corners in our coordinates."""
    bbox = annotation["bbox"]
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise InputError(f"bbox must be [x, y, width, height], not {bbox!r}")
    x, y = (edge - 0.5 for edge in checks.pair(bbox[:2], "bbox"))
    width, height = checks.pair(bbox[2:], "bbox's width and height", 0)
    return x, y, x + width, y + height


def is_crowd(annotation: dict[str, Any]) -> bool:
    if (crowd := annotation.get("iscrowd") or 0) not in (0, 1):
        raise InputError(f"iscrowd must be 0 or 1, not {crowd!r}")
    return bool(crowd)


def read_coco(path: StrPath, images: StrPath | None = None) -> dict[str, list[View]]:
    """A view for each annotation, under its category's name: its segmentation, or else its box.

    File names start from `images`: by default `scenes/` or `images/` beside the file, or the file's
    own folder. Crowds are left out, and so, with a warning, are boxes under 16 pixels across.
    """
    coco = CocoFile(path, images)
    objects: dict[str, list[View]] = {}
    specks = 0
    for where, entry, image, name in coco.annotations():
        with coco.faults(where):
            if is_crowd(entry):
                continue
            x0, y0, x1, y1 = box = box_of(entry)
            if min(x1 - x0, y1 - y0) < _NARROWEST_BOX:
                specks += 1
                continue
            mask = _Segmentation.of(entry.get("segmentation"), image)
            view = View(
                coco.locate(image), mask, entry.get("azimuth"), entry.get("elevation"), box=box
            )
        objects.setdefault(name, []).append(view)
    if specks:
        message = f"{path}: boxes under {_NARROWEST_BOX} pixels across were left out: {specks}"
        warnings.warn(message, stacklevel=2)
    if not objects:
        raise InputError(f"{path}: no annotation to learn from")
    return objects


@dataclass(frozen=True)
class _Segmentation:
    """A mask that takes no memory until it is learned.

    It has the size that the file states, so a photograph that was since resized or turned is
    caught, even where the annotation is only a box.
    """

    shape: tuple[int, int]
    polygons: list[Any]
    #: Lengths of alternate runs outside and inside the object, down the columns.
    runs: list[int]

    @classmethod
    def of(cls, segmentation: Any, image: dict[str, Any]) -> "_Segmentation":
        width, height = (int(checks.number(image[side], side, 1)) for side in ("width", "height"))
        check_size(width, height, "its image")
        if not isinstance(segmentation, dict):
            corners = [np.reshape(flat, (-1, 2)) for flat in segmentation or ()]
            # A stray click in a labelling tool leaves a point or a line, which covers nothing.
            polygons = [
                checks.polygon(each, "a segmentation") - 0.5 for each in corners if len(each) > 2
            ]
            return cls((height, width), polygons, [])
        counts = segmentation["counts"]
        runs = _expand_runs(counts) if isinstance(counts, str) else [int(run) for run in counts]
        if sum(runs) != width * height or min(runs) < 0:
            raise InputError(f"the segmentation's runs do not fill {width} x {height} pixels")
        return cls((height, width), [], runs)

    def __array__(self, *_: object, **__: object) -> Mask:
        if self.runs:
            inside = np.arange(len(self.runs)) % 2 == 1
            return np.reshape(np.repeat(inside, self.runs), self.shape, order="F")
        mask = np.full(self.shape, not self.polygons)
        for polygon in self.polygons:
            mask |= polygon_mask(polygon, self.shape)
        return mask


def _expand_runs(text: str) -> list[int]:
    """COCO's compressed runs: signed groups of 5 bits, most relative to the last run but one."""
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        code = ord(letter) - ord("0")
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            value -= (code & 0x10) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _key(identifier: object) -> str:
    """Exporters write one id as 7, 7.0 or "7"."""
    return str(identifier).removesuffix(".0")


def _by_id(content: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    entries = {_key(entry["id"]): entry for entry in content[section]}
    if len(entries) < len(content[section]):
        raise InputError(f"two {section} share an id")
    return entries


def _look_up(known: dict[str, dict[str, Any]], entry: dict[str, Any], field: str) -> dict[str, Any]:
    if _key(entry[field]) not in known:
        raise InputError(f"{field} {entry[field]!r} is not listed")
    return known[_key(entry[field])]
