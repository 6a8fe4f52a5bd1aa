"""The thesis preset through the public API."""

import copy
import pickle
from dataclasses import replace

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._search import pyramid
from coherency_rs.demo import objects
from coherency_rs.suite import Recipe, evaluate, synthesize
from PIL import Image
from thesis_scenes import THINGS, assert_finds, oval, stage, summary, texture


def learned(things=THINGS, **options):
    model = co.Model(co.Config.thesis(**options))
    model.add_many(things)
    return model


def grey(picture):
    return np.asarray(Image.fromarray(picture).convert("L"))


def test_the_threshold_keeps_a_small_models_false_clusters_out():
    things = objects()
    model = co.Model(co.Config.thesis(sizes=(56,), pyramid=False))
    model.add("tea", things["tea"])
    recipe = Recipe(width=320, height=240, count=2, size=(56, 56))
    scenes = synthesize({"tea": things["tea"]}, None, recipe, scenes=2, seed=1)
    evaluation = evaluate(model, scenes, floor=0)
    assert evaluation.at(0).overall.false >= 4
    assert (evaluation.overall.right, evaluation.overall.false) == (4, 0)


def test_it_finds_each_instance_once_across_the_pyramid(model, scene):
    found = model.detect(scene.image)
    assert len(found) == 2
    assert_finds(found, scene.instances)
    assert found.score.min() > 0.9
    assert found.visible.min() > 0.7
    assert found[0].azimuth is None


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "gradient-pca"},
        {"encoding": "gloh"},
        {"channels": "opponent"},
        {"channels": "descriptors"},
        {"basis": "objects", "window_diameter": 17},
        {"dimensions": 25, "neighbours": 20},
        {"spatial_test": "distance"},
        {"channel_sets": "all"},
        {"learn_spacing": 2, "search_spacing": 2, "spatial_radius": 4},
    ],
    ids=str,
)
def test_each_variant_finds_them(scene, options):
    assert_finds(learned(**options).detect(scene.image), scene.instances)


def test_grey_scenes_and_grey_views(model, scene):
    assert_finds(model.detect(grey(scene.image)), scene.instances)
    mixed = learned(THINGS | {"a": replace(THINGS["a"], image=grey(THINGS["a"].image))})
    assert_finds(mixed.detect(scene.image), scene.instances)
    assert_finds(mixed.detect(np.dstack([grey(scene.image)] * 3)), scene.instances)


def test_light_and_bit_depth_make_no_difference(model, scene):
    expected = model.detect(scene.image)
    for picture in (scene.image.astype(np.uint16) * 16, scene.image * (0.001, 0.003, 0.002)):
        found = model.detect(picture)
        np.testing.assert_allclose(found.corners, expected.corners, atol=0.05)


def test_the_background_of_a_view_leaves_no_trace(scene):
    view = THINGS["a"]
    painted = replace(view, image=np.where(view.mask[..., None], view.image, np.uint8(255)))
    plain, other = (learned({"a": each}).detect(scene.image) for each in (view, painted))
    assert summary(plain) == summary(other) != []


def test_the_azimuth_lies_between_views():
    strip = texture(160, 120, 5)
    at = {azimuth: strip[:, 20 + azimuth // 5 :][:, :120] for azimuth in range(-20, 30, 5)}
    views = [co.View(at[a], oval(120, 120), azimuth=a, elevation=30) for a in range(-20, 30, 10)]
    shown = {"can": co.View(at[-5], oval(120, 120))}
    scene = stage(("can", 60, 60, 0, 56 / 120), things=shown)
    best = learned({"can": views}, sizes=(56,)).detect(scene.image)[0]
    assert (best.azimuth, best.elevation) == pytest.approx((355, 30), abs=6)
    assert best.view in (1, 2)


def test_visible_falls_when_half_is_hidden(model, scene):
    covered = scene.image.copy()
    covered[:, :50] = 128
    assert 0.3 < model.detect(covered, names="a")[0].visible < 0.6


def test_options_narrow_the_search(model, scene):
    whole = model.detect(scene.image)
    only_a = whole[whole.name == "a"]
    assert summary(model.detect(scene.image, names="a")) == summary(only_a)
    assert summary(model.detect(scene.image, angle=(0, 60))) == summary(only_a)
    assert list(model.detect(scene.image, angle=(170, -90)).name) == ["b"]
    assert model.detect(scene.image, scale=(0.7, 0.7)).scale == pytest.approx([0.7])
    assert list(model.detect(scene.image, region=(0, 0, 95, 130)).name) == ["a"]
    assert len(model.detect(scene.image, min_score=whole.score.mean())) == 1


@pytest.mark.parametrize("basis", ["natural", "objects"])
def test_adding_and_removing_equal_learning_at_once(scene, basis):
    model = learned({"c": THINGS["c"], "a": THINGS["a"]}, epsilon=0, basis=basis, sizes=(60,))
    model.add("b", THINGS["b"])
    model.remove("c")
    at_once = learned({name: THINGS[name] for name in "ab"}, epsilon=0, basis=basis, sizes=(60,))
    found, expected = model.detect(scene.image), at_once.detect(scene.image)
    assert list(found.name) == list(expected.name)
    np.testing.assert_allclose(found.corners, expected.corners, atol=0.05)
    model.remove("a")
    model.remove("b")
    assert len(model.detect(scene.image)) == 0


def test_saved_and_pickled_models_answer_alike_and_can_change(model, scene, tmp_path):
    model.save(tmp_path / "model.safetensors")
    expected = summary(model.detect(scene.image))
    for twin in (co.Model.load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(model))):
        assert twin.config == model.config
        assert summary(twin.detect(scene.image)) == expected
    twin.remove("a")
    twin.add("a", THINGS["a"])
    assert_finds(twin.detect(grey(scene.image)), scene.instances)


def test_threads_make_no_difference(model, scene):
    try:
        answers = []
        for count in (1, 3):
            co.set_threads(count)
            answers.append(summary(learned().detect(scene.image)))
    finally:
        co.set_threads(None)
    assert answers[0] == answers[1]


def test_a_view_with_no_window_is_refused_and_changes_nothing(model):
    model, mask = copy.copy(model), np.zeros((400, 400), bool)
    mask[180:220, 180:220] = True
    with pytest.raises(co.InputError, match=r"'speck'.*crop the picture"):
        model.add("speck", co.View(texture(400, 400, 0), mask))
    assert model.names == [*THINGS]


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((1, 1), np.uint8),
        np.full((1, 10_000, 3), (9, 0, 200), np.uint8),
        np.zeros((100, 100, 3), np.uint8),
        np.full((100, 100, 3), (200, 0, 30), np.uint8),
        (np.indices((100, 100, 3)).sum(axis=0) % 2).astype(np.float32),
        np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8),
    ],
    ids=["pixel", "strip", "black", "red", "checkerboard", "noise"],
)
def test_pictures_of_nothing(model, picture):
    assert len(model.detect(picture, min_score=0.5)) == 0


def test_the_pyramid_is_that_of_table_3_2():
    def shrinks(**options):
        levels = pyramid.plan(co.Config.thesis(**options), (300, 400), np.empty((0, 3)), None)
        return [shrink for shrink, _ in levels]

    assert shrinks(sizes=(40, 80)) == [1, 2, 4]
    assert shrinks(sizes=(56,))[1] == 64 / 56
    assert shrinks(pyramid=False) == [1]
