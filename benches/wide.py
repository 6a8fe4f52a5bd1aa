"""The time of every feature, from Python and from the command line, on small and large inputs.

Objects are crops of photographs that no accuracy target uses, pasted on other photographs. Each
time is a median, and is followed by what the call found or made. A command's time includes the
start of Python, loading the model and decoding the picture.
"""

import copy
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs import suite
from coherency_rs.cues.pathways import CUE_NAMES
from coherency_rs.suite import Camera, Recipe, planar
from PIL import Image

from benches import common, sets
from benches.common import timed
from training import data

PART_SIDE = 128
#: A call is repeated until this many seconds have passed, and at most this many times.
PATIENCE, MAX_REPEATS = 0.5, 7
#: The slower methods get no larger a scene than this, and no more objects.
SLOW_CANVAS, SLOW_OBJECTS = (1280, 960), 12


@dataclass
class Workload:
    """Objects and scenes, as arrays and as the files that commands read."""

    folder: Path
    threads: int
    object_count: int
    canvas: tuple[int, int]
    instances: int
    batch: int

    def __str__(self) -> str:
        return f"{self.object_count} objects, {self.canvas[0]} x {self.canvas[1]}"

    @cached_property
    def objects(self) -> dict[str, np.ndarray]:
        photos = (Image.open(path) for path in data.photos()[::-1][: self.object_count])
        crops = (photo.crop(sets.busiest_crop(photo, PART_SIDE)) for photo in photos)
        return {f"part{number:03d}": np.asarray(crop) for number, crop in enumerate(crops)}

    @cached_property
    def objects_folder(self) -> Path:
        (folder := self.folder / "objects").mkdir(parents=True)
        for name, pixels in self.objects.items():
            Image.fromarray(pixels).save(folder / f"{name}.png")
        return folder

    def synthesize(self) -> suite.Scene:
        width, height = self.canvas
        recipe = Recipe(width=width, height=height, count=self.instances, size=(100, 140))
        recipe = replace(recipe, camera=Camera(noise=0.01))
        return suite.synthesize(self.objects, data.photos()[:100], recipe, seed=7)[0]

    @cached_property
    def scene(self) -> suite.Scene:
        return self.synthesize()

    @cached_property
    def truth(self) -> Path:
        return suite.write_scenes([self.scene], self.folder / "truth")

    @cached_property
    def photo(self) -> Path:
        self.folder.mkdir(exist_ok=True)
        Image.fromarray(self.scene.image).save(path := self.folder / "scene.jpg", quality=92)
        return path

    @cached_property
    def photos(self) -> list[Path]:
        return [shutil.copy(self.photo, self.folder / f"{n}.jpg") for n in range(self.batch)]

    @cached_property
    def model(self) -> co.Model:
        return common.learn(self.objects)

    @cached_property
    def thesis(self) -> co.Model:
        return common.learn(self.objects, co.Config.thesis())

    def saved(self, preset: str = "model") -> Path:
        if not (path := self.folder / f"{preset}.safetensors").exists():
            self.folder.mkdir(exist_ok=True)
            getattr(self, preset).save(path)
        return path

    @cached_property
    def slow(self) -> "Workload":
        """This workload, or a part of it that the slower methods finish in seconds."""
        if self.canvas <= SLOW_CANVAS:
            return self
        self.folder.mkdir(exist_ok=True)
        return Workload(self.folder / "slow", self.threads, SLOW_OBJECTS, SLOW_CANVAS, 12, 1)

    def judge(self, found: Sequence[co.Detection]) -> str:
        scores = suite.evaluate(lambda _: found, [self.scene]).overall
        return f"{scores.right} right, {scores.false} false"

    def judge_lines(self, output: str) -> str:
        """Judge `--format jsonl`'s first picture."""
        entries = json.loads(output.splitlines()[0])["detections"]
        arrays = ("transform", "corners", "outline")
        return self.judge(
            [
                co.Detection(**entry | {key: np.array(entry[key]) for key in arrays})
                for entry in entries
            ]
        )


@dataclass(frozen=True)
class Case:
    """One feature: a call and a command, each with a function that describes its result."""

    call: Callable[[], object] | None = None
    describe: Callable[..., str] | None = None
    command: Sequence[object] | None = None
    describe_output: Callable[[str], str] | None = None


