"""A sheet of the views that a model has learned."""

import math

import numpy as np
from PIL import Image, ImageDraw

from coherency_rs._base.geometry import project
from coherency_rs._draw.pen import INK, Colour, closed, colour_of, font_for, one_line, stroke
from coherency_rs._search.snapshot import Snapshot

_TILE, _CAPTION, _TILES_PER_ROW = 128, 22, 12
#: A sheet shows fewer views of each object rather than grow much past this many.
_MAX_TILES = 1200


def draw_learned(snapshot: Snapshot) -> Image.Image:
    """Each object's views as the model keeps them, with their outlines, on a chequered ground."""
    most = max(1, _MAX_TILES // max(len(snapshot.names), 1))
    tiles = [
        (index, rows[place])
        for index, rows in enumerate(map(snapshot.rows, snapshot.names))
        for place in np.unique(np.arange(most) * len(rows) // most)
    ]
    columns = min(max(len(tiles), 1), _TILES_PER_ROW)
    height = max(math.ceil(len(tiles) / columns), 1) * (_TILE + _CAPTION)
    sheet = Image.new("RGB", (columns * _TILE, height))
    for place, (index, row) in enumerate(tiles):
        corner = (place % columns * _TILE, place // columns * (_TILE + _CAPTION))
        sheet.paste(_tile(snapshot, row, colour_of(index)), corner)
    return sheet


def _tile(snapshot: Snapshot, row: int, colour: Colour) -> Image.Image:
    pixels, portrait_from_view = snapshot.engine.portrait(row)
    portrait = Image.fromarray(pixels)
    zoom = (_TILE - 12) / max(portrait.size)
    size = np.maximum(np.round(np.multiply(portrait.size, zoom)), 1).astype(int)
    corner = (_TILE - size) // 2
    squares = (np.indices((_TILE + _CAPTION, _TILE)) // 8).sum(axis=0) % 2
    tile = Image.fromarray((104 + 20 * squares).astype(np.uint8)).convert("RGB")
    shown = portrait.resize(tuple(size.tolist()), Image.Resampling.BICUBIC)
    tile.paste(shown, tuple(corner.tolist()), shown)
    contours = (project(portrait_from_view, contour) for contour in snapshot.contours(row))
    lines = [closed((contour + 0.5) * size / portrait.size - 0.5 + corner) for contour in contours]
    stroke(tile, lines, colour, 1)
    azimuth = snapshot.views["viewpoint"][row, 0]
    detail = f"{snapshot.view_numbers[row]}" if math.isnan(azimuth) else f"{azimuth:g}°"
    name = one_line(snapshot.name_of(row))
    pen, font = ImageDraw.Draw(tile), font_for(12, name.isascii())
    while len(name) > 1 and pen.textlength(f"{name}  {detail}", font) > _TILE - 8:
        name = name[:-2] + "…"
    pen.rectangle((0, _TILE, _TILE, _TILE + _CAPTION), INK)
    pen.text((4, _TILE + 4), f"{name}  {detail}", colour, font)
    return tile
