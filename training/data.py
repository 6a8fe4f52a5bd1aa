"""Readers of the outside data, and a cache on disk for what is slow to make from it."""

import ast
import hashlib
import inspect
import json
import os
import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TypeAlias, TypeVar

import coherency_rs as co
import numpy as np
from coherency_rs.suite import Camera, Instance, Recipe, Scene, read_scenes, synthesize
from numpy.typing import NDArray
from PIL import Image

from training.split import Part

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("COHERENCY_DATA", ROOT.parent / "shared" / "data"))
CACHE = Path(os.environ.get("COHERENCY_CACHE", Path.home() / ".cache" / "coherency-rs"))

COIL = tuple(range(1, 101))
COIL_SIDE = 128
LEARNED_AZIMUTHS = tuple(range(0, 360, 10))
TEST_AZIMUTHS = tuple(range(5, 360, 10))

_LINEMOD_NAMES = {1: "ape", 5: "can", 8: "driller", 10: "eggbox"}
#: The first so many frames of LINEMOD give the views, and the rest are the scenes.
_LINEMOD_VIEW_FRAMES = 80
#: The visible share that an instance needs to be a view, and to be asked for in a scene.
_MIN_VIEW_VISIBLE, _MIN_SCENE_VISIBLE = 0.9, 0.1
#: Pixels of the frame that are kept around a view's mask.
_VIEW_MARGIN = 12

Objects: TypeAlias = dict[str, list[co.View]]
T = TypeVar("T")


def folder(name: str) -> Path:
    if not (DATA / name).is_dir():
        raise SystemExit(f"skipped: {DATA / name} is absent; set COHERENCY_DATA to the data folder")
    return DATA / name


@cache
def photos(part: Part | None = None) -> list[Path]:
    """The photographs of one side of the split, or all of them."""
    paths = sorted(folder("photos").glob("*.jpg"))
    return paths if part is None else [paths[index] for index in part.photos]


def held_out_solids(name: str) -> Path:
    """Where the classifiers for solids are kept that have not seen one of LINEMOD's objects."""
    return CACHE / f"solids-without-{name}.json"


def cached(key: object, make: Callable[[], T]) -> T:
    """`make()`, kept on disk under the key's `repr`."""
    path = CACHE / hashlib.sha256(repr((str(DATA.resolve()), key)).encode()).hexdigest()[:32]
    value: T
    if path.exists():
        value = pickle.loads(path.read_bytes())
        return value
    value = make()
    keep(path, value)
    return value


def keep(path: Path, value: object) -> None:
    """Pickle a value, so that another run never sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    partial.replace(path)


@cache
def generator_version() -> str:
    """A digest of what the scene generator draws, so that cached scenes end when it changes."""
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(24, 32, 3), dtype=np.uint8)
    objects = {"part": [co.View(pixels, pixels[..., 0] > 32)]}
    digest = hashlib.sha256()
    for layout in "scatter", "turntable", "packed":
        recipe = Recipe(
            width=64,
            height=48,
            layout=layout,
            count=2,
            size=(20, 30),
            tilt=(0, 30),
            contrast=(0.5, 1.2),
            tint=0.1,
            spotlight=1.3,
            hidden=0.25,
            tile=(32, 24),
            camera=Camera(blur=0.5, noise=0.01, jpeg=90),
        )
        for backgrounds in None, [pixels]:
            scene = synthesize(objects, backgrounds, recipe, scenes=1)[0]
            digest.update(np.asarray(scene.image).tobytes())
            digest.update(repr([(i.bbox, i.visible) for i in scene.instances]).encode())
    return digest.hexdigest()


def code_version(*modules: ModuleType) -> str:
    """A digest of modules' statements. Their imports, comments and layout do not count."""
    trees = (ast.parse(inspect.getsource(module)) for module in modules)
    imports = ast.Import, ast.ImportFrom
    nodes = (node for tree in trees for node in tree.body if not isinstance(node, imports))
    return hashlib.sha256("".join(map(ast.dump, nodes)).encode()).hexdigest()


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


def photographs(name: str) -> tuple[Objects, list[Scene]]:
    """The views and the labelled scenes of a set of real photographs."""
    if name == "linemod-occluded":
        return _linemod(folder(name) / "test" / "000002")
    return co.read_folder(folder(name) / "objects"), read_scenes(folder(name))


def _linemod(sequence: Path) -> tuple[Objects, list[Scene]]:
    """Masked views without poses from the early frames, and the late frames with their boxes."""
    poses, details = (
        json.loads((sequence / file).read_text())
        for file in ("scene_gt.json", "scene_gt_info.json")
    )
    objects: Objects = {name: [] for name in _LINEMOD_NAMES.values()}
    scenes = []
    for place, frame in enumerate(sorted(poses, key=int)):
        picture, instances = sequence / "rgb" / f"{int(frame):06d}.jpg", []
        for number, (pose, detail) in enumerate(zip(poses[frame], details[frame], strict=True)):
            name, visible = _LINEMOD_NAMES[pose["obj_id"]], detail["visib_fract"]
            x, y, width, height = detail["bbox_obj"]
            box = (x - 0.5, y - 0.5, x + width - 0.5, y + height - 0.5)
            instances.append(Instance(name, box, visible < _MIN_SCENE_VISIBLE, visible=visible))
            if place < _LINEMOD_VIEW_FRAMES and visible >= _MIN_VIEW_VISIBLE:
                mask = sequence / "mask" / f"{picture.stem}_{number:06d}.png"
                objects[name].append(_cropped_view(picture, mask))
        if place >= _LINEMOD_VIEW_FRAMES:
            scenes.append(Scene(picture.name, picture, tuple(instances)))
    return objects, scenes


def _cropped_view(picture: Path, mask_file: Path) -> co.View:
    mask = np.asarray(Image.open(mask_file).convert("L")) > 127
    around = tuple(
        slice(max(at.min() - _VIEW_MARGIN, 0), at.max() + 1 + _VIEW_MARGIN) for at in mask.nonzero()
    )
    return co.View(np.asarray(Image.open(picture))[around].copy(), mask[around].copy())
