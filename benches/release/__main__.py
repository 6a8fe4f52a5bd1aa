"""Times beside those of an earlier build, which is installed for the interpreter `--against`.

The two take turns with the same number of threads, and the answers of both are judged.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs._io.pictures import read_pixels
from coherency_rs.suite import Instance, Scene, planar, synthesize
from coherency_rs.suite.matching import Rule
from PIL import Image

from benches import common, sets, thesis_tables
from benches.cues import COLOURS, GREYS
from benches.release.builds import Build, Timing, by_turns, judged, plain
from training import data
from training.split import SCORING

Builds = Sequence[Build]
#: What was done, the timings of the earlier build and of this one, and the ratio that is aimed at.
Rows = Iterator[tuple[str, list[Timing], float | None]]
CROP = 128


def _searches(builds: Builds, scenes: Sequence[Scene], rule: Rule) -> list[Timing]:
    def search(build: Build, turn: int) -> tuple[float, int]:
        scene = scenes[turn - 1]
        return judged(build.ask("detect", scene.image, {}), scene, rule)

    return by_turns(builds, len(scenes), search)


def _first_grey(files: dict[Build, str], scenes: Sequence[Scene], rule: Rule) -> list[Timing]:
    """Each scene is searched in grey by a model that has just been loaded from its build's file."""

    def search(build: Build, turn: int) -> tuple[float, int]:
        scene = scenes[turn]
        grey = np.asarray(Image.fromarray(scene.image).convert("L"))
        return judged(build.ask("first_grey", files[build], scene.image, grey), scene, rule)

    return by_turns(list(files), len(scenes) - 1, search)


def _saved(builds: Builds) -> dict[Build, str]:
    return {build: build.saved() for build in builds}


def _learn(builds: Builds, objects: data.Objects, thesis: dict | None = None) -> None:
    for build in builds:
        build.learn(objects, thesis)


def coil(builds: Builds) -> Rows:
    _learn(builds, data.coil())
    scenes = list(sets.mixed_scenes())
    yield "Mixed scenes, 100 objects", _searches(builds, scenes, "thesis"), 1.4
    files = _saved(builds)
    yield "The first grey picture in that model", _first_grey(files, scenes[:21], "thesis"), 10

    def info(build: Build, _: int) -> tuple[float, int]:
        seconds, text = build.command("info", files[build])
        return seconds, len(set(map(data.coil_name, data.COIL)) - set(text.split()))

    yield "`coherency info` on that model", by_turns(builds, 1, info), 10


def known_scale(name: str, picture: str, target: float, turns: int, builds: Builds) -> Rows:
    parts = sets.photographs("industrial-parts")
    views, scene = parts.objects()[name], next(s for s in parts.scenes if s.name == picture)
    own = tuple(instance for instance in scene.instances if instance.name == name)
    scene = replace(scene, image=read_pixels(scene.image), instances=own)
    _learn(builds, {name: views})

    def search(build: Build, turn: int) -> tuple[float, int]:
        seconds, found = build.ask("detect", scene.image, {"scale": (1, 1)})
        if views[0].mask is None:
            for each in found:
                each.bbox = planar.bounds(each.corners)
        return judged((seconds, found), scene, "box") if turn == 1 else (seconds, 0)

    yield f"One part at `scale=1`: `{picture}`", by_turns(builds, turns, search), target


def plain_views(builds: Builds) -> Rows:
    """The outlines of 25 COIL objects, each filled with one colour."""
    palette = [*COLOURS, *GREYS]

    def filled(azimuths: Sequence[int]) -> data.Objects:
        objects = data.coil(sets.SHOWN[:25], azimuths)
        pictures = (
            np.full((CROP, CROP, 3), palette[n % len(palette)], np.uint8) for n in range(25)
        )
        return {
            name: [co.View(picture, view.mask) for view in views]
            for picture, (name, views) in zip(pictures, objects.items(), strict=True)
        }

    _learn(builds, filled(data.LEARNED_AZIMUTHS))
    scenes = synthesize(filled(data.TEST_AZIMUTHS), data.photos(SCORING), sets.MIXED, scenes=12)
    yield "A model with 900 plain views", _searches(builds, list(scenes), "box"), 10


