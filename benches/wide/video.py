"""Tracking prints that cross a picture, and learning a solid from a video in which it turns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import coherency_rs as co
import numpy as np
from coherency_rs import suite
from coherency_rs._base.geometry import Box
from coherency_rs._io.video_writing import writing_video
from coherency_rs._masks.shapes import mask_box
from coherency_rs.demo.photograph import rigid
from coherency_rs.suite.matching import box_overlap
from PIL import Image

from benches import common
from benches.wide import case, solids
from benches.wide.case import MIN_SHARE, Case, Workload, expect, expect_found
from training import data

#: A picture, and the box of what it shows.
Shot: TypeAlias = tuple[np.ndarray, Box]

#: The frames of one turn of the solid.
TURN = 48


@dataclass
class Film(Workload):
    size: tuple[int, int]
    object_count: int
    instances: int
    frames: int

    def __str__(self) -> str:
        return (
            f"{self.frames} frames of {self.size[0]} x {self.size[1]}, with up to {self.instances} "
            f"instances of {self.object_count} objects; a walk-round has {TURN} such frames"
        )

    def _video(self, frames: Iterable[np.ndarray]) -> bytes:
        with writing_video(path := self.path("draft.mp4")) as write:
            for frame in frames:
                write(Image.fromarray(frame), None)
        return path.read_bytes()

    @cached_property
    def crossing(self) -> tuple[Path, list[suite.Scene]]:
        """A video, and its truth."""

        def make() -> tuple[bytes, list[suite.Scene]]:
            (width, height), objects = self.size, case.prints(self.object_count)
            recipe = suite.Recipe(width=width, height=height, count=self.instances, size=(70, 100))
            recipe = replace(recipe, camera=suite.Camera(noise=0.005))
            video = suite.synthesize_video(objects, data.photos()[:40], recipe, frames=self.frames)
            scenes = list(video)
            content = self._video(scene.image for scene in scenes)
            return content, [replace(scene, image=None) for scene in scenes]

        content, scenes = self.cached("crossing", make)
        return self.file("crossing.mp4", content), scenes

    @cached_property
    def model(self) -> co.Model:
        return common.learn(case.prints(self.object_count))

    def turned(self, size: tuple[int, int], degrees: Iterable[float]) -> Iterator[Shot]:
        """The solid on a turntable before a photograph. It fills half of the height."""
        mesh = co.Mesh(self.file("pebble.ply", solids.pebble(5).export(file_type="ply"))).read()
        camera = co.Camera(
            [[2 * size[1], 0, size[0] / 2], [0, 2 * size[1], size[1] / 2], [0, 0, 1]]
        )
        ground = Image.open(data.photos()[3]).resize(size)
        for angle in degrees:
            pose = rigid((20, 0, 0), (0, 0, 7 * solids.RADIUS)) @ rigid((0, angle, 0))
            mask = solids.paint(picture := np.array(ground), mesh, camera, pose)
            yield picture, mask_box(mask)

    @cached_property
    def turn(self) -> tuple[Path, Box]:
        """A video, and the solid's box in its first frame."""

        def make() -> tuple[bytes, Box]:
            shots = self.turned(self.size, np.arange(TURN) * 360 / TURN)
            first, box = next(shots)
            return self._video(chain([first], (picture for picture, _ in shots))), box

        content, box = self.cached("turn", make)
        return self.file("pebble.mp4", content), box


def _judge(work: Film, results: Iterable[Sequence[co.Detection]]) -> str:
    scores = suite.score_tracks(zip(work.crossing[1], results, strict=True))
    is_right = scores.recall >= MIN_SHARE and scores.false <= (1 - MIN_SHARE) * scores.detections
    return expect(
        is_right and scores.switches <= (1 - MIN_SHARE) * scores.instances,
        f"{scores.instances} instances, recall {scores.recall:.3f}, {scores.switches} switches",
    )


def track(work: Film) -> Case:
    """The call gets frames that are decoded already."""
    model, frames = work.model, [frame.pixels for frame in co.read_video(work.crossing[0])]
    return Case(
        lambda: list(model.track(frames)),
        partial(_judge, work),
        ["track", work.saved(), work.crossing[0], "--format", "jsonl"],
        lambda output: _judge(work, case.detections_in(output)),
    )


def track_draw(work: Film) -> Case:
    model, video, drawn = work.model, work.crossing[0], work.path("drawn.mp4")

    def call() -> list[tuple[co.Detection, ...]]:
        return [tuple(found) for found in model.track(video) if found.draw()]

    def check_output(output: str) -> str:
        _judge(work, case.detections_in(output))
        frames = sum(1 for _ in co.read_video(drawn))
        return expect(frames == work.frames, f"{frames} frames")

    command = ["track", work.saved(), video, "--format", "jsonl", "--draw", drawn]
    return Case(call, partial(_judge, work), command, check_output)


def walk_round(work: Film) -> Case:
    video, box = work.turn
    tests = work.cached("sides", lambda: list(work.turned((320, 240), range(10, 360, 36))))

    def check(model: co.Model) -> str:
        found = [(model.detect(picture, max_count=1), box) for picture, box in tests]
        right = sum(
            box_overlap(each.bbox, box, (320, 240)) > 0.5 for some, box in found for each in some
        )
        return expect_found(right, len(tests), right) + " sides"

    def call() -> co.Model:
        return common.learn({video.stem: co.read_walk_round(video, box=box)})

    return case.learning(work, call, check, video, "--box", *box)


def workloads(folder: Path) -> dict[str, Film]:
    return {
        "small": Film(folder, (640, 480), 4, 5, 60),
        "large": Film(folder, (3840, 2160), 40, 250, 18),
    }


FEATURES = {"track": track, "track-draw": track_draw, "walk-round": walk_round}
