"""Which cues a search runs on which views, and what they have learned (Furesjö, chapter 6).

Cues learn from the portraits that a model keeps, when a search first wants a view. A feature that
several views have in common is kept once and knows its users, so it is also matched once.
"""

import math
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from coherency_rs import _core
from coherency_rs._base.geometry import Floats
from coherency_rs._base.spelling import did_you_mean
from coherency_rs._io.pictures import Pixels
from coherency_rs.config import Config
from coherency_rs.cues.cue import Cue, Portrait, Scene
from coherency_rs.errors import InputError

Cues: TypeAlias = str | Cue[Any] | Iterable[str | Cue[Any]]

#: The last of these are the keys of `named.NAMED`.
CUE_NAMES = (
    *("windows", "suited", "regions", "local-features", "colour-contours", "grey-contours"),
    *("colour-histogram", "receptive-fields"),
)


@dataclass(frozen=True)
class Selection:
    """The pathways that a search may run. The default needs no extra."""

    windows: bool = True
    #: The core's own region cue, on the views that are too plain for windows.
    plain: bool = True
    #: Each view's most suitable cue.
    suited: bool = False
    #: These cues, on every view that they can learn.
    cues: tuple[Cue[Any], ...] = ()

    @classmethod
    def of(cls, cues: Cues | None, config: Config) -> "Selection":
        if cues is None:
            return cls(plain=config.preset == "default")
        if config.preset != "default":
            raise InputError("cues need the default preset, which verifies what they propose")
        asked = [cues] if isinstance(cues, str) or not isinstance(cues, Iterable) else list(cues)
        for cue in asked or [""]:
            if not (cue in CUE_NAMES if isinstance(cue, str) else _is_cue(cue)):
                raise InputError(
                    f"cues must be Cue objects or among {', '.join(CUE_NAMES)}; not {cue or cues!r}"
                    + did_you_mean(cue, CUE_NAMES)
                )
        from coherency_rs.cues.named import NAMED

        chosen = (NAMED.get(cue) if isinstance(cue, str) else cue for cue in asked)
        distinct = dict.fromkeys(cue for cue in chosen if cue is not None)
        return cls("windows" in asked, False, "suited" in asked, tuple(distinct))


def _is_cue(thing: object) -> bool:
    return isinstance(thing, Cue) and not isinstance(thing, type)


class Vote(NamedTuple):
    """A cue's proposal, for one of the views that use its feature."""

    row: int
    scene_from_view: Floats
    strength: float


class Votes(list[Vote]):
    @property
    def proposals(self) -> tuple[NDArray[np.uint32], Floats] | None:
        """The form that the core takes."""
        if not self:
            return None
        rows, transforms, _ = zip(*self, strict=True)
        return np.array(rows, np.uint32), np.array(transforms)


@dataclass(frozen=True)
class _Learned:
    """The pointer of one view, or of a variant of it, to a shared feature."""

    row: int
    key: bytes
    portrait_from_view: Floats
    size: float  # `Portrait.size`, in pixels of the view


class Pathways:
    """The cues' side of one engine. Threads that race to fill a cache store equal things."""

    def __init__(self, engine: _core.Engine, owners: NDArray[np.uint32]) -> None:
        self._engine = engine
        self._owners = owners  # the object of each view
        self._suited: dict[int, Cue[Any]] = {}
        self._learned: dict[tuple[Cue[Any], int], list[_Learned]] = {}
        self._features: dict[bytes, Any] = {}

    def suited(self, row: int) -> Cue[Any]:
        """The cue that suits a view best."""
        from coherency_rs.cues.named import SUITED

        if row not in self._suited:
            portrait = Portrait(self._engine.portrait(row)[0])
            self._suited[row] = next(cue for cue in SUITED if cue.suits(portrait))
        return self._suited[row]

    def users(self, cue: Cue[Any], rows: Iterable[int]) -> list[list[int]]:
        """For each distinct feature that a cue learns from these views, the views that use it."""
        return [[view.row for view in views] for views in self._users(cue, rows)]

    def plan(self, selection: Selection, objects: list[int] | None) -> dict[Cue[Any], list[int]]:
        """The views of these objects, or of all, that each cue is to look for."""

        def wanted(rows: NDArray[np.intp]) -> list[int]:
            kept = rows if objects is None else rows[np.isin(self._owners[rows], objects)]
            return [int(row) for row in kept]

        plan: dict[Cue[Any], list[int]] = {}
        if selection.suited:
            for row in wanted(np.arange(len(self._owners))):
                plan.setdefault(self.suited(row), []).append(row)
        for cue in selection.cues:
            plan[cue] = wanted(np.arange(len(self._owners)))
        return {cue: rows for cue, rows in plan.items() if rows}

    def votes(
        self,
        pixels: Pixels,
        selection: Selection,
        objects: list[int] | None,
        scale: tuple[float, float] | None,
        angle: tuple[float, float] | None,
    ) -> Votes:
        """Run the selected pathways for these objects, within these ranges. None means any."""
        scene, votes = Scene(pixels, angles=angle or Scene.angles), Votes()
        for cue, rows in self.plan(selection, objects).items():
            if not (users := self._users(cue, rows)):
                continue
            if scale is not None:
                sizes = [view.size for views in users for view in views]
                scene.sizes = (scale[0] * min(sizes), scale[1] * max(sizes))
            features = [self._features[first.key] for first, *_ in users]
            # Of the proposals for one place, the core favours the first.
            for proposal in sorted(cue.propose(features, scene), key=lambda each: -each.strength):
                matrix = proposal.matrix()
                votes += (
                    Vote(view.row, matrix @ view.portrait_from_view, proposal.strength)
                    for view in users[proposal.feature]
                )
        return votes

    def _users(self, cue: Cue[Any], rows: Iterable[int]) -> list[list[_Learned]]:
        users: dict[bytes, list[_Learned]] = {}
        for row in rows:
            if (cue, row) not in self._learned:
                self._learned[cue, row] = list(self._learn(cue, row))
            for learned in self._learned[cue, row]:
                users.setdefault(learned.key, []).append(learned)
        return list(users.values())

    def _learn(self, cue: Cue[Any], row: int) -> Iterator[_Learned]:
        import hashlib

        for rgba, portrait_from_view in self._engine.portraits(row):
            portrait = Portrait(rgba)
            if (feature := cue.learn(portrait)) is not None:
                key = hashlib.blake2b(pickle.dumps(feature), digest_size=16).digest()
                self._features.setdefault(key, feature)
                size = portrait.size / math.sqrt(abs(np.linalg.det(portrait_from_view)))
                yield _Learned(row, key, portrait_from_view, size)
