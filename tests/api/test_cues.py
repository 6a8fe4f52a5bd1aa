"""Searching by each cue, and flat shapes by default."""

import pickle
import sys
from dataclasses import dataclass, replace

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs import cues
from coherency_rs.demo.desk import place
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.render import Camera, render
from PIL import Image, ImageDraw
from staging import THINGS, assert_finds, stage

OUTLINES = {
    "ell": [(20, 10), (50, 10), (50, 85), (105, 85), (105, 115), (20, 115)],
    "arrow": [(8, 48), (70, 48), (70, 20), (120, 64), (70, 108), (70, 80), (8, 80)],
}


def flat(name, colour):
    mask = Image.new("1", (128, 128))
    ImageDraw.Draw(mask).polygon(OUTLINES[name], fill=1)
    return np.dstack([np.full((128, 128, 3), colour, np.uint8), np.asarray(mask) * np.uint8(255)])


SHAPES = {"ell": flat("ell", (30, 60, 230)), "arrow": flat("arrow", (235, 235, 235))}


@pytest.fixture(scope="module")
def shapes():
    model = co.Model()
    model.add_many(SHAPES)
    return model


@pytest.fixture(scope="module")
def shape_scene():
    return stage(("ell", 100, 150, 130, 0.8), ("arrow", 290, 140, -50, 0.6), things=SHAPES)


