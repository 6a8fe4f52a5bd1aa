"""Objects to train on, as dense clouds of coloured points.

Invented toys, tools, bottles, boxes, bags, cards and boards come in pairs of look-alikes. The
scanned YCB objects join them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.spatial.transform import Rotation

from training import data
from training.network.artwork import ARTWORK_SIDE, Floats, artwork, colour, photo_patch

#: Points per unit of length. Objects are about two units long, and are drawn on about 80 pixels.
_DENSITY = 46
#: The renderer keeps a point's number in 16 bits.
MAX_POINTS = 2**16 - 1
#: Look-alikes of one shape differ by at least this in the mean colour of their points.
MIN_DIFFERENCE = 0.07


@dataclass(frozen=True)
class Solid:
    """Points within the unit ball: x runs to the right, y down, and z away from the front view."""

    #: (n, 10): place, outward normal, colour and opacity.
    points: Floats
    #: How far from its front, in degrees, it may be seen.
    max_tilt: float = 180
    #: How much it crumples between two pictures, from 0 to 1.
    softness: float = 0
    #: How far its folds mirror their surroundings, from 0 to 1.
    foil: float = 0


_Maker: TypeAlias = Callable[[Generator, Generator, Floats], Solid]


def _evenly(curve: Floats) -> Floats:
    """A polyline, resampled at the density of the points."""
    along = np.concatenate(([0], np.hypot(*np.diff(curve, axis=0).T).cumsum()))
    at = np.linspace(0, along[-1], max(int(along[-1] * _DENSITY), 6))
    return np.column_stack([np.interp(at, along, axis) for axis in curve.T])


def _lathe(
    radii: Floats, size: Floats, squareness: float, skin: Floats, bag: bool = False
) -> Floats:
    """A closed surface around the y axis, with `radii` from top to bottom, and half-axes `size`.

    Its section is a superellipse. `skin` is a colour, or a picture for both its front and back.
    """
    turns = np.linspace(-np.pi, np.pi, 97)
    circle = np.column_stack((np.cos(turns), np.sin(turns)))
    ring = _evenly(np.sign(circle) * np.abs(circle) ** (1 - squareness) * size[[0, 2]])
    heights, cap = np.linspace(-size[1], size[1], len(radii)), size[2] if bag else size[::2].max()
    side = np.column_stack((radii * cap, heights))
    radius, y = _evenly(np.vstack(([1e-3, -size[1]], side, [1e-3, size[1]]))).T[..., None]
    radius = radius / cap
    x = ring[:, 0] * (1 - 0.08 * radius if bag else radius)
    places = np.stack(np.broadcast_arrays(x, y, ring[:, 1] * radius), -1).astype(np.float32)
    normals = np.cross(np.gradient(places, axis=0), np.gradient(places, axis=1))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-12
    if skin.ndim == 3:
        columns = (np.linspace(0, 2, len(ring)) % 1 * (ARTWORK_SIDE - 1)).astype(int)
        skin = skin[((y / size[1] + 1) / 2 * (ARTWORK_SIDE - 1)).astype(int), columns]
    colours, opaque = np.broadcast_to(skin, places.shape), np.ones_like(places[..., :1])
    return np.concatenate((places, normals, colours, opaque), -1, dtype=np.float32).reshape(-1, 10)


def _lump(size: Floats, squareness: float, skin: Floats) -> Floats:
    """Anything from an ellipsoid to a box."""
    power = 2 / (1 - squareness)
    radii = (1 - np.abs(np.linspace(-0.99, 0.99, 24)) ** power) ** (1 / power)
    return _lathe(radii, size, squareness, skin)


def _moved(points: Floats, rotation: Floats, shift: Floats) -> Floats:
    points[:, :3] = points[:, :3] @ rotation.T + shift
    points[:, 3:6] = points[:, 3:6] @ rotation.T
    return points


def _toy(form: Generator, ink: Generator, colours: Floats) -> Solid:
    """Lumps that grow out of each other, perhaps symmetrically, and perhaps all of one colour."""
    plain, blocky, mirrored = form.random(3) < (0.25, 0.35, 0.5)
    grainy = form.random() ** 2
    printed, parts, anchors = artwork(colours, ink), [], [np.zeros(3)]
    for number in range(form.integers(4, 12)):
        size = 0.5 * 0.86**number * np.exp(form.normal(0, 0.35, 3)).clip(0.4, 1.6)
        pick = int(ink.integers(-2, len(colours) + 1))
        skin = printed if pick == len(colours) else colours[max(pick, 0)]
        if pick == 1:
            skin = 0.5 * skin + 0.5 * np.ascontiguousarray(photo_patch(ARTWORK_SIDE, ink))
        if ink.random() < grainy:
            skin = skin * (0.45 + photo_patch(ARTWORK_SIDE, ink)[..., 1:2])
        lump = _lump(
            size, 0.85 if blocky else form.random() ** 3 * 0.8, colours[0] if plain else skin
        )
        turn = Rotation.from_rotvec(form.normal(0, 0.15 if blocky else 0.7, 3)).as_matrix()
        parts.append(_moved(lump, turn, anchors[-1]))
        if mirrored and number > 1:
            parts.append(lump * np.array([-1, 1, 1, -1, 1, 1, 1, 1, 1, 1], np.float32))
        host = parts[int(form.random() * len(parts))]
        anchors.append(1.15 * host[int(form.random() * len(host)), :3])
    return Solid(np.vstack(parts))


def _turned(form: Generator, ink: Generator, colours: Floats) -> Solid:
    """A plain part from a lathe, with rings and waists."""
    knots = form.uniform(0.25, 1, (form.integers(4, 12), 1))
    radii = cv2.resize(knots, (1, 48), interpolation=cv2.INTER_CUBIC)[:, 0].clip(0.1, 1)
    radius = form.uniform(0.3, 0.8)
    return Solid(_lathe(radii, np.array((radius, 1, radius)), 0, colours[0]))


def _bottle(form: Generator, ink: Generator, colours: Floats) -> Solid:
    """A can, or a bottle with a cap and a label, which may be clear."""
    radius, is_can = form.uniform(0.24, 0.6), form.random() < 0.35
    neck, shoulder = form.uniform(0.25, 0.6), form.uniform(0.2, 0.5)
    profile = np.interp(
        np.linspace(0, 1, 32),
        (0, 0.1, shoulder, 0.7, 0.95, 1),
        (0.9, 1, 1, 1, 1, 0.9) if is_can else (neck, neck, 1, form.uniform(0.85, 1), 1, 0.85),
    )
    size = np.array((radius, 1, radius * form.choice((1, 1, 0.6))))
    skin, (top, bottom) = artwork(colours, ink), (form.uniform(-0.4, 0.1), form.uniform(0.4, 0.95))
    if is_can:
        points = _lathe(profile, size, 0, skin)
        points[np.abs(points[:, 1]) > 0.95, 6:9] = form.uniform(0.4, 0.8)
        return Solid(points)
    first, last = (int((edge + 1) / 2 * ARTWORK_SIDE) for edge in (top, bottom))
    whole = np.broadcast_to(colours[ink.integers(3)], skin.shape).copy()
    whole[first:last] = cv2.resize(skin, (ARTWORK_SIDE, last - first), None, 0, 0, cv2.INTER_AREA)
    whole[:8] = colours[ink.integers(len(colours))]
    points = _lathe(profile, size, 0, whole)
    if form.random() < 0.45:
        y = points[:, 1]
        points[(y > -0.83) & ((y < top) | (y > bottom)), 9] = form.uniform(0.15, 0.6)
    return Solid(points)


def _box(form: Generator, ink: Generator, colours: Floats) -> Solid:
    size = np.array((form.uniform(0.4, 0.9), 0.9, form.uniform(0.12, 0.5)))
    return Solid(_lathe(np.ones(2), size, 0.92, artwork(colours, ink)), 100)


def _bag(form: Generator, ink: Generator, colours: Floats) -> Solid:
    size = np.array((form.uniform(0.35, 0.9), 0.95, form.uniform(0.12, 0.3)))
    radii = 1.02 - np.abs(np.linspace(-1, 1, 24)) ** 2.5
    points = _lathe(radii, size, 0, artwork(colours, ink), bag=True)
    return Solid(points, 60, form.uniform(0.4, 1.2), form.random() ** 3)


def _sweet(form: Generator, ink: Generator, colours: Floats) -> Solid:
    """A small pack in a wrapper that is twisted or sealed at both ends."""
    body, neck = form.uniform(0.4, 0.75), form.uniform(0.15, 0.8)
    along = np.abs(np.linspace(-1, 1, 40))
    radii = np.interp(along, (0, 0.8 * body, body + 0.08, 1), (1, 0.9, neck, form.uniform(0.5, 1)))
    size = np.array((form.uniform(0.22, 0.5), 1, form.uniform(0.15, 0.3)))
    points = _lathe(radii, size, 0.4 * form.random(), artwork(colours, ink))
    return Solid(points, 180, form.uniform(0.3, 1), form.random() ** 2)


def _sheet(size: Floats, skin: Floats) -> Floats:
    columns, rows = (2.4 * _DENSITY * size).astype(int)
    points = np.zeros((rows, columns, 10), np.float32)
    points[..., 0] = np.linspace(-size[0], size[0], columns)
    points[..., 1] = np.linspace(-size[1], size[1], rows)[:, None]
    points[..., 5], points[..., 9] = -1, 1
    points[..., 6:9] = cv2.resize(skin, (columns, rows))
    return points.reshape(-1, 10)


def _card(form: Generator, ink: Generator, colours: Floats) -> Solid:
    skin = artwork(colours, ink) if form.random() < 0.6 else photo_patch(ARTWORK_SIDE, ink)
    size = form.permutation((0.8, form.uniform(0.35, 0.8)))
    return Solid(_sheet(size, np.ascontiguousarray(skin)), 60, 0.5 * form.random() ** 3)


def _board(form: Generator, ink: Generator, colours: Floats) -> Solid:
    """A printed plate with blocks on it."""
    size = np.array((0.85, form.uniform(0.3, 0.7)))
    parts = [_sheet(size, artwork(colours, ink))]
    for _ in range(form.integers(3, 10)):
        block, skin = form.uniform(0.04, 0.2, 3), colours[ink.integers(1, len(colours))]
        place = np.append(form.uniform(-0.9, 0.9, 2) * size, -block[2] / 2)
        parts.append(_moved(_lump(block, 0.9, skin), np.eye(3), place))
    return Solid(np.vstack(parts), 70)


_MAKERS: tuple[_Maker, ...] = (_toy, _turned, _bottle, _box, _bag, _sweet, _card, _board)
_SHARES = (0.3, 0.08, 0.2, 0.07, 0.18, 0.05, 0.06, 0.06)


def _fitted(solid: Solid) -> Solid:
    points = solid.points[:MAX_POINTS]
    places = points[:, :3]
    places -= (places[::7].max(0) + places[::7].min(0)) / 2
    places /= np.sqrt(np.einsum("ij,ij->i", places, places).max())
    return replace(solid, points=points)


def invented_pair(colours: Floats, rng: Generator) -> tuple[Solid, Solid]:
    """Two objects of one kind, which differ in their colours, their print, or their form too."""
    maker = _MAKERS[rng.choice(len(_MAKERS), p=_SHARES)]

    def make(form: int, ink: int, colours: Floats) -> Solid:
        return _fitted(maker(np.random.default_rng(form), np.random.default_rng(ink), colours))

    form, ink, other_form, other_ink = rng.integers(2**32, size=4).tolist()
    first, kind = make(form, ink, colours), rng.random()
    if kind < 0.5:
        flavoured = colours.copy()
        for changed in {0, int(rng.integers(len(colours)))}:
            flavoured[changed] = colour(rng)
        second = make(form, ink, flavoured) if kind < 0.3 else make(form, other_ink, colours)
        if np.abs(first.points[::9, 6:9] - second.points[::9, 6:9]).mean() > MIN_DIFFERENCE:
            return first, second
    other = make(other_form, other_ink, colours)
    if kind > 0.8:
        # Two of one series have the same base, and another top.
        cut = rng.uniform(-0.3, 0.1)
        halves = first.points[first.points[:, 1] > cut], other.points[other.points[:, 1] <= cut]
        return first, _fitted(replace(first, points=np.vstack(halves)))
    return first, other


@cache
def scan(name: str) -> Solid:
    """One of `FITTED_SCANS`, upright."""
    import trimesh

    folder = data.folder("ycb-meshes")
    mesh = trimesh.load_mesh(folder / f"{name}.obj")
    places, faces = trimesh.sample.sample_surface(mesh, 45_000, seed=0)[:2]
    weights = trimesh.triangles.points_to_barycentric(mesh.triangles[faces], places)
    assert isinstance(mesh.visual, trimesh.visual.TextureVisuals)
    u, v = np.einsum("nk,nkc->cn", weights, mesh.visual.uv[mesh.faces[faces]])
    texture = np.asarray(Image.open(folder / f"{name}.jpg").convert("RGB").resize((384, 384)))
    colours = texture[((1 - v) * 383.99).astype(int), (u * 383.99).astype(int)] / 255
    points = np.column_stack((places, mesh.face_normals[faces], colours, np.ones(len(u))))
    upright = Rotation.from_euler("x", 90, degrees=True).as_matrix()
    return _fitted(Solid(_moved(points.astype(np.float32), upright, np.zeros(3))))
