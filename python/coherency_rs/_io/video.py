"""The frames of a video file, through PyAV."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from coherency_rs._base.extras import require
from coherency_rs._io.containers import is_cut_short
from coherency_rs._io.limits import check_size
from coherency_rs._io.pictures import StrPath
from coherency_rs.errors import FileError, reason

_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".flv", ".m2t", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)
#: These containers keep when a frame is decoded, not when it is shown. FFmpeg's guess at the latter
#: is out of order if there are B-frames.
_TIMED_BY_DECODING = ("avi", "asf")
#: Frames a second that FFmpeg assumes of a stream that does not say.
USUAL_RATE = 25


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, or one page of a TIFF file. It serves wherever a picture does."""

    #: (H, W, 3) RGB bytes, upright. A page keeps its own channels and depth.
    pixels: NDArray[Any] = field(repr=False)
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
    """Each frame in turn, as a player would show it: turned, mirrored and with square pixels."""
    source = str(path)
    av = require("av", "video", f"{source}: reading video")
    # FFmpeg takes a relative name with a colon for a URL.
    with (
        video_errors(av, source, "read the video"),
        av.open(str(Path(path).absolute())) as container,
    ):
        yield from (frame() for frame in decoded_frames(av, container, source, Path(path)))


@contextmanager
def video_errors(av: Any, source: str, action: str) -> Iterator[None]:
    """Turn FFmpeg's errors into ours. Theirs are not chained, since they quote a URL's password."""
    try:
        yield
    except FileError:
        raise
    except (av.FFmpegError, OSError) as error:
        cause = "no answer in time" if isinstance(error, av.ExitError) else reason(error)
        raise FileError(f"{source}: cannot {action}: {cause}") from None


def decoded_frames(
    av: Any, container: Any, source: str, path: Path | None = None, *, live: bool = False
) -> Iterator[Callable[[], Frame]]:
    """For each frame, a function that converts it. In a `live` stream, lost data is no error."""
    stream = _video_stream(container, source)
    # Decoding several frames at once is faster, but holds each back until later ones have come.
    stream.codec_context.thread_type = "SLICE" if live else "AUTO"
    display, clock, count = _Display(av, stream, source), _Clock(stream), 0

    def converted(frame: Any, number: int, time: float | None) -> Frame:
        with video_errors(av, source, f"read frame {number}"):
            return Frame(display.pixels(frame), source, number, time)

    frames = _decode(av, stream, source, live)
    while True:
        with video_errors(av, source, "read the video" + f" past frame {count - 1}" * (count > 0)):
            frame = next(frames, None)
        if frame is None:
            break
        yield partial(converted, frame, count, clock.time(frame))
        count += 1
    if path is not None and is_cut_short(path, container.format.name):
        raise _damaged(source)
    if count == 0:
        raise FileError(f"{source}: the video has no frames")


def _video_stream(container: Any, source: str) -> Any:
    if not container.streams.video:
        raise FileError(f"{source}: holds no video")
    stream = container.streams.video[0]
    if stream.codec_context is None:
        raise FileError(f"{source}: cannot read the video: FFmpeg has no decoder for its codec")
    return stream


def _decode(av: Any, stream: Any, source: str, live: bool) -> Iterator[Any]:
    """All frames that can be had. Damage is passed over, and reported last."""
    # A recording of a broadcast starts anywhere, and cannot be decoded before its first key frame.
    started, damaged = stream.container.format.name != "mpegts", False
    for packet in _packets(av, stream, live and source.lower().startswith("http")):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged |= started
            continue
        damaged |= started and packet.is_corrupt
        started |= bool(frames)
        yield from frames
    if damaged and not live:
        raise _damaged(source)


def _packets(av: Any, stream: Any, is_open_ended: bool) -> Iterator[Any]:
    """A web server ends a stream of no length by hanging up, which FFmpeg takes for an error."""
    try:
        yield from stream.container.demux(stream)
    except av.FFmpegError as error:
        if not (is_open_ended and error.errno == errno.EIO):
            raise


def _damaged(source: str) -> FileError:
    return FileError(f"{source}: the video is damaged or cut short; frames may be missing")


class _Display:
    """Makes the picture that a player shows of each frame of one stream."""

    def __init__(self, av: Any, stream: Any, source: str) -> None:
        self._converter, self._source = av.video.reformatter.VideoReformatter(), source
        self._pixel_aspect = stream.sample_aspect_ratio or 1
        self._mirrored: bool | None = None

    def pixels(self, frame: Any) -> NDArray[np.uint8]:
        width = round(frame.width * self._pixel_aspect)
        check_size(max(width, frame.width), frame.height, self._source)
        if self._mirrored is None:  # Asked once: side data keeps its frame alive until collected.
            self._mirrored = _is_mirrored(frame)
        stretch = {} if width == frame.width else {"width": width, "interpolation": "BICUBIC"}
        rgb = self._converter.reformat(frame, format="rgb24", **stretch)
        pixels: NDArray[np.uint8] = rgb.to_ndarray()
        # The rotation says where the x axis goes, so what a mirror flips is the stored y axis.
        return np.rot90(pixels[::-1] if self._mirrored else pixels, round(frame.rotation / 90))


def _is_mirrored(frame: Any) -> bool:
    """Whether the frame's 3 x 3 display matrix has a negative determinant."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    return bool(np.linalg.det(np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]) < 0)


class _Clock:
    """Gives the frames of one stream their seconds since the first. It never runs backwards."""

    def __init__(self, stream: Any) -> None:
        self._stamp = "dts" if stream.container.format.name in _TIMED_BY_DECODING else "pts"
        self._tick = stream.time_base
        self._period = 1 / Fraction(stream.guessed_rate or USUAL_RATE)
        self._origin: Fraction | None = None
        self._next = self._last = Fraction(0)

    def time(self, frame: Any) -> float | None:
        stamp = getattr(frame, self._stamp)
        time = self._next
        if stamp is not None:
            # Stamps start again where two recordings were joined.
            if self._origin is None or stamp * self._tick - self._origin < self._last:
                self._origin = stamp * self._tick - time
            time = stamp * self._tick - self._origin
        self._last, self._next = time, time + self._period
        return None if self._origin is None and frame.pts is None else float(time)
