"""What the commands may replace, and what they never touch."""

import errno
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs import suite
from coherency_rs._io.pictures import read_pixels
from coherency_rs._io.writing import write_file
from coherency_rs.cli import locking
from safetensors.numpy import save as safetensors_bytes
from staging import COMMAND, THINGS, posix_only, save, script, write_video


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(coherency):
    """Run a command that must fail with one line and change nothing."""

    def command(line):
        before = everything()
        (error,) = coherency(*line.split(), status=1).err.splitlines()
        assert everything() == before
        return error

    return command


@pytest.fixture(autouse=True)
def workplace(coherency, model_file, photos):
    """A model `m`, a photograph, an object with its mask, and a labelled set."""
    shutil.copy(model_file, "m")
    save(read_pixels(photos[0]), Path("ph/a.png"))
    save(THINGS["stamp"][..., :3], Path("objects/stamp.png"))
    save(THINGS["stamp"][..., 3], Path("objects/stamp.mask.png"))
    recipe = suite.Recipe(width=140, height=140, count=1)
    suite.write_scenes(suite.synthesize("objects", None, recipe, scenes=2), "set")


TUNE = "tune objects set --try min_score"
WEIGHTS = safetensors_bytes({"weight": np.zeros(4)}, {"format": "pt"})


@pytest.mark.parametrize(
    ("line", "output", "theirs"),
    [
        ("detect m ph --draw other", "other/a.png", Path("ph/a.png")),
        ("info objects --draw photo.jpg", "photo.jpg", Path("ph/a.png")),
        ("demo", "demo.png", Path("ph/a.png")),
        ("demo --keep kept", "kept/desk.png", Path("ph/a.png")),
        ("learn objects -o w.safetensors", "w.safetensors", WEIGHTS),
        ("learn objects -o notes", "notes", b"mine"),
        ("detect m ph -o truth.json", "truth.json", Path("set/truth.json")),
        ("detect m ph -o model", "model", Path("m")),
        ("detect m ph -o r.jsonl", "r.jsonl", b'{"image": "a.png", "caption": "a stamp"}\n'),
        ("detect m ph -o r.csv", "r.csv", b"image,frame,time,name,view,checked by\n"),
        ("detect m ph -o r.txt", "r.txt", b"image of the week\n"),
        ("evaluate objects set --report index.html", "index.html", b"<!doctype html><p>Mine"),
        (f"{TUNE} -o pyproject.toml", "pyproject.toml", b"[project]\n"),
        (f"{TUNE} -o c.toml", "c.toml", b"min_score = 0.7  # As agreed.\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_needs_force_and_an_earlier_output_does_not(
    coherency, refused, line, output, theirs
):
    theirs = theirs.read_bytes() if isinstance(theirs, Path) else theirs
    Path(output).parent.mkdir(exist_ok=True)
    Path(output).write_bytes(theirs)
    error = refused(line)
    assert Path(output).name in error and "--force" in error
    coherency(*line.split(), "--force")
    assert Path(output).read_bytes() != theirs
    coherency(*line.split())
    assert not list(Path().rglob(".*"))


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "gif"])
def test_a_drawing_is_known_in_each_format_that_has_metadata(coherency, suffix):
    for _ in range(2):
        coherency("info", "objects", "--draw", f"sheet.{suffix}")
    assert read_pixels(f"sheet.{suffix}").size


@pytest.mark.parametrize(
    "alias", [shutil.copy, os.link, pytest.param(os.symlink, marks=posix_only)]
)
@pytest.mark.parametrize(
    ("line", "output", "read"),
    [
        ("detect m ph --draw out", "out/a.png", "ph/a.png"),
        ("detect objects ph --draw out", "out/a.png", "objects/stamp.png"),
        ("detect m ph -o out/r.txt", "out/r.txt", "ph/a.png"),
        ("detect m ph -o out/r.txt", "out/r.txt", "m"),
        ("detect objects ph --coco-ids set/truth.json -o out/r.txt", "out/r.txt", "set/truth.json"),
        ("info objects/stamp.png --draw out/a.png", "out/a.png", "objects/stamp.mask.png"),
        ("learn objects -o out/m", "out/m", "objects/stamp.mask.png"),
        ("learn set/truth.json -o out/m", "out/m", "set/scenes/00001.png"),
        ("evaluate objects set --report out/r.html", "out/r.html", "set/truth.json"),
        (f"{TUNE} -o out/c.toml", "out/c.toml", "set/scenes/00000.png"),
        ("synth objects --backgrounds ph --scenes 1 -o out", "out/scenes/00007.png", "ph/a.png"),
    ],
)
def test_force_spares_an_input_under_any_name(refused, line, output, read, alias):
    """A copy is the control: it is no input, so it is only refused for want of --force."""
    Path(output).parent.mkdir(parents=True)
    alias(Path(read).absolute(), output)
    if alias is shutil.copy:
        assert "--force" in refused(line)
    else:
        assert "overwrite an input" in refused(f"{line} --force")


def test_a_path_through_a_folder_yet_to_be_made_is_no_way_round(refused):
    assert "overwrite an input" in refused("detect m ph --draw new/../ph --force")


