"""`coherency track`, and the videos that it and `detect` draw."""

import csv
import json
import signal
import subprocess

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._io.video_writing import writing_video
from PIL import Image
from staging import COMMAND, posix_only, stage, write_video

pytest.importorskip("av")

COUNT = 6


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Of an odd size, which H.264 cannot hold as it is."""

    def frame(n):
        stamps = ("stamp", 60 + 4 * n, 60, 0, 0.5), ("stamp", 70 + 4 * n, 150, 90, 0.5)
        return stage(*stamps, ("tea", 230, 100, 3 * n, 0.6), size=(301, 211)).image

    return write_video(tmp_path_factory.mktemp("clip") / "clip.mov", [*map(frame, range(COUNT))])


def test_a_table_ends_with_the_distinct_objects(coherency, model_file, clip):
    done = coherency("track", model_file, clip)
    _, *rows, teas, stamps = done.out.splitlines()
    assert (teas, stamps) == ("tea: 1", "stamp: 2")
    assert len(rows) == 3 * COUNT
    assert {row.split()[2] for row in rows} == {"#1", "#2", "#3"}
    assert "3 distinct objects in 6 frames" in done.err
    assert "no place" in coherency("track", model_file, clip, "--format", "bop", status=1).err


def test_json_lines_and_csv_hold_the_tracks_and_nothing_else(coherency, model, model_file, clip):
    done = coherency("track", model_file, clip, "--format", "jsonl", "--name", "stamp")
    lines = [json.loads(line) for line in done.out.splitlines()]
    expected = list(model.track(clip, names="stamp"))
    assert [line["detections"] for line in lines] == [found.to_dicts() for found in expected]
    assert [line["frame"] for line in lines] == list(range(COUNT))
    assert done.err.endswith("stamp: 2\n")
    for _again in range(2):
        assert coherency("track", model_file, clip, "-o", "a.csv").out == "tea: 1\nstamp: 2\n"
    with open("a.csv", newline="") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 * COUNT
    assert len({(row["name"], row["track_id"]) for row in rows}) == 3


@pytest.mark.parametrize("command", ["track", "detect"])
@pytest.mark.parametrize("name", ["out.mp4", "new/OUT.MKV"])
def test_draw_writes_a_video_and_replaces_its_own(coherency, model_file, clip, command, name):
    for _again in range(2):
        coherency(command, model_file, clip, "--draw", name)
    drawn, given = list(co.read_video(name)), list(co.read_video(clip))
    assert [frame.time for frame in drawn] == pytest.approx([frame.time for frame in given])
    for after, before in zip(drawn, given, strict=True):
        change = np.abs(after.pixels[:211, :301].astype(int) - before.pixels).max(axis=2)
        assert np.median(change) < 12
        assert 0.01 < (change > 60).mean() < 0.2


@pytest.mark.parametrize("command", ["track", "detect"])
def test_no_other_video_is_drawn_over(coherency, model_file, clip, command, tmp_path):
    content = clip.read_bytes()
    (tmp_path / "holiday.mp4").write_bytes(content)

    def refusal(*arguments):
        return coherency(command, model_file, *arguments, status=1).err

    assert "is not an earlier drawing" in refusal(clip, "--draw", "holiday.mp4")
    assert "overwrite an input" in refusal(clip, "--draw", clip, "--force")
    assert "end it in .mp4" in refusal(clip, "--draw", "a.wmv")
    assert "none.mp4" in refusal("none.mp4", "--draw", "holiday.mp4", "--force")
    assert clip.read_bytes() == (tmp_path / "holiday.mp4").read_bytes() == content
    assert [path.name for path in tmp_path.iterdir()] == ["holiday.mp4"]


def test_detect_draws_pictures_of_any_size_into_one_video(
    coherency, model_file, photos, scene_file
):
    coherency("detect", model_file, *photos, scene_file, "--draw", "all.mp4")
    assert [frame.pixels.shape for frame in co.read_video("all.mp4")] == [(140, 200, 3)] * 7
    arguments = "detect", model_file, photos[0], "--draw", "all.mp4", "-o", "a.jsonl", "--resume"
    assert "cannot be resumed" in coherency(*arguments, status=1).err


def test_a_folder_that_is_named_like_a_video_stays_one(coherency, model_file, clip, tmp_path):
    (tmp_path / "out.mp4").mkdir()
    coherency("detect", model_file, clip, "--draw", "out.mp4")
    assert len(list(tmp_path.glob("out.mp4/clip.mov/*.jpg"))) == COUNT


def test_a_written_video_keeps_uneven_times_and_colours(tmp_path):
    times = [0, 0.1, 0.15, 0.4]
    with writing_video(tmp_path / "a.mp4") as write:
        for time in times:
            write(Image.new("RGB", (1280, 720), (200, 40, 60)), time)
    frames = list(co.read_video(tmp_path / "a.mp4"))
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert frames[-1].pixels[9, 9].tolist() == pytest.approx([200, 40, 60], abs=4)


@posix_only
def test_ctrl_c_leaves_a_whole_video_and_the_counts(model_file, clip, tmp_path):
    frames = [frame.pixels for frame in co.read_video(clip)]
    with writing_video(tmp_path / "long.mp4") as write:
        for frame in (frames + frames[::-1]) * 60:
            write(Image.fromarray(frame), None)
    command = [*COMMAND, "track", model_file, "long.mp4", "--draw", "out.mp4", "--format", "jsonl"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        for _ in range(3):
            process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 130
    assert err.endswith("tea: 1\nstamp: 2\n")
    assert 3 <= len(list(co.read_video(tmp_path / "out.mp4"))) < 720
    assert sorted(path.name for path in tmp_path.iterdir()) == ["long.mp4", "out.mp4"]
