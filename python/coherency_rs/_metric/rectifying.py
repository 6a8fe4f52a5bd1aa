"""Reading a picture, or a heat map, at the pixels of a view."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coherency_rs import _core
from coherency_rs._base.geometry import Floats, box_slices, project
from coherency_rs._io.pictures import Picture, read_pixels
from coherency_rs._metric.ideal import Chain, Warp
from coherency_rs.camera import Camera


def rectified(image: Picture, chain: Chain, size: tuple[int, int]) -> NDArray[Any]:
    """The picture where `chain` puts each pixel of a view of this size. A grey one is (H, W)."""
    scene = chain.scene or Warp(Camera(np.eye(3)), np.eye(3))
    rays, through = scene.rays @ chain.transform, None
    if chain.view:
        rays, through = rays @ np.linalg.inv(chain.view.rays), chain.view.real.json
    values = _core.resample(read_pixels(image), scene.real.json, rays.tolist(), size, through)
    is_flat = values.shape[2] == 1 and getattr(image, "ndim", 2) == 2
    return values[..., 0] if is_flat else values


def nearest_values(
    grid: NDArray[np.float32],
    view_from_grid: Floats,
    size: tuple[int, int],
    through: Warp | None = None,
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
        # The view is a whole shot, of which the part may fill little.
        corners = np.array([(-1, -1), grid.shape[::-1]], np.float64)
        x0, y0, x1, y1 = project(view_from_grid, corners).ravel().tolist()
        window = box_slices(through.within((x0, y0, x1, y1)), size[::-1])
        places = through.to_ideal(np.mgrid[window[::-1]].T.astype(np.float64))
        values = np.zeros(size[::-1], np.float32)
        values[window] = padded[nearest(places[..., 1], 1), nearest(places[..., 0], 0)]
        return values
    for axis in (0, 1):
        cells = nearest(np.arange(size[axis], dtype=np.float64), axis)
        lines = np.moveaxis(padded, 1 - axis, 0)
        taken = lines[cells]
        low, high = (0, -1) if steps[axis] > 0 else (-1, 0)
        taken[low] = lines[: cells[low] + 1].max(axis=0)
        taken[high] = lines[cells[high] :].max(axis=0)
        padded = np.moveaxis(taken, 0, 1 - axis)
    return np.ascontiguousarray(padded)
