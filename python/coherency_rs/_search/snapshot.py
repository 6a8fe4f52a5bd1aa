"""A model at one moment: the core's immutable engine, and the tables that searches look up."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, cast

import numpy as np

from coherency_rs._base.geometry import Floats
from coherency_rs._base.spelling import did_you_mean
from coherency_rs._core import Engine, Parameters
from coherency_rs._metric.poses import Original, subdivided
from coherency_rs.config import Config
from coherency_rs.cues.pathways import Pathways
from coherency_rs.errors import InputError, memory_errors

if TYPE_CHECKING:
    from coherency_rs._core import _ViewTable


@cache
def _shipped_parameters() -> Parameters:
    return Parameters()


class Snapshot:
    """Never changes, so any number of threads can search it without a lock."""

    def __init__(
        self,
        engine: Engine,
        parameters: Parameters | None = None,
        views: "_ViewTable | None" = None,
    ) -> None:
        """Only benchmarks and `training/` give other `parameters`. They are not saved.

        `views` is the engine's table, where that is known already.
        """
        self.engine = engine
        self.parameters = parameters or _shipped_parameters()
        self.config = Config.from_json(engine.options)
        self.names = tuple(engine.names)
        #: One row per view, numbered over the whole model.
        self.views: _ViewTable = views or engine.views()
        #: Each row's number among the views of its own object.
        self.view_numbers = np.empty(len(self.views["object"]), np.intp)
        order = np.argsort(self.views["object"], kind="stable")
        grouped = self.views["object"][order]
        self.view_numbers[order] = np.arange(len(order)) - np.searchsorted(grouped, grouped)
        self._indices = {name_key(name): index for index, name in enumerate(self.names)}
        self._contours: dict[tuple[int, bool], list[Floats]] = {}
        self._originals: dict[int, Original | None] = {}
        #: What the cues have learned so far, which follows from the engine.
        self.pathways = Pathways(engine, self.views["object"])

    def grown(self, engine: Engine) -> "Snapshot":
        """The snapshot of an engine that has these views and then more.

        Only the rows that may have changed are read from it: an object's new views take their share
        of its windows from the old ones.
        """
        first = len(self.view_numbers)
        rest = engine.views(first)
        if (known := rest["object"][rest["object"] < len(self.names)]).size:
            first = int(np.isin(self.views["object"], known).argmax())
            rest = engine.views(first)
        views = _mapped(lambda old, new: np.concatenate([old[:first], new]), self.views, rest)
        return Snapshot(engine, views=views)

    def without(self, name: str) -> "Snapshot":
        """The snapshot that lacks an object."""
        gone = self.index(name)
        kept = self.views["object"] != gone
        views = _mapped(lambda column: column.compress(kept, axis=0), self.views)
        views["object"] -= views["object"] > gone
        return Snapshot(self.engine.without(self.rows(name)), views=views)

    @memory_errors()
    def __reduce__(self) -> tuple[Callable[[bytes], "Snapshot"], tuple[bytes]]:
        return self.from_bytes, (self.engine.to_bytes(),)

    @classmethod
    @memory_errors()
    def from_bytes(cls, data: bytes) -> "Snapshot":
        return cls(Engine.from_bytes(data))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name_key(name) in self._indices

    def index(self, name: str) -> int:
        """The object's place in `names`."""
        if name in self:
            return self._indices[name_key(name)]
        hint = did_you_mean(name, self.names)
        raise InputError(f"the model has no object named {name!r}{hint}")

    def rows(self, name: str) -> list[int]:
        """The rows of an object's views."""
        return [int(row) for row in np.flatnonzero(self.views["object"] == self.index(name))]

    def row(self, name: str, view: int) -> int:
        """The row of one of an object's views."""
        rows = self.rows(name)
        if not isinstance(view, Integral) or isinstance(view, bool) or not 0 <= view < len(rows):
            raise InputError(f"{name!r} has views 0 to {len(rows) - 1}, not {view!r}")
        return rows[view]

    def name_of(self, row: int) -> str:
        """The object that a row's view shows."""
        return self.names[int(self.views["object"][row])]

    def contours(self, row: int, bendable: bool = False) -> list[Floats]:
        """The outline of a row's mask and then its holes, in pixels of the view as it was learned.

        `bendable` ones have no long sides, so they can follow a lens.
        """
        if (key := (row, bendable)) not in self._contours:
            contours = self.engine.contours(row)
            self._contours[key] = list(map(subdivided, contours)) if bendable else contours
        return self._contours[key]

    def view_size(self, row: int) -> tuple[int, int]:
        """The width and height of a row's view as it was given."""
        original = self.original(row)
        width, height = original.size if original else self.views["size"][row]
        return int(width), int(height)

    def original(self, row: int) -> Original | None:
        """A row's view as it was given, if it was resampled to be learned."""
        if row not in self._originals:
            self._originals[row] = Original.of(self.engine.placement(row))
        return self._originals[row]


def _mapped(change: Callable[..., object], *tables: Mapping[str, object]) -> "_ViewTable":
    """The table each of whose columns is `change` of that column of the `tables`."""
    return cast("_ViewTable", {key: change(*(each[key] for each in tables)) for key in tables[0]})


def name_key(name: str) -> str:
    """Keyboards and file systems encode an accent differently; it is the same name."""
    return unicodedata.normalize("NFC", name)
