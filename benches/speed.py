"""Speed, scaling, size and memory beside their targets, as ratios within one run.

The two sides of a ratio take turns, and their answers are judged: a row with wrong answers fails
whatever its time.
"""

import copy
import itertools
import math
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import coherency_rs as co
import cv2
import numpy as np
from coherency_rs._io.pictures import Pixels, read_pixels
from coherency_rs.suite import Evaluation, Scene, read_scenes, write_scenes
from PIL import Image

from benches import common, sets, worker
from benches.common import timed
from benches.compare import Runner, as_right, race, runner, set_threads
from benches.peers.base import Peer
from benches.peers.hough import HoughPeer
from benches.peers.template import TemplatePeer
from training import data
from training.data import COIL, Objects

#: Where no rival's answers set the bar, a time counts only with at least this F.
MIN_F = 0.9
#: How much F 1,000 objects may lose against 100.
MAX_F_LOST = 0.02
CELL, CELL_SCALE = "trapezoid-cell", (0.9, 1.1)
#: Rounds of work that takes seconds.
FEW = 3


@dataclass(frozen=True)
class Result:
    work: str
    measured: str
    value: float
    #: The bounds that `value` should keep.
    least: float = 0
    most: float = math.inf
    right: bool = True

    def cells(self) -> list[str]:
        target = f"at least {self.least:g}" if self.least else f"at most {self.most:g}"
        verdict = "met" if self.least <= self.value <= self.most else "**not met**"
        if not self.least and self.most == math.inf:
            target = verdict = ""
        verdict = verdict if self.right else "**void: wrong answers**"
        return [self.work, self.measured, f"{self.value:.3g}", target, verdict]


@dataclass
class Bench:
    """What several rows share, made when the first needs it."""

    numbers: tuple[int, ...]
    count: int
    threads: int
    scratch: Path

    @cached_property
    def objects(self) -> Objects:
        return data.coil(self.numbers)

    @cached_property
    def scenes(self) -> list[Scene]:
        return list(sets.mixed_scenes(sets.scored(self.numbers))[: self.count])

    @cached_property
    def learning(self) -> tuple[float, co.Model]:
        def learn(objects: Objects) -> co.Model:
            model = common.learn(objects)
            # The first search builds the kd-tree, which is part of learning.
            model.detect(Image.new("RGB", (64, 64), "red"))
            return model

        return timed(learn, self.objects)

    @property
    def model(self) -> co.Model:
        return self.learning[1]

    @cached_property
    def file(self) -> Path:
        self.model.save(path := self.scratch / "coil.safetensors")
        return path

    @cached_property
    def peer_learning(self) -> tuple[float, HoughPeer]:
        peer = HoughPeer(self.objects)
        return peer.seconds, peer

    def large_scenes(self, area: float, count: int, scenes: int) -> list[Scene]:
        """Mixed scenes with `area` times the pixels, and `count` instances."""
        width, height = (round(side * math.sqrt(area)) for side in (640, 480))
        recipe = replace(sets.MIXED, width=width, height=height, count=count)
        return list(sets.mixed_scenes(sets.scored(self.numbers), recipe, count=scenes))


def _times(*evaluations: Evaluation) -> str:
    return " against ".join(f"{1000 * e.seconds:.1f} ms (F {e.overall.f:.3f})" for e in evaluations)


def _against_peer(bench: Bench, work: str, run: Runner, least: float) -> Result:
    peer = runner(bench.peer_learning[1], "thesis")
    ours, theirs = race((run, bench.scenes), (peer, bench.scenes))
    ratio = theirs.seconds / ours.seconds
    return Result(work, _times(ours, theirs), ratio, least, right=as_right(ours, theirs))


def mixed(bench: Bench) -> Iterator[Result]:
    work = "Mixed scenes: times as fast as the peer"
    yield _against_peer(bench, work, runner(bench.model, "thesis"), 6)


def avx2(bench: Bench) -> Iterator[Result]:
    file = bench.file
    with worker.fresh_process(bench.threads, COHERENCY_SIMD="avx2") as process:
        work = f"The same, capped at {process.submit(worker.simd_level).result()} (the peer is not)"
        yield _against_peer(
            bench, work, lambda scene: process.submit(worker.judge, file, scene).result(), 5
        )


