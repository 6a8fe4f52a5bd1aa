"""What a COCO annotation covers: its box, polygons or run lengths.

COCO's first pixel spans 0 to 1, so its coordinates are half a pixel greater than ours.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coherency_rs._base import checks
from coherency_rs._base.geometry import Box, Floats, box_corners
from coherency_rs._io.limits import check_size
from coherency_rs._io.pictures import Mask
from coherency_rs._masks.shapes import polygon_mask
from coherency_rs.errors import InputError


@dataclass(frozen=True, eq=False)
class Shape:
    """An annotation's extent, in our coordinates. With no polygons or runs, it is its box."""

    box: Box
    #: The picture's width and height, where the file states them.
    size: tuple[int, int] | None
    polygons: list[Floats] = field(default_factory=list)
    #: Lengths of alternate runs outside and inside the object, down the columns.
    runs: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, annotation: dict[str, Any], image: dict[str, Any]) -> "Shape":
        size, box = size_of(image), _stated_box(annotation)
        segmentation = annotation.get("segmentation")
        if segmentation and isinstance(segmentation, dict):
            size, runs = _runs(segmentation, size)
            return cls(box or _box_of_runs(runs, size[1]), size, runs=runs)
        if polygons := _polygons(segmentation):
            box = box or _bounds(np.concatenate(polygons))
            return cls(box, size, [] if _only_repeats(box, polygons) else polygons)
        if box is None:
            raise InputError("it has neither a bbox nor a segmentation")
        if (corners := _turned_corners(box, annotation)) is not None:
            return cls(_bounds(corners), size, [corners])
        return cls(box, size)


@dataclass(frozen=True)
class LazyMask:
    """A shape's mask, which takes no memory until it is learned.

    It has the size that the file states, so a photograph that was since resized or turned is
    caught.
    """

    marked: Shape
    width: int
    height: int

    def __array__(self, *_: object, **__: object) -> Mask:
        shape, runs = (self.height, self.width), self.marked.runs
        if runs:
            return np.reshape(np.repeat(np.arange(len(runs)) % 2 == 1, runs), shape, order="F")
        mask = np.zeros(shape, np.bool_)
        for polygon in self.marked.polygons:
            mask |= polygon_mask(polygon, shape)
        return mask


def size_of(image: dict[str, Any]) -> tuple[int, int] | None:
    """An image's width and height. Tools that did not open the picture write null or 0."""
    if not (image.get("width") and image.get("height")):
        return None
    return whole_size((image["width"], image["height"]), "width and height")


def whole_size(value: Any, name: str) -> tuple[int, int]:
    sides = [_unquoted(side) for side in value] if isinstance(value, list | tuple) else value
    first, second = checks.pair(sides, name, 1)
    return int(first), int(second)


def is_crowd(annotation: dict[str, Any]) -> bool:
    """Whether the annotation marks a group of objects, and not one.

    CVAT sets `iscrowd` on every mask that was painted with its brush. Unlike COCO's own crowds,
    its annotations have `attributes`.
    """
    if (crowd := _unquoted(annotation.get("iscrowd") or 0)) not in (0, 1):
        raise InputError(f"iscrowd must be 0 or 1, not {crowd!r}")
    is_painted = isinstance(annotation.get("segmentation"), dict) and "attributes" in annotation
    return bool(crowd) and not is_painted


def _unquoted(value: Any) -> Any:
    """Some exporters write numbers as strings."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


def _stated_box(annotation: dict[str, Any]) -> Box | None:
    bbox = annotation.get("bbox")
    if bbox in (None, []) or (bbox == [0, 0, 0, 0] and annotation.get("segmentation")):
        return None
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise InputError(f"bbox must be [x, y, width, height], not {bbox!r}")
    bbox = [_unquoted(number) for number in bbox]
    x, y = (edge - 0.5 for edge in checks.pair(bbox[:2], "bbox"))
    width, height = checks.pair(bbox[2:], "bbox's width and height", 0)
    return x, y, x + width, y + height


def _turned_corners(box: Box, annotation: dict[str, Any]) -> Floats | None:
    """CVAT writes a box as it was before its `rotation`: degrees clockwise about its centre."""
    attributes = annotation.get("attributes")
    rotation = attributes.get("rotation") if isinstance(attributes, dict) else None
    if not (degrees := checks.number(_unquoted(rotation or 0), "rotation") % 360):
        return None
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    corners = box_corners(np.array(box))
    centre = corners.mean(axis=0)
    return np.asarray((corners - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre)


def _bounds(points: Floats) -> Box:
    (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return x0, y0, x1, y1


def _only_repeats(box: Box, polygons: list[Floats]) -> bool:
    """Some exporters give each box its own four corners as a segmentation."""
    gaps = np.abs(polygons[0][:, None] - box_corners(np.array(box))).max(axis=2)
    return len(polygons) == 1 and max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 0.5


def _polygons(segmentation: Any) -> list[Floats]:
    if segmentation and not isinstance(segmentation[0], list):  # One polygon, not in a list.
        segmentation = [segmentation]
    corners = [np.reshape(flat, (-1, 2)) for flat in segmentation or ()]
    # A stray click in a labelling tool leaves a point or a line, which covers nothing.
    return [checks.polygon(each, "a segmentation") - 0.5 for each in corners if len(each) > 2]


def _runs(
    segmentation: dict[str, Any], size: tuple[int, int] | None
) -> tuple[tuple[int, int], list[int]]:
    """The picture's size, and the runs that fill it."""
    if size is None or "size" in segmentation:
        height, width = whole_size(segmentation["size"], "the segmentation's size")
        if size is not None and size != (width, height):
            raise InputError(
                f"the segmentation's size, [height, width], is [{height}, {width}], "
                f"but its image is {size[0]} wide and {size[1]} high"
            )
    else:
        width, height = size
    check_size(width, height, "its image")
    counts = segmentation["counts"]
    runs = _expand_runs(counts) if isinstance(counts, str) else [int(run) for run in counts]
    if sum(runs) != width * height or min(runs) < 0:
        raise InputError(f"the segmentation's runs do not fill {width} x {height} pixels")
    return (width, height), runs


def _box_of_runs(runs: list[int], height: int) -> Box:
    ends, lengths = np.cumsum(runs)[1::2], np.array(runs)[1::2]
    if not lengths.any():
        return 0, 0, 0, 0
    left, top = np.divmod((ends - lengths)[lengths > 0], height)
    right, bottom = np.divmod(ends[lengths > 0] - 1, height)
    # A run that goes on into the next column touches both the last row and the first.
    y0, y1 = (0, height - 1) if (left < right).any() else (int(top.min()), int(bottom.max()))
    return int(left[0]) - 0.5, y0 - 0.5, int(right[-1]) + 0.5, y1 + 0.5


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
