"""The one rule on what a command may replace, applied before any work is done.

A command replaces only an empty file, or one whose content shows that it is an earlier output of
the same kind. Any other file needs `--force`, and a file that the command reads is never replaced.

    outputs = Outputs(read=pictures, force=force)
    outputs.claim(report, kinds.REPORT)
"""

import os
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from coherency_rs._base.threads import cached_property
from coherency_rs.cli.parameters import Option
from coherency_rs.errors import FileError, file_errors

ForceOption = Annotated[
    bool,
    Option("--force", help="Replace files that are not earlier outputs, but never an input."),
]


@dataclass(frozen=True)
class Kind:
    """A kind of output. `coherency_rs.cli.kinds` has those that several commands share."""

    #: Completes "is not ...".
    noun: str
    #: Whether the file at this path is of this kind, judged by its content.
    matches: Callable[[Path], bool]


class Outputs:
    """Guards the outputs of one run. `read` is gone through only if an output exists already."""

    def __init__(self, read: Iterable[Path | None], force: bool) -> None:
        self._read, self._force = read, force

    def claim(self, path: Path, kind: Kind) -> None:
        """Raise an error unless a file of this kind may be written at `path`."""
        with file_errors(path, "write here"):
            # Resolved, since `new/../old` comes to name a file once the folder `new` is made.
            real = Path(os.path.realpath(path))
            if real.is_dir():
                raise FileError(f"{path}: is a folder; name a file")
            if not real.is_file():
                above = next(filter(Path.exists, real.parents), None)
                if above is not None and not above.is_dir():
                    raise FileError(f"{path}: cannot write here: {above} is not a folder")
            elif _identity(real) in self._inputs:
                raise FileError(f"{path}: this would overwrite an input; name another place")
            elif not (self._force or real.stat().st_size == 0 or kind.matches(real)):
                raise FileError(
                    f"{path}: exists and is not {kind.noun}; "
                    "name another place, or overwrite it with --force"
                )

    @cached_property
    def _inputs(self) -> set[Hashable]:
        return set(map(_identity, filter(None, self._read)))


def require_folder_of(path: Path, action: str) -> None:
    """For outputs whose folder is not made for them."""
    if not path.parent.is_dir():
        raise FileError(f"{path}: cannot {action}: there is no folder {path.parent}")


def _identity(path: Path) -> Hashable:
    """What all the names of a file share: its links, and its spellings on a case-blind disk."""
    try:
        status = path.stat()
    except OSError:  # Reading it will say why.
        return None
    if status.st_ino == 0:  # Some network drives do not number their files.
        return os.path.realpath(path).casefold()
    return status.st_dev, status.st_ino
