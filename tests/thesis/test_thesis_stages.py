"""Each Rust stage against the pure-Python reference, and the reference against the thesis."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from coherency_rs import Config, Model, View, _core
from coherency_rs.config import NATURAL_DIAMETERS
from hypothesis import given
from hypothesis import strategies as st
from thesis_scenes import oval, seeded, stage, texture

from reference import clusters, coherency, detector, windows
from reference.coherency import Claim, angle_between
from reference.kdtree import KdTree

seeds = st.integers(0, 10_000)
descriptions = st.builds(
    Config.thesis,
    window_diameter=st.sampled_from(NATURAL_DIAMETERS),
    channels=st.sampled_from(["rgb", "opponent", "descriptors"]),
    encoding=st.sampled_from(["pca", "gradient-pca", "gloh"]),
    dimensions=st.integers(1, 32),
    learn_spacing=st.integers(1, 3),
    search_spacing=st.sampled_from([1, 3]),
)


def grainy(width, height, seed):
    """Floats, in which no two bins of a histogram are equal."""
    noise = np.random.default_rng(seed).uniform(0, 0.03, (height, width, 3))
    return (texture(width, height, seed, grain=4) / 270 + noise).astype(np.float32)


def assert_described_alike(described, picture, places, config, learning):
    channels = windows.split_channels(picture, config.channels, config.encoding)
    for channel, (at, orientations, descriptors) in zip(channels, described, strict=True):
        expected = [
            ((x, y), *each)
            for x, y in places
            for each in detector.describe(channel, x, y, config, learning)
        ]
        place, orientation, descriptor = map(np.array, zip(*expected, strict=True))
        twins = (
            (at[:, None] == place).all(axis=2)
            & (angle_between(orientations[:, None], orientation) < 0.1)
            & (np.abs(descriptors[:, None] - descriptor).max(axis=2) <= 4)
        )
        # Rounding can decide whether a bin is a peak, and move the top of a very flat one.
        assert min(twins.any(axis=0).mean(), twins.any(axis=1).mean()) > 0.98


@seeded(25)
@given(descriptions, st.integers(13, 35), st.integers(13, 17), seeds)
def test_a_scenes_descriptors(config, width, height, seed):
    picture = grainy(width, height, seed)
    whole = np.ones((height, width), bool)
    places = [*windows.grid(whole, config.window_diameter, config.search_spacing)]
    described = _core.describe_windows(config.to_json(), picture)
    assert_described_alike(described, picture.astype(float), places, config, learning=False)


@seeded(15)
@given(descriptions, st.integers(17, 50), st.floats(0.9, 1.1), st.integers(20, 23), seeds)
def test_a_views_descriptors(config, width, aspect, size, seed):
    height = round(width * aspect)
    picture, mask = grainy(width, height, seed), oval(width, height)
    small, inside = detector.miniature(picture.astype(float), mask, size)
    places = [*windows.grid(inside, config.window_diameter, config.learn_spacing)]
    described = _core.describe_windows(config.to_json(), picture, mask, size)
    assert_described_alike(described, small, places, config, learning=True)


@seeded(4)
@given(descriptions, seeds)
def test_a_fitted_basis(config, seed):
    config, picture = replace(config, learn_spacing=2), grainy(44, 44, seed)
    diameter = config.window_diameter
    channels = windows.split_channels(picture.astype(float), config.channels, config.encoding)
    for channel, rows in zip(channels, _core.fit_bases(config.to_json(), [picture]), strict=True):
        places = windows.grid(np.ones((44, 44), bool), diameter, 2)
        vectors = np.array([windows.vectors(channel, *p, diameter, False)[0][1] for p in places])
        excess = np.linalg.norm(vectors, axis=1, keepdims=True) * windows.UNIT / windows.LONGEST
        vectors /= np.maximum(excess, 1)
        basis = windows.fit_basis(vectors, config.dimensions)
        np.testing.assert_allclose(rows[0], basis.mean, atol=1e-4)
        # A component's sign is free; the variance along it is not.
        variances = [(vectors @ each.T).var(axis=0) for each in (rows[1:], basis.components)]
        np.testing.assert_allclose(*variances, rtol=1e-2, atol=1e-7)


@seeded(30)
@given(
    st.integers(1, 32),
    st.integers(1, 900),
    st.integers(0, 300),
    st.integers(1, 32),
    st.sampled_from([0, 0.5, 2]),
    st.sampled_from([2, 2500]),
    seeds,
)
def test_both_trees_keep_the_guarantee(dimensions, first, later, count, epsilon, spread, seed):
    shape = (first + later + 5, dimensions)
    values = np.random.default_rng(seed).integers(-spread, spread, shape, np.int16)
    points, queries = values[:-5], values[-5:]
    rust = _core.DescriptorTree(points[:first]).inserted(points[first:])
    python = KdTree(points[:first].astype(float), [*range(first)])
    for label in range(first, first + later):
        python.insert(points[label].astype(float), label)
    for query, found in zip(queries, rust.nearest(queries, count, epsilon), strict=True):
        distances = np.linalg.norm(points - query.astype(float), axis=1)
        truth = np.sort(distances)[:count]
        for labels in (found[found >= 0], [i for _, i in python.nearest(query, count, epsilon)]):
            assert len(set(labels)) == len(labels) == len(truth)
            assert (distances[labels] <= (1 + epsilon) * truth).all()


def turntables(seed):
    """Two objects with views that resemble each other, as a turntable's do, and a lone view."""
    strips = [grainy(40, 26, seed + each) for each in range(2)]

    def crop(strip, at):
        noise = np.random.default_rng(at).uniform(0, 0.02, (26, 26, 3))
        return np.minimum(strip[:, at : at + 26] + noise, 1)

    views = {
        name: [View(crop(strip, at), azimuth=355 + 10 * at) for at in range(3)]
        for name, strip in zip("ab", strips, strict=True)
    }
    views["b"].append(View(crop(strips[1], 14)))
    return views


