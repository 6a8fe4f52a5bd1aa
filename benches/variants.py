"""Drawn variants of the fourteen cases, at other sizes and in other styles.

They come from the generators of the training sets, with a seed that no fit uses. So they are other
objects than the weights have seen, but of the same kinds.
"""

import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import project
from coherency_rs.suite import Camera, Scene, planar
from coherency_rs.suite.backgrounds import clutter
from numpy.random import Generator
from PIL import Image

from benches.cases import OPTIONS
from benches.scoring import Target
from benches.sets import Set
from training import augmentation, data, objects
from training.augmentation import pick
from training.sets import artwork, exact
from training.sets.artwork import DETAIL, Catalogue
from training.sets.exact import Conditions, Reference, compose

SEED = 31415


def _numbers(count: int, digits: int, rng: Generator) -> list[str]:
    """Different numbers, many of which are one digit from another."""
    numbers = [str(rng.integers(10 ** (digits - 1), 10**digits))]
    while len(numbers) < count:
        changed = list(pick(numbers, rng))
        for at in rng.integers(digits, size=pick((1, 1, 2, 4), rng)):
            changed[at] = str(rng.integers(10))
        numbers = list(dict.fromkeys([*numbers, "".join(changed)]))
    return numbers


def numbered_boxes(rng: Generator) -> Catalogue:
    width, height = rng.integers(80, 130, 2).tolist()
    print_ = Image.fromarray(clutter((width, height), rng)).resize(
        (DETAIL * width, DETAIL * height)
    )
    face, label = artwork.any_font(width / rng.uniform(4.5, 6), rng), rng.uniform(0.2, 0.8)
    x, y = DETAIL * width / 2, DETAIL * height * label

    def box(number: str) -> artwork.Artwork:
        def draw(pen: artwork.Pen) -> None:
            pen.rectangle((0.2 * x, y - 0.7 * face.size, 1.8 * x, y + 0.7 * face.size), "white")
            pen.text((x, y), number, "black", face, "mm")

        label = artwork.drawn(number, (width, height), draw)
        pixels = np.where(label.master.mask[..., None], label.master.pixels, np.asarray(print_))
        return replace(label, master=objects.whole(pixels))

    boxes = [box(number) for number in _numbers(pick((20, 60, 200), rng), 4, rng)]
    return Catalogue(boxes, [], artwork.colour((60, 200), rng), zoom=(0.9, 1.15))


def listed_words(rng: Generator) -> Catalogue:
    paper, stem = artwork.any_paper(rng), pick(("node-", "IMG_", "Room ", "v2.", "order #"), rng)
    face, ink = artwork.any_font(rng.uniform(13, 28), rng), artwork.contrasting(paper, rng)
    lines = [artwork.lettering(stem + number, face, ink) for number in _numbers(9, 3, rng)]
    return Catalogue(lines[:1], lines[1:], paper, strokes=True, upright=True)


def disabled_buttons(rng: Generator) -> Catalogue:
    """A button, faded into its ground by a third or more."""
    catalogue = artwork.buttons(rng, 1)
    button = catalogue.learned[0]
    faded = [
        artwork.recoloured(
            button, (1 - share) * button.master.pixels + share * np.array(catalogue.paper)
        )
        for share in rng.uniform(0.35, 0.65, 2)
    ]
    return replace(catalogue, decoys=faded)


def two_sizes(rng: Generator) -> Catalogue:
    shape = pick((artwork.nut, artwork.nut, artwork.plate, artwork.bracket), rng)(rng)
    side, paper = rng.uniform(44, 90), artwork.any_paper(rng)
    sides, ink = (side, side * rng.uniform(1.15, 1.4)), artwork.contrasting(paper, rng)
    return Catalogue([shape.cut(f"size-{s:.0f}", s, ink) for s in sides], [], paper, zoom=(1, 1))


def one_part(maker: Callable[[Generator], artwork.Shape], rng: Generator) -> Catalogue:
    paper, shape = artwork.any_paper(rng), maker(rng)
    part = shape.cut("part", rng.uniform(70, 140), artwork.contrasting(paper, rng))
    return Catalogue([part], [artwork.mirrored(part)] * shape.chiral, paper, zoom=(0.85, 1.15))


@dataclass(frozen=True)
class Kind:
    draw: Callable[[Generator], Catalogue]
    #: Columns and rows of instances.
    grid: tuple[int, int] = (5, 3)
    #: Whether the angle is judged.
    angled: bool = True
    #: Whether references may have a mask, and whether they may have a margin.
    masks: bool = False
    margins: bool = True


