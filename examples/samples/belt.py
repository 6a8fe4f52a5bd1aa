"""Two kinds of part, and a video of a belt that carries four stamps and two keys under a bar."""

from collections.abc import Iterator

import numpy as np
from coherency_rs.demo import objects
from coherency_rs.suite.backgrounds import clutter

from examples.samples.common import Pixels, save, save_video, scene


def write() -> None:
    things = objects()
    for name in "stamp", "key":
        save(things[name], f"parts/{name}.png")
    order = ("stamp", "stamp", "key", "stamp", "key", "stamp")
    save_video(_frames([things[name] for name in order]), "belt.mp4")


def _frames(parts: list[Pixels]) -> Iterator[Pixels]:
    ground = clutter((480, 240), np.random.default_rng(2)) // 4 + 40
    bar = np.full((240, 90, 4), (150, 150, 160, 255), np.uint8)
    for shift in range(0, 780, 12):
        poses = [
            (part, 90 + shift - 95 * n, 70 + 100 * (n % 2), 70 * n, 0.6)
            for n, part in enumerate(parts)
        ]
        yield scene(np.roll(ground, shift, axis=1), [*poses, (bar, 240, 119.5, 0, 1)])
