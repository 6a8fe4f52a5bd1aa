"""Ideal cameras: pinholes at a real camera's place, whose pictures can be made from the real one's.

The core learns and searches only such pictures. One that faces the work plane squarely shows every
flat object on it at one scale and with no slant.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from coherency_rs import _core
from coherency_rs._base.geometry import Box, Floats, project, translation
from coherency_rs._io.pictures import Pixels
from coherency_rs.camera import Camera
from coherency_rs.errors import InputError

#: An ideal picture is at most this many times as wide and as high as the real one. Only the corners
#: of a lens that is nearly a fisheye lie further out.
_MAX_SPREAD = 3.0
#: One that faces the plane has at most this many times the pixels. Within that, its own
#: pixels lie at most so many real ones apart, or fine detail would alias.
_MAX_GROWTH, _MAX_STRIDE = 6.0, 1.7
#: It leaves out what is seen at a greater slant, in degrees, where no search would find anything.
_MAX_SLANT = 78.0
#: A pinhole camera within this many degrees of facing its plane serves as it is.
_NO_SLANT = 3.0
#: A side of the picture is followed through the lens at so many points.
_SIDE_POINTS = 17


@dataclass(frozen=True, eq=False)
class Warp:
    """Between the pixels of an ideal picture and those of the real one."""

    real: Camera
    #: (3, 3), from an ideal pixel to its ray in the real camera's frame.
    rays: Floats

    def to_real(self, points: Floats) -> Floats:
        return self.real.project(points @ self.rays[:, :2].T + self.rays[:, 2])

    def to_ideal(self, pixels: Floats) -> Floats:
        """NaN for what lies behind the ideal camera."""
        seen = self.real.unproject(pixels) @ np.linalg.inv(self.rays).T
        return seen[..., :2] / np.where(seen[..., 2:] > 0, seen[..., 2:], np.nan)

    def homography(self) -> Floats:
        """`to_real`, but for the lens."""
        return self.real.matrix @ self.rays

    def around(self, box: Box) -> Box:
        """The box of the ideal picture that holds one of the real picture."""
        return _bounds(self.to_ideal(_border(box)))

    def within(self, box: Box) -> Box:
        """The box of the real picture that holds one of the ideal picture."""
        return _bounds(self.to_real(_border(box)))


@dataclass(frozen=True, eq=False)
class Ideal:
    """An ideal camera that sees all of a window of the real one's picture."""

    #: Its `size` is that of its picture.
    camera: Camera
    #: (4, 4), a rotation.
    real_from_ideal: Floats
    warp: Warp
    #: Its pixels for each real one, in the middle of the picture.
    zoom: float = 1.0

    def picture(self, pixels: Pixels, origin: tuple[int, int] = (0, 0)) -> Pixels:
        """Made from the real picture, or from the part of it that starts at `origin`."""
        assert self.camera.size is not None
        real = shifted(self.warp.real, origin)
        return _core.resample(pixels, real.json, self.warp.rays.tolist(), self.camera.size)


@lru_cache(maxsize=16)
def shifted(camera: Camera, origin: tuple[int, int]) -> Camera:
    """The camera of the part of a picture that starts at `origin`."""
    matrix = translation(-origin[0], -origin[1]) @ camera.matrix
    return Camera(matrix, camera.distortion, camera.plane)


def needs_turning(camera: Camera) -> bool:
    """Whether a picture that faces the plane would differ enough to be worth making."""
    return camera.plane is not None and bool(
        camera.distortion.any() or abs(camera.plane[2, 2]) < math.cos(math.radians(_NO_SLANT))
    )


@lru_cache(maxsize=16)
def undistorted(camera: Camera, window: Box) -> Ideal:
    """The camera that looks the same way, with square pixels and the same detail on its axis."""
    focal = math.sqrt(camera.matrix[0, 0] * camera.matrix[1, 1])
    border = Warp(camera, np.diag([1 / focal, 1 / focal, 1])).to_ideal(_border(window))
    if np.isnan(border).any():
        raise InputError(
            "the camera's distortion cannot be undone at the picture's border; calibrate it with "
            "boards that reach into the corners"
        )
    reach = _MAX_SPREAD * np.abs(np.reshape(window, (2, 2)) - camera.matrix[:2, 2]).max(axis=0)
    return _framed(camera, np.eye(4), focal, border.clip(-reach, reach))


