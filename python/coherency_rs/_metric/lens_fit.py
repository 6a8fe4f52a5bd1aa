"""Fitting a camera to the corners of boards (Zhang, 2000, as OpenCV has it), and a board's pose."""

from collections.abc import Sequence

import numpy as np

from coherency_rs._base.geometry import Floats, box_corners
from coherency_rs._metric.boards import Board, Corners, opencv
from coherency_rs.camera import Camera
from coherency_rs.errors import InputError

MIN_PICTURES = 3
#: More pictures only take longer, so the lens is fitted to this many, spread evenly among them.
_MAX_FITTED = 60
#: Boards that all face one way leave the focal length free. Two must differ by this many degrees,
_MIN_SPREAD = 8.0
#: and the focal length's standard deviation must be less than this share of it.
_MAX_DOUBT = 0.05
_TILT_MORE = "tilt the board by 20 to 45 degrees, to a different side in each picture"


def fit_camera(
    board: Board, seen: Sequence[Corners], size: tuple[int, int], coefficients: int | None
) -> tuple[Camera, float]:
    """The camera, and the standard deviation of its focal length in pixels.

    By default the lens has five coefficients, unless k3 makes it fold within the picture, as it
    can where no board has been.
    """
    cv2 = opencv()
    rational, prism = cv2.CALIB_RATIONAL_MODEL, cv2.CALIB_THIN_PRISM_MODEL
    flags = {4: cv2.CALIB_FIX_K3, 5: 0, 8: rational, 12: rational | prism}
    flags[14] = flags[12] | cv2.CALIB_TILTED_MODEL
    if (count := coefficients or 5) not in flags:
        raise InputError(f"coefficients must be 4, 5, 8, 12 or 14, not {coefficients!r}")
    chosen = seen[:: -(-len(seen) // _MAX_FITTED)]
    points = [board.points(each.grid).astype(np.float32) for each in chosen]
    pixels = [each.pixels.astype(np.float32) for each in chosen]
    try:
        _, matrix, lens, turns, _, doubts, *_ = cv2.calibrateCameraExtended(
            points, pixels, size, None, None, flags=flags[count]
        )
        camera = Camera(matrix, lens.ravel()[: max(count, 5)], size=size)
    except (cv2.error, InputError) as error:
        raise InputError(f"no camera fits these pictures; {_TILT_MORE}") from error
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    spread = np.degrees(np.arccos(min(np.abs(normals @ normals.T).min(), 1)))
    if spread < _MIN_SPREAD or not (doubt := doubts.ravel()[0]) < _MAX_DOUBT * matrix[0, 0]:
        raise InputError(f"these pictures do not fix the focal length; {_TILT_MORE}")
    if coefficients is None and _folds(camera):
        simpler = fit_camera(board, seen, size, 4)
        if not _folds(simpler[0]):
            return simpler
    return camera, float(doubt)


def _folds(camera: Camera) -> bool:
    """Beyond a fold, our model of the lens parts from OpenCV's."""
    assert camera.size is not None
    corners = box_corners(np.array([0.0, 0, *camera.size]))
    rays, still = camera.unproject(corners), np.zeros(3)
    seen, _ = opencv().projectPoints(rays, still, still, camera.matrix, camera.distortion)
    return not np.allclose(seen.reshape(-1, 2), corners, atol=0.01)


def fit_pose(camera: Camera, board: Board, seen: Corners) -> tuple[Floats, float]:
    """`camera_from_board`, and the RMS reprojection error in pixels."""
    cv2, points, pose = opencv(), board.points(seen.grid), np.eye(4)
    # OpenCV ignores skew, so it is given the rays. Its tolerances expect the scale of pixels.
    focal = camera.matrix[0, 0]
    rays = np.nan_to_num(camera.unproject(seen.pixels)[:, :2] * focal)
    _, turn, shift = cv2.solvePnP(points, rays, np.diag([focal, focal, 1]), None)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(turn)[0], shift.ravel()
    misses = camera.project(points @ pose[:3, :3].T + pose[:3, 3]) - seen.pixels
    return pose, float(np.nan_to_num(np.sqrt((misses**2).sum(axis=1).mean()), nan=np.inf))


def plane_of(camera: Camera, board: Board, pose: Floats, lift: float) -> Floats:
    """The frame whose origin is the board's corner nearest the picture's top left.

    Its x runs into the board along the first of its sides, and its z away from the camera.
    """
    ends = box_corners(np.array([1.0, 1, *board.counts]) - 1)
    corners = board.points(ends) @ pose[:3, :3].T + pose[:3, 3]
    first = int(np.nanargmin(np.linalg.norm(camera.project(corners), axis=1)))
    origin, z = corners[first], pose[:3, 2] * np.sign(pose[:3, 2] @ pose[:3, 3])
    x, other = corners[first ^ 1] - origin, corners[3 - first] - origin
    # Either side of a square board is its first, and then y can run into the board too.
    if board.counts[0] == board.counts[1] and np.cross(z, x) @ other < 0:
        x = other
    x, plane = x / np.linalg.norm(x), np.eye(4)
    plane[:3] = np.column_stack([x, np.cross(z, x), z, origin - lift * z])
    return plane
