"""Inspecting a picture's parts, and learning good samples."""

import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from coherency_rs._base import checks
from coherency_rs._base.geometry import Floats, box_slices, polygon_area, project, translation
from coherency_rs._core import Inspector
from coherency_rs._io.pictures import is_picture
from coherency_rs._search.batch import Inputs, decoded_items
from coherency_rs._search.item import Item, bare
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.errors import CoherencyError, InputError, memory_errors
from coherency_rs.inspection import Defect, Evidence, Part, Parts
from coherency_rs.views import View

if TYPE_CHECKING:
    from coherency_rs._core import _Found, _Verdict

Samples: TypeAlias = Inputs | View | Iterable[View]

#: A limit outside this range passes or fails everything.
_TOLERANCES = (1e-3, 1e3)
#: Pictures in which the object is not found are tried again once the others have taught their
#: looks. At most this many bytes of them are kept for that.
_MAX_WAITING_BYTES = 500_000_000


def checked_tolerance(snapshot: Snapshot, tolerance: object) -> float:
    """Also refuses a model that cannot inspect."""
    if snapshot.config.preset == "thesis":
        raise InputError("inspection needs the default preset, which aligns what it finds")
    return checks.number(tolerance, "tolerance", *_TOLERANCES)


def inspect(
    snapshot: Snapshot, scene: Scene, query: Query, tolerance: float, changes: str = "{}"
) -> Parts:
    """Only benchmarks give `changes`, which is the JSON of the core's `inspect::Parameters`."""
    tolerance = checked_tolerance(snapshot, tolerance)
    scene, inspector = scene.corrected(snapshot, query), Inspector(snapshot.engine, changes)
    verdicts: list[_Verdict] = []

    def core(*arguments: Any) -> "_Found":
        found, verdicts[:] = inspector.inspect(tolerance, *arguments)
        return found

    outcome = search(snapshot, scene, query, core=core)
    parts = (
        Part(
            detection=detection,
            deviation=verdicts[index]["deviation"],
            defects=tuple(_defect(scene, *each) for each in verdicts[index]["defects"]),
            cut=verdicts[index]["cut"],
            _evidence=_evidence(snapshot, scene, verdicts[index], outcome.found, index),
        )
        for index, detection in zip(outcome.indices, outcome.detections, strict=True)
    )
    return Parts(tuple(parts), detections=outcome.detections)


def inspect_many(
    snapshot: Snapshot, inputs: Inputs, query: Query, tolerance: float
) -> Generator[tuple[Item, Parts | CoherencyError], None, None]:
    """Each picture with its parts, or its error."""

    def parts_of(item: Item) -> Parts | CoherencyError:
        try:
            with memory_errors(item.label):
                parts = inspect(snapshot, _scene(item, query), query, tolerance)
        except CoherencyError as error:
            return bare(error)
        found = replace(parts.detections, source=item.source, frame=item.frame, time=item.time)
        return replace(parts, detections=found)

    with closing(decoded_items(inputs)) as items:
        yield from ((item, parts_of(item)) for item in items)


def _scene(item: Item, query: Query) -> Scene:
    if isinstance(item.picture, CoherencyError):
        raise item.picture
    return Scene.read(item.picture, query.region, item.label)


def _defect(scene: Scene, searched: Floats, area: float, deviation: float) -> Defect:
    outline = scene.to_picture(searched)
    outline.flags.writeable = False
    (x0, y0), (x1, y1) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    if scene.ideal:
        area *= polygon_area(outline) / polygon_area(searched)
    return Defect(deviation=deviation, bbox=(x0, y0, x1, y1), outline=outline, area=area)


def _evidence(
    snapshot: Snapshot, scene: Scene, verdict: "_Verdict", found: "_Found", index: int
) -> Evidence:
    row, pose = int(found["view"][index]), found["transform"][index]
    original = snapshot.original(row)
    heat, from_grid = verdict["heat"][:, : verdict["width"]], pose @ verdict["view_from_grid"]
    height, width = heat.shape
    corners = project(from_grid, np.array([(0, 0), (width, 0), (0, height), (width, height)]))
    (x0, y0), (x1, y1) = corners.min(axis=0) - 2, corners.max(axis=0) + 2
    rows, columns = box_slices((x0, y0, x1, y1), scene.pixels.shape)
    return Evidence(
        heat=heat,
        view_from_grid=verdict["view_from_grid"],
        view_size=snapshot.view_size(row),
        lens=original.warp if original else None,
        # A camera may write its next frame over the scene.
        crop=scene.pixels[rows, columns].copy(),
        crop_from_grid=translation(-columns.start, -rows.start) @ from_grid,
        good=partial(Inspector(snapshot.engine).good_part, *verdict["nearest"]),
        number=verdict["nearest"][1],
    )


