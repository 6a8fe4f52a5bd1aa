"""Views that are also found mirrored or light for dark, negatives, holes, and removing a view."""

import copy
import csv
import io
import json
import pickle

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import project
from PIL import Image, ImageDraw
from staging import THINGS, save


def drawn(size, paint):
    """A smooth cover from 0 to 255, painted at four times its size."""
    cover = Image.new("L", (4 * size[0], 4 * size[1]))
    paint(ImageDraw.Draw(cover), lambda *numbers: [4 * number for number in numbers])
    return cover.reduce(4)


def _bracket(pen, at):
    pen.polygon(at(6, 6, 34, 6, 34, 50, 84, 50, 72, 76, 6, 76), 255)
    pen.ellipse(at(12, 14, 26, 28), 0)
    pen.rectangle(at(40, 58, 60, 68), 0)


def _washer(pen, at):
    pen.ellipse(at(5, 5, 65, 65), 255)
    pen.ellipse(at(21, 21, 49, 49), 0)


#: Off the middle of its picture, so that mirroring about the wrong axis shows.
BRACKET, WASHER = drawn((104, 84), _bracket), drawn((70, 70), _washer)


def part(cover, colour=(40, 60, 150)):
    picture = Image.new("RGBA", cover.size, colour)
    picture.putalpha(cover)
    return picture


def laid(*things, ground=(200, 200, 190)):
    """Each picture with its corner at (20 + 180 n, 30)."""
    scene = Image.new("RGBA", (180 * len(things) + 20, 230), ground)
    for number, thing in enumerate(things):
        scene.alpha_composite(thing.convert("RGBA"), (20 + 180 * number, 30))
    return np.asarray(scene.convert("RGB"))


def mirrored(picture):
    return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def learned(config=None, **views):
    model = co.Model(config)
    model.add_many(views)
    return model


def left_to_right(found):
    return found[np.argsort(found.x)]


@pytest.mark.parametrize("cues", [None, "regions"])
def test_a_part_on_its_other_face_is_flipped_and_its_transform_mirrors(cues):
    bracket = part(BRACKET)
    model = learned(washer=part(WASHER), bracket=co.View(bracket, either_face=True))
    model.add("tea", THINGS["tea"])
    scene = laid(bracket, mirrored(bracket), mirrored(bracket).rotate(90, expand=True))
    found = left_to_right(pickle.loads(pickle.dumps(model)).detect(scene, cues=cues))
    assert (found.name.tolist(), found.view.tolist()) == (["bracket"] * 3, [0] * 3)
    assert found.flipped.tolist() == [False, True, True]
    assert found.angle == pytest.approx([0, 0, 90], abs=1)
    assert found.scale == pytest.approx([1] * 3, abs=0.03)
    # The round hole's centre, in the view and in each copy.
    centres = [project(each.transform, np.array([[18.5, 20.5]]))[0] for each in found]
    expected = [(38.5, 50.5), (200 + 103 - 18.5, 50.5), (380 + 20.5, 30 + 18.5)]
    assert np.allclose(centres, expected, atol=1)
    assert np.allclose([each.holes[1].mean(axis=0) for each in found], expected, atol=1.5)
    assert all(each.look_alikes == () for each in found)
    narrowed = model.detect(scene, angle=(80, 100), cues=cues)[0]
    assert (narrowed.flipped, narrowed.x) == (True, pytest.approx(found[2].x, abs=1))


def _plate(*holes):
    def paint(pen, at):
        pen.rectangle(at(6, 6, 96, 62), 255)
        for x, y, radius in holes:
            pen.ellipse(at(x - radius, y - radius, x + radius, y + radius), 0)

    return drawn((102, 68), paint)


@pytest.mark.parametrize(
    ("cover", "is_handed"),
    [
        (WASHER, False),
        (_plate((25, 34, 8), (70, 34, 5)), False),
        (_plate((25, 34, 8), (77, 34, 8), (42, 16, 3)), True),
    ],
    ids=["round", "one axis", "one small hole"],
)
def test_a_part_is_flipped_only_if_its_faces_differ(cover, is_handed):
    model = learned(part=co.View(part(cover), either_face=True))
    for face, flipped in (part(cover), False), (mirrored(part(cover)), is_handed):
        turned = [face.rotate(angle, Image.Resampling.BICUBIC, True) for angle in (17, 128, 251)]
        assert model.detect(laid(*turned), scale=1).flipped.tolist() == [flipped] * 3


