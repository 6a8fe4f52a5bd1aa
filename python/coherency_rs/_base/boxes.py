"""Finding the boxes that touch a box, in a time that does not grow with the others."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import product

from coherency_rs._base.geometry import Box

#: No picture is larger, so a box is cut off here.
_FAR = 2.0**30


class Boxes:
    """Boxes, numbered as they are added, in a grid for each octave of size."""

    def __init__(self, boxes: Iterable[Box] = ()) -> None:
        self._boxes: list[Box] = []
        self._grids: dict[int, dict[tuple[int, int], list[int]]] = defaultdict(dict)
        for box in boxes:
            self.add(box)

    def add(self, box: Box) -> None:
        if _is_sound(box):
            side = 2 ** math.frexp(max(1.0, min(max(box[2] - box[0], box[3] - box[1]), _FAR)))[1]
            for cell in product(*_spans(box, side)):
                self._grids[side].setdefault(cell, []).append(len(self._boxes))
        self._boxes.append(box)

    def touching(self, box: Box) -> list[int]:
        """The numbers, in order, of those that share a point with `box`."""
        near: set[int] = set()
        for side, grid in self._grids.items() if _is_sound(box) else ():
            columns, rows = _spans(box, side)
            is_small = len(columns) * len(rows) < len(grid)
            for cell in product(columns, rows) if is_small else grid:
                near.update(grid.get(cell, ()))
        return sorted(number for number in near if _touch(box, self._boxes[number]))


def around(x: float, y: float, reach: float) -> Box:
    return x - reach, y - reach, x + reach, y + reach


def _is_sound(box: Box) -> bool:
    """False with a NaN, too."""
    return box[0] <= box[2] and box[1] <= box[3]


def _touch(a: Box, b: Box) -> bool:
    return a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]


def _spans(box: Box, side: int) -> tuple[range, range]:
    x0, y0, x1, y1 = (int(min(max(edge, -_FAR), _FAR) // side) for edge in box)
    return range(x0, x1 + 1), range(y0, y1 + 1)
