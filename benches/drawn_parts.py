"""Drawn parts for the inspection benchmark, good and faulty, and a camera to shoot them with."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Pixels: TypeAlias = NDArray[np.uint8]
#: From a random source and a kind of fault, which is "" for none, to a part with its alpha.
Maker: TypeAlias = Callable[[Generator, str], Image.Image]

#: The digits that differ least from each.
_LIKE = dict(zip("0123456789", "8778168136", strict=True))


@dataclass(frozen=True)
class Rig:
    """How much the shots of a set vary."""

    size: tuple[int, int]
    ground: tuple[int, int, int]
    #: Degrees and octaves, either way.
    angle: float = 180
    zoom: float = 0
    #: The change of depth across the picture.
    tilt: float = 0
    #: Pixels by which the part bends.
    give: float = 0
    exposure: tuple[float, float] = (0.75, 1.05)
    noise: tuple[float, float] = (1, 5)
    blur: tuple[float, float] = (0.3, 0.8)
    quality: tuple[int, int] = (70, 95)


def shoot(part: Image.Image, rig: Rig, rng: Generator) -> Pixels:
    """A JPEG of the part at a random pose, wholly in the picture."""
    (width, height), scale = rig.size, 2 ** rng.uniform(-rig.zoom, rig.zoom)
    pose = np.eye(3)
    pose[:2] = cv2.getRotationMatrix2D((0, 0), rng.uniform(-rig.angle, rig.angle), scale)
    pose[2, :2] = rng.uniform(-rig.tilt, rig.tilt, 2) / max(rig.size)
    reach = np.abs(pose[:2, :2]) @ part.size / 2
    centre = np.divide(rig.size, 2) + rng.uniform(-0.5, 0.5, 2) * (np.divide(rig.size, 2) - reach)
    y, x = np.mgrid[:height, :width].astype(np.float32)
    waves = rng.uniform(0, 2 * math.pi, 2)
    x, y = x + rig.give * np.sin(y / 70 + waves[0]), y + rig.give * np.sin(x / 90 + waves[1])
    places = cv2.perspectiveTransform(np.dstack([x, y]) - centre, np.linalg.inv(pose))
    places = (places + np.divide(part.size, 2)).astype(np.float32)
    cut = cv2.remap(np.asarray(part.convert("RGBa")), places, None, cv2.INTER_CUBIC)  # type: ignore[call-overload]
    scene = cut[..., :3] + (1 - cut[..., 3:] / np.float32(255)) * np.float32(rig.ground)
    slope = rng.uniform(-0.1, 0.1, 2).tolist()
    light = rng.uniform(*rig.exposure) * (1 + slope[0] * x / width + slope[1] * y / height)
    scene = cv2.GaussianBlur(scene * light[..., None], (0, 0), rng.uniform(*rig.blur))
    scene += rng.standard_normal(scene.shape, np.float32) * rng.uniform(*rig.noise)
    file = io.BytesIO()
    shot = Image.fromarray(scene.clip(0, 255).round().astype(np.uint8))
    shot.save(file, "JPEG", quality=int(rng.integers(*rig.quality)))
    return np.asarray(Image.open(file))


def _text(pen: ImageDraw.ImageDraw, at: tuple[float, float], text: str, size: int) -> None:
    pen.text(at, text, (25, 25, 35), ImageFont.load_default(size))


def label(rng: Generator, fault: str) -> Image.Image:
    """A medicine's label. A fault changes one digit, in large print or in small."""
    lines = ["10 mg", "Lot 835692", "28 tablets, 470"]
    if fault:
        line = int(rng.integers(len(lines)))
        at = rng.choice([at for at, letter in enumerate(lines[line]) if letter.isdigit()])
        old = lines[line][at]
        new = _LIKE[old] if fault == "like" else str((int(old) + rng.integers(1, 10)) % 10)
        lines[line] = lines[line][:at] + new + lines[line][at + 1 :]
    part = Image.new("RGBA", (340, 210))
    pen = ImageDraw.Draw(part)
    pen.rounded_rectangle((4, 4, 335, 205), 14, (240, 238, 228))
    pen.rectangle((4, 24, 335, 66), (30, 110, 170))
    pen.text((22, 28), "Coherol forte", "white", ImageFont.load_default(28))
    pen.ellipse((250, 95, 315, 160), (225, 90, 50))
    for line_text, top, size in zip(lines, (76, 132, 166), (42, 22, 18), strict=True):
        # Each letter has its own place, so that a changed one moves no other.
        for at, letter in enumerate(line_text):
            _text(pen, (22 + 0.68 * size * at, top), letter, size)
    return part


