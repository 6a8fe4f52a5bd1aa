"""What ties a view that is being learned to millimetres."""

import json
from typing import TYPE_CHECKING

import numpy as np

from coherency_rs.camera import Camera
from coherency_rs.views import View

if TYPE_CHECKING:
    from coherency_rs._core import _View


def placed(given: "_View", view: View) -> "_View":
    """`given` with the placement of the `view` that it was read from."""
    if view.mm_per_pixel is not None:
        return given | {"placement": json.dumps({"flat": {"mm_per_pixel": view.mm_per_pixel}})}
    if view.camera is None or view.pose is None:
        return given
    height, width = given["pixels"].shape[:2]
    view.camera.check_size((width, height), given["label"])
    shot = {"camera": Camera(view.camera.matrix).for_core(), "pose": np.asarray(view.pose).tolist()}
    return given | {"placement": json.dumps({"posed": shot})}
