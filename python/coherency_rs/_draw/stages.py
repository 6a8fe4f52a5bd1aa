"""A search's stages as a sheet of panels, like Parks's figures 4.4 and 4.6."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from coherency_rs._base.tables import Table, has_column
from coherency_rs._draw.pen import colour_of
from coherency_rs._io.pictures import Pixels, to_rgb8

#: A panel's longer side lies between these.
_PANEL_SIDES = (320, 800)
_TITLE, _GAP = 26, 6
#: The picture behind a stage's marks is grey, at this share of its brightness.
_DIMMED = 0.4
#: From few sets, or a low score, to the most: blue, cyan, green, yellow, red.
_HEAT = np.array([(50, 90, 255), (0, 220, 255), (60, 230, 60), (255, 230, 0), (255, 40, 30)])
#: Only a stage's strongest poses get circles, which would otherwise hide each other.
_MAX_CIRCLES = 20
#: Up to this many points are drawn three pixels wide, and no more poses at all.
_FEW_POINTS = 20_000


def draw_stages(
    pixels: Pixels, stages: Mapping[str, Table], result: Image.Image, counts: Mapping[str, int]
) -> Image.Image:
    """`counts` are those of the stages, and last that of the detections, which `result` shows."""
    picture = Image.fromarray(to_rgb8(pixels))
    zoom = min(max(max(picture.size), _PANEL_SIDES[0]), _PANEL_SIDES[1]) / max(picture.size)
    width, height = (max(1, round(side * zoom)) for side in picture.size)
    ground = picture.convert("L").resize((width, height)).point(lambda v: v * _DIMMED)
    panels = {stage: _panel(ground.convert("RGB"), table, zoom) for stage, table in stages.items()}
    panels["detections"] = result.resize((width, height))
    columns = math.ceil(math.sqrt(len(panels)))
    across, down = max(width, _PANEL_SIDES[0]) + _GAP, height + _TITLE
    sheet = Image.new("RGB", (columns * across - _GAP, math.ceil(len(panels) / columns) * down))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(_TITLE * 0.6)
    for place, (stage, count) in enumerate(counts.items()):
        left, top = place % columns * across, place // columns * down
        pen.text((left + 4, top + 4), f"{place + 1}. {stage}: {count:,}", "white", font)
        sheet.paste(panels[stage], (left, top + _TITLE))
    return sheet


def _heat(shares: NDArray[Any]) -> NDArray[np.uint8]:
    stops = np.linspace(0, 1, len(_HEAT))
    return np.stack([np.interp(shares, stops, channel) for channel in _HEAT.T], -1).astype(np.uint8)


def _panel(ground: Image.Image, table: Table, zoom: float) -> Image.Image:
    places = (np.stack([table["x"], table["y"]], axis=1) + 0.5) * zoom - 0.5
    shown = ((places >= -0.5) & (places < np.subtract(ground.size, 0.5))).all(axis=1)
    table, places = table[shown], places[shown]
    if not len(table):
        return ground
    strength = next((name for name in ("score", "sets") if has_column(table, name)), None)
    if strength is None or not has_column(table, "view"):
        return _points(ground, table, np.rint(places).astype(np.intp), zoom)
    order = np.argsort(table[strength])
    return _poses(ground, table[order], places[order], zoom)


def _points(
    ground: Image.Image, table: Table, pixels: NDArray[np.intp], zoom: float
) -> Image.Image:
    canvas = np.array(ground)
    height, width = canvas.shape[:2]
    places, first, counts = np.unique(pixels @ (1, width), return_index=True, return_counts=True)
    if has_column(table, "cluster"):
        numbers = table["cluster"][first].astype(np.intp)
        colours = np.array([colour_of(n) for n in range(numbers.max() + 1)], np.uint8)[numbers]
    elif has_column(table, "view"):
        colours = _heat(np.log(counts) / math.log(max(counts.max(), 2)))
    else:
        colours = canvas.reshape(-1, 3)[places] + _HEAT[0].astype(np.uint8) // 2
    # A grid of windows is drawn without gaps, and scattered ones large enough to see.
    side = math.ceil(zoom) if has_column(table, "shrink") or len(places) > _FEW_POINTS else 3
    for down, across in np.ndindex(side, side):
        y, x = places // width + down - side // 2, places % width + across - side // 2
        canvas[y.clip(0, height - 1), x.clip(0, width - 1)] = colours
    return Image.fromarray(canvas)


def _poses(canvas: Image.Image, table: Table, places: NDArray[Any], zoom: float) -> Image.Image:
    """Dots from the weakest to the strongest, and circles with a stroke to their views' tops."""
    pen, weaker = ImageDraw.Draw(canvas), np.arange(len(table))[::-1]
    colours = _heat(1 - np.log1p(weaker) / math.log(max(len(table), 2))).tolist()
    for row in range(max(len(table) - _FEW_POINTS, 0), len(table)):
        (x, y), colour = places[row].tolist(), tuple(colours[row])
        pen.rectangle((x - 1, y - 1, x + 1, y + 1), colour)
        if weaker[row] < _MAX_CIRCLES:
            radius, angle = float(table["size"][row]) * zoom / 2, math.radians(table["angle"][row])
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=colour)
            pen.line((x, y, x - radius * math.sin(angle), y - radius * math.cos(angle)), colour)
    return canvas
