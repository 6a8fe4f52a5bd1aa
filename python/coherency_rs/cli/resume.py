"""Continuing an interrupted run. Its JSON lines are the only record of what was done."""

import codecs
import json
import os
from pathlib import Path
from typing import TypeAlias

from coherency_rs.errors import InputError, file_errors

#: A file's real path, and the frame's number if it is a video.
Key: TypeAlias = tuple[str, int | None]

_LINE_START = b'{"image": '


def key_of(source: str | Path, frame: int | None = None) -> Key:
    return os.path.realpath(source), frame


def _is_cut_short(line: bytes) -> bool:
    """Whether this is the start of one of our lines, and no more."""
    return line.splitlines() == [line] and _LINE_START.startswith(line[: len(_LINE_START)])


def recover(results: Path) -> set[Key]:
    """The pictures that have their line. A last line that the interruption cut short is removed."""
    done: set[Key] = set()
    if not results.exists():
        return done
    with file_errors(results, "resume"), results.open("r+b") as file:
        line = b"\n"
        for number, line in enumerate(file, 1):
            text = line.removeprefix(codecs.BOM_UTF8)
            try:
                if text.strip():
                    record = json.loads(text.decode())
                    done.add(key_of(record["image"], record.get("frame")))
            except (ValueError, TypeError, KeyError, RecursionError):
                if not _is_cut_short(text):
                    raise InputError(
                        f"{results}: cannot resume: line {number} is not a result as "
                        "`coherency detect --format jsonl` writes it, in UTF-8"
                    ) from None
                file.truncate(file.tell() - len(line))
                return done
        if not line.endswith(b"\n"):
            file.write(b"\n")
    return done
