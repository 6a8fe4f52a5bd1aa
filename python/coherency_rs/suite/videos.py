"""Videos with exact truth: objects that cross the picture, each other and a post."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from coherency_rs._base.geometry import Floats, project, translation
from coherency_rs.errors import InputError
from coherency_rs.suite import planar
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.recipe import Range, Recipe, arrange
from coherency_rs.suite.render import Cutout, Placement, render
from coherency_rs.suite.truth import Scene

#: A spell of blur ends each stretch of so many frames, and has this deviation in pixels.
_STRETCH = 100
_BLUR = 5.0
#: A path sways to either side by up to this share of the object's length, over so many lengths.
_SWAY = 0.3
_WAVELENGTH = 8
#: The degrees between the paths of twins, from the side to head-on.
_CROSSING = (50, 180)


@dataclass(frozen=True, kw_only=True)
class Motion:
    """What moves in a video. A pair is a range from which each instance draws uniformly."""

    #: Pixels a frame. Each instance crosses the picture, and a new one enters when it has left.
    #: With (0, 0) all stay where a scene of the recipe has them.
    speed: Range = (2, 6)
    #: Degrees a frame, counter-clockwise on the screen.
    spin: Range = (-1, 1)
    #: Views a frame by which an object with several goes through them, as on a turntable.
    views: Range = (0, 0)
    #: How many of the instances come as a pair of equals, whose paths meet.
    twins: int = 0
    #: The width in pixels of a post before the middle of the picture.
    post: int = 0
    #: So many of each 100 frames, the last ones, are far out of focus.
    blurred: int = 0
    #: Pixels a frame by which the background moves to the left.
    pan: int = 0

    def __post_init__(self) -> None:
        limits = {
            "speed": (0, 1000),
            "spin": (-180, 180),
            "views": (-100, 100),
            "twins": (0, 100_000),
            "post": (0, 100_000),
            "blurred": (0, _STRETCH),
            "pan": (-1000, 1000),
        }
        for name, (least, most) in limits.items():
            low, high = np.broadcast_to(value := getattr(self, name), 2)
            if not least <= low <= high <= most:
                raise InputError(
                    f"{name} must lie from {least} to {most}, smaller first, not {value}"
                )
        if self.twins % 2 or (self.twins and not self.speed[0]):
            raise InputError("twins must be an even number, and need a least speed above 0")

    def is_blurred(self, frame: int) -> bool:
        return frame % _STRETCH >= _STRETCH - self.blurred


@dataclass(frozen=True)
class _Passage:
    """One instance's way through the picture."""

    track_id: int
    #: As it lies in frame `meeting`.
    placement: Placement
    meeting: float
    velocity: Floats
    sway: float
    spin: float
    first_view: int
    views: float

    def at(self, frame: int, views: Sequence[Cutout]) -> Placement:
        own, time = self.placement, frame - self.meeting
        view = views[round(self.first_view + self.views * frame) % len(views)]
        place, length = _place_and_length(own)
        way = self.velocity * time
        if speed := math.hypot(*self.velocity):
            phase = 2 * math.pi * speed * time / (_WAVELENGTH * length)
            way = way + self.velocity[::-1] * (-1, 1) / speed * self.sway * length * math.sin(phase)
        moved = translation(*place + way) @ planar.turn(self.spin * time) @ translation(*-place)
        centred = translation(*np.subtract(planar.centre(own.view.size), planar.centre(view.size)))
        return replace(own, view=view, scene_from_view=moved @ own.scene_from_view @ centred)


def _place_and_length(placement: Placement) -> tuple[Floats, float]:
    place, _, scale = planar.pose(placement.scene_from_view, placement.view.size)
    return place, scale * max(placement.view.size)


