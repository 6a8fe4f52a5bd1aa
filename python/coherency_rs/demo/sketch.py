"""A transparent canvas whose shapes have smooth edges."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Point: TypeAlias = tuple[float, float]

#: Painting with this cuts a hole.
CLEAR = "#00000000"
#: Pillow's shapes are jagged, so they are drawn this many times too large and averaged down.
_FINE = 3


class Sketch:
    def __init__(self, width: int, height: int) -> None:
        self._canvas = Image.new("RGBA", (width * _FINE, height * _FINE))
        self._pen = ImageDraw.Draw(self._canvas)

    def box(self, x0: float, y0: float, x1: float, y1: float, paint: str, round: float = 0) -> None:
        corners = (x0 * _FINE, y0 * _FINE, x1 * _FINE - 1, y1 * _FINE - 1)
        self._pen.rounded_rectangle(corners, round * _FINE, paint)

    def disc(self, x: float, y: float, radius: float, paint: str) -> None:
        self._pen.circle((x * _FINE, y * _FINE), radius * _FINE, paint)

    def shape(self, points: Sequence[Point], paint: str) -> None:
        self._pen.polygon([(x * _FINE, y * _FINE) for x, y in points], paint)

    def line(self, points: Sequence[Point], width: float, paint: str) -> None:
        path = [(x * _FINE, y * _FINE) for x, y in points]
        self._pen.line(path, paint, int(width * _FINE), "curve")

    def text(self, x: float, y: float, words: str, size: float, paint: str) -> None:
        """Centred on (x, y)."""
        font, bold = ImageFont.load_default(size * _FINE), int(size * _FINE / 40)
        self._pen.text((x * _FINE, y * _FINE), words, paint, font, "mm", stroke_width=bold)

    def pixels(self) -> NDArray[np.uint8]:
        """(H, W, 4) RGBA."""
        return np.array(self._canvas.reduce(_FINE))


def around(x: float, y: float, radii: Sequence[float], start: float = 0) -> list[Point]:
    """Points at even angles around (x, y), one for each radius."""
    angles = (math.radians(start) + math.tau * step / len(radii) for step in range(len(radii)))
    return [(x + r * math.cos(a), y + r * math.sin(a)) for r, a in zip(radii, angles, strict=True)]