def learned(views, config):
    model = Model(config)
    model.add_many(views)
    return model


def claims(table, model):
    """The rows of one of `explain`'s tables, as the reference's places and claims."""
    views = model.snapshot.views
    on_turntable = ~np.isnan(views["viewpoint"][:, 0])
    for row in table:
        view = int(row["view"])
        first = np.flatnonzero(on_turntable & (views["object"] == views["object"][view]))[0]
        values = (float(row[name]) for name in Claim._fields[2:])
        claim = Claim(model.snapshot.name_of(view), first if on_turntable[view] else view, *values)
        yield (round(row["x"]), round(row["y"])), claim


def hypothesis_map(table, model):
    sets = defaultdict(list)
    for place, claim in claims(table, model):
        sets[place].append(claim)
    return dict(sets)


def two_instances(views, seed):
    scene = grainy(64, 36, seed + 2)
    scene[4:30, 3:29] = np.rot90(views["a"][1].image)
    scene[8:34, 36:62] = views["b"][3].image
    return scene


@seeded(3)
@given(
    st.builds(
        Config.thesis,
        sizes=st.sampled_from([(26,), (24, 26)]),
        pyramid=st.just(False),
        epsilon=st.just(0),
        search_spacing=st.just(3),
        neighbours=st.integers(2, 6),
        channel_position=st.sampled_from([1, 2.5]),
        channel_azimuth=st.sampled_from([0, 10, 30]),
        channel_angle=st.sampled_from([10, 40]),
        channel_size=st.sampled_from([0, 8]),
        channel_sets=st.sampled_from(["nearest", "all"]),
    ),
    seeds,
)
def test_cross_channel_coherency(config, seed):
    views = turntables(seed)
    model, scene = learned(views, config), two_instances(views, seed)
    ours = hypothesis_map(model.explain(scene).stages["cross-channel"], model)
    expected = detector.Detector(views, config).cross_channel_map(scene.astype(float))

    def has_twin(claim, others):
        apart = (np.subtract(claim[1:], [other[1:] for other in others]) + 180) % 360 - 180
        return (np.abs(apart) < (0.5, 0.1, 0.1, 0.1, 0.01, 1e-3, 1e-3)).all(axis=1).any()

    # Rounding can swap a window's last neighbour for the next, and with it a few sets.
    for one, other in ((ours, expected), (expected, ours)):
        twins = [at in other and has_twin(c, other[at]) for at, own in one.items() for c in own]
        assert len(twins) > 50
        assert np.mean(twins) > 0.97


