"""Writing pictures as the frames of a video file, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from coherency_rs._base.extras import require
from coherency_rs._io.video import USUAL_RATE, video_errors
from coherency_rs._io.writing import replacing
from coherency_rs.errors import InputError

#: FFmpeg's container for each suffix. All of them hold H.264 with a time for each frame.
_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TICK = Fraction(1, 90_000)
#: Quick enough to keep up with a tracker, and fine enough to keep thin lines and small labels.
_ENCODING = {"preset": "veryfast", "crf": "18"}
#: FFmpeg's `AVCOL_SPC_SMPTE170M`: the matrix with which it converts RGB. Players guess another.
_BT_601 = 6
_MAX_RATE = 1000


def check_writable(path: Path) -> None:
    """Raise an error unless a video of this name can be written."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: cannot write a video of this name; end it in .mp4, .mov or .mkv")
    require("av", "video", f"{path}: writing video")


def comment_of(path: Path) -> str:
    """The comment in a video's metadata, or nothing if it has none or is no video."""
    av = require("av", "video", f"{path}: writing video")
    try:
        with av.open(str(path.absolute())) as container:
            tags = {key.lower(): value for key, value in container.metadata.items()}
    except av.FFmpegError:
        return ""
    return str(tags.get("comment", ""))


@contextmanager
def writing_video(
    path: Path, comment: str = ""
) -> Iterator[Callable[[Image.Image, float | None], None]]:
    """Gives a function that takes each picture and its time in seconds, if it has one.

    The video has the first picture's size, and others are fitted into it. However the block ends,
    the frames so far make a whole file. With no frame, a file that was at `path` stays.
    """
    check_writable(path)
    with ExitStack() as stack:
        writer = _Writer(path, comment, stack)
        try:
            yield writer.write
        except BaseException:
            if not writer.has_failed:
                writer.finish()
            raise
        writer.finish()


class _Writer:
    """Holds each frame back until the next has told how long it lasts."""

    def __init__(self, path: Path, comment: str, stack: ExitStack) -> None:
        self._av, self._path = require("av", "video", "writing video"), path
        self._comment, self._stack = comment, stack
        self._stream: Any = None
        self._waiting: tuple[Image.Image, float | None] | None = None
        self._size = (0, 0)
        self._ticks, self._period = 0, round(1 / _TICK / USUAL_RATE)
        self.has_failed = False

    def write(self, picture: Image.Image, time: float | None) -> None:
        before, self._waiting = self._waiting, (picture, time)
        if before is None:
            return
        if time is not None and before[1] is not None and time > before[1]:
            self._period = round(max(time - before[1], 1 / _MAX_RATE) / _TICK)
        with self._errors():
            self._encode(before[0])

    def finish(self) -> None:
        if self._waiting is not None:
            with self._errors():
                self._encode(self._waiting[0])
                self._mux(self._stream.encode())
                self._stack.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with video_errors(self._av, str(self._path), "write the video"):
                yield
        except Exception:
            self.has_failed = True
            raise

    def _encode(self, picture: Image.Image) -> None:
        if self._stream is None:
            self._open(picture.size)
        if picture.size != self._size:
            picture = ImageOps.pad(picture, self._size)
        # H.264 keeps one colour for two pixels each way, so an odd side gains a black line.
        codec = self._stream.codec_context
        picture = picture.crop((0, 0, codec.width, codec.height))
        frame = self._av.VideoFrame.from_image(picture)
        frame.pts, frame.time_base = self._ticks, _TICK
        self._ticks += self._period
        self._mux(self._stream.encode(frame))

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._period
            self._stream.container.mux(packet)

    def _open(self, size: tuple[int, int]) -> None:
        draft = self._stack.enter_context(replacing(self._path, "the video"))
        kind = _FORMATS[self._path.suffix.lower()]
        container = self._stack.enter_context(self._av.open(str(draft.absolute()), "w", kind))
        container.metadata["comment"] = self._comment
        rate = (1 / (self._period * _TICK)).limit_denominator(1001)
        self._size, self._stream = size, container.add_stream("h264", rate, _ENCODING)
        codec = self._stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT_601
        self._stream.time_base = codec.time_base = _TICK
