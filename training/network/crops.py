"""The crops that the network trains on, in families of two look-alikes.

A family has a view of each of its objects, some sightings of each in a scene, and some crops that
are centred on neither. The families of one clan share their colours, so that colour alone cannot
tell them apart. The frame of a crop is that of `rust/src/parts/crop.rs`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from training.network import render, solids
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
from training.split import FITTING

SIDE, CELLS = 64, 8
#: Half a crop's side, in standard deviations of the object's area.
REACH = 2.6
#: The power to which a frame follows the object's elongation: 0 keeps it, and 1 removes it.
STRETCH = 0.5
#: A family's crops are the two views, the sightings of each object, and the empty crops.
SIGHTINGS, EMPTIES = 6, 2
FAMILY = 2 + 2 * SIGHTINGS + EMPTIES
#: So many families in a row are a clan.
CLAN = 4
#: The shares of the families that show COIL's objects and YCB's.
_COIL_SHARE, _SCAN_SHARE = 0.17, 0.06
#: Sprites of earlier families are kept, to stand around and in front of later ones.
_KEPT_SPRITES = 200
_GRID = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)

#: Draws an object, turned from its view by about so many degrees, at some harshness.
_Subject: TypeAlias = Callable[[float, float], Sprite]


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


def _similarity(angle: float, scale: float = 1, shift: Floats | float = 0) -> Floats:
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    result = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    result[:2, 2] = shift
    return result


def _warp(layer: Floats, layer_from_crop: Floats) -> Floats:
    matrix = layer_from_crop @ _similarity(0, 2 / SIDE, 1 / SIDE - 1)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(layer, matrix[:2], (SIDE, SIDE), flags=flags)


def _over(back: Floats, front: Floats) -> Floats:
    return np.asarray(back * cv2.merge([1 - front[..., 3]] * 4) + front)


def _tones(sprite: Sprite, rng: Generator) -> Floats:
    """A palette of the sprite's own colours."""
    pixels = sprite.colours.reshape(-1, 4)
    return np.asarray(
        pixels[rng.choice(np.flatnonzero(pixels[:, 3]), PALETTE_COLOURS), :3].clip(0, 1)
    )


def _background(rng: Generator, tones: Floats | None = None) -> Floats:
    """A photograph, print or a surface with some edges, perhaps in the given colours."""
    kind, colours = rng.random(), palette(rng) if tones is None else tones
    if kind < 0.5:
        pixels = photo_patch(SIDE, rng)
        if tones is not None:
            shades = (pixels[..., 1:2] - pixels[24:40, 24:40, 1].mean()) * rng.uniform(-4, 4)
            pixels = (
                tones[0] * (1 + 0.3 * shades) + (tones[1] - tones[0]) * shades.clip(0, 1)
            ).clip(0, 1)
    elif kind < 0.6:
        pixels = cv2.resize(artwork(colours, rng), (SIDE, SIDE))
    else:
        grain = noise(SIDE, int(rng.choice((1, 2, 4, 12))), rng)
        grain = cv2.blur(grain, (int(rng.choice((1, 15))), 1)) * 0.35 * rng.random() ** 2
        dullness = rng.random() ** 0.5 if tones is None else 0
        pixels = (1 + grain)[..., None] * (colours[0] + (colours[0].mean() - colours[0]) * dullness)
        for _ in range(rng.integers(3) if tones is None else rng.integers(1, 6)):
            pixels[_band(rng.uniform(0.2, 0.9), rng.uniform(0.1, 2), rng)] = colour(rng)
    return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2RGBA)


