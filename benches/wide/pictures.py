"""Learning from pictures and searching pictures: crops of photographs, pasted on other ones."""

import copy
import json
import math
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import coherency_rs as co
import numpy as np
from coherency_rs import suite
from coherency_rs.cues.pathways import CUE_NAMES
from coherency_rs.suite import Camera, Recipe, planar
from PIL import Image, ImageDraw

from benches import common
from benches.wide import case
from benches.wide.case import MIN_SHARE, Case, Workload, encoded, expect, expect_found
from training import data

#: The slower methods get no larger a scene than this, and no more objects.
SLOW_CANVAS, SLOW_OBJECTS = (1280, 960), 12
#: These methods do less well than the default on prints in clutter. Each is held to a share a
#: little under what it reaches, in place of `MIN_SHARE`.
THESIS_SHARE = 0.45
CUE_SHARES = {
    "colour-contours": 0.2,
    "colour-histogram": 0.3,
    "grey-contours": 0.65,
    "receptive-fields": 0.65,
}


@dataclass
class Pictures(Workload):
    """Objects and scenes, as arrays and as the files that commands read."""

    object_count: int
    canvas: tuple[int, int]
    instances: int
    batch: int
    is_plain: bool = False

    def __str__(self) -> str:
        text = f"{self.object_count} objects, {self.canvas[0]} x {self.canvas[1]}"
        return text if self.slow is self else f"{text}; for tune, thesis and cues, {self.slow}"

    @cached_property
    def objects(self) -> dict[str, np.ndarray]:
        if not self.is_plain:
            return case.prints(self.object_count)
        rng, shapes = np.random.default_rng(0), {}
        for number in range(self.object_count):
            corners = np.exp(2j * np.pi * np.arange(sides := 5 + number % 4) / sides)
            corners = 64 + 64j + corners * rng.uniform(30, 62, sides)
            shape, hue = Image.new("RGBA", (128, 128)), 360 * number // self.object_count
            ImageDraw.Draw(shape).polygon(corners.view(float).tolist(), f"hsv({hue}, 80%, 85%)")
            shapes[f"shape{number:03d}"] = np.asarray(shape)
        return shapes

    @cached_property
    def objects_folder(self) -> Path:
        for name, pixels in self.objects.items():
            self.file(f"objects/{name}.png", encoded(pixels, "PNG"))
        return self.path("objects")

    def synthesize(self) -> suite.Scene:
        width, height = self.canvas
        recipe = Recipe(width=width, height=height, count=self.instances, size=(100, 140))
        recipe = replace(recipe, camera=Camera(noise=0.01))
        return suite.synthesize(self.objects, data.photos()[:100], recipe, seed=7)[0]

    @cached_property
    def scene(self) -> suite.Scene:
        return self.cached("scene", self.synthesize)

    @cached_property
    def truth(self) -> Path:
        return suite.write_scenes([self.scene], self.folder / "truth")

    @cached_property
    def photo(self) -> Path:
        return self.file("scene.jpg", encoded(self.scene.image))

    @cached_property
    def photos(self) -> list[Path]:
        return [shutil.copy(self.photo, self.folder / f"{n}.jpg") for n in range(self.batch)]

    @cached_property
    def model(self) -> co.Model:
        return common.learn(self.objects)

    @cached_property
    def thesis(self) -> co.Model:
        return common.learn(self.objects, co.Config.thesis())

    @cached_property
    def slow(self) -> "Pictures":
        """This workload, or a part of it that the slower methods finish in seconds."""
        if self.canvas <= SLOW_CANVAS:
            return self
        return Pictures(self.folder / "slow", SLOW_OBJECTS, SLOW_CANVAS, 12, 1)

    @cached_property
    def plain(self) -> "Pictures":
        """The same with shapes of one colour, which are what the cue of regions is for."""
        return replace(self, folder=self.folder / "plain", is_plain=True)

    def judge(
        self, found: Sequence[co.Detection], wanted: int | None = None, share: float = MIN_SHARE
    ) -> str:
        """`wanted` is how many of the instances a narrowed search asks for."""
        right = suite.evaluate(lambda _: found, [self.scene]).overall.right
        return expect_found(right, wanted or self.instances, len(found), share)

    def judge_model(self, model: co.Model, objects: int | None = None) -> str:
        """It has so many objects, and finds the last of the given ones."""
        name, pixels = next(reversed(self.objects.items()))
        found = model.detect(np.pad(pixels, ((40, 40), (40, 40), (0, 0))), max_count=1)
        is_right = list(found.name) == [name] and len(model.names) == (objects or self.object_count)
        return expect(is_right, f"{len(model.names)} objects")

    def count(self, is_wanted: Callable[[suite.Instance], object]) -> int:
        return sum(bool(is_wanted(each)) for each in self.scene.instances)


