"""Scenes with known poses, and checks of detections against them."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from coherency_rs._base.geometry import project
from coherency_rs.demo import objects
from coherency_rs.demo.desk import place
from coherency_rs.suite import planar
from coherency_rs.suite.backgrounds import clutter
from coherency_rs.suite.render import Camera, render
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
THINGS = objects()
COMMAND = [sys.executable, "-m", "coherency_rs"]

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses what only POSIX has")


def stage(*poses, size=(400, 300), things=THINGS, seed=0):
    """Paste (name, x, y, angle, scale) on clutter."""
    rng = np.random.default_rng(seed)
    placements = [place(name, things[name], *pose) for name, *pose in poses]
    return render("scene", clutter(size, rng), placements, Camera(noise=0.005), rng)


def assert_finds(found, instances, pixels=1.5):
    """Each instance once and nothing else, with every corner of its view within `pixels`."""
    assert sorted(found.name) == sorted(each.name for each in instances), found
    for each in instances:
        frame = planar.frame(each.view_size)
        errors = [
            np.hypot(*(project(d.transform, frame) - project(each.transform, frame)).T).max()
            for d in found
            if d.name == each.name
        ]
        assert min(errors) < pixels, (each.name, min(errors), found)


def assert_alike(found, expected, pixels=0.1, score=0.02):
    """The same detections, but for what rounding the picture explains."""
    assert len(expected) > 0
    found, expected = (each[np.lexsort([each.x, each.name])] for each in (found, expected))
    assert list(found.name) == list(expected.name)
    np.testing.assert_allclose(found.corners, expected.corners, atol=pixels)
    np.testing.assert_allclose(found.score, expected.score, atol=score)


def split(data):
    """A safetensors file's header, and the bytes after it."""
    end = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:end]), data[end:]


def resealed(data):
    """A model file whose bytes were changed, with the checksum that is right for them."""
    xxh3, body = pytest.importorskip("xxhash").xxh3_64_intdigest, data[:-8]
    parts = (xxh3(body[at : at + 2**20]) for at in range(0, len(body), 2**20))
    return body + xxh3(b"".join(part.to_bytes(8, "little") for part in parts)).to_bytes(8, "little")


def contents(model):
    """All that a model holds. Equal models give equal bytes."""
    return model.snapshot.engine.to_bytes()


#: What each EXIF orientation stores, given the upright picture.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_video(path, frames, rate=10):
    """Lossless, so that frames come back as they went in."""
    av = pytest.importorskip("av")
    height, width = frames[0].shape[:2]
    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("png", rate, width=width, height=height, pix_fmt="rgb24")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path


def data_folder(name):
    folder = Path(os.environ.get("COHERENCY_DATA", ROOT.parent / "shared" / "data")) / name
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent; set COHERENCY_DATA")
    return folder


def script(code, *arguments):
    """The command that runs `code` in a new interpreter, with `co`, `np`, `os` and `sys`."""
    prelude = "import os, sys, numpy as np, coherency_rs as co\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(code), *map(str, arguments)]


def run(command, **options):
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
