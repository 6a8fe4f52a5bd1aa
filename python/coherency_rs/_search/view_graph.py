"""The view graph: which views are neighbours, which are shared, and which tell objects apart.

Views are nodes (Furesjö, section 6.1). Within an object they are linked by viewpoint. Between
objects they are linked when they look the same: the model searches a view's own portrait for the
other objects, and what it finds there is compared with the portrait pixel by pixel. That is done
when a view is first asked about, and remembered.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageStat

from coherency_rs import _core
from coherency_rs._base.geometry import Floats, translation
from coherency_rs._base.threads import map_ahead
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.errors import memory_errors

#: Portraits are searched with this much plain ground round them, in pixels.
_MARGIN = 12
#: Views differ from a full-contrast mark of this share of their area.
_MIN_DIFFERENCE = 2e-4
#: The most by which the sketches of two photographs of one view differ: in their numbers for the
#: shape, the luma and the chroma, and in the mean colour. See `model/sketch.rs`.
_SKETCH_UNITS = np.repeat(np.array([0.03, 0.05, 0.03, 0.12], np.float32), (15, 15, 30, 2))
#: So many views' sketches are compared with all the others in one product of matrices.
_BLOCK = 128


@dataclass(frozen=True)
class Node:
    """One view of an object."""

    name: str
    view: int
    azimuth: float | None
    elevation: float | None
    #: The object's views that lie next to this one.
    neighbours: tuple[int, ...]
    #: The other objects that have this very view. If there are none, the view discriminates.
    shared_with: tuple[str, ...]


@dataclass
class _Known:
    """What has been worked out about one snapshot. Threads that race store equal things."""

    sketches: NDArray[np.float32] | None = None
    #: For each block of rows, those that have `_candidates`.
    candidates: dict[int, dict[int, set[int]]] = field(default_factory=dict)
    nearest: dict[tuple[int, int], tuple[int, float]] = field(default_factory=dict)


_KNOWN: WeakKeyDictionary[Snapshot, _Known] = WeakKeyDictionary()


class ViewGraph:
    """The graph of a model as it was at one moment."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._known = _KNOWN.setdefault(snapshot, _Known())

    @memory_errors()
    def nodes(self, name: str) -> list[Node]:
        """An object's views, in the order added."""
        rows = self._snapshot.rows(name)
        viewpoints = self._snapshot.views["viewpoint"][rows]
        name = self._snapshot.name_of(rows[0])
        return [
            Node(
                name,
                view,
                _known(azimuth),
                _known(elevation),
                self._neighbours(row),
                self._sharers(row),
            )
            for view, (row, (azimuth, elevation)) in enumerate(zip(rows, viewpoints, strict=True))
        ]

    def shared_with(self, name: str, view: int) -> tuple[str, ...]:
        """The other objects that one view could equally show."""
        return self._sharers(self._snapshot.row(name, view))

    @memory_errors()
    def look_alikes(
        self, progress: Callable[[int], object] | None = None
    ) -> dict[str, dict[str, list[int]]]:
        """For each object that has look-alikes: each of those, and the views shared with it.

        This searches the portrait of each view that is roughly like another object's. `progress`
        gets the number of views done so far.
        """
        snapshot = self._snapshot
        shared: dict[str, dict[str, list[int]]] = {}
        views = snapshot.view_numbers.tolist()
        rows = [row for row in range(len(views)) if self._candidates(row)]
        with closing(map_ahead(self._sharers, rows, workers=_core.threads(), ahead=64)) as sharers:
            for row, others in zip(rows, sharers, strict=True):
                for other in others:
                    own = shared.setdefault(snapshot.name_of(row), {})
                    own.setdefault(other, []).append(views[row])
                if progress:
                    progress(row + 1)
        if progress:
            progress(len(views))
        return shared

    def next_azimuth(self, name: str, rivals: Iterable[str]) -> float | None:
        """The azimuth from which an object differs most from its rivals.

        None if no view with an azimuth tells them apart. An object that is the same all round has
        no such view of its own, and then it is the azimuth at which a rival shows its difference.
        """
        wanted = self._snapshot.index(name)
        others = [self._snapshot.index(rival) for rival in rivals]
        azimuths = self._snapshot.views["viewpoint"][:, 0]
        for owners, against in ([wanted], others), (others, [wanted]):
            rows = np.isin(self._snapshot.views["object"], owners) & ~np.isnan(azimuths)
            merits = {row: self._merit(row, against) for row in np.flatnonzero(rows).tolist()}
            if merits and (best := max(merits.values()))[0] > 0:
                # Where many views tell equally well, the one amid them leaves most room for error.
                ties = [row for row, merit in merits.items() if merit == best]
                turns = np.exp(1j * np.radians(azimuths[ties]))
                return float(azimuths[ties[np.argmax((turns * turns.sum().conj()).real)]])
        return None

    def _neighbours(self, row: int) -> tuple[int, ...]:
        rows = sorted(self._snapshot.engine.neighbours(row))
        return tuple(self._snapshot.view_numbers[rows].tolist())

    def _merit(self, row: int, rivals: Sequence[int]) -> tuple[int, float]:
        """From how many rivals a view differs, and the least of those differences."""
        differences = [self._nearest(row, (rival,))[1] for rival in rivals]
        telling = [difference for difference in differences if difference >= _MIN_DIFFERENCE]
        return len(telling), min(telling, default=0.0)

    def _sharers(self, row: int) -> tuple[str, ...]:
        names = self._snapshot.names
        others = set(range(len(names))) - {int(self._snapshot.views["object"][row])}
        sharers: list[int] = []
        possible = self._candidates(row)
        # A search reports one object in a place, so ask again until the best differs.
        while others & possible:
            nearest, difference = self._nearest(row, tuple(sorted(others)))
            if difference >= _MIN_DIFFERENCE:
                break
            sharers.append(nearest)
            others.remove(nearest)
        return tuple(names[index] for index in sorted(sharers))

    def _candidates(self, row: int) -> set[int]:
        """The other objects that have a view whose sketch is near enough to be worth a search."""
        known, first = self._known, row - row % _BLOCK
        if known.sketches is None:
            known.sketches = self._snapshot.engine.sketches() / _SKETCH_UNITS
        if first not in known.candidates:
            owners = self._snapshot.views["object"]
            found: dict[int, set[int]] = {}
            rows, others = _near(known.sketches[first : first + _BLOCK], known.sketches)
            apart = owners[rows + first] != owners[others]
            for near, owner in zip(
                rows[apart].tolist(), owners[others[apart]].tolist(), strict=True
            ):
                found.setdefault(first + near, set()).add(owner)
            known.candidates[first] = found
        return known.candidates[first].get(row, set())

    def _nearest(self, row: int, objects: tuple[int, ...]) -> tuple[int, float]:
        """Which of the objects is most like a view, and how much the two differ."""
        known, key = self._known.nearest, (row, hash(objects))
        if key not in known:
            known[key] = self._compare(row, objects)
        return known[key]

    def _compare(self, row: int, objects: tuple[int, ...]) -> tuple[int, float]:
        snapshot = self._snapshot
        rgba, portrait_from_view = snapshot.engine.portrait(row)
        rgba = np.pad(rgba, ((_MARGIN,) * 2, (_MARGIN,) * 2, (0, 0)))
        picture_from_view = translation(_MARGIN, _MARGIN) @ portrait_from_view

        def difference(other: int, picture_from_other: Floats) -> float:
            other_from_view = np.linalg.inv(picture_from_other) @ picture_from_view
            return snapshot.engine.difference(row, other, other_from_view.tolist())

        def counterpart(owner: int) -> float:
            """Twins are mostly photographed alike, and then need no search to be laid together."""
            other = self._same_viewpoint(row, owner)
            boxes = snapshot.views["box"]
            return difference(other, picture_from_view @ _box_onto(boxes[other], boxes[row]))

        if len(objects) == 1 and (least := counterpart(objects[0])) < _MIN_DIFFERENCE:
            return objects[0], least
        query = Query.of(snapshot, names=[snapshot.names[index] for index in objects], max_count=1)
        outcome = search(snapshot, Scene.read(_on_plain_ground(rgba)), query, uncontested=True)
        if not outcome.rows:
            return objects[0], counterpart(objects[0]) if len(objects) == 1 else 1.0
        owner = int(snapshot.views["object"][outcome.rows[0]])
        found = difference(outcome.rows[0], outcome.found["transform"][0])
        return owner, min(found, counterpart(owner))

    def _same_viewpoint(self, row: int, owner: int) -> int:
        """An object's view that is nearest in viewpoint to a row, or else in its place in order."""
        views, numbers = self._snapshot.views, self._snapshot.view_numbers
        rows = np.flatnonzero(views["object"] == owner)
        nearness = np.nan_to_num(_rays(views["viewpoint"][rows]) @ _rays(views["viewpoint"][row]))
        return int(rows[np.lexsort([np.abs(numbers[rows] - numbers[row]), -nearness])[0]])


