"""Objects, lights and cameras for the judges' lessons."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from coherency_rs.suite.render import Camera, Cutout
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

Bytes = NDArray[np.uint8]

#: For each variant of a solid: the order of its channels, its taper and its bend.
_VARIANTS = (
    ((0, 1, 2), 0.0, 0.0),
    ((2, 0, 1), 0.3, 0.0),
    ((1, 2, 0), -0.3, 0.0),
    ((2, 1, 0), 0.0, 0.3),
    ((1, 0, 2), 0.0, -0.3),
    ((0, 2, 1), 0.25, 0.25),
)


def variant(view: Cutout, number: int) -> Cutout:
    """Another object, made from this one."""
    if number == 0:
        return view
    order, taper, bend = _VARIANTS[number]
    half = (view.size[0] - 1) / 2
    y, x = np.mgrid[-1 : 1 : view.size[1] * 1j, -1 : 1 : view.size[0] * 1j] * 1.12
    at = (
        np.array((y + bend * (x * x - 0.4), -x * (1 + taper * y) + taper * (y * y - 0.4))) + 1
    ) * half
    pixels = np.dstack([ndimage.map_coordinates(view.pixels[..., c], at, order=1) for c in order])
    mask = ndimage.map_coordinates(view.mask.astype(np.float32), at, order=1) > 0.5
    return replace(view, pixels=pixels, mask=mask)


def greyed(view: Cutout) -> Cutout:
    return replace(
        view, pixels=np.asarray(Image.fromarray(view.pixels).convert("L").convert("RGB"))
    )


def _field(shape: Sequence[int], knots: int, rng: Generator) -> NDArray[np.float32]:
    """Smooth noise of about unit deviation."""
    coarse = Image.fromarray(rng.standard_normal((knots, knots), np.float32))
    return np.asarray(coarse.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))[..., None]


def relit(pixels: Bytes, harshness: float, rng: Generator) -> Bytes:
    """Another camera's colours and curve, uneven light and glare. At 0, nothing changes."""
    spread = np.float32(harshness)
    values = (pixels.astype(np.float32) / 255) ** np.float32(np.exp(0.35 * spread * rng.normal()))
    grey = values.mean(2, keepdims=True)
    values = grey + (values - grey) * np.float32(np.exp(0.35 * spread * rng.normal()))
    values *= np.exp(0.15 * spread * rng.standard_normal(3, np.float32))
    values *= np.exp(0.25 * spread * _field(pixels.shape, 3, rng))
    values += 0.25 * spread * np.maximum(_field(pixels.shape, 6, rng) - 1, 0)
    return np.clip(values * 255 + 0.5, 0, 255).astype(np.uint8)


def sculpted(view: Cutout, harshness: float, rng: Generator) -> Cutout:
    """As a solid might look from a little above or below, in light from one side."""
    shape = view.mask.shape
    sway = np.stack([_field(shape, 4, rng)[..., 0] for _ in shape]) * 0.018 * harshness * max(shape)
    at = np.indices(shape) + sway
    pixels = np.dstack(
        [ndimage.map_coordinates(c, at, order=1) for c in view.pixels.transpose(2, 0, 1)]
    )
    mask = ndimage.map_coordinates(view.mask.astype(np.float32), at, order=1) > 0.5
    slopes = np.gradient(ndimage.gaussian_filter(mask.astype(np.float32), 8, mode="constant"))
    shading = np.exp(np.tensordot(rng.normal(0, 7 * harshness, 2), slopes, 1))[..., None]
    return replace(view, pixels=np.clip(pixels * shading, 0, 255).astype(np.uint8), mask=mask)


def rendered(view: Cutout, rng: Generator) -> Cutout:
    """As in a catalogue: bright, soft and nearly without shadows."""
    values = ndimage.gaussian_filter(view.pixels / 255, (0.7, 0.7, 0))
    bright = values.max(2, keepdims=True) + 0.05
    values = values * bright ** rng.uniform(-0.5, -0.1) * 1.1 + rng.uniform(0, 0.1)
    return replace(view, pixels=np.clip(values * 255, 0, 255).astype(np.uint8))


def shadowed(pixels: Bytes, rng: Generator) -> Bytes:
    """Falling off into the dark on one side, as in the corner of a lens."""
    y, x = np.mgrid[-1 : 1 : len(pixels) * 1j, -1 : 1 : pixels.shape[1] * 1j]
    turn = rng.uniform(0, 2 * np.pi)
    beyond = x * np.cos(turn) + y * np.sin(turn) - rng.uniform(-0.2, 0.8)
    return (pixels / (1 + np.exp(rng.uniform(1.5, 4) * beyond))[..., None]).astype(np.uint8)


def camera(harshness: float, rng: Generator) -> Camera:
    return Camera(
        blur=1.8 * harshness * rng.random() ** 2 * (rng.random() < 0.5),
        grey=rng.random() < 0.08,
        noise=float(rng.choice((0, 0.005, 0.01, 0.02, 0.04), p=(0.3, 0.2, 0.3, 0.1, 0.1))),
        jpeg=int(rng.uniform(10, 90)) if rng.random() < 0.5 * harshness else None,
    )


