"""From coherent sets to objects: DBSCAN (section 4.4), voting (4.5) and merging (4.5, 4.6)."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from coherency_rs.config import ThesisConfig

from reference.coherency import Claim, HypothesisMap, in_scene
from reference.windows import parabola_peak

#: Coherent sets, each with its place in the scene.
Cluster = list[tuple[tuple[int, int], Claim]]


class Estimate(NamedTuple):
    name: str
    group: int
    #: Where the centre of the view's picture lies.
    x: float
    y: float
    azimuth: float
    elevation: float
    angle: float
    size: float
    sets: int
    #: The side of its level's pixels, in those of its place and size.
    shrink: float = 1.0


def dbscan(sets: HypothesisMap, config: ThesisConfig) -> list[Cluster]:
    """Definitions 1 to 7. Sets of one object at one place are one point.

    A core has `cluster_min_points` neighbours besides itself.
    """
    points: dict[tuple[str, int, int], Cluster] = defaultdict(list)
    for (x, y), claims in sets.items():
        for claim in claims:
            points[claim.name, y, x].append(((x, y), claim))
    reach = range(-int(config.cluster_radius), int(config.cluster_radius) + 1)
    steps = [s for s in itertools.product(reach, reach) if math.hypot(*s) <= config.cluster_radius]
    near = {
        (name, y, x): [p for dy, dx in steps if (p := (name, y + dy, x + dx)) in points]
        for name, y, x in points
    }
    core = {p for p in points if len(near[p]) > config.cluster_min_points}
    clusters, seen = [], set()
    for seed in sorted(core):
        if seed not in seen:
            members = [seed]
            seen.add(seed)
            for point in members:
                if point in core:
                    members += [q for q in near[point] if q not in seen]
                    seen.update(near[point])
            clusters.append([member for point in members for member in points[point]])
    return clusters


def vote(values: Sequence[float], width: float, circular: bool = False) -> float:
    """The interpolated peak of a histogram in which each value is shared by two bins (4.17)."""
    bins = round(360 / width)
    wrap = (lambda i: i % bins) if circular else (lambda i: i)
    width = 360 / bins if circular else width
    votes: dict[int, float] = defaultdict(float)
    for value in values:
        below, share = divmod(value / width - 0.5, 1)
        votes[wrap(int(below))] += 1 - share
        votes[wrap(int(below) + 1)] += share
    best = max(sorted(votes), key=votes.__getitem__)
    offset = parabola_peak(votes[wrap(best - 1)], votes[best], votes[wrap(best + 1)])
    peak = (best + 0.5 + offset) * width
    return peak % 360 if circular else min(max(peak, min(values)), max(values))


def estimate(cluster: Cluster, config: ThesisConfig) -> Estimate:
    """Vote on the pose, and then, with that angle and size, on the place (4.18, 4.19)."""
    groups = Counter(claim.group for _, claim in cluster)
    group = max(sorted(groups), key=groups.__getitem__)
    voters = [(place, claim) for place, claim in cluster if claim.group == group]
    half = config.angle_bin / 2  # Upright lies at a bin's centre.
    angle = vote([c.angle + half for _, c in voters], config.angle_bin, circular=True) - half
    size = vote([claim.size for _, claim in voters], config.size_bin)
    steps = [(place, in_scene(claim.u, claim.v, angle, size)) for place, claim in voters]
    return Estimate(
        name=voters[0][1].name,
        group=group,
        x=vote([place[0] - step[0] for place, step in steps], config.position_bin),
        y=vote([place[1] - step[1] for place, step in steps], config.position_bin),
        azimuth=vote([claim.azimuth for _, claim in voters], config.azimuth_bin, circular=True),
        elevation=vote([claim.elevation for _, claim in voters], config.azimuth_bin),
        angle=(angle + 180) % 360 - 180,
        size=size,
        sets=len(cluster),
    )


def same_instance(a: Estimate, b: Estimate, widths: Mapping[str, float]) -> bool:
    """4.20 and 4.21. `widths` are the objects' mean widths, in units of a view's size."""
    reach = widths[a.name] * min(a.size, b.size) / 2
    return a.name == b.name and math.hypot(a.x - b.x, a.y - b.y) <= reach


def merge(
    clusters: list[Cluster], widths: Mapping[str, float], config: ThesisConfig
) -> list[Estimate]:
    """Join the clusters of one instance, the largest first, until no two are left to join."""
    while True:
        joined: list[tuple[Cluster, Estimate]] = []
        for cluster in sorted(clusters, key=len, reverse=True):
            own = estimate(cluster, config)
            for i, (other, pose) in enumerate(joined):
                if same_instance(pose, own, widths):
                    joined[i] = other + cluster, pose
                    break
            else:
                joined.append((cluster, own))
        if len(joined) == len(clusters):
            return [pose for _, pose in joined]
        clusters = [cluster for cluster, _ in joined]


def across_levels(estimates: list[Estimate], widths: Mapping[str, float]) -> list[Estimate]:
    """Of the detections of one instance, keep the one whose sets cover the most of the scene."""
    kept: list[Estimate] = []
    for each in sorted(estimates, key=lambda each: -each.sets * each.shrink**2):
        if not any(same_instance(each, other, widths) for other in kept):
            kept.append(each)
    return sorted(kept, key=lambda each: -each.sets)
