"""Flat parts on a slanted plane, through a lens with distortion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs.demo.photograph import Sheet, lying, photograph, rigid
from coherency_rs.suite.backgrounds import mosaic

from benches import common
from benches.wide import case
from benches.wide.case import Case, Workload, decoded, encoded, expect_found
from training import data

#: A part is 32 mm wide, and the camera shows about 3.3 pixels to a millimetre.
MM_PER_PIXEL = 0.25
#: The most millimetres by which a part may be misplaced on the plane, and the most as a share of
#: its distance when the plane is not known.
MAX_ERROR, MAX_SHARE = 0.1, 0.02


@dataclass
class Table(Workload):
    width: int
    object_count: int
    #: The columns and rows of parts.
    grid: tuple[int, int]

    def __str__(self) -> str:
        size = f"{self.width} x {self.width * 3 // 4}"
        return f"{math.prod(self.grid)} parts of {self.object_count} kinds on clutter, {size}"

    @cached_property
    def camera(self) -> co.Camera:
        width, focal = self.width, 1.2 * self.width
        matrix = [[focal, 0, 0.48 * width], [0, focal, 0.39 * width], [0, 0, 1]]
        plane = rigid((-17, 11, 0), (0, 0, 0.3 * focal)) @ rigid((0, 0, -6))
        return co.Camera(matrix, [-0.21, 0.07, -4e-4, 6e-4, 0], plane, (width, width * 3 // 4))

    @cached_property
    def parts(self) -> dict[str, np.ndarray]:
        return case.prints(self.object_count)

    @cached_property
    def truth(self) -> list[tuple[str, np.ndarray]]:
        """Each part's name and `camera_from_object`."""
        rng, names = np.random.default_rng(3), list(self.parts)
        cells = (np.indices(self.grid).T.reshape(-1, 2) + 0.6) / np.add(self.grid, 0.2)
        places = enumerate(self.camera.to_plane(cells * self.camera.size))
        return [
            (names[number % len(names)], lying(self.camera, *place, rng.uniform(-180, 180)))
            for number, place in places
        ]

    def _shoot(self, truth: Sequence[tuple[str, np.ndarray]], ground: object) -> bytes:
        opaque = partial(np.pad, pad_width=((0, 0), (0, 0), (0, 1)), constant_values=255)
        sheets = [Sheet(opaque(self.parts[name]), MM_PER_PIXEL, pose) for name, pose in truth]
        return encoded(photograph(self.camera, sheets, ground))

    @cached_property
    def photo(self) -> Path:
        def make() -> bytes:
            photos, rng = [decoded(path) for path in data.photos()[:40]], np.random.default_rng(0)
            return self._shoot(self.truth, mosaic(photos, self.camera.size, (320, 240), rng))

        return self.file("table.jpg", self.cached("photo", make))

    @cached_property
    def shot(self) -> Path:
        """Of the first part alone, in the picture's corner."""
        make = partial(self._shoot, self.truth[:1], (250, 120, 250))
        return self.file(f"{self.truth[0][0]}.jpg", self.cached("shot", make))

    @cached_property
    def model(self) -> co.Model:
        views = {n: [co.View(p, mm_per_pixel=MM_PER_PIXEL)] for n, p in self.parts.items()}
        return common.learn(views)

    def camera_file(self, camera: co.Camera) -> Path:
        return self.file("camera.yaml", camera.text().encode())

    def judge(self, found: Sequence[co.Detection], has_plane: bool = True) -> str:
        reach = MAX_ERROR if has_plane else MAX_SHARE * self.camera.plane[2, 3]
        right = sum(
            any(d.name == name and math.dist(d.pose[:3, 3], pose[:3, 3]) < reach for d in found)
            for name, pose in self.truth
        )
        return expect_found(right, len(self.truth), len(found))

    def judge_model(self, model: co.Model) -> str:
        """It has learned the first part from its `shot`."""
        x, y = self.camera.project(self.truth[0][1][:3, 3])
        region = x - 100, y - 100, x + 100, y + 100
        found = model.detect(self.photo, camera=self.camera, region=region)
        place = self.camera.to_plane([(x, y)])
        right = sum(np.linalg.norm(each.to_plane([(x, y)]) - place) < MAX_ERROR for each in found)
        return expect_found(right, 1, len(found))


def learn(work: Table) -> Case:
    view = co.View(decoded(work.shot), cut_out=True, camera=work.camera)
    call = partial(common.learn, {work.shot.stem: [view]})
    words = work.shot, "--cut-out", "--camera", work.camera_file(work.camera)
    return case.learning(work, call, work.judge_model, *words)


def detect(work: Table, has_plane: bool) -> Case:
    camera = work.camera if has_plane else work.camera.with_plane(None)
    call = partial(work.model.detect, decoded(work.photo), camera=camera)
    command = "detect", work.saved(), work.photo, "--camera", work.camera_file(camera)
    return case.searching(call, partial(work.judge, has_plane=has_plane), *command)


def rectify(work: Table) -> Case:
    picture = decoded(work.photo)
    found = work.model.detect(picture, camera=work.camera)

    def check(pictures: list[np.ndarray]) -> str:
        pairs = zip(pictures, (work.parts[each.name] for each in found), strict=True)
        right = sum(np.corrcoef(own.ravel(), part.ravel())[0, 1] > 0.9 for own, part in pairs)
        return expect_found(right, len(work.truth), len(found))

    return Case(lambda: [each.rectify(picture) for each in found], check)


def workloads(folder: Path) -> dict[str, Table]:
    return {"small": Table(folder, 640, 3, (3, 2)), "large": Table(folder, 4000, 20, (20, 15))}


FEATURES = {
    "camera-learn": learn,
    "camera-lens": partial(detect, has_plane=False),
    "camera-plane": partial(detect, has_plane=True),
    "camera-rectify": rectify,
}
