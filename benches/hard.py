"""Harder sets, unlike those that the classifiers were fitted to. They have no targets."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import project, translation
from coherency_rs.suite import Camera, Instance, Recipe, Scene, planar
from coherency_rs.suite.backgrounds import mosaic
from coherency_rs.suite.render import Cutout, Placement, render
from coherency_rs.suite.synth import Lazy
from PIL import Image

from benches import sets
from benches.sets import MIXED, Selection, Set
from training import data
from training.data import Objects
from training.split import SCORING

SEED = 100
SCENES = 30
SIZE = (640, 480)
#: The longer side of a cereal box on a distant shelf.
DISTANT_LENGTH = 50
#: Photographs that are seen again as outdoor scenes, and the side of the crop learned from each.
OUTDOOR_PHOTOS, OUTDOOR_SIDE = slice(20), 128
#: COIL objects that a model of one object holds in turn: textured, plain, thin and round.
LONERS = (44, 46, 47, 51, 82)


def _kept(key: object, make: Callable[[], Sequence[Scene]], indices: range) -> Sequence[Scene]:
    """Scenes that code in this file draws, cached until that code changes."""
    return sets.kept((key, data.code_version(sys.modules[__name__])), make, indices)


def _mixed(selection: Selection, recipe: Recipe = MIXED) -> Sequence[Scene]:
    return sets.mixed_scenes(selection.shown, recipe, SEED, SCENES)


def strangers(selection: Selection) -> Set:
    """Every other object is learned, and the scenes hold only the rest."""
    known = selection.learned[::2]
    others = tuple(number for number in selection.shown if number not in known)
    pasted = _mixed(Selection(known, others))
    scenes = Lazy(lambda index: replace(pasted[index], instances=()), range(len(pasted)))
    return sets.on_coil(Selection(known), scenes)


def lone_object(number: int, _: Selection) -> Set:
    return sets.on_coil(Selection((number,)), sets.empty_scenes(SEED)[:SCENES])


def grey_views(selection: Selection) -> Set:
    def objects() -> Objects:
        return {
            name: [replace(v, image=Image.fromarray(v.image).convert("L")) for v in views]
            for name, views in data.coil(selection.learned).items()
        }

    return Set(("grey", selection.learned), objects, _mixed(selection), "thesis")


def grey_scenes(selection: Selection) -> Set:
    recipe = replace(MIXED, camera=replace(MIXED.camera, grey=True))
    return sets.on_coil(selection, _mixed(selection, recipe))


def touching(selection: Selection) -> Set:
    """300 copies of one view, box to box, for each of ten objects."""
    recipe = replace(MIXED, width=1600, height=1200, layout="packed", count=300, size=(60, 60))
    recipe = replace(recipe, hidden=0)
    shown = selection.shown[:: max(1, len(selection.shown) // 10)]
    return sets.on_coil(selection, sets.mixed_scenes(shown, recipe, SEED, len(shown)))


def small_on_large(selection: Selection) -> Set:
    """Four objects 220 pixels long, each with one of 64 in front of it."""

    def draw(index: int) -> Scene:
        rng = np.random.default_rng((SEED, index))
        photos = Lazy(
            lambda i: np.asarray(Image.open(data.photos(SCORING)[i])),
            range(len(data.photos(SCORING))),
        )
        placements = []
        for slot, number in enumerate(np.resize(rng.permutation(selection.shown), 8).tolist()):
            size, stray = (220, 0) if slot < 4 else (64, 30)
            view = Cutout.of(sets.test_views(number)[rng.integers(len(data.TEST_AZIMUTHS))])
            place = np.multiply((slot % 2 + 0.5, slot // 2 % 2 + 0.5), SIZE) / 2
            pose = _posed(
                view, place + rng.uniform(-stray, stray, 2), rng.uniform(0, 360), size / 128
            )
            placements.append(Placement(data.coil_name(number), view, pose))
        background = mosaic(photos, SIZE, MIXED.tile, rng)
        return render(f"{index:05d}", background, placements, MIXED.camera, rng)

    key = ("small on large", selection.shown)
    return sets.on_coil(selection, _kept(key, lambda: Lazy(draw, range(SCENES)), range(SCENES)))


def _posed(view: Cutout, place: Sequence[float], angle: float, scale: float) -> np.ndarray:
    centred = translation(*np.negative(planar.centre(view.size)))
    return translation(*place) @ planar.turn(angle, scale) @ centred


def distant_shelves(_: Selection) -> Set:
    """Each shelf scene shrunk until its median box is 50 pixels long, with noise and JPEG."""
    near = sets.photographs("shelves")

    def shrink(index: int) -> Scene:
        scene = near.scenes[index]
        boxes = np.array([instance.bbox for instance in scene.instances if not instance.crowd])
        factor = DISTANT_LENGTH / np.median((boxes[:, 2:] - boxes[:, :2]).max(1))
        picture = Image.open(scene.image)
        size = np.floor(np.multiply(picture.size, factor)).astype(int)
        small = picture.resize(size.tolist(), Image.Resampling.BOX, (0, 0, *(size / factor)))
        instances = tuple(
            replace(instance, bbox=tuple((np.add(instance.bbox, 0.5) * factor - 0.5).tolist()))
            for instance in scene.instances
        )
        camera, rng = Camera(noise=0.01, jpeg=85), np.random.default_rng((SEED, index))
        return Scene(scene.name, camera.shoot(np.asarray(small), rng), instances)

    return replace(near, scenes=Lazy(shrink, range(len(near.scenes))))


@cache
def _outdoors() -> list[tuple[Image.Image, tuple[int, int, int, int]]]:
    photos = [Image.open(path).convert("RGB") for path in data.photos(SCORING)[OUTDOOR_PHOTOS]]
    return [(photo, sets.busiest_crop(photo, OUTDOOR_SIDE)) for photo in photos]


def outdoors(zoom: tuple[float, float], camera: Camera, _: Selection) -> Set:
    """A crop of each photograph is learned; the scene is that photograph, turned and degraded."""

    def objects() -> Objects:
        crops = [np.asarray(photo.crop(box)) for photo, box in _outdoors()]
        return {f"crop{number}": [co.View(crop)] for number, crop in enumerate(crops)}

    def draw(index: int) -> Scene:
        rng = np.random.default_rng((SEED, index))
        photo, box = _outdoors()[index]
        whole, crop = (Cutout.of(co.View(picture)) for picture in (photo, photo.crop(box)))
        place = np.divide(SIZE, 2) + rng.uniform(-30, 30, 2)
        pose = _posed(crop, place, rng.uniform(-45, 45), rng.uniform(*zoom))
        placement = Placement("", whole, pose @ translation(-box[0], -box[1]))
        other = np.asarray(Image.open(data.photos(SCORING)[-1 - index]))
        scene = render(f"{index:05d}", mosaic([other], SIZE, SIZE, rng), [placement], camera, rng)
        bounds = planar.bounds(project(pose, crop.rim()))
        return replace(scene, instances=(Instance(f"crop{index}", bounds, False, pose, crop.size),))

    indices = range(len(data.photos(SCORING)[OUTDOOR_PHOTOS]))
    scenes = _kept(("outdoors", zoom, camera), lambda: Lazy(draw, indices), indices)
    return Set("outdoors", objects, scenes, "thesis")


def perspective(tilt: tuple[float, float], _: Selection) -> Set:
    return sets.on_flat_parts(Recipe(count=4, size=(120, 180), tilt=tilt, camera=MIXED.camera))


HARD: dict[str, Callable[[Selection], Set]] = {
    "hard-grey-scenes": grey_scenes,
    "hard-touching": touching,
    "hard-small-on-large": small_on_large,
    "hard-grey-views": grey_views,
    "hard-strangers": strangers,
    **{f"hard-alone-{number}": partial(lone_object, number) for number in LONERS},
    "hard-distant-shelves": distant_shelves,
    "hard-blur": partial(outdoors, (0.9, 1.1), Camera(blur=3, noise=0.005)),
    "hard-zoom-out": partial(outdoors, (0.35, 0.5), Camera(noise=0.005)),
    "hard-zoom-in": partial(outdoors, (2, 2.5), Camera(blur=1, noise=0.005)),
    "hard-jpeg": partial(outdoors, (0.9, 1.1), Camera(jpeg=4)),
    "hard-tilt-40": partial(perspective, (30, 50)),
    "hard-tilt-60": partial(perspective, (50, 65)),
}
