"""The files of a run of `coherency detect`, their short names, and where their drawings go."""

import os
from collections.abc import Iterable
from pathlib import Path

from coherency_rs.batch import files_to_search
from coherency_rs.cli.kinds import DRAWING

#: Other formats are drawn as PNG, since not all that Pillow reads can hold a colour picture.
_DRAWN_AS_THEY_ARE = frozenset({".jpg", ".jpeg", ".png"})


class Inputs:
    """Each file once, in the order given, with folders opened up."""

    def __init__(self, given: Iterable[Path], drawings: Path | None) -> None:
        self._drawings = drawings
        files: dict[Path, Path] = {}
        folders = []
        for path in given:
            is_folder = path.is_dir()
            folders.append(_absolute(path) if is_folder else _absolute(path).parent)
            for file in self._in_folder(path) if is_folder else [path]:
                files.setdefault(_absolute(file), file)
        self._root = Path(os.path.commonpath(folders))
        self.files = list(files.values())

    def short_name(self, source: str | Path) -> str:
        """A file's path below the folder that all of the files share."""
        return Path(*_absolute(source).parts[len(self._root.parts) :]).as_posix()

    def drawing(self, source: str | Path, frame: int | None = None) -> Path:
        """The drawings mirror the inputs' folders. A video gets a folder of its frames."""
        path = Path(self._drawings or "", self.short_name(source))
        if frame is not None:
            return path / f"{frame:06d}.jpg"
        return path if path.suffix.lower() in _DRAWN_AS_THEY_ARE else Path(f"{path}.png")

    def _in_folder(self, folder: Path) -> list[Path]:
        """Without the drawings of an earlier run, if they lie within."""
        files = files_to_search(folder)
        if self._drawings is None or _absolute(folder) not in _absolute(self._drawings).parents:
            return files
        drawings = _absolute(self._drawings)
        return [
            file
            for file in files
            if not (_absolute(file).is_relative_to(drawings) and _is_drawing(file))
        ]


def _is_drawing(file: Path) -> bool:
    """Any other picture in the folder of drawings is a scene, and so is never drawn over."""
    try:
        return file.is_file() and DRAWING.matches(file)
    except OSError:  # Searching it will say why.
        return False


def _absolute(path: str | Path) -> Path:
    """With no `..` left, but with links as they are named."""
    return Path(os.path.abspath(path))  # noqa: PTH100
