"""Searching on the workers of a Dask cluster.

The model travels as a worker plugin. The scheduler hands that to each worker once, also to one that
joins late or replaces a dead one, so a task carries only a path and can run anywhere.
"""

import time
import uuid
from collections.abc import Generator, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from coherency_rs.batch import Item, Result
from coherency_rs.errors import CoherencyError, InputError
from coherency_rs.extras import require
from coherency_rs.pictures import path_of
from coherency_rs.query import Query
from coherency_rs.snapshot import Snapshot
from coherency_rs.threads import set_threads, started_ahead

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


def search_on_cluster(
    client: Any, snapshot: Snapshot, items: Iterable[Item], query: Query
) -> Generator[tuple[Item, Result], None, None]:
    """Each item with its result, in order. The workers drop the model when this ends."""
    if not isinstance(client, distributed.Client):
        raise InputError(f"client must be a distributed.Client, not {type(client).__name__}")
    plugin = f"coherency-model-{uuid.uuid4().hex}"
    census = _Census(client)

    def submit(item: Item) -> tuple[Item, Any]:
        item = _detached(item)
        return item, client.submit(_search, plugin, _Task(item, query), pure=False)

    try:
        client.register_plugin(_ModelOnWorker(snapshot), name=plugin)
        for item, future in started_ahead(submit, items, census.tasks_to_keep):
            yield item, _result(item, future)
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(plugin)


class _Census:
    def __init__(self, client: Any) -> None:
        self._client, self._threads, self._taken = client, 0, -np.inf

    def tasks_to_keep(self, _: Item) -> int:
        if time.monotonic() - self._taken > _CENSUS_LIFE:
            self._threads, self._taken = sum(self._client.nthreads().values()), time.monotonic()
        return _TASKS_PER_THREAD * max(self._threads, 1)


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


def _result(item: Item, future: Any) -> Result:
    try:
        result: Result = future.result()
    except distributed.KilledWorker:
        return CoherencyError(f"{item.label}: every worker that tried it died; is memory short?")
    except distributed.CancelledError as error:
        raise CoherencyError(f"{item.label}: the cluster cancelled the search: {error}") from error
    if isinstance(result, CoherencyError) and (path := path_of(item.picture)) is not None:
        return type(result)(str(result).replace(str(Path(path).absolute()), path, 1))
    return result
