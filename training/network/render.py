"""Pictures of single objects, with the place on the object that each pixel shows.

A solid's points are drawn through a depth buffer, crumpled in the picture's plane, and lit by one
lamp and a glossy surrounding. COIL's objects come as photographed.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from training import data
from training.network.artwork import Floats, noise
from training.network.solids import Solid

SIDE = 96
#: Pixels per unit of a solid's length, which leaves room for perspective.
_ZOOM = 42
#: A key is a point's depth in 8 bits above its number in 16, which a float holds exactly.
_DEPTH_STEP, _EMPTY = 2**16, 2**24 - 1
#: A pixel this many depth steps behind those around it shows a gap between points.
_GAP = 6
_GRID = np.mgrid[:SIDE, :SIDE].astype(np.float32)


@dataclass(frozen=True)
class Sprite:
    """An object on no background. Each array is zero outside it."""

    #: (SIDE, SIDE, 4): colour times opacity, and opacity.
    colours: Floats
    #: (SIDE, SIDE, 4): the place in the object's own frame, and 1.
    places: Floats


def _nearest_points(solid: Solid, rotation: Floats, distance: float) -> Floats:
    """The key of the point that each pixel shows."""
    x, y, z = rotation @ solid.points[:, :3].T
    zoom = _ZOOM * distance / (distance + z)
    columns, rows = ((at * zoom + SIDE / 2).astype(np.int32).clip(0, SIDE - 1) for at in (x, y))
    keys = np.full(SIDE * SIDE, _EMPTY, np.int32)
    depths = (z * 120 + 125).astype(np.int32)
    np.minimum.at(
        keys, rows * SIDE + columns, depths * _DEPTH_STEP + np.arange(len(z), dtype=np.int32)
    )
    nearest = keys.reshape(SIDE, SIDE).astype(np.float32)
    around = cv2.morphologyEx(nearest, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return np.where(nearest - around > _GAP * _DEPTH_STEP, around, nearest)


def draw(solid: Solid, rotation: Floats, gloss: float, harshness: float, rng: Generator) -> Sprite:
    """At a `harshness` of 0 the light is even and nothing is crumpled, as in a catalogue."""
    rotation = rotation.astype(np.float32)
    keys = _nearest_points(solid, rotation, rng.uniform(3, 10))
    crumple = solid.softness * harshness
    if crumple > 0:
        rows, columns = (
            at + crumple * (3.5 * noise(SIDE, 32, rng) + 1.5 * np.abs(noise(SIDE, 12, rng)))
            for at in _GRID
        )
        columns = SIDE / 2 + (columns - SIDE / 2) * np.float32(
            1 + 0.5 * crumple * rng.random() ** 2
        )
        keys = cv2.remap(keys, columns, rows, cv2.INTER_NEAREST, None, cv2.BORDER_CONSTANT, _EMPTY)
    inside = np.flatnonzero(keys < _EMPTY)
    points = solid.points.take(keys.ravel()[inside].astype(np.int32) % _DEPTH_STEP, 0).T
    normals = rotation @ points[3:6]
    for axis in 0, 1:
        folds = np.tanh(3 * noise(SIDE, 16, rng)) + 0.7 * noise(SIDE, 6, rng)
        normals[axis] += (0.03 + 0.35 * crumple) * folds.ravel()[inside]
    normals /= np.sqrt((normals * normals).sum(0))
    lamp = np.append(rng.normal(0, 0.8, 2), -rng.uniform(0.2, 1)).astype(np.float32)
    lamp /= np.linalg.norm(lamp)
    direct = 0.1 + 0.75 * harshness * rng.random()
    light = 1 - direct + 1.35 * direct * np.maximum(lamp @ normals, 0)
    # What lies deeper than its surroundings gets less light.
    depth = np.minimum(keys / _DEPTH_STEP, 170)
    hollow = (depth - cv2.blur(depth, (11, 11))).ravel()[inside].clip(0, 25)
    light *= 1 - 0.025 * harshness * hollow
    if solid.foil > 0:
        mirrored = np.tanh(2 * noise(SIDE, 8, rng) + noise(SIDE, 3, rng)).ravel()[inside]
        light *= 1 + solid.foil * harshness * (0.6 * mirrored - 0.25)
    halfway = lamp - np.array((0, 0, 1), np.float32)
    glint = np.exp(rng.uniform(10, 90) * (np.abs(halfway @ normals) / np.linalg.norm(halfway) - 1))
    shine = (
        gloss
        * (0.2 + harshness)
        * (glint + 0.35 * rng.random() * (1 + normals[2].clip(-1, 0)) ** 2)
    )
    colours, places = np.zeros((2, SIDE * SIDE, 4), np.float32)
    colours[inside] = np.vstack((points[6:9] * (light * points[9]) + shine, points[9])).T
    places[inside] = np.vstack((points[:3], np.ones_like(light))).T
    return Sprite(colours.reshape(SIDE, SIDE, 4), places.reshape(SIDE, SIDE, 4))


@cache
def _turntable(number: int) -> list[tuple[Floats, Floats]]:
    views = data.coil_views(number, range(0, 360, 5))
    return [(np.asarray(view.image), np.asarray(view.mask)) for view in views]


def photographed(number: int, azimuth: int) -> Sprite:
    """A COIL object. Its places are rough: each row is taken for a slice of a round body."""
    pixels, mask = _turntable(number)[azimuth // 5 % 72]
    rgba = np.dstack((pixels, np.full_like(mask, 255, np.uint8))) * mask[..., None]
    colours = cv2.resize(rgba, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    inside = colours[..., 3] > 0.5
    y, x = (_GRID - SIDE / 2) / (0.6 * SIDE)
    radius = inside.sum(1, keepdims=True, dtype=np.float32) / (1.2 * SIDE)
    z = -np.sqrt(np.maximum(0.7 * radius**2 - 0.7 * x * x, 0))
    cos, sin = np.cos(np.radians(azimuth)), -np.sin(np.radians(azimuth))
    places = np.dstack((cos * x + sin * z, y, cos * z - sin * x, inside)) * inside[..., None]
    return Sprite(colours, places.astype(np.float32))
