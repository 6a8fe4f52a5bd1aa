"""Scenes of invented goods as people photograph them: from new sides, crumpled, among twins.

Each model knows a few objects, from one catalogue picture or from a handful of views.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from coherency_rs._base.geometry import translation
from coherency_rs.suite import Scene, planar
from coherency_rs.suite.render import Camera, Cutout, Placement, render
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from training import augmentation
from training.network import artwork, solids
from training.network.render import SIDE, draw
from training.objects import view_of
from training.sets import grounds
from training.sets.group import Group
from training.split import Part

SIZE = (512, 384)
_SCENES_PER_MODEL = 6
#: What may be seen from further aside than this, in degrees, gets several views.
_SOLID_TILT = 65


def _picture(solid: solids.Solid, tilt: float, harshness: float, rng: Generator) -> Cutout:
    """From up to `tilt` degrees to the side, and a little above."""
    tilt = min(tilt, 0.75 * solid.max_tilt)
    angles = rng.uniform(-tilt, tilt), rng.uniform(-0.15, 0.4) * min(tilt, 100)
    rotation = Rotation.from_euler("yx", angles, degrees=True).as_matrix()
    sprite = draw(solid, rotation, rng.random() ** 1.5, harshness, rng)
    colours = sprite.colours[..., :3] + 0.5 * (1 - sprite.colours[..., 3:])
    pixels = 255 * colours + rng.normal(0, 1.5, colours.shape)
    return Cutout(pixels.clip(0, 255).astype(np.uint8), sprite.places[..., 3] > 0)


def _views(solid: solids.Solid, rng: Generator) -> list[Cutout]:
    if solid.max_tilt < _SOLID_TILT or rng.random() < 0.15:
        return [_picture(solid, 5, 0.2, rng)]
    return [_picture(solid, 180, 0.8, rng) for _ in range(rng.integers(5, 11))]


def _layout(on_shelves: bool, rng: Generator) -> Iterator[tuple[float, float, float, float]]:
    """The place, angle and zoom of each instance."""
    if on_shelves:
        pitch = rng.uniform(55, 70)
        for row, column in np.ndindex(4, int(SIZE[0] / pitch) + 1):
            yield (column + rng.normal(0.3, 0.1)) * pitch, 50 + 95 * row, rng.normal(0, 7), 1
        return
    for cell in rng.permutation(12)[: rng.integers(2, 8)]:
        x, y = (np.array((cell % 4, cell // 4)) + rng.uniform(0.2, 0.8, 2)) * SIZE[0] / 4
        yield x, y, rng.normal(0, rng.choice((10, 120))), rng.uniform(0.85, 1.6)


def _scene(
    goods: dict[str, solids.Solid], learned: dict[str, list[Cutout]], part: Part, rng: Generator
) -> Scene:
    on_shelves, names, placements = rng.random() < 0.25, list(goods), []
    name = names[rng.integers(len(names))]
    for x, y, angle, zoom in _layout(on_shelves, rng):
        if not on_shelves or rng.random() < 0.4:
            name = names[rng.integers(len(names))]
        tilt = 180 if len(learned.get(name, ())) > 1 else 40
        view = _picture(goods[name], tilt, rng.uniform(0.5, 1), rng)
        view = replace(view, pixels=augmentation.relit(view.pixels, 0.7 * rng.random(), rng))
        pose = translation(x, y) @ planar.turn(angle, zoom) @ translation(-SIDE / 2, -SIDE / 2)
        placements.append(Placement(name, view, pose))
    ground = grounds.any_ground(SIZE, grounds.photos(part), rng)
    scene = render("", ground, placements, Camera(), rng)
    pixels = np.array(scene.image)
    if on_shelves:
        rails = (np.arange(SIZE[1]) - rng.uniform(60, 80)) % 95 < rng.uniform(4, 18)
        pixels[rails] = rng.uniform(60, 220)
    if rng.random() < 0.3:
        pixels = ndimage.uniform_filter1d(pixels, int(rng.integers(2, 7)), int(rng.integers(2)))
    pixels = augmentation.camera(0.5, rng).shoot(augmentation.relit(pixels, 0.5, rng), rng)
    return Scene("", pixels, tuple(replace(each, transform=None) for each in scene.instances))


def goods(part: Part, count: int, rng: Generator) -> list[Group]:
    """Half of the look-alikes are learned too, and the others are strangers."""
    groups = []
    for _ in range(max(count // _SCENES_PER_MODEL, 1)):
        pairs = [solids.invented_pair(artwork.palette(rng), rng) for _ in range(rng.integers(2, 8))]
        things = {f"{at}{side}": pair[side] for at, pair in enumerate(pairs) for side in (0, 1)}
        known = [name for name in things if name.endswith("0") or rng.random() < 0.5]
        learned = {name: _views(things[name], rng) for name in known}
        scenes = [_scene(things, learned, part, rng) for _ in range(_SCENES_PER_MODEL)]
        objects = {name: list(map(view_of, views)) for name, views in learned.items()}
        groups.append(Group(objects, scenes))
    return groups
