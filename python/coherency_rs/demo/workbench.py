"""The demo's workbench: printed boxes to inspect, and a calibrated camera over a table."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from coherency_rs.camera import Camera
from coherency_rs.demo.photograph import Sheet, lying, photograph, rigid

SIZE = (550, 360)
#: The size of a pixel in the objects' pictures.
MM_PER_PIXEL = 0.4
#: Where each object lies on the table: x and y in millimetres, and the angle in degrees.
LAID = {"tape": (-55.0, 10.0, 20.0), "board": (50.0, -20.0, -35.0), "key": (30.0, 52.0, 170.0)}
#: The boxes on the belt from left to right, and what is wrong with each.
FAULTS = ("", "scratch", "blot")

_BELT, _TABLE = (58, 60, 66), (205, 200, 190)


def table_camera() -> Camera:
    """It looks at the table from 270 mm and 25 degrees aside, through a lens that bends lines."""
    matrix = [[620, 0, 275], [0, 620, 170], [0, 0, 1]]
    return Camera(matrix, [-0.2, 0.05, 0, 0, 0], rigid((-25, 0, 0), (0, 0, 270)), SIZE)


def table(objects: dict[str, NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """The camera's picture of the objects as they are `LAID`."""
    camera = table_camera()
    sheets = [Sheet(objects[name], MM_PER_PIXEL, lying(camera, *at)) for name, at in LAID.items()]
    return photograph(camera, sheets, _TABLE)


def belt(
    box: NDArray[np.uint8], faults: tuple[str, ...] = FAULTS, seed: int = 0
) -> NDArray[np.uint8]:
    """Three boxes seen from straight above, each a little askew, and with its fault."""
    camera = Camera([[750, 0, 275], [0, 750, 180], [0, 0, 1]], None, rigid(shift=(0, 0, 300)), SIZE)
    offsets = np.random.default_rng(seed).uniform(-1, 1, (3, 2)) * (12, 9)
    sheets = [
        Sheet(_spoiled(box, fault), MM_PER_PIXEL, lying(camera, x, y, angle))
        for fault, x, (y, angle) in zip(faults, (-67, 0, 67), offsets.tolist(), strict=True)
    ]
    return photograph(camera, sheets, _BELT, seed=seed)


def _spoiled(box: NDArray[np.uint8], fault: str) -> NDArray[np.uint8]:
    picture = Image.fromarray(box.copy())
    pen = ImageDraw.Draw(picture)
    if fault == "scratch":
        pen.line([(62, 104), (80, 84), (97, 72)], "#f0e6d8", 2)
    elif fault == "blot":
        pen.circle((24, 137), 5, "#3a2a20")
    return np.asarray(picture)
