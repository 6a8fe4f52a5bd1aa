"""From a picture to the descriptors of its windows (sections 3.1, 3.3 and 3.4).

Orientations are degrees from the x axis towards the y axis, which points down.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

ORIENTATION_BINS = 36
SECONDARY_PEAK = 0.8
GLOH_ORIENTATIONS = 16
#: Descriptors are whole numbers, in these parts of the window's brightness, and of bounded length.
UNIT = 1024
LONGEST = 16000


class Channel(NamedTuple):
    """One of the three descriptions of a picture that must agree."""

    name: str
    encoding: str
    signal: np.ndarray
    #: The plane whose mean over a window divides the signal.
    light: np.ndarray


class Basis(NamedTuple):
    mean: np.ndarray
    #: One component a row, the strongest first.
    components: np.ndarray


def split_channels(picture: np.ndarray, space: str, encoding: str) -> list[Channel]:
    """The channels of an (H, W, 3) picture."""
    red, green, blue = np.moveaxis(picture, -1, 0)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    if space == "rgb":
        planes = {"red": red, "green": green, "blue": blue}
        return [Channel(name, encoding, plane, plane) for name, plane in planes.items()]
    if space == "opponent":
        planes = {"grey": grey, "red-green": red - green, "yellow-blue": (red + green) / 2 - blue}
        return [Channel(name, encoding, plane, grey) for name, plane in planes.items()]
    return [Channel("grey", each, grey, grey) for each in ("pca", "gradient-pca", "gloh")]


def shrink(picture: np.ndarray, factor: float, shape: tuple[int, int]) -> np.ndarray:
    """Each new pixel is the mean over a square `factor` pixels wide, and at least one."""
    for axis, count in enumerate(shape):
        centres = (np.arange(count)[:, None] + 0.5) * factor
        edges, half = np.arange(picture.shape[axis]), max(factor, 1) / 2
        overlap = np.minimum(centres + half, edges + 1) - np.maximum(centres - half, edges)
        weights = overlap.clip(0) / overlap.clip(0).sum(axis=1, keepdims=True)
        picture = np.moveaxis(np.tensordot(weights, picture, (1, axis)), 0, axis)
    return picture


@cache
def disc(diameter: int) -> tuple[np.ndarray, np.ndarray]:
    """A window's pixels, and those whose four neighbours it holds too, on a square (figure 3.3)."""
    y, x = np.indices((diameter, diameter)) - diameter // 2
    inside = np.hypot(x, y) <= diameter / 2
    padded = np.pad(inside, 1)
    return inside, padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]


def square(plane: np.ndarray, x: int, y: int, diameter: int) -> np.ndarray:
    radius = diameter // 2
    return plane[y - radius : y + radius + 1, x - radius : x + radius + 1]


def grid(mask: np.ndarray, diameter: int, spacing: int) -> Iterator[tuple[int, int]]:
    """The centres of the windows that lie wholly inside the mask, row by row."""
    radius = diameter // 2
    for y in range(radius, mask.shape[0] - radius, spacing):
        for x in range(radius, mask.shape[1] - radius, spacing):
            if square(mask, x, y, diameter)[disc(diameter)[0]].all():
                yield x, y


