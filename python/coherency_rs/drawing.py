"""Detections drawn on their picture, and a sheet of what a model has learned."""

import colorsys
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coherency_rs.detections import Detection, Detections
from coherency_rs.errors import FileError, file_errors
from coherency_rs.geometry import Floats, project
from coherency_rs.pictures import Picture, read_pixels, to_rgb8
from coherency_rs.snapshot import Snapshot

Colour: TypeAlias = tuple[int, int, int]
Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

_INK: Colour = (16, 16, 20)
#: Lines and letters have their base size on a picture this long, and grow with a longer one.
_BASE_SIDE = 900
#: Steps of the golden ratio around the hues keep any run of objects apart.
_HUE_STEP = 0.618034
#: Pillow's lines are jagged, so they are drawn this many times too large and averaged down,
_OVERSAMPLING = 3
#: unless that takes more pixels than this: around so large a shape, the steps do not show.
_MOST_OVERSAMPLED = 4_000_000
#: Pillow's own font has only Latin letters. These have more, on Linux, macOS and Windows.
_WIDE_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "segoeui.ttf")
_LONGEST_LABEL = 40

_TILE, _CAPTION, _TILES_PER_ROW = 128, 22, 12
#: A sheet shows fewer views of each object rather than grow much past this many.
_MOST_TILES = 1200


