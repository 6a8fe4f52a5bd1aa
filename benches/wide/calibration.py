"""Calibrating a camera from drawn pictures of boards."""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs.demo.photograph import Sheet, chessboard, held_poses, lying, photograph, rigid
from coherency_rs.suite.backgrounds import clutter
from PIL import Image

from benches.millimetres import charuco
from benches.wide.case import Case, Workload, encoded, expect

CORNERS, SQUARE = (10, 7), 20
#: The most millimetres by which the calibrated camera may misplace a point of the plane.
MAX_ERROR = 0.5


@dataclass
class Boards(Workload):
    width: int
    count: int
    #: The pictures are drawn so many times smaller and then enlarged, as soft as a real lens's.
    shrink: int

    def __str__(self) -> str:
        size = f"{self.width} x {self.width * 3 // 4}"
        return f"{self.count} pictures of {size}, of which one shows no board"

    @cached_property
    def camera(self) -> co.Camera:
        return self._camera(self.width)

    def _camera(self, width: int) -> co.Camera:
        matrix = [[0.95 * width, 0, 0.49 * width - 0.5], [0, 0.95 * width, 0.38 * width - 0.5]]
        plane = rigid((18, -9, 0), (0, 0, 480)) @ rigid((0, 0, 4), (-100, -70, 0))
        return co.Camera([*matrix, [0, 0, 1]], [-0.17, 0.06, 0, 0], plane, (width, width * 3 // 4))

    def pictures(self, kind: str) -> list[Path]:
        """The last shows the board on the plane, with its first corner at the origin."""

        def make() -> list[bytes]:
            camera, rng = self._camera(self.width // self.shrink), np.random.default_rng(0)
            board = chessboard(CORNERS) if kind == "chessboard" else charuco(CORNERS)
            middle = np.subtract(CORNERS, 1) * SQUARE / 2
            poses = held_poses(camera, 13 * SQUARE, self.count - 2)
            sheets = [[Sheet(board, SQUARE / 40, p)] for p in [*poses, lying(camera, *middle, 0)]]
            ground = clutter(camera.size, rng)
            shots = (Image.fromarray(photograph(camera, each, ground)) for each in [[], *sheets])
            return [encoded(np.asarray(shot.resize(self.camera.size))) for shot in shots]

        contents = enumerate(self.cached(kind, make))
        return [self.file(f"{kind}/{number:03d}.jpg", content) for number, content in contents]

    def judge(self, camera: co.Camera) -> str:
        pixels = np.mgrid[0.15:0.85:8j, 0.15:0.85:8j].T.reshape(-1, 2) * self.camera.size
        misses = camera.to_plane(pixels) - self.camera.to_plane(pixels)
        worst = np.linalg.norm(misses, axis=1).max()
        return expect(worst < MAX_ERROR, f"within {worst:.2f} mm")


def calibrate(work: Boards, kind: str, **marking: object) -> Case:
    *pictures, plane = work.pictures(kind)

    def call() -> co.Camera:
        with warnings.catch_warnings(action="ignore"):
            return co.calibrate(pictures, CORNERS, SQUARE, plane, **marking)

    command = ["calibrate", *pictures, "--board", *CORNERS, "--square", SQUARE, "--plane", plane]
    command += [word for name, value in marking.items() for word in (f"--{name}", value)]
    command += ["-o", made := work.path("camera.yaml")]
    return Case(call, work.judge, command, lambda _: work.judge(co.Camera.load(made)))


def workloads(folder: Path) -> dict[str, Boards]:
    return {"small": Boards(folder, 640, 12, 1), "large": Boards(folder, 4032, 20, 3)}


FEATURES = {
    "calibrate": partial(calibrate, kind="chessboard"),
    "calibrate-charuco": partial(calibrate, kind="charuco", marker=15, dictionary="4X4_50"),
}
