"""The one path of a search: picture and options, to pyramid levels, to the core, to detections."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.geometry import (
    Box,
    Floats,
    box_slices,
    local_pose,
)
from coherency_rs._io.pictures import Picture, Pixels, path_of, read_pixels
from coherency_rs._metric.ideal import Ideal, shifted
from coherency_rs._search import pyramid
from coherency_rs._search.correcting import ideal_camera, sought_scales, zoomed
from coherency_rs._search.placed import Placed
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.camera import Camera
from coherency_rs.cues.pathways import Votes
from coherency_rs.detections import Detection, Detections
from coherency_rs.errors import InputError

if TYPE_CHECKING:
    from coherency_rs._core import _Found

#: Rows of the view table, and (n, 3, 3) transforms from those views to the searched pixels.
Proposals: TypeAlias = tuple[NDArray[np.uint32], Floats]


@dataclass(frozen=True)
class Scene:
    """The part of a picture that a query searches."""

    pixels: Pixels
    #: (x, y) of the part's first pixel in the whole picture, and of the one just past its last.
    origin: tuple[int, int]
    end: tuple[int, int]
    #: The whole picture's width and height.
    size: tuple[int, int]
    #: The picture's path, if it has one.
    source: str | None = None
    #: What errors call the picture.
    label: str = "image"
    #: The pinhole camera of `pixels`, once the scene is `corrected`.
    camera: Camera | None = None
    #: Set if `pixels` have been resampled as this camera would have seen the part.
    ideal: Ideal | None = None

    @classmethod
    def read(cls, image: Picture, region: Box | None = None, label: str = "image") -> "Scene":
        """Errors name the picture's path, or else `label`."""
        pixels, source = read_pixels(image, label), path_of(image)
        height, width = pixels.shape[:2]
        if region is None:
            return cls(pixels, (0, 0), (width, height), (width, height), source, source or label)
        rows, columns = box_slices(region, pixels.shape)
        part = pixels[rows, columns]
        if part.size == 0:
            raise InputError(
                f"{source or label}: region {region} is outside its {width} x {height} pixels"
            )
        return cls(
            part.copy(),
            (columns.start, rows.start),
            (columns.stop, rows.stop),
            (width, height),
            source,
            source or label,
        )

    def corrected(self, snapshot: Snapshot, query: Query) -> "Scene":
        """The scene as the core searches it with the query's camera."""
        if query.camera is None or self.camera is not None:
            return self
        query.camera.check_size(self.size, self.label)
        first, end = np.array(self.origin) - 0.5, np.array(self.end) - 0.5
        ideal = ideal_camera(snapshot, query, (*first, *end), self.size)
        if ideal is None:
            return replace(self, camera=shifted(query.camera, self.origin))
        pixels = ideal.picture(self.pixels, self.origin)
        return replace(self, pixels=pixels, camera=ideal.camera, ideal=ideal)

    def to_picture(self, points: Floats) -> Floats:
        """(..., 2) places in `pixels`, as places in the whole picture."""
        return self.ideal.warp.to_real(points) if self.ideal else points + self.origin

    def owns(self, places: Floats) -> NDArray[np.bool_]:
        """Which (n, 2) places of the picture are in this part, or past a border that it shares."""
        if self.origin == (0, 0) and self.end == self.size:
            return np.ones(len(places), np.bool_)
        first, end = np.array(self.origin), np.array(self.end)
        after_first = (places >= first - 0.5) | (first == 0)
        before_end = (places < end - 0.5) | (end == self.size)
        return np.asarray((after_first & before_end).all(axis=1))


@dataclass(frozen=True)
class Outcome:
    """A search's detections, and what led to them."""

    detections: Detections
    #: The place of each detection in `found`.
    indices: list[int]
    levels: list[tuple[float, bool]]
    #: As the core gave it, in the coordinates of the scene's `pixels`.
    found: "_Found"

    @property
    def rows(self) -> list[int]:
        """The view table's row of each detection."""
        return [int(self.found["view"][index]) for index in self.indices]


