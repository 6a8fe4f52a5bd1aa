"""Backgrounds for scenes: mosaics of photographs, or clutter drawn in code."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

#: Drawn clutter has one shape for this many pixels, which covers the canvas several times.
_PIXELS_PER_SHAPE = 120
#: Least and greatest radius of a shape, in pixels.
_RADII = (4.0, 90.0)


def mosaic(
    photos: Sequence[NDArray[np.uint8]],
    size: tuple[int, int],
    tile: tuple[int, int],
    rng: np.random.Generator,
) -> NDArray[np.uint8]:
    """Tile a canvas with random crops of RGB photos, at their own resolution.

    No photo repeats while there are enough. One smaller than a tile is extended by reflection.
    """
    canvas = np.empty((size[1], size[0], 3), np.uint8)
    places = [(x, y) for y in range(0, size[1], tile[1]) for x in range(0, size[0], tile[0])]
    chosen = rng.choice(len(photos), len(places), replace=len(places) > len(photos))
    for (x, y), index in zip(places, chosen.tolist(), strict=True):
        cell = canvas[y : y + tile[1], x : x + tile[0]]
        photo = photos[index]
        lack = np.maximum(np.subtract(cell.shape, photo.shape), 0)
        if lack.any():
            photo = np.pad(photo, [(0, more) for more in lack], mode="symmetric")
        top, left = rng.integers(np.subtract(photo.shape[:2], cell.shape[:2]) + 1)
        cell[:] = photo[top : top + cell.shape[0], left : left + cell.shape[1]]
    return canvas


def clutter(size: tuple[int, int], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Overlapping discs and polygons of muted colours, many small and a few large."""
    count = size[0] * size[1] // _PIXELS_PER_SHAPE
    # Density falls as the cube of the radius, so that each octave covers the same area.
    radii = rng.uniform(_RADII[1] ** -2, _RADII[0] ** -2, count) ** -0.5
    centres = rng.uniform((0, 0), size, (count, 2))
    colours = np.clip(rng.uniform(30, 220, (count, 1)) + rng.normal(0, 25, (count, 3)), 0, 255)
    canvas = Image.new("RGB", size, (128, 128, 128))
    pen = ImageDraw.Draw(canvas)
    for (x, y), radius, colour in zip(centres.tolist(), radii, colours.astype(int), strict=True):
        sides = int(rng.choice((3, 4, 6, 24)))
        pen.regular_polygon((x, y, float(radius)), sides, rng.uniform(0, 360), tuple(colour))
    return np.array(canvas)
