"""Choosing points, and reading pictures at them."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.extras import opencv
from coherency_rs.cues.cue import Floats, Points, as_points

_Array = TypeVar("_Array", bound=NDArray[Any])


def spread(items: _Array, count: int) -> _Array:
    """At most `count` of the items, in order, chosen at random but the same every time."""
    chosen = np.random.default_rng(0).permutation(len(items))[:count]
    return items[np.sort(chosen)]  # type: ignore[return-value]


def read_at(picture: NDArray[Any], points: Points) -> NDArray[Any]:
    """The pixels nearest to the points. The border repeats outwards."""
    rows = np.clip(np.rint(points.imag).astype(np.intp), 0, picture.shape[0] - 1)
    columns = np.clip(np.rint(points.real).astype(np.intp), 0, picture.shape[1] - 1)
    return np.asarray(picture[rows, columns])


def blur(picture: Floats, sigma: float) -> Floats:
    return np.asarray(opencv().GaussianBlur(picture, (0, 0), sigma))


def derivative(picture: Floats, along_x: int, along_y: int) -> Floats:
    """A first or second derivative, per pixel."""
    cv2 = opencv()
    scale = 1 / 2 ** (4 - along_x - along_y)
    return np.asarray(cv2.Sobel(picture, cv2.CV_32F, along_x, along_y, scale=scale))


def peaks(response: Floats, radius: int, least: float) -> Points:
    """The pixels above `least` that nothing within `radius` exceeds, strongest first."""
    around = opencv().dilate(response, np.ones((2 * radius + 1,) * 2, np.uint8))
    rows, columns = np.nonzero((response >= around) & (response > least))
    return as_points(rows, columns)[np.argsort(-response[rows, columns], kind="stable")]
