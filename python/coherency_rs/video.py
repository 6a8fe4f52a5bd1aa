"""The frames of a video file, through PyAV."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from coherency_rs.decoding import check_size
from coherency_rs.errors import FileError, reason
from coherency_rs.extras import require
from coherency_rs.pictures import StrPath

_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".webm", ".wmv", ".y4m"}
)


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video. It serves wherever a picture does."""

    #: (H, W, 3) RGB, upright.
    pixels: NDArray[np.uint8] = field(repr=False)
    source: str
    #: Counted from 0.
    number: int
    #: Seconds since the first frame; None if the file keeps no times.
    time: float | None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.pixels, dtype) if copy else np.asarray(self.pixels, dtype)


def is_video_file(path: Path) -> bool:
    """Whether the file's name is that of a video."""
    return path.suffix.lower() in _SUFFIXES


def read_video(path: StrPath) -> Iterator[Frame]:
    """Each frame in turn, turned upright as a player would show it."""
    source = str(path)
    av = require("av", "video", f"{source}: reading video")
    number, first_time = 0, None
    try:
        # FFmpeg takes a relative name with a colon for a URL.
        with av.open(str(Path(path).absolute())) as container:
            if not container.streams.video:
                raise FileError(f"{source}: holds no video")
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            converter = av.video.reformatter.VideoReformatter()
            for frame in _decode(container.demux(stream), source):
                check_size(frame.width, frame.height, source)
                first_time = frame.time if first_time is None else first_time
                pixels = converter.reformat(frame, format="rgb24").to_ndarray()
                upright = np.rot90(pixels, round(frame.rotation / 90))
                time = None if frame.time is None else frame.time - first_time
                yield Frame(upright, source, number, time)
                number += 1
    except av.FFmpegError as error:
        where = f" past frame {number - 1}" if number else ""
        raise FileError(f"{source}: cannot read the video{where}: {reason(error)}") from error
    if number == 0:
        raise FileError(f"{source}: the video has no frames")


def _decode(packets: Iterator[Any], source: str) -> Iterator[Any]:
    """All frames that can be had. Decoders on threads pass over damage, so it is reported last."""
    damaged = False
    for packet in packets:
        damaged |= packet.is_corrupt
        yield from packet.decode()
    if damaged:
        raise FileError(f"{source}: the video is damaged or cut short; frames are missing")
