"""`Explanation.why` names the true reason for each kind of loss."""

import json

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._core import Parameters
from coherency_rs._search.stage_advice import ADVICE
from coherency_rs.demo.photograph import Sheet, lying, photograph
from PIL import Image, ImageDraw
from solid_scenes import CAMERA, bracket, picture, pose
from staging import THINGS, stage
from test_second_look import PLACES, printed, shelf
from test_variants import BRACKET, laid, learned, mirrored, part

from benches.millimetres import MM_PER_PIXEL, from_drawings, parts, table_camera
from training.tracing import with_parameters

TEA = (90, 150)


def stickered():
    tea = Image.fromarray(THINGS["tea"].copy())
    ImageDraw.Draw(tea).rectangle((0, 40, 45, 80), (250, 240, 20))
    return tea


@pytest.mark.parametrize("at", [TEA, (105, 165), None])
@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({}, "found", "found at (90, 150)"),
        ({"angle": (60, 120)}, "angle", "at 20.0 degrees, and `angle` is 60 to 120"),
        ({"scale": 1.5}, "scale", "and `scale` is 1.5"),
        ({"region": (200, 0, 400, 300)}, "region", "(90, 150) lies outside"),
        ({"region": (85, 140, 100, 160)}, "region", "cuts off"),
        ({"max_count": 0}, "max_count", "`max_count` of 0"),
        ({"min_score": 1}, "min_score", "below `min_score` of 1"),
        ({"names": "tape"}, "names", "not searched for"),
        ({"scale": (0.7, 0.9), "max_count": 5, "angle": (60, 120)}, "angle", "60 to 120."),
    ],
    ids=str,
)
def test_the_limit_that_left_it_out_is_named(model, scene, at, options, code, words):
    reason = model.explain(scene.image, **options).why("tea", at)
    assert (reason.code, words in str(reason)) == (code, True), reason
    assert str(reason).count("; and ") == 0


def test_limits_that_each_leave_it_out_are_all_named(model, scene):
    reason = model.explain(scene.image, angle=(60, 120), scale=(1.5, 2), max_count=9).why("tea")
    assert [word in reason.text for word in ("`angle`", "`scale`", "count")] == [True, True, False]
    assert (reason.detection.angle, reason.detection.scale) == pytest.approx((20, 0.8), abs=0.2)


def test_without_a_place_the_instance_that_is_missing_is_chosen(model):
    scene = laid(Image.fromarray(THINGS["tea"]), stickered())
    told = model.explain(scene, min_similarity=0.9)
    (reported,) = told.detections
    reason = told.of("tea").why("tea")
    assert (reason.code, reason.at[0] - reported.x) == ("min_similarity", pytest.approx(180, abs=1))
    assert told.why("tea", (reported.x, reported.y)).detection == reported


def test_what_took_the_place_is_named():
    tea, fake = Image.fromarray(THINGS["tea"]), stickered()
    scene, model = laid(fake), learned(tea=tea)
    (found,) = model.detect(scene)
    model.add_negatives([fake])
    assert model.explain(scene).why("tea").code == "negative"
    model = learned(tea=tea, fake=fake)
    for options, code in ({}, "rival"), ({"names": "tea"}, "excluded"):
        for at in None, (found.x, found.y):
            reason = model.explain(scene, **options).why("tea", at)
            assert (reason.code, reason.rival.name) == (code, "fake"), reason
    told = learned(tea=tea, twin=tea).explain(laid(tea))
    (found,) = told.detections
    reason = told.why(found.look_alikes[0])
    assert (reason.code, reason.rival) == ("look_alike", found)