def gradients(patch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pixel differences over the window's interior (3.1, 3.14)."""
    interior = disc(len(patch))[1][1:-1, 1:-1]
    across, down = patch[1:-1, 2:] - patch[1:-1, :-2], patch[2:, 1:-1] - patch[:-2, 1:-1]
    return across[interior], down[interior]


def circular_histogram(degrees: np.ndarray, weights: np.ndarray, bins: int) -> np.ndarray:
    """Each weight is shared between the two bins whose centres are nearest (3.2)."""
    place = degrees * bins / 360 - 0.5
    below, share = np.floor(place).astype(int), place % 1
    lower = np.bincount(below % bins, weights * (1 - share), bins)
    return lower + np.bincount((below + 1) % bins, weights * share, bins)


def parabola_peak(before: float, peak: float, after: float) -> float:
    """Where the parabola through three bins peaks, in bins from the middle one (figure 3.4)."""
    curvature = before - 2 * peak + after
    return 0.5 * (before - after) / curvature if curvature else 0.0


def orientations(patch: np.ndarray, secondary: bool) -> list[float]:
    """The dominant orientation and, when learning, its rivals. A flat window has none."""
    across, down = gradients(patch)
    directions = np.degrees(np.arctan2(down, across))
    votes = circular_histogram(directions, np.hypot(across, down), ORIENTATION_BINS)
    before, after = np.roll(votes, 1), np.roll(votes, -1)
    if secondary:
        strong = votes >= SECONDARY_PEAK * votes.max()
        peaks = np.flatnonzero(strong & (votes > before) & (votes >= after))
    else:
        peaks = [votes.argmax()] if votes.any() else []
    width = 360 / ORIENTATION_BINS
    return [(i + 0.5 + parabola_peak(before[i], votes[i], after[i])) * width % 360 for i in peaks]


def canonical(channel: Channel, x: int, y: int, orientation: float, diameter: int) -> np.ndarray:
    """The window with its orientation along the x axis, and its light divided out (3.6)."""
    cos, sin = math.cos(math.radians(orientation)), math.sin(math.radians(orientation))
    down, across = np.indices((diameter, diameter)) - diameter // 2
    height, width = channel.signal.shape
    xs = (x + cos * across - sin * down).clip(0, width - 1)
    ys = (y + sin * across + cos * down).clip(0, height - 1)
    left, top, plane = xs.astype(int), ys.astype(int), channel.signal
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    upper = plane[top, left] + (xs - left) * (plane[top, right] - plane[top, left])
    lower = plane[bottom, left] + (xs - left) * (plane[bottom, right] - plane[bottom, left])
    inside = disc(diameter)[0]
    mean = square(channel.signal, x, y, diameter)[inside].mean()
    light = square(channel.light, x, y, diameter)[inside].mean()
    return (upper + (ys - top) * (lower - upper) - mean) / light


def encode(patch: np.ndarray, encoding: str) -> np.ndarray:
    """The vector that is projected (section 3.4)."""
    inside, interior = disc(len(patch))
    if encoding == "pca":
        return patch[inside]
    across, down = gradients(patch)
    if encoding == "gradient-pca":
        return np.concatenate([across, down])
    y, x = (np.indices(patch.shape) - len(patch) // 2)[:, interior]
    quadrant = np.select([(x > 0) & (y >= 0), (x <= 0) & (y > 0), (x < 0) & (y <= 0)], [1, 2, 3], 4)
    regions = np.where(np.hypot(x, y) <= len(patch) / 5, 0, quadrant)
    directions, strengths = np.degrees(np.arctan2(down, across)), np.hypot(across, down)
    return np.concatenate(
        [
            circular_histogram(directions, strengths * (regions == region), GLOH_ORIENTATIONS)
            for region in range(5)
        ]
    )


def fit_basis(vectors: np.ndarray, dimensions: int) -> Basis:
    """Principal components of the rows (3.7 to 3.10)."""
    _, eigenvectors = np.linalg.eigh(np.cov(vectors, rowvar=False))
    return Basis(vectors.mean(axis=0), eigenvectors.T[::-1][:dimensions])


def project(vector: np.ndarray, basis: Basis) -> np.ndarray:
    """The descriptor (3.11)."""
    descriptor = UNIT * basis.components @ (vector - basis.mean)
    return np.rint(descriptor * LONGEST / max(np.linalg.norm(descriptor), LONGEST))


def vectors(
    channel: Channel, x: int, y: int, diameter: int, secondary: bool
) -> list[tuple[float, np.ndarray]]:
    """One window's encoding at each of its orientations."""
    return [
        (orientation, encode(canonical(channel, x, y, orientation, diameter), channel.encoding))
        for orientation in orientations(square(channel.signal, x, y, diameter), secondary)
    ]
