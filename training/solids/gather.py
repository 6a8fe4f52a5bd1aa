"""The scenes that the classifiers are fitted to, and a search's labelled guesses there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import coherency_rs as co
import numpy as np
from coherency_rs import _bop as bop
from coherency_rs._base.geometry import Floats
from coherency_rs._search.snapshot import Snapshot
from PIL import Image

from training import data
from training.augmentation import pick
from training.classifier import Table
from training.solids import scenes, shapes
from training.split import FITTED_SCANS

if TYPE_CHECKING:
    from coherency_rs._core import _Mesh

#: A guess is right if no point lies further than this share of the diameter from its place in the
#: picture, and wrong beyond the second share. An early stage leaves more to be mended.
LIMITS = {
    "glimpse": (0.15, 0.25),
    "glance": (0.13, 0.2),
    "align": (0.1, 0.15),
    "verify": (0.1, 0.15),
}
#: Columns of a stage's table that come before its features.
_FIRST_FEATURE = 18
#: The most wrong guesses that are kept of one stage, solid and scene, besides its best so many.
_WRONG, _HARDEST = 40, 20
_POINTS = 60
_EMPTY_SCENES = 2


@dataclass(frozen=True)
class Group:
    """Solids, and scenes of them."""

    #: Each as it is learned, and the poses that leave it as it is.
    meshes: dict[str, "_Mesh"]
    symmetries: dict[str, Floats]
    shots: list[scenes.Shot]


def generated(number: int, count: int, photographs: Sequence[scenes.Shot]) -> Group:
    """A scan, a printed or coloured solid, a plain one and a bare one.

    Besides `count` scenes of them, some of the `photographs` show real clutter without them.
    """
    rng = np.random.default_rng([14, number])
    others = [shapes.assembly(int(rng.integers(1, 4)), rng) for _ in range(10)] + [
        shapes.pack(rng) for _ in range(3)
    ]
    solids = {
        "scan": shapes.scan(FITTED_SCANS[number % len(FITTED_SCANS)]),
        "printed": shapes.pack(rng) if number % 2 else shapes.assembly(3, rng),
        "plain": shapes.assembly(1 + number % 2, rng),
        "bare": shapes.assembly(1, rng),
    }
    shots = [scenes.shot(solids, others, rng) for _ in range(count)]
    meshes = {
        f"{name} {number}": shapes.bare(mesh) if name == "bare" else mesh
        for name, mesh in solids.items()
    }
    shots = [
        scenes.Shot(
            s.pixels,
            s.matrix,
            [(f"{name} {number}", pose, seen) for name, pose, seen in s.instances],
        )
        for s in shots
    ]
    shots += [replace(pick(photographs, rng), instances=[]) for _ in range(_EMPTY_SCENES)]
    return Group(meshes, {}, shots)


def linemod(step: int) -> Group:
    """Every `step`th frame."""
    (scene,) = bop.scene_folders(data.folder("linemod-occluded"))
    models = bop.models_folder(scene)
    info = bop.read_json(models / "models_info.json")
    names = {bop.object_name(int(number)): each for number, each in info.items()}
    shots = [
        scenes.Shot(
            np.asarray(Image.open(frame.picture)),
            frame.camera.matrix,
            [(bop.object_name(each.object), each.pose, each.visible) for each in frame.instances],
        )
        for frame in bop.read_frames(scene)[::step]
    ]
    return Group(
        {name: co.Mesh(models / f"{name}.ply").read() for name in names},
        {
            name: np.reshape(each.get("symmetries_discrete", []), (-1, 4, 4))
            for name, each in names.items()
        },
        shots,
    )


def errors(poses: Floats, truths: Sequence[Floats], points: Floats, matrix: Floats) -> Floats:
    """Of (n, 3, 4) poses: the greatest distance of a point from its place in the picture, in
    diameters, to the nearest of the true poses."""
    seen = matrix @ poses @ points
    least = np.full(len(poses), np.inf)
    for truth in truths:
        true = matrix @ truth[:3] @ points
        true = true[:2] / true[2]
        diameter = np.linalg.norm(true[:, None] - true[..., None], axis=0).max()
        apart = np.linalg.norm(seen[:, :2] / seen[:, 2:] - true, axis=1).max(1)
        least = np.minimum(least, apart / diameter)
    return least


def tables(group: Group) -> Iterator[tuple[str, str, Table]]:
    """The stage, the solid and the labelled guesses, for each scene."""
    engine, rng = co.Model().snapshot.engine, np.random.default_rng(0)
    for name, mesh in group.meshes.items():
        engine = engine.with_mesh(name, mesh)
    model = Snapshot(engine)
    searcher = co.Model._of(model)
    points = {
        name: np.c_[rng.choice(mesh["vertices"], _POINTS), np.ones(_POINTS)].T
        for name, mesh in group.meshes.items()
    }
    for shot in group.shots:
        stages = searcher.explain(shot.pixels, camera=co.Camera(shot.matrix), min_score=1).stages
        for name in group.meshes:
            own = [pose for each, pose, _ in shot.instances if each == name]
            truths = own + [
                pose @ symmetry for pose in own for symmetry in group.symmetries.get(name, ())
            ]
            for stage, (near, far) in LIMITS.items():
                table = stages[f"solid_{stage}"]
                rows = table.view(np.float32).reshape(len(table), -1)
                rows = rows[table["view"] == model.rows(name)[0]]
                poses = rows[:, 6:_FIRST_FEATURE].reshape(-1, 3, 4).astype(float)
                error = np.full(len(rows), np.inf)
                for truth in own:
                    # Only guesses near the truth are worth measuring.
                    middle = points[name].mean(1)
                    a, b = poses @ middle, truth[:3] @ middle
                    apart = np.linalg.norm(a[:, :2] / a[:, 2:] - b[:2] / b[2], axis=1) * b[2]
                    is_near = apart < 0.3 * np.ptp(points[name], axis=1).max()
                    error[is_near] = errors(poses[is_near], truths, points[name], shot.matrix)
                right, wrong = np.flatnonzero(error < near), np.flatnonzero(error > far)
                wrong = wrong[np.argsort(-rows[wrong, 5])]
                hardest, rest = wrong[:_HARDEST], rng.permutation(wrong[_HARDEST:])
                chosen = np.concatenate([right, hardest, rest[:_WRONG]])
                # An instance counts once, however many guesses have found it. The best wrong ones
                # are those that would be reported.
                weight = np.full(len(chosen), max(1, len(rest) / _WRONG) / _HARDEST / 10)
                weight[: len(right)] = 1 / max(len(right), 1)
                weight[len(right) :][: len(hardest)] = 0.03 + 0.4 * 0.7 ** np.arange(len(hardest))
                names = list(table.dtype.names or ())[_FIRST_FEATURE:]
                features = rows[chosen, _FIRST_FEATURE:]
                yield (
                    stage,
                    name,
                    Table(names, 1, features, error[chosen] < near, weight, np.zeros(len(chosen))),
                )