KINDS = {
    "keyed-gear": Kind(partial(one_part, artwork.keyed_gear), masks=True),
    "packed-grid": Kind(lambda rng: artwork.tiles(rng, 1), (18, 12), angled=False, margins=False),
    "alphabet": Kind(lambda rng: replace(artwork.characters(rng, 11), decoys=()), (14, 6), False),
    "numbered-boxes": Kind(numbered_boxes, (6, 4), margins=False),
    "other-label": Kind(lambda rng: artwork.buttons(rng, 1)),
    "other-icon": Kind(lambda rng: artwork.icons(rng, 1), (8, 4), angled=False),
    "mirrored": Kind(partial(one_part, artwork.bracket), masks=True),
    "line-symbols": Kind(lambda rng: artwork.line_symbols(rng, 3), (9, 6), False, margins=False),
    "thin-rings": Kind(lambda rng: artwork.rings(rng, 1), angled=False),
    "photographed-form": Kind(
        lambda rng: replace(artwork.forms(rng, 1), decoys=(), zoom=(0.7, 1.3)),
        (1, 1),
        margins=False,
    ),
    "dots": Kind(lambda rng: artwork.dots(rng, 1), (8, 6), angled=False),
    "word-in-list": Kind(listed_words),
    "disabled-button": Kind(disabled_buttons),
    "two-sizes": Kind(two_sizes, angled=False, masks=True),
    "inverted": Kind(lambda rng: replace(one_part(artwork.bracket, rng), decoys=()), masks=True),
}


def _targets(scene: Scene, references: dict[str, Reference], angled: bool) -> tuple[Target, ...]:
    targets = []
    for instance in scene.instances:
        if reference := references.get(instance.name):
            view = reference.view
            marked = np.ones(reference.size[::-1]) if view.mask is None else view.mask
            centre = [(at.min() + at.max()) / 2 for at in marked.nonzero()[::-1]]
            place = tuple(project(instance.transform, np.array([centre]))[0].tolist())
            angle = planar.pose(instance.transform, reference.size)[1] if angled else None
            targets.append(Target(instance.name, instance.bbox, place=place, angle=angle))
    return tuple(targets)


def _draw(name: str, number: int) -> tuple[data.Objects, Scene]:
    kind, rng = KINDS[name], np.random.default_rng((SEED, zlib.crc32(name.encode()), number))
    catalogue, form = kind.draw(rng), name == "photographed-form"
    masked, margin = kind.masks and number % 2 == 1, int(rng.integers(1, 7)) * kind.margins
    references = {
        each.name: Reference.of(each, catalogue, masked, margin, 2 if form else 1)
        for each in catalogue.learned
    }
    camera = augmentation.mild_camera(rng) if number % 3 or form else Camera()
    pixel_exact = catalogue.upright and (number % 3 < 2 or name == "dots")
    how = Conditions(camera=camera, pixel_exact=pixel_exact, decoys=0.55, grid=kind.grid)
    scene = compose(catalogue, references, how, rng)
    image, targets = scene.image, _targets(scene, references, kind.angled)
    views = {name: [reference.view] for name, reference in references.items()}
    if name == "inverted":
        image = 255 - image
    if name == "dots":
        # The user draws a box around one of the dots in the picture itself.
        x0, y0, x1, y1 = np.round(np.add(pick(targets, rng).bbox, 0.5)).tolist()
        views = {"dot": [co.View(image, box=(x0 - 2, y0 - 2, x1 + 2, y1 + 2))]}
    return views, Scene(f"variant {number}", image, targets)


def _version() -> str:
    return data.generator_version() + data.code_version(
        sys.modules[__name__], artwork, exact, augmentation
    )


def variant(name: str, number: int) -> Set:
    views, scene = data.cached((_version(), name, number), partial(_draw, name, number))

    def learned() -> data.Objects:
        if name == "inverted":
            return {key: [replace(view, either_polarity=True)] for key, (view,) in views.items()}
        return views

    return Set(
        (name, number), learned, [scene], "thesis", by_place=True, options=OPTIONS.get(name, {})
    )


def equal_parts() -> Set:
    """10,000 small brackets at any angle: a block of 100, repeated under fresh noise."""

    def draw() -> tuple[data.Objects, Scene]:
        rng = np.random.default_rng(SEED)
        part = artwork.bracket(rng).cut("part", 32, (40, 40, 40))
        catalogue = Catalogue([part], [], (215, 215, 215), zoom=(1, 1))
        references = {"part": Reference.of(part, catalogue, False, 2)}
        block = compose(catalogue, references, Conditions(grid=(10, 10)), rng)
        height, width = block.image.shape[:2]
        targets = tuple(
            replace(
                target,
                place=tuple(np.add(target.place, shift)),
                bbox=tuple(np.add(target.bbox, shift * 2)),
            )
            for target in _targets(block, references, True)
            for shift in ((x * width, y * height) for x, y in np.ndindex(10, 10))
        )
        image = Camera(noise=0.01).shoot(np.tile(block.image[..., 0], (10, 10)), rng)
        return {"part": [references["part"].view]}, Scene("equal parts", image, targets)

    views, scene = data.cached((_version(), "equal parts"), draw)
    return Set("equal parts", lambda: views, [scene], "thesis", by_place=True)
