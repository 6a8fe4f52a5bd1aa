"""The labelled scenes that the judges are fitted to.

They use COIL objects 1 to 20, the first 100 photographs, the even scenes of each set of real
photographs, and shapes drawn here. Everything else is left for measuring.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs.suite import Instance, Scene, planar
from coherency_rs.suite.backgrounds import clutter, mosaic
from coherency_rs.suite.render import Camera, Cutout, Placement, render
from numpy.random import Generator
from PIL import Image, ImageFilter

from benches import sets
from scripts import props
from training import data

SIZE = (640, 480)
TUNING_OBJECTS = range(1, 21)
#: Each COIL object also appears bent and recoloured, as a model of 100 and as strangers to it.
LEARNED_VARIANTS, VARIANTS = 5, 6


@dataclass(frozen=True)
class Lesson:
    """Objects to learn, and scenes of them. A name's part before "/" is what it was made from."""

    name: str
    objects: dict[str, list[Cutout]]
    scenes: Sequence[Scene]
    #: How much its instances and its false hypotheses count.
    weight: float = 1.0


@cache
def _photos() -> list[props.Bytes]:
    return [np.asarray(Image.open(path).convert("RGB")) for path in data.photos()[:100]]


@cache
def _indoors() -> list[props.Bytes]:
    scenes = [scene for name in sets.PHOTOGRAPHS for scene in sets.photographs(name).scenes[::2]]
    pictures = [Image.open(scene.image).convert("RGB") for scene in scenes]
    return [np.asarray(picture.reduce(1 + picture.width // 1000)) for picture in pictures]


def _background(rng: Generator) -> props.Bytes:
    kind = rng.random()
    if kind < 0.06:
        return clutter(SIZE, rng)
    if kind < 0.14:
        return props.relit(np.full((*SIZE[::-1], 3), rng.uniform(20, 240), np.uint8), 1, rng)
    return mosaic(_indoors() if kind < 0.35 else _photos(), SIZE, (320, 240), rng)


def _pose(
    view: Cutout, place: Floats, length: float, tilt: float, rng: Generator, distance: float = 0
) -> Floats:
    lean = planar.lean(tilt, rng.uniform(0, 360), distance or rng.uniform(2, 6) * max(view.size))
    pose = planar.turn(rng.uniform(0, 360), length / max(view.size)) @ lean
    return translation(*place) @ pose @ translation(*np.negative(planar.centre(view.size)))


def _scene(
    choose: Callable[[Generator], tuple[str, Cutout]],
    harshness: float,
    most_tilt: float,
    rng: Generator,
    most_columns: int = 6,
    drawn: bool = False,
) -> Scene:
    """Objects of one size class on a loose grid, some dimmed, hidden or cut by the border."""
    columns = min(most_columns, int(rng.choice((2, 3, 4, 6), p=(0.1, 0.2, 0.35, 0.35))))
    cell, placements = SIZE[0] / columns, []
    for x, y in np.ndindex(columns, round(columns * 0.75)):
        name, view = choose(rng)
        place = (np.array((x, y)) + rng.uniform(0.2, 0.8, 2)) * cell
        if x == 0 and rng.random() < 0.3:
            place[0] = rng.uniform(0, 0.2) * cell
        length = max(rng.uniform(0.38, 0.75) * cell, min(42, max(view.size)))
        tilt = most_tilt * rng.random() ** 1.5 * (rng.random() < 0.6)
        view = replace(view, pixels=props.relit(view.pixels, harshness * rng.random(), rng))
        if rng.random() < 0.15 * harshness:
            view = replace(view, pixels=props.shadowed(view.pixels, rng))
        gain = rng.choice(
            (rng.uniform(0.6, 1.1), rng.uniform(0.2, 0.6), 1.25), p=(0.75, 0.17, 0.08)
        )
        gains = tuple(gain * (1 + rng.uniform(-0.08, 0.08, 3) * (rng.random() < 0.6)))
        hidden = tuple(rng.permutation(4)[: rng.choice(3, p=(0.74, 0.12, 0.14))].tolist())
        pose = _pose(view, place, length, tilt, rng)
        placements.append(Placement(name, view, pose, gains, rng.choice((1, 1, 1, 1.35)), hidden))
        if not hidden and rng.random() < 0.2:
            cover = props.scrap(_photos(), rng)
            beside = place + rng.uniform(-0.45, 0.45, 2) * length
            placements.append(Placement("", cover, _pose(cover, beside, 0.7 * length, 0, rng)))
    return _shoot(clutter(SIZE, rng) if drawn else _background(rng), placements, harshness, rng)


def _shoot(
    background: props.Bytes, placements: list[Placement], harshness: float, rng: Generator
) -> Scene:
    scene = render("", background, placements, Camera(), rng)
    instances = tuple(instance for instance in scene.instances if instance.name)
    pixels = props.camera(harshness, rng).shoot(scene.image, rng)
    if rng.random() < 0.3 * harshness:
        pixels = np.asarray(Image.fromarray(pixels).filter(ImageFilter.UnsharpMask(1.5, 120, 0)))
    return Scene("", pixels, instances)


@cache
def _coil(number: int, variant: int, azimuth: int) -> Cutout:
    return props.variant(Cutout.of(_turntable(number)[azimuth // 5]), variant)


@cache
def _turntable(number: int) -> list[co.View]:
    return data.coil_views(number, range(0, 360, 5))


def solids(step: int, variants: int, harshness: float, count: int, rng: Generator) -> Lesson:
    """COIL objects learned every `step` degrees, among strangers."""

    def choose(rng: Generator) -> tuple[str, Cutout]:
        number, variant = rng.choice(TUNING_OBJECTS), rng.integers(variants + 1)
        azimuth = 5 * int(rng.integers(72))
        azimuth += 5 * (azimuth % step == 0)
        variant = VARIANTS - 1 if variant == variants else variant
        return f"{number}/{variant}", _coil(int(number), int(variant), azimuth)

    objects = {
        f"{number}/{variant}": [_coil(number, variant, a) for a in range(0, 360, step)]
        for number in TUNING_OBJECTS
        for variant in range(variants)
    }
    return Lesson(
        f"solids-{step}",
        objects,
        [_scene(choose, harshness, 30 * harshness, rng) for _ in range(count)],
    )


def renderings(count: int, rng: Generator) -> Lesson:
    """Catalogue pictures every 30 degrees as the views, and large, deformed instances."""

    def choose(rng: Generator) -> tuple[str, Cutout]:
        number, variant = int(rng.choice(TUNING_OBJECTS)), int(rng.random() < 0.25)
        view = _coil(number, variant, 5 * int(rng.integers(72)))
        return f"{number}/{variant}", props.sculpted(view, rng.uniform(0.3, 1), rng)

    objects = {
        f"{number}/0": [
            props.rendered(_coil(number, 0, a), np.random.default_rng(number))
            for a in range(0, 360, 30)
        ]
        for number in TUNING_OBJECTS
    }
    return Lesson(
        "renderings", objects, [_scene(choose, 1.0, 35, rng, 3) for _ in range(count)], 1.5
    )


def flats(count: int, rng: Generator) -> Lesson:
    """Crops of photographs, pasted alone or seen in their own surroundings."""
    # Mirrored, because the backgrounds hold these very photographs.
    sources = [photo[:, ::-1] for photo in _photos()[:50]]
    crops = {f"crop{i}": props.crop(photo, rng) for i, photo in enumerate(sources)}
    grey = {name: rng.random() < 0.15 for name in crops}
    objects = {
        name: [props.greyed(view) if grey[name] else view] for name, (view, _) in crops.items()
    }

    def choose(rng: Generator) -> tuple[str, Cutout]:
        name = f"crop{rng.integers(len(crops))}"
        view = crops[name][0]
        return name, props.reprinted(view, _photos(), rng) if rng.random() < 0.3 else view

    def in_place(index: int) -> Scene:
        name = f"crop{index % len(crops)}"
        (view, corner), photo = crops[name], sources[index % len(crops)]
        whole = Cutout(props.relit(photo, rng.random(), rng), np.ones(photo.shape[:2], np.bool_))
        length = np.clip(max(view.size) * 2 ** rng.uniform(-1.2, 1), min(42, max(view.size)), 380)
        pose = _pose(view, np.divide(SIZE, 2), length, 55 * rng.random() ** 2, rng, 1500)
        ground = mosaic(_photos()[50:], SIZE, SIZE, rng)
        scene = _shoot(ground, [Placement("", whole, pose @ translation(*-corner))], 1.5, rng)
        box = planar.bounds(project(pose, view.rim()))
        return replace(scene, instances=(Instance(name, box, False, pose, view.size),))

    pasted = [_scene(choose, 0.8, 65, rng) for _ in range(count)]
    return Lesson("flats", objects, pasted + [in_place(index) for index in range(count)])


def shapes(count: int, rng: Generator) -> Lesson:
    """Plain parts, known by their masks or cropped with a little of their background."""
    silhouettes = [_coil(number, 0, 40).mask for number in TUNING_OBJECTS[::2]]
    masks = silhouettes + [props.silhouette(rng) for _ in range(38)]
    parts = {f"part{i}": props.part(mask, rng) for i, mask in enumerate(masks)}

    def choose(rng: Generator) -> tuple[str, Cutout]:
        name = f"part{rng.integers(len(parts))}"
        return name, parts[name]

    objects = {name: [view] for name, view in list(parts.items())[:42]}
    return Lesson("shapes", objects, [_scene(choose, 0.25, 15, rng) for _ in range(count)], 0.7)


def graphics(count: int, rng: Generator) -> Lesson:
    """Simple printed things, whose parts are easily found in one another and in drawn clutter."""
    cards = {f"card{i}": props.graphic(rng) for i in range(48)}

    def choose(rng: Generator) -> tuple[str, Cutout]:
        name = f"card{rng.integers(len(cards))}"
        return name, cards[name]

    objects = {name: [view] for name, view in list(cards.items())[:36]}
    scenes = [_scene(choose, 0.3, 30, rng, drawn=index % 2 == 0) for index in range(count)]
    return Lesson("graphics", objects, scenes)


def real(name: str, copies: int, rng: Generator) -> Lesson:
    """The even scenes of a set, as they are and through other cameras."""
    chosen, scenes = sets.photographs(name), []
    for scene in chosen.scenes[::2]:
        picture = Image.open(scene.image).convert("RGB")
        shortest = min(
            max(np.subtract(i.bbox[2:], i.bbox[:2])) for i in scene.instances if not i.crowd
        )
        most = min(1, 2100 / max(picture.size))
        for copy in range(copies):
            factor = most * min(1, 55 / shortest / most) ** rng.random() ** 0.5 if copy else 1
            size = np.floor(np.multiply(picture.size, factor)).astype(int)
            small = np.asarray(
                picture.resize(
                    size.tolist(),
                    Image.Resampling.LANCZOS,
                    (0, 0, *np.minimum(size / factor, picture.size)),
                )
            )
            if copy:
                small = props.camera(0.3, rng).shoot(props.relit(small, 0.3, rng), rng)
            boxes = [(np.add(i.bbox, 0.5) * factor - 0.5).tolist() for i in scene.instances]
            instances = (
                Instance(i.name, tuple(box), i.crowd)
                for i, box in zip(scene.instances, boxes, strict=True)
            )
            scenes.append(Scene(scene.name, small, tuple(instances)))
    objects = {key: [Cutout.of(view) for view in views] for key, views in chosen.objects().items()}
    # A set with few instances counts as much as a crowded one.
    return Lesson(
        name,
        objects,
        scenes,
        min(3, 6 * len(scenes) / sum(len(scene.instances) for scene in scenes)),
    )


def lessons() -> Iterator[Lesson]:
    """Each is drawn once, and then read from the benchmarks' cache."""
    makers = [
        partial(solids, 10, LEARNED_VARIANTS, 0.15, 220),
        partial(solids, 45, 2, 1.0, 160),
        partial(flats, 100),
        partial(shapes, 130),
        *(partial(real, name, 6) for name in sets.PHOTOGRAPHS),
        partial(renderings, 170),
        partial(graphics, 140),
    ]
    source = Path(__file__).read_bytes() + Path(props.__file__).read_bytes()
    for seed, make in enumerate(makers):
        yield data.cached((source, seed), partial(make, np.random.default_rng((77, seed))))
