"""Detections drawn on their picture, with the lines and letters that other drawings use too."""

import colorsys
import io
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from coherency_rs.detections import Detection, Detections
from coherency_rs.errors import FileError
from coherency_rs.geometry import Floats
from coherency_rs.pictures import Picture, read_pixels, to_rgb8
from coherency_rs.writing import write_file

Colour: TypeAlias = tuple[int, int, int]
Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

#: In the metadata of what the commands draw. It tells an earlier drawing from a photograph.
SIGNATURE = "Drawn by coherency-rs"
INK: Colour = (16, 16, 20)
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
        lines = [closed(found.outline), np.array([centre, centre + (top - centre) / 2])]
        side = max(found.bbox[2] - found.bbox[0], found.bbox[3] - found.bbox[1])
        stroke(canvas, lines, colour, min(2 * unit, max(1, side / 25)))
    taken = np.empty((0, 4))
    for found, colour in zip(detections, colours, strict=True):
        taken = _label(canvas, found, colour, round(13 * unit), taken)
    return canvas


def save_picture(picture: Image.Image, path: Path, *, signed: bool = False) -> None:
    """Write a picture in the format that its suffix names, making its folder if need be."""
    write_file(path, encode_picture(picture, path, signed=signed), "the picture")


def encode_picture(picture: Image.Image, path: Path, *, signed: bool) -> bytes:
    """The content of a picture's file. `signed` adds `SIGNATURE`, if the format has metadata."""
    metadata: dict[str, Any] = {}
    if signed:
        exif = Image.Exif()
        exif[ExifTags.Base.Software] = SIGNATURE
        metadata = {"exif": exif.tobytes(), "comment": SIGNATURE.encode()}
    file = io.BytesIO()
    file.name = path.name  # Pillow takes the format from it.
    try:
        picture.save(file, quality=90, compress_level=1, **metadata)
    except (KeyError, ValueError, OSError) as error:
        raise FileError(f"{path}: cannot write this format; end it in .png or .jpg") from error
    return file.getvalue()


def closed(polygon: Floats) -> Floats:
    """A line once round the polygon, and one side further so that every corner is joined."""
    return np.concatenate([polygon, polygon[:2]])


def stroke(canvas: Image.Image, lines: Sequence[Floats], colour: Colour, width: float) -> None:
    """Smooth lines with a dark edge, which shows on any background."""
    points = np.concatenate(lines)
    first = np.floor(points.min(axis=0) - width - 2).clip(0, canvas.size).astype(int)
    end = np.ceil(points.max(axis=0) + width + 2).clip(0, canvas.size).astype(int)
    if (end <= first).any():
        return
    fine = _OVERSAMPLING if (end - first).prod() * _OVERSAMPLING**2 <= _MOST_OVERSAMPLED else 1
    for paint, thickness in ((INK, width * 1.4 + 0.7), (colour, width)):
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
    text = f"{one_line(found.name)}{'?' if found.look_alikes else ''} {found.score:.2f}"
    font, pen = font_for(size, text.isascii()), ImageDraw.Draw(canvas)
    width, height = pen.textlength(text, font) + size * 0.7, size * 1.4
    _, y0, _, y1 = found.bbox
    summit = found.outline[found.outline[:, 1] <= y0 + height, 0]
    middle = (summit.min() + summit.max()) / 2 if len(summit) else found.x
    left = max(0, min(middle - width / 2, canvas.width - width))
    for top in (y0 - height - 2, y0 + 2, y1 - height - 2, y1 + 2):
        top = max(0, min(top, canvas.height - height))
        box = (left, top, left + width, top + height)
        if not ((taken[:, :2] < box[2:]) & (taken[:, 2:] > box[:2])).all(axis=1).any():
            pen.rounded_rectangle(box, size / 4, colour, INK)
            pen.text((left + width / 2, top + height / 2), text, INK, font, anchor="mm")
            return np.vstack([taken, box])
    return taken


def one_line(name: str) -> str:
    """A name that fits a label."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."


@lru_cache(maxsize=16)
def font_for(size: int, latin: bool) -> Font:
    """Pillow's own font for Latin text, and for other text the system's if it has one."""
    for name in () if latin else _WIDE_FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)
