"""Truth survives a COCO file, and a faulty file is named."""

import json

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.suite import Recipe, evaluate, read_scenes, synthesize, write_scenes
from PIL import Image


@pytest.fixture
def written(objects_folder, tmp_path):
    views = {
        name: [co.View(view.image, azimuth=35, elevation=10)]
        for name, (view,) in co.read_folder(objects_folder).items()
    }
    recipe = Recipe(width=320, height=240, count=3, size=(50, 70), tilt=(0, 30), hidden=0.25)
    scenes = list(synthesize(views, recipe=recipe, scenes=2))
    return scenes, write_scenes(scenes, tmp_path)


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_pixels_and_truth_come_back_exactly(written):
    scenes, truth = written
    for made, read in zip(scenes, read_scenes(truth.parent), strict=True):
        assert (np.asarray(Image.open(read.image)) == made.image).all()
        for one, other in zip(made.instances, read.instances, strict=True):
            assert other.bbox == pytest.approx(one.bbox)
            assert (other.transform == one.transform).all()
            for field in ("name", "crowd", "view_size", "azimuth", "elevation", "visible"):
                assert getattr(other, field) == getattr(one, field)


def test_pycocotools_reads_boxes_in_its_own_pixel_convention(tmp_path):
    tools = pytest.importorskip("pycocotools.coco")
    recipe = Recipe(width=64, height=64, count=1, size=(200, 200), angle=(0, 0))
    scenes = synthesize({"a": np.zeros((9, 9), np.uint8)}, recipe=recipe, scenes=1)
    coco = tools.COCO(write_scenes(scenes, tmp_path))
    assert [entry["bbox"] for entry in coco.loadAnns(coco.getAnnIds())] == [[0, 0, 64, 64]]


def test_earlier_scenes_are_not_overwritten(written):
    scenes, truth = written
    before = truth.read_bytes()
    with pytest.raises(co.FileError, match="already holds"):
        write_scenes(scenes[:1], truth.parent)
    assert truth.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [1, 2, 3]}, "annotation 0: bbox"),
        ({"category_id": 99}, "annotation 0: category_id 99"),
        ({"transform": [[0] * 3] * 3}, "annotation 0: transform"),
        ({"transform": [1, 2]}, "annotation 0"),
        ({"view_size": None}, "annotation 0: view_size"),
    ],
)
def test_a_faulty_annotation_is_named(written, change, message):
    _, truth = written
    edit(truth, lambda content: content["annotations"][0].update(change))
    with pytest.raises(co.InputError, match=message):
        read_scenes(truth)


def test_a_missing_picture_is_named_before_any_search(written):
    _, truth = written
    (truth.parent / "scenes" / "00001.png").unlink()
    with pytest.raises(co.FileError, match=r"00001\.png"):
        read_scenes(truth)


def test_a_picture_resized_since_it_was_labelled_is_refused(written):
    _, truth = written
    edit(truth, lambda content: content["images"][0].update(width=640, height=480))
    with pytest.raises(co.InputError, match="resized"):
        evaluate(lambda _: [], read_scenes(truth))
