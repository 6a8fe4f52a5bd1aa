"""Dask, on a real cluster of processes on loopback."""

import os
import subprocess
import sys
import textwrap
import threading
import time
import warnings
from contextlib import contextmanager

import coherency_rs as co
import numpy as np
import psutil
import pytest
from coherency_rs._io.pictures import read_pixels
from staging import script, write_video

distributed = pytest.importorskip("distributed")
#: A cluster may be empty for a moment, until its dead workers are replaced.
between_workers = pytest.mark.filterwarnings("ignore:.*no workers")


def local_cluster(workers, processes=True, **scheduler):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", **scheduler},
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def described(results):
    return [
        (type(each), str(each))
        if isinstance(each, Exception)
        else (each.to_dicts(), each.source, each.size, each.frame, each.time)
        for each in results
    ]


def models_held(client):
    """For each worker, the identities of the models in its memory."""

    def held(dask_worker):
        plugins = dask_worker.plugins.items()
        return [id(plugin.snapshot) for name, plugin in plugins if name.startswith("coherency")]

    return list(client.run(held).values())


def test_results_equal_a_local_runs(client, model, photos, tmp_path, monkeypatch):
    video = write_video(tmp_path / "clip.mov", [read_pixels(photo) for photo in photos[:2]])
    monkeypatch.chdir(photos[0].parent)

    def inputs():
        yield from ["0.png", "absent.png", video, np.zeros(3), photos[1]]
        buffer = np.empty((140, 200, 3), np.uint8)
        for photo in photos:
            buffer[:] = read_pixels(photo)
            yield buffer

    local = described(model.detect_many(inputs(), scale=(0.5, 1)))
    assert described(model.detect_many(inputs(), scale=(0.5, 1), client=client)) == local


def test_the_model_reaches_each_worker_once_and_leaves(client, model, photos):
    results = model.detect_many(photos * 20, client=client)
    next(results)
    at_first = models_held(client)
    assert [len(models) for models in at_first] == [1, 1]
    for _ in range(20):
        next(results)
    assert models_held(client) == at_first
    results.close()
    assert models_held(client) == [[], []]
    assert plugins_of_scheduler(client) == []


def plugins_of_scheduler(client):
    scheduler = client.cluster.scheduler
    return [name for name in [*scheduler.plugins, *scheduler.worker_plugins] if "coherency" in name]


def test_a_killed_client_leaves_no_model_behind(client, model_file, photos):
    code = """
        import distributed
        client = distributed.Client(sys.argv[1])
        results = co.Model.load(sys.argv[2]).detect_many([sys.argv[3]] * 20, client=client)
        print(len(next(results)), flush=True)
        sys.stdin.read()
    """
    command = script(code, client.scheduler.address, model_file, photos[0])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert int(process.stdout.readline()) == 1
        assert all(models_held(client))
        process.kill()
    wait_until(lambda: models_held(client) == [[], []])
    assert plugins_of_scheduler(client) == []


def test_the_command_uses_a_scheduler(client, coherency, model_file, photos):
    arguments = ("detect", model_file, photos[0].parent, "--format", "jsonl")
    remote = coherency(*arguments, "--scheduler", client.scheduler.address, "--draw", "out")
    assert remote.out == coherency(*arguments).out
    assert sorted(os.listdir("out")) == [photo.name for photo in photos]  # noqa: PTH208


@between_workers
def test_workers_killed_midway_lose_nothing(client, model, photos):
    """Both die in turn, so the run can end only on a replacement that was sent the model."""
    victims, results = list(client.run(os.getpid).values()), []
    for found in model.detect_many(photos * 8, client=client):
        results.append(found)
        if len(results) in (5, 20):
            psutil.Process(victims.pop()).kill()
    assert described(results) == described(model.detect_many(photos)) * 8


@between_workers
def test_only_the_picture_that_kills_workers_is_blamed(model, photos, tmp_path):
    class Deadly(distributed.WorkerPlugin):
        def setup(self, worker):
            from coherency_rs._search.item import Item

            search = Item.search
            Item.search = lambda item, *rest: (
                os._exit(1) if "deadly" in item.label else search(item, *rest)
            )

    pictures = [photos[0], tmp_path / "deadly.png", *photos[1:]]
    with (
        local_cluster(1, allowed_failures=0) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.register_plugin(Deadly())
        first, blamed, *rest = model.detect_many(pictures, client=client)
    assert "deadly.png: every worker that tried it died" in str(blamed)
    assert described([first, *rest]) == described(model.detect_many(photos))


def test_a_run_says_that_it_waits_for_a_worker(model, photos):
    with (
        local_cluster(0, processes=False) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        warnings.catch_warnings(),
    ):
        # The worker comes only in answer to the warning.
        warnings.filterwarnings("always", ".*no workers")
        warnings.showwarning = lambda text, *_: "no workers" in str(text) and cluster.scale(1)
        deadline = threading.Timer(60, client.close)
        deadline.start()
        try:
            (found,) = model.detect_many(photos[:1], client=client)
        finally:
            deadline.cancel()
    assert list(found.name) == ["stamp"]


@contextmanager
def cluster_without_the_package(part):
    """The address of a scheduler and its worker, which share a process of their own.

    So that only the worker lacks the package, it is lost once the scheduler has its plugin.
    """
    code = f"""
        import asyncio, sys, distributed
        def lose_the_package(*_):
            sys.modules["coherency_rs._search.cluster"] = None
        async def serve():
            places = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
            async with distributed.Scheduler(port=0, **places) as scheduler:
                async with distributed.Worker(scheduler.address, nthreads=1, **places):
                    add = scheduler.add_plugin
                    scheduler.add_plugin = lambda *a, **k: lose_the_package(add(*a, **k))
                    if {part == "the scheduler"}:
                        lose_the_package()
                    print(scheduler.address, flush=True)
                    await scheduler.finished()
        asyncio.run(serve())
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("tcp://127.0.0.1:")
            yield address
        finally:
            process.kill()


@pytest.mark.parametrize("part", ["the scheduler", "a worker"])
def test_a_cluster_without_the_package_gets_one_line(coherency, model_file, photos, part):
    with cluster_without_the_package(part) as address:
        done = coherency("detect", model_file, photos[0], "--scheduler", address, status=1)
    (line,) = done.err.splitlines()
    assert line.startswith(f"error: {part}") and "install this release" in line


def test_a_client_must_be_one(model, photos):
    with pytest.raises(co.InputError, match=r"distributed\.Client"):
        next(model.detect_many(photos, client="a scheduler"))
