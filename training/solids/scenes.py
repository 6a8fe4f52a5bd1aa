"""Scenes of rendered solids among clutter, under an unknown light and camera."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from coherency_rs import _core
from coherency_rs._base.geometry import Floats
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from training.augmentation import Bytes, pick, to_bytes
from training.network.artwork import colour
from training.sets import grounds
from training.solids import shapes
from training.split import FITTING

if TYPE_CHECKING:
    from coherency_rs._core import _Mesh

SIZE = 640, 480
#: Samples along each side of a pixel, and the most pixels along a sprite that get so many.
_SAMPLES, _MAX_SAMPLED = 2, 170


@dataclass(frozen=True)
class Shot:
    """A picture, its camera's matrix, and the name, pose and visible share of each instance."""

    pixels: Bytes
    matrix: Floats
    instances: list[tuple[str, Floats, float]]


@dataclass(frozen=True)
class _Light:
    lamps: Floats
    ambient: float

    @classmethod
    def any(cls, rng: Generator) -> "_Light":
        lamps = rng.normal((0, -0.6, -0.8), 0.55, (2, 3))
        lamps *= rng.dirichlet((2, 1))[:, None] / np.linalg.norm(lamps, axis=1, keepdims=True)
        return cls(lamps.astype(np.float32), rng.uniform(0.15, 0.7))

    def shade(
        self, rendering: NDArray[np.float32], size: float, rng: Generator
    ) -> NDArray[np.float32]:
        """Diffuse light and gloss, less what hollows lose. `size` is the solid's diameter."""
        colours, normals, depth = rendering[..., :3], rendering[..., 3:6], rendering[..., 6]
        covered, reach = (depth > 0).astype(np.float32), (len(depth) // 8 + 1,) * 2
        around = cv2.blur(depth, reach) / (cv2.blur(covered, reach) + 1e-6)
        hollow = np.clip((depth - around) / size * rng.uniform(1, 7), 0, 0.7)
        facing = np.maximum(normals @ self.lamps.T, 0).sum(2)
        light = (self.ambient + (1 - self.ambient) * facing) * (1 - hollow) * rng.uniform(0.6, 1.5)
        half = self.lamps[0] / np.linalg.norm(self.lamps[0]) - np.array((0, 0, 1), np.float32)
        gloss = (
            np.maximum(normals @ (half / np.linalg.norm(half)), 0) ** 40 * 130 * rng.random() ** 3
        )
        grey = colours.mean(2, keepdims=True)
        colours = (grey + (colours - grey) * rng.uniform(0.75, 1.4)) * rng.normal(1, 0.05, 3)
        return np.asarray(
            (colours.clip(0) * light[..., None] ** 0.7 + gloss[..., None]) * covered[..., None],
            np.float32,
        )


def _pose(mesh: "_Mesh", matrix: Floats, at: Floats, pixels: float, rng: Generator) -> Floats:
    """With the mesh's middle at a pixel, and its bounding sphere so many pixels across."""
    middle, diameter = _sphere(mesh)
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(random_state=rng).as_matrix()
    pose[:3, 3] = (
        np.linalg.solve(matrix, [*at, 1]) * matrix[0, 0] * diameter / pixels - pose[:3, :3] @ middle
    )
    return pose


def _sphere(mesh: "_Mesh") -> tuple[Floats, float]:
    middle = (mesh["vertices"].min(0) + mesh["vertices"].max(0)) / 2
    return middle, 2 * float(np.linalg.norm(mesh["vertices"] - middle, axis=1).max())


def shot(solids: dict[str, "_Mesh"], others: Sequence["_Mesh"], rng: Generator) -> Shot:
    """Most of the `solids` once each, among `others`, some of which take their colours."""
    focal, light = rng.uniform(550, 1100), _Light.any(rng)
    matrix = np.array([[focal, 0, 319.5], [0, focal, 239.5], [0, 0, 1]])
    things: list[tuple[str | None, _Mesh, Floats, float]] = []
    for name, mesh in solids.items():
        at, pixels = rng.uniform(0.06, 0.94, 2) * SIZE, 2 ** rng.uniform(5.9, 8.1)
        if rng.random() < 0.8:
            things.append((name, mesh, at, pixels))
        for nearness in (0.4, 0.5, 2):
            other = pick(others, rng)
            if not other["textures"] and rng.random() < 0.3 * nearness + 0.2:
                other = shapes.repainted(other, mesh)
            things.append(
                (
                    None,
                    other,
                    at + rng.normal(0, nearness * pixels, 2),
                    min(200, pixels * rng.uniform(0.5, 1.1)),
                )
            )
    canvas = grounds.any_ground(SIZE, grounds.photos(FITTING), rng).astype(np.float32)
    if rng.random() < 0.35:  # A table, which leaves the other things as the only rivals.
        canvas = 0.06 * canvas + 240 * colour(rng)
    owners, placed = np.full(SIZE[::-1], -1, np.int8), []
    for number in rng.permutation(len(things)).tolist():
        thing, mesh, at, pixels = things[number]
        pose = _pose(mesh, matrix, at, pixels, rng)
        area = _paste(canvas, owners, number, (mesh, pose, matrix), (at, pixels), light, rng)
        placed += [(thing, pose, number, area)] if thing else []
    instances = [
        (name, pose, (owners == number).sum() / area) for name, pose, number, area in placed
    ]
    return Shot(_photographed(canvas, rng), matrix, instances)


def _paste(
    canvas: NDArray[np.float32],
    owners: NDArray[np.int8],
    number: int,
    posed: tuple["_Mesh", Floats, Floats],
    place: tuple[Floats, float],
    light: _Light,
    rng: Generator,
) -> int:
    """Draws a mesh and its shadow, and gives its whole area in pixels."""
    (mesh, pose, matrix), (at, pixels) = posed, place
    side, samples = int(1.25 * pixels) + 4, _SAMPLES if pixels < _MAX_SAMPLED else 1
    left, top = (at - side / 2).astype(int)
    x, y = ((0.5 - corner) * samples - 0.5 for corner in (left, top))
    own = np.array([[samples, 0, x], [0, samples, y], [0, 0, 1]]) @ matrix
    rendering = _core.render(mesh, own.tolist(), pose.tolist(), (side * samples,) * 2)
    colours = cv2.resize(
        light.shade(rendering, _sphere(mesh)[1], rng), (side, side), interpolation=cv2.INTER_AREA
    )
    alpha = cv2.resize(
        (rendering[..., 6] > 0).astype(np.float32), (side, side), interpolation=cv2.INTER_AREA
    )
    shadow = np.roll(
        cv2.blur(alpha, (side // 12,) * 2), tuple(rng.integers(-side // 16, side // 12, 2)), (0, 1)
    )
    rows, columns = slice(max(top, 0), max(top + side, 0)), slice(max(left, 0), max(left + side, 0))
    part = canvas[rows, columns]
    within = tuple(
        slice(max(-start, 0), max(-start, 0) + count)
        for start, count in zip((top, left), part.shape, strict=False)
    )
    part *= ((1 - alpha) * (1 - rng.uniform(0, 0.6) * shadow))[within][..., None]
    part += colours[within]
    owners[rows, columns][alpha[within] > 0.5] = number
    return max(1, int((alpha > 0.5).sum()))


def _photographed(canvas: NDArray[np.float32], rng: Generator) -> Bytes:
    """Through another white balance, curve and saturation, with blur, noise and JPEG."""
    grey = canvas.mean(2, keepdims=True)
    canvas = (grey + (canvas - grey) * rng.uniform(0.8, 1.35)) * np.float32(rng.normal(1, 0.07, 3))
    canvas = 255 * (canvas.clip(0) / 255) ** rng.uniform(0.85, 1.5) * rng.uniform(0.7, 1.45)
    canvas = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.4, 1.2))
    canvas += rng.standard_normal(canvas.shape, np.float32) * rng.uniform(1, 6)
    file = io.BytesIO()
    Image.fromarray(to_bytes(canvas)).save(file, "JPEG", quality=int(rng.integers(70, 96)))
    return np.asarray(Image.open(file))
