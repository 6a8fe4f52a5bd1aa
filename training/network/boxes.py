"""Boxes as users draw them, each with the object's true mask, to train the foreground on.

A box is stretched to fill its picture. Some hold only print or a texture, and are all object.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from training.network import render
from training.network.artwork import Floats, artwork, label_patch, palette, photo_patch
from training.network.render import Sprite
from training.network.scenery import SIDE, background, over, photograph, similarity, tones_of, warp
from training.network.subjects import look_alikes

#: The side of a mask.
CELLS = 32
_DRAWINGS, _BOXES_A_DRAWING = 3, 2
_WHOLE_SHARE = 0.06


def _box(mask: Floats, rng: Generator) -> Floats:
    """From a loose or tight box around a turned mask, which spans -1 to 1, to its picture."""
    turn = similarity(rng.normal(0, 0.08) if rng.random() < 0.65 else rng.uniform(0, 2 * np.pi))
    points = np.argwhere(mask > 0.5)[:, ::-1] @ turn[:2, :2]
    least, most = points.min(0) - 0.5, points.max(0) + 0.5
    looseness = rng.choice((0.02, 0.05, 0.14), p=(0.45, 0.35, 0.2))
    margins = looseness * rng.uniform(-0.4, 1.6, (2, 2)) * (most - least).prod() ** 0.5
    least, most = least - margins[0], most + margins[1]
    box = np.diag((*(most - least) / 2, 1))
    box[:2, 2] = (least + most) / 2
    return np.asarray(turn @ box)


def _ground(sprite: Sprite, rng: Generator) -> Floats:
    """A surface at any angle, perhaps with a room out of focus behind it."""

    def layer() -> Floats:
        pixels = background(rng, tones_of(sprite, rng) if rng.random() < 0.15 else None)
        turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(0, 360), rng.uniform(1, 2))
        return cv2.warpAffine(pixels, turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)

    ground = layer()
    if rng.random() < 0.4:
        horizon = int(rng.uniform(0.15, 0.85) * SIDE)
        ground[:horizon] = layer()[:horizon]
    return cv2.GaussianBlur(ground, (11, 11), 0.2 + 2.5 * rng.random() ** 4)


def _shot(sprite: Sprite, others: list[Sprite], rng: Generator) -> tuple[Floats, Floats]:
    sprite_from_box = _box(sprite.places[..., 3], rng)
    colours, places = (warp(layer, sprite_from_box) for layer in (sprite.colours, sprite.places))
    scene = _ground(sprite, rng)
    for _ in range(rng.choice(4, p=(0.6, 0.2, 0.12, 0.08))):
        other = sprite if rng.random() < 0.3 else others[rng.integers(len(others))]
        bearing = rng.uniform(0, 2 * np.pi)
        shift = rng.uniform(1.6, 2.3) * np.array((np.cos(bearing), np.sin(bearing)))
        beside = _box(other.places[..., 3], rng) @ similarity(0, rng.uniform(0.9, 1.3), shift)
        scene = over(scene, warp(other.colours, beside))
    # A shadow, or the object's reflection in the surface.
    shift = np.array([[1, 0, rng.normal(0, 5)], [0, 1, rng.normal(3, 5)]])
    cast = cv2.blur(cv2.warpAffine(colours, shift, (SIDE, SIDE)), [int(rng.integers(2, 14))] * 2)
    cast[..., :3] *= rng.random() < 0.15
    scene = over(over(scene, cast * 0.8 * rng.random()), colours)
    return photograph(scene, rng.random(), rng), places[..., 3]


def _whole(rng: Generator) -> tuple[Floats, Floats]:
    kind = rng.random()
    patch = label_patch if kind < 0.75 else photo_patch
    pixels = artwork(palette(rng), rng) if kind < 0.5 else patch(SIDE, rng)
    pixels = cv2.resize(np.ascontiguousarray(pixels, np.float32), (SIDE, SIDE))
    shot = photograph(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), rng.random() ** 2, rng)
    return shot, np.ones((SIDE, SIDE), np.float32)


def _repainted(sprite: Sprite, rng: Generator) -> Sprite:
    """Real things have more detail than the invented ones."""
    paint = (label_patch if rng.random() < 0.4 else photo_patch)(render.SIDE, rng)
    colours = sprite.colours.copy()
    colours[..., :3] += rng.uniform(0.3, 0.9) * (paint * colours[..., 3:] - colours[..., :3])
    return replace(sprite, colours=colours)


def boxes(count: int, seed: tuple[int, ...]) -> tuple[Floats, Floats]:
    """(count, SIDE, SIDE, 4) pixels and (count, CELLS, CELLS) masks, as bytes."""
    rng = np.random.default_rng(seed)
    others: list[Sprite] = []
    shots = [_whole(rng) for _ in range(int(_WHOLE_SHARE * count))]
    while len(shots) < count:
        for subject in look_alikes(palette(rng), rng)[0] * _DRAWINGS:
            sprite = subject(rng.uniform(0, 100), rng.random() ** 0.5)
            sprite = _repainted(sprite, rng) if rng.random() < 0.2 else sprite
            others = [*others[-100:], sprite]
            shots += [_shot(sprite, others, rng) for _ in range(_BOXES_A_DRAWING)]
    masks = [cv2.resize(mask, (CELLS, CELLS), None, 0, 0, cv2.INTER_AREA) for _, mask in shots]
    pixels = np.stack([pixels for pixels, _ in shots[:count]])
    return pixels, np.rint(255 * np.stack(masks[:count])).astype(np.uint8)
