"""Dask, on a real cluster of processes on loopback."""

import os
import signal

import coherency_rs as co
import numpy as np
import pytest
from coherency_rs.pictures import read_pixels
from staging import write_video

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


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


def test_the_command_uses_a_scheduler(client, coherency, model_file, photos):
    arguments = ("detect", model_file, photos[0].parent, "--format", "jsonl")
    remote = coherency(*arguments, "--scheduler", client.scheduler.address, "--draw", "out")
    assert remote.out == coherency(*arguments).out
    assert sorted(os.listdir("out")) == [photo.name for photo in photos]  # noqa: PTH208


def test_workers_killed_midway_lose_nothing(client, model, photos):
    """Both die in turn, so the run can end only on a replacement that was sent the model."""
    victims, results = list(client.run(os.getpid).values()), []
    for found in model.detect_many(photos * 8, client=client):
        results.append(found)
        if len(results) in (5, 20):
            os.kill(victims.pop(), signal.SIGKILL)
    assert described(results) == described(model.detect_many(photos)) * 8


def test_a_client_must_be_one(model, photos):
    with pytest.raises(co.InputError, match=r"distributed\.Client"):
        next(model.detect_many(photos, client="a scheduler"))
