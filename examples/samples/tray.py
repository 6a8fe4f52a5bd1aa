"""A shot of a sprocket and one of a nut on white paper, and a tray with 15 and 9 of them."""

import numpy as np
from coherency_rs.demo.sketch import CLEAR, Sketch, around

from examples.samples.common import Pose, plain, save, scene


def write() -> None:
    sprocket, nut = Sketch(80, 80), Sketch(64, 64)
    sprocket.shape(around(40, 40, [39, 39, 31, 31] * 9), "#566270")
    sprocket.disc(40, 40, 24, "#8894a3")
    sprocket.disc(40, 40, 10, CLEAR)
    sprocket.box(36, 24, 44, 34, CLEAR)
    nut.shape(around(32, 32, [31] * 6), "#94702c")
    nut.disc(32, 32, 22, "#b8923f")
    nut.disc(32, 32, 13, CLEAR)
    parts = {"sprocket": sprocket.pixels(), "nut": nut.pixels()}
    for name, part in parts.items():
        save(scene(plain(140, 140, 238), [(part, 70, 70, 0, 1)]), f"{name}.png")

    rng = np.random.default_rng(1)
    names = ["nut" if n % 8 in (1, 3, 6) else "sprocket" for n in range(24)]
    places = [(62 + 103 * (n % 6), 70 + 100 * (n // 6)) for n in range(24)]
    places = places + rng.uniform(-10, 10, (24, 2))
    places[9] = places[8] + (42, 6)  # This nut lies on its neighbour.
    poses: list[Pose] = [
        (parts[name], x, y, rng.uniform(-180, 180), 1)
        for name, (x, y) in zip(names, places, strict=True)
    ]
    save(scene(plain(640, 430, (214, 205, 180)), poses), "tray.png")
