"""Where the core's detections lie in the picture as it was given, and in millimetres."""

import math
from typing import TYPE_CHECKING, Any

from coherency_rs._base.geometry import Floats, box_corners, project, translation
from coherency_rs._metric import poses
from coherency_rs._metric.ideal import Chain, Ideal
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot

if TYPE_CHECKING:
    from coherency_rs._core import _Found


class Placed:
    """The geometry of one or more detections, with a row for each."""

    def __init__(
        self,
        snapshot: Snapshot,
        query: Query,
        found: "_Found",
        origin: tuple[int, int],
        ideal: Ideal | None,
    ) -> None:
        """The core searched the picture of `ideal`, or else the real one from `origin` on."""
        self._camera = query.camera
        self.warp = ideal.warp if ideal else None
        self._learned = found["transform"] if ideal else translation(*origin) @ found["transform"]
        self._originals = [snapshot.original(row) for row in found["view"].tolist()]
        #: Of the views as they were given.
        self.boxes = snapshot.views["box"][found["view"]]
        if ideal or any(self._originals):
            self._follow_lenses(query.for_core.get("fit"))
        else:
            self.transforms = self._learned
            self.corners = project(self.transforms, box_corners(self.boxes))
        self._poses = ideal.real_from_ideal @ found["pose"] if ideal else found["pose"]
        self._poses.flags.writeable = False
        self._on_plane = None
        if self._camera and self._camera.plane is not None:
            centres = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2
            self._on_plane = poses.on_plane(self._camera, self._poses, self.transforms, centres)

    def _follow_lenses(self, fit: object) -> None:
        points = poses.samples(self.boxes)
        for index, original in enumerate(self._originals):
            if original:
                self.boxes[index], points[index] = original.box, original.samples
        images = project(self._learned, points)
        images = self.warp.to_real(images) if self.warp else images
        self.transforms = poses.nearest_transforms(self.boxes, images, fit)
        self.corners = images[:, poses.CORNERS]

    def to_picture(self, points: Floats, counts: list[int]) -> Floats:
        """(n, 2) points of the views as they were learned, so many of each in turn."""
        images = project(self._learned.repeat(counts, axis=0), points[:, None])[:, 0]
        return self.warp.to_real(images) if self.warp else images

    def metric_fields(self, index: int) -> dict[str, Any]:
        """The fields of a `Detection` that only a camera gives, the scene's or the view's."""
        fields: dict[str, Any] = {}
        if (original := self._originals[index]) or self.warp:
            view = original.warp if original else None
            fields["_chain"] = Chain(view, self._learned[index], self.warp)
        if self._camera:
            fields["camera"] = self._camera
            if not math.isnan(self._poses[index, 0, 0]):
                fields["pose"] = self._poses[index]
            if self._on_plane is not None and not math.isnan(self._on_plane[index, 2]):
                fields["on_plane"] = tuple(self._on_plane[index].tolist())
        return fields
