"""Tables for standard output; messages and progress bars for standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from coherency_rs._base.spelling import did_you_mean

#: A missing file's name is compared with at most so many of its folder. Names share their suffix,
#: so they must be more alike than other words.
_MAX_NEIGHBOURS, _FILE_LIKENESS = 2000, 0.8


def printable(text: object) -> str:
    """`text` with its control characters escaped, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def note(message: object) -> None:
    """Tell the user something that is not a result."""
    print(printable(message), file=sys.stderr, flush=True)


def report_error(error: BaseException) -> None:
    message = "out of memory" if isinstance(error, MemoryError) else str(error)
    note(f"error: {message}{_nearest_file(message)}")


def _nearest_file(message: str) -> str:
    """A suggestion for a message that says that a file is missing. Ours start with its path."""
    if "no such f" not in message.lower():
        return ""
    folder, name = os.path.split(path := message.partition(": ")[0])
    try:
        with os.scandir(folder or ".") as entries:
            names = [entry.name for entry in islice(entries, _MAX_NEIGHBOURS)]
    except (OSError, ValueError):
        return ""
    # In a numbered series, the file with the next number is no better guess than any other.
    others = [other for other in names if re.sub(r"\d", "", other) != re.sub(r"\d", "", name)]
    return "" if os.path.lexists(path) else did_you_mean(name, others, _FILE_LIKENESS)


def counted(count: int, noun: str) -> str:
    """`1 view`, `2 views`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Table:
    """Aligned columns of plain text, whose rows can be printed as they come.

    `columns` maps each heading to a width: positive to align right, and negative to align left.
    """

    def __init__(self, columns: dict[str, int]) -> None:
        self._columns = columns

    def heading(self) -> str:
        return self.row(list(self._columns))

    def row(self, cells: Sequence[object]) -> str:
        padded = []
        for cell, (heading, width) in zip(cells, self._columns.items(), strict=True):
            text = printable(cell)
            padding = " " * (max(abs(width), len(heading)) - text_width(text))
            padded.append(padding + text if width > 0 else text + padding)
        return "  ".join(padded).rstrip()


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> None:
    """Print a whole table, its first `left` columns aligned left and the others right."""
    widths = [max(map(text_width, column)) for column in zip(headings, *rows, strict=True)]
    signed = [-width if place < left else width for place, width in enumerate(widths)]
    table = Table(dict(zip(headings, signed, strict=True)))
    print(table.heading(), *map(table.row, rows), sep="\n")


def text_width(text: object) -> int:
    """How many of the terminal's cells `text` takes."""
    shown = printable(text)
    if shown.isascii():
        return len(shown)
    from rich.cells import cell_len

    return cell_len(shown)


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar, if standard error is a terminal. Call what this yields with the number done."""
    # A bar of one step says nothing, and takes longer to load than a small search.
    if total == 1 or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # Results that go to a file must stay there.
    ) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda done: bar.update(task, completed=done)
