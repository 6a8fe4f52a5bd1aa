"""Reading a picture, or a heat map, at the pixels of a view."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coherency_rs import _core
from coherency_rs._base.geometry import Floats
from coherency_rs._io.pictures import Picture, read_pixels
from coherency_rs._metric.ideal import Chain, Warp
from coherency_rs.camera import Camera


def rectified(image: Picture, chain: Chain, size: tuple[int, int]) -> NDArray[Any]:
    """The picture where `chain` puts each pixel of a view of this size. A grey one is (H, W)."""
    pixels = read_pixels(image)
    values: NDArray[Any]
    if chain.view:
        values = _bilinear_values(pixels, chain(_pixel_centres(size)))
    else:
        scene = chain.scene or Warp(Camera(np.eye(3)), np.eye(3))
        rays = scene.rays @ chain.transform
        values = _core.resample(pixels, scene.real.json, rays.tolist(), size)
    is_flat = values.shape[2] == 1 and getattr(image, "ndim", 2) == 2
    return values[..., 0] if is_flat else values


def _pixel_centres(size: tuple[int, int]) -> Floats:
    """(H, W, 2): the x and y of each pixel of a picture of this width and height."""
    return np.stack(np.meshgrid(*(np.arange(side, dtype=np.float64) for side in size)), axis=2)


def _bilinear_values(pixels: NDArray[Any], points: Floats) -> NDArray[Any]:
    """(H, W, C) pixels at (..., 2) points, in their own type. The border is repeated."""
    last = np.subtract(pixels.shape[1::-1], 1)
    points = np.nan_to_num(points).clip(0, last)
    first = points.astype(np.intp)
    (x0, y0), (x1, y1) = (np.moveaxis(at, -1, 0) for at in (first, np.minimum(first + 1, last)))
    across, down = np.moveaxis((points - first).astype(np.float32), -1, 0)[..., None]
    upper, lower = (pixels[y, x0] * (1 - across) + pixels[y, x1] * across for y in (y0, y1))
    values = upper * (1 - down) + lower * down
    return np.asarray(values if pixels.dtype.kind == "f" else values.round(), pixels.dtype)


def nearest_values(
    grid: NDArray[np.float32],
    view_from_grid: Floats,
    size: tuple[int, int],
    through: Callable[[Floats], Floats] | None = None,
) -> NDArray[np.float32]:
    """A grid's values at each pixel of a view, and 0 where it has none.

    The transform only scales and shifts each axis. What lies beyond the view goes to its border.
    A view that was learned `through` a lens has its pixels mapped by that first.
    """
    steps, starts = view_from_grid.diagonal()[:2], view_from_grid[:2, 2]
    padded = np.pad(grid, 1)
    ends = np.subtract(padded.shape[::-1], 1)

    def nearest(places: Floats, axis: int) -> NDArray[np.intp]:
        cells = np.nan_to_num((places - starts[axis]) / steps[axis] + 1).round()
        return np.asarray(cells.clip(0, ends[axis]), np.intp)

    if through:
        places = through(_pixel_centres(size))
        return np.asarray(padded[nearest(places[..., 1], 1), nearest(places[..., 0], 0)])
    for axis in (0, 1):
        cells = nearest(np.arange(size[axis], dtype=np.float64), axis)
        lines = np.moveaxis(padded, 1 - axis, 0)
        taken = lines[cells]
        low, high = (0, -1) if steps[axis] > 0 else (-1, 0)
        taken[low] = lines[: cells[low] + 1].max(axis=0)
        taken[high] = lines[cells[high] :].max(axis=0)
        padded = np.moveaxis(taken, 0, 1 - axis)
    return np.ascontiguousarray(padded)