class Film:
    """The paths of all of a video's instances, from which any frame can be drawn."""

    def __init__(
        self,
        recipe: Recipe,
        motion: Motion,
        names: Sequence[str],
        views_of: Callable[[str], Sequence[Cutout]],
        background: NDArray[np.uint8],
        frames: int,
        seed: int,
    ) -> None:
        if motion.twins > recipe.count:
            raise InputError(f"{motion.twins} twins are more than the {recipe.count} instances")
        self._recipe, self._motion, self._views_of = recipe, motion, views_of
        self._background, self._seed, self._count = background, seed, 0
        self._rng = rng = np.random.default_rng((seed, 0, 1))
        self._post = []
        if width := min(motion.post, recipe.width):
            paint = clutter((width, recipe.height), rng) // 2
            post = Cutout(paint, np.ones(paint.shape[:2], np.bool_))
            self._post = [Placement("", post, translation((recipe.width - width) // 2, 0))]
        #: For each lane: the frames at which its groups take over, and those groups.
        self._lanes: list[tuple[list[float], list[list[_Passage]]]] = []
        if not motion.speed[1]:
            still = arrange(recipe, names, lambda name: views_of(name)[:1], 0, rng)
            self._lanes.append(([0], [[self._passage(each, 0, 0, 0) for each in still]]))
            return
        for size in [2] * (motion.twins // 2) + [1] * (recipe.count - motion.twins):
            starts, groups, end = [], [], None
            while end is None or end < frames:
                starts.append(end or 0.0)
                group, end = self._group(names[int(rng.integers(len(names)))], size, end)
                groups.append(group)
            self._lanes.append((starts, groups))

    def _group(self, name: str, size: int, start: float | None) -> tuple[list[_Passage], float]:
        """One instance or twins, and the frame by which they have left.

        They enter after `start`. With none, they are on their way to meet in the first frame.
        """
        recipe, rng = self._recipe, self._rng
        first = self._views_of(name)[:1]
        (placement,) = arrange(replace(recipe, count=1), [name], lambda _: first, 0, rng)
        canvas = np.array((recipe.width, recipe.height))
        place, length = _place_and_length(placement)
        meeting = canvas * rng.uniform(0.2, 0.8, 2)
        placement = replace(
            placement, scene_from_view=translation(*meeting - place) @ placement.scene_from_view
        )
        heading = rng.uniform(0, 360)
        headings = [heading, heading + rng.uniform(*_CROSSING) * rng.choice((-1, 1))][:size]
        speeds = rng.uniform(*self._motion.speed, size).clip(1e-3)
        before, after = 0.0, 0.0
        for heading, speed in zip(headings, speeds, strict=True):
            velocity = _velocity(heading, speed)
            with np.errstate(divide="ignore"):
                ends = np.sort([-length - meeting, canvas + length - meeting] / velocity, axis=0)
            before, after = max(before, -ends[0].max()), max(after, ends[1].min())
        time = before * rng.uniform(0.2, 0.6) if start is None else start + before
        one = self._passage(placement, time, headings[0], speeds[0])
        twins = [
            replace(one, track_id=self._next_id(), velocity=_velocity(*way))
            for way in zip(headings[1:], speeds[1:], strict=True)
        ]
        return [one, *twins], time + after

    def _passage(self, placement: Placement, time: float, heading: float, speed: float) -> _Passage:
        motion, rng = self._motion, self._rng
        return _Passage(
            track_id=self._next_id(),
            placement=placement,
            meeting=time,
            velocity=_velocity(heading, speed),
            sway=rng.uniform(-_SWAY, _SWAY),
            spin=rng.uniform(*motion.spin),
            first_view=int(rng.integers(len(self._views_of(placement.name)))),
            views=rng.uniform(*motion.views),
        )

    def _next_id(self) -> int:
        self._count += 1
        return self._count

    def draw(self, frame: int) -> Scene:
        passages = [
            passage
            for starts, groups in self._lanes
            for passage in groups[bisect_right(starts, frame) - 1]
        ]
        placements = [each.at(frame, self._views_of(each.placement.name)) for each in passages]
        camera = self._recipe.camera
        scene = render(
            f"{frame:05d}",
            np.roll(self._background, -self._motion.pan * frame, axis=1),
            placements + self._post,
            replace(camera, blur=_BLUR) if self._motion.is_blurred(frame) else camera,
            np.random.default_rng((self._seed, frame, 2)),
        )
        instances = (
            replace(instance, track_id=passage.track_id)
            for instance, passage in zip(scene.instances, passages, strict=False)
            if self._is_in_frame(instance.bbox)
        )
        return replace(scene, instances=tuple(instances))

    def _is_in_frame(self, box: Sequence[float]) -> bool:
        size = self._recipe.width, self._recipe.height
        return all(box[axis + 2] > -0.5 and box[axis] < size[axis] - 0.5 for axis in (0, 1))


def _velocity(heading: float, speed: float) -> Floats:
    return np.asarray(project(planar.turn(heading, speed), np.array([[1.0, 0.0]]))[0])
