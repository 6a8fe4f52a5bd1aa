"""Flat shapes, twins and the agent, beside their targets."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import coherency_rs as co
import numpy as np
from coherency_rs.attention import PhotoCamera, look_for
from coherency_rs.suite import Camera, Recipe, Scene, evaluate, planar, synthesize
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from benches import common
from benches.sets import MIXED
from training import data
from training.data import COIL_SIDE, Objects

#: The light and noise of the mixed scenes, with nothing hidden.
UNHIDDEN = replace(MIXED, hidden=0)
COLOURS = [
    (200, 40, 35),
    (235, 205, 50),
    (50, 160, 70),
    (45, 80, 200),
    (230, 130, 40),
    (150, 60, 170),
]
GREYS = [(level,) * 3 for level in (45, 90, 128, 160, 200, 240)]
#: COIL objects whose outlines serve as shapes, and whose sides differ enough to be given a twin.
OUTLINES = (3, 12, 16, 17, 21, 28, 36, 41, 51, 74, 85, 97)
TWINS = (14, 16, 28, 43, 45, 48, 52, 59, 74, 97)
#: The mark is a disc of this radius in a view of 128 pixels, and faces the camera at this azimuth.
MARK_RADIUS, MARK_AZIMUTH = 8, 130
#: It counts as shown within the first angle of that, and as turned away beyond the second.
SHOWN_WITHIN, AWAY_BEYOND = 50, 100
SEED = 11


def drawn_masks() -> dict[str, NDArray[np.bool_]]:
    """Twelve shapes. The symmetric ones are centred, so that each of their poses is right."""

    def round_about(radii: Sequence[float], repeats: int) -> NDArray[np.complex128]:
        steps = np.arange(len(radii) * repeats)
        return np.tile(radii, repeats) * np.exp(2j * np.pi * steps / len(steps))

    def corners(*points: complex) -> NDArray[np.complex128]:
        return np.array(points) / 10

    disc, arm = round_about([1], 90), corners(9 - 3j, 9 + 3j, 3 + 3j)
    parts = {
        "triangle": [round_about([1], 3)],
        "hexagon": [round_about([0.9], 6)],
        "star": [round_about([1, 0.45], 5)],
        "gear": [round_about([0.95, 0.95, 0.7, 0.7], 8), 0.25 * disc],
        "ring": [0.9 * disc, 0.5 * disc],
        "crescent": [0.9 * disc, 0.75 * disc + 0.45],
        "cross": [np.concatenate([arm * 1j**quarter for quarter in range(4)])],
        "ell": [corners(-7 - 9j, -2 - 9j, -2 + 4j, 7 + 4j, 7 + 9j, -7 + 9j)],
        "tee": [corners(-9 - 8j, 9 - 8j, 9 - 3j, 3 - 3j, 3 + 9j, -3 + 9j, -3 - 3j, -9 - 3j)],
        "arrow": [corners(-9 - 3j, 1 - 3j, 1 - 7j, 9, 1 + 7j, 1 + 3j, -9 + 3j)],
        "bolt": [corners(4 - 10j, -6 + 2j, -1 + 2j, -4 + 10j, 7 - 3j, 2 - 3j)],
        "ellipse": [0.95 * disc.real + 0.55j * disc.imag],
    }
    masks = {}
    for name, outlines in parts.items():
        picture = Image.new("1", (COIL_SIDE, COIL_SIDE))
        for hole, outline in enumerate(outlines):
            points = [(64 + 62 * z.real, 64 + 62 * z.imag) for z in outline]
            ImageDraw.Draw(picture).polygon(points, fill=not hole)
        masks[name] = np.asarray(picture)
    return masks


def coil_masks() -> dict[str, NDArray[np.bool_]]:
    return {data.coil_name(n): np.asarray(data.coil_views(n)[0].mask) for n in OUTLINES}


def flat(masks: dict[str, NDArray[np.bool_]], colours: Sequence[tuple[int, ...]]) -> Objects:
    return {
        name: [co.View(np.full((*mask.shape, 3), colours[i % len(colours)], np.uint8), mask)]
        for i, (name, mask) in enumerate(masks.items())
    }


FLAT_SETS: dict[str, Callable[[], tuple[Objects, Recipe]]] = {
    "drawn, coloured": lambda: (flat(drawn_masks(), COLOURS), UNHIDDEN),
    "drawn, grey": lambda: (flat(drawn_masks(), GREYS), UNHIDDEN),
    "COIL outlines, both": lambda: (flat(coil_masks(), COLOURS + GREYS), UNHIDDEN),
    "drawn, both, a third a quarter hidden": lambda: (flat(drawn_masks(), GREYS + COLOURS), MIXED),
    "drawn, grey, in a grey picture": lambda: (
        flat(drawn_masks(), GREYS),
        replace(UNHIDDEN, camera=Camera(grey=True, noise=0.01)),
    ),
    "drawn, both; tilted, spotlit, blurred, noisy, JPEG": lambda: (
        flat(drawn_masks(), GREYS + COLOURS),
        replace(UNHIDDEN, tilt=(0, 40), spotlight=1.3, camera=Camera(blur=1, noise=0.03, jpeg=70)),
    ),
}


def flat_shapes(count: int) -> None:
    common.heading(
        *("Shapes (target: recall and precision 0.95)", "Instances", "Recall", "Precision", "ms"),
        "Windows alone: recall, precision",
    )
    for name, make in FLAT_SETS.items():
        objects, recipe = make()
        model = common.learn(objects)
        scenes = list(synthesize(objects, data.photos(), recipe, scenes=count, seed=SEED))
        default, windows = evaluate(model, scenes), evaluate(model, scenes, cues="windows").overall
        scores = default.overall
        common.row(
            *(
                name,
                scores.right + scores.missed,
                f"{scores.recall:.3f}",
                f"{scores.precision:.3f}",
            ),
            f"{1000 * statistics.median(result.seconds for result in default.results):.0f}",
            f"{windows.recall:.3f}, {windows.precision:.3f}",
        )


def marked(view: co.View) -> co.View:
    """The view with a spot painted on one side of the object, foreshortened as on a cylinder."""
    pixels, mask = np.array(view.image), np.asarray(view.mask)
    turn = np.radians((view.azimuth or 0) - MARK_AZIMUTH)
    if np.cos(turn) > 0.05:
        row = round(np.nonzero(mask)[0].mean()) + 10
        across = np.flatnonzero(mask[row])
        column = np.median(across) + 0.3 * len(across) * np.sin(turn)
        y, x = np.indices(mask.shape)
        pixels[np.hypot((x - column) / np.cos(turn), y - row) <= MARK_RADIUS] = (30, 40, 150)
    return replace(view, image=pixels)


def twin_views(number: int, azimuths: Sequence[int]) -> Objects:
    views = data.coil_views(number, azimuths)
    return {f"plain{number}": views, f"marked{number}": [marked(view) for view in views]}


def twins(count: int) -> None:
    """Each scene holds one twin, from an azimuth that was not learned, and both are asked for."""
    model = common.learn(
        {name: v for n in TWINS for name, v in twin_views(n, data.LEARNED_AZIMUTHS).items()}
    )
    off = {a: planar.degrees_apart(a, MARK_AZIMUTH) for a in data.TEST_AZIMUTHS}
    sides = {
        "visible": [a for a in off if off[a] <= SHOWN_WITHIN],
        "turned away": [a for a in off if off[a] >= AWAY_BEYOND],
    }
    common.heading("Mark", "Questions", "Right (0.95)", "Wrong 'found' (0.01)", "Answers", "ms")
    recipe = replace(UNHIDDEN, width=320, height=240, count=1, size=(80, 128))
    for side, azimuths in sides.items():
        right, wrong, answers, seconds = 0, 0, Counter[str](), []
        for number in TWINS:
            pair = twin_views(number, azimuths)
            for scene in synthesize(pair, data.photos(), recipe, scenes=count, seed=SEED + number):
                for name in pair:
                    start = time.perf_counter()
                    answer = model.find(name, scene.image)
                    seconds.append(time.perf_counter() - start)
                    there = name == scene.instances[0].name
                    answers[answer.status] += 1
                    if side == "visible":
                        right += answer.status == ("found" if there else "absent")
                    elif answer.next_azimuth is not None:
                        apart = planar.degrees_apart(answer.next_azimuth, MARK_AZIMUTH)
                        right += apart <= SHOWN_WITHIN
                    wrong += answer.status == "found" and not there
        total = answers.total()
        common.row(
            *(side, total, f"{right / total:.3f}", f"{wrong / total:.3f}"),
            ", ".join(f"{status} {times}" for status, times in sorted(answers.items())),
            f"{1000 * statistics.median(seconds):.0f}",
        )


def large_scenes(count: int, size: tuple[int, int]) -> tuple[co.Model, Sequence[Scene]]:
    """Twelve megapixels of photographs, with 12 of 20 learned objects in each."""
    numbers = range(3, 101, 5)
    recipe = replace(UNHIDDEN, width=4000, height=3000, size=size)
    unseen = data.coil(numbers, data.TEST_AZIMUTHS)
    scenes = synthesize(unseen, data.photos(), recipe, scenes=count, seed=SEED)
    return common.learn(data.coil(numbers)), scenes


def agent(count: int) -> None:
    common.heading(
        *("Size of the view, px", "Questions", "Same answer as a full search", "Of those there"),
        *("Share of pixels: mean, most (0.25)", "Seconds: agent, full search"),
    )
    for size in (160, 320), (80, 160):
        model, scenes = large_scenes(max(1, count // 10), size)
        same, there, shares, seconds = [], [], [], []
        for scene in scenes:
            camera = PhotoCamera(scene.image)
            for name in model.names:
                times = [time.perf_counter()]
                visit = look_for(model, name, camera)
                times.append(time.perf_counter())
                full = model.find(name, scene.image)
                seconds.append(np.diff([*times, time.perf_counter()]))
                same.append(_agree(visit.answer, full))
                there.append(full.detection is not None)
                shares.append(visit.share)
        common.row(
            *("{} to {}".format(*size), len(same), f"{np.mean(same):.3f}"),
            f"{np.compress(there, same).sum()} of {sum(there)}",
            f"{np.mean(shares):.3f}, {max(shares):.3f}",
            "{:.2f}, {:.2f}".format(*np.median(seconds, axis=0)),
        )


def _agree(first: co.Answer, second: co.Answer) -> bool:
    one, other = first.detection, second.detection
    if one is None or other is None:
        return first.status == second.status
    near = np.hypot(one.x - other.x, one.y - other.y) <= 15 * other.scale
    return bool(near) and first.status == second.status


ROWS = {"flat-shapes": flat_shapes, "twins": twins, "agent": agent}


def main() -> None:
    parser = common.parser(__doc__, ROWS)
    parser.add_argument("--scenes", type=int, default=10, help="per row, or per pair of twins")
    options = parser.parse_args()
    co.set_threads(options.threads)
    for name in common.choose(options.rows or ROWS, ROWS):
        ROWS[name](options.scenes)


if __name__ == "__main__":
    main()
