"""`coherency demo`: the whole job on pictures drawn in code."""

import math
import os
import shlex
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image

from coherency_rs._draw.detections import draw_marks
from coherency_rs._io.pictures import Pixels
from coherency_rs.camera import Camera
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ThreadsOption
from coherency_rs.cli.outputs import ForceOption, Kind, Outputs
from coherency_rs.cli.parameters import Option
from coherency_rs.cli.terminal import counted, note, print_table
from coherency_rs.demo import desk, objects, workbench
from coherency_rs.detections import mark_of
from coherency_rs.drawing import save_picture
from coherency_rs.errors import InputError
from coherency_rs.model import Model
from coherency_rs.views import View

_Objects = Mapping[str, Pixels]


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The picture to write.", metavar="PICTURE")
    ] = Path("demo.png"),
    keep: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", help="Also write the pictures and the camera, to try commands on."
        ),
    ] = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Find objects on a cluttered desk, inspect some, and measure poses in millimetres."""
    pictures, scene = objects(), desk()
    image, tea = np.asarray(scene.image), pictures["tea"]
    belt, table = workbench.belt(tea), workbench.table(pictures)
    good = [workbench.belt(tea, ("", "", ""), seed) for seed in range(1, 4)]
    samples: dict[Path, Pixels] = {}
    if keep is not None:
        files = {"desk": image, "belt": belt, "table": table}
        files |= {f"objects/{name}": each for name, each in pictures.items()}
        files |= {f"good/{number}": each for number, each in enumerate(good, 1)}
        samples = {keep / f"{name}.png": each for name, each in files.items()}
    cameras = [] if keep is None else [keep / "camera.yaml"]
    if os.path.realpath(output) in map(os.path.realpath, [*samples, *cameras]):
        raise InputError(f"{output}: --keep writes this file too; give --output another name")
    outputs = Outputs([], force)
    outputs.claim(output, kinds.DRAWING)
    for path, pixels in samples.items():
        outputs.claim(path, Kind("this picture of the demo", partial(_shows, pixels)))
    camera = workbench.table_camera()
    for path in cameras:
        outputs.claim(
            path, Kind("the demo's camera", lambda old: old.read_bytes() == camera.text().encode())
        )
    drawings = (
        _find(pictures, image, len(scene.instances)),
        _inspect(tea, good, belt),
        _measure(pictures, table, camera),
    )
    sheet = Image.new("RGB", (drawings[0].width, drawings[0].height + drawings[1].height))
    corners = (0, 0), (0, drawings[0].height), (drawings[1].width, drawings[0].height)
    for drawing, corner in zip(drawings, corners, strict=True):
        sheet.paste(drawing, corner)
    save_picture(sheet, output, signed=True)
    note(f"Drew {output}")
    if keep is not None:
        for path, pixels in samples.items():
            save_picture(Image.fromarray(pixels), path)
        camera.save(cameras[0])
        _suggest(keep)


def _find(pictures: _Objects, image: Pixels, count: int) -> Image.Image:
    model = Model()
    start = time.perf_counter()
    model.add_many(pictures)
    learned = time.perf_counter()
    found = model.detect(image)
    searched = time.perf_counter()
    note(
        f"Learned {counted(len(pictures), 'object')}, from one picture each, in "
        f"{1000 * (learned - start):.0f} ms. The desk holds {count} of them; "
        f"the search reported {len(found)} in {1000 * (searched - learned):.0f} ms:"
    )
    rows = [
        [d.name, f"{d.score:.3f}", f"{d.x:.1f}", f"{d.y:.1f}", f"{d.angle:z.1f}", f"{d.scale:.3f}"]
        for d in found
    ]
    _print(["name", "score", "x", "y", "angle", "scale"], rows)
    return found.draw(image)


def _inspect(tea: Pixels, good: Sequence[Pixels], belt: Pixels) -> Image.Image:
    model = Model()
    model.add("tea", tea)
    model.add_good("tea", good)
    parts = model.inspect(belt)
    note(f"Inspected the boxes on a belt, after {3 * len(good)} good ones. The limit is 1:")
    rows = [
        [part.verdict, fault or "none", f"{part.deviation:.2f}", len(part.defects)]
        for part, fault in zip(
            sorted(parts, key=lambda part: part.detection.x), workbench.FAULTS, strict=False
        )
    ]
    _print(["verdict", "true fault", "deviation", "defects"], rows, left=2)
    return parts.draw(belt)


def _measure(pictures: _Objects, table: Pixels, camera: Camera) -> Image.Image:
    model = Model()
    model.add_many(
        {name: View(pictures[name], mm_per_pixel=workbench.MM_PER_PIXEL) for name in workbench.LAID}
    )
    found = model.detect(table, camera=camera)
    note("Measured where parts lie on a table, through a calibrated camera that looks from aside:")
    rows, marks = [], []
    for each in found:
        assert each.on_plane is not None
        (x, y, angle), truth = each.on_plane, workbench.LAID[each.name]
        error = math.dist((x, y), truth[:2])
        rows.append([each.name, f"{x:z.2f}", f"{y:z.2f}", f"{angle:z.2f}", f"{error:.3f}"])
        where = f" at ({x:z.1f}, {y:z.1f}) mm, {angle:z.1f} deg"
        marks.append(mark_of(each, where, list(pictures).index(each.name)))
    _print(["name", "x mm", "y mm", "angle", "error mm"], rows)
    return draw_marks(table, marks)


def _print(headings: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> None:
    print_table(headings, rows, left)
    print(flush=True)


def _suggest(folder: Path) -> None:
    objects, tea, sized = (
        folder / "objects",
        folder / "tea.safetensors",
        folder / "sized.safetensors",
    )
    note("Try:")
    for words in (
        ("detect", objects, folder / "desk.png"),
        ("learn", objects / "tea.png", "--good", folder / "good", "-o", tea),
        ("inspect", tea, folder / "belt.png"),
        ("learn", objects, "--mm-per-pixel", workbench.MM_PER_PIXEL, "-o", sized),
        ("detect", sized, folder / "table.png", "--camera", folder / "camera.yaml"),
    ):
        note(f"  coherency {shlex.join(map(str, words))}")


def _shows(pixels: Pixels, path: Path) -> bool:
    """The samples stand for a user's photographs, so they are not signed as drawings are."""
    try:
        with Image.open(path) as picture:
            return picture.size == pixels.shape[1::-1] and picture.tobytes() == pixels.tobytes()
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
