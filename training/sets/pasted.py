"""Cluttered scenes of pasted objects under changes of light, pose and camera.

Each function makes one training set of so many scenes, from one side of the split.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np
from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs.suite import Instance, Scene, planar
from coherency_rs.suite.backgrounds import clutter, mosaic
from coherency_rs.suite.render import Camera, Cutout, Placement, render
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter

from training import augmentation, data, objects
from training.augmentation import Bytes, pick, relit
from training.objects import view_of
from training.sets import grounds
from training.sets.group import Group
from training.split import Part

SIZE = (640, 480)
#: No instance is made shorter than this many pixels, unless its view is.
_MIN_LENGTH = 42
#: The variant of each COIL object that is never learned.
_STRANGER = len(objects.VARIANTS) - 1

#: Gives the name and the picture of a random instance.
Chooser: TypeAlias = Callable[[Generator], tuple[str, Cutout]]


def _pose(
    view: Cutout, place: Floats, length: float, tilt: float, rng: Generator, distance: float = 0
) -> Floats:
    lean = planar.lean(tilt, rng.uniform(0, 360), distance or rng.uniform(2, 6) * max(view.size))
    pose = planar.turn(rng.uniform(0, 360), length / max(view.size)) @ lean
    return translation(*place) @ pose @ translation(*np.negative(planar.centre(view.size)))


def _scene(
    choose: Chooser,
    part: Part,
    rng: Generator,
    *,
    harshness: float,
    max_tilt: float,
    max_columns: int = 6,
    drawn_ground: bool = False,
) -> Scene:
    """Objects of one size class on a loose grid, some dimmed, hidden or cut by the border."""
    columns = min(max_columns, int(rng.choice((2, 3, 4, 6), p=(0.1, 0.2, 0.35, 0.35))))
    cell, placements, photos = SIZE[0] / columns, [], grounds.photos(part)
    for x, y in np.ndindex(columns, round(columns * 0.75)):
        name, view = choose(rng)
        place = (np.array((x, y)) + rng.uniform(0.2, 0.8, 2)) * cell
        if x == 0 and rng.random() < 0.3:
            place[0] = rng.uniform(0, 0.2) * cell
        length = max(rng.uniform(0.38, 0.75) * cell, min(_MIN_LENGTH, max(view.size)))
        tilt = max_tilt * rng.random() ** 1.5 * (rng.random() < 0.6)
        view = replace(view, pixels=relit(view.pixels, harshness * rng.random(), rng))
        if rng.random() < 0.15 * harshness:
            view = replace(view, pixels=augmentation.shadowed(view.pixels, rng))
        gain = rng.choice(
            (rng.uniform(0.6, 1.1), rng.uniform(0.2, 0.6), 1.25), p=(0.75, 0.17, 0.08)
        )
        gains = tuple(gain * (1 + rng.uniform(-0.08, 0.08, 3) * (rng.random() < 0.6)))
        hidden = tuple(rng.permutation(4)[: rng.choice(3, p=(0.74, 0.12, 0.14))].tolist())
        pose = _pose(view, place, length, tilt, rng)
        placements.append(Placement(name, view, pose, gains, pick((1, 1, 1, 1.35), rng), hidden))
        if not hidden and rng.random() < 0.2:
            cover = objects.occluder(photos, rng)
            beside = place + rng.uniform(-0.45, 0.45, 2) * length
            placements.append(Placement("", cover, _pose(cover, beside, 0.7 * length, 0, rng)))
    ground = clutter(SIZE, rng) if drawn_ground else grounds.any_ground(SIZE, photos, rng)
    return _shoot(ground, placements, harshness, rng)


def _shoot(ground: Bytes, placements: list[Placement], harshness: float, rng: Generator) -> Scene:
    scene = render("", ground, placements, Camera(), rng)
    pixels = augmentation.camera(harshness, rng).shoot(np.asarray(scene.image), rng)
    if rng.random() < 0.3 * harshness:
        pixels = np.asarray(Image.fromarray(pixels).filter(ImageFilter.UnsharpMask(1.5, 120, 0)))
    return Scene("", pixels, tuple(instance for instance in scene.instances if instance.name))


def _group(learned: Mapping[str, Sequence[Cutout]], scenes: list[Scene]) -> list[Group]:
    return [Group({name: list(map(view_of, views)) for name, views in learned.items()}, scenes)]


def _any_of(things: Mapping[str, Cutout]) -> Chooser:
    return lambda rng: pick(list(things.items()), rng)


@cache
def _coil(number: int, variant: int, azimuth: int) -> Cutout:
    return objects.variant(_turntable(number)[azimuth // 5], variant)


@cache
def _turntable(number: int) -> list[Cutout]:
    return [Cutout.of(view) for view in data.coil_views(number, range(0, 360, 5))]


def _solids(
    part: Part, count: int, rng: Generator, *, step: int, variants: int, harshness: float
) -> list[Group]:
    """So many variants of each COIL object, learned every `step` degrees, among strangers.

    A name's part before "/" is the object that it was made from.
    """

    def choose(rng: Generator) -> tuple[str, Cutout]:
        number = pick(part.coil, rng)
        variant = _STRANGER if rng.random() < 0.2 else int(rng.integers(variants))
        azimuth = 5 * int(rng.integers(72))
        return f"{number}/{variant}", _coil(number, variant, azimuth + 5 * (azimuth % step == 0))

    learned = {
        f"{number}/{variant}": [_coil(number, variant, a) for a in range(0, 360, step)]
        for number in part.coil
        for variant in range(variants)
    }
    tilt = 30 * harshness
    scenes = [_scene(choose, part, rng, harshness=harshness, max_tilt=tilt) for _ in range(count)]
    return _group(learned, scenes)


def close_views(part: Part, count: int, rng: Generator) -> list[Group]:
    """Many solids with a view every 10 degrees, in good light."""
    return _solids(part, count, rng, step=10, variants=3, harshness=0.15)


def distant_views(part: Part, count: int, rng: Generator) -> list[Group]:
    """Solids with a view every 45 degrees, in any light."""
    return _solids(part, count, rng, step=45, variants=2, harshness=1.0)


def renderings(part: Part, count: int, rng: Generator) -> list[Group]:
    """Catalogue pictures every 30 degrees as the views, and large, deformed instances."""

    def choose(rng: Generator) -> tuple[str, Cutout]:
        number, variant = pick(part.coil, rng), int(rng.random() < 0.25)
        view = _coil(number, variant, 5 * int(rng.integers(72)))
        return f"{number}/{variant}", augmentation.sculpted(view, rng.uniform(0.3, 1), rng)

    learned = {
        f"{number}/0": [
            augmentation.as_in_catalogue(_coil(number, 0, azimuth), np.random.default_rng(number))
            for azimuth in range(0, 360, 30)
        ]
        for number in part.coil
    }
    scenes = [
        _scene(choose, part, rng, harshness=1.0, max_tilt=35, max_columns=3) for _ in range(count)
    ]
    return _group(learned, scenes)


def flats(part: Part, count: int, rng: Generator) -> list[Group]:
    """Crops of photographs, pasted alone or seen in their own surroundings."""
    photos = grounds.photos(part)
    half = len(photos) // 2
    # They are mirrored, because the backgrounds hold these very photographs.
    sources = {f"crop{number}": photo[:, ::-1] for number, photo in enumerate(photos[:half])}
    crops = {name: objects.crop(photo, rng) for name, photo in sources.items()}
    learned = {
        name: [augmentation.greyed(view) if rng.random() < 0.15 else view]
        for name, (view, _) in crops.items()
    }

    def choose(rng: Generator) -> tuple[str, Cutout]:
        name, (view, _) = pick(list(crops.items()), rng)
        return name, augmentation.reprinted(view, photos, rng) if rng.random() < 0.3 else view

    def in_place(name: str) -> Scene:
        view, corner = crops[name]
        whole = objects.whole(relit(sources[name], rng.random(), rng))
        own = max(view.size)
        length = np.clip(own * 2 ** rng.uniform(-1.2, 1), min(_MIN_LENGTH, own), 380)
        pose = _pose(view, np.divide(SIZE, 2), length, 55 * rng.random() ** 2, rng, 1500)
        ground = mosaic(photos[half:], SIZE, SIZE, rng)
        scene = _shoot(ground, [Placement("", whole, pose @ translation(*-corner))], 1.5, rng)
        box = planar.bounds(project(pose, view.rim()))
        return replace(scene, instances=(Instance(name, box, False, pose, view.size),))

    scenes = [
        in_place(f"crop{index // 2 % half}")
        if rng.random() < 0.5
        else _scene(choose, part, rng, harshness=0.8, max_tilt=65)
        for index in range(count)
    ]
    return _group(learned, scenes)


def packs(part: Part, count: int, rng: Generator) -> list[Group]:
    """Large, colourful boxes on a shelf, many with another promotion than their view has."""
    photos = grounds.photos(part)
    half = len(photos) // 2
    fronts = {}
    for number, photo in enumerate(photos[: min(half, 16)]):
        front = Image.fromarray(photo[::-1]).resize((300, 420), Image.Resampling.BICUBIC)
        front = ImageEnhance.Color(front).enhance(rng.uniform(1.5, 3))
        for _ in range(3):
            logo = Image.fromarray(objects.graphic(rng).pixels)
            front.paste(logo, rng.integers((170, 290)).tolist())
        fronts[f"pack{number}"] = objects.whole(np.asarray(front))

    def placed(x: int) -> Placement:
        name, view = pick(list(fronts.items()), rng)
        if rng.random() < 0.7:
            view = augmentation.reprinted(view, [other.pixels for other in fronts.values()], rng)
        front = Image.fromarray(view.pixels)
        for _ in range(rng.integers(3)):
            sticker = Image.fromarray(objects.graphic(rng).pixels)
            front.paste(sticker, rng.integers((190, 310)).tolist())
        view = objects.whole(relit(np.asarray(front), rng.random(), rng))
        pose = _pose(view, np.array((x, 240)), rng.uniform(230, 330), 20 * rng.random(), rng)
        return Placement(name, view, pose)

    scenes = [
        _shoot(mosaic(photos[half:], SIZE, SIZE, rng), [placed(160), placed(480)], 0.6, rng)
        for _ in range(count)
    ]
    return _group({name: [view] for name, view in fronts.items()}, scenes)


def shapes(part: Part, count: int, rng: Generator) -> list[Group]:
    """Plain parts, known by their masks or cropped with a little of their background."""
    masks = [_coil(number, 0, 40).mask for number in part.coil[::3]]
    masks += [objects.silhouette(rng) for _ in range(38)]
    parts = {f"part{number}": objects.plain_part(mask, rng) for number, mask in enumerate(masks)}
    scenes = [_scene(_any_of(parts), part, rng, harshness=0.25, max_tilt=15) for _ in range(count)]
    return _group({name: [view] for name, view in list(parts.items())[:-6]}, scenes)


def graphics(part: Part, count: int, rng: Generator) -> list[Group]:
    """Simple printed things, whose parts are easily found in one another and in drawn clutter."""
    cards = {f"card{number}": objects.graphic(rng) for number in range(48)}
    scenes = [
        _scene(_any_of(cards), part, rng, harshness=0.3, max_tilt=30, drawn_ground=drawn)
        for drawn in (rng.random(count) < 0.5).tolist()
    ]
    return _group({name: [view] for name, view in list(cards.items())[:36]}, scenes)
