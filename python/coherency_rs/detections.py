"""What a search returns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from coherency_rs.geometry import Box, Floats


@dataclass(frozen=True, kw_only=True, eq=False, repr=False, slots=True)
class Detection:
    """One instance of an object. Places are scene pixels, with the first one's centre at (0, 0)."""

    name: str
    #: Which of the object's views fits best, counted in the order added.
    view: int = 0
    #: From 0 to 1, comparable between objects and scenes.
    score: float
    #: Where the centre of the view's mask box lies.
    x: float
    y: float
    #: Degrees counter-clockwise on the screen, from -180 to 180.
    angle: float
    #: Scene pixels per pixel of the view as it was given.
    scale: float
    #: Degrees, interpolated between views; None where the views carry none.
    azimuth: float | None = None
    elevation: float | None = None
    #: (3, 3), from pixels of the view as it was given to pixels of the scene.
    transform: Floats
    #: (4, 2): the top left, top right, bottom right and bottom left of the view's mask box.
    corners: Floats
    #: (n, 2): the mask's contour.
    outline: Floats
    #: (x0, y0, x1, y1) around the whole object, hidden parts too.
    bbox: Box
    #: The share of the object that the scene confirms.
    visible: float = 1.0
    #: Other objects that this view could equally be.
    look_alikes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Every field, as the plain values that JSON holds."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, Detection) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.name, self.view, self.score, self.x, self.y))

    def __repr__(self) -> str:
        text = (
            f"Detection({self.name!r}, score={self.score:.2f}, x={self.x:.1f}, y={self.y:.1f}, "
            f"angle={self.angle:.1f}, scale={self.scale:.3g}"
        )
        if self.azimuth is not None:
            text += f", azimuth={self.azimuth:.1f}"
        if self.look_alikes:
            text += f", look_alikes={self.look_alikes}"
        return text + ")"


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


class Detections(Sequence[Detection]):
    """The detections of one picture, best first."""

    def __init__(self, detections: Iterable[Detection] = ()) -> None:
        self._items = tuple(detections)

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Detection]:
        return iter(self._items)

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> "Detections": ...
    def __getitem__(self, index: int | slice | NDArray[Any]) -> "Detection | Detections":
        if isinstance(index, int | np.integer):
            return self._items[index]
        return Detections(self._items[row] for row in np.arange(len(self))[index])
