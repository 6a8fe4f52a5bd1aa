"""Shapes in the forms of other tools. For those tools, the first pixel spans 0 to 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.extras import require
from coherency_rs._base.geometry import Floats, polygon_area

#: Hundredths of a pixel keep files short, and are finer than any use of a box.
_DECIMALS = 2


def clipped_boxes(boxes: Floats, size: tuple[int, int] | None) -> Floats:
    """Our (n, 4) boxes in those tools' pixels, within a picture of this width and height."""
    return boxes + 0.5 if size is None else (boxes + 0.5).clip(0, size * 2)


def coco_shape(clipped: Floats, outline: Floats, holes: Sequence[Floats]) -> dict[str, Any]:
    """The fields of a COCO annotation that say where it is."""
    box = np.concatenate([clipped[:2], clipped[2:] - clipped[:2]])
    return {
        "bbox": box.round(_DECIMALS).tolist(),
        "segmentation": [(_keyholed(outline, holes) + 0.5).round(_DECIMALS).ravel().tolist()],
        "area": round(polygon_area(outline) - sum(map(polygon_area, holes)), _DECIMALS),
        "iscrowd": 0,
    }


def numbered_categories(names: tuple[str, ...]) -> dict[str, int]:
    """COCO's ids for a model's objects."""
    return {name: number for number, name in enumerate(names, 1)}


def supervision_detections(
    clipped: Floats,
    classes: Sequence[int],
    columns: Mapping[str, NDArray[Any]],
    ids: NDArray[np.int64] | None,
) -> Any:
    """`columns` are `score`, `name`, `corners`, and whatever else its `data` is to hold."""
    supervision, data = require("supervision", "supervision", "to_supervision"), dict(columns)
    scores = data.pop("score")
    data[supervision.config.CLASS_NAME_DATA_FIELD] = data.pop("name")
    data[supervision.config.ORIENTED_BOX_COORDINATES] = data.pop("corners") + 0.5
    return supervision.Detections(
        xyxy=clipped, confidence=scores, class_id=np.array(classes, int), tracker_id=ids, data=data
    )


def _keyholed(outline: Floats, holes: Sequence[Floats]) -> Floats:
    """One polygon that leaves the holes out, as COCO adds up several.

    It goes to each hole from the outline's nearest corner, once round it, and back the same way.
    """
    detours: dict[int, list[Floats]] = {}
    for hole in holes:
        distances = np.square(outline[:, None] - hole).sum(axis=2)
        corner, start = divmod(int(distances.argmin()), len(hole))
        detours.setdefault(corner, []).extend([hole[start:], hole[: start + 1], outline[[corner]]])
    parts, done = [], 0
    for corner in sorted(detours):
        parts += [outline[done : corner + 1], *detours[corner]]
        done = corner + 1
    return np.concatenate([*parts, outline[done:]])
