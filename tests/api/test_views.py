"""Folders of views, and the ways to mark an object without a mask."""

import json
import sys
import warnings

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import project
from coherency_rs._masks.shapes import polygon_mask, regions
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageFilter
from staging import THINGS, assert_finds, save, stage

GREY = np.full((40, 60), 128, np.uint8)
PADDING = ((40, 40), (40, 40), (0, 0))
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(
    ("levels", "advice"),
    [
        (lambda x, y: 200 + 5 * (np.hypot(x - 15, y - 15) < 8), "too few clear edges"),
        (lambda x, y: 50 + 150 * (x // 8 % 2), "edges all run one way"),
    ],
    ids=["faint", "stripes"],
)
def test_a_weak_view_is_learned_with_a_warning_that_says_what_helps(levels, advice):
    picture, model = levels(*np.indices((32, 32))).astype(np.uint8), co.Model()
    model.add("tea", THINGS["tea"])
    with pytest.warns(UserWarning, match=f"^view 1 of 'weak': .*{advice}") as warned:
        model.add("weak", [np.asarray(THINGS["tea"])[20:60, 20:60, :3], picture])
    assert (len(warned), model.names) == (1, ["tea", "weak"])
    with pytest.warns(UserWarning) as warned:
        model.add("many", [picture] * 20)
    assert (len(warned), str(warned[-1].message)[:13]) == (6, "15 more views")
    with warnings.catch_warnings(action="error"):
        model.add("masked", co.View(picture, polygon=[(2, 2), (29, 4), (28, 29), (3, 27)]))


def test_folder_layouts_and_litter(tmp_path):
    touch(tmp_path, "mug.PNG", "mug.MASK.png", "thé 茶/b.jpg", "thé 茶/a.webp", "thé 茶/a.mask.png")
    touch(tmp_path, "v1.2.tif", ".DS_Store", "._mug.PNG", "Thumbs.db", "notes.txt", "manual.pdf")
    touch(tmp_path, "__MACOSX/mug.png", ".git/x.png", "empty/readme.md", "thé 茶/.DS_Store")
    if sys.platform != "win32":  # There a link needs a privilege.
        (tmp_path / "empty" / "loop").symlink_to(tmp_path)
    listed = {
        name: [(view.image.name, view.mask and view.mask.name) for view in views]
        for name, views in co.read_folder(tmp_path).items()
    }
    assert listed == {
        "mug": [("mug.PNG", "mug.MASK.png")],
        "thé 茶": [("a.webp", "a.mask.png"), ("b.jpg", None)],
        "v1.2": [("v1.2.tif", None)],
    }
    assert co.read_folder(tmp_path / "mug.PNG")["mug"][0].mask.name == "mug.MASK.png"


@pytest.mark.parametrize(
    ("stem", "viewpoint"),
    [
        ("az035", (35, None)),
        ("front_az90_el30", (90, 30)),
        ("AZ-10EL-7.5", (350, -7.5)),
        ("model30_topaz2", (None, None)),
        ("el500_az1234", (None, None)),
    ],
)
def test_viewpoints_in_file_names(tmp_path, stem, viewpoint):
    touch(tmp_path, f"duck/{stem}.png")
    (view,) = co.read_folder(tmp_path)["duck"]
    assert (view.azimuth, view.elevation) == viewpoint


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["a.png", "b.mask.png"], "b.mask.png: a mask with no picture; put b.png"),
        (["a.png", "a.mask.png", "a.mask.bmp"], "mask of the same picture"),
        (["notes.txt"], "no pictures"),
    ],
)
def test_unusable_folders(tmp_path, files, message):
    touch(tmp_path, *files)
    with pytest.raises(co.InputError, match=message):
        co.read_folder(tmp_path)


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"mask": GREY * 0}, "mask is empty"),
        ({"mask": GREY[:30]}, "is 60 x 30 pixels, but the picture's size is 60 x 40"),
        ({"mask": GREY.T}, "EXIF"),
        ({"mask": GREY * np.nan}, "NaN"),
        ({"box": (70, 0, 90, 20)}, "box covers none"),
        ({"box": (30, 30, 20, 20)}, "not a width and height"),
        ({"box": (1, 2, 3)}, "four numbers"),
        ({"polygon": [(0, 0), (9, 9)]}, "three or more"),
        ({"polygon": [(0, 0), (9, 0), (0, 9)], "box": (20, 20, 30, 30)}, "no pixel in common"),
        ({"azimuth": float("nan")}, "azimuth"),
        ({"elevation": 91}, "elevation"),
        ({"cut_out": True}, "nothing stands out"),
    ],
)
def test_unusable_marks(marks, message):
    with pytest.raises(co.InputError, match=message):
        co.View(GREY, **marks).read()


