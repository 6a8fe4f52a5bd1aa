"""The tolerant second look finds what does not align, and leaves exact answers alone."""

import json

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._core import Parameters
from coherency_rs.suite.backgrounds import clutter
from PIL import Image, ImageDraw
from scipy import ndimage

from training.tracing import with_parameters

WIDTH, HEIGHT = 90, 120
#: The top left corners of the packs in a scene.
PLACES = [(30 + 150 * column, 30 + 170 * row) for row in range(2) for column in range(3)]


def waves(shape, wavelength, rng):
    field = ndimage.gaussian_filter(rng.normal(size=shape), wavelength)
    return field / field.std()


def printed(seed):
    """The photograph of a pack: print, with a camera's noise."""
    rng = np.random.default_rng(seed)
    pixels = clutter((WIDTH, HEIGHT), rng) + rng.normal(0, 3, (HEIGHT, WIDTH, 3))
    return pixels.clip(0, 255).astype(np.uint8)


def shelf(pack, crumple):
    """Six of a pack on a grey ground, each crumpled by so many pixels, with folds that shine."""
    rng = np.random.default_rng(1)
    scene = 110 + 6 * waves((360, 460), 6, rng)[..., None] + rng.normal(0, 2, (360, 460, 3))
    layer = np.pad(np.dstack((pack, np.ones((HEIGHT, WIDTH)))), ((20, 20), (20, 20), (0, 0)))
    shape = layer.shape[:2]
    for x, y in PLACES:
        at = np.indices(shape) + crumple * np.stack([waves(shape, 10, rng) for _ in shape])
        bent = np.dstack(
            [ndimage.map_coordinates(c, at, order=1) for c in layer.transpose(2, 0, 1)]
        )
        folds = crumple * np.tanh(2 * waves(shape, 5, rng))[..., None]
        part = scene[y - 20 :, x - 20 :][: shape[0], : shape[1]]
        part += bent[..., 3:] * (bent[..., :3] * (1 + 0.05 * folds) + 4 * folds.clip(0) - part)
    return scene.clip(0, 255).astype(np.uint8)


def exact_only(model):
    return with_parameters(model, Parameters(json.dumps({"second_look": {"max_places": 0}})))


def answers(detections):
    return [(found.name, found.score, found.transform.tolist()) for found in detections]


@pytest.fixture(scope="module")
def model():
    model = co.Model()
    model.add_many({f"pack-{seed}": printed(seed) for seed in range(4)})
    return model


def test_crumpled_packs_are_found_where_they_lie(model):
    found = alone = 0
    centres = np.add(PLACES, (WIDTH / 2, HEIGHT / 2))
    for seed in range(4):
        scene = shelf(printed(seed), 5)
        detections = model.detect(scene)
        assert {each.name for each in detections} <= {f"pack-{seed}"}
        gaps = [np.hypot(*(centres - (each.x, each.y)).T) for each in detections]
        assert all(gap.min() < 20 for gap in gaps)
        assert len({gap.argmin() for gap in gaps}) == len(gaps)
        found, alone = found + len(detections), alone + len(exact_only(model).detect(scene))
    assert found >= 20 > alone


def test_another_flavour_and_a_stranger_are_not_found(model):
    for pack in printed(0)[..., [1, 2, 0]], printed(9):
        assert not model.detect(shelf(pack, 5))


def test_sure_answers_stay_as_they_are(model):
    scene = shelf(printed(0), 0)
    assert len(model.detect(scene)) == len(PLACES)
    assert answers(model.detect(scene)) == answers(exact_only(model).detect(scene))


def test_a_higher_threshold_only_removes_detections(model):
    scene = shelf(printed(1), 6)
    everything = answers(model.detect(scene, min_score=0.02))
    for threshold in 0.3, 0.5, 0.9:
        expected = [answer for answer in everything if answer[1] >= threshold]
        assert answers(model.detect(scene, min_score=threshold)) == expected


def test_options_hold_for_tolerant_detections(model):
    scene = shelf(printed(2), 5)
    assert model.detect(scene, names="pack-2")
    assert not model.detect(scene, names="pack-0")
    assert not model.detect(scene, scale=(1.6, 3))
    assert not model.detect(scene, min_similarity=0.97)


def test_a_loaded_model_answers_alike(model, tmp_path):
    model.save(tmp_path / "packs")
    scene = shelf(printed(3), 5)
    assert answers(co.Model.load(tmp_path / "packs").detect(scene)) == answers(model.detect(scene))


def test_a_drawing_gets_no_second_look(model):
    def button(word):
        canvas = Image.new("RGB", (WIDTH, HEIGHT), (40, 110, 220))
        ImageDraw.Draw(canvas).text(
            (WIDTH / 2, HEIGHT / 2), word, "white", anchor="mm", font_size=26
        )
        return np.asarray(canvas)

    drawn = co.Model()
    drawn.add("button", [button("Save"), button("Saved")])
    assert len(drawn.explain(shelf(button("Quit"), 1)).stages["looked"]) == 0
    assert len(model.explain(shelf(printed(0), 5)).stages["looked"]) > 0
