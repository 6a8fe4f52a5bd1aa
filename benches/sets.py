"""The sets on which accuracy is measured: pasted COIL-100 scenes, photographs and a flat part."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import coherency_rs as co
import numpy as np
from coherency_rs.suite import Camera, Recipe, Scene, synthesize
from coherency_rs.suite.matching import MIN_OVERLAP, Rule
from coherency_rs.suite.synth import Lazy
from PIL import Image

from training import data
from training.data import COIL, Objects
from training.split import FITTED_SETS, SCORED_SETS, SCORING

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
PHOTOGRAPHS = (*SCORED_SETS, *FITTED_SETS)
#: In these sets the truth of an unmasked reference is its whole rectangle.
_WHOLE_RECTANGLES = ("shelves", "industrial-parts", "oxford-affine")
#: The snacks' boxes are loose, and cover only what is visible.
_OVERLAPS = {"snack-shelves": 0.3}
#: The COIL objects that scenes show.
SHOWN = tuple(SCORING.coil)
EIGHT_AZIMUTHS = tuple(range(0, 360, 45))
#: Scenes in the mixed and the empty set.
SCENES = 100
#: Each kind of scene has its own backgrounds; the disturbed ones share the pose set's.
POSE_SEED, MIXED_SEED, EMPTY_SEED, PART_SEED, EIGHT_SEED = range(5)
PART_SIDE = 160


@dataclass(frozen=True)
class Selection:
    """Which COIL objects are learned, and which of them are pasted."""

    learned: tuple[int, ...] = COIL
    shown: tuple[int, ...] = SHOWN


@dataclass(frozen=True, eq=False)
class Set:
    """What to learn, where to look, and how to judge."""

    #: Sets with equal keys learn the same objects, and can share a model.
    key: object
    objects: Callable[[], Objects]
    scenes: Sequence[Scene]
    rule: Rule
    #: The intersection over union that the rule "box" asks for.
    overlap: float = MIN_OVERLAP
    #: Whether a detection of an unmasked reference is judged by the box around its `corners`.
    by_corners: bool = False
    #: Whether detections are judged by `scoring.match_places`, whatever the rule.
    by_place: bool = False
    #: Options of `Model.detect`.
    options: Mapping[str, object] = field(default_factory=dict)


def scored(learned: tuple[int, ...]) -> tuple[int, ...]:
    """Those of the learned objects that the split keeps for scoring, or all if it keeps none."""
    return tuple(number for number in learned if number in SHOWN) or learned


def kept(key: object, make: Callable[[], Sequence[Scene]], indices: Sequence[int]) -> Lazy[Scene]:
    """Some scenes of `make()`, which is not even called if they are all in the cache."""
    scenes = cache(make)
    return Lazy(
        lambda i: data.cached((data.generator_version(), SCORING, key, i), lambda: scenes()[i]),
        indices,
    )


def pose_scenes(
    numbers: Sequence[int] = SHOWN, recipe: Recipe = POSE, seed: int = POSE_SEED
) -> Sequence[Scene]:
    """One scene per object. An object's scene is the same whichever others are asked for."""

    def make() -> Sequence[Scene]:
        views = {
            data.coil_name(number): Lazy(lambda i, n=number: test_views(n)[i], range(36))
            for number in COIL
        }
        return synthesize(views, data.photos(SCORING), recipe, seed=seed)

    return kept(("pose", recipe, seed), make, [number - 1 for number in numbers])


@cache
def test_views(number: int) -> list[co.View]:
    return data.coil_views(number, data.TEST_AZIMUTHS)


def mixed_scenes(
    numbers: Sequence[int] = SHOWN,
    recipe: Recipe = MIXED,
    seed: int = MIXED_SEED,
    count: int = SCENES,
) -> Sequence[Scene]:
    """Scenes of test views of the given objects."""

    def make() -> Sequence[Scene]:
        views = {data.coil_name(number): test_views(number) for number in numbers}
        return synthesize(views, data.photos(SCORING), recipe, scenes=count, seed=seed)

    return kept(("mixed", tuple(numbers), recipe, seed), make, range(count))


def empty_scenes(seed: int = EMPTY_SEED) -> Sequence[Scene]:
    return mixed_scenes((), EMPTY, seed)


def on_coil(selection: Selection, scenes: Sequence[Scene]) -> Set:
    return Set(("coil", selection.learned), partial(data.coil, selection.learned), scenes, "thesis")


def photographs(name: str) -> Set:
    objects, scenes = data.photographs(name)
    overlap = _OVERLAPS.get(name, MIN_OVERLAP)
    return Set(name, lambda: objects, scenes, "box", overlap, name in _WHOLE_RECTANGLES)


def eight_views(selection: Selection) -> Set:
    """A view every 45 degrees. The scenes show only views at least 10 degrees from those."""
    between = [azimuth for azimuth in range(0, 360, 5) if 10 <= azimuth % 45 <= 35]
    count = SCENES // 2

    def make() -> Sequence[Scene]:
        views = data.coil(selection.shown, between)
        return synthesize(views, data.photos(SCORING), MIXED, scenes=count, seed=EIGHT_SEED)

    scenes = kept(("eight views", selection.shown, MIXED), make, range(count))
    objects = partial(data.coil, selection.learned, EIGHT_AZIMUTHS)
    return Set(("eight views", selection.learned), objects, scenes, "thesis")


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
    """Square crops of the first scoring photographs."""
    photos = [Image.open(path).convert("RGB") for path in data.photos(SCORING)[:count]]
    crops = [np.asarray(photo.crop(busiest_crop(photo, PART_SIDE))) for photo in photos]
    return {f"part{number}": [co.View(crop)] for number, crop in enumerate(crops)}


def on_flat_parts(recipe: Recipe, count: int = 25) -> Set:
    """The flat parts, pasted on photographs other than their own."""

    def make() -> Sequence[Scene]:
        backgrounds = data.photos(SCORING)[len(flat_parts()) :]
        return synthesize(flat_parts(), backgrounds, recipe, scenes=count, seed=PART_SEED)

    return Set("flat parts", flat_parts, kept(("parts", recipe), make, range(count)), "thesis")


def _pose(recipe: Recipe, selection: Selection) -> Set:
    return on_coil(selection, pose_scenes(selection.shown, recipe))


SETS: dict[str, Callable[[Selection], Set]] = {
    "pose": partial(_pose, POSE),
    "mixed": lambda selection: on_coil(selection, mixed_scenes(selection.shown)),
    "empty": lambda selection: on_coil(selection, empty_scenes()),
    **{name: partial(_pose, recipe) for name, recipe in DISTURBED.items()},
    "coil-8-views": eight_views,
    **{name: lambda _, name=name: photographs(name) for name in PHOTOGRAPHS},
    "flat-part": lambda _: on_flat_parts(Recipe(count=4, size=(128, 200))),
}
