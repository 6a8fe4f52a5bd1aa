"""The crops that the network trains on, in families of two look-alikes.

A family has a view of each of its objects, some sightings of each in a scene, and some crops that
are centred on neither. The families of one clan share their colours, so that colour alone cannot
tell them apart. The frame of a crop is that of `rust/src/parts/crop.rs`.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from training.network import render
from training.network.artwork import (
    PALETTE_COLOURS,
    Floats,
    noise,
    palette,
)
from training.network.render import Sprite
from training.network.scenery import (
    SIDE,
    background,
    band,
    over,
    photograph,
    similarity,
    tones_of,
    warp,
)
from training.network.subjects import look_alikes, recoloured

CELLS = 8
#: Half a crop's side, in standard deviations of the object's area.
REACH = 2.6
#: The power to which a frame follows the object's elongation: 0 keeps it, and 1 removes it.
STRETCH = 0.5
#: A family's crops are the two views, the sightings of each object, and the empty crops.
SIGHTINGS, EMPTIES = 6, 2
FAMILY = 2 + 2 * SIGHTINGS + EMPTIES
#: So many families in a row are a clan.
CLAN = 4
#: Sprites of earlier families are kept, to stand around and in front of later ones.
_KEPT_SPRITES = 200


@dataclass(frozen=True)
class Families:
    """Arrays whose first two axes are the family and its crop."""

    #: (..., SIDE, SIDE, 4) bytes: RGB, and 255 where the colour is known.
    pixels: Floats
    #: (..., CELLS, CELLS, 5): the place on the object that a cell shows, the object's share of the
    #: cell, and the share of its copies and look-alikes.
    cells: Floats
    #: (..., 2, 3): the map to the crop from a frame that is turned as the view is, and in which the
    #: whole object, hidden parts too, has its centre at 0 and a standard deviation of 1.
    poses: Floats
    #: One number a family. Families that show the same real object share it.
    sources: Floats


def frame(mask: Floats, reach: float = REACH, stretch: float = STRETCH) -> Floats:
    """The 3 x 3 map from a crop, which spans -1 to 1, to the picture of `mask`."""
    moments = cv2.moments(mask)
    area = moments["m00"] + 1e-6
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    variances, axes = np.linalg.eigh(spread / area + np.eye(2))
    mean = variances.prod() ** 0.25
    result = np.eye(3)
    result[:2, :2] = axes * (reach * mean * (variances**0.5 / mean) ** stretch) @ axes.T
    result[:2, 2] = moments["m10"] / area, moments["m01"] / area
    return result


def _cells(places: Floats, visible: Floats, kin: Floats) -> Floats:
    places = places * cv2.merge([visible] * 4)
    cells, kin = (cv2.resize(a, (CELLS, CELLS), None, 0, 0, cv2.INTER_AREA) for a in (places, kin))
    share = cells[..., 3:]
    return np.dstack((cells[..., :3] / (share + 1e-4), share, kin))


def _view(sprite: Sprite, rng: Generator) -> tuple[Floats, Floats]:
    """A reference, with a true mask, a sloppy one, or only its box."""
    mask, kind = np.ascontiguousarray(sprite.places[..., 3]), rng.random()
    if kind < 0.1:
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        mask = np.zeros_like(mask)
        mask[y : y + height, x : x + width] = 1
    elif kind < 0.35:
        rough = cv2.blur(mask, (17, 17)) * (1 + 0.6 * noise(render.SIDE, 16, rng))
        mask = (rough + 0.3 * mask > 0.5).astype(np.float32)
    sprite_from_crop = frame(mask)
    scene = over(background(rng), warp(sprite.colours, sprite_from_crop))
    pixels = photograph(scene, 0.4 * rng.random(), rng)
    known = warp(mask, sprite_from_crop) > 0.5
    places = warp(sprite.places, sprite_from_crop)
    return pixels * known[..., None], _cells(places, known.astype(np.float32), np.zeros_like(mask))


def _beside(distance: float, angle: float, scale: float, rng: Generator) -> Floats:
    """The map from a crop to the frame of another object, `distance` from its centre."""
    bearing = rng.uniform(0, 2 * np.pi)
    shift = distance * np.array((np.cos(bearing), np.sin(bearing)))
    return np.asarray(np.linalg.inv(similarity(angle, scale, shift)))


def _in_row(sprite: Sprite, step: int, true_from_crop: Floats, rng: Generator) -> Floats:
    """A neighbour on a shelf, so many widths to the side."""
    mask = np.ascontiguousarray(sprite.places[..., 3])
    shift = np.array((-step * mask.any(0).sum() * rng.uniform(0.7, 1.05), rng.normal(0, 3)))
    turn = similarity(rng.normal(0, 0.08), rng.uniform(0.95, 1.15))
    return warp(sprite.colours, similarity(0, 1, shift) @ frame(mask) @ turn @ true_from_crop)


def _misframing(rng: Generator) -> Floats:
    """From a candidate's crop to the true one. The worst candidates often hold only a part."""
    error = rng.choice((0.05, 0.15, 0.36), p=(0.42, 0.34, 0.24))
    angle = rng.normal(0, 0.06 + error) if rng.random() > 2 * error else rng.uniform(0, 2 * np.pi)
    scale = np.exp(np.clip(rng.normal(-2 * error**2, error), -1.1, 0.6))
    true_from_crop = similarity(angle, scale, rng.normal(0, 0.8 * error, 2).clip(-0.6, 0.6))
    true_from_crop[:2, :2] += scale * rng.normal(0, 0.03 + 0.4 * error, (2, 2)).clip(-0.35, 0.35)
    return true_from_crop


