"""What users of template matchers look for: screen elements, print, drawings and plain parts.

Each function draws a catalogue in one random style: some things to learn, and near twins of them
that must not be reported.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

import matplotlib
import numpy as np
from coherency_rs._base.geometry import Floats
from coherency_rs.suite.render import Cutout
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from training.augmentation import pick, smooth_noise, to_bytes
from training.sets.grounds import Colour

#: Artwork is drawn so many times too large. Averaging it down gives its soft edges at any pose.
DETAIL = 4
WORDS = (
    *("Accept", "Back", "Browse", "Build", "Close", "Copy", "Done", "Edit", "Export", "Filter"),
    *("Finish", "Import", "Login", "Menu", "More", "Order", "Paste", "Pause", "Reply", "Reset"),
    *("Retry", "Search", "Send", "Share", "Skip", "Start", "Update", "View", "YES", "Zoom"),
)
#: No two of these are the same shape at another angle or size.
CHARACTERS = "ABCDEFGHJKMNPRSTVXY2345678aefghkrt&%?@"
#: Fonts that Matplotlib brings, so that every machine draws the same.
_FONTS = (
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSansMono"),
    *("DejaVuSansMono-Bold", "DejaVuSerif", "DejaVuSerif-Bold", "STIXGeneral", "STIXGeneralBol"),
)
_CLEAR = (0, 0, 0, 0)

Pen: TypeAlias = ImageDraw.ImageDraw


@dataclass(frozen=True, eq=False)
class Artwork:
    name: str
    master: Cutout
    #: How many turns leave it as it is, or 0 for a disc.
    symmetry: int = 1
    #: Pixels of the master for each pixel of its usual size.
    detail: int = DETAIL
    #: How it looks in scenes, if that is not the master: a form that has been filled in.
    shown: Cutout | None = None


@dataclass(frozen=True, eq=False)
class Catalogue:
    learned: Sequence[Artwork]
    decoys: Sequence[Artwork]
    #: The colour of what it usually lies on.
    paper: Colour
    #: Strokes with no body, through which the ground shows.
    strokes: bool = False
    #: Usually seen upright and at its own size, as on a screen.
    upright: bool = False
    #: "packed" is box to box; "piped" joins the instances with lines in this ink and width.
    layout: Literal["spaced", "packed", "piped"] = "spaced"
    pipe: tuple[Colour, int] = ((0, 0, 0), 1)
    #: The range of the instances' sizes, and the most degrees by which they lean.
    zoom: tuple[float, float] = (0.75, 1.5)
    tilt: float = 0.0


@cache
def font(name: str, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(
        Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), pixels
    )


def any_font(pixels: float, rng: Generator) -> ImageFont.FreeTypeFont:
    return font(pick(_FONTS, rng), round(DETAIL * pixels))


def colour(lightness: tuple[float, float], rng: Generator) -> Colour:
    """A grey or a colour of about this lightness."""
    values = rng.uniform(*lightness) + rng.normal(0, pick((0, 8, 45), rng), 3)
    red, green, blue = values.clip(0, 255).astype(int).tolist()
    return red, green, blue


def contrasting(other: Colour, rng: Generator) -> Colour:
    return colour((0, 60) if sum(other) > 3 * 128 else (200, 255), rng)


def any_paper(rng: Generator) -> Colour:
    return colour((215, 255) if rng.random() < 0.7 else (15, 70), rng)


def drawn(
    name: str, size: Sequence[float], draw: Callable[[Pen], object], symmetry: int = 1
) -> Artwork:
    """What a pen draws on a clear canvas of `DETAIL` times this width and height."""
    canvas = Image.new("RGBA", (DETAIL * math.ceil(size[0]), DETAIL * math.ceil(size[1])))
    draw(ImageDraw.Draw(canvas))
    pixels = np.asarray(canvas)
    return Artwork(name, Cutout(pixels[..., :3].copy(), pixels[..., 3] > 127), symmetry)


def recoloured(artwork: Artwork, pixels: NDArray[np.floating]) -> Artwork:
    return replace(artwork, master=replace(artwork.master, pixels=to_bytes(pixels)))


def mirrored(artwork: Artwork) -> Artwork:
    master = artwork.master
    return replace(artwork, master=Cutout(master.pixels[:, ::-1], master.mask[:, ::-1]))


def lettering(text: str, face: ImageFont.FreeTypeFont, ink: Colour) -> Artwork:
    x0, y0, x1, y1 = face.getbbox(text)

    def draw(pen: Pen) -> None:
        pen.fontmode = "1"
        pen.text((-x0, -y0), text, ink, face)

    return drawn(text, ((x1 - x0) / DETAIL, (y1 - y0) / DETAIL), draw)


def _some(items: Sequence[str], count: int, rng: Generator) -> list[str]:
    return [items[index] for index in rng.permutation(len(items))[:count].tolist()]


def _glyphs(count: int, rng: Generator) -> list[Image.Image]:
    """Masks of pictograms, no two of which overlap by half at any quarter turn."""
    glyphs: list[Image.Image] = []
    seen: list[NDArray[np.bool_]] = []
    width = int(rng.integers(18, 36))
    while len(glyphs) < count:
        glyph = Image.new("L", (256, 256))
        pen = ImageDraw.Draw(glyph)
        for _ in range(int(rng.integers(2, 4))):
            points = 28 + 50 * rng.integers(5, size=(int(rng.integers(3, 5)), 2))
            box = [*(points.min(0) - 20).tolist(), *(points.max(0) + 20).tolist()]
            kind, start = rng.random(), 90 * int(rng.integers(4))
            if kind < 0.45:
                pen.line(points.ravel().tolist(), 255, width, "curve")
            elif kind < 0.65:
                pen.polygon(points[:3].ravel().tolist(), 255)
            elif kind < 0.85:
                pen.arc(box, start, start + pick((180, 270, 360), rng), 255, width)
            else:
                pen.rectangle(box, None, 255, width)
        small = np.asarray(glyph.reduce(8)) > 127
        if small.mean() > 0.15 and all(2 * (small & s).sum() < (small | s).sum() for s in seen):
            glyphs.append(glyph)
            seen += [np.rot90(small, turns) for turns in range(4)]
    return glyphs


def icons(rng: Generator, count: int) -> Catalogue:
    """Pictograms from 16 pixels, bare or on equal plates."""
    side, paper = pick((16, 16, 20, 24, 24, 32, 48, 64), rng), any_paper(rng)
    plate = colour((40, 215), rng) if rng.random() < 0.6 else None
    ink, rounding = contrasting(plate or paper, rng), pick((0, 0.2, 0.5), rng)
    whole = DETAIL * side
    inset = round(whole * (0.12 + 0.12 * rounding)) if plate else 0

    def icon(number: int, glyph: Image.Image) -> Artwork:
        def draw(pen: Pen) -> None:
            if plate:
                pen.rounded_rectangle((0, 0, whole - 1, whole - 1), rounding * whole, plate)
            inner = whole - 2 * inset
            pen.bitmap((inset, inset), glyph.resize((inner, inner), Image.Resampling.NEAREST), ink)

        return drawn(f"icon{number}", (side, side), draw)

    made = [icon(number, glyph) for number, glyph in enumerate(_glyphs(count + 6, rng))]
    return Catalogue(made[:count], made[count:], paper, not plate, True, zoom=(1, 2))


def buttons(rng: Generator, count: int) -> Catalogue:
    """Equal buttons with different words."""
    height, paper = rng.uniform(20, 52), any_paper(rng)
    face, width = any_font(height * rng.uniform(0.42, 0.56), rng), height * rng.uniform(2.3, 3.6)
    fill, rounding = colour((30, 240), rng), pick((0, 0.15, 0.5), rng)
    ink = contrasting(fill, rng)
    border = (
        contrasting(paper, rng) if rng.random() < 0.4 or abs(sum(fill) - sum(paper)) < 90 else fill
    )
    box = (0, 0, DETAIL * math.ceil(width) - 1, DETAIL * math.ceil(height) - 1)

    def button(word: str) -> Artwork:
        def draw(pen: Pen) -> None:
            pen.rounded_rectangle(box, rounding * box[3], fill, border, DETAIL)
            pen.text((box[2] / 2, box[3] / 2), word, ink, face, "mm")

        return drawn(word, (width, height), draw)

    made = [button(word) for word in _some(WORDS, count + 6, rng)]
    return Catalogue(made[:count], made[count:], paper, upright=True)


def cards(rng: Generator, count: int) -> Catalogue:
    """Cards of one design, each with its own word or pictogram."""
    width, height = rng.uniform(60, 120, 2)
    fill, band = colour((30, 250), rng), colour((30, 220), rng)
    ink, face = contrasting(fill, rng), any_font(width / rng.uniform(4.2, 5), rng)
    right, bottom = DETAIL * math.ceil(width) - 1, DETAIL * math.ceil(height) - 1
    side, top = int(min(right, bottom) * rng.uniform(0.35, 0.6)), bottom * rng.uniform(0.1, 0.25)
    worded, brand = rng.random() < 0.5, pick(WORDS, rng)

    def card(word: str, glyph: Image.Image) -> Artwork:
        def draw(pen: Pen) -> None:
            pen.rounded_rectangle((0, 0, right, bottom), right / 16, fill, band, 2 * DETAIL)
            pen.rectangle((right / 16, 0, right * 15 / 16, top), band)
            pen.text((right / 8, top / 2), brand, fill, font(_FONTS[1], int(top * 0.6)), "lm")
            x, y = right // 2, int(bottom + top) // 2
            if worded:
                pen.text((x, y), word, ink, face, "mm")
            else:
                pen.bitmap((x - side // 2, y - side // 2), glyph.resize((side, side)), ink)

        return drawn(word, (width, height), draw)

    made = list(map(card, _some(WORDS, count + 5, rng), _glyphs(count + 5, rng)))
    return Catalogue(made[:count], made[count:], contrasting(band, rng), zoom=(0.7, 1.2), tilt=25)


def _texts(texts: list[str], count: int, pixels: float, rng: Generator) -> Catalogue:
    paper = any_paper(rng)
    face, ink = any_font(pixels, rng), contrasting(paper, rng)
    made = [lettering(text, face, ink) for text in texts]
    return Catalogue(made[:count], made[count:], paper, strokes=True, upright=True)


def words(rng: Generator, count: int) -> Catalogue:
    return _texts(_some(WORDS, count + 6, rng), count, rng.uniform(13, 40), rng)


def characters(rng: Generator, count: int) -> Catalogue:
    return _texts(_some(CHARACTERS, 3 * count + 3, rng), 3 * count, rng.uniform(22, 64), rng)


def _circle(x: float, y: float, radius: float, points: int = 90, phase: float = 0) -> Floats:
    angles = np.linspace(0, 2 * np.pi, points + 1) + phase
    return np.asarray(np.column_stack((np.cos(angles), np.sin(angles))) * radius + (x, y))


#: The strokes of symbols for valves and circuit parts. A pipe joins each at (-1, 0) and (1, 0).
_SYMBOLS: tuple[Sequence[Sequence[tuple[float, float]] | Floats], ...] = (
    [[(-1, -0.7), (1, 0.7), (1, -0.7), (-1, 0.7), (-1, -0.7)], [(0, 0), (0, -1), (0.5, -1)]],
    [[(-1, 0), (-0.8, 0.6), (-0.4, -0.6), (0, 0.6), (0.4, -0.6), (0.8, 0.6), (1, 0)]],
    [[(1, 0), (-1, -0.8), (-1, 0.8), (1, 0)], [(1, -0.8), (1, 0.8)]],
    [_circle(0, 0, 1), [(-0.7, -0.7), (0.7, 0.7)], [(-0.7, 0.7), (0.7, -0.7)]],
    [_circle(-0.4, 0, 0.6), _circle(0.4, 0, 0.6)],
    [[(-1, -0.6), (1, -0.6), (1, 0.6), (-1, 0.6), (-1, -0.6), (1, 0.6)]],
    [[(-1, 0), (0, -1), (1, 0), (0, 1), (-1, 0)], [(0, -1), (0, 1)]],
    [[(-1, 0), (0.9, -0.8)], _circle(-0.8, 0, 0.2), _circle(0.8, 0, 0.2)],
    [[(-1, 0), (-0.3, 0)], [(-0.3, -1), (-0.3, 1)], [(0.3, -0.5), (0.3, 0.5)], [(0.3, 0), (1, 0)]],
)


def _stroked(
    name: str, side: int, paths: Sequence[Floats], ink: Colour, width: float, symmetry: int = 1
) -> Artwork:
    """Lines through points from -1 to 1, in a square of this side."""

    def draw(pen: Pen) -> None:
        for path in paths:
            points = (path * (side - width) + side) * DETAIL / 2 - 0.5
            pen.line(points.ravel().tolist(), ink, round(DETAIL * width), "curve")

    return drawn(name, (side, side), draw, symmetry)


def line_symbols(rng: Generator, count: int) -> Catalogue:
    """Symbols of a drawing, on the lines that join them."""
    side, paper, width = 2 * int(rng.integers(16, 40)), any_paper(rng), pick((1, 2, 2, 3), rng)
    # An odd line is centred on a pixel only in an odd square.
    side += width % 2
    ink, body = contrasting(paper, rng), rng.uniform((0.55, 0.55), (0.85, 0.9))
    leads = [np.array([(sign * body[0], 0), (sign, 0)]) for sign in (-1, 1)]
    made = [
        _stroked(f"symbol{n}", side, [*leads, *(body * path for path in _SYMBOLS[n])], ink, width)
        for n in rng.permutation(len(_SYMBOLS)).tolist()
    ]
    count = min(count, len(made) - 2)
    return Catalogue(made[:count], made[count:], paper, True, True, "piped", (ink, width), (1, 1))


def rings(rng: Generator, _: int) -> Catalogue:
    """A thin ring at many sizes, among thin polygons."""
    side, paper, width = int(rng.integers(50, 120)), any_paper(rng), rng.uniform(1.5, 4)
    ink = contrasting(paper, rng)
    ring = _stroked("ring", side, [_circle(0, 0, 1)], ink, width, 0)
    others = [_stroked(f"{n}-gon", side, [_circle(0, 0, 1, n)], ink, width) for n in (4, 5)]
    return Catalogue([ring], others, paper, strokes=True, zoom=(24 / side, 1.3))


def dots(rng: Generator, _: int) -> Catalogue:
    """Equal discs in rows, as on a calibration plate or a blister pack."""
    side, paper = (
        int(rng.integers(16, 56)),
        colour((110, 250) if rng.random() < 0.7 else (10, 60), rng),
    )
    ink = contrasting(paper, rng)
    dot = drawn(
        "dot",
        (side, side),
        lambda pen: pen.ellipse((0, 0, DETAIL * side - 1, DETAIL * side - 1), ink),
        0,
    )
    return Catalogue([dot], [], paper, upright=True, zoom=(0.9, 1.15))


def tiles(rng: Generator, _: int) -> Catalogue:
    """One tile, key or cell, laid edge to edge."""
    width = int(rng.integers(20, 56))
    height = width if rng.random() < 0.6 else int(width * rng.uniform(1.2, 1.8))
    fill, bevel = colour((70, 200), rng), DETAIL * int(rng.integers(2, 5))
    dark, light = (tuple(int(np.clip(v + by, 0, 255)) for v in fill) for by in (-70, 55))
    right, bottom = DETAIL * width - 1, DETAIL * height - 1
    glyph = _glyphs(1, rng)[0].resize((right // 2, right // 2)) if rng.random() < 0.5 else None
    lit = rng.random() < 0.6

    def draw(pen: Pen) -> None:
        pen.rectangle((0, 0, right, bottom), dark)
        if lit:
            pen.polygon(
                (0, 0, right, 0, right - bevel, bevel, bevel, bottom - bevel, 0, bottom), light
            )
        pen.rectangle((bevel, bevel, right - bevel, bottom - bevel), fill)
        if glyph:
            pen.bitmap((right // 4, bottom // 2 - right // 4), glyph, dark)

    symmetry = 1 if lit or glyph else 4 if width == height else 2
    tile = drawn("tile", (width, height), draw, symmetry)
    return Catalogue([tile], [], any_paper(rng), upright=True, layout="packed", zoom=(0.85, 1.3))


@dataclass(frozen=True, eq=False)
class Shape:
    """A flat part, in coordinates from -1 to 1."""

    outline: Floats
    holes: Sequence[Floats]
    symmetry: int = 1
    #: Whether its mirror image is clearly another shape.
    chiral: bool = False

    def cut(self, name: str, side: float, ink: Colour) -> Artwork:
        def draw(pen: Pen) -> None:
            for path, fill in [(self.outline, ink), *((hole, _CLEAR) for hole in self.holes)]:
                pen.polygon(
                    ((path + 1) * DETAIL * math.ceil(side) / 2 - 0.5).ravel().tolist(), fill
                )

        return drawn(name, (side, side), draw, self.symmetry)


def _rectangle(x0: float, y0: float, x1: float, y1: float) -> Floats:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])


def keyed_gear(rng: Generator) -> Shape:
    """A gear whose angle is fixed only by a keyway or by one small hole."""
    teeth, depth, bore = int(rng.integers(7, 25)), rng.uniform(0.06, 0.11), rng.uniform(0.2, 0.38)
    angles = np.linspace(0, 2 * np.pi, 721)
    radii = 1 - depth + depth * np.tanh(rng.uniform(2, 6) * np.cos(teeth * angles))
    half = rng.uniform(0.06, 0.1)
    key = (
        _rectangle(0, -half, bore + 2 * half, half)
        if rng.random() < 0.6
        else _circle(0.58, 0, half)
    )
    return Shape(_circle(0, 0, 1, 720) * radii[:, None], [_circle(0, 0, bore), key])


def nut(rng: Generator) -> Shape:
    """A hexagonal or square nut, or a washer."""
    sides = pick((6, 6, 4, 0), rng)
    return Shape(_circle(0, 0, 1, sides or 90), [_circle(0, 0, rng.uniform(0.3, 0.55))], sides)


def bracket(rng: Generator) -> Shape:
    """An L, an F, a Z or a hook, perhaps with a hole."""
    half, bar = rng.uniform(0.5, 0.7), rng.uniform(0.32, 0.48)
    stem, foot = bar - half, 1 - bar
    kinds = (
        [(stem, -1), (stem, foot), (half, foot)],
        [
            (stem, -1),
            (stem, -0.3),
            (half - 0.2, -0.3),
            (half - 0.2, 0.05),
            (stem, 0.05),
            (stem, foot),
            (half, foot),
        ],
        [(stem, -1), (stem, foot), (half - 0.3, foot), (half - 0.3, 0.1), (half, 0.1)],
        [(stem, -1), (stem, -0.1), (half, 0.4)],
    )
    outline = np.array([(-half, 1), (-half, -1), *pick(kinds, rng), (half, 1)])
    holes = [_circle(bar / 2 - half, -0.72, bar / 4)] if rng.random() < 0.6 else []
    return Shape(outline, holes, chiral=True)


def plate(rng: Generator) -> Shape:
    """A plate with a cut corner, holes and slots."""
    half, cut = rng.uniform(0.35, 0.8), rng.uniform(0.1, 0.35)
    outline = np.array([(-1, -half), (1 - cut, -half), (1, cut - half), (1, half), (-1, half)])
    holes = []
    for x in np.linspace(-0.65, 0.6, int(rng.integers(2, 5))):
        y, radius = rng.uniform(-0.4, 0.4) * half, rng.uniform(0.08, 0.17)
        slot = _rectangle(x - radius / 2, -half / 2, x + radius / 2, half / 2)
        holes.append(slot if rng.random() < 0.25 else _circle(x, y, radius))
    return Shape(outline, holes)


def parts(
    rng: Generator,
    count: int,
    makers: Sequence[Callable[[Generator], Shape]] = (keyed_gear, nut, bracket, bracket, plate),
) -> Catalogue:
    """Plain parts of different kinds, with their mirror images, and white ones for black ones."""
    extreme, dark = rng.random() < 0.5, rng.random() < 0.7
    greys = [int(rng.integers(12, 40)), int(rng.integers(205, 245))][:: 1 if dark else -1]
    ink = (greys[0],) * 3 if extreme else colour((20, 90) if dark else (160, 235), rng)
    paper = colour((105, 150), rng) if extreme else contrasting(ink, rng)
    learned, decoys = [], []
    for maker in list(dict.fromkeys(makers[n] for n in rng.permutation(len(makers)).tolist()))[
        :count
    ]:
        shape = maker(rng)
        artwork = shape.cut(maker.__name__, rng.uniform(44, 120), ink)
        if rng.random() < 0.3:
            sheen = np.exp(0.08 * smooth_noise(artwork.master.mask.shape, 5, rng))
            artwork = recoloured(artwork, artwork.master.pixels * sheen)
        learned.append(artwork)
        if shape.chiral:
            decoys += [mirrored(artwork)] * 3
        if extreme:
            decoys.append(recoloured(artwork, artwork.master.pixels * (greys[1] / greys[0])))
    return Catalogue(learned, decoys, paper, zoom=(0.7, 1.2), tilt=10)


def _form(name: str, rng: Generator) -> Artwork:
    """An A4 page of headings, prose, fields and tables; in scenes its fields are filled in."""
    width, height, left = 1240, 1754, int(rng.integers(70, 150))
    page = Image.new(
        "RGB", (width, height), colour((238, 255), rng) if rng.random() < 0.2 else "white"
    )
    pen, ink, text = ImageDraw.Draw(page), colour((0, 50), rng), int(rng.integers(20, 32))
    face, right, fields = font(pick(_FONTS, rng), text), width - left, []

    def phrase(count: int) -> str:
        return " ".join(_some(WORDS, count, rng))

    pen.text((left, 90), phrase(int(rng.integers(2, 4))), ink, font(pick(_FONTS, rng), 2 * text))
    y = 220
    while y < height - 330:
        kind, rows = rng.random(), int(rng.integers(2, 5))
        if kind < 0.3:
            for row in range(rows):
                pen.text((left, y + row * 1.5 * text), phrase(200 // text).lower(), ink, face)
            y += int(rows * 1.5 * text)
        elif kind < 0.8:
            pen.text((left, y), phrase(int(rng.integers(1, 4))), ink, face)
            end = left + (right - left) * rng.uniform(0.4, 1)
            pen.rectangle((left, y + 1.4 * text, end, y + 3.6 * text), None, ink, 2)
            fields.append((left + 20, y + 1.8 * text))
            y += int(3.6 * text)
        else:
            edges = np.linspace(left, right, int(rng.integers(3, 7))).tolist()
            for row, column in np.ndindex(rows, len(edges) - 1):
                top = y + 50 * row
                pen.rectangle((edges[column], top, edges[column + 1], top + 50), None, ink, 2)
                if row == 0:
                    pen.text((edges[column] + 10, top + 10), phrase(1), ink, face)
            y += 50 * rows
        y += int(rng.integers(25, 70))
    blank, whole = np.array(page), np.ones((height, width), np.bool_)
    for place in fields:
        pen.text(
            place, phrase(int(rng.integers(1, 4))), (25, 40, 140), font(_FONTS[2], int(1.2 * text))
        )
    return Artwork(name, Cutout(blank, whole), detail=2, shown=Cutout(np.array(page), whole))


def forms(rng: Generator, _: int) -> Catalogue:
    """A form on a table, and another that is not it."""
    table = colour((40, 170), rng)
    return Catalogue([_form("form", rng)], [_form("other", rng)], table, zoom=(0.35, 0.7), tilt=35)