def _band(start: float, width: float, rng: Generator) -> Floats:
    """A straight strip, which begins `start` from the crop's centre."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.normal(0, 0.1)
    along = _GRID[0] * np.cos(angle) + _GRID[1] * np.sin(angle)
    return np.asarray((along > start) & (along < start + width))


def _photograph(pixels: Floats, harshness: float, rng: Generator) -> Floats:
    """Bytes, after uneven light, a shadow's edge, and the blur of focus or motion."""
    light = np.exp(0.22 * harshness * noise(SIDE, 48, rng))
    if rng.random() < 0.25 * harshness:
        light *= 1 - rng.uniform(0.2, 0.65) / (1 + np.exp(-8 * noise(SIDE, 48, rng)))
    pixels = pixels * cv2.merge([light] * 4)
    if rng.random() < 0.17 * harshness:
        streak = np.zeros((9, 9), np.float32)
        reach = np.rint(rng.uniform(-4, 4, 2)).astype(int)
        cv2.line(streak, (4 - reach).tolist(), (4 + reach).tolist(), (1,))
        pixels = cv2.filter2D(pixels, -1, streak / streak.sum())
    pixels = cv2.GaussianBlur(pixels, (7, 7), 0.3 + 1.2 * rng.random() ** 4)
    pixels = pixels + (0.025 * rng.random() ** 2 * noise(SIDE, 1, rng))[..., None]
    result = cv2.convertScaleAbs(np.maximum(pixels, 0), alpha=255)
    result[..., 3] = 255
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
    scene = _over(_background(rng), _warp(sprite.colours, sprite_from_crop))
    pixels = _photograph(scene, 0.5 * rng.random(), rng)
    known = _warp(mask, sprite_from_crop) > 0.5
    places = _warp(sprite.places, sprite_from_crop)
    return pixels * known[..., None], _cells(places, known.astype(np.float32), np.zeros_like(mask))


def _beside(distance: float, angle: float, scale: float, rng: Generator) -> Floats:
    """The map from a crop to the frame of another object, `distance` from its centre."""
    bearing = rng.uniform(0, 2 * np.pi)
    shift = distance * np.array((np.cos(bearing), np.sin(bearing)))
    return np.asarray(np.linalg.inv(_similarity(angle, scale, shift)))


def _misframing(rng: Generator) -> Floats:
    """From a candidate's crop to the true one. The worst candidates often hold only a part."""
    error = rng.choice((0.05, 0.15, 0.36), p=(0.36, 0.32, 0.32))
    angle = rng.normal(0, 0.06 + error) if rng.random() > 2 * error else rng.uniform(0, 2 * np.pi)
    scale = np.exp(np.clip(rng.normal(-2 * error**2, error), -1.1, 0.6))
    true_from_crop = _similarity(angle, scale, rng.normal(0, 0.8 * error, 2).clip(-0.6, 0.6))
    true_from_crop[:2, :2] += scale * rng.normal(0, 0.03 + 0.4 * error, (2, 2)).clip(-0.35, 0.35)
    return true_from_crop


