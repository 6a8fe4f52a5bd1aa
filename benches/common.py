"""What the benchmark commands share: choosing rows, learning, and Markdown tables."""

import argparse
import fnmatch
import json
import platform
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import coherency_rs as co
from coherency_rs import _core

from training.data import Objects

T = TypeVar("T")


def parser(description: str | None, rows: Iterable[str]) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("rows", nargs="*", help=f"names or patterns of: {', '.join(rows)}")
    result.add_argument("--threads", type=int, default=2, help="for every program that is timed")
    return result


def choose(patterns: Iterable[str], rows: Iterable[str]) -> list[str]:
    """The rows that match any pattern."""
    names = list(rows)
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(names, pattern)]:
        raise SystemExit(f"no row matches {', '.join(unknown)}; there are {', '.join(names)}")
    return [name for name in names if any(fnmatch.fnmatch(name, p) for p in patterns)]


def numbers(text: str) -> tuple[int, ...]:
    """`1-3,7` is 1, 2, 3 and 7."""
    spans = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return tuple(number for span in spans for number in range(span[0], span[-1] + 1))


def part(text: str) -> slice:
    """`5` is the first five; `1::2` is a slice as Python writes it."""
    return slice(*(int(bound) if bound else None for bound in text.split(":")))


def learn(objects: Objects, config: co.Config | None = None) -> co.Model:
    model = co.Model(config)
    model.add_many(objects)
    return model


def parameters(file_or_json: str) -> _core.Parameters:
    """Changes to the search's parameters, or a file of classifiers as `training` writes it."""
    text = file_or_json if file_or_json.lstrip().startswith("{") else Path(file_or_json).read_text()
    changes = json.loads(text)
    return _core.Parameters(
        json.dumps({"classifiers": changes} if "verified" in changes else changes)
    )


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    """The seconds that a call took, and its result."""
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def machine() -> str:
    """What a table of times was measured on."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.machine()
    return f"{processor}, {_core.simd_level()}, {_core.threads()} threads"


def heading(*cells: str) -> None:
    """Start a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
