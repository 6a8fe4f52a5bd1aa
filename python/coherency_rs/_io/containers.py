"""What the bytes of a video file say, and FFmpeg does not pass on.

FFmpeg takes the end of a file for the end of its video, even where the container states a greater
length. Durations cannot tell: sound may outlast the picture, and a last frame may be held.
"""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import IO

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
#: A file's headers lie within this many bytes of its start.
_HEAD_LENGTH = 65536


def is_cut_short(path: Path, format_name: str) -> bool:
    """Whether the file is shorter than its container says. `format_name` is FFmpeg's."""
    stated_length = _STATED_LENGTHS.get(format_name.partition(",")[0])
    if stated_length is None or not path.is_file():
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        return stated_length(file, size) > size


def is_typescript(path: Path) -> bool:
    """Whether this is source code, which shares two suffixes with transport streams."""
    if path.suffix.lower() not in (".ts", ".mts"):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_LENGTH)
    except OSError:  # Reading it as a video will say why.
        return False
    return bool(head) and b"\0" not in head  # Source code has no zero byte.


def _matroska_length(file: IO[bytes], _: int) -> int:
    """The end of the segment, which follows the EBML header (RFC 8794, RFC 9559)."""
    end = 0
    for _element in ("header", "segment"):
        file.seek(end + 4)
        field = file.read(8).ljust(8, b"\0")
        # Leading zeros give the field's width, and a 1 ends them.
        width = min(9 - field[0].bit_length(), 8)
        all_ones = 2 ** (7 * width) - 1
        length = int.from_bytes(field[:width]) & all_ones
        if length == all_ones:  # A live recording, of unknown length.
            return 0
        end += 4 + width + length
    return end


def _avi_length(file: IO[bytes], size: int) -> int:
    """The end of the last RIFF chunk. A long file has several."""
    end = 0
    while end + 8 <= size:
        file.seek(end)
        kind, length = struct.unpack("<4sI", file.read(8))
        if kind != b"RIFF" or length == 0xFFFFFFFF:  # The latter was written to a pipe.
            break
        end += end % 2 + 8 + length
    return end


def _mp4_length(file: IO[bytes], size: int) -> int:
    """The end of the last box of media. Cameras append data of their own, in any form."""
    start = end = 0
    while start + 16 <= size:
        file.seek(start)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16))
        if (length := long_length if length == 1 else length) < 8:
            break
        start += length
        if kind in (b"mdat", b"moof"):
            end = start
    return end


def _asf_length(file: IO[bytes], _: int) -> int:
    """The size in the file's properties, unless they flag a broadcast."""
    properties = file.read(_HEAD_LENGTH).partition(_ASF_FILE_PROPERTIES)[2]
    is_broadcast = int.from_bytes(properties[72:73]) & 1
    return 0 if is_broadcast else int.from_bytes(properties[24:32], "little")


_STATED_LENGTHS: dict[str, Callable[[IO[bytes], int], int]] = {
    "matroska": _matroska_length,
    "avi": _avi_length,
    "mov": _mp4_length,
    "asf": _asf_length,
}
