"""Following instances through the frames of a video."""

import json
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Protocol, TypeAlias, Unpack

import numpy as np

from coherency_rs import _core
from coherency_rs._base.threads import ProcessLock, prefetched
from coherency_rs._io.folders import is_folder, is_picture_file
from coherency_rs._io.live import is_live, read_live
from coherency_rs._io.pictures import Picture, is_picture, path_of, read_pixels
from coherency_rs._io.video import Frame, read_video
from coherency_rs._search.batch import each_picture
from coherency_rs._search.item import Item
from coherency_rs._search.options import Options, documents
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.camera import Camera
from coherency_rs.detections import Detections
from coherency_rs.errors import CoherencyError, InputError, memory_errors

#: A video, a folder of frames, a camera's index, a stream's URL, or the frames themselves.
Source: TypeAlias = int | Picture | Iterable[Picture]

#: A slow object that is wholly hidden for 30 frames shows too little for three times as long.
PATIENCE = 120
_MAX_PATIENCE = 1_000_000


class _Model(Protocol):
    @property
    def snapshot(self) -> Snapshot: ...


class Tracker:
    """Follows a model's objects from frame to frame, and gives each instance a `track_id`.

    It searches the model as it was when the tracker was made. Use one tracker for each video.
    """

    @documents(Options)
    def __init__(
        self, model: _Model, *, patience: int = PATIENCE, **options: Unpack[Options]
    ) -> None:
        """Start with no instances.

        Args:
            model: The `Model` whose objects to follow.
            patience: For how many frames an instance may be unseen and still keep its identity.
        """
        snapshot = getattr(model, "snapshot", None)
        if not isinstance(snapshot, Snapshot):
            raise InputError(f"Tracker takes a Model, not {type(model).__name__}")
        if not (isinstance(patience, Integral) and 0 <= patience <= _MAX_PATIENCE):
            raise InputError(
                f"patience must be a whole number from 0 to {_MAX_PATIENCE:,}, not {patience!r}"
            )
        self._snapshot: Snapshot = snapshot
        self._query: Query = Query.of(snapshot, **options)
        changes = json.dumps({"tracks": {"patience": int(patience)}})
        self._core: _core.Tracker = _core.Tracker(snapshot.engine, changes)
        self._updating: ProcessLock = ProcessLock()
        self._frames: int = 0
        self._last_number: int = 0
        self._counts: Counter[str] = Counter()
        #: The name under which each instance is counted, for as long as it may come back.
        self._names: dict[int, str] = {}

    @property
    def camera(self) -> Camera | None:
        """The camera that the tracker was given."""
        return self._query.camera

    def update(self, frame: Picture) -> Detections:
        """The instances that are in sight in the next frame, best first.

        A `Frame` says by its number how many frames were skipped, and the motion allows for that.
        """
        with self._updating:
            item = Item.of(self._frames, frame)
            number = self._frames if item.frame is None else item.frame
            with memory_errors(item.label):
                pixels = read_pixels(frame, item.label)
                # A camera's driver may write its next frame into the same array.
                if item.is_borrowed() and isinstance(frame, np.ndarray):
                    pixels = pixels.copy() if np.may_share_memory(pixels, frame) else pixels
                scene = Scene.read(pixels, self._query.region, item.label)
                core = partial(self._core.update, max(number - self._last_number, 1))
                found = search(self._snapshot, scene, self._query, core=core).detections
            self._frames, self._last_number = self._frames + 1, number
            self._count(found)
        return replace(found, source=item.source, frame=number, time=item.time, picture=pixels)

    def counts(self) -> dict[str, int]:
        """How many distinct instances of each object there have been, with the zeros.

        An instance whose name has changed counts under its last one.
        """
        return {name: self._counts[name] for name in self._snapshot.names}

    def _count(self, found: Detections) -> None:
        self._names = {key: self._names[key] for key in self._core.ids if key in self._names}
        for each in found:
            assert each.track_id is not None
            if (before := self._names.get(each.track_id)) != each.name:
                self._counts[each.name] += 1
                self._counts.subtract([] if before is None else [before])
                self._names[each.track_id] = each.name


def follow(tracker: Tracker, source: Source) -> Generator[Detections, None, None]:
    """The tracker's result for each frame. Nothing is opened before the first is asked for."""
    if isinstance(source, bool) or not (
        is_live(source) or is_picture(source) or isinstance(source, Iterable)
    ):
        raise InputError(
            "expected a video, a camera's index, a stream's URL or frames, "
            f"not {type(source).__name__}"
        )

    def results() -> Generator[Detections, None, None]:
        with closing(frames_of(source)) as frames:
            yield from map(tracker.update, frames)

    return results()


def frames_of(source: Source) -> Generator[Picture, None, None]:
    """Each frame of a source. One that cannot be read raises its error."""
    frames: Iterator[Picture | Frame | CoherencyError]
    path = path_of(source)
    if is_live(source):
        frames = read_live(source)
    elif path is not None and not (is_folder(path) or is_picture_file(Path(path))):
        frames = prefetched(read_video(path))
    else:
        frames = each_picture(source)
    with closing(frames):  # type: ignore[type-var]
        for frame in frames:
            if isinstance(frame, CoherencyError):
                raise frame
            yield frame
