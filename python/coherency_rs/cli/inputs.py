"""The files of a run of `coherency detect`, their short names, and where their drawings go."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from coherency_rs._io.folders import is_folder, is_picture_file
from coherency_rs._io.video import is_video_file
from coherency_rs._search.batch import files_to_search
from coherency_rs.cli.kinds import DRAWING
from coherency_rs.errors import CoherencyError

#: Other formats are drawn as PNG, since not all that Pillow reads can hold a colour picture.
_DRAWN_AS_THEY_ARE = frozenset({".jpg", ".jpeg", ".png"})


def names_a_picture(draw: Path) -> bool:
    """A folder that is there already stays a folder of drawings, whatever its name."""
    return is_picture_file(draw) and not is_folder(draw)


def names_a_video(draw: Path) -> bool:
    return is_video_file(draw) and not is_folder(draw)


class Inputs:
    """Each file once, in the order given, with folders opened up."""

    def __init__(self, given: Iterable[Path], drawings: Path | None) -> None:
        self._drawings = None if drawings is None or names_a_video(drawings) else drawings
        files: dict[Path, Path] = {}
        #: Why some folders cannot be searched. The run reports these, and searches the rest.
        self.errors: list[CoherencyError] = []
        folders = []
        for path in given:
            whole = is_folder(path)
            folders.append(_absolute(path) if whole else _absolute(path).parent)
            for found in self._in_folder(path) if whole else [path]:
                if isinstance(found, CoherencyError):
                    self.errors.append(found)
                else:
                    files.setdefault(_absolute(found), found)
        if self.errors and not files:
            raise self.errors[0]
        self._shared = shared_depth(folders)
        self.files = list(files.values())

    def short_name(self, source: str | Path) -> str:
        """A file's path below the folder that all of the files share."""
        return name_below(_absolute(source), self._shared)

    def drawing(self, source: str | Path, frame: int | None = None) -> Path:
        """The drawings mirror the inputs' folders. Frames and pages get a folder of their own."""
        if self._drawings is not None and names_a_picture(self._drawings):
            return self._drawings
        path = Path(self._drawings or "", self.short_name(source))
        if frame is not None:
            return path / f"{frame:06d}.jpg"
        return path if path.suffix.lower() in _DRAWN_AS_THEY_ARE else Path(f"{path}.png")

    def _in_folder(self, folder: Path) -> list[Path | CoherencyError]:
        """Without the drawings of an earlier run, if they lie within."""
        files = files_to_search(folder)
        if self._drawings is None or _absolute(folder) not in _absolute(self._drawings).parents:
            return files
        drawings = _absolute(self._drawings)
        return [
            file
            for file in files
            if isinstance(file, CoherencyError)
            or not (_absolute(file).is_relative_to(drawings) and _is_drawing(file))
        ]


def _is_drawing(file: Path) -> bool:
    """Any other picture in the folder of drawings is a scene, and so is never drawn over."""
    try:
        return file.is_file() and DRAWING.matches(file)
    except OSError:  # Searching it will say why.
        return False


def shared_depth(folders: Sequence[PurePath]) -> int:
    """How many leading parts these absolute paths share: none, if they lie on several drives."""
    first = folders[0]
    for above in (first, *first.parents):
        if all(folder.is_relative_to(above) for folder in folders):
            return len(above.parts)
    return 0


def name_below(path: PurePath, depth: int) -> str:
    """The path without its first `depth` parts. A drive that is left becomes a folder's name."""
    if depth:
        return "/".join(path.parts[depth:])
    return "/".join([*re.findall(r"[^\\/:?]+", path.drive), *path.parts[1:]])


def _absolute(path: str | Path) -> Path:
    """With no `..` left, but with links as they are named."""
    return Path(os.path.abspath(path))  # noqa: PTH100
