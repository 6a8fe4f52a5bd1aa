"""The benchmarks' pictures, and a cache on disk for what is slow to make from them."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

import coherency_rs as co
import numpy as np
from coherency_rs import suite
from numpy.typing import NDArray
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("COHERENCY_DATA", ROOT.parent / "shared" / "data"))
CACHE = Path(os.environ.get("COHERENCY_CACHE", Path.home() / ".cache" / "coherency-rs"))

COIL = tuple(range(1, 101))
COIL_SIDE = 128
LEARNED_AZIMUTHS = tuple(range(0, 360, 10))
TEST_AZIMUTHS = tuple(range(5, 360, 10))

#: The files that decide what a cached scene looks like.
_GENERATOR = ("backgrounds.py", "planar.py", "recipe.py", "render.py", "synth.py", "truth.py")

Objects = dict[str, list[co.View]]
T = TypeVar("T")


def folder(name: str) -> Path:
    if not (DATA / name).is_dir():
        raise SystemExit(f"skipped: {DATA / name} is absent; set COHERENCY_DATA to the data folder")
    return DATA / name


@cache
def photos() -> list[Path]:
    return sorted(folder("photos").glob("*.jpg"))


def cached(key: object, make: Callable[[], T]) -> T:
    """`make()`, kept on disk under the key's `repr`."""
    path = CACHE / hashlib.sha256(repr((str(DATA.resolve()), key)).encode()).hexdigest()[:32]
    if path.exists():
        return pickle.loads(path.read_bytes())
    value = make()
    CACHE.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    partial.replace(path)
    return value


@cache
def generator_version() -> str:
    source = Path(suite.__file__).parent
    return hashlib.sha256(b"".join((source / name).read_bytes() for name in _GENERATOR)).hexdigest()


def coil_name(number: int) -> str:
    return f"obj{number}"


def coil_views(number: int, azimuths: Sequence[int] = LEARNED_AZIMUTHS) -> list[co.View]:
    """Masked views of one COIL-100 object, as arrays."""

    def read() -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        name = coil_name(number)
        sheet = np.asarray(Image.open(folder("coil-100-masks") / f"{name}.png").convert("1"))
        masks = sheet.reshape(COIL_SIDE, -1, COIL_SIDE).swapaxes(0, 1)[np.array(azimuths) // 5]
        files = (folder("coil-100") / f"{name}__{azimuth}.png" for azimuth in azimuths)
        pixels = np.stack([np.asarray(Image.open(file).convert("RGB")) for file in files])
        return pixels, masks.copy()

    pixels, masks = cached(("coil", number, tuple(azimuths)), read)
    return [co.View(*view) for view in zip(pixels, masks, azimuths, strict=True)]


def coil(numbers: Iterable[int] = COIL, azimuths: Sequence[int] = LEARNED_AZIMUTHS) -> Objects:
    """Masked views of COIL-100 objects, by name."""
    return {coil_name(number): coil_views(number, azimuths) for number in numbers}
