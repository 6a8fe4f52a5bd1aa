"""What synthetic scenes contain, and the random choice of each object's place and light."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

import numpy as np

from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs.errors import InputError
from coherency_rs.suite import planar
from coherency_rs.suite.render import Camera, Cutout, Placement

Layout: TypeAlias = Literal["scatter", "turntable", "packed"]
Range: TypeAlias = tuple[float, float]

MAX_PIXELS = 100_000_000
MAX_INSTANCES = 100_000
#: No view is pasted larger than this many times the scene's longer side.
_MAX_ZOOM = 4
#: A tilted view is seen from this many times its length away: a lens of ordinary width.
_CAMERA_DISTANCE = 2.5
#: Beyond this tilt, a flat object is little more than a line.
_MAX_TILT = 80
#: A packed lattice follows the shape of the scene up to this ratio of its sides.
_MAX_ASPECT = 16


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to make scenes. A pair is a range from which each instance draws uniformly."""

    width: int = 640
    height: int = 480
    #: "scatter": objects drawn at random, all different while there are enough, each somewhere in
    #: its own cell of a grid. "turntable": one object a scene, its views in order, each in the
    #: middle of its cell. "packed": copies of one view at one size and angle, box to box.
    layout: Layout = "scatter"
    #: Instances a scene. With 0, scenes are backgrounds alone.
    count: int = 12
    #: The longer side of a view's picture in the scene, in pixels. None keeps each view's own.
    size: Range | None = (56, 112)
    #: Degrees counter-clockwise.
    angle: Range = (-180, 180)
    #: Degrees added to the angle from each instance to the next.
    turn: float = 0.0
    #: Degrees by which a view leans away, as a flat object in perspective, about a random axis.
    tilt: Range = (0, 0)
    #: A gain on the object, which saturates at white.
    contrast: Range = (1, 1)
    #: Each channel's gain differs from the contrast by up to this share.
    tint: float = 0.0
    #: A gain at the centre of the mask's box, falling linearly to 1 at the ellipse in that box.
    spotlight: float = 1.0
    #: 0, 0.25, 0.5 or 0.75: so many quadrants of the object are covered with noise.
    hidden: float = 0.0
    #: The share of a scene's instances that `hidden` applies to.
    hidden_share: float = 1.0
    #: Width and height of the crops that make up a background.
    tile: tuple[int, int] = (320, 240)
    camera: Camera = field(default_factory=Camera)

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 1 or self.width * self.height > MAX_PIXELS:
            raise InputError(
                f"a scene must have from 1 to {MAX_PIXELS:,} pixels, "
                f"not {self.width} x {self.height}"
            )
        if self.layout not in get_args(Layout):
            raise InputError(f"layout must be one of {get_args(Layout)}, not {self.layout!r}")
        if self.hidden not in (0, 0.25, 0.5, 0.75):
            raise InputError(f"hidden must be 0, 0.25, 0.5 or 0.75, not {self.hidden}")
        limits = {
            "count": (0, MAX_INSTANCES),
            "size": (1, _MAX_ZOOM * max(self.width, self.height)),
            "angle": (-360, 360),
            "turn": (-360, 360),
            "tilt": (0, _MAX_TILT),
            "contrast": (0, 255),
            "tint": (0, 1),
            "spotlight": (0, 255),
            "hidden_share": (0, 1),
        }
        for name, (least, most) in limits.items():
            if (value := getattr(self, name)) is not None:
                low, high = np.broadcast_to(value, 2)
                if not least <= low <= high <= most:
                    raise InputError(
                        f"{name} must lie from {least} to {most}, smaller first, not {value}"
                    )
        if min(self.tile) < 8:
            raise InputError(f"tile must be at least 8 pixels each way, not {self.tile}")


