"""Feeding views to the core: decoded on threads, and in batches that bound the memory."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias, cast

from PIL import Image

from coherency_rs import _core
from coherency_rs._base.threads import map_ahead, prefetched
from coherency_rs._io.pictures import path_of, read_with_alpha
from coherency_rs._search.placing import placed
from coherency_rs._search.snapshot import Snapshot, name_key
from coherency_rs._search.weakness import warn_of_weak_views
from coherency_rs.errors import InputError, memory_errors
from coherency_rs.meshes import Mesh, as_mesh
from coherency_rs.views import View, Views, as_views

if TYPE_CHECKING:
    from coherency_rs._core import _View

Objects: TypeAlias = Mapping[str, Views | Mesh] | Iterable[tuple[str, Views | Mesh]]
#: Gets the number of views learned so far.
Progress: TypeAlias = Callable[[int], object]
#: A view, after its object's name, which a negative lacks, and a label for errors.
_NamedView: TypeAlias = tuple[str | None, str, View]

#: A call of the core gets enough views to keep its threads busy, and no more pixels than this.
_BATCH_VIEWS, _BATCH_BYTES = 360, 192 * 2**20
#: The core estimates the foregrounds of an object's views together when it has this many.
_MANY_VIEWS = 3
#: Boxes in one photograph come one after another; it is decoded once for them.
_SHARED_PHOTOS = 2


@memory_errors()
def learn(snapshot: Snapshot, objects: Objects, progress: Progress | None = None) -> Snapshot:
    """`snapshot` with more views."""
    done = last = 0

    def report(count: int) -> None:
        nonlocal last
        last = done + count
        if progress:
            progress(last)

    pairs = objects.items() if isinstance(objects, Mapping) else objects
    for mesh, run in groupby(pairs, lambda pair: as_mesh(pair[1])):
        if mesh is None:
            named = _named_views(snapshot, cast("Iterable[tuple[str, Views]]", run))
            named = list(named) if isinstance(objects, Mapping) else named
            snapshot = _learn(snapshot, named, progress and report)
        else:
            for count, (name, _) in enumerate(run, 1):
                _check_name(name)
                name = snapshot.names[snapshot.index(name)] if name in snapshot else name
                snapshot = snapshot.grown(snapshot.engine.with_mesh(name, mesh.read()))
                report(count)
        done = last
    return snapshot


@memory_errors()
def learn_negatives(snapshot: Snapshot, given: Views, progress: Progress | None = None) -> Snapshot:
    """`snapshot` with more negatives."""
    views = enumerate(as_views(given, "negatives"))
    return _learn(
        snapshot, [(None, f"negative {number}", view) for number, view in views], progress
    )


def _learn(snapshot: Snapshot, named: Iterable[_NamedView], progress: Progress | None) -> Snapshot:
    engine, done = snapshot.engine, 0
    labels: list[str] = []

    def report(count: int) -> None:
        if progress:
            progress(done + count)

    workers = _core.threads()
    # The next batch is decoded while this one is learned, unless that would run the caller's own
    # iterator on another thread.
    overlap = isinstance(named, list)
    views = map_ahead(_reader(), named, workers=workers, ahead=2 * workers, hold=_is_ready)
    with closing(prefetched(_batches(views)) if overlap else _batches(views)) as batches:
        for batch in batches:
            engine = engine.with_views(batch, report if progress else None)
            labels += [view["label"] for view in batch if view["name"] is not None]
            report(len(batch))
            done += len(batch)
            batch.clear()
    learned = snapshot.grown(engine.carved(snapshot.engine))
    if learned.config.preset == "default":
        warn_of_weak_views(learned, labels)
    return learned


def _named_views(snapshot: Snapshot, pairs: Iterable[tuple[str, Views]]) -> Iterable[_NamedView]:
    spellings: dict[str, str] = {}
    for name, given in pairs:
        _check_name(name)
        views = as_views(given, name)
        known = snapshot.names[snapshot.index(name)] if name in snapshot else name
        for number, view in enumerate(views):
            label = f"view {number} of {name!r}" if len(views) > 1 else f"the view of {name!r}"
            yield spellings.setdefault(name_key(name), known), label, view


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"an object's name must be text that is not blank, not {name!r}")
    if _as_unicode(name) != name:
        raise InputError(f"the name {name!r} is not valid Unicode; rename its file or folder")


def _as_unicode(text: str) -> str:
    """A path can hold bytes that are no text; they become escapes."""
    return text.encode(errors="backslashreplace").decode()


def _is_ready(named: _NamedView) -> bool:
    """Whether to read the view at once, rather than hand it to a thread."""
    view = named[2]
    # Views may share a Pillow image, which two threads must not load together.
    shared = isinstance(view.image, Image.Image) or isinstance(view.mask, Image.Image)
    return shared or (path_of(view.image) is None and not view.cut_out)


def _reader() -> Callable[[_NamedView], "_View"]:
    read_shared = lru_cache(_SHARED_PHOTOS)(read_with_alpha)

    def read(named: _NamedView) -> "_View":
        name, label, view = named
        if view.box is not None and (path := path_of(view.image)) is not None:
            pixels, alpha = read_shared(path)
        else:
            pixels, alpha = read_with_alpha(view.image, label)
        given: _View = {
            "name": name,
            "label": _as_unicode(view.label(label)),
            "pixels": pixels,
            "marking": view.marking(pixels, alpha, label),
            "viewpoint": (view.azimuth, view.elevation),
            "placement": None,
            "either_face": bool(view.either_face),
            "either_polarity": bool(view.either_polarity),
        }
        return placed(given, view)

    return read


def _lacks_company(batch: list["_View"], view: "_View") -> bool:
    """Whether the batch ends in too few unmarked views of this view's object to compare."""
    _, _, is_unmarked = view["marking"]
    names = [each["name"] for each in batch[-_MANY_VIEWS:]]
    return is_unmarked and 0 < names.count(view["name"]) < _MANY_VIEWS


def _batches(views: Iterable["_View"]) -> Generator[list["_View"], None, None]:
    batch: list[_View] = []
    size = 0
    for view in views:
        is_full = size >= _BATCH_BYTES or len(batch) >= _BATCH_VIEWS
        if is_full and not _lacks_company(batch, view):
            yield batch
            batch, size = [], 0
        batch.append(view)
        # The core makes a copy of the picture for each variant.
        size += view["pixels"].nbytes * 2 ** (view["either_face"] + view["either_polarity"])
    if batch:
        yield batch
