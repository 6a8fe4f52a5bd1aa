"""BOP's layout for data sets of poses (Hodan and others, 2018).

A *scene* is a numbered folder with `rgb/` or `gray/`, `scene_camera.json` and `scene_gt.json`. A
*split*, such as `test`, holds scenes. Beside the splits, `models/` has the meshes and their sizes.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coherency_rs._base.geometry import Floats
from coherency_rs._io.folders import is_picture_file, list_files
from coherency_rs.camera import Camera
from coherency_rs.errors import CoherencyError, FileError, InputError, file_errors

CAMERAS, TRUTH, DETAILS = "scene_camera.json", "scene_gt.json", "scene_gt_info.json"
_PICTURE_FOLDERS = "rgb", "gray"


@dataclass(frozen=True)
class Instance:
    object: int
    #: `camera_from_object`, in millimetres.
    pose: Floats
    #: The share of it that is in sight; 1 where that is not stated.
    visible: float


@dataclass(frozen=True)
class Frame:
    scene: int
    number: int
    picture: Path
    camera: Camera
    instances: tuple[Instance, ...]


def scene_folders(folder: Path, split: str = "test") -> list[Path]:
    """Of a scene, a split, or a data set's `split`. None, if the folder is not in BOP's layout."""
    if os.path.isfile(folder / CAMERAS):  # noqa: PTH113 (Path.is_file can raise)
        return [folder]
    if not os.path.isdir(folder):  # noqa: PTH112
        return []
    found = sorted(folder.glob(f"*/{CAMERAS}")) or sorted(folder.glob(f"{split}*/*/{CAMERAS}"))
    return [path.parent for path in found]


def read_frames(scene: Path) -> list[Frame]:
    """The pictures of a scene that have a camera, in order."""
    cameras = read_json(scene / CAMERAS)
    truth = read_json(scene / TRUTH) if (scene / TRUTH).exists() else {}
    details = read_json(scene / DETAILS) if (scene / DETAILS).exists() else {}
    folder = next((scene / name for name in _PICTURE_FOLDERS if (scene / name).is_dir()), None)
    if folder is None:
        raise FileError(f"{scene}: a scene in BOP's layout needs a folder rgb or gray")
    pictures = {int(path.stem): path for path in list_files(folder) if path.stem.isdecimal()}
    name, frames = Path(os.path.abspath(scene)).name, []  # noqa: PTH100
    with layout_errors(scene):
        for key in sorted((key for key in cameras if int(key) in pictures), key=int):
            poses = truth.get(key, [])
            shares = (
                [each["visib_fract"] for each in details[key]]
                if key in details
                else [1] * len(poses)
            )
            instances = (
                Instance(int(each["obj_id"]), _pose(each), float(share))
                for each, share in zip(poses, shares, strict=True)
            )
            camera = Camera(np.reshape(cameras[key]["cam_K"], (3, 3)))
            frames.append(
                Frame(
                    int(name) if name.isdecimal() else 0,
                    int(key),
                    pictures[int(key)],
                    camera,
                    tuple(instances),
                )
            )
    return frames


def mask_of(frame: Frame, index: int) -> Path:
    """The mask of what is in sight of one of a frame's instances."""
    scene, stem = frame.picture.parents[1], f"{frame.picture.stem}_{index:06d}"
    for folder in ("mask_visib", "mask"):
        if found := sorted(filter(is_picture_file, (scene / folder).glob(f"{stem}.*"))):
            return found[0]
    raise FileError(f"{frame.picture}: a posed view needs its mask, mask_visib/{stem}.png")


def models_folder(scene: Path) -> Path:
    """The folder with `models_info.json`, in the data set that a scene belongs to."""
    for root in Path(os.path.abspath(scene)).parents[:2]:  # noqa: PTH100
        for name in ("models_eval", "models"):
            if (root / name / "models_info.json").is_file():
                return root / name
    raise FileError(
        f"{scene}: scoring poses needs models/models_info.json, beside the scene's split"
    )


def object_name(number: int) -> str:
    return f"obj_{number:06d}"


def object_number(name: str) -> int:
    """1 for `obj_000001`, and for `1`."""
    if match := re.fullmatch(r"(?:obj_?)?(\d{1,9})", name, re.IGNORECASE):
        return int(match[1])
    raise InputError(f"BOP knows objects by number, so {name!r} needs a name such as obj_000001")


def read_json(path: Path) -> Any:
    with file_errors(path, "read the file"), layout_errors(path):
        return json.loads(path.read_bytes())


@contextmanager
def layout_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, CoherencyError) else repr(error)
        raise InputError(f"{path}: not as BOP's layout has it ({cause})") from error


def _pose(entry: dict[str, Any]) -> Floats:
    # BOP's rotations are rounded, some to three decimals.
    left, _, right = np.linalg.svd(np.reshape(entry["cam_R_m2c"], (3, 3)))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = left @ right, np.reshape(entry["cam_t_m2c"], 3)
    return pose
