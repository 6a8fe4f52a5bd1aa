"""Life inside a long-running program: threads, fork, Ctrl-C, memory and odd pictures."""

import copy
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import coherency_rs as co
import numpy as np
import pytest
from staging import THINGS, assert_finds, run, save, script

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")


def test_threads_search_while_others_add(model, scene):
    model, stop = copy.copy(model), threading.Event()

    def searching():
        while True:
            assert_finds(model.detect(scene.image), scene.instances)
            if stop.is_set():
                return

    def adding(writer):
        for number in range(4):
            model.add(f"{writer}{number}", THINGS["key"][::-1])
        model.remove(f"{writer}0")

    with ThreadPoolExecutor(6) as pool:
        searches = [pool.submit(searching) for _ in range(4)]
        try:
            list(pool.map(adding, "ab"))
        finally:
            stop.set()
        for search in searches:
            search.result()
    assert sorted(model.names[5:]) == ["a1", "a2", "a3", "b1", "b2", "b3"]


@linux_only
def test_a_forked_child_works_while_the_parent_is_busy(model_file, scene_file):
    code = """
        import signal, threading
        model, scene = co.Model.load(sys.argv[1]), sys.argv[2]
        expected = model.detect(scene)
        writing, done = threading.Event(), threading.Event()

        def stalled():
            writing.set()
            done.wait()
            yield from ()

        def searching():
            while not done.is_set():
                model.detect(scene)

        threading.Thread(target=model.add_many, args=[stalled()], daemon=True).start()
        threading.Thread(target=searching).start()
        writing.wait()
        for _ in range(4):
            if os.fork() == 0:
                signal.alarm(60)
                same = model.detect(scene) == expected == next(model.detect_many([scene]))
                model.add("scene", scene)
                os._exit(0 if same and "scene" in model else 1)
            print(os.wait()[1])
        done.set()
    """
    assert run(script(code, model_file, scene_file)).split() == ["0"] * 4


@linux_only
def test_a_child_does_not_wait_for_a_property_that_its_parent_is_computing():
    code = """
        import signal, threading
        from coherency_rs._base.threads import cached_property
        parent, entered = os.getpid(), threading.Event()

        class Slow:
            @cached_property
            def value(self):
                entered.set()
                return os.getpid() != parent or threading.Event().wait()

        slow = Slow()
        threading.Thread(target=lambda: slow.value, daemon=True).start()
        entered.wait()
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(0 if slow.value and "value" in vars(slow) else 1)
        print(os.wait()[1])
    """
    assert run(script(code)).split() == ["0"]


def test_a_panic_is_an_ordinary_error_of_ours():
    assert issubclass(co._core.PanicException, co.InternalError)


def test_a_model_and_its_results_cross_to_a_spawned_process(model_file, scene_file):
    code = """
        import multiprocessing
        model = co.Model.load(sys.argv[1])
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            found = pool.apply(model.detect, [sys.argv[2]])
        print(len(found), found == model.detect(sys.argv[2]))
    """
    assert run(script(code, model_file, scene_file)).split() == ["3", "True"]


@linux_only
@pytest.mark.parametrize(
    "work",
    [
        "model.detect(big)",
        "list(model.detect_many([big] * 9))",
        "model.add('new', [picture] * 5000)",
        "parks.detect(big)",
        "parks.add('new', [picture] * 5000)",
        "parks.add('new', [big] * 9)",
    ],
)
def test_ctrl_c_stops_long_work_and_leaves_the_model_usable(model_file, scene_file, work):
    """The delay is the process's CPU time per thread, which a busy machine does not stretch."""
    code = f"""
        import signal, time
        co.set_threads(1)
        model, picture = co.Model.load(sys.argv[1]), co.View(sys.argv[2]).read()[0]
        before, big = (model.names, model.detect(picture)), np.tile(picture, (16, 16, 1))
        parks = co.Model(co.Config.thesis())
        parks.add("scene", picture)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, 0.3)
        try:
            {work}
        except KeyboardInterrupt:
            print(time.process_time() - start - 0.3)
        assert (model.names, model.detect(picture)) == before
    """
    assert float(run(script(code, model_file, scene_file))) < 1


