"""The default's accuracy on generated scenes, against bounds a little below what it reaches.

The scenes are hard enough that some instances are missed, because a set on which every answer is
right cannot show a small loss. No weight is fitted to these objects: their seed is used only here.
"""

from dataclasses import replace
from functools import cache

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.suite import Camera, Recipe, evaluate, synthesize
from coherency_rs.suite.backgrounds import clutter

from training.objects import SIDE, Solid, graphic, silhouette, view_of

SEED = 2718
#: Of each kind, so many objects are learned, and as many more are strangers.
EACH = 12
USUAL = Recipe(
    count=20, size=(44, 96), contrast=(0.5, 1.1), tint=0.08, camera=Camera(blur=0.5, noise=0.015)
)


def draw_objects(rng, prefix):
    """For each kind and name, the views to learn and the views to show."""
    kinds = {"textured": {}, "printed": {}, "plain": {}, "solid": {}}
    for number in range(EACH):
        colour = np.full((SIDE, SIDE, 3), rng.integers(20, 236, 3), np.uint8)
        flat = {
            "textured": co.View(clutter((SIDE, int(rng.integers(64, SIDE))), rng)),
            "printed": view_of(graphic(rng)),
            "plain": co.View(colour, silhouette(rng)),
        }
        for kind, one in flat.items():
            kinds[kind][f"{prefix}{kind}-{number}"] = [one], [one]
        solid = Solid.draw(rng)
        kinds["solid"][f"{prefix}solid-{number}"] = tuple(
            [view_of(solid.view(azimuth)) for azimuth in range(first, 360, 40)] for first in (0, 20)
        )
    return kinds


@pytest.fixture(scope="module")
def kinds():
    return draw_objects(np.random.default_rng(SEED), "")


@pytest.fixture(scope="module")
def model(kinds):
    model = co.Model()
    model.add_many({name: views[0] for kind in kinds.values() for name, views in kind.items()})
    return model


@cache
def backgrounds():
    return [clutter((320, 240), np.random.default_rng((SEED, number))) for number in range(48)]


def scenes_of(kinds, names, recipe, count):
    shown = {name: views[1] for kind in names for name, views in kinds[kind].items()}
    return synthesize(shown, backgrounds(), recipe, scenes=count, seed=SEED)


#: The kinds shown and the recipe; then the least recall, the least precision, and the greatest
#: median errors of position (pixels of the view) and angle (degrees).
GATES = {
    "textured": (["textured"], USUAL, 0.98, 0.95, 0.05, 0.035),
    "small": (["textured", "printed"], replace(USUAL, size=(26, 40)), 0.65, 0.95, 0.18, 0.12),
    "slanted": (["textured", "printed"], replace(USUAL, tilt=(45, 65)), 0.62, 0.95, 0.3, 0.24),
    "printed": (["printed"], USUAL, 0.88, 0.95, 0.07, 0.05),
    "plain": (["plain"], USUAL, 0.89, 0.95, 0.07, 0.08),
    "solid": (["solid"], USUAL, 0.85, 0.85, 1.7, 0.45),
    "grey": (
        ["textured", "solid"],
        replace(USUAL, camera=Camera(grey=True, noise=0.015)),
        0.82,
        0.86,
        0.11,
        0.09,
    ),
    "hidden": (
        ["textured", "printed", "solid"],
        replace(USUAL, hidden=0.5),
        0.52,
        0.85,
        0.21,
        0.13,
    ),
}


@pytest.mark.parametrize("gate", GATES)
def test_instances_are_found_at_their_poses(model, kinds, gate):
    names, recipe, recall, precision, position, angle = GATES[gate]
    scores = evaluate(model, scenes_of(kinds, names, recipe, 10)).overall
    assert scores.recall >= recall
    assert scores.precision >= precision
    assert scores.errors["position"].median <= position
    assert scores.errors["angle"].median <= angle


def test_empty_scenes_give_few_detections(model):
    scenes = scenes_of({}, [], replace(USUAL, count=0), 20)
    assert evaluate(model, scenes).overall.false <= 11


def test_strangers_are_seldom_taken_for_known_objects(model):
    strangers = draw_objects(np.random.default_rng(SEED + 1), "strange-")
    scores = evaluate(model, scenes_of(strangers, strangers, USUAL, 10)).overall
    assert scores.false <= 12
