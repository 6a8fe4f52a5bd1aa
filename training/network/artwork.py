"""Colours, printed artwork and smooth noise, from which objects and backgrounds are made."""

import colorsys
from functools import cache
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from training import data
from training.split import FITTED_SCANS, FITTING

#: Colours in these arrays are RGB, from 0 to 1.
Floats: TypeAlias = NDArray[Any]

ARTWORK_SIDE = 96
PALETTE_COLOURS = 5
_LETTERS = list("ABCDEFGHKLMNOPRSTUVWZaeghikmnorstu0123456789")
_NOISE_SIDE = 384


@cache
def photos() -> list[Floats]:
    return [np.asarray(Image.open(path).convert("RGB")) for path in data.photos(FITTING)]


@cache
def _labels() -> list[Floats]:
    paths = (data.folder("ycb-meshes") / f"{name}.jpg" for name in FITTED_SCANS)
    return [np.asarray(Image.open(path).convert("RGB").resize((768, 768))) for path in paths]


def label_patch(side: int, rng: Generator) -> Floats:
    """A square of real print, from the texture of a scanned pack, in another order of colours."""
    while True:
        patch = _square(
            _labels()[rng.integers(len(_labels()))], int(rng.integers(50, 260)), side, rng
        )
        # A texture is black where no face of the mesh uses it.
        if (patch.max(2) > 0.03).mean() > 0.95 and patch.std((0, 1)).max() > 0.08:
            return (rng.uniform(1, 1.5) * patch[..., rng.permutation(3)]).clip(0, 1)


def photo_patch(side: int, rng: Generator) -> Floats:
    """A square from a photograph, at a random zoom."""
    return _square(photos()[rng.integers(len(photos()))], int(40 * 8 ** rng.random()), side, rng)


def _square(photo: Floats, span: int, side: int, rng: Generator) -> Floats:
    y, x = (rng.integers(length - span + 1) for length in photo.shape[:2])
    patch = cv2.resize(photo[y : y + span, x : x + span], (side, side), None, 0, 0, cv2.INTER_AREA)
    return np.rot90(patch, int(rng.integers(4))).astype(np.float32) / 255


@cache
def _noise_sheet(wavelength: int) -> Floats:
    knots = np.random.default_rng(wavelength).standard_normal(
        (_NOISE_SIDE // wavelength,) * 2, np.float32
    )
    return cv2.resize(knots, (_NOISE_SIDE, _NOISE_SIDE), interpolation=cv2.INTER_CUBIC)


def noise(side: int, wavelength: int, rng: Generator) -> Floats:
    """A square of noise of about unit deviation, which is smooth over `wavelength` pixels."""
    y, x = rng.integers(_NOISE_SIDE - side, size=2)
    return _noise_sheet(wavelength)[y : y + side, x : x + side]


def colour(rng: Generator) -> Floats:
    """Black, white and grey are as common as they are on real goods."""
    kind = rng.random()
    if kind < 0.1:
        saturation, value = rng.uniform(0, 0.3), rng.uniform(0.06, 0.25)
    elif kind < 0.28:
        saturation, value = rng.uniform(0, 0.15), rng.uniform(0.75, 1)
    elif kind < 0.46:
        saturation, value = rng.uniform(0, 0.35), rng.uniform(0.2, 0.85)
    else:
        saturation, value = rng.uniform(0.35, 1), 1 - 0.75 * rng.random() ** 1.6
    hue = rng.random() if rng.random() < 0.65 else rng.uniform(-0.04, 0.17) % 1
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value), np.float32)


def palette(rng: Generator) -> Floats:
    """The first colour is the main one."""
    return np.stack([colour(rng) for _ in range(PALETTE_COLOURS)])


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def artwork(colours: Floats, rng: Generator) -> Floats:
    """Bands, badges, words, rows of marks and a picture, as on a pack, a card or a circuit board.

    The layout depends on `rng` alone, so that other colours give another flavour of one brand.
    """
    side = ARTWORK_SIDE
    inks = [tuple(ink) for ink in (colours * 255).astype(int).tolist()]
    canvas = Image.new("RGB", (side, side), inks[0])
    if rng.random() < 0.3:
        real = (label_patch if rng.random() < 0.6 else photo_patch)(side, rng)
        canvas = Image.blend(canvas, Image.fromarray((real * 255).astype(np.uint8)), 0.8)
    pen = ImageDraw.Draw(canvas)
    for reach in np.sort(rng.uniform(0.04, 0.6, rng.integers(2, 18)) ** 1.5)[::-1] * side:
        kind, ink = rng.random(), inks[rng.integers(1, len(inks))]
        x, y = rng.uniform(0.15, 0.85, 2) * side
        half = np.maximum(reach * rng.uniform(0.4, 1, 2), 2)
        box = (x - half[0], y - half[1], x + half[0], y + half[1])
        if kind < 0.12:
            pen.line((0, y, side, y + rng.normal(0, 8) * rng.integers(2)), ink, int(half[1]))
        elif kind < 0.26:
            pen.ellipse(box, ink, inks[rng.integers(len(inks))], int(rng.integers(3)))
        elif kind < 0.38:
            pen.rectangle(box, ink)
        elif kind < 0.46:
            pen.regular_polygon((x, y, half[0]), int(rng.integers(3, 7)), rng.uniform(0, 360), ink)
        elif kind < 0.74:
            word = "".join(rng.choice(_LETTERS, rng.integers(2, 8)))
            font, bold = _font(int(np.clip(1.3 * reach, 8, 30))), int(rng.integers(2))
            pen.text((side / 2 + (x - side / 2) / 3, y), word, ink, font, "mm", stroke_width=bold)
        elif kind < 0.86:
            step, size = rng.uniform(3, 12), rng.uniform(0.3, 0.7)
            for row in range(rng.integers(1, 4)):
                for left in np.arange(x - 2 * reach, x + 2 * reach, step):
                    top = y + row * step
                    pen.ellipse((left, top, left + size * step, top + size * step), ink)
        else:
            real = (label_patch if kind < 0.92 else photo_patch)(side, rng)
            picture = Image.fromarray((real * 255).astype(np.uint8))
            window = Image.new("L", (side, side))
            ImageDraw.Draw(window).ellipse(np.add(box, (-6, -6, 6, 6)).tolist(), 255)
            canvas.paste(picture, mask=window)
    return np.asarray(canvas, np.float32) / 255
