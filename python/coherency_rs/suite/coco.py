"""Scenes and their truth as COCO files.

COCO's first pixel spans 0 to 1, so its `bbox` and `corners` lie half a pixel further right and
down than ours. We add these fields to an annotation: `transform` (3 x 3, with the first pixel's
centre at (0, 0), as in a detection), `view_size`, `azimuth`, `elevation` and `visible`,
and in a video `track_id`.
"""

import io
import json
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from coherency_rs import _core
from coherency_rs._base import checks
from coherency_rs._base.threads import map_ahead
from coherency_rs._coco.reading import CocoFile, file_name
from coherency_rs._coco.shapes import Shape, is_crowd, size_of, whole_size
from coherency_rs._io.pictures import StrPath, read_pixels, to_rgb8
from coherency_rs._io.writing import draft_in
from coherency_rs.errors import FileError, InputError, file_errors
from coherency_rs.suite import planar
from coherency_rs.suite.truth import Instance, Scene

TRUTH_FILE = "truth.json"
SCENES_FOLDER = "scenes"
#: zlib's fastest level writes several times as fast as its default, and files a tenth larger.
_PNG_COMPRESSION = 1
_SCENE_NAME = re.compile(r"[0-9]{5,}\.png")


def write_scenes(
    scenes: Sequence[Scene],
    folder: StrPath,
    progress: Callable[[int], object] | None = None,
    *,
    replace: bool = False,
) -> Path:
    """Write `scenes/<number>.png` and `truth.json` in a folder that has neither yet.

    With `replace`, the numbered scenes and the truth that are there give way. Nothing in the
    folder changes until all of the new scenes are drawn.
    """
    pictures, truth = Path(folder, SCENES_FOLDER), Path(folder, TRUTH_FILE)
    if not replace and (truth.exists() or (pictures.is_dir() and any(pictures.iterdir()))):
        raise FileError(
            f"{folder}: already holds scenes; name another folder, or replace them with --force "
            "(in Python, replace=True)"
        )
    draft = draft_in(Path(folder))
    with file_errors(folder, "write the scenes"):
        try:
            _write_draft(scenes, draft, progress)
            # The truth goes first and comes last, so it never describes other pictures.
            for old in scene_set_files(folder):
                old.unlink()
            pictures.mkdir(exist_ok=True)
            for new in draft.glob("*.png"):
                shutil.move(new, pictures / new.name)
            (draft / TRUTH_FILE).replace(truth)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return truth


def scene_set_files(folder: StrPath) -> list[Path]:
    """The files in a folder that `write_scenes` would replace, the truth first."""
    pictures = Path(folder, SCENES_FOLDER).glob("*")
    numbered = sorted(path for path in pictures if _SCENE_NAME.fullmatch(path.name.lower()))
    return [*filter(Path.exists, [Path(folder, TRUTH_FILE)]), *numbered]


def _write_draft(
    scenes: Sequence[Scene], draft: Path, progress: Callable[[int], object] | None
) -> None:
    def write(name: str, content: bytes) -> None:
        # Made this late so that a recipe that cannot be drawn leaves no folder behind.
        draft.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(content)

    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    categories: dict[str, int] = {}

    def encode(index: int) -> tuple[bytes, tuple[int, int], tuple[Instance, ...]]:
        scene, file = scenes[index], io.BytesIO()
        pixels = to_rgb8(read_pixels(scene.image)) if isinstance(scene.image, Path) else scene.image
        picture = Image.fromarray(pixels)
        picture.save(file, "PNG", compress_level=_PNG_COMPRESSION)
        return file.getvalue(), picture.size, scene.instances

    # Drawing and encoding release the GIL.
    drawn = map_ahead(encode, range(len(scenes)), workers=_core.threads(), ahead=_core.threads())
    for number, (data, size, instances) in enumerate(drawn, 1):
        write(name := f"{number - 1:05d}.png", data)
        images.append({"id": number, "file_name": name, "width": size[0], "height": size[1]})
        for instance in instances:
            category = categories.setdefault(instance.name, len(categories) + 1)
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": category}
            annotations.append(ids | _annotation(instance, size))
        if progress:
            progress(number)
    content = {
        "info": {"description": "Scenes made by coherency synth"},
        "images": images,
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "annotations": annotations,
    }
    write(TRUTH_FILE, (json.dumps(content) + "\n").encode())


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
        "track_id": instance.track_id,
    }
    if instance.transform is not None and instance.view_size is not None:
        _, angle, scale = planar.pose(instance.transform, instance.view_size)
        entry |= {"transform": instance.transform.tolist(), "angle": angle, "scale": scale}
    return {key: value for key, value in entry.items() if value is not None}


def truth_file(truth: StrPath) -> Path:
    """The COCO file itself, or the one in this folder."""
    return Path(truth, TRUTH_FILE) if Path(truth).is_dir() else Path(truth)


def read_scenes(truth: StrPath, images: StrPath | None = None) -> list[Scene]:
    """The scenes of a COCO file, or of a folder that holds `truth.json`.

    Pictures are looked for in `images`, or else where labelling tools put them. Every picture must
    exist; none is decoded yet.
    """
    file = CocoFile(truth_file(truth), images)
    instances: dict[int, list[Instance]] = {id(image): [] for image in file.images.values()}
    for where, entry, image, name in file.annotations():
        with file.faults(where):
            instances[id(image)].append(_instance(entry, image, name))
    with file.faults("an image"):
        return [
            Scene(file_name(image), file.locate(image), tuple(instances[id(image)]), size_of(image))
            for image in file.images.values()
        ]


def _instance(entry: dict[str, Any], image: dict[str, Any], name: str) -> Instance:
    transform = view_size = None
    if entry.get("transform") is not None:
        transform = np.array(entry["transform"], np.float64).reshape(3, 3)
        if not np.isfinite(transform).all() or not np.linalg.det(transform):
            raise InputError("transform must be finite and invertible")
        view_size = whole_size(entry["view_size"], "view_size")
    azimuth, elevation, visible = (
        None if entry.get(key) is None else checks.number(entry[key], key)
        for key in ("azimuth", "elevation", "visible")
    )
    box, crowd = Shape.of(entry, image).box, is_crowd(entry)
    track_id = entry["track_id"] if isinstance(entry.get("track_id"), int) else None
    return Instance(name, box, crowd, transform, view_size, azimuth, elevation, visible, track_id)