def _sighting(
    sprite: Sprite | None, kin: list[Sprite], others: list[Sprite], rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """A crop at a candidate's pose: an object among others, partly hidden, and badly framed."""
    true_from_crop, pose = _misframing(rng), np.eye(3)

    def placed(other: Sprite, distance: float, angle: float, scale: float) -> Floats:
        own = frame(np.ascontiguousarray(other.places[..., 3]))
        return _warp(other.colours, own @ _beside(distance, angle, scale, rng) @ true_from_crop)

    def stranger(distance: float, scale: float = 1) -> Floats:
        other = others[rng.integers(len(others))]
        return placed(other, distance, rng.uniform(0, 7), scale * rng.uniform(0.5, 1.5))

    camouflaged = rng.random() < (0.12 if sprite is not None else 0.7)
    scene = _background(rng, _tones(kin[0], rng) if camouflaged else None)
    crowd, copies = rng.random(), np.zeros((SIDE, SIDE), np.float32)
    if crowd < 0.25:
        for _ in range(rng.integers(1, 5) if sprite is not None else 0):
            neighbour = kin[rng.integers(len(kin))]
            layer = placed(neighbour, rng.uniform(1.1, 1.6), rng.normal(0, 0.2), 1)
            scene, copies = _over(scene, layer), np.maximum(copies, layer[..., 3])
    elif crowd < 0.45:
        for _ in range(rng.integers(1, 4)):
            scene = _over(scene, stranger(rng.uniform(0.9, 1.6)))
    elif crowd < 0.6:
        for _ in range(rng.integers(4, 9)):
            scene = _over(scene, stranger(rng.uniform(0.5, 1.3), 0.6))
    places, visible = np.zeros_like(scene), np.ones((SIDE, SIDE), np.float32)
    if sprite is not None:
        mask = np.ascontiguousarray(sprite.places[..., 3])
        sprite_from_crop = frame(mask) @ true_from_crop
        pose = np.linalg.inv(sprite_from_crop) @ frame(mask, 1, 1)
        colours, places = (
            _warp(layer, sprite_from_crop) for layer in (sprite.colours, sprite.places)
        )
        shadow = np.roll(cv2.blur(colours[..., 3], (7, 7)), rng.integers(-7, 8, 2), (0, 1))
        scene = _over(scene * cv2.merge([1 - 0.7 * rng.random() * shadow] * 4), colours)
    cover = rng.random()
    if cover < 0.2:
        front = stranger(rng.uniform(0.55, 1.2))
        scene, visible = _over(scene, front), 1 - front[..., 3]
    elif cover < 0.35:
        rail = _band(rng.uniform(-0.1, 0.55), rng.uniform(0.05, 0.5), rng)
        scene[rail], visible[rail] = _background(rng)[rail], 0
    pixels = _photograph(scene, rng.random() ** 0.5, rng)
    if rng.random() < 0.08:
        outside = _band(rng.uniform(0.1, 0.9), 9, rng)
        pixels[outside], visible[outside] = 0, 0
    return pixels, _cells(places, visible, copies), pose[:2]


def _rendered(solid: solids.Solid, start: Rotation, gloss: float, rng: Generator) -> _Subject:
    def draw(degrees: float, harshness: float) -> Sprite:
        while True:
            bearing = rng.uniform(0, 2 * np.pi)
            axis = np.array((np.cos(bearing), np.sin(bearing), 0))
            rotation = (Rotation.from_rotvec(axis * degrees, degrees=True) * start).as_matrix()
            if rotation[2, 2] >= np.cos(np.radians(solid.max_tilt)):
                return render.draw(solid, rotation, gloss, harshness, rng)
            degrees *= 0.8

    return draw


def _recoloured(colours: Floats, order: Floats) -> Floats:
    return np.ascontiguousarray(colours[..., [*order, 3]])


def _photographed(
    number: int, start: int, order: Floats, rng: Generator, degrees: float, _: float
) -> Sprite:
    sprite = render.photographed(number, start + 5 * round(degrees / 5) * int(rng.choice((-1, 1))))
    return replace(sprite, colours=_recoloured(sprite.colours, order))


def _subjects(colours: Floats, rng: Generator) -> tuple[list[_Subject], int]:
    """Two look-alikes, and the number of their source, which is negative for invented ones."""
    kind = rng.random()
    if kind < _COIL_SHARE:
        # Neighbours in COIL's order are fixed as partners, so that one number names the pair.
        source = int(rng.integers(len(FITTING.coil) // 2))
        start, order = 5 * int(rng.integers(72)), rng.permutation(3)
        numbers = FITTING.coil[2 * source : 2 * source + 2]
        return [partial(_photographed, number, start, order, rng) for number in numbers], source
    pair, source = solids.invented_pair(colours, rng), -1
    if kind < _COIL_SHARE + _SCAN_SHARE:
        place = int(rng.integers(len(solids.SCANS)))
        pair, source = (solids.scan(solids.SCANS[place]), pair[0]), len(FITTING.coil) + place
    room = min(solid.max_tilt for solid in pair)
    drawn = rng.uniform(-0.55, 0.55) * room, rng.normal(0, 0.15) * min(room, 150), rng.normal(0, 8)
    angles = np.clip(drawn, -0.6 * room, 0.6 * room)
    if rng.random() < 0.3:
        angles[2] = rng.uniform(0, 360)
    start_pose, gloss = Rotation.from_euler("yxz", angles, degrees=True), rng.random() ** 1.5
    return [_rendered(solid, start_pose, gloss, rng) for solid in pair], source


def _degrees_from_view(rng: Generator) -> float:
    return float(rng.uniform(0, rng.choice((25, 55, 120), p=(0.4, 0.42, 0.18))))


def families(count: int, seed: tuple[int, ...]) -> Families:
    rng = np.random.default_rng(seed)
    pixels = np.zeros((count, FAMILY, SIDE, SIDE, 4), np.uint8)
    cells = np.zeros((count, FAMILY, CELLS, CELLS, 5), np.float16)
    poses, sources = np.tile(np.eye(2, 3), (count, FAMILY, 1, 1)), np.zeros(count, np.int64)
    others = [subject(0, 1) for _ in range(4) for subject in _subjects(palette(rng), rng)[0]]
    for family in range(count):
        if family % CLAN == 0:
            shared = palette(rng)
        kept = rng.integers(1, PALETTE_COLOURS)
        subjects, sources[family] = _subjects(np.vstack((shared[:kept], palette(rng)[kept:])), rng)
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
        others = [*others[-_KEPT_SPRITES:], sprites[0]]
    return Families(pixels, cells, poses, sources)
