"""Under a cap on memory, work ends in a result or in our error, and the model goes on working."""

import os
import sys
import threading

import coherency_rs as co
import pytest
from coherency_rs._base.threads import map_ahead
from PIL import Image, ImageFile
from staging import run, script

#: Runs `work` in a forked child for each cap, given in megabytes above what the process holds.
#: The allocator would otherwise hold a gigabyte of addresses in advance, and no cap would bind.
SWEEP = """
    import pickle, resource
    co.set_threads(2)
    model, scene = co.Model.load(sys.argv[1]), sys.argv[2]
    picture = co.View(scene).read()[0]
    parks = co.Model(co.Config.thesis(sizes=(160,)))
    saved, disc = sys.argv[3], np.zeros((60, 60, 4), np.uint8)
    disc[np.hypot(*np.indices((60, 60)) - 30) < 25] = 255
    {prepare}
    expected = model.detect(scene)

    def attempt(megabytes):
        held = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
        _, most = before = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (held + (megabytes << 20), most))
        try:
            {work}
            print("done", flush=True)
        except co.OutOfMemoryError:
            print("refused", flush=True)
        # There may be no room for even a small search, and glibc keeps what it gave to threads.
        if megabytes < 180 or co._core.threads() > 2:
            resource.setrlimit(resource.RLIMIT_AS, before)
        co.set_threads(2)
        assert model.detect(picture) == expected

    for megabytes in {caps}:
        if os.fork() == 0:
            attempt(megabytes)
            os._exit(0)
        assert os.wait()[1] == 0, megabytes
"""
#: Set this to try many more caps.
STEP = int(os.environ.get("COHERENCY_MEMORY_STEP", 47))


def sweep(files, work, prepare="", caps=(*range(0, 200, STEP), 2000)):
    if sys.platform != "linux":
        pytest.skip("uses fork and /proc")
    code = SWEEP.format(work=work, prepare=prepare, caps=caps)
    environment = os.environ | {"MIMALLOC_ARENA_RESERVE": "0"}
    return run(script(code, *files), env=environment)


@pytest.mark.parametrize(
    ("work", "prepare"),
    [
        ("model.detect(big)", "big = np.pad(picture, ((0, 2200), (0, 2200), (0, 0)))"),
        ("model.detect(big)", "big = np.zeros((2000, 2000, 3))"),
        ("co.Model().add('big', big)", "big = np.tile(picture, (6, 6, 1))"),
        ("parks.add('new', [picture] * 3)", ""),
        ("parks.detect(picture[:200, :200])", "parks.add('new', picture)"),
        (
            "model.detect(plain)",
            "plain = np.full((3000, 3000), 9, np.uint8); model.add('disc', disc)",
        ),
        ("co.Model.load(saved)", "parks.add('new', [picture] * 9); parks.save(saved)"),
        ("co.set_threads(20); model.detect(picture)", ""),
    ],
)
def test_work_under_any_cap_ends_in_a_result_or_our_error(
    model_file, scene_file, tmp_path, work, prepare
):
    assert set(sweep([model_file, scene_file, tmp_path / "saved"], work, prepare).split()) == {
        "done",
        "refused",
    }


def test_a_batch_names_the_picture_that_is_too_large_and_goes_on(model_file, scene_file, tmp_path):
    Image.new("L", (8000, 6250), 90).save(big := tmp_path / "big.png")
    work = "first, second = model.detect_many(sys.argv[3:]); print(repr(first), second == expected)"
    said = sweep([model_file, scene_file, big, scene_file], work, caps=[300])
    assert f"OutOfMemoryError('{big}: out of memory') True" in said


def test_the_memory_errors_of_libraries_become_ours(model, scene_file, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    found = model.detect(scene_file)
    monkeypatch.setattr(ImageFile.ImageFile, "load", fail)
    for call in (
        lambda: model.detect(scene_file),
        lambda: model.explain(scene_file),
        lambda: model.find("tea", scene_file),
        lambda: co.Model().add("new", scene_file),
        lambda: co.View(scene_file).read(),
        lambda: found.draw(scene_file),
    ):
        with pytest.raises(co.OutOfMemoryError):
            call()


@pytest.mark.parametrize("allowed", [0, 1])
def test_read_ahead_does_each_item_once_when_threads_cannot_start(monkeypatch, allowed):
    start, budget, seen = threading.Thread.start, iter(range(allowed)), []

    def limited(thread):
        if next(budget, None) is None:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", limited)
    results = map_ahead(lambda item: seen.append(item) or item, range(20), workers=4, ahead=4)
    assert list(results) == sorted(seen) == list(range(20))
