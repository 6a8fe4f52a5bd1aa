"""Training sets of real photographs, whose truth is only names and boxes."""

from dataclasses import replace

import numpy as np
from coherency_rs.suite import Scene
from coherency_rs.suite.render import Cutout
from numpy.random import Generator
from PIL import Image, ImageOps

from training import augmentation, data
from training.objects import view_of
from training.sets.group import Group

#: The harshness of the second copy's light and camera, and the least factor by which it shrinks.
_HARSHNESS, _MIN_ZOOM = 0.5, 0.5
#: The scenes are shared among so many models with few views, which lack this share of the objects.
_SPARSE_MODELS, _STRANGER_SHARE = 4, 0.15


def photographed(name: str, rng: Generator) -> list[Group]:
    """The set as it is, and in a mirror with half of its views and through other cameras."""
    objects, scenes = data.photographs(name)
    views = {key: [Cutout.of(view) for view in given] for key, given in objects.items()}
    pictures = [Image.open(str(scene.image)).convert("RGB") for scene in scenes]
    pairs = list(zip(scenes, pictures, strict=True))
    return [
        Group(
            {key: list(map(view_of, given)) for key, given in views.items()},
            [replace(scene, image=np.asarray(picture)) for scene, picture in pairs],
        ),
        Group(
            {key: [view_of(_mirrored(v)) for v in given[::2]] for key, given in views.items()},
            [_mirrored_shot(scene, picture, rng) for scene, picture in pairs],
        ),
    ]


def sparsely_learned(name: str, rng: Generator) -> list[Group]:
    """The set with very few views, so that most instances align with none, and with strangers."""
    objects, scenes = data.photographs(name)
    pictures = (np.asarray(Image.open(str(scene.image)).convert("RGB")) for scene in scenes)
    shots = [replace(scene, image=pixels) for scene, pixels in zip(scenes, pictures, strict=True)]
    groups = []
    for first in range(_SPARSE_MODELS):
        known = [key for key in objects if rng.random() > _STRANGER_SHARE] or list(objects)
        few = {key: rng.permutation(len(objects[key]))[: rng.integers(2, 5)] for key in known}
        views = {key: [objects[key][at] for at in chosen] for key, chosen in few.items()}
        learned = {key: [view_of(Cutout.of(view)) for view in each] for key, each in views.items()}
        groups.append(Group(learned, shots[first::_SPARSE_MODELS]))
    return groups


def _mirrored(view: Cutout) -> Cutout:
    return Cutout(view.pixels[:, ::-1].copy(), view.mask[:, ::-1].copy())


def _mirrored_shot(scene: Scene, picture: Image.Image, rng: Generator) -> Scene:
    zoom = _MIN_ZOOM ** rng.random()
    width, height = (round(side * zoom) for side in picture.size)
    pixels = np.asarray(ImageOps.mirror(picture).resize((width, height), Image.Resampling.LANCZOS))
    pixels = augmentation.relit(pixels, _HARSHNESS, rng)
    zooms = np.tile(np.divide((width, height), picture.size), 2)
    instances = []
    for instance in scene.instances:
        x0, y0, x1, y1 = (np.add(instance.bbox, 0.5) * zooms - 0.5).tolist()
        instances.append(replace(instance, bbox=(width - 1 - x1, y0, width - 1 - x0, y1)))
    return Scene(
        scene.name, augmentation.camera(_HARSHNESS, rng).shoot(pixels, rng), tuple(instances)
    )
