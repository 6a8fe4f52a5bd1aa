"""The 3 x 3 transforms that place a view in a scene, in the conventions of `geometry`."""

import math

import numpy as np

from coherency_rs._base.geometry import Box, Floats, box_corners, local_pose, translation


def turn(angle: float, scale: float = 1.0) -> Floats:
    """Rotation, in degrees counter-clockwise on the screen, and scaling about (0, 0)."""
    cos, sin = scale * math.cos(math.radians(angle)), scale * math.sin(math.radians(angle))
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1.0]])


def resize(factor: float) -> Floats:
    """From a picture's pixels to those of a copy `factor` times as large."""
    return translation(-0.5, -0.5) @ turn(0, factor) @ translation(0.5, 0.5)


def lean(tilt: float, axis: float, distance: float) -> Floats:
    """A plane tilted about a line through (0, 0), as a pinhole `distance` pixels away sees it."""
    cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))
    about_x = np.array([[1.0, 0, 0], [0, cos, 0], [0, sin / distance, 1]])
    return np.asarray(turn(axis) @ about_x @ turn(-axis))


def centre(size: tuple[int, int]) -> tuple[float, float]:
    """The middle of a picture of this width and height."""
    return (size[0] - 1) / 2, (size[1] - 1) / 2


def frame(size: tuple[int, int]) -> Floats:
    """A picture's outer corners, clockwise from the top left."""
    return box_corners(np.array((0, 0, *size)) - 0.5)


def bounds(points: Floats) -> Box:
    (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
    return x0, y0, x1, y1


def pose(transform: Floats, size: tuple[int, int]) -> tuple[Floats, float, float]:
    """Where a transform puts the middle of a picture, and its angle and scale there."""
    places, angles, scales = local_pose(transform[None], np.array([centre(size)]))
    return places[0], float(angles[0]), float(scales[0])


def degrees_apart(first: float, second: float) -> float:
    return abs((first - second + 180) % 360 - 180)
