"""Matching and scores, on detections whose right answer is known."""

import math
from types import SimpleNamespace

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.boxes import Boxes
from coherency_rs._base.geometry import translation
from coherency_rs.suite import Instance, Scene, Scores, evaluate, planar
from coherency_rs.suite.matching import Outcome, box_overlap, match
from hypothesis import given, settings
from hypothesis import strategies as st

SIZE = (100, 80)
BOX = (10, 10, 50, 50)


def posed(x, y, angle=0, scale=1, side=128):
    return translation(x, y) @ planar.turn(angle, scale) @ translation(*[(1 - side) / 2] * 2)


def found(name="a", score=1.0, bbox=BOX, transform=None, azimuth=None):
    return SimpleNamespace(name=name, score=score, bbox=bbox, transform=transform, azimuth=azimuth)


def pasted(transform, side=128, azimuth=None):
    return Instance("a", BOX, transform=transform, view_size=(side, side), azimuth=azimuth)


@pytest.mark.parametrize(("side", "scale"), [(128, 0.4375), (128, 2), (512, 0.25)])
@pytest.mark.parametrize(("off", "right"), [(14.9, True), (15.1, False)])
def test_the_thesis_radius_scales_with_the_instance(side, scale, off, right):
    truth = pasted(posed(40, 40, 30, scale, side), side)
    step = off * scale * side / 128
    guess = found(transform=posed(40 + 0.6 * step, 40 - 0.8 * step, -100, 1, side))
    (outcome,) = match([guess], [truth], SIZE, "thesis")
    assert (outcome.instance is truth) == right


def test_pose_errors_wrap_around_and_are_in_view_pixels():
    truth = pasted(posed(40, 40, 179, 0.5), azimuth=355)
    guess = found(transform=posed(41.5, 38, -178, 0.55), azimuth=2)
    (outcome,) = match([guess], [truth], SIZE, "thesis")
    expected = {"x": 3, "y": 4, "position": 5, "angle": 3, "azimuth": 7, "scale": 0.1, "size": 6.4}
    assert vars(outcome.error) == pytest.approx(expected)


def test_a_detection_of_another_view_uses_that_views_centre():
    guess = found(transform=posed(40, 40, side=300))
    (outcome,) = match(
        [guess], [pasted(posed(40, 40))], SIZE, "thesis", view_size=lambda _: (300, 300)
    )
    assert outcome.error.position == pytest.approx(0)


def test_the_best_detection_claims_the_closest_instance_and_only_once():
    near, far = Instance("a", BOX), Instance("a", (14, 10, 54, 50))
    guesses = [found(score=0.2), found("b", 0.9), found(score=0.8), found(score=0.5)]
    outcomes = match(guesses, [far, near], SIZE, "box")
    assert [outcome.instance for outcome in outcomes] == [None, near, far, None]


def test_a_crowd_excuses_false_detections_but_takes_no_right_one():
    truth = [Instance("b", (10, 10, 50, 26), crowd=True), Instance("a", BOX)]
    guesses = [found(), found(score=0.9), found(score=0.8, bbox=(10, 20, 50, 60))]
    outcomes = match(guesses, truth, SIZE, "box")
    assert [(o.detection.score, o.instance) for o in outcomes] == [(1, truth[1]), (0.8, None)]


def test_the_thesis_rule_needs_transforms():
    with pytest.raises(co.InputError, match="box"):
        match([], [Instance("a", BOX)], SIZE, "thesis")


spans = st.lists(st.integers(-20, 120), min_size=2, max_size=2).map(sorted)


@settings(derandomize=True, deadline=None)
@given(spans, spans, spans, spans)
def test_overlap_equals_a_count_of_pixels(ax, ay, bx, by):
    y, x = np.mgrid[: SIZE[1], : SIZE[0]]
    pairs = [(ax, ay), (bx, by)]
    a, b = ((x >= x0) & (x < x1) & (y >= y0) & (y < y1) for (x0, x1), (y0, y1) in pairs)
    boxes = [np.subtract((x0, y0, x1, y1), 0.5) for (x0, x1), (y0, y1) in pairs]
    assert box_overlap(*boxes, SIZE) == pytest.approx((a & b).sum() / max((a | b).sum(), 1))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=20), st.integers(1, 4))