def test_variants_are_hidden_wherever_views_are_counted():
    both = co.View(part(BRACKET), azimuth=0, either_face=True, either_polarity=True)
    model, counts = co.Model(), []
    model.add_many({"a": [both, co.View(THINGS["tea"], azimuth=30)]}, progress=counts.append)
    model.add("washer", part(WASHER))
    assert (max(counts), repr(model)) == (2, "Model(objects=2, views=3, preset='default')")
    assert [node.neighbours for node in model.graph.nodes("a")] == [(1,), (0,)]
    told = model.explain(laid(mirrored(part(BRACKET)), part(WASHER)))
    assert left_to_right(told.detections).name.tolist() == ["a", "washer"]
    assert {0, 2} <= set(told.stages["verified"]["view"]) <= {0, 1, 2}


@pytest.mark.parametrize("kind", ["uint8", "12 bits", "float"])
def test_either_polarity_finds_light_on_dark(kind):
    icon = np.asarray(Image.fromarray(laid(part(BRACKET, (20, 20, 20)))).crop((15, 25, 115, 115)))
    given = {"uint8": icon, "12 bits": icon.astype(np.uint16) * 16, "float": icon / 255}[kind]
    scene = laid(Image.fromarray(icon), Image.fromarray(255 - icon), ground=(128, 128, 128))
    assert len(learned(icon=given).detect(scene, scale=1)) == 1
    found = left_to_right(learned(icon=co.View(given, either_polarity=True)).detect(scene, scale=1))
    assert found.x == pytest.approx([69.5, 249.5], abs=0.5)
    assert not found.flipped.any()


def test_the_thesis_preset_takes_variants_and_refuses_negatives():
    tea = Image.fromarray(np.asarray(THINGS["tea"])).resize((48, 64))
    view = co.View(tea, either_face=True, either_polarity=True)
    model = learned(co.Config.thesis(sizes=(64,), pyramid=False), tea=view)
    plain = tea.convert("RGB")
    inverse = Image.fromarray(255 - np.asarray(plain))
    for picture, flipped in (plain, False), (mirrored(plain), True), (inverse, False):
        best = model.detect(laid(picture)[:120, :90])[0]
        assert best.flipped == flipped
        assert json.loads(json.dumps(best.to_dict(), allow_nan=False))["similarity"] is None
        assert (best.x, best.y, best.angle) == pytest.approx((43.5, 61.5, 0), abs=3)
    with pytest.raises(co.InputError, match="negatives need the default preset"):
        model.add_negatives(tea)


@pytest.fixture(scope="module")
def fake():
    """The tea, with a sticker that a search takes for something in front of it."""
    picture = Image.fromarray(np.asarray(THINGS["tea"])).convert("RGBA")
    ImageDraw.Draw(picture).rectangle((0, 40, 45, 80), (250, 240, 20))
    return picture


@pytest.mark.parametrize("options", [{}, {"names": "tea"}, {"scale": 1}], ids=str)
def test_a_negative_takes_its_own_places_and_no_others(fake, options):
    tea = Image.fromarray(np.asarray(THINGS["tea"]))
    scene, model = laid(tea, fake, part(WASHER)), learned(tea=tea)
    assert len(model.detect(scene, **options)) == 2
    model.add_negatives([fake])
    model.add("washer", part(WASHER))
    model = pickle.loads(pickle.dumps(model))
    assert (model.names, "" in model) == (["tea", "washer"], False)
    found = left_to_right(model.detect(scene, **options))
    assert found.counts() == {"tea": 1, "washer": 0 if "names" in options else 1}
    assert (found[0].x < 180, found[0].look_alikes) == (True, ())
    assert model.find("tea", laid(fake)).status == "absent"
    model.remove_negatives()
    assert model.detect(scene, **options).counts()["tea"] == 2


def test_a_negative_that_fits_no_better_takes_nothing():
    model = co.Model()
    model.add_negatives(THINGS["tea"])
    scene = laid(Image.fromarray(np.asarray(THINGS["tea"])))
    assert (model.detect(scene), model.detect(scene, scale=1)) == ([], [])
    assert -1 in model.explain(scene).stages["verified"]["view"]
    model.add("tea", THINGS["tea"])
    assert [(each.name, each.look_alikes) for each in model.detect(scene)] == [("tea", ())]
    assert model.graph.look_alikes() == {}