@seeded(6)
@given(
    st.builds(
        Config.thesis,
        sizes=st.sampled_from([(26,), (24, 28)]),
        pyramid=st.just(False),
        neighbours=st.integers(2, 4),
        channel_sets=st.sampled_from(["nearest", "all"]),
        spatial_position=st.sampled_from([0.5, 1, 2]),
        spatial_azimuth=st.sampled_from([5, 20]),
        spatial_angle=st.sampled_from([3, 20]),
        spatial_size=st.sampled_from([1, 8]),
        spatial_radius=st.integers(1, 4),
        spatial_min_places=st.integers(0, 6),
        spatial_agreement=st.sampled_from([0.25, 0.5, 0.66]),
        spatial_test=st.sampled_from(["distance", "rigid"]),
        cluster_radius=st.sampled_from([1, 2.5, 6]),
        cluster_min_points=st.integers(1, 20),
        azimuth_bin=st.sampled_from([7, 10]),
        angle_bin=st.sampled_from([7, 10]),
        position_bin=st.sampled_from([1, 2]),
        size_bin=st.sampled_from([3, 8]),
    ),
    seeds,
)
def test_spatial_coherency_clusters_and_votes(config, seed):
    views = turntables(seed)
    model = learned(views, config)
    stages = model.explain(two_instances(views, seed)).stages
    coherent = coherency.spatial(hypothesis_map(stages["cross-channel"], model), config)
    assert hypothesis_map(stages["spatial"], model) == coherent

    table, expected = stages["clusters"], clusters.dbscan(coherent, config)
    found = [[*claims(table[table["cluster"] == n], model)] for n in np.unique(table["cluster"])]
    assert [*map(sorted, found)] == [*map(sorted, expected)]

    estimates = clusters.merge(expected, {"a": 1, "b": 1}, config)
    assert stages["estimates"]["sets"].tolist() == [each.sets for each in estimates]
    for row, each in zip(stages["estimates"], estimates, strict=True):
        assert model.snapshot.name_of(int(row["view"])) == each.name
        assert [*row[["x", "y", "size"]]] == pytest.approx([each.x, each.y, each.size], abs=0.01)
        assert angle_between(row["angle"], each.angle) < 0.01
        assert angle_between(row["azimuth"], each.azimuth) < 0.01


def test_the_whole_method_over_a_pyramid():
    config = Config.thesis(sizes=(24, 32), epsilon=0, neighbours=3)
    things = {"a": View(texture(64, 60, 1), oval(64, 60), azimuth=40)}
    scene = stage(("a", 27, 24, 70, 0.66), size=(54, 48), things=things).image
    expected = detector.Detector({"a": [things["a"]]}, config).detect(scene)
    found = learned(things, config).detect(scene)
    assert len(found) == len(expected) == 1
    ours, (_, _, x, y, azimuth, _, angle, size, *_) = found[0], expected[0]
    assert (ours.x, ours.y, ours.angle, ours.scale * 64, ours.azimuth) == pytest.approx(
        (x, y, angle, size, azimuth), abs=0.1
    )
    assert (x, y, angle, size, azimuth) == pytest.approx((27, 24, 70, 0.66 * 64, 40), abs=2)


def test_the_worked_example_of_table_4_1():
    rows = [(9, 10, 0), (9, 15, 0), (10, 15, 10), (10, 20, 0), (11, 10, 350)]
    cluster = [
        ((14, y), Claim("s", 0, azimuth, 0, angle, 1.2, 4 / 1.2, (y - 5) / 1.2))
        for y, azimuth, angle in rows
    ]
    found = clusters.estimate(cluster, Config.thesis())
    assert found.azimuth == pytest.approx(14.6, abs=0.06)
    assert (found.angle, found.size, found.x, found.y) == pytest.approx((0, 1.2, 10, 5))
