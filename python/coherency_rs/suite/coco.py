"""Scenes and their truth as COCO files.

COCO's first pixel spans 0 to 1, so its `bbox` and `corners` lie half a pixel further right and
down than ours. We add these fields to an annotation: `transform` (3 x 3, with the first pixel's
centre at (0, 0), as in a detection), `view_size`, `azimuth`, `elevation` and `visible`.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from coherency_rs import checks
from coherency_rs.errors import FileError, InputError, file_errors
from coherency_rs.pictures import StrPath, read_pixels, to_rgb8
from coherency_rs.suite import planar
from coherency_rs.suite.truth import Instance, Scene

TRUTH_FILE = "truth.json"
SCENES_FOLDER = "scenes"
#: zlib's fastest level writes several times as fast as its default, and files a tenth larger.
_PNG_COMPRESSION = 1


def write_coco(
    scenes: Iterable[Scene], folder: StrPath, progress: Callable[[int], object] | None = None
) -> Path:
    """Write `scenes/<number>.png` and `truth.json` in a folder that has neither yet."""
    pictures, truth = Path(folder, SCENES_FOLDER), Path(folder, TRUTH_FILE)
    if truth.exists() or (pictures.is_dir() and any(pictures.iterdir())):
        raise FileError(f"{folder}: already holds scenes; name another folder, or empty this one")
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    categories: dict[str, int] = {}
    for number, scene in enumerate(scenes, 1):
        pixels = to_rgb8(read_pixels(scene.image)) if isinstance(scene.image, Path) else scene.image
        picture, name = Image.fromarray(pixels), f"{number - 1:05d}.png"
        with file_errors(pictures / name, "write the scene"):
            pictures.mkdir(parents=True, exist_ok=True)
            picture.save(pictures / name, compress_level=_PNG_COMPRESSION)
        images.append(
            {"id": number, "file_name": name, "width": picture.width, "height": picture.height}
        )
        for instance in scene.instances:
            category = categories.setdefault(instance.name, len(categories) + 1)
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": category}
            annotations.append(ids | _annotation(instance, picture.size))
        if progress:
            progress(number)
    content = {
        "info": {"description": "Scenes made by coherency synth"},
        "images": images,
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "annotations": annotations,
    }
    with file_errors(truth, "write the truth"):
        truth.parent.mkdir(parents=True, exist_ok=True)
        truth.write_text(json.dumps(content) + "\n", encoding="utf-8")
    return truth


def _annotation(instance: Instance, size: tuple[int, int]) -> dict[str, object]:
    x0, y0, x1, y1 = np.clip(np.add(instance.bbox, 0.5), 0, size * 2).tolist()
    entry: dict[str, object] = {
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": (x1 - x0) * (y1 - y0),
        "iscrowd": int(instance.crowd),
        "view_size": instance.view_size,
        "azimuth": instance.azimuth,
        "elevation": instance.elevation,
        "visible": instance.visible,
    }
    if instance.transform is not None and instance.view_size is not None:
        _, angle, scale = planar.pose(instance.transform, instance.view_size)
        entry |= {"transform": instance.transform.tolist(), "angle": angle, "scale": scale}
    return {key: value for key, value in entry.items() if value is not None}


def read_coco(truth: StrPath, images: StrPath | None = None) -> list[Scene]:
    """The scenes of a COCO file, or of a folder that holds `truth.json`.

    File names start from `images`: by default `scenes/` or `images/` beside the file, or else the
    file's own folder. Every picture must exist; none is decoded yet.
    """
    path = Path(truth, TRUTH_FILE) if Path(truth).is_dir() else Path(truth)
    with file_errors(path, "read the truth"):
        data = path.read_bytes()
    beside = (path.parent / name for name in (SCENES_FOLDER, "images", "."))
    roots = [Path(images)] if images is not None else [root for root in beside if root.is_dir()]
    try:
        return _scenes(json.loads(data), roots)
    except KeyError as error:
        raise InputError(f"{path}: not a COCO truth file: an entry lacks {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: not a COCO truth file: {error}") from error


def _scenes(content: Any, roots: list[Path]) -> list[Scene]:
    if not isinstance(content, dict):
        raise InputError("expected an object with images, categories and annotations")
    names = {key: str(entry["name"]) for key, entry in _by_id(content, "categories").items()}
    images = _by_id(content, "images")
    instances: dict[str, list[Instance]] = {key: [] for key in images}
    for number, entry in enumerate(content["annotations"]):
        try:
            for field, known in (("image_id", images), ("category_id", names)):
                if _key(entry[field]) not in known:
                    raise InputError(f"{field} {entry[field]!r} is not listed")
            instance = _instance(entry, names[_key(entry["category_id"])])
        except (ValueError, TypeError) as error:
            raise InputError(f"annotation {number}: {error}") from error
        instances[_key(entry["image_id"])].append(instance)
    return [
        Scene(entry["file_name"], _locate(entry["file_name"], roots), tuple(instances[key]))
        for key, entry in images.items()
    ]


def _key(identifier: object) -> str:
    """Exporters write one id as 7, 7.0 or "7"."""
    return str(identifier).removesuffix(".0")


def _by_id(content: dict[str, Any], section: str) -> dict[str, Any]:
    entries = {_key(entry["id"]): entry for entry in content[section]}
    if len(entries) < len(content[section]):
        raise InputError(f"two {section} share an id")
    return entries


def _locate(file_name: str, roots: list[Path]) -> Path:
    places = [root / PureWindowsPath(file_name).as_posix() for root in roots]
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise FileError(f"{places[0]}: no such picture; name the folder of the truth's pictures")


def _instance(entry: dict[str, Any], name: str) -> Instance:
    if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
        raise InputError(f"bbox must be [x, y, width, height], not {entry['bbox']!r}")
    x, y = (checks.number(edge, "bbox") - 0.5 for edge in entry["bbox"][:2])
    width, height = checks.pair(entry["bbox"][2:], "bbox's width and height", 0)
    if (crowd := entry.get("iscrowd") or 0) not in (0, 1):
        raise InputError(f"iscrowd must be 0 or 1, not {crowd!r}")
    transform = view_size = None
    if entry.get("transform") is not None:
        transform = np.array(entry["transform"], np.float64).reshape(3, 3)
        if not np.isfinite(transform).all() or not np.linalg.det(transform):
            raise InputError("transform must be finite and invertible")
        across, down = checks.pair(entry["view_size"], "view_size", 1)
        view_size = int(across), int(down)
    azimuth, elevation, visible = (
        None if entry.get(key) is None else checks.number(entry[key], key)
        for key in ("azimuth", "elevation", "visible")
    )
    box = x, y, x + width, y + height
    return Instance(name, box, bool(crowd), transform, view_size, azimuth, elevation, visible)
