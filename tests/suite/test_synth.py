"""The generator's pictures agree with its truth."""

from dataclasses import replace

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import project, translation
from coherency_rs.suite import Camera, Recipe, planar, synthesize
from coherency_rs.suite.backgrounds import mosaic
from coherency_rs.suite.render import Cutout, Placement, render
from hypothesis import given, settings
from hypothesis import strategies as st

BLACK = np.zeros((240, 320, 3), np.uint8)
seeded = settings(max_examples=25, deadline=None, derandomize=True)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def flat(value, side=64):
    return Cutout(np.full((side, side, 3), value, np.uint8), np.ones((side, side), bool))


def paste(*placements, background=BLACK, **camera):
    return render("s", background, placements, Camera(**camera), np.random.default_rng(0))


@seeded
@given(
    side=st.sampled_from([64, 129, 700]),
    size=st.floats(40, 110),
    angle=st.floats(-180, 180),
    seed=st.integers(0, 99),
)
def test_a_spot_lands_where_the_transform_says(side, size, angle, seed):
    spot = np.array([0.61, 0.42]) * side
    y, x = np.mgrid[:side, :side]
    glow = 255 * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / (2 * (side / 14) ** 2))
    recipe = Recipe(width=200, height=200, count=1, size=(size, size), angle=(angle, angle))
    (scene,) = synthesize({"a": glow.round().astype(np.uint8)}, BLACK, recipe, scenes=1, seed=seed)
    weights = scene.image[..., 0].astype(float)
    y, x = np.mgrid[:200, :200]
    centroid = np.array([(weights * x).sum(), (weights * y).sum()]) / weights.sum()
    assert centroid == pytest.approx(project(scene.instances[0].transform, spot[None])[0], abs=0.02)


def test_angles_are_counter_clockwise_on_the_screen():
    pixels = noise(20, 20, 3).repeat(3, 0).repeat(3, 1)
    view = Cutout(pixels, np.ones((60, 60), bool))
    scene = paste(Placement("a", view, translation(10, 79) @ planar.turn(90)))
    # The middle of each block of 3 x 3 is untouched by interpolation.
    assert (scene.image[21:80:3, 11:70:3] == np.rot90(pixels)[1::3, 1::3]).all()
    assert scene.instances[0].bbox == pytest.approx((9.5, 19.5, 69.5, 79.5))


@seeded
@given(tilt=st.floats(0, 60), seed=st.integers(0, 99))
def test_the_box_bounds_the_pasted_mask(tilt, seed):
    y, x = np.mgrid[:90, :120]
    view = co.View(np.full((90, 120), 255, np.uint8), np.hypot(x - 40, (y - 50) * 1.3) < 35)
    recipe = Recipe(count=1, size=(120, 200), tilt=(tilt, tilt))
    (scene,) = synthesize({"a": view}, BLACK, recipe, scenes=1, seed=seed)
    y, x = np.nonzero(scene.image[..., 0] > 127)
    drawn = (x.min() - 0.5, y.min() - 0.5, x.max() + 0.5, y.max() + 0.5)
    assert scene.instances[0].bbox == pytest.approx(drawn, abs=1.6)
    assert not scene.image[scene.image[..., 0] == 0].any()


def test_a_large_object_has_no_seams_between_its_bands():
    ramp = np.broadcast_to(np.arange(200, dtype=np.uint8)[:, None, None], (200, 200, 3))
    view = Cutout(ramp, np.ones((200, 200), bool))
    scene = paste(Placement("a", view, planar.resize(3)), background=noise(600, 600, 3))
    expected = (np.arange(600) + 0.5) / 3 - 0.5
    assert scene.image[3:-3, 300, 0] == pytest.approx(expected[3:-3], abs=1)


def test_contrast_is_a_saturating_gain_on_the_object_alone():
    scene = paste(
        Placement("a", flat(100), translation(10, 10), gain=(0.25, 1.25, 3)), background=BLACK + 50
    )
    assert scene.image[40, 40].tolist() == [25, 125, 255]
    assert scene.image[200, 200].tolist() == [50, 50, 50]


def test_the_spotlight_falls_linearly_to_the_ellipse():
    scene = paste(Placement("a", flat(100, 101), np.eye(3), spotlight=2))
    seen = scene.image[[50, 50, 25, 5], [50, 75, 50, 5], 0]
    assert seen == pytest.approx([200, 150, 150, 100], abs=2)