def arrange(
    recipe: Recipe,
    names: Sequence[str],
    views_of: Callable[[str], Sequence[Cutout]],
    index: int,
    rng: np.random.Generator,
) -> list[Placement]:
    """Choose the contents of scene `index`.

    The draws do not depend on light, occlusion or noise, so recipes that differ only in those
    give the same objects in the same poses.
    """
    if not recipe.count:
        return []
    chosen = _choose(recipe, names, views_of, index, rng)
    views = [view for _, view in chosen]
    poses = (_pack if recipe.layout == "packed" else _spread)(recipe, views, rng)
    covered = rng.permutation(len(poses)) < round(recipe.hidden_share * len(poses))
    placements = []
    for (name, view), pose, cover in zip(chosen, poses, covered, strict=True):
        gain = rng.uniform(*recipe.contrast) * (1 + rng.uniform(-recipe.tint, recipe.tint, 3))
        quadrants = rng.permutation(4)[: round(4 * recipe.hidden) if cover else 0]
        placements.append(
            Placement(
                name, view, pose, tuple(gain.tolist()), recipe.spotlight, tuple(quadrants.tolist())
            )
        )
    return placements


def _choose(
    recipe: Recipe,
    names: Sequence[str],
    views_of: Callable[[str], Sequence[Cutout]],
    index: int,
    rng: np.random.Generator,
) -> list[tuple[str, Cutout]]:
    def any_view(name: str) -> tuple[str, Cutout]:
        views = views_of(name)
        return name, views[int(rng.integers(len(views)))]

    if recipe.layout == "scatter":
        order = np.resize(rng.permutation(len(names)), recipe.count)
        return [any_view(names[i]) for i in order.tolist()]
    name = names[index % len(names)]
    if recipe.layout == "packed":
        return [any_view(name)] * recipe.count
    views = views_of(name)
    return [(name, views[i * len(views) // recipe.count]) for i in range(recipe.count)]


def _draw_pose(recipe: Recipe, view: Cutout, turned: float, rng: np.random.Generator) -> Floats:
    """A size, angle and tilt, with the view's centre at (0, 0)."""
    length = max(view.size)
    size = rng.uniform(*recipe.size or (length, length))
    angle, tilt, axis = rng.uniform(*recipe.angle), rng.uniform(*recipe.tilt), rng.uniform(0, 360)
    pose = planar.turn(angle + turned, size / length)
    if tilt:
        pose = pose @ planar.lean(tilt, axis, _CAMERA_DISTANCE * length)
    x, y = planar.centre(view.size)
    return pose @ translation(-x, -y)


def _spread(recipe: Recipe, views: Sequence[Cutout], rng: np.random.Generator) -> list[Floats]:
    """One cell of a grid each. Where there is no room to roam, only the sub-pixel phase varies."""
    canvas = np.array((recipe.width, recipe.height))
    # The grid whose cells hold the largest square; of equals, the one with the fewest columns.
    grids = [(across, -(-len(views) // across)) for across in range(1, len(views) + 1)]
    columns, rows = max(grids, key=lambda grid: min(canvas[0] / grid[0], canvas[1] / grid[1]))
    cell = canvas / (columns, rows)
    poses = []
    for i, view in enumerate(views):
        pose = _draw_pose(recipe, view, i * recipe.turn, rng)
        reach = np.abs(project(pose, planar.frame(view.size))).max(0)
        room = np.maximum(cell / 2 - reach if recipe.layout == "scatter" else (0, 0), 0.5)
        middle = (np.array((i % columns, i // columns)) + 0.5) * cell - 0.5
        poses.append(translation(*middle + rng.uniform(-room, room)) @ pose)
    return poses


def _pack(recipe: Recipe, views: Sequence[Cutout], rng: np.random.Generator) -> list[Floats]:
    """A lattice of touching mask boxes: the places nearest the middle of the scene."""
    pose = _draw_pose(recipe, views[0], 0, rng)
    x0, y0, x1, y1 = planar.bounds(views[0].rim())
    corner, right, below = project(pose, np.array([(x0, y0), (x1, y0), (x0, y1)]))
    basis = np.array((right - corner, below - corner))
    canvas = np.array((recipe.width, recipe.height))
    # Enough steps to hold the count, however narrow the boxes are.
    sides = np.hypot(*basis.T)
    span = math.sqrt(len(views) * sides.prod() * min(canvas.max() / canvas.min(), _MAX_ASPECT))
    steps = [np.arange(-reach, reach + 1) for reach in np.ceil(span / sides)]
    places = (np.stack(np.meshgrid(*steps), -1).reshape(-1, 2) + rng.uniform(-0.5, 0.5, 2)) @ basis
    nearest = np.argsort(np.abs(places / canvas).max(1), kind="stable")[: len(views)]
    return [translation(*place + (canvas - 1) / 2) @ pose for place in places[nearest]]