def search(
    snapshot: Snapshot,
    scene: Scene,
    query: Query,
    *,
    proposals: Proposals | None = None,
    trace: bool = False,
    uncontested: bool = False,
    core: Callable[..., "_Found"] | None = None,
) -> Outcome:
    """Search one scene. `proposals` take the place of those that the query's cues would make.

    A tracker's `core` takes the place of the engine's `detect`.
    """
    scene = scene.corrected(snapshot, query)
    given, query = query, zoomed(query, scene.ideal)
    height, width = scene.pixels.shape[:2]
    scales = sought_scales(snapshot, query, scene.camera, (height, width))
    levels = pyramid.plan(snapshot.config, (height, width), *scales)
    regions = query.cues.plain and proposals is None
    if proposals is None:
        proposals = cue_votes(snapshot, scene, query).proposals
    if not query.cues.windows:
        levels = [(shrink, False) for shrink, _ in levels]
    asked = {
        "levels": levels,
        "min_score": query.min_score,
        "objects": query.objects,
        "scale": query.scale,
        "angle": query.angle,
        "regions": regions,
        "camera": scene.camera and scene.camera.for_core(),
        "real_from_searched": scene.ideal and scene.ideal.warp.homography().tolist(),
        "trace": trace,
        "uncontested": uncontested,
        **query.for_core,
    }
    core = core or snapshot.engine.detect
    found = core(scene.pixels, json.dumps(asked), snapshot.parameters, proposals)
    indices, items = _records(snapshot, scene, found, given)
    detections = Detections(
        tuple(items), size=scene.size, source=scene.source, categories=snapshot.names
    )
    return Outcome(detections, indices, levels, found)


def cue_votes(snapshot: Snapshot, scene: Scene, query: Query) -> Votes:
    """What the query's cues propose, apart from those that the core runs itself."""
    return snapshot.pathways.votes(
        scene.pixels, query.cues, query.objects, query.scale, query.angle
    )


def _records(
    snapshot: Snapshot, scene: Scene, found: "_Found", query: Query
) -> tuple[list[int], list[Detection]]:
    if not (views := found["view"].tolist()):
        return [], []
    placed = Placed(snapshot, query, found, scene.origin, scene.ideal)
    transforms, boxes, corners = placed.transforms, placed.boxes, placed.corners
    places, angles, scales = local_pose(transforms, (boxes[:, :2] + boxes[:, 2:]) / 2)
    # A fixed value is reported as it was given, and not as the core's shorter floats have it.
    if query.scale and query.scale[0] == query.scale[1]:
        scales[:] = query.scale[0]
    if query.angle and query.angle[0] == query.angle[1]:
        angles[:] = math.remainder(query.angle[0], 360)
    transforms.flags.writeable = corners.flags.writeable = False
    contours, bounds = _contours(snapshot, views, placed)
    for index, own in enumerate(found["contours"]):
        if own:
            contours[index] = tuple(map(scene.to_picture, own))
            (x0, y0), (x1, y1) = (
                contours[index][0].min(0).tolist(),
                contours[index][0].max(0).tolist(),
            )
            bounds[index] = x0, y0, x1, y1
    columns = found["score"], places, angles, scales, found["viewpoint"], found["visible"]
    numbers = np.column_stack(columns).tolist()
    indices, detections = scene.owns(places).nonzero()[0][: query.max_count].tolist(), []
    for index in indices:
        row = views[index]
        score, x, y, angle, scale, azimuth, elevation, visible = numbers[index]
        detections.append(
            Detection(
                name=snapshot.name_of(row),
                view=int(snapshot.view_numbers[row]),
                score=score,
                x=x,
                y=y,
                angle=angle,
                scale=scale,
                flipped=bool(found["flipped"][index]),
                azimuth=None if math.isnan(azimuth) else azimuth % 360,
                elevation=None if math.isnan(elevation) else elevation,
                transform=transforms[index],
                corners=corners[index],
                outline=contours[index][0],
                holes=contours[index][1:],
                bbox=bounds[index],
                visible=visible,
                similarity=float(found["similarity"][index]),
                residual=float(found["residual"][index]),
                symmetry=int(found["symmetry"][index]),
                track_id=int(found["track_id"][index]) if "track_id" in found else None,
                look_alikes=tuple(
                    dict.fromkeys(map(snapshot.name_of, found["look_alikes"][index]))
                ),
                _view_size=snapshot.view_size(row),
                **placed.metric_fields(index),
            )
        )
    return indices, detections


def _contours(
    snapshot: Snapshot, rows: list[int], placed: Placed
) -> tuple[list[tuple[Floats, ...]], list[Box]]:
    """Each view's contours under its transform, and the box around them, all in one pass."""
    given = [snapshot.contours(row, bendable=placed.warp is not None) for row in rows]
    flat = [contour for contours in given for contour in contours]
    lengths = [sum(map(len, contours)) for contours in given]
    points = placed.to_picture(np.concatenate(flat), lengths)
    points.flags.writeable = False
    starts = [0, *accumulate(lengths[:-1])]
    least, most = (each.reduceat(points, starts).tolist() for each in (np.minimum, np.maximum))
    boxes = [(x0, y0, x1, y1) for (x0, y0), (x1, y1) in zip(least, most, strict=True)]
    pieces = (points[start:end] for start, end in pairwise([0, *accumulate(map(len, flat))]))
    return [tuple(islice(pieces, len(contours))) for contours in given], boxes
