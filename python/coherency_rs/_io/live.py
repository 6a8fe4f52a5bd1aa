"""The frames of a camera or a network stream, through PyAV. A slow consumer gets the newest."""

import re
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import Any, TypeGuard

from coherency_rs._base.extras import require
from coherency_rs._io.video import Frame, decoded_frames, video_errors
from coherency_rs.errors import FileError, InputError

_URL = re.compile(r"(?:https?|rtsps?|rtmps?|rtp|srt|tcp|udp)://", re.IGNORECASE)
_DEVICE = re.compile(r"/dev/(?:video\d+|v4l/.+)")
#: Seconds to wait for a stream to open, and then for each piece of it.
_TIMEOUT = 15.0
#: Seconds between looks for Ctrl-C, which does not end a plain wait on Windows.
_POLL = 0.1
#: Seconds that a closing reader is given to let go of its camera.
_RELEASE = 1.0

#: A frame that is yet to be converted, an error, or None for the end.
_Message = Callable[[], Frame] | BaseException | None


def is_live(source: object) -> TypeGuard[int | str]:
    """Whether this names a camera or a stream. A `Path` is always a file."""
    if isinstance(source, str):
        return bool(_URL.match(source) or _DEVICE.fullmatch(source))
    return isinstance(source, Integral)


def name_of(source: int | str) -> str:
    """What results and errors call a source. A URL loses its user, its password and its query."""
    if not isinstance(source, str):
        return f"camera {source}"
    # A password may hold any of the signs that otherwise end the host.
    return re.split(r"[?#]", re.sub(r"(?s)://.*@", "://", source))[0]


def read_live(source: int | str) -> Generator[Frame, None, None]:
    """The newest frame each time. The frames that were passed over keep their numbers."""
    name = name_of(source)
    av = require("av", "video", f"{name}: reading video")
    with video_errors(av, name, "open it"):
        container = _open(av, source)
    # A file on a web server waits for its reader, so none of its frames need be lost.
    # A playlist has a size even while it grows, and a stream in fragments may state a duration.
    is_playlist = container.format.name in ("hls", "dash")
    is_recording = ((container.duration if is_playlist else container.size) or 0) > 0
    frames = _read(av, container, name, is_recording)
    with closing(frames if is_recording else _newest(frames)) as wanted:
        yield from (frame() for frame in wanted)


def _open(av: Any, source: int | str) -> Any:
    if isinstance(source, str) and _URL.match(source):
        scheme, _, rest = source.partition(":")
        # Over UDP, lost packets smear the picture until the next key frame.
        options = {"rtsp_flags": "prefer_tcp"} if scheme.lower() == "rtsp" else {}
        url = f"{scheme.lower()}:{rest}"
        return av.open(url, options=options, timeout=_TIMEOUT)
    if isinstance(source, str):
        return av.open(source, format="v4l2")
    if source < 0:
        raise InputError(f"a camera's index is 0 or more, not {source}")
    if sys.platform == "darwin":  # FFmpeg asks for 29.97 frames a second, which Macs refuse.
        return av.open(f"{source}:none", format="avfoundation", options={"framerate": "30"})
    if sys.platform == "win32":
        return av.open(f"video={_windows_camera(av, source)}", format="dshow")
    return av.open(f"/dev/video{source}", format="v4l2")


def _windows_camera(av: Any, index: int) -> str:
    """DirectShow knows a camera only by its name."""
    cameras = [each for each in av.enumerate_input_devices("dshow") if "video" in each.media_types]
    if index >= len(cameras):
        raise FileError(f"camera {index}: there is no such camera; {len(cameras)} are connected")
    return str(cameras[index].name)


def _read(
    av: Any, container: Any, name: str, is_recording: bool
) -> Generator[Callable[[], Frame], None, None]:
    with video_errors(av, name, "read the video"), container:
        yield from decoded_frames(av, container, name, live=not is_recording)


def _newest(
    frames: Generator[Callable[[], Frame], None, None],
) -> Generator[Callable[[], Frame], None, None]:
    """Reads on a thread of its own, which drops a frame that still waits when the next is there."""
    messages: SimpleQueue[_Message] = SimpleQueue()
    closed = threading.Event()

    def read() -> None:
        try:
            with closing(frames):
                for frame in frames:
                    if closed.is_set():
                        return
                    with suppress(Empty):
                        messages.get_nowait()
                    messages.put(frame)
            messages.put(None)
        except BaseException as error:
            messages.put(error)

    reader = threading.Thread(target=read, name="coherency-live", daemon=True)
    reader.start()
    try:
        for message in _waited_for(messages):
            if message is None:
                return
            if isinstance(message, BaseException):
                raise message
            yield message
    finally:
        closed.set()
        reader.join(_RELEASE)


def _waited_for(messages: SimpleQueue[_Message]) -> Iterator[_Message]:
    while True:
        try:
            message = messages.get(timeout=_POLL)
        except Empty:
            continue
        yield message
