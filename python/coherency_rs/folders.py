"""Which files of a folder are pictures. Everything else is passed over."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from PIL import Image

from coherency_rs.errors import file_errors

#: Known without loading Pillow's plugins. Pillow needs one more for HEIF, but a photograph that
#: cannot be read deserves an error rather than silence.
_COMMON_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".heic", ".heif"})
#: Pillow recognises these, but needs another program to draw them, or cannot at all.
_NOT_DECODED = frozenset({"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"})
#: Hidden files, and the folders of thumbnails that archivers and file servers leave.
_LITTER = (".", "__MACOSX", "@eaDir")
_MASK_MARK = ".mask"


def is_picture_file(path: Path) -> bool:
    """Whether the file's name is that of a picture or a mask."""
    suffix = path.suffix.lower()
    return suffix in _COMMON_SUFFIXES or suffix in _pillow_suffixes()


def masked_stem(path: Path) -> str | None:
    """`view` for `view.mask.png`; None for a file that is not a mask."""
    stem = path.stem
    return stem[: -len(_MASK_MARK)] if stem.lower().endswith(_MASK_MARK) else None


def is_scene_file(path: Path) -> bool:
    """Whether the file's name is that of a picture, and not of a mask."""
    return is_picture_file(path) and masked_stem(path) is None


def list_files(folder: Path, wanted: Callable[[Path], bool] = is_scene_file) -> list[Path]:
    """The wanted files in `folder` and below it, sorted by name."""
    return list(_walk(folder, wanted, frozenset()))


def _walk(folder: Path, wanted: Callable[[Path], bool], above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # A link back to a parent.
        return
    with file_errors(folder, "list the folder"):
        entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(_LITTER):
            continue
        if entry.is_dir():
            yield from _walk(entry, wanted, above | {real})
        elif wanted(entry):
            yield entry


@cache
def _pillow_suffixes() -> frozenset[str]:
    formats = Image.registered_extensions()
    readable = (Image.OPEN.keys() | {"MPO"}) - _NOT_DECODED
    return frozenset(suffix for suffix, name in formats.items() if name in readable)
