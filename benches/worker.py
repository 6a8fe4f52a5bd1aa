"""Measurements that need a process of their own: another instruction set, a cold start, memory."""

import multiprocessing
import os
import re
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import coherency_rs as co
import numpy as np
from coherency_rs import _core
from coherency_rs.suite import Evaluation, Scene, evaluate

from benches.common import timed

_LATER_SEARCHES = 5


@contextmanager
def fresh_process(threads: int, **environment: str) -> Iterator[ProcessPoolExecutor]:
    spawn = multiprocessing.get_context("spawn")
    with (
        mock.patch.dict(os.environ, environment),
        ProcessPoolExecutor(1, spawn, co.set_threads, (threads,)) as pool,
    ):
        yield pool


def simd_level() -> str:
    return _core.simd_level()


_load_once = cache(co.Model.load)


def judge(model: Path, scene: Scene) -> Evaluation:
    return evaluate(_load_once(model), [scene], rule="thesis")


def cold_start(path: Path, image: np.ndarray) -> tuple[float, float, co.Detections]:
    """Seconds to load and search once, seconds of a later search, and the first one's result."""
    loading, model = timed(co.Model.load, path)
    first, found = timed(model.detect, image)
    later = statistics.median(timed(model.detect, image)[0] for _ in range(_LATER_SEARCHES))
    return loading + first, later, found


def peak_memory(path: Path, scene: Scene) -> tuple[float, Evaluation]:
    """The most megabytes, beyond a loaded model, that reading and searching a picture file take."""
    model = co.Model.load(path)
    before = _megabytes("VmRSS")
    evaluation = evaluate(model, [scene])
    return _megabytes("VmHWM") - before, evaluation


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024 / 1e6
