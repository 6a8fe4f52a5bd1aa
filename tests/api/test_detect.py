"""The default preset, end to end, on pictures whose transforms are known."""

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import local_pose, project, translation
from coherency_rs.demo import desk
from coherency_rs.suite import planar
from coherency_rs.suite.backgrounds import clutter
from PIL import Image
from staging import THINGS, assert_alike, assert_finds, contents, stage


def grey(pixels):
    return np.asarray(Image.fromarray(pixels).convert("L"))


def learned(**things):
    model = co.Model()
    model.add_many(things)
    return model


@pytest.mark.parametrize("angle", [0, 37, 90, 179, -135, -12])
def test_any_rotation(model, angle):
    scene = stage(("tape", 130, 120, angle, 0.8), ("key", 300, 190, angle, 0.9))
    found = model.detect(scene.image)
    assert_finds(found, scene.instances)
    assert all(planar.degrees_apart(each.angle, angle) < 0.5 for each in found)
    assert all(-180 <= each.angle <= 180 for each in found)


@pytest.mark.parametrize("length", [40, 56, 100, 170, 300, 520])
def test_from_forty_pixels_to_filling_the_picture(model, length):
    scene = stage(("tea", 200, 260, 0 if length > 300 else 25, length / 170), size=(400, 520))
    found = model.detect(scene.image)
    assert_finds(found, scene.instances, pixels=1.5 * max(1, length / 170))
    assert found[0].scale == pytest.approx(length / 170, rel=0.02)


def test_the_view_finds_itself(model):
    (found,) = model.detect(THINGS["board"])
    np.testing.assert_allclose(project(found.transform, found.corners), found.corners, atol=0.2)
    assert found.score > 0.9 and found.visible > 0.95


def test_twins_side_by_side(model):
    poses = [("board", 60 + 85 * x, 60 + 58 * y, 0, 0.5) for x in range(4) for y in range(4)]
    scene = stage(*poses)
    assert_finds(model.detect(scene.image), scene.instances)


@pytest.mark.parametrize(("x", "y"), [(25, 150), (375, 150), (200, 30), (200, 270)])
def test_cut_by_the_border(model, x, y):
    scene = stage(("tea", x, y, 10, 1))
    found = model.detect(scene.image)
    assert_finds(found, scene.instances, pixels=2)
    assert found[0].bbox == pytest.approx(scene.instances[0].bbox, abs=3)
    assert found[0].visible == pytest.approx(scene.instances[0].visible, abs=0.2)


def test_half_hidden_behind_another(model):
    scene = stage(("tape", 170, 150, 0, 1.3), ("stamp", 240, 150, 5, 1.1))
    found = model.detect(scene.image)
    assert_finds(found, scene.instances, pixels=2)
    assert found[found.name == "tape"][0].visible < 0.8 < found[found.name == "stamp"][0].visible


@pytest.mark.parametrize(("grey_view", "grey_scene"), [(True, True), (True, False), (False, True)])
def test_grey_and_colour(grey_view, grey_scene):
    scene, tape = stage(("tape", 200, 150, -40, 0.9)), THINGS["tape"]
    model = learned(tape=co.View(grey(tape), tape[..., 3]) if grey_view else tape)
    assert_finds(model.detect(grey(scene.image) if grey_scene else scene.image), scene.instances)


def test_a_view_of_32_by_16():
    word = Image.fromarray(THINGS["tape"]).resize((32, 16), box=(12, 12, 108, 60))
    things = {"word": np.asarray(word)}
    scene = stage(("word", 100, 100, 0, 1), ("word", 280, 190, 60, 1.2), things=things)
    assert_finds(learned(**things).detect(scene.image), scene.instances)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_found_in_clutter(model, seed):
    assert model.detect(clutter((640, 480), np.random.default_rng(seed))) == []


def test_the_demo_finds_all_that_is_there(model):
    scene = desk()
    assert_finds(model.detect(scene.image), scene.instances, pixels=2)


def test_fields_follow_the_conventions():
    """The mask is off-centre in its picture, so the two centres differ."""
    things = {"tea": np.pad(THINGS["tea"], ((10, 50), (60, 0), (0, 0)))}
    scene = stage(("tea", 190, 160, 90, 1), things=things)
    (found,) = learned(**things).detect(scene.image)
    # Turned to the left, the view's right points up, and its top points left.
    assert (found.x, found.y, found.angle) == pytest.approx((170, 130, 90), abs=0.3)
    corners = [(85, 195), (85, 65), (255, 65), (255, 195)]
    np.testing.assert_allclose(found.corners, corners, atol=0.5)
    assert found.bbox == pytest.approx((85, 65, 255, 195), abs=1)
    assert (found.view, found.azimuth, found.elevation, found.look_alikes) == (0, None, None, ())


def test_the_box_spans_every_piece_of_a_mask():
    tape = THINGS["tape"].copy()
    tape[:, 115:130, 3] = 0
    scene = stage(("tape", 200, 150, 0, 1), things={"tape": tape})
    (found,) = learned(tape=tape).detect(scene.image)
    assert found.bbox == pytest.approx(scene.instances[0].bbox, abs=1)


