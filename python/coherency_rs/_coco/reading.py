"""Reading COCO files, and the views that their annotations mark."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from coherency_rs._coco.names import PictureFinder
from coherency_rs._coco.shapes import LazyMask, Shape, is_crowd
from coherency_rs._io.limits import check_size
from coherency_rs._io.pictures import StrPath, read_pixels
from coherency_rs._masks.shapes import StatedSize
from coherency_rs.errors import InputError, file_errors, memory_errors
from coherency_rs.views import View

#: Labelled sets are full of distant specks. A box narrower than this, in pixels, is passed over.
_NARROWEST_BOX = 16


class CocoFile:
    """A COCO file's images and categories by id, and its annotations with both looked up."""

    def __init__(self, path: StrPath, images: StrPath | None = None) -> None:
        self.path = Path(path)
        with file_errors(path, "read the COCO file"):
            data = self.path.read_bytes()
        with self.faults("not a COCO file"):
            content = json.loads(data)
            if not isinstance(content, dict):
                raise InputError("expected an object with images, categories and annotations")
            self.images = _by_id(content, "images")
            self.categories = _by_id(content, "categories")
            self._annotations = list(content.get("annotations") or ())
            names = [file_name(image) for image in self.images.values()]
        self.pictures = PictureFinder(names, self.path, None if images is None else Path(images))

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
        return self.pictures.locate(file_name(image))


def file_name(image: dict[str, Any]) -> str:
    """An image's name with forward slashes, whichever system wrote it."""
    if not isinstance(name := image["file_name"], str) or not name:
        raise InputError(f"image {image['id']}: file_name must be a name, not {name!r}")
    return PurePosixPath(name.replace("\\", "/")).as_posix()


@memory_errors()
def read_coco(path: StrPath, images: StrPath | None = None) -> dict[str, list[View]]:
    """A view for each annotation, under its category's name: its segmentation, or else its box.

    Pictures are looked for in `images`, or else where labelling tools put them. Crowds are left
    out, and so, with a warning, are boxes under 16 pixels across.
    """
    coco = CocoFile(path, images)
    objects: dict[str, list[View]] = {}
    specks = crowds = 0
    measured = cache(lambda file: read_pixels(file).shape[1::-1])
    for where, entry, image, name in coco.annotations():
        with coco.faults(where):
            if is_crowd(entry):
                crowds += 1
                continue
            shape = Shape.of(entry, image)
            x0, y0, x1, y1 = shape.box
            if min(x1 - x0, y1 - y0) < _NARROWEST_BOX:
                specks += 1
                continue
            file = coco.locate(image)
            width, height = shape.size or measured(file)
            check_size(width, height, "its image")
            is_box = not (shape.polygons or shape.runs)
            mask = StatedSize(width, height) if is_box else LazyMask(shape, width, height)
            view = View(file, mask, entry.get("azimuth"), entry.get("elevation"), box=shape.box)
        objects.setdefault(name, []).append(view)
    if specks:
        message = f"{path}: boxes under {_NARROWEST_BOX} pixels across were left out: {specks}"
        warnings.warn(message, stacklevel=2)
    if not objects:
        why = f"; those marked iscrowd were left out: {crowds}" if crowds else ""
        raise InputError(f"{path}: no annotation to learn from{why}")
    return objects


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
