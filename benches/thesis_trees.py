"""The thesis preset's kd-tree beside SciPy's, pykdtree and FLANN, on real descriptors.

The points are the green channel of COIL-100 at 56 pixels, and the queries a whole pose scene's.
Each peer gets the setting that gives it our recall, or just under. Times are those of all threads
together, which other programs disturb less than the clock.
"""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import coherency_rs as co
import numpy as np
from coherency_rs import _core

from benches import common
from benches.sets import POSE
from benches.thesis_tables import clocked, scene
from training import data

NEIGHBOURS, EPSILON, GREEN = 10, 2.0, 1
#: Recall is measured on every so-manyth query.
SAMPLED = 300
#: Peers are timed on every so-manyth run of this many queries, which keeps their order's locality.
RUN, RUNS_APART = 640, 12
BISECTIONS = 7

#: From queries and a setting, of which more is more exact, to the neighbours' indices.
Search = Callable[[np.ndarray, float], np.ndarray]


def descriptors() -> tuple[np.ndarray, np.ndarray]:
    options = co.Config.thesis().to_json()
    views = [view for views in data.coil().values() for view in views]
    learned = [_core.describe_windows(options, v.image, v.mask, 56)[GREEN][2] for v in views]
    queries = _core.describe_windows(options, scene(POSE, 0).image)[GREEN][2]
    return np.concatenate(learned), queries


def peers(points: np.ndarray, threads: int) -> Iterator[tuple[str, Callable[[], Search]]]:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    import cv2
    from pykdtree.kdtree import KDTree as PyKDTree
    from scipy.spatial import KDTree

    def scipy(leaf: int) -> Search:
        tree = KDTree(points, leaf, balanced_tree=False)
        return lambda q, effort: tree.query(q, NEIGHBOURS, eps=50 / effort, workers=threads)[1]

    def pykdtree(leaf: int) -> Search:
        tree = PyKDTree(points, leaf)
        return lambda q, effort: tree.query(q, NEIGHBOURS, eps=500 / effort)[1]

    def flann(trees: int) -> Search:
        index = cv2.flann_Index(points, {"algorithm": 1, "trees": trees})

        def search(queries: np.ndarray, effort: float) -> np.ndarray:
            ask = partial(index.knnSearch, knn=NEIGHBOURS, params={"checks": round(8 * effort)})
            with ThreadPoolExecutor(threads) as pool:
                parts = pool.map(ask, np.array_split(queries, 8 * threads))
                return np.concatenate([indices for indices, _ in parts])

        return search

    for leaf in (16, 64):
        yield f"SciPy KDTree, leaves of {leaf}", partial(scipy, leaf)
        yield f"pykdtree, leaves of {leaf}", partial(pykdtree, leaf)
    for trees in (1, 4):
        yield f"FLANN in OpenCV, {trees} tree{'s' * (trees > 1)}", partial(flann, trees)


def table(threads: int) -> None:
    points, queries = descriptors()
    floats, sample = points.astype(np.float32), queries[::SAMPLED].copy()
    _, built, tree = clocked(_core.DescriptorTree, points)

    def squares(indices: np.ndarray) -> np.ndarray:
        return ((points[indices].astype(np.int64) - sample[:, None]) ** 2).sum(axis=2)

    farthest = squares(tree.nearest(sample, NEIGHBOURS, 0)).max(axis=1, keepdims=True)

    def recall(indices: np.ndarray) -> float:
        return float((squares(indices) <= farthest).mean())

    ours = recall(tree.nearest(sample, NEIGHBOURS, EPSILON))
    timed = queries[np.arange(len(queries)) // RUN % RUNS_APART == 0]
    common.heading(
        f"{len(points):,} points, {len(timed):,} queries",
        *("Build, s", "Recall of 10", "Microseconds a query", "Ours, just before", "Ratio"),
    )
    common.row(f"ours, epsilon {EPSILON:g}", f"{built:.1f}", f"{ours:.3f}", "", "", "")
    for name, build in peers(floats, threads):
        _, built, search = clocked(build)
        # The most thorough setting that does not pass our recall, which favours the peer.
        low, high = 2.0, 512.0
        for _ in range(BISECTIONS):
            middle = math.sqrt(low * high)
            passes = recall(search(sample.astype(np.float32), middle)) > ours
            low, high = (low, middle) if passes else (middle, high)
        _, own, _ = clocked(tree.nearest, timed, NEIGHBOURS, EPSILON)
        _, seconds, _ = clocked(search, timed.astype(np.float32), low)
        common.row(
            *(name, f"{built:.1f}", f"{recall(search(sample.astype(np.float32), low)):.3f}"),
            *(f"{1e6 * each / len(timed):.1f}" for each in (seconds, own)),
            f"{seconds / own:.1f}",
        )