def test_a_piece_of_another_instance_is_suppressed():
    tea = Image.fromarray(THINGS["tea"])
    half = stickered().crop((0, 0, tea.width, tea.height // 2))
    told = learned(tea=tea, half=half).explain(laid(tea))
    assert list(told.detections.name) == ["tea"]
    reason = told.why("half", (20 + half.width / 2, 30 + half.height / 2))
    assert (reason.code, reason.rival.name) == ("suppressed", "tea"), reason


def test_the_other_face_and_the_other_polarity_are_recognised(model):
    tea = THINGS["tea"]
    middle = 20 + tea.shape[1] / 2, 30 + tea.shape[0] / 2
    scene = laid(mirrored(Image.fromarray(tea)), part(BRACKET))
    assert model.explain(scene).why("tea", middle).code == "mirrored"
    assert model.explain(~laid(Image.fromarray(tea))).why("tea", middle).code == "inverted"


def test_the_second_look_and_a_low_score_are_told_apart():
    model = learned(**{f"pack-{seed}": printed(seed) for seed in range(4)})
    middles = np.add(PLACES, (45, 60))
    told = model.explain(shelf(printed(0)[..., [1, 2, 0]], 3))
    reasons = [told.why("pack-0", at) for at in middles]
    weak = [reason.detection.score for reason in reasons if reason.code == "min_score"]
    assert weak and max(weak) < 0.5
    # A second look that doubts every instance, and counts the exact search's word against it.
    harsh = json.dumps({"second_look": {"sure": 100, "exact_share": -20, "max_places": 1e-3}})
    told = with_parameters(model, Parameters(harsh)).explain(shelf(printed(0), 0))
    assert {told.why("pack-0", at).code for at in middles} == {"second_look"}


def test_a_part_of_another_size_is_not_on_the_plane():
    camera, tea = table_camera(0, 500), parts()["tea"]
    tray = photograph(camera, [Sheet(tea, 1.3 * MM_PER_PIXEL, lying(camera, 0, 0, 20))])
    assert from_drawings({"tea": tea}).explain(tray, camera=camera).why("tea").code == "camera"


def test_where_nothing_helps_the_last_stage_is_named(model, scene):
    reason = model.explain(np.full((90, 90), 128, np.uint8)).why("tea")
    assert (reason.code, reason.stage, reason.at) == ("stage", None, None)
    told = model.explain(stage(("stamp", 300, 80, 0, 0.7)).image)
    reason = told.why("tea", TEA)
    assert (reason.code, reason.text.endswith(ADVICE[reason.stage])) == ("stage", True)
    assert set(told.stages) - {"looked"} <= set(ADVICE)


def test_an_instance_that_is_mostly_outside_is_lost_to_the_border(model):
    told = model.explain(stage(("tea", -28, 150, 0, 1), size=(200, 300)).image)
    assert told.why("tea", (5, 150)).code == "border"


def test_solids_have_reasons_too(tmp_path):
    bracket().export(path := tmp_path / "bracket.ply")
    model = learned(bracket=path, tea=THINGS["tea"])
    pixels = picture(co.Mesh(path).read(), pose((20, 125, 10), (10, -5, 420)))
    (found,) = model.detect(pixels, camera=CAMERA)
    for options in {"angle": (found.angle + 40, found.angle + 80)}, {"min_similarity": 1}:
        assert model.explain(pixels, camera=CAMERA, **options).why("bracket").code in options
    told = model.explain(pixels, camera=CAMERA)
    assert told.why("bracket").detection == found
    assert told.why("bracket", (20, 20)).stage in (None, *(s for s in ADVICE if "solid" in s))
    assert set(told.stages) - {"looked"} <= set(ADVICE)


@pytest.mark.parametrize(
    ("name", "at", "words"),
    [("tee", None, "did you mean 'tea'"), ("tea", (500, 5), "outside"), ("tea", 5, "2 finite")],
)
def test_bad_questions_are_refused(model, scene, name, at, words):
    with pytest.raises(co.InputError, match=words):
        model.explain(scene.image).why(name, at)


def test_the_command_gives_the_reason_and_draws_the_stages(coherency, model_file, scene_file):
    asked = "explain", model_file, "tea", scene_file
    assert "`angle` is 90" in coherency(*asked, "--at", *TEA, "--angle", 90, "--draw", "a.png").out
    assert Image.open("a.png").width > 800
    assert "an input" in coherency(*asked, "--draw", scene_file, status=1).err


def test_an_explanation_of_a_file_draws_its_detections_on_it(model, scene_file):
    assert model.explain(scene_file).detections.draw() == model.detect(scene_file).draw()
