"""Where a run's results go: a file, or standard output."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from coherency_rs.errors import file_errors


class Destination:
    """A stream whose earlier content stays until the first new text is sent."""

    def __init__(self, stream: TextIO, replace: bool = False) -> None:
        self._stream = stream
        #: Whether `--output` named it.
        self.is_named = stream is not sys.stdout
        try:
            #: Text that goes anywhere else may end up on a terminal.
            self.is_file = stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
        except (OSError, ValueError):
            self.is_file = False
        self._replace = replace and self.is_file

    def send(self, text: str) -> None:
        if self._replace:
            self._stream.truncate(0)
            self._replace = False
        self._stream.write(text)
        self._stream.flush()

    def starts_a_file(self) -> bool:
        return self._replace or (self.is_file and not os.fstat(self._stream.fileno()).st_size)

    def use_utf8(self) -> None:
        """On Windows, standard output that goes to a file or a pipe has a legacy encoding."""
        if isinstance(self._stream, io.TextIOWrapper) and not self._stream.isatty():
            self._stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextmanager
def open_destination(output: Path | None, append: bool) -> Iterator[Destination]:
    """The file, or standard output. A file that cannot be written is reported at once."""
    with file_errors(output or "standard output", "write the results"):
        if output is None:
            yield Destination(sys.stdout)
            return
        is_new = not output.exists()
        try:  # A picture's path can hold bytes that are no text.
            with output.open("a", encoding="utf-8", errors="backslashreplace") as stream:
                yield Destination(stream, replace=not append)
        finally:
            if is_new and output.is_file() and not output.stat().st_size:
                output.resolve().unlink()
