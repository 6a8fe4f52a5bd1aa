"""Printed parts on a tray, of which some have a blot."""

import json
import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import coherency_rs as co
import numpy as np
from coherency_rs import suite
from coherency_rs._search.inspecting import good_counts
from coherency_rs.cli.inspect import FAULTS
from coherency_rs.suite.parts_report import PartsReport
from PIL import Image, ImageDraw

from benches import common
from benches.wide import case
from benches.wide.case import Case, Workload, decoded, encoded, expect, expect_found

NAME = "part"
#: Every so many parts, one is faulty.
FAULTY = 6
#: The share of the verdicts that must be right.
MIN_RIGHT = 0.95


@dataclass
class Tray(Workload):
    size: tuple[int, int]
    count: int
    samples: int
    #: The pixels along a part.
    side: int = 128

    def __str__(self) -> str:
        return (
            f"{self.samples} good samples, and {self.count} parts in {self.size[0]} x "
            f"{self.size[1]}; for a close-up, {self.close_up.samples} samples and one part that "
            "fills half of that height"
        )

    @cached_property
    def close_up(self) -> "Tray":
        return Tray(self.folder / "close", self.size, 1, 4, self.size[1] // 2)

    def _part(self, blot: int | None = None) -> np.ndarray:
        """`blot` seeds the place of a fault."""
        tiles = list(case.prints(64).values())[::-1]
        across = min(math.ceil(self.side / 128), 8)
        sheet = np.vstack([np.hstack(tiles[row * across :][:across]) for row in range(across)])
        part = Image.fromarray(sheet).resize((self.side, self.side))
        if blot is not None:
            x, y = np.random.default_rng(blot).uniform(0.2, 0.8, 2) * self.side
            ImageDraw.Draw(part).circle((x, y), 0.03 * self.side, (230, 40, 200))
        return np.asarray(part)

    def _shoot(self, parts: dict[str, Any], recipe: suite.Recipe, count: int) -> list[suite.Scene]:
        ground = np.full((240, 320, 3), (70, 85, 80), np.uint8)
        camera = suite.Camera(noise=0.01, blur=0.5)
        recipe = replace(recipe, size=None, contrast=(0.85, 1), camera=camera)
        scenes = suite.synthesize(parts, [ground], recipe, scenes=count, seed=count)
        return [replace(scene, image=encoded(scene.image)) for scene in scenes]

    @cached_property
    def reference(self) -> Path:
        return self.file(f"{NAME}.png", encoded(self._part(), "PNG"))

    @cached_property
    def good(self) -> Path:
        """A folder with a picture of each sample."""

        def make() -> list[suite.Scene]:
            recipe = suite.Recipe(width=2 * self.side, height=3 * self.side // 2, count=1)
            return self._shoot({NAME: self._part()}, recipe, self.samples)

        for scene in self.cached("good", make):
            self.file(f"good/{scene.name}.jpg", scene.image)
        return self.path("good")

    def _tray(self, name: str, parts: dict[str, Any]) -> tuple[Path, suite.Scene]:
        recipe = suite.Recipe(width=self.size[0], height=self.size[1], count=self.count)
        (scene,) = self.cached(name, partial(self._shoot, parts, recipe, 1))
        return self.file(f"{name}.jpg", scene.image), scene

    @cached_property
    def good_tray(self) -> Path:
        return self._tray("good-tray", {NAME: self._part()})[0]

    @cached_property
    def tray(self) -> tuple[Path, suite.Scene]:
        """The name of each instance says whether it is good."""
        parts = {f"good {number}": self._part() for number in range(min(self.count, FAULTY) - 1)}
        return self._tray("tray", parts | {"faulty": self._part(blot=1)})

    @cached_property
    def bare(self) -> co.Model:
        return common.learn({NAME: [co.View(self.reference)]})

    @cached_property
    def model(self) -> co.Model:
        return _taught(self, self.good)


def _taught(work: Tray, good: Path) -> co.Model:
    (model := copy(work.bare)).add_good(NAME, good)
    return model


def _judge(work: Tray, parts: Sequence[dict[str, Any]]) -> str:
    right = 0
    for instance in work.tray[1].instances:
        middle = np.reshape(instance.bbox, (2, 2)).mean(axis=0)
        right += any(
            math.dist(middle, (part["detection"]["x"], part["detection"]["y"])) < 0.1 * work.side
            and part["ok"] == instance.name.startswith("good")
            for part in parts
        )
    return expect_found(right, work.count, len(parts), MIN_RIGHT)


def add_good(work: Tray, on_tray: bool = False) -> Case:
    good, count = (work.good_tray, work.count) if on_tray else (work.good, work.samples)

    def check(model: co.Model) -> str:
        learned = good_counts(model.snapshot)[NAME]
        return expect(learned == count, f"{learned} samples")

    call = partial(_taught, work, good)
    return case.learning(work, call, check, work.reference, "--good", good)


def inspect(work: Tray) -> Case:
    return Case(
        partial(work.model.inspect, decoded(work.tray[0])),
        lambda parts: _judge(work, parts.to_dicts()),
        ["inspect", work.saved(), work.tray[0], "--format", "jsonl"],
        lambda output: _judge(work, json.loads(output)["parts"]),
        FAULTS,
    )


def report(work: Tray) -> Case:
    parts, path = work.model.inspect(work.tray[0]), work.path("report.html")

    def call() -> None:
        (page := PartsReport("A tray")).add("tray", parts)
        page.write(path)

    def check(_: object) -> str:
        faulty = path.read_text().count('class="verdict faulty"')
        return expect(faulty == sum(not part.ok for part in parts) > 0, f"{faulty} faulty")

    command = ["inspect", work.saved(), work.tray[0], "--report", path]
    return Case(call, check, command, check, FAULTS, path.unlink)


def workloads(folder: Path) -> dict[str, Tray]:
    return {"small": Tray(folder, (640, 480), 6, 16), "large": Tray(folder, (4000, 3000), 300, 300)}


FEATURES = {
    "add-good": add_good,
    "add-good-tray": partial(add_good, on_tray=True),
    "add-good-close-up": lambda work: add_good(work.close_up),
    "inspect": inspect,
    "inspect-close-up": lambda work: inspect(work.close_up),
    "inspect-report": report,
}