def test_photographs_in_the_drawings_folder_are_inputs(coherency, refused):
    save(read_pixels("ph/a.png"), Path("ph/sub/b.png"))
    for _ in range(2):
        assert "in 2 pictures" in coherency("detect", "m", "ph", "--draw", "ph/sub").err
    shutil.copy("ph/a.png", "ph/sub/a.png")
    assert "overwrite an input" in refused("detect m ph --draw ph/sub --force")


def test_frames_spare_photographs(coherency, refused):
    write_video(Path("clip.mov"), [read_pixels("ph/a.png")] * 2)
    for _ in range(2):
        coherency("detect", "m", "clip.mov", "--draw", "out")
    save(read_pixels("ph/a.png"), Path("out/clip.mov/000001.jpg"))
    assert "000001.jpg" in refused("detect m clip.mov --draw out")
    assert "not a folder" in refused("detect m clip.mov --draw .")


def test_corrected_results_are_no_longer_results(coherency, refused):
    coherency("detect", "m", "ph", "-o", "r.json")
    Path("r.json").write_text(json.dumps(json.loads(Path("r.json").read_text())))
    assert "--force" in refused("detect m ph -o r.json")


def test_an_empty_file_and_a_damaged_model_give_way(coherency):
    for content in (b"", Path("m").read_bytes()[:-100]):
        Path("m").write_bytes(content)
        coherency("learn", "objects", "-o", "m")
        assert co.Model.load("m").names == ["stamp"]


def test_tune_goes_on_from_its_own_output_but_spares_a_written_config(coherency, refused):
    Path("c.toml").write_text("min_score = 0.7")
    assert "overwrite an input" in refused(f"{TUNE} --config c.toml -o c.toml --force")
    coherency(*f"{TUNE} --config c.toml -o t.toml".split())
    coherency(*f"{TUNE} --config t.toml -o t.toml".split())


def test_synth_replaces_a_whole_set_or_nothing(coherency, refused):
    Path("set/scenes/notes.txt").write_text("mine")
    Path("broken.png").write_text("no")
    assert "broken.png" in refused("synth objects --backgrounds broken.png -o set --force")
    coherency("synth", "objects", "-o", "set", "--scenes", 1, "--count", 2, "--force")
    assert sorted(path.name for path in Path("set/scenes").iterdir()) == ["00000.png", "notes.txt"]
    assert [len(scene.instances) for scene in suite.read_scenes("set")] == [2]


@pytest.mark.parametrize("name", ["r.jsonl", "r.json", "r.csv", "r.txt"])
def test_results_stay_until_there_are_new_ones(coherency, name):
    before = everything()
    coherency("detect", "m", "typo", "-o", name, status=1)
    assert everything() == before
    coherency("detect", "m", "ph", "-o", name)
    before = everything()
    coherency("detect", "m", "typo", "-o", name, status=1)
    assert everything() == before
    coherency("detect", "m", "ph", "-o", name)
    assert everything() == before


def test_a_write_that_fails_leaves_the_old_file_and_no_litter(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "the disk is full")

    before = everything()
    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(co.FileError, match="m: cannot write it: the disk is full"):
        write_file(Path("m"), b"new", "it")
    assert everything() == before


@posix_only
def test_writing_keeps_links_permissions_and_devices(coherency):
    Path("m").chmod(0o640)
    Path("link").symlink_to("m")
    write_file(Path("link"), b"new", "it")
    assert Path("m").read_bytes() == b"new" and Path("m").stat().st_mode & 0o777 == 0o640
    assert coherency("detect", "objects", "ph", "-o", os.devnull).err.count("\n") == 1
    assert Path(os.devnull).is_char_device()


def test_learns_that_add_at_once_lose_no_object():
    """All three are under way, and have not saved, when the lock comes free."""
    before = co.Model.load("m").names
    with locking.locked(Path("m")):
        command = [*COMMAND, "learn", "objects", "--add", "-o", "m", "--name"]
        jobs = [subprocess.Popen([*command, name], stderr=subprocess.PIPE) for name in "abc"]
        assert all(b"Waiting" in job.stderr.readline() for job in jobs)
    for job in jobs:
        job.communicate(timeout=120)
        assert job.returncode == 0
    assert sorted(co.Model.load("m").names) == sorted([*before, "a", "b", "c"])
    assert not list(Path().glob(".*"))


def test_the_lock_of_a_killed_command_holds_nobody_up(coherency, monkeypatch):
    code = """
        from pathlib import Path
        from coherency_rs.cli.locking import locked
        with locked(Path("m")):
            os._exit(0)
    """
    subprocess.run(script(code), check=True)
    assert list(Path().glob(".*"))
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waited"))
    coherency("learn", "objects", "-o", "m")
    assert not list(Path().glob(".*"))


def test_a_disk_without_locks_is_still_written(coherency, monkeypatch):
    def unsupported(_):
        raise OSError(errno.ENOSYS, "not implemented")

    monkeypatch.setattr(locking, "_try_to_lock", unsupported)
    assert "cannot lock" in coherency("learn", "objects", "-o", "m").err
    assert co.Model.load("m").names == ["stamp"] and not list(Path().glob(".*"))
