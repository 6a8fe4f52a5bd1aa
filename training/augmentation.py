"""Changes to a picture that leave it the same object: light, pose, wear and the camera.

A `harshness` of 0 changes nothing, and 1 is about the difference between two rooms and cameras.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np
from coherency_rs.suite.render import Camera, Cutout
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

Bytes: TypeAlias = NDArray[np.uint8]
T = TypeVar("T")


def pick(items: Sequence[T], rng: Generator) -> T:
    return items[int(rng.integers(len(items)))]


def to_bytes(values: NDArray[np.floating]) -> Bytes:
    return np.asarray(np.clip(values + 0.5, 0, 255), np.uint8)


def smooth_noise(shape: Sequence[int], knots: int, rng: Generator) -> NDArray[np.float32]:
    """(H, W, 1), of about unit deviation, interpolated between so many knots each way."""
    coarse = Image.fromarray(rng.standard_normal((knots, knots), np.float32))
    return np.asarray(coarse.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))[..., None]


def resampled(view: Cutout, at: NDArray[np.floating]) -> Cutout:
    """The view as read at (2, H, W) rows and columns."""
    channels = [ndimage.map_coordinates(view.pixels[..., c], at, order=1) for c in range(3)]
    mask = ndimage.map_coordinates(view.mask.astype(np.float32), at, order=1) > 0.5
    return replace(view, pixels=np.dstack(channels), mask=mask)


def greyed(view: Cutout) -> Cutout:
    grey = Image.fromarray(view.pixels).convert("L")
    return replace(view, pixels=np.asarray(grey.convert("RGB")))


def relit(pixels: Bytes, harshness: float, rng: Generator) -> Bytes:
    """Another camera's colours and curve, uneven light and glare."""
    spread = np.float32(harshness)
    values = (pixels.astype(np.float32) / 255) ** np.float32(np.exp(0.35 * spread * rng.normal()))
    grey = values.mean(2, keepdims=True)
    values = grey + (values - grey) * np.float32(np.exp(0.35 * spread * rng.normal()))
    values *= np.exp(0.15 * spread * rng.standard_normal(3, np.float32))
    values *= np.exp(0.25 * spread * smooth_noise(pixels.shape, 3, rng))
    values += 0.25 * spread * np.maximum(smooth_noise(pixels.shape, 6, rng) - 1, 0)
    return to_bytes(values * 255)


def sculpted(view: Cutout, harshness: float, rng: Generator) -> Cutout:
    """As a solid might look from a little above or below, in light from one side."""
    shape = view.mask.shape
    sway = np.stack([smooth_noise(shape, 4, rng)[..., 0] for _ in shape])
    view = resampled(view, np.indices(shape) + sway * 0.018 * harshness * max(shape))
    body = ndimage.gaussian_filter(view.mask.astype(np.float32), 8, mode="constant")
    shading = np.exp(np.tensordot(rng.normal(0, 7 * harshness, 2), np.gradient(body), 1))
    return replace(view, pixels=to_bytes(view.pixels * shading[..., None]))


def as_in_catalogue(view: Cutout, rng: Generator) -> Cutout:
    """Bright, soft and nearly without shadows."""
    values = ndimage.gaussian_filter(view.pixels / 255, (0.7, 0.7, 0))
    bright = values.max(2, keepdims=True) + 0.05
    values = values * bright ** rng.uniform(-0.5, -0.1) * 1.1 + rng.uniform(0, 0.1)
    return replace(view, pixels=to_bytes(values * 255))


def shadowed(pixels: Bytes, rng: Generator) -> Bytes:
    """Falling off into the dark on one side, as in the corner of a lens."""
    y, x = np.linspace(-1, 1, len(pixels))[:, None], np.linspace(-1, 1, pixels.shape[1])
    direction = rng.uniform(0, 2 * np.pi)
    beyond = x * np.cos(direction) + y * np.sin(direction) - rng.uniform(-0.2, 0.8)
    return to_bytes(pixels / (1 + np.exp(rng.uniform(1.5, 4) * beyond))[..., None])


def reprinted(view: Cutout, photos: Sequence[Bytes], rng: Generator) -> Cutout:
    """With other artwork along its top, its bottom or both, like a box with another promotion."""
    pixels, (width, height) = view.pixels.copy(), view.size
    other = pick(photos, rng)[:height, :width]
    top, bottom = (rng.uniform(0, 0.25, 2) * height).astype(int)
    pixels[:top], pixels[height - bottom :] = other[:top], other[height - bottom :]
    return replace(view, pixels=pixels)


def blemished(view: Cutout, rng: Generator) -> Cutout:
    """With a scratch or a stain, which covers a few hundredths of it."""
    rows, columns = view.mask.nonzero()
    at, side = rng.integers(len(rows)), np.sqrt(len(rows))
    centre = np.array((columns[at], rows[at]))
    mark = Image.new("L", view.size)
    if rng.random() < 0.5:
        path = centre + np.cumsum(rng.normal(0, 0.03, (5, 2)) + rng.normal(0, 0.07, 2), 0) * side
        ImageDraw.Draw(mark).line(path.ravel().tolist(), 255, round(side * rng.uniform(0.01, 0.03)))
    else:
        radii = side * rng.uniform(0.05, 0.13, 2)
        ImageDraw.Draw(mark).ellipse([*(centre - radii), *(centre + radii)], 255)
        mark = mark.filter(ImageFilter.GaussianBlur(float(radii.min()) * rng.uniform(0.1, 0.5)))
    opacity = np.asarray(mark, np.float32)[..., None] / 255 * rng.uniform(0.4, 1)
    colour = (view.pixels[rows[at], columns[at]].mean() + 128) % 256 + rng.normal(0, 20, 3)
    return replace(view, pixels=to_bytes(view.pixels + opacity * (colour - view.pixels)))


def camera(harshness: float, rng: Generator) -> Camera:
    return Camera(
        blur=1.8 * harshness * rng.random() ** 2 * (rng.random() < 0.5),
        grey=rng.random() < 0.08,
        noise=float(rng.choice((0, 0.005, 0.01, 0.02, 0.04), p=(0.3, 0.2, 0.3, 0.1, 0.1))),
        jpeg=int(rng.uniform(10, 90)) if rng.random() < 0.5 * harshness else None,
    )


def mild_camera(rng: Generator) -> Camera:
    """What a good picture suffers: some of a little blur, noise and JPEG."""
    blurred, noisy, compressed = (rng.random(3) < (0.4, 0.6, 0.35)).tolist()
    return Camera(
        blur=rng.uniform(0.3, 0.8) * blurred,
        noise=rng.uniform(0.003, 0.015) * noisy,
        jpeg=int(rng.integers(70, 96)) if compressed else None,
    )