def _objects(model: co.Model) -> str:
    return f"{len(model.names)} objects"


def _megabytes(path: Path, _: object) -> str:
    return f"{path.stat().st_size / 1e6:.1f} MB"


def start_up(_: Workload) -> Case:
    importing = [sys.executable, "-c", "import coherency_rs"]
    return Case(partial(subprocess.run, importing, check=True), None, ["--help"])


def learn(work: Workload, config: co.Config) -> Case:
    command = ["learn", work.objects_folder, "-o", made := work.folder / "learned.safetensors"]
    (options := work.folder / "config.toml").write_text(config.to_toml())
    call = partial(common.learn, work.objects, config)
    return Case(call, _objects, [*command, "--config", options], partial(_megabytes, made))


def add(work: Workload) -> Case:
    model, picture = work.model, next(work.objects_folder.iterdir())
    pixels = work.objects[picture.stem][::-1]

    def call() -> co.Model:
        (changed := copy.copy(model)).add("new", pixels)
        return changed

    file = shutil.copy(work.saved(), work.folder / "added.safetensors")
    return Case(call, _objects, ["learn", picture, "--name", "new", "--add", "-o", file])


def remove(work: Workload) -> Case:
    model = work.model

    def call() -> co.Model:
        (changed := copy.copy(model)).remove(model.names[0])
        return changed

    return Case(call, _objects)


def save(work: Workload) -> Case:
    return Case(partial(work.model.save, work.saved()), partial(_megabytes, work.saved()))


def load(work: Workload) -> Case:
    return Case(partial(co.Model.load, work.saved()), _objects, ["info", work.saved()])


def detect(work: Workload, preset: str = "model", **options: object) -> Case:
    command = ["detect", work.saved(preset), work.photo, "--format", "jsonl"]
    for option, value in options.items():
        flag = {"names": "name", "cues": "cue"}.get(option, option.replace("_", "-"))
        command += [f"--{flag}", *(value if isinstance(value, tuple) else [value])]
    call = partial(getattr(work, preset).detect, work.scene.image, **options)
    return Case(call, work.judge, command, work.judge_lines)


def detect_many(work: Workload) -> Case:
    model, photos = work.model, work.photos
    return Case(
        lambda: list(model.detect_many(photos)),
        lambda found: f"{len(found)} files",
        ["detect", work.saved(), *photos, "--format", "jsonl"],
        lambda output: f"{len(output.splitlines())} files",
    )


def draw(work: Workload) -> Case:
    found = work.model.detect(work.scene.image)
    command = ["detect", work.saved(), work.photo, "--draw", work.folder / "drawn"]
    return Case(partial(found.draw, work.scene.image), lambda _: f"{len(found)} outlines", command)


def find(work: Workload) -> Case:
    name = work.scene.instances[0].name
    call = partial(work.model.find, name, work.scene.image)
    return Case(call, lambda answer: answer.status, ["find", work.saved(), name, work.photo])


def explain(work: Workload, preset: str = "model") -> Case:
    call = partial(getattr(work, preset).explain, work.scene.image)
    return Case(call, lambda explanation: work.judge(explanation.detections))


def synth(work: Workload) -> Case:
    command = ["synth", work.objects_folder, "--scenes", 1, "--count", work.instances]
    command += ["--canvas", *work.canvas, "--size", 100, 140, "--noise", 0.01]
    command += ["--backgrounds", data.folder("photos"), "-o", work.folder / "output"]
    return Case(work.synthesize, lambda scene: f"{len(scene.instances)} instances", command)


def evaluate(work: Workload) -> Case:
    return Case(
        partial(suite.evaluate, work.model, [work.scene]),
        lambda evaluation: f"F {evaluation.overall.f:.2f}",
        ["evaluate", work.saved(), work.truth, "--format", "json"],
        lambda output: f"F {json.loads(output)['overall']['f']:.2f}",
    )


def report(work: Workload) -> Case:
    """With a threshold that nothing reaches, so that every instance needs a crop."""
    evaluation, page = suite.evaluate(work.model, [work.scene]).at(2), work.folder / "report.html"
    return Case(partial(suite.write_report, evaluation, page), partial(_megabytes, page))


