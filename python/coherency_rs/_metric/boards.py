"""Finding the inner corners of a chessboard or a ChArUco board, with OpenCV."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base import checks
from coherency_rs._base.extras import require
from coherency_rs._base.geometry import Floats, box_slices
from coherency_rs._io.pictures import Pixels
from coherency_rs.errors import InputError

#: A board is sought at these lengths of the picture, since a large one takes seconds.
_SEARCHED_SIDES = (1280, 2560)
#: A corner is refined in a window that reaches this share of the way to the next, and at most this
#: many pixels. A wider one takes in other edges, and the curve that the lens gives to its own.
_REACH, _MAX_REACH = 0.3, 24
#: The picture is smoothed by this many pixels first, as sharp edges pull a corner to whole pixels.
_SMOOTHING = 1.0
#: Fewer corners of a ChArUco board say too little.
_MIN_CORNERS = 8
_MAX_CORNERS = 100


def opencv() -> ModuleType:
    return require("cv2", "calibrate", "calibration")


class Corners(NamedTuple):
    #: (n, 2): the column and the row of each on the board.
    grid: Floats
    #: (n, 2) pixels.
    pixels: Floats


@dataclass(frozen=True)
class Board:
    #: Inner corners along each side.
    counts: tuple[int, int]
    #: The sides of a square, and of a ChArUco board's marker, in millimetres.
    square: float
    marker: float | None = None
    #: OpenCV's number for the markers' dictionary.
    dictionary: int | None = None

    @classmethod
    def of(cls, board: Any, square: object, marker: object, dictionary: object) -> "Board":
        """From the arguments of `calibrate`."""
        columns, rows = checks.pair(board, "board", 3 if marker is None else 2, _MAX_CORNERS)
        if columns % 1 or rows % 1:
            raise InputError(f"board must count inner corners in whole numbers, not {board!r}")
        counts, side = (int(columns), int(rows)), checks.number(square, "square", 1e-6, 1e6)
        if marker is None and dictionary is None:
            return cls(counts, side)
        if marker is None or dictionary is None:
            raise InputError("a ChArUco board needs both marker and dictionary")
        if not 0 < (inner := checks.number(marker, "marker")) < side:
            raise InputError(f"marker must be over 0 and less than square, not {inner:g}")
        return cls(counts, side, inner, _dictionary(dictionary))

    def points(self, grid: Floats) -> Floats:
        """(n, 3) millimetres, of (n, 2) columns and rows."""
        return np.pad(grid * self.square, ((0, 0), (0, 1)))

    def find(self, pixels: Pixels) -> Corners | None:
        grey = _grey(pixels)
        found = self._chessboard(grey) if self.marker is None else self._charuco(grey)
        if found is None:
            return None
        # The margin between a corner and the markers beside it is all that is plain chessboard.
        reach = _REACH if self.marker is None else min(_REACH, (1 - self.marker / self.square) / 2)
        return Corners(found.grid, _refined(pixels, found, reach))

    def _chessboard(self, grey: NDArray[np.uint8]) -> Corners | None:
        cv2 = opencv()
        grid = np.indices(self.counts).T.reshape(-1, 2).astype(float)
        flags = (
            cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
        )
        for small in self._reduced(grey):
            # The first is the steadier under blur and glare. The second finds some that it misses.
            is_found, corners = cv2.findChessboardCornersSB(small, self.counts)
            if not is_found:
                is_found, corners = cv2.findChessboardCorners(small, self.counts, flags=flags)
            if is_found:
                return _enlarged(Corners(grid, corners.reshape(-1, 2)), small, grey)
        return None

    def _reduced(self, grey: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        """The picture at each of the searched sizes that could show the board, smallest first."""
        cv2, size = opencv(), np.array(grey.shape[::-1])
        for shrink in sorted({math.ceil(size.max() / side) for side in _SEARCHED_SIDES})[::-1]:
            if (sides := size // shrink).min() >= 4 * min(self.counts) + 4:
                yield cv2.resize(grey, sides.tolist(), interpolation=cv2.INTER_AREA)

    def _charuco(self, grey: NDArray[np.uint8]) -> Corners | None:
        """A reduced picture serves if it shows every corner."""
        for small in self._reduced(grey):
            found = self._marked_corners(small) if small.size < grey.size else None
            if found and len(found.grid) == math.prod(self.counts):
                return _enlarged(found, small, grey)
        return self._marked_corners(grey)

    def _marked_corners(self, grey: NDArray[np.uint8]) -> Corners | None:
        """Tries the board either way round, and as OpenCV drew it before and since version 4.6."""
        aruco = opencv().aruco
        markers = aruco.getPredefinedDictionary(self.dictionary)
        outlines, ids, _ = aruco.ArucoDetector(markers).detectMarkers(grey)
        if ids is None:
            return None
        found = []
        for order, is_legacy in (1, False), (1, True), (-1, False), (-1, True):
            columns, rows = self.counts[::order]
            board = aruco.CharucoBoard((columns + 1, rows + 1), self.square, self.marker, markers)
            board.setLegacyPattern(is_legacy)
            corners, numbers, *_ = aruco.CharucoDetector(board).detectBoard(
                grey, None, None, outlines, ids
            )
            if numbers is not None and len(numbers) >= _MIN_CORNERS:
                grid = np.column_stack(divmod(numbers.ravel(), columns))[:, ::-order].astype(float)
                if np.linalg.matrix_rank(grid - grid[0]) == 2:
                    found.append(Corners(grid, corners.reshape(-1, 2).astype(float)))
                    if 2 * len(grid) > columns * rows:
                        break
        return max(found, key=lambda corners: len(corners.grid), default=None)


def _dictionary(name: object) -> int:
    """From a name such as `DICT_5X5_100` or `5x5_100`, or from OpenCV's own constant."""
    known = vars(opencv().aruco)
    known = {key[5:].upper(): value for key, value in known.items() if key.startswith("DICT_")}
    if isinstance(name, Integral) and name in known.values():
        return int(name)
    if (key := str(name).upper().removeprefix("DICT_")) not in known:
        raise InputError(f"dictionary must be one of {', '.join(known)}; not {name!r}")
    return int(known[key])


