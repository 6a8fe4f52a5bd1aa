"""Scenes of clear copies of artwork, among near twins that the picture contradicts.

A true instance may be hidden by something that comes from outside its outline, or have a small
fault. A decoy is whole and in plain sight, and differs inside the outline.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import Floats, translation
from coherency_rs.suite import Camera, Scene, planar
from coherency_rs.suite.render import Cutout, Placement, render
from numpy.random import Generator

from training import augmentation, objects
from training.augmentation import Bytes, pick, to_bytes
from training.sets import grounds
from training.sets.artwork import Artwork, Catalogue
from training.sets.group import DECOY, Group
from training.split import Part

#: Scenes are about this large, unless their contents ask for more or less.
_SIZE = (800, 600)
_SCENES_PER_MODEL = 2


@dataclass(frozen=True, eq=False)
class Reference:
    """A view of an artwork, as a user would cut it."""

    view: co.View
    size: tuple[int, int]
    view_from_master: Floats

    @classmethod
    def of(
        cls, artwork: Artwork, catalogue: Catalogue, masked: bool, margin: int, zoom: float = 1
    ) -> "Reference":
        factor, master = zoom / artwork.detail, artwork.master
        width, height = (math.ceil(side * factor) + 2 * margin for side in master.size)
        pose = translation(margin, margin) @ planar.resize(factor)

        def shot(cutout: Cutout, ground: grounds.Colour) -> Bytes:
            canvas, rng = grounds.plain((width, height), ground), np.random.default_rng(0)
            return np.asarray(
                render("", canvas, [Placement("", cutout, pose)], Camera(), rng).image
            )

        mask = None
        if masked:
            cover = shot(replace(master, pixels=np.full_like(master.pixels, 255)), (0, 0, 0))
            # A mask of thin strokes has to take their soft edges too.
            mask = cover[..., 0] > (48 if catalogue.strokes else 127)
        return cls(co.View(shot(master, catalogue.paper), mask), (width, height), pose)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How one scene is laid out and shot."""

    ground: Literal["plain", "ruled", "cluttered"] = "plain"
    #: How much of a cluttered ground shows through the paper's colour.
    clutter: float = 1.0
    #: The pictures that a cluttered ground is made of.
    photos: Sequence[Bytes] = ()
    camera: Camera = field(default_factory=Camera)
    #: Whether instances are upright, at their own size and on whole pixels, as in a screenshot.
    pixel_exact: bool = False
    #: The shares of instances that are decoys, partly hidden, and blemished.
    decoys: float = 0.4
    hidden: float = 0.0
    blemished: float = 0.0
    #: Columns and rows. By default, as many as suit a usual picture.
    grid: tuple[int, int] | None = None


def _ground(size: tuple[int, int], catalogue: Catalogue, how: Conditions, rng: Generator) -> Bytes:
    if how.ground == "ruled":
        return grounds.ruled(size, catalogue.paper, rng)
    paper = grounds.plain(size, catalogue.paper)
    if how.ground == "plain":
        return paper
    clutter = grounds.any_ground(size, how.photos, rng)
    return to_bytes(np.float32(how.clutter) * clutter + np.float32(1 - how.clutter) * paper)


def _pose(
    artwork: Artwork, place: Floats, angle: float, zoom: float, lean: Floats, snap: bool
) -> Floats:
    pose = planar.turn(angle, zoom / artwork.detail) @ lean
    pose = pose @ translation(*np.negative(planar.centre(artwork.master.size)))
    if snap:
        # The master's corner goes to the corner of a pixel.
        corner = (pose @ (-0.5, -0.5, 1))[:2] + 0.5
        place = np.floor(place + corner + 1e-6) - corner
    return translation(*place) @ pose