def crop(photo: Bytes, rng: Generator) -> tuple[Cutout, NDArray[np.int64]]:
    """A crop of any size and shape that is not blank, and its corner."""
    length = 32 * 2 ** rng.uniform(0, 2.9)
    size = rng.permutation([length, max(16, length * rng.uniform(0.45, 1))]).astype(int)
    corners = rng.integers(np.subtract(photo.shape[1::-1], size), size=(4, 2))
    crops = [photo[y : y + size[1], x : x + size[0]] for x, y in corners]
    best = int(np.argmax([piece.mean(2).std() for piece in crops]))
    return Cutout(crops[best].copy(), np.ones(size[::-1], np.bool_)), corners[best]


def reprinted(view: Cutout, photos: Sequence[Bytes], rng: Generator) -> Cutout:
    """With other artwork along its top, its bottom or both, like a box with another promotion."""
    pixels, (width, height) = view.pixels.copy(), view.size
    other = photos[rng.integers(len(photos))][:height, :width]
    top, bottom = (rng.uniform(0, 0.25, 2) * height).astype(int)
    pixels[:top], pixels[height - bottom :] = other[:top], other[height - bottom :]
    return replace(view, pixels=pixels)


def silhouette(rng: Generator) -> NDArray[np.bool_]:
    """A polygon, a blob or a gear, perhaps long or with a hole."""
    kind, side = rng.integers(3), 512
    turns = np.linspace(0, 2 * np.pi, rng.integers(5, 11) if kind == 0 else 240, endpoint=False)
    if kind == 0:
        radii = rng.uniform(0.35, 1, len(turns))
    elif kind == 1:
        radii = 1 + sum(
            rng.normal(0, 0.16) * np.sin(k * turns + rng.uniform(0, 7)) for k in range(2, 6)
        )
    else:
        radii = 1 + rng.uniform(0.1, 0.25) * np.tanh(4 * np.sin(rng.integers(4, 11) * turns))
    points = np.column_stack((np.cos(turns), rng.uniform(0.5, 1) * np.sin(turns)))
    points *= (np.maximum(radii, 0.25) / radii.max())[:, None]
    canvas = Image.new("L", (side, side))
    for share, ink in (0.47, 255), (0.47 * rng.uniform(0.3, 0.6) * (rng.random() < 0.35), 0):
        ImageDraw.Draw(canvas).polygon(((points * share + 0.5) * side).ravel().tolist(), ink)
    return np.asarray(canvas.reduce(4)) > 127


def scrap(photos: Sequence[Bytes], rng: Generator) -> Cutout:
    """Something to stand in front of an object."""
    mask = silhouette(rng)
    return Cutout(
        photos[rng.integers(len(photos))][100:228, 100:228], ndimage.binary_fill_holes(mask)
    )


def part(mask: NDArray[np.bool_], rng: Generator) -> Cutout:
    """A part of one colour or grey, flat or shaded, with its mask or on a plain ground."""
    colour = rng.uniform(10, 245, 3 if rng.random() < 0.6 else 1) * np.ones(3)
    pixels = colour * np.exp(0.12 * _field(mask.shape, 4, rng) * (rng.random() < 0.4))
    if rng.random() < 0.25:
        ground = (colour.mean() + rng.uniform(80, 170)) % 255
        pixels, mask = np.where(mask[..., None], pixels, ground), np.ones_like(mask)
    return Cutout(np.clip(pixels, 0, 255).astype(np.uint8), mask)


def graphic(rng: Generator) -> Cutout:
    """A card, label or printed part: a few plain marks and letters on one colour."""
    size = rng.permutation([128, int(rng.uniform(32, 128))])
    inks = [tuple(rng.integers(256, size=3).tolist()) for _ in range(2)] + [(20,) * 3, (240,) * 3]
    ground, *inks = (inks[i] for i in rng.permutation(4))
    canvas = Image.new("RGB", (3 * size).tolist(), ground)
    pen = ImageDraw.Draw(canvas)
    for _ in range(rng.integers(2, 8)):
        (x, y), radius = (
            3 * size * rng.uniform(0.15, 0.85, 2),
            3 * size.min() * rng.uniform(0.08, 0.3),
        )
        ink, kind = inks[rng.integers(3)], rng.random()
        if kind < 0.25:
            letters = "".join(rng.choice(list("ABEGKMORSTX0147-"), rng.integers(1, 5)))
            pen.text((x, y), letters, ink, font_size=2 * radius, anchor="mm", stroke_width=2)
        elif kind < 0.4:
            pen.line((0, y, canvas.width, y), ink, int(radius / 2))
        else:
            turn = rng.uniform(0, 360) * (rng.random() < 0.5)
            pen.regular_polygon((x, y, radius), int(rng.choice((3, 4, 4, 24))), turn, ink)
    mask = np.ones(size[::-1], np.bool_)
    if rng.random() < 0.4:
        mask = np.asarray(Image.fromarray(silhouette(rng)).resize(size.tolist()))
    return Cutout(np.asarray(canvas.reduce(3)), mask)
