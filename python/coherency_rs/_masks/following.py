"""Following an object's mask through a video, while the object turns and shows new sides.

Each frame is read in a small square around the last mask, and divided much as GrabCut does. A cell's
log odds of being the object are the sum of three kinds of evidence:

- its place: the distance from the last outline, once that has been moved along with the object;
- its colour, by a histogram of the object so far and one of the present surround;
- its change, after the background's own motion is taken out. What stays as it was is background,
  if it has the texture to show a change.

The last two are calibrated on each frame, by how often each value occurs inside and outside the
last outline. The odds are then smoothed between neighbours of one colour.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs._base.geometry import Box
from coherency_rs._io.pictures import Mask
from coherency_rs._masks.shapes import regions

Plane: TypeAlias = NDArray[Any]

#: The cells along the square's side, and that side in lengths of the object.
_CELLS = 112
_SURROUND = 1.7
#: The log odds for each cell of distance from the last outline, and the cells at which that ends.
_PLACE = 0.7
_BAND = 8
#: The most log odds that colour and change may each give.
_MAX_COLOUR, _MAX_CHANGE = 2.5, 2.5
#: The bins along each channel, and the share of a frame in the object's histogram.
_BINS = 12
_MEMORY = 0.1
#: The levels that divide changes, and texture, into classes.
_CLASSES = np.array([3, 6, 12, 24])
#: The log odds that each of four neighbours of the same colour lends, and the rounds of lending.
_SMOOTHNESS = 1.6
_ROUNDS = 12
#: A frame in which the object has changed by fewer levels, on average, shows nothing to divide by.
_MIN_CHANGE = 5.0
#: An object whose pixels correlate less with the last frame's is lost.
_MIN_CORRELATION = 0.3


@dataclass(frozen=True)
class Sight:
    """The object in one frame."""

    #: The square that was read, in pixels of the frame, whose first pixel spans 0 to 1.
    square: Box
    #: The square's cells, and which of them are the object.
    colours: Plane
    mask: Mask

    @property
    def box(self) -> Box:
        """Around the object, as `square` is given."""
        x0, y0, x1, _ = self.square
        rows, columns = np.flatnonzero(self.mask.any(1)), np.flatnonzero(self.mask.any(0))
        cells = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
        left, top, right, bottom = (cells * (x1 - x0) / _CELLS + (x0, y0, x0, y0)).tolist()
        return left, top, right, bottom

    def mask_in(self, square: Box, size: tuple[int, int]) -> Mask:
        """The mask on another grid, which has this size and covers this part of the frame."""
        x0, y0, x1, _ = self.square
        extent = (np.subtract(square, (x0, y0, x0, y0)) * _CELLS / (x1 - x0)).tolist()
        picture = Image.fromarray(_blurred(self.mask.astype(np.float32)))
        moved = picture.transform(size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)
        return np.asarray(moved) > 0.5


class Follower:
    """Is given the first frame with the object's mask, and then each later frame."""

    def __init__(self, frame: Image.Image, mask: Mask) -> None:
        rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
        square = _square_around((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
        inside = _read(Image.fromarray(mask * np.uint8(255)), square) > 127
        self._frame, self.sight = frame, Sight(square, _read(frame, square), inside)
        self._colours = _histogram(_bins(self.sight.colours), inside)

    def advance(self, frame: Image.Image) -> bool:
        """Move `sight` on to this frame, unless that shows no change. False if the object is lost."""
        square = _square_around(self.sight.box)
        before, now = _read(self._frame, square), _read(frame, square)
        inside = self.sight.mask_in(square, (_CELLS, _CELLS))
        if not inside.any():
            return False
        if _distance(before, now)[inside].mean() < _MIN_CHANGE:
            return True
        known = _read(Image.new("L", frame.size, 255), square) > 127
        depth = _depth(inside)
        shift = _shift(before, now, depth > -2)
        if _correlation(_moved(before, shift), now, _moved(inside, shift)) < _MIN_CORRELATION:
            return False
        ground = _shift(before, now, known & (depth < -3))
        was_hidden, depth = _moved(inside, ground), _moved(depth, shift)
        inner, outer = depth > 1, known & (depth < -3)

        bins = _bins(now)
        colour = _log_ratio(self._colours, _histogram(bins, outer), _MAX_COLOUR)[bins]
        classes = _change_classes(_moved(before, ground), now)
        counts = [
            np.bincount(classes[side], minlength=classes.max() + 1) for side in (inner, outer)
        ]
        change = _log_ratio(*((each + 1) / (each + 1).sum() for each in counts), _MAX_CHANGE)[
            classes
        ]
        # What the object has just uncovered has changed too.
        change = np.where(was_hidden, np.minimum(change, 0), change)
        mask = _body(_smoothed(_PLACE * depth + colour + change, now) > 0, inner) & known
        if not mask.any():
            return False
        self._colours += _MEMORY * (_histogram(bins, mask) - self._colours)
        self._frame, self.sight = frame, Sight(square, now, mask)
        return True


def _square_around(box: Box) -> Box:
    x0, y0, x1, y1 = box
    x, y, half = (x0 + x1) / 2, (y0 + y1) / 2, _SURROUND * max(x1 - x0, y1 - y0) / 2
    return (
        round(x - half),
        round(y - half),
        round(x - half) + round(2 * half),
        round(y - half) + round(2 * half),
    )


def _read(frame: Image.Image, square: Box) -> Plane:
    """The square's cells, which are black beyond the frame."""
    return np.asarray(
        frame.crop(square).resize((_CELLS, _CELLS), Image.Resampling.BILINEAR), np.float32
    )


def _distance(first: Plane, second: Plane) -> Plane:
    return np.sqrt(np.square(first - second).mean(axis=2))  # type: ignore[no-any-return]


def _moved(values: Plane, shift: tuple[int, int]) -> Plane:
    """Down and to the right by `shift`, with the border continued."""
    rows, columns = ((np.arange(_CELLS) - by).clip(0, _CELLS - 1) for by in shift)
    return values[rows][:, columns]


def _neighbours(values: Plane) -> list[Plane]:
    padded = np.pad(values, [(1, 1), (1, 1), (0, 0)][: values.ndim], mode="edge")
    return [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]


def _blurred(values: Plane) -> Plane:
    return (2 * values + sum(_neighbours(values))) / 6  # type: ignore[no-any-return]


def _depth(mask: Mask) -> Plane:
    """Cells from the outline, up to `_BAND`: positive inside, and negative outside."""
    depth, inner, outer = np.where(mask, 0.5, -0.5).astype(np.float32), mask, ~mask
    for _ in range(_BAND):
        inner, outer = (
            np.logical_and.reduce([side, *_neighbours(side)]) for side in (inner, outer)
        )
        depth += inner.astype(np.float32) - outer
    return depth


def _shift(before: Plane, now: Plane, part: Mask) -> tuple[int, int]:
    """The rows and columns by which a part has moved: the least sum of squared differences."""
    spectrum = np.fft.rfft2
    weights = part.astype(np.float32)
    products = spectrum(np.square(now).sum(axis=2)) * spectrum(weights).conj() - 2 * (
        spectrum(now, axes=(0, 1)) * spectrum(before * weights[..., None], axes=(0, 1)).conj()
    ).sum(axis=2)
    steps = np.arange(-(_CELLS // 5), _CELLS // 5 + 1)
    # Of equal fits, as on a plain ground, the shortest move is taken.
    errors = np.fft.irfft2(products)[np.ix_(steps, steps)] + weights.sum() * np.hypot(
        steps[:, None], steps
    )
    row, column = divmod(int(errors.argmin()), len(steps))
    return int(steps[row]), int(steps[column])


def _correlation(first: Plane, second: Plane, part: Mask) -> float:
    """Over the part and its rim, so that a plain object correlates by its outline."""
    part = _depth(part) > -3
    a, b = (each[part] - each[part].mean() for each in (first, second))
    return float((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1))


def _bins(colours: Plane) -> NDArray[np.intp]:
    return (colours * (_BINS / 256)).astype(np.intp) @ (_BINS**2, _BINS, 1)  # type: ignore[no-any-return]


def _histogram(bins: NDArray[np.intp], part: Mask) -> Plane:
    """Shares that reach a little into the neighbouring bins."""
    shares = np.bincount(bins[part], minlength=_BINS**3).reshape((_BINS,) * 3) / max(part.sum(), 1)
    spread = np.eye(_BINS) * 0.8 + (np.eye(_BINS, k=1) + np.eye(_BINS, k=-1)) * 0.1
    for _ in range(3):
        shares = np.moveaxis(shares @ spread, 2, 0)
    return shares.ravel()


def _log_ratio(inside: Plane, outside: Plane, limit: float) -> Plane:
    """A value that neither side has shown is rather the object's: its far side is yet unseen."""
    return np.log((inside + 3e-4) / (outside + 1e-4)).clip(-limit, limit)  # type: ignore[no-any-return]


def _change_classes(before: Plane, now: Plane) -> NDArray[np.intp]:
    """Each cell's class of change and of texture. Half a cell of motion does not count as change."""
    halves = [before, *((before + side) / 2 for side in _neighbours(before))]
    change = np.minimum.reduce([_blurred(_distance(each, now)) for each in halves])
    texture = _blurred(np.maximum.reduce([_distance(side, now) for side in _neighbours(now)]))
    return np.digitize(change, _CLASSES) * (len(_CLASSES) + 1) + np.digitize(texture, _CLASSES)


def _smoothed(odds: Plane, colours: Plane) -> Plane:
    """The mean field of a Potts model, whose bonds are weak across an edge."""
    contrasts = [np.square(_distance(side, colours)) for side in _neighbours(colours)]
    typical = 2 * np.mean(contrasts) + 1
    bonds = [_SMOOTHNESS * np.exp(-contrast / typical) for contrast in contrasts]
    field = odds
    for _ in range(_ROUNDS):
        sides = _neighbours(np.tanh(field / 2))
        field = (
            field + odds + sum(bond * side for bond, side in zip(bonds, sides, strict=True))
        ) / 2
    return field


def _body(mask: Mask, inner: Mask) -> Mask:
    """The regions that hold a good part of what surely is the object, without their holes."""
    labels = regions(mask)
    shares = np.bincount(labels[inner & mask], minlength=labels.max() + 1)
    body = mask & (shares > shares.max() / 5)[labels]
    outside = regions(~np.pad(body, 1))
    return np.asarray(outside != outside[0, 0])[1:-1, 1:-1]
