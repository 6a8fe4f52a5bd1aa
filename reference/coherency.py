"""The two filters: across channels (section 4.2) and between neighbouring windows (4.3)."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from coherency_rs.config import ThesisConfig

#: Whole pixels and degrees meet the tolerances exactly; rounding must not decide those cases.
SLACK = 0.01


class Claim(NamedTuple):
    """What a candidate, or a coherent set, says about a window of the scene (table 3.1)."""

    name: str
    #: Claims can agree only within a group: an object's views with an azimuth, or one without.
    group: int
    azimuth: float
    elevation: float
    #: The object's rotation in the scene, counter-clockwise.
    angle: float
    size: float
    #: The window's place from the centre of the view's picture, in units of `size`.
    u: float
    v: float


#: The coherent sets at each (x, y) that has any.
HypothesisMap = dict[tuple[int, int], list[Claim]]


def angle_between(first: float, second: float) -> float:
    return abs((first - second + 180) % 360 - 180)


def mean_angle(angles: Iterable[float]) -> float:
    total = sum(complex(math.cos(a), math.sin(a)) for a in map(math.radians, angles))
    return math.degrees(math.atan2(total.imag, total.real))


def in_scene(u: float, v: float, angle: float, size: float) -> tuple[float, float]:
    """A step in a view, as a step in a scene that shows it at this angle and size."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return size * (cos * u + sin * v), size * (cos * v - sin * u)


def _alike(a: Claim, b: Claim, azimuth: float, angle: float, size: float) -> bool:
    return (
        a.group == b.group
        and angle_between(a.azimuth, b.azimuth) <= azimuth + SLACK
        and abs(a.elevation - b.elevation) <= azimuth + SLACK
        and angle_between(a.angle, b.angle) <= angle + SLACK
        and abs(a.size - b.size) <= size + SLACK
    )


def channels_agree(a: Claim, b: Claim, config: ThesisConfig) -> bool:
    """4.2 to 4.6."""
    apart = math.hypot(a.u - b.u, a.v - b.v) * (a.size + b.size) / 2
    return apart <= config.channel_position + SLACK and _alike(
        a, b, config.channel_azimuth, config.channel_angle, config.channel_size
    )


def cross_channel(candidates: Sequence[Sequence[Claim]], config: ThesisConfig) -> list[Claim]:
    """The mean (4.7 to 4.11) of each three candidates, one from each channel, that all agree."""
    first, second, third = (list(enumerate(channel)) for channel in candidates)
    sets = [
        (i + j + k, (a, b, c))
        for (i, a), (j, b) in itertools.product(first, second)
        if channels_agree(a, b, config)
        for k, c in third
        if channels_agree(a, c, config) and channels_agree(b, c, config)
    ]
    if config.channel_sets == "nearest":
        nearest = {}
        for ranks, three in sorted(sets, key=lambda ranked: ranked[0]):
            nearest.setdefault(three[0].group, (ranks, three))
        sets = list(nearest.values())
    return [
        a._replace(
            azimuth=mean_angle([a.azimuth, b.azimuth, c.azimuth]) % 360,
            elevation=(a.elevation + b.elevation + c.elevation) / 3,
            angle=mean_angle([a.angle, b.angle, c.angle]),
            size=(a.size + b.size + c.size) / 3,
            u=(a.u + b.u + c.u) / 3,
            v=(a.v + b.v + c.v) / 3,
        )
        for _, (a, b, c) in sets
    ]


def neighbours_agree(a: Claim, b: Claim, step: tuple[int, int], config: ThesisConfig) -> bool:
    """4.12 to 4.16, for a neighbour `b` that lies `step` from `a` in the scene."""
    if not _alike(a, b, config.spatial_azimuth, config.spatial_angle, config.spatial_size):
        return False
    if config.spatial_test == "rigid":
        error = math.dist(in_scene(b.u - a.u, b.v - a.v, a.angle, a.size), step)
    else:
        error = abs(max(abs(b.u - a.u), abs(b.v - a.v)) * a.size - config.spatial_radius)
    return error <= config.spatial_position + SLACK


def spatial(sets: HypothesisMap, config: ThesisConfig) -> HypothesisMap:
    """Keep the sets with which enough of those on a square ring around them agree."""
    reach = range(-config.spatial_radius, config.spatial_radius + 1)
    ring = [s for s in itertools.product(reach, reach) if max(map(abs, s)) == config.spatial_radius]
    kept = {}
    for (x, y), here in sets.items():
        places = {(dx, dy): sets[x + dx, y + dy] for dx, dy in ring if (x + dx, y + dy) in sets}
        around = [(step, b) for step, there in places.items() for b in there]
        coherent = [
            a
            for a in here
            if sum(neighbours_agree(a, b, step, config) for step, b in around)
            >= config.spatial_agreement * len(around)
        ]
        if coherent and len(places) >= config.spatial_min_places:
            kept[x, y] = coherent
    return kept
