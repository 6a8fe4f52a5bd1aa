"""The shipped weights suit the core's features, and the labels and the split are right."""

import ast
import copy
from itertools import combinations

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import translation
from coherency_rs._core import Parameters
from coherency_rs.suite import Instance, Scene, planar

from training import data, record, split, stored_features
from training.labels import CAUTION, ON_KNOWN_OBJECT, Views, label
from training.sets.group import DECOY
from training.stages import PLACE_COLUMNS, STAGES, direction

STORED = record.read(record.SHIPPED / record.FEATURES)
CLASSIFIERS = record.read(record.SHIPPED / record.CLASSIFIERS)


def test_the_core_computes_the_features_that_the_weights_were_fitted_to():
    drift = list(stored_features.drift(STORED, Parameters()))
    assert not drift, "the weights are stale: run `python -m training`, and build again"


def test_a_tenth_of_drift_in_any_feature_is_noticed():
    changed, expected = copy.deepcopy(STORED), set()
    for name, table in changed.items():
        rows = np.array(table["rows"])
        rows[:, PLACE_COLUMNS:] += 0.1 * np.ptp(rows[:, PLACE_COLUMNS:], axis=0).clip(0.2)
        table["rows"] = rows.tolist()
        expected |= {f"{name}: {column}" for column in table["columns"][PLACE_COLUMNS:]}
    drift = stored_features.drift(changed, Parameters())
    assert {line.split(" has moved")[0] for line in drift} == expected


@pytest.mark.parametrize("stage", STAGES)
def test_the_shipped_classifiers_are_monotone(stage):
    signs = np.array([direction(name) for name in CLASSIFIERS[stage]["inputs"]])
    assert signs.any()
    for layer in CLASSIFIERS[stage]["layers"]:
        assert (signs[:, None] * np.array(layer["weights"]) * layer["output"] >= 0).all()


def test_the_sides_of_the_split_share_nothing():
    for first, second in combinations((split.FITTING, split.VALIDATION, split.SCORING), 2):
        assert not set(first.coil) & set(second.coil)
        assert not set(first.photos) & set(second.photos)
    assert not set(split.FITTED_SETS) & set(split.SCORED_SETS)


def test_training_imports_no_benchmark():
    for path in (data.ROOT / "training").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "benches" not in ast.unparse(node), path


@pytest.fixture(scope="module")
def views():
    rng, model = np.random.default_rng(0), co.Model()
    model.add_many({name: rng.integers(256, size=(40, 40, 3), dtype=np.uint8) for name in "ab"})
    return Views(model.snapshot, {"b": 4})


def square(name, posed=True, **more):
    pose = (translation(80.5, 80.5), (40, 40)) if posed else (None, None)
    return Instance(name, (80, 80, 120, 120), False, *pose, **more)


def hypothesis(view=0, x=100, angle=0, zoom=1):
    return [view, x, 100, angle, 40 * zoom, 0, 1, *planar.turn(angle, zoom)[:2, :2].ravel()]


@pytest.mark.parametrize(
    ("instance", "row", "final", "expected"),
    [
        (square("a"), hypothesis(), True, (True, 1)),
        (square("a"), hypothesis(x=200), True, (False, CAUTION)),
        (square("a"), hypothesis(x=200), False, (False, 1)),
        (square("a"), hypothesis(x=113), True, (False, CAUTION * ON_KNOWN_OBJECT[True])),
        (square("a"), hypothesis(view=1), False, (False, ON_KNOWN_OBJECT[False])),
        (square("a"), hypothesis(angle=90), True, (False, 0)),
        (square("b"), hypothesis(view=1, angle=90), True, (True, 1)),
        (square("a", visible=0.3), hypothesis(), True, (False, 0)),
        (square("a", posed=False), hypothesis(x=105), True, (True, 1)),
        (square("a", posed=False), hypothesis(zoom=0.6), True, (False, 0)),
        (square("a", posed=False), hypothesis(zoom=0.3), True, (False, CAUTION)),
        (square("stranger"), hypothesis(), False, (False, 1)),
        (square(DECOY + "a"), hypothesis(), True, (False, CAUTION)),
        (square(DECOY + "a"), hypothesis(), False, (False, 0)),
    ],
)
def test_labels(views, instance, row, final, expected):
    scene = Scene("", np.zeros((240, 320), np.uint8), (instance,))
    (right,), (weight,) = label(views, scene, np.array([row], np.float64), final)
    assert (right, weight) == (expected[0], pytest.approx(expected[1]))


RECORD = record.read(record.SHIPPED / record.RECORD)


def test_the_record_describes_the_shipped_weights():
    assert RECORD["basis"]["sha256"] == record.digest(record.read(record.SHIPPED / record.BASIS))
    for stage in STAGES:
        assert RECORD["classifiers"][stage]["sha256"] == record.digest(CLASSIFIERS[stage])
        assert CLASSIFIERS[stage]["inputs"]
    assert not set(RECORD["sets"]) & set(split.SCORED_SETS)
