"""The model file under crashes, full disks and damage."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import coherency_rs as co
import numpy as np
import pytest
from staging import THINGS, contents, resealed, run, script, split

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses limits on file size")


@pytest.fixture
def path(model_file, tmp_path):
    return shutil.copy(model_file, tmp_path / "model.safetensors")


def joined(header, body):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + body


def test_it_is_a_safetensors_file(model_file):
    tensors = pytest.importorskip("safetensors.numpy").load_file(model_file)
    assert sum(tensor.nbytes for tensor in tensors.values()) > 0.9 * model_file.stat().st_size


def test_saving_over_a_loaded_file_harms_neither(path, scene, found):
    live = co.Model.load(path)
    live.save(path)
    assert co.Model.load(path).detect(scene.image) == found
    other = co.Model()
    other.add("key", THINGS["key"])
    other.save(path)
    assert live.detect(scene.image) == found
    assert co.Model.load(path).names == ["key"]
    assert list(path.parent.iterdir()) == [path]


def test_a_loaded_model_does_not_need_its_file(path, scene, found):
    live = co.Model.load(path)
    path.write_bytes(b"written over in place, as cp does")
    assert live.detect(scene.image) == found
    path.unlink()
    assert live.detect(scene.image) == found


#: Past this limit a write fails as on a full disk or, unless that is ignored, kills the process.
SAVE_UNDER_A_LIMIT = """
    import resource, signal
    model = co.Model.load(sys.argv[1])
    model.remove("tea")
    signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    try:
        model.save(sys.argv[1])
    except co.FileError as error:
        print(error)
"""


@posix_only
def test_a_full_disk_leaves_the_old_file_and_no_litter(path, model_file):
    assert str(path) in run(script(SAVE_UNDER_A_LIMIT, path, "SIG_IGN"))
    assert path.read_bytes() == model_file.read_bytes()
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_a_kill_in_the_middle_of_saving_leaves_the_old_file(path, model_file, model):
    assert subprocess.run(script(SAVE_UNDER_A_LIMIT, path, "SIG_DFL")).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == model_file.read_bytes()
    if sys.platform == "linux":
        assert list(path.parent.iterdir()) == [path]
    model.save(path)
    assert co.Model.load(path).names == model.names


@posix_only
def test_saving_keeps_a_link_and_the_files_permissions(path, model):
    path.chmod(0o640)
    (link := path.with_name("current.safetensors")).symlink_to(path)
    co.Model().save(link)
    assert link.is_symlink() and co.Model.load(path).names == []
    assert path.stat().st_mode & 0o777 == 0o640


@posix_only
def test_saving_writes_through_a_chain_of_links_to_nothing(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "latest").symlink_to("2.safetensors")
    (link := tmp_path / "current").symlink_to("store/latest")
    co.Model().save(link)
    assert link.is_symlink() and co.Model.load(tmp_path / "store" / "2.safetensors").names == []
    (loop := tmp_path / "loop").symlink_to("loop")
    with pytest.raises(co.FileError, match="symbolic links"):
        co.Model().save(loop)


@posix_only
def test_saving_replaces_only_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(co.FileError, match="not a file"):
        co.Model().save(pipe)
    assert pipe.is_fifo()


@posix_only
def test_saving_keeps_the_files_owner_and_group(path):
    if os.geteuid() != 0:
        pytest.skip("only root may give a file away")
    os.chown(path, 1234, 5678)
    co.Model().save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_foreign_files_are_named(path, scene_file):
    weights = joined({"w": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}}, bytes(4))
    for data in (b"", b"hello", scene_file.read_bytes(), weights, b"\xff" * 64):
        path.write_bytes(data)
        with pytest.raises(co.ModelFileError, match=path.name):
            co.Model.load(path)


def test_a_newer_format_says_so(path):
    header, body = split(path.read_bytes())
    (key,) = (key for key in header["__metadata__"] if "version" in key)
    header["__metadata__"][key] = "99"
    path.write_bytes(joined(header, body))
    with pytest.raises(co.ModelFileError, match="newer"):
        co.Model.load(path)


def damaged(data, rng):
    """The file with one random fault, half of the time in its header."""
    header, body = split(data)
    place = int(rng.integers(len(data) - (len(body) if rng.random() < 0.5 else 0)))
    first, second = rng.choice([key for key in header if key != "__metadata__"], 2, replace=False)
    match rng.integers(9):
        case 0:
            return data[:place]
        case 1:
            return data[:place] + rng.bytes(3) + data[place:]
        case 2:
            return data[:place] + bytes(512) + data[place + 512 :]
        case 3:
            header[first], header[second] = header[second], header[first]
        case 4:
            header[first]["shape"] = [1, *header[first]["shape"][::-1]]
        case 5:
            key = rng.choice(list(header["__metadata__"]))
            header["__metadata__"][key] = header["__metadata__"][key].replace("e", "a", 1)
        case _:
            return data[:place] + bytes([data[place] ^ 1 << rng.integers(8)]) + data[place + 1 :]
    return joined(header, body)


@pytest.fixture(scope="module", params=["default", "thesis"])
def small_model(request):
    model = co.Model(co.Config.thesis(sizes=(40,)) if request.param == "thesis" else None)
    model.add_many({name: THINGS[name][::3, ::3] for name in ("stamp", "key")})
    return model


def test_a_damaged_file_is_refused_or_is_the_same_model(path, small_model):
    small_model.save(path)
    data, whole = path.read_bytes(), contents(small_model)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        path.unlink()
        path.write_bytes(damaged(data, rng))
        try:
            assert contents(co.Model.load(path)) == whole
        except co.ModelFileError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 1000


def test_wrong_numbers_under_a_right_checksum_never_panic(path, small_model):
    """As a faulty writer would leave them. This reaches the checks behind the checksum."""
    header, body = split(small_model.snapshot.engine.to_bytes())
    spans = {name: entry["data_offsets"] for name, entry in header.items() if "dtype" in entry}
    names = sorted(name for name, (start, end) in spans.items() if end - start >= 4)
    floats = np.array([np.nan, np.inf, -1, 1e-30, 1e30], "<f4").view("<u4").tolist()
    words = [0, 1, 2, 255, 65535, 2**31 - 1, 2**32 - 1, *floats]
    rng, outcomes = np.random.default_rng(0), Counter()
    for _ in range(400):
        start, end = spans[name := rng.choice(names)]
        place, word = start + 4 * int(rng.integers((end - start) // 4)), int(rng.choice(words))
        data = joined(header, body[:place] + word.to_bytes(4, "little") + body[place + 4 :])
        path.unlink()
        path.write_bytes(resealed(data))
        try:
            co.Model.load(path).detect(THINGS["stamp"][::3, ::3])
            outcomes["loaded"] += 1
        except co.ModelFileError:
            outcomes["refused"] += 1
        except BaseException as error:
            error.add_note(f"{word:#x} at byte {place - start} of {name}")
            raise
    assert outcomes["loaded"] and outcomes["refused"]
