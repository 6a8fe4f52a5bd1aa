"""Many pictures: in order, lazily, past bad files, and through videos."""

import copy
import errno
import itertools
import os
import sys
import threading
from pathlib import Path, PureWindowsPath

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._io.pictures import read_pixels
from coherency_rs.cli.inputs import name_below, shared_depth
from staging import save, write_video


def test_results_and_errors_keep_their_order(model, photos, tmp_path):
    (tmp_path / "bad.jpg").write_text("no")
    given = [photos[3], tmp_path / "bad.jpg", read_pixels(photos[1]), np.zeros(4), "x" * 5000, None]
    first, bad, array, *others = model.detect_many(given)
    assert (first, array) == (model.detect(photos[3]), model.detect(photos[1]))
    assert (first.source, array.source) == (str(photos[3]), None)
    assert isinstance(bad, co.FileError) and "bad.jpg" in str(bad)
    assert [type(error) for error in others] == [co.InputError, co.FileError, co.InputError]
    assert str(others[0]).startswith("picture 3: ")


def test_a_folder_and_a_stack_stand_for_their_pictures(model, photos):
    for given in (photos[0].parent, np.stack([read_pixels(photo) for photo in photos])):
        places = [found[0].x for found in model.detect_many(given, names="stamp")]
        assert places == pytest.approx(range(60, 120, 10), abs=0.5)


@pytest.fixture
def folders(photos, tmp_path, monkeypatch):
    """`a` and `d` hold a picture each, `b` cannot be listed, and `c` is empty."""
    for name in "abd":
        save(read_pixels(photos[0]), tmp_path / "all" / name / "0.png")
    (tmp_path / "all" / "c").mkdir()
    iterdir = Path.iterdir

    def refuse_b(folder):  # Permissions would stop neither root nor Windows.
        if folder.name == "b":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refuse_b)
    return tmp_path / "all"


def test_a_bad_subfolder_is_reported_and_the_rest_is_searched(model, folders):
    with pytest.warns(UserWarning, match="c: this folder is empty"):
        first, error, last = model.detect_many(folders)
    assert len(first) == len(last) == 1
    assert isinstance(error, co.FileError) and "b: cannot list the folder" in str(error)
    with pytest.raises(co.FileError, match="b: cannot list"):  # An object would be lost.
        co.read_folder(folders)


def test_the_command_goes_on_past_bad_folders(coherency, model_file, folders):
    done = coherency("detect", model_file, *(folders / name for name in "abcd"), status=1)
    assert "a/0.png" in done.out and "d/0.png" in done.out
    assert "cannot list the folder" in done.err and "no pictures or videos" in done.err


def test_short_names_on_several_drives():
    for files, names in (
        (["C:/a/b/1.png", "c:/A/2.png"], ["b/1.png", "2.png"]),
        (["C:/a/1.png", "D:/a/1.png", "//nas/a/1.png"], ["C/a/1.png", "D/a/1.png", "nas/a/1.png"]),
    ):
        paths = [PureWindowsPath(file) for file in files]
        depth = shared_depth([path.parent for path in paths])
        assert [name_below(path, depth) for path in paths] == names


def test_options_are_checked_and_the_model_is_fixed_at_the_call(model, photos):
    with pytest.raises(co.InputError, match="scale"):
        model.detect_many(photos, scale=0)
    with pytest.raises(TypeError, match="scales"):
        model.detect_many(photos, scales=(1, 2))
    model = copy.copy(model)
    results = model.detect_many(photos)
    model.remove("stamp")
    assert [len(found) for found in results] == [1] * 6


def test_an_endless_run_reads_a_little_ahead_and_leaves_no_thread(model, photos):
    taken, before = itertools.count(), set(threading.enumerate())
    results = model.detect_many(photos[0] for _ in taken)
    assert len(next(results)) == 1
    assert 2 <= next(taken) <= 10
    results.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_a_camera_may_reuse_its_buffer(model, photos):
    def camera():
        buffer = np.empty((140, 200, 3), np.uint8)
        for photo in photos:
            buffer[:] = read_pixels(photo)
            yield buffer

    assert list(model.detect_many(camera())) == list(model.detect_many(photos))


def test_what_came_before_a_failing_source_is_delivered(model, photos):
    def failing():
        yield from photos[:2]
        raise RuntimeError("unplugged")

    results = model.detect_many(failing())
    assert [next(results).source for _ in range(2)] == [str(photo) for photo in photos[:2]]
    with pytest.raises(RuntimeError, match="unplugged"):
        next(results)


def test_video_frames_have_numbers_and_times(model, photos, tmp_path):
    name = "clip thé.MOV" if sys.platform == "win32" else "clip: thé.MOV"
    video = write_video(tmp_path / name, [read_pixels(photo) for photo in photos])
    for given in (video, [video], co.read_video(video)):
        results = list(model.detect_many(given))
        assert results == list(model.detect_many(photos))
        assert [(each.source, each.frame) for each in results] == [
            (str(video), n) for n in range(6)
        ]
        assert [each.time for each in results] == pytest.approx(np.arange(6) / 10)


def test_a_bad_video_is_one_error(model, photos, tmp_path):
    pytest.importorskip("av")
    (tmp_path / "bad.mp4").write_text("no")
    bad, absent, good = model.detect_many(
        [tmp_path / "bad.mp4", tmp_path / "absent.mp4", photos[0]]
    )
    assert "bad.mp4: cannot read the video" in str(bad) and isinstance(absent, co.FileError)
    assert "absent.mp4: " in str(absent) and os.strerror(errno.ENOENT) in str(absent)
    assert len(good) == 1


def test_a_video_that_is_cut_short_says_so_after_its_frames(model, photos, tmp_path):
    video = write_video(tmp_path / "a.mov", [read_pixels(photo) for photo in photos])
    video.write_bytes(video.read_bytes()[:-5000])
    *frames, error = model.detect_many(video)
    assert frames and frames == list(model.detect_many(photos[: len(frames)]))
    assert isinstance(error, co.FileError) and "a.mov" in str(error)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(co.MissingExtraError, match="'video' extra"):
        next(co.read_video("a.mp4"))