def _blemish(part: Image.Image, rng: Generator, fault: str, at: tuple[float, float]) -> None:
    x, y = at
    mark = Image.new("RGBA", part.size)
    pen, is_light = ImageDraw.Draw(mark), np.asarray(part.convert("L"))[int(y), int(x)] > 110
    if fault == "stain":
        side = rng.uniform(6, 12)
        pen.ellipse(
            (x - side, y - side, x + side, y + side),
            (120, 75, 20, 150) if is_light else (190, 170, 110, 130),
        )
    if fault == "scratch":
        dx, dy = rng.normal(size=2)
        dx, dy = np.array([dx, dy]) * 22 / math.hypot(dx, dy)
        pen.line(
            (x - dx, y - dy, x + dx, y + dy),
            (40, 40, 40, 170) if is_light else (230, 230, 230, 170),
            2,
        )
    part.alpha_composite(mark.filter(ImageFilter.GaussianBlur(0.6)))


def bottle(rng: Generator, fault: str) -> Image.Image:
    """A drink in three flavours. Its level, its labels' places and its gloss vary."""
    juices = (150, 30, 40), (235, 150, 30), (225, 215, 170)
    flavour = int(rng.integers(3))
    part = Image.new("RGBA", (240, 560))
    pen = ImageDraw.Draw(part)
    pen.rounded_rectangle((20, 150, 220, 550), 36, (95, 105, 110))
    pen.rectangle((78, 40, 162, 170), (95, 105, 110))
    pen.rounded_rectangle((72, 10, 168, 52), 6, (200, 200, 205))
    level = rng.uniform(85, 115) + 110 * (fault == "low")
    juice = tuple(int(c * rng.uniform(0.96, 1.04)) for c in juices[flavour])
    pen.rounded_rectangle((26, max(156, level), 214, 543), 32, juice)
    if level < 156:
        pen.rectangle((84, level, 156, 170), juice)
    x, y = np.add((62, 250), rng.uniform(-5, 5, 2))
    fruit = (flavour + int(rng.integers(1, 3)) * (fault == "wrong label")) % 3
    pen.rectangle((x, y, x + 116, y + 110), (238, 236, 225))
    if fault != "blank label":
        pen.regular_polygon(
            (x + 58, y + 55, 26), (12, 7, 3)[fruit], 0, juices[fruit], (60, 90, 40), 2
        )
    x, y = np.add((55, 450), rng.uniform(-5, 5, 2))
    if fault != "no label":
        pen.rectangle((x, y, x + 130, y + 44), (238, 236, 225))
        _text(pen, (x + 10, y + 10), "100% juice", 21)
    gloss = Image.new("RGBA", part.size, (255, 255, 255, 0))
    x = rng.uniform(34, 46)
    ImageDraw.Draw(gloss).line((x, 200, x, 500), (255, 255, 255, int(rng.uniform(40, 120))), 7)
    part.alpha_composite(gloss.filter(ImageFilter.GaussianBlur(2.5)))
    _blemish(part, rng, fault, (rng.uniform(60, 180), rng.uniform(190, 520)))
    return part


def mouth(rng: Generator, fault: str) -> Image.Image:
    """A bottle's mouth from above: rings of glass, with glints that lie anywhere along them."""
    y, x = np.mgrid[-220:220, -220:220].astype(np.float32)
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    off = np.hypot(*(np.stack([x, y]) - rng.uniform(-4, 4, (2, 1, 1))))
    levels = np.interp(off, (0, 95, 102, 120, 165, 172, 200, 212), (25, 35, 90, 55, 70, 30, 45, 80))
    for ring, width in (128, 3), (158, 4), (190, 2.5):
        phases = rng.uniform(0, 2 * math.pi, 3)
        glint = sum(np.sin(k * angle + phase) for k, phase in zip((2, 5, 11), phases, strict=True))
        levels += np.exp(-(((radius - ring) / width) ** 2)) * (55 + 18 * glint)
    levels += cv2.GaussianBlur(rng.normal(0, 14, x.shape), (0, 0), 1.5)
    alpha = 255 * (212 - radius).clip(0, 1)
    part = Image.fromarray(
        np.dstack([levels * 1.1, levels * 0.85, levels * 0.6, alpha]).clip(0, 255).astype(np.uint8)
    )
    turn = rng.uniform(0, 2 * math.pi)
    at = 220 + rng.uniform(130, 175) * np.array([math.cos(turn), math.sin(turn)])
    if fault == "chip":
        corners = at + rng.uniform(-22, 22, (5, 2))
        ImageDraw.Draw(part).polygon(corners.ravel().tolist(), (120, 95, 70), (170, 150, 120))
    _blemish(part, rng, fault, (at[0], at[1]))
    return part


def printed(photograph: Image.Image) -> Maker:
    """A card that bears a photograph."""

    def make(rng: Generator, fault: str) -> Image.Image:
        part = Image.new("RGBA", (360, 280))
        ImageDraw.Draw(part).rectangle((20, 20, 339, 259), (235, 235, 235))
        part.paste(photograph.convert("RGB").resize((304, 224), Image.Resampling.LANCZOS), (28, 28))
        x = rng.uniform(60, 300)
        if fault in ("burr", "notch"):
            tip = 9 if fault == "burr" else 32
            colour = (235, 235, 235, 255 * (fault == "burr"))
            ImageDraw.Draw(part).polygon([(x - 6, 20), (x, tip), (x + 6, 20)], colour)
        _blemish(part, rng, fault, (x, rng.uniform(60, 220)))
        return part

    return make
