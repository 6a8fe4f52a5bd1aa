"""Searching on the workers of a Dask cluster.

The model travels as a worker plugin. The scheduler hands that to each worker once, also to one that
joins late or replaces a dead one, so a task carries only a path and can run anywhere.
A plugin on the scheduler takes the model away again if its client vanishes.
"""

import time
import uuid
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from coherency_rs._base.extras import require
from coherency_rs._base.threads import set_threads, started_ahead
from coherency_rs._io.pictures import path_of
from coherency_rs._search.item import Item, Result
from coherency_rs._search.query import Query
from coherency_rs._search.snapshot import Snapshot
from coherency_rs.errors import CoherencyError, InputError, reason

distributed: Any = require("distributed", "dask", "searching on a cluster")

#: Tasks under way for each thread of the cluster: enough to hide the trips to the scheduler.
_TASKS_PER_THREAD = 4
#: How long a count of the cluster's threads is trusted, in seconds. Clusters grow and shrink.
_CENSUS_LIFE = 2.0


class _ModelOnWorker(distributed.WorkerPlugin):  # type: ignore[misc]
    def __init__(self, snapshot: Snapshot) -> None:
        # Bytes, so that the scheduler never has to build the model.
        self._data = snapshot.engine.to_bytes()

    def setup(self, worker: Any) -> None:
        self.snapshot = Snapshot.from_bytes(self._data)
        del self._data
        if worker.nanny:  # A process of its own, beside others that share the machine's cores.
            set_threads(worker.state.nthreads)


class _ModelRemover(distributed.SchedulerPlugin):  # type: ignore[misc]
    """Does for a client that was killed what `search_on_cluster` does at its end."""

    def __init__(self, plugin: str, client: str) -> None:
        self._plugin, self._client = plugin, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._plugin)
            if self._plugin in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._plugin)


def search_on_cluster(
    client: Any, snapshot: Snapshot, items: Iterable[Item], query: Query
) -> Generator[tuple[Item, Result], None, None]:
    """Each item with its result, in order. The workers drop the model when this ends."""
    if not isinstance(client, distributed.Client):
        raise InputError(f"client must be a distributed.Client, not {type(client).__name__}")
    plugin = f"coherency-model-{uuid.uuid4().hex}"
    run = _Run(client, plugin, query)
    with _cluster_errors("the scheduler"):
        client.register_plugin(_ModelRemover(plugin, client.id), name=plugin)
    try:
        with _cluster_errors("a worker"):
            client.register_plugin(_ModelOnWorker(snapshot), name=plugin)
        for item, future in started_ahead(run.submit, items, run.tasks_to_keep):
            yield item, run.result(item, future)
    finally:
        if client.status == "running":
            # A failure here would hide the error that ended the run, and closing the client
            # removes the model too.
            with suppress(Exception):
                client.unregister_worker_plugin(plugin)
                client.unregister_scheduler_plugin(plugin)


@contextmanager
def _cluster_errors(part: str) -> Iterator[None]:
    """Dask raises here whatever went wrong on another machine, so it can be of any type."""
    try:
        yield
    except CoherencyError:
        raise
    except Exception as error:
        # What a worker fails to unpickle comes as text, in a plain `Exception`.
        if "coherency_rs" in str(error) or isinstance(error, ImportError):
            raise CoherencyError(
                f"{part} of the Dask cluster cannot load the search ({error}); "
                "install this release of coherency-rs on the scheduler and on every worker"
            ) from error
        raise CoherencyError(f"{part} of the Dask cluster failed: {reason(error)}") from error


class _Run:
    """The tasks of one search that are under way, and the size of the cluster."""

    def __init__(self, client: Any, plugin: str, query: Query) -> None:
        self._client, self._plugin, self._query = client, plugin, query
        self._under_way: set[Any] = set()
        self._threads: int | None = None
        self._counted = -np.inf

    def submit(self, item: Item) -> tuple[Item, Any]:
        item = _detached(item)
        with _cluster_errors("the scheduler"):
            task = _Task(item, self._query)
            future = self._client.submit(_search, self._plugin, task, pure=False)
        self._under_way.add(future)
        return item, future

    def tasks_to_keep(self, _: Item) -> int:
        return _TASKS_PER_THREAD * max(self._count_threads(), 1)

    def result(self, item: Item, future: Any) -> Result:
        self._under_way.remove(future)
        result = self._wait(future)
        if result is None:
            # Dask blames every task that a dead worker held. Only one that runs alone is to blame.
            for other in self._under_way:
                self._wait(other)
            _, future = self.submit(item)
            self._under_way.remove(future)
            result = self._wait(future)
        if result is None:
            return CoherencyError(
                f"{item.label}: every worker that tried it died; is memory short?"
            )
        if isinstance(result, CoherencyError) and (path := path_of(item.picture)) is not None:
            return type(result)(str(result).replace(str(Path(path).absolute()), path, 1))
        return result

    def _wait(self, future: Any) -> Result | None:
        """The task's result, or None if too many workers died while they held it."""
        with _cluster_errors("a worker"):
            while True:
                try:
                    result: Result = future.result(_CENSUS_LIFE)
                    return result
                except distributed.KilledWorker:
                    return None
                except distributed.CancelledError as error:
                    why = " ".join(str(error).split())
                    raise CoherencyError(f"the cluster cancelled the search: {why}") from error
                except TimeoutError as error:
                    if future.status == "error" and future.exception() is error:
                        raise
                    self._count_threads()

    def _count_threads(self) -> int:
        if self._threads is None or time.monotonic() - self._counted > _CENSUS_LIFE:
            with _cluster_errors("the scheduler"):
                threads = sum(self._client.nthreads().values())
            if threads == 0 and self._threads != 0:
                warnings.warn("the Dask cluster has no workers; waiting for one", stacklevel=1)
            self._threads, self._counted = threads, time.monotonic()
        return self._threads


class _Task:
    """An item as a worker can use it. Dask would take a dataclass apart, but not this."""

    def __init__(self, item: Item, query: Query) -> None:
        path = path_of(item.picture)  # Workers have other working folders.
        self.item = item if path is None else replace(item, picture=Path(path).absolute())
        self.query = query


def _detached(item: Item) -> Item:
    """The item with pixels of its own, since it is sent after its maker has moved on."""
    if not item.is_borrowed():
        return item
    item = item.decoded()
    is_array = isinstance(item.picture, np.ndarray)
    return replace(item, picture=np.array(item.picture)) if is_array else item


def _search(plugin: str, task: _Task) -> Result:
    return task.item.search(distributed.get_worker().plugins[plugin].snapshot, task.query)