def tune(work: Workload) -> Case:
    command = ["tune", work.objects_folder, work.truth, "-o", work.folder / "tuned.toml"]
    call = partial(suite.tune, work.objects, [work.scene])
    return Case(call, lambda config: f"effort {config.effort:g}", command)


def _around_first(work: Workload) -> tuple[int, int]:
    """30 degrees that hold the first instance."""
    first = work.scene.instances[0]
    angle = round(planar.pose(first.transform, first.view_size)[1])
    return angle - 15, angle + 15


def _slow(
    make: Callable[..., Case], *more: object, **options: object
) -> Callable[[Workload], Case]:
    return lambda work: make(work.slow, *more, **options)


FEATURES: dict[str, Callable[[Workload], Case]] = {
    "start-up": start_up,
    "learn": partial(learn, config=co.Config()),
    **{feature.__name__: feature for feature in (add, remove, save, load, detect)},
    "detect-names": lambda work: detect(work, names=work.scene.instances[0].name),
    "detect-scale": partial(detect, scale=(0.75, 1.15)),
    "detect-angle": lambda work: detect(work, angle=_around_first(work)),
    "detect-region": lambda work: detect(work, region=(0, 0, *(s // 2 for s in work.canvas))),
    "detect-min-score": partial(detect, min_score=0.8),
    "detect-max-count": partial(detect, max_count=1),
    "detect-many": detect_many,
    **{feature.__name__: feature for feature in (draw, find, explain, synth, evaluate, report)},
}
SLOW_FEATURES: dict[str, Callable[[Workload], Case]] = {
    "tune": _slow(tune),
    "thesis-learn": _slow(learn, co.Config.thesis()),
    "thesis-detect": _slow(detect, "thesis"),
    "thesis-explain": _slow(explain, "thesis"),
    **{f"cue-{name}": _slow(detect, cues=name) for name in CUE_NAMES},
}


def _median(call: Callable[[], object], describe: Callable[..., str] | None) -> str:
    times: list[float] = []
    while sum(times) < PATIENCE and len(times) < MAX_REPEATS:
        seconds, result = timed(call)
        times.append(seconds)
    milliseconds = 1000 * statistics.median(times)
    text = f"{milliseconds:,.0f} ms" if milliseconds >= 10 else f"{milliseconds:.1f} ms"
    return f"{text} ({describe(result)})" if describe else text


def _run(command: Sequence[object], work: Workload) -> str:
    shutil.rmtree(work.folder / "output", ignore_errors=True)  # `synth` overwrites nothing.
    threads = [] if command[0] in ("--help", "synth") else ["--threads", work.threads]
    words = [sys.executable, "-m", "coherency_rs", *map(str, (*command, *threads))]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def _cells(case: Case, work: Workload) -> Iterator[str]:
    yield _median(case.call, case.describe) if case.call else ""
    yield _median(partial(_run, case.command, work), case.describe_output) if case.command else ""


def main() -> None:
    features = FEATURES | SLOW_FEATURES
    parser = common.parser(__doc__, features)
    parser.add_argument("--only", choices=("small", "large"), help="one size of input")
    options = parser.parse_args()
    co.set_threads(options.threads)
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {"small": (4, (640, 480), 4, 32), "large": (80, (4000, 3000), 120, 3)}
        loads = {
            size: Workload(Path(scratch, size), options.threads, *values)
            for size, values in sizes.items()
            if options.only in (None, size)
        }
        print(common.machine())
        for size, work in loads.items():
            slow = "" if work.slow is work else f"; for tune, thesis and cues, {work.slow}"
            print(f"{size.title()}: {work}{slow}.")
        ways = [f"{way}, {size}" for size in loads for way in ("Python", "Command")]
        common.heading("Feature", *ways)
        failed = []
        for name in common.choose(options.rows or features, features):
            try:
                cells = [c for work in loads.values() for c in _cells(features[name](work), work)]
            except Exception:  # One broken feature should not cost the rest of the table.
                traceback.print_exc()
                failed.append(name)
                cells = ["**failed**"] * len(ways)
            common.row(name, *cells)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
