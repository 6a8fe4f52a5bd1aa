"""Flat things as a calibrated camera sees them, for examples, tests and benchmarks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coherency_rs._base.geometry import Floats, box_corners, box_slices
from coherency_rs.camera import Camera

#: Each pixel is the mean of this many samples along each side.
_OVERSAMPLING = 3


@dataclass(frozen=True, eq=False)
class Sheet:
    """A flat thing. Its origin is its picture's centre, with x right and y down."""

    #: RGBA.
    picture: NDArray[np.uint8]
    mm_per_pixel: float
    #: (4, 4) `camera_from_object`.
    pose: Floats


def rigid(turn: ArrayLike = (0, 0, 0), shift: ArrayLike = (0, 0, 0)) -> Floats:
    """The pose that rotates by a rotation vector in degrees, and then shifts."""
    vector, pose = np.radians(turn), np.eye(4)
    cross, angle = np.cross(np.eye(3), vector), np.linalg.norm(vector) / np.pi
    pose[:3, :3] += np.sinc(angle) * cross + np.sinc(angle / 2) ** 2 / 2 * cross @ cross
    pose[:3, 3] = shift
    return pose


def lying(camera: Camera, x: float, y: float, angle: float) -> Floats:
    """The pose of a thing that lies at (x, y, angle) on the camera's plane."""
    assert camera.plane is not None
    return camera.plane @ rigid((0, 0, angle), (x, y, 0))


def chessboard(counts: tuple[int, int], pixels: int = 40) -> NDArray[np.uint8]:
    """A board with so many inner corners and pixels to a square, in a white margin."""
    dark = np.pad(np.indices(np.add(counts, 1).tolist()).sum(axis=0).T % 2 == 0, 1)
    squares = np.where(dark[..., None], (25, 25, 25, 255), (235, 235, 235, 255)).astype(np.uint8)
    return squares.repeat(pixels, axis=0).repeat(pixels, axis=1)


def held_poses(camera: Camera, length: float, count: int) -> list[Floats]:
    """Poses of a board of this length for a calibration: round the frame, and tilted every way."""
    assert camera.size is not None
    depth, poses = 2.1 * length * camera.matrix[0, 0] / camera.size[0], []
    for step, around in enumerate(np.linspace(0, 2 * np.pi, count, endpoint=False).tolist()):
        outward = np.array([np.cos(around), np.sin(around)])
        pixel = camera.size * (0.5 + (0.36 * outward).clip(-0.27, 0.27) * (step % 4 != 2))
        tilt = 30 * np.cos(3 * around), 30 * np.sin(3 * around), 8 * (step % 3 - 1)
        poses.append(rigid(tilt, camera.unproject(pixel) * depth))
    return poses


def photograph(
    camera: Camera,
    sheets: Iterable[Sheet],
    ground: ArrayLike = (205, 200, 190),
    noise: float = 2.0,
    seed: int = 0,
) -> NDArray[np.uint8]:
    """Later sheets cover earlier ones. `ground` is a colour or a picture, and `noise` in levels."""
    assert camera.size is not None
    levels = np.broadcast_to(ground, (*camera.size[::-1], 3)).astype(np.float32)
    for sheet in sheets:
        _paint(camera, sheet, levels)
    levels += noise * np.random.default_rng(seed).standard_normal(levels.shape, np.float32)
    return levels.round().clip(0, 255).astype(np.uint8)


def _paint(camera: Camera, sheet: Sheet, levels: NDArray[np.float32]) -> None:
    sides = np.array(sheet.picture.shape[1::-1])
    corners = box_corners(np.hstack([-sides, sides]) / 2 * sheet.mm_per_pixel)
    rim = np.linspace(corners, np.roll(corners, 1, axis=0), 9).reshape(-1, 2)
    seen = camera.project(rim @ sheet.pose[:3, :2].T + sheet.pose[:3, 3])
    window = box_slices((*seen.min(axis=0) - 2, *seen.max(axis=0) + 2), levels.shape)
    if min(levels[window].shape) < 2:
        return
    rays = _rays(Camera(camera.matrix, camera.distortion, size=camera.size))[window]
    on_sheet = rays @ np.linalg.inv(sheet.pose[:3, [0, 1, 3]]).T
    places = on_sheet[..., :2] / on_sheet[..., 2:] / sheet.mm_per_pixel + (sides - 1) / 2
    down, across = np.gradient(places, axis=(0, 1))
    # An empty rim of two pixels stands for all that lies beyond the sheet.
    colours = np.pad(sheet.picture.astype(np.float32), ((2, 2), (2, 2), (0, 0)))
    colours[..., :3] *= colours[..., 3:] / 255
    offsets = (np.arange(_OVERSAMPLING) + 0.5) / _OVERSAMPLING - 0.5
    mean = sum(_read(colours, places + 2 + x * across + y * down) for x in offsets for y in offsets)
    mean = np.asarray(mean) / _OVERSAMPLING**2
    levels[window] = mean[..., :3] + levels[window] * (1 - mean[..., 3:] / 255)


def _read(colours: NDArray[np.float32], places: Floats) -> NDArray[np.float32]:
    """Bilinear samples."""
    height, width = colours.shape[:2]
    places = places.clip(0, (width - 2, height - 2))
    whole, part = places.astype(int), (places % 1).astype(np.float32)
    first, flat = whole[..., 1] * width + whole[..., 0], colours.reshape(-1, 4)
    a, b, c, d = (flat.take(first + step, axis=0) for step in (0, 1, width, width + 1))
    top, bottom = a + (b - a) * part[..., :1], c + (d - c) * part[..., :1]
    return np.asarray(top + (bottom - top) * part[..., 1:])


@lru_cache(maxsize=4)
def _rays(camera: Camera) -> Floats:
    assert camera.size is not None
    return camera.unproject(np.indices(camera.size).T)
