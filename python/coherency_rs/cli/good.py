"""`coherency learn --good`: which object each picture of a good part is a sample of."""

from collections.abc import Sequence
from pathlib import Path

from coherency_rs._io.folders import is_folder
from coherency_rs._search.batch import files_to_search, may_hold_frames
from coherency_rs._search.inspecting import good_counts
from coherency_rs.cli.terminal import progress_bar
from coherency_rs.errors import CoherencyError, InputError
from coherency_rs.model import Model


def good_files(sources: Sequence[Path]) -> dict[Path, list[Path]]:
    """The pictures and videos of each source."""
    files = {}
    for source in sources:
        found = files_to_search(source) if is_folder(source) else [source]
        if errors := [each for each in found if isinstance(each, CoherencyError)]:
            raise errors[0]
        files[source] = [each for each in found if isinstance(each, Path)]
    return files


def learn_good(model: Model, files: dict[Path, list[Path]], names: Sequence[str]) -> int:
    """Add the files as good samples, and say how many parts they gave.

    A file is a sample of the object that its folder is named after, or else of the one of `names`.
    """
    by_name: dict[str, list[Path]] = {}
    for source, paths in files.items():
        for path in paths:
            by_name.setdefault(_owner(model, source, path, names), []).append(path)
    before = sum(good_counts(model.snapshot).values())
    for name, paths in by_name.items():
        total = None if any(map(may_hold_frames, paths)) else len(paths)
        with progress_bar(f"Learning good {name}", total) as progress:
            model.add_good(name, paths, progress=progress)
    return sum(good_counts(model.snapshot).values()) - before


def _owner(model: Model, source: Path, path: Path, names: Sequence[str]) -> str:
    for folder in (*path.relative_to(source).parts[:-1], source.name):
        if folder in model:
            return folder
    if len(names) != 1:
        raise InputError(
            f"{path}: which object is this a good sample of? Put it in a folder with that "
            "object's name, or give --name"
        )
    return names[0]