def _enlarged(found: Corners, small: NDArray[np.uint8], whole: NDArray[np.uint8]) -> Corners:
    zoom = np.divide(whole.shape, small.shape)[::-1]
    return Corners(found.grid, (found.pixels + 0.5) * zoom - 0.5)


def _luma(pixels: NDArray[Any]) -> NDArray[Any]:
    cv2 = opencv()
    return pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _grey(pixels: Pixels) -> NDArray[np.uint8]:
    """Levels from 0 to 255, whatever the exposure and the bit depth."""
    levels = _luma(pixels)
    white = float(np.quantile(levels[::4, ::4], 0.999))
    return np.asarray(opencv().convertScaleAbs(levels, alpha=255 / (white or 1)))


def _refined(pixels: Pixels, found: Corners, reach: float) -> Floats:
    """Each corner where its edges meet, from a window that suits the squares around it."""
    cv2 = opencv()
    until = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 40, 1e-3)
    refined = []
    for place, pixel in zip(*found, strict=True):
        steps = np.linalg.norm(found.grid - place, axis=1)
        near = (steps > 0) & (steps <= 1.5 * steps[steps > 0].min())
        square = (np.linalg.norm(found.pixels[near] - pixel, axis=1) / steps[near]).min()
        half = int(np.clip(reach * square, 2, _MAX_REACH))
        start = pixel.clip(0, np.subtract(pixels.shape[1::-1], 1))
        # The window may move by its own reach, and the smoothing reads further still.
        margin = 2 * half + 6 * _SMOOTHING
        rows, columns = box_slices((*start - margin, *start + margin), pixels.shape)
        levels = _luma(pixels[rows, columns].astype(np.float32))
        smooth = cv2.GaussianBlur(levels * (255 / (levels.max() or 1)), (0, 0), _SMOOTHING)
        first = np.array([columns.start, rows.start])
        start = (start - first).astype(np.float32).reshape(1, 1, 2)
        refined.append(first + cv2.cornerSubPix(smooth, start, (half, half), (-1, -1), until))
    return np.array(refined, float).reshape(-1, 2)
