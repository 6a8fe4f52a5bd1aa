"""The model: objects that have been learned, and the searches for them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self, Unpack

from coherency_rs._base.geometry import Box
from coherency_rs._base.threads import ProcessLock
from coherency_rs._core import Engine
from coherency_rs._io.pictures import Picture, StrPath, read_pixels
from coherency_rs._search.batch import Inputs, search_many
from coherency_rs._search.explain import Explanation, explain
from coherency_rs._search.finding import Answer, find
from coherency_rs._search.learning import Objects, Progress, learn
from coherency_rs._search.query import Options, Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs._search.view_graph import ViewGraph
from coherency_rs.config import Config
from coherency_rs.cues.pathways import Cues
from coherency_rs.detections import Detections
from coherency_rs.errors import CoherencyError, InputError, file_errors, memory_errors
from coherency_rs.views import Views, read_folder


class Model:
    """Objects learned from pictures.

    Any number of threads may search a model while others change it. A change builds a new snapshot
    and swaps it in at the end, so a search sees all of it or none, and one that fails does nothing.
    """

    def __init__(self, config: Config | None = None) -> None:
        if config is None:
            config = Config()
        if not isinstance(config, Config):
            raise InputError(
                f"Model takes a Config, not {type(config).__name__}; "
                "to read files, use Model.load or Model.from_folder"
            )
        self._start(Snapshot(Engine(config.to_json())))

    def _start(self, snapshot: Snapshot) -> Self:
        self._snapshot = snapshot
        self._writing = ProcessLock()
        return self

    @classmethod
    def _of(cls, snapshot: Snapshot) -> Self:
        return cls.__new__(cls)._start(snapshot)

    @classmethod
    def from_folder(cls, folder: StrPath, config: Config | None = None) -> Self:
        """Learn `<name>.png` and `<name>/<view>.png`, each with an optional `.mask.png`."""
        model = cls(config)
        model.add_many(read_folder(folder))
        return model

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file that `save` wrote. The model does not need the file afterwards."""
        with file_errors(path, "load the model"):
            return cls._of(Snapshot(Engine.load(Path(path))))

    def save(self, path: StrPath) -> None:
        """Write one safetensors file. If that fails, a file that was at `path` stays whole."""
        with file_errors(path, "save the model"):
            self._snapshot.engine.save(Path(path))

    @property
    def snapshot(self) -> Snapshot:
        """The model as it is now, for the modules that build on `search`."""
        return self._snapshot

    @property
    def config(self) -> Config:
        return self._snapshot.config

    @property
    def names(self) -> list[str]:
        """The objects, in the order added."""
        return list(self._snapshot.names)

    def add(self, name: str, views: Views) -> None:
        """Learn a picture, a `View`, several, or a folder of them. A known name gains the views."""
        self.add_many([(name, views)])

    def add_many(self, objects: Objects, *, progress: Progress | None = None) -> None:
        """`add` each of a mapping, or of (name, views) pairs: all of them, or on an error none.

        This is faster than one call each. `progress` gets the number of views learned so far.
        """
        with self._writing:
            self._snapshot = learn(self._snapshot, objects, progress)

    @memory_errors()
    def remove(self, name: str) -> None:
        """Forget an object and all of its views."""
        with self._writing:
            now = self._snapshot
            self._snapshot = Snapshot(now.engine.without(now.names[now.index(name)]))

    @memory_errors()
    def detect(
        self,
        image: Picture,
        *,
        names: str | Iterable[str] | None = None,
        scale: tuple[float, float] | None = None,
        angle: tuple[float, float] | None = None,
        region: Box | None = None,
        min_score: float | None = None,
        max_count: int | None = None,
        cues: Cues | None = None,
    ) -> Detections:
        """Find every instance once, best first. A narrower search is a faster one.

        Args:
            image: A path, a Pillow image, or an (H, W) or (H, W, 1|3|4) array in RGB order.
            names: Only these objects.
            scale: The least and greatest scene pixels per pixel of a view.
            angle: Degrees, counter-clockwise from the first to the second: (170, -170) is
                upside down, give or take ten.
            region: (x0, y0, x1, y1). Only these pixels are looked at, and only objects whose
                centre is among them are reported, in the whole picture's coordinates.
            min_score: From 0 to 1, in place of the config's.
            max_count: Only the best so many.
            cues: What proposes poses, such as ["windows", "colour-contours"]. By default windows,
                and regions for plain views. See `coherency_rs.cues`.
        """
        snapshot = self._snapshot
        query = Query.of(
            snapshot,
            names=names,
            scale=scale,
            angle=angle,
            region=region,
            min_score=min_score,
            max_count=max_count,
            cues=cues,
        )
        return search(snapshot, Scene.read(image, query.region), query).detections

    def detect_many(
        self, images: Inputs, *, client: Any = None, **options: Unpack[Options]
    ) -> Iterator[Detections | CoherencyError]:
        """Search pictures lazily and in order, decoding the next ones meanwhile.

        Each gives its `Detections`, or its error as a value. A folder stands for the pictures in
        it, and a video for its frames. The options are those of `detect`. With a Dask `client`,
        its workers do the searching; they must see the files under the same paths.
        """
        snapshot = self._snapshot
        results = search_many(snapshot, images, Query.of(snapshot, **options), client)
        return (result for _, result in results)

    @memory_errors()
    def explain(self, image: Picture, **options: Unpack[Options]) -> Explanation:
        """Search as `detect` does, and keep what each stage kept: to see why a miss happens."""
        snapshot = self._snapshot
        return explain(snapshot, image, Query.of(snapshot, **options))

    @memory_errors()
    def find(
        self,
        name: str | Iterable[str],
        image: Picture,
        *,
        scale: tuple[float, float] | None = None,
        angle: tuple[float, float] | None = None,
        region: Box | None = None,
        min_score: float | None = None,
        cues: Cues | None = None,
    ) -> Answer:
        """Is this very object there? Several names mean any of them. Options are `detect`'s."""
        snapshot = self._snapshot
        query = Query.of(
            snapshot,
            names=name,
            scale=scale,
            angle=angle,
            region=region,
            min_score=min_score,
            cues=cues,
        )
        return find(snapshot, read_pixels(image), query)

    @property
    def graph(self) -> ViewGraph:
        """Which views are neighbours, and which are shared between objects."""
        return ViewGraph(self._snapshot)

    def __contains__(self, name: object) -> bool:
        return name in self._snapshot

    def __deepcopy__(self, _: object) -> Self:
        return self._of(self._snapshot)

    def __reduce__(self) -> tuple[Callable[[Snapshot], Self], tuple[Snapshot]]:
        return self._of, (self._snapshot,)

    def __repr__(self) -> str:
        now = self._snapshot
        return (
            f"Model(objects={len(now.names)}, views={len(now.view_numbers)}, "
            f"preset={now.config.preset!r})"
        )