@linux_only
def test_memory_is_flat_over_fifty_thousand_calls_and_files(tmp_path):
    """The allocator's caches wander by a few MB, so it takes this many to show a small leak."""
    small = THINGS["stamp"][::3, ::3]
    code = """
        import itertools
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")

        model, path = co.Model(), sys.argv[1]
        model.add("stamp", path)
        # Most files hold nothing, only because that is quicker to search.
        paths = itertools.islice(itertools.cycle([path] + [sys.argv[2]] * 9), 50_000)
        for count, found in enumerate(model.detect_many(paths, scale=(1, 1), angle=(0, 0))):
            assert len(found) == (count % 10 == 0)
            if count % 200 == 0:
                model.add("other", path)
                model.detect(path)
                model.remove("other")
            if count == 5000:
                warm = resident()
        print((resident() - warm) / (count - 5000))
    """
    files = save(small, tmp_path / "a.png"), save(small // 255, tmp_path / "b.png")
    bytes_per_call = float(run(script(code, *files)))
    assert bytes_per_call < 230


NOISE = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
DEGENERATE = {
    "pixel": NOISE[:1, :1],
    "row": NOISE.reshape(1, -1, 3)[:, :10_000],
    "column": NOISE.reshape(-1, 1, 3)[:10_000],
    "ribbon": NOISE.reshape(16, -1, 3)[:, :10_000],
    "black": np.zeros((480, 640), np.float32),
    "white": np.full((480, 640, 3), 65535, np.uint16),
    "denormal": NOISE * np.float32(1e-44),
    "noise": NOISE,
    "checkerboard": (np.indices((480, 640)).sum(axis=0) % 2 * 255).astype(np.uint8),
    "coarser checkerboard": ((np.indices((480, 640)) // 4).sum(axis=0) % 2 * 255).astype(np.uint8),
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_scenes_hold_nothing(model, name):
    assert model.detect(DEGENERATE[name]) == []
    assert model.detect(DEGENERATE[name], scale=(1e-4, 1e-4)) == []
    assert model.detect(DEGENERATE[name], scale=(1e4, 1e4)) == []


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_pictures_under_the_thesis_preset(name):
    """Parks's method does not verify its clusters, so it may see objects in a periodic pattern."""
    model, picture = co.Model(co.Config.thesis(sizes=(56,))), DEGENERATE[name][:120, :160]
    model.add("stamp", THINGS["stamp"])
    assert model.detect(picture) == [] or name == "checkerboard"
    try:
        model.add(name, picture)
    except co.InputError as error:
        assert repr(name) in str(error)
    assert np.isfinite(model.detect(picture[:64, :64]).transform).all()


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_views_are_refused_or_harmless(name, scene):
    model = co.Model()
    try:
        model.add(name, DEGENERATE[name])
    except co.InputError as error:
        assert repr(name) in str(error)
    assert model.detect(scene.image) == []
    assert np.isfinite(model.detect(DEGENERATE[name][:200, :200]).transform).all()


@pytest.mark.parametrize("size", range(1, 40, 2))
def test_small_and_ragged_views_and_scenes_never_panic(model, size):
    rng = np.random.default_rng(size)
    picture = NOISE[:size, : rng.integers(1, 60)]
    assert model.detect(picture) == []
    ragged = co.Model()
    try:
        ragged.add("a", co.View(picture, rng.random(picture.shape[:2]) < rng.random()))
    except co.InputError as error:
        assert "'a'" in str(error)
    assert np.isfinite(ragged.detect(picture, min_score=0).corners).all()


def test_a_mistyped_cap_on_the_vector_instructions_is_refused():
    environment = os.environ | {"COHERENCY_SIMD": "AVX-2"}
    done = subprocess.run(script(""), env=environment, capture_output=True, text=True, check=False)
    assert 'COHERENCY_SIMD must be avx512, avx2, sse4.2 or sse2, not "AVX-2"' in done.stderr


def test_the_core_takes_any_byte_but_zero_for_true():
    """Pillow writes 255 for true, which is no Rust `bool`."""
    picture = np.ascontiguousarray(NOISE[:60, :60])
    mask = np.pad(np.ones((40, 40), bool), 10)
    odd = (mask * np.uint8(254)).view(bool)
    options = co.Config.thesis().to_json()
    clean, given = (co._core.describe_windows(options, picture, each, 60) for each in (mask, odd))
    assert len(clean[0][0]) > 0
    np.testing.assert_equal(given, clean)
    co._core.Silhouette(odd, (9, 9, 9))
