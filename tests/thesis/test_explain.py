import coherency_rs as co
import numpy as np
import pytest
from thesis_scenes import THINGS, summary


@pytest.fixture(scope="module", params=[co.Config(), co.Config.thesis()], ids=lambda c: c.preset)
def either(request):
    model = co.Model(request.param)
    model.add_many(THINGS)
    return model


def passed_by_all(counts):
    """The second look is only for doubtful places, and this scene has none."""
    return [stage for stage in counts if stage != "looked"]


def test_it_tells_of_the_same_search_as_detect(either, scene):
    told = either.explain(scene.image)
    assert summary(told.detections) == summary(either.detect(scene.image))
    assert len(told.stages) >= 3
    assert all(told.counts[stage] for stage in passed_by_all(told.counts))
    assert f"detections {len(told.detections)}" in repr(told)


@pytest.mark.parametrize("region", [None, (90, 10, 200, 125)])
def test_an_objects_last_stage_lies_on_it(either, scene, region):
    told = either.explain(scene.image, region=region).of("b")
    last = told.stages[passed_by_all(told.stages)[-1]]
    assert set(last["view"]) == {1}
    assert np.hypot(last["x"] - 140, last["y"] - 66).min() < 3
    assert list(told.detections.name) == ["b"]


def test_the_stages_are_in_the_order_of_the_search(scene):
    model = co.Model()
    model.add_many(THINGS)
    order = "windows matches votes clusters aligned compared verified looked"
    assert " ".join(model.explain(scene.image).stages) == order


def test_each_filter_keeps_less_and_keeps_what_is_on_the_objects(model, scene):
    stages = model.explain(scene.image).of("a").stages
    tables = [stages[name] for name in ("cross-channel", "spatial", "clusters")]
    assert len(tables[0]) > len(tables[1]) >= len(tables[2]) > 0
    astray = [np.mean(np.hypot(t["x"] - 50, t["y"] - 60) > 31) for t in tables]
    assert astray[2] == 0


def test_the_picture_marks_each_stage_in_colour(either, scene):
    told = either.explain(scene.image)
    sheet = np.asarray(told.draw()).astype(int)
    columns = int(np.ceil(np.sqrt(len(told.counts))))
    rows = np.array_split(sheet, -(-len(told.counts) // columns))
    panels = [panel for row in rows for panel in np.array_split(row, columns, axis=1)]
    marked = [np.ptp(panel, axis=2).max() > 50 for panel in panels[: len(told.counts)]]
    assert marked == [count > 0 for count in told.counts.values()]


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (60, 60, 3)])
def test_a_picture_of_nothing_is_drawn_too(either, shape):
    told = either.explain(np.zeros(shape, np.uint8))
    assert told.counts["detections"] == 0
    assert told.draw().width >= 320


def test_both_presets_give_reasons(either, scene):
    assert either.explain(scene.image).why("a", (50, 60)).code == "found"
    assert either.explain(scene.image, angle=(90, 180)).why("a").code == "angle"
    assert either.explain(scene.image).why("a", (140, 66)).rival.name == "b"
    assert either.explain(scene.image).why("a", (3, 3)).code == "stage"
