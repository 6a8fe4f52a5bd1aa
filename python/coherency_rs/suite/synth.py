"""Scenes with exact truth, from any masked views and backgrounds.

This is the one generator behind `coherency synth`, the tests and the benchmarks.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from coherency_rs._io.folders import list_files
from coherency_rs._io.pictures import Picture, StrPath, is_picture, read_pixels, to_rgb8
from coherency_rs.errors import InputError
from coherency_rs.suite.backgrounds import clutter, mosaic
from coherency_rs.suite.recipe import Recipe, arrange
from coherency_rs.suite.render import Cutout, render
from coherency_rs.suite.truth import Scene
from coherency_rs.suite.videos import Film, Motion
from coherency_rs.views import Views, as_views, read_folder

#: So many decoded views and photographs are kept, which bounds the memory that large ones take.
_VIEWS_KEPT = 64
_PHOTOS_KEPT = 16
_DEFAULT_SCENES = 10
DEFAULT_TRACKS = 5

T = TypeVar("T")


class Lazy(Sequence[T]):
    """A sequence whose items are made each time that they are asked for."""

    def __init__(self, make: Callable[[int], T], indices: Sequence[int]) -> None:
        self._make, self._indices = make, indices

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "Lazy[T]": ...
    def __getitem__(self, index: int | slice) -> "T | Lazy[T]":
        if isinstance(index, slice):
            return Lazy(self._make, self._indices[index])
        return self._make(self._indices[index])


def synthesize(
    objects: Mapping[str, Views] | StrPath,
    backgrounds: Sequence[Picture] | Picture | None = None,
    recipe: Recipe | None = None,
    *,
    scenes: int | None = None,
    seed: int = 0,
) -> Sequence[Scene]:
    """Scenes that are drawn as they are read. Each depends only on the seed and its own index.

    Args:
        objects: The views of each name, or a folder of objects.
        backgrounds: Pictures, or a folder of them. Without any, clutter is drawn in code.
        recipe: What the scenes hold; by default 12 objects at any angle, 56 to 112 pixels long.
        scenes: How many; by default 10, or one per object if a scene shows only one.
        seed: Recipes that differ only in light, occlusion or noise share poses and backgrounds.
    """
    recipe = recipe or Recipe()
    names, views_of = _cutouts(objects, recipe)
    if scenes is None:
        scenes = _DEFAULT_SCENES if recipe.layout == "scatter" else len(names)
    if scenes < 0 or seed < 0:
        raise InputError(f"scenes and seed must be 0 or more, not {scenes} and {seed}")
    photos = _photos(backgrounds)

    def draw(index: int) -> Scene:
        ground, poses, grain = np.random.default_rng((seed, index)).spawn(3)
        background = _background(photos, recipe, ground)
        placements = arrange(recipe, names, views_of, index, poses)
        return render(f"{index:05d}", background, placements, recipe.camera, grain)

    return Lazy(draw, range(scenes))


def synthesize_video(
    objects: Mapping[str, Views] | StrPath,
    backgrounds: Sequence[Picture] | Picture | None = None,
    recipe: Recipe | None = None,
    motion: Motion | None = None,
    *,
    frames: int = 100,
    seed: int = 0,
) -> Sequence[Scene]:
    """The frames of one video, drawn as they are read. Each instance has a `track_id`.

    `motion` says what moves, and the other arguments are those of `synthesize`. The recipe's
    `count` is the most instances at a time, and by default 5.
    """
    recipe = recipe or Recipe(count=DEFAULT_TRACKS)
    names, views_of = _cutouts(objects, recipe)
    if frames < 0 or seed < 0:
        raise InputError(f"frames and seed must be 0 or more, not {frames} and {seed}")
    background = _background(_photos(backgrounds), recipe, np.random.default_rng(seed))
    film = Film(recipe, motion or Motion(), names, views_of, background, frames, seed)
    return Lazy(film.draw, range(frames))


def _cutouts(
    objects: Mapping[str, Views] | StrPath, recipe: Recipe
) -> tuple[list[str], Callable[[str], Sequence[Cutout]]]:
    """The names, and a function that gives each one's views."""
    given = objects if isinstance(objects, Mapping) else read_folder(objects)
    if recipe.count and not given:
        raise InputError("there are no objects to paste; for backgrounds alone, set count to 0")
    listed = lru_cache(None)(lambda name: as_views(given[name], name))
    cutout = lru_cache(_VIEWS_KEPT)(Cutout.of)

    def views_of(name: str) -> Sequence[Cutout]:
        views = listed(name)
        return Lazy(lambda index: cutout(views[index]), range(len(views)))

    return list(given), views_of


def _background(
    photos: Sequence[NDArray[np.uint8]], recipe: Recipe, rng: np.random.Generator
) -> NDArray[np.uint8]:
    size = recipe.width, recipe.height
    return mosaic(photos, size, recipe.tile, rng) if photos else clutter(size, rng)


def _photos(source: Sequence[Picture] | Picture | None) -> Sequence[NDArray[np.uint8]]:
    if source is None:
        return []
    pictures: Sequence[Picture]
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        pictures = list_files(Path(source))
        if not pictures:
            raise InputError(f"{source}: no pictures to use as backgrounds")
    else:
        pictures = [source] if is_picture(source) else source  # type: ignore[assignment, list-item]

    @lru_cache(_PHOTOS_KEPT)
    def read(index: int) -> NDArray[np.uint8]:
        return to_rgb8(read_pixels(pictures[index], f"background {index}"))

    return Lazy(read, range(len(pictures)))
