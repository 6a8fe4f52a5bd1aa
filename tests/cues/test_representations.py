"""The cues' building blocks, each against a naive version or a known answer."""

import colorsys

import numpy as np
import pytest
from coherency_rs import _core
from coherency_rs.cues import focal_colours, interest_points
from coherency_rs.cues.histograms import Histogram
from coherency_rs.cues.local_features import median_poses, nearest_two
from coherency_rs.study.roc import Roc
from coherency_rs.suite.backgrounds import clutter
from hypothesis import given, settings
from hypothesis import strategies as st

seeded = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def chi_squared(a, b):
    """The thesis's equation 2.15."""
    return sum((x - y) ** 2 / (x + y) for x, y in zip(a, b, strict=True) if x + y) / 2


def random_points(rng, count, side):
    return (rng.uniform(0, side, count) + 1j * rng.uniform(0, side, count)).astype(np.complex64)


@seeded
@given(seeds)
def test_hue_is_the_thesis_arccosine(rng):
    r, g, b = rgb = rng.uniform(0.05, 1, 3)
    angle = np.degrees(np.arccos((2 * r - g - b) / 2 / np.sqrt((r - g) ** 2 + (r - b) * (g - b))))
    expected = angle if g >= b else 360 - angle, 1 - 3 * rgb.min() / rgb.sum(), rgb.mean()
    assert focal_colours.hsi(rgb) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("hue", "saturation", "votes"),
    [
        (0, 1, [1, 0, 0, 0, 0]),
        (30, 1, [0.5, 0.5, 0, 0, 0]),
        (180, 1, [0, 0, 0.5, 0.5, 0]),
        (300, 1, [0.5, 0, 0, 0.5, 0]),
        (240, 0.1, [0, 0, 0, 0, 1]),
    ],
)
def test_a_pixel_divides_its_vote(hue, saturation, votes):
    pixel = np.array([colorsys.hsv_to_rgb(hue / 360, saturation, 0.8)])
    assert focal_colours.colour_votes(pixel) == pytest.approx(votes, abs=1e-6)


@seeded
@given(seeds)
def test_shape_contexts_count_what_a_loop_counts(rng):
    around, radius = random_points(rng, 150, 60), 22
    normals = np.exp(1j * rng.uniform(0, 7, 5)).astype(np.complex64)
    contexts = _core.shape_contexts(around[:5], normals, around, radius)
    for point, normal, context in zip(around, normals, contexts, strict=False):
        counts = np.zeros((5, 12))
        for offset in (around - point) / normal:
            if 0 < abs(offset) < radius:
                ring = min(int(np.log(radius / abs(offset)) / np.log(1.6)), 4)
                counts[ring, round(float(np.angle(offset, deg=True)) / 30) % 12] += 1
        np.testing.assert_allclose(context, counts.ravel() / counts.sum(), atol=1e-6)


@seeded
@given(seeds, st.integers(1, 40))
def test_the_nearest_context_is_the_nearest_by_chi_squared(rng, count):
    counts = rng.poisson(0.5, (count + 3, 60))
    contexts = (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
    nearest, distances = _core.nearest_chi_squared(contexts[:3], contexts[3:])
    naive = np.array([[chi_squared(a, b) for b in contexts[3:]] for a in contexts[:3]])
    np.testing.assert_allclose(distances, naive.min(axis=1), atol=1e-5)
    np.testing.assert_allclose(naive[range(3), nearest], distances, atol=1e-5)


@seeded
@given(seeds)
def test_sparse_histograms_measure_as_dense_ones(rng):
    first, second = rng.integers(0, 30, 50), rng.integers(10, 40, 70)
    a, b = (np.bincount(bins, minlength=40) / len(bins) for bins in (first, second))
    one, other = Histogram.of(first), Histogram.of(second)
    assert one.likeness(other, "chi-squared") == pytest.approx(1 - chi_squared(a, b))
    assert one.likeness(other, "intersection") == pytest.approx(np.minimum(a, b).sum())


@seeded
@given(seeds)
def test_nearest_two_are_the_least_sums_of_squares(rng):
    rows = rng.normal(size=(20, 9))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    naive = ((rows[:5, None] - rows[5:]) ** 2).sum(axis=2)
    nearest, *least = nearest_two(rows[:5], rows[5:])
    assert nearest.tolist() == naive.argmin(axis=1).tolist()
    np.testing.assert_allclose(np.transpose(least), np.sort(naive)[:, :2], atol=1e-9)


def test_median_poses_finds_each_instance_among_outliers():
    rng = np.random.default_rng(0)
    near = [50 + 50j + random_points(rng, 9, 1), 200 + 80j + random_points(rng, 5, 1)]
    centres = np.concatenate([*near, 1000j * np.arange(1, 20)])
    turns = np.array([1j] * 9 + [-2] * 5 + [1] * 19)
    poses = list(median_poses(centres, turns, size=40))
    np.testing.assert_allclose(poses, [(50.5 + 50.5j, 1j, 9), (200.5 + 80.5j, -2, 5)], atol=0.6)


@pytest.mark.parametrize("detector", ["dog", "harris"])
@pytest.mark.parametrize("descriptor", ["sift", "jet", "patch"])
def test_descriptors_survive_a_turn_and_a_change_of_light(detector, descriptor):
    pytest.importorskip("cv2")
    grey = clutter((129, 129), np.random.default_rng(1)).mean(axis=2, dtype=np.float32) / 255
    before = interest_points.keypoints(grey, detector, descriptor)
    after = interest_points.keypoints(np.rot90(grey) * 0.8 + 0.1, detector, descriptor)
    partners = after[nearest_two(before.descriptors, after.descriptors)[0]]
    right = np.abs(partners.points - (128j - 1j * before.points)) < 1.5
    assert len(before) > 20
    assert right.mean() > 0.6
    assert np.median(np.abs(partners.frames / before.frames + 1j)[right]) < 0.1


@seeded
@given(seeds)
def test_roc_area_is_the_chance_of_outscoring(rng):
    positives, negatives = rng.integers(2, 9, 30), rng.integers(0, 7, 250)
    roc = Roc.of(positives, negatives)
    assert roc.area == pytest.approx((np.sign(positives[:, None] - negatives).mean() + 1) / 2)
    assert (negatives > roc.threshold).mean() <= 0.01 < (negatives >= roc.threshold).mean()
