"""Inspected parts: their verdicts on the picture, and each beside a good one and its heat map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from coherency_rs._base.geometry import Floats, translation
from coherency_rs._draw.detections import Mark, draw_marks, line_unit
from coherency_rs._draw.pen import INK, Colour, closed, font_for, stroke
from coherency_rs._io.pictures import Picture, Pixels, to_rgb8

#: These differ in brightness too, for those who cannot tell red from green.
GOOD: Colour = (110, 240, 150)
FAULTY: Colour = (255, 96, 80)
DEFECT: Colour = (255, 226, 40)
#: The heat map's red, green, blue and opacity at these deviations. It is cold below the limit.
_DEVIATIONS = (0.0, 0.5, 1.0, 1.001, 2.0, 4.0)
_HEAT = np.array(
    [
        (10, 20, 70, 150),
        (20, 50, 150, 160),
        (60, 170, 230, 190),
        (255, 226, 40, 225),
        (255, 110, 20, 235),
        (225, 0, 30, 245),
    ]
)
#: A panel is enlarged by a whole factor until its longer side has about this many pixels.
_MIN_SIDE = 320
#: Panels this many times as wide as high are stacked.
_WIDE = 2.2


class Judged(NamedTuple):
    """What is drawn of one part."""

    mark: Mark
    ok: bool
    defects: Sequence[Floats]


def draw_verdicts(image: Picture, parts: Sequence[Judged]) -> Image.Image:
    """Each part's outline and verdict in green or red, and its defects in yellow."""
    marks = [part.mark._replace(colour=GOOD if part.ok else FAULTY) for part in parts]
    canvas = draw_marks(image, marks)
    for outline in (outline for part in parts for outline in part.defects):
        stroke(canvas, [closed(outline)], DEFECT, 1.5 * line_unit(canvas))
    return canvas


def draw_sheet(
    pictures: tuple[NDArray[np.uint8], Pixels, NDArray[np.float32]],
    crop_from_grid: Floats,
    names: Sequence[str],
) -> Image.Image:
    """From a good part, the scene around a part, and its heat: three panels with these names."""
    good, crop, heat = pictures
    size = heat.shape[1], heat.shape[0]
    # Pillow puts the first pixel's centre at (0.5, 0.5).
    matrix = translation(0.5, 0.5) @ crop_from_grid @ translation(-0.5, -0.5)
    part = Image.fromarray(to_rgb8(crop)).transform(
        size,
        Image.Transform.PERSPECTIVE,
        (matrix / matrix[2, 2]).ravel()[:8].tolist(),
        Image.Resampling.BICUBIC,
    )
    panels = [_as_bright_as(good, part), _outlined(part, heat > 1), _heated(part, heat)]
    zoom = max(1, _MIN_SIDE // max(size))
    size = zoom * size[0], zoom * size[1]
    return _side_by_side([panel.resize(size, Image.Resampling.BICUBIC) for panel in panels], names)


def _as_bright_as(good: NDArray[np.uint8], part: Image.Image) -> Image.Image:
    """A model keeps its good parts with their brightest value as white."""
    gain = max(1, int(np.asarray(part).max())) / max(1, int(good.max()))
    return Image.fromarray(good).point(lambda level: min(255, round(level * gain)))


def _outlined(part: Image.Image, over: NDArray[np.bool_]) -> Image.Image:
    """With a line around what is over the limit, clear of it so that the defect itself shows."""
    width = max(1, round(max(part.size) / 400))
    region, outlined = Image.fromarray(over * np.uint8(255)), part.copy()

    def grown(reach: int) -> NDArray[np.bool_]:
        return np.asarray(region.filter(ImageFilter.BoxBlur(reach)).point(lambda v: v * 255)) > 0

    if over.any():
        inside = grown(3 + width)
        for colour, reach in (INK, 4 + 2 * width), (DEFECT, 3 + 2 * width):
            outlined.paste(colour, mask=Image.fromarray(grown(reach) & ~inside))
    return outlined


def _heated(part: Image.Image, heat: NDArray[np.float32]) -> Image.Image:
    steps = 255 / _DEVIATIONS[-1]
    levels = np.arange(256) / steps
    table = np.column_stack([np.interp(levels, _DEVIATIONS, channel) for channel in _HEAT.T])
    colours = table.astype(np.uint8)[(heat * steps).clip(0, 255).round().astype(np.uint8)]
    return Image.alpha_composite(part.convert("L").convert("RGBA"), Image.fromarray(colours))


def _side_by_side(panels: Sequence[Image.Image], names: Sequence[str]) -> Image.Image:
    width, height = panels[0].size
    is_stacked = width > _WIDE * height
    letter = max(13, round((width if is_stacked else max(3 * width, height)) / 55))
    font, gap, top = font_for(letter, True), letter // 2, 2 * letter
    width = max(width, *(round(font.getlength(name)) for name in names))
    step = (0, height + top) if is_stacked else (width + gap, 0)
    last = len(panels) - 1
    size = width + 2 * gap + last * step[0], height + top + gap + last * step[1]
    sheet = Image.new("RGB", size, INK)
    for place, (panel, name) in enumerate(zip(panels, names, strict=True)):
        x, y = gap + place * step[0], place * step[1]
        sheet.paste(panel.convert("RGB"), (x, y + top))
        ImageDraw.Draw(sheet).text((x, y + letter), name, "white", font, anchor="lm")
    return sheet
