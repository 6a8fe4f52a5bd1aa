"""Learning a solid from a video in which it turns."""

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.demo.desk import place
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.render import Camera, render
from staging import write_video

LABEL = clutter((300, 100), np.random.default_rng(5)) // (1, 2, 4) + (30, 0, 0)
GROUND = (clutter((320, 200), np.random.default_rng(6)) // (2, 1, 1)).astype(np.uint8)
BOX = 66, 47, 154, 153


def drum(azimuth):
    """An oval drum, which is narrower from the side."""
    width = round(70 + 12 * np.cos(np.radians(2 * azimuth)))
    turns = np.arcsin(np.linspace(-0.97, 0.97, width)) / (2 * np.pi) + azimuth / 360
    pixels = LABEL[:, (turns * 300).round().astype(int) % 300]
    return np.dstack([pixels, np.full((100, width), 255)]).astype(np.uint8)


def shot(azimuth, x=110, ground=GROUND, blur=0, angle=0):
    camera, rng = Camera(noise=0.01, blur=blur), np.random.default_rng(azimuth)
    return render("", ground, [place("", drum(azimuth), x, 100, angle, 1)], camera, rng).image


@pytest.fixture(scope="module")
def walk():
    """Every fifth frame is blurred."""
    return [shot(6 * n, 110 + n, np.roll(GROUND, 5 * n, 1), 3 * (n % 5 == 4)) for n in range(60)]


def test_the_command_learns_every_side(coherency, walk, tmp_path):
    write_video(tmp_path / "drum.mov", walk)
    assert "1 object" in coherency("learn", "drum.mov", "--box", *BOX, "-o", "m.safetensors").err
    model, ground = co.Model.load("m.safetensors"), clutter((320, 200), np.random.default_rng(9))
    for azimuth in range(3, 360, 40):
        (found,) = model.detect(shot(azimuth, 200, ground, angle=azimuth))
        assert found.name == "drum"
        assert (found.x, found.y) == pytest.approx((200, 100), abs=8)
    sized = "learn", "drum.mov", "--box", *BOX, "--mm-per-pixel", 1, "-o", "m.safetensors"
    assert "takes neither" in coherency(*sized, status=1).err
    assert "first frame" in coherency("learn", "drum.mov", "-o", "m.safetensors", status=1).err


def test_views_are_sharp_masked_and_not_repeated(walk):
    views = co.read_walk_round(walk, box=BOX)
    for view in views:
        assert 5000 < view.mask.sum() < 9200
        assert np.abs(np.diff(view.image.astype(int), axis=1)).max() > 80
    assert len(co.read_walk_round(walk + walk[::-1], box=BOX)) < 1.3 * len(views)
    assert len(co.read_walk_round([shot(0)] * 20, box=BOX)) == 1


def test_a_large_video_gives_the_same_masks(walk):
    frames = [frame.repeat(5, axis=0).repeat(5, axis=1) for frame in walk[:9]]
    views = co.read_walk_round(frames, box=np.multiply(BOX, 5))
    assert len(views) > 1
    assert all(5000 < view.mask.sum() / 25 < 9200 for view in views)


def test_nothing_is_learned_once_the_object_is_lost(walk):
    with pytest.warns(UserWarning, match="lost the object after frame 8"):
        views = co.read_walk_round(walk[:9] + [GROUND] * 20, box=BOX)
    assert len(views) == len(co.read_walk_round(walk[:9], box=BOX))


def test_bad_input_names_its_cause(walk):
    with pytest.raises(co.InputError, match="no frames"):
        co.read_walk_round([], box=BOX)
    with pytest.raises(co.InputError, match="frame 0: the box covers none"):
        co.read_walk_round(walk, box=(500, 0, 600, 90))
