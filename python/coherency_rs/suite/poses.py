"""Scoring poses in space, on a data set in BOP's layout.

The errors are BOP's (Hodan and others, 2020). MSSD is the greatest distance of a point of the
object from its true place, and MSPD the same in the picture. Each is the least over the object's
symmetries.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from coherency_rs import _bop as bop
from coherency_rs._base.geometry import Floats
from coherency_rs._io.pictures import StrPath
from coherency_rs._search.options import Options
from coherency_rs.camera import as_camera
from coherency_rs.errors import InputError
from coherency_rs.meshes import Mesh
from coherency_rs.model import Model

#: An instance counts if this much of it is in sight.
MIN_VISIBLE = 0.1
#: The limits of MSSD in diameters, and of MSPD in pixels of a picture that is 640 wide.
_MSSD_LIMITS, _MSPD_LIMITS, _WIDTH = np.arange(1, 11) * 0.05, np.arange(1, 11) * 5.0, 640
#: A pose is *exact* within so many degrees, and this share of the distance.
MAX_DEGREES, MAX_SHIFT = 3.0, 0.02
#: Steps round a continuous symmetry, each of which moves no point by over 1% of the diameter.
_TURNS = math.ceil(math.pi / 0.01)
#: The most products of points and symmetries that are held at once.
_BATCH = 1_000_000


@dataclass(frozen=True)
class PoseScores:
    """Shares of the instances, from 0 to 1."""

    instances: int
    #: The mean recalls over the ten limits of each error.
    mssd_recall: float
    mspd_recall: float
    #: Within 3 degrees and 2% of the distance.
    exact: float

    @property
    def average_recall(self) -> float:
        return (self.mssd_recall + self.mspd_recall) / 2

    def to_dict(self) -> dict[str, float]:
        return vars(self) | {"average_recall": self.average_recall}


@dataclass(frozen=True)
class PoseEvaluation:
    overall: PoseScores
    by_object: dict[str, PoseScores]
    #: The objects that the truth has and the model lacks. They are not scored.
    unlearned: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        by_object = {name: scores.to_dict() for name, scores in self.by_object.items()}
        return {"overall": self.overall.to_dict(), "by_object": by_object}


@dataclass(frozen=True)
class Shape:
    """What scoring needs of an object."""

    #: (4, n): its vertices, or the corners of its box if there is no mesh.
    points: Floats
    diameter: float
    #: (k, 4, 4), with the identity.
    symmetries: Floats

    @classmethod
    def read(cls, models: Path, number: int) -> "Shape":
        path, mesh = models / "models_info.json", models / f"{bop.object_name(number)}.ply"
        vertices = Mesh(mesh, colours=False).read()["vertices"] if mesh.exists() else None
        all_objects = bop.read_json(path)
        with bop.layout_errors(path):
            info = all_objects[str(number)]
            if vertices is None:
                spans = [(info[f"min_{a}"], info[f"min_{a}"] + info[f"size_{a}"]) for a in "xyz"]
                vertices = np.array(list(product(*spans)))
            finite = np.reshape(
                [np.eye(4).ravel(), *info.get("symmetries_discrete", [])], (-1, 4, 4)
            )
            turns = [
                turn for each in info.get("symmetries_continuous", []) for turn in _turns(each)
            ]
            symmetries = (np.array(turns or [np.eye(4)])[:, None] @ finite).reshape(-1, 4, 4)
            return cls(
                np.vstack([vertices.T, np.ones(len(vertices))]), float(info["diameter"]), symmetries
            )

    def errors(self, pose: Floats, truth: Floats, matrix: Floats) -> Floats:
        """MSSD in diameters, MSPD in pixels, and the angle and shift in units of their limits."""
        found, errors = pose[:3] @ self.points, []
        seen = matrix @ found
        step = max(1, _BATCH // self.points.shape[1])
        for first in range(0, len(self.symmetries), step):
            truths = (truth @ self.symmetries[first : first + step])[:, :3]
            points = truths @ self.points
            pixels = matrix @ points
            mssd = np.linalg.norm(points - found, axis=1).max(1) / self.diameter
            mspd = np.linalg.norm(pixels[:, :2] / pixels[:, 2:] - seen[:2] / seen[2], axis=1).max(1)
            cosines = ((truths[..., :3] * pose[:3, :3]).sum((1, 2)) - 1) / 2
            degrees = np.degrees(np.arccos(cosines.clip(-1, 1)))
            shift = np.linalg.norm(truths[..., 3] - pose[:3, 3], axis=1) / np.linalg.norm(
                truth[:3, 3]
            )
            errors.append(
                [mssd.min(), mspd.min(), np.maximum(degrees / MAX_DEGREES, shift / MAX_SHIFT).min()]
            )
        return np.asarray(np.min(errors, axis=0))

    def all_errors(
        self, poses: Sequence[Floats], truths: Sequence[Floats], matrix: Floats, scale: Floats
    ) -> Floats:
        """(poses, truths, 3) `errors` times `scale`; infinite where one point shows that a pair
        is beyond every limit, which in a full bin spares nearly all of them."""
        placed = (np.array(truths)[:, None] @ self.symmetries)[..., :3, :]
        points, origins = placed @ self.points[:, 0], placed[..., 3]
        pixels, distances = points @ matrix.T, np.linalg.norm(np.array(truths)[:, :3, 3], axis=1)
        pixels = pixels[..., :2] / pixels[..., 2:]
        errors = np.full((len(poses), len(truths), 3), np.inf)
        for row, pose in enumerate(poses):
            seen = matrix @ (point := pose[:3] @ self.points[:, 0])
            in_space, in_picture, shift = (
                np.linalg.norm(gaps, axis=2).min(axis=1)
                for gaps in (points - point, pixels - seen[:2] / seen[2], origins - pose[:3, 3])
            )
            is_near = (in_space <= _MSSD_LIMITS[-1] * self.diameter) | (
                shift <= MAX_SHIFT * distances
            )
            for column in np.flatnonzero(is_near | (in_picture * scale[1] <= _MSPD_LIMITS[-1])):
                errors[row, column] = self.errors(pose, truths[int(column)], matrix) * scale
        return errors


def _turns(symmetry: dict[str, Any]) -> Iterator[Floats]:
    axis, offset = np.array(symmetry["axis"], float), np.array(symmetry["offset"], float)
    cross = np.cross(np.eye(3), axis / np.linalg.norm(axis))
    for angle in np.linspace(0, 2 * math.pi, _TURNS, endpoint=False):
        turn = np.eye(4)
        turn[:3, :3] += math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
        turn[:3, 3] = offset - turn[:3, :3] @ offset
        yield turn


def evaluate_poses(
    model: Model,
    folder: StrPath,
    *,
    progress: Callable[[int], object] | None = None,
    **options: Unpack[Options],
) -> PoseEvaluation:
    """Search a scene, a split, or a data set's `test`, with each picture's own camera.

    The model's objects go by BOP's numbers, as in `obj_000001`. An object's best detections are
    scored, as many as it has instances, at a `min_score` of 0 unless that is given.
    """
    if not (scenes := bop.scene_folders(Path(folder))):
        raise InputError(f"{folder}: not in BOP's layout: it has no scene with {bop.CAMERAS}")
    frames = [frame for scene in scenes for frame in bop.read_frames(scene)]
    labelled = {each.object for frame in frames for each in frame.instances}
    names = _names(model, options.get("names"), labelled)
    shapes = {
        number: Shape.read(bop.models_folder(scenes[0]), number) for number in labelled & set(names)
    }
    lens = as_camera(given, "camera") if (given := options.get("camera")) else None
    hits: dict[int, list[Floats]] = defaultdict(list)
    for done, frame in enumerate(frames, 1):
        camera = lens or frame.camera
        asked: Options = {**options, "camera": camera, "min_score": options.get("min_score") or 0}
        found = model.detect(frame.picture, **asked)
        for number, shape in shapes.items():
            truths = [
                each.pose
                for each in frame.instances
                if each.object == number and each.visible >= MIN_VISIBLE
            ]
            poses = [
                each.pose for each in found if each.name == names[number] and each.pose is not None
            ]
            if truths:
                scale = np.array([1, _WIDTH / (found.size or (_WIDTH,))[0], 1])
                errors = shape.all_errors(poses[: len(truths)], truths, frame.camera.matrix, scale)
                hits[number] += list(_hits(errors))
        if progress:
            progress(done)
    if not hits:
        raise InputError(f"{folder}: its {bop.TRUTH} has no instance of the model's objects")
    return PoseEvaluation(
        _scores([each for own in hits.values() for each in own]),
        {names[number]: _scores(hits[number]) for number in sorted(hits)},
        tuple(bop.object_name(number) for number in sorted(labelled - set(names))),
    )


def _names(model: Model, wanted: str | Iterable[str] | None, labelled: set[int]) -> dict[int, str]:
    """The model's name for each number. Where each side has one object, any name will do."""
    names: list[str] = [wanted] if isinstance(wanted, str) else list(wanted or model.names)
    try:
        return {bop.object_number(name): name for name in names}
    except InputError:
        if len(names) == len(labelled) == 1:
            return {min(labelled): names[0]}
        raise


def _hits(errors: Floats) -> Floats:
    """From (detections, instances, 3) errors: each instance's recall by each of the three.

    At each limit, the detections take in turn the nearest instance that is still free.
    """
    hits = np.zeros(errors.shape[1:])
    for kind, limits in enumerate((_MSSD_LIMITS, _MSPD_LIMITS, np.ones(1))):
        for limit in limits:
            taken = np.zeros(len(hits), np.bool_)
            for row in errors[..., kind]:
                free = np.where(taken, np.inf, row)
                taken[free.argmin()] |= free.min() < limit
            hits[:, kind] += taken
        hits[:, kind] /= len(limits)
    return hits


def _scores(hits: Sequence[Floats]) -> PoseScores:
    return PoseScores(len(hits), *np.mean(hits, axis=0).tolist())