@pytest.mark.parametrize(
    "config", [co.Config(), co.Config.thesis(sizes=(40,))], ids=["default", "thesis"]
)
def test_removing_a_view_leaves_the_model_of_the_others(config):
    views = [co.View(THINGS["tea"], either_face=True), co.View(THINGS["stamp"])]
    model = learned(config, thing=views, tape=THINGS["tape"])
    for gone in range(2):
        fewer, fresh = copy.copy(model), learned(config, thing=views[1 - gone], tape=THINGS["tape"])
        fewer.remove("thing", view=gone)
        for column, values in fresh.snapshot.views.items():
            np.testing.assert_array_equal(fewer.snapshot.views[column], values)
        if config.preset == "default":
            assert fewer.snapshot.engine.to_bytes() == fresh.snapshot.engine.to_bytes()
    fewer.remove("thing", view=0)
    assert fewer.names == ["tape"]


@pytest.mark.parametrize("view", [1, -1, 0.0, "0", True])
def test_a_view_that_is_not_there_is_not_removed(model, view):
    with pytest.raises(co.InputError, match="'tea' has views 0 to 0"):
        copy.copy(model).remove("tea", view=view)


def test_views_are_linked_in_a_ring_and_between_rings():
    viewpoints = [(0,), (288,), (72,), (144,), (216,), (), (0, 30)]
    model = learned(washer=[co.View(part(WASHER), None, *each) for each in viewpoints])
    links = [node.neighbours for node in model.graph.nodes("washer")]
    assert links == [(1, 2, 6), (0, 4), (0, 3), (2, 4), (1, 3), (), (0, 1, 2)]


def test_holes_are_drawn_and_left_out_of_a_coco_mask():
    masks = pytest.importorskip("pycocotools.mask")
    scene = laid(part(BRACKET))
    found = learned(bracket=part(BRACKET)).detect(scene)
    assert len(found[0].holes) == 2
    assert json.loads(json.dumps(found.to_dicts()))[0]["holes"][0] == found[0].holes[0].tolist()
    (result,) = found.to_coco()
    mask = masks.decode(masks.frPyObjects(result["segmentation"], *scene.shape[:2]))[..., 0] > 0
    truth = scene[..., 0] < 120
    assert (mask & truth).sum() / (mask | truth).sum() > 0.94
    assert not mask[46:55, 34:43].any() and not mask[90:96, 62:78].any()
    assert result["area"] == pytest.approx(mask.sum(), rel=0.02)
    changed = (np.asarray(found.draw(scene)) != scene).any(axis=2)
    x, y = np.rint(np.concatenate(found[0].holes)).astype(int).T
    assert changed[y, x].all()


def test_the_command_line_learns_counts_and_removes(coherency, tmp_path, fake):
    tea = Image.fromarray(np.asarray(THINGS["tea"]))
    scene = laid(mirrored(part(BRACKET)), tea, fake)
    for name, picture in {"bracket": part(BRACKET), "=tea": tea, "fake": fake, "s": scene}.items():
        save(np.asarray(picture), tmp_path / f"{name}.png")

    def rows(*options):
        return list(csv.DictReader(io.StringIO(coherency("detect", "m", "s.png", *options).out)))

    def counts(*options):
        (row,) = rows("--format", "counts", *options)
        return {name: int(count) for name, count in list(row.items())[3:]}

    coherency("learn", "bracket.png", "-o", "m", "--either-face")
    coherency("learn", "=tea.png", "=tea.png", "-o", "m", "--add")
    assert counts() == {"bracket": 1, "'=tea": 2, "total": 3}
    coherency("learn", "--negatives", "fake.png", "-o", "m", "--add")
    assert counts("--name", "=tea") == {"'=tea": 1, "total": 1}
    assert [row["flipped"] for row in rows("--format", "csv", "--name", "bracket")] == ["True"]
    assert "flipped" in coherency("detect", "m", "s.png").out
    for _ in range(2):  # The second run knows the file for its own.
        coherency("detect", "m", "s.png", "--format", "counts", "-o", "counts.csv")
    listed = coherency("info", "m").out
    assert "2 objects, 3 views, 1 negative" in listed and "either face" in listed
    assert "2 objects and 2 views" in coherency("remove", "m", "=tea", "--view", 1).err
    assert "views 0 to 0" in coherency("remove", "m", "=tea", "--view", 1, status=1).err
    coherency("remove", "m", "bracket", "--negatives")
    assert counts() == {"'=tea": 2, "total": 2}
    coherency("remove", "m", status=1)
    coherency("learn", "-o", "m", status=2)
