"""`coherency demo`: the whole job on pictures drawn in code."""

import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from coherency_rs.cli.common import ThreadsOption
from coherency_rs.cli.terminal import counted, note, print_table
from coherency_rs.model import Model


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture to write.")] = Path(
        "demo.png"
    ),
    keep: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Also write objects/ and desk.png, to try commands on."
        ),
    ] = None,
    threads: ThreadsOption = None,
) -> None:
    """Learn a few objects, find them on a cluttered desk, and draw the result."""
    from PIL import Image

    from coherency_rs.demo import desk, objects
    from coherency_rs.drawing import save_picture

    pictures, scene = objects(), desk()
    image = np.asarray(scene.image)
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
    save_picture(found.draw(image), output)
    note(f"Drew {output}")
    if keep is not None:
        save_picture(Image.fromarray(image), keep / "desk.png")
        for name, picture in pictures.items():
            save_picture(Image.fromarray(picture), keep / "objects" / f"{name}.png")
        note(f"Try: coherency detect {keep / 'objects'} {keep / 'desk.png'}")
