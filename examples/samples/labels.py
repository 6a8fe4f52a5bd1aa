"""One label, eight good ones in two colours, and a tray of six of which three are faulty."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from examples.samples.common import Pixels, Pose, plain, save, scene

BLUE, RED, PAPER = "#1e6eaa", "#be2832", "#eeece2"


def write() -> None:
    rng = np.random.default_rng(3)

    def shot(pictures: list[Pixels], columns: int) -> Pixels:
        poses: list[Pose] = [
            (picture, 140 + 260 * (n % columns), 140 + 260 * (n // columns), angle, 1)
            for n, picture in enumerate(pictures)
            for angle in [rng.uniform(-180, 180) if pictures[1:] else 0]
        ]
        rows = len(pictures) // columns
        return scene(plain(20 + 260 * columns, 20 + 260 * rows, (58, 70, 66)), poses)

    for name, colour in ("blue", BLUE), ("red", RED):
        save(shot([_label(colour)] * 4, 2), f"good/{name}.png")
    tray = [_label(BLUE), _label(RED, dose="40"), _label(RED)]
    tray += [_label(BLUE, stain=True), _label(BLUE), _label(RED, dot=BLUE)]
    save(shot([_label(BLUE)], 1), "label.png")
    save(shot(tray, 3), "tray.png")


def _label(colour: str, dose: str = "10", dot: str = "", stain: bool = False) -> Pixels:
    picture = Image.new("RGBA", (200, 124))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((2, 2, 197, 121), 10, PAPER)
    pen.rectangle((2, 14, 197, 44), colour)
    pen.text((14, 16), "Coherol", "white", ImageFont.load_default(22))
    pen.text((48, 52), dose, "black", ImageFont.load_default(30), anchor="ra")
    pen.text((56, 52), "mg", "black", ImageFont.load_default(30))
    pen.text((14, 96), "28 tablets", "black", ImageFont.load_default(15))
    pen.ellipse((144, 54, 180, 90), dot or colour)
    if stain:
        pen.ellipse((118, 98, 130, 108), "#c8aa78")
    return np.asarray(picture)