@lru_cache(maxsize=16)
def facing_plane(camera: Camera, window: Box, anchor: tuple[float, float]) -> Ideal | None:
    """The camera that faces the plane, and sees all of the window that is not near its horizon.

    At the pixel `anchor`, the picture's x keeps its direction and, unless the slant is steep, a
    pixel its area. None if the anchor itself, or all of the window, is near the horizon.
    """
    assert camera.plane is not None
    distance = float(camera.plane[:3, 2] @ camera.plane[:3, 3])
    z = camera.plane[:3, 2] * np.sign(distance)
    pixels = np.vstack([anchor, _border(window)])
    rays = camera.unproject(pixels)
    is_usable = rays @ z > math.cos(math.radians(_MAX_SLANT)) * np.linalg.norm(rays, axis=1)
    if not is_usable[0] or not is_usable[1:].any():
        return None
    places = camera.to_plane(pixels[is_usable, None] + [(-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5)])
    steps = places[:, 1::2] - places[:, ::2]
    x = camera.plane[:3, :2] @ steps[0, 0] / np.linalg.norm(steps[0, 0])
    turn = np.eye(4)
    turn[:3, :3] = np.column_stack([x, np.cross(z, x), z])
    # The border's rays, as tangents in the new frame. Those that are too flat are drawn in.
    turned = np.nan_to_num(rays[1:]) @ turn[:3, :3]
    lowest = np.linalg.norm(turned[:, :2], axis=1) / math.tan(math.radians(_MAX_SLANT))
    border = turned[:, :2] / np.maximum(turned[:, 2], lowest).clip(1e-9)[:, None]
    # These are the millimetres that a real pixel spans, in its two main directions.
    spans = np.linalg.svd(steps, compute_uv=False)
    usual = abs(distance) / math.sqrt(spans[0].prod())
    area = (window[2] - window[0]) * (window[3] - window[1])
    affordable = math.sqrt(_MAX_GROWTH * area / np.ptp(border, axis=0).prod())
    focal = min(max(usual, abs(distance) / (_MAX_STRIDE * spans.min())), affordable)
    return replace(_framed(camera, turn, focal, border * focal), zoom=focal / usual)


def _bounds(points: Floats) -> Box:
    (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return x0, y0, x1, y1


def _border(window: Box) -> Floats:
    x0, y0, x1, y1 = window
    corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    return np.linspace(corners, np.roll(corners, 1, axis=0), _SIDE_POINTS).reshape(-1, 2)


def _framed(real: Camera, real_from_ideal: Floats, focal: float, border: Floats) -> Ideal:
    """`border` is in pixels from the ideal camera's axis."""
    first = border.min(axis=0) + 0.5
    width, height = np.ceil(border.max(axis=0) + 0.5 - first - 1e-6).clip(1).astype(int).tolist()
    matrix = translation(*-first) @ np.diag([focal, focal, 1])
    plane = None if real.plane is None else real_from_ideal.T @ real.plane
    rays = real_from_ideal[:3, :3] @ np.linalg.inv(matrix)
    return Ideal(Camera(matrix, None, plane, (width, height)), real_from_ideal, Warp(real, rays))


@dataclass(frozen=True, eq=False)
class Chain:
    """The exact map from a view as it was given to a scene as it was given."""

    view: Warp | None
    #: (3, 3), between the ideal pictures, or the real ones where there is no warp.
    transform: Floats
    scene: Warp | None

    def __call__(self, points: Floats) -> Floats:
        points = self.view.to_ideal(points) if self.view else points
        points = project(self.transform, points.reshape(-1, 2)).reshape(points.shape)
        return self.scene.to_real(points) if self.scene else points
