"""COCO as labelling tools write it gives the same views, and the same truth, as a clean file."""

import json

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.cli.formats import CocoIds
from coherency_rs.suite import read_scenes
from staging import save

GREY = np.full((60, 80), 128, np.uint8)
BLOCK = np.zeros(GREY.shape, bool)
BLOCK[10:30, 20:60] = True
BBOX, CORNERS = [20, 10, 40, 20], [20, 10, 60, 10, 60, 30, 20, 30]
RUNS = {"size": [60, 80], "counts": [1210, *[20, 40] * 39, 20, 1230]}


def write(path, *names, annotation=None, image=None):
    size = {"width": 80, "height": 60} | (image or {})
    content = {
        "images": [{"id": n, "file_name": name} | size for n, name in enumerate(names)],
        # Roboflow begins with a category for the whole project, which nothing belongs to.
        "categories": [{"id": 0, "name": "parts"}, {"id": 1, "name": "part"}],
        "annotations": [
            {"image_id": n, "category_id": 1} | (annotation or {"bbox": BBOX})
            for n in range(len(names))
        ],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def pictures(path, images=None):
    learned = [view.image for view in co.read_coco(path, images)["part"]]
    assert learned == [scene.image for scene in read_scenes(path, images)]
    return [picture.resolve() for picture in learned]


@pytest.mark.parametrize(
    "name",
    [
        "/home/someone/set/thé 1.png",
        "C:\\Users\\someone\\thé 1.png",
        "..\\..\\media\\upload\\3\\0a1b2c3d-thé 1.png",
        "/data/local-files/?d=set%5Cth%C3%A9%201.png",
        "s3://bucket/set/th%C3%A9%201.png?signature=a/b",
        "the\u0301 1.png",
    ],
)
def test_names_from_another_machine(tmp_path, name):
    path = write(tmp_path / "result.json", name)
    for folder, images in (("images", None), ("mine", tmp_path / "mine")):
        picture = save(GREY, tmp_path / folder / "thé 1.png")
        assert pictures(path, images)[0].samefile(picture)
    assert CocoIds(path, ["part"]).image(str(picture)) == 0


def test_the_named_folder_goes_before_an_absolute_name(tmp_path):
    old, new = (save(GREY, tmp_path / folder / "a.png") for folder in ("old", "new"))
    path = write(tmp_path / "a.json", str(old))
    assert (pictures(path), pictures(path, new.parent)) == ([old], [new])


def test_pictures_of_one_name_are_never_confused(tmp_path):
    path = write(tmp_path / "a.json", "/set/left/a.png", "/set/right/a.png")
    left = save(GREY, tmp_path / "images" / "left" / "a.png")
    save(GREY, tmp_path / "images" / "a.png")
    with pytest.raises(co.FileError, match=r"right[/\\]a\.png: no such picture.*one name"):
        co.read_coco(path)
    right = save(GREY, tmp_path / "images" / "right" / "a.png")
    assert pictures(path) == [left, right]


@pytest.mark.parametrize("folder", ["images/my_train", "images", "my_train"])
def test_annotations_beside_images(tmp_path, folder):
    save(GREY, tmp_path / "images" / "test" / "a.png")
    picture = save(GREY, tmp_path / folder / "a.png")
    path = write(tmp_path / "annotations" / "instances_my_train.json", "a.png")
    assert pictures(path) == [picture]


def read_one(folder, annotation, image=None):
    save(GREY, folder / "a.png")
    path = write(folder / "a.json", "a.png", annotation=annotation, image=image)
    (instance,) = read_scenes(path)[0].instances
    return co.read_coco(path)["part"][0].read()[1], instance


@pytest.mark.parametrize("image", [{}, {"width": None, "height": None}, {"width": "80"}])
@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": [20, 10, "40.00", "20.00"], "segmentation": []},
        {"bbox": [30, 0, 20, 40], "segmentation": [], "attributes": {"rotation": 90.0}},
        {"segmentation": [CORNERS], "attributes": {"rotation": 30}},
        {"segmentation": CORNERS, "bbox": []},
        {"segmentation": RUNS, "bbox": None},
        {"segmentation": RUNS, "bbox": BBOX, "iscrowd": 1, "attributes": {"occluded": False}},
    ],
    ids=["quoted", "rotated", "no bbox", "flat", "runs", "brush"],
)
def test_forms_of_one_annotation(tmp_path, annotation, image):
    mask, instance = read_one(tmp_path, annotation, image)
    np.testing.assert_array_equal(mask, BLOCK)
    assert instance.bbox == pytest.approx((19.5, 9.5, 59.5, 29.5)) and not instance.crowd


def test_a_rotation_is_clockwise(tmp_path):
    mask, _ = read_one(tmp_path, {"bbox": [15, 26, 50, 8], "attributes": {"rotation": 45}})
    assert mask[45, 55] and not mask[15, 55] and mask.sum() == pytest.approx(400, rel=0.1)


def test_the_box_of_any_runs_is_that_of_their_mask(tmp_path):
    save(GREY, tmp_path / "a.png")
    for seed in range(40):
        counts = np.random.default_rng(seed).integers(1, 45, 2 + seed % 3 * 2).tolist()
        counts.append(GREY.size - sum(counts))
        annotation = {"segmentation": RUNS | {"counts": counts}}
        (scene,) = read_scenes(write(tmp_path / "a.json", "a.png", annotation=annotation))
        x, y = np.repeat(np.arange(len(counts)) % 2, counts).reshape(80, 60).nonzero()
        expected = (x.min() - 0.5, y.min() - 0.5, x.max() + 0.5, y.max() + 0.5)
        assert scene.instances[0].bbox == expected


def test_cocos_own_crowds_stay_crowds(tmp_path):
    with pytest.raises(co.InputError, match="iscrowd were left out: 1"):
        read_one(tmp_path, {"segmentation": RUNS, "bbox": BBOX, "iscrowd": 1})
    assert read_scenes(tmp_path / "a.json")[0].instances[0].crowd


@pytest.mark.parametrize("read", [co.read_coco, read_scenes])
@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"segmentation": RUNS | {"size": [80, 60]}, "bbox": BBOX}, r"size.* is \[80, 60\]"),
        ({"segmentation": []}, "neither a bbox nor a segmentation"),
    ],
)
def test_faults_are_named(tmp_path, read, annotation, message):
    save(GREY, tmp_path / "a.png")
    with pytest.raises(co.InputError, match=f"annotation 0: .*{message}"):
        read(write(tmp_path / "a.json", "a.png", annotation=annotation))