def test_angle_and_scale_under_perspective_match_small_steps():
    transform = translation(40, 9) @ planar.lean(50, 20, 300) @ planar.turn(70, 1.3)
    point = np.array([30.0, -20.0])
    steps = project(transform, point + 1e-5 * np.array([(0, 0), (1, 0), (0, 1)]))
    left, stretches, right = np.linalg.svd((steps[1:] - steps[0]).T / 1e-5)
    (place,), (angle,), (scale,) = local_pose(transform[None], point[None])
    np.testing.assert_allclose(place, steps[0])
    np.testing.assert_allclose(planar.turn(angle)[:2, :2], left @ right, atol=1e-5)
    assert scale == pytest.approx(np.sqrt(stretches.prod()), rel=1e-5)


def test_views_are_counted_within_their_object(scene):
    model = learned(box=co.View(THINGS["board"], azimuth=0, elevation=10), tape=THINGS["tape"])
    model.add("box", [co.View(THINGS["key"], azimuth=90), co.View(THINGS["tea"], None, 180, 30)])
    (found,) = model.detect(scene.image, names="box")
    assert (found.view, found.azimuth, found.elevation) == pytest.approx((2, 180, 30), abs=5)


def test_best_first_and_score_and_count(model, scene, found):
    assert list(found.score) == sorted(found.score, reverse=True)
    assert ((found.score >= model.config.min_score) & (found.score <= 1)).all()
    assert model.detect(scene.image, max_count=2) == found[:2]
    assert model.detect(scene.image, max_count=0) == []
    # Most of one object is painted out, which leaves a weak detection of it.
    picture = scene.image.copy()
    picture[:150, :200] = 128
    weak, found = model.detect(picture, min_score=0), model.detect(picture)
    assert len(weak) > len(found) and list(weak.score) == sorted(weak.score, reverse=True)
    assert_alike(weak[weak.score >= model.config.min_score], found)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"names": ["tape", "key"]}, ["tape"]),
        ({"names": "tea"}, ["tea"]),
        ({"names": []}, []),
        ({"scale": (0.76, 0.9)}, ["tea"]),
        ({"scale": (0.55, 0.75)}, ["stamp", "tape"]),
        ({"scale": (2, 3)}, []),
        ({"angle": (-15, 15)}, ["tape"]),
        ({"angle": (170, -90)}, ["stamp"]),
        ({"angle": (200, 300)}, ["stamp"]),
        ({"angle": (15, -15)}, ["tea", "stamp"]),
        ({"angle": (-180, 180)}, ["tea", "stamp", "tape"]),
        ({"region": (200, 0, 400, 300)}, ["stamp", "tape"]),
        ({"region": (203.2, 151, 9999, 9999)}, ["tape"]),
        ({"region": (0, 0, 85, 300)}, []),
        ({"region": (7, 7, 8, 8)}, []),
    ],
)
def test_options_narrow_the_search(model, scene, options, names):
    wanted = [each for each in scene.instances if each.name in names]
    assert_finds(model.detect(scene.image, **options), wanted)


def test_one_exact_scale_and_angle(model, scene):
    found = model.detect(scene.image, scale=(0.8, 0.8), angle=(20, 20))
    assert_finds(found, scene.instances[:1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["tee"]}, "no object named 'tee'; did you mean 'tea'"),
        ({"names": 3}, "no object named 3"),
        ({"scale": (1, 2, 3)}, "scale must be two numbers"),
        ({"scale": (2, 1)}, "smaller number first"),
        ({"scale": (0, 1)}, "scale must be from"),
        ({"scale": (1e-30, 1e30)}, "scale must be from"),
        ({"angle": (0, float("nan"))}, "angle must be a finite"),
        ({"region": (500, 0, 600, 90)}, "outside its 400 x 300"),
        ({"region": (50, 50, 10, 10)}, "region .* is empty"),
        ({"min_score": 80}, "min_score must be from 0 to 1"),
        ({"max_count": -1}, "max_count"),
        ({"max_count": 1.5}, "max_count"),
    ],
)
def test_absurd_options_are_refused(model, scene, options, message):
    with pytest.raises(co.InputError, match=message):
        model.detect(scene.image, **options)


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_threads_change_nothing(model, scene, found, threads):
    co.set_threads(threads)
    try:
        again = learned(**THINGS)
        assert again.detect(scene.image) == found
        assert contents(again) == contents(model)
    finally:
        co.set_threads(None)


def test_a_box_seen_across_its_corner_is_outlined_whole_and_not_by_one_face():
    """Its front fits far better than the corner view does, since its side is in deep shade."""
    rng = np.random.default_rng(5)
    front, side = (clutter((width, 120), rng) for width in (110, 60))
    corner = np.hstack([Image.fromarray(front).resize((76, 120), Image.Resampling.LANCZOS), side])
    scene = np.full((240, 320, 3), 128, np.uint8)
    scene[60:180, 90:226] = corner
    scene[60:180, 166:226] = 10
    (found,) = learned(box=[front, corner]).detect(scene)
    assert found.view == 1
    assert found.bbox == pytest.approx((89.5, 59.5, 225.5, 179.5), abs=2)
