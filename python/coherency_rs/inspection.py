"""What an inspection returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coherency_rs._base.geometry import Box, Floats
from coherency_rs._base.threads import cached_property
from coherency_rs._io.pictures import Picture, Pixels
from coherency_rs._metric.ideal import Warp
from coherency_rs._metric.rectifying import nearest_values
from coherency_rs.detections import Detection, Detections, mark_of, picture_to_draw
from coherency_rs.errors import memory_errors


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Defect:
    """One region of a part that is beyond the limit. Places are scene pixels."""

    #: Of its worst pixel. It is over 1, which is the limit.
    deviation: float
    #: (x0, y0, x1, y1) around the outline.
    bbox: Box
    #: (n, 2), about two pixels outside the region.
    outline: Floats
    #: In square pixels.
    area: float

    def to_dict(self) -> dict[str, Any]:
        """Every field, as the plain values that JSON holds."""
        return vars(self) | {"bbox": list(self.bbox), "outline": self.outline.tolist()}

    def __repr__(self) -> str:
        x0, y0, x1, y1 = self.bbox
        return (
            f"Defect(deviation={self.deviation:.2f}, x={(x0 + x1) / 2:.0f}, "
            f"y={(y0 + y1) / 2:.0f}, area={self.area:.0f})"
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a part's heat map and drawing are made from, when they are asked for."""

    #: On the core's grid, which is upright in the view as it was learned.
    heat: NDArray[np.float32]
    view_from_grid: Floats
    #: The size of the view as it was given, and the lens that it was learned through, if any.
    view_size: tuple[int, int]
    lens: Warp | None
    #: The scene's pixels around the part, and the transform to them from the grid.
    crop: Pixels
    crop_from_grid: Floats
    #: The good part that this one is most like, on the grid; and its number, from 0 for the view.
    good: Callable[[], NDArray[np.uint8]]
    number: int

    def __reduce__(self) -> tuple[Any, ...]:
        # The model that `good` reads from stays behind.
        return Evidence, tuple((vars(self) | {"good": self.good().copy}).values())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Part:
    """One instance, and where it differs from the good ones."""

    detection: Detection
    #: Of its worst pixel, where 1 is the limit.
    deviation: float
    #: Worst first. There are none if it is `ok`.
    defects: tuple[Defect, ...]
    #: Whether the picture's border cuts it. What lies beyond is then one of its defects.
    cut: bool
    _evidence: Evidence

    @property
    def ok(self) -> bool:
        """Whether all of it was seen, and is within the limit."""
        return self.deviation <= 1

    @cached_property
    @memory_errors()
    def heatmap(self) -> NDArray[np.float32]:
        """(H, W): the deviation at each pixel of the view as it was given.

        A burr that lies beyond the view's picture shows at its border.
        """
        evidence = self._evidence
        return nearest_values(
            evidence.heat, evidence.view_from_grid, evidence.view_size, evidence.lens
        )

    @memory_errors()
    def draw(self) -> Image.Image:
        """The good part that is most like it, the part with its defects, and the heat map."""
        from coherency_rs._draw.parts import draw_sheet

        evidence = self._evidence
        names = [f"Good sample {evidence.number}" if evidence.number else "Reference"]
        names += [self.verdict, f"Deviation {self.deviation:.2f}"]
        pictures = evidence.good(), evidence.crop, evidence.heat
        return draw_sheet(pictures, evidence.crop_from_grid, names)

    @property
    def verdict(self) -> str:
        """`ok`, `cut` or `faulty`."""
        return "ok" if self.ok else "cut" if self.cut else "faulty"

    def to_dict(self) -> dict[str, Any]:
        """The verdict, the defects and the detection, as the plain values that JSON holds."""
        return {
            "ok": self.ok,
            "deviation": self.deviation,
            "cut": self.cut,
            "defects": [defect.to_dict() for defect in self.defects],
            "detection": self.detection.to_dict(),
        }

    def __repr__(self) -> str:
        found = self.detection
        return (
            f"Part({found.name!r}, {self.verdict}, deviation={self.deviation:.2f}, "
            f"defects={len(self.defects)}, x={found.x:.1f}, y={found.y:.1f})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Parts(Sequence[Part]):
    """The parts of one picture, the surest detection first."""

    items: tuple[Part, ...]
    _: KW_ONLY
    #: Their detections, with the picture's `size`, `source`, `frame` and `time`.
    detections: Detections = field(default_factory=Detections)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Part]:
        return iter(self.items)

    @overload
    def __getitem__(self, index: int) -> Part: ...
    @overload
    def __getitem__(self, index: slice) -> "Parts": ...
    def __getitem__(self, index: int | slice) -> "Part | Parts":
        if isinstance(index, slice):
            return replace(self, items=self.items[index], detections=self.detections[index])
        return self.items[index]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Parts | list | tuple):
            return NotImplemented
        return self.items == tuple(other)

    @property
    def ok(self) -> bool:
        """Whether there is a part, and each is good. A picture in which none is found is not."""
        return bool(self) and all(part.ok for part in self)

    def to_dicts(self) -> list[dict[str, Any]]:
        """One plain dictionary each, ready for `json.dumps`."""
        return [part.to_dict() for part in self]

    @memory_errors()
    def draw(self, image: Picture | None = None) -> Image.Image:
        """A copy of the picture with verdicts and defects. One from a file need not be given."""
        from coherency_rs._draw.parts import Judged, draw_verdicts

        judged = [
            Judged(
                mark_of(part.detection, f" {part.verdict} {part.deviation:.2f}", 0),
                part.ok,
                [defect.outline for defect in part.defects],
            )
            for part in self
        ]
        return draw_verdicts(picture_to_draw(self.detections, image), judged)

    def __repr__(self) -> str:
        return f"Parts({list(self.items)!r})"
