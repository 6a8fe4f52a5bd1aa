"""Calibrating a camera from pictures of a chessboard or a ChArUco board."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from coherency_rs import _core
from coherency_rs._base import checks
from coherency_rs._base.geometry import Floats
from coherency_rs._base.threads import map_ahead
from coherency_rs._io.folders import is_folder, list_files
from coherency_rs._io.pictures import Picture, StrPath, is_picture, path_of, read_pixels
from coherency_rs._metric.boards import Board, Corners, opencv
from coherency_rs._metric.lens_fit import MIN_PICTURES, fit_camera, fit_pose, plane_of
from coherency_rs.camera import Camera, as_camera, check_size
from coherency_rs.errors import FileError, InputError, memory_errors

#: A picture is poor if its error is this many times the median, and over this many pixels.
_POOR, _MIN_POOR = 3.0, 0.3
#: Over this share of a square, corners are wrongly numbered or the camera is another one.
_MAX_ERROR = 0.1
#: The ninths of the frame, row by row.
_PARTS = (
    "top left",
    "top",
    "top right",
    "left",
    "centre",
    "right",
    "bottom left",
    "bottom",
    "bottom right",
)
#: A place is covered if a corner lay within this share of the picture's diagonal, and a ninth if
#: this share of its places is.
_NEAR, _COVERED = 0.06, 0.6
_PLACES_ACROSS = 30


@dataclass(frozen=True, eq=False)
class BoardPicture:
    """What came of one picture of the board."""

    #: Its path, or its place among the pictures.
    name: str
    #: Why it was left out; None if it was used.
    fault: str | None = None
    #: The RMS distance of its corners from where the camera puts them, in pixels.
    error: float = math.nan
    #: (n, 2) pixels.
    corners: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False)


class Calibration(Camera):
    """A camera, with how well it was measured."""

    #: In the order given, and last the picture of the plane, unless it is one of them.
    pictures: tuple[BoardPicture, ...] = ()
    #: The one among them that gave the plane.
    plane_picture: BoardPicture | None = None
    #: The standard deviation of the focal length, in pixels.
    focal_error: float = math.nan

    @property
    def error(self) -> float:
        """The RMS reprojection error in pixels, over all corners of the pictures that were used."""
        squares = [each.error**2 for each in self._used() for _ in each.corners]
        return math.sqrt(sum(squares) / len(squares)) if squares else math.nan

    @property
    def uncovered(self) -> tuple[str, ...]:
        """The ninths of the frame, such as "top left", that the boards mostly missed."""
        third = _PLACES_ACROSS // 3
        shares = self._coverage().reshape(3, third, 3, third).mean(axis=(1, 3)).ravel()
        return tuple(np.array(_PARTS)[shares < _COVERED].tolist())

    @memory_errors()
    def draw(self, image: Picture | None = None) -> Image.Image:
        """The plane's axes on a picture, or without one every corner used and what none is near."""
        from coherency_rs._draw.boards import draw_coverage, draw_plane

        if image is not None:
            return draw_plane(image, self)
        assert self.size is not None
        return draw_coverage(self.size, [each.corners for each in self._used()], self._coverage())

    def _used(self) -> list[BoardPicture]:
        return [each for each in self.pictures if each.fault is None]

    def _coverage(self) -> Any:
        """Whether each place of a grid over the frame has a corner near it."""
        size = np.array(self.size)
        places = (np.indices((_PLACES_ACROSS,) * 2).T + 0.5) / _PLACES_ACROSS * size
        covered = np.zeros(places.shape[:2], bool)
        for each in self._used():
            distances = np.linalg.norm(places[:, :, None] - each.corners, axis=3)
            covered |= distances.min(axis=2) < _NEAR * np.linalg.norm(size)
        return covered


