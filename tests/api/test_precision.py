"""Poses to a small share of a pixel, whatever the mask, the background and the light."""

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs._base.geometry import translation
from safetensors.numpy import load
from scipy import ndimage

from benches.common import learn
from benches.precision import (
    SHAPES,
    Drawn,
    Real,
    corners,
    ecc,
    errors,
    mask_corners,
    near,
    nearest,
    noisy,
    similarity,
)

SAME = np.eye(3)


def pattern(side, seed=0):
    """Blots of several sizes, as a photograph has."""
    white = np.random.default_rng(seed).normal(size=(side, side))
    blots = sum(width * ndimage.gaussian_filter(white, width) for width in (1.2, 3, 8))
    return np.clip(128 + 40 * blots / blots.std(), 0, 255).astype(np.uint8)


PART = Real("part", pattern(260), (80, 80, 180, 180))
CORNERS = corners((0, 0, 100, 100))


@pytest.fixture(scope="module")
def patterned():
    return learn({"part": [co.View(PART.crop)]})


def warped(truth):
    back = translation(*PART.box[:2]) @ np.linalg.inv(truth)
    x, y, depth = np.tensordot(back, [*np.indices((200, 200))[::-1], np.ones((200, 200))], 1)
    return ndimage.map_coordinates(PART.picture, [y / depth, x / depth], float, mode="nearest")


@pytest.mark.parametrize("inset", [-0.5, 0, 1])
@pytest.mark.parametrize(("shape", "blur"), [("bracket", 0), ("wedge", 0.7), ("bracket", 1.2)])
def test_a_tight_mask_biases_nothing(shape, blur, inset):
    part, rng = Drawn(SHAPES[shape], 70, blur), np.random.default_rng(0)
    mask, pose = part.mask(inset), part.random_pose(rng)
    own = noisy(part.shot(SAME, 200), 1, rng)
    model = learn({"part": [co.View(own, mask)]})
    assert nearest(model.detect(own), SAME, mask_corners(mask)).max() < 0.02
    elsewhere = model.detect(noisy(part.shot(pose, 140), 1, rng))
    assert nearest(elsewhere, pose, mask_corners(mask)).max() < 0.05


def test_a_pictures_own_alpha_is_its_soft_edge():
    part, rng = Drawn(SHAPES["bracket"], 70, 0.7, level=1), np.random.default_rng(0)
    alpha, pose = noisy(255 * part.shot(SAME, 0), 0, rng), part.random_pose(rng)
    grey = np.where(alpha > 0, 180, 0).astype(np.uint8)
    scene = noisy(40 + 140 * part.shot(pose, 0), 1, rng)
    found = learn({"part": [co.View(np.dstack([grey, grey, grey, alpha]))]}).detect(scene)
    assert nearest(found, pose, mask_corners(alpha > 127)).max() < 0.03


def test_nothing_of_the_background_of_a_hard_edge_reaches_the_model():
    mask = Drawn(SHAPES["bracket"], 70, 0).mask(0)
    noise = np.random.default_rng(0).integers(256, size=mask.shape, dtype=np.uint8)
    models = [
        learn({"part": [co.View(np.where(mask, np.uint8(90), behind), mask)]})
        for behind in (np.uint8(0), np.uint8(255), noise)
    ]
    # Only inspection, which looks for burrs, is told where the ground is bare.
    apart = "surrounds.", "~checksum"
    stored = [load(model.snapshot.engine.to_bytes()) for model in models]
    searched = [
        {name: each[name].tobytes() for name in each if not name.startswith(apart)}
        for each in stored
    ]
    assert searched[0] == searched[1] == searched[2]


def test_poses_are_as_exact_as_opencvs_ecc(patterned):
    pytest.importorskip("cv2")
    rng, ours, theirs = np.random.default_rng(0), [], []
    for _ in range(12):
        scene, truth = PART.warped(rng.uniform(0.8, 1.25), rng)
        ours.append(nearest(patterned.detect(scene, angle=near(truth)), truth, CORNERS))
        theirs.append(errors(ecc(PART, scene, truth, False, 1), truth, CORNERS))
    assert np.mean(np.square(ours)) <= np.mean(np.square(theirs)) < 0.02**2


@pytest.mark.parametrize("harm", ["hidden", "spotlight", "blur", "border"])
def test_a_pose_stays_exact(patterned, harm):
    rng, truth = np.random.default_rng(0), similarity(0.6, 1.1, np.full(2, 50), np.full(2, 99.3))
    levels = warped(truth)
    match harm:
        case "hidden":
            levels[:, :88] = pattern(200, seed=1)[:, :88]
        case "spotlight":
            levels *= 1 - np.hypot(*np.indices(levels.shape) - 90) / 220
        case "blur":
            levels = ndimage.gaussian_filter(levels, 1.0)
        case "border":
            levels = levels[:130]
    assert nearest(patterned.detect(noisy(levels, 1, rng)), truth, CORNERS).max() < 0.04


@pytest.mark.parametrize(("stretch", "tilt"), [(0, 0), (0.005, 0), (0, 0.0002)])
def test_the_simplest_fit_that_the_pixels_support_is_chosen(patterned, stretch, tilt):
    """The stretch and the tilt each move a corner by about half a pixel."""
    bend = np.array([[1 + stretch, 0, 0], [0, 1 - stretch, 0], [tilt, 0, 1]])
    truth = similarity(0.4, 1, np.zeros(2), np.full(2, 100)) @ bend @ translation(-50, -50)
    found = patterned.detect(noisy(warped(truth), 2, np.random.default_rng(0)))
    assert nearest(found, truth, CORNERS).max() < 0.04
    (a, b, _), (c, d, _), (*perspective, _) = found[0].transform
    assert any(perspective) == bool(tilt)
    assert (abs(a - d) + abs(b + c) < 1e-5) == (stretch == tilt == 0)


def test_the_residual_is_how_far_the_edges_lie_from_the_fit(patterned):
    """A stretch by `s` moves the edges of a square of side `a` by an RMS of `s a / √12`."""
    stretch = 0.02
    bend = np.diag([1 + stretch, 1 - stretch, 1])
    truth = similarity(0.4, 1, np.zeros(2), np.full(2, 100)) @ bend @ translation(-50, -50)
    scene = noisy(warped(truth), 1, np.random.default_rng(0))
    assert patterned.detect(scene).residual[0] < 0.2
    too_simple = patterned.detect(scene, fit="similarity")[0]
    assert too_simple.residual == pytest.approx(stretch * 100 / 12**0.5, rel=0.25)


def test_a_known_scale_costs_a_large_part_no_precision():
    """The search's own pyramid then starts at half of the resolution."""
    part, rng = Real("part", pattern(700), (30, 30, 670, 670)), np.random.default_rng(0)
    scene, truth = part.warped(1, rng)
    found = learn({"part": [co.View(part.crop)]}).detect(scene, scale=1)
    assert nearest(found, truth, corners((0, 0, 640, 640))).max() < 0.005


def test_the_detail_is_saved_for_objects_with_few_views_only(tmp_path):
    views = [co.View(pattern(100, seed)) for seed in range(9)]
    model = learn({"part": views[:8]})
    model.save(path := tmp_path / "model.safetensors")
    assert b"details.pixels" in path.read_bytes()
    assert co.Model.load(path).detect(views[0].image) == model.detect(views[0].image)
    model.add("part", views[8])
    assert b"details.pixels" not in model.snapshot.engine.to_bytes()
