"""Models saved in each released format version open whole.

Run this file to write the models of a new version. Those of version 1 lack the hole, the variant
and the negative. Only from version 3 is there a view large enough to have packed templates.
"""

from pathlib import Path

import coherency_rs as co
import numpy as np
import pytest
from staging import split

FOLDER = Path(__file__).resolve().parents[1] / "models"
PRESETS = {
    "default": co.Config(min_score=0.6),
    "thesis": co.Config.thesis(sizes=(28,), min_score=0),
}
SIDE, CORNER = 28, (50, 30)


def tile(seed):
    """Smooth coloured blots from plain arithmetic, which no library's version can change."""
    y, x, channel = np.indices((SIDE, SIDE, 3))
    waves = sum(
        np.sin((x * np.cos(turn) + y * np.sin(turn)) * (0.25 + 0.06 * k) + channel * turn)
        for k in range(6)
        for turn in [(seed + 1) * (k * k + 1.0)]
    )
    return np.clip(128 + 30 * waves, 0, 255).astype(np.uint8)


def large_tile():
    return tile(3).repeat(2, axis=0).repeat(2, axis=1)


def learned(config):
    model = co.Model(config)
    disc = np.hypot(*(np.indices((SIDE, SIDE)) - (SIDE - 1) / 2)) < SIDE / 2
    disc[12:16, 3:6] = False
    model.add("tuile émaillée", co.View(tile(0), azimuth=35.0, elevation=10.0))
    model.add("disc", co.View(tile(1), mask=disc, either_face=True))
    if config.preset == "default":
        model.add_negatives(tile(2)[:16, :16])
        model.add("disc", large_tile())
    return model


def version():
    return split(co.Model().snapshot.engine.to_bytes())[0]["__metadata__"]["version"]


def check(model, preset):
    assert model.names == ["tuile émaillée", "disc"]
    assert model.config.preset == preset
    assert model.config.min_score == PRESETS[preset].min_score
    scene = np.full((100, 140, 3), 90, np.uint8)
    scene[CORNER[1] :, CORNER[0] :][:SIDE, :SIDE] = np.rot90(tile(0))
    found = model.detect(scene)[0]
    assert found.name == "tuile émaillée"
    assert (found.x, found.y) == pytest.approx(np.add(CORNER, (SIDE - 1) / 2), abs=1)
    assert (found.angle, found.azimuth, found.elevation) == pytest.approx((90, 35, 10), abs=3)
    model.remove("tuile émaillée")
    assert model.detect(np.pad(tile(1), ((30, 30), (30, 30), (0, 0))))[0].name == "disc"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_stored_model_opens_and_finds_its_objects(path):
    check(co.Model.load(path), path.stem.split("-")[1])


@pytest.mark.parametrize("preset", PRESETS)
def test_version_2_keeps_variants_holes_and_negatives(preset):
    model = co.Model.load(FOLDER / f"v2-{preset}.safetensors")
    found = model.detect(np.pad(tile(1)[:, ::-1], ((30, 30), (30, 30), (0, 0))))[0]
    assert (found.name, found.flipped, len(found.holes)) == ("disc", True, 1)
    assert model.snapshot.engine.negatives == (preset == "default")


def test_version_3_keeps_packed_templates():
    snapshot = co.Model.load(FOLDER / "v3-default.safetensors").snapshot
    portrait, _ = snapshot.engine.portrait(snapshot.row("disc", 1))
    assert np.corrcoef(portrait[..., :3].ravel(), large_tile().ravel())[0, 1] > 0.98


@pytest.mark.parametrize("preset", PRESETS)
def test_the_current_version_is_among_them(preset):
    assert (FOLDER / f"v{version()}-{preset}.safetensors").is_file()


def test_windows_of_another_revision_are_learned_again(tmp_path):
    xxh3 = pytest.importorskip("xxhash").xxh3_64_intdigest
    current = learned(PRESETS["default"]).snapshot.engine.to_bytes()
    header, body = split(current)
    recipe = header["__metadata__"]["windows"].encode()
    start, end = header["colour.0.blocks"]["data_offsets"]
    head = current[: -len(body)].replace(recipe, b"0" * len(recipe))
    stale = head + body[:start] + bytes(end - start) + body[end:-8]
    checksum = xxh3(xxh3(stale).to_bytes(8, "little")).to_bytes(8, "little")
    (path := tmp_path / "stale.safetensors").write_bytes(stale + checksum)
    assert co.Model.load(path).snapshot.engine.to_bytes() == current


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, config in PRESETS.items():
        if not (target := FOLDER / f"v{version()}-{name}.safetensors").exists():
            learned(config).save(target)
