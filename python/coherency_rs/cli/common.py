"""Arguments that several commands share, and the models that they name."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from coherency_rs._base.threads import set_threads
from coherency_rs._io.folders import is_picture_file, list_files
from coherency_rs._io.meshes import is_mesh_file
from coherency_rs._io.pictures import path_of
from coherency_rs._search.sources import Sources, read_sources
from coherency_rs.cli.kinds import MODEL_SUFFIX
from coherency_rs.cli.parameters import Argument, Option
from coherency_rs.cli.terminal import note, progress_bar
from coherency_rs.config import Config
from coherency_rs.meshes import Mesh
from coherency_rs.model import Model
from coherency_rs.views import View, is_only_a_viewpoint

ModelArgument = Annotated[
    Path,
    Argument("MODEL", help="A model file, or a folder or picture of objects."),
]
#: Takes effect as it is parsed, so a command need only declare it.
ThreadsOption = Annotated[
    int | None,
    Option(callback=set_threads, metavar="N", help="Threads to use; all cores by default."),
]
DrawOption = Annotated[
    Path | None,
    Option(
        help="Draw the results: in this folder, as one .png or .jpg, or as one .mp4 video.",
        metavar="PLACE",
        section="Output",
    ),
]
#: A model file ends with its checksum.
_CHECKSUM_BYTES = 8


def output_option(text: str, *flags: str, metavar: str | None = None) -> Any:
    return Option(*flags, help=text, metavar=metavar, section="Output")


def open_model(source: Path, config: Config | None = None) -> Model:
    """Load a model file, or learn a folder or picture of objects with `config`."""
    if _is_model_file(source):
        return Model.load(source)
    model = Model(config)
    learn_with_progress(model, read_sources(source))
    return model


def _is_model_file(source: Path) -> bool:
    is_object = source.suffix != MODEL_SUFFIX and (is_mesh_file(source) or is_picture_file(source))
    return not (source.is_dir() or is_object)


def model_checksum(source: Path, model: Model) -> bytes:
    """What tells the model that `open_model` gave from any other: the checksum of its file."""
    if not _is_model_file(source):
        return model.snapshot.engine.to_bytes()[-_CHECKSUM_BYTES:]
    with source.open("rb") as file:
        file.seek(-_CHECKSUM_BYTES, os.SEEK_END)
        return file.read()


def model_files(source: Path) -> Iterator[Path]:
    """The model file, or the pictures and masks, that a MODEL argument names."""
    yield from [source] if _is_model_file(source) else view_files(read_sources(source))


def view_files(objects: Mapping[str, Iterable[View] | Mesh]) -> Iterator[Path]:
    for views in objects.values():
        if isinstance(views, Mesh):
            yield Path(views.path)
            continue
        paths = (path_of(picture) for view in views for picture in (view.image, view.mask))
        yield from map(Path, filter(None, paths))


def picture_files(source: Path | None) -> Iterator[Path]:
    """The pictures and masks in a folder, or the one file."""
    if source is not None:
        yield from list_files(source, is_picture_file) if source.is_dir() else [source]


def learn_with_progress(model: Model, objects: Sources) -> None:
    if len(objects) > 1 and all(map(is_only_a_viewpoint, objects)):
        note(
            f"warning: {next(iter(objects))} and the rest are learned as different objects; for "
            "views of one, give the folder above theirs, or use `learn --name NAME`"
        )
    steps = (1 if isinstance(views, Mesh) else len(views) for views in objects.values())
    with progress_bar("Learning", sum(steps)) as progress:
        model.add_many(objects, progress=progress)
