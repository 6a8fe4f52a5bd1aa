"""Twins are told apart by what differs, and not by what the camera or the viewpoint changed."""

import coherency_rs as co
import numpy as np
import pytest
from PIL import Image, ImageFilter
from staging import THINGS, stage

from examples.samples import write_set


def marked(pixels, x, y, colour, side=10):
    result = pixels.copy()
    result[y : y + side, x : x + side, :3] = colour
    return result


@pytest.mark.parametrize("shift", [0, 3, 5])
def test_a_mark_on_a_solid_decides_also_when_it_has_shifted(shift):
    coarse = np.random.default_rng(1).integers(256, size=(22, 22, 3), dtype=np.uint8)
    texture = np.asarray(Image.fromarray(coarse).resize((110, 110), Image.Resampling.BICUBIC))
    texture = np.dstack([texture, np.full((110, 110), 255, np.uint8)])
    sides = {azimuth: np.roll(texture, azimuth // 3, 1) for azimuth in (-10, 0, 10)}
    model = co.Model()
    model.add("plain", [co.View(side, azimuth=at % 360) for at, side in sides.items()])
    model.add(
        "marked", [co.View(marked(s, 50, 50, 245), azimuth=at % 360) for at, s in sides.items()]
    )
    for name, pixels in ("plain", texture), ("marked", marked(texture, 50 + shift, 50, 245)):
        (found,) = model.detect(stage((name, 200, 150, 25, 1), things={name: pixels}).image)
        assert (found.name, found.look_alikes) == (name, ())


def test_a_view_from_the_scenes_camera_does_not_take_its_relatives():
    def in_the_shop(pixels):
        colours = 255 * (pixels[..., :3] / 255) ** (1.5, 1.3, 1.1) * 0.85 + 12
        soft = Image.fromarray(colours.astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.8))
        return np.dstack([soft, pixels[..., 3]])

    flavours = {
        "mint": marked(THINGS["tea"], 20, 20, (40, 200, 90), 28),
        "berry": marked(THINGS["tea"], 20, 20, (200, 40, 120), 28),
    }
    model = co.Model()
    model.add_many(flavours)
    model.add("mint", in_the_shop(flavours["mint"]))
    shelf = {name: in_the_shop(pixels) for name, pixels in flavours.items()}
    scene = stage(("mint", 100, 150, 0, 1), ("berry", 290, 150, 0, 1), things=shelf)
    found = model.detect(scene.image)
    assert found.name[found.x.argsort()].tolist() == ["mint", "berry"]


@pytest.mark.parametrize("region", ["box", "polygon"])
def test_a_twin_cut_from_the_scene_takes_only_its_own_instance(tmp_path, region):
    write_set("shelf", tmp_path)
    model, shelf = co.Model.from_folder(tmp_path / "products"), tmp_path / "shelf.png"
    wrong = min(model.detect(shelf), key=lambda pack: pack.similarity)
    model.add("dark", co.View(shelf, **{region: wrong.bbox if region == "box" else wrong.outline}))
    assert model.detect(shelf).counts() == {"cocoa": 2, "oats": 2, "tea": 4, "dark": 1}
    assert model.detect(shelf, names=["dark"]).x == pytest.approx([wrong.x], abs=1)