def threads(bench: Bench) -> Iterator[Result]:
    run = runner(bench.model, "thesis")

    def with_threads(count: int, scene: Scene) -> Evaluation:
        co.set_threads(count)
        run(scene)  # Starts the new threads.
        return run(scene)

    one, two = race(*((partial(with_threads, count), bench.scenes) for count in (1, 2)))
    co.set_threads(bench.threads)
    found = [[o.detection for r in each.results for o in r.outcomes] for each in (one, two)]
    ratio = one.seconds / two.seconds
    yield Result(
        "Two threads against one", _times(two, one), ratio, 1.8, right=found[0] == found[1]
    )


class _SiftAlone(Peer):
    def __call__(self, pixels: Pixels) -> list:
        self.root_sift(cv2.SIFT_create(), self.grey(pixels))
        return []


def _cell_array() -> tuple[list[co.View], Scene]:
    parts = sets.photographs("industrial-parts")
    return parts.objects()[CELL], next(s for s in parts.scenes if s.name == "cell-array.jpg")


def cell_array(_: Bench) -> Iterator[Result]:
    views, scene = _cell_array()
    runners = (
        runner(common.learn({CELL: views}), "box", scale=CELL_SCALE),
        runner(_SiftAlone(), "box"),
        runner(TemplatePeer(CELL, read_pixels(views[0].image)), "box"),
    )
    scenes = [replace(scene, image=read_pixels(scene.image))] * FEW
    ours, sift, sweep = race(*((run, scenes) for run in runners))
    yield Result(
        "12 megapixels, one part, known scale: times as fast as SIFT's extraction",
        f"{_times(ours)} against {1000 * sift.seconds:.0f} ms",
        sift.seconds / ours.seconds,
        20,
        right=ours.overall.f >= MIN_F,
    )
    work = "The same: times as fast as a `matchTemplate` sweep"
    yield Result(
        work, _times(ours, sweep), sweep.seconds / ours.seconds, right=as_right(ours, sweep)
    )


def learning(bench: Bench) -> Iterator[Result]:
    ours, theirs = bench.learning[0], bench.peer_learning[0]
    (judged,) = race((runner(bench.model, "thesis"), bench.scenes))
    yield Result(
        f"Learning {len(bench.numbers)} objects: times as fast as the peer",
        f"{ours:.2f} s (F {judged.overall.f:.3f}) against {theirs:.1f} s",
        theirs / ours,
        5,
        right=judged.overall.f >= MIN_F,
    )


def _with_copies(objects: Objects) -> Objects:
    """Each object and nine copies, mirrored or with channels swapped, named `name/1` and so on."""
    orders = [np.s_[:], np.s_[::-1], *([0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1])]
    changes = list(itertools.product((1, -1), orders))[:10]
    return {
        f"{name}/{number}": [
            replace(view, image=_Changed(view.image, step, order), mask=view.mask[:, ::step])
            for view in views
        ]
        for number, (step, order) in enumerate(changes)
        for name, views in objects.items()
    }


@dataclass(frozen=True)
class _Changed:
    """A copy that takes no memory until it is learned."""

    pixels: np.ndarray
    step: int
    order: Sequence[int] | slice

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        return self.pixels[:, :: self.step, self.order]


def thousand(bench: Bench) -> Iterator[Result]:
    def originals(model: co.Model, pixels: Pixels) -> list[co.Detection]:
        return [replace(found, name=found.name.split("/")[0]) for found in model.detect(pixels)]

    models = common.learn(_with_copies(bench.objects)), bench.model
    many, few = race(*((runner(partial(originals, m), "thesis"), bench.scenes) for m in models))
    work = f"{len(models[0].names):,} objects against {len(bench.numbers)}"
    lost = few.overall.f - many.overall.f
    yield Result(f"{work}: time", _times(many, few), many.seconds / few.seconds, most=1.5)
    yield Result(f"{work}: F lost", "", max(lost, 0), most=MAX_F_LOST)


