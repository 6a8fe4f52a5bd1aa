"""Videos give the frames that a player shows, at rising times, and damage is reported."""

from fractions import Fraction

import coherency_rs as co
import numpy as np
import pytest
from staging import run, script

av = pytest.importorskip("av")

COUNT, RATE = 12, 25
NOISE = np.random.default_rng(0).integers(40, size=(48, 64, 3), dtype=np.uint8)
#: Each frame is lighter than the one before.
FRAMES = [NOISE + np.uint8(15 * number) for number in range(COUNT)]


def encode(path, codec="mpeg4", frames=FRAMES, prepare=None, sound=0, options=None, **muxing):
    height, width = frames[0].shape[:2]
    with av.open(path, "w", options=muxing) as container:
        stream = container.add_stream(codec, RATE, options, width=width, height=height)
        stream.codec_context.pix_fmt = "rgb24" if codec == "png" else "yuv420p"
        if prepare:
            prepare(stream)
        if sound:
            track = container.add_stream("mp2", 48000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * sound), "i2"), "s16", "mono")
            silence.sample_rate, silence.pts = 48000, 0
            container.mux(track.encode(silence) + track.encode())
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def assert_plays(path, repeats=1):
    frames = list(co.read_video(path))
    levels = [frame.mean() for frame in FRAMES] * repeats
    assert [frame.pixels.mean() for frame in frames] == pytest.approx(levels, abs=5)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(len(levels)) / RATE)


@pytest.mark.parametrize("suffix", ["avi", "mkv", "mp4", "ts", "wmv", "flv"])
def test_b_frames_come_in_order_at_even_times(tmp_path, suffix):
    options = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
    assert_plays(encode(tmp_path / f"a.{suffix}", "libx264", options=options))


@pytest.mark.parametrize("suffix", ["avi", "mkv", "mp4", "wmv"])
def test_neither_longer_sound_nor_a_trailer_is_damage(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", sound=2)
    assert_plays(path)
    path.write_bytes(path.read_bytes() + b"a camera's own notes")
    assert_plays(path)


def test_a_live_recording_states_no_length(tmp_path):
    assert_plays(encode(tmp_path / "a.mkv", live="1"))


def test_time_goes_on_where_recordings_were_joined(tmp_path):
    path = encode(tmp_path / "a.ts", "libx264", mpegts_flags="initial_discontinuity")
    path.write_bytes(path.read_bytes() * 2)
    assert_plays(path, repeats=2)


@pytest.mark.parametrize("suffix", ["avi", "mkv", "mov", "wmv"])
def test_a_cut_between_two_frames_is_reported_after_the_rest(tmp_path, suffix):
    muxing = {"mov": {"movflags": "faststart"}, "wmv": {"packet_size": "200"}}.get(suffix, {})
    path = encode(tmp_path / f"a.{suffix}", **muxing)
    with av.open(path) as container:
        places = [packet.pos for packet in container.demux()]
    path.write_bytes(path.read_bytes()[: places[8]])
    frames = []
    with pytest.raises(co.FileError, match=rf"a\.{suffix}: .*cut short"):
        frames.extend(co.read_video(path))
    assert len(frames) in (7, 8)


def test_frames_after_a_damaged_one_are_read(tmp_path):
    path = encode(tmp_path / "a.mov", "png")
    pieces = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(pieces[:4]) + b"lost" + b"\x89PNG".join(pieces[4:]))
    frames = []
    with pytest.raises(co.FileError, match="damaged"):
        frames.extend(co.read_video(path))
    np.testing.assert_array_equal(frames[-1], FRAMES[-1])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_turned_and_mirrored(tmp_path, turns, mirrored):
    path = encode(tmp_path / "a.mov", "png", FRAMES[:2])
    # The track's matrix takes a stored (x, y, 1), as a row, to its place on the screen.
    matrix = np.linalg.matrix_power([[0, -1], [1, 0]], turns) @ np.diag([-1 if mirrored else 1, 1])
    data = bytearray(path.read_bytes())
    start = data.index(b"tkhd") + 44
    data[start : start + 24] = (np.pad(matrix, ((0, 0), (0, 1))) << 16).astype(">i4").tobytes()
    path.write_bytes(data)
    for frame, stored in zip(co.read_video(path), FRAMES[:2], strict=True):
        turned = np.rot90(stored, turns)
        np.testing.assert_array_equal(frame, np.fliplr(turned) if mirrored else turned)


@pytest.mark.parametrize(("aspect", "width"), [(Fraction(3, 2), 96), (Fraction(3, 4), 48)])
def test_pixels_are_made_square(tmp_path, aspect, width):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = aspect

    frames = co.read_video(encode(tmp_path / "a.mp4", prepare=prepare))
    assert {frame.pixels.shape for frame in frames} == {(48, width, 3)}


@pytest.mark.parametrize(("full", "rgb"), [("on", [66, 194, 62]), ("off", [60, 206, 56])])
def test_colours_follow_the_stated_matrix_and_range(tmp_path, full, rgb):
    # A green, worked out by the matrix of BT.709.
    planes = np.repeat(np.uint8([157, 77, 70]), [48 * 64, 48 * 16, 48 * 16]).reshape(-1, 64)
    with av.open(tmp_path / "a.mp4", "w") as container:
        options = {"x264-params": f"colormatrix=bt709:fullrange={full}"}
        stream = container.add_stream("libx264", RATE, options, width=64, height=48)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    (frame,) = co.read_video(tmp_path / "a.mp4")
    assert frame.pixels[24, 32].tolist() == pytest.approx(rgb, abs=3)


def test_a_title_may_be_in_any_encoding(tmp_path):
    path = encode(tmp_path / "a.avi", prepare=lambda s: s.container.metadata.update(title="cafe"))
    assert b"cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert_plays(path)


def test_an_unknown_codec_is_an_error_and_no_crash(tmp_path):
    path = encode(tmp_path / "a.avi")
    path.write_bytes(path.read_bytes().replace(b"FMP4", b"ZZZZ"))
    code = """
        try:
            next(co.read_video(sys.argv[1]))
        except co.FileError as error:
            print(error)
    """
    assert "a.avi: cannot read the video: FFmpeg has no decoder" in run(script(code, path))


def test_a_folders_transport_streams_are_searched_and_its_typescript_is_not(model, tmp_path):
    path = encode(tmp_path / "a.ts", frames=FRAMES[:3])
    (tmp_path / "index.ts").write_text("export const a = 1;\n")
    assert [found.source for found in model.detect_many(tmp_path)] == [str(path)] * 3
