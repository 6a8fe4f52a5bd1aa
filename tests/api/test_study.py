"""`coherency study`, on turntable pictures drawn in code."""

import sys
from pathlib import Path

import numpy as np
import pytest
from coherency_rs.cli import kinds
from coherency_rs.study.pictures import read_turntable
from coherency_rs.study.turntable import BEST, study_turntable
from coherency_rs.suite.backgrounds import clutter
from staging import save

pytest.importorskip("cv2")


@pytest.fixture(scope="module")
def tins(tmp_path_factory):
    """Two labelled cylinders, every 20 degrees, named as the Columbia libraries are."""
    folder = tmp_path_factory.mktemp("tins")
    for seed, name in enumerate(["tin", "$^can_$"]):
        label = clutter((360, 96), np.random.default_rng(seed))
        for step in range(18):
            columns = 20 * step + np.degrees(np.arcsin(np.linspace(-0.95, 0.95, 96)))
            wall = np.dstack([label[:, columns.astype(int) % 360], np.full((96, 96), 255, "u1")])
            save(np.pad(wall, ((8, 8), (8, 8), (0, 0))), folder / f"{name}__{step}.png")
    return folder


def test_numbered_pictures_are_one_even_turn(tins):
    views = read_turntable(tins)["tin"]
    assert [(view.image.stem, view.azimuth) for view in views] == [
        (f"tin__{step}", 20 * step) for step in range(18)
    ]


def test_matches_fall_off_with_rotation(tins):
    study = study_turntable(read_turntable(tins))
    assert study.rotations == [20, 40, 60]
    for method in study.scores:
        near, far = (study.roc(method, turn).positives.mean() for turn in (20, 60))
        assert near > far, method
    assert study.roc(BEST, 20).hit_rate > 0.9
    assert study.spacing("tin") >= 40
    assert min(study.reaches("tin").values()) >= 10


def test_the_command(coherency, tins):
    pytest.importorskip("matplotlib")
    out = coherency("study", tins, "--objects", tins, "--scenes", 2, "-o", "plots").out
    assert "photograph every" in out
    assert "colour-contours" in out
    assert [kinds.DRAWING.matches(plot) for plot in Path("plots").iterdir()] == [True] * 6


def test_plots_spare_photographs(coherency, tins):
    photo = save(np.zeros((8, 8), np.uint8), Path("plots/reach.png"))
    assert "--force" in coherency("study", tins, "-o", "plots", status=1).err
    arguments = ("study", tins, "-o", "plots", "--backgrounds", "plots", "--force")
    assert "overwrite an input" in coherency(*arguments, status=1).err
    assert list(Path("plots").iterdir()) == [photo]


def test_what_the_study_lacks_is_named(coherency, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    for name in "a__0", "a__1":
        save(np.zeros((8, 8), np.uint8), tmp_path / "few" / f"{name}.png")
    assert "two objects" in coherency("study", "few", status=1).err
    save(np.zeros((8, 8), np.uint8), tmp_path / "few" / "b__0.png")
    assert "within 60 degrees" in coherency("study", "few", status=1).err
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "coherency-rs[plot]" in coherency("study", "few", status=1).err
