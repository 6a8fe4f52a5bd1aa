"""A fixture's mesh, a camera, a picture of two fixtures on a bench, and posed views of one."""

from typing import Any

import coherency_rs as co
import numpy as np
import trimesh
from coherency_rs import _core
from coherency_rs.demo.photograph import rigid
from coherency_rs.suite.backgrounds import clutter
from numpy.typing import ArrayLike, NDArray

from examples.samples.common import save

Floats = NDArray[np.floating[Any]]

SIZE = 640, 400
CAMERA = co.Camera([[760, 0, 320], [0, 760, 200], [0, 0, 1]], size=SIZE)
#: `camera_from_object` of each fixture on the bench.
POSES = rigid((115, 35, -25), (-135, 10, 420)), rigid((55, -125, 85), (135, 30, 480))


def write() -> None:
    fixture().export("fixture.ply")
    CAMERA.save("camera.yaml")
    mesh, rng = co.Mesh("fixture.ply").read(), np.random.default_rng(4)
    pixels = clutter(SIZE, rng) * 0.3 + 120
    for pose in POSES:
        colours, coverage = rendered(mesh, pose, SIZE, CAMERA)
        pixels = pixels * (1 - coverage[..., None]) + colours
    save((pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8), "bench.png")

    near = co.Camera([[400, 0, 100], [0, 400, 100], [0, 0, 1]], size=(200, 200))
    near.save("views/camera.yaml")
    for number in range(12):
        table = rigid((100 + 40 * (number % 2), 0, 0), (0, 0, 330)) @ rigid((0, 0, 30 * number))
        pose = table @ rigid(shift=(-45, -25, -25))
        colours, coverage = rendered(mesh, pose, (200, 200), near)
        save(colours.astype(np.uint8), f"views/{number}.png")
        save(np.uint8(255) * (coverage > 0.5), f"views/{number}.mask.png")
        np.savetxt(f"views/{number}.txt", pose)


def painted(mesh: trimesh.Trimesh, colour: ArrayLike) -> trimesh.Trimesh:
    mesh.visual.face_colors = colour
    return mesh


def fixture() -> trimesh.Trimesh:
    """Three blocks and a peg, with no symmetry, away from the origin of its frame."""
    blocks = [
        ([[0, 0, 0], [90, 50, 14]], (200, 60, 40)),
        ([[0, 0, 14], [16, 50, 60]], (200, 60, 40)),
        ([[60, 0, 14], [90, 18, 32]], (40, 80, 190)),
    ]
    parts = [painted(trimesh.creation.box(bounds=bounds), colour) for bounds, colour in blocks]
    peg = trimesh.creation.cylinder(7, segment=[[40, 34, 14], [40, 34, 44]], sections=20)
    return trimesh.util.concatenate([*parts, painted(peg, (230, 200, 50))])


def rendered(
    mesh: "_core._Mesh", camera_from_object: Floats, size: tuple[int, int], camera: co.Camera
) -> tuple[Floats, Floats]:
    """Premultiplied colours under a lamp from the upper right, and coverage."""
    matrix = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ camera.matrix
    fine = _core.render(
        mesh, matrix.tolist(), camera_from_object.tolist(), (2 * size[0], 2 * size[1])
    )
    light = 0.45 + 0.55 * np.maximum(fine[..., 3:6] @ (0.4, -0.6, -0.69), 0)
    planes = np.dstack([fine[..., :3] * light[..., None], fine[..., 6] > 0])
    planes = sum(planes[y::2, x::2] for y in (0, 1) for x in (0, 1)) / 4
    return planes[..., :3], planes[..., 3]