def _lay_pipes(ground: Bytes, catalogue: Catalogue, places: Floats, used: Sequence[bool]) -> None:
    """Draw a line through each row and column of places, with a gap for each symbol."""
    (ink, width), artwork = catalogue.pipe, catalogue.learned[0]
    side = artwork.master.size[0] // artwork.detail
    corners = np.floor(places - side / 2 + 0.5 + 1e-6).astype(int)
    bare = ground.copy()
    for x, y in (corners + (side - width) // 2).tolist():
        ground[y : y + width] = ground[:, x : x + width] = ink
    for x, y in corners[np.array(used)].tolist():
        ground[y : y + side, x : x + side] = bare[y : y + side, x : x + side]


def compose(
    catalogue: Catalogue, references: dict[str, Reference], how: Conditions, rng: Generator
) -> Scene:
    """A grid of instances. The truth's transforms start from the references."""
    everything = [*catalogue.learned, *catalogue.decoys]
    extent = np.max([np.divide(a.master.size, a.detail) for a in everything], 0)
    zooms = (1.0, 1.0) if how.pixel_exact else catalogue.zoom
    turning = not (catalogue.upright or how.pixel_exact)
    if not turning:
        zooms = (rng.uniform(*zooms),) * 2
    cell = zooms[1] * (np.full(2, np.hypot(*extent)) if turning else extent)
    packed, piped = catalogue.layout == "packed", catalogue.layout == "piped"
    room = (
        0
        if packed
        else cell.min()
        * rng.uniform(*((0.8, 1.6) if piped else (0.1, 0.3) if turning else (0.2, 1)))
    )
    cell = cell + room
    columns, rows = (
        how.grid
        or (np.array(_SIZE) // cell).clip(1, (12, 9) if packed else (6, 4)).astype(int).tolist()
    )
    border = rng.integers(12, 40, 2)
    width, height = np.ceil(cell * (columns, rows) + 2 * border).astype(int).tolist()
    places = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) * cell + border - 0.5
    if catalogue.layout == "spaced":
        places += rng.uniform(-0.3, 0.3, places.shape) * room
    ground = _ground((width, height), catalogue, how, rng)
    # Half of a drawing's crossings stay bare.
    used = (rng.random(len(places)) < (0.5 if piped else 1)).tolist()
    used[0] = True
    if piped:
        _lay_pipes(ground, catalogue, places, used)

    def placed(artwork: Artwork, name: str, place: Floats, blemished: bool = False) -> Placement:
        angle = rng.uniform(0, 360) if turning else 90 * int(rng.integers(4)) * piped
        tilt = catalogue.tilt * rng.random() ** 2 * turning
        lean = planar.lean(tilt, rng.uniform(0, 360), 2.5 * max(artwork.master.size))
        pose = _pose(artwork, place, angle, rng.uniform(*zooms), lean, how.pixel_exact or piped)
        shown = artwork.shown or artwork.master
        gain = rng.uniform(0.85, 1.08) if turning else 1.0
        return Placement(
            name, augmentation.blemished(shown, rng) if blemished else shown, pose, (gain,) * 3
        )

    placements, covers = [], []
    for number, place in enumerate(places[np.array(used)]):
        # A scene of several places holds at least one true instance.
        if (number or len(places) == 1) and catalogue.decoys and rng.random() < how.decoys:
            decoy = pick(catalogue.decoys, rng)
            placements.append(placed(decoy, DECOY + decoy.name, place))
            continue
        artwork, fate = pick(catalogue.learned, rng), rng.random()
        placements.append(placed(artwork, artwork.name, place, fate < how.blemished))
        if fate > 1 - how.hidden:
            size = np.divide(artwork.master.size, artwork.detail) * np.mean(zooms)
            direction = rng.uniform(0, 2 * np.pi)
            beside = place + rng.uniform(0.4, 0.6) * size * (np.cos(direction), np.sin(direction))
            if turning and not catalogue.strokes and rng.random() < 0.6:
                other = pick(catalogue.learned, rng)
                covers.append(placed(other, other.name, beside))
            else:
                covers.append(_occluder(beside, np.sqrt(size.prod()), how.photos, rng))
    scene = render("", ground, placements + covers, how.camera, rng)
    instances = []
    for instance in scene.instances:
        if (reference := references.get(instance.name)) and instance.transform is not None:
            transform = instance.transform @ np.linalg.inv(reference.view_from_master)
            instances.append(replace(instance, transform=transform, view_size=reference.size))
        elif instance.name:
            instances.append(replace(instance, transform=None, view_size=None))
    return replace(scene, instances=tuple(instances))


def _occluder(place: Floats, length: float, photos: Sequence[Bytes], rng: Generator) -> Placement:
    cover = objects.occluder(photos, rng)
    if rng.random() < 0.5:
        cover = replace(cover, pixels=np.full_like(cover.pixels, rng.integers(256, size=3)))
    pose = _pose(
        Artwork("", cover, detail=objects.SIDE),
        place,
        rng.uniform(0, 360),
        1.2 * length,
        np.eye(3),
        False,
    )
    return Placement("", cover, pose)


def copies(
    draw: Callable[[Generator, int], Catalogue], part: Part, count: int, rng: Generator
) -> list[Group]:
    """A training set of so many scenes, with a new catalogue and model for every few."""
    groups = []
    for _ in range(math.ceil(count / _SCENES_PER_MODEL)):
        catalogue = draw(rng, pick((1, 1, 2, 4, 8), rng))
        # Tiles and pages are cut at their edges, and fill their pictures.
        filling = catalogue.layout == "packed" or catalogue.learned[0].shown is not None
        masked = not filling and rng.random() < 0.4
        if masked and catalogue.strokes:
            # Nothing contradicts the strokes of an F that lie within an E.
            catalogue = replace(catalogue, decoys=())
        zoom = pick((1, 1, 1, 2, 3) if not filling else (1, 1, 2), rng)
        first = catalogue.learned[0]
        share = 0 if filling or catalogue.layout == "piped" else pick((0, 0.03, 0.08, 0.15), rng)
        margin = math.ceil(share * zoom * min(first.master.size) / first.detail)
        references = {
            a.name: Reference.of(a, catalogue, masked, margin, zoom) for a in catalogue.learned
        }
        # What has no mask or no body is lost on a ground as busy as itself.
        stands_out = filling or (masked and not catalogue.strokes)
        scenes = []
        for _ in range(_SCENES_PER_MODEL):
            pixel_exact, worn = catalogue.upright and rng.random() < 0.5, rng.random() < 0.5
            how = Conditions(
                ground=pick(("plain", "plain", "ruled", "cluttered", "cluttered"), rng),
                clutter=1.0 if stands_out else rng.uniform(0.15, 0.5),
                photos=grounds.photos(part),
                camera=Camera() if rng.random() < 0.35 else augmentation.mild_camera(rng),
                pixel_exact=pixel_exact,
                hidden=0.25 * worn,
                blemished=0.25 * worn,
            )
            scenes.append(compose(catalogue, references, how, rng))
        views = {name: [reference.view] for name, reference in references.items()}
        groups.append(Group(views, scenes, {a.name: a.symmetry for a in catalogue.learned}))
    return groups
