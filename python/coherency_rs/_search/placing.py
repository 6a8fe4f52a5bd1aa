"""What ties a view that is being learned to millimetres.

A view that was shot through a lens is resampled as an ideal camera would have seen it. One that lay
on the camera's plane then faces that camera squarely, and is learned as a scan is.
"""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from coherency_rs._base.geometry import Box, box_slices
from coherency_rs._io.pictures import Mask
from coherency_rs._masks.shapes import mask_box
from coherency_rs._metric.ideal import Ideal, facing_plane, undistorted
from coherency_rs.camera import Camera
from coherency_rs.errors import InputError
from coherency_rs.views import View

if TYPE_CHECKING:
    from coherency_rs._core import _Marking, _View

#: What surrounds an object tells its background, so it is kept for this share of the object's
#: size, and this many pixels.
_SURROUND, _SURROUND_PIXELS = 0.3, 16


def placed(given: "_View", view: View) -> "_View":
    """`given` as the core is to learn it, with the placement of the `view` that it came from."""
    if view.mm_per_pixel is not None:
        return _with(given, flat={"mm_per_pixel": view.mm_per_pixel})
    if (camera := view.camera) is None:
        return given
    height, width = given["pixels"].shape[:2]
    camera.check_size((width, height), given["label"])
    if view.pose is not None and not camera.distortion.any():
        return _with(given, posed=_shot(camera, view.pose))
    x0, y0, x1, y1 = box = _box(given["marking"])
    margin = _SURROUND * max(x1 - x0, y1 - y0) + _SURROUND_PIXELS
    window = (
        max(x0 - margin, -0.5),
        max(y0 - margin, -0.5),
        min(x1 + margin, width - 0.5),
        min(y1 + margin, height - 0.5),
    )
    if view.pose is not None:
        ideal = undistorted(camera, window)
        shot = _shot(ideal.camera, ideal.real_from_ideal.T @ np.asarray(view.pose))
        return _resampled(given, ideal, box, posed=shot)
    centre = (x0 + x1) / 2, (y0 + y1) / 2
    facing = facing_plane(camera, window, centre)
    if facing is None or not _holds(facing, box) or (plane := facing.camera.plane) is None:
        raise InputError(
            f"{given['label']}: it reaches too near to the horizon of the camera's plane; mark the "
            "object with a box or a mask, and lay it nearer to the camera"
        )
    flat = {
        "mm_per_pixel": abs(plane[2, 3]) / facing.camera.matrix[0, 0],
        "origin": facing.warp.to_ideal(np.array(centre)).tolist(),
    }
    return _resampled(given, facing, box, flat=flat)


def _holds(ideal: Ideal, box: Box) -> bool:
    edges = np.reshape(ideal.warp.around(box), (2, 2))
    return bool(((edges > -2) & (edges < np.add(ideal.camera.size or 0, 1))).all())


def _with(given: "_View", **placement: object) -> "_View":
    return given | {"placement": json.dumps(placement)}


def _shot(camera: Camera, pose: Any) -> dict[str, object]:
    return {"camera": Camera(camera.matrix).for_core(), "pose": np.asarray(pose).tolist()}


def _box(marking: "_Marking") -> Box:
    """The outer edges of the mask's box, or of the box that is given."""
    mask, box, _ = marking
    if mask is not None:
        box = mask_box(mask)
    assert box is not None
    return box[0] - 0.5, box[1] - 0.5, box[2] - 0.5, box[3] - 0.5


def _resampled(given: "_View", ideal: Ideal, box: Box, **placement: object) -> "_View":
    pixels, (mask, _, is_unmarked) = ideal.picture(given["pixels"]), given["marking"]
    marking: _Marking
    if mask is None:
        rows, columns = box_slices(ideal.warp.around(box), pixels.shape)
        marking = None, (columns.start, rows.start, columns.stop, rows.stop), is_unmarked
    else:
        marking = _resampled_mask(mask, ideal), None, is_unmarked
    warp = ideal.warp
    original: dict[str, object] = {
        "camera": warp.real.for_core(),
        "rays": warp.rays.tolist(),
        "frame": box,
    }
    original["size"] = given["pixels"].shape[1::-1]
    return _with(given | {"pixels": pixels, "marking": marking}, original=original, **placement)


def _resampled_mask(mask: Mask, ideal: Ideal) -> Mask:
    # The empty rim keeps a mask that touches the picture's border from going on beyond it.
    levels = np.where(np.pad(mask, 1)[..., None], np.uint8(255), np.uint8(0))
    return ideal.picture(levels, (-1, -1))[..., 0] > 127
