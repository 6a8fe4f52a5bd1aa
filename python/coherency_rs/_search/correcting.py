"""How a camera changes a search: the picture that is searched, and the sizes that are sought."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.geometry import Box, Floats, box_corners
from coherency_rs._metric.ideal import Ideal, facing_plane, needs_turning, undistorted
from coherency_rs._search.options import Range
from coherency_rs._search.pyramid import coarsened
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.camera import Camera

#: `SIZE_TOLERANCE` of `search/plane.rs`, as a factor.
_TOLERANCE = 1.04
#: An object of known size is sought on the levels where the root of its area is at most this many
#: pixels, and from straight above, where it has no slant, at most this many.
_SEARCHED_SIDE, _UNSLANTED_SIDE = 50, 40


def ideal_camera(
    snapshot: Snapshot, query: Query, window: Box, size: tuple[int, int]
) -> Ideal | None:
    """The camera whose picture is searched for a window of one of `size`; None for the real one.

    From straight above, flat objects have no slant, but a solid at the side would be stretched.
    """
    assert query.camera is not None
    if needs_turning(query.camera) and _are_flat(snapshot, query):
        centre = (size[0] - 1) / 2, (size[1] - 1) / 2
        if facing := facing_plane(query.camera, window, centre):
            return facing
    return undistorted(query.camera, window) if query.camera.distortion.any() else None


def zoomed(query: Query, ideal: Ideal | None) -> Query:
    """The query with its `scale` in the pixels that are searched."""
    if query.scale is None or ideal is None:
        return query
    return replace(query, scale=(query.scale[0] * ideal.zoom, query.scale[1] * ideal.zoom))


def sought_scales(
    snapshot: Snapshot, query: Query, camera: Camera | None, shape: tuple[int, int]
) -> tuple[Floats, Range | None]:
    """The `view_scales` and the `scale` for the pyramid's plan. `camera` is the searched one."""
    wanted = _wanted(snapshot, query)
    scales, sizes = snapshot.views["scales"][wanted], snapshot.views["mm_per_pixel"][wanted]
    sides = snapshot.views["side"][wanted]
    if camera is None or camera.plane is None or not len(sizes) or np.isnan(sizes).any():
        if query.scale is not None and snapshot.config.preset == "default":
            scales = coarsened(scales, sides, _SEARCHED_SIDE)
        return scales, query.scale
    # A millimetre takes the place of a view's pixel. See `search/plane.rs` for the formula.
    rays = camera.unproject(box_corners(np.array([0, 0, shape[1], shape[0]]) - 0.5))
    distance = camera.plane[:3, 2] @ camera.plane[:3, 3]
    nearness = (rays @ camera.plane[:3, 2] / distance).clip(0)
    areas = camera.matrix[0, 0] * camera.matrix[1, 1] * abs(distance) * nearness**3
    least, greatest = math.sqrt(areas.min()), math.sqrt(areas.max())
    if not needs_turning(camera):
        scales = coarsened(scales, sides, _UNSLANTED_SIDE)
    return scales / sizes[:, None], (least / _TOLERANCE, greatest * _TOLERANCE)


def _are_flat(snapshot: Snapshot, query: Query) -> bool:
    return not np.isnan(snapshot.views["mm_per_pixel"][_wanted(snapshot, query)]).any()


def _wanted(snapshot: Snapshot, query: Query) -> slice | NDArray[np.bool_]:
    objects = query.objects
    return slice(None) if objects is None else np.isin(snapshot.views["object"], objects)