@memory_errors()
def calibrate(
    pictures: Picture | Iterable[Picture],
    board: tuple[int, int],
    square: float,
    plane: Picture | None = None,
    *,
    marker: float | None = None,
    dictionary: str | int | None = None,
    lift: float = 0.0,
    coefficients: int | None = None,
    camera: Camera | StrPath | None = None,
    progress: Callable[[int], object] | None = None,
) -> Calibration:
    """Measure a camera from pictures of a board. Each that is left out gives a warning.

    Args:
        pictures: Pictures or folders of them: ten or more, with the board tilted and all over the
            frame.
        board: The numbers of inner corners along the board's two sides.
        square: The side of a square, in millimetres.
        plane: A picture of the board lying on the work plane. The plane's origin is the board's
            corner nearest the top left, x runs along its first side, and z away from the camera.
        marker: For a ChArUco board, the side of a marker in millimetres.
        dictionary: For a ChArUco board, OpenCV's name of its markers, such as "5X5_100".
        lift: Millimetres by which the parts' top faces lie above the board's face.
        coefficients: How many the lens has: 4, 5, 8, 12 or 14. A wide lens needs 8.
        camera: A camera whose lens is known already. Only its plane is measured.
        progress: Gets the number of pictures searched so far.
    """
    opencv()
    pattern, lift = Board.of(board, square, marker, dictionary), checks.number(lift, "lift")
    known = None if camera is None else as_camera(camera, "camera")
    if plane is None and (lift or known):
        raise InputError(f"{'lift' if lift else 'camera'} needs a picture of the plane")
    survey = _Survey(pattern, _named(pictures, plane), progress)
    sizes, seen, reports, plane_name = survey.sizes, survey.corners, survey.reports, survey.plane
    if plane_name and plane_name not in seen:
        raise InputError(f"{plane_name}: {reports[plane_name].fault}, so there is no plane")
    needed = 1 if known else MIN_PICTURES
    if len(seen) < needed:
        raise InputError(_too_few(pattern, len(seen), len(reports)))
    size = known.size if known and known.size else Counter(sizes.values()).most_common(1)[0][0]
    for name, own in sizes.items():
        check_size(own, size, name)
    used = dict(seen)
    while True:
        lens, doubt = (
            (known, math.nan)
            if known
            else fit_camera(pattern, [*used.values()], size, coefficients)
        )
        fits = {name: fit_pose(lens, pattern, corners) for name, corners in seen.items()}
        poor = _poor({name: fits[name][1] for name in used})
        if not poor or len(used) - len(poor) < needed:
            break
        used = {name: corners for name, corners in used.items() if name not in poor}
    for name, corners in seen.items():
        fault = (
            None if name in used else "its corners fit poorly; is it blurred, or the board bent?"
        )
        reports[name] = BoardPicture(name, fault, fits[name][1], corners.pixels)
        if name == plane_name or name in used:
            _check_fit(reports[name], corners)
    frame = plane_of(lens, pattern, fits[plane_name][0], lift) if plane_name else None
    result = Calibration(lens.matrix, lens.distortion, frame, size)
    vars(result).update(
        pictures=tuple(reports.values()),
        plane_picture=reports.get(plane_name or ""),
        focal_error=doubt,
    )
    for each in result.pictures:
        if each.fault:
            warnings.warn(f"{each.name} was left out: {each.fault}", stacklevel=3)
    return result


def _named(pictures: Any, plane: Picture | None) -> Iterator[tuple[str, Picture, bool]]:
    """Each picture once, with its name, and whether it shows the plane."""
    plane_path, real_paths = path_of(plane), set()
    wanted = plane_path and os.path.realpath(plane_path)
    several = isinstance(pictures, Iterable) and not is_picture(pictures)
    for number, picture in enumerate(pictures if several else [pictures]):
        if (path := path_of(picture)) is None:
            # A camera's driver may write its next frame over this one.
            name = f"picture {number}"
            yield name, read_pixels(picture, name).copy(), False
            continue
        for file in list_files(Path(path)) if is_folder(path) else [Path(path)]:
            if (real := os.path.realpath(file)) not in real_paths:
                real_paths.add(real)
                yield str(file), file, real == wanted
    if plane is not None and wanted not in real_paths:
        yield plane_path or "the picture of the plane", plane, True


class _Survey:
    """What the pictures show of a board, by their names."""

    def __init__(
        self,
        board: Board,
        pictures: Iterable[tuple[str, Picture, bool]],
        progress: Callable[[int], object] | None,
    ) -> None:
        self._board = board
        self.reports: dict[str, BoardPicture] = {}
        self.corners: dict[str, Corners] = {}
        self.sizes: dict[str, tuple[int, int]] = {}
        self.plane: str | None = None
        threads = _core.threads()
        with closing(map_ahead(self._search, pictures, workers=threads, ahead=threads)) as results:
            for count, (name, is_plane, result) in enumerate(results, 1):
                self.plane = name if is_plane else self.plane
                self.reports[name] = BoardPicture(name, result if isinstance(result, str) else None)
                if not isinstance(result, str):
                    self.sizes[name], self.corners[name] = result
                if progress:
                    progress(count)

    def _search(
        self, named: tuple[str, Picture, bool]
    ) -> tuple[str, bool, tuple[tuple[int, int], Corners] | str]:
        """The picture's size and its corners, or why it has none."""
        name, picture, is_plane = named
        try:
            pixels = read_pixels(picture, name)
        except (FileError, InputError) as error:
            if is_plane or not os.path.lexists(name):
                raise
            return name, is_plane, str(error).removeprefix(f"{name}: ")
        size, corners = (pixels.shape[1], pixels.shape[0]), self._board.find(pixels)
        return name, is_plane, (size, corners) if corners else "no board was found"


def _too_few(board: Board, found: int, given: int) -> str:
    columns, rows = board.counts
    advice = (
        f"{MIN_PICTURES} are needed, and ten or more are better"
        if found or not given
        else f"a board with {columns} x {rows} inner corners has {columns + 1} x {rows + 1} squares"
        + ("" if board.marker is None else ", and the dictionary must be its markers'")
    )
    return f"the board was found in {found} of {given} pictures; {advice}"


def _poor(errors: dict[str, float]) -> set[str]:
    """A very poor picture spoils the fit to others, so those far less poor wait for the next."""
    limit = max(_POOR * float(np.median([*errors.values()])), _MIN_POOR, max(errors.values()) / 2)
    return {name for name, error in errors.items() if error >= limit}


def _check_fit(picture: BoardPicture, seen: Corners) -> None:
    square = np.linalg.norm(np.ptp(seen.pixels, axis=0)) / np.linalg.norm(np.ptp(seen.grid, axis=0))
    if picture.error > _MAX_ERROR * square:
        raise InputError(
            f"{picture.name}: its corners lie {picture.error:.1f} pixels from where the camera "
            "puts them; is the board flat, and is every picture from one camera at one zoom?"
        )