def test_the_curve_equals_counting_at_each_threshold(judged, unfound):
    outcomes = [Outcome(found(score=s), Instance("a", BOX) if ok else None) for s, ok in judged]
    total = sum(ok for _, ok in judged) + unfound
    thresholds = sorted({score for score, _ in judged}, reverse=True)
    counted = [Scores.of(outcomes, total, 1, threshold) for threshold in thresholds]
    scores = Scores.of(outcomes, total, 1, 0)
    assert scores.curve.threshold.tolist() == thresholds
    for name in ("recall", "precision", "f"):
        assert getattr(scores.curve, name) == pytest.approx([getattr(s, name) for s in counted])
    steps = [
        max((s.precision for s in counted if s.right >= right), default=0)
        for right in range(1, total + 1)
    ]
    assert scores.average_precision == pytest.approx(np.mean(steps))


def test_evaluate_counts_overall_and_per_object():
    image = np.zeros((80, 100), np.uint8)
    scenes = [Scene("1", image, (Instance("a", BOX), Instance("b", BOX))), Scene("2", image, ())]
    guesses = [found(score=0.9), found("b", 0.3), found("c", 0.6)]
    evaluation = evaluate(lambda _: guesses, scenes, min_score=0.5)
    overall = evaluation.overall
    assert (evaluation.rule, overall.right, overall.missed, overall.false) == ("box", 1, 1, 3)
    assert (overall.recall, overall.precision, overall.false_per_scene) == (0.5, 0.25, 1.5)
    assert overall.f == pytest.approx(1 / 3)
    counts = {name: (s.right, s.missed, s.false) for name, s in evaluation.by_object.items()}
    assert counts == {"a": (1, 0, 1), "b": (0, 1, 0), "c": (0, 0, 2)}
    assert math.isnan(evaluation.by_object["c"].recall)
    assert evaluation.to_dict()["objects"]["c"]["recall"] is None
    assert evaluation.at(0.2).overall.recall == 1


def scattered(rng, count):
    corners = rng.uniform(-50, 400, (count, 2))
    return list(
        map(tuple, np.hstack([corners, corners + rng.uniform(0, 12, (count, 2)) ** 2]).tolist())
    )


def test_the_grid_finds_the_boxes_that_a_scan_finds():
    boxes = scattered(np.random.default_rng(0), 200)
    boxes += [
        (5, 5, 5, 5),
        (-math.inf, 0, math.inf, 9),
        (math.nan, 0, 1, 1),
        (-1e30, -1e30, 1e30, 1e30),
    ]
    grid, edges = Boxes(boxes), np.array(boxes)
    for box in boxes:
        touches = ((edges[:, :2] <= box[2:]) & (edges[:, 2:] >= box[:2])).all(axis=1)
        assert grid.touching(box) == np.flatnonzero(touches).tolist()


@pytest.mark.parametrize("rule", ["box", "thesis"])
def test_a_crowd_is_matched_as_by_trying_every_pair(rule):
    rng, size, truth, guesses = np.random.default_rng(1), (400, 400), [], []
    for box in scattered(rng, 150):
        name, side = str(rng.integers(2)), int(rng.choice([64, 128]))
        truth.append(
            Instance(name, box, transform=posed(*box[:2], side=side), view_size=(side, side))
        )
        for moved in (box + rng.normal(0, 6, (2, 4))).tolist():
            guesses.append(found(name, rng.random(), tuple(moved), posed(*moved[:2], side=side)))

    def excess(guess, instance):
        if rule == "box":
            return 0.5 - box_overlap(guess.bbox, instance.bbox, size)
        a, b = (planar.pose(each.transform, instance.view_size)[0] for each in (guess, instance))
        return math.dist(a, b) * 128 / instance.view_size[0] - 15

    free, expected = truth.copy(), []
    for guess in sorted(guesses, key=lambda guess: -guess.score):
        best = min((i for i in free if i.name == guess.name), key=lambda i: excess(guess, i))
        expected.append(free.pop(free.index(best)) if excess(guess, best) <= 0 else None)
    assert 50 < expected.count(None) < 250
    assert [outcome.instance for outcome in match(guesses, truth, size, rule)] == expected
