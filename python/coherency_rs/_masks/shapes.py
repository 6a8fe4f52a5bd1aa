"""Masks from boxes and polygons, and the connected regions of a mask."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.geometry import Box, Floats, box_slices
from coherency_rs._io.pictures import Mask


@dataclass(frozen=True)
class StatedSize:
    """Stands in the place of a mask to have the picture's size checked, and marks nothing."""

    width: int
    height: int

    def __array__(self, *_: object, **__: object) -> Mask:
        return np.ones((self.height, self.width), np.bool_)


def box_mask(box: Box, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie in the box."""
    mask = np.zeros(shape, np.bool_)
    mask[box_slices(box, shape)] = True
    return mask


def mask_box(mask: Mask) -> tuple[int, int, int, int]:
    """The first column and row of a mask that is not empty, and those just past its last."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def polygon_mask(corners: Floats, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie in the polygon, by the even-odd rule.

    Pillow's fill adds the pixels that the sides touch, which would teach a rim of background.
    """
    height, width = shape
    flips = np.zeros((height, width + 1), np.bool_)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        rows = np.arange(*np.ceil(sorted((y0, y1))).clip(0, height).astype(int))
        if len(rows):
            crossings = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0))
            flips[rows, crossings.clip(0, width).astype(int)] ^= True
    return np.logical_xor.accumulate(flips[:, :width], axis=1)


def regions(mask: Mask) -> NDArray[np.intp]:
    """A number from 1 for each 4-connected region of the mask, and 0 outside it."""
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    runs = np.cumsum(starts).reshape(mask.shape) * mask
    touching = mask[1:] & mask[:-1] & (starts[1:] | starts[:-1])
    upper, lower = runs[:-1][touching], runs[1:][touching]
    # Union-find over the rows' runs, with all of the unions of a round made at once.
    roots = np.arange(runs.max() + 1)
    while (roots[upper] != roots[lower]).any():
        pairs = np.sort([roots[upper], roots[lower]], axis=0)
        np.minimum.at(roots, pairs[1], pairs[0])
        while ((higher := roots[roots]) != roots).any():
            roots = higher
    return np.asarray(np.unique(roots, return_inverse=True)[1][runs])