class _Skipped(NamedTuple):
    label: str
    #: None if it is not to be tried again.
    scene: Scene | None
    is_cut: bool


def learn_good(
    snapshot: Snapshot,
    name: str,
    pictures: Samples,
    query: Query,
    progress: Callable[[int], object] | None = None,
    changes: str = "{}",
) -> Snapshot:
    """The model with the parts in these pictures as good samples. `query` asks for their object."""
    checked_tolerance(snapshot, 1)
    if snapshot.views["solid"][snapshot.rows(name)[0]]:
        raise InputError(
            f"{name!r} has a mesh or posed views; to inspect it, learn a picture of it"
        )
    engine, labels = snapshot.engine, dict[tuple[int, int], str]()

    def teach(scene: Scene) -> _Skipped | None:
        counts: list[int] = []
        new: list[tuple[int, int]] = []

        def core(*arguments: Any) -> "_Found":
            nonlocal engine
            found, engine, added, cut = Inspector(engine, changes).teach(*arguments)
            new.extend(added)
            counts.extend((len(found["view"]), cut))
            return found

        parts = search(snapshot, scene, query, core=core).detections
        labels.update(dict.fromkeys(new, scene.label))
        if len(parts) == len(new) > 1:
            places = (f"{scene.label}, at ({part.x:.0f}, {part.y:.0f})" for part in parts)
            labels.update(zip(new, places, strict=True))
        whole, cut = counts
        return None if whole else _Skipped(scene.label, scene, cut > 0)

    skipped, count, waiting = [], 0, 0
    with closing(decoded_items(_pictures(pictures))) as items:
        for count, item in enumerate(items, 1):
            if failed := teach(scene := _scene(item, query)):
                waiting += scene.pixels.nbytes
                is_kept = waiting <= _MAX_WAITING_BYTES
                kept = replace(scene, pixels=scene.pixels.copy()) if is_kept else None
                skipped.append(failed._replace(scene=kept))
            if progress:
                progress(count)
    if not count:
        raise InputError(f"there are no pictures of a good {name!r}")
    tried = 0
    while skipped and len(labels) > tried:
        tried = len(labels)
        again = (teach(each.scene) if each.scene else each for each in skipped)
        skipped = list(filter(None, again))

    messages = [
        f"{label}: skipped, since the picture's border cuts {name!r} off"
        if is_cut
        else f"{label}: skipped, since {name!r} is not found in it"
        for label, _, is_cut in skipped
    ]
    inspector = Inspector(engine, changes)
    outliers = {row: inspector.outliers(row) for row in {row for row, _ in labels}}
    far = dict.fromkeys(label for (row, number), label in labels.items() if outliers[row][number])
    messages += [
        f"{label}: this {name!r} is far from all the other good ones; if it is faulty, leave it "
        "out, or parts with the same fault will pass"
        for label in far
    ]
    for message in messages:
        warnings.warn(message, stacklevel=4)
    return Snapshot(engine, snapshot.parameters)


def forget_good(snapshot: Snapshot, name: str) -> Snapshot:
    checked_tolerance(snapshot, 1)
    engine = Inspector(snapshot.engine).without_samples(snapshot.rows(name))
    return Snapshot(engine, snapshot.parameters)


def good_counts(snapshot: Snapshot) -> dict[str, int]:
    """How many good samples each object has."""
    counts = Inspector(snapshot.engine).counts()
    totals = np.bincount(snapshot.views["object"], counts, len(snapshot.names))
    return dict(zip(snapshot.names, map(int, totals), strict=True))


def _pictures(given: Samples) -> Inputs:
    """A view stands for its picture: the object is sought in it, as in any other."""
    if isinstance(given, View):
        return given.image
    if is_picture(given) or not isinstance(given, Iterable):
        return given  # type: ignore[return-value]
    return (each.image if isinstance(each, View) else each for each in given)
