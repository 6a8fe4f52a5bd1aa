"""Continuing an interrupted run. Its JSON lines are the only record of what was done.

So each line says which search made it, and from which folder its picture's path starts.
"""

import codecs
import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from coherency_rs._base.threads import cached_property
from coherency_rs.camera import as_camera
from coherency_rs.cli.terminal import note
from coherency_rs.errors import InputError, file_errors

#: A file's real path, and the frame's number if it is a video.
Key: TypeAlias = tuple[str, int | None]

_LINE_START = b'{"image": '
_AFRESH = "name another output, or leave out --resume to start afresh"


def key_of(source: str | Path, frame: int | None = None) -> Key:
    return os.path.realpath(source), frame


class Journal:
    """The lines of one search. `results` is their file, or None for standard output."""

    def __init__(self, results: Path | None, checksum: bytes, options: Mapping[str, Any]) -> None:
        self._results = results
        self._home = Path(os.path.realpath(results)).parent if results else Path()
        given = {
            name: sorted(set(value)) if isinstance(value, list) else value
            for name, value in options.items()
            if value is not None
        }
        if "camera" in given:  # What counts is the calibration, and not where its file lies.
            given["camera"] = as_camera(given["camera"], "camera").for_core()
        self._model = checksum.hex()
        self._options = f"{zlib.crc32(json.dumps(given, sort_keys=True).encode()):08x}"

    def fields(self, source: str) -> dict[str, str]:
        """What a picture's line needs for the run to be continued from anywhere."""
        fields = {"search": f"{self._model}-{self._options}"}
        if self._folder == os.curdir or Path(source).is_absolute():
            return fields
        return fields | {"folder": self._folder}

    @cached_property
    def _folder(self) -> str:
        """The working folder, as seen from the results."""
        if self._results is None or not self._results.is_file():
            return os.curdir
        here = os.path.realpath(os.curdir)
        try:  # Relative, so that the results can move with their pictures.
            return Path(os.path.relpath(here, self._home)).as_posix()
        except ValueError:  # No relative path leads to another drive.
            return here

    def recover(self) -> set[Key]:
        """The pictures that have their line. A last line that was cut short is removed."""
        done: set[Key] = set()
        if self._results is None or not self._results.is_file():
            return done
        unchecked = False
        with file_errors(self._results, "resume"), self._results.open("r+b") as file:
            line = b"\n"
            for number, line in enumerate(file, 1):
                text = line.removeprefix(codecs.BOM_UTF8)
                if _is_cut_short(text):
                    file.truncate(file.tell() - len(line))
                    break
                if text.strip():
                    record = self._read(text, number)
                    unchecked |= "search" not in record
                    done.add(self._key(record, number))
            else:
                if not line.endswith(b"\n"):
                    file.write(os.linesep.encode())
        if unchecked:
            note(f"warning: {self._results}: some lines do not name their model and options")
        return done

    def _read(self, text: bytes, number: int) -> dict[str, Any]:
        record = _parsed(text)
        if not (
            isinstance(record, dict)
            and isinstance(record.get("detections"), list)
            and isinstance(record.get("image"), str)
            and isinstance(record.get("folder", ""), str)
            and isinstance(record.get("frame"), int | None)
        ):
            raise self._refusal(
                number, "is not a result as `coherency detect --format jsonl` writes it, in UTF-8"
            )
        if "search" in record:
            model, _, options = str(record["search"]).partition("-")
            if (model, options) != (self._model, self._options):
                other = "another model" if model != self._model else "other options"
                raise self._refusal(number, f"was made with {other}; {_AFRESH}")
        return record

    def _key(self, record: dict[str, Any], number: int) -> Key:
        image, frame = record["image"], record.get("frame")
        then = self._home / record.get("folder", "") / image
        if os.path.exists(then) or not os.path.exists(image):  # noqa: PTH110 (Path.exists can raise)
            return key_of(then, frame)
        # Lines that were sent to standard output, or moved, may start from the working folder.
        if "folder" in record:
            raise self._refusal(
                number,
                f"is of {then}, which is gone, and {image} may be another picture; "
                f"put the results back where they were written, or {_AFRESH}",
            )
        return key_of(image, frame)

    def _refusal(self, number: int, why: str) -> InputError:
        return InputError(f"{self._results}: cannot resume: line {number} {why}")


def _parsed(line: bytes) -> object:
    try:
        return json.loads(line.decode())
    except (ValueError, RecursionError):
        return None


def _is_cut_short(line: bytes) -> bool:
    """Whether this is the start of one of our lines, and no more."""
    starts_as_ours = _LINE_START.startswith(line[: len(_LINE_START)])
    return starts_as_ours and line.splitlines() == [line] and _parsed(line) is None
