"""Stored models keep their solids and their good samples.

Run this file to write the models of a new format version. Those that are there are never rewritten.
"""

import coherency_rs as co
import numpy as np
import pytest
import test_stored_models
from solid_scenes import CAMERA, bracket, errors, picture, pose, rendered
from test_stored_models import tile, version

FOLDER = test_stored_models.FOLDER / "features"
PLACE = (0, 0, 520)


def stored(kind):
    paths = sorted(FOLDER.glob(f"v*-{kind}.safetensors"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def mesh_in(folder):
    bracket().export(folder / "bracket.ply")
    return co.Mesh(folder / "bracket.ply").read()


def learned_solid(mesh):
    """From one side only, which keeps the file small."""
    model, views = co.Model(), []
    for angles in (20, 110, 0), (20, 160, 0), (20, 135, -28), (20, 135, 28):
        shot = pose(angles, (0, 0, 900))
        mask = rendered(mesh, shot)[1] > 0.5
        views.append(co.View(picture(mesh, shot), mask, camera=CAMERA, pose=shot))
    model.add("bracket", views)
    return model


def part(code, stain=False):
    """A tile, with a patch whose level differs from one good part to the next."""
    pixels = tile(3).repeat(2, axis=0).repeat(2, axis=1)
    pixels[10:22, 10:22] = code
    if stain:
        pixels[36:44, 34:42] = 255, 0, 255
    return pixels


def on_ground(pixels):
    return np.pad(pixels, ((20, 20), (24, 24), (0, 0)), constant_values=40)


def learned_samples():
    model = co.Model()
    model.add("part", co.View(part(30), np.ones((56, 56), bool)))
    model.add_good("part", [on_ground(part(code)) for code in (50, 190, 200, 210, 220)])
    return model


@stored("solid")
def test_a_stored_solid_gives_its_pose(path, tmp_path):
    truth = pose((50, 135, 5), PLACE)
    found = co.Model.load(path).detect(picture(mesh_in(tmp_path), truth), camera=CAMERA)[0]
    degrees, shift = errors(found.pose, truth)
    assert found.name == "bracket"
    assert degrees < 5
    assert shift < 0.03


@stored("samples")
def test_stored_samples_say_what_may_vary(path):
    model = co.Model.load(path)
    assert model.inspect(on_ground(part(205))).ok
    (stained,) = model.inspect(on_ground(part(205, stain=True)))
    assert np.reshape(stained.defects[0].bbox, (2, 2)).mean(0) == pytest.approx((62, 60), abs=4)
    model.remove_good("part")
    assert not model.inspect(on_ground(part(205))).ok


def test_both_kinds_are_there():
    assert {path.stem.split("-")[1] for path in FOLDER.iterdir()} == {"solid", "samples"}


if __name__ == "__main__":
    import tempfile
    from pathlib import Path

    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        models = {"solid": learned_solid(mesh_in(Path(scratch))), "samples": learned_samples()}
    for kind, model in models.items():
        if not (target := FOLDER / f"v{version()}-{kind}.safetensors").exists():
            model.save(target)