def _sighting(
    sprite: Sprite | None, kin: list[Sprite], others: list[Sprite], rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """A crop at a candidate's pose: an object among others, partly hidden, and badly framed."""
    true_from_crop, pose = _misframing(rng), np.eye(3)

    def placed(other: Sprite, distance: float, angle: float, scale: float) -> Floats:
        own = frame(np.ascontiguousarray(other.places[..., 3]))
        return warp(other.colours, own @ _beside(distance, angle, scale, rng) @ true_from_crop)

    def stranger(distance: float, scale: float = 1) -> Floats:
        other = others[rng.integers(len(others))]
        return placed(other, distance, rng.uniform(0, 7), scale * rng.uniform(0.5, 1.5))

    camouflaged = rng.random() < (0.12 if sprite is not None else 0.3)
    scene = background(rng, tones_of(kin[0], rng) if camouflaged else None)
    crowd, copies = rng.random(), np.zeros((SIDE, SIDE), np.float32)
    if crowd < 0.25:
        for step in rng.permutation((-1, 1, -2, 2))[: rng.integers(2, 5) * (sprite is not None)]:
            neighbour = kin[rng.integers(len(kin))]
            if crowd < 0.16:
                layer = _in_row(neighbour, step, true_from_crop, rng)
            else:
                layer = placed(neighbour, rng.uniform(1.1, 1.6), rng.normal(0, 0.2), 1)
            scene, copies = over(scene, layer), np.maximum(copies, layer[..., 3])
    elif crowd < 0.45:
        for _ in range(rng.integers(1, 4)):
            scene = over(scene, stranger(rng.uniform(0.9, 1.6)))
    elif crowd < 0.6:
        for _ in range(rng.integers(4, 9)):
            scene = over(scene, stranger(rng.uniform(0.5, 1.3), 0.6))
    places, visible = np.zeros_like(scene), np.ones((SIDE, SIDE), np.float32)
    if sprite is not None:
        mask = np.ascontiguousarray(sprite.places[..., 3])
        sprite_from_crop = frame(mask) @ true_from_crop
        pose = np.linalg.inv(sprite_from_crop) @ frame(mask, 1, 1)
        colours, places = (
            warp(layer, sprite_from_crop) for layer in (sprite.colours, sprite.places)
        )
        shadow = np.roll(cv2.blur(colours[..., 3], (7, 7)), rng.integers(-7, 8, 2), (0, 1))
        scene = over(scene * cv2.merge([1 - 0.7 * rng.random() * shadow] * 4), colours)
    cover = rng.random()
    if cover < 0.22:
        front = stranger(rng.uniform(0.4, 1.2))
        scene, visible = over(scene, front), 1 - front[..., 3]
    elif cover < 0.35:
        rail = band(rng.uniform(-0.1, 0.55), rng.choice((0.1, 0.25, 0.5, 9)), rng)
        scene[rail], visible[rail] = background(rng)[rail], 0
    pixels = photograph(scene, rng.random() ** 0.5, rng)
    if rng.random() < 0.08:
        outside = band(rng.uniform(0.1, 0.9), 9, rng)
        pixels[outside], visible[outside] = 0, 0
    return pixels, _cells(places, visible, copies), pose[:2]


def _degrees_from_view(rng: Generator) -> float:
    return float(rng.uniform(0, rng.choice((25, 55, 120), p=(0.4, 0.45, 0.15))))


def families(count: int, seed: tuple[int, ...]) -> Families:
    rng = np.random.default_rng(seed)
    pixels = np.zeros((count, FAMILY, SIDE, SIDE, 4), np.uint8)
    cells = np.zeros((count, FAMILY, CELLS, CELLS, 5), np.float16)
    poses, sources = np.tile(np.eye(2, 3), (count, FAMILY, 1, 1)), np.zeros(count, np.int64)
    others = [subject(0, 1) for _ in range(4) for subject in look_alikes(palette(rng), rng)[0]]
    for family in range(count):
        if family % CLAN == 0:
            shared = palette(rng)
        kept = rng.integers(1, PALETTE_COLOURS)
        subjects, sources[family] = look_alikes(
            np.vstack((shared[:kept], palette(rng)[kept:])), rng
        )
        kin = [subject(0, rng.random() ** 2) for subject in subjects]
        for place, sprite in enumerate(kin):
            pixels[family, place], cells[family, place] = _view(sprite, rng)
        # Each drawing serves two sightings.
        sprites = [
            subject(_degrees_from_view(rng), rng.random() ** 0.5)
            for subject in subjects
            for _ in range(SIGHTINGS // 2)
        ]
        seen = [*(sprite for sprite in sprites for _ in range(2)), *[None] * EMPTIES]
        for place, shown in enumerate(seen, 2):
            at = family, place
            pixels[at], cells[at], poses[at] = _sighting(shown, kin, others, rng)
        # In other colours, so that it is nobody's true instance.
        kept_sprite = replace(
            sprites[0], colours=recoloured(sprites[0].colours, np.array((1, 2, 0)))
        )
        others = [*others[-_KEPT_SPRITES:], kept_sprite]
    return Families(pixels, cells, poses, sources)
