"""Why an object was not reported at a place.

Most reasons are found by experiment: the search is run again with a limit lifted, without the
negatives, or on the mirrored picture, and the change that brings the object back is the reason. So
a search keeps no account of its own decisions, and the answers hold for solids and for both
presets. Where no change helps, the stages' tables say how far the object came.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from coherency_rs import _core
from coherency_rs._base.tables import Table, has_column
from coherency_rs._masks.shapes import polygon_mask
from coherency_rs._search import limits
from coherency_rs._search.stage_advice import ADVICE, NOTHING
from coherency_rs._search.trial import Trial
from coherency_rs.detections import Detection, Detections

Point: TypeAlias = tuple[float, float]
Code: TypeAlias = (
    limits.Limit
    | Literal["found", "negative", "look_alike", "rival", "excluded", "suppressed"]
    | Literal["second_look", "mirrored", "inverted", "border", "stage"]
)

#: An altered picture is another chance to be fooled, so only a score this high counts there.
_SURE = 0.9
#: A place is at a pose's middle within this share of its length, and on it within that one.
_MIDDLE, _REACH = 0.2, 0.4
#: `MIN_IN_FRAME` of `refine/verification.rs`, and some more for the roughness of a pose's square.
_MIN_IN_FRAME = 0.5
#: The tables whose scores are those that a detection would get.
_VERIFIED = ("verified", "solid_verify")


@dataclass(frozen=True)
class Reason:
    """What became of an object at one place. `print` it for the reason in words."""

    #: One word for the reason: "found", the option that left it out, or what else did.
    code: Code
    text: str
    #: The place that was examined. None if none was given, and nothing spoke for any.
    at: Point | None = None
    #: The object as it is reported, or as it would be but for this reason.
    detection: Detection | None = None
    #: What took its place or its evidence.
    rival: Detection | None = None
    #: If no stage after it kept a pose there: the last that did.
    stage: str | None = None

    def __str__(self) -> str:
        return self.text


def rows_of(tables: Mapping[str, Table], views: list[int]) -> dict[str, Table]:
    """What speaks for some views. A stage that knows no views yet stays whole."""
    return {
        stage: table[np.isin(table["view"], views)] if has_column(table, "view") else table
        for stage, table in tables.items()
    }


def why(trial: Trial, name: str, at: Point | None) -> Reason:
    """Without a place, the likeliest one at which the object was not reported is examined."""
    rows = trial.snapshot.rows(name)
    name = trial.snapshot.name_of(rows[0])
    if trial.query.objects is not None and trial.snapshot.index(name) not in trial.query.objects:
        return Reason("names", f"{name!r} was not searched for: it is not among `names`.", at)
    own = rows_of(trial.tables, rows)
    if trial.snapshot.views["solid"][rows].any():
        own.pop("windows", None)  # Those were for the model's other objects.
    if at is None and (at := _likeliest_place(trial, name, own)) is None:
        return Reason("stage", f"{name!r} was not found: no pose of it was proposed. {NOTHING}")
    return _Case(trial, name, at, own).reason()


def _likeliest_place(trial: Trial, name: str, own: Mapping[str, Table]) -> Point | None:
    reported = [found for found in trial.lifted() if found.name == name]
    for others in trial.unlimited, trial.without_negatives, reported or trial.weak:
        for found in others:
            place = found.x, found.y
            is_new = others is reported or not any(_is_middle(each, place) for each in reported)
            if is_new and name in (found.name, *found.look_alikes):
                return place
    # The best pose of the last stage that had a likely one, or else of the last that had any.
    tables = [own[stage] for stage in own if stage in ADVICE and has_column(own[stage], "view")]
    poses = [
        (table[_scores(table).argmax()], _scores(table).max()) for table in tables if len(table)
    ]
    best = next((pose for pose, score in poses[::-1] if score > 0), poses[-1][0] if poses else None)
    return None if best is None else (float(best["x"]), float(best["y"]))


def _scores(table: Table) -> Table:
    """Parks's sets have none."""
    return table["score"] if has_column(table, "score") else np.zeros(len(table))