def start_up(_: Pictures) -> Case:
    importing = [sys.executable, "-c", "import coherency_rs; coherency_rs.Model"]
    return Case(
        partial(subprocess.run, importing, check=False),
        lambda done: expect(done.returncode == 0, "imported"),
        ["--help"],
        lambda output: expect("detect" in output, "the help"),
    )


def learn(work: Pictures, config: co.Config) -> Case:
    options = work.file("config.toml", config.to_toml().encode())
    call = partial(common.learn, work.objects, config)
    return case.learning(work, call, work.judge_model, work.objects_folder, "--config", options)


def add(work: Pictures) -> Case:
    model, pixels = work.model, next(iter(work.objects.values()))[::-1]
    picture, file = work.file("new.png", encoded(pixels, "PNG")), work.path("added.safetensors")
    check = partial(work.judge_model, objects=work.object_count + 1)

    def call() -> co.Model:
        (changed := copy.copy(model)).add("new", pixels)
        return changed

    command = ["learn", picture, "--add", "-o", file]
    reset = partial(shutil.copy, work.saved(), file)
    return Case(call, check, command, lambda _: check(co.Model.load(file)), reset=reset)


def remove(work: Pictures) -> Case:
    model, file = work.model, work.path("removed.safetensors")
    check = partial(work.judge_model, objects=work.object_count - 1)

    def call() -> co.Model:
        (changed := copy.copy(model)).remove(model.names[0])
        return changed

    command, reset = ["remove", file, model.names[0]], partial(shutil.copy, work.saved(), file)
    return Case(call, check, command, lambda _: check(co.Model.load(file)), reset=reset)


def save(work: Pictures) -> Case:
    file = work.saved()
    return Case(
        partial(work.model.save, file),
        lambda _: f"{work.judge_model(co.Model.load(file))}, {file.stat().st_size / 1e6:.1f} MB",
    )


def load(work: Pictures) -> Case:
    return Case(
        partial(co.Model.load, work.saved()),
        work.judge_model,
        ["info", work.saved()],
        lambda output: expect(all(name in output for name in work.objects), "all listed"),
    )


def detect(
    work: Pictures,
    preset: str = "model",
    wanted: int | None = None,
    share: float = MIN_SHARE,
    **options: object,
) -> Case:
    command = ["detect", work.saved(preset), work.photo]
    for option, value in options.items():
        flag = {"names": "name", "cues": "cue"}.get(option, option.replace("_", "-"))
        command += [f"--{flag}", *(value if isinstance(value, tuple) else [value])]
    call = partial(getattr(work, preset).detect, work.scene.image, **options)
    return case.searching(call, partial(work.judge, wanted=wanted, share=share), *command)


def detect_names(work: Pictures) -> Case:
    name = work.scene.instances[0].name
    return detect(work, wanted=work.count(lambda each: each.name == name), names=name)


def detect_angle(work: Pictures) -> Case:
    """Within 30 degrees that hold the first instance."""
    angles = [planar.pose(each.transform, each.view_size)[1] for each in work.scene.instances]
    middle = round(angles[0])
    wanted = sum(abs(math.remainder(angle - middle, 360)) < 15 for angle in angles)
    return detect(work, wanted=wanted, angle=(middle - 15, middle + 15))


