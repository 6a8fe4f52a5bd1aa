"""Meshes to fit to: invented parts, toys and packs, and the scans that are free for training."""

from typing import TYPE_CHECKING, Any

import coherency_rs as co
import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from training import data
from training.network.artwork import artwork, colour, palette

if TYPE_CHECKING:
    from coherency_rs._core import _Mesh


def scan(name: str) -> "_Mesh":
    return co.Mesh(data.folder("ycb-meshes") / f"{name}.obj").read()


def _primitive(rounded: bool, rng: Generator) -> Any:
    kind = rng.choice(3, p=(0.75, 0.15, 0.1) if rounded else (0.1, 0.35, 0.55))
    if kind == 0:
        return trimesh.creation.icosphere(2)
    if kind == 2:
        return trimesh.creation.box((2, 2, 2))
    if rng.random() < 0.35:
        return trimesh.creation.annulus(rng.uniform(0.5, 0.85), 1, 2, sections=24)
    return trimesh.creation.cylinder(1, 2, sections=24)


def assembly(tones: int, rng: Generator) -> "_Mesh":
    """A body with limbs, in so many colours: rounded as a toy is, or square as a part is."""
    rounded, colours = rng.random() < 0.5, [255 * colour(rng) for _ in range(tones)]
    body, parts, painted = rng.uniform(14, 42, 3), [], []
    for index in range(int(rng.integers(4, 8))):
        part = _primitive(rounded, rng)
        turn = (
            Rotation.random(random_state=rng)
            if rounded
            else Rotation.create_group("O")[int(rng.integers(24))]
        )
        part.vertices = (
            turn.apply(part.vertices * 2 ** rng.uniform(2.4, 4.9, 3))
            if index
            else part.vertices * body
        )
        part.vertices += body * rng.uniform(-1, 1, 3) * (index > 0)
        parts.append(part)
        painted.append(np.broadcast_to(colours[index % tones], (len(part.faces), 3, 3)))
    whole: Any = trimesh.util.concatenate(parts)
    return {
        "label": "an assembly",
        "vertices": np.array(whole.vertices),
        "faces": np.array(whole.faces, np.uint32),
        "colours": np.concatenate(painted).clip(0, 255).astype(np.uint8, order="C"),
        "texture_numbers": np.zeros(0, np.int32),
        "texture_places": np.zeros((0, 3, 2), np.float32),
        "textures": [],
    }


def pack(rng: Generator) -> "_Mesh":
    """A printed box, with other artwork on each side."""
    box, colours = trimesh.creation.box((1, 1, 1)), palette(rng)
    axes = np.abs(box.face_normals).argmax(1)
    sides = 2 * axes + (box.face_normals.sum(1) > 0)
    places = [
        np.delete(corners, axis, 1) + 0.5 for corners, axis in zip(box.triangles, axes, strict=True)
    ]
    return {
        "label": "a pack",
        "vertices": np.array(box.vertices) * rng.uniform((20, 50, 70), (50, 90, 130)),
        "faces": np.array(box.faces, np.uint32),
        "colours": np.full((12, 3, 3), 255, np.uint8),
        "texture_numbers": sides.astype(np.int32),
        "texture_places": np.array(places, np.float32),
        "textures": [
            (255 * artwork(colours, rng)[..., :3]).clip(0, 255).astype(np.uint8, order="C")
            for _ in range(6)
        ],
    }


def bare(mesh: "_Mesh") -> "_Mesh":
    return mesh | {"colours": mesh["colours"][:0]}


def repainted(mesh: "_Mesh", like: "_Mesh") -> "_Mesh":
    """An assembly in the colours of another mesh."""
    source = like["textures"][0] if like["textures"] else like["colours"]
    colours = source.reshape(-1, 3)[:: max(1, source.size // 3 // 7)]
    _, parts = np.unique(mesh["colours"][:, 0], axis=0, return_inverse=True)
    return mesh | {"colours": np.repeat(colours[parts.ravel() % len(colours), None], 3, 1)}
