"""Threads on the Python side: how many there are, what survives `fork`, and read-ahead."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice, repeat
from numbers import Integral
from typing import Any, Generic, Self, TypeVar, overload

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
        self._locks: dict[int, threading.Lock] = {}  # noqa: TID251

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.Lock()).acquire()  # noqa: TID251

    def __exit__(self, *_: object) -> None:
        self._locks[os.getpid()].release()


class cached_property(Generic[_Result]):
    """As in `functools`, whose lock on Python 3.11 can hang a forked child. This one has none.

    Threads that ask together each compute the value, and all get the one that was ready first.
    """

    def __init__(self, compute: Callable[[Any], _Result]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, _: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, _: type | None = None) -> _Result: ...
    def __get__(self, instance: object, _: type | None = None) -> Self | _Result:
        if instance is None:
            return self
        value: _Result = vars(instance).setdefault(self._name, self._compute(instance))
        return value


def map_ahead(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    *,
    workers: int,
    ahead: int,
    hold: Callable[[_Item], bool] = lambda _: False,
) -> Generator[_Result, None, None]:
    """`map` in order, on `workers` threads that run at most `ahead` items before the consumer.

    After an item that `hold` picks, no other is taken until its result has been consumed. If the
    system has no thread to give, the consumer's own does the work.
    """
    pool = ThreadPoolExecutor(workers, thread_name_prefix="coherency")
    threaded = True

    def start(item: _Item) -> Callable[[], _Result]:
        nonlocal threaded
        if threaded and not hold(item):
            # A job stays queued when its thread fails to start, so it must learn whether to run.
            accepted: Future[bool] = Future()
            try:
                job = pool.submit(lambda: [function(item)] if accepted.result() else [])
                return lambda: job.result()[0]
            except RuntimeError:
                threaded = False
            finally:
                accepted.set_result(threaded)
        return partial(function, item)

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
