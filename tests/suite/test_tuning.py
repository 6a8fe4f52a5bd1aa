"""The search over options: its choices on known landscapes, and real runs of both presets."""

from dataclasses import replace
from types import SimpleNamespace

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.suite import Instance, Recipe, Scene, evaluate, synthesize, tune, tuning

SCENE = Scene("s", np.zeros((9, 9), np.uint8), (Instance("a", (0, 0, 5, 5)),))


@pytest.fixture
def landscape(monkeypatch):
    """Tune with F and the angle's error given as functions of the config."""

    def run(f, plan, error=lambda _: 1):
        def judge(model, *_, **__):
            errors = {"angle": SimpleNamespace(mean=error(model.config))}
            scores = SimpleNamespace(f=f(model.config), errors=errors)
            return SimpleNamespace(overall=scores, seconds=0)

        monkeypatch.setattr(tuning, "evaluate", judge)
        monkeypatch.setattr(tuning, "Model", lambda c: SimpleNamespace(config=c, add_many=len))
        steps = []
        return tune({}, [SCENE], co.Config.thesis(), plan, on_step=steps.append), steps

    return run


def test_later_options_are_tried_with_earlier_choices(landscape):
    def f(config):
        return (
            1 - abs(config.dimensions - 20) / 50 - abs(config.neighbours - config.dimensions) / 99
        )

    config, steps = landscape(f, {"dimensions": (10, 15, 20), "neighbours": (15, 20)})
    assert config == co.Config.thesis(dimensions=20, neighbours=20)
    assert [[t.value for t in step.trials] for step in steps] == [[15, 10, 20], [10, 15, 20]]


def test_a_slight_gain_changes_nothing(landscape):
    config, _ = landscape(lambda c: 0.9 + c.epsilon / 2000, {"epsilon": (1, 3, 4)})
    assert config == co.Config.thesis()


def test_a_bin_takes_the_least_error_that_loses_no_f(landscape):
    plan = {"angle_bin": (2, 5, 20)}
    config, _ = landscape(lambda c: float(c.angle_bin > 2), plan, lambda c: c.angle_bin)
    assert config.angle_bin == 5


def test_a_value_that_other_options_rule_out_is_passed_over(landscape):
    _, (step,) = landscape(lambda _: 1, {"spatial_min_places": (2, 100)})
    assert [trial.value for trial in step.trials] == [1, 2]


def test_every_usual_value_is_valid():
    for config in (co.Config(), co.Config.thesis()):
        for option, values in tuning.plan_for(config).items():
            assert [getattr(replace(config, **{option: v}), option) for v in values] == list(values)
    assert "sizes" not in tuning.plan_for(co.Config.thesis(sizes=(56,)))


@pytest.mark.parametrize("plan", [{"epsilon": (1,)}, {"effort": ()}, {"effort": (1, "much")}])
def test_a_wrong_plan_is_refused_before_any_trial(plan):
    with pytest.raises(co.InputError, match=next(iter(plan))):
        tune("no such folder", [SCENE], plan=plan)


def test_scenes_without_objects_are_refused(objects_folder):
    with pytest.raises(co.InputError, match="no labelled object"):
        tune(objects_folder, [replace(SCENE, instances=())])


@pytest.mark.parametrize(("right", "false"), [(0.4, 0.3), (0.9, 0.7)])
def test_the_threshold_goes_midway_between_right_and_false(monkeypatch, right, false):
    found = [SimpleNamespace(name="a", score=s, bbox=(0, 0, 5, 5)) for s in (right, false)]

    def judge(model, scenes, floor):
        threshold = model.config.min_score
        seen = [each for each in found if each.score >= (floor or threshold)]
        return evaluate(lambda _: seen, scenes, min_score=threshold)

    monkeypatch.setattr(tuning, "evaluate", judge)
    config = tune({}, [SCENE], co.Config(min_score=0.5), {"min_score": ()})
    assert config.min_score == pytest.approx((right + false) / 2)


def test_tuning_repairs_a_config_that_finds_nothing(objects_folder):
    start = co.Config.thesis(sizes=(64,), pyramid=False, cluster_min_points=100_000)
    plan = {"cluster_min_points": (8,)}
    recipe = Recipe(width=240, height=100, count=3, size=(64, 64))
    seen, unseen = synthesize(objects_folder, recipe=recipe, scenes=2)
    before, after = (
        evaluate(co.Model.from_folder(objects_folder, config), [unseen]).overall
        for config in (start, tune(objects_folder, [seen], start, plan))
    )
    assert (before.right, after.right) == (0, 3)
