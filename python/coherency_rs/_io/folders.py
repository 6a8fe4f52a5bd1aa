"""Which files of a folder are pictures. Everything else is passed over."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image

from coherency_rs.errors import FileError, file_errors

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf"})
#: Known without loading Pillow's plugins, or read by another library.
_COMMON_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".heic", ".heif", ".hif"}) | TIFF_SUFFIXES
#: Pillow recognises these, but needs another program to draw them, or cannot at all.
_NOT_DECODED = frozenset({"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"})
#: Hidden files, and the folders of thumbnails that archivers and file servers leave.
_LITTER = (".", "__MACOSX", "@eaDir")
_MASK_MARK = ".mask"


def is_picture_file(path: Path) -> bool:
    """Whether the file's name is that of a picture or a mask."""
    suffix = path.suffix.lower()
    # Asking Pillow loads all of its plugins, which is slow.
    return suffix in _COMMON_SUFFIXES or (suffix != "" and suffix in _pillow_suffixes())


def masked_stem(path: Path) -> str | None:
    """`view` for `view.mask.png`; None for a file that is not a mask."""
    stem = path.stem
    return stem[: -len(_MASK_MARK)] if stem.lower().endswith(_MASK_MARK) else None


def is_scene_file(path: Path) -> bool:
    """Whether the file's name is that of a picture, and not of a mask."""
    return is_picture_file(path) and masked_stem(path) is None


def list_files(folder: Path, wanted: Callable[[Path], bool] = is_scene_file) -> list[Path]:
    """The wanted files in `folder` and below it, sorted by name. All of it must be readable."""
    files = []
    for found in walk(folder, wanted):
        if isinstance(found, FileError):
            raise found
        files.append(found)
    return files


def walk(
    folder: Path,
    wanted: Callable[[Path], bool],
    on_empty: Callable[[Path], object] = lambda _: None,
    above: frozenset[str] = frozenset(),
) -> Iterator[Path | FileError]:
    """The wanted files in order of name, and an error in the place of each unreadable folder.

    `on_empty` is told of each subfolder that holds nothing.
    """
    real = os.path.realpath(folder)
    if real in above:  # A link back to a parent.
        return
    try:
        with file_errors(folder, "list the folder"):
            entries = [entry for entry in folder.iterdir() if not entry.name.startswith(_LITTER)]
            if entries:  # A folder may let its names be read, and nothing else.
                with suppress(FileNotFoundError):
                    entries[0].lstat()
    except FileError as error:
        yield error
        return
    if above and not entries:
        on_empty(folder)
    for entry in sorted(entries, key=lambda entry: entry.name):
        if is_folder(entry):
            yield from walk(entry, wanted, on_empty, above | {real})
        elif wanted(entry):
            yield entry


def is_folder(path: Path | str) -> bool:
    """Unlike `Path.is_dir`, False for a name that cannot be looked up. Reading it will say why."""
    return os.path.isdir(path)  # noqa: PTH112


@cache
def _pillow_suffixes() -> frozenset[str]:
    formats = Image.registered_extensions()
    readable = (Image.OPEN.keys() | {"MPO"}) - _NOT_DECODED
    return frozenset(suffix for suffix, name in formats.items() if name in readable)
