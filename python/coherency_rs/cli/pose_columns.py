"""The columns that a camera adds to the table and to CSV."""

import math

import numpy as np

from coherency_rs._base.geometry import Floats
from coherency_rs.camera import Camera
from coherency_rs.detections import Detection

CSV_HEADINGS = (
    *(f"pose_{part}" for part in ("x", "y", "z", "qx", "qy", "qz", "qw")),
    *(f"plane_{part}" for part in ("x", "y", "angle")),
)


def csv_cells(found: Detection) -> list[float | None]:
    pose = found.pose
    spatial = [None] * 7 if pose is None else [*pose[:3, 3].tolist(), *quaternion(pose).tolist()]
    return [*spatial, *(found.on_plane or [None] * 3)]


def quaternion(pose: Floats) -> Floats:
    """The rotation as (x, y, z, w), with w not negative."""
    rotation, trace = pose[:3, :3], np.trace(pose[:3, :3])
    # This is 4 q q', and its largest row is the most exact.
    products = np.empty((4, 4))
    products[:3, :3] = rotation + rotation.T + (1 - trace) * np.eye(3)
    products[3] = products[:, 3] = *(rotation - rotation.T)[[2, 0, 1], [1, 2, 0]], 1 + trace
    row = products[products.diagonal().argmax()]
    return np.asarray(row / math.copysign(np.linalg.norm(row), row[3]))


def table_columns(camera: Camera | None) -> dict[str, int]:
    """Each heading, with its width."""
    if camera is None:
        return {}
    if camera.plane is not None:
        return {"plane x": 8, "plane y": 8, "plane angle": 7}
    return {"x mm": 7, "y mm": 7, "z mm": 7, "tilt": 5}


def table_cells(camera: Camera | None, found: Detection) -> list[str]:
    """The tilt is the angle between the object's z axis and the camera's."""
    if found.on_plane is not None:
        return [f"{value:z.2f}" for value in found.on_plane]
    if camera is None or camera.plane is not None or found.pose is None:
        return [""] * len(table_columns(camera))
    tilt = math.degrees(math.acos(np.clip(found.pose[2, 2], -1, 1)))
    return [f"{value:z.1f}" for value in (*found.pose[:3, 3], tilt)]