def _rays(viewpoints: Floats) -> Floats:
    """Unit vectors from (..., 2) azimuths and elevations; NaN where there is no azimuth."""
    azimuth, elevation = np.radians([viewpoints[..., 0], np.nan_to_num(viewpoints[..., 1])])
    across = np.cos(elevation)
    return np.stack([across * np.cos(azimuth), across * np.sin(azimuth), np.sin(elevation)], -1)


def _near(some: NDArray[np.float32], others: NDArray[np.float32]) -> tuple[NDArray[np.intp], ...]:
    """The pairs of rows with |a - b| < 1, which is a.b - |b|^2 / 2 > (|a|^2 - 1) / 2."""
    products = some @ others.T
    products -= np.einsum("ij,ij->i", others, others) / 2
    is_near = products > (np.einsum("ij,ij->i", some, some)[:, None] - 1) / 2
    return np.divmod(np.flatnonzero(is_near), len(others))


def _box_onto(source: Floats, target: Floats) -> Floats:
    """The shift and scale that lay one box on another."""
    scale = math.dist(target[:2], target[2:]) / math.dist(source[:2], source[2:])
    x, y = (target[:2] + target[2:] - scale * (source[:2] + source[2:])) / 2
    return translation(x, y) @ np.diag([scale, scale, 1.0])


def _on_plain_ground(rgba: np.ndarray) -> np.ndarray:
    """On a ground that contrasts with the object, and so shows its outline."""
    picture = Image.fromarray(rgba)
    is_dark = sum(ImageStat.Stat(picture, picture.getchannel("A")).mean[:3]) < 3 * 100
    ground = Image.new("RGB", picture.size, "white" if is_dark else "black")
    ground.paste(picture, mask=picture)
    return np.asarray(ground)


def _known(angle: float) -> float | None:
    return None if math.isnan(angle) else float(angle)
