"""The objects that the demo learns, and others that it must leave alone."""

import math

import numpy as np
from numpy.typing import NDArray

from coherency_rs.demo.sketch import CLEAR, Point, Sketch, around

_CREAM, _INK, _GOLD = "#f6eedb", "#23262d", "#e2b24a"


def objects() -> dict[str, NDArray[np.uint8]]:
    """One RGBA picture of each object, by name."""
    sketches = {"tea": _tea(), "tape": _tape(), "board": _board(), "stamp": _stamp(), "key": _key()}
    return {name: sketch.pixels() for name, sketch in sketches.items()}


def _leaf(x: float, y: float, length: float, angle: float) -> list[Point]:
    along = np.linspace(0, 1, 16)
    side = along + 0.24j * np.sin(np.pi * along**0.8)
    points = np.concatenate([side, side[::-1].conj()]) * length * np.exp(1j * math.radians(angle))
    return [(x + point.real, y + point.imag) for point in points.tolist()]


def _tea() -> Sketch:
    s = Sketch(130, 170)
    s.box(0, 0, 130, 170, "#1f6b52", 7)
    s.box(0, 122, 130, 150, _CREAM)
    s.line([(0, 13), (130, 13)], 2, _GOLD)
    s.text(65, 34, "SENCHA", 25, _CREAM)
    s.disc(78, 85, 29, _GOLD)
    s.disc(78, 85, 26, "#d9552f")
    for length, angle, paint in ((48, -105, "#7fbf5a"), (62, -52, "#b5dc72"), (56, -10, "#5aa552")):
        s.shape(_leaf(32, 110, length, angle), paint)
        s.line([(32, 110), *around(32, 110, [0.8 * length], angle)], 1.2, "#1f5a3c")
    s.text(65, 136, "green tea  No. 7", 14, "#1f5a3c")
    s.text(102, 160, "20 bags", 10, _GOLD)
    return s


def _tape() -> Sketch:
    s = Sketch(200, 126)
    s.box(0, 0, 200, 126, "#30333c", 8)
    s.box(12, 11, 188, 92, _CREAM, 5)
    for top, paint in ((46, "#f0b23c"), (57, "#ea7a32"), (68, "#d0412f")):
        s.box(12, top, 188, top + 11, paint)
    s.box(19, 17, 39, 38, "#d0412f", 3)
    s.text(29, 27, "A", 17, _CREAM)
    s.text(104, 27, "Summer Mix", 19, "#27407a")
    s.text(173, 85, "C90", 10, _INK)
    s.box(42, 45, 158, 77, _INK, 16)
    s.box(80, 52, 120, 70, "#8d949c", 2)
    s.box(80, 52, 93, 70, "#5a3a26", 2)
    for x in (58, 142):
        s.disc(x, 61, 12, _CREAM)
        s.shape(around(x, 61, [8, 8, 8, 5] * 6, x), _INK)
    s.shape([(38, 126), (47, 100), (153, 100), (162, 126)], "#4b505c")
    for x, y in ((60, 117), (78, 113), (122, 113), (140, 117)):
        s.disc(x, y, 4, "#15171b")
    for x, y in ((7, 7), (193, 7), (8, 118), (192, 118), (100, 107)):
        s.disc(x, y, 2.6, "#aab0b8")
    return s


def _board() -> Sketch:
    s = Sketch(170, 116)
    s.box(0, 0, 170, 116, "#1a5fa0", 7)
    for n in range(6):
        bend = 30 - 2 * n
        s.line([(32 + 9 * n, 12), (32 + 9 * n, bend), (73 + 6 * n, 36)], 1.3, "#6aa7d8")
        s.line([(73 + 6 * n, 80), (73 + 6 * n, 92 - n), (92 + 9 * n, 104)], 1.3, "#6aa7d8")
    for x, y in [(32 + 9 * n, 10) for n in range(10)] + [(74 + 9 * n, 106) for n in range(8)]:
        s.disc(x, y, 3.4, _GOLD)
        s.disc(x, y, 1.5, _INK)
    for n in range(6):
        s.box(72 + 6 * n, 35, 75 + 6 * n, 83, "#d5d9de")
        s.box(64, 42 + 6 * n, 112, 45 + 6 * n, "#d5d9de")
    s.box(69, 40, 107, 78, _INK, 2)
    s.text(88, 59, "K42", 12, "#c9ced6")
    s.box(0, 38, 38, 72, "#c3c8cf", 2)
    s.box(8, 45, 26, 50, "#7e858e")
    s.box(8, 60, 26, 65, "#7e858e")
    s.box(128, 26, 154, 52, "#d5d9de", 3)
    s.disc(141, 39, 8, "#d0412f")
    s.box(122, 62, 136, 70, "#f0b23c")
    s.text(141, 84, "PWR", 12, _CREAM)
    s.text(42, 91, "rev 3", 13, _CREAM)
    for x, y in ((10, 10), (160, 10), (10, 106), (160, 106)):
        s.disc(x, y, 6, _GOLD)
        s.disc(x, y, 3.5, _INK)
    return s


