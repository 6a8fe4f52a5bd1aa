"""Driving two builds by turns, and judging what they answer."""

import os
import pickle
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from coherency_rs.suite import Scene, evaluate
from coherency_rs.suite.matching import Rule

from benches.common import timed
from training.data import Objects


class Build:
    """The package that an interpreter has installed, in a process of its own."""

    def __init__(self, python: str, folder: Path, is_this: bool) -> None:
        self.python, self.folder = python, folder
        folder.mkdir()
        # The path that leads to this build must not lead the other interpreter there too.
        self.environment = {k: v for k, v in os.environ.items() if is_this or k != "PYTHONPATH"}
        script = str(Path(__file__).with_name("worker.py"))
        self._process = subprocess.Popen(
            [python, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.environment
        )

    def ask(self, method: str, *arguments: object) -> Any:
        pickle.dump((method, arguments), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def learn(self, objects: Objects, thesis: dict | None = None) -> None:
        self.ask("learn", {name: plain(views) for name, views in objects.items()}, thesis)

    def saved(self) -> str:
        self.ask("save", path := str(self.folder / "model.safetensors"))
        return path

    def command(self, *words: object) -> tuple[float, str]:
        """The seconds of a whole command, and its output."""
        line = [self.python, "-m", "coherency_rs", *map(str, words)]
        run = partial(subprocess.check_output, stderr=subprocess.PIPE, text=True)
        return timed(lambda: run(line, env=self.environment))

    def close(self) -> None:
        self._process.communicate()


def plain(views: Sequence[Any]) -> list[dict]:
    """Views as data that any release can read."""
    return [{field: getattr(v, field) for field in ("image", "mask", "azimuth")} for v in views]


@dataclass(frozen=True)
class Timing:
    #: The median.
    seconds: float
    mistakes: int


def by_turns(
    builds: Sequence[Build], turns: int, work: Callable[[Build, int], tuple[float, int]]
) -> list[Timing]:
    """`work` gives its seconds and its mistakes. Its first turn only warms up."""
    rounds = [[work(build, turn) for build in builds] for turn in range(turns + 1)][1:]
    return [
        Timing(statistics.median(each[0] for each in own), sum(each[1] for each in own))
        for own in zip(*rounds, strict=True)
    ]


def judged(answer: tuple[float, list], scene: Scene, rule: Rule) -> tuple[float, int]:
    """The seconds of a search, and its missed and false instances."""
    scores = evaluate(lambda _: answer[1], [scene], rule=rule).overall
    return answer[0], scores.missed + scores.false
