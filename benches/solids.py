"""Solids: the accuracy of their poses, and the time to learn and to find them.

python -m benches.solids [linemod middlebury ycb time]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs import _bop as bop
from coherency_rs import _core, suite
from coherency_rs._search.snapshot import Snapshot
from coherency_rs._search.sources import read_sources
from coherency_rs.suite.poses import PoseScores, evaluate_poses
from PIL import Image

from benches import common
from training import data


def _pose_row(label: str, scores: PoseScores) -> None:
    shares = scores.average_recall, scores.mssd_recall, scores.mspd_recall, scores.exact
    common.row(label, scores.instances, *(f"{share:.2f}" for share in shares))


def _pose_heading(title: str) -> None:
    common.heading(title, "Instances", "Average recall", "By MSSD", "By MSPD", "Within 3° and 2%")


def linemod() -> None:
    """With the shipped classifiers, and with ones that have not seen the object that is scored."""
    folder = data.folder("linemod-occluded")
    model = co.Model.from_folder(folder / "models")
    _pose_heading("linemod-occluded")
    paths = {name: data.held_out_solids(name) for name in model.names}
    if all(path.exists() for path in paths.values()):
        each = []
        for name, path in paths.items():
            changes = {"solids": {"cascade": {"classifiers": json.loads(path.read_text())}}}
            held_out = co.Model._of(
                Snapshot(model.snapshot.engine, _core.Parameters(json.dumps(changes)))
            )
            each.append(evaluate_poses(held_out, folder, names=[name]).overall)
            _pose_row(f"{name}, held out", each[-1])
        counts = [scores.instances for scores in each]
        shares = [(scores.mssd_recall, scores.mspd_recall, scores.exact) for scores in each]
        _pose_row("All, held out", PoseScores(sum(counts), *np.average(shares, 0, counts)))
    else:
        print("For held-out figures, run `python -m training.solids` first.", file=sys.stderr)
    _pose_row("All, as shipped and fitted to these", evaluate_poses(model, folder).overall)


def middlebury() -> None:
    _pose_heading("middlebury")
    for name in ("temple", "dino"):
        folder = data.folder("middlebury") / name
        ((label, views),) = read_sources(folder).items()
        assert isinstance(views, list)
        for some in (views, views[::2]):
            scores = evaluate_poses(common.learn({label: some}), folder).overall
            _pose_row(f"{name}, {len(some)} views", scores)


def ycb() -> None:
    """Without a camera, by boxes."""
    scenes, model = suite.read_scenes(data.folder("ycb-padova")), co.Model()
    for name in sorted({each.name for scene in scenes for each in scene.instances}):
        model.add(name, data.folder("ycb-meshes") / f"{name}.obj")
    scores = suite.evaluate(model, scenes, rule="box").overall
    common.heading("Set", "Recall", "Precision", "F")
    common.row(
        "ycb-padova", *(f"{share:.2f}" for share in (scores.recall, scores.precision, scores.f))
    )


def time() -> None:
    folder = data.folder("linemod-occluded")
    meshes = sorted((folder / "models").glob("*.ply"))
    frames = bop.read_frames(bop.scene_folders(folder)[0])[::5]
    common.heading(common.machine(), "Time", "File")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model.safetensors")
        co.Mesh(meshes[0]).read()  # Importing trimesh is not part of learning.
        for mesh in (*meshes, data.folder("ycb-meshes") / "035_power_drill.obj"):
            seconds, model = common.timed(co.Model.from_folder, mesh)
            model.save(file)
            common.row(
                f"Learning {mesh.name}", f"{seconds:.2f} s", f"{file.stat().st_size / 1e6:.1f} MB"
            )
        seconds, _ = common.timed(co.Model.from_folder, data.folder("middlebury") / "temple")
        common.row("Learning 32 posed views", f"{seconds:.2f} s", "")
        model = co.Model.from_folder(folder / "models")
        model.save(file)
        for zoom, some in ((1, frames), (6, frames[:3])):
            times, found = [], 0
            for frame in some:
                pixels = np.asarray(Image.open(frame.picture).resize((640 * zoom, 480 * zoom)))
                camera = co.Camera(np.diag([zoom, zoom, 1]) @ frame.camera.matrix)
                seconds, detections = common.timed(lambda: model.detect(pixels, camera=camera))  # noqa: B023
                times.append(seconds)
                found += len(detections)
            label = (
                f"Four solids at {640 * zoom} x {480 * zoom}; {found / len(some):.1f} found in each"
            )
            common.row(label, f"{1000 * statistics.median(times):.0f} ms", "")
        command = [sys.executable, "-m", "coherency_rs", "detect", file, frames[0].picture]
        seconds, _ = common.timed(lambda: subprocess.run(command, check=True, capture_output=True))
        common.row("`coherency detect`, one picture", f"{seconds:.2f} s", "")


ROWS: dict[str, Callable[[], None]] = {
    "linemod": linemod,
    "middlebury": middlebury,
    "ycb": ycb,
    "time": time,
}


def main() -> None:
    arguments = common.parser(__doc__, ROWS).parse_args()
    co.set_threads(arguments.threads)
    for name in common.choose(arguments.rows or ["*"], ROWS):
        ROWS[name]()


if __name__ == "__main__":
    main()
