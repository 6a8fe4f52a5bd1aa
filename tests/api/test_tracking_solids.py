"""Solids from a mesh are followed by their poses in space."""

import coherency_rs as co
import numpy as np
import pytest

pytest.importorskip("trimesh")

from solid_scenes import CAMERA, bracket, errors, picture, pose


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    bracket().export(path := tmp_path_factory.mktemp("mesh") / "bracket.ply")
    return co.Mesh(path)


@pytest.fixture(scope="module")
def solid(mesh):
    model = co.Model()
    model.add("bracket", mesh)
    return model


@pytest.fixture(scope="module")
def shape(mesh):
    return mesh.read()


def noisy(pixels, seed):
    noise = np.random.default_rng(seed).normal(0, 4, pixels.shape)
    return (pixels + noise).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def tumbling(shape):
    truth = [pose((20 + n, 130 + 2 * n, 4 * n), (-70 + 5 * n, 10, 520 + n)) for n in range(30)]
    return truth, [picture(shape, each) for each in truth]


def test_a_tumbling_solid_keeps_its_identity_and_its_true_pose(solid, tumbling):
    truth, frames = tumbling
    results = list(solid.track(frames, camera=CAMERA))
    assert [found.track_id.tolist() for found in results] == [[1]] * 30
    degrees, shifts = np.transpose(
        [errors(found[0].pose, each) for found, each in zip(results, truth, strict=True)]
    )
    assert np.median(degrees) < 1.5
    assert degrees.max() < 5
    assert shifts.max() < 0.02


@pytest.mark.parametrize("options", [{}, {"scale": (0.3, 3)}])
def test_without_a_camera_it_is_followed_and_has_no_pose(solid, tumbling, options):
    results = list(solid.track(tumbling[1][:10], **options))
    assert [(found[0].track_id, found[0].pose, len(found)) for found in results] == [
        (1, None, 1)
    ] * 10


def test_it_outlasts_being_hidden(solid, shape, tumbling):
    frames = [picture(shape) if 6 <= n < 18 else frame for n, frame in enumerate(tumbling[1])]
    seen = [found.track_id.tolist() for found in solid.track(frames, camera=CAMERA)]
    assert seen[6:18] == [[]] * 12
    assert seen[-3:] == [[1]] * 3


def test_a_still_solid_is_steady_and_a_new_one_is_found(solid, shape):
    first, second = pose((20, 130, 10), (-80, 10, 520)), pose((100, 220, 30), (90, -10, 560))
    one, two = picture(shape, first), picture(shape, first, second)
    frames = [noisy(one if n < 30 else two, n) for n in range(40)]
    results = list(solid.track(frames, camera=CAMERA))
    assert sorted(results[-1].track_id) == [1, 2]
    tracked = np.array([found[0].pose for found in results[10:30]])
    alone = np.array([solid.detect(frame, camera=CAMERA)[0].pose for frame in frames[10:20]])
    assert tracked[:, :3, 3].std(axis=0).sum() < alone[:, :3, 3].std(axis=0).sum() / 2