def colour_of(number: int) -> Colour:
    """A bright colour for the object at this place in a model."""
    red, green, blue = colorsys.hsv_to_rgb((0.3 + number * _HUE_STEP) % 1, 0.68, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_detections(image: Picture, detections: Detections) -> Image.Image:
    """Outlines, a stroke from each centre towards the top of its view, and labels."""
    canvas = Image.fromarray(to_rgb8(read_pixels(image)))
    unit = max(1.0, max(canvas.size) / _BASE_SIDE)
    colours = [colour_of(detections.categories.index(found.name)) for found in detections]
    for found, colour in reversed(list(zip(detections, colours, strict=True))):
        centre, top = np.array([found.x, found.y]), found.corners[:2].mean(axis=0)
        lines = [_closed(found.outline), np.array([centre, centre + (top - centre) / 2])]
        side = max(found.bbox[2] - found.bbox[0], found.bbox[3] - found.bbox[1])
        _stroke(canvas, lines, colour, min(2 * unit, max(1, side / 25)))
    taken = np.empty((0, 4))
    for found, colour in zip(detections, colours, strict=True):
        taken = _label(canvas, found, colour, round(13 * unit), taken)
    return canvas


def draw_learned(snapshot: Snapshot) -> Image.Image:
    """Each object's views as the model keeps them, with their outlines, on a chequered ground."""
    most = max(1, _MOST_TILES // max(len(snapshot.names), 1))
    tiles = [
        (index, rows[place])
        for index, rows in enumerate(map(snapshot.rows, snapshot.names))
        for place in np.unique(np.arange(most) * len(rows) // most)
    ]
    columns = min(max(len(tiles), 1), _TILES_PER_ROW)
    height = max(math.ceil(len(tiles) / columns), 1) * (_TILE + _CAPTION)
    sheet = Image.new("RGB", (columns * _TILE, height))
    for place, (index, row) in enumerate(tiles):
        corner = (place % columns * _TILE, place // columns * (_TILE + _CAPTION))
        sheet.paste(_tile(snapshot, row, colour_of(index)), corner)
    return sheet


def save_picture(picture: Image.Image, path: Path) -> None:
    """Write a picture in the format that its suffix names, making its folder if need be."""
    with file_errors(path, "write the picture"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            picture.save(path, quality=90, compress_level=1)
        except (KeyError, ValueError) as error:
            raise FileError(f"{path}: cannot write this format; end it in .png or .jpg") from error


def _tile(snapshot: Snapshot, row: int, colour: Colour) -> Image.Image:
    pixels, portrait_from_view = snapshot.engine.portrait(row)
    portrait = Image.fromarray(pixels)
    zoom = (_TILE - 12) / max(portrait.size)
    size = np.maximum(np.round(np.multiply(portrait.size, zoom)), 1).astype(int)
    corner = (_TILE - size) // 2
    squares = (np.indices((_TILE + _CAPTION, _TILE)) // 8).sum(axis=0) % 2
    tile = Image.fromarray((104 + 20 * squares).astype(np.uint8)).convert("RGB")
    shown = portrait.resize(tuple(size.tolist()), Image.Resampling.BICUBIC)
    tile.paste(shown, tuple(corner.tolist()), shown)
    outline = project(portrait_from_view, snapshot.outline(row))
    _stroke(tile, [_closed((outline + 0.5) * size / portrait.size - 0.5 + corner)], colour, 1)
    azimuth = snapshot.views["viewpoint"][row, 0]
    detail = f"{snapshot.view_numbers[row]}" if math.isnan(azimuth) else f"{azimuth:g}°"
    name = _one_line(snapshot.name_of(row))
    pen, font = ImageDraw.Draw(tile), _font(12, name.isascii())
    while len(name) > 1 and pen.textlength(f"{name}  {detail}", font) > _TILE - 8:
        name = name[:-2] + "…"
    pen.rectangle((0, _TILE, _TILE, _TILE + _CAPTION), _INK)
    pen.text((4, _TILE + 4), f"{name}  {detail}", colour, font)
    return tile


def _closed(polygon: Floats) -> Floats:
    return np.concatenate([polygon, polygon[:2]])


def _stroke(canvas: Image.Image, lines: Sequence[Floats], colour: Colour, width: float) -> None:
    """Smooth lines with a dark edge, which shows on any background."""
    points = np.concatenate(lines)
    first = np.floor(points.min(axis=0) - width - 2).clip(0, canvas.size).astype(int)
    end = np.ceil(points.max(axis=0) + width + 2).clip(0, canvas.size).astype(int)
    if (end <= first).any():
        return
    fine = _OVERSAMPLING if (end - first).prod() * _OVERSAMPLING**2 <= _MOST_OVERSAMPLED else 1
    for paint, thickness in ((_INK, width * 1.4 + 0.7), (colour, width)):
        cover = Image.new("L", tuple(((end - first) * fine).tolist()))
        pen = ImageDraw.Draw(cover)
        for line in lines:
            path = ((line - first + 0.5) * fine).ravel().tolist()
            pen.line(path, 255, round(thickness * fine), "curve" if len(line) < 16 else None)
        canvas.paste(paint, tuple(first.tolist()), cover.reduce(fine))


def _label(
    canvas: Image.Image, found: Detection, colour: Colour, size: int, taken: Floats
) -> Floats:
    """Label a detection where that hides no other label, if there is such a place."""
    text = f"{_one_line(found.name)}{'?' if found.look_alikes else ''} {found.score:.2f}"
    font, pen = _font(size, text.isascii()), ImageDraw.Draw(canvas)
    width, height = pen.textlength(text, font) + size * 0.7, size * 1.4
    _, y0, _, y1 = found.bbox
    summit = found.outline[found.outline[:, 1] <= y0 + height, 0]
    middle = (summit.min() + summit.max()) / 2 if len(summit) else found.x
    left = max(0, min(middle - width / 2, canvas.width - width))
    for top in (y0 - height - 2, y0 + 2, y1 - height - 2, y1 + 2):
        top = max(0, min(top, canvas.height - height))
        box = (left, top, left + width, top + height)
        if not ((taken[:, :2] < box[2:]) & (taken[:, 2:] > box[:2])).all(axis=1).any():
            pen.rounded_rectangle(box, size / 4, colour, _INK)
            pen.text((left + width / 2, top + height / 2), text, _INK, font, anchor="mm")
            return np.vstack([taken, box])
    return taken


def _one_line(name: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


@lru_cache(maxsize=16)
def _font(size: int, latin: bool) -> Font:
    for name in () if latin else _WIDE_FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