def _stamp() -> Sketch:
    s = Sketch(100, 120)
    s.box(0, 0, 100, 120, _CREAM)
    for step in range(0, 121, 10):
        for x, y in ((step, 0), (step, 120), (0, step), (100, step)):
            s.disc(x, y, 2.8, CLEAR)
    s.box(9, 9, 91, 111, "#f3a469")
    s.disc(67, 37, 13, "#fbe7a1")
    s.shape([(9, 72), (35, 36), (55, 63), (68, 52), (90.7, 76), (90.7, 90), (9, 90)], "#5b4b8a")
    s.shape([(35, 36), (45, 50), (38, 47), (33, 54), (26, 49)], _CREAM)
    s.box(9, 82, 91, 111, "#237a94")
    s.shape([(66, 60), (80, 85), (66, 85)], _CREAM)
    s.shape([(57, 87), (83, 87), (78, 93), (62, 93)], "#c5352b")
    s.text(22, 21, "45", 17, "#7a1f2b")
    s.text(38, 102, "POST", 14, _CREAM)
    return s


def _key() -> Sketch:
    s = Sketch(180, 76)
    teeth = [(180, 38), (169, 51), (160, 44), (151, 53), (140, 42), (130, 52), (121, 45), (110, 54)]
    s.shape([(60, 26), (170, 26), *teeth, (92, 54), (92, 59), (60, 59)], "#d9ae52")
    s.line([(88, 32), (168, 32)], 3, "#8f6a24")
    s.line([(94, 39), (172, 39)], 1.5, "#f6dd98")
    s.disc(38, 38, 38, "#b98b34")
    s.disc(38, 38, 33, "#e4bf68")
    s.disc(17, 38, 7.5, CLEAR)
    s.text(46, 31, "214", 19, "#6b4c16")
    s.shape(around(45, 53, [9, 3.8] * 5, -90), "#6b4c16")
    return s


def pencil(paint: str) -> Sketch:
    s = Sketch(300, 16)
    s.shape([(0, 8), (30, 0), (30, 16)], "#e8cfa4")
    s.shape([(0, 8), (10, 5), (10, 11)], _INK)
    s.box(270, 0, 300, 16, "#e58b8b", 4)
    s.box(30, 0, 272, 16, paint)
    s.box(270, 0, 285, 16, "#b9bec6")
    s.line([(30, 11), (270, 11)], 1, _INK)
    return s


def coin(paint: str, value: str) -> Sketch:
    s = Sketch(48, 48)
    s.disc(24, 24, 23.6, "#6f675c")
    s.disc(24, 24, 22, paint)
    for x, y in around(24, 24, [18.5] * 20):
        s.disc(x, y, 0.9, "#6f675c")
    s.text(24, 24, value, 21, "#5c544a")
    return s


def button(paint: str) -> Sketch:
    s = Sketch(36, 36)
    s.disc(18, 18, 17.6, paint)
    s.line([*around(18, 18, [13] * 30), (31, 18)], 1, _INK)
    for x, y in around(18, 18, [5.5] * 4):
        s.disc(x, y, 2.3, _INK)
    return s


def page(paint: str, title: str, rng: np.random.Generator) -> Sketch:
    s = Sketch(240, 310)
    s.box(0, 0, 240, 310, paint)
    s.text(120, 32, title, 26, _INK)
    for n, height in enumerate(rng.uniform(15, 70, 8).tolist()):
        s.box(26 + 24 * n, 135 - height, 43 + 24 * n, 135, ("#4f86b8", "#d9784a")[n % 3 // 2])
    for y in range(158, 295, 14):
        letters = rng.choice(list("aeinorstlmdhcu    "), 40)
        s.text(120, y, "".join(letters), 10, "#4a4e57")
    return s


def ruler() -> Sketch:
    s = Sketch(420, 44)
    s.box(0, 0, 420, 44, "#e9c94f", 3)
    for tick in range(81):
        s.line([(10 + 5 * tick, 0), (10 + 5 * tick, 8 if tick % 5 else 15)], 1, _INK)
        if tick % 10 == 0:
            s.text(10 + 5 * tick, 26, str(tick // 5), 12, _INK)
    return s
