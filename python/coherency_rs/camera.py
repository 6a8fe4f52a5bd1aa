"""A calibrated camera, by OpenCV's conventions: x runs right, y down and z forward."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coherency_rs import _core
from coherency_rs._base import checks
from coherency_rs._base.geometry import Floats
from coherency_rs._base.threads import cached_property
from coherency_rs._io.pictures import StrPath
from coherency_rs._io.writing import write_file
from coherency_rs.errors import InputError

#: How many coefficients OpenCV's models of a lens have.
_COEFFICIENTS = (4, 5, 8, 12, 14)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Camera:
    """A pinhole camera with OpenCV's model of the lens, and perhaps a work plane.

    Args:
        matrix: 3 x 3, `[[fx, skew, cx], [0, fy, cy], [0, 0, 1]]`, in pixels.
        distortion: 4, 5, 8, 12 or 14 coefficients in OpenCV's order: k1, k2, p1, p2, k3 and so on.
        plane: 4 x 4 `camera_from_plane`, in millimetres. The plane is z = 0 of its frame.
        size: The width and height that it was calibrated at. Other pictures are then refused.
    """

    matrix: Floats
    #: Five zeros for a lens without distortion.
    distortion: Floats
    plane: Floats | None
    size: tuple[int, int] | None

    def __init__(
        self,
        matrix: ArrayLike,
        distortion: ArrayLike | None = None,
        plane: ArrayLike | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        vars(self).update(
            matrix=_matrix(matrix),
            distortion=_distortion(distortion),
            plane=None if plane is None else _plane(plane),
            size=None if size is None else _size(size),
        )

    @staticmethod
    def load(path: StrPath) -> "Camera":
        """Read OpenCV's YAML, XML or JSON calibration file, or ROS's YAML."""
        from coherency_rs._io import camera_files

        entries = camera_files.read(Path(path))
        try:
            return Camera(*entries)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: StrPath, *, ros: bool = False) -> None:
        """Write OpenCV's file: XML or JSON if the path ends so, and else YAML. Or write ROS's."""
        write_file(Path(path), self.text(Path(path).suffix, ros=ros).encode(), "the camera")

    def text(self, suffix: str = ".yaml", *, ros: bool = False) -> str:
        """What `save` writes to a file with this suffix."""
        from coherency_rs._io.camera_files import Entries, opencv_text, ros_text

        entries = Entries(self.matrix, self.distortion, self.plane, self.size)
        return ros_text(entries) if ros else opencv_text(entries, suffix)

    def with_plane(self, plane: ArrayLike | None) -> "Camera":
        """The same lens with another plane, or with none."""
        return Camera(self.matrix, self.distortion, plane, self.size)

    def project(self, points: ArrayLike) -> Floats:
        """The pixels at which (..., 3) points of the camera's frame show; NaN behind the camera."""
        given = checks.points(points, "points", 3)
        return _core.project(self.json, given.reshape(-1, 3)).reshape(*given.shape[:-1], 2)

    def unproject(self, pixels: ArrayLike) -> Floats:
        """The points with z = 1 that show at (..., 2) pixels."""
        given = checks.points(pixels, "pixels", 2)
        return _core.unproject(self.json, given.reshape(-1, 2)).reshape(*given.shape[:-1], 3)

    def to_plane(self, pixels: ArrayLike) -> Floats:
        """The millimetres on the plane that show at (..., 2) pixels; NaN beyond its horizon."""
        if self.plane is None:
            raise InputError("the camera has no plane; calibrate it with a board that lies on one")
        rotation, translation = self.plane[:3, :3], self.plane[:3, 3]
        rays, eye = self.unproject(pixels) @ rotation, -translation @ rotation
        heights = np.where(rays[..., 2:] * eye[2] < 0, rays[..., 2:], np.nan)
        return np.asarray(eye[:2] - rays[..., :2] * eye[2] / heights)

    def check_size(self, size: tuple[int, int], label: str) -> None:
        """Refuse a picture of another width and height than the calibration's."""
        check_size(size, self.size or size, label)

    def for_core(self) -> dict[str, Any]:
        """As plain values, which `geometry/camera.rs` reads."""
        return {
            "matrix": self.matrix.tolist(),
            "distortion": self.distortion.tolist() + [0.0] * (14 - len(self.distortion)),
            "plane": None if self.plane is None else self.plane.tolist(),
        }

    @cached_property
    def json(self) -> str:
        return json.dumps(self.for_core())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Camera):
            return NotImplemented
        return (self.json, self.size) == (other.json, other.size)

    def __hash__(self) -> int:
        return hash((self.json, self.size))

    def __repr__(self) -> str:
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        parts = [f"fx={fx:.1f}, fy={fy:.1f}, cx={cx:.1f}, cy={cy:.1f}"]
        if self.distortion.any():
            parts.append(f"k1={self.distortion[0]:.3g}")
        if self.size:
            parts.append(f"size={self.size}")
        if self.plane is not None:
            parts.append(f"{abs(self.plane[:3, 2] @ self.plane[:3, 3]):.1f} mm from its plane")
        return f"{type(self).__name__}({', '.join(parts)})"


def check_size(size: tuple[int, int], calibrated: tuple[int, int], label: str) -> None:
    if size != calibrated:
        turned = "; it is turned, perhaps by EXIF orientation" * (size[::-1] == calibrated)
        raise InputError(
            f"{label}: its size is {size[0]} x {size[1]} pixels, but the camera is calibrated at "
            f"{calibrated[0]} x {calibrated[1]}{turned}"
        )


def as_camera(camera: object, name: str) -> Camera:
    """A camera, or the one in a calibration file."""
    if isinstance(camera, str | os.PathLike):
        return Camera.load(camera)
    if not isinstance(camera, Camera):
        raise InputError(f"{name} must be a Camera or a calibration file's path, not {camera!r}")
    return camera


def _matrix(value: ArrayLike) -> Floats:
    matrix = checks.array(value, "matrix", (3, 3))
    if min(matrix[0, 0], matrix[1, 1]) <= 0 or matrix[1, 0] or (matrix[2] != (0, 0, 1)).any():
        hint = "; this one seems transposed" if matrix[2, :2].any() else ""
        raise InputError(
            f"matrix must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]] with fx and fy over 0{hint}"
        )
    return matrix


def _distortion(value: ArrayLike | None) -> Floats:
    given = checks.array(() if value is None else value, "distortion").ravel()
    if given.size and given.size not in _COEFFICIENTS:
        raise InputError(f"distortion must be 4, 5, 8, 12 or 14 coefficients, not {given.size}")
    return given if given.size else checks.array(np.zeros(5), "distortion")


def _plane(value: ArrayLike) -> Floats:
    plane = checks.pose(value, "plane")
    if abs(plane[:3, 2] @ plane[:3, 3]) < 1e-6:
        raise InputError("plane must not pass through the camera; it is camera_from_plane")
    return plane


def _size(value: object) -> tuple[int, int]:
    sides = checks.array(value, "size").ravel()
    if len(sides) != 2 or sides.min() < 1 or (sides % 1).any():
        raise InputError(f"size must be a width and a height in whole pixels, not {value!r}")
    return int(sides[0]), int(sides[1])
