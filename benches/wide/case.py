"""One cell of the table: a call or a command, its time, and the check of its answer."""

import inspect
import io
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import coherency_rs as co
import numpy as np
from coherency_rs import _core
from PIL import Image

from benches import common, sets
from training import data

T = TypeVar("T")

#: A call is repeated until this many seconds have passed, and at most this many times.
PATIENCE, MAX_REPEATS = 0.3, 7
#: A search must find this share of the instances, and this share of its detections must be right.
MIN_SHARE = 0.9
#: Runs a command and prints its seconds and its peak memory. A child's peak starts at its parent's
#: size, so the parent must be as small as this one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(seconds, peak * (1 if sys.platform == "darwin" else 1024), file=sys.stderr)
sys.exit(status)
"""


class WrongAnswerError(Exception):
    pass


def expect(is_right: object, answer: str) -> str:
    """The description of an answer, if that is right."""
    if not is_right:
        raise WrongAnswerError(answer)
    return answer


def expect_found(right: int, wanted: int, reported: int, share: float = MIN_SHARE) -> str:
    """A narrowed search may also report instances that lie on its limit."""
    answer = f"{right} of {max(wanted, right)}" + (
        f", {reported - right} false" if reported > right else ""
    )
    return expect(right >= share * max(wanted, reported), answer)


@dataclass(frozen=True)
class Case:
    """A call and a command, each with a function that checks and describes its result."""

    call: Callable[[], Any]
    check: Callable[[Any], str]
    command: Sequence[object] | None = None
    #: It gets the command's standard output.
    check_output: Callable[[str], str] | None = None
    #: The command's exit status.
    status: int = 0
    #: Undoes a run of the command, where the next one would differ.
    reset: Callable[[], object] = lambda: None

    def time_call(self) -> str:
        time, result = _median(lambda: common.timed(self.call))
        return f"{time} ({self.check(result)})"

    def time_command(self) -> str:
        if self.command is None or self.check_output is None:
            return ""
        time, (output, peak) = _median(self._run)
        return f"{time}, {peak / 1e6:,.0f} MB ({self.check_output(output)})"

    def _run(self) -> tuple[float, tuple[str, float]]:
        assert self.command is not None
        self.reset()
        threads = (
            []
            if self.command[0] in ("--help", "remove", "synth")
            else ["--threads", _core.threads()]
        )
        words = [sys.executable, "-m", "coherency_rs", *map(str, (*self.command, *threads))]
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *words]
        done = subprocess.run(launch, capture_output=True, text=True, check=False)
        if done.returncode != self.status:
            raise RuntimeError(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr}")
        seconds, peak = map(float, done.stderr.split()[-2:])
        return seconds, (done.stdout, peak)


def _median(run: Callable[[], tuple[float, T]]) -> tuple[str, T]:
    times: list[float] = []
    while sum(times) < PATIENCE and len(times) < MAX_REPEATS:
        seconds, result = run()
        times.append(seconds)
    milliseconds = 1000 * statistics.median(times)
    return f"{milliseconds:,.0f} ms" if milliseconds >= 10 else f"{milliseconds:.1f} ms", result


@dataclass
class Workload:
    """The inputs of a group of features at one size. Each is made when it is first needed."""

    folder: Path

    def path(self, name: str) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return path

    def file(self, name: str, content: bytes) -> Path:
        (path := self.path(name)).write_bytes(content)
        return path

    def saved(self, name: str = "model") -> Path:
        """The file of the model that an attribute holds."""
        if not (path := self.path(f"{name}.safetensors")).exists():
            getattr(self, name).save(path)
        return path

    def cached(self, name: str, make: Callable[[], T]) -> T:
        """Kept on disk for as long as the sizes and the class's source stay."""
        return data.cached(("wide", name, astuple(self)[1:], self._version), make)

    @cached_property
    def _version(self) -> tuple[str, str]:
        return data.generator_version(), inspect.getsource(type(self))


def prints(count: int, side: int = 128) -> dict[str, np.ndarray]:
    """Crops of photographs that no accuracy target uses."""

    def make() -> dict[str, np.ndarray]:
        photos = (Image.open(path) for path in data.photos()[::-1][:count])
        crops = (photo.crop(sets.busiest_crop(photo, side)) for photo in photos)
        return {f"part{number:03d}": np.asarray(crop) for number, crop in enumerate(crops)}

    return data.cached(("wide prints", count, side), make)


def encoded(pixels: Any, kind: str = "JPEG") -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=92)
    return file.getvalue()


def decoded(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path))


def detections_in(output: str) -> list[list[co.Detection]]:
    """Those of each picture, from `--format jsonl`."""

    def detection(entry: dict[str, Any]) -> co.Detection:
        arrays = (key for key in ("transform", "corners", "outline", "pose") if entry[key])
        return co.Detection(**entry | {key: np.array(entry[key]) for key in arrays})

    return [list(map(detection, json.loads(line)["detections"])) for line in output.splitlines()]


def searching(
    call: Callable[[], Any], check: Callable[[Sequence[co.Detection]], str], *command: object
) -> Case:
    """The search of one picture."""
    words = [*command, "--format", "jsonl"]
    return Case(call, check, words, lambda output: check(detections_in(output)[0]))


def learning(
    work: Workload, call: Callable[[], co.Model], check: Callable[[co.Model], str], *words: object
) -> Case:
    """`words` are the arguments of `coherency learn`, but for its output."""
    made = work.path("learned.safetensors")
    return Case(call, check, ["learn", *words, "-o", made], lambda _: check(co.Model.load(made)))
