"""Cameras and streams. The cameras are mocks, and the streams come from a loopback server."""

import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._io import live
from staging import stage, write_video

av = pytest.importorskip("av")

COUNT = 40
FRAMES = [stage(("stamp", 50 + 2 * n, 60, 0, 0.5), size=(192, 128)).image for n in range(COUNT)]


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    """Matroska as a live encoder writes it, with no length."""
    path = tmp_path_factory.mktemp("live") / "a.mkv"
    with av.open(path, "w", options={"live": "1"}) as container:
        video = container.add_stream("mpeg4", 25, width=192, height=128, bit_rate=4_000_000)
        for frame in FRAMES:
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(video.encode())
    return path.read_bytes()


@contextmanager
def serving(content, status=200, sized=False, stall=False):
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            if sized:
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
            if stall:
                done.wait(30)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_port}/cam"
        finally:
            done.set()
            server.shutdown()
            thread.join()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)


def wait_for_the_reader():
    for thread in threading.enumerate():
        if thread.name == "coherency-live":
            thread.join(30)


def test_a_slow_consumer_gets_the_newest_frame(model, stream):
    with serving(stream) as address:
        results = model.track(f"http://{address}")
        seen = [next(results)]
        wait_for_the_reader()
        seen += results
    assert len(seen) <= 2
    assert (seen[-1].frame, seen[-1].time) == (COUNT - 1, pytest.approx((COUNT - 1) / 25))


def test_a_file_on_a_server_loses_no_frame(model, tmp_path):
    with serving(write_video(tmp_path / "a.mov", FRAMES).read_bytes(), sized=True) as address:
        results = list(model.track(f"HTTP://{address}"))
    assert [(found.frame, found[0].track_id) for found in results] == [(n, 1) for n in range(COUNT)]


def test_passwords_reach_no_result_and_no_error(coherency, model, model_file, stream):
    secret = "hunter" + "2"
    with serving(stream) as address:
        url = f"http://admin:{secret}@{address}?token={secret}"
        done = coherency("track", model_file, url, "--format", "jsonl")
    assert f'"http://{address}"' in done.out
    assert secret not in done.out + done.err
    with serving(b"", 404) as address, pytest.raises(co.FileError, match="404") as error:
        next(model.track(f"http://admin:{secret}@{address}"))
    assert secret not in "".join(traceback.format_exception(error.value))
    assert live.name_of("rtsp://a:b/?@c@host/path?key") == "rtsp://host/path"


def test_a_stream_that_stalls_is_an_error(model, stream, monkeypatch):
    monkeypatch.setattr(live, "_TIMEOUT", 0.3)
    with serving(stream, stall=True) as address, pytest.raises(co.FileError, match="no answer"):
        list(model.track(f"http://{address}"))


@pytest.mark.parametrize(
    ("platform", "opened"),
    [
        ("linux", ("/dev/video1", "v4l2")),
        ("darwin", ("1:none", "avfoundation")),
        ("win32", ("video=b", "dshow")),
    ],
)
def test_a_camera_is_opened_by_its_index(model, stream, monkeypatch, tmp_path, platform, opened):
    (path := tmp_path / "a.mkv").write_bytes(stream)
    calls, real = [], av.open
    kinds = {"a": "video", "microphone": "audio", "b": "video"}
    devices = [SimpleNamespace(name=name, media_types=[kind]) for name, kind in kinds.items()]
    monkeypatch.setattr(live, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: devices, raising=False)
    monkeypatch.setattr(
        av, "open", lambda name, **k: calls.append((name, k["format"])) or real(path)
    )
    results = model.track(np.int64(1))
    assert calls == []
    assert next(results).source == "camera 1"
    assert calls == [opened]
    results.close()
    with pytest.raises(co.InputError, match="0 or more"):
        next(model.track(-1))


def test_closing_the_results_ends_the_reader():
    def endless():
        try:
            while True:
                yield lambda: None
        finally:
            ended.set()

    ended, frames = threading.Event(), live._newest(endless())
    next(frames)
    frames.close()
    assert ended.wait(30)


def test_only_track_opens_a_stream_and_only_one_named_as_text(model, monkeypatch):
    names = []

    def refuse(name, **_):
        names.append(name)
        raise FileNotFoundError(2, "no such file")

    monkeypatch.setattr(av, "open", refuse)
    url = "http://127.0.0.1/a.mp4"
    for source in Path(url), [url]:
        with pytest.raises(co.FileError):
            next(model.track(source))
    assert isinstance(next(model.detect_many(url)), co.FileError)
    assert len(names) == 3
    assert all(Path(name).is_absolute() for name in names)