def _crops(count: int) -> list[np.ndarray]:
    """Squares from photographs, the busiest first. None overlaps another."""
    photos = (np.asarray(Image.open(path).convert("RGB")) for path in data.photos())
    squares = [
        photo[y : y + CROP, x : x + CROP].copy()
        for photo in photos
        for y in range(0, len(photo) - CROP + 1, CROP)
        for x in range(0, photo.shape[1] - CROP + 1, CROP)
    ]
    return sorted(squares, key=lambda s: -np.diff(s.astype(np.float32), axis=0).std())[:count]


def _framed(name: str, crop: np.ndarray) -> Scene:
    instance = Instance(name, (15.5, 15.5, CROP + 15.5, CROP + 15.5))
    return Scene(name, np.pad(crop, ((16, 16), (16, 16), (0, 0))), (instance,))


def growing(builds: Builds) -> Rows:
    crops = _crops(820)
    for known, target in (400, 5), (800, None):
        _learn(builds, {f"crop{n}": [co.View(crops[n])] for n in range(20, 20 + known)})
        if target:
            scenes = [_framed(f"crop{n}", crops[n]) for n in range(20, 26)]
            timings = _first_grey(_saved(builds), scenes, "box")
            yield "The first grey picture, 400 objects", timings, 10

        def add(build: Build, turn: int) -> tuple[float, int]:
            scene, views = _framed(f"new{turn}", crops[turn]), plain([co.View(crops[turn])])
            return judged(build.ask("add", scene.name, views, scene.image), scene, "box")

        work = f"`add`, then a search, in a model of {known:,} objects"
        yield work, by_turns(builds, 19, add), target


def command(builds: Builds) -> Rows:
    crops = {f"crop{number}": crop for number, crop in enumerate(_crops(5))}
    _learn(builds, {name: [co.View(crop)] for name, crop in crops.items()})
    files, picture = _saved(builds), builds[0].folder / "small.png"
    Image.fromarray(_framed("crop3", crops["crop3"]).image).save(picture)

    def detect(build: Build, _: int) -> tuple[float, int]:
        seconds, text = build.command("detect", files[build], picture)
        return seconds, int([name for name in crops if name in text] != ["crop3"])

    yield "`coherency detect` on one small picture", by_turns(builds, 15, detect), 1.7


def evaluation(builds: Builds) -> Rows:
    for count in 500, 5000:

        def evaluate(build: Build, turn: int, count: int = count) -> tuple[float, int]:
            seconds, right = build.ask("evaluate", count if turn else 10)
            return seconds, count - right

        yield f"`evaluate` with {count:,} instances in a scene", by_turns(builds, 1, evaluate), None


def thesis(builds: Builds) -> Rows:
    _learn(builds, data.coil(), {"sizes": (56,), "pyramid": False})
    scenes = [thesis_tables.scene(sets.POSE, index) for index in range(3)]
    yield "The thesis preset, one scene", _searches(builds, scenes, "thesis"), 2.5


ROWS: dict[str, Callable[[Builds], Rows]] = {
    "coil": coil,
    "clips": partial(known_scale, "e-clip", "clips-2.png", 3, 40),
    "cell-array": partial(known_scale, "trapezoid-cell", "cell-array.jpg", 2, 15),
    "plain-views": plain_views,
    "growing": growing,
    "command": command,
    "evaluate": evaluation,
    "thesis": thesis,
}


def main() -> None:
    parser = common.parser(__doc__, ROWS)
    parser.add_argument("--against", required=True, metavar="PYTHON", help="the other interpreter")
    options = parser.parse_args()
    print(common.machine())
    common.heading("Work", "ms: earlier, now", "Mistakes: earlier, now", "Times as fast", "Target")
    for name in common.choose(options.rows or ROWS, ROWS):
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            builds = [
                stack.enter_context(closing(Build(python, scratch / str(is_this), is_this)))
                for python, is_this in ((options.against, False), (sys.executable, True))
            ]
            for build in builds:
                build.ask("threads", options.threads)
            for work, (then, now), target in ROWS[name](builds):
                ratio = then.seconds / now.seconds
                verdict = target if not target or ratio >= target else f"**{target}: not met**"
                times = f"{1000 * then.seconds:,.1f}, {1000 * now.seconds:,.1f}"
                mistakes = f"{then.mistakes}, {now.mistakes}"
                common.row(work, times, mistakes, f"{ratio:.2f}", verdict or "")


if __name__ == "__main__":
    main()
