"""Learning solids from videos: COIL objects turn once before a photograph, and are then sought.

python -m benches.walk_round [ROW...]
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace

import coherency_rs as co
import numpy as np
from coherency_rs._base.geometry import translation
from coherency_rs.suite import Camera, Scene, evaluate, planar
from coherency_rs.suite.backgrounds import mosaic
from coherency_rs.suite.render import Cutout, Placement, render
from PIL import Image

from benches import sets
from benches.common import choose, heading, learn, numbers, parser, row, timed
from training import data
from training.split import SCORING

SIZE = 480, 360
#: The background's pixels a frame, the pixels by which the object wanders, and whether it is plain.
ROWS = {"plain": (0, 30, True), "turntable": (0, 0, False), "walking": (9, 30, False)}
#: Every so many frames, one is blurred.
BLURRED = 7


def filmed(number: int, pan: int, wander: float, is_plain: bool) -> Iterator[Scene]:
    """A frame every 5 degrees."""
    rng = np.random.default_rng(number)
    photos = [data.photos(SCORING)[at] for at in rng.choice(len(SCORING.photos), 4)]
    ground = mosaic([np.asarray(Image.open(p).convert("RGB")) for p in photos], SIZE, SIZE, rng)
    if is_plain:
        ground = np.full_like(ground, 170)
    for frame, view in enumerate(data.coil_views(number, range(0, 360, 5))):
        x, y = np.divide(SIZE, 2) + wander * np.sin([frame / 9, frame / 5]) * (1, 0.5)
        zoom = 1.5 + wander / 200 * math.sin(frame / 13)
        pose = translation(x, y) @ planar.turn(wander / 8 * math.sin(frame / 7), zoom)
        placement = Placement("", Cutout.of(view), pose @ translation(-63.5, -63.5))
        camera = Camera(noise=0.01, jpeg=85, blur=4 if frame % BLURRED == BLURRED - 1 else 0)
        yield render("", np.roll(ground, pan * frame, axis=1), [placement], camera, rng)


def main() -> None:
    arguments = parser(__doc__, ROWS)
    arguments.add_argument("--objects", type=numbers, default=sets.SHOWN[::3])
    options = arguments.parse_args()
    co.set_threads(options.threads)
    warnings.simplefilter("ignore")
    scenes = sets.mixed_scenes(options.objects, replace(sets.MIXED, hidden=0), count=20)
    heading("Learned from", "Views an object", "Recall", "Precision", "Seconds a video")

    def report(name: str, objects: data.Objects, seconds: str = "") -> None:
        scores = evaluate(learn(objects), scenes, rule="box").overall
        views = np.mean([len(each) for each in objects.values()])
        row(name, f"{views:.1f}", f"{scores.recall:.3f}", f"{scores.precision:.3f}", seconds)

    report("Exact masks, every 10 degrees", data.coil(options.objects))
    report("One exact mask", data.coil(options.objects, [0]))
    for name in choose(options.rows or ["*"], ROWS):
        objects, times = {}, []
        for number in options.objects:
            key = "walk-round", data.generator_version(), number, ROWS[name], SIZE, BLURRED
            video = data.cached(key, lambda: list(filmed(number, *ROWS[name])))  # noqa: B023
            x0, y0, x1, y1 = video[0].instances[0].bbox
            frames, box = [scene.image for scene in video], (x0 - 3, y0 - 3, x1 + 4, y1 + 4)
            seconds, views = timed(lambda: co.read_walk_round(frames, box=box))  # noqa: B023
            objects[data.coil_name(number)] = views
            times.append(seconds)
        report(f"Video: {name}", objects, f"{np.mean(times):.1f}")


if __name__ == "__main__":
    main()
