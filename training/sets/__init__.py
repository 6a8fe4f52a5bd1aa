"""The list of training sets. Each is drawn once for a seed, and then read from the cache."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from training import augmentation, data, objects
from training.network import artwork as prints
from training.network import render, solids
from training.sets import artwork, everyday, exact, grounds, group, pasted, photographed
from training.sets.group import Group
from training.split import FITTED_SETS, FITTING, VALIDATION, Part

#: For each generated set: what draws it, its number of scenes, and how much each scene counts.
_GENERATED: dict[str, tuple[Callable[[Part, int, Generator], list[Group]], int, float]] = {
    "close-views": (pasted.close_views, 200, 1.0),
    "distant-views": (pasted.distant_views, 130, 1.0),
    "renderings": (pasted.renderings, 120, 1.5),
    "flats": (pasted.flats, 140, 1.0),
    "packs": (pasted.packs, 60, 2.5),
    "shapes": (pasted.shapes, 90, 0.8),
    "graphics": (pasted.graphics, 100, 1.0),
    "icons": (partial(exact.copies, artwork.icons), 40, 0.5),
    "buttons": (partial(exact.copies, artwork.buttons), 40, 0.5),
    "cards": (partial(exact.copies, artwork.cards), 30, 0.5),
    "words": (partial(exact.copies, artwork.words), 24, 0.5),
    "characters": (partial(exact.copies, artwork.characters), 24, 0.5),
    "line-symbols": (partial(exact.copies, artwork.line_symbols), 30, 0.5),
    "rings": (partial(exact.copies, artwork.rings), 16, 0.5),
    "dots": (partial(exact.copies, artwork.dots), 16, 0.3),
    "tiles": (partial(exact.copies, artwork.tiles), 20, 0.3),
    "parts": (partial(exact.copies, artwork.parts), 80, 0.7),
    "forms": (partial(exact.copies, artwork.forms), 24, 1.5),
}
#: A set of photographs with few instances a scene counts about as much as a crowded one.
_PHOTOGRAPH_WEIGHTS = dict(zip(FITTED_SETS, (0.4, 1.0, 2.0, 1.0), strict=True))
#: A validation set has this share of its training set's scenes.
_VALIDATION_SHARE = 0.15
#: Scenes of invented goods. Exact alignment seldom fits them, so they teach only the second look.
_GOODS, _GOODS_SCENES = "goods", 300
NAMES = (*_GENERATED, _GOODS, *FITTED_SETS)


@dataclass(frozen=True)
class TrainingSet:
    name: str
    #: If not, it only validates.
    fitted: bool
    weight: float
    #: Names what `load` gives, which changes with the seed and with the code that draws it.
    key: object
    make: Callable[[], list[Group]]
    #: The one classifier that it is for, if it is not for all.
    only: str | None = None

    def load(self) -> list[Group]:
        return data.cached(self.key, self.make)


def training_sets(seed: int, left_out: Collection[str] = ()) -> list[TrainingSet]:
    """Every set to fit to, and then every set to validate on. One that is left out validates."""

    def rng(name: str, part: Part) -> Generator:
        return np.random.default_rng((seed, zlib.crc32(name.encode()), part.coil.start))

    shared = (seed, data.generator_version(), data.code_version(augmentation, objects, group))
    pasting = data.code_version(grounds, pasted)
    copying = data.code_version(grounds, artwork, exact)
    sets = []
    for part, share in (FITTING, 1.0), (VALIDATION, _VALIDATION_SHARE):
        for name, (draw, scenes, weight) in _GENERATED.items():
            count = round(scenes * share)
            key = (name, part, count, shared, copying if isinstance(draw, partial) else pasting)
            fitted = part is FITTING and name not in left_out
            if fitted or part is VALIDATION:
                make = partial(draw, part, count, rng(name, part))
                sets.append(TrainingSet(name, fitted, weight, key, make))
        count = round(_GOODS_SCENES * share)
        drawing = data.code_version(grounds, everyday, prints, render, solids)
        make = partial(everyday.goods, part, count, rng(_GOODS, part))
        fitted = part is FITTING and _GOODS not in left_out
        sets.append(
            TrainingSet(_GOODS, fitted, 1.0, (part, count, shared, drawing), make, "looked")
        )
    for name, weight in _PHOTOGRAPH_WEIGHTS.items():
        make = partial(photographed.photographed, name, rng(name, FITTING))
        version = (name, shared, data.code_version(photographed))
        sets.append(TrainingSet(name, name not in left_out, weight, version, make))
        sparse = f"{name}-sparse"
        make = partial(photographed.sparsely_learned, name, rng(sparse, FITTING))
        sets.append(
            TrainingSet(sparse, name not in left_out, weight, (sparse, version), make, "looked")
        )
    return sorted(sets, key=lambda each: not each.fitted)
