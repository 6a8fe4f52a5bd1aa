"""The objects of the training pictures: invented, scanned, or photographed on a turntable."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from training.network import render, solids
from training.network.artwork import (
    Floats,
)
from training.network.render import Sprite
from training.split import FITTED_SCANS, FITTING

#: The shares of the families that show COIL's objects and YCB's.
_COIL_SHARE, _SCAN_SHARE = 0.14, 0.04

#: Draws an object, turned from its view by about so many degrees, at some harshness.
Subject: TypeAlias = Callable[[float, float], Sprite]


def _rendered(solid: solids.Solid, start: Rotation, gloss: float, rng: Generator) -> Subject:
    def draw(degrees: float, harshness: float) -> Sprite:
        while True:
            bearing = rng.uniform(0, 2 * np.pi)
            axis = np.array((np.cos(bearing), np.sin(bearing), 0))
            rotation = (Rotation.from_rotvec(axis * degrees, degrees=True) * start).as_matrix()
            if rotation[2, 2] >= np.cos(np.radians(solid.max_tilt)):
                return render.draw(solid, rotation, gloss, harshness, rng)
            degrees *= 0.8

    return draw


def recoloured(colours: Floats, order: Floats) -> Floats:
    return np.ascontiguousarray(colours[..., [*order, 3]])


def _photographed(
    number: int, start: int, order: Floats, rng: Generator, degrees: float, _: float
) -> Sprite:
    sprite = render.photographed(number, start + 5 * round(degrees / 5) * int(rng.choice((-1, 1))))
    return replace(sprite, colours=recoloured(sprite.colours, order))


def look_alikes(colours: Floats, rng: Generator) -> tuple[list[Subject], int]:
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
        place = int(rng.integers(len(FITTED_SCANS)))
        pair, source = (solids.scan(FITTED_SCANS[place]), pair[0]), len(FITTING.coil) + place
    room = min(solid.max_tilt for solid in pair)
    drawn = rng.uniform(-0.55, 0.55) * room, rng.normal(0, 0.15) * min(room, 150), rng.normal(0, 8)
    angles = np.clip(drawn, -0.6 * room, 0.6 * room)
    if rng.random() < 0.3:
        angles[2] = rng.uniform(0, 360)
    start_pose, gloss = Rotation.from_euler("yxz", angles, degrees=True), rng.random() ** 1.5
    return [_rendered(solid, start_pose, gloss, rng) for solid in pair], source
