"""The sets on which accuracy is measured: pasted COIL-100 scenes, photographs and a flat part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import coherency_rs as co
import numpy as np
from coherency_rs.suite import Camera, Recipe, Scene, read_scenes, synthesize
from coherency_rs.suite.matching import Rule
from coherency_rs.suite.synth import Lazy
from PIL import Image

from benches import data
from benches.data import COIL, Objects

#: Parks's OOP+IP: an object's 36 test views, each turned 10 degrees more than the last.
POSE = Recipe(layout="turntable", count=36, size=(56, 56), angle=(0, 0), turn=10)
MIXED = Recipe(
    count=12,
    size=(56, 112),
    contrast=(0.6, 1.05),
    tint=0.08,
    hidden=0.25,
    hidden_share=1 / 3,
    camera=Camera(noise=0.01),
)
EMPTY = Recipe(count=0)
DISTURBED = {
    "contrast-0.25": replace(POSE, contrast=(0.25, 0.25)),
    "contrast-1.25": replace(POSE, contrast=(1.25, 1.25)),
    "spotlight-1.35": replace(POSE, spotlight=1.35),
    "hidden-25": replace(POSE, hidden=0.25),
    "hidden-50": replace(POSE, hidden=0.5),
    "noise-0.04": replace(POSE, camera=Camera(noise=0.04)),
}
PHOTOGRAPHS = ("shelves", "industrial-parts", "ycb-padova", "oxford-affine")
#: Scenes in the mixed and the empty set.
SCENES = 100
#: Each kind of scene has its own backgrounds; the disturbed ones share the pose set's.
POSE_SEED, MIXED_SEED, EMPTY_SEED, PART_SEED = range(4)
PART_SIDE = 160


@dataclass(frozen=True)
class Selection:
    """Which COIL objects are learned, and which of them are pasted."""

    learned: tuple[int, ...] = COIL
    shown: tuple[int, ...] = COIL


@dataclass(frozen=True, eq=False)
class Set:
    """What to learn, where to look, and how to judge."""

    #: Sets with equal keys learn the same objects, and can share a model.
    key: object
    objects: Callable[[], Objects]
    scenes: Sequence[Scene]
    rule: Rule


def kept(key: object, make: Callable[[], Sequence[Scene]], indices: Sequence[int]) -> Lazy[Scene]:
    """Some scenes of `make()`, which is not even called if they are all in the cache."""
    scenes = cache(make)
    return Lazy(
        lambda i: data.cached((data.generator_version(), key, i), lambda: scenes()[i]), indices
    )


def pose_scenes(
    numbers: Sequence[int] = COIL, recipe: Recipe = POSE, seed: int = POSE_SEED
) -> Sequence[Scene]:
    """One scene per object. An object's scene is the same whichever others are asked for."""

    def make() -> Sequence[Scene]:
        views = {
            data.coil_name(number): Lazy(lambda i, n=number: test_views(n)[i], range(36))
            for number in COIL
        }
        return synthesize(views, data.photos(), recipe, seed=seed)

    return kept(("pose", recipe, seed), make, [number - 1 for number in numbers])


@cache
def test_views(number: int) -> list[co.View]:
    return data.coil_views(number, data.TEST_AZIMUTHS)


def mixed_scenes(
    numbers: Sequence[int] = COIL,
    recipe: Recipe = MIXED,
    seed: int = MIXED_SEED,
    count: int = SCENES,
) -> Sequence[Scene]:
    """Scenes of test views of the given objects."""

    def make() -> Sequence[Scene]:
        views = {data.coil_name(number): test_views(number) for number in numbers}
        return synthesize(views, data.photos(), recipe, scenes=count, seed=seed)

    return kept(("mixed", tuple(numbers), recipe, seed), make, range(count))


def empty_scenes(seed: int = EMPTY_SEED) -> Sequence[Scene]:
    return mixed_scenes((), EMPTY, seed)


def on_coil(selection: Selection, scenes: Sequence[Scene]) -> Set:
    return Set(("coil", selection.learned), partial(data.coil, selection.learned), scenes, "thesis")


def photographs(name: str) -> Set:
    folder = data.folder(name)
    return Set(name, partial(co.read_folder, folder / "objects"), read_scenes(folder), "box")


def busiest_crop(photo: Image.Image, side: int) -> tuple[int, int, int, int]:
    """The square, of those on a grid of half its side, with the most gradient."""
    down, across = np.gradient(np.asarray(photo.convert("L").reduce(2), np.float32))
    energy = np.hypot(down, across)
    x, y = max(
        (
            (x, y)
            for y in range(0, photo.height - side + 1, side // 2)
            for x in range(0, photo.width - side + 1, side // 2)
        ),
        key=lambda at: energy[at[1] // 2 :, at[0] // 2 :][: side // 2, : side // 2].sum(),
    )
    return x, y, x + side, y + side


@cache
def flat_parts(count: int = 10) -> Objects:
    """Square crops of the first photographs."""
    photos = [Image.open(path).convert("RGB") for path in data.photos()[:count]]
    crops = [np.asarray(photo.crop(busiest_crop(photo, PART_SIDE))) for photo in photos]
    return {f"part{number}": [co.View(crop)] for number, crop in enumerate(crops)}


def on_flat_parts(recipe: Recipe, count: int = 25) -> Set:
    """The flat parts, pasted on photographs other than their own."""

    def make() -> Sequence[Scene]:
        backgrounds = data.photos()[len(flat_parts()) :]
        return synthesize(flat_parts(), backgrounds, recipe, scenes=count, seed=PART_SEED)

    return Set("flat parts", flat_parts, kept(("parts", recipe), make, range(count)), "thesis")


def _pose(recipe: Recipe, selection: Selection) -> Set:
    return on_coil(selection, pose_scenes(selection.shown, recipe))


SETS: dict[str, Callable[[Selection], Set]] = {
    "pose": partial(_pose, POSE),
    "mixed": lambda selection: on_coil(selection, mixed_scenes(selection.shown)),
    "empty": lambda selection: on_coil(selection, empty_scenes()),
    **{name: partial(_pose, recipe) for name, recipe in DISTURBED.items()},
    **{name: lambda _, name=name: photographs(name) for name in PHOTOGRAPHS},
    "flat-part": lambda _: on_flat_parts(Recipe(count=4, size=(128, 200))),
}
