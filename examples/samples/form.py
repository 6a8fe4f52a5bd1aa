"""A blank form, and a photograph of it filled in, lying askew on a table."""

import coherency_rs as co
import numpy as np
from coherency_rs.demo.photograph import Sheet, photograph, rigid
from coherency_rs.demo.sketch import Sketch
from coherency_rs.suite.backgrounds import clutter

from examples.samples.common import save

INK, PAPER, PEN = "#20242a", "#fbfaf6", "#1d3fa0"
CHOICES = ("Repair", "Replace", "Refund")


def write() -> None:
    form = _blank()
    save(form.pixels()[..., :3], "blank.png")
    for y, words in (132, "Electric kettle"), (192, "40-1187"), (420, "The lid does not close."):
        form.text(225, y, words, 19, PEN)
    form.line([(177, 287), (195, 305)], 3, PEN)
    form.line([(195, 287), (177, 305)], 3, PEN)
    camera = co.Camera([[900, 0, 400], [0, 900, 320], [0, 0, 1]], size=(800, 640))
    sheet = Sheet(form.pixels(), 0.5, rigid((-26, 14, 17), (0, -8, 540)))
    table = clutter((800, 640), np.random.default_rng(5)) * 0.15 + (96, 70, 48)
    save(photograph(camera, [sheet], table), "photo.jpg")


def _blank() -> Sketch:
    form = Sketch(420, 560)
    form.box(0, 0, 420, 560, PAPER)
    form.text(140, 54, "RETURNS FORM", 28, INK)
    form.shape([(350, 32), (386, 72), (314, 72)], INK)
    form.box(30, 86, 390, 89, INK)

    def frame(x0: float, y0: float, x1: float, y1: float) -> None:
        form.box(x0, y0, x1, y1, INK)
        form.box(x0 + 2, y0 + 2, x1 - 2, y1 - 2, PAPER)

    for y, label in (112, "Item"), (172, "Order"):
        form.text(56, y + 20, label, 16, INK)
        frame(100, y, 390, y + 40)
    form.text(132, 252, "What would you like us to do?", 15, INK)
    for number, choice in enumerate(CHOICES):
        x = 50 + 122 * number
        frame(x, 282, x + 28, 310)
        form.text(x + 66, 296, choice, 16, INK)
    form.text(98, 352, "What is the matter?", 15, INK)
    frame(30, 370, 390, 490)
    form.text(210, 524, "Enclose this form with the goods. Form R-2.", 12, INK)
    return form
