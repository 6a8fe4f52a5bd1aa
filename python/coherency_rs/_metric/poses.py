"""From what the core found in ideal pictures to the real pictures, and to the plane."""

import json
from dataclasses import dataclass

import numpy as np

from coherency_rs._base.geometry import Box, Floats, box_corners, project
from coherency_rs._metric.ideal import Warp
from coherency_rs.camera import Camera

#: Where a map is sampled, in halves of a box's sides from its centre: the centre, a small step to
#: each side of it, the corners as `box_corners` orders them, and the middles of the sides.
_STEP = 1e-3
_SIDES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
_SAMPLES = np.vstack([(0, 0), _STEP * _SIDES, box_corners(np.array([-1, -1, 1, 1])), _SIDES])
CORNERS = slice(5, 9)
#: A straight side bends in a lens, so it is cut into pieces of this share of the contour's size.
_PIECE = 1 / 12


@dataclass(frozen=True, eq=False)
class Original:
    """A view as it was given, where the core learned an ideal picture of it."""

    warp: Warp
    #: The picture's width and height.
    size: tuple[int, int]
    box: Box
    #: The box's `samples`, in the ideal picture.
    samples: Floats

    @classmethod
    def of(cls, placement: str | None) -> "Original | None":
        if not (stored := json.loads(placement or "{}").get("original")):
            return None
        x0, y0, x1, y1 = stored["frame"]
        warp = Warp(Camera(**stored["camera"]), np.array(stored["rays"]))
        return cls(
            warp,
            tuple(stored["size"]),
            (x0, y0, x1, y1),
            warp.to_ideal(samples(np.array(stored["frame"]))),
        )


def samples(boxes: Floats) -> Floats:
    """(..., 13, 2) points of (..., 4) boxes, which `nearest_transforms` needs the images of."""
    first, last = boxes[..., None, :2], boxes[..., None, 2:]
    return np.asarray((first + last) / 2 + (last - first) / 2 * _SAMPLES)


def nearest_transforms(boxes: Floats, images: Floats, fit: object) -> Floats:
    """The (n, 3, 3) transforms that stand for maps with these images of the boxes' `samples`.

    Each has the map's place and Jacobian at the centre. Its perspective `g` is fitted to the box's
    rim, where an offset `d` from the centre goes to `e = J d / (1 + g . d)`.
    """
    points = samples(boxes)
    offsets, moves = points - points[:, :1], images - images[:, :1]
    steps = (offsets[:, 2] + offsets[:, 4])[:, None]
    linear = (moves[:, 2:5:2] - moves[:, 1:4:2]).swapaxes(1, 2) / (2 * steps)
    centred = np.tile(np.eye(3), (len(boxes), 1, 1))
    if fit == "similarity":
        left, stretches, right = np.linalg.svd(linear)
        linear = left @ right * np.sqrt(stretches.prod(axis=1))[:, None, None]
    elif fit != "affine":
        misses = offsets @ linear.swapaxes(1, 2) - moves
        normal = np.einsum("nk,nki,nkj->nij", (moves**2).sum(axis=2), offsets, offsets)
        right = np.einsum("nk,nki->ni", (moves * misses).sum(axis=2), offsets)
        centred[:, 2, :2] = np.nan_to_num(np.linalg.solve(normal, right[..., None])[..., 0])
    centred[:, :2, :2] = linear
    before, after = np.tile(np.eye(3), (2, len(boxes), 1, 1))
    before[:, :2, 2], after[:, :2, 2] = -points[:, 0], images[:, 0]
    transforms = after @ centred @ before
    return np.asarray(transforms / transforms[:, 2:, 2:])


def subdivided(contour: Floats) -> Floats:
    """The same closed contour, with no long side."""
    closed = np.vstack([contour, contour[:1]])
    lengths = np.linalg.norm(np.diff(closed, axis=0), axis=1)
    counts = np.ceil(lengths / (_PIECE * np.ptp(contour, axis=0).max() or 1)).clip(1).astype(int)
    along = np.interp(np.arange(counts.sum()), [0, *counts.cumsum()], np.arange(len(closed)))
    return np.column_stack([np.interp(along, np.arange(len(closed)), each) for each in closed.T])


def on_plane(camera: Camera, poses: Floats, transforms: Floats, centres: Floats) -> Floats:
    """(n, 3): x, y and the angle of each object's x axis, in the frame of the camera's plane.

    An object whose pose is NaN is taken to lie flat on the plane, with the centre of its view's
    box as its origin. Beyond the horizon that gives NaN.
    """
    assert camera.plane is not None
    lying = np.linalg.inv(camera.plane) @ poses
    places, axes = lying[:, :2, 3], lying[:, :2, 0]
    if (unsized := np.isnan(places[:, 0])).any():
        along = centres[unsized, None] + [(0, 0), (_STEP, 0)]
        seen = camera.to_plane(project(transforms[unsized], along))
        places[unsized], axes[unsized] = seen[:, 0], seen[:, 1] - seen[:, 0]
    return np.column_stack([places, np.degrees(np.arctan2(axes[:, 1], axes[:, 0]))])