def detect_region(work: Pictures) -> Case:
    """Within a quarter of the picture."""
    width, height = (side // 2 for side in work.canvas)
    wanted = work.count(lambda each: each.bbox[2] < width and each.bbox[3] < height)
    return detect(work, wanted=wanted, region=(0, 0, width, height))


def detect_many(work: Pictures) -> Case:
    model, photos = work.model, work.photos

    def check(results: Sequence[Sequence[co.Detection]]) -> str:
        answers = [work.judge(found) for found in results]
        return expect(len(answers) == len(photos), f"{len(answers)} files")

    return Case(
        lambda: list(model.detect_many(photos)),
        check,
        ["detect", work.saved(), *photos, "--format", "jsonl"],
        lambda output: check(case.detections_in(output)),
    )


def draw(work: Pictures) -> Case:
    found, folder = work.model.detect(work.scene.image), work.path("drawn")

    def check(drawing: Image.Image) -> str:
        """The picture has changed along each outline."""
        pixels = np.asarray(drawing.convert("RGB"), np.int16)
        change = np.abs(pixels - work.scene.image).max(axis=2)
        places = (each.outline.round().astype(int).T for each in found)
        drawn = sum(np.mean(change[y % len(change), x % work.canvas[0]]) > 30 for x, y in places)
        return expect_found(drawn, work.instances, drawn) + " outlines"

    command = ["detect", work.saved(), work.photo, "--draw", folder]
    call = partial(found.draw, work.scene.image)
    return Case(call, check, command, lambda _: check(Image.open(next(folder.iterdir()))))


def find(work: Pictures) -> Case:
    name = work.scene.instances[0].name
    return Case(
        partial(work.model.find, name, work.scene.image),
        lambda answer: expect(answer, answer.status),
        ["find", work.saved(), name, work.photo],
        lambda output: expect("found" in output, "found"),
    )


def explain(work: Pictures, preset: str = "model", share: float = MIN_SHARE) -> Case:
    call = partial(getattr(work, preset).explain, work.scene.image)
    return Case(call, lambda explanation: work.judge(explanation.detections, share=share))


def synth(work: Pictures) -> Case:
    def check(scene: suite.Scene) -> str:
        return expect(len(scene.instances) == work.instances, f"{len(scene.instances)} instances")

    command = ["synth", work.objects_folder, "--scenes", 1, "--count", work.instances]
    command += ["--canvas", *work.canvas, "--size", 100, 140, "--noise", 0.01]
    command += ["--backgrounds", data.folder("photos"), "-o", made := work.path("synthetic")]
    reset = partial(shutil.rmtree, made, ignore_errors=True)
    return Case(
        work.synthesize, check, command, lambda _: check(suite.read_scenes(made)[0]), reset=reset
    )


def _judge_f(f: float) -> str:
    return expect(f >= MIN_SHARE, f"F {f:.2f}")


def evaluate(work: Pictures) -> Case:
    return Case(
        partial(suite.evaluate, work.model, [work.scene]),
        lambda evaluation: _judge_f(evaluation.overall.f),
        ["evaluate", work.saved(), work.truth, "--format", "json"],
        lambda output: _judge_f(json.loads(output)["overall"]["f"]),
    )


def report(work: Pictures) -> Case:
    """With a threshold that nothing reaches, so that every instance needs a crop."""
    evaluation, page = suite.evaluate(work.model, [work.scene]).at(2), work.path("report.html")

    def check(_: object) -> str:
        pictures = page.read_text().count("<img ")
        return expect(pictures >= work.instances, f"{pictures} pictures")

    return Case(partial(suite.write_report, evaluation, page), check)


def tune(work: Pictures) -> Case:
    def check(config: co.Config) -> str:
        found = common.learn(work.objects, config).detect(work.scene.image)
        return f"effort {config.effort:g}, {work.judge(found)}"

    command = ["tune", work.objects_folder, work.truth, "-o", made := work.path("tuned.toml")]
    call = partial(suite.tune, work.objects, [work.scene])
    return Case(call, check, command, lambda _: check(co.Config.from_toml(made)))


def cue(work: Pictures, name: str) -> Case:
    work = work.slow.plain if name == "regions" else work.slow
    return detect(work, share=CUE_SHARES.get(name, MIN_SHARE), cues=name)


def _slow(
    make: Callable[..., Case], *more: object, **options: object
) -> Callable[[Pictures], Case]:
    return lambda work: make(work.slow, *more, **options)


FEATURES: dict[str, Callable[[Pictures], Case]] = {
    "start-up": start_up,
    "learn": partial(learn, config=co.Config()),
    **{feature.__name__: feature for feature in (add, remove, save, load, detect)},
    "detect-names": detect_names,
    "detect-scale": partial(detect, scale=(0.75, 1.15)),
    "detect-angle": detect_angle,
    "detect-region": detect_region,
    "detect-min-score": partial(detect, min_score=0.8),
    "detect-max-count": partial(detect, wanted=1, max_count=1),
    "detect-many": detect_many,
    **{feature.__name__: feature for feature in (draw, find, explain, synth, evaluate, report)},
    "tune": _slow(tune),
    "thesis-learn": _slow(learn, co.Config.thesis()),
    "thesis-detect": _slow(detect, "thesis", share=THESIS_SHARE),
    "thesis-explain": _slow(explain, "thesis", THESIS_SHARE),
    **{f"cue-{name}": partial(cue, name=name) for name in CUE_NAMES},
}


def workloads(folder: Path) -> dict[str, Pictures]:
    return {
        "small": Pictures(folder, 4, (640, 480), 4, 32),
        "large": Pictures(folder, 80, (4000, 3000), 120, 3),
    }
