"""The colours, lines and letters of every drawing."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from coherency_rs._base.geometry import Floats

Colour: TypeAlias = tuple[int, int, int]
Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

INK: Colour = (16, 16, 20)
#: Steps of the golden ratio around the hues keep any run of objects apart.
_HUE_STEP = 0.618034
#: Pillow's lines are jagged, so they are drawn this many times too large and averaged down,
_OVERSAMPLING = 3
#: unless that takes more pixels than this: around so large a shape, the steps do not show.
_MAX_OVERSAMPLED = 4_000_000
#: Pillow's own font has only Latin letters. These have more, on Linux, macOS and Windows.
_WIDE_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "segoeui.ttf")
_LONGEST_LABEL = 40


def colour_of(number: int) -> Colour:
    """A bright colour for the object at this place in a model."""
    red, green, blue = colorsys.hsv_to_rgb((0.3 + number * _HUE_STEP) % 1, 0.68, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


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
    fine = _OVERSAMPLING if (end - first).prod() * _OVERSAMPLING**2 <= _MAX_OVERSAMPLED else 1
    for paint, thickness in ((INK, width * 1.4 + 0.7), (colour, width)):
        cover = Image.new("L", tuple(((end - first) * fine).tolist()))
        pen = ImageDraw.Draw(cover)
        for line in lines:
            path = ((line - first + 0.5) * fine).ravel().tolist()
            pen.line(path, 255, round(thickness * fine), "curve" if len(line) < 16 else None)
        canvas.paste(paint, tuple(first.tolist()), cover.reduce(fine))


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
