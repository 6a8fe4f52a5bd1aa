"""Parks's parameter search (his chapter 5): one option at a time, the most influential first.

Each option keeps the value with the highest F, and later options are tried with it. The bins of
the pose histograms keep the value with the least mean error instead.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from coherency_rs._base.spelling import did_you_mean
from coherency_rs._io.pictures import StrPath
from coherency_rs.config import Config
from coherency_rs.errors import InputError
from coherency_rs.model import Model
from coherency_rs.suite.evaluation import Evaluation, evaluate
from coherency_rs.suite.scores import Scores
from coherency_rs.suite.truth import Scene
from coherency_rs.views import Views, as_views, read_folder

#: Options in the order in which they are tried, and their values. `min_score` needs none: its
#: value is read from the curve.
Plan = Mapping[str, Sequence[Any]]

#: The order of Parks's table 5.1, and values around those that he chose.
THESIS_PLAN: Plan = {
    "dimensions": (10, 15, 20, 25),
    "neighbours": (5, 10, 15, 20),
    "window_diameter": (9, 11, 13),
    "epsilon": (1, 2, 3, 4),
    "channel_position": (0, 1, 2, 3),
    "channel_azimuth": (0, 10, 20, 30),
    "channel_angle": (10, 15, 20, 30),
    "spatial_position": (1, 2, 3, 4),
    "spatial_azimuth": (10, 20, 30),
    "spatial_angle": (10, 20, 30),
    "spatial_radius": (2, 3, 4, 5),
    "cluster_radius": (4, 5, 6, 7),
    "cluster_min_points": (6, 8, 10, 15),
    "spatial_min_places": (0, 1, 2, 4, 6),
    "spatial_agreement": (0.25, 0.33, 0.5, 0.66, 0.75),
    "sizes": ((48, 56, 64, 72), (56, 60, 64, 68, 72), (56, 64, 72)),
    "channel_size": (0, 8, 16),
    "spatial_size": (0, 8, 16),
    "azimuth_bin": (5, 10, 15, 20),
    "angle_bin": (5, 10, 15, 20),
    "position_bin": (1, 2, 3, 4),
    "size_bin": (4, 8, 12),
}
DEFAULT_PLAN: Plan = {"effort": (0.5, 1, 2, 4), "min_score": ()}

_ERROR_OF_BIN = {
    "azimuth_bin": "azimuth",
    "angle_bin": "angle",
    "position_bin": "position",
    "size_bin": "size",
}
#: These do nothing, or undo the user's choice, when objects are learned at a single size.
_SIZE_OPTIONS = ("sizes", "channel_size", "spatial_size", "size_bin")
#: A change must gain more F than this. Parks too kept a stable value against a slight gain.
_MIN_GAIN = 0.002
#: The curve for `min_score` reaches down to this share of its present value.
_FLOOR = 0.4


@dataclass(frozen=True, eq=False)
class Trial:
    value: Any
    scores: Scores
    #: The median time of one search.
    seconds: float


@dataclass(frozen=True, eq=False)
class Step:
    """What was tried for one option, starting with the value that it had."""

    option: str
    trials: tuple[Trial, ...]
    chosen: Trial
    #: With this and every earlier choice made.
    config: Config


def plan_for(config: Config) -> dict[str, Sequence[Any]]:
    """The usual options and values of a preset."""
    if not isinstance(config, Config.thesis):
        return dict(DEFAULT_PLAN)
    fixed = _SIZE_OPTIONS if len(config.sizes) == 1 else ()
    return {option: values for option, values in THESIS_PLAN.items() if option not in fixed}


def tune(
    objects: Mapping[str, Views] | StrPath,
    scenes: Sequence[Scene],
    config: Config | None = None,
    plan: Plan | None = None,
    *,
    on_step: Callable[[Step], object] | None = None,
    **options: Any,
) -> Config:
    """The config that does best on the scenes, as far as changing one option at a time finds.

    Args:
        objects: The views of each name, or a folder of objects. Each trial learns them anew.
        scenes: From `synthesize` or `read_scenes`. Keep others back to measure the result.
        config: Where to start; by default the default preset.
        plan: Values to try for each option, in order; by default `plan_for(config)`.
        on_step: Gets each option's trials and choice as soon as they are known.
        options: For `evaluate`, such as `rule` or `scale`.
    """
    config = config or Config()
    plan = plan_for(config) if plan is None else _checked(plan, config)
    if not any(not instance.crowd for scene in scenes for instance in scene.instances):
        raise InputError("the scenes hold no labelled object, so no setting can beat another")
    given = objects if isinstance(objects, Mapping) else read_folder(objects)
    views = {name: as_views(each, name) for name, each in given.items()}

    def run(config: Config, floor: float | None = None) -> Evaluation:
        model = Model(config)
        model.add_many(views)
        return evaluate(model, scenes, floor=floor, **options)

    best = _trial(None, run(config))
    for option, values in plan.items():
        if option == "min_score" and not values:
            floor = _FLOOR * config.min_score
            values = _best_threshold(run(config, floor).overall, floor)
        trials = [replace(best, value=getattr(config, option))]
        if option not in _ERROR_OF_BIN or _ERROR_OF_BIN[option] in best.scores.errors:
            variants = _variants(config, option, values)
            trials += [_trial(getattr(variant, option), run(variant)) for variant in variants]
        best = choose(option, trials)
        config = replace(config, **{option: best.value})
        if on_step:
            on_step(Step(option, tuple(trials), best, config))
    return config


def choose(option: str, trials: Sequence[Trial]) -> Trial:
    """The best trial. The first is the present value, which stays unless it is clearly beaten."""
    present = trials[0]
    if option in _ERROR_OF_BIN:
        as_good = [trial for trial in trials if trial.scores.f >= present.scores.f - _MIN_GAIN]
        return min(as_good, key=lambda trial: mean_error(option, trial))
    best = max(trials, key=lambda trial: trial.scores.f)
    return best if best.scores.f > present.scores.f + _MIN_GAIN else present


def mean_error(option: str, trial: Trial) -> float:
    """The mean of the pose error that a bin size governs; infinite if there is none."""
    spread = trial.scores.errors.get(_ERROR_OF_BIN.get(option, ""))
    return spread.mean if spread else math.inf


def _trial(value: Any, evaluation: Evaluation) -> Trial:
    return Trial(value, evaluation.overall, evaluation.seconds)


def _checked(plan: Plan, config: Config) -> Plan:
    """Refuse a wrong name or value now, rather than after the trials before it."""
    known = {option.name: option for option in fields(config) if option.name != "preset"}
    for option, values in plan.items():
        if option not in known:
            raise InputError(
                f"the {config.preset} preset has no option {option!r}"
                + (did_you_mean(option, known) or f"; it has {', '.join(known)}")
            )
        if not values and option != "min_score":
            raise InputError(f"give the values to try for {option}")
        for value in values:
            known[option].metadata["check"](value, option)
    return plan


def _variants(config: Config, option: str, values: Sequence[Any]) -> Iterator[Config]:
    """The other configs that the values give, without those that the other options rule out."""
    seen = {config}
    for value in values:
        try:
            variant = replace(config, **{option: value})
        except InputError:
            continue
        if variant not in seen:
            seen.add(variant)
            yield variant


def _best_threshold(scores: Scores, floor: float) -> list[float]:
    """Midway between the weakest detection worth keeping and the next, for a margin each way."""
    if scores.best is None:
        return []
    kept = scores.best[0]
    dropped = max(
        (score for score in scores.curve.threshold.tolist() if score < kept), default=floor
    )
    middle = (kept + dropped) / 2
    return [short if dropped < (short := round(middle, 3)) <= kept else middle]
