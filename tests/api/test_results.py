"""Detections as records, as columns, as pictures, and in the hands of other tools."""

import dataclasses
import json
import pickle
from itertools import combinations

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import box_corners
from coherency_rs._draw.labels import Label, draw_labels
from coherency_rs._draw.pen import colour_of
from coherency_rs.suite.matching import box_overlap
from PIL import Image, ImageDraw
from staging import THINGS, stage


def test_every_field_of_one_number_reaches_every_export(found, coherency, model_file, scene_file):
    numbers = {name for name, value in found[0].to_dict().items() if isinstance(value, int | float)}
    headings = coherency("detect", model_file, scene_file, "--format", "csv").out.split("\n")[0]
    assert numbers <= set(headings.strip().split(","))
    assert all(len(getattr(found, name)) == 3 for name in numbers)
    assert numbers - found.to_coco()[0]["attributes"].keys() == {"view", "score", "x", "y"}


def test_counts_include_the_zeros(model, found):
    assert list(found.counts()) == model.names
    assert found[[0, 0, 1]].counts() == dict.fromkeys(model.names, 0) | {
        found[0].name: 2,
        found[1].name: 1,
    }


def test_records_are_frozen_and_pickle(model, scene_file):
    found = model.detect(scene_file)
    with pytest.raises(dataclasses.FrozenInstanceError):
        found[0].x = 0
    with pytest.raises(ValueError, match="read-only"):
        found[0].transform[0, 0] = 0
    twin = pickle.loads(pickle.dumps(found))
    assert twin == found and set(twin) == set(found) and twin != found[::-1]
    assert (twin.source, twin.size) == (str(scene_file), (400, 300))


def test_columns_and_selection(found):
    for name in (
        "name",
        "view",
        "score",
        "x",
        "y",
        "angle",
        "scale",
        "bbox",
        "corners",
        "transform",
    ):
        np.testing.assert_array_equal(getattr(found, name), [getattr(d, name) for d in found])
    assert np.isnan(found.azimuth).all()
    assert found[found.x > 200] == [each for each in found if each.x > 200]
    assert found[[2, 0]] == [found[-1], found[0]]
    nothing = found[found.name == "key"]
    assert not nothing and nothing.bbox.shape == (0, 4) and nothing.size == found.size
    assert nothing[nothing.name == "key"] == []


def test_dicts_are_json(found):
    dicts = found.to_dicts()
    assert json.loads(json.dumps(dicts, allow_nan=False)) == dicts
    assert dicts[1]["transform"] == found[1].transform.tolist() and dicts[1]["azimuth"] is None


def test_repr_is_short(found):
    assert f"Detection({found[0].name!r}, score={found[0].score:.2f}, x=" in repr(found)
    assert repr(co.Detections(list(found) * 100)).endswith("... and 280 more\n])")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_pycocotools_scores_the_results(model, kind):
    """The truth is in whole pixels, so a slip of half of one would show."""
    coco = pytest.importorskip("pycocotools.coco")
    evaluation = pytest.importorskip("pycocotools.cocoeval")
    scene = stage(("tea", 104.5, 134.5, 0, 1), ("board", 344.5, 107.5, 0, 1))
    boxes = {"tea": [40, 50, 130, 170], "board": [260, 50, 140, 116]}
    ids = {"tea": 11, "board": 5}
    truth = coco.COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": 9, "width": 400, "height": 300}],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [
            {"id": ids[name], "image_id": 9, "category_id": ids[name], "iscrowd": 0, "area": w * h}
            | {"bbox": [x, y, w, h], "segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]]}
            for name, (x, y, w, h) in boxes.items()
        ],
    }
    truth.createIndex()
    found = model.detect(scene.image)
    results = json.loads(json.dumps(found.to_coco(9, ids)))
    for each, result in zip(found, results, strict=True):
        assert result["bbox"] == pytest.approx(boxes[each.name], abs=0.3)
    scoring = evaluation.COCOeval(truth, truth.loadRes(results), kind)
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_coco_categories(found):
    numbers = [result["category_id"] for result in found.to_coco()]
    assert numbers == [list(THINGS).index(name) + 1 for name in found.name]
    with pytest.raises(co.InputError, match="no COCO category for 'stamp'"):
        found.to_coco(1, {"tea": 1})


def test_supervision_takes_them_and_draws_oriented_boxes(found):
    sv = pytest.importorskip("supervision")
    theirs = found.to_supervision()
    np.testing.assert_allclose(theirs.xyxy, found.bbox + 0.5)
    np.testing.assert_array_equal(theirs.confidence, found.score)
    assert [list(THINGS)[number] for number in theirs.class_id] == list(theirs["class_name"])
    drawn = sv.OrientedBoxAnnotator(thickness=3).annotate(np.zeros((300, 400, 3), np.uint8), theirs)
    x, y = ((found.corners + np.roll(found.corners, 1, 1)) / 2).round().astype(int).T
    assert drawn[y, x].any(axis=-1).all()
    assert len(sv.Detections.merge([theirs, theirs[theirs.class_id == 0]])) == 4
    assert len(found[:0].to_supervision()) == 0


def test_drawing_marks_the_outline_in_the_objects_colour(found):
    blank = np.zeros((300, 400), np.uint8)
    tea = found[found.name == "tea"]
    drawn = np.asarray(tea.draw(blank)).astype(int)
    x, y = tea[0].corners[2:].mean(axis=0).round().astype(int)
    assert np.abs(drawn[y - 1 : y + 2, x] - colour_of(0)).sum(axis=1).min() < 20
    assert not drawn[:, 200:].any() and not blank.any()
    assert drawn[: round(tea[0].bbox[1]) - 4].any(), "the label is above the object"


def test_drawing_takes_any_name_and_place(model, scene_file, found):
    odd = dataclasses.replace(found[0], name="thé\n茶\0" * 500, outline=found[0].outline * 1e4)
    assert co.Detections([odd]).draw(np.zeros((1, 1), np.uint8)).size == (1, 1)
    assert model.detect(scene_file).draw() == found.draw(scene_file)
    with pytest.raises(co.InputError, match="pass the picture"):
        found.draw()


@pytest.mark.parametrize(("side", "has_key"), [(150, False), (24, True)])
def test_labels_hide_neither_each_other_nor_a_crowd(side, has_key, monkeypatch):
    corners = [(x, y) for x in range(0, 600, side) for y in range(0, 450, side)]
    labels = [
        Label([f"{name} 0.99", name], name, colour, box, box_corners(np.array(box, float)))
        for x, y in corners
        for name, colour in [("washer", (255, 0, 0)) if x < 300 else ("spring", (0, 255, 0))]
        for box in [(x + 1, y + 1, x + side - 1, y + side - 1)]
    ]
    texts, boxes = [], []
    monkeypatch.setattr(
        ImageDraw.ImageDraw, "text", lambda _, at, text, *a, **k: texts.append(text)
    )
    monkeypatch.setattr(
        ImageDraw.ImageDraw, "rounded_rectangle", lambda _, box, *a: boxes.append(box)
    )
    draw_labels(Image.new("RGB", (600, 450)), labels, 13)
    assert all(box_overlap(a, b, (600, 450)) == 0 for a, b in combinations(boxes, 2))
    assert sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in boxes) < 0.1 * 600 * 450
    if has_key:
        assert texts == ["washer (247)", "spring (228)"]
    else:
        assert texts == ["washer 0.99"] * 6 + ["spring 0.99"] * 6
