"""What is learned from a box or a plain crop."""

import json

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._masks.shapes import polygon_mask
from coherency_rs.suite.backgrounds import clutter
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from staging import THINGS, contents, save

SIZE = (320, 240)


def desk(seed, colour=(150, 110, 70)):
    """Grained wood in uneven light."""
    rng = np.random.default_rng(seed)
    grain = rng.normal(0, 7, (SIZE[1], 1, 1)) + rng.normal(0, 3, (*SIZE[::-1], 3))
    light = np.linspace(0.7, 1.1, SIZE[0])[:, None]
    return (light * colour + grain).clip(0, 255).astype(np.uint8)


def lying(name, angle, ground, side=130):
    """A thing turned by `angle` on a ground: the photo, the thing's mask, and a box around it."""
    thing = Image.fromarray(THINGS[name])
    thing.thumbnail((side, side))
    thing = thing.rotate(angle, Image.Resampling.BICUBIC, expand=True)
    layer = Image.new("RGBA", SIZE)
    layer.paste(thing, ((SIZE[0] - thing.width) // 2, (SIZE[1] - thing.height) // 2))
    photo = Image.alpha_composite(Image.fromarray(ground).convert("RGBA"), layer).convert("RGB")
    mask = np.asarray(layer)[..., 3] >= 128
    rows, columns = mask.nonzero()
    box = (columns.min() - 3, rows.min() - 2, columns.max() + 6, rows.max() + 5)
    return np.asarray(photo), mask, tuple(map(int, box))


def crop(photo, box):
    return photo[box[1] : box[3], box[0] : box[2]]


def learned(*views, config=None):
    model = co.Model(config)
    model.add("thing", list(views))
    return model


def estimate(model, shape, row=0):
    return polygon_mask(model.snapshot.engine.contours(row)[0], shape[:2])


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(("name", "angle"), [("tea", 30), ("board", -50), ("stamp", 20)])
def test_the_object_is_told_from_its_ground_in_a_box_and_in_a_crop(name, angle):
    photo, mask, box = lying(name, angle, desk(0))
    assert overlap(estimate(learned(co.View(photo, box=box)), mask.shape), mask) > 0.93
    mask = crop(mask, box)
    assert overlap(estimate(learned(crop(photo, box)), mask.shape), mask) > 0.93


def test_several_views_are_cut_out_of_clutter():
    grounds = [np.asarray(clutter(SIZE, np.random.default_rng(seed))) for seed in range(4)]
    shots = [
        lying("board", 25 + 40 * k, ground.astype(np.uint8)) for k, ground in enumerate(grounds)
    ]
    model = learned(*(co.View(photo, box=box) for photo, _, box in shots))
    for row, (_, mask, _) in enumerate(shots):
        assert overlap(estimate(model, mask.shape, row), mask) > 0.85


@pytest.mark.parametrize("colour", [(150, 110, 70), (70, 80, 160)])
def test_the_outline_follows_the_object_and_the_corners_stay_those_of_the_box(colour, tmp_path):
    photo, _, box = lying("tea", 45, desk(0))
    learned(co.View(photo, box=box)).save(tmp_path / "model.safetensors")
    scene, mask, _ = lying("tea", 90, desk(1, colour))
    (found,) = co.Model.load(tmp_path / "model.safetensors").detect(scene)
    rows, columns = mask.nonzero()
    assert found.view == 0
    assert found.bbox == pytest.approx(
        (columns.min(), rows.min(), columns.max(), rows.max()), abs=4
    )
    x0, y0, x1, y1 = np.subtract(box, 0.5)
    given = [[x0, y0, 1], [x1, y0, 1], [x1, y1, 1], [x0, y1, 1], [(x0 + x1) / 2, (y0 + y1) / 2, 1]]
    placed = given @ found.transform.T
    np.testing.assert_allclose([*found.corners, (found.x, found.y)], placed[:, :2] / placed[:, 2:])


def drawn(draw, size=(120, 80), ground="white"):
    picture = Image.new("RGB", size, ground)
    draw(ImageDraw.Draw(picture))
    return np.asarray(picture)


def label(pen):
    pen.ellipse((35, 8, 85, 52), "navy")
    pen.text((12, 56), "Earl Grey 250", "black", ImageFont.load_default(15))


def texture(seed):
    noise = np.random.default_rng(seed).integers(256, size=(100, 120, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(noise).filter(ImageFilter.GaussianBlur(2)))


WHOLE = {
    "label": drawn(label, ground="gold"),
    "framed": drawn(lambda pen: (pen.rectangle((6, 5, 113, 74), "gold"), label(pen))),
    "character": drawn(
        lambda pen: pen.text((8, 0), "R", "black", ImageFont.load_default(40)), (44, 50)
    ),
    "symbol": drawn(lambda pen: pen.line([(0, 40), (30, 10), (90, 70), (120, 40)], "black", 2)),
    "texture": texture(0),
    "clutter": np.asarray(clutter((140, 100), np.random.default_rng(3))).astype(np.uint8),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_tight_crop_is_learned_as_with_an_all_true_mask(name):
    picture = WHOLE[name]
    kept = co.View(picture, np.ones(picture.shape[:2], bool))
    assert contents(learned(picture)) == contents(learned(kept))


def test_several_crops_of_a_texture_stay_whole():
    model = learned(*map(texture, range(4)))
    assert all(estimate(model, (100, 120), row).all() for row in range(4))


@pytest.mark.parametrize(("seeds", "are_whole"), [((0, 0, 0), True), ((0, 1, 2), False)])
def test_a_busy_ground_that_all_views_share_is_print_on_the_object(seeds, are_whole):
    crops = []
    for shift, seed in zip((0, 1, (1, 0, 0, 1)), seeds, strict=True):
        checks = 128 + 40 * np.random.default_rng(seed).uniform(-1, 1, (30, 40, 3))
        photo, _, box = lying("board", 30, checks.astype(np.uint8).repeat(8, 0).repeat(8, 1))
        crops.append(crop(photo, np.add(box, shift)))
    model = learned(*crops)
    assert {estimate(model, each.shape, row).all() for row, each in enumerate(crops)} == {are_whole}


def test_a_plain_part_in_a_loose_crop_has_its_own_outline_and_keeps_its_polarity():
    def bracket(pen, ground):
        pen.polygon([(50, 30), (85, 30), (85, 90), (130, 90), (130, 120), (50, 120)], (50, 50, 60))
        pen.ellipse((58, 38, 76, 56), ground)

    model = learned(drawn(lambda pen: bracket(pen, "white"), (170, 150)))
    (found,) = model.detect(drawn(lambda pen: bracket(pen, "tan"), SIZE, "tan"))
    assert found.bbox == pytest.approx((49.5, 29.5, 130.5, 120.5), abs=1.5)
    assert (found.x, found.y) == pytest.approx((84.5, 74.5), abs=0.5)
    assert len(found.holes) == 1
    negative = 255 - drawn(lambda pen: bracket(pen, "white"), SIZE)
    assert not model.detect(negative, scale=1, angle=0)


def test_marks_and_the_thesis_preset_opt_out():
    photo, _, box = lying("tea", 40, desk(0))
    x0, y0, x1, y1 = np.subtract(box, 0.5)
    models = [
        learned(co.View(photo, np.ones(photo.shape[:2], bool), box=box)),
        learned(co.View(photo, polygon=[(x0, y0), (x1, y0), (x1, y1), (x0, y1)])),
        learned(co.View(photo, box=box), config=co.Config.thesis(sizes=(160,))),
    ]
    for model in models:
        assert crop(estimate(model, photo.shape), box).mean() > 0.98


def test_the_way_a_picture_is_stored_makes_no_difference():
    photo, _, box = lying("tea", 40, desk(0))
    picture = crop(photo, box)
    expected = estimate(learned(picture), picture.shape)
    assert expected.mean() < 0.7
    opaque = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
    for stored in opaque, picture.astype(np.uint16) * 16, picture / np.float32(255):
        assert overlap(estimate(learned(stored), picture.shape), expected) > 0.99


@pytest.mark.parametrize("repeats_its_corners", [False, True])
def test_a_coco_box_is_a_box(repeats_its_corners, tmp_path):
    photo, _, box = lying("tea", 40, desk(0))
    save(photo, tmp_path / "a.png")
    x0, y0, x1, y1 = box
    annotation = {"image_id": 1, "category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
    if repeats_its_corners:
        annotation["segmentation"] = [[x0, y0, x1, y0, x1, y1, x0, y1]]
    content = {
        "images": [{"id": 1, "file_name": "a.png", "width": SIZE[0], "height": SIZE[1]}],
        "categories": [{"id": 1, "name": "thing"}],
        "annotations": [annotation],
    }
    (path := tmp_path / "boxes.json").write_text(json.dumps(content))
    model = learned(*co.read_coco(path)["thing"])
    assert contents(model) == contents(learned(co.View(photo, box=box)))


@pytest.mark.parametrize(
    "box", [(0, 0, 24, 24), (0, 100, 320, 124), (290, 1, 319, 240), (2, 2, 318, 238)]
)
def test_boxes_of_any_shape_and_at_any_border_are_learned(box):
    photo = np.asarray(clutter(SIZE, np.random.default_rng(1))).astype(np.uint8) // 2 + desk(0) // 2
    model = learned(*[co.View(photo, box=box)] * 3)
    inside = estimate(model, photo.shape)
    assert 0 < inside.sum() == crop(inside, box).sum()
