"""Points, boxes and 3 x 3 transforms. x runs right, y down, and pixel centres are whole numbers."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Box: TypeAlias = tuple[float, float, float, float]


def project(transform: Floats, points: Floats) -> Floats:
    """(..., n, 2) points under (..., 3, 3) transforms."""
    mapped = points @ transform[..., :2].swapaxes(-1, -2) + transform[..., None, :, 2]
    return mapped[..., :2] / mapped[..., 2:]


def translation(x: float, y: float) -> Floats:
    """The transform that moves points by (x, y)."""
    return np.array([[1.0, 0.0, x], [0.0, 1.0, y], [0.0, 0.0, 1.0]])


def box_corners(boxes: Floats) -> Floats:
    """(..., 4, 2): top left, top right, bottom right and bottom left of (..., 4) boxes."""
    return boxes[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def polygon_area(polygon: Floats) -> float:
    x, y = polygon.T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


def local_pose(transforms: Floats, points: Floats) -> tuple[Floats, Floats, Floats]:
    """Where each of (n, 3, 3) transforms puts its point, and how it turns and scales it there.

    The angle, in degrees counter-clockwise on the screen, is that of the rotation nearest to the
    Jacobian. The scale is the square root of its determinant. A transform that mirrors turns the
    view that is mirrored left to right.
    """
    mapped = (transforms[..., :2] @ points[..., None])[..., 0] + transforms[..., 2]
    places = mapped[:, :2] / mapped[:, 2:]
    jacobians = transforms[:, :2, :2] - places[..., None] * transforms[:, 2:, :2]
    a, b, c, d = (jacobians / mapped[:, 2:, None]).reshape(-1, 4).T
    areas = a * d - b * c
    a, c = np.where(areas < 0, (-a, -c), (a, c))
    return places, np.degrees(np.arctan2(b - c, a + d)), np.sqrt(np.abs(areas))


def box_slices(box: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of the pixels whose centres have x0 <= x < x1 and y0 <= y < y1."""
    x0, y0, x1, y1 = (
        min(max(math.ceil(edge), 0), limit)
        for edge, limit in zip(box, (shape[1], shape[0]) * 2, strict=True)
    )
    return slice(y0, y1), slice(x0, x1)
