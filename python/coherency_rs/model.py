"""The model: objects that have been learned, and the searches for them."""

from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from coherency_rs._base.threads import ProcessLock
from coherency_rs._core import Engine
from coherency_rs._io.pictures import Picture, StrPath, read_pixels
from coherency_rs._search.batch import Inputs, search_many
from coherency_rs._search.inspecting import Samples, forget_good, inspect, learn_good
from coherency_rs._search.learning import Objects, Progress, learn, learn_negatives
from coherency_rs._search.options import Conditions, Options, documents, refuse_unknown
from coherency_rs._search.query import Query
from coherency_rs._search.search import Scene, search
from coherency_rs._search.snapshot import Snapshot
from coherency_rs._search.sources import read_sources
from coherency_rs.config import Config
from coherency_rs.detections import Detections
from coherency_rs.errors import CoherencyError, InputError, file_errors, memory_errors
from coherency_rs.inspection import Parts
from coherency_rs.meshes import Mesh
from coherency_rs.tracking import PATIENCE, Source, Tracker, follow
from coherency_rs.views import Views

if TYPE_CHECKING:  # Few programs need these, so their methods import them.
    from coherency_rs._search.explain import Explanation
    from coherency_rs._search.finding import Answer
    from coherency_rs._search.view_graph import ViewGraph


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
        """Learn `<name>.png` and `<name>/<view>.png`, each with an optional `.mask.png`.

        A folder may hold meshes instead, or posed views in BOP's layout.
        """
        model = cls(config)
        model.add_many(read_sources(folder))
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

    def add(self, name: str, views: Views | Mesh) -> None:
        """Learn a picture, a `View`, several, or a folder of them. A known name gains the views.

        A `Mesh`, or the path of one, is a whole object by itself.
        """
        self.add_many([(name, views)])

    def add_many(self, objects: Objects, *, progress: Progress | None = None) -> None:
        """`add` each of a mapping, or of (name, views) pairs: all of them, or on an error none.

        This is faster than one call each. `progress` gets the number of views learned so far.
        """
        with self._writing:
            self._snapshot = learn(self._snapshot, objects, progress)

    def add_negatives(self, views: Views, *, progress: Progress | None = None) -> None:
        """Learn things that are never to be reported as a known object. They come as for `add`.

        A negative takes the places that it fits clearly better than any known object does.
        """
        with self._writing:
            self._snapshot = learn_negatives(self._snapshot, views, progress)

    @documents(Conditions)
    @memory_errors()
    def add_good(
        self,
        name: str,
        pictures: Samples,
        *,
        progress: Progress | None = None,
        **options: Unpack[Conditions],
    ) -> None:
        """Learn from good parts what may vary, and so where `inspect` sets its limit.

        Args:
            name: An object that the model has. Each instance in the pictures is a sample of it.
            pictures: A picture, several, a folder or a video. One in which the object is not
                found is skipped, with a warning.
            progress: Gets the number of pictures done so far.
        """
        refuse_unknown(options, Conditions)
        with self._writing:
            query = Query.of(self._snapshot, names=[name], **options)
            self._snapshot = learn_good(self._snapshot, name, pictures, query, progress)

    @memory_errors()
    def remove_good(self, name: str) -> None:
        """Forget an object's good samples."""
        with self._writing:
            self._snapshot = forget_good(self._snapshot, name)

    @memory_errors()
    def remove(self, name: str, view: int | None = None) -> None:
        """Forget an object, or only one of its views.

        Its later views then count one less, and an object goes with its last view.
        """
        with self._writing:
            now = self._snapshot
            if view is None:
                self._snapshot = now.without(name)
            else:
                self._snapshot = Snapshot(now.engine.without([now.row(name, view)]))

    @memory_errors()
    def remove_negatives(self) -> None:
        """Forget all of the negatives."""
        with self._writing:
            self._snapshot = Snapshot(self._snapshot.engine.without_negatives())

    @documents(Options)
    @memory_errors()
    def detect(self, image: Picture, **options: Unpack[Options]) -> Detections:
        """Find every instance once, best first. A narrower search is a faster one.

        Args:
            image: A path, a Pillow image, or an (H, W) or (H, W, 1|3|4) array in RGB order.
        """
        snapshot = self._snapshot
        query = Query.of(snapshot, **options)
        return search(snapshot, Scene.read(image, query.region), query).detections

    @documents(Options)
    def detect_many(
        self, images: Inputs, *, client: Any = None, **options: Unpack[Options]
    ) -> Iterator[Detections | CoherencyError]:
        """Search pictures lazily and in order, decoding the next ones meanwhile.

        Each gives its `Detections`, or its error as a value. A folder stands for the pictures in
        it, and a video for its frames. With a Dask `client`, its workers do the searching; they
        must see the files under the same paths.
        """
        snapshot = self._snapshot
        results = search_many(snapshot, images, Query.of(snapshot, **options), client)
        return (result for _, result in results)

    @documents(Options)
    def track(
        self, source: Source, *, patience: int = PATIENCE, **options: Unpack[Options]
    ) -> Generator[Detections, None, None]:
        """Follow the objects through a video: each frame's detections, with their `track_id`.

        Args:
            source: A video, a folder of frames, a camera's index, a stream's URL, or any iterable
                of frames. From a camera or a live stream, a slow consumer gets the newest frame.
            patience: For how many frames an instance may be unseen and still keep its identity.
        """
        return follow(Tracker(self, patience=patience, **options), source)

    @documents(Options)
    @memory_errors()
    def inspect(self, image: Picture, *, tolerance: float = 1, **options: Unpack[Options]) -> Parts:
        """Find every instance, faulty ones too, and say where each differs from the good ones.

        Args:
            image: As for `detect`.
            tolerance: Multiplies the limit: 0.8 is stricter, and 1.5 looser.
        """
        snapshot = self._snapshot
        query = Query.of(snapshot, **options)
        return inspect(snapshot, Scene.read(image, query.region), query, tolerance)

    @documents(Options)
    @memory_errors()
    def explain(self, image: Picture, **options: Unpack[Options]) -> "Explanation":
        """Search as `detect` does, and keep what each stage kept: to see why a miss happens."""
        from coherency_rs._search.explain import explain

        snapshot = self._snapshot
        return explain(snapshot, image, Query.of(snapshot, **options))

    @documents(Conditions)
    @memory_errors()
    def find(
        self, name: str | Iterable[str], image: Picture, **options: Unpack[Conditions]
    ) -> "Answer":
        """Is this very object there? Several names mean any of them."""
        from coherency_rs._search.finding import find

        refuse_unknown(options, Conditions)
        snapshot = self._snapshot
        query = Query.of(snapshot, names=name, **options)
        return find(snapshot, read_pixels(image), query)

    @property
    def graph(self) -> "ViewGraph":
        """Which views are neighbours, and which are shared between objects."""
        from coherency_rs._search.view_graph import ViewGraph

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
            + (f"negatives={now.engine.negatives}, " if now.engine.negatives else "")
            + f"preset={now.config.preset!r})"
        )