def test_a_box_is_a_slice():
    expected = np.zeros(GREY.shape, bool)
    expected[5:20, 0:30] = True
    for box in ((-9, 5, 30, 20), (-0.5, 4.5, 29.5, 19.5)):
        np.testing.assert_array_equal(co.View(GREY, box=box).read()[1], expected)


@seeded
@given(st.integers(3, 8), st.integers(0, 2**32 - 1))
def test_polygons_against_matplotlib(corners, seed):
    path = pytest.importorskip("matplotlib.path")
    polygon = np.random.default_rng(seed).uniform(-8, 30, (corners, 2))
    centres = np.indices((17, 23))[::-1].reshape(2, -1).T
    expected = path.Path(polygon).contains_points(centres).reshape(17, 23)
    np.testing.assert_array_equal(polygon_mask(polygon, (17, 23)), expected)


@seeded
@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12)), fill=st.nothing()))
def test_regions_against_scipy(mask):
    ndimage = pytest.importorskip("scipy.ndimage")
    np.testing.assert_array_equal(regions(mask), ndimage.label(mask)[0])


def shot(rgba, paper, zoom=1):
    """An object on unevenly lit paper, with a soft shadow, dust and noise; and its mask."""
    padded = Image.fromarray(np.pad(rgba, PADDING))
    rgba = np.asarray(padded.resize((padded.width * zoom, padded.height * zoom)))
    mask = rgba[..., 3] >= 128
    soft = Image.fromarray(rgba[..., 3]).filter(ImageFilter.GaussianBlur(7 * zoom))
    shadow = 1 - 0.3 * np.roll(np.asarray(soft), (8 * zoom, 8 * zoom), (0, 1)) / 255
    ground = (shadow * np.linspace(1, 0.8, mask.shape[1]))[..., None] * paper
    ground[20:22, 20:22] = 90
    noise = np.random.default_rng(0).normal(0, 2, ground.shape)
    pixels = np.where(mask[..., None], rgba[..., :3], ground) + noise
    return pixels.clip(0, 255).astype(np.uint8), mask


@pytest.mark.parametrize(
    ("name", "paper", "zoom"),
    [
        ("key", (245, 245, 245), 1),
        ("key", (20, 20, 20), 1),
        ("board", (245, 245, 245), 3),
        ("tape", (40, 190, 60), 1),
        ("stamp", (30, 30, 30), 1),
    ],
)
def test_cut_out(name, paper, zoom):
    pixels, mask = shot(THINGS[name], paper, zoom)
    assert overlap(co.View(pixels, cut_out=True).read()[1], mask) > 0.97


def test_cut_out_tells_a_grey_washer_from_its_shadow_and_its_hole():
    radius = np.hypot(*(np.indices((90, 90)) - 44.5))
    washer = np.dstack([np.full((90, 90, 3), 140), 255 * ((radius > 24) & (radius < 44))])
    pixels, mask = shot(washer.astype(np.uint8), (240, 240, 240))
    assert overlap(co.View(pixels, cut_out=True).read()[1], mask) > 0.97


def test_cut_out_within_a_box_of_a_busy_picture(scene):
    pixels, mask = shot(THINGS["key"], (245, 245, 245))
    busy = scene.image.copy()
    busy[50:206, 100:360] = pixels
    with pytest.raises(co.InputError, match="not plain"):
        co.View(busy, cut_out=True).read()
    read = co.View(busy, box=(100, 50, 360, 206), cut_out=True).read()[1]
    assert overlap(read, np.pad(mask, ((50, 94), (100, 40)))) > 0.97


def test_what_is_learned_from_a_photo_is_placed_from_that_photo():
    photo, scene = stage(("tea", 120, 140, 0, 1), seed=1), stage(("tea", 250, 150, 70, 0.8))
    x0, y0, x1, y1 = box = photo.instances[0].bbox
    for marks in ({"box": box}, {"polygon": [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]}):
        model = co.Model()
        model.add("tea", co.View(photo.image, **marks))
        (found,) = model.detect(scene.image)
        assert (found.x, found.y, found.angle) == pytest.approx((250, 150, 70), abs=1)
        assert project(found.transform, np.array([(120, 140)]))[0] == pytest.approx(
            (250, 150), abs=1
        )


def test_what_is_cut_out_is_found():
    model = co.Model()
    pixels, _ = shot(THINGS["key"], (245, 245, 245))
    model.add("key", co.View(pixels, cut_out=True))
    scene = stage(("key", 200, 150, -50, 0.9), things={"key": np.pad(THINGS["key"], PADDING)})
    assert_finds(model.detect(scene.image), scene.instances, pixels=3)