def scaling(bench: Bench) -> Iterator[Result]:
    count = min(bench.count, 5)
    groups = bench.scenes[:count], *(bench.large_scenes(10, n, count) for n in (12, 120))
    small, large, full = race(*((runner(bench.model, "thesis"), scenes) for scenes in groups))
    for work, more, less in (
        ("Ten times the pixels", large, small),
        ("Ten times the instances", full, large),
        ("Ten times both", full, small),
    ):
        right = more.overall.recall >= MIN_F
        yield Result(
            f"{work}: time", _times(more, less), more.seconds / less.seconds, most=11, right=right
        )


def changes(bench: Bench) -> Iterator[Result]:
    image = bench.scenes[0].image
    # An object that the scene shows, so that the next search proves the change.
    name = bench.model.detect(image)[0].name
    rest = common.learn({other: views for other, views in bench.objects.items() if other != name})

    def add(model: co.Model) -> bool:
        model.add(name, bench.objects[name])
        return name in model.detect(image).name

    def remove(model: co.Model) -> bool:
        model.remove(name)
        return name not in model.detect(image).name

    whole = bench.learning[0]
    for verb, change, start in (("Adding", add, rest), ("Removing", remove, bench.model)):
        times, rights = zip(*(timed(change, copy.copy(start)) for _ in range(FEW)), strict=True)
        seconds = statistics.median(times)
        work = f"{verb} one object, then a search: share of learning all"
        measured = f"{1000 * seconds:.0f} ms against {whole:.2f} s"
        yield Result(work, measured, seconds / whole, most=0.1, right=all(rights))


def size(bench: Bench) -> Iterator[Result]:
    megabytes = bench.file.stat().st_size / 1e6
    work = "Model file: MB per 36-view object"
    yield Result(work, f"{megabytes:.1f} MB", megabytes / len(bench.numbers), most=1.5)


def loading(bench: Bench) -> Iterator[Result]:
    image, runs = bench.scenes[0].image, []
    for _ in range(FEW):
        with worker.fresh_process(bench.threads) as process:
            runs.append(process.submit(worker.cold_start, bench.file, image).result())
    first, later = (statistics.median(run[column] for run in runs) for column in (0, 1))
    yield Result(
        "Loading and the first search: times a later one",
        f"{1000 * first:.0f} ms against {1000 * later:.1f} ms",
        first / later,
        most=10,
        right=all(run[2] == bench.model.detect(image) for run in runs),
    )


def memory(bench: Bench) -> Iterator[Result]:
    views, cells = _cell_array()
    common.learn({CELL: views}).save(cell_file := bench.scratch / "cell.safetensors")
    area = 12e6 / (640 * 480)
    truth = write_scenes(bench.large_scenes(area, 120, 1), bench.scratch / "large")
    for what, file, scene in (
        (f"colour, {len(bench.numbers)} objects", bench.file, read_scenes(truth)[0]),
        ("grey, one part", cell_file, cells),
    ):
        with worker.fresh_process(bench.threads) as process:
            peak, judged = process.submit(worker.peak_memory, file, scene).result()
        work = f"12 megapixels, {what}, any scale: MB beyond the model"
        yield Result(work, _times(judged), peak, most=500, right=judged.overall.recall >= MIN_F)


ROWS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    row.__name__.replace("_", "-"): row
    for row in (
        *(mixed, avx2, threads, cell_array, learning, thousand),
        *(scaling, changes, size, loading, memory),
    )
}


def main() -> None:
    parser = common.parser(__doc__, ROWS)
    parser.add_argument("--learn", type=common.numbers, default=COIL, help="COIL objects (1-100)")
    parser.add_argument("--scenes", type=int, default=20, help="mixed scenes to time (20)")
    options = parser.parse_args()
    set_threads(options.threads)
    print(f"{common.machine()}; OpenCV {cv2.__version__}")
    common.heading("Work", "Measured", "Figure", "Target", "")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.learn, options.scenes, options.threads, Path(scratch))
        for name in common.choose(options.rows or ROWS, ROWS):
            for result in ROWS[name](bench):
                common.row(*result.cells())


if __name__ == "__main__":
    main()
