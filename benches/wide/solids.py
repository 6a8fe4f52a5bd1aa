"""A solid, from its mesh and from posed views, and a crowd of it on clutter."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import coherency_rs as co
import numpy as np
import trimesh
from coherency_rs import _core
from coherency_rs._base.geometry import translation
from coherency_rs.demo.photograph import rigid
from coherency_rs.suite.backgrounds import mosaic
from PIL import Image
from scipy.spatial.transform import Rotation

from benches.wide import case
from benches.wide.case import Case, Workload, decoded, encoded, expect_found
from training import data

if TYPE_CHECKING:
    from coherency_rs._core import _Mesh

NAME = "obj_000001"
#: No point of the solid lies further than this many millimetres from its origin.
RADIUS = 60
#: A pose is right within so many degrees, and this share of its distance.
MAX_DEGREES, MAX_SHARE = 8, 0.05


def pebble(subdivisions: int) -> Any:
    """A lumpy solid with patches of four colours, in 20 * 4 ** subdivisions faces."""
    mesh, rng = trimesh.creation.icosphere(subdivisions), np.random.default_rng(11)
    lumps, patches = (Rotation.random(n, rng).apply((0, 0, 1)) for n in (7, 16))
    paints = np.array([(205, 60, 45), (235, 190, 60), (40, 95, 170), (50, 140, 85)])
    mesh.visual.vertex_colors = paints[(mesh.vertices @ patches.T).argmax(axis=1) % 4]
    heights = 1 + 0.7 * np.exp(14 * (mesh.vertices @ lumps.T - 1)).max(axis=1)
    mesh.vertices = mesh.vertices * heights[:, None] * (1, 0.8, 0.65) * RADIUS / 1.7
    return mesh


def paint(picture: np.ndarray, mesh: "_Mesh", camera: co.Camera, pose: np.ndarray) -> np.ndarray:
    """Draws the solid into the picture under a lamp, and gives its mask."""
    reach = 1.25 * RADIUS * camera.matrix[0, 0] / pose[2, 3]
    middle, size = camera.project(pose[:3, 3]), picture.shape[1::-1]
    (x0, y0), (x1, y1) = (np.clip(middle + by, 0, size).astype(int) for by in (-reach, reach))
    matrix = translation(-x0, -y0) @ camera.matrix
    seen = _core.render(mesh, matrix.tolist(), pose.tolist(), (x1 - x0, y1 - y0))
    light = 0.5 + 0.5 * np.maximum(seen[..., 3:6] @ np.float32((0.4, -0.6, -0.69)), 0)
    mask = np.zeros(picture.shape[:2], bool)
    mask[y0:y1, x0:x1] = inside = seen[..., 6] > 0
    np.copyto(picture[y0:y1, x0:x1], seen[..., :3] * light[..., None], "unsafe", inside[..., None])
    return mask


def camera_of(width: int) -> co.Camera:
    return co.Camera([[1.4 * width, 0, width / 2], [0, 1.4 * width, 0.375 * width], [0, 0, 1]])


def ground(size: tuple[int, int], tile: tuple[int, int] = (320, 240)) -> np.ndarray:
    photos = [decoded(path) for path in data.photos()[:40]]
    return mosaic(photos, size, tile, np.random.default_rng(0))


@dataclass
class Crowd(Workload):
    subdivisions: int
    width: int
    #: The columns and rows of instances.
    grid: tuple[int, int]
    #: The number of posed views, and their width.
    shots: tuple[int, int]

    def __str__(self) -> str:
        views, width = self.shots
        return (
            f"a mesh of {20 * 4**self.subdivisions:,} faces, or {views} posed views of {width} x "
            f"{width * 3 // 4}; {math.prod(self.grid)} instances, {self.width} x {self.size[1]}"
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.width * 3 // 4

    def mesh_file(self, kind: str) -> Path:
        def make() -> bytes:
            content = pebble(self.subdivisions).export(file_type=kind)
            return content.encode() if isinstance(content, str) else content

        return self.file(f"{NAME}.{kind}", self.cached(kind, make))

    @cached_property
    def drawn(self) -> "_Mesh":
        """The mesh that the pictures show, with faces about as small as their pixels."""
        content = pebble(min(self.subdivisions, 5)).export(file_type="ply")
        return co.Mesh(self.file("drawn.ply", content)).read()

    def poses(self, frame: int = 0) -> list[np.ndarray]:
        """Each instance fills two thirds of its cell. In a video they drift and tumble."""
        camera, rng = camera_of(self.width), np.random.default_rng(5)
        cells = (np.indices(self.grid).T.reshape(-1, 2) + 0.5) / self.grid * self.size
        depth = 3 * RADIUS * camera.matrix[0, 0] * self.grid[0] / self.width
        return [
            rigid(frame * rng.uniform(-1, 1, 3), ray * depth * rng.uniform(0.9, 1.15))
            @ rigid(Rotation.random(None, rng).as_rotvec(degrees=True))
            for ray in camera.unproject(cells + frame * np.array([2, 1]))
        ]

    def frame(self, number: int) -> Path:
        def make() -> bytes:
            picture = ground(self.size)
            for pose in self.poses(number):
                paint(picture, self.drawn, camera_of(self.width), pose)
            return encoded(picture)

        return self.file(f"frames/{number:03d}.jpg", self.cached(f"frame {number}", make))

    @cached_property
    def posed(self) -> Path:
        """A scene in BOP's layout, with views from all sides."""

        def make() -> dict[str, bytes]:
            (count, width), files, truth = self.shots, {}, {}
            camera = camera_of(width)
            for number in range(count):
                # The golden angle spreads the views evenly over the sphere.
                tilt = math.degrees(math.acos(1 - (2 * number + 1) / count))
                pose = rigid((tilt, 0, 0), (0, 0, 8 * RADIUS)) @ rigid((0, 0, 137.5 * number))
                picture = np.full((width * 3 // 4, width, 3), 150, np.uint8)
                mask = paint(picture, self.drawn, camera, pose)
                files[f"rgb/{number:06d}.jpg"] = encoded(picture)
                files[f"mask/{number:06d}_000000.png"] = encoded(mask, "PNG")
                rotation, shift = pose[:3, :3].ravel().tolist(), pose[:3, 3].tolist()
                truth[number] = [{"obj_id": 1, "cam_R_m2c": rotation, "cam_t_m2c": shift}]
            cameras = {number: {"cam_K": camera.matrix.ravel().tolist()} for number in truth}
            texts = {"scene_gt.json": truth, "scene_camera.json": cameras}
            return files | {name: json.dumps(each).encode() for name, each in texts.items()}

        for name, content in self.cached("posed", make).items():
            self.file(f"posed/{name}", content)
        return self.path("posed")

    @cached_property
    def model(self) -> co.Model:
        return co.Model.from_folder(self.mesh_file("ply"))

    @cached_property
    def camera_file(self) -> Path:
        return self.file("camera.yaml", camera_of(self.width).text().encode())


def judge(found: Sequence[co.Detection], truth: Sequence[np.ndarray]) -> str:
    def is_right(pose: np.ndarray, true: np.ndarray) -> bool:
        return bool(
            math.dist(pose[:3, 3], true[:3, 3]) < MAX_SHARE * true[2, 3]
            and np.trace(pose[:3, :3] @ true[:3, :3].T)
            > 1 + 2 * math.cos(math.radians(MAX_DEGREES))
        )

    right = sum(any(is_right(each.pose, true) for each in found) for true in truth)
    return expect_found(right, len(truth), len(found))


def _judge_model(work: Crowd, model: co.Model) -> str:
    """By one instance before a plain ground, where a mesh without colours is found too."""
    camera, pose = camera_of(400), rigid((50, -20, 70), (30, -10, 500))
    paint(picture := np.full((300, 400, 3), 225, np.uint8), work.drawn, camera, pose)
    return judge(model.detect(Image.fromarray(picture), camera=camera, max_count=1), [pose])


def learn(work: Crowd, kind: str) -> Case:
    source = work.posed if kind == "posed" else work.mesh_file(kind)
    call = partial(co.Model.from_folder, source)
    return case.learning(work, call, partial(_judge_model, work), source)


def detect(work: Crowd) -> Case:
    call = partial(work.model.detect, decoded(photo := work.frame(0)), camera=camera_of(work.width))
    command = "detect", work.saved(), photo, "--camera", work.camera_file
    return case.searching(call, partial(judge, truth=work.poses()), *command)


def detect_small(work: Crowd, count: int = 6) -> Case:
    """A few instances of about 50 pixels, whatever the picture's size."""
    camera, rng, picture = camera_of(work.width), np.random.default_rng(8), ground(work.size)
    pixels = (np.column_stack([np.arange(count), rng.permutation(count)]) + 0.5) / count * work.size
    places = camera.unproject(pixels) * 1.8 * camera.matrix[0, 0]
    truth = [rigid(rng.uniform(-180, 180, 3), place) for place in places]
    for pose in truth:
        paint(picture, work.drawn, camera, pose)
    photo = work.file("small.jpg", encoded(picture))
    call = partial(work.model.detect, decoded(photo), camera=camera)
    command = "detect", work.saved(), photo, "--camera", work.camera_file

    def check(found: Sequence[co.Detection]) -> str:
        """At this size the distance and the tilt are rough, so only the places count."""
        seen = [camera.project(each.pose[:3, 3]) for each in found]
        right = sum(any(math.dist(own, pixel) < 5 for own in seen) for pixel in pixels)
        return expect_found(right, count, len(found), 0.8)

    return case.searching(call, check, *command)


def track(work: Crowd, count: int = 6) -> Case:
    model, files = work.model, [work.frame(number) for number in range(count)]
    frames = list(map(decoded, files))

    def check(results: Sequence[Sequence[co.Detection]]) -> str:
        first = {each.track_id for each in results[0]}
        kept = [each for each in results[-1] if each.track_id in first]
        return f"{len(results)} frames, {judge(kept, work.poses(count - 1))}"

    command = ["track", work.saved(), files[0].parent, "--camera", work.camera_file]
    return Case(
        lambda: list(model.track(frames, camera=camera_of(work.width))),
        check,
        [*command, "--format", "jsonl"],
        lambda output: check(case.detections_in(output)),
    )


def workloads(folder: Path) -> dict[str, Crowd]:
    return {
        "small": Crowd(folder, 3, 640, (2, 2), (24, 400)),
        "large": Crowd(folder, 7, 4000, (14, 10), (120, 1600)),
    }


FEATURES = {
    **{f"solid-learn-{kind}": partial(learn, kind=kind) for kind in ("ply", "obj", "posed")},
    "solid-detect": detect,
    "solid-detect-small": detect_small,
    "solid-track": track,
}
