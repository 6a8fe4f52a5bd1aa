"""Arguments that several commands share, and the models that they name."""

from pathlib import Path
from typing import Annotated

import typer

from coherency_rs.cli.outputs import MODEL_SUFFIX
from coherency_rs.cli.terminal import note, progress_bar
from coherency_rs.config import Config
from coherency_rs.folders import is_picture_file, list_files
from coherency_rs.model import Model
from coherency_rs.threads import set_threads
from coherency_rs.views import View, is_only_a_viewpoint, read_folder

ModelArgument = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A model file, or a folder or picture of objects."),
]
#: Takes effect as it is parsed, so a command need only declare it.
ThreadsOption = Annotated[
    int | None,
    typer.Option(callback=set_threads, metavar="N", help="Threads to use; all cores by default."),
]


def open_model(source: Path, config: Config | None = None) -> Model:
    """Load a model file, or learn a folder or picture of objects with `config`."""
    if not (source.is_dir() or (source.suffix != MODEL_SUFFIX and is_picture_file(source))):
        return Model.load(source)
    model = Model(config)
    learn_with_progress(model, read_folder(source))
    return model


def model_files(source: Path) -> list[Path]:
    """The model file, or the pictures, that a MODEL argument names."""
    return list_files(source, is_picture_file) if source.is_dir() else [source]


def learn_with_progress(model: Model, objects: dict[str, list[View]]) -> None:
    if len(objects) > 1 and all(map(is_only_a_viewpoint, objects)):
        note(
            f"warning: {next(iter(objects))} and the rest are learned as different objects; for "
            "views of one, give the folder above theirs, or use `learn --name NAME`"
        )
    with progress_bar("Learning", sum(map(len, objects.values()))) as progress:
        model.add_many(objects, progress=progress)
