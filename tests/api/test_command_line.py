"""The command line itself: its help, its answers to slips, where it draws, and what it loads."""

import re
import shutil
from pathlib import Path

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs import cli, cues
from coherency_rs.cues.named import NAMED
from coherency_rs.cues.pathways import CUE_NAMES
from PIL import Image
from staging import THINGS, run, save, script, write_video


@pytest.fixture
def coherency(coherency, model_file, scene_file, scene):
    shutil.copy(model_file, "shop.safetensors")
    shutil.copy(scene_file, "shelf.png")
    save(THINGS["tea"], Path("objects", "tea.png"))
    write_video(Path("belt.mov"), [scene.image] * 2)
    Path("truth.json").write_text("{}")
    return coherency


@pytest.mark.parametrize("name", cli.app.list_commands(None))
def test_the_help_names_each_value_and_no_python_type(coherency, name):
    text = coherency(name, "--help").out
    assert not re.search(
        r"<|\b(str|int|float|bool|list\[|tuple|None|Path|TEXT|INTEGER|FLOAT)\b", text
    )
    for parameter in cli.app.get_command(None, name).params:
        assert parameter.metavar or parameter.is_flag or parameter.type.name == "choice", parameter
        assert (parameter.metavar or "").strip("[].") in text
    assert f"  {name} " in coherency("--help").out


@pytest.mark.parametrize(
    ("words", "meant", "status"),
    [
        ("detcet", "detect", 2),
        ("detect shop.safetensors shelf.png --min-scor 1", "--min-score", 2),
        ("detect shop.safetensors shelf.png --min_score 1", "--min-score", 2),
        ("detect shop.safetensors shelf.png --format json", "jsonl", 2),
        ("detect shop.safetensors shelf.png --format CSV", "csv", 2),
        ("detect shop.safetensors shelf.png --fit afine", "affine", 2),
        ("detect shop.safetensors shelf.png --cue region", "regions", 1),
        ("detect shop.safetensors shelf.png --name stmp", "stamp", 1),
        ("remove shop.safetensors stmp", "stamp", 1),
        ("detect shop.safetensor shelf.png", "shop.safetensors", 1),
        ("detect shop.safetensors shlef.png", "shelf.png", 1),
        ("detect shop.safetensors objects/tee.png", "tea.png", 1),
        ("track shop.safetensors blet.mov", "belt.mov", 1),
        ("learn object -o m", "objects", 1),
    ],
)
def test_a_typo_gets_the_nearest_name(coherency, words, meant, status):
    assert f"; did you mean {meant!r}?" in coherency(*words.split(), status=status).err


@pytest.mark.parametrize(
    ("words", "message"),
    [("--expect -1", "a whole number from 0 on"), ("--tolerance high", "'high' is not a number")],
)
def test_a_wrong_value_is_refused_in_plain_words(coherency, words, message):
    asked = "inspect", "shop.safetensors", "shelf.png", *words.split()
    assert message in coherency(*asked, status=2).err


def test_no_name_is_suggested_that_is_far_off_or_merely_the_next_in_a_series(coherency):
    shutil.copy("shelf.png", "frame-001.png")
    for name in "frame-002.png", "zebra.png":
        assert "mean" not in coherency("detect", "shop.safetensors", name, status=1).err
    assert "mean" not in coherency("zzz", status=2).err


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("detect shelf.png shop.safetensors", "shop.safetensors shelf.png"),
        ("inspect objects shelf.png shop.safetensors", "shop.safetensors objects shelf.png"),
        ("track belt.mov shop.safetensors", "shop.safetensors belt.mov"),
        ("track belt.mov objects", "objects belt.mov"),
        ("evaluate truth.json objects", "objects truth.json"),
        ("remove tea shop.safetensors", "shop.safetensors tea"),
        ("find shop.safetensors shelf.png tea", "shop.safetensors tea shelf.png"),
        ("find tea shop.safetensors shelf.png", "shop.safetensors tea shelf.png"),
        ("explain shelf.png tea shop.safetensors", "shop.safetensors tea shelf.png"),
    ],
)
def test_swapped_arguments_get_the_right_order(coherency, words, meant):
    command = words.split()[0]
    assert f"try: coherency {command} {meant}\n" in coherency(*words.split(), status=2).err


def test_swaps_that_only_the_command_can_see(coherency):
    assert "object comes first" in coherency("detect", "shelf.png", "objects").err
    assert "warning" not in coherency("detect", "objects/tea.png", "shelf.png").err
    told = coherency("learn", "shop.safetensors", "-o", "objects", status=1).err
    assert "try: coherency learn objects -o shop.safetensors" in told


@pytest.mark.parametrize(
    "words", ["detect shelf.png", "inspect shelf.png --name tea", "track belt.mov"]
)
def test_a_drawing_is_the_file_that_was_named(coherency, scene, words):
    command, *rest = words.split()
    for _ in range(2):
        coherency(command, "shop.safetensors", *rest, "--draw", "new/out.png")
    drawing = np.asarray(Image.open("new/out.png"))
    assert 0.005 < np.mean(drawing != scene.image) < 0.2
    coherency(command, "shop.safetensors", *rest, "--draw", "out.mp4")
    assert len(list(co.read_video("out.mp4"))) == (2 if command == "track" else 1)
    save(scene.image, Path("photo.png"))
    refused = coherency(command, "shop.safetensors", *rest, "--draw", "photo.png", status=1)
    assert "not an earlier drawing" in refused.err


@pytest.mark.parametrize("pictures", ["shelf.png objects", "belt.mov"])
def test_one_file_is_refused_for_several_drawings(coherency, pictures):
    asked = "detect", "shop.safetensors", *pictures.split(), "--draw", "out.png"
    assert "give --draw a folder" in coherency(*asked, status=1).err
    Path("out.png").mkdir()
    coherency(*asked)
    assert len(list(Path("out.png").rglob("*.*g"))) == 2


def test_a_search_loads_nothing_that_it_does_not_use(model_file, scene_file):
    code = """
        assert "coherency_rs.model" not in sys.modules
        from coherency_rs.__main__ import start
        try:
            start()
        finally:
            print(*sys.modules)
    """
    loaded = set(run(script(code, "detect", model_file, scene_file)).split())
    assert "coherency_rs.cli.detect" in loaded
    own = {"suite", "study", "calibration", "cues.named", "cli.learn", "cli.drawn_video"}
    others = {"rich", "av", "tifffile", "yaml", "hashlib", "tomllib", "PIL.TiffImagePlugin"}
    assert loaded & ({f"coherency_rs.{name}" for name in own} | others) == set()


@pytest.mark.parametrize("package", [co, cues])
def test_each_name_of_a_lazy_package_is_there(package):
    assert all(getattr(package, name).__name__ == name for name in package.__all__)
    assert set(package.__all__) <= set(dir(package))
    assert not hasattr(package, "Modle")
    assert CUE_NAMES[2:] == tuple(NAMED)
