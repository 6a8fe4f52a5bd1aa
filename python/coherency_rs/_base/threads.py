"""Threads on the Python side: how many there are, a lock that survives `fork`, and read-ahead."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice, repeat
from numbers import Integral
from typing import TypeVar

from coherency_rs import _core
from coherency_rs.errors import InputError

#: More than any one machine has cores; a larger number is a mistake.
MAX_THREADS = 1024

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on; None means the cores that this process may use."""
    if count is not None and not (isinstance(count, Integral) and 1 <= count <= MAX_THREADS):
        raise InputError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {count!r}")
    _core.set_threads(count)


class ProcessLock:
    """A lock that is free in a forked child, even if a thread of the parent held it."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.Lock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._locks[os.getpid()].release()


def map_ahead(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    *,
    workers: int,
    ahead: int,
    hold: Callable[[_Item], bool] = lambda _: False,
) -> Generator[_Result, None, None]:
    """`map` in order, on `workers` threads that run at most `ahead` items before the consumer.

    After an item that `hold` picks, no other is taken until its result has been consumed.
    """
    pool = ThreadPoolExecutor(workers, thread_name_prefix="coherency")

    def start(item: _Item) -> Callable[[], _Result]:
        return partial(function, item) if hold(item) else pool.submit(function, item).result

    try:
        for finish in started_ahead(start, items, lambda item: 0 if hold(item) else ahead):
            yield finish()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def prefetched(items: Iterator[_Item]) -> Generator[_Item, None, None]:
    """`items`, with the next one made on another thread while this one is in use."""
    steps = map_ahead(lambda _: list(islice(items, 1)), repeat(None), workers=1, ahead=1)
    with closing(steps):
        while step := next(steps):
            yield step.pop()


def started_ahead(
    start: Callable[[_Item], _Result], items: Iterable[_Item], ahead: Callable[[_Item], int]
) -> Iterator[_Result]:
    """`map(start, items)`, with up to `ahead(item)` kept waiting once an item has been started.

    If `items` fails, what was started still comes out first.
    """
    waiting: deque[_Result] = deque()
    try:
        for item in items:
            waiting.append(start(item))
            while len(waiting) > ahead(item):
                yield waiting.popleft()
    except Exception:
        yield from waiting
        raise
    yield from waiting
