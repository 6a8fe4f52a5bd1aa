"""Scoring inspection on pictures that are laid out as in MVTec AD (Bergmann and others, 2019).

train/good/*.png
test/good/*.png
test/KIND/NAME.png
ground_truth/KIND/NAME_mask.png
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from coherency_rs._base.geometry import box_slices
from coherency_rs._io.folders import is_folder, list_files
from coherency_rs._io.pictures import StrPath, read_mask
from coherency_rs._search.inspecting import inspect_many
from coherency_rs._search.options import Options
from coherency_rs._search.query import Query
from coherency_rs.errors import CoherencyError, InputError
from coherency_rs.inspection import Parts
from coherency_rs.model import Model
from coherency_rs.views import View

GOOD = "good"


@dataclass(frozen=True)
class Case:
    """One test picture."""

    path: Path
    #: The name of its folder: `good`, or a kind of fault.
    kind: str
    #: Pictures that are light where its faults are.
    masks: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Judgement:
    """What inspection made of one case."""

    case: Case
    #: That of the picture's best instance, and infinite if there is none.
    deviation: float
    #: Whether one of its defects touches a mask. None for a case without masks.
    located: bool | None

    @property
    def is_right(self) -> bool:
        return (self.deviation <= 1) == (self.case.kind == GOOD)


@dataclass(frozen=True)
class Verdicts:
    """The judgements of a set of pictures, and their figures. A figure without cases is NaN."""

    judgements: tuple[Judgement, ...]

    @property
    def auroc(self) -> float:
        """The chance that a faulty picture deviates more than a good one, a tie counting half."""
        good, faulty = (np.array([each.deviation for each in side]) for side in self._sides())
        if not (len(good) and len(faulty)):
            return math.nan
        good.sort()
        ranks = np.searchsorted(good, faulty, "left") + np.searchsorted(good, faulty, "right")
        return float(ranks.mean() / (2 * len(good)))

    @property
    def right(self) -> float:
        """The mean of the shares of good and of faulty pictures that get the right verdict."""
        return sum(_mean([each.is_right for each in side]) for side in self._sides()) / 2

    def by_kind(self) -> dict[str, dict[str, float]]:
        """For the good pictures and for each kind of fault: their counts and their shares."""
        good, faulty = self._sides()
        kinds: dict[str, list[Judgement]] = {GOOD: good} if good else {}
        for each in faulty:
            kinds.setdefault(each.case.kind, []).append(each)
        return {
            kind: {
                "pictures": len(own),
                "not_found": sum(math.isinf(each.deviation) for each in own),
                "right": _mean([each.is_right for each in own]),
                "located": _mean([each.located for each in own if each.located is not None]),
                "auroc": math.nan if kind == GOOD else Verdicts((*good, *own)).auroc,
            }
            for kind, own in kinds.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """As the plain values that JSON holds. NaN and infinity become None."""

        def plain(value: float) -> float | None:
            return value if math.isfinite(value) else None

        return {
            "auroc": plain(self.auroc),
            "right": plain(self.right),
            "kinds": {
                kind: {name: plain(value) for name, value in figures.items()}
                for kind, figures in self.by_kind().items()
            },
            "pictures": [
                {
                    "image": str(each.case.path),
                    "kind": each.case.kind,
                    "deviation": plain(each.deviation),
                    "located": each.located,
                }
                for each in self.judgements
            ],
        }

    def _sides(self) -> tuple[list[Judgement], list[Judgement]]:
        good = [each for each in self.judgements if each.case.kind == GOOD]
        return good, [each for each in self.judgements if each.case.kind != GOOD]


def _mean(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else math.nan


def _child(folder: Path, name: str) -> Path | None:
    """The subfolder of this name, in any letter case."""
    children = sorted(folder.iterdir()) if is_folder(folder) else []
    return next((each for each in children if each.name.lower() == name and is_folder(each)), None)


def _tests(folder: Path) -> Path | None:
    tests = _child(folder, "test") or folder
    return tests if _child(tests, GOOD) else None


def has_cases(folder: Path) -> bool:
    """Whether this is a set in MVTec's layout, or the `test` folder of one."""
    return _tests(folder) is not None


def read_cases(folder: StrPath) -> list[Case]:
    """The test pictures of a set, or of its `test` folder."""
    if (tests := _tests(Path(folder))) is None:
        raise InputError(f"{folder}: has no folder test/good, as a set in MVTec's layout does")
    truth = _child(tests.resolve().parent, "ground_truth")
    masks: dict[tuple[str, str], list[Path]] = {}
    for path in list_files(truth) if truth else []:
        # MVTec LOCO has a folder of masks for each picture.
        kind, name, *_ = (*path.relative_to(truth or "").with_suffix("").parts, "")
        masks.setdefault((kind, name.removesuffix("_mask")), []).append(path)
    cases = []
    for path in list_files(tests):
        kind, *below = path.relative_to(tests).parts
        if below:
            own = tuple(masks.get((kind, path.stem), ()))
            cases.append(Case(path, GOOD if kind.lower() == GOOD else kind, own))
    if not cases:
        raise InputError(f"{tests}: no pictures in the folders of this folder")
    return cases


def training_pictures(folder: Path) -> list[Path]:
    """Those of a set's `train/good`; none for any other folder."""
    good = _child(train, GOOD) if (train := _child(folder, "train")) else None
    return list_files(good) if good else []


def learn_set(name: str, pictures: Sequence[Path]) -> Model:
    """The first picture, cut out, is the reference, and the others are good samples."""
    model = Model()
    model.add(name, View(pictures[0], cut_out=True))
    if pictures[1:]:
        model.add_good(name, pictures[1:])
    return model


def judge_each(
    model: Model, cases: Sequence[Case], tolerance: float = 1, **options: Unpack[Options]
) -> Iterator[tuple[Judgement, Parts]]:
    """Each case's judgement, with the parts that it rests on."""
    snapshot, by_path = model.snapshot, {str(case.path): case for case in cases}
    results = inspect_many(snapshot, list(by_path), Query.of(snapshot, **options), tolerance)
    with closing(results):
        for item, parts in results:
            if isinstance(parts, CoherencyError):
                raise parts
            case = by_path[str(item.source)]
            deviation = parts[0].deviation if parts else math.inf
            yield Judgement(case, deviation, _is_located(case, parts)), parts


def evaluate_inspection(
    model: Model,
    folder: StrPath,
    *,
    tolerance: float = 1,
    progress: Callable[[int], object] | None = None,
    **options: Unpack[Options],
) -> Verdicts:
    """Inspect the test pictures of a set in MVTec's layout, and score the verdicts."""
    judgements = []
    for judgement, _ in judge_each(model, read_cases(folder), tolerance, **options):
        judgements.append(judgement)
        if progress:
            progress(len(judgements))
    return Verdicts(tuple(judgements))


def _is_located(case: Case, parts: Parts) -> bool | None:
    if not case.masks:
        return None
    boxes = [defect.bbox for part in parts[:1] for defect in part.defects]
    for path in case.masks:
        mask = read_mask(path)
        if mask.shape[::-1] != parts.detections.size:
            raise InputError(f"{path}: the mask does not have the size of {case.path}")
        if any(mask[box_slices(box, mask.shape)].any() for box in boxes):
            return True
    return False
