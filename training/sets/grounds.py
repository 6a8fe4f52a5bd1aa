"""What lies behind the objects of generated scenes."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from coherency_rs.suite.backgrounds import clutter, mosaic
from numpy.random import Generator
from PIL import Image, ImageDraw

from training import data
from training.augmentation import Bytes, relit
from training.objects import graphic
from training.split import Part

Colour = tuple[int, int, int]


@cache
def photos(part: Part) -> list[Bytes]:
    return [np.asarray(Image.open(path).convert("RGB")) for path in data.photos(part)]


def plain(size: tuple[int, int], colour: Colour) -> Bytes:
    return np.full((size[1], size[0], 3), colour, np.uint8)


def ruled(size: tuple[int, int], colour: Colour, rng: Generator) -> Bytes:
    """Lined or squared paper, or the rules of a table."""
    canvas = plain(size, colour)
    ink = np.add(colour, (-1 if sum(colour) > 380 else 1) * rng.uniform(25, 110)).clip(0, 255)
    pitch, width = int(rng.integers(12, 60)), int(rng.integers(1, 3))
    for axis in range(int(rng.integers(1, 3))):
        lines = (np.arange(canvas.shape[axis]) + rng.integers(pitch)) % pitch < width
        canvas.swapaxes(0, axis)[lines] = ink
    return canvas


def furnished(size: tuple[int, int], pictures: Sequence[Bytes], rng: Generator) -> Bytes:
    """Panels, rails and labels: the straight edges and plain patches that outdoor pictures lack."""
    canvas = Image.fromarray(mosaic(pictures, size, size, rng))
    pen = ImageDraw.Draw(canvas)
    for _ in range(int(rng.integers(15, 60))):
        x, y = rng.uniform(-0.1, 1, 2) * size
        if rng.random() < 0.3:
            label = Image.fromarray(graphic(rng).pixels)
            canvas.paste(label.reduce(int(rng.integers(1, 3))), (int(x), int(y)))
            continue
        width, height = 2 ** rng.uniform(2, 8.5, 2)
        corners = (x, y) + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (width, height)
        corners += rng.normal(0, 0.06 * min(width, height), (4, 2))
        colour = (rng.uniform(10, 245) + rng.normal(0, 20, 3)).clip(0, 255).astype(int)
        pen.polygon(corners.ravel().tolist(), tuple(colour.tolist()))
    return relit(np.asarray(canvas), 0.7, rng)


def any_ground(size: tuple[int, int], pictures: Sequence[Bytes], rng: Generator) -> Bytes:
    kind = rng.random()
    if kind < 0.08:
        return clutter(size, rng)
    if kind < 0.16:
        grey = int(rng.integers(20, 240))
        return relit(plain(size, (grey, grey, grey)), 1, rng)
    if kind < 0.34:
        return furnished(size, pictures, rng)
    return mosaic(pictures, size, (320, 240), rng)
