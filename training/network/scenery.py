"""What lies around an object in a small picture, and the camera that takes it."""

import cv2
import numpy as np
from numpy.random import Generator

from training.network.artwork import (
    PALETTE_COLOURS,
    Floats,
    artwork,
    colour,
    noise,
    palette,
    photo_patch,
)
from training.network.render import Sprite

SIDE = 64
_GRID = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)


def similarity(angle: float, scale: float = 1, shift: Floats | float = 0) -> Floats:
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    result = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    result[:2, 2] = shift
    return result


def warp(layer: Floats, layer_from_crop: Floats) -> Floats:
    matrix = layer_from_crop @ similarity(0, 2 / SIDE, 1 / SIDE - 1)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(layer, matrix[:2], (SIDE, SIDE), flags=flags)


def over(back: Floats, front: Floats) -> Floats:
    return np.asarray(back * cv2.merge([1 - front[..., 3]] * 4) + front)


def tones_of(sprite: Sprite, rng: Generator) -> Floats:
    """A palette of the sprite's own colours."""
    pixels = sprite.colours.reshape(-1, 4)
    return np.asarray(
        pixels[rng.choice(np.flatnonzero(pixels[:, 3]), PALETTE_COLOURS), :3].clip(0, 1)
    )


def background(rng: Generator, tones: Floats | None = None) -> Floats:
    """A photograph, print or a surface with some edges, perhaps in the given colours."""
    kind, colours = rng.random(), palette(rng) if tones is None else tones
    if kind < 0.58:
        pixels = photo_patch(SIDE, rng)
        if tones is not None:
            shades = (pixels[..., 1:2] - pixels[24:40, 24:40, 1].mean()) * rng.uniform(-4, 4)
            pixels = (
                tones[0] * (1 + 0.3 * shades) + (tones[1] - tones[0]) * shades.clip(0, 1)
            ).clip(0, 1)
    elif kind < 0.68:
        pixels = cv2.resize(artwork(colours, rng), (SIDE, SIDE))
    else:
        grain = noise(SIDE, int(rng.choice((1, 2, 4, 12))), rng)
        grain = cv2.blur(grain, (int(rng.choice((1, 15))), 1)) * 0.35 * rng.random() ** 2
        dullness = rng.random() ** 0.5 if tones is None else 0
        pixels = (1 + grain)[..., None] * (colours[0] + (colours[0].mean() - colours[0]) * dullness)
        for _ in range(rng.integers(3) if tones is None else rng.integers(1, 6)):
            pixels[band(rng.uniform(0.2, 0.9), rng.uniform(0.1, 2), rng)] = colour(rng)
    return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2RGBA)


def band(start: float, width: float, rng: Generator) -> Floats:
    """A straight strip, which begins `start` from the crop's centre."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.normal(0, 0.1)
    along = _GRID[0] * np.cos(angle) + _GRID[1] * np.sin(angle)
    return np.asarray((along > start) & (along < start + width))


def photograph(pixels: Floats, harshness: float, rng: Generator) -> Floats:
    """Bytes, after uneven light, a shadow's edge, and the blur of focus or motion."""
    light = np.exp(0.22 * harshness * noise(SIDE, 48, rng))
    if rng.random() < 0.25 * harshness:
        light *= 1 - rng.uniform(0.2, 0.65) / (1 + np.exp(-8 * noise(SIDE, 48, rng)))
    pixels = pixels * cv2.merge([light] * 4)
    if rng.random() < 0.11 * harshness:
        streak = np.zeros((9, 9), np.float32)
        reach = np.rint(rng.uniform(-4, 4, 2)).astype(int)
        cv2.line(streak, (4 - reach).tolist(), (4 + reach).tolist(), (1,))
        pixels = cv2.filter2D(pixels, -1, streak / streak.sum())
    pixels = cv2.GaussianBlur(pixels, (7, 7), 0.2 + 1.2 * rng.random() ** 8)
    pixels = pixels + (0.025 * rng.random() ** 2 * noise(SIDE, 1, rng))[..., None]
    result = cv2.convertScaleAbs(np.maximum(pixels, 0), alpha=255)
    result[..., 3] = 255
    return result