@pytest.mark.parametrize("hidden", [(0,), (1, 2), (2, 3)])
def test_occlusion_covers_whole_quadrants_split_at_the_median(hidden):
    mask = np.zeros((80, 80), bool)
    mask[:, :20] = mask[:20] = True
    split = int(np.ceil(np.median(np.nonzero(mask)[0])))
    view = Cutout(np.zeros((80, 80, 3), np.uint8), mask)
    scene = paste(Placement("a", view, np.eye(3), hidden=hidden))
    halves = np.s_[: split - 1], np.s_[split + 1 : 80]
    uncovered = mask.copy()
    for quadrant in range(4):
        lit = scene.image[halves[quadrant // 2], halves[quadrant % 2]].any(2)
        assert lit.all() if quadrant in hidden else not lit.any()
    for quadrant in hidden:
        sides = np.s_[:split], np.s_[split:]
        uncovered[sides[quadrant // 2], sides[quadrant % 2]] = False
    assert scene.instances[0].visible == pytest.approx(uncovered.sum() / mask.sum())


def test_visible_counts_the_border_and_objects_in_front():
    places = [(-32, 0), (100, 100), (116, 100), (200, 0), (201, 1), (900, 0)]
    scene = paste(*(Placement("a", flat(200), translation(*place)) for place in places))
    shares = [instance.visible for instance in scene.instances]
    assert shares == pytest.approx([0.5, 0.25, 1, 127 / 64**2, 1, 0])
    assert [instance.crowd for instance in scene.instances] == [0, 0, 0, 1, 0, 1]


def test_noise_is_a_fraction_of_white_on_each_channel():
    image = paste(background=BLACK + 128, noise=0.04).image.reshape(-1, 3).astype(float)
    assert image.mean() == pytest.approx(128, abs=0.1)
    assert np.cov(image.T) == pytest.approx(np.eye(3) * (0.04 * 255) ** 2, abs=2)


def test_the_camera_blurs_greys_and_compresses():
    sharp = noise(240, 320, 3)
    assert paste(background=sharp, blur=2).image.std() < sharp.std() / 4
    assert paste(background=sharp, grey=True).image.shape == (240, 320)
    low, high = (paste(background=sharp, jpeg=q).image.astype(int) - sharp for q in (5, 95))
    assert low.std() > high.std() > 0


def test_a_mosaic_holds_unscaled_crops_of_different_photos():
    ramp = np.broadcast_to(np.arange(60, dtype=np.uint8), (50, 60))
    photos = [np.dstack((ramp, np.full_like(ramp, n), ramp)) for n in range(4)]
    canvas = mosaic(photos, (64, 48), (32, 24), np.random.default_rng(0))
    assert sorted(canvas[::24, ::32, 1].ravel()) == [0, 1, 2, 3]
    assert (np.diff(canvas[:, :32, 0]) == 1).all()


OBJECTS = {
    name: [
        co.View(noise(40, 40, 3, seed=azimuth), azimuth=azimuth) for azimuth in (0, 90, 180, 270)
    ]
    for name in "abcde"
}


def test_a_scene_depends_only_on_its_seed_and_index():
    first, again, other = (synthesize(OBJECTS, scenes=3, seed=seed) for seed in (1, 1, 2))
    assert (first[1].image != first[2].image).any()
    assert (first[2].image == again[1:][-1].image).all()
    assert (first[2].image != other[2].image).any()


def test_disturbances_keep_the_poses_and_the_background():
    plain = Recipe(count=4)
    harsh = replace(plain, hidden=0.5, hidden_share=0.5, contrast=(0.2, 0.9), spotlight=1.3)
    first, second = (synthesize(OBJECTS, recipe=recipe)[0] for recipe in (plain, harsh))
    for one, other in zip(first.instances, second.instances, strict=True):
        assert one.name == other.name and (one.transform == other.transform).all()
    assert len({instance.name for instance in first.instances}) == 4
    assert sorted(i.visible for i in second.instances) == pytest.approx([0.5, 0.5, 1, 1])
    assert (first.image == second.image).mean() > 0.8


def test_a_turntable_shows_each_view_turned_further():
    recipe = Recipe(layout="turntable", count=4, size=(56, 56), angle=(0, 0), turn=10)
    scenes = synthesize(OBJECTS, BLACK, recipe)
    assert [scene.instances[0].name for scene in scenes] == list(OBJECTS)
    instances = scenes[0].instances
    assert [instance.azimuth for instance in instances] == [0, 90, 180, 270]
    poses = np.array([planar.pose(i.transform, i.view_size)[1:] for i in instances])
    assert poses == pytest.approx(np.array([(angle, 1.4) for angle in (0, 10, 20, 30)]))


def test_packed_instances_touch_without_overlapping():
    recipe = Recipe(layout="packed", count=100, size=(30, 30))
    (scene,) = synthesize({"a": np.full((20, 30), 255, np.uint8)}, BLACK, recipe)
    assert min(instance.visible for instance in scene.instances) > 0.95
    assert (scene.image[200:280, 280:360] > 150).all()


@pytest.mark.parametrize(
    "change",
    [
        {"width": 0},
        {"width": 10**6, "height": 10**6},
        {"count": -1},
        {"size": (90, 60)},
        {"size": (60, float("nan"))},
        {"hidden": 0.3},
        {"tilt": (0, 90)},
        {"layout": "heap"},
    ],
)
def test_an_impossible_recipe_is_refused(change):
    with pytest.raises(co.InputError):
        Recipe(**change)