def test_flat_shapes_are_found_by_default_with_no_extra(shapes, shape_scene, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert_finds(shapes.detect(shape_scene.image), shape_scene.instances, pixels=2.5)
    with pytest.raises(co.MissingExtraError, match=r"coherency-rs\[cues\]"):
        shapes.detect(shape_scene.image, cues="local-features")


def test_flat_shapes_are_found_among_hundreds_and_after_edits(shape_scene):
    rng, others = np.random.default_rng(0), {}
    for number in range(200):
        corners = 64 + 60 * rng.uniform(0.4, 1, 7) * np.exp(2j * np.pi * np.arange(7) / 7)
        mask = Image.new("1", (128, 128))
        ImageDraw.Draw(mask).polygon([(z.real, z.imag) for z in corners], fill=1)
        colours = SHAPES["ell" if number % 2 else "arrow"][..., :3]
        others[f"other {number}"] = co.View(colours[::2, ::2], np.asarray(mask)[::2, ::2])
    model = co.Model()
    model.add_many(others | {"ell": SHAPES["ell"]})

    model.detect(shape_scene.image)
    model.add("arrow", SHAPES["arrow"])
    model.remove("other 0")
    for names in (None, [*SHAPES, *list(others)[1:40]]):
        assert_finds(
            model.detect(shape_scene.image, names=names), shape_scene.instances, pixels=2.5
        )


@pytest.mark.parametrize(
    "convert",
    [lambda a: a, lambda a: a.astype(np.uint16) * 16, lambda a: a / 400, lambda a: a[..., 1]],
    ids=["bytes", "12 bits", "dim floats", "grey"],
)
def test_regions_alone(shapes, shape_scene, convert):
    found = shapes.detect(convert(shape_scene.image), cues="regions")
    assert_finds(found, shape_scene.instances, pixels=2.5)


def test_regions_keep_to_the_scale_and_angle_asked_for(shapes, shape_scene):
    def names(**options):
        return list(shapes.detect(shape_scene.image, cues="regions", **options).name)

    assert names(angle=(120, 140)) == names(scale=(0.75, 0.85)) == ["ell"]
    assert names(angle=(-60, -40), scale=(0.55, 0.65)) == ["arrow"]


def test_regions_find_a_shape_that_the_border_cuts(shapes):
    scene = stage(("arrow", 30, 150, 0, 1), things=SHAPES)
    assert_finds(shapes.detect(scene.image, cues="regions"), scene.instances, pixels=4)


@pytest.mark.parametrize("cue", ["colour-contours", "colour-histogram", "suited"])
def test_a_coloured_object_in_grey_clutter(shapes, cue):
    pytest.importorskip("cv2")
    rng = np.random.default_rng(0)
    ground = clutter((300, 240), rng)[..., [0, 0, 0]]
    scene = render("", ground, [place("ell", SHAPES["ell"], 140, 110, 130, 0.8)], Camera(), rng)
    assert_finds(shapes.detect(scene.image, names="ell", cues=cue), scene.instances, pixels=2.5)


def test_receptive_fields_find_a_texture_on_a_plain_ground(model):
    pytest.importorskip("cv2")
    rng = np.random.default_rng(0)
    ground = np.full((240, 300, 3), 120, np.uint8)
    scene = render("", ground, [place("tea", THINGS["tea"], 140, 110, 70, 0.8)], Camera(), rng)
    assert_finds(model.detect(scene.image, names="tea", cues="receptive-fields"), scene.instances)


def test_a_flat_corner_is_not_a_half_hidden_shape(shapes):
    corner = np.pad(np.full((200, 200, 3), (30, 60, 230), np.uint8), ((40, 0), (40, 0), (0, 0)))
    assert not shapes.detect(corner)


def test_a_grey_shape_on_busy_texture(shapes):
    """Edges all round say nothing for the outline, and colour must."""
    rng = np.random.default_rng(0)
    ground = rng.integers(256, size=(80, 100, 1), dtype=np.uint8).repeat(3, 0).repeat(3, 1)
    arrow = replace(place("arrow", SHAPES["arrow"], 140, 110, 30, 0.5), gain=(0.5, 0.5, 0.5))
    scene = render("", ground.repeat(3, 2), [arrow], Camera(noise=0.01), rng)
    assert_finds(shapes.detect(scene.image), scene.instances, pixels=3)


def test_grey_contours_on_a_plain_ground(shapes):
    pytest.importorskip("cv2")
    picture = np.pad(
        np.rot90(np.where(SHAPES["arrow"][..., 3], 200, 60).astype(np.uint8)), 30, "edge"
    )
    (found,) = shapes.detect(picture, cues="grey-contours")
    assert (found.name, found.angle) == ("arrow", pytest.approx(90, abs=1))


@pytest.mark.parametrize(
    "cue",
    [
        "local-features",
        "suited",
        cues.LocalFeatures("harris", "patch", "ssd"),
        cues.ColourChecked(cues.LocalFeatures("dog", "jet")),
    ],
    ids=str,
)
def test_a_textured_object(model, scene, cue):
    pytest.importorskip("cv2")
    found = model.detect(scene.image, names="tea", scale=(0.6, 1), cues=cue)
    assert_finds(found, scene.instances[:1])


@dataclass(frozen=True)
class Guess:
    """A user's cue, which proposes the portrait where it lies."""

    def suits(self, portrait):
        return True

    def learn(self, portrait):
        return portrait.mask

    def propose(self, features, scene):
        return [cues.Proposal(index, 1, 0, 1) for index in range(len(features))]


def test_a_users_cue_is_verified_and_colour_checks_it(shapes):
    portrait = shapes.snapshot.engine.portrait(0)[0]
    blue = np.pad(np.where(portrait[..., 3:], portrait[..., :3], 128), ((0, 30), (0, 30), (0, 0)))
    assert list(shapes.detect(blue, cues=Guess()).name) == ["ell"]
    checked = cues.ColourChecked(Guess())
    features = [checked.learn(cues.Portrait(portrait))]
    for picture, count in (blue, 1), (blue[..., ::-1], 0):
        assert len(list(checked.propose(features, cues.Scene(picture)))) == count


def test_only_the_wanted_views_get_a_pathway_and_twins_share_it(model):
    mixed = pickle.loads(pickle.dumps(model))
    mixed.add_many({"ell": SHAPES["ell"], "twin": SHAPES["ell"], "arrow": SHAPES["arrow"]})
    pathways, first = mixed.snapshot.pathways, len(model.names)
    regions = cues.pathways.Selection(cues=(cues.Regions(),))
    plain = [first, first + 1, first + 2]
    assert pathways.plan(cues.pathways.Selection(), None) == {}
    assert pathways.plan(regions, plain) == {cues.Regions(): plain}
    assert pathways.users(cues.Regions(), plain) == [plain[:2], plain[2:]]


@pytest.mark.parametrize("cue", cues.pathways.CUE_NAMES)
def test_odd_pictures_give_nothing(shapes, cue):
    pytest.importorskip("cv2")
    for shape in (1, 1), (1, 500), (12, 40), (60, 60, 3):
        assert not shapes.detect(np.zeros(shape, np.uint8), cues=cue)


@pytest.mark.parametrize("bad", ["sift", [], 3, cues.Regions, ["windows", None]], ids=str)
def test_an_unknown_cue_is_refused_with_the_choices(shapes, shape_scene, bad):
    with pytest.raises(co.InputError, match="colour-contours"):
        shapes.detect(shape_scene.image, cues=bad)
