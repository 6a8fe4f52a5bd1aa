"""Detections in the forms of other tools. For those tools, the first pixel spans 0 to 1."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from coherency_rs._base.extras import require
from coherency_rs._base.geometry import Floats
from coherency_rs.errors import InputError

if TYPE_CHECKING:
    from coherency_rs.detections import Detections

#: Hundredths of a pixel keep files short, and are finer than any use of a box.
_DECIMALS = 2


def coco_results(
    detections: "Detections", image_id: int | str, category_ids: Mapping[str, int] | None
) -> list[dict[str, Any]]:
    if category_ids is None:
        category_ids = numbered_categories(detections.categories)
    if missing := {found.name for found in detections} - category_ids.keys():
        raise InputError(f"there is no COCO category for {min(missing)!r}")
    boxes = _clipped_boxes(detections)
    boxes[:, 2:] -= boxes[:, :2]
    return [
        {
            "image_id": image_id,
            "category_id": category_ids[found.name],
            "score": found.score,
            "bbox": box.round(_DECIMALS).tolist(),
            "segmentation": [(found.outline + 0.5).round(_DECIMALS).ravel().tolist()],
            "area": round(_area(found.outline), _DECIMALS),
            "iscrowd": 0,
        }
        for found, box in zip(detections, boxes, strict=True)
    ]


def numbered_categories(names: tuple[str, ...]) -> dict[str, int]:
    """COCO's ids for a model's objects."""
    return {name: number for number, name in enumerate(names, 1)}


def supervision_detections(detections: "Detections") -> Any:
    supervision = require("supervision", "supervision", "to_supervision")
    return supervision.Detections(
        xyxy=_clipped_boxes(detections),
        confidence=detections.score,
        class_id=np.array([detections.categories.index(found.name) for found in detections], int),
        data={
            supervision.config.CLASS_NAME_DATA_FIELD: detections.name,
            supervision.config.ORIENTED_BOX_COORDINATES: detections.corners + 0.5,
            "angle": detections.angle,
            "scale": detections.scale,
            "azimuth": detections.azimuth,
            "visible": detections.visible,
        },
    )


def _clipped_boxes(detections: "Detections") -> Floats:
    boxes = detections.bbox + 0.5
    return boxes if detections.size is None else boxes.clip(0, detections.size * 2)


def _area(polygon: Floats) -> float:
    x, y = polygon.T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2