def coco_file(folder, *annotations, **image):
    save(GREY, folder / "images" / "sub" / "a.png")
    content = {
        "images": [{"id": 7, "file_name": "sub\\a.png", "width": 60, "height": 40} | image],
        "categories": [{"id": 3, "name": "thé"}, {"id": 4, "name": None}],
        "annotations": [
            {"image_id": 7, "category_id": 3, "bbox": [0, 0, 60, 40]} | each for each in annotations
        ],
    }
    (folder / "labels.json").write_text(json.dumps(content, ensure_ascii=False), "utf-8-sig")
    return folder / "labels.json"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_masks_against_pycocotools(tmp_path):
    tools = pytest.importorskip("pycocotools.mask")
    polygons = [[5, 5, 30, 5, 30, 30, 5, 30], [40, 2, 55, 2, 55, 9, 40, 9]]
    blots = np.random.default_rng(0).random((5, 12)).repeat(8, 0).repeat(5, 1) > 0.6
    packed = tools.encode(np.asfortranarray(blots, np.uint8))
    runs = {"size": [40, 60], "counts": [500, 700, 1200]}
    path = coco_file(
        tmp_path,
        {"segmentation": [*polygons, [1, 1, 3, 3]]},
        {"segmentation": packed | {"counts": packed["counts"].decode()}},
        {"segmentation": runs},
        {"bbox": [10, 4, 30, 20], "segmentation": [], "azimuth": 40},
        {"iscrowd": 1},
        {"bbox": [10, 4, 30, 5]},
    )
    with pytest.warns(UserWarning, match="left out: 1"):
        objects = co.read_coco(path)
    expected = [
        tools.merge(tools.frPyObjects(polygons, 40, 60)),
        packed,
        tools.frPyObjects(runs, 40, 60),
        tools.frPyObjects(np.array([[10.0, 4, 30, 20]]), 40, 60)[0],
    ]
    assert list(objects) == ["thé"] and objects["thé"][3].azimuth == 40
    for view, mask in zip(objects["thé"], expected, strict=True):
        np.testing.assert_array_equal(view.read()[1], tools.decode(mask))


@pytest.mark.parametrize(
    ("annotation", "image", "message"),
    [
        ({"bbox": [1, 2]}, {}, "annotation 0: bbox"),
        ({"category_id": 9}, {}, "category_id 9 is not listed"),
        ({"segmentation": {"counts": [5]}}, {}, "runs do not fill"),
        ({"segmentation": [[1, 2, 3]]}, {}, "annotation 0"),
        ({"category_id": 4}, {}, "category, 4, has no name"),
        ({"iscrowd": 1}, {}, "no annotation"),
        ({}, {"file_name": None}, "image 7: file_name must be a name"),
        ({}, {"file_name": "b.png"}, "b.png: no such picture"),
        ({}, {"width": 120, "height": 80}, "120 x 80 pixels, but the picture's size is 60 x 40"),
    ],
)
def test_unusable_coco_files(tmp_path, annotation, image, message):
    with pytest.raises(co.CoherencyError, match=message):
        co.read_coco(coco_file(tmp_path, annotation, **image))["thé"][0].read()


def test_a_box_is_learned_as_the_same_pixels_in_a_crop_are():
    y, x = np.indices((200, 260)) % 50 - 25
    dots = np.where(np.hypot(x, y) < 15, 30, 140) + np.random.default_rng(0).normal(0, 1, x.shape)
    dots = dots.astype(np.uint8)
    boxed, cropped = co.Model(), co.Model()
    boxed.add("dot", co.View(dots, box=(52, 53, 98, 97)))
    cropped.add("dot", dots[53:97, 52:98])
    found, expected = boxed.detect(dots), cropped.detect(dots)
    assert len(found) == len(expected) == 20
    np.testing.assert_allclose(found.corners, expected.corners, atol=0.01)
    np.testing.assert_allclose(found.score, expected.score, atol=0.001)


@pytest.mark.filterwarnings("error")
def test_a_box_along_a_blank_thing_is_its_outline():
    picture = np.full((120, 160), 40, np.uint8)
    picture[30:70, 50:120] = 200
    model = co.Model()
    model.add("tile", co.View(picture, box=(50, 30, 120, 70)))
    (found,) = model.detect(np.roll(picture, 20, axis=0))
    assert (found.x, found.y) == pytest.approx((84.5, 69.5), abs=0.5)
