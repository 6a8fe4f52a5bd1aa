"""`coherency demo`: the whole job on pictures drawn in code."""

import os
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image

from coherency_rs._io.pictures import Pixels
from coherency_rs.cli import kinds
from coherency_rs.cli.common import ThreadsOption
from coherency_rs.cli.outputs import ForceOption, Kind, Outputs
from coherency_rs.cli.parameters import Option
from coherency_rs.cli.terminal import counted, note, print_table
from coherency_rs.errors import InputError
from coherency_rs.model import Model


def demo(
    output: Annotated[
        Path, Option("--output", "-o", help="The picture to write.", metavar="PICTURE")
    ] = Path("demo.png"),
    keep: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Also write objects/ and desk.png, to try commands on."),
    ] = None,
    force: ForceOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Learn a few objects, find them on a cluttered desk, and draw the result."""
    from coherency_rs.demo import desk, objects
    from coherency_rs.drawing import save_picture

    pictures, scene = objects(), desk()
    image = np.asarray(scene.image)
    samples: dict[Path, Pixels] = {}
    if keep is not None:
        samples[keep / "desk.png"] = image
        samples |= {keep / "objects" / f"{name}.png": each for name, each in pictures.items()}
    if os.path.realpath(output) in map(os.path.realpath, samples):
        raise InputError(f"{output}: --keep writes this file too; give --output another name")
    outputs = Outputs([], force)
    outputs.claim(output, kinds.DRAWING)
    for path, pixels in samples.items():
        outputs.claim(path, Kind("this picture of the demo", partial(_shows, pixels)))
    model = Model()
    start = time.perf_counter()
    model.add_many(pictures)
    learned = time.perf_counter()
    found = model.detect(image)
    searched = time.perf_counter()
    print_table(
        ["name", "score", "x", "y", "angle", "scale"],
        [
            [
                d.name,
                f"{d.score:.3f}",
                f"{d.x:.1f}",
                f"{d.y:.1f}",
                f"{d.angle:z.1f}",
                f"{d.scale:.3f}",
            ]
            for d in found
        ],
    )
    note(
        f"Learned {counted(len(pictures), 'object')}, from one picture each, in "
        f"{1000 * (learned - start):.0f} ms. The desk holds {len(scene.instances)} of them; "
        f"the search reported {len(found)} in {1000 * (searched - learned):.0f} ms."
    )
    save_picture(found.draw(image), output, signed=True)
    note(f"Drew {output}")
    for path, pixels in samples.items():
        save_picture(Image.fromarray(pixels), path)
    if keep is not None:
        note(f"Try: coherency detect {keep / 'objects'} {keep / 'desk.png'}")


def _shows(pixels: Pixels, path: Path) -> bool:
    """The samples stand for a user's photographs, so they are not signed as drawings are."""
    try:
        with Image.open(path) as picture:
            return picture.size == pixels.shape[1::-1] and picture.tobytes() == pixels.tobytes()
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