@dataclass(frozen=True)
class _Case:
    """One object at one place. Each method gives its reason, if that holds."""

    trial: Trial
    name: str
    at: Point
    #: The rows of each table that speak for the object.
    own: Mapping[str, Table]

    def reason(self) -> Reason:
        return (
            self._found()
            or self._limit()
            or self._negative()
            or self._rival()
            or self._second_look()
            or self._suppressed()
            or self._variant()
            or self._score()
            or self._stage()
        )

    def _found(self) -> Reason | None:
        if (found := self._among(self.trial.lifted())) is None:
            return None
        # The place may be the middle of another instance, on which this one lies.
        other = self._passed(*_VERIFIED, reach=_MIDDLE / 2)
        if other is not None and not _is_middle(found, (other["x"], other["y"])):
            return None
        text = f"{self.name!r} was found {_placed(found)}."
        return Reason("found", text, self.at, found)

    def _limit(self) -> Reason | None:
        """The one limit that left it out, or else some that did so together."""
        trial = self.trial

        def freed(without: Iterable[limits.Limit]) -> Detection | None:
            found = self._among(trial.lifted(*without))
            is_old = found and any(_is_same(found, each) for each in trial.lifted())
            return None if is_old else found

        needed = next(([limit] for limit in trial.limits if freed([limit])), list(trial.limits))
        for limit in needed.copy() if freed(needed) else ():
            if freed(fewer := [other for other in needed if other != limit]):
                needed = fewer
        if (found := freed(needed)) is None:
            return None
        clauses = (limits.words(limit, trial.query, found) for limit in needed)
        return self._lost(needed[0], f"{'; and '.join(clauses)}.", found)

    def _negative(self) -> Reason | None:
        found = self._among(self.trial.without_negatives)
        if found is None or self._among(self.trial.unlimited):
            return None
        text = f"a negative fits there better. Without the negatives it scores {found.score:.2f}."
        return self._lost("negative", text, found)

    def _rival(self) -> Reason | None:
        """Another object is reported for the very same thing."""
        pose = self._passed(*_VERIFIED)

        def is_rival(found: Detection) -> bool:
            if found.name == self.name or not _covers(found, self.at):
                return False
            if self.name in found.look_alikes or pose is None:
                return self.name in found.look_alikes or _is_middle(found, self.at)
            own = float(pose["x"]), float(pose["y"]), float(pose["size"])
            return _core.is_same_place(own, (found.x, found.y, _length(found)), loosely=False)

        reported = next(filter(is_rival, self.trial.lifted()), None)
        if (rival := reported or next(filter(is_rival, self.trial.unlimited), None)) is None:
            return None
        who = f"{rival.name!r} {_placed(rival)}"
        if self.name in rival.look_alikes:
            text = (
                f"nothing in sight tells it from {who}, which lists it among its `look_alikes`. "
                "Show the side on which they differ."
            )
            return self._lost("look_alike", text, rival=rival)
        if reported is None:
            text = f"{who} fits better, although this search's limits leave that out."
            return self._lost("excluded", text, rival=rival)
        text = f"{who} fits better. If that is wrong, add this instance as a view of {self.name!r}."
        return self._lost("rival", text, rival=rival)

    def _second_look(self) -> Reason | None:
        exact = self._passed("detections")
        if exact is None or self._among(self.trial.lifted()):
            return None
        if not len(looks := self._rows("looked")):
            return None
        looked = _probability(looks["score"].max())
        text = f"its edges and pixels gave it {_probability(exact['score']):.2f}, which is in doubt"
        if looked < self.trial.query.min_score:
            text += f", and the second look then gave it {looked:.2f}. Add this instance as a view."
            return self._lost("second_look", text, self._among(self.trial.weak))
        if (rival := self._overlapping(exact)) is None:
            return None
        text += f", and the second look took it for a part of {rival.name!r} {_placed(rival)}."
        return self._lost("second_look", text, rival=rival)

    def _suppressed(self) -> Reason | None:
        pose = self._passed(*_VERIFIED, reach=_MIDDLE / 2)
        if pose is None and (pose := self._passed(*_VERIFIED)) is None:
            return None
        if (rival := self._overlapping(pose)) is None:
            return None
        text = (
            f"it scores {_probability(pose['score']):.2f} by itself, but {rival.name!r} "
            f"{_placed(rival)} accounts for the same edges and pixels, which count for one "
            "instance only."
        )
        return self._lost("suppressed", text, rival=rival)

    def _variant(self) -> Reason | None:
        trial, (x, y) = self.trial, self.at
        views, rows = trial.snapshot.views, trial.snapshot.rows(self.name)
        if trial.snapshot.config.preset != "default" or views["solid"][rows].any():
            return None

        def is_sure(detections: Detections, at: Point) -> bool:
            return any(
                each.name == self.name and each.score >= _SURE and _covers(each, at)
                for each in detections
            )

        if is_sure(trial.mirrored, (trial.pixels.shape[1] - 1 - x, y)):
            text = "it lies there as its mirror image. Learn it with `either_face`."
            return self._lost("mirrored", text)
        if is_sure(trial.inverted, self.at):
            text = "it shows there light for dark. Learn it with `either_polarity`."
            return self._lost("inverted", text)
        return None

    def _score(self) -> Reason | None:
        found = self._among(self.trial.weak)
        if found is None or found.score >= self.trial.query.min_score:
            return None
        words = limits.words("min_score", self.trial.query, found)
        return self._lost("min_score", f"{words}.", found)

    def _stage(self) -> Reason:
        x0, y0, x1, y1 = self.trial.query.region or (-math.inf, -math.inf, math.inf, math.inf)
        if not (x0 <= self.at[0] < x1 and y0 <= self.at[1] < y1):
            return self._lost("region", "that place lies outside `region`, and was not searched.")
        kept = [stage for stage in self.own if stage in ADVICE and len(self._rows(stage))]
        if not kept:
            return self._lost("stage", f"no stage kept anything there. {NOTHING}")
        rows = self._rows(stage := kept[-1])
        if stage == "compared" and (best := rows[rows["score"].argmax()])["score"] > 0:
            ends = np.add.outer([-best["size"] / 2, best["size"] / 2], [best["x"], best["y"]])
            inside = np.ptp(ends.clip(0, self.trial.pixels.shape[1::-1]), axis=0).prod()
            if inside < _MIN_IN_FRAME * best["size"] ** 2:
                text = "too little of it lies within the picture to be verified."
                return replace(self._lost("border", text), stage=stage)
        text = f"the last stage to keep anything of it there was `{stage}`. {ADVICE[stage]}"
        return replace(self._lost("stage", text), stage=stage)

    def _lost(
        self,
        code: Code,
        words: str,
        detection: Detection | None = None,
        rival: Detection | None = None,
    ) -> Reason:
        text = f"{self.name!r} was not reported at ({self.at[0]:.0f}, {self.at[1]:.0f}): {words}"
        return Reason(code, text, self.at, detection, rival)

    def _among(self, detections: Iterable[Detection]) -> Detection | None:
        """The object's instance at the place."""
        there = (each for each in detections if each.name == self.name and _covers(each, self.at))
        return min(there, key=lambda each: math.dist((each.x, each.y), self.at), default=None)

    def _overlapping(self, pose: np.void) -> Detection | None:
        """The instance whose box shares the most with the square around a pose."""
        centre, half = np.array([pose["x"], pose["y"]]), pose["size"] / 2

        def shared(found: Detection) -> float:
            box = np.reshape(found.bbox, (2, 2))
            return float(np.ptp(box.clip(centre - half, centre + half), axis=0).prod())

        return max(filter(shared, self.trial.unlimited), key=shared, default=None)

    def _rows(self, stage: str, reach: float = _REACH) -> Table:
        """Those of the object's poses, or of the windows, that lie at the place."""
        table = self.own[stage]
        side = self.trial.snapshot.views["side"][self.trial.snapshot.rows(self.name)].max()
        sizes = table["size"] if has_column(table, "view") else side
        gaps = np.hypot(table["x"] - self.at[0], table["y"] - self.at[1])
        return table.compress(gaps <= reach * sizes)

    def _passed(self, *stages: str, reach: float = _REACH) -> np.void | None:
        """The best pose at the place in these stages, if its score there would report it."""
        rows = [row for stage in stages if stage in self.own for row in self._rows(stage, reach)]
        best = max(rows, key=lambda row: float(row["score"]), default=None)
        passes = best is not None and _probability(best["score"]) >= self.trial.query.min_score
        return best if passes else None


def _probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def _length(found: Detection) -> float:
    return max(math.dist(found.corners[0], found.corners[side]) for side in (1, 3))


def _is_middle(found: Detection, place: Point) -> bool:
    return math.dist((found.x, found.y), place) <= _MIDDLE * _length(found)


def _is_same(found: Detection, other: Detection) -> bool:
    return found.name == other.name and _is_middle(other, (found.x, found.y))


def _covers(found: Detection, place: Point) -> bool:
    """The middle of a bent part lies outside its outline, and still means that part."""
    return _is_middle(found, place) or bool(polygon_mask(found.outline - place, (1, 1)).item())


def _placed(found: Detection) -> str:
    return f"at ({found.x:.0f}, {found.y:.0f}) with a score of {found.score:.2f}"
