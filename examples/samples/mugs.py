"""Twin mugs that differ by a badge: their views, two tables, a large store, and a turning video."""

import numpy as np
from coherency_rs.suite.backgrounds import clutter

from examples.samples.common import Pixels, plain, save, save_video, scene
from examples.turntable import BADGE, mug


def write() -> None:
    for name, badge in ("badged", True), ("plain", False):
        for azimuth in range(0, 360, 20):
            save(_seen(azimuth, badge), f"mugs/{name}/az{azimuth:03}.png")
    rng = np.random.default_rng(6)
    for name, azimuth in ("front", BADGE), ("back", BADGE + 180):
        save(scene(clutter((320, 240), rng), [(_seen(azimuth), 160, 120, 0, 1)]), f"{name}.png")
    store = np.tile(clutter((400, 300), rng) // 3 + 100, (4, 4, 1))
    save(scene(store, [(_seen(BADGE), 1150, 420, 0, 1.5)]), "store.jpg")
    turn = ([(_seen(azimuth), 100, 80, 0, 1)] for azimuth in range(0, 360, 15))
    save_video((scene(plain(200, 160, 200), poses) for poses in turn), "mug.mp4")


def _seen(azimuth: float, badge: bool = True) -> Pixels:
    return np.asarray(mug(azimuth % 360, badge).image)
