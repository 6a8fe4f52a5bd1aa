"""Following an object's mask through a video, while the object turns and shows new sides.

Each frame is read in a small square around the last mask, and divided as by GrabCut. A cell's
log odds of being the object are the sum of four kinds of evidence:

- its place: the distance from the last outline, once that has been moved along with the object;
- its colour, by a histogram of the object so far and one of the present surround;
- its change, after the background's own motion is taken out. What stays as it was is background,
  if it has the texture to show a change;
- its likeness to the background that was last seen in its place.

Colour and change are calibrated on each frame, by how often each value occurs inside and outside
the last outline. The odds are then smoothed between neighbours of one colour.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs._base.geometry import Box
from coherency_rs._io.pictures import Mask
from coherency_rs._masks.shapes import mask_box, regions

Plane: TypeAlias = NDArray[Any]

#: The cells along the square's side, and that side in lengths of the object.
_CELLS = 112
_SURROUND = 1.7
#: A large video is reduced until the first frame has no fewer than so many pixels along a cell.
_CELL_PIXELS = 2
#: The log odds for each cell of distance from the last outline, and the cells at which that ends.
_PLACE = 0.7
_BAND = 8
#: The most log odds that colour and change may each give.
_MAX_COLOUR, _MAX_CHANGE = 2.5, 2.5
#: The log odds against a cell that lies within so many levels of the remembered background.
_REMEMBERED, _SAME = 3.0, 6.0
#: A frame with less than this share of the last one's sharpness is too blurred to divide.
_MIN_SHARPNESS, _RELAXING = 0.75, 0.9
#: The bins along each channel, and the share of a frame in the object's histogram.
_BINS = 12
_MEMORY = 0.1
#: The levels that divide changes, and texture, into classes.
_CLASSES = np.array([3, 6, 12, 24])
#: The log odds that each of four neighbours of the same colour lends, and the rounds of lending.
_SMOOTHNESS = 1.6
_ROUNDS = 12
#: A frame in which the object has changed by fewer levels, on average, is passed over: each
#: division adds a little error.
_MIN_CHANGE = 4.0
#: An object whose pixels correlate less with the last frame's is lost.
_MIN_CORRELATION = 0.3
#: A product with this is several times as quick as NumPy's mean over three channels.
_MEAN = np.full(3, 1 / 3, np.float32)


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
        cells = np.array(mask_box(self.mask))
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
        box = np.array(mask_box(mask))
        self._shrink = max(1, int(_SURROUND * max(box[2:] - box[:2]) / (_CELL_PIXELS * _CELLS)))
        frame, square = frame.reduce(self._shrink), _square_around(tuple(box / self._shrink))
        inside = _read(Image.fromarray(mask * np.uint8(255)).reduce(self._shrink), square) > 127
        self._frame, self._sight = frame, Sight(square, _read(frame, square), inside)
        self._colours = _histogram(_bins(self._sight.colours), inside)
        self._sharpness = sharpness(self._sight.colours)
        #: The background as it was last seen, and transparent where it never was.
        self._ground = Image.new("RGBA", frame.size)
        self._remember((0, 0))

    @property
    def sight(self) -> Sight:
        """In the frames as they are given."""
        x0, y0, x1, y1 = (self._shrink * edge for edge in self._sight.square)
        return replace(self._sight, square=(x0, y0, x1, y1))

    def _remember(self, shift: tuple[int, int]) -> None:
        """Move the background by so many rows and columns of cells, and add what shows of it."""
        x0, y0, x1, _ = self._sight.square
        side, ground = round(x1 - x0), Image.new("RGBA", self._frame.size)
        down, across = (round(by * side / _CELLS) for by in shift)
        ground.paste(self._ground, (across, down))
        behind = Image.new("L", ground.size, 255)
        clear = Image.fromarray((_depth(self._sight.mask) < -2) * np.uint8(255))
        behind.paste(clear.resize((side, side), Image.Resampling.NEAREST), (round(x0), round(y0)))
        ground.paste(self._frame, mask=behind)
        self._ground = ground

    def advance(self, frame: Image.Image) -> bool:
        """Move `sight` on to this frame, unless it is blurred or unchanged. False if lost."""
        frame, square = frame.reduce(self._shrink), _square_around(self._sight.box)
        before, now = _read(self._frame, square), _read(frame, square)
        inside = self._sight.mask_in(square, (_CELLS, _CELLS))
        if not inside.any():
            return False
        if (sharp := sharpness(now)) < _MIN_SHARPNESS * self._sharpness:
            # The bar falls meanwhile, so a video that stays soft is followed too.
            self._sharpness *= _RELAXING
            return True
        known = _read(Image.new("L", frame.size, 255), square) > 127
        depth = _depth(inside)
        shift = _shift(before, now, depth > -2)
        if _correlation(_moved(before, shift), now, _moved(inside, shift)) < _MIN_CORRELATION:
            return False
        ground = _shift(before, now, known & (depth < -3))
        is_near = max(map(abs, shift + ground)) < _BAND
        if (
            is_near
            and _change(_moved(before, shift), now)[_moved(inside, shift)].mean() < _MIN_CHANGE
        ):
            return True
        was_hidden, depth = _moved(inside, ground), _moved(depth, shift)
        inner, outer = depth > 1, known & (depth < -3)

        bins = _bins(now)
        colour = _log_ratio(self._colours, _histogram(bins, outer), _MAX_COLOUR)[bins]
        classes = _change_classes(_moved(before, ground), now)
        change = _log_ratio(_shares(classes, inner), _shares(classes, outer), _MAX_CHANGE)[classes]
        # What the object has just uncovered has changed too.
        change = np.where(was_hidden, np.minimum(change, 0), change)
        earlier = _moved(_read(self._ground, square), ground)
        same = (earlier[..., 3] > 250) & (_change(earlier[..., :3], now) < _SAME)
        odds = _PLACE * depth + colour + change - _REMEMBERED * same
        mask = _body(_smoothed(odds, now) > 0, inner) & known
        if not mask.any():
            return False
        self._colours += _MEMORY * (_histogram(bins, mask) - self._colours)
        self._frame, self._sight = frame, Sight(square, now, mask)
        self._sharpness = sharp
        self._remember(ground)
        return True


def sharpness(colours: Plane) -> float:
    """Fine differences against coarse ones, in the worse direction: motion blurs only one."""
    grey = colours @ _MEAN

    def energy(rows: Plane, step: int) -> float:
        return float(np.square(rows[step:] - rows[:-step]).mean())

    return min(math.sqrt(energy(rows, 1) / (energy(rows, 4) + 1)) for rows in (grey, grey.T))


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
    return np.asarray(np.sqrt(np.square(first - second) @ _MEAN))


def _moved(values: Plane, shift: tuple[int, int]) -> Plane:
    """Down and to the right by `shift`, with the border continued."""
    rows, columns = ((np.arange(_CELLS) - by).clip(0, _CELLS - 1) for by in shift)
    return np.asarray(values.take(rows, axis=0).take(columns, axis=1))


def _neighbours(values: Plane) -> list[Plane]:
    """Above, below, left and right, with the border continued."""
    tall = np.concatenate([values[:1], values, values[-1:]])
    wide = np.concatenate([values[:, :1], values, values[:, -1:]], axis=1)
    return [tall[:-2], tall[2:], wide[:, :-2], wide[:, 2:]]


def _blurred(values: Plane) -> Plane:
    return np.asarray((2 * values + sum(_neighbours(values))) / 6)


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
    products = spectrum(np.square(now) @ (3 * _MEAN)) * spectrum(weights).conj() - 2 * (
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
    return np.asarray((colours * (_BINS / 256)).astype(np.intp) @ (_BINS**2, _BINS, 1))


def _histogram(bins: NDArray[np.intp], part: Mask) -> Plane:
    """Shares that reach a little into the neighbouring bins."""
    shares = np.bincount(bins[part], minlength=_BINS**3).reshape((_BINS,) * 3) / max(part.sum(), 1)
    spread = np.eye(_BINS) * 0.8 + (np.eye(_BINS, k=1) + np.eye(_BINS, k=-1)) * 0.1
    for _ in range(3):
        shares = np.moveaxis(shares @ spread, 2, 0)
    return shares.ravel()


def _shares(classes: NDArray[np.intp], part: Mask) -> Plane:
    counts = np.bincount(classes[part], minlength=classes.max() + 1) + 1
    return np.asarray(counts / counts.sum())


def _log_ratio(inside: Plane, outside: Plane, limit: float) -> Plane:
    """A value that neither side has shown is rather the object's: its far side is yet unseen."""
    return np.asarray(np.log((inside + 3e-4) / (outside + 1e-4)).clip(-limit, limit))


def _change(before: Plane, now: Plane) -> Plane:
    """In levels. Half a cell of motion does not count."""
    halves = [before, *((before + side) / 2 for side in _neighbours(before))]
    return np.asarray(np.minimum.reduce([_blurred(_distance(each, now)) for each in halves]))


def _change_classes(before: Plane, now: Plane) -> NDArray[np.intp]:
    """Each cell's class of change and of texture."""
    change = _change(before, now)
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
