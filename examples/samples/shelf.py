"""Three products, and a photograph of their shelf, which also holds a product that is new."""

from coherency_rs.demo import objects
from coherency_rs.demo.sketch import Sketch, around

from examples.samples.common import Pixels, Pose, plain, save, scene


def write() -> None:
    tea, cocoa, oats = objects()["tea"], _cocoa("MILK"), _oats()
    for name, picture in ("tea", tea), ("cocoa", cocoa), ("oats", oats):
        save(picture, f"products/{name}.png")
    wall = plain(640, 400, 70)
    wall[190:204] = wall[380:394] = 205
    poses: list[Pose] = [(tea, x, 113, 0, 0.9) for x in (75, 198, 321, 567)]
    poses += [(oats, x, 312, angle, 0.85) for x, angle in ((72, 0), (188, 180))]
    poses += [(cocoa, x, 317, 0, 0.9) for x in (325, 440)]
    poses += [(_cocoa("DARK"), 560, 317, 0, 0.9)]
    save(scene(wall, poses), "shelf.png")


def _cocoa(flavour: str) -> Pixels:
    pack = Sketch(116, 140)
    pack.box(0, 0, 116, 140, "#7a3b2a", 5)
    pack.box(0, 8, 116, 40, "#f0dfb8")
    pack.text(58, 24, "COCOA", 24, "#55241a")
    pack.disc(84, 76, 13, "#f6f1e6")
    pack.disc(84, 76, 7, "#7a3b2a")
    pack.box(26, 56, 80, 102, "#f6f1e6", 9)
    pack.box(31, 60, 75, 68, "#b06a3c", 4)
    pack.line([(18, 105), (92, 105)], 4, "#e2b648")
    pack.text(58, 123, flavour, 13, "#f0dfb8")
    return pack.pixels()


def _oats() -> Pixels:
    pack = Sketch(124, 160)
    pack.box(0, 0, 124, 160, "#2d5fa8", 4)
    pack.shape(around(84, 78, [32, 22] * 10), "#f3c53d")
    pack.shape([(0, 118), (50, 92), (124, 122), (124, 142), (0, 142)], "#e8dcc0")
    pack.text(52, 26, "OATS", 30, "white")
    pack.text(56, 126, "whole grain", 15, "#2d5fa8")
    pack.text(98, 151, "500 g", 10, "white")
    return pack.pixels()
