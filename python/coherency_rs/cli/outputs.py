"""Refusing, before any work is done, an output that would destroy a file of another kind."""

import os
from collections.abc import Iterable
from pathlib import Path

from coherency_rs.errors import FileError, InputError, ModelFileError
from coherency_rs.folders import is_picture_file
from coherency_rs.model import Model
from coherency_rs.video import is_video_file

MODEL_SUFFIX = ".safetensors"


def check_model_output(output: Path) -> None:
    """A model may replace another, or a damaged one that has a model's name."""
    suffix = output.suffix.lower()
    if output.is_dir() or is_picture_file(output) or suffix in (".json", ".toml"):
        raise FileError(f"{output}: not a name for a model file; try shop{MODEL_SUFFIX}")
    if not output.parent.is_dir():
        raise FileError(f"{output}: cannot save the model: there is no folder {output.parent}")
    if suffix != MODEL_SUFFIX and output.exists() and not _is_empty_or_a_model(output):
        raise FileError(f"{output}: exists and is not a model; name another file, or remove it")


def check_results_output(output: Path, read: Iterable[Path]) -> None:
    """Results are text, and replace none of the files that are `read`."""
    is_read = os.path.realpath(output) in map(os.path.realpath, read)
    is_model = output.suffix.lower() in (MODEL_SUFFIX, ".toml")
    if is_read or is_model or is_picture_file(output) or is_video_file(output):
        raise InputError(
            f"{output}: --output is for the results as text; name another file "
            "(for pictures, use --draw FOLDER)"
        )


def check_drawings(drawings: Iterable[Path], read: Iterable[Path]) -> None:
    """Drawings replace none of the files that are `read`, under any of their names."""
    originals = set(map(os.path.realpath, read))
    for drawing in drawings:
        if os.path.realpath(drawing) in originals:
            raise InputError(f"--draw would overwrite {drawing}; name another place")


def _is_empty_or_a_model(path: Path) -> bool:
    if path.is_file() and not path.stat().st_size:
        return True
    try:
        Model.load(path)
    except ModelFileError:
        return False
    return True
