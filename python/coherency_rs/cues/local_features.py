"""The local-feature cue: match interest points, and take the median pose (Furesjö, section 4.1).

Each match implies a whole pose, and so a place for the object's centre. The thesis takes the
median of these places and counts the matches near it. Here that is repeated on what is left, so
that every instance is proposed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from coherency_rs.cues.cue import Floats, Points, Portrait, Proposal, Scene
from coherency_rs.cues.interest_points import Descriptor, Detector, Keypoints, keypoints
from coherency_rs.cues.sampling import read_at
from coherency_rs.errors import InputError

Metric: TypeAlias = Literal["ratio", "ssd"]

#: The thesis's ratio test: the runner-up's SSD is over four times the best's.
THESIS_RATIO = 4.0
#: Verification follows, so a proposal can afford Lowe's looser test, 0.8 in distance.
_PROPOSAL_RATIO = 1 / 0.8**2
#: The SSD between unit descriptors at which `coherency study` sees false matches overtake true.
_MAX_SSD = {"sift": 0.3, "jet": 0.05, "patch": 0.2}
#: Furesjö finds six matches a good sign of an object; about a quarter of the points match.
_SUITABLE_POINTS = 24
#: Matches agree if their centres lie within this share of the object's size,
_CENTRE_TOLERANCE = 0.25
#: and their turns within this much in log scale and radians together.
_TURN_TOLERANCE = 0.5
#: A lone match is far more often wrong than right.
_MIN_VOTES = 2
#: Votes are compared pair by pair, so only this many of a view's best are used.
_MAX_VOTES = 2000


def nearest_two(queries: Floats, pool: Floats) -> tuple[NDArray[np.intp], Floats, Floats]:
    """For each unit query: its nearest unit row of `pool`, that SSD, and the runner-up's."""
    if len(pool) < 2:
        nothing = np.full(len(queries), np.inf, np.float32)
        return np.zeros(len(queries), np.intp), nothing, nothing
    products = queries @ pool.T
    rows, nearest = np.arange(len(queries)), products.argmax(axis=1)
    best = products[rows, nearest]
    products[rows, nearest] = -np.inf
    return nearest, np.maximum(2 - 2 * best, 0), np.maximum(2 - 2 * products.max(axis=1), 0)


def median_poses(
    centres: Points, turns: Points, size: float
) -> Iterator[tuple[complex, complex, int]]:
    """The median centre and turn of each group of agreeing votes, and its count; largest first."""
    near = np.abs(centres[:, None] - centres) <= _CENTRE_TOLERANCE * size * np.abs(turns)[:, None]
    agree = near & (np.abs(turns / turns[:, None] - 1) <= _TURN_TOLERANCE)
    counts = agree.sum(axis=1)
    while counts.max(initial=0) >= _MIN_VOTES:
        seed = int(counts.argmax())
        group = np.flatnonzero(agree[seed])
        turn = turns[seed] * np.exp(_median(np.log(turns[group] / turns[seed])))
        yield _median(centres[group]), complex(turn), len(group)
        counts -= agree[:, group].sum(axis=1)
        counts[group] = 0
        agree[:, group] = False


def _median(points: Points) -> complex:
    return complex(np.median(points.real), np.median(points.imag))


@dataclass(frozen=True)
class _Markings:
    keys: Keypoints
    centre: complex
    size: float


@dataclass(frozen=True)
class LocalFeatures:
    """For views with markings. Needs the `cues` extra."""

    detector: Detector = "dog"
    descriptor: Descriptor = "sift"
    metric: Metric = "ratio"

    def __post_init__(self) -> None:
        for name, kind in ("detector", Detector), ("descriptor", Descriptor), ("metric", Metric):
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} must be one of {get_args(kind)}, not {value!r}")

    def suits(self, portrait: Portrait) -> bool:
        markings = self.learn(portrait)
        return markings is not None and len(markings.keys) >= _SUITABLE_POINTS

    def learn(self, portrait: Portrait) -> _Markings | None:
        level, mask = portrait.at_size(portrait.size)
        keys = keypoints(level.grey, self.detector, self.descriptor)
        keys = keys[read_at(mask, keys.points)]
        if len(keys) < _MIN_VOTES:
            return None
        return _Markings(keys, complex(keys.points.mean()), portrait.size)

    def propose(self, features: Sequence[_Markings], scene: Scene) -> Iterator[Proposal]:
        seen = keypoints(scene.level().grey, self.detector, self.descriptor)
        for index, view in enumerate(features):
            # The scene's points are the queries, or two instances would fail each other's ratio.
            nearest, best, second = nearest_two(seen.descriptors, view.keys.descriptors)
            bound = _MAX_SSD[self.descriptor]
            passed = np.flatnonzero(
                best * _PROPOSAL_RATIO < second if self.metric == "ratio" else best < bound
            )
            passed = passed[np.argsort(best[passed])[:_MAX_VOTES]]
            here, there = seen[passed], view.keys[nearest[passed]]
            turns = here.frames / there.frames
            centres = here.points + turns * (view.centre - there.points)
            for centre, turn, votes in median_poses(centres, turns, view.size):
                yield Proposal(index, turn, centre - turn * view.centre, votes)
